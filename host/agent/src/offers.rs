//! The tools, commands, skills and templates on offer.
//!
//! What a plugin adds is held weakly: it is on offer for exactly as long as the plugin holds it.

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
    "mcp",
    "plugins",
];
const DEFAULT_TOOLS: [&str; 4] = ["read", "bash", "edit", "write"];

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

/// The user's choice of tools. Names may hold `*`.
#[derive(Clone, Default)]
pub struct ToolSelection {
    /// If set, no other tool can be active.
    pub only: Option<Vec<String>>,
    /// `+name` and `-name` adjust the usual built-in tools, in order, and plain names replace them.
    pub defaults: Vec<Vec<String>>,
    pub excluded: Vec<String>,
}

fn is_listed(patterns: &[String], name: &str) -> bool {
    let matches =
        |pattern: &String| globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name));
    patterns.iter().any(|pattern| pattern == name || pattern.contains('*') && matches(pattern))
}

impl ToolSelection {
    fn permits(&self, name: &str) -> bool {
        !is_listed(&self.excluded, name) && self.only.as_ref().is_none_or(|only| is_listed(only, name))
    }

    fn starts_active(&self, tool: &ToolEntry) -> bool {
        let name = tool.spec.name.as_str();
        let mut active = tool.owner.is_some() || DEFAULT_TOOLS.contains(&name);
        for list in &self.defaults {
            if tool.owner.is_none() && (list.is_empty() || list.iter().any(|entry| !entry.starts_with(['+', '-']))) {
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
    /// A plugin's choice of active tools, within what the user permits.
    pub chosen_tools: Option<Vec<String>>,
    pub limits: Vec<Weak<ToolLimit>>,
    pub tools: Vec<Weak<ToolEntry>>,
    pub commands: Vec<Weak<Command>>,
    pub completers: Vec<Weak<Completer>>,
    pub skills: Vec<Weak<Skill>>,
    pub templates: Vec<Weak<Template>>,
}

fn alive<T>(offers: &[Weak<T>]) -> impl DoubleEndedIterator<Item = Arc<T>> {
    offers.iter().filter_map(Weak::upgrade)
}

impl Offers {
    /// Adds `item` to one of the lists above, and forgets what has been withdrawn from it.
    pub fn add<T>(list: &mut Vec<Weak<T>>, item: &Arc<T>) {
        list.retain(|offer| offer.strong_count() > 0);
        list.push(Arc::downgrade(item));
    }

    /// A plugin's tool stands in the place of the built-in that it replaces, which keeps the order stable.
    pub fn all_tools(&self) -> Vec<Arc<ToolEntry>> {
        let mut tools = self.built_in_tools.clone();
        for offered in alive(&self.tools) {
            match tools.iter_mut().find(|tool| tool.spec.name == offered.spec.name) {
                Some(replaced) => *replaced = offered,
                None => tools.push(offered),
            }
        }
        tools
    }

    /// Whether the user and every guard would let this tool be used.
    pub fn permits(&self, name: &str) -> bool {
        self.selection.permits(name) && alive(&self.limits).all(|limit| is_listed(&limit.0, name))
    }

    pub fn active_tools(&self) -> Vec<Arc<ToolEntry>> {
        let is_chosen = |tool: &ToolEntry| match &self.chosen_tools {
            Some(chosen) => chosen.contains(&tool.spec.name),
            None => self.selection.starts_active(tool),
        };
        self.all_tools().into_iter().filter(|tool| is_chosen(tool) && self.permits(&tool.spec.name)).collect()
    }

    /// The tool that `caller` reaches by `name`: never its own, so that a replacement can call the original.
    pub fn tool_for(&self, caller: &str, name: &str) -> Option<Arc<ToolEntry>> {
        let others = alive(&self.tools).filter(|tool| tool.owner.as_deref() != Some(caller));
        others
            .chain(self.built_in_tools.iter().cloned())
            .find(|tool| tool.spec.name == name)
            .filter(|_| self.permits(name))
    }

    /// Where two plugins bind the same key, the later one has it.
    pub fn command(&self, trigger: &Trigger) -> Option<Arc<Command>> {
        alive(&self.commands).rfind(|command| command.trigger == *trigger)
    }

    pub fn completer(&self, trigger: &str) -> Option<Arc<Completer>> {
        alive(&self.completers).rfind(|completer| completer.trigger == trigger)
    }

    pub(crate) fn all_skills(&self) -> Vec<Arc<Skill>> {
        let mut names = std::collections::HashSet::new();
        alive(&self.skills).filter(|skill| names.insert(skill.name.clone())).collect()
    }

    /// Every name that may follow a slash.
    pub fn slash_commands(&self) -> Vec<Suggestion> {
        let entry =
            |value: &str, description: &str| Suggestion { value: value.into(), description: description.into() };
        let commands = alive(&self.commands).filter_map(|command| match &command.trigger {
            Trigger::Slash(name) => Some(entry(name, &command.description)),
            Trigger::Key(_) => None,
        });
        let templates = alive(&self.templates).map(|template| entry(&template.name, &template.description));
        let skills =
            self.all_skills().into_iter().map(|skill| entry(&format!("skill:{}", skill.name), &skill.description));
        commands.chain(templates).chain(skills).collect()
    }

    /// What `/name arguments` stands for, if it names a skill or a template.
    pub(crate) fn expand(&self, name: &str, arguments: &str) -> Option<String> {
        match name.strip_prefix("skill:") {
            Some(name) => Some(alive(&self.skills).find(|skill| skill.name == name)?.expand(arguments)),
            None => Some(alive(&self.templates).find(|template| template.name == name)?.expand(arguments)),
        }
    }
}
