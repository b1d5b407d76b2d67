//! The host describes other plugins' and MCP tools only by a few usual argument names. This guesses at the rest.

use std::collections::BTreeSet;

use pihost_sdk::Value;
use pihost_sdk::guard::{Access, Action, DoubtKind, Effects};

use crate::paths::Places;
use crate::wildcard::is_among;

pub const BUILT_IN_TOOLS: [&str; 7] = ["read", "bash", "edit", "write", "grep", "find", "ls"];
/// The last word of an argument's name.
const PATH_KEYS: &str =
    "*path *paths file files filename filenames dir directory folder source src destination dest target";
const ACTION_KEYS: &str = "action operation command";
const TARGET_KEYS: &str = "destination dest target output out to new";
const MAX_PATH_BYTES: usize = 4096;

/// A call as a guard judges it.
pub struct Described {
    pub effects: Effects,
    /// The shell text in it.
    pub script: String,
}

/// Adds what a call's arguments suggest to the effects that the host found.
pub fn describe(tool: &str, arguments: &Value, effects: Effects, places: &Places) -> Described {
    let script = arguments["command"].as_str().or(arguments["cmd"].as_str()).unwrap_or_default();
    let mut described = Described { effects, script: script.into() };
    match tool {
        "grep" => described.add_searched_names(arguments["glob"].as_str()),
        _ if BUILT_IN_TOOLS.contains(&tool) => {}
        _ => described.guess(tool, arguments, places),
    }
    described
}

impl Described {
    /// A search of a folder for `*.pem` reads those files.
    fn add_searched_names(&mut self, glob: Option<&str>) {
        let (Some(glob), Some(root)) = (glob.filter(|glob| !glob.starts_with('!')), self.effects.paths.first()) else {
            return;
        };
        let path = format!("{}/{}", root.path, glob.trim_start_matches("**/"));
        self.effects.paths.push(unresolved(Action::Read, path));
    }

    fn guess(&mut self, tool: &str, arguments: &Value, places: &Places) {
        let mut texts = Vec::new();
        collect("", arguments, &mut texts);
        // Many a `command` is not for a shell, so one that does not parse is no cause for doubt.
        self.effects.doubts.retain(|doubt| doubt.kind != DoubtKind::Syntax);
        let resolved: Vec<Access> =
            self.effects.paths.iter().filter(|access| access.command.is_none()).cloned().collect();
        let named_actions = texts.iter().filter(|(key, _)| is_among(ACTION_KEYS, &key.to_lowercase()));
        let verbs: BTreeSet<_> =
            words(tool).into_iter().chain(named_actions.map(|(_, text)| text.to_lowercase())).collect();
        for (key, text) in &texts {
            let (key, text) = (words(key), text.trim_start_matches("file://").trim_start_matches('@'));
            if is_path(&key, text) {
                let path = places.absolute(text);
                let recursive = arguments["recursive"] == true;
                let known = resolved.iter().find(|access| access.named == path).cloned();
                let resolved = known.unwrap_or_else(|| unresolved(Action::Read, path));
                let accesses =
                    actions(&verbs, &key).iter().map(|&action| Access { action, recursive, ..resolved.clone() });
                self.effects.paths.extend(accesses);
            }
        }
    }
}

fn collect<'a>(key: &'a str, value: &'a Value, texts: &mut Vec<(&'a str, &'a str)>) {
    match value {
        Value::String(text) => texts.push((key, text)),
        Value::Array(items) => items.iter().for_each(|item| collect(key, item, texts)),
        Value::Object(fields) => fields.iter().for_each(|(key, value)| collect(key, value, texts)),
        _ => {}
    }
}

/// The words of `readFile`, `read_file` or `read-file`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(Into::into).collect()
}

fn is_path(key: &[String], text: &str) -> bool {
    let named_as_one = key.last().is_some_and(|word| is_among(PATH_KEYS, word));
    let looks_like_one = text.starts_with(['/', '~', '.']) && !text.contains(' ');
    let is_prose = key.last().is_some_and(|word| is_among("content text string str pattern query message body", word));
    (1..MAX_PATH_BYTES).contains(&text.len())
        && !text.contains('\n')
        && !text.contains("://")
        && (named_as_one || looks_like_one && !is_prose)
}

fn actions(verbs: &BTreeSet<String>, key: &[String]) -> &'static [Action] {
    let does = |names: &str| verbs.iter().any(|word| is_among(names, word));
    let is_target = key.iter().any(|word| is_among(TARGET_KEYS, word));
    if does("delete remove rm rmdir unlink trash") {
        &[Action::Delete]
    } else if does("move rename mv") {
        if is_target { &[Action::Write] } else { &[Action::Read, Action::Delete] }
    } else if does("copy cp download export") {
        if is_target { &[Action::Write] } else { &[Action::Read] }
    } else if does("write edit create append save patch replace str_replace insert update put mkdir touch") {
        &[Action::Write]
    } else if does("list ls tree stat glob") {
        &[Action::List]
    } else {
        &[Action::Read]
    }
}

fn unresolved(action: Action, path: String) -> Access {
    Access { action, named: path.clone(), path, recursive: false, exists: true, is_directory: true, command: None }
}
