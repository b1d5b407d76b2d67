//! `permissions.yaml`: lists of `tool` or `tool(pattern)` under `allow`, `ask` and `deny`.

use guard_rules::line::Line;
use guard_rules::paths::{PathPattern, Places, Target, beneath};
use guard_rules::regex::Regex;
use guard_rules::spellings::Spellings;
use guard_rules::{wildcard, yaml};
use pihost_sdk::guard::{Access, Action, Command};
use serde::{Deserialize, Deserializer};

pub const USER_FILE: &str = "~/.pi/permissions.yaml";
pub const PROJECT_FILE: &str = ".pi/permissions.yaml";

/// In order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Allow,
    Ask,
    Deny,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the keys allow, ask and deny")]
struct File {
    allow: Option<Vec<Entry>>,
    ask: Option<Vec<Entry>>,
    deny: Option<Vec<Entry>>,
}

struct Entry {
    written: String,
    tool: String,
    pattern: Option<String>,
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::checked_text(deserializer, |written| {
            let (tool, pattern) = match written.trim().strip_suffix(')').and_then(|rest| rest.split_once('(')) {
                Some((tool, pattern)) => (tool.trim(), Some(pattern.trim())),
                None => (written.trim(), None),
            };
            let is_name = tool.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-*".contains(&byte));
            if tool.is_empty() || !is_name || pattern == Some("") {
                return Err(format!("`{written}` is not a tool or tool(pattern), such as bash(git status)"));
            }
            let pattern = pattern.filter(|pattern| *pattern != "*").map(Into::into);
            Ok(Self { written: written.into(), tool: tool.to_lowercase(), pattern })
        })
    }
}

pub struct Rule {
    pub level: Level,
    written: String,
    file: &'static str,
    tool: String,
    pattern: Option<Pattern>,
}

enum Pattern {
    /// The command's leading words, and the same as an expression for finding its other spellings.
    Command(String, Regex),
    Path(PathPattern),
}

#[derive(Default)]
pub struct Rules(Vec<Rule>);

impl std::fmt::Display for Rule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the rule `{}` in {}", self.written, self.file)
    }
}

impl Rule {
    pub fn names(&self, tool: &str) -> bool {
        wildcard::matches(&self.tool, &tool.to_lowercase())
    }
}

impl Rules {
    pub fn add(&mut self, file: &'static str, bytes: &[u8], places: &Places) -> Result<(), String> {
        let File { allow, ask, deny } = yaml::parse(file, bytes)?;
        for (level, entries) in [(Level::Allow, allow), (Level::Ask, ask), (Level::Deny, deny)] {
            for Entry { written, tool, pattern } in entries.into_iter().flatten() {
                let pattern = match pattern {
                    Some(words) if tool == "bash" => Some(command_pattern(&words)?),
                    path => path.map(|path| Pattern::Path(PathPattern::new(&path, places))),
                };
                self.0.push(Rule { level, written, file, tool, pattern });
            }
        }
        Ok(())
    }

    /// Whether there were any.
    pub fn drop_allowances_of(&mut self, file: &str) -> bool {
        self.0.extract_if(.., |rule| rule.file == file && rule.level == Level::Allow).count() > 0
    }

    fn strictest(&self, applies: impl Fn(&Rule) -> bool) -> Option<&Rule> {
        self.0.iter().filter(|rule| applies(rule)).max_by_key(|rule| rule.level)
    }

    /// A rule with no pattern.
    pub fn for_tool(&self, tool: &str) -> Option<&Rule> {
        self.strictest(|rule| rule.pattern.is_none() && rule.names(tool))
    }

    /// An allowance covers only what it spells out. A stricter rule covers every spelling.
    pub fn for_command(&self, command: &Command) -> Option<&Rule> {
        let (line, text) = (Line::new(command), command.words.join(" ") + " ");
        let spellings = Spellings::new(&line);
        self.strictest(|rule| match &rule.pattern {
            Some(Pattern::Command(words, regex)) => {
                wildcard::matches(words, &text) || rule.level > Level::Allow && spellings.match_with(regex)
            }
            _ => false,
        })
    }

    /// Rules for `read` and `write` hold whichever tool does the reading or writing.
    pub fn for_path(&self, tool: &str, access: &Access, places: &Places) -> Option<&Rule> {
        let kinds = if is_change(access) { "write edit" } else { "read" };
        let targets = Target::all(access, places);
        let is_inside = beneath(&access.path, &places.project).is_some();
        self.strictest(|rule| {
            let is_kind = wildcard::is_among(kinds, &rule.tool);
            match &rule.pattern {
                None => is_kind,
                Some(Pattern::Path(pattern)) if is_kind || rule.names(tool) => match rule.level {
                    Level::Allow => pattern.covers(&targets[0]) && (is_inside || !pattern.is_bare()),
                    _ => targets.iter().any(|target| {
                        pattern.may_cover(target)
                            || is_change(access) && access.recursive && pattern.lies_beneath(target)
                    }),
                },
                Some(_) => false,
            }
        })
    }
}

pub fn is_change(access: &Access) -> bool {
    matches!(access.action, Action::Write | Action::Delete)
}

fn command_pattern(written: &str) -> Result<Pattern, String> {
    let words = written.trim_end_matches(":*").trim_end_matches(" *").split_whitespace().collect::<Vec<_>>().join(" ");
    let quote = |letter: char| match letter {
        '*' => ".*".into(),
        _ if r"\.+?()[]{}|^$".contains(letter) => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    let regex = Regex::new(&format!("^{}( |$)", words.chars().map(quote).collect::<String>()))?;
    Ok(Pattern::Command(words + " *", regex))
}
