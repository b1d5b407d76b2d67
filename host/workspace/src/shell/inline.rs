//! Code given to an interpreter on the command line. Only a well-known call with a literal argument is recognised.

use super::operands::Arguments;
use super::{Analysis, Extent, Input, Word, is_among};
use crate::effects::{Action, DoubtKind};

const DELETE_TREE: &str = "rmtree rm_rf rm_r remove_tree remove_dir removeSync rimraf rimrafSync emptyDirSync";
const DELETE: &str = "unlink unlinkSync rmSync rmdirSync";
const READ: &str = "open readFile readFileSync readTextFile createReadStream file_get_contents readlines";
const WRITE: &str = "writeFile writeFileSync appendFileSync writeTextFile createWriteStream file_put_contents";
const RUN: &str =
    "system popen Popen execSync spawnSync execFileSync shell_exec passthru check_call check_output getoutput";
const MAX_OPEN_CALLS: usize = 32;

/// A call in the source, with the strings anywhere among its arguments.
struct Call<'a> {
    /// With its receiver, as in `os.remove`.
    callee: &'a str,
    start: usize,
    strings: Vec<&'a str>,
}

pub(super) fn is_interpreter(name: &str) -> bool {
    is_among(
        "python node nodejs ruby perl php",
        name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.'),
    )
}

impl Analysis<'_> {
    pub(super) fn interpreter(&mut self, name: &str, words: &[Word], input: &Input, index: usize) {
        let code_options = match name {
            _ if name.starts_with("python") => "-c",
            "node" | "nodejs" => "-e -p -pe --eval --print",
            "php" => "-r",
            _ => "-e -E",
        };
        if name.starts_with("python") && words.first().is_some_and(|word| word.is("-m")) {
            self.subshell(|this| this.run(&words[1..], input));
            return;
        }
        let arguments = Arguments::leading(words, code_options);
        let is_given = arguments.has(code_options);
        arguments.values(code_options).for_each(|code| self.inline(&code.text, index));
        if !is_given
            && arguments.operands.first().is_none_or(|file| file.is("-"))
            && !arguments.has("-m -v -V --version")
        {
            match &input.text {
                Some(code) => self.inline(code, index),
                None if input.is_piped => self.doubt(DoubtKind::Script, "its standard input", Some(index)),
                None => {}
            }
        }
        self.mentioned(words, index);
        if arguments.has("-i") && is_among("perl ruby", name) {
            let files = arguments.operands.get(usize::from(!is_given)..).unwrap_or_default();
            self.touch_all(Action::Write, files, index);
        }
    }

    pub(super) fn inline(&mut self, code: &str, index: usize) {
        let (mut open, mut at) = (Vec::<Call>::new(), 0);
        while let Some(found) = code[at..].find(['(', ')', '\'', '"', '`', '#']).filter(|found| self.afford(found + 64))
        {
            let (before, rest) = (&code[at..at + found], &code[at + found..]);
            at += found + 1;
            match rest.as_bytes()[0] {
                b'(' if open.len() == MAX_OPEN_CALLS => return,
                b'(' => {
                    let callee =
                        before.rsplit(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter)).next();
                    open.push(Call { callee: callee.unwrap_or_default(), start: at, strings: Vec::new() });
                }
                b')' => open
                    .pop()
                    .into_iter()
                    .for_each(|call| self.inline_call(&call, &code[call.start..at], &code[at..], index)),
                b'#' => at += rest.find('\n').unwrap_or(rest.len()) - 1,
                _ => {
                    let Some((text, length)) = string(rest) else { continue };
                    open.iter_mut().for_each(|call| call.strings.push(text));
                    at += length - 1;
                }
            }
        }
    }

    fn inline_call(&mut self, call: &Call, arguments: &str, after: &str, index: usize) {
        let (receiver, name) = call.callee.rsplit_once('.').unwrap_or(("", call.callee));
        let is_in = |module: &str, names: &str| receiver.ends_with(module) && is_among(names, name);
        if is_among(RUN, name) || is_in("subprocess", "run call") {
            return self.inline_command(&call.strings, arguments);
        }
        let recursive = is_among(DELETE_TREE, name) || arguments.contains("recursive");
        let mode = call.strings.last().filter(|mode| call.strings.len() > 1 && mode.len() <= 3);
        let action = match name {
            _ if is_among(DELETE_TREE, name)
                || is_among(DELETE, name)
                || is_in("os", "remove")
                || is_in("fs", "rm") =>
            {
                Action::Delete
            }
            "open" if mode.is_some_and(|mode| mode.starts_with(['w', 'a', 'x'])) => Action::Write,
            _ if is_among(WRITE, name) || is_in("File", "write") || name == "Path" && after.starts_with(".write") => {
                Action::Write
            }
            _ if is_among(READ, name) || is_in("File", "read") || name == "Path" && after.starts_with(".read") => {
                Action::Read
            }
            _ => return,
        };
        let home = self.places.home.display();
        let is_literal = |text: &str| arguments.split(text).next().is_some_and(|lead| !lead.contains([',', '+', '/']));
        let path = match call.strings.first() {
            _ if ["home()", "homedir()", "Dir.home", "HOME"]
                .iter()
                .any(|way| arguments.split(',').next().is_some_and(|first| first.contains(way))) =>
            {
                format!(
                    "{home}/{}",
                    call.strings.iter().find(|text| **text != "HOME").map_or("", |text| text.trim_start_matches('/'))
                )
            }
            Some(text) if text.starts_with('~') => format!("{home}{}", &text[1..]),
            Some(text) if is_literal(text) && !text.contains(['{', '\n']) => (*text).into(),
            _ => return,
        };
        self.reach(action, [&Word::known(path)], Extent::of(recursive && action == Action::Delete), index);
    }

    /// Its text may be a template, so whatever is unclear in it is not held against it.
    fn inline_command(&mut self, strings: &[&str], arguments: &str) {
        let doubts = self.effects.doubts.len();
        match strings {
            _ if strings.iter().any(|text| text.contains('{')) => {}
            [_, _, ..] if arguments.contains('[') || !strings[0].contains(' ') => {
                self.subshell(|this| {
                    this.run(&strings.iter().copied().map(Word::known).collect::<Vec<_>>(), &Input::default())
                });
            }
            [script, ..] => _ = self.subshell(|this| this.script(script)),
            [] => {}
        }
        self.effects.doubts.truncate(doubts);
    }
}

/// The inside of the string that `source` starts with, and its whole length.
fn string(source: &str) -> Option<(&str, usize)> {
    let quote = ["\"\"\"", "'''", &source[..1]].into_iter().find(|quote| source.starts_with(quote))?;
    let mut at = quote.len();
    loop {
        match source.as_bytes().get(at..)? {
            [] => return None,
            [b'\n', ..] if quote == "'" || quote == "\"" => return None,
            [b'\\', ..] => at += 2,
            rest if rest.starts_with(quote.as_bytes()) => return Some((&source[quote.len()..at], at + quote.len())),
            _ => at += 1,
        }
    }
}
