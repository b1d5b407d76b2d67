//! What a plugin can call: one module for each interface in `wit/`.
//!
//! No import waits, and none calls a plugin. Whatever is slow becomes a task that posts to the plugin's mailbox.

mod agents;
mod bus;
mod channels;
mod checkpoints;
mod commands;
mod conversation;
mod detached;
mod files;
mod guard;
mod http;
mod launcher;
mod models;
mod programs;
mod runtime;
mod servers;
mod session;
mod steer;
mod tools;
mod ui;
mod view;

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use pihost_agent::text::head;
use pihost_agent::{Agent, Level, Ticket, ToolChoice};
use pihost_workspace::Wishes;
use serde_json::Value;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::bindings::wit::types::{self, Error, ErrorKind};
use crate::instance::empty_wasi;
use crate::manifest::ServerKind;
use crate::plugin::{Entry, Handle, Plugin};
use crate::plugins::Plugins;

const MAX_JSON_BYTES: usize = 4 << 20;
/// For names, titles, reasons and the like.
const MAX_LABEL_BYTES: usize = 16 << 10;
const MAX_WASI_RESOURCES: usize = 4096;

type Result<T, E = Error> = std::result::Result<T, E>;

/// The data of one plugin's store.
pub(crate) struct State {
    pub plugin: Arc<Plugin>,
    /// The news for the handle being woken.
    pub payload: Option<(Handle, Box<dyn Any + Send>)>,
    pub last_words: Option<String>,
    plugins: Arc<Plugins>,
    agent: Arc<Agent>,
    /// Made on first use, like the scopes.
    wasi: Option<WasiCtx>,
    resources: ResourceTable,
    file_scopes: Option<files::Scopes>,
    servers: HashMap<ServerKind, pihost_servers::Servers>,
    wishes: Wishes,
    recorder: std::sync::Weak<pihost_checkpoint::Recorder>,
    tool_choice: Option<Arc<Ticket<ToolChoice>>>,
    shown_denials: HashSet<String>,
    members: Vec<(Handle, std::sync::Weak<pihost_bus::Member>)>,
}

impl types::Host for State {}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: self.wasi.get_or_insert_with(|| empty_wasi(&self.plugin)), table: &mut self.resources }
    }
}

impl State {
    pub fn new(plugin: Arc<Plugin>, plugins: Arc<Plugins>) -> Self {
        let mut resources = ResourceTable::new();
        resources.set_max_capacity(MAX_WASI_RESOURCES);
        Self {
            agent: plugin.agent.clone(),
            plugin,
            plugins,
            payload: None,
            last_words: None,
            wasi: None,
            resources,
            file_scopes: None,
            servers: HashMap::new(),
            wishes: Wishes::default(),
            recorder: Default::default(),
            tool_choice: None,
            shown_denials: HashSet::new(),
            members: Vec::new(),
        }
    }

    fn take<T: Any>(&mut self, handle: Handle) -> Option<T> {
        let (_, payload) = self.payload.take_if(|(woken, payload)| *woken == handle && payload.is::<T>())?;
        payload.downcast().ok().map(|payload| *payload)
    }

    /// Keeps an offer alive under `handle`.
    fn hold(&self, handle: Handle, offer: Arc<impl Any + Send + Sync>) -> Handle {
        self.plugin.enter(handle, Entry::Held(offer))
    }

    /// `capability` is the manifest's key for it.
    fn require(&mut self, granted: bool, attempt: &str, capability: &str) -> Result<()> {
        if granted { Ok(()) } else { Err(self.deny(attempt, &needs(&format!("{capability}: true")))) }
    }

    /// The user is told too, though only of the first few different attempts.
    fn deny(&mut self, attempt: &str, remedy: &str) -> Error {
        let error = self.plugin.denial(attempt, remedy);
        if self.shown_denials.len() < 5 && self.shown_denials.insert(error.message.clone()) {
            self.agent.notify(Level::Warning, &error.message);
        }
        error
    }

    fn spend(&self, what: &str, bytes: usize) -> Result<()> {
        if self.plugin.may_send(what, bytes) { Ok(()) } else { Err(invalid(format!("too many {what}"))) }
    }
}

impl Plugin {
    fn denial(&self, attempt: &str, remedy: &str) -> Error {
        let message = format!("The plugin {} may not {}. {}", self.name(), head(attempt, 500), head(remedy, 700));
        self.log.lock().add("denied", &message);
        Error { kind: ErrorKind::Denied, message }
    }
}

fn needs(grant: &str) -> String {
    format!("That needs `{grant}` under `capabilities` in its plugin.yaml.")
}

fn invalid(message: impl Display) -> Error {
    Error { kind: ErrorKind::Invalid, message: format!("{message:#}") }
}

fn failed(message: impl Display) -> Error {
    Error { kind: ErrorKind::Failed, message: format!("{message:#}") }
}

fn label(text: &str) -> String {
    head(text, MAX_LABEL_BYTES).into()
}

fn parse_json(json: &str) -> Result<Value> {
    if json.len() > MAX_JSON_BYTES {
        return Err(invalid("the JSON is larger than 4 MiB"));
    }
    serde_json::from_str(json).map_err(|error| invalid(format!("that is not JSON: {error}")))
}

impl From<types::Level> for Level {
    fn from(level: types::Level) -> Self {
        match level {
            types::Level::Info => Self::Info,
            types::Level::Warning => Self::Warning,
            types::Level::Error => Self::Error,
        }
    }
}
