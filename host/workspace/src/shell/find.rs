//! `find`, `fd` and `xargs`, which run a command on many files.

use super::operands::Arguments;
use super::{ANYWHERE, Analysis, Extent, Input, Printed, Word, size};
use crate::effects::Action;

const TESTS_WITH_VALUE: &str = "-name -iname -path -ipath -wholename -regex -iregex -type -xtype -size -perm -user \
                                -group -newer -mtime -mmin -atime -amin -ctime -cmin -newermt -maxdepth -mindepth \
                                -printf -lname -fprint -fprint0 -fprintf -fls";
const MAX_NAMES: usize = 64;

/// The names that a file can have at some point in an expression. `None` is any name.
type Names = Option<Vec<Word>>;

/// One level of parentheses.
struct Group {
    on_entry: Names,
    /// What its earlier `-o` alternatives let through.
    earlier: Names,
    negated: bool,
}

fn union(first: Names, second: Names) -> Names {
    Some([first?, second?].concat()).filter(|names| names.len() <= MAX_NAMES)
}

impl Analysis<'_> {
    pub(super) fn find(&mut self, words: &[Word], index: usize) -> Printed {
        let words = &words[words.iter().take_while(|word| word.is("-H -L -P -E")).count()..];
        let (roots, tests) =
            words.split_at(words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count());
        let roots = if roots.is_empty() { &[Word::known(".")] } else { roots };
        self.reach(Action::List, roots, Extent::Beneath, index);

        let new_group =
            |on_entry: &Names, negated| Group { on_entry: on_entry.clone(), earlier: Some(Vec::new()), negated };
        let (mut names, mut groups, mut negated) = (None, vec![new_group(&None, false)], false);
        let (mut printed, mut tests) = (None::<Names>, tests.iter());
        while let Some(test) = tests.next() {
            self.afford(size(roots) + size(names.iter().flatten()) * roots.len()).then_some(())?;
            let value = test.is(TESTS_WITH_VALUE).then(|| tests.next()).flatten();
            match (test.text.as_str(), value) {
                ("!" | "-not", _) => {
                    negated = !negated;
                    continue;
                }
                ("(", _) => groups.push(new_group(&names, negated)),
                (")", _) if groups.len() > 1 => {
                    let group = groups.pop()?;
                    names = if group.negated { group.on_entry } else { union(group.earlier, names) };
                }
                ("-o" | "-or" | ",", _) => {
                    let group = groups.last_mut()?;
                    group.earlier = union(group.earlier.take(), std::mem::replace(&mut names, group.on_entry.clone()));
                }
                ("-name" | "-iname" | "-path" | "-ipath", Some(name))
                    if !negated && (name.text.contains(char::is_alphanumeric) || name.is("*~")) =>
                {
                    names = names
                        .or_else(|| Some(vec![name.with(name.text.trim_start_matches("./").trim_start_matches("*/"))]));
                }
                // An empty file or folder has nothing to lose or to show.
                ("-empty", _) if !negated => names = Some(Vec::new()),
                ("-delete", _) => self.touch_all(Action::Delete, &found(roots, &names), index),
                ("-fprint" | "-fprint0" | "-fprintf" | "-fls", file) => self.produce(file, index),
                ("-print" | "-print0", _) => printed = Some(union(printed.unwrap_or(Some(Vec::new())), names.clone())),
                ("-exec" | "-execdir" | "-ok" | "-okdir", _) => {
                    let template: Vec<Word> = tests.by_ref().take_while(|word| !word.is("; +")).cloned().collect();
                    self.run_for_each(&template, "{}", &found(roots, &names));
                }
                _ => {}
            }
            negated = false;
        }
        let paths = found(roots, &printed.unwrap_or_else(|| union(groups.swap_remove(0).earlier, names)));
        let is_plain =
            paths.iter().all(|path| path.known) && !words.iter().any(|word| word.is("-printf -exec -execdir -ls"));
        is_plain.then(|| paths.iter().flat_map(|path| [&path.text, "\n"]).collect())
    }

    pub(super) fn fd(&mut self, words: &[Word], index: usize) {
        let at = words.iter().position(|word| word.is("-x -X --exec --exec-batch")).unwrap_or(words.len());
        let arguments = Arguments::parse(&words[..at], "-e -t -E -d -S --extension --type --exclude --max-depth");
        let roots =
            arguments.operands.get(1..).filter(|roots| !roots.is_empty()).map_or(vec![Word::known(".")], Vec::from);
        self.reach(Action::List, &roots, Extent::Beneath, index);
        let mut names: Vec<Word> =
            arguments.values("-e --extension").map(|end| end.with(format!("*.{}", end.text))).collect();
        let pattern = arguments
            .operands
            .first()
            .filter(|pattern| names.is_empty() && pattern.text.contains(char::is_alphanumeric));
        names.extend(pattern.map(|pattern| pattern.with(pattern.text.replace(['^', '$', '\\'], ""))));
        let mut template = words.get(at + 1..).unwrap_or_default().to_vec();
        if !template.is_empty() && self.afford(size(&roots) * names.len()) {
            template.extend((!template.iter().any(|word| word.text.contains("{}"))).then(|| Word::known("{}")));
            self.run_for_each(&template, "{}", &found(&roots, &Some(names).filter(|names| !names.is_empty())));
        }
    }

    pub(super) fn xargs(&mut self, words: &[Word], input: &Input) {
        let (words, listed) = words.split_at(words.iter().position(|word| word.is(":::")).unwrap_or(words.len()));
        let arguments = Arguments::leading(
            words,
            "-I -n -P -d -a -L -s -E -j --max-args --max-procs --delimiter --arg-file --jobs",
        );
        let items: Vec<Word> = match input.known_text().filter(|_| !arguments.has("-a --arg-file")) {
            _ if !listed.is_empty() => listed[1..].to_vec(),
            Some(text) => text.split_whitespace().map(Word::known).collect(),
            None => vec![Word::unknown("{}")],
        };
        let has_marker = arguments.has("-i") || arguments.operands.iter().any(|word| word.text.contains("{}"));
        match arguments.value("-I --replace").map(|marker| marker.text.as_str()).or(has_marker.then_some("{}")) {
            Some(marker) => self.run_for_each(&arguments.operands, marker, &items),
            None if arguments.operands.is_empty() => {}
            None => _ = self.subshell(|this| this.run(&[arguments.operands, items].concat(), &Input::default())),
        }
    }

    fn run_for_each(&mut self, template: &[Word], marker: &str, items: &[Word]) {
        let markers: usize = template.iter().map(|word| word.text.matches(marker).count()).sum();
        for item in items {
            let fill = |word: &Word| Word {
                known: word.known && (item.known || !word.text.contains(marker)),
                ..Word::known(word.text.replace(marker, &item.text))
            };
            if self.afford(size(template) + markers * item.text.len()) {
                self.subshell(|this| this.run(&template.iter().map(fill).collect::<Vec<_>>(), &Input::default()));
            }
        }
    }
}

fn found(roots: &[Word], names: &Names) -> Vec<Word> {
    let beneath = |root: &Word| {
        let folder = root.with(format!("{}{ANYWHERE}", root.text.trim_end_matches('/')));
        let Some(names) = names else { return vec![folder] };
        names.iter().map(|name| folder.join(name)).collect()
    };
    roots.iter().flat_map(beneath).collect()
}
