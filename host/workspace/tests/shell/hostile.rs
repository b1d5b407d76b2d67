//! Input made to crash or stall the analysis. A stall shows as a test that never ends.

use std::thread;

use pihost_workspace::{DoubtKind, Effects};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{Scratch, seeded};

/// What opens a level of nesting, and what closes it.
const NESTINGS: &[(&str, &str)] = &[
    ("$(", ")"),
    ("\"$(", ")\""),
    ("$(echo ')' ", ")"),
    ("$\\\n(", ")"),
    ("${a:-", "}"),
    ("${a[", "]}"),
    ("$((", "))"),
    ("$[", "]"),
    ("(", ")"),
    ("( ", " )"),
    ("cat <(", ")"),
    ("a=(", ")"),
    ("a[", "]"),
    ("@(", ")"),
    ("{", "}"),
    ("{a,", "}"),
    ("{a,b}", ""),
    ("{ ", "; }"),
    ("{ : >} ; ", "; }"),
    ("f() { ", "; }; f"),
    ("function f { ", "; }; f; f"),
    ("if ", "; then :; fi"),
    ("if a; then ", "; fi"),
    ("while ", "; do :; done"),
    ("while a; do b=$b.; ", "; done"),
    ("for i in 1 2 3; do ", "; done"),
    ("case a in a) ", "\nesac"),
    ("time -p { ", "; }"),
    ("coproc ", ""),
    ("! ", ""),
    ("[[ ! ", " ]]"),
    ("[[ a && ", " ]]"),
    ("eval ", ""),
    ("sudo ", ""),
    ("xargs ", ""),
    ("ssh h ", ""),
    ("find . . -exec ", " +"),
    ("a=$a$a.; ", ""),
    ("a=(. \"${a[@]}\" \"${a[@]}\"); ", ""),
    ("a=x$a; a=${a//x/xxxxxxxx$a}; ", ""),
    ("echo a | ", ""),
    ("a || ", ""),
    ("*/../", ""),
    ("trap 'trap \"$a\" 0' 0; a='trap \"$a\" 0'; ", ""),
];
const FRAGMENTS: &[&str] = &[
    " ",
    " ",
    " ",
    "\n",
    ";",
    "&",
    "|",
    "&&",
    "||",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "[[",
    "]]",
    "<",
    ">",
    "<<",
    "<<-",
    "<<<",
    "$",
    "$(",
    "${",
    "$((",
    "`",
    "'",
    "\"",
    "\\",
    "$'",
    "#",
    "~",
    "*",
    "?",
    ",",
    "..",
    "=",
    "%",
    "/",
    ":-",
    "@",
    "!",
    "-",
    "--",
    "é",
    "\0",
    "a",
    "E",
    "1",
    "99999999999999999999",
    "if ",
    "then ",
    "fi",
    "for ",
    "in ",
    "do ",
    "done",
    "case ",
    "esac",
    "while ",
    "rm ",
    "-r ",
    "-c ",
    "sh ",
    "eval ",
    "find ",
    "-name ",
    "-exec ",
    "-o ",
    "xargs ",
    "git ",
    "cd ",
    "cp ",
    "tar ",
    "chmod ",
    "printf ",
    "python ",
    "open",
    "ssh ",
    "read ",
    "set ",
    "shift",
    "{...}",
    "\u{e000}",
];

/// On a thread with the stack that tokio gives one.
fn analyze(scratch: &Scratch, script: &str) -> Effects {
    let small = thread::Builder::new().stack_size(2 << 20);
    thread::scope(|scope| small.spawn_scoped(scope, || scratch.analyze(script)).unwrap().join().unwrap())
}

#[test]
fn nesting_of_any_kind_and_depth_comes_to_an_end() {
    let scratch = Scratch::new();
    for (opener, closer) in NESTINGS {
        for depth in [3, 14, 31, 3_000] {
            analyze(&scratch, &format!("{}rm a", opener.repeat(depth)));
            analyze(&scratch, &format!("echo \"{}\" x{}", opener.repeat(depth), opener.repeat(depth)));
            let effects = analyze(&scratch, &format!("{}rm a{}\nrm last", opener.repeat(depth), closer.repeat(depth)));
            let saw_the_end = effects.paths.iter().any(|access| access.path.ends_with("last"));
            assert!(saw_the_end || !effects.doubts.is_empty(), "{depth} of {opener:?} hid what follows");
        }
    }
}

#[test]
fn a_long_script_is_followed_and_a_huge_one_is_a_doubt() {
    let scratch = Scratch::new();
    let long = format!(
        "cat > a.js <<'E'\n{}E\n{}rm a",
        "f(`${a}`, $(b), {c: [1]});\n".repeat(1_000),
        "echo \"$(pwd)\"\n".repeat(500)
    );
    assert_eq!(scratch.summary(&long), "Write a.js, Delete a");
    assert_eq!(analyze(&scratch, &"true\n".repeat(300_000)).doubts[0].kind, DoubtKind::Syntax);
}

#[test]
fn a_jumble_of_syntax_never_panics() {
    let scratch = Scratch::new();
    proptest!(seeded(5_000), |(fragments in prop::collection::vec(select(FRAGMENTS), 0..14))| {
        let script = fragments.concat();
        let effects = scratch.analyze(&script);
        let positions = effects.paths.iter().map(|access| access.command).chain(effects.doubts.iter().map(|doubt| doubt.command));
        prop_assert!(positions.flatten().all(|position| position < effects.commands.len() || !effects.doubts.is_empty()));
        prop_assert!(effects.doubts.iter().all(|doubt| doubt.text != "the shell parser failed"));
    });
}

#[test]
fn no_script_for_sed_or_awk_panics() {
    let scratch = Scratch::new();
    proptest!(seeded(3_000), |(script in r#"(print|[swyrae/\\\[\]^$(){}>";\n é]){0,12}"#)| {
        let effects = scratch.analyze(&format!("s='{script}'; sed \"$s\"; sed \"$s$NONE$s\"; awk \"$s\"; rm last"));
        prop_assert!(effects.paths.last().is_some_and(|access| access.path.ends_with("last")));
    });
}

#[test]
fn mixed_nesting_stays_within_a_small_stack() {
    let scratch = Scratch::new();
    proptest!(seeded(100), |(levels in prop::collection::vec((select(NESTINGS), 1..12usize), 1..12))| {
        let wrap = |inner: String, ((opener, closer), times): &((&str, &str), usize)| opener.repeat(*times) + &inner + &closer.repeat(*times);
        let effects = analyze(&scratch, &levels.iter().fold("rm a".into(), wrap));
        prop_assert!(effects.paths.iter().all(|access| access.path.is_absolute()));
    });
}

#[test]
fn a_jumble_of_here_documents_comes_to_an_end() {
    let scratch = Scratch::new();
    assert_eq!(scratch.summary("<<''<<\\"), "Syntax?");
    let parts: &[&str] =
        &["<<", "<<", "<<''", "$(", "${", "$((", "@(", ")", "}", "'", "\"", "`", "#", "\n", " ", "E", "\\"];
    proptest!(seeded(5_000), |(parts in prop::collection::vec(select(parts), 0..12))| {
        prop_assert!(scratch.analyze(&parts.concat()).doubts.iter().all(|doubt| doubt.text != "the shell parser failed"));
    });
}
