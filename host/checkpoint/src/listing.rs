//! Looks at one folder, and has a copy made of whatever git could not give back.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use pihost_workspace::git::{Index, IndexEntry, Repository};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};

use crate::copier::{Copier, Stamp};
use crate::ignores::Ignores;
use crate::version::{Content, Digest, Version};

/// Copying this many files costs about as much as reading a large index.
const COPIES_BEFORE_INDEX: i64 = 100;

#[derive(Clone)]
pub(crate) struct Entry {
    pub name: Box<OsStr>,
    /// `None` if it is not followed.
    pub version: Option<Version>,
    /// `None` if the file was too new for one to prove anything.
    stamp: Option<Stamp>,
}

/// One look at the working tree.
pub(crate) struct Look<'a> {
    repository: &'a Repository,
    /// pihost's own folders.
    excluded: &'a [PathBuf],
    copier: &'a Copier<'a>,
    ignores: Ignores<'a>,
    index: OnceLock<Index>,
    now: i64,
}

impl<'a> Look<'a> {
    pub fn new(repository: &'a Repository, excluded: &'a [PathBuf], copier: &'a Copier<'a>) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64);
        Self { repository, excluded, copier, ignores: Ignores::new(repository), index: OnceLock::new(), now }
    }

    /// Without one that can be read, every file counts as untracked, and is copied.
    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::read(self.repository).unwrap_or_default())
    }

    /// A later look seldom finds enough that is new for the index to be worth reading again.
    fn index_if_worthwhile(&self) -> Option<&Index> {
        self.index.get().or_else(|| (self.copier.files_copied() >= COPIES_BEFORE_INDEX).then(|| self.index()))
    }

    /// The folder's entries, sorted by name. `known` are those from the last look.
    pub fn list(&self, folder: &Path, known: &[Entry]) -> io::Result<Vec<Entry>> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut listing = Dir::new(rustix::fs::open(folder, flags, Mode::empty())?)?;
        let mut found = listing.by_ref().collect::<Result<Vec<_>, _>>()?;
        found.retain(|entry| !matches!(entry.file_name().to_bytes(), b"." | b".." | b".git"));
        found.sort_unstable_by(|one, other| one.file_name().cmp(other.file_name()));

        let inside = folder.strip_prefix(&self.repository.root).unwrap_or(folder).join("");
        let place =
            Place { look: self, folder, inside: &inside, tracked: OnceLock::new(), is_ignored: OnceLock::new() };
        let mut entries = Vec::with_capacity(found.len());
        for entry in found {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let old = find(known, name);
            // What was ignored stays so, or a change to the rules would look as if it had created those files.
            if let Some(old) = old.filter(|old| old.version.is_none()) {
                entries.push(old.clone());
            } else if let Ok(stat) = rustix::fs::statat(listing.fd()?, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW) {
                entries.extend(place.entry(name, Stamp::of(&stat), old));
            }
        }
        Ok(entries)
    }
}

pub(crate) fn find<'e>(entries: &'e [Entry], name: &OsStr) -> Option<&'e Entry> {
    entries.binary_search_by(|entry| (*entry.name).cmp(name)).ok().map(|at| &entries[at])
}

/// A folder that is being listed.
struct Place<'a> {
    look: &'a Look<'a>,
    folder: &'a Path,
    /// From the repository's root, with a slash at its end.
    inside: &'a Path,
    tracked: OnceLock<&'a [IndexEntry]>,
    is_ignored: OnceLock<bool>,
}

impl Place<'_> {
    /// `None` for a pipe, a socket or a device.
    fn entry(&self, name: &OsStr, stamp: Stamp, old: Option<&Entry>) -> Option<Entry> {
        let is_folder = stamp.kind() == FileType::Directory;
        let is_same = |old: &&Entry| old.stamp == Some(stamp) || is_folder && old.version == Some(Version::Folder);
        if let Some(old) = old.filter(is_same) {
            return Some(old.clone());
        }
        let version = if is_folder {
            self.follows_folder(name).then_some(Version::Folder)
        } else {
            match self.tracked(name) {
                Some(tracked) if stamp.fits(tracked) => {
                    let id = Digest::new(self.look.index().object_id(tracked));
                    Some(stamp.with(Content::Git { id, size: tracked.size }))
                }
                None if old.is_none() && self.is_ignored(&self.folder.join(name), false) => None,
                _ => Some(self.look.copier.copy(&self.folder.join(name), stamp)?),
            }
        };
        Some(Entry { name: name.into(), version, stamp: stamp.is_settled(self.look.now).then_some(stamp) })
    }

    fn tracked(&self, name: &OsStr) -> Option<&IndexEntry> {
        let (index, prefix) = (self.look.index_if_worthwhile()?, self.inside.as_os_str().as_bytes());
        let beneath = self.tracked.get_or_init(|| index.starting_with(prefix));
        let at = beneath.binary_search_by(|entry| index.path(entry)[prefix.len()..].cmp(name.as_bytes()));
        at.ok().map(|at| &beneath[at])
    }

    /// Another repository within this one is not followed: it may well be another agent's worktree.
    fn follows_folder(&self, name: &OsStr) -> bool {
        let (path, prefix) = (self.folder.join(name), self.inside.join(name).join(""));
        let holds = |index: &Index| !index.starting_with(prefix.as_os_str().as_bytes()).is_empty();
        let has_tracked_files = self.look.index_if_worthwhile().is_some_and(holds);
        !self.look.excluded.contains(&path)
            && (has_tracked_files || !self.is_ignored(&path, true) && !path.join(".git").exists())
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let ignores = &self.look.ignores;
        *self.is_ignored.get_or_init(|| ignores.covers_folder(self.folder)) || ignores.names(path, is_folder)
    }
}
