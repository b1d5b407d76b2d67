//! The agent: a loop that asks a model, runs its tool calls, and asks again.
//!
//! An [`Agent`] takes prompts and emits one stream of [`Event`]s. Plugins reach into it through the [`Hooks`] trait,
//! add to it through [`Offers`], and describe what to show through the [`Screen`]. It knows neither how plugins run
//! nor how anything is drawn.

mod agent;
mod calls;
mod child;
mod compaction;
mod configuration;
mod event;
mod export;
mod family;
mod file_change;
mod hooks;
mod input;
mod models;
mod offers;
mod prompt;
mod recording;
mod reveal;
mod run;
pub mod screen;
mod sessions;
mod setup;
mod summary;
pub mod text;
mod tool;
mod tools;
mod turn;
mod validate;
pub mod view;
mod workspace;

pub use agent::{Agent, Hold};
pub use child::{Brief, Report, Running, Standing};
pub use configuration::{Configuration, Overrides};
pub use event::{Event, Level, Outcome, Rendering};
pub use export::export;
pub use family::Member;
pub use file_change::FileChange;
pub use hooks::{CallToJudge, Hook, Hooks, Question, Refusal, Verdict};
pub use input::{Delivery, Disposition, slash_command};
pub use offers::{
    BUILT_IN_COMMANDS, Command, Completer, Offers, Suggestion, Ticket, ToolChoice, ToolLimit, ToolSelection, Trigger,
};
pub use recording::Turn;
pub use screen::{Audience, Screen};
pub use sessions::{Kept, SessionChange, Statistics};
pub use setup::Setup;
pub use tool::{CallContext, Concurrency, Tool, ToolEntry, ToolOutput};
pub use tools::{describe_call, is_built_in_tool, load_image};
pub use workspace::{Workspace, own_path};
