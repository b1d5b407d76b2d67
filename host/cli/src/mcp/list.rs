//! `pihost mcp list`.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use pihost_servers::mcp::config::Transport;
use pihost_servers::{Fault, Server, Servers, Standing};
use serde::Serialize;
use serde_json::json;

use super::{Scope, Setting};
use crate::stdio::say;

const MAX_PAGES: usize = 100;

/// With the field names of Pi's.
#[derive(Serialize)]
struct Report {
    name: String,
    scope: &'static str,
    source: String,
    enabled: bool,
    exposure: String,
    transport: String,
    state: State,
    #[serde(flatten)]
    offers: Offers,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Connected,
    Disabled,
    NeedsAuth,
    Failed,
}

#[derive(Default, Serialize)]
pub(super) struct Offers {
    tools: Vec<String>,
    resources: bool,
}

impl Offers {
    pub fn tool_count(&self) -> String {
        format!("{} tool{}", self.tools.len(), if self.tools.len() == 1 { "" } else { "s" })
    }
}

/// Connects, and asks.
pub(super) async fn offers_of(server: &Server) -> Result<Offers, Fault> {
    server.start();
    let capabilities = &server.connected().await?["capabilities"];
    let tools = if capabilities["tools"].is_null() { Vec::new() } else { tool_names(server).await? };
    Ok(Offers { tools, resources: !capabilities["resources"].is_null() })
}

async fn tool_names(server: &Server) -> Result<Vec<String>, Fault> {
    let (mut names, mut params) = (Vec::new(), json!({}));
    for _ in 0..MAX_PAGES {
        let page = server.request("tools/list", params, &drop).await?;
        let tools = page["tools"].as_array().into_iter().flatten();
        names.extend(tools.filter_map(|tool| Some(tool["name"].as_str()?.into())));
        let Some(cursor) = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) else { break };
        params = json!({"cursor": cursor});
    }
    Ok(names)
}

async fn examine(server: Arc<Server>, scope: &'static str) -> Report {
    let (enabled, outcome) = (server.standing() != Standing::Disabled, offers_of(&server).await);
    let (state, error) = match &outcome {
        _ if !enabled => (State::Disabled, None),
        Ok(_) => (State::Connected, None),
        Err(Fault::SignIn(_)) => (State::NeedsAuth, Some(format!("Run `pihost mcp login {}`.", server.name()))),
        Err(fault) => (State::Failed, Some(fault.to_string())),
    };
    let transport = server.mcp_entry().map(|entry| match &entry.transport {
        Transport::Stdio(program) => [std::slice::from_ref(&program.command), &program.args].concat().join(" "),
        // A query may hold a key.
        Transport::Http(remote) => remote.url.origin().ascii_serialization() + remote.url.path(),
    });
    Report {
        name: server.name().into(),
        scope,
        source: server.source().into(),
        enabled,
        exposure: server.settings()["exposure"].as_str().unwrap_or("auto").into(),
        transport: transport.unwrap_or_default(),
        state,
        offers: outcome.unwrap_or_default(),
        error,
    }
}

impl Report {
    fn print(&self) -> io::Result<()> {
        let state = match self.state {
            State::Connected => &format!("connected, {}", self.offers.tool_count()),
            State::Disabled => "disabled",
            State::NeedsAuth => "needs sign-in",
            State::Failed => "failed",
        };
        say(format!("{}: {state} ({}, {})", self.name, self.exposure, self.scope))?;
        let Offers { tools, resources } = &self.offers;
        let tools = (!tools.is_empty()).then(|| format!("tools: {}", tools.join(", ")));
        let details =
            [Some(self.transport.clone()), tools, resources.then(|| "has resources".into()), self.error.clone()];
        details.iter().flatten().flat_map(|text| text.lines()).try_for_each(|line| say(format!("  {line}")))
    }
}

pub(super) async fn run(servers: &Servers, setting: &Setting, as_json: bool) -> Result<u8> {
    let (own_file, mut reports) = (setting.file(Scope::Global), Vec::new());
    let scope = |server: &Server| if own_file.as_os_str() == server.source() { "global" } else { "project" };
    let examining: Vec<_> =
        servers.all.iter().map(|server| tokio::spawn(examine(server.clone(), scope(server)))).collect();
    for report in examining {
        reports.push(report.await?);
    }
    if as_json {
        let mut whole = json!({"servers": reports, "errors": servers.problems});
        setting.distrust().into_iter().for_each(|note| whole["note"] = note.into());
        say(format!("{whole:#}"))?;
    } else {
        reports.iter().try_for_each(Report::print)?;
        let is_empty = reports.is_empty() && servers.problems.is_empty();
        let none = is_empty.then(|| "There are no MCP servers. `pihost mcp add` adds one.".into());
        servers.problems.iter().cloned().chain(none).chain(setting.distrust()).try_for_each(say)?;
    }
    Ok((!servers.problems.is_empty() || reports.iter().any(|report| report.error.is_some())).into())
}
