//! Asking a plugin something, and waiting for its answer.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use pihost_agent::screen::Overlay;
use pihost_agent::{Agent, Rendering, Suggestion, ToolOutput, Verdict};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::plugin::{Entry, Handle, Mail, MailKind, Plugin, Status, TaskKind};

/// How many seconds a hook may go unanswered while its plugin is waiting for nothing.
const PATIENCE_SECONDS: u32 = 5;

pub(crate) enum Answer {
    Done,
    Failed(String),
    Verdict(Verdict),
    Rewrite(String),
    Output(ToolOutput),
    Suggestions(Vec<Suggestion>),
    Rendering(Rendering),
    Exit(u8),
}

impl Answer {
    /// What to say about an answer that is not the one wanted.
    pub fn into_problem(self) -> String {
        match self {
            Self::Failed(message) => message,
            _ => "it answered with a function meant for another kind of request".into(),
        }
    }
}

pub(crate) struct OpenRequest {
    answer: oneshot::Sender<Answer>,
    /// Present for a tool or a command. Only those may show progress, or call tools.
    pub job: Option<Job>,
    /// The agent whose tool call it is about, if it is about one.
    pub caller: Option<Arc<Agent>>,
}

pub(crate) struct Job {
    pub progress: watch::Sender<String>,
    /// Cancelled when the request ends, however it does.
    pub ended: CancellationToken,
    _guard: DropGuard,
}

impl Job {
    pub fn new() -> Self {
        let ended = CancellationToken::new();
        Self { progress: watch::Sender::new(String::new()), _guard: ended.clone().drop_guard(), ended }
    }
}

/// A request that is in the plugin's mailbox. Dropping it unanswered cancels it.
pub(crate) struct Pending {
    plugin: Arc<Plugin>,
    reply: Handle,
    answer: oneshot::Receiver<Answer>,
}

impl Plugin {
    /// Wakes `handle` with the payload that `payload` makes from the reply's handle.
    pub fn request<P: Any + Send>(
        self: &Arc<Self>,
        handle: Handle,
        job: Option<Job>,
        payload: impl FnOnce(Handle) -> P,
    ) -> Pending {
        let (sender, answer) = oneshot::channel();
        let reply = self.enter(self.new_handle(), Entry::Request(OpenRequest { answer: sender, job, caller: None }));
        self.tell(handle, payload(reply), None);
        Pending { plugin: self.clone(), reply, answer }
    }

    /// An answer that comes late, or twice, is dropped.
    pub fn answer(&self, reply: Handle, answer: Answer) {
        let is_open = matches!(self.books.lock().entries.get(&reply), Some(Entry::Request(_)));
        if is_open && let Some(Entry::Request(request)) = self.remove(reply) {
            let _ = request.answer.send(answer);
        }
    }

    /// The agent that an open request is for. `None` if it is no longer open.
    pub fn caller(&self, reply: Handle) -> Option<Arc<Agent>> {
        let books = self.books.lock();
        let Entry::Request(request) = books.entries.get(&reply)? else { return None };
        Some(request.caller.clone().unwrap_or_else(|| self.agent.clone()))
    }

    /// The children that wait for this plugin, by name.
    pub fn child_callers(&self) -> BTreeSet<String> {
        let name = |entry: &Entry| match entry {
            Entry::Request(request) => request.caller.as_ref()?.child_name().map(Into::into),
            _ => None,
        };
        self.books.lock().entries.values().filter_map(name).collect()
    }

    fn is_waiting(&self) -> bool {
        self.books.lock().entries.values().any(|entry| match entry {
            Entry::Task { kind, .. } => *kind == TaskKind::Awaited,
            Entry::Held(held) => held.is::<Overlay>(),
            _ => false,
        })
    }
}

impl Pending {
    pub fn by(self, caller: &Arc<Agent>) -> Self {
        if let Some(Entry::Request(request)) = self.plugin.books.lock().entries.get_mut(&self.reply) {
            request.caller = Some(caller.clone());
        }
        self
    }

    /// Waits for as long as it takes.
    pub async fn answer(&mut self) -> Answer {
        (&mut self.answer).await.unwrap_or_else(|_| self.plugin.not_running())
    }

    /// `None` if the plugin goes quiet with nothing to wait for.
    pub async fn answer_or_silence(&mut self) -> Option<Answer> {
        let mut silent_seconds = 0;
        while silent_seconds < PATIENCE_SECONDS {
            if let Ok(answer) = tokio::time::timeout(Duration::from_secs(1), self.answer()).await {
                return Some(answer);
            }
            silent_seconds = if self.plugin.is_waiting() { 0 } else { silent_seconds + 1 };
        }
        None
    }

    /// For a hook that the agent is waiting on. Silence stops the plugin, or it would hold up every later call too.
    pub async fn prompt_answer(mut self) -> Answer {
        self.answer_or_silence().await.unwrap_or_else(|| {
            self.plugin.fail(format!("it left a hook unanswered for {PATIENCE_SECONDS} s"));
            self.plugin.not_running()
        })
    }
}

impl Plugin {
    pub fn not_running(&self) -> Answer {
        Answer::Failed(match &self.books.lock().status {
            Status::Failed(why) => format!("the plugin {} was stopped: {why}", self.name()),
            _ => format!("the plugin {} is no longer running", self.name()),
        })
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.plugin.remove(self.reply).is_some() {
            self.plugin.post(Mail { handle: self.reply, payload: None, kind: MailKind::Cancellation, receipt: None });
        }
    }
}
