//! The user's and the project's configuration, in Pi's folders and formats.
//!
//! Reading creates nothing. A broken file is an error that names its line, and is never overwritten.

mod context;
mod dirs;
mod display;
pub mod front_matter;
mod json;
mod keys;
mod packages;
mod resources;
mod settings;
mod template;
mod theme;
mod trust;

pub use context::{ContextFile, context_files};
pub use dirs::Dirs;
pub use display::{DoubleEscape, ExitOutput, Scrollbar, TerminalSettings, TreeFilter, TuiMode};
pub use json::{Lock, plain_text, read_json, read_jsonc, read_text, update_json};
pub use keys::{auth_file, load_registry, remove_key, save_key};
pub use resources::{Resources, Search, Skill, Source, Wanted};
pub use settings::{QueueMode, Reveal, Settings};
pub use template::Template;
pub use theme::{Color, Theme};
pub use trust::{Trust, arrival_notice, project_trust, remember_trust};
