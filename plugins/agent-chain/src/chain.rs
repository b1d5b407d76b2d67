//! One chain of `agent-chain.yaml`.

use delegation::Lineup;
use delegation::text::first_line;
use serde::{Deserialize, Deserializer, de};

const MAX_STEPS: usize = 100;

#[derive(Deserialize)]
pub struct Chain {
    description: Option<String>,
    #[serde(deserialize_with = "some_steps")]
    pub steps: Vec<Step>,
}

/// A misspelt `prompt` would otherwise be dropped without a word.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    agent: String,
    #[serde(default = "input_alone")]
    pub prompt: String,
}

fn input_alone() -> String {
    "$INPUT".into()
}

fn some_steps<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Step>, D::Error> {
    let steps = Some(Vec::deserialize(deserializer)?).filter(|steps| (1..=MAX_STEPS).contains(&steps.len()));
    steps.ok_or_else(|| de::Error::custom(format_args!("a chain needs from 1 to {MAX_STEPS} steps")))
}

impl Chain {
    pub fn agents(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().map(|step| &step.agent)
    }
}

impl Lineup for Chain {
    const KIND: &str = "chain";
    const FILE: &str = "agent-chain.yaml";
    const BUNDLED: &str = include_str!("../../../agents/agent-chain.yaml");

    fn summary(&self) -> String {
        let flow = self.agents().map(String::as_str).collect::<Vec<_>>().join(" → ");
        self.description.as_ref().map_or(flow.clone(), |description| format!("{flow}. {}", first_line(description)))
    }
}
