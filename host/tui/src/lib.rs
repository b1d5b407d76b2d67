//! The terminal front end.
//!
//! [`run`] reads the agent's events and the user's keys, and draws a frame when either has changed something. A frame
//! lays out only what is on the screen, and calls no plugin. While nothing happens, nothing runs.

mod app;
mod appearance;
mod bindings;
mod commands;
mod completion;
mod dialog;
mod draw;
mod editor;
mod events;
mod footer;
mod fuzzy;
mod history;
mod input;
mod login;
mod outside;
mod overlay;
mod picker;
mod prompt;
mod terminal;
mod text;
mod timing;
mod transcript;
mod views;
mod visit;

pub use app::run;
pub use bindings::check_keybindings;
pub use login::{Asker, take_key};
pub use outside::HAS_LENT_TERMINAL;
use pihost_config::TuiMode;
pub use prompt::Prompt;
pub use terminal::Terminal;
pub use views::plain_text;

/// What the command line asks of the terminal.
#[derive(Default)]
pub struct Start {
    /// Sent first, in order.
    pub prompts: Vec<Prompt>,
    /// These two beat the settings.
    pub mode: Option<TuiMode>,
    pub theme: Option<String>,
    /// For a user whose settings name none.
    pub usual_theme: Option<String>,
    pub title: Option<String>,
    pub picks_session: bool,
    pub is_verbose: bool,
}
