//! A running plugin as the rest of the host sees it: its mailbox, its handles and its health.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pihost_agent::{Agent, Event, Hook, Level};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::bindings::wit::session::Moment;
use crate::detached::Rules;
use crate::log::Log;
use crate::manifest::Capabilities;
use crate::package::Package;
use crate::request::OpenRequest;

pub(crate) type Handle = u32;

const MAX_HANDLES: usize = 4096;
const MAX_QUEUED: usize = 10_000;
/// Notices, saves, messages and events draw on an allowance, which time and the host's own events refill.
const ALLOWANCE: f64 = 1000.0;
const ALLOWANCE_PER_SECOND: f64 = 50.0;
const ALLOWANCE_PER_EVENT: f64 = 4.0;
const BYTES_PER_UNIT: usize = 16 << 10;

#[derive(Clone, PartialEq)]
pub(crate) enum Topic {
    Moment(Moment),
    Message,
    Text,
    ToolCall,
    MainToolCall,
    Prompt,
    SessionChange,
    Hook(Hook),
    FileChange,
    RenderTool(String),
    RenderMessage(String),
    Channel(String),
    Subcommand(String),
}

/// What a handle stands for. Dropping it undoes it.
pub(crate) enum Entry {
    Subscription,
    /// An offer or an overlay, which the agent holds only weakly.
    Held(Arc<dyn Any + Send + Sync>),
    Task {
        _task: AbortOnDropHandle<()>,
        kind: TaskKind,
    },
    Request(OpenRequest),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TaskKind {
    /// A dialog, program, request or completion: a good reason for a hook to be slow.
    Awaited,
    /// A timer or a watch, which could go on for ever.
    Background,
}

pub(crate) struct Mail {
    pub handle: Handle,
    pub payload: Option<Box<dyn Any + Send>>,
    pub kind: MailKind,
    /// Dropped once the plugin has been woken.
    pub receipt: Option<oneshot::Sender<()>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MailKind {
    News,
    /// The handle ends with it.
    Last,
    /// Its handle is a request that the host has given up on.
    Cancellation,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Status {
    Running,
    /// It broke a limit or trapped, for this reason.
    Failed(String),
    /// The user or a reload stopped it.
    Retired,
}

#[derive(Clone, Default)]
pub(crate) struct Figures {
    pub load_time: Duration,
    pub call_time: Duration,
    pub calls: u64,
    pub memory_bytes: usize,
}

pub(crate) struct Books {
    pub entries: HashMap<Handle, Entry>,
    pub subscriptions: Vec<(Topic, Handle)>,
    pub status: Status,
    pub figures: Figures,
    pub queued: usize,
    /// Whether its failure must block every tool call.
    pub is_guard: bool,
    /// What stays in force after a failure: a tool that replaced a built-in must not fall back to it.
    pub remains: Vec<Arc<dyn Any + Send + Sync>>,
    pub rules: Rules,
    last_handle: Handle,
    allowance: (f64, Instant),
}

pub(crate) struct Plugin {
    pub package: Arc<Package>,
    pub agent: Arc<Agent>,
    pub books: Mutex<Books>,
    pub log: Mutex<Log>,
    pub stopped: CancellationToken,
    mailbox: mpsc::UnboundedSender<Mail>,
}

impl Plugin {
    pub fn new(package: Arc<Package>, agent: Arc<Agent>) -> (Arc<Self>, mpsc::UnboundedReceiver<Mail>) {
        let (mailbox, mail) = mpsc::unbounded_channel();
        let books = Books {
            entries: HashMap::new(),
            subscriptions: Vec::new(),
            status: Status::Running,
            figures: Figures::default(),
            queued: 0,
            // Until `init` has finished we cannot know, and must assume so.
            is_guard: package.manifest.capabilities.restrict,
            remains: Vec::new(),
            rules: Rules::new(),
            last_handle: 0,
            allowance: (ALLOWANCE, Instant::now()),
        };
        let log = Log::new(agent.workspace.dirs.own().join(format!("logs/{}.log", package.name())));
        (
            Arc::new(Self {
                package,
                agent,
                books: Mutex::new(books),
                log: Mutex::new(log),
                stopped: CancellationToken::new(),
                mailbox,
            }),
            mail,
        )
    }

    pub fn name(&self) -> &str {
        self.package.name()
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.package.manifest.capabilities
    }

    pub fn notify(&self, level: Level, text: String) {
        self.agent.emit(Event::Notice { source: Some(self.name().into()), level, text });
    }

    pub fn new_handle(&self) -> Handle {
        let mut books = self.books.lock();
        books.last_handle = books.last_handle.wrapping_add(1).max(1);
        books.last_handle
    }

    pub fn enter(&self, handle: Handle, entry: Entry) -> Handle {
        let mut books = self.books.lock();
        if books.status == Status::Running && books.entries.len() < MAX_HANDLES {
            books.entries.insert(handle, entry);
        } else {
            drop(books);
            self.fail(format!("it held more than {MAX_HANDLES} handles"));
        }
        handle
    }

    pub fn remove(&self, handle: Handle) -> Option<Entry> {
        let mut books = self.books.lock();
        let entry = books.entries.remove(&handle)?;
        if matches!(entry, Entry::Subscription) {
            books.subscriptions.retain(|(_, subscribed)| *subscribed != handle);
        }
        Some(entry)
    }

    pub fn subscribe(&self, topic: Topic) -> Handle {
        let handle = self.enter(self.new_handle(), Entry::Subscription);
        if !self.stopped.is_cancelled() {
            self.books.lock().subscriptions.push((topic, handle));
        }
        handle
    }

    pub fn subscribed(&self, topic: &Topic) -> Vec<Handle> {
        self.books
            .lock()
            .subscriptions
            .iter()
            .filter(|(wanted, _)| wanted == topic)
            .map(|(_, handle)| *handle)
            .collect()
    }

    pub fn renderers(&self) -> Vec<(Handle, Topic)> {
        let books = self.books.lock();
        let drawing = books
            .subscriptions
            .iter()
            .filter(|(topic, _)| matches!(topic, Topic::RenderTool(_) | Topic::RenderMessage(_)));
        drawing.map(|(topic, handle)| (*handle, topic.clone())).collect()
    }

    /// Runs `work` until it ends, its handle is cancelled or the plugin stops.
    pub fn spawn<F>(self: &Arc<Self>, kind: TaskKind, work: impl FnOnce(Outbox) -> F) -> Handle
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let outbox = self.outbox();
        let handle = outbox.handle;
        self.enter(handle, Entry::Task { _task: AbortOnDropHandle::new(tokio::spawn(work(outbox))), kind })
    }

    /// A new handle, and the way to wake it.
    pub fn outbox(self: &Arc<Self>) -> Outbox {
        Outbox { plugin: self.clone(), handle: self.new_handle() }
    }

    pub fn post(&self, mail: Mail) {
        let queued = {
            let mut books = self.books.lock();
            books.queued += 1;
            books.queued
        };
        if queued > MAX_QUEUED {
            self.fail(format!("it fell more than {MAX_QUEUED} events behind"));
        }
        // A stopped plugin has no mailbox, and whoever waits on it learns that from `stopped`.
        let _ = self.mailbox.send(mail);
    }

    /// Posts an event of the host's own.
    pub fn tell(&self, handle: Handle, payload: impl Any + Send, receipt: Option<oneshot::Sender<()>>) {
        self.books.lock().allowance.0 += ALLOWANCE_PER_EVENT;
        self.post(Mail { handle, payload: Some(Box::new(payload)), kind: MailKind::News, receipt });
    }

    /// Adds to the allowance what it takes to pass on something of this size, which has come from outside.
    pub fn credit(&self, bytes: usize) {
        self.books.lock().allowance.0 += 2.0 * ALLOWANCE_PER_EVENT + (2 * bytes / BYTES_PER_UNIT) as f64;
    }

    /// Draws on the allowance for something of this size. Overdrawing it stops the plugin.
    pub fn may_send(&self, what: &str, bytes: usize) -> bool {
        let left = {
            let (left, since) = &mut self.books.lock().allowance;
            let refilled = (*left + since.elapsed().as_secs_f64() * ALLOWANCE_PER_SECOND).min(ALLOWANCE);
            (*left, *since) = (refilled - (1 + bytes / BYTES_PER_UNIT) as f64, Instant::now());
            *left
        };
        if left < 0.0 {
            self.fail(format!("it flooded pihost with {what}"));
        }
        !self.stopped.is_cancelled()
    }

    /// Stops it, and tells the user why.
    pub fn fail(&self, why: String) {
        if self.end(Status::Failed(why.clone())) {
            self.log.lock().add("stopped", &why);
            let effect = if self.books.lock().is_guard {
                "Tool calls are blocked until you run"
            } else {
                "To start it again, run"
            };
            let name = self.name();
            self.agent.notify(
                Level::Error,
                format!("The plugin {name} was stopped: {why}\n{effect} /plugins restart {name}"),
            );
        }
    }

    /// False if it had already ended.
    pub fn end(&self, status: Status) -> bool {
        let (was_running, _entries) = {
            let mut books = self.books.lock();
            let was_running = books.status == Status::Running;
            if status == Status::Retired {
                books.remains.clear();
            }
            if was_running || status == Status::Retired {
                books.status = status;
            }
            books.subscriptions.clear();
            (was_running, std::mem::take(&mut books.entries))
        };
        self.stopped.cancel();
        self.agent.screen.change().views.retain(|placed| placed.owner != self.name());
        was_running
    }
}

/// Wakes one handle.
#[derive(Clone)]
pub(crate) struct Outbox {
    pub plugin: Arc<Plugin>,
    pub handle: Handle,
}

impl Outbox {
    pub fn post(&self, payload: impl Any + Send, kind: MailKind) {
        self.plugin.post(Mail { handle: self.handle, payload: Some(Box::new(payload)), kind, receipt: None });
    }

    /// Returns once the plugin has seen it, so that a fast source cannot run ahead.
    pub async fn send(&self, payload: impl Any + Send) {
        self.deliver(payload, MailKind::News).await;
    }

    pub async fn deliver(&self, payload: impl Any + Send, kind: MailKind) {
        let (receipt, seen) = oneshot::channel();
        self.plugin.post(Mail { handle: self.handle, payload: Some(Box::new(payload)), kind, receipt: Some(receipt) });
        let _ = seen.await;
    }

    pub fn finish(&self, payload: impl Any + Send) {
        self.post(payload, MailKind::Last);
    }
}
