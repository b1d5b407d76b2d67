//! The plugin's surroundings, flags and log.

use crate::raw::runtime as host;
pub use crate::raw::runtime::{Mode, Surroundings, about, flag, random};
pub use crate::raw::types::Level;
use crate::{Result, events};

/// Whether a boolean flag in the manifest is set.
pub fn flag_is_set(name: &str) -> bool {
    flag(name).is_some_and(|value| value == "true")
}

/// Whether pihost is on a terminal, the only place where overlays, headers and footers are seen.
pub fn has_terminal() -> bool {
    about().mode == Mode::Tui
}

/// The name of the child agent whose tool call this handler is running or judging. `None` for the main agent, and in
/// a [spawned](crate::task::spawn) task.
pub fn caller() -> Option<String> {
    host::caller(events::current_request()?)
}

/// A folder that holds pihost's manual, its WIT and its examples, for the model's file tools to read.
pub fn manual() -> Result<String> {
    Ok(host::manual()?)
}

/// An environment variable. Needs `environment` for that name.
pub fn variable(name: &str) -> Result<Option<String>> {
    Ok(host::variable(name)?)
}

/// Adds a line to the plugin's log, which `/plugins` shows. `println!` goes nowhere in a plugin.
pub fn log(level: Level, text: impl AsRef<str>) {
    host::log(level, text.as_ref());
}
