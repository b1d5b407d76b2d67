//! Records the files that a turn changes, and puts them back.
//!
//! A [`Recorder`] is told before and after each tool call. Where the call names its files, it looks at those alone.
//! Otherwise it compares the whole working tree with its picture of it. A file that git's index vouches for is noted by
//! its object id, and any other is copied to the [`Store`], which also has a journal of each turn's changes.
//! [`Recorder::restore`] plays one backwards or forwards. Nothing is ever written to the repository's git folder.

mod copier;
mod ignores;
mod listing;
mod merge;
mod moves;
mod objects;
mod recorder;
mod restore;
mod store;
mod tree;
mod version;

pub use recorder::{Reach, Recorder};
pub use restore::{Effect, FileReport};
pub use store::Store;
pub use version::Direction;
