//! One model: where it is, what it can do, and the quirks of its server.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::usage::Prices;

/// A wire format that pihost speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    Chat,
    /// Chat Completions, with Mistral's own content blocks and ids.
    Mistral,
    Responses,
    Gemini,
}

impl Api {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "anthropic-messages" => Self::Anthropic,
            "openai-completions" => Self::Chat,
            "mistral-conversations" => Self::Mistral,
            "openai-responses" | "azure-openai-responses" => Self::Responses,
            "google-generative-ai" => Self::Gemini,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThinkingLevel {
    Off,
    Minimal,
    Low,
    #[default]
    Medium,
    High,
    Xhigh,
    Max,
}

impl ThinkingLevel {
    pub const ALL: [Self; 7] = [Self::Off, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::Xhigh, Self::Max];

    pub fn name(self) -> &'static str {
        ["off", "minimal", "low", "medium", "high", "xhigh", "max"][self as usize]
    }

    /// For the APIs that take a number of tokens rather than a level.
    pub(crate) fn budget(self) -> u64 {
        [0, 1024, 2048, 8192, 16384, 16384, 16384][self as usize]
    }
}

impl fmt::Display for ThinkingLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for ThinkingLevel {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let level = Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name));
        level.ok_or_else(|| format!("the thinking levels are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Model {
    pub id: String,
    pub name: String,
    pub api: String,
    pub provider: String,
    pub base_url: String,
    pub reasoning: bool,
    pub input: Vec<String>,
    pub context_window: u64,
    pub max_tokens: u64,
    pub cost: Prices,
    /// A string is the value to send; null means that the model lacks the level.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub thinking_level_map: BTreeMap<String, Option<String>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub compat: Map<String, Value>,
    /// Never serialised, since a header may hold a secret.
    #[serde(skip_serializing)]
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub sampling_params: Map<String, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sampling_params_by_thinking_level: BTreeMap<String, Map<String, Value>>,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            id: String::new(),
            name: String::new(),
            api: String::new(),
            provider: String::new(),
            base_url: String::new(),
            reasoning: false,
            input: vec!["text".into()],
            context_window: 128_000,
            max_tokens: 16_384,
            cost: Prices::default(),
            thinking_level_map: BTreeMap::new(),
            compat: Map::new(),
            headers: BTreeMap::new(),
            sampling_params: Map::new(),
            sampling_params_by_thinking_level: BTreeMap::new(),
        }
    }
}

impl Model {
    /// `provider/id`.
    pub fn reference(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    pub fn sees_images(&self) -> bool {
        self.input.iter().any(|kind| kind == "image")
    }

    pub fn thinking_levels(&self) -> Vec<ThinkingLevel> {
        let has = |level: &ThinkingLevel| match self.thinking_level_map.get(level.name()) {
            _ if !self.reasoning => *level == ThinkingLevel::Off,
            Some(value) => value.is_some(),
            None => *level < ThinkingLevel::Xhigh,
        };
        ThinkingLevel::ALL.into_iter().filter(has).collect()
    }

    /// The nearest level at or above `wanted` that the model has, or else its highest.
    pub fn clamp_thinking(&self, wanted: ThinkingLevel) -> ThinkingLevel {
        let levels = self.thinking_levels();
        levels.iter().find(|level| **level >= wanted).or(levels.last()).copied().unwrap_or(ThinkingLevel::Off)
    }

    /// What the server calls `level`. "Off" has a name only where the catalogue gives one.
    pub(crate) fn effort(&self, level: ThinkingLevel) -> Option<&str> {
        let mapped = self.thinking_level_map.get(level.name()).map(Option::as_deref);
        mapped.unwrap_or((level != ThinkingLevel::Off).then(|| level.name()))
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.compat.get(name)?.as_bool()
    }

    pub(crate) fn has(&self, flag: &str) -> bool {
        self.flag(flag) == Some(true)
    }

    pub(crate) fn lacks(&self, flag: &str) -> bool {
        self.flag(flag) == Some(false)
    }

    pub(crate) fn option(&self, name: &str) -> Option<&str> {
        self.compat.get(name)?.as_str()
    }

    pub(crate) fn is_served_by(&self, hosts: &[&str]) -> bool {
        hosts.iter().any(|host| self.base_url.contains(host))
    }

    /// Many servers refuse a request whose prompt and output cap together overrun the window.
    pub(crate) fn output_cap(&self, prompt_tokens: u64) -> u64 {
        let room = self.context_window.saturating_sub(prompt_tokens);
        let roomy = room.saturating_sub((prompt_tokens / 100 * 15).max(4096));
        let fitting = if roomy >= 32_768 { roomy } else { room.saturating_sub(4096).max(room / 2).min(32_768) };
        // A prompt that seems to fill the window is left for the server to judge.
        fitting.max(1024).min(self.max_tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::ThinkingLevel::*;
    use super::*;

    #[test]
    fn a_missing_level_moves_up_or_else_down() {
        let map = [("off", None), ("medium", None)].map(|(level, value)| (level.to_owned(), value));
        let model = Model { reasoning: true, thinking_level_map: map.into(), ..Model::default() };
        assert_eq!([Off, Low, Medium, Max].map(|level| model.clamp_thinking(level)), [Minimal, Low, High, High]);
        assert_eq!(Model::default().clamp_thinking(High), Off);
    }

    #[test]
    fn the_output_cap_leaves_room_for_the_prompt() {
        let model = Model { context_window: 200_000, max_tokens: 128_000, ..Model::default() };
        assert_eq!([0, 100_000, 180_000].map(|prompt| model.output_cap(prompt)), [128_000, 85_000, 15_904]);
    }
}
