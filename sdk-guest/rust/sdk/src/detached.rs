//! Agents that are processes of their own, and outlive this one. Needs `detached`, which amounts to running commands.
//!
//! Each runs the plugin that started it, where [`own_id`] tells the two apart.
//!
//! ```no_run
//! use pihost_sdk::detached::{self, Brief};
//!
//! # async fn example() -> pihost_sdk::Result {
//! detached::write_note("night-shift", "Update the changelog")?;
//! Brief { id: "night-shift".into(), folder: None, arguments: Vec::new() }.start().await?;
//! # Ok(())
//! # }
//! ```

use crate::Result;
use crate::events::{self, Handle};
pub use crate::raw::detached::{Agent, Brief, Question, own_id};
use crate::raw::{detached as host, runtime};

async fn outcome(handle: Handle) -> Result<String> {
    events::outcome(handle, host::take_outcome).await
}

impl Brief {
    /// Returns once its plugins are running.
    pub async fn start(&self) -> Result {
        outcome(host::start(self)?).await.map(drop)
    }
}

/// The guards that an agent would get. It is an error if none could start now.
pub fn guards() -> Result<Vec<String>> {
    Ok(host::guards()?)
}

/// Finds a model and fetches its key. `None` means the session's. Gives `provider/id`, with `:level` if it has one.
pub async fn check_model(pattern: Option<&str>) -> Result<String> {
    outcome(host::check_model(pattern)?).await
}

/// Returns once it has gone. One that has ended already is no error.
pub async fn stop(id: &str) -> Result {
    outcome(host::stop(id)?).await.map(drop)
}

/// Has the host put the agent's question to the user. Gives whether they answered it.
pub async fn present(id: &str) -> Result<bool> {
    outcome(host::present(id)?).await.map(|outcome| !outcome.is_empty())
}

/// This plugin's live agents in this project, whichever pihost started them.
pub fn running() -> Result<Vec<Agent>> {
    Ok(host::running()?)
}

/// The end of what an agent has printed.
pub fn last_output(id: &str) -> Result<String> {
    Ok(host::last_output(id)?)
}

/// Replaces a note, which the plugin shares with its agents and the model cannot write.
pub fn write_note(name: &str, text: &str) -> Result {
    Ok(host::write_note(name, Some(text))?)
}

/// Removes a note, if there is one.
pub fn remove_note(name: &str) -> Result {
    Ok(host::write_note(name, None)?)
}

/// `None` if there is no such note.
pub fn read_note(name: &str) -> Result<Option<String>> {
    Ok(host::read_note(name)?)
}

/// Their names, sorted.
pub fn notes() -> Result<Vec<String>> {
    Ok(host::notes()?)
}

/// Held until it is dropped, or this process ends in any way.
#[must_use = "dropping a lock releases it"]
pub struct Lock(Handle);

/// `None` if it is held already, here or by another pihost.
pub fn lock(name: &str) -> Result<Option<Lock>> {
    Ok(host::lock(name)?.map(Lock))
}

impl Drop for Lock {
    fn drop(&mut self) {
        runtime::cancel(self.0);
    }
}
