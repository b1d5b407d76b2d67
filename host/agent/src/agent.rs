//! The agent's state, and the ways to read and change it.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use pihost_config::{Dirs, Reveal, Settings, Theme, load_registry};
use pihost_model::http::Http;
use pihost_model::{Client, Message, Model, Provider, Registry, RequestBuffer, Script, SharedRegistry, ThinkingLevel};
use pihost_session::{Header, Record, Session, Shelf};
use pihost_workspace::{Confinement, Effects, Spawner, shell};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::child::Child;
use crate::configuration::{Applied, Configuration, Overrides};
use crate::event::{Event, Level};
use crate::family::Family;
use crate::hooks::{Hook, Hooks, NoHooks};
use crate::input::Queues;
use crate::offers::{Offers, ToolSelection};
use crate::screen::{Audience, Screen};
use crate::tool::ToolEntry;
use crate::tools;
use crate::turn::PrivateTurn;

/// The machine, as tools and plugins meet it.
#[derive(Clone)]
pub struct Workspace {
    /// For a child agent, `places.cwd` may be a folder within the project.
    pub dirs: Dirs,
    pub trusted: bool,
    pub spawner: Arc<Spawner>,
    pub confinement: Arc<Confinement>,
    pub(crate) is_read_only: bool,
    /// Held from reading a file to writing it back, so that two agents' changes cannot cross.
    pub(crate) file_changes: Arc<Mutex<()>>,
}

/// What commands get as `PIHOST`.
pub fn own_path() -> String {
    std::env::current_exe().map_or("pihost".into(), |path| path.to_string_lossy().into())
}

impl Workspace {
    /// What `script` would do, given the variables that commands get.
    pub(crate) fn analyze(&self, script: &str) -> Effects {
        shell::analyze(script, &self.dirs.places, &|name| {
            if name == "PIHOST" { Some(own_path()) } else { self.spawner.variable(name) }
        })
    }

    /// Commands do not inherit the `withheld` variables.
    pub fn new(dirs: Dirs, trusted: bool, withheld: BTreeSet<String>) -> Self {
        Self {
            confinement: Confinement::new(dirs.places.clone(), dirs.controls()).into(),
            spawner: Spawner::new(withheld).into(),
            dirs,
            trusted,
            is_read_only: false,
            file_changes: Arc::default(),
        }
    }

    /// See [`Confinement::sandboxed`].
    pub fn sandboxed(self) -> Self {
        Self {
            confinement: Confinement::new(self.dirs.places.clone(), self.dirs.controls()).sandboxed().into(),
            ..self
        }
    }
}

pub struct Setup {
    pub workspace: Workspace,
    pub configuration: Configuration,
    pub screen: Screen,
    pub registry: SharedRegistry,
    pub provider: Arc<dyn Provider>,
    pub model: Arc<Model>,
    pub thinking: ThinkingLevel,
    pub session: Session,
    /// Where later sessions are saved. `None` keeps them in memory.
    pub shelf: Option<Shelf>,
    pub tools: ToolSelection,
}

impl Setup {
    /// A set-up whose model is `script`, with nothing read from the user's files and nothing saved.
    pub fn scripted(dirs: Dirs, script: Arc<Script>, screen: Screen) -> Result<Self> {
        let registry = Registry::new(Default::default(), Default::default())?;
        Ok(Self {
            session: Session::create(Header::new(&dirs.places.cwd, None), None),
            workspace: Workspace::new(dirs, false, registry.secret_variables()),
            configuration: Configuration::default(),
            screen,
            registry: SharedRegistry::new(registry),
            provider: script,
            model: Script::model().into(),
            thinking: ThinkingLevel::Off,
            shelf: None,
            tools: ToolSelection::default(),
        })
    }

    /// A set-up for another program: the user's own configuration and keys, the current folder, and nothing saved.
    /// `model` is what `--model` takes.
    pub fn embedded(model: &str) -> Result<Self> {
        let dirs = Dirs::discover(None)?;
        let (registry, settings) = (load_registry(&dirs)?, Settings::load(&dirs, false)?);
        let (model, thinking) = registry.find(None, model)?;
        let (withheld, registry) = (registry.secret_variables(), SharedRegistry::new(registry));
        let (http, idle_timeout) = (Http::new(settings.http_proxy.clone()).into(), settings.http_idle_timeout());
        Ok(Self {
            model,
            thinking: thinking.unwrap_or(settings.default_thinking_level),
            provider: Arc::new(Client { registry: registry.clone(), http, idle_timeout }),
            registry,
            configuration: Configuration::load(&dirs, false, settings, Overrides::default())?,
            workspace: Workspace::new(dirs.clone(), false, withheld),
            ..Self::scripted(dirs, Arc::default(), Screen::new(Audience::Nobody, Theme::usual(false)))?
        })
    }
}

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
    pub(crate) reveals: Mutex<Vec<Reveal>>,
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
            reveals: Mutex::default(),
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
