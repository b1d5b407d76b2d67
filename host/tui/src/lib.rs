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
