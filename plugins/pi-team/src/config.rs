//! `.pi/team-lead.yaml`, over the built-in presets and workflows.

use std::collections::BTreeMap;
use std::fmt;

use delegation::thinking;
use guard_rules::yaml;
use pihost_sdk::{ErrorKind, Result, bail, files};
use roles::{Keyed, RoleName, Version};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::request::Wish;
use crate::words::given;

pub const FILE: &str = ".pi/team-lead.yaml";
pub const DEFAULT_LIMIT: f64 = 10.0;

/// YAML reads a key with nothing under it as null, so every one is optional.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "settings such as `version: 1`")]
struct Written {
    #[serde(rename = "version")]
    _version: Option<Version>,
    setup: Option<String>,
    limit: Option<Dollars>,
    pull_request: Option<bool>,
    defaults: Option<Defaults>,
    models: Option<Keyed<RoleName, Option<String>>>,
    teams: Option<Keyed<LineupName, Team>>,
    workflows: Option<Keyed<LineupName, Workflow>>,
    assignment_templates: Option<Keyed<RoleName, Option<String>>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Defaults {
    dashboard: Option<Dashboard>,
}

#[derive(Debug, PartialEq)]
enum Dashboard {
    Terminal,
    Off,
}

#[derive(Debug)]
struct Dollars(f64);

/// The name of a preset or workflow: one word, in lower case.
#[derive(Debug, Eq, Ord, PartialEq, PartialOrd)]
struct LineupName(String);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Team {
    agents: Vec<Entry>,
}

/// `review`, `builder:2`, or [`Fields`].
#[derive(Debug)]
struct Entry(Wish);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    role: RoleName,
    count: Option<usize>,
    model: Option<String>,
    thinking: Option<Level>,
    task: Option<String>,
}

struct Level(&'static str);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    #[serde(default)]
    pub roles: Stages,
    pub instructions: Option<String>,
    /// Every role is launched by pihost itself.
    #[serde(rename = "launcher")]
    _launcher: Option<String>,
}

/// None means `auto`: the lead picks among the IDC roles.
#[derive(Debug, Default)]
pub struct Stages(pub Vec<RoleName>);

#[derive(Debug)]
pub struct Config {
    pub setup: Option<String>,
    pub limit: f64,
    pub opens_pull_request: bool,
    pub shows_dashboard: bool,
    pub models: BTreeMap<String, String>,
    /// These two are by name in lower case.
    pub teams: BTreeMap<String, Vec<Wish>>,
    pub workflows: BTreeMap<String, Workflow>,
    pub templates: BTreeMap<String, String>,
}

pub fn parse_dollars(text: &str) -> Result<f64, String> {
    let dollars =
        text.trim().trim_start_matches('$').parse().ok().filter(|dollars: &f64| dollars.is_finite() && *dollars > 0.0);
    dollars.ok_or_else(|| format!("the limit {text:?} is not a number of dollars above 0"))
}

impl Config {
    pub fn load() -> Result<Self> {
        match files::read(FILE) {
            Err(error) if error.kind == ErrorKind::NotFound => Self::parse(b""),
            read => Self::parse(&read?),
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let built_in: Written = yaml::parse("built-in.yaml", include_bytes!("../built-in.yaml"))?;
        let own: Written = yaml::parse(FILE, bytes)?;
        let (mut teams, mut workflows) = (BTreeMap::new(), BTreeMap::new());
        // A project's preset or workflow replaces a built-in one of either kind.
        for (named_teams, named_workflows) in [(built_in.teams, built_in.workflows), (own.teams, own.workflows)] {
            for (LineupName(name), Team { agents }) in entries(named_teams) {
                if agents.is_empty() {
                    bail!("{FILE}: the team {name} has no agents");
                }
                workflows.remove(&name);
                teams.insert(name, agents.into_iter().map(|Entry(wish)| wish).collect());
            }
            for (LineupName(name), workflow) in entries(named_workflows) {
                teams.remove(&name);
                workflows.insert(name, workflow);
            }
        }
        // A role with nothing after it keeps its default.
        let by_role = |map: Option<Keyed<RoleName, Option<String>>>| {
            entries(map).filter_map(|(RoleName(role), text)| Some((role, given(text)?))).collect()
        };
        Ok(Self {
            setup: given(own.setup),
            limit: own.limit.map_or(DEFAULT_LIMIT, |Dollars(dollars)| dollars),
            opens_pull_request: own.pull_request.unwrap_or(true),
            shows_dashboard: own.defaults.and_then(|defaults| defaults.dashboard) != Some(Dashboard::Off),
            models: by_role(own.models),
            teams,
            workflows,
            templates: by_role(own.assignment_templates),
        })
    }
}

fn entries<K, V>(map: Option<Keyed<K, V>>) -> impl Iterator<Item = (K, V)> {
    map.into_iter().flat_map(|Keyed(map)| map)
}

impl<'de> Deserialize<'de> for Dashboard {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::checked_text(deserializer, |text| match text.trim().to_lowercase().as_str() {
            "terminal" => Ok(Self::Terminal),
            "off" | "false" => Ok(Self::Off),
            _ => Err("the dashboard is `terminal` or `off`".into()),
        })
    }
}

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::checked_text(deserializer, |text| parse_dollars(text).map(Self))
    }
}

impl<'de> Deserialize<'de> for LineupName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::checked_text(deserializer, |name| match name.split_whitespace().collect::<Vec<_>>()[..] {
            [word] => Ok(Self(word.to_lowercase())),
            _ => Err(format!("the name {name:?} must be one word, so that /team on can tell it from the task")),
        })
    }
}

impl fmt::Display for LineupName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<'de> Deserialize<'de> for Level {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::checked_text(deserializer, |text| thinking::level(text).map(Self))
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Entry;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a role, or `{ role, model, thinking, count, task }`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Entry, E> {
                Wish::parse(text.trim()).map(Entry).map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Entry, A::Error> {
                let Fields { role, count, model, thinking, task } =
                    Fields::deserialize(MapAccessDeserializer::new(map))?;
                let wish = Wish::new(role.0, count.unwrap_or(1)).map_err(de::Error::custom)?;
                let thinking = thinking.map(|Level(level)| level);
                Ok(Entry(Wish { model: given(model), thinking, task: given(task), ..wish }))
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl<'de> Deserialize<'de> for Stages {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Stages;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("`auto`, or a list of roles")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Stages, E> {
                let is_auto = text.trim().eq_ignore_ascii_case("auto");
                is_auto.then(Stages::default).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, roles: A) -> Result<Stages, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(roles)).map(Stages)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file that `init` writes, with its examples switched on.
    fn example() -> String {
        let is_prose = |line: &str| line.starts_with(|first: char| first.is_uppercase());
        let lines = include_str!("../team-lead.yaml").lines().map(|line| line.strip_prefix("# ").unwrap_or(line));
        lines.filter(|line| !is_prose(line)).map(|line| format!("{line}\n")).collect()
    }

    #[test]
    fn the_written_file_changes_nothing_and_its_examples_all_load() {
        let described = |text: &str| format!("{:?}", Config::parse(text.as_bytes()).unwrap());
        assert_eq!(described(include_str!("../team-lead.yaml")), described(""));
        assert_eq!(described(&format!("\u{feff}\n{}", example().replace('\n', "  \r\n"))), described(&example()));
        let config = Config::parse(example().as_bytes()).unwrap();
        let api: Vec<_> = config.teams["api"].iter().map(|wish| (&*wish.role, wish.count, wish.thinking)).collect();
        assert_eq!(api, [("builder", 2, None), ("review", 1, Some("high")), ("test", 1, None)]);
        assert_eq!((config.setup.as_deref(), config.workflows["careful"].roles.0.len()), (Some("npm ci"), 3));
    }

    #[test]
    fn the_keys_of_the_original_load() {
        let text = "version: 1\ndefaults:\n  dashboard: Terminal\nteams:\n  Phase4:\n    agents:\n      - role: Review\n        \
                    model: openai-codex/gpt-5.5\n        thinking: High\nworkflows:\n  idc:\n    launcher: idc-pi\n    roles: auto\n\
                    assignmentTemplates:\n  build-impl: fullauto-goal\nmodels:\nlimit: $2.50\n";
        let config = Config::parse(text.as_bytes()).unwrap();
        assert_eq!((&*config.teams["phase4"][0].role, config.limit), ("review", 2.5));
        assert!(config.workflows["idc"].roles.0.is_empty());
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (text, line, part) in [
            ("version: 1\nlimt: 5", 2, "unknown field `limt`"),
            ("\nlimit: -1", 2, "above 0"),
            ("limit: .nan", 1, "above 0"),
            ("models:\n  reviwer: fast", 2, "there is no role \"reviwer\""),
            ("teams:\n  a:\n    agents:\n      - builder\n      - boss", 5, "there is no role \"boss\""),
            ("teams:\n  a:\n    agents: [{ role: test, thinking: hard }]", 3, "thinking is one of"),
            ("teams:\n  a:\n    agents: [{ role: test, count: 0 }]", 3, "from 1 to 16"),
            ("teams:\n  a: { agents: [test] }\n  my team: { agents: [test] }", 3, "must be one word"),
            ("workflows:\n  w:\n    roles: all", 3, "`auto`, or a list"),
        ] {
            let message = Config::parse(text.as_bytes()).unwrap_err().message;
            assert!(message.starts_with(&format!("{FILE}:{line}: ")) && message.contains(part), "{message}");
        }
    }
}
