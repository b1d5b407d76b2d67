//! Files and processes.
//!
//! [`Places`] turns what a model or plugin wrote into real paths. [`shell::analyze`] describes a script without
//! running it, as the [`Effects`] that guards judge. A [`Spawner`] starts commands, and ends them all with pihost.
//! [`Confinement`] decides what the kernel keeps from them.

mod confine;
pub mod diff;
mod effects;
mod files;
pub mod git;
mod limit;
mod paths;
mod policy;
pub mod shell;
pub mod spawn;
pub mod watch;

pub use confine::{Arrivals, Cell, Confinement};
pub use effects::{Access, Action, Command, Doubt, DoubtKind, Effects};
pub use files::{open_regular, private_folder, read_regular, try_lock, write_in_place};
pub use git::{git_branch, hex};
pub use limit::{LimitRequest, Limits, WriteLimit, Writer};
pub use paths::{Places, lexical, real_path};
pub use policy::{Exemption, Patterns, Policies, Policy, Wishes};
pub use spawn::{Launch, Process, Spawner};
