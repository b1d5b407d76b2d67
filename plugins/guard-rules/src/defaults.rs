//! Reads the built-in rules. Their own file describes the notation.

use crate::paths::{PathPattern, Places};
use crate::rule::{Protection, Rule, Severity, Source, Test};
use crate::shape::Shape;

const TEXT: &str = include_str!("../defaults.rules");

/// One rule, as text.
pub struct Section {
    pub name: &'static str,
    severity: &'static str,
    pub kind: &'static str,
    reason: &'static str,
    body: &'static str,
}

pub fn sections() -> impl Iterator<Item = Section> {
    TEXT.split("\n[").skip(1).filter_map(|section| {
        let (name, rest) = section.split_once("] ")?;
        let (severity, rest) = rest.split_once(' ')?;
        let (kind, rest) = rest.split_once(": ")?;
        let (reason, body) = rest.split_once('\n')?;
        Some(Section { name, severity, kind, reason, body })
    })
}

impl Section {
    fn lines(&self) -> impl Iterator<Item = &'static str> {
        self.body.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    fn entries(&self) -> impl Iterator<Item = &'static str> {
        self.lines().filter(|line| !line.starts_with("except ") && !line.starts_with("unless "))
    }

    pub fn paths(&self) -> impl Iterator<Item = &'static str> {
        self.entries().flat_map(str::split_ascii_whitespace)
    }

    pub fn spared_paths(&self) -> impl Iterator<Item = &'static str> {
        self.lines().filter_map(|line| line.strip_prefix("except ")).flat_map(str::split_ascii_whitespace)
    }

    pub fn rule(&self, places: &Places) -> Rule {
        let patterns = || {
            self.paths()
                .filter(|written| !written.starts_with('!'))
                .map(|written| PathPattern::new(written, places))
                .collect()
        };
        let test = match self.kind {
            "commands" => Test::Shapes(self.entries().map(Shape::new).collect()),
            "zero-access" => Test::Paths(Protection::ZeroAccess, patterns()),
            "read-only" => Test::Paths(Protection::ReadOnly, patterns()),
            "no-delete" => Test::Paths(Protection::NoDelete, patterns()),
            "recursive-delete" => Test::RecursiveDelete {
                disposable: patterns(),
                source: self
                    .paths()
                    .filter_map(|written| Some(PathPattern::new(written.strip_prefix('!')?, places)))
                    .collect(),
            },
            "unknown-delete" => Test::UnknownDelete,
            "unknown-code" => Test::UnknownCode,
            other => unreachable!("defaults.rules has the unknown kind {other}"),
        };
        let severity = if self.severity == "ask" { Severity::Ask } else { Severity::Block };
        Rule {
            spared_paths: self.spared_paths().map(|written| PathPattern::new(written, places)).collect(),
            spared_commands: self.lines().filter_map(|line| line.strip_prefix("unless ")).map(Shape::new).collect(),
            ..Rule::new(self.name, self.reason, Source::BuiltIn, severity, test)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_heading_is_read_and_names_are_unique() {
        let mut names: Vec<_> = sections().map(|section| section.name).collect();
        assert!(sections().all(|section| ["ask", "block"].contains(&section.severity) && !section.kind.contains('\n')));
        names.sort_unstable();
        names.dedup();
        assert_eq!(names.len(), TEXT.lines().filter(|line| line.starts_with('[')).count());
    }
}
