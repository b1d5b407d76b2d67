//! Decides what the kernel is to keep from each command.
//!
//! A command's text cannot tell what its programs will open. So commands run in a mount namespace where each hidden
//! file is covered by one that cannot be opened, and pihost's own controls are read-only.

mod arrivals;
mod excludes;
mod masks;
mod tracked;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use arrivals::Arrivals;
pub(crate) use arrivals::Lookout;
use arrivals::Sighting;
use excludes::Excludes;
use masks::Masks;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::git::Repository;
use crate::limit::{Limits, WriteLimit, Writer};
use crate::paths::{Places, any_names, real_path};
use crate::policy::{AllWishes, Policies};

/// One command's view of the files.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cell {
    #[serde(with = "any_names")]
    pub hidden: Vec<PathBuf>,
    /// Those of them that git would try to add, and is told to pass over.
    #[serde(skip)]
    pub unstaged: Vec<PathBuf>,
    pub(crate) excludes: Option<Excludes>,
    pub(crate) read_only: Vec<PathBuf>,
    /// Folders that cannot be renamed, since that would carry what is in them out from under its rule.
    #[serde(with = "any_names")]
    pub(crate) pinned: Vec<PathBuf>,
    /// The project's controls that no mount covers.
    pub(crate) exposed: Vec<Sighting>,
    /// Where the helper notes them.
    #[serde(skip)]
    pub(crate) notes: Option<PathBuf>,
    /// With a sandbox, the only places that can be written. There is then no network either.
    pub(crate) write_roots: Option<Vec<PathBuf>>,
    pub(crate) limited: Option<Limited>,
    /// Hidden from other commands, but not from this one. Commands that agree on this share a helper.
    #[serde(skip)]
    pub(crate) revealed: Vec<PathBuf>,
    #[serde(skip)]
    pub(crate) is_read_only: bool,
}

/// The guards' limits on one command's writes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Limited {
    pub limits: Vec<Arc<WriteLimit>>,
    pub writer: Writer,
    /// Even those that do not exist yet, which no mount can cover.
    pub controls: Vec<PathBuf>,
    /// Sockets to hide from this command alone.
    pub ways_out: Vec<PathBuf>,
}

pub struct Confinement {
    pub policies: Policies,
    pub limits: Limits,
    pub arrivals: Arrivals,
    places: Places,
    controls: Vec<PathBuf>,
    write_roots: Option<Vec<PathBuf>>,
    masks: Mutex<Option<Masks>>,
}

impl Confinement {
    /// `controls` are the real paths that decide what pihost and its plugins may do.
    pub fn new(places: Places, controls: Vec<PathBuf>, arrivals: Arrivals) -> Self {
        let (policies, limits) = Default::default();
        Self { policies, limits, arrivals, places, controls, write_roots: None, masks: Mutex::new(None) }
    }

    /// Limits writes to the project and the temporary folder, and takes the network away.
    pub fn sandboxed(mut self) -> Self {
        let cwd = &self.places.cwd;
        self.write_roots = Some(vec![real_path(&cwd.join(std::env::temp_dir())), cwd.clone(), "/dev/shm".into()]);
        // What is written there runs later, outside the sandbox.
        self.controls.extend(["config", "hooks"].map(|name| real_path(&cwd.join(".git").join(name))));
        self
    }

    pub fn is_sandboxed(&self) -> bool {
        self.write_roots.is_some()
    }

    /// With no guard and no sandbox, nothing is confined.
    pub fn applies(&self) -> bool {
        self.is_sandboxed() || !self.policies.now().is_empty() || self.limits.any()
    }

    fn controls<'a>(&'a self, wishes: &'a AllWishes) -> impl Iterator<Item = &'a PathBuf> {
        // Somebody who works inside the agent folder still needs to write there; the files that matter are listed too.
        self.controls.iter().chain(wishes.rule_files()).filter(|control| !self.places.cwd.starts_with(control))
    }

    fn is_control(&self, real: &Path) -> bool {
        self.controls(&self.policies.now()).any(|control| real.starts_with(control))
    }

    /// Whether it is one of pihost's own controls, rather than a guard's rules.
    pub fn is_own_control(&self, real: &Path) -> bool {
        self.controls(&AllWishes::default()).any(|control| real.starts_with(control))
    }

    /// Why the model may not write `real`, if it may not.
    pub fn write_refusal(&self, real: &Path) -> Option<&'static str> {
        if self.write_roots.as_ref().is_some_and(|roots| !roots.iter().any(|root| real.starts_with(root))) {
            return Some("the sandbox allows writes only in the project and the temporary folder");
        }
        (self.applies() && self.is_control(real))
            .then_some("it controls what may be run, so only the user can change it")
    }

    /// The reason of a guard whose limit keeps the file tools from `real`, if there is one.
    pub fn beyond_limit(&self, real: &Path) -> Option<String> {
        let limits = self.limits.now();
        limits.iter().find(|limit| !limit.for_writer(Writer::FileTool).covers(real)).map(|limit| limit.reason.clone())
    }

    /// Holds `cell` to the guards' limits on writes, if there are any.
    pub fn limit(&self, cell: &mut Cell, writer: Writer) {
        let limits = self.limits.now();
        cell.limited = (!limits.is_empty()).then(|| Limited {
            ways_out: if limits.iter().any(|limit| limit.is_sealed) { ways_out() } else { Vec::new() },
            controls: self.controls(&self.policies.now()).cloned().collect(),
            limits,
            writer,
        });
    }

    /// Whether the next [`Self::cell`] is the first, and so has the whole project to walk.
    pub fn has_yet_to_search(&self) -> bool {
        self.applies() && self.masks.try_lock().is_some_and(|masks| masks.is_none())
    }

    /// The cell for a script. The first call walks the project.
    ///
    /// `commands` are all that the script runs, or none if that is not known. The user has revealed `approved` to it.
    pub fn cell(&self, commands: &[Vec<String>], approved: &[PathBuf]) -> Cell {
        let wishes = self.policies.now();
        let found = {
            let mut slot = self.masks.lock();
            let current = slot.take().filter(|masks| masks.is_for(&wishes));
            slot.insert(current.unwrap_or_else(|| Masks::new(wishes.clone(), &self.places))).refresh()
        };
        let is_exempt = wishes.exempt_for(commands);
        let is_revealed =
            |path: &PathBuf| approved.iter().any(|approved| path.starts_with(approved)) || is_exempt(path);
        let (revealed, mut hidden): (Vec<_>, Vec<_>) = found.masks.into_iter().partition(is_revealed);
        hidden.extend(self.is_sandboxed().then(ways_out).into_iter().flatten());

        let (write_roots, notes) = (self.write_roots.clone(), self.arrivals.make_room());
        let mut cell = Cell { hidden, revealed, pinned: found.folders, write_roots, notes, ..Cell::default() };
        self.controls(&wishes).for_each(|control| self.protect(control, &mut cell));
        cell.pinned.sort();
        cell.pinned.dedup();
        cell.exposed = self.arrivals.exposed(wishes.rule_files(), &cell.read_only);
        if commands.iter().any(|words| excludes::stages_files(words)) {
            self.keep_from_git(&mut cell);
        }
        cell
    }

    fn keep_from_git(&self, cell: &mut Cell) {
        let Some(repository) = Repository::of(&self.places.cwd) else { return };
        cell.unstaged = excludes::in_gits_way(&repository, &cell.hidden);
        cell.excludes = (!cell.unstaged.is_empty())
            .then(|| Excludes::new(&repository, &cell.unstaged, &self.places, &self.policies));
    }

    /// Tightens `cell` so that only the temporary folder can be written. There is then no network either.
    pub fn make_read_only(&self, cell: &mut Cell) {
        let (Places { cwd, home }, temporary) = (&self.places, real_path(&std::env::temp_dir()));
        // Either may lie within the temporary folder.
        cell.read_only.extend([cwd, home].into_iter().filter(|folder| folder.starts_with(&temporary)).cloned());
        cell.write_roots =
            Some([temporary, "/dev/shm".into()].into_iter().filter(|root| !root.starts_with(cwd)).collect());
        cell.hidden.extend(ways_out());
        cell.is_read_only = true;
        // It can stage nothing in any case.
        (cell.unstaged, cell.excludes) = Default::default();
    }

    fn protect(&self, control: &Path, cell: &mut Cell) {
        let Places { cwd, home } = &self.places;
        // Only a hidden folder is taken to be ours. Pinning any other would break hard links into it.
        let folder = control.parent().filter(|folder| [".pi", ".git"].iter().any(|name| folder.ends_with(name)));
        match folder {
            _ if control.exists() => {
                cell.read_only.push(control.into());
                cell.pinned.extend(folder.map(Into::into));
            }
            // A file that is not there cannot be covered, but outside the project its folder can.
            Some(folder)
                if folder.starts_with(home)
                    && !cwd.starts_with(folder)
                    && (!folder.starts_with(cwd) || cwd == home)
                    && fs::create_dir_all(folder).is_ok() =>
            {
                cell.read_only.push(folder.into());
            }
            _ => {}
        }
    }
}

/// Sockets whose servers would run a command outside the sandbox, or lend it the user's keys.
fn ways_out() -> Vec<PathBuf> {
    let variable = |name| std::env::var(name).ok();
    let tmux =
        format!("{}/tmux-{}", variable("TMUX_TMPDIR").as_deref().unwrap_or("/tmp"), rustix::process::getuid().as_raw());
    let docker = variable("DOCKER_HOST").and_then(|host| Some(host.strip_prefix("unix://")?.to_owned()));
    let usual = ["/run/docker.sock", "/run/podman", "/run/dbus", "/run/systemd/private"].map(String::from);
    let peers = variable("PI_COMS_DIR").or_else(|| Some(variable("HOME")? + "/.pi/coms")).map(|root| root + "/sockets");
    let named =
        [peers, variable("SSH_AUTH_SOCK"), variable("XDG_RUNTIME_DIR"), docker, Some(tmux)].into_iter().flatten();
    named.chain(usual).filter_map(|path| Path::new(&path).canonicalize().ok()).collect()
}
