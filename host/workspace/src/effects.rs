//! What a tool call would do. `wit/agent.wit` documents each field for guards.

use std::path::{Path, PathBuf};

use crate::paths::{lexical, real_path};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effects {
    pub commands: Vec<Command>,
    pub paths: Vec<Access>,
    pub doubts: Vec<Doubt>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub words: Vec<String>,
    pub input: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    List,
    Read,
    Write,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub action: Action,
    pub path: PathBuf,
    pub named: PathBuf,
    pub recursive: bool,
    pub exists: bool,
    pub is_directory: bool,
    pub command: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoubtKind {
    Syntax,
    Program,
    Script,
    Read,
    Write,
    Delete,
    RecursiveDelete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    pub kind: DoubtKind,
    pub text: String,
    pub command: Option<usize>,
}

impl Access {
    /// `path` is absolute.
    pub fn new(action: Action, path: &Path) -> Self {
        let through_link = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let real = match (path.parent(), path.file_name()) {
            // Deleting a link removes the link, unless a slash follows its name.
            (Some(folder), Some(name)) if action == Action::Delete && !through_link => real_path(folder).join(name),
            _ => real_path(path),
        };
        let metadata = real.symlink_metadata().ok();
        let (exists, is_directory) = (metadata.is_some(), metadata.is_some_and(|metadata| metadata.is_dir()));
        Self { action, path: real, named: lexical(path), recursive: false, exists, is_directory, command: None }
    }

    /// Whether it writes or deletes something other than a device or a descriptor, such as `/dev/null`.
    pub fn changes_a_file(&self) -> bool {
        let is_device = self.named.starts_with("/dev") && !self.named.starts_with("/dev/shm");
        matches!(self.action, Action::Write | Action::Delete) && !is_device
    }

    pub fn beneath(action: Action, path: &Path) -> Self {
        Self { recursive: true, ..Self::new(action, path) }
    }
}

impl From<Access> for Effects {
    fn from(access: Access) -> Self {
        Self { paths: vec![access], ..Self::default() }
    }
}
