//! Spelling a command another way does not change what it does, and our words are those that bash would make.

use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;

use crate::{Scratch, seeded};

const COMMANDS: &[&str] =
    &["rm -r src", "cat .env", "cp a.txt src", "sed -i p b.txt", "git checkout -- src", "find src -delete"];
const WRAPPINGS: &[fn(&str) -> String] = &[
    |script| format!("sh -c {}", quoted(script)),
    |script| format!("eval {}", quoted(script)),
    |script| format!("sudo -u me timeout 5 bash -lc {}", quoted(script)),
    |script| format!("echo {} | sh", quoted(script)),
    |script| format!("bash <<< {}", quoted(script)),
    |script| format!("s={}; eval \"$s\"", quoted(script)),
    |script| format!("true && {{ {script}; }}"),
    |script| format!("if true; then {script}; fi"),
    |script| format!("(:; {script}) | wc"),
    |script| format!(": \"$(:; {script})\""),
    |script| format!("# it's a comment\n{script}"),
];
const WORD_PARTS: &[&str] = &[
    "a",
    "b.",
    " ",
    "'x y'",
    "''",
    "\"$v\"",
    "$v",
    "${v}",
    "\"a\\\"\\b\"",
    "\\ ",
    "\\*",
    "*",
    "?.txt",
    "[ab]",
    "{a,b}",
    "{1..3}",
    "{a}",
    "{,x}",
    "$'\\t'",
    "${n:-d}",
    "\"${v%q}\"",
    "${v#* }",
    "\"${l[@]}\"",
    "$(echo p  q)",
    "\"$(echo ')')\"",
    "`echo z`",
    "src/",
    "é",
];

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn requoted(command: &str, styles: &[u8]) -> String {
    let respell = |(letter, style): (char, &u8)| match (letter, style) {
        (' ', 0) => " \\\n ".into(),
        (' ', _) | (_, 0) => letter.to_string(),
        (_, 1) => format!("'{letter}'"),
        (_, 2) => format!("\"{letter}\""),
        (_, 3) => format!("\\{letter}"),
        (_, 4) => format!("$'\\x{:x}'", u32::from(letter)),
        _ => format!("${{NONE:-{letter}}}"),
    };
    command.chars().zip(styles.iter().cycle()).map(respell).collect()
}

#[test]
fn quoting_and_wrapping_leave_the_effects_alone() {
    let scratch = Scratch::new();
    let wrappings = prop::collection::vec(0..WRAPPINGS.len(), 0..4);
    proptest!(seeded(500), |(command in select(COMMANDS), styles in prop::collection::vec(0..6u8, 1..9), wrappings in wrappings)| {
        let script = wrappings.iter().fold(requoted(command, &styles), |script, at| WRAPPINGS[*at](&script));
        prop_assert_eq!(scratch.summary(&script), scratch.summary(command), "{}", script);
    });
}

/// These scripts do run, but all they do is print their words.
#[test]
fn words_agree_with_bash() {
    let scratch = Scratch::new();
    proptest!(seeded(300), |(parts in prop::collection::vec(select(WORD_PARTS), 1..6))| {
        let script = format!("v='p q'; l=(1 '2 3'); printf '%s\\n' start {}", parts.concat().replace("$v", "${v}"));
        let output = Command::new("bash").args(["-c", &script]).env_clear().current_dir(&scratch.places.cwd).output().unwrap();
        let ours = scratch.analyze(&script).commands.pop().unwrap().words[2..].join("\n") + "\n";
        prop_assert_eq!(ours, String::from_utf8(output.stdout).unwrap(), "{}", script);
    });
}
