//! A picture of the working tree, and what has changed in it since it was last brought up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use pihost_workspace::watch::{Interest, Watcher};

use crate::listing::{Entry, Look, find};
use crate::store::Store;
use crate::version::{Change, Content, Omission, Version};

const MAX_ENTRIES: usize = 1_000_000;
/// Fewer files or folders than this are quickly looked at again, and not worth watching.
const FEW: usize = 500;
const FOLDERS_PER_THREAD: usize = 16;
const MAX_THREADS: usize = 8;

pub(crate) struct Tree {
    /// By path. Comparing those as bytes is several times quicker than part by part.
    folders: BTreeMap<OsString, Vec<Entry>>,
    entry_count: usize,
    watcher: Option<Mutex<Watcher>>,
    /// Those that must be listed every time.
    unwatched: BTreeSet<PathBuf>,
}

/// What a look at a folder found. One that could not be listed keeps its old entries.
struct Visit {
    folder: PathBuf,
    is_watched: bool,
    entries: Option<Vec<Entry>>,
}

impl Tree {
    pub fn new(root: &Path, look: &Look) -> Result<Self> {
        let watcher = (look.index().count() >= FEW).then(|| Watcher::new(Interest::EveryChange).into());
        let folders = BTreeMap::from([(root.into(), Vec::new())]);
        let mut tree = Self { folders, entry_count: 0, watcher, unwatched: BTreeSet::new() };
        tree.walk(vec![root.into()], look, None)?;
        Ok(tree)
    }

    /// Whether [`Self::refresh`] can be afforded around every call.
    pub fn is_quick(&self) -> bool {
        self.unwatched.len() < FEW
    }

    /// Makes its copies the last to be swept. False if one has gone, or could not be made and is worth another try.
    pub fn renew_copies(&self, store: &Store) -> bool {
        self.folders.values().flatten().filter_map(|entry| entry.version?.content()).all(|content| match content {
            Content::Stored(digest) => store.renew(digest),
            Content::Unsaved { why, .. } => !matches!(why, Omission::TooMany | Omission::Unreadable),
            Content::Git { .. } => true,
        })
    }

    pub fn follows(&self, path: &Path) -> bool {
        let entry = || find(self.folders.get(path.parent()?.as_os_str())?, path.file_name()?);
        entry().is_some_and(|entry| entry.version.is_some())
    }

    pub fn refresh(&mut self, look: &Look) -> Result<Vec<Change>> {
        let mut stale = self.unwatched.clone();
        match self.watcher.as_mut().map_or(Some(Vec::new()), |watcher| watcher.get_mut().news()) {
            // A folder that has been replaced brings no news of what is in it.
            Some(paths) => stale.extend(BTreeSet::from_iter(paths).iter().flat_map(|path| {
                self.folders_from(path).into_iter().chain(path.parent().map(Into::into)).collect::<Vec<_>>()
            })),
            None => stale.extend(self.folders.keys().map(Into::into)),
        }
        let mut changes = Vec::new();
        self.walk(stale.into_iter().collect(), look, Some(&mut changes))?;
        Ok(changes)
    }

    /// That folder and those beneath it.
    fn folders_from(&self, top: &Path) -> Vec<PathBuf> {
        let start = top.join("").into_os_string();
        let later = self.folders.range::<OsStr, _>((Bound::Included(&*start), Bound::Unbounded));
        let beneath = later.take_while(|(folder, _)| folder.as_encoded_bytes().starts_with(start.as_encoded_bytes()));
        self.folders
            .get_key_value(top.as_os_str())
            .into_iter()
            .chain(beneath)
            .map(|(folder, _)| folder.into())
            .collect()
    }

    /// It goes down a level at a time, so that a folder that has gone is dropped before its own turn comes.
    fn walk(&mut self, folders: Vec<PathBuf>, look: &Look, mut changes: Option<&mut Vec<Change>>) -> Result<()> {
        let mut levels = BTreeMap::<usize, Vec<PathBuf>>::new();
        folders.into_iter().for_each(|folder| levels.entry(folder.iter().count()).or_default().push(folder));
        while let Some((depth, mut level)) = levels.pop_first() {
            level.retain(|folder| self.folders.contains_key(folder.as_os_str()));
            for visit in self.visit_all(&level, look) {
                let new = self.take_in(visit, changes.as_deref_mut());
                if !new.is_empty() {
                    levels.entry(depth + 1).or_default().extend(new);
                }
            }
            ensure!(
                self.entry_count <= MAX_ENTRIES,
                "the repository has over {MAX_ENTRIES} files that git does not ignore"
            );
        }
        Ok(())
    }

    fn visit_all(&self, folders: &[PathBuf], look: &Look) -> Vec<Visit> {
        let (next, visits) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(folders.len())));
        let work = || {
            while let Some(folder) = folders.get(next.fetch_add(1, Ordering::Relaxed)) {
                // Watching comes first, so that nothing can change unseen in between.
                let is_watched = self.watcher.as_ref().is_some_and(|watcher| watcher.lock().watch(folder));
                let entries = look.list(folder, &self.folders[folder.as_os_str()]).ok();
                visits.lock().push(Visit { folder: folder.clone(), is_watched, entries });
            }
        };
        let wanted = (folders.len() / FOLDERS_PER_THREAD).min(MAX_THREADS);
        let threads =
            if wanted > 1 { std::thread::available_parallelism().map_or(1, usize::from).min(wanted) } else { 1 };
        std::thread::scope(|scope| {
            // If a thread cannot be had, the others do its share.
            (1..threads).for_each(|_| _ = std::thread::Builder::new().spawn_scoped(scope, work));
            work();
        });
        visits.into_inner()
    }

    /// Gives the folders that are new.
    fn take_in(&mut self, visit: Visit, changes: Option<&mut Vec<Change>>) -> Vec<PathBuf> {
        let Visit { folder, is_watched, entries } = visit;
        if is_watched && entries.is_some() {
            self.unwatched.remove(&folder)
        } else {
            self.unwatched.insert(folder.clone())
        };
        let Some(entries) = entries else { return Vec::new() };
        let old = self.folders.get_mut(folder.as_os_str()).map(std::mem::take).unwrap_or_default();

        let is_new_folder =
            |entry: &&Entry| entry.version == Some(Version::Folder) && version(&old, &entry.name) != Version::Folder;
        let new: Vec<_> = entries.iter().filter(is_new_folder).map(|entry| folder.join(&*entry.name)).collect();
        self.folders.extend(new.iter().map(|folder| (folder.into(), Vec::new())));
        if let Some(changes) = changes {
            let gone = old.iter().filter(|entry| find(&entries, &entry.name).is_none());
            let present = entries.iter().map(|entry| (&entry.name, version(&old, &entry.name)));
            for (name, before) in present.chain(gone.map(|entry| (&entry.name, lost(entry)))) {
                let after = version(&entries, name);
                if before != after {
                    let path = folder.join(&**name);
                    self.forget(&path, before, changes);
                    changes.push(Change { path, before, after });
                }
            }
        }
        self.entry_count = self.entry_count + entries.len() - old.len();
        self.folders.insert(folder.into(), entries);
        new
    }

    /// If `path` was a folder, all that was in it has gone.
    fn forget(&mut self, path: &Path, before: Version, changes: &mut Vec<Change>) {
        for folder in if before == Version::Folder { self.folders_from(path) } else { Vec::new() } {
            let entries = self.folders.remove(folder.as_os_str()).unwrap_or_default();
            self.unwatched.remove(&folder);
            self.entry_count -= entries.len();
            let gone =
                |entry: &Entry| Change { path: folder.join(&*entry.name), before: lost(entry), after: Version::Absent };
            changes.extend(entries.iter().map(gone));
        }
    }
}

fn version(entries: &[Entry], name: &OsStr) -> Version {
    find(entries, name).and_then(|entry| entry.version).unwrap_or(Version::Absent)
}

/// What an entry that has gone was. One that was not followed cannot be brought back, which the user must be told.
fn lost(entry: &Entry) -> Version {
    entry.version.unwrap_or(Version::unsaved(Omission::Ignored))
}
