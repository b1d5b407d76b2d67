//! Turns the zero-access rules into policies for the host, which then hides those files from searches too.

use pihost_sdk::guard::Policy;

use crate::defaults;
use crate::file::Relaxation;
use crate::paths::Places;
use crate::rule::{Protection, Rule, Severity, Test};

/// One policy for the files' rules and one for the built-in ones, whose exceptions must not reach the former. This
/// works from the text of the built-in rules, since it runs at start-up and they are not built until needed.
pub fn policies(from_files: &[Rule], relaxations: &[Relaxation], places: &Places) -> [Policy; 2] {
    let absolute = |written: &str| places.absolute_pattern(written);
    let empty = || Policy { hidden: Vec::new(), except: Vec::new() };
    let relaxed_paths = |name: &str| {
        let entries = relaxations.iter().filter(|entry| entry.rule == name);
        entries.flat_map(|entry| &entry.paths).map(|path| absolute(&path.0)).collect::<Vec<_>>()
    };

    let mut written = empty();
    let hides =
        |rule: &&Rule| rule.severity == Severity::Block && matches!(rule.test, Test::Paths(Protection::ZeroAccess, _));
    for rule in from_files.iter().filter(hides) {
        written.hidden.push(absolute(&rule.name));
        written.except.extend(relaxed_paths(&rule.name));
    }

    let mut built_in = empty();
    let is_relaxed = |name: &str| relaxations.iter().any(|entry| entry.lifts(name) || entry.rule == name && entry.ask);
    for section in defaults::sections().filter(|section| section.kind == "zero-access" && !is_relaxed(section.name)) {
        // Installing a package that adds a user needs the system's own files, so those are left to the command checks.
        built_in.hidden.extend(section.paths().filter(|path| !path.starts_with("/etc/")).map(absolute));
        built_in.except.extend(section.spared_paths().map(absolute).chain(relaxed_paths(section.name)));
    }
    [written, built_in]
}

/// Each set of commands, and the hidden paths that they may read.
pub fn exemptions(places: &Places) -> impl Iterator<Item = (Vec<String>, Vec<String>)> {
    let lines = include_str!("../exemptions.rules").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once(':')).map(|(commands, paths)| {
        let paths = paths.split_whitespace().map(|path| places.absolute_pattern(path));
        (commands.split(',').flat_map(spelled_out).collect(), paths.collect())
    })
}

/// `a|b c` is `a c` and `b c`.
fn spelled_out(command: &str) -> Vec<String> {
    command.split_whitespace().fold(vec![String::new()], |starts, choices| {
        starts.iter().flat_map(|start| choices.split('|').map(move |choice| format!("{start} {choice}"))).collect()
    })
}
