//! Turns the zero-access rules into a policy for the host, which then hides those files from searches too.

use pihost_sdk::guard::Policy;

use crate::defaults;
use crate::file::Relaxation;
use crate::paths::{PathPattern, Places, Target};
use crate::rule::{Protection, Rule, Severity, Test};

/// This works from the text of the built-in rules, since it runs at start-up and they are not built until needed.
pub fn policy(from_files: &[Rule], relaxations: &[Relaxation], places: &Places) -> Policy {
    let is_hidden =
        |rule: &&Rule| rule.severity == Severity::Block && matches!(rule.test, Test::Paths(Protection::ZeroAccess, _));
    let written: Vec<&str> = from_files.iter().filter(is_hidden).map(|rule| rule.name.as_str()).collect();
    let (mut hidden, mut except, mut names) = (written.clone(), Vec::<&str>::new(), written.clone());
    let is_relaxed = |name: &str| relaxations.iter().any(|entry| entry.rule == name && entry.paths.is_empty());
    for section in defaults::sections().filter(|section| section.kind == "zero-access" && !is_relaxed(section.name)) {
        section.paths().for_each(|path| hidden.push(path));
        section.spared_paths().for_each(|path| except.push(path));
        names.push(section.name);
    }
    // The policy has one list of exceptions, and a default's must not undo a rule from a file.
    let prepare = |text: &str| (PathPattern::new(text, places), Target::floating(text));
    let written: Vec<_> = written.into_iter().map(prepare).collect();
    except.retain(|spared| {
        written.is_empty() || {
            let (pattern, target) = prepare(spared);
            !written.iter().any(|(rule, named)| rule.covers(&target) || pattern.covers(named) || named.starts(&target))
        }
    });
    let relaxed = relaxations.iter().filter(|entry| names.contains(&entry.rule.as_str()));
    except.extend(relaxed.flat_map(|entry| &entry.paths).map(|path| path.0.as_str()));
    let absolute = |mut patterns: Vec<&str>| {
        patterns.sort_unstable();
        patterns.dedup();
        patterns.into_iter().map(|written| places.absolute_pattern(written)).collect()
    };
    Policy { hidden: absolute(hidden), except: absolute(except) }
}
