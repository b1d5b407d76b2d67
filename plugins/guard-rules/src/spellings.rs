//! The ways to write one command, so that a rule's regular expression need only know one of them.

use std::cell::OnceCell;

use crate::line::{Line, cluster};
use crate::regex::{Pairs, Regex};
use crate::sql;
use crate::wildcard::is_among;

/// Programs whose arguments are only text.
const ONLY_TEXT: &str = "echo printf man which type";
/// Programs for which an argument with spaces is a pattern, or a script that the host has already taken apart.
const TAKES_PHRASES: &str =
    "grep egrep fgrep rg ag ack jq yq sed test [ find sh bash zsh dash ksh eval watch pytest jest vitest";
/// Programs whose input is data, or a script that the host has already taken apart.
const INPUT_IS_DATA: &str = "cat tee git gh glab patch head tail wc sort tr cut awk read xargs";
const WRAPPERS: &str = "sudo doas env timeout time nice nohup command exec xargs";
const PROSE_OPTIONS: &str = "-m -am -qm --message --title --body --notes --description --grep --subject";
const GIT_PROSE_OPTIONS: &str = "-S -G -e -t -b";
/// Subcommands that share their name with a program. `git rm` is not `rm`.
const NAMESAKES: &str = "rm rmdir mv cp kill history chmod";
/// Options that mean the same: the program, the verb if any, and the options.
const SYNONYMS: &[(&str, &str, &[&str])] = &[
    ("rm", "", &["-r", "-R", "--recursive"]),
    ("rm cp mv git docker podman", "", &["-f", "--force"]),
    ("chmod chown chgrp", "", &["-R", "--recursive"]),
    ("git", "push", &["-d", "--delete"]),
    ("git", "branch", &["-d", "--delete"]),
    ("git", "commit", &["-n", "--no-verify"]),
    ("kill killall pkill", "", &["-9", "-KILL", "-SIGKILL"]),
    ("gcloud gsutil", "", &["-r", "-R", "--recursive"]),
    ("vercel", "", &["-y", "--yes"]),
];
/// More options than this are not tried in pairs.
const MAX_PAIRED: usize = 5;
const MAX_OPTIONS: usize = 24;
const MAX_OPERANDS: usize = 32;
/// How many operands may be verbs, which come before the option that a rule looks for.
const MAX_VERBS: usize = 3;

pub struct Spellings<'a> {
    line: &'a Line<'a>,
    /// The command as written but without its data, then its input, then both with SQL in capitals.
    plain: Vec<String>,
    pairs: Pairs,
    reordered: OnceCell<Vec<String>>,
}

impl<'a> Spellings<'a> {
    pub fn new(line: &'a Line<'a>) -> Self {
        let mut written = line.program.to_owned();
        let mut previous = "";
        // The host lists a wrapped command too. If its arguments are data, here it counts only as far as its name.
        let wrapped =
            line.operands.iter().find(|operand| is_among(WRAPPERS, line.program) && takes_only_data(operand.text));
        let wrapped =
            wrapped.filter(|wrapped| wrapped.text != "git" || line.arguments.iter().any(|word| word.contains(' ')));
        for word in line.arguments {
            let name = word.split_once('=').map_or("", |(name, _)| name);
            let shown = match word {
                _ if is_data(line, word, Some(previous)) => "_",
                _ if name.starts_with("--") && is_among(PROSE_OPTIONS, name) => name,
                _ if word.starts_with("-m") && word.contains(' ') => "-m",
                _ => word,
            };
            written.extend([" ", shown]);
            previous = word;
            if wrapped.is_some_and(|wrapped| wrapped.text == word) {
                break;
            }
        }
        let is_code = |_: &&str| wrapped.is_none() && !takes_only_data(line.program);
        let mut plain: Vec<String> = [written].into_iter().chain(line.input.filter(is_code).map(Into::into)).collect();
        // SQL comes as one argument with spaces in it, or as input. A client adds the last semicolon itself.
        let quoted = line.arguments.iter().filter(|word| word.contains(' ') && plain[0].contains(word.as_str()));
        let statements: Vec<String> = quoted.chain(&plain[1..]).map(|text| sql::with_capitals(text) + ";").collect();
        plain.extend(statements);
        Self { line, pairs: Pairs::of(&plain), plain, reordered: OnceCell::new() }
    }

    pub fn match_with(&self, regex: &Regex) -> bool {
        if !regex.could_match_pairs(self.pairs) {
            return false;
        }
        let is_in = |text: &String| regex.starts_in(text, |start| Some(start) != self.namesake_in(text));
        self.plain.iter().any(is_in)
            || regex.could_match_words(&self.plain[0])
                && !is_among(WRAPPERS, self.line.program)
                && self.reordered.get_or_init(|| self.reorder()).iter().any(is_in)
    }

    fn namesake_in(&self, text: &str) -> Option<usize> {
        let verb = self.line.operands.iter().take(MAX_VERBS).find(|verb| is_among(NAMESAKES, verb.text))?;
        text.find(&format!(" {}", verb.text)).filter(|_| self.line.has_verbs()).map(|space| space + 1)
    }

    /// The command with each option in turn put first, after none or some of the operands.
    fn reorder(&self) -> Vec<String> {
        let line = self.line;
        let kept = line.operands.iter().filter(|operand| !is_data(line, operand.text, operand.after));
        let all: Vec<&str> = kept.clone().map(|operand| operand.text).take(MAX_OPERANDS).collect();
        // In `git -C sub reset`, the verb is the first operand that cannot be a value. In `git -P reset` it isn't.
        let values = kept.take_while(|operand| operand.after.is_some()).count().min(all.len().saturating_sub(1));
        let options = line.options.iter().filter(|option| !option.contains(' ')).copied().collect::<Vec<_>>().join(" ");
        let mut spellings = Vec::new();
        for operands in (0..=values.min(MAX_VERBS)).map(|skipped| &all[skipped..]) {
            let whole = [line.program, &operands.join(" "), &options].join(" ");
            spellings.push(whole.trim_end().to_owned());
            for lead in leads(line) {
                for verbs in 0..=operands.len().min(MAX_VERBS) {
                    let (before, after) = operands.split_at(verbs);
                    let words = [&[line.program], before, &[lead.as_str()], after].concat().join(" ");
                    // With the others kept, a rule that excepts `--dry-run` still sees it.
                    spellings.push(if line.options.len() > 1 { format!("{words} {options}") } else { words });
                }
            }
        }
        spellings
    }
}

fn is_data(line: &Line, word: &str, after: Option<&str>) -> bool {
    let is_prose = |option: &str| {
        option.starts_with('-')
            && (is_among(PROSE_OPTIONS, option) && (word.contains(' ') || line.program == "git")
                || is_among("git gh", line.program) && is_among(GIT_PROSE_OPTIONS, option) && word.contains(' '))
    };
    let searches = line.program == "git" && line.operands.first().is_some_and(|verb| verb.text == "grep");
    after.is_some_and(is_prose)
        || word.contains(' ') && (searches || is_among(TAKES_PHRASES, line.program))
        || is_among(ONLY_TEXT, line.program)
}

fn takes_only_data(program: &str) -> bool {
    [ONLY_TEXT, TAKES_PHRASES, INPUT_IS_DATA].iter().any(|programs| is_among(programs, program))
}

/// Each option under each of its names, and the short ones in pairs.
fn leads(line: &Line) -> Vec<String> {
    let mut options: Vec<String> = Vec::new();
    let mut add = |option: &str| {
        if options.len() < MAX_OPTIONS && !options.iter().any(|known| known == option) {
            options.push(option.into());
        }
    };
    for option in line.options.iter().filter(|option| !option.contains(' ')) {
        add(option);
        let letters = cluster(option).filter(|letters| letters.len() <= MAX_PAIRED).unwrap_or_default();
        letters.chars().for_each(|letter| add(&format!("-{letter}")));
    }
    let has_verb = |verb: &str| verb.is_empty() || line.operands.iter().any(|operand| operand.text == verb);
    for (programs, verb, names) in SYNONYMS {
        if is_among(programs, line.program) && has_verb(verb) && names.iter().any(|name| line.has(name)) {
            names.iter().for_each(|name| add(name));
        }
    }
    if line.program == "git" {
        if has_verb("push") && line.operands.iter().any(|operand| operand.text.starts_with('+')) {
            ["-f", "--force"].into_iter().for_each(&mut add);
        }
        if has_verb("branch") && (line.has("-d") || line.has("--delete")) && (line.has("-f") || line.has("--force")) {
            add("-D");
        }
        ["--hard"].into_iter().filter(|option| line.has(option)).for_each(&mut add);
    }
    let short: Vec<String> = options.iter().filter(|option| option.len() == 2).take(MAX_PAIRED).cloned().collect();
    for first in &short {
        for second in short.iter().filter(|second| *second != first) {
            options.extend([format!("{first}{}", &second[1..]), format!("{first} {second}")]);
        }
    }
    options
}
