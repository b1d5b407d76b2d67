//! Detached agents: pihost processes that outlive the one that starts them.
//!
//! The starter hands a [`Snapshot`] to the new process over a socket, so that it is never on disk or on a command line.
//! After that the two share only a [`Desk`], a folder that the model cannot write.

pub(crate) mod arguments;
mod desk;
pub(crate) mod panes;
pub(crate) mod process;
mod snapshot;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

pub use desk::{Desk, Question, Record};
use pihost_config::Dirs;
pub(crate) use snapshot::Rules;
pub use snapshot::Snapshot;

/// With this as its first argument, pihost reads a [`Snapshot`] from standard input. The second is the agent's id.
pub const DETACHED_FLAG: &str = "--internal-detached";

/// What this process was started with, as far as those that it starts need to know.
#[derive(Clone, Default)]
pub struct Lineage {
    /// Present if this process is itself a detached agent.
    pub snapshot: Option<Arc<Snapshot>>,
    /// The user's flags that hold for detached agents too.
    pub flags: Vec<String>,
    /// The provider that `--api-key` is for, and the key.
    pub api_key: Option<(String, String)>,
    /// The value of `--script`.
    pub script: Option<PathBuf>,
    /// How many words of the command line are a subcommand and its arguments.
    pub subcommand_words: usize,
}

impl Lineage {
    /// The folders that configuration comes from, which for a detached agent are not those that it works in.
    pub(crate) fn project(&self, own: &Dirs) -> Dirs {
        let mut dirs = own.clone();
        self.snapshot.iter().for_each(|snapshot| dirs.places.cwd.clone_from(&snapshot.project));
        dirs
    }
}

/// This very binary. On Linux that holds even after an upgrade has replaced its file.
fn own_binary() -> Command {
    let mut command =
        Command::new(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { pihost_agent::own_path() });
    command.arg0("pihost");
    command
}
