//! The built-in, user and project rules, added up.

use std::cell::OnceCell;

use pihost_sdk::guard::{Effects, Policy};

use crate::file::{Relaxation, RulesFile};
use crate::judge::Call;
use crate::paths::{PathPattern, Places};
use crate::rule::{Rule, Severity, Source};
use crate::{confinement, defaults, yaml};

pub struct Rulebook {
    pub places: Places,
    from_files: Vec<Rule>,
    /// Read at the first verdict, so that start-up does not pay for them.
    built_in: OnceCell<Vec<Rule>>,
    relaxations: Vec<Relaxation>,
    /// The project's file tried to relax a rule, which only the user can do.
    pub project_tried_to_relax: bool,
}

/// A rule that a call breaks.
pub struct Finding<'a> {
    pub rule: &'a Rule,
    /// What the call tried, without any value that could be a secret.
    pub attempt: String,
}

impl Rulebook {
    /// Takes the contents of the two files, where they exist.
    pub fn new(places: Places, user: Option<&[u8]>, project: Option<&[u8]>) -> Result<Self, String> {
        let parse = |source: Source, bytes: Option<&[u8]>| {
            bytes.map_or_else(|| Ok(RulesFile::default()), |bytes| yaml::parse(source.file(), bytes))
        };
        let (mut user, project) = (parse(Source::User, user)?, parse(Source::Project, project)?);
        let relaxations: Vec<Relaxation> = user.relax.take().into_iter().flatten().map(|entry| entry.0).collect();
        let project_tried_to_relax = project.relax.as_ref().is_some_and(|entries| !entries.is_empty());
        let rules =
            project.into_rules(Source::Project, &places).into_iter().chain(user.into_rules(Source::User, &places));
        let from_files = relax(rules, &relaxations, &places);
        Ok(Self { places, from_files, built_in: OnceCell::new(), relaxations, project_tried_to_relax })
    }

    pub fn count(&self, source: Source) -> usize {
        match source {
            Source::BuiltIn => self.built_in().len(),
            _ => self.from_files.iter().filter(|rule| rule.source == source).count(),
        }
    }

    /// The files that the host should hide.
    pub fn policies(&self) -> [Policy; 2] {
        confinement::policies(&self.from_files, &self.relaxations, &self.places)
    }

    fn built_in(&self) -> &[Rule] {
        let rules = defaults::sections().map(|section| section.rule(&self.places));
        self.built_in.get_or_init(|| relax(rules, &self.relaxations, &self.places))
    }

    /// The strictest of the rules that a call breaks. None means that it may go ahead. `script` is its shell text.
    pub fn judge(&self, effects: &Effects, script: &str) -> Vec<Finding<'_>> {
        let call = Call::new(effects, script, &self.places);
        let mut findings = call.breaches(self.from_files.iter().chain(self.built_in()));
        let strictest = findings.iter().map(|finding| finding.rule.severity).max();
        findings.retain(|finding| Some(finding.rule.severity) == strictest);
        findings
    }
}

fn relax(rules: impl Iterator<Item = Rule>, relaxations: &[Relaxation], places: &Places) -> Vec<Rule> {
    let mut kept: Vec<Rule> = rules.filter(|rule| !relaxations.iter().any(|entry| entry.lifts(&rule.name))).collect();
    for entry in relaxations {
        for rule in kept.iter_mut().filter(|rule| rule.name == entry.rule) {
            rule.spared_paths.extend(entry.paths.iter().map(|written| PathPattern::new(&written.0, places)));
            if entry.ask {
                rule.severity = Severity::Ask;
            }
        }
    }
    kept
}
