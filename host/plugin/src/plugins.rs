//! The set of running plugins: loading, reloading and stopping them.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use parking_lot::Mutex;
use pihost_agent::screen::{Placed, Slot};
use pihost_agent::view::{Element, Span, View};
use pihost_agent::{Agent, Audience, Level};
use pihost_model::http::Http;
use tokio::sync::RwLock;
use wasmtime::component::Component;

use crate::bindings::wit::commands::Subcommand;
pub use crate::bindings::wit::runtime::Mode;
use crate::bindings::wit::session::Moment;
use crate::consent::Grants;
use crate::detached::Lineage;
use crate::engine::Runtime;
use crate::imports::State;
use crate::instance::Instance;
use crate::library::Library;
use crate::package::Package;
use crate::plugin::{Handle, Plugin, Status, Topic};
use crate::request::{Answer, Job};

pub struct Options {
    pub library: Library,
    pub mode: Mode,
    /// The values that the user gave to plugins' flags.
    pub flags: HashMap<String, String>,
    /// The names given with `--grant`.
    pub granted: Vec<String>,
    pub lineage: Lineage,
    pub http: Arc<Http>,
    /// Whether every plugin is told that there are no MCP servers.
    pub without_mcp: bool,
    pub peering: Peering,
}

/// What the command line says about this agent as a peer.
#[derive(Clone, Default)]
pub struct Peering {
    pub name: Option<String>,
    pub purpose: Option<String>,
    pub color: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
}

impl Options {
    pub fn new(library: Library, mode: Mode) -> Self {
        Self {
            library,
            mode,
            flags: HashMap::new(),
            granted: Vec::new(),
            lineage: Lineage::default(),
            http: Arc::default(),
            without_mcp: false,
            peering: Peering::default(),
        }
    }
}

pub struct Plugins {
    pub(crate) agent: Arc<Agent>,
    pub(crate) options: Options,
    /// In load order, stopped ones included.
    pub(crate) all: Mutex<Vec<Arc<Plugin>>>,
    /// Held for writing while plugins load, so that no tool call slips past a guard that is not there yet.
    pub(crate) loading: Arc<RwLock<()>>,
    pub(crate) own_offers: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    /// The origins that the user has allowed for this run, each with its plugin. It is held while they are asked.
    pub(crate) sites: Mutex<Vec<(String, String)>>,
    pub(crate) site_question: tokio::sync::Mutex<()>,
    /// The newest that was allowed to run, by name.
    pub(crate) admitted: Mutex<IndexMap<String, Arc<Package>>>,
    runtime: OnceLock<Arc<Runtime>>,
}

impl Plugins {
    /// Becomes the agent's hooks. Prompts wait from now until the returned future has loaded `packages`.
    pub fn start(
        agent: &Arc<Agent>,
        options: Options,
        packages: Vec<Arc<Package>>,
    ) -> (Arc<Self>, impl Future<Output = Result<()>> + use<>) {
        let (all, loading, own_offers, sites, site_question, admitted, runtime) = Default::default();
        let plugins = Arc::new(Self {
            agent: agent.clone(),
            options,
            all,
            loading,
            own_offers,
            sites,
            site_question,
            admitted,
            runtime,
        });
        agent.set_hooks(plugins.clone());
        plugins.offer_commands();
        plugins.add_settled_themes(&packages);
        let (loader, gate) = (plugins.clone(), plugins.loading.clone().try_write_owned());
        let load = async move {
            if let Err(error) = loader.load_all(packages).await {
                // The caller is about to exit, and no prompt may run in the meantime.
                std::mem::forget(gate);
                return Err(error);
            }
            loader.session_started(&loader.snapshot(), "startup").await;
            loader.agent.screen.redraw();
            Ok(())
        };
        (plugins, load)
    }

    pub(crate) fn snapshot(&self) -> Vec<Arc<Plugin>> {
        self.all.lock().clone()
    }

    pub(crate) fn subscribers(&self, topic: &Topic) -> Vec<(Arc<Plugin>, Handle)> {
        let all = self.all.lock();
        all.iter()
            .flat_map(|plugin| plugin.subscribed(topic).into_iter().map(|handle| (plugin.clone(), handle)))
            .collect()
    }

    async fn load_all(self: &Arc<Self>, packages: Vec<Arc<Package>>) -> Result<()> {
        let mut admitted = Vec::new();
        for package in packages {
            admitted.extend(self.admit(&package, None).await?.then_some(package));
        }
        for package in admitted {
            self.load(package.clone()).await.map_err(|error| match package.installed() {
                Some(installed) => anyhow!("{error:#}\n`pihost plugin disable {}` turns it off.", installed.name),
                None => error,
            })?;
        }
        Ok(())
    }

    /// Starts `package`, which has been admitted, in the place of any plugin of its name.
    async fn load(self: &Arc<Self>, package: Arc<Package>) -> Result<Arc<Plugin>> {
        let name = package.name();
        let runtime = match self.runtime.get() {
            Some(runtime) => runtime.clone(),
            None => Runtime::new(&self.agent.workspace.dirs.code_cache())
                .map(|runtime| self.runtime.get_or_init(|| runtime.into()).clone())?,
        };
        let started = Instant::now();
        let unfit = || {
            let remedy =
                if package.signed().is_some() { "" } else { ". Rebuild it with this version of `pihost plugin build`" };
            format!("cannot load the plugin {name} ({}){remedy}", package.origin())
        };
        let linked = self
            .component(&runtime, &package)
            .await
            .and_then(|component| runtime.link(&component))
            .with_context(unfit)?;

        let old = self.snapshot().into_iter().find(|old| old.name() == name);
        let remains = old.as_ref().map(|old| std::mem::take(&mut old.books.lock().remains));
        if let Some(old) = &old {
            self.await_moment(std::slice::from_ref(old), Moment::SessionEnd, "reload").await;
            old.end(Status::Retired);
        }
        let (plugin, mailbox) = Plugin::new(package.clone(), self.agent.clone());
        {
            let mut all = self.all.lock();
            match all.iter_mut().find(|old| old.name() == name) {
                Some(old) => *old = plugin.clone(),
                None => all.push(plugin.clone()),
            }
        }
        self.offer_extras(&plugin);
        match Instance::start(runtime, &linked, State::new(plugin.clone(), self.clone())).await {
            Ok(instance) if !plugin.stopped.is_cancelled() => {
                let judges_calls = !plugin.subscribed(&Topic::ToolCall).is_empty();
                let mut books = plugin.books.lock();
                (books.is_guard, books.figures.load_time) = (judges_calls, started.elapsed());
                tokio::spawn(instance.serve(mailbox));
            }
            outcome => {
                plugin.end(Status::Failed(outcome.err().unwrap_or_default()));
                plugin.books.lock().remains.extend(remains.into_iter().flatten());
                let Status::Failed(why) = plugin.books.lock().status.clone() else {
                    bail!("the plugin {name} was stopped")
                };
                plugin.log.lock().add("stopped", &why);
                bail!("the plugin {name} did not start: {why}");
            }
        }
        Ok(plugin)
    }

    async fn component(&self, runtime: &Arc<Runtime>, package: &Arc<Package>) -> Result<Component> {
        if let Some(component) = runtime.cached(package) {
            return Ok(component);
        }
        if !package.is_precompiled() {
            self.announce_compile(package);
        }
        let (runtime, package, agent) = (runtime.clone(), package.clone(), self.agent.clone());
        let compiling = tokio::task::spawn_blocking(move || {
            let turn = runtime.take_turn(&package);
            if let Some(component) = runtime.cached(&package) {
                return Ok(component);
            }
            let component = runtime.compile(&package)?;
            if let Err(error) = turn.and_then(|_turn| runtime.save(&package, &component)) {
                agent.notify(
                    Level::Warning,
                    format!("{} will be compiled at every start, since it cannot be cached: {error:#}", package.name()),
                );
            }
            // The cached copy is mapped from its file, which keeps it out of our own memory.
            Ok(runtime.cached(&package).unwrap_or(component))
        });
        let compiled = compiling.await;
        self.agent.screen.change().views.retain(|placed| !placed.owner.is_empty());
        compiled?
    }

    fn announce_compile(&self, package: &Package) {
        let text = format!("Compiling {} for this machine. This happens once.", package.name());
        let leaf = |element| View { element, children: Vec::new(), grow: false, background: None };
        let label =
            Element::Line(vec![Span { text: format!(" {text}"), color: Some("muted".into()), ..Span::default() }]);
        let view = Arc::new(View { children: vec![leaf(Element::Spinner), leaf(label)], ..leaf(Element::Row) });
        self.agent.screen.change().views.push(Placed {
            owner: String::new(),
            slot: Slot::AboveEditor,
            key: String::new(),
            view,
        });
        if self.agent.screen.audience != Audience::Terminal {
            self.agent.notify(Level::Info, text);
        }
    }

    /// Reads the named plugin, or every plugin, from its file again and restarts it. Saved state carries over.
    pub async fn reload(self: &Arc<Self>, only: Option<&str>) -> Result<()> {
        let _gate = self.loading.write().await;
        let is_chosen = |plugin: &Arc<Plugin>| {
            only.map_or(plugin.books.lock().status != Status::Retired, |name| name == plugin.name())
        };
        let (mut admitted, mut restarted, mut problems) = (Vec::new(), Vec::new(), Vec::new());
        for old in self.snapshot().into_iter().filter(is_chosen) {
            let admitting = async {
                let package = self.options.library.reopen(&old.package)?;
                if package.name() != old.name() {
                    bail!(
                        "{} now holds {}, not {}. Start pihost again to load it",
                        package.origin(),
                        package.name(),
                        old.name()
                    );
                }
                Ok(self.admit(&package, Some(&old.package)).await?.then_some(package))
            };
            match admitting.await {
                Ok(Some(package)) => admitted.push(package),
                refused => {
                    problems.extend(refused.err().map(|error| format!("{error:#}")));
                    // The old one goes on, unless it may no longer run either.
                    self.bar(&old.package).ok().flatten().into_iter().for_each(|why| old.fail(why));
                }
            }
        }
        for package in admitted {
            match self.load(package).await {
                Ok(plugin) => restarted.push(plugin),
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        self.session_started(&restarted, "reload").await;
        if !restarted.is_empty() {
            let names: Vec<_> = restarted.iter().map(|plugin| plugin.name()).collect();
            self.agent.notify(Level::Info, format!("Reloaded {}.", names.join(", ")));
        }
        if problems.is_empty() { Ok(()) } else { Err(anyhow!(problems.join("\n"))) }
    }

    /// Loads `package` if the user agrees, whatever they have granted before. It may replace an earlier build of itself.
    pub(crate) async fn propose(self: &Arc<Self>, package: Arc<Package>) -> Result<bool> {
        let name = package.name();
        ensure!(
            self.agent.screen.audience == Audience::Terminal,
            "with no terminal, the user cannot be asked to load {name}"
        );
        if self.snapshot().iter().any(|other| other.name() == name && other.package.path != package.path) {
            bail!("another plugin is named {name} already. Give this one a different name");
        }
        package.check(&self.agent.settings(), &self.agent.workspace.dirs)?;
        if !Grants::of(&self.agent.workspace.dirs).ask(&package, &self.agent).await? {
            return Ok(false);
        }
        self.share(&package)?;
        // In a task of its own, since a plugin that is half loaded must not be left so.
        let plugins = self.clone();
        let loading = tokio::spawn(async move {
            let _gate = plugins.loading.write().await;
            let started = [plugins.load(package).await?];
            plugins.session_started(&started, "startup").await;
            Ok(true)
        });
        loading.await?
    }

    /// Stops every plugin, for a process that goes on without this agent.
    pub fn stop_all(&self) {
        self.snapshot().iter().for_each(|plugin| _ = plugin.end(Status::Retired));
    }

    /// Hands `pihost NAME ...` to the plugin that handles it, and gives its exit code.
    pub async fn run_subcommand(&self, name: &str, arguments: Vec<String>) -> Result<u8> {
        let handler = self.subscribers(&Topic::Subcommand(name.into())).pop();
        let (plugin, handle) =
            handler.with_context(|| format!("the plugin that declares `{name}` does not handle it"))?;
        match plugin.request(handle, Some(Job::new()), |reply| Subcommand { reply, arguments }).answer().await {
            Answer::Done => Ok(0),
            Answer::Exit(code) => Ok(code),
            other => bail!(other.into_problem()),
        }
    }
}
