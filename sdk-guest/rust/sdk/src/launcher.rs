//! Starting pihost itself, while a subcommand runs. Needs `detached`.

use crate::raw::launcher as host;
pub use crate::raw::launcher::Trial;
use crate::{Error, Result, events};

/// Replaces this process, so it returns only if it fails. The subcommand's last `passed_on` arguments are added.
pub fn hand_over(arguments: &[String], passed_on: usize) -> Error {
    host::hand_over(arguments, passed_on.try_into().unwrap_or(u32::MAX)).into()
}

/// Opens a tmux window with a pihost for each list of arguments, and says where it is.
pub async fn open_panes(title: &str, panes: &[Vec<String>]) -> Result<String> {
    events::outcome(host::open_panes(title, panes)?, host::take_outcome).await
}

impl Trial {
    /// Runs it to its end. It is an error if that pihost fails.
    pub async fn run(&self) -> Result {
        events::outcome(host::run_trial(self)?, host::take_outcome).await.map(drop)
    }
}
