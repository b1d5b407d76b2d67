//! Transports for MCP and language servers.
//!
//! [`Servers`] holds those that the user has configured for one protocol. Each [`Server`] connects on request, and
//! then carries JSON-RPC requests and notifications. What to ask, and what to make of the answers, is up to the caller.

mod framing;
mod link;
mod lsp;
pub mod mcp;
mod pipe;
mod secrets;
mod server;

use std::io;
use std::sync::Arc;

use anyhow::Context;
use futures_util::future::BoxFuture;
pub use link::Fault;
use pihost_config::{Dirs, Settings};
use pihost_model::Registry;
use pihost_model::http::Http;
use pihost_workspace::{Launch, Process};
pub use server::{Notification, Server, Standing};
use tokio::sync::watch;

/// What servers need of the machine and of the user's set-up.
pub struct Site {
    pub dirs: Dirs,
    pub trusted: bool,
    pub http: Arc<Http>,
    pub registry: Arc<Registry>,
    /// Starts a program so that it ends with pihost.
    pub start: Box<dyn Fn(Launch) -> BoxFuture<'static, io::Result<Process>> + Send + Sync>,
}

/// Dropping it ends every server.
#[derive(Default)]
pub struct Servers {
    pub all: Vec<Arc<Server>>,
    /// Files that could not be read, and entries that were left out.
    pub problems: Vec<String>,
    news: Arc<server::News>,
}

impl Servers {
    /// Those in the `mcp.json` files of `project`, which need not be the folder that they work in. None is started.
    pub fn mcp(project: &Dirs, site: Site) -> Self {
        let (entries, problems) = mcp::config::load(project, site.trusted);
        Self::of(site, entries.into_iter().map(mcp::config::Entry::into_plan), problems)
    }

    /// The usual language servers, and those under `pihost.lsp`. None is started.
    pub fn lsp(site: Site, settings: &Settings) -> Self {
        let (plans, problems) = lsp::config::load(settings);
        Self::of(site, plans.into_iter(), problems)
    }

    fn of(site: Site, plans: impl Iterator<Item = server::Plan>, problems: Vec<String>) -> Self {
        let (site, news) = (Arc::new(site), Arc::<server::News>::default());
        Self { all: plans.map(|plan| Server::new(plan, site.clone(), news.clone())).collect(), problems, news }
    }

    pub fn named(&self, name: &str) -> anyhow::Result<&Arc<Server>> {
        self.all.iter().find(|server| server.name() == name).with_context(|| {
            let names: Vec<_> = self.all.iter().map(|server| server.name()).collect();
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            format!("there is no server \"{name}\". Configured: {known}")
        })
    }

    /// Changes whenever a server's standing or epoch does.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.news.changes.subscribe()
    }

    pub fn notifications(&self, methods: Vec<String>) -> tokio::sync::mpsc::Receiver<Notification> {
        self.news.listen(methods)
    }
}
