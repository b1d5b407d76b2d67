//! A git repository. What can be is read from its files, which spares starting git.

mod index;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use index::{Index, IndexEntry, hex};
use serde::{Deserialize, Serialize};

use crate::paths::real_path;

const PATHS_PER_QUESTION: usize = 500;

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
        let root = Self::root_of(path)?;
        let follow = |folder: &Path, file: &str, prefix: &str| {
            let text = fs::read_to_string(folder.join(file)).ok()?;
            Some(real_path(&folder.join(text.strip_prefix(prefix)?.trim())))
        };
        let git_dir = follow(root, ".git", "gitdir:").unwrap_or_else(|| real_path(&root.join(".git")));
        let common_dir = follow(&git_dir, "commondir", "").unwrap_or_else(|| git_dir.clone());
        Some(Self { root: root.into(), git_dir, common_dir })
    }

    /// The top of the working tree that `path` lies in.
    pub fn root_of(path: &Path) -> Option<&Path> {
        path.ancestors().find(|folder| folder.join(".git").exists())
    }

    /// The files at or beneath `paths` that `git ls-files` lists with these options.
    pub(crate) fn list_files(&self, options: &[&str], paths: &[&PathBuf]) -> Vec<PathBuf> {
        let words = || ["--literal-pathspecs", "ls-files", "-z"].iter().chain(options).chain(&["--"]).map(OsStr::new);
        let ask = |some: &[&PathBuf]| self.ask(words().chain(some.iter().map(|path| path.as_os_str())));
        paths.chunks(PATHS_PER_QUESTION).flat_map(ask).collect()
    }

    /// The paths that git prints with `-z`, or none where it cannot say.
    pub(crate) fn ask(&self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<PathBuf> {
        let mut git = Command::new("git");
        // The repository's configuration could name a monitor to run, and this git is not confined.
        git.args(["-c", "core.fsmonitor=false"]).args(words).current_dir(&self.root).stdin(Stdio::null());
        let listed = git.output().map(|output| output.stdout).unwrap_or_default();
        let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        names.map(|name| self.root.join(OsStr::from_bytes(name))).collect()
    }

    /// The checkout that holds the common folder. A bare repository has none.
    pub(crate) fn main_checkout(&self) -> Option<&Path> {
        self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git"))
    }
}

/// The branch checked out at `folder`, or "detached".
pub fn git_branch(folder: &Path) -> Option<String> {
    let head = fs::read_to_string(Repository::of(folder)?.git_dir.join("HEAD")).ok()?;
    Some(head.trim().strip_prefix("ref: refs/heads/").unwrap_or("detached").to_owned())
}
