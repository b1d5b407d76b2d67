//! `pihost mcp`.

mod add;
mod list;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Parser, Subcommand};
use pihost_config::{Dirs, Settings, Trust, load_registry, read_json, update_json};
use pihost_model::http::Http;
use pihost_servers::mcp::config::{FILE, SERVERS_KEY, written_in};
use pihost_servers::{Server, Servers, Site};
use pihost_workspace::Spawner;
use serde_json::Value;

use crate::args::Args;
use crate::stdio::say;
use crate::{project, setup};

/// Add, check and sign in to MCP servers
#[derive(Parser)]
#[command(name = "pihost mcp", bin_name = "pihost mcp")]
pub struct Mcp {
    /// The configuration folder [default: ~/.pi/agent]
    #[arg(long, global = true, value_name = "DIR")]
    agent_dir: Option<String>,
    /// Trust the project's mcp.json for this run
    #[arg(short, long, global = true)]
    approve: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Add a server to mcp.json, or replace the one of that name
    Add(Box<add::Add>),
    /// Connect to each server and list its tools. Exits with 1 if one is down or an entry is invalid
    List {
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a server from mcp.json
    Remove {
        name: String,
        /// From the project's file
        #[arg(short, long)]
        local: bool,
    },
    /// Sign in to an HTTP server, in the browser
    Login {
        name: String,
        /// How long to wait for the browser
        #[arg(long, value_name = "SECONDS", default_value_t = 300)]
        timeout: u32,
    },
    /// Forget a server's sign-in
    Logout { name: String },
}

struct Setting {
    dirs: Dirs,
    trusted: bool,
    settings: Settings,
}

/// Which `mcp.json`.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Global,
    Project,
}

impl Scope {
    fn of(local: bool) -> Self {
        if local { Self::Project } else { Self::Global }
    }
}

pub async fn run(command: Mcp, mut args: Args) -> Result<u8> {
    args.approve |= command.approve;
    let dirs = Dirs::discover(command.agent_dir.as_deref().or(args.agent_dir.as_deref()))?;
    let (trust, settings) = project::configuration(&args, &dirs)?;
    let setting = Setting { dirs, trusted: trust == Trust::Trusted, settings };
    let registry = match command.action {
        Action::Add(add) => return add.run(&setting).map(|()| 0),
        Action::Remove { name, local } => return setting.remove(&name, Scope::of(local)).map(|()| 0),
        _ => Arc::new(load_registry(&setting.dirs)?),
    };
    let spawner = setup::workspace(&args, setting.dirs.clone(), setting.trusted, &registry, &setting.settings)?.spawner;
    let starter = spawner.clone();
    let servers = Servers::mcp(
        &setting.dirs,
        Site {
            dirs: setting.dirs.clone(),
            trusted: setting.trusted,
            http: Http::new(setting.settings.http_proxy.clone()).into(),
            registry,
            start: Box::new(move |launch| {
                let spawner = starter.clone();
                Box::pin(async move { spawner.spawn(&launch).await })
            }),
        },
    );
    let outcome = setting.use_servers(command.action, &servers, &spawner).await;
    for stopping in servers.all.iter().map(|server| tokio::spawn(server.stop())).collect::<Vec<_>>() {
        stopping.await?;
    }
    spawner.shut_down();
    outcome
}

impl Setting {
    fn file(&self, scope: Scope) -> PathBuf {
        match scope {
            Scope::Global => self.dirs.agent.join(FILE),
            Scope::Project => self.dirs.project().join(FILE),
        }
    }

    fn distrust(&self) -> Option<String> {
        let file = self.file(Scope::Project);
        (!self.trusted && file.exists()).then(|| {
            format!(
                "{} is ignored until you trust this project: run /trust in pihost, or add --approve.",
                file.display()
            )
        })
    }

    /// Changes the servers in one file, and keeps the rest of it.
    fn edit(&self, scope: Scope, change: impl FnOnce(&mut Value)) -> Result<()> {
        let file = self.file(scope);
        written_in(&file)?;
        if read_json::<Value>(&file).is_err() {
            bail!(
                "{} has comments or trailing commas, which rewriting it would lose. Edit it by hand.",
                file.display()
            );
        }
        update_json(&file, |contents| change(&mut contents[SERVERS_KEY]))
    }

    fn remove(&self, name: &str, scope: Scope) -> Result<()> {
        let file = self.file(scope);
        if !written_in(&file)?.contains_key(name) {
            let (other, hint) = match scope {
                Scope::Global => (Scope::Project, " It is in the project's file: add --local."),
                Scope::Project => (Scope::Global, " It is in your own file: leave out --local."),
            };
            let is_there = written_in(&self.file(other)).is_ok_and(|others| others.contains_key(name));
            let hint = if is_there { hint } else { "" };
            bail!("{} has no server \"{name}\".{hint}", file.display());
        }
        self.edit(scope, |servers| _ = servers.as_object_mut().map(|servers| servers.shift_remove(name)))?;
        Ok(say(format!("Removed the MCP server {name} from {}.", file.display()))?)
    }

    async fn use_servers(&self, action: Action, servers: &Servers, spawner: &Spawner) -> Result<u8> {
        let named = |name: &str| {
            let notes: String =
                servers.problems.iter().cloned().chain(self.distrust()).map(|note| format!("\n{note}")).collect();
            servers.named(name).map_err(|error| anyhow::anyhow!("{error}{notes}"))
        };
        match action {
            Action::Login { name, timeout } => {
                let signing_in = login(named(&name)?, Duration::from_secs(timeout.into()), spawner);
                signing_in.await.with_context(|| format!("cannot sign in to {name}"))?;
            }
            Action::Logout { name } => match named(&name)?.sign_out()? {
                true => say(format!("Signed out of {name}."))?,
                false => say(format!("You were not signed in to {name}."))?,
            },
            _ => return list::run(servers, self, matches!(action, Action::List { json: true })).await,
        }
        Ok(0)
    }
}

async fn login(server: &Server, limit: Duration, spawner: &Spawner) -> Result<()> {
    let (name, sign_in) = (server.name(), server.begin_sign_in().await?);
    say(format!("Sign in to {name} at\n{}", sign_in.page))?;
    sign_in.open_browser(|variable| spawner.withholds(variable));
    if io::stdin().is_terminal() {
        say("If the browser is on another machine, paste the address that it ends at.")?;
    }
    let pasted = async {
        let first_line = || io::stdin().lines().map_while(Result::ok).find(|line| !line.trim().is_empty());
        match tokio::task::spawn_blocking(first_line).await? {
            Some(line) => Ok(line),
            None => std::future::pending().await,
        }
    };
    let finished = tokio::time::timeout(limit, sign_in.finish(pasted)).await;
    finished.ok().with_context(|| format!("nobody signed in within {} s", limit.as_secs()))??;
    server.stop().await;
    let offers = list::offers_of(server).await.context("the sign-in was saved, but it still cannot be used")?;
    Ok(say(format!("Signed in to {name}. It has {}.", offers.tool_count()))?)
}
