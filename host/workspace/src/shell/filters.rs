//! `sed`, `awk` and `jq`, which take a script of their own and then files.

use std::ops::Range;

use super::operands::Arguments;
use super::pieces::{self, Piece, Quoting};
use super::{Analysis, Word};
use crate::effects::Action::{Read, Write};

impl Analysis<'_> {
    pub(super) fn sed(&mut self, words: &[Word], index: usize) {
        // What follows `-i` in its word is a suffix, and BSD's `sed -i ''` takes an empty one.
        let plain = |word: &Word| if word.text.starts_with("-i") { word.with("-i") } else { word.clone() };
        let words: Vec<Word> = words.iter().filter(|word| !word.text.is_empty()).map(plain).collect();
        let arguments = Arguments::parse(&words, "-e -f -l --expression --file");
        let (script, files) = self.script_and_files(&arguments, "-e --expression", index);
        if arguments.has("-i --in-place") {
            self.touch_all(Write, files, index);
        }
        for (command, place) in sed_arguments(&without_expansions(&script)) {
            let argument = script.with(&script.text[place]);
            match command {
                b'e' => self.run_in_subshell(&argument, index),
                b'r' | b'R' => self.touch(Read, &argument, index),
                _ => self.produce([&argument], index),
            }
        }
    }

    pub(super) fn awk(&mut self, words: &[Word], index: usize) {
        let arguments = Arguments::parse(words, "-e -f -F -i -v --source --file --include");
        let (script, files) = self.script_and_files(&arguments, "-e --source", index);
        if arguments.values("-i --include").any(|library| library.is("inplace")) {
            self.touch_all(Write, files, index);
        }
        self.inline(&script.text, index);
        for file in awk_outputs(&script.text) {
            self.produce([&script.with(file)], index);
        }
    }

    pub(super) fn jq(&mut self, words: &[Word], index: usize) {
        let (mut kept, mut words) = (Vec::new(), words.iter());
        while let Some(word) = words.next() {
            match word.text.as_str() {
                "--arg" | "--argjson" => _ = words.nth(1),
                "--rawfile" | "--slurpfile" => words.nth(1).into_iter().for_each(|file| self.touch(Read, file, index)),
                _ => kept.push(word.clone()),
            }
        }
        let arguments = Arguments::parse(&kept, "-f --indent");
        let (_, files) = self.script_and_files(&arguments, "", index);
        if arguments.has("-i --in-place --inplace") {
            self.touch_all(Write, files, index);
        }
    }

    /// The script, from `options` or else the first operand, and the files that it reads. One in a file is left empty.
    fn script_and_files<'a>(&mut self, arguments: &'a Arguments, options: &str, index: usize) -> (Word, &'a [Word]) {
        arguments.values("-f --file").for_each(|file| self.touch(Read, file, index));
        let given: Vec<Word> = arguments.values(options).cloned().collect();
        let (script, files) = match arguments.operands.split_first() {
            Some((script, files)) if given.is_empty() && !arguments.has("-f --file") => (script.clone(), files),
            _ => (Word::joined_by(&given, "\n"), arguments.operands.as_slice()),
        };
        self.touch_all(Read, files, index);
        (script, files)
    }
}

/// With zeros over whatever the shell has yet to expand, whose letters would pass for commands.
fn without_expansions(script: &Word) -> String {
    let (mut plain, mut rest) = (String::new(), script.text.as_str());
    while !script.known
        && !rest.is_empty()
        && let Some((piece, length)) = pieces::first(rest, Quoting::Document)
    {
        plain += &if matches!(piece, Piece::Literal(_)) { rest[..length].into() } else { "0".repeat(length) };
        rest = &rest[length..];
    }
    plain + rest
}

/// The commands of a sed script that read a file, write one or run something, and where the argument of each is.
fn sed_arguments(script: &str) -> Vec<(u8, Range<usize>)> {
    let (bytes, mut found, mut at) = (script.as_bytes(), Vec::new(), 0);
    let until = |from: usize, ends: &[u8]| from + bytes[from..].iter().take_while(|byte| !ends.contains(byte)).count();
    while let Some(&command) = bytes.get(at) {
        at += 1;
        let delimiter = bytes.get(at).copied().unwrap_or_default();
        at = match command {
            b'/' => past_pattern(bytes, at, b'/'),
            b'\\' => past_pattern(bytes, at + 1, delimiter),
            b's' => {
                let flags = past(bytes, past_pattern(bytes, at + 1, delimiter), delimiter);
                // The flag `w` is then read as the command is.
                flags + bytes[flags..].iter().take_while(|flag| b"egiImMp 0123456789".contains(flag)).count()
            }
            b'y' => past(bytes, past(bytes, at + 1, delimiter), delimiter),
            b'a' | b'i' | b'c' => past(bytes, at, b'\n'),
            b'#' => until(at, b"\n"),
            b':' | b'b' | b't' | b'T' => until(at, b"\n;"),
            b'r' | b'R' | b'w' | b'W' | b'e' => {
                let end = until(at, b"\n");
                found.push((command, end - script[at..end].trim_start().len()..end));
                end
            }
            _ => at,
        };
    }
    found
}

/// Just after the next `end` that has no backslash before it, or else the end of `bytes`.
fn past(bytes: &[u8], mut at: usize, end: u8) -> usize {
    while let Some(&byte) = bytes.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == end {
            break;
        }
    }
    at.min(bytes.len())
}

/// As [`past`], in a regular expression, where nothing between brackets ends it.
fn past_pattern(bytes: &[u8], mut at: usize, end: u8) -> usize {
    loop {
        at += match bytes.get(at..).unwrap_or_default() {
            [] => return bytes.len(),
            [byte, ..] if *byte == end => return at + 1,
            [b'\\', ..] => 2,
            [b'[', b'^', _, rest @ ..] => 3 + class_length(rest),
            [b'[', _, rest @ ..] => 2 + class_length(rest),
            _ => 1,
        };
    }
}

fn class_length(rest: &[u8]) -> usize {
    rest.iter().take_while(|byte| **byte != b']').count() + 1
}

/// The files that `print` and `printf` are sent to by a name in quotes. Elsewhere, and in parentheses, `>` compares.
fn awk_outputs(script: &str) -> Vec<&str> {
    let (bytes, mut files, mut at) = (script.as_bytes(), Vec::new(), 0);
    // How many parentheses are open, within a statement that prints.
    let mut printing = None::<usize>;
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => at = past(bytes, at, b'"'),
            b'p' if bytes[at..].starts_with(b"rint") => printing = Some(0),
            b';' | b'\n' | b'}' => printing = None,
            b'(' => printing = printing.map(|open| open + 1),
            b')' => printing = printing.and_then(|open| open.checked_sub(1)),
            b'>' if printing.take_if(|open| *open == 0).is_some() => {
                let quoted = script[at..].trim_start_matches(['>', ' ']).strip_prefix('"');
                let is_whole = |(_, after): &(&str, &str)| after.trim_start_matches(' ').starts_with([';', '\n', '}']);
                files.extend(quoted.and_then(|rest| rest.split_once('"')).filter(is_whole).map(|(file, _)| file));
            }
            _ => {}
        }
    }
    files
}
