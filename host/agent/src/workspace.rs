//! The machine, as tools and plugins meet it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use pihost_config::Dirs;
use pihost_workspace::{Confinement, Effects, Spawner, shell};

#[derive(Clone)]
pub struct Workspace {
    /// For a child agent, `places.cwd` may be a folder within the project.
    pub dirs: Dirs,
    /// As the user had it at the start. [`Self::is_trusted`] says whether that still holds.
    pub began_trusted: bool,
    /// The controls that had already appeared then, which that trust covers.
    accepted: Vec<PathBuf>,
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
            confinement: dirs.confinement().into(),
            spawner: Spawner::new(withheld).into(),
            accepted: dirs.arrivals().unconfirmed(),
            began_trusted: trusted,
            dirs,
            is_read_only: false,
            file_changes: Arc::default(),
        }
    }

    /// Whether the project's own configuration may be read now.
    pub fn is_trusted(&self) -> bool {
        self.began_trusted && self.new_arrivals().is_empty()
    }

    /// The project's controls that a command may have written since the start.
    pub(crate) fn new_arrivals(&self) -> Vec<PathBuf> {
        let mut arrived = self.confinement.arrivals.unconfirmed();
        arrived.retain(|file| !self.accepted.contains(file));
        arrived
    }

    /// See [`Confinement::sandboxed`].
    pub fn sandboxed(self) -> Self {
        Self { confinement: self.dirs.confinement().sandboxed().into(), ..self }
    }
}
