//! Gives the model a persona's tools, within what the user and other plugins allow.

use pihost_sdk::{Result, bail, guard, steer, tools, ui};

use crate::Agent;

/// A persona's list chooses among these. Other plugins' tools stay, unless it denies them.
const BUILT_IN: [&str; 7] = ["read", "bash", "edit", "write", "grep", "find", "ls"];
/// These are off at first only because `bash` covers them, so a persona that can `read` may switch them on.
const SEARCH: [&str; 3] = ["grep", "find", "ls"];

/// Warns of names that are no tool's, and refuses a persona that has only those.
pub fn check(persona: &Agent) -> Result {
    let (all, named) = (tools::all(), persona.tools.only.as_deref().unwrap_or_default());
    let exists = |name: &&String| all.iter().any(|tool| crate::names_tool(name, &tool.name));
    let unknown: Vec<_> = named.iter().filter(|name| !exists(name)).map(String::as_str).collect();
    match unknown.len() {
        0 => {}
        count if count == named.len() => bail!("none of the tools of {} exists: {}", persona.name, unknown.join(", ")),
        _ => ui::warning(format!("{} goes without unknown tools: {}", persona.name, unknown.join(", "))),
    }
    Ok(())
}

pub fn apply(persona: Option<&Agent>) -> Result {
    guard::restore_tools()?;
    let (all, limit) = (tools::all(), persona.map(|persona| &persona.tools));
    let can_read = all.iter().any(|tool| tool.name == "read" && tool.active);
    let asks_for = |tool: &&str| can_read && limit.is_some_and(|limit| limit.only.is_some() && limit.allows(tool));
    let of_servers = limit.into_iter().flat_map(|limit| &limit.servers).map(String::as_str);
    // A tool that is still to come can be asked for only by a pattern.
    let of_servers = of_servers.filter(|name| name.contains('*') || all.iter().any(|tool| tool.name == *name));
    steer::add_active_tools(SEARCH.into_iter().filter(asks_for).chain(of_servers))?;

    let Some(limit) = limit else { return Ok(()) };
    let keeps = |tool: &&str| if BUILT_IN.contains(tool) { limit.allows(tool) } else { !limit.denies(tool) };
    // It names what goes rather than what stays, so that a tool which a plugin adds during a run is not lost.
    let other_servers = (!limit.servers.is_empty()).then(|| "!mcp__*".into());
    let lost = all.iter().map(|tool| &tool.name).filter(|tool| !keeps(&tool.as_str())).chain(&limit.denied);
    let usual = ["*".into()].into_iter().chain(other_servers).chain(limit.servers.clone());
    guard::narrow_tools(usual.chain(lost.map(|name| format!("!{name}"))))
}

/// Whether this is an MCP server's tool that the persona does not ask for. No limit on writes reaches such a server.
pub fn is_unasked_server_tool(persona: &Agent, tool: &str) -> bool {
    tool.starts_with("mcp__") && !persona.tools.servers.iter().any(|name| crate::names_tool(name, tool))
}
