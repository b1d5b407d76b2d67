//! The plugin's surroundings, flags and log.

use crate::Result;
use crate::raw::runtime as host;
pub use crate::raw::runtime::{Mode, Surroundings, about, flag, random};
pub use crate::raw::types::Level;

/// Whether a boolean flag in the manifest is set.
pub fn flag_is_set(name: &str) -> bool {
    flag(name).is_some_and(|value| value == "true")
}

/// Whether pihost is on a terminal, the only place where overlays, headers and footers are seen.
pub fn has_terminal() -> bool {
    about().mode == Mode::Tui
}

/// An environment variable. Needs `environment` for that name.
pub fn variable(name: &str) -> Result<Option<String>> {
    Ok(host::variable(name)?)
}

/// Adds a line to the plugin's log, which `/plugins` shows. `println!` goes nowhere in a plugin.
pub fn log(level: Level, text: impl AsRef<str>) {
    host::log(level, text.as_ref());
}
