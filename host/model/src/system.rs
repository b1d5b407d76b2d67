//! The record of a session's system prompt and tools. The first holds all of them, and later ones hold what changed.

use serde::Serialize;
use serde_json::{Map, Value, json};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SystemMessage {
    pub content: String,
    /// The prompt's parts, by name. Null removes one.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub sections: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools_added: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools_removed: Vec<Value>,
    pub timestamp: u64,
}

impl SystemMessage {
    pub fn apply(&mut self, patch: &Self) {
        self.content += &patch.content;
        self.sections.extend(patch.sections.clone());
        self.sections.retain(|_, text| !text.is_null());
        let touched = || patch.tools_added.iter().chain(&patch.tools_removed);
        self.tools_added.retain(|tool| touched().all(|other| other["name"] != tool["name"]));
        self.tools_added.extend(patch.tools_added.iter().cloned());
        self.timestamp = patch.timestamp;
    }

    /// What turns this whole state into `wanted`, if they differ.
    pub fn patch_to(&self, mut wanted: Self) -> Option<Self> {
        let dropped = self.sections.keys().filter(|name| !wanted.sections.contains_key(*name));
        let dropped: Vec<_> = dropped.map(|name| (name.clone(), Value::Null)).collect();
        wanted.sections.retain(|name, text| self.sections.get(name) != Some(text));
        wanted.sections.extend(dropped);
        let is_gone = |tool: &&Value| wanted.tools_added.iter().all(|kept| kept["name"] != tool["name"]);
        wanted.tools_removed =
            self.tools_added.iter().filter(is_gone).map(|tool| json!({"name": tool["name"]})).collect();
        wanted.tools_added.retain(|tool| !self.tools_added.contains(tool));
        let is_same = wanted.sections.is_empty() && wanted.tools_added.is_empty() && wanted.tools_removed.is_empty();
        (!is_same).then_some(wanted)
    }
}
