//! Putting back the files that a turn changed. Needs `checkpoints`.

use crate::raw::checkpoints as host;
pub use crate::raw::checkpoints::{Direction, Effect, File, Options, Turn};
use crate::{Result, events};

/// Has the host record each turn's changes, for as long as the plugin runs.
pub fn keep(options: &Options) -> Result {
    Ok(host::keep(options)?)
}

/// The turns on the current branch that changed files, newest first.
pub fn turns() -> Result<Vec<Turn>> {
    Ok(host::turns()?)
}

/// What [`restore`] would do.
pub async fn preview(turn: &str, direction: Direction) -> Result<Vec<File>> {
    events::outcome(host::preview(turn, direction)?, host::take_files).await
}

/// Takes a turn's changes back, or makes them again. It fails while an agent is running.
pub async fn restore(turn: &str, direction: Direction) -> Result<Vec<File>> {
    events::outcome(host::restore(turn, direction)?, host::take_files).await
}
