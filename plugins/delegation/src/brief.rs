//! What an agent file means for a child: its tools, its model, and whether it may write.

use agent_files::{Agent, ToolLimit, is_mcp_tool, names_tool};
use pihost_sdk::agents::Brief;
use pihost_sdk::tools::ToolInfo;
use pihost_sdk::{session, tools};

pub const READING_TOOLS: [&str; 4] = ["read", "grep", "find", "ls"];
/// These keep state for the main agent, so a child gets one only by naming it.
const MAIN_AGENTS_TOOLS: [&str; 6] =
    ["tilldone", "tool_search", "dispatch_agent", "run_chain", "query_experts", "subagent_*"];
const WRITING_TOOLS: [&str; 2] = ["edit", "write"];

/// A fresh child that is `agent`, with `task` as its prompt.
pub fn brief(agent: &Agent, task: &str) -> Brief {
    let parent = session::model().map(|model| (model.provider, model.id)).unwrap_or_default();
    Brief {
        persona: agent.prompt.clone(),
        model: agent.model.as_deref().and_then(|written| model(written, &parent.0, &parent.1)),
        read_only: is_read_only(agent),
        max_turns: agent.max_turns,
        ..Brief::new(&agent.name, task, tools_within(&agent.tools, is_read_only(agent)))
    }
}

pub(crate) fn is_read_only(agent: &Agent) -> bool {
    !WRITING_TOOLS.iter().any(|tool| agent.tools.allows(tool))
}

fn tools_within(limit: &ToolLimit, is_read_only: bool) -> Vec<String> {
    let all = tools::all();
    let late = limit.late_tools();
    let Some(named) = &limit.only else {
        // A dispatcher has switched its own built-in tools off, and its children still need them.
        let is_built_in = |name: &str| name == "bash" || READING_TOOLS.contains(&name) || WRITING_TOOLS.contains(&name);
        let suits = |name: &str| limit.allows(name) && !MAIN_AGENTS_TOOLS.iter().any(|kept| names_tool(kept, name));
        // Nothing can keep an MCP server from writing, so a read-only agent gets only those that it names.
        let is_given = |tool: &ToolInfo| match is_mcp_tool(&tool.name) {
            true => !limit.servers.is_empty() || tool.active && !is_read_only,
            false => tool.active || is_built_in(&tool.name),
        };
        let usual = all.into_iter().filter(|tool| is_given(tool) && suits(&tool.name));
        return usual.map(|tool| tool.name).chain(late).collect();
    };
    // The host tells the user of these.
    let unknown = named.iter().filter(|name| !all.iter().any(|tool| names_tool(name, &tool.name)));
    let unknown = unknown.filter(|name| !late.contains(name) && !limit.denies_part_of(name)).chain(&late);
    all.iter().map(|tool| &tool.name).filter(|name| limit.allows(name)).chain(unknown).cloned().collect()
}

/// Claude Code's aliases stand for tiers, so that they work with any provider. `None` is the parent's model.
fn model(written: &str, provider: &str, parent: &str) -> Option<String> {
    match written.to_lowercase().as_str() {
        "fast" | "haiku" => Some("fast".into()),
        "strongest" | "opus" => Some("strongest".into()),
        "sonnet" if parent.contains("claude") && !parent.contains("sonnet") => Some(format!("{provider}/sonnet")),
        "sonnet" | "inherit" | "default" => None,
        _ => Some(written.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_stay_with_the_parents_provider() {
        let written = ["Haiku", "opus", "sonnet", "inherit", "openai/GPT-5:high"];
        let on = |provider, parent| written.map(|name| model(name, provider, parent).unwrap_or_default());
        assert_eq!(on("anthropic", "claude-opus-5"), ["fast", "strongest", "anthropic/sonnet", "", written[4]]);
        assert_eq!(on("groq", "llama"), ["fast", "strongest", "", "", written[4]]);
    }
}
