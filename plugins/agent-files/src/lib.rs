//! Finds and reads agent files, and other Markdown with front matter.
//!
//! A [`Scan`] walks [`Folder`]s, leaves out those of an untrusted project, and collects what went wrong, so that one
//! broken file hides no other. [`Document`] splits a file into fields and a body, and [`Agent`] reads one as a persona
//! with a [`ToolLimit`].

mod agent;
mod limit;
pub mod persona;
mod scan;

pub use agent::{Agent, is_same_name, title};
pub use limit::{ToolLimit, is_mcp_tool, names_tool};
pub use pihost_front_matter::Document;
pub use scan::{File, Folder, Scan};
