//! What an agent is made from.

use std::sync::Arc;

use anyhow::Result;
use pihost_config::{Dirs, Settings, Theme, load_registry};
use pihost_model::http::Http;
use pihost_model::{Client, Model, Provider, Registry, Script, SharedRegistry, ThinkingLevel};
use pihost_session::{Header, Session, Shelf};

use crate::configuration::{Configuration, Overrides};
use crate::offers::ToolSelection;
use crate::screen::{Audience, Screen};
use crate::workspace::Workspace;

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
