//! The rules and verdicts that the bundled guards share.
//!
//! A [`Rulebook`] adds up the built-in rules and those of the user and the project, and judges the effects that the
//! host found in a call. [`start`] makes a damage-control plugin of it.

mod confinement;
mod defaults;
mod file;
pub mod foreign;
mod judge;
pub mod line;
pub mod paths;
mod plugin;
pub mod regex;
mod report;
mod rule;
mod rulebook;
pub mod shape;
pub mod spellings;
mod sql;
pub mod wildcard;
pub mod yaml;

pub use plugin::start;
pub use rule::{Severity, Source};
pub use rulebook::{Finding, Rulebook};
