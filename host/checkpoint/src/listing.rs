//! Looks at one folder, or at one file, and keeps a copy of whatever git could not give back.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::SystemTime;

use pihost_workspace::Confinement;
use pihost_workspace::git::{Index, IndexEntry, Repository};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};

use crate::ignores::Ignores;
use crate::store::Store;
use crate::version::{Content, Digest, Omission, Version};

pub(crate) const MAX_FILE_BYTES: u64 = 32 << 20;
/// In one look at the tree.
const MAX_COPIED_FILES: i64 = 20_000;
/// Copying this many files costs about as much as reading a large index.
const COPIES_BEFORE_INDEX: i64 = 100;
const SECOND: i64 = 1_000_000_000;
/// Two writes this close together may leave a file with the same times.
const CLOCK_TICK: i64 = SECOND / 50;

/// Enough of a file's status to tell that it has not changed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stamp {
    changed: i64,
    modified: i64,
    size: u64,
    mode: u32,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub name: Box<OsStr>,
    /// `None` if it is not followed.
    pub version: Option<Version>,
    /// `None` if the file was too new for one to prove anything.
    stamp: Option<Stamp>,
}

impl Stamp {
    fn of(stat: &Stat) -> Self {
        fn time(seconds: impl TryInto<i64>, nanoseconds: impl TryInto<i64>) -> i64 {
            seconds.try_into().unwrap_or(0).wrapping_mul(SECOND).wrapping_add(nanoseconds.try_into().unwrap_or(0))
        }
        let (changed, modified) = (time(stat.st_ctime, stat.st_ctime_nsec), time(stat.st_mtime, stat.st_mtime_nsec));
        Self { changed, modified, size: stat.st_size as u64, mode: stat.st_mode as _ }
    }

    fn kind(self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    fn fits(self, tracked: &IndexEntry) -> bool {
        let time = |(seconds, nanoseconds): (u32, u32)| i64::from(seconds) * SECOND + i64::from(nanoseconds);
        let seen = (time(tracked.changed), time(tracked.modified), u64::from(tracked.size));
        tracked.is_sure && seen == (self.changed, self.modified, self.size)
    }

    fn with(self, content: Content) -> Version {
        match self.kind() {
            FileType::Symlink => Version::Link(content),
            _ => Version::File { mode: self.mode & 0o7777, content },
        }
    }
}

/// Makes copies, up to its share of the store.
pub(crate) struct Copier<'a> {
    store: &'a Store,
    confinement: &'a Confinement,
    bytes_left: AtomicI64,
    files_left: AtomicI64,
}

impl<'a> Copier<'a> {
    pub fn new(store: &'a Store, confinement: &'a Confinement) -> Self {
        let share = (store.max_bytes / 4) as i64;
        Self { store, confinement, bytes_left: share.into(), files_left: MAX_COPIED_FILES.into() }
    }

    /// `None` for a pipe, a socket or a device, or if it cannot be looked at.
    pub fn version_of(&self, path: &Path) -> Option<Version> {
        match rustix::fs::lstat(path).map(|stat| Stamp::of(&stat)) {
            Ok(_) if is_other_spelling(path) => Some(Version::Absent),
            Ok(stamp) if stamp.kind() == FileType::Directory => Some(Version::Folder),
            Ok(stamp) => self.copy(path, stamp),
            Err(error) => {
                [rustix::io::Errno::NOENT, rustix::io::Errno::NOTDIR].contains(&error).then_some(Version::Absent)
            }
        }
    }

    fn copy(&self, path: &Path, stamp: Stamp) -> Option<Version> {
        let content =
            || self.content(path, stamp).unwrap_or_else(|why| Content::Unsaved { why, changed: stamp.changed });
        matches!(stamp.kind(), FileType::RegularFile | FileType::Symlink).then(|| stamp.with(content()))
    }

    fn content(&self, path: &Path, stamp: Stamp) -> Result<Content, Omission> {
        let spend = |left: &AtomicI64, cost: i64| {
            left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| (left >= cost).then(|| left - cost)).is_ok()
        };
        if self.confinement.policies.hider(path).is_some() {
            return Err(Omission::Hidden);
        } else if stamp.size > MAX_FILE_BYTES {
            return Err(Omission::TooLarge);
        } else if !spend(&self.bytes_left, stamp.size as i64) || !spend(&self.files_left, 1) {
            return Err(Omission::TooMany);
        }
        let bytes = if stamp.kind() == FileType::Symlink { read_link(path) } else { read_file(path) };
        bytes.and_then(|bytes| self.store.keep(&bytes)).map(Content::Stored).map_err(|_| Omission::Unreadable)
    }
}

/// On a disk that ignores case, whether `path` only reaches an entry whose name is spelt differently.
pub(crate) fn is_other_spelling(path: &Path) -> bool {
    let Some((folder, name)) = path.parent().zip(path.file_name().and_then(OsStr::to_str)) else { return false };
    let has_twin = [name.to_lowercase(), name.to_uppercase()]
        .iter()
        .any(|other| other != name && folder.join(other).symlink_metadata().is_ok());
    has_twin && fs::read_dir(folder).is_ok_and(|entries| entries.flatten().all(|entry| entry.file_name() != name))
}

pub(crate) fn read_link(path: &Path) -> io::Result<Vec<u8>> {
    Ok(fs::read_link(path)?.into_os_string().into_vec())
}

/// It follows no link that has taken the file's place, which could lead to a hidden one.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = rustix::fs::open(path, OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    let mut bytes = Vec::new();
    fs::File::from(file).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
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
        let copied = MAX_COPIED_FILES - self.copier.files_left.load(Ordering::Relaxed);
        self.index.get().or_else(|| (copied >= COPIES_BEFORE_INDEX).then(|| self.index()))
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
        // A disk that has only whole seconds may have only even ones.
        let is_settled =
            (self.look.now - stamp.changed) > if stamp.changed % SECOND == 0 { 2 * SECOND } else { CLOCK_TICK };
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
        Some(Entry { name: name.into(), version, stamp: is_settled.then_some(stamp) })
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
