//! Which hidden files git tracks. Masking one of those would make `git add -A` fail, or commit it emptied.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::git::Repository;

#[derive(PartialEq)]
enum Standing {
    /// Final: otherwise adding a secret to the index would be a way to read it.
    Untracked,
    /// As of the index with this time.
    Tracked(Option<SystemTime>),
}

#[derive(Default)]
pub(super) struct Tracked(HashMap<PathBuf, Standing>);

fn index_time(Repository { git_dir, .. }: &Repository) -> Option<SystemTime> {
    git_dir.join("index").metadata().or_else(|_| git_dir.metadata()).and_then(|index| index.modified()).ok()
}

impl Tracked {
    /// Keeps the paths that are safe to mask. Only those beneath `root` can be tracked.
    pub fn keep_untracked(&mut self, paths: &mut Vec<PathBuf>, root: &Path) {
        let mut unsure = BTreeMap::<Option<&Path>, Vec<&PathBuf>>::new();
        for path in paths.iter().filter(|path| !self.is_untracked(path)) {
            unsure.entry(Repository::root_of(path).filter(|_| path.starts_with(root))).or_default().push(path);
        }
        for (top, mut asked) in unsure {
            let repository = top.and_then(Repository::of);
            let time = repository.as_ref().and_then(index_time);
            asked.retain(|path| repository.is_none() || self.0.get(*path) != Some(&Standing::Tracked(time)));
            // Where git cannot say, nothing is tracked, and so everything is masked.
            let tracked = repository.map(|repository| repository.list_files(&[], &asked)).unwrap_or_default();
            for path in asked {
                let is_tracked = tracked.iter().any(|file| file.starts_with(path));
                self.0.insert(path.clone(), if is_tracked { Standing::Tracked(time) } else { Standing::Untracked });
            }
        }
        paths.retain(|path| self.is_untracked(path));
    }

    fn is_untracked(&self, path: &Path) -> bool {
        self.0.get(path) == Some(&Standing::Untracked)
    }
}
