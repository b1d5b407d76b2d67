//! `pihost mcp list`.

use std::sync::Arc;

use anyhow::Result;
use pihost_servers::mcp::config::Transport;
use pihost_servers::{Fault, Server, Servers, Standing};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Setting, say};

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
    state: &'static str,
    tools: Vec<String>,
    resources: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// Connects, and gives its tools' names and whether it has resources.
pub(super) async fn offers_of(server: &Server) -> Result<(Vec<String>, bool), Fault> {
    server.start();
    let (capabilities, mut names, mut params) =
        (server.connected().await?["capabilities"].take(), Vec::new(), json!({}));
    for _ in (0..MAX_PAGES).filter(|_| !capabilities["tools"].is_null()) {
        let page: Value = server.request("tools/list", params, &drop).await?;
        names.extend(
            page["tools"].as_array().into_iter().flatten().filter_map(|tool| Some(tool["name"].as_str()?.into())),
        );
        let Some(cursor) = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) else { break };
        params = json!({"cursor": cursor});
    }
    Ok((names, !capabilities["resources"].is_null()))
}

pub(super) fn counted(tools: &[String]) -> String {
    format!("{} tool{}", tools.len(), if tools.len() == 1 { "" } else { "s" })
}

async fn examine(server: Arc<Server>, scope: &'static str) -> Report {
    let enabled = server.standing() != Standing::Disabled;
    let (state, (tools, resources), error) = match offers_of(&server).await {
        _ if !enabled => ("disabled", Default::default(), None),
        Ok(offers) => ("connected", offers, None),
        Err(Fault::SignIn(_)) => {
            ("needs-auth", Default::default(), Some(format!("Run `pihost mcp login {}`.", server.name())))
        }
        Err(fault) => ("failed", Default::default(), Some(fault.to_string())),
    };
    let transport = server.mcp_entry().map(|entry| match &entry.transport {
        Transport::Stdio(program) => [std::slice::from_ref(&program.command), &program.args].concat().join(" "),
        // A query may hold a key.
        Transport::Http(remote) => remote.url.origin().ascii_serialization() + remote.url.path(),
    });
    let (name, source) = (server.name().into(), server.source().into());
    let exposure = server.settings()["exposure"].as_str().unwrap_or("auto").into();
    Report {
        name,
        scope,
        source,
        enabled,
        exposure,
        transport: transport.unwrap_or_default(),
        state,
        tools,
        resources,
        error,
    }
}

impl Report {
    fn print(&self) -> Result<()> {
        let state = match self.state {
            "connected" => format!("connected, {}", counted(&self.tools)),
            "needs-auth" => "needs sign-in".into(),
            other => other.into(),
        };
        say(format!("{}: {state} ({}, {})", self.name, self.exposure, self.scope))?;
        let tools = (!self.tools.is_empty()).then(|| format!("tools: {}", self.tools.join(", ")));
        let details =
            [Some(self.transport.clone()), tools, self.resources.then(|| "has resources".into()), self.error.clone()];
        details.iter().flatten().flat_map(|text| text.lines()).try_for_each(|line| say(format!("  {line}")))
    }
}

pub(super) async fn run(servers: &Servers, setting: &Setting, as_json: bool) -> Result<u8> {
    let (own_file, mut reports) = (setting.file(false), Vec::new());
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
