//! Where things are.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pihost_workspace::{Arrivals, Confinement, Places, real_path};

const PROJECT_CONTROLS: [&str; 2] = ["settings.json", "mcp.json"];

/// All absolute, with symbolic links resolved.
#[derive(Clone, Debug)]
pub struct Dirs {
    pub places: Places,
    /// Shared with Pi.
    pub agent: PathBuf,
    pub cache: PathBuf,
}

impl Dirs {
    /// `agent_dir` is the value of `--agent-dir`.
    pub fn discover(agent_dir: Option<&str>) -> Result<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let cwd = env::current_dir().context("cannot find the current folder. Has it been deleted?")?;
        let home = real_path(&cwd.join(env::home_dir().context("cannot find your home folder. Set HOME")?));
        let places = Places { cwd, home };
        let agent = agent_dir.map(str::to_owned).or_else(|| variable("PI_CODING_AGENT_DIR"));
        // Pi knows only its own folder, so that one wins wherever it exists.
        let in_xdg = || {
            variable("XDG_CONFIG_HOME").map(|folder| folder + "/pi/agent").filter(|folder| Path::new(folder).is_dir())
        };
        let agent = agent.or_else(|| in_xdg().filter(|_| !places.absolute("~/.pi/agent").exists()));
        let usual_cache = if cfg!(target_os = "macos") { "~/Library/Caches" } else { "~/.cache" };
        let cache = variable("XDG_CACHE_HOME").filter(|path| path.starts_with('/'));
        Ok(Self {
            agent: real_path(&places.absolute(agent.as_deref().unwrap_or("~/.pi/agent"))),
            cache: real_path(&places.absolute(cache.as_deref().unwrap_or(usual_cache)).join("pihost")),
            places,
        })
    }

    /// A path from a plugin's manifest, in which `~/.pi/agent` stands for the agent folder wherever that is.
    pub fn locate(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/.pi/agent/").map_or_else(|| self.places.absolute(path), |inside| self.agent.join(inside))
    }

    pub fn project(&self) -> PathBuf {
        self.places.cwd.join(".pi")
    }

    /// The folder for what only pihost keeps, such as grants.
    pub fn own(&self) -> PathBuf {
        self.agent.join("pihost")
    }

    /// What proves this user's agents to their peers.
    pub fn peer_keys(&self) -> PathBuf {
        self.own().join("peers")
    }

    /// Compiled plugins. It is native code, and runs unchecked.
    pub fn code_cache(&self) -> PathBuf {
        self.cache.join("code")
    }

    /// Skills that come from pihost or a plugin, written out so that the model can read them.
    pub fn skill_cache(&self) -> PathBuf {
        self.cache.join("skills")
    }

    /// The folders that configuration comes from, the more specific first.
    pub fn layers(&self, trusted: bool) -> Vec<PathBuf> {
        trusted.then(|| self.project()).into_iter().chain([self.agent.clone()]).collect()
    }

    /// The files and folders that hold keys: for models, servers and peers.
    pub fn credentials(&self) -> Vec<PathBuf> {
        let own = ["auth.json", "models.json", "mcp-auth.json", "mcp.json"].map(|name| self.agent.join(name));
        own.iter()
            .chain(&[self.project().join("mcp.json"), self.peer_keys(), self.places.home.join(".pi/coms-net")])
            .map(|path| real_path(path))
            .collect()
    }

    /// The files and folders that decide what pihost and its plugins may do.
    pub fn controls(&self) -> Vec<PathBuf> {
        let of_project = PROJECT_CONTROLS.map(|name| self.project().join(name));
        let linked_out = ["settings.json", "trust.json", "mcp.json", "pihost"].map(|name| self.agent.join(name));
        of_project
            .iter()
            .chain([&self.agent, &self.code_cache(), &self.skill_cache()])
            .chain(&linked_out)
            .map(|path| real_path(path))
            .collect()
    }

    /// The project's controls that have appeared while commands could run.
    pub fn arrivals(&self) -> Arrivals {
        Arrivals { notes: self.own().join("arrivals"), folder: self.project(), names: &PROJECT_CONTROLS }
    }

    /// What keeps commands from the controls.
    pub fn confinement(&self) -> Confinement {
        Confinement::new(self.places.clone(), self.controls(), self.arrivals())
    }
}
