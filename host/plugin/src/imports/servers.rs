//! The `servers` interface.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::FutureExt;
use pihost_agent::screen::{Dialog, Form};
use pihost_agent::{Agent, Level};
use pihost_servers::{self as servers, Fault, Servers, Site};
use serde_json::Value;
use tokio::sync::watch;

use super::{Result, State, failed, label, needs, parse_json};
use crate::bindings::wit::servers::{Host, Notification, Reply, Server, ServerProtocol as Protocol, Standing};
use crate::bindings::wit::types::{Error, ErrorKind};
use crate::manifest::ServerKind;
use crate::plugin::{Handle, TaskKind};

/// However fast a server talks, the plugin is woken for its progress and its changes no more often than this.
const PACE: Duration = Duration::from_millis(50);
const SIGN_IN_LIMIT: Duration = Duration::from_secs(300);

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let kind = if matches!(fault, Fault::Missing(_)) { ErrorKind::NotFound } else { ErrorKind::Failed };
        Self { kind, message: label(&fault.to_string()) }
    }
}

impl From<&servers::Server> for Server {
    fn from(server: &servers::Server) -> Self {
        let (standing, problem) = match server.standing() {
            servers::Standing::Disabled => (Standing::Disabled, None),
            servers::Standing::Idle => (Standing::Idle, None),
            servers::Standing::Connecting => (Standing::Connecting, None),
            servers::Standing::Connected => (Standing::Connected, None),
            servers::Standing::Failed(Fault::SignIn(_)) => (Standing::NeedsSignIn, None),
            servers::Standing::Failed(fault) => (Standing::Failed, Some(label(&fault.to_string()))),
        };
        let (name, source, settings) = (server.name().into(), server.source().into(), server.settings().to_string());
        Self { name, source, standing, problem, settings, epoch: server.epoch() }
    }
}

impl State {
    /// The configuration is read at the plugin's first call, and so again when it is reloaded.
    fn servers(&mut self, protocol: Protocol) -> Result<&Servers> {
        let (kind, key) = match protocol {
            Protocol::Mcp => (ServerKind::Mcp, "mcp"),
            Protocol::Lsp => (ServerKind::Lsp, "lsp"),
        };
        if !self.plugin.capabilities().servers.contains(&kind) {
            return Err(self.deny(&format!("talk to {}", kind.plainly()), &needs(&format!("servers: [{key}]"))));
        }
        let (agent, options) = (&self.agent, &self.plugins.options);
        Ok(self.servers.entry(kind).or_insert_with(|| {
            let (starter, workspace) = (agent.clone(), &agent.workspace);
            let start = move |launch| start(starter.clone(), launch, kind).boxed();
            let (dirs, http) = (workspace.dirs.clone(), options.http.clone());
            let site = Site {
                dirs,
                trusted: workspace.is_trusted(),
                http,
                registry: agent.registry(),
                start: Box::new(start),
            };
            match kind {
                ServerKind::Mcp if options.without_mcp => Servers::default(),
                ServerKind::Mcp => Servers::mcp(&options.lineage.project(&workspace.dirs), site),
                ServerKind::Lsp => Servers::lsp(site, &agent.settings()),
            }
        }))
    }

    fn server(&mut self, protocol: Protocol, name: &str) -> Result<Arc<servers::Server>> {
        let unknown = |error: anyhow::Error| Error { kind: ErrorKind::NotFound, message: label(&error.to_string()) };
        self.servers(protocol)?.named(name).cloned().map_err(unknown)
    }

    fn reply_with(&self, work: impl Future<Output = Result<Value>> + Send + 'static) -> Handle {
        self.plugin.spawn(TaskKind::Awaited, |outbox| async move { outbox.finish(last_reply(work.await)) })
    }
}

fn last_reply(outcome: Result<Value>) -> Reply {
    outcome.map_or_else(Reply::Failed, |answer| Reply::Answer(answer.to_string()))
}

/// A language server runs the project's code, and is confined as the model's commands are. An MCP server is the user's
/// own program, and often needs the very credentials that confinement hides, so only `--sandbox` confines it.
async fn start(
    agent: Arc<Agent>,
    launch: pihost_workspace::Launch,
    kind: ServerKind,
) -> std::io::Result<pihost_workspace::Process> {
    if kind == ServerKind::Mcp && !agent.workspace.confinement.is_sandboxed() {
        return agent.workspace.spawner.spawn(&launch).await;
    }
    // A guard that is still loading has yet to say what it hides.
    agent.hooks().ready().await;
    agent.start_server(launch).await
}

async fn sign_in(server: &servers::Server, agent: &Agent) -> anyhow::Result<()> {
    let (name, sign_in) = (server.name(), server.begin_sign_in().await?);
    agent.notify(Level::Info, format!("Sign in to {name} at {}", sign_in.page));
    sign_in.open_browser(|variable| agent.workspace.spawner.withholds(variable));
    let pasted = async {
        if !agent.screen.is_attended() {
            return std::future::pending().await;
        }
        let title = format!(
            "Waiting for you to sign in to {name}.\nIf the browser is on another machine, paste the address that it ends at."
        );
        agent
            .screen
            .ask(Dialog::new(None, &title, Form::Input(String::new())))
            .await
            .context("the sign-in was cancelled")
    };
    tokio::time::timeout(SIGN_IN_LIMIT, sign_in.finish(pasted))
        .await
        .ok()
        .context("nobody signed in within 5 minutes")?
}

impl Host for State {
    fn configured(&mut self, protocol: Protocol) -> Result<Vec<Server>> {
        Ok(self.servers(protocol)?.all.iter().map(|server| Server::from(&**server)).collect())
    }

    fn problems(&mut self, protocol: Protocol) -> Result<Vec<String>> {
        Ok(self.servers(protocol)?.problems.clone())
    }

    fn watch(&mut self, protocol: Protocol) -> Result<Handle> {
        let mut changes = self.servers(protocol)?.changes();
        Ok(self.plugin.spawn(TaskKind::Background, |outbox| async move {
            while changes.changed().await.is_ok() {
                outbox.send(()).await;
                tokio::time::sleep(PACE).await;
            }
        }))
    }

    fn on_notification(&mut self, protocol: Protocol, methods: Vec<String>) -> Result<Handle> {
        let methods = methods.iter().take(100).map(|method| label(method)).collect();
        let mut heard = self.servers(protocol)?.notifications(methods);
        Ok(self.plugin.spawn(TaskKind::Background, |outbox| async move {
            while let Some(servers::Notification { server, method, params }) = heard.recv().await {
                outbox.send(Notification { server, method, params: params.to_string() }).await;
            }
        }))
    }

    fn take_notification(&mut self, handle: Handle) -> Option<Notification> {
        self.take(handle)
    }

    fn connect(&mut self, protocol: Protocol, name: String) -> Result<Handle> {
        let server = self.server(protocol, &name)?;
        if matches!(server.standing(), servers::Standing::Idle | servers::Standing::Failed(_)) {
            self.spend("servers", 0)?;
            self.plugin.log.lock().add("server", &name);
            server.start();
        }
        Ok(self.reply_with(async move { Ok(server.connected().await?) }))
    }

    fn request(&mut self, protocol: Protocol, name: String, method: String, params: String) -> Result<Handle> {
        let (server, params) = (self.server(protocol, &name)?, parse_json(&params)?);
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            let (latest, mut updates) = watch::channel(Value::Null);
            let note = |update| _ = latest.send_replace(update);
            let relay = async {
                loop {
                    let _ = updates.changed().await;
                    let update = updates.borrow_and_update().to_string();
                    outbox.send(Reply::Progress(update)).await;
                    tokio::time::sleep(PACE).await;
                }
            };
            tokio::select! {
                outcome = server.request(&method, params, &note) => outbox.finish(last_reply(outcome.map_err(Error::from))),
                () = relay => {}
            }
        }))
    }

    fn notify(&mut self, protocol: Protocol, name: String, method: String, params: String) -> Result<()> {
        let server = self.server(protocol, &name)?;
        if protocol == Protocol::Mcp {
            // A language server's pipe has a limit of its own.
            self.spend("notifications", params.len())?;
        }
        Ok(server.notify(&method, parse_json(&params)?)?)
    }

    fn stop(&mut self, protocol: Protocol, name: String) -> Result<Handle> {
        let stopping = self.server(protocol, &name)?.stop();
        Ok(self.reply_with(stopping.map(|()| Ok(Value::Null))))
    }

    fn sign_in(&mut self, name: String) -> Result<Handle> {
        let (server, agent) = (self.server(Protocol::Mcp, &name)?, self.agent.clone());
        // It opens a browser, so it costs what a hundred notices do.
        self.spend("sign-ins", 100 << 14)?;
        Ok(self.reply_with(async move { sign_in(&server, &agent).await.map(|()| Value::Null).map_err(failed) }))
    }

    fn sign_out(&mut self, name: String) -> Result<bool> {
        self.server(Protocol::Mcp, &name)?.sign_out().map_err(failed)
    }

    fn take_reply(&mut self, handle: Handle) -> Option<Reply> {
        self.take(handle)
    }
}
