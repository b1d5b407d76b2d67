//! The agent's state, and the ways to read and change it.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use pihost_config::{Dirs, Resources, Reveal, Settings, Skill, Template};
use pihost_model::{Message, Model, Provider, Registry, RequestBuffer, Script, ThinkingLevel};
use pihost_session::{Header, Record, Session, Shelf};
use pihost_workspace::{Confinement, Effects, Spawner, shell};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::event::{Event, Level};
use crate::hooks::{Hooks, NoHooks};
use crate::input::Queues;
use crate::offers::{Offers, Ticket, ToolSelection};
use crate::prompt::{PromptSources, system_prompt};
use crate::screen::Screen;
use crate::tools;

/// The machine, as tools and plugins meet it.
pub struct Workspace {
    pub dirs: Dirs,
    pub trusted: bool,
    pub spawner: Spawner,
    pub confinement: Confinement,
}

impl Workspace {
    /// What `script` would do, given the variables that commands get.
    pub(crate) fn analyze(&self, script: &str) -> Effects {
        shell::analyze(script, &self.dirs.places, &|name| self.spawner.variable(name))
    }

    /// Commands do not inherit the `withheld` variables.
    pub fn new(dirs: Dirs, trusted: bool, withheld: BTreeSet<String>) -> Self {
        Self {
            confinement: Confinement::new(dirs.places.clone(), dirs.controls()),
            spawner: Spawner::new(withheld),
            dirs,
            trusted,
        }
    }
}

pub struct Setup {
    pub workspace: Workspace,
    pub settings: Settings,
    pub screen: Screen,
    pub registry: Arc<Registry>,
    pub provider: Arc<dyn Provider>,
    pub model: Arc<Model>,
    pub thinking: ThinkingLevel,
    pub session: Session,
    /// Where later sessions are saved. `None` keeps them in memory.
    pub shelf: Option<Shelf>,
    pub prompt: PromptSources,
    pub resources: Resources,
    pub tools: ToolSelection,
}

impl Setup {
    /// A set-up whose model is `script`, with nothing read from the user's files and nothing saved.
    pub fn scripted(dirs: Dirs, script: Arc<Script>, screen: Screen) -> Result<Self> {
        let registry = Registry::new(Default::default(), Default::default())?;
        Ok(Self {
            session: Session::create(Header::new(&dirs.places.cwd, None), None),
            workspace: Workspace::new(dirs, false, registry.secret_variables()),
            settings: Settings::default(),
            screen,
            registry: registry.into(),
            provider: script,
            model: Script::model().into(),
            thinking: ThinkingLevel::Off,
            shelf: None,
            prompt: PromptSources::default(),
            resources: Resources::default(),
            tools: ToolSelection::default(),
        })
    }
}

pub struct Agent {
    pub workspace: Workspace,
    pub settings: Settings,
    pub screen: Screen,
    pub registry: Arc<Registry>,
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) state: Mutex<State>,
    pub(crate) request_buffer: tokio::sync::Mutex<RequestBuffer>,
    /// The abort switch of whatever has the conversation: a run, or a compaction.
    pub(crate) running: watch::Sender<Option<CancellationToken>>,
    pub(crate) reveals: Mutex<Vec<Reveal>>,
    shelf: Option<Shelf>,
    prompt: PromptSources,
    offers: Mutex<Offers>,
    /// Keeps the user's own skills and templates on offer.
    _skills: Vec<Arc<Ticket<Skill>>>,
    _templates: Vec<Arc<Ticket<Template>>>,
    hooks: OnceLock<Arc<dyn Hooks>>,
    events: mpsc::UnboundedSender<Event>,
    holds: watch::Sender<usize>,
}

pub(crate) struct State {
    pub session: Session,
    pub model: Arc<Model>,
    /// As the user asked. A model that lacks it gets its nearest level.
    pub thinking: ThinkingLevel,
    pub queues: Queues,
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
        let Setup {
            workspace,
            settings,
            screen,
            registry,
            provider,
            model,
            thinking,
            session,
            shelf,
            prompt,
            resources,
            tools,
        } = setup;
        let mut offers = Offers { built_in_tools: tools::built_in(), selection: tools, ..Offers::default() };
        let skills = resources.skills.into_iter().map(|skill| offers.skills.add(skill)).collect();
        let templates = resources.templates.into_iter().map(|template| offers.templates.add(template)).collect();
        screen.read().theme_files = resources.theme_files;
        let (events, receiver) = mpsc::unbounded_channel();
        let agent = Arc::new(Self {
            reveals: Mutex::new(settings.pihost.reveal.clone()),
            workspace,
            settings,
            screen,
            registry,
            provider,
            state: Mutex::new(State { session, model, thinking, queues: Queues::default() }),
            request_buffer: tokio::sync::Mutex::default(),
            running: watch::Sender::new(None),
            shelf,
            prompt,
            offers: Mutex::new(offers),
            _skills: skills,
            _templates: templates,
            hooks: OnceLock::new(),
            events,
            holds: watch::Sender::new(0),
        });
        resources.problems.into_iter().for_each(|problem| agent.notify(Level::Warning, problem));
        (agent, receiver)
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

    pub fn offers(&self) -> MutexGuard<'_, Offers> {
        self.offers.lock()
    }

    pub fn model(&self) -> Arc<Model> {
        self.state.lock().model.clone()
    }

    pub fn thinking(&self) -> ThinkingLevel {
        let state = self.state.lock();
        state.model.clamp_thinking(state.thinking)
    }

    /// Before any plugin has rewritten it.
    pub fn system_prompt(&self) -> String {
        let offers = self.offers();
        system_prompt(&self.prompt, &offers.active_tools(), &offers.all_skills(), &self.workspace.dirs.places.cwd)
    }

    /// Finds a usable model by what `--model` takes.
    pub fn find_model(&self, pattern: &str) -> Result<(Arc<Model>, Option<ThinkingLevel>)> {
        let (model, level) = self.registry.find(None, pattern)?;
        if !self.registry.is_usable(&model.provider) {
            bail!(self.registry.missing_key(&model.provider));
        }
        Ok((model, level))
    }

    /// It takes effect at the next request.
    pub fn set_model(&self, pattern: &str) -> Result<()> {
        let (model, level) = self.find_model(pattern)?;
        self.state.lock().model = model;
        self.emit(Event::ModelChanged);
        level.into_iter().for_each(|level| self.set_thinking(level));
        Ok(())
    }

    pub fn set_thinking(&self, level: ThinkingLevel) {
        self.state.lock().thinking = level;
        self.emit(Event::ThinkingLevelChanged { level: self.thinking() });
    }

    pub fn set_name(&self, name: &str) -> Result<()> {
        self.session().append(Record::Name(name.trim().into()))?;
        self.emit(Event::SessionInfoChanged { name: name.trim().into() });
        Ok(())
    }

    /// Adds a finished message to the session, after the model and thinking level if they have changed.
    pub(crate) fn record(&self, message: Message) -> Result<Arc<Message>> {
        let message = Arc::new(message);
        let (model, thinking) = (self.model(), self.thinking());
        if !matches!(*message, Message::Assistant(_)) {
            self.emit(Event::MessageStart { message: message.clone() });
        }
        let saved = {
            let (mut session, mut records) = (self.session(), Vec::new());
            if matches!(*message, Message::User(_)) {
                if session.model() != Some((&model.provider, &model.id)) {
                    records.push(Record::ModelChange { provider: model.provider.clone(), id: model.id.clone() });
                }
                records.extend((session.thinking() != Some(thinking)).then_some(Record::ThinkingChange(thinking)));
            }
            records.push(Record::Message(message.clone()));
            // Each append also writes what earlier ones could not, so the last one's result speaks for all.
            let results: Vec<_> = records.into_iter().map(|record| session.append(record)).collect();
            results.into_iter().next_back().unwrap_or(Ok(()))
        };
        self.emit(Event::MessageEnd { message: message.clone() });
        saved.map(|()| message)
    }

    pub fn is_idle(&self) -> bool {
        self.running.borrow().is_none()
    }

    pub async fn idle(&self) {
        let _ = self.running.subscribe().wait_for(Option::is_none).await;
    }

    pub fn abort(&self) {
        self.running.borrow().iter().for_each(CancellationToken::cancel);
    }

    pub fn hold(&self) -> Hold {
        self.holds.send_modify(|holds| *holds += 1);
        Hold(self.holds.clone())
    }

    /// Waits until neither the agent nor a plugin reacting to it has anything left to do.
    pub async fn quiet(&self) {
        let _ = self.holds.subscribe().wait_for(|holds| *holds == 0).await;
    }

    /// Starts an empty session, once the agent is idle.
    pub async fn new_session(self: &Arc<Self>) -> Result<()> {
        if let Some(refusal) = self.hooks().judge_session_change("new").await {
            bail!("{} kept this session: {}", refusal.guard, refusal.reason);
        }
        let _claim = self.claim().await;
        self.hooks().session_ending("new").await;
        let header = Header::new(&self.workspace.dirs.places.cwd, None);
        let path = self.shelf.as_ref().map(|shelf| shelf.path_for(&header));
        *self.session() = Session::create(header, path);
        self.emit(Event::SessionReplaced);
        Ok(())
    }
}
