//! Finds a named agent, runs it as a child, and shows its progress.
//!
//! A [`Roster`] holds the user's agent files over the bundled ones. [`brief`] turns one into a child's brief, and
//! [`run`] follows that child as a [`Run`], which [`views`] draws and [`Memory`] keeps in the session. [`Lineups`] are
//! the named teams or chains of a YAML file.
//!
//! A plugin needs `agents`, and for a roster `files.read` of `agents/**`, `.pi/agents/**`,
//! `.claude/agents/**`, `~/.pi/agent/agents/**` and `~/.claude/agents/**`.

mod brief;
mod chain;
mod lineups;
mod memory;
mod parent;
mod roster;
mod run;
pub mod text;
pub mod thinking;
pub mod views;

pub use agent_files::{Agent, title};
pub use brief::{READING_TOOLS, brief};
pub use chain::{chain_outcome, run_chain};
pub use lineups::{Lineup, Lineups};
pub use memory::Memory;
pub use parent::{catalogue, instruct};
pub use roster::{Roster, Scope, Unlisted};
pub use run::{Run, Started, Status, run};
