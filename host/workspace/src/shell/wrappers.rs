//! Commands that change the shell's state, or run other commands.

use std::path::Path;

use super::operands::Arguments;
use super::words::unescape;
use super::{Analysis, Input, MAX_DEPTH, Word};
use crate::effects::{Action, Command, DoubtKind};
use crate::paths::lexical;

/// Programs that run the rest of their arguments: the name, its options that take a value, and how many operands
/// come before the command.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("sudo", "-u -g -h -p -C -D -R -T -U --user --group", 0),
    ("doas", "-u -C", 0),
    ("env", "-u -C -S --unset --chdir --split-string", 0),
    ("command", "", 0),
    ("builtin", "", 0),
    ("exec", "-a", 0),
    ("nohup", "", 0),
    ("setsid", "", 0),
    ("busybox", "", 0),
    ("time", "-f -o --format --output", 0),
    ("nice", "-n --adjustment", 0),
    ("ionice", "-c -n --class --classdata", 0),
    ("stdbuf", "-i -o -e", 0),
    ("caffeinate", "-t -w", 0),
    ("unbuffer", "", 0),
    ("strace", "-e -o -p -s", 0),
    ("timeout", "-s -k --signal --kill-after", 1),
    ("flock", "-w -E --timeout", 1),
    ("taskset", "", 1),
    ("chroot", "", 1),
    ("npx", "-p --package", 0),
    ("bunx", "", 0),
    ("uvx", "--from --with", 0),
];
/// Programs that do so after a subcommand.
const RUNNERS: &[(&str, &str)] = &[
    ("uv", "run"),
    ("poetry", "run"),
    ("pipenv", "run"),
    ("bundle", "exec"),
    ("pnpm", "exec"),
    ("pnpm", "dlx"),
    ("npm", "exec"),
];
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "ash", "fish"];

impl Analysis<'_> {
    /// Records one simple command and all that it leads to. Gives what it prints, where that is known.
    pub(super) fn run(&mut self, words: &[Word], input: &Input) -> Option<String> {
        let (program, arguments) = words.split_first()?;
        if !self.step() {
            return None;
        }
        let index = self.effects.commands.len();
        let texts = words.iter().map(|word| word.text.clone()).collect();
        self.effects.commands.push(Command { words: texts, input: input.text.clone(), piped_from: input.piped_from });
        if !program.known || self.depth > MAX_DEPTH {
            self.doubt(DoubtKind::Program, &program.text, Some(index));
            return None;
        }
        self.depth += 1;
        let printed = self.dispatch(program.text.rsplit('/').next().unwrap_or_default(), arguments, input, index);
        self.depth -= 1;
        printed
    }

    fn dispatch(&mut self, name: &str, words: &[Word], input: &Input, index: usize) -> Option<String> {
        match name {
            "echo" | "printf" => return printed(name, words),
            "pwd" => return self.variable("PWD"),
            "mktemp" => return self.temporary_name(words),
            "cat" if words.is_empty() && !input.opaque => return input.text.clone(),
            "cd" | "pushd" => self.change_folder(Arguments::parse(words, "").operands.first()),
            "popd" => self.scope.cwd = None,
            "export" | "local" | "declare" | "typeset" | "readonly" => self.declare(words),
            "read" | "unset" | "mapfile" | "readarray" | "getopts" => {
                self.scope.variables.extend(words.iter().map(|word| (word.text.clone(), None)));
            }
            "eval" => self.run_text(&joined(words), index),
            "trap" => words
                .iter()
                .find(|word| !word.text.starts_with('-'))
                .into_iter()
                .for_each(|text| self.run_later(text, index)),
            "watch" => self.run_later(&joined(&Arguments::leading(words, "-n --interval").operands), index),
            "su" | "runuser" | "script" => {
                Arguments::parse(words, "-c --command")
                    .values("-c --command")
                    .for_each(|text| self.run_later(text, index));
            }
            "xargs" => self.xargs(words, input),
            "find" => self.find(words, index),
            _ if SHELLS.contains(&name) => self.shell(words, input, index),
            _ if RUNNERS.contains(&(name, words.first().map_or("", |word| &word.text))) => {
                self.subshell(|this| {
                    this.run(&Arguments::leading(&words[1..], "--with --python --package").operands, input)
                });
            }
            _ => match WRAPPERS.iter().find(|wrapper| wrapper.0 == name) {
                Some(&(_, valued, skipped)) => {
                    return self.wrapped(name, &Arguments::leading(words, valued), skipped, input, index);
                }
                None => self.program(name, words, index),
            },
        }
        None
    }

    fn wrapped(
        &mut self,
        name: &str,
        arguments: &Arguments,
        skipped: usize,
        input: &Input,
        index: usize,
    ) -> Option<String> {
        let rest = arguments.operands.get(skipped..).unwrap_or_default();
        let assignments = rest.iter().take_while(|word| word.text == "-" || word.text.contains('=')).count();
        let (assignments, command) = rest.split_at(assignments);
        match (name, command) {
            ("command", _) if arguments.has("-v -V") => None,
            ("command" | "builtin", _) => self.run(command, input),
            ("flock", [flag, text, ..]) if flag.text == "-c" => {
                self.run_later(text, index);
                None
            }
            _ => self.subshell(|this| {
                this.declare(assignments);
                if name == "env" {
                    arguments.values("-C --chdir").for_each(|folder| this.change_folder(Some(folder)));
                    arguments.values("-S --split-string").for_each(|text| this.run_text(text, index));
                }
                this.run(command, input)
            }),
        }
    }

    pub(super) fn change_folder(&mut self, target: Option<&Word>) {
        let home = || self.variable("HOME").map(Into::into);
        self.scope.cwd = match target {
            Some(target) if target.text == "-" => None,
            Some(target) => self.locate(target).map(|path| lexical(&path)),
            None => home(),
        };
    }

    fn declare(&mut self, words: &[Word]) {
        for word in words {
            if let Some((name, value)) = word.text.split_once('=') {
                self.scope.variables.insert(name.into(), word.known.then(|| value.into()));
            }
        }
    }

    /// A stand-in for the name that `mktemp` would print, so that cleaning it up later is understood.
    fn temporary_name(&self, words: &[Word]) -> Option<String> {
        let arguments = Arguments::parse(words, "-p --suffix");
        let temp = self.variable("TMPDIR").unwrap_or_else(|| "/tmp".into());
        let name = match arguments.operands.first() {
            Some(template) if !arguments.has("-t -p --tmpdir") => return template.known.then(|| template.text.clone()),
            Some(template) => &template.text,
            None => "tmp.XXXXXXXXXX",
        };
        let folder = arguments.value("-p --tmpdir").map_or(Some(temp.into()), |folder| self.locate(folder))?;
        Some(Path::join(&folder, name).display().to_string())
    }

    /// Even text with unknown parts is walked, for the sake of the parts that are known.
    fn run_text(&mut self, text: &Word, index: usize) {
        if !text.known {
            self.doubt(DoubtKind::Script, &text.text, Some(index));
        }
        self.script(&text.text);
    }

    fn run_later(&mut self, text: &Word, index: usize) {
        self.subshell(|this| this.run_text(text, index));
    }

    fn shell(&mut self, words: &[Word], input: &Input, index: usize) {
        let arguments = Arguments::leading(words, "-o -O --rcfile --init-file");
        match (arguments.operands.split_first(), &input.text) {
            (Some((text, positional)), _) if arguments.has("-c") => self.subshell(|this| {
                let numbered = positional
                    .iter()
                    .enumerate()
                    .map(|(n, word)| (n.to_string(), word.known.then(|| word.text.clone())));
                this.scope.variables.extend(numbered);
                this.run_text(text, index);
            }),
            (Some((file, _)), _) if !arguments.has("-s") && !["-", "/dev/stdin"].contains(&file.text.as_str()) => {
                self.script_file(file, index);
            }
            (_, Some(text)) => self.run_later(&Word { text: text.clone(), known: !input.opaque }, index),
            (_, None) if input.opaque => self.doubt(DoubtKind::Script, "its standard input", Some(index)),
            (_, None) => {}
        }
    }

    pub(super) fn script_file(&mut self, file: &Word, index: usize) {
        if file.text.starts_with("/dev/fd/") {
            self.doubt(DoubtKind::Script, "another command's output", Some(index));
        }
        self.touch(Action::Read, file, false, Some(index));
    }

    fn xargs(&mut self, words: &[Word], input: &Input) {
        let arguments =
            Arguments::leading(words, "-I -n -P -d -a -L -s -E --max-args --max-procs --delimiter --arg-file");
        let items: Vec<Word> = match input.text.as_ref().filter(|_| !input.opaque && !arguments.has("-a --arg-file")) {
            Some(text) => text.split_whitespace().map(Word::known).collect(),
            None => vec![Word::unknown("{}")],
        };
        match arguments.value("-I --replace").map(|marker| marker.text.as_str()).or(arguments.has("-i").then_some("{}"))
        {
            Some(marker) => items.iter().for_each(|item| self.run_with(&arguments.operands, marker, item)),
            None if arguments.operands.is_empty() => {}
            None => _ = self.subshell(|this| this.run(&[arguments.operands, items].concat(), &Input::default())),
        }
    }

    fn run_with(&mut self, template: &[Word], marker: &str, item: &Word) {
        let fill = |word: &Word| Word {
            text: word.text.replace(marker, &item.text),
            known: word.known && (item.known || !word.text.contains(marker)),
        };
        self.subshell(|this| this.run(&template.iter().map(fill).collect::<Vec<_>>(), &Input::default()));
    }

    /// What `find` hands on is described as `ROOT/NAME` for each `-name`, and otherwise as all of `ROOT`.
    fn find(&mut self, words: &[Word], index: usize) {
        let words = &words[words.iter().take_while(|word| ["-H", "-L", "-P"].contains(&word.text.as_str())).count()..];
        let (roots, tests) =
            words.split_at(words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count());
        let roots = if roots.is_empty() { vec![Word::known(".")] } else { roots.to_vec() };
        let is = |word: &Word, names: &[&str]| names.contains(&word.text.as_str());
        let negated = |at: usize| at > 0 && is(&tests[at - 1], &["!", "-not"]);
        let named =
            tests.windows(2).enumerate().filter(|(at, pair)| is(&pair[0], &["-name", "-iname"]) && !negated(*at));
        let names: Vec<&Word> = named.map(|(_, pair)| &pair[1]).filter(|name| name.text != "*").collect();
        let narrowed = !names.is_empty()
            && !tests.iter().any(|word| word.text == "-prune" && tests.iter().any(|word| word.text == "-o"));

        let mut found = Vec::new();
        for root in &roots {
            self.touch(Action::List, root, true, Some(index));
            let beneath =
                |name: &&Word| Word { text: format!("{}/{}", root.text, name.text), known: root.known && name.known };
            found.extend(if narrowed { names.iter().map(beneath).collect() } else { vec![root.clone()] });
        }
        if tests.iter().any(|word| word.text == "-delete") {
            found.iter().for_each(|path| self.touch(Action::Delete, path, !narrowed, Some(index)));
        }
        let first_path = self.effects.paths.len();
        for (at, _) in tests.iter().enumerate().filter(|(_, word)| is(word, &["-exec", "-execdir", "-ok", "-okdir"])) {
            let template: Vec<Word> =
                tests[at + 1..].iter().take_while(|word| !is(word, &[";", "+"])).cloned().collect();
            found.iter().for_each(|path| self.run_with(&template, "{}", path));
        }
        if !narrowed {
            self.effects.paths[first_path..].iter_mut().for_each(|access| access.recursive |= access.is_directory);
        }
    }
}

fn joined(words: &[Word]) -> Word {
    let text = words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
    Word { text, known: words.iter().all(|word| word.known) }
}

fn printed(program: &str, words: &[Word]) -> Option<String> {
    let flags = words.iter().take_while(|word| ["-n", "-e", "-ne", "-en", "-E"].contains(&word.text.as_str())).count();
    let text = Some(joined(&words[flags..])).filter(|text| text.known)?.text;
    match (program, words) {
        ("echo", _) if words[..flags].iter().any(|flag| flag.text.contains('e')) => unescape(&text),
        ("echo", _) => Some(text),
        (_, [format]) if !format.text.contains('%') => unescape(&text),
        (_, [format, values @ ..]) if ["%s", "%s\\n"].contains(&format.text.as_str()) => {
            Some(values.iter().map(|value| value.text.as_str()).collect::<Vec<_>>().join(&unescape(&format.text[2..])?))
        }
        _ => None,
    }
}
