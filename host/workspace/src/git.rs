//! Where a git repository keeps its parts. It is read from the files, which spares starting git.

mod index;

use std::fs;
use std::path::{Path, PathBuf};

pub use index::{Index, IndexEntry, hex};
use serde::{Deserialize, Serialize};

use crate::paths::real_path;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Repository {
    /// The working tree.
    pub root: PathBuf,
    /// Holds its `HEAD` and its index. In a linked worktree, that is outside `root`.
    pub git_dir: PathBuf,
    /// Holds the objects, the branches and the configuration, which all worktrees share.
    pub common_dir: PathBuf,
}

impl Repository {
    /// The one that `path` lies in.
    pub fn of(path: &Path) -> Option<Self> {
        let root = path.ancestors().find(|folder| folder.join(".git").exists())?;
        let follow = |folder: &Path, file: &str, prefix: &str| {
            let text = fs::read_to_string(folder.join(file)).ok()?;
            Some(real_path(&folder.join(text.strip_prefix(prefix)?.trim())))
        };
        let git_dir = follow(root, ".git", "gitdir:").unwrap_or_else(|| real_path(&root.join(".git")));
        let common_dir = follow(&git_dir, "commondir", "").unwrap_or_else(|| git_dir.clone());
        Some(Self { root: root.into(), git_dir, common_dir })
    }

    /// The checkout that holds the common folder. A bare repository has none.
    pub(crate) fn main_checkout(&self) -> Option<&Path> {
        self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git"))
    }
}
