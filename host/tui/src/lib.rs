//! The terminal front end.
//!
//! [`run`] reads the agent's events and the user's keys, and draws a frame when either has changed something. A frame
//! lays out only what is on the screen, and calls no plugin. While nothing happens, nothing runs.

mod app;
mod cells;
mod commands;
mod completion;
mod dialog;
mod draw;
mod editor;
mod footer;
mod input;
mod keys;
mod markdown;
mod paint;
mod prose;
mod terminal;
mod transcript;
mod views;
mod wrap;

pub use app::run;
pub use terminal::Terminal;
pub use views::plain_text;

mod login;
pub use login::take_key;

pub struct Prompt {
    pub text: String,
    pub images: Vec<pihost_model::Block>,
}

#[derive(Default)]
pub struct Start {
    pub prompts: Vec<Prompt>,
    pub mode: Option<pihost_config::TuiMode>,
    pub theme: Option<String>,
    pub usual_theme: Option<String>,
    pub title: Option<String>,
    pub picks_session: bool,
    pub is_verbose: bool,
}

pub fn check_keybindings(_: &pihost_config::Dirs) -> anyhow::Result<()> {
    Ok(())
}
