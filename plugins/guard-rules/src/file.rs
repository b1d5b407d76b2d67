//! `damage-control-rules.yaml`.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::paths::{PathPattern, Places};
use crate::regex::Regex;
use crate::rule::{Protection, Rule, Severity, Source, Test};
use crate::yaml::Text;

/// A misspelt key is an error, or it would quietly mean "no rules".
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "keys such as bashToolPatterns")]
pub struct RulesFile {
    bash_tool_patterns: Option<Vec<CommandRule>>,
    zero_access_paths: Option<Vec<Text>>,
    read_only_paths: Option<Vec<Text>>,
    no_delete_paths: Option<Vec<Text>>,
    pub relax: Option<Vec<RelaxEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a pattern with its reason")]
struct CommandRule {
    pattern: Regex,
    reason: Option<String>,
    #[serde(default)]
    ask: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Relaxation {
    pub rule: String,
    /// Ask instead of blocking.
    #[serde(default)]
    pub ask: bool,
    /// Lift the rule for these paths only.
    #[serde(default)]
    pub paths: Vec<Text>,
}

/// A relaxation, which may be written as just the rule's name.
pub struct RelaxEntry(pub Relaxation);

impl<'de> Deserialize<'de> for RelaxEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrMap;

        impl<'de> Visitor<'de> for NameOrMap {
            type Value = Relaxation;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a rule's name, or `rule` with `ask` or `paths`")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Relaxation, E> {
                Ok(Relaxation { rule: name.into(), ask: false, paths: Vec::new() })
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Relaxation, M::Error> {
                Relaxation::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_any(NameOrMap).map(Self)
    }
}

impl Relaxation {
    pub fn lifts(&self, name: &str) -> bool {
        self.rule == name && !self.ask && self.paths.is_empty()
    }
}

impl RulesFile {
    pub fn into_rules(self, source: Source, places: &Places) -> Vec<Rule> {
        let mut rules = Vec::new();
        for CommandRule { pattern, reason, ask } in self.bash_tool_patterns.into_iter().flatten() {
            let reason = reason.as_deref().unwrap_or("the command matches this pattern");
            let severity = if ask { Severity::Ask } else { Severity::Block };
            rules.push(Rule::new(&pattern.source.clone(), reason, source, severity, Test::Regex(pattern)));
        }
        for (paths, protection, reason) in [
            (self.zero_access_paths, Protection::ZeroAccess, "the path is under zeroAccessPaths"),
            (self.read_only_paths, Protection::ReadOnly, "the path is under readOnlyPaths"),
            (self.no_delete_paths, Protection::NoDelete, "the path is under noDeletePaths"),
        ] {
            rules.extend(paths.into_iter().flatten().map(|Text(written)| {
                let test = Test::Paths(protection, vec![PathPattern::new(&written, places)]);
                Rule::new(&written, reason, source, Severity::Block, test)
            }));
        }
        rules
    }
}
