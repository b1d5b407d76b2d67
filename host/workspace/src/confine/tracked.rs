//! Which hidden files git tracks. Masking one of those would make `git add -A` fail, or commit it emptied.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use crate::git::Repository;

const PATHS_PER_QUESTION: usize = 500;

enum Standing {
    /// Final: otherwise adding a secret to the index would be a way to read it.
    Untracked,
    /// As of the index with this time.
    Tracked(Option<SystemTime>),
}

#[derive(Default)]
pub(super) struct Tracked(HashMap<PathBuf, Standing>);

pub(super) fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

fn index_time(repository: &Path) -> Option<SystemTime> {
    let folder = Repository::of(repository)?.git_dir;
    folder.join("index").metadata().or_else(|_| folder.metadata()).and_then(|index| index.modified()).ok()
}

impl Tracked {
    /// Keeps the paths that are safe to mask. Only those beneath `root` can be tracked.
    pub fn keep_untracked(&mut self, paths: &mut Vec<PathBuf>, root: &Path) {
        let mut unsure = BTreeMap::<&Path, Vec<&PathBuf>>::new();
        for path in paths.iter().filter(|path| !matches!(self.0.get(*path), Some(Standing::Untracked))) {
            let repository = repository_of(path).filter(|_| path.starts_with(root)).unwrap_or(Path::new(""));
            if !matches!(self.0.get(path), Some(Standing::Tracked(time)) if *time == index_time(repository)) {
                unsure.entry(repository).or_default().push(path);
            }
        }
        for (repository, asked) in unsure {
            let time = index_time(repository);
            let tracked: Vec<_> = asked.chunks(PATHS_PER_QUESTION).flat_map(|some| ask_git(repository, some)).collect();
            for path in asked {
                let is_tracked = tracked.iter().any(|file| file.starts_with(path));
                self.0.insert(path.clone(), if is_tracked { Standing::Tracked(time) } else { Standing::Untracked });
            }
        }
        paths.retain(|path| matches!(self.0.get(path), Some(Standing::Untracked)));
    }
}

/// Where git cannot say, nothing is tracked, and so everything is masked.
fn ask_git(repository: &Path, paths: &[&PathBuf]) -> Vec<PathBuf> {
    if repository.as_os_str().is_empty() {
        return Vec::new();
    }
    let mut git = Command::new("git");
    // The repository's configuration could name a monitor to run, and this git is not confined.
    git.args(["-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z", "--"])
        .args(paths)
        .current_dir(repository);
    let listed = git.stdin(Stdio::null()).output().map(|output| output.stdout).unwrap_or_default();
    listed
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| repository.join(OsStr::from_bytes(name)))
        .collect()
}
