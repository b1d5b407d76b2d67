//! The tools, commands, skills and templates on offer.
//!
//! What is added is on offer for exactly as long as its owner keeps the [`Ticket`].

use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;
use pihost_config::{Skill, Template};

use crate::tool::ToolEntry;

/// Pi's own commands, which no plugin may take, and pihost's.
pub const BUILT_IN_COMMANDS: &[&str] = &[
    "model",
    "thinking",
    "scoped-models",
    "login",
    "logout",
    "new",
    "resume",
    "name",
    "session",
    "tree",
    "fork",
    "clone",
    "compact",
    "export",
    "import",
    "copy",
    "share",
    "settings",
    "trust",
    "hotkeys",
    "changelog",
    "quit",
    "reload",
    "plugins",
    "agents",
];
const DEFAULT_TOOLS: [&str; 4] = ["read", "bash", "edit", "write"];
/// Pi's `--tools` treats these two names specially.
const MCP_PREFIX: &str = "mcp__";
const TOOL_SEARCH: &str = "tool_search";

#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    /// A name, without its slash.
    Slash(String),
    /// A key, as in keybindings.json.
    Key(String),
}

pub struct Command {
    pub owner: Option<String>,
    pub trigger: Trigger,
    pub description: String,
    /// Takes the text after the command's name.
    pub run: Box<dyn Fn(String) -> BoxFuture<'static, Result<(), String>> + Send + Sync>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    pub value: String,
    pub description: String,
}

pub struct Completer {
    /// `/name` for a command's arguments, or else the character that starts a word.
    pub trigger: String,
    pub complete: Box<dyn Fn(String) -> BoxFuture<'static, Vec<Suggestion>> + Send + Sync>,
}

/// The only tools that one guard leaves to the model.
pub struct ToolLimit(pub Vec<String>);

impl ToolLimit {
    fn leaves(&self, name: &str) -> bool {
        let last = self.0.iter().rfind(|entry| matches(entry.trim_start_matches('!'), name));
        last.is_some_and(|entry| !entry.starts_with('!'))
    }
}

pub enum ToolChoice {
    /// These in place of the usual ones. The latest such choice counts.
    Exactly(Vec<String>),
    Also(Vec<String>),
}

/// The user's choice of tools. Names may hold `*`.
#[derive(Clone, Default)]
pub struct ToolSelection {
    /// If set, no other tool can be active.
    pub only: Option<Vec<String>>,
    /// `+name` and `-name` adjust the usual built-in tools, in order, and plain names replace them.
    pub defaults: Vec<Vec<String>>,
    pub excluded: Vec<String>,
}

/// Compiling a glob for each of a thousand tools, at each request, would be felt.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

pub(crate) fn is_listed(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

impl ToolSelection {
    fn permits(&self, name: &str) -> bool {
        // As in Pi, a list that names no MCP tool leaves them alone.
        let spares = |only: &[String]| {
            name.starts_with(MCP_PREFIX) && !only.is_empty() && !only.iter().any(|entry| entry.starts_with(MCP_PREFIX))
        };
        !is_listed(&self.excluded, name) && self.only.as_ref().is_none_or(|only| is_listed(only, name) || spares(only))
    }

    /// Whether a dormant tool is active, given whether a plugin has asked for it.
    fn wakes(&self, name: &str, is_added: bool) -> bool {
        let adjusts = |entry: &&String| entry.strip_prefix(['+', '-']).is_some_and(|pattern| matches(pattern, name));
        match (&self.only, self.defaults.iter().flatten().rfind(adjusts)) {
            (Some(only), _) => is_listed(only, name) || is_added && is_listed(only, TOOL_SEARCH),
            (None, adjustment) => adjustment.map_or(is_added, |entry| entry.starts_with('+')),
        }
    }

    /// A child may have what the user has left on. With `read`, that includes the search tools that are off by default.
    pub(crate) fn leaves_to_children(&self, tool: &ToolEntry) -> bool {
        let (name, is_built_in) = (tool.spec.name.as_str(), tool.owner.is_none());
        let is_removed = || self.defaults.iter().flatten().any(|entry| entry.strip_prefix('-') == Some(name));
        self.starts_active(name, is_built_in)
            || is_built_in && !DEFAULT_TOOLS.contains(&name) && self.starts_active("read", true) && !is_removed()
    }

    fn starts_active(&self, name: &str, is_built_in: bool) -> bool {
        let mut active = !is_built_in || DEFAULT_TOOLS.contains(&name);
        for list in &self.defaults {
            if is_built_in && (list.is_empty() || list.iter().any(|entry| !entry.starts_with(['+', '-']))) {
                active = is_listed(list, name);
            }
            let adjustment = list.iter().rfind(|entry| entry.strip_prefix(['+', '-']) == Some(name));
            active = adjustment.map_or(active, |entry| entry.starts_with('+'));
        }
        active || self.only.is_some()
    }
}

#[derive(Default)]
pub struct Offers {
    pub(crate) built_in_tools: Vec<Arc<ToolEntry>>,
    pub(crate) selection: ToolSelection,
    /// Plugins' choices of active tools, within what the user permits.
    pub choices: Listing<ToolChoice>,
    pub limits: Listing<ToolLimit>,
    pub tools: Listing<ToolEntry>,
    pub commands: Listing<Command>,
    pub completers: Listing<Completer>,
    pub skills: Listing<Skill>,
    pub templates: Listing<Template>,
}

/// Keeps an offer open. A call that is still running holds only the item, and so cannot keep it on offer.
pub struct Ticket<T>(Arc<T>);

pub struct Listing<T>(Vec<Weak<Ticket<T>>>);

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Listing<T> {
    #[must_use = "dropping the ticket withdraws the offer"]
    pub fn add(&mut self, item: T) -> Arc<Ticket<T>> {
        let ticket = Arc::new(Ticket(Arc::new(item)));
        self.0.retain(|listed| listed.strong_count() > 0);
        self.0.push(Arc::downgrade(&ticket));
        ticket
    }

    #[must_use = "dropping the ticket withdraws the offer"]
    pub(crate) fn add_first(&mut self, item: T) -> Arc<Ticket<T>> {
        let ticket = self.add(item);
        self.0.rotate_right(1);
        ticket
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Arc<T>> {
        self.0.iter().filter_map(|listed| Some(listed.upgrade()?.0.clone()))
    }
}

impl Offers {
    /// A plugin's tool stands in the place of the built-in that it replaces, which keeps the order stable.
    pub fn all_tools(&self) -> Vec<Arc<ToolEntry>> {
        let mut tools = self.built_in_tools.clone();
        for offered in self.tools.iter() {
            match tools.iter_mut().take(self.built_in_tools.len()).find(|tool| tool.spec.name == offered.spec.name) {
                Some(replaced) => *replaced = offered,
                None => tools.push(offered),
            }
        }
        tools
    }

    /// A name that the user asked for and that no tool has.
    pub fn unknown_tool(&self) -> Option<&str> {
        let all = self.all_tools();
        let asked = self.selection.only.iter().flatten().chain(&self.selection.excluded);
        // An MCP server's tools are not known until it has connected.
        let is_open = |name: &str| name.contains('*') || name.starts_with(MCP_PREFIX);
        asked.map(String::as_str).find(|name| !is_open(name) && all.iter().all(|tool| tool.spec.name != *name))
    }

    /// Whether the user and every guard would let this tool be used.
    pub fn permits(&self, name: &str) -> bool {
        self.selection.permits(name) && self.limits.iter().all(|limit| limit.leaves(name))
    }

    /// The built-in tools that the user or a guard has ruled out for any agent that this one starts.
    pub fn withheld_built_ins(&self) -> Vec<String> {
        let is_left = |tool: &ToolEntry| self.permits(&tool.spec.name) && self.selection.leaves_to_children(tool);
        self.built_in_tools.iter().filter(|tool| !is_left(tool)).map(|tool| tool.spec.name.clone()).collect()
    }

    pub fn active_tools(&self) -> Vec<Arc<ToolEntry>> {
        let is_chosen = |tool: &ToolEntry| {
            let (mut exact, mut is_added) = (None, false);
            for choice in self.choices.iter() {
                match &*choice {
                    ToolChoice::Exactly(names) => exact = Some(is_listed(names, &tool.spec.name)),
                    ToolChoice::Also(names) => is_added |= is_listed(names, &tool.spec.name),
                }
            }
            if tool.is_dormant {
                return exact.unwrap_or_else(|| self.selection.wakes(&tool.spec.name, is_added));
            }
            is_added || exact.unwrap_or_else(|| self.selection.starts_active(&tool.spec.name, tool.owner.is_none()))
        };
        self.all_tools().into_iter().filter(|tool| is_chosen(tool) && self.permits(&tool.spec.name)).collect()
    }

    /// The tool that `caller` reaches by `name`: never its own, so that a replacement can call the original.
    pub fn tool_for(&self, caller: &str, name: &str) -> Option<Arc<ToolEntry>> {
        let others = self.tools.iter().filter(|tool| tool.owner.as_deref() != Some(caller));
        others
            .chain(self.built_in_tools.iter().cloned())
            .find(|tool| tool.spec.name == name)
            .filter(|_| self.permits(name))
    }

    /// Where two plugins bind the same key, the later one has it.
    pub fn command(&self, trigger: &Trigger) -> Option<Arc<Command>> {
        self.commands.iter().rfind(|command| command.trigger == *trigger)
    }

    pub fn completer(&self, trigger: &str) -> Option<Arc<Completer>> {
        self.completers.iter().rfind(|completer| completer.trigger == trigger)
    }

    pub fn all_skills(&self) -> Vec<Arc<Skill>> {
        let mut names = std::collections::HashSet::new();
        self.skills.iter().filter(|skill| names.insert(skill.name.clone())).collect()
    }

    pub fn all_templates(&self) -> Vec<Arc<Template>> {
        let mut names = std::collections::HashSet::new();
        self.templates.iter().filter(|template| names.insert(template.name.clone())).collect()
    }

    /// Every name that may follow a slash.
    pub fn slash_commands(&self) -> Vec<Suggestion> {
        let entry =
            |value: &str, description: &str| Suggestion { value: value.into(), description: description.into() };
        let commands = self.commands.iter().filter_map(|command| match &command.trigger {
            Trigger::Slash(name) => Some(entry(name, &command.description)),
            Trigger::Key(_) => None,
        });
        let templates = self.all_templates().into_iter().map(|template| {
            let hint = template.hint.as_ref().map(|hint| format!("{hint}  ")).unwrap_or_default();
            entry(&template.name, &(hint + &template.description))
        });
        let skills =
            self.all_skills().into_iter().map(|skill| entry(&format!("skill:{}", skill.name), &skill.description));
        commands.chain(templates).chain(skills).collect()
    }

    /// What `/name arguments` stands for, if it names a skill or a template.
    pub(crate) fn expand(&self, name: &str, arguments: &str) -> Option<String> {
        match name.strip_prefix("skill:") {
            Some(name) => Some(self.skills.iter().find(|skill| skill.name == name)?.expand(arguments)),
            None => Some(self.templates.iter().find(|template| template.name == name)?.expand(arguments)),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_matches_as_it_does_in_a_glob() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut word = |letters: &[char]| -> String {
                (0..random.usize(..6)).map(|_| letters[random.usize(..letters.len())]).collect()
            };
            let (pattern, name) = (word(&['a', 'b', '*']), word(&['a', 'b']));
            let glob = globset::Glob::new(&pattern).unwrap().compile_matcher();
            assert_eq!(super::matches(&pattern, &name), glob.is_match(&name), "{pattern} {name}");
        }
    }
}
