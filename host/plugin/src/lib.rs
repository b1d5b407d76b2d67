//! Runs plugins: WebAssembly components that can do only what the user has granted.
//!
//! A [`Package`] is a component with its [`Manifest`]. [`Plugins`] asks for consent, starts each package as a task
//! with a mailbox, and answers the agent's hooks by writing to them. Each interface in `wit/` has one module under
//! `imports`, which checks its capability at every call.

mod admit;
mod bindings;
mod choice;
mod component;
mod condition;
mod consent;
pub mod detached;
mod engine;
mod hooks;
mod imports;
mod instance;
mod library;
mod log;
mod manage;
mod manifest;
mod package;
mod plugin;
mod plugins;
mod request;
mod signed;

pub use choice::Asked;
pub use component::finish_component;
pub use consent::{Grants, describe_capabilities};
pub use engine::precompile;
pub use library::{Bundled, Library, Stock};
pub use manifest::{Flag, FlagType, Manifest};
pub use package::Package;
pub use plugins::{Mode, Options, Peering, Plugins};
pub use signed::Signed;
