//! Finds the files to mask. The project is walked once; after that only what has changed is looked at.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::tracked::Tracked;
use crate::git::Repository;
use crate::paths::{Places, real_path};
use crate::policy::{AllWishes, WILDCARDS};
use crate::watch::{Interest, Watcher};

/// Dependencies and build output: most of a project's files, and none of its secrets.
const SKIPPED: [&str; 10] =
    [".git", "node_modules", "target", ".venv", "venv", "__pycache__", ".tox", ".next", ".gradle", ".cache"];
/// The walk goes breadth first, so what it leaves out is the deepest.
const MAX_WALKED_ENTRIES: usize = 1_000_000;
/// A hidden folder with more entries than this is masked as a whole, exceptions and all.
const MAX_FILES_MASKED_SINGLY: usize = 64;

#[derive(Default)]
pub(super) struct Found {
    pub masks: Vec<PathBuf>,
    /// Hidden folders whose files are masked one by one.
    pub folders: Vec<PathBuf>,
}

pub(super) struct Masks {
    wishes: Arc<AllWishes>,
    /// The project's repository, or else its folder.
    root: PathBuf,
    /// Folders outside it whose own entries count: those above it, the home folder, and any that a pattern names.
    surroundings: Vec<PathBuf>,
    /// What patterns name outright. It may not exist yet.
    literal: Vec<PathBuf>,
    /// What the walk found that a pattern matches.
    matched: BTreeSet<PathBuf>,
    watcher: Watcher,
    /// Folders that could not be watched, with their times.
    unwatched: HashMap<PathBuf, Option<SystemTime>>,
    tracked: Tracked,
}

fn modified(folder: &Path) -> Option<SystemTime> {
    folder.metadata().and_then(|metadata| metadata.modified()).ok()
}

impl Masks {
    pub fn new(wishes: Arc<AllWishes>, Places { cwd, home }: &Places) -> Self {
        let root = Repository::root_of(cwd).filter(|root| !home.starts_with(root)).unwrap_or(cwd).to_owned();
        let (mut literal, mut surroundings) =
            (Vec::new(), Vec::from_iter(root.ancestors().skip(1).chain([&**home]).map(PathBuf::from)));
        for pattern in wishes.hidden_patterns() {
            match pattern.find(WILDCARDS) {
                None => literal.push(pattern.into()),
                Some(at) => surroundings.extend(pattern[..at].rsplit_once('/').map(|(folder, _)| folder.into())),
            }
        }
        surroundings.retain(|folder| folder.is_absolute() && !folder.starts_with("/proc"));
        surroundings.sort();
        surroundings.dedup();
        let (matched, unwatched, tracked) = Default::default();
        let mut masks = Self {
            wishes,
            root,
            surroundings,
            literal,
            matched,
            watcher: Watcher::new(Interest::NewEntries),
            unwatched,
            tracked,
        };
        masks.walk_everything();
        masks
    }

    pub fn is_for(&self, wishes: &Arc<AllWishes>) -> bool {
        Arc::ptr_eq(&self.wishes, wishes)
    }

    fn walk_everything(&mut self) {
        if self.wishes.hidden_patterns().next().is_some() {
            self.walk([self.root.clone()].into_iter().chain(self.surroundings.clone()).collect());
        }
    }

    fn walk(&mut self, mut folders: VecDeque<PathBuf>) {
        let mut entries = 0;
        while let Some(folder) = folders.pop_front().filter(|_| entries < MAX_WALKED_ENTRIES) {
            // Watching comes first, so that nothing can appear unseen in between.
            if !self.watcher.watch(&folder) {
                self.unwatched.insert(folder.clone(), modified(&folder));
            }
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                entries += 1;
                folders.extend(self.consider(entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir())));
            }
        }
    }

    /// Gives the path back if it is a folder to walk.
    fn consider(&mut self, path: PathBuf, is_folder: bool) -> Option<PathBuf> {
        if self.wishes.names(&path) {
            self.matched.insert(path);
            return None;
        }
        let is_walked = is_folder && path.starts_with(&self.root) && !SKIPPED.iter().any(|name| path.ends_with(name));
        (is_walked && !path.starts_with("/proc") && !path.starts_with("/sys") && !self.unwatched.contains_key(&path))
            .then_some(path)
    }

    pub fn refresh(&mut self) -> Found {
        let mut changed: VecDeque<_> =
            self.unwatched.extract_if(|folder, time| modified(folder) != *time).map(|(folder, _)| folder).collect();
        match self.watcher.news() {
            Some(paths) => {
                for (metadata, path) in paths.into_iter().filter_map(|path| Some((path.symlink_metadata().ok()?, path)))
                {
                    changed.extend(self.consider(path, metadata.is_dir()));
                }
            }
            None => self.walk_everything(),
        }
        self.walk(changed);

        self.matched.retain(|path| path.symlink_metadata().is_ok());
        let mut found = Found::default();
        self.matched.iter().chain(&self.literal).for_each(|path| self.expand(path, &mut found));
        found.masks.sort();
        found.masks.dedup();
        self.tracked.keep_untracked(&mut found.masks, &self.root);
        // A pinned folder cannot be removed, so git must have no business with it.
        self.tracked.keep_untracked(&mut found.folders, &self.root);
        found
    }

    /// Adds the real files that `named` stands for: itself, its link's target, or what is in it.
    fn expand(&self, named: &Path, found: &mut Found) {
        let (mut pending, mut files, mut budget) = (vec![named.to_owned()], Vec::new(), MAX_FILES_MASKED_SINGLY);
        while let Some(path) = pending.pop() {
            match path.metadata() {
                Ok(metadata) if metadata.is_dir() => {
                    let inside: Vec<_> = fs::read_dir(&path).into_iter().flatten().flatten().take(budget + 1).collect();
                    let Some(left) = budget.checked_sub(inside.len()) else {
                        // A virtual environment may be called `.env`, and then its contents are excepted.
                        let is_all_hidden = fs::read_dir(named)
                            .into_iter()
                            .flatten()
                            .flatten()
                            .all(|entry| self.wishes.hider(&entry.path()).is_some());
                        found.masks.extend(if is_all_hidden { vec![real_path(named)] } else { files });
                        return;
                    };
                    budget = left;
                    pending.extend(inside.iter().map(fs::DirEntry::path));
                    // Files are taken before folders, so that a folder too large to list hides none of its neighbours.
                    pending.sort_by_key(|path| !path.is_dir());
                }
                Ok(metadata) if metadata.is_file() && self.wishes.hider(&path).is_some() => {
                    files.push(real_path(&path))
                }
                _ => {}
            }
        }
        found.folders.extend((!files.is_empty() && named.is_dir()).then(|| real_path(named)));
        found.masks.extend(files);
    }
}
