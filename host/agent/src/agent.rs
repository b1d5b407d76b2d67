//! The agent's state, and the ways to read and change it.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use pihost_model::{Message, Model, Provider, RequestBuffer, SharedRegistry, ThinkingLevel};
use pihost_session::{Record, Session, Shelf};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::child::Child;
use crate::configuration::Applied;
use crate::event::{Event, Level};
use crate::family::Family;
use crate::hooks::{Hook, Hooks, NoHooks};
use crate::input::Queues;
use crate::offers::Offers;
use crate::screen::Screen;
use crate::setup::Setup;
use crate::tool::ToolEntry;
use crate::tools;
use crate::turn::PrivateTurn;
use crate::workspace::Workspace;

pub struct Agent {
    pub workspace: Workspace,
    pub(crate) state: Mutex<State>,
    pub(crate) request_buffer: tokio::sync::Mutex<RequestBuffer>,
    /// The abort switch of whatever has the conversation: a run, or a compaction.
    pub(crate) running: watch::Sender<Option<CancellationToken>>,
    /// `None` for the main agent.
    pub(crate) child: Option<Child>,
    pub(crate) shared: Arc<Shared>,
}

/// What the main agent and all its descendants have in common.
pub struct Shared {
    pub screen: Screen,
    pub shelf: Option<Shelf>,
    pub family: Family,
    pub(crate) registry: SharedRegistry,
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) applied: Mutex<Applied>,
    pub(crate) user_commands_running: tokio::sync::RwLock<()>,
    /// One question from a guard is up at a time, so that its clock runs only while it can be seen.
    pub(crate) approvals: tokio::sync::Mutex<()>,
    /// One for each tool that is only waiting. See [`Agent::stand_by`].
    pub(crate) side_slots: watch::Sender<Vec<Arc<tokio::sync::Semaphore>>>,
    pub(crate) is_closing: CancellationToken,
    pub(crate) recording: Mutex<crate::recording::Recording>,
    offers: Mutex<Offers>,
    hooks: OnceLock<Arc<dyn Hooks>>,
    events: mpsc::UnboundedSender<Event>,
    holds: watch::Sender<usize>,
}

impl std::ops::Deref for Agent {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

pub(crate) struct State {
    pub session: Session,
    pub model: Arc<Model>,
    /// As the user asked. A model that lacks it gets its nearest level.
    pub thinking: ThinkingLevel,
    /// Patterns for the models to cycle through, if they are not those in the settings.
    pub scope: Option<Vec<String>>,
    pub queues: Queues,
    pub turn: Option<PrivateTurn>,
    pub is_compacting: bool,
    pub awaits_retry: bool,
    pub lists_run_messages: bool,
    /// The abort switch of the user's own commands.
    pub user_commands: CancellationToken,
}

/// Marks work in progress, which [`Agent::quiet`] waits for.
pub struct Hold(watch::Sender<usize>);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.send_modify(|holds| *holds -= 1);
    }
}

impl Agent {
    pub fn new(setup: Setup) -> (Arc<Self>, mpsc::UnboundedReceiver<Event>) {
        let Setup { workspace, configuration, screen, registry, provider, model, thinking, session, shelf, tools } =
            setup;
        let (events, receiver) = mpsc::unbounded_channel();
        let shared = Shared {
            screen,
            shelf,
            family: Family::default(),
            registry,
            provider,
            applied: Mutex::default(),
            user_commands_running: tokio::sync::RwLock::default(),
            approvals: tokio::sync::Mutex::default(),
            side_slots: watch::Sender::default(),
            is_closing: CancellationToken::new(),
            recording: Mutex::default(),
            offers: Mutex::new(Offers { built_in_tools: tools::built_in(), selection: tools, ..Offers::default() }),
            hooks: OnceLock::new(),
            events,
            holds: watch::Sender::new(0),
        };
        let agent = Self::assemble(workspace, session, (model, thinking), None, shared.into());
        agent.apply(configuration);
        (agent, receiver)
    }

    pub(crate) fn assemble(
        workspace: Workspace,
        session: Session,
        (model, thinking): (Arc<Model>, ThinkingLevel),
        child: Option<Child>,
        shared: Arc<Shared>,
    ) -> Arc<Self> {
        let (scope, queues, is_compacting, awaits_retry, lists_run_messages, user_commands) = Default::default();
        let state = State {
            session,
            model,
            thinking,
            scope,
            queues,
            turn: None,
            is_compacting,
            awaits_retry,
            lists_run_messages,
            user_commands,
        };
        Arc::new(Self {
            workspace,
            state: state.into(),
            request_buffer: Default::default(),
            running: watch::Sender::new(None),
            child,
            shared,
        })
    }

    /// Only the first call has any effect.
    pub fn set_hooks(&self, hooks: Arc<dyn Hooks>) {
        self.hooks.get_or_init(|| hooks);
    }

    pub fn hooks(&self) -> &dyn Hooks {
        self.hooks.get().map_or(&NoHooks, |hooks| &**hooks)
    }

    /// Never call it while holding the session or the offers: plugins' observers read them.
    pub fn emit(&self, event: Event) {
        if let Some(child) = &self.child {
            return child.take(event, self);
        }
        self.hooks().observe(&event);
        // A front end that has gone is about to end the process.
        let _ = self.events.send(event);
    }

    pub fn notify(&self, level: Level, text: impl Into<String>) {
        self.emit(Event::Notice { source: None, level, text: text.into() });
    }

    pub fn session(&self) -> MappedMutexGuard<'_, Session> {
        MutexGuard::map(self.state.lock(), |state| &mut state.session)
    }

    /// The tools that this agent's model is offered.
    pub fn active_tools(&self) -> Vec<Arc<ToolEntry>> {
        let only = self.state.lock().turn.as_ref().and_then(|turn| turn.tools.clone());
        let offers = self.offers();
        let mut tools = (self.child.as_ref())
            .map_or_else(|| offers.active_tools(), |child| child.tools_among(&offers, self.workspace.is_read_only));
        tools.retain(|tool| only.as_ref().is_none_or(|only| only.contains(&tool.spec.name)));
        tools
    }

    /// Whether any plugin wants `hook` for this agent. Only those about tool calls reach a child.
    pub(crate) fn is_intercepted(&self, hook: Hook) -> bool {
        (self.child.is_none() || matches!(hook, Hook::ToolArguments | Hook::ToolResult))
            && self.hooks().intercepts(hook)
    }

    pub fn offers(&self) -> MutexGuard<'_, Offers> {
        self.offers.lock()
    }

    /// Adds a finished message to the session, after the model and thinking level if they have changed.
    pub(crate) fn record(&self, message: Message) -> Result<Arc<Message>> {
        let message = Arc::new(message);
        let (model, thinking) = (self.model(), self.thinking());
        // The user's own commands have events of their own.
        let is_announced = !matches!(*message, Message::BashExecution(_));
        if is_announced && !matches!(*message, Message::Assistant(_)) {
            self.emit(Event::MessageStart { message: message.clone() });
        }
        let saved = {
            let (mut session, mut records) = (self.session(), Vec::new());
            if matches!(*message, Message::User(_) | Message::System(_)) {
                if session.model() != Some((&model.provider, &model.id)) {
                    records.push(Record::ModelChange { provider: model.provider.clone(), id: model.id.clone() });
                }
                records.extend((session.thinking() != Some(thinking)).then_some(Record::ThinkingChange(thinking)));
            }
            let is_system = matches!(*message, Message::System(_));
            records.push(if is_system { Record::System(message.clone()) } else { Record::Message(message.clone()) });
            // Each append also writes what earlier ones could not, so the last one's result speaks for all.
            let results: Vec<_> = records.into_iter().map(|record| session.append(record)).collect();
            results.into_iter().next_back().unwrap_or(Ok(()))
        };
        // Whoever hears that a message has ended can count on finding it in the file.
        if is_announced && saved.is_ok() {
            self.emit(Event::MessageEnd { message: message.clone() });
        }
        saved.map(|()| message)
    }

    pub fn is_idle(&self) -> bool {
        self.running.borrow().is_none()
    }

    pub async fn idle(&self) {
        let _ = self.running.subscribe().wait_for(Option::is_none).await;
    }

    /// Its descendants stop too.
    pub fn abort(&self) {
        self.family.children_of(self).iter().for_each(|child| child.abort());
        self.running.borrow().iter().for_each(CancellationToken::cancel);
    }

    /// Gives up on a request that the run is waiting to try again, so that the run fails.
    pub fn abort_retry(&self) {
        if std::mem::take(&mut self.state.lock().awaits_retry) {
            self.running.borrow().iter().for_each(CancellationToken::cancel);
        }
    }

    /// Has [`Event::AgentEnd`] list the run's messages.
    pub fn list_run_messages(&self) {
        self.state.lock().lists_run_messages = true;
    }

    pub fn is_compacting(&self) -> bool {
        self.state.lock().is_compacting
    }

    pub fn hold(&self) -> Hold {
        self.holds.send_modify(|holds| *holds += 1);
        Hold(self.holds.clone())
    }

    /// Waits until neither the agent nor a plugin reacting to it has anything left to do.
    pub async fn quiet(&self) {
        let _ = self.holds.subscribe().wait_for(|holds| *holds == 0).await;
    }
}
