//! One configured server, from idle to connected and back.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::link::{Fault, Link, Progress};
use crate::secrets::Secrets;
use crate::{Site, lsp, mcp};

/// Notifications that a listener has yet to take. Any more are dropped.
const MAX_UNREAD: usize = 8192;

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Disabled,
    Idle,
    Connecting,
    Connected,
    Failed(Fault),
}

pub struct Notification {
    pub server: String,
    pub method: String,
    pub params: Value,
}

pub(crate) enum Recipe {
    Mcp(Box<mcp::config::Entry>),
    Lsp(Box<lsp::config::Entry>),
}

/// A server as its configuration has it.
pub(crate) struct Plan {
    pub name: String,
    pub source: String,
    pub is_enabled: bool,
    /// What a plugin may know of its entry.
    pub settings: Value,
    pub recipe: Recipe,
}

/// What a set of servers tells its owner.
#[derive(Default)]
pub(crate) struct News {
    pub changes: watch::Sender<()>,
    listeners: Mutex<Vec<(Vec<String>, mpsc::Sender<Notification>)>>,
}

impl News {
    pub fn listen(&self, methods: Vec<String>) -> mpsc::Receiver<Notification> {
        let ((sender, receiver), mut listeners) = (mpsc::channel(MAX_UNREAD), self.listeners.lock());
        listeners.retain(|(_, listener)| !listener.is_closed());
        listeners.push((methods, sender));
        receiver
    }
}

#[derive(Clone)]
enum State {
    Idle,
    Connecting,
    Connected(Arc<dyn Link>),
    Failed(Fault),
}

/// What a connection knows of its server.
pub(crate) struct Core {
    pub plan: Plan,
    pub site: Arc<Site>,
    pub secrets: Secrets,
    news: Arc<News>,
    epoch: AtomicU32,
}

impl Core {
    pub fn next_epoch(&self) {
        self.epoch.fetch_add(1, Ordering::Relaxed);
        self.news.changes.send_replace(());
    }

    pub fn pass_on(&self, method: &str, params: &Value) {
        let listeners = self.news.listeners.lock();
        for (_, listener) in listeners.iter().filter(|(methods, _)| methods.iter().any(|wanted| wanted == method)) {
            let mut params = params.clone();
            self.secrets.strike_within(&mut params);
            let _ = listener.try_send(Notification { server: self.plan.name.clone(), method: method.into(), params });
        }
    }

    fn fault(&self, error: anyhow::Error) -> Fault {
        let mut fault = error.downcast_ref().cloned().unwrap_or_else(|| Fault::Other(format!("{error:#}")));
        if let Fault::Missing(text) | Fault::Other(text) = &mut fault {
            self.secrets.strike(text);
        }
        fault
    }
}

/// Dropping it ends its connection, and kills its program.
pub struct Server {
    pub(crate) core: Arc<Core>,
    state: watch::Sender<State>,
    /// Connects, and then waits for the connection to be lost.
    task: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Server {
    pub(crate) fn new(plan: Plan, site: Arc<Site>, news: Arc<News>) -> Arc<Self> {
        let core = Arc::new(Core { plan, site, news, secrets: Secrets::default(), epoch: AtomicU32::new(0) });
        Arc::new(Self { core, state: watch::Sender::new(State::Idle), task: Mutex::new(None) })
    }

    pub fn name(&self) -> &str {
        &self.core.plan.name
    }

    pub fn source(&self) -> &str {
        &self.core.plan.source
    }

    /// The part of its entry that holds no secret, and says how to use it.
    pub fn settings(&self) -> &Value {
        &self.core.plan.settings
    }

    /// Grows with each connection, and whenever an MCP server's tools change.
    pub fn epoch(&self) -> u32 {
        self.core.epoch.load(Ordering::Relaxed)
    }

    pub fn standing(&self) -> Standing {
        match &*self.state.borrow() {
            _ if !self.core.plan.is_enabled => Standing::Disabled,
            State::Idle => Standing::Idle,
            State::Connecting => Standing::Connecting,
            State::Connected(_) => Standing::Connected,
            State::Failed(fault) => Standing::Failed(fault.clone()),
        }
    }

    /// Begins to connect, unless that has been done.
    pub fn start(&self) {
        if !matches!(self.standing(), Standing::Idle | Standing::Failed(_)) {
            return;
        }
        let (core, state) = (self.core.clone(), self.state.clone());
        enter(&core, &state, State::Connecting);
        let task = tokio::spawn(async move {
            let opened = match &core.plan.recipe {
                Recipe::Mcp(entry) => mcp::open(entry, &core).await,
                Recipe::Lsp(entry) => lsp::open(entry, &core).await,
            };
            let error = match opened {
                Ok(link) => {
                    core.next_epoch();
                    enter(&core, &state, State::Connected(link.clone()));
                    link.lost().await.into()
                }
                Err(error) => error,
            };
            enter(&core, &state, State::Failed(core.fault(error)));
        });
        *self.task.lock() = Some(AbortOnDropHandle::new(task));
    }

    /// Waits for the connection that [`Self::start`] began, and gives the server's greeting.
    pub async fn connected(&self) -> Result<Value, Fault> {
        let _ = self.state.subscribe().wait_for(|state| !matches!(state, State::Connecting)).await;
        let link = self.link().map_err(|error| self.core.fault(error))?;
        link.catch_up().await;
        let mut greeting = link.greeting();
        self.core.secrets.strike_within(&mut greeting);
        Ok(greeting)
    }

    fn link(&self) -> Result<Arc<dyn Link>> {
        match &*self.state.borrow() {
            _ if !self.core.plan.is_enabled => bail!("it is disabled in {}", self.source()),
            State::Connected(link) => Ok(link.clone()),
            State::Failed(fault) => Err(fault.clone().into()),
            State::Idle | State::Connecting => bail!("it is not connected"),
        }
    }

    /// Dropping the future tells the server to give up.
    pub async fn request(&self, method: &str, params: Value, progress: Progress<'_>) -> Result<Value, Fault> {
        let progress = |mut update: Value| {
            self.core.secrets.strike_within(&mut update);
            progress(update);
        };
        let asking = async { self.link()?.request(method, params, &progress).await };
        let mut answer = asking.await.map_err(|error| self.core.fault(error))?;
        self.core.secrets.strike_within(&mut answer);
        Ok(answer)
    }

    pub fn notify(&self, method: &str, params: Value) -> Result<(), Fault> {
        self.link().and_then(|link| link.notify(method, params)).map_err(|error| self.core.fault(error))
    }

    /// It is idle at once, and gone when the future ends.
    pub fn stop(&self) -> impl Future<Output = ()> + use<> {
        let link = self.link().ok();
        self.task.lock().take();
        enter(&self.core, &self.state, State::Idle);
        async move {
            if let Some(link) = link {
                link.close().await;
            }
        }
    }
}

fn enter(core: &Core, state: &watch::Sender<State>, next: State) {
    state.send_replace(next);
    core.news.changes.send_replace(());
}
