//! What the parent's model is told of its agents.

use agent_files::Agent;
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::{Result, tools};

use crate::brief::is_read_only;
use crate::text::first_line;

/// A line for each: its name, what it is for, and its tools.
pub fn catalogue<'a>(agents: impl IntoIterator<Item = &'a Agent>) -> String {
    let describe = |agent: &Agent| {
        let tools = agent.tools.only.as_ref().map_or("the usual".into(), |only| only.join(", "));
        let limit = if is_read_only(agent) { "read-only; " } else { "" };
        format!("- {}: {} ({limit}tools: {tools})", agent.name, first_line(&agent.description))
    };
    agents.into_iter().map(describe).collect::<Vec<_>>().join("\n")
}

/// Adds `section` to the end of the system prompt, whenever the model has `tool`.
pub fn instruct(tool: &'static str, section: impl Fn() -> String + 'static) -> Result {
    let amend = async move |draft: steer::Draft| {
        let is_offered = tools::all().iter().any(|known| known.name == tool && known.active);
        Ok(is_offered.then(|| format!("{}\n\n{}", draft.value, section())))
    };
    steer::intercept(Hook::SystemPrompt, amend).map(drop)
}
