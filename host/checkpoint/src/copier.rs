//! Looks at one file, and keeps a copy of it.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering};

use pihost_workspace::Confinement;
use pihost_workspace::git::IndexEntry;
use rustix::fs::{FileType, Mode, OFlags, Stat};

use crate::store::Store;
use crate::version::{Content, Omission, Version};

pub(crate) const MAX_FILE_BYTES: u64 = 32 << 20;
/// In one look at the tree.
const MAX_COPIED_FILES: i64 = 20_000;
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

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        fn time(seconds: impl TryInto<i64>, nanoseconds: impl TryInto<i64>) -> i64 {
            seconds.try_into().unwrap_or(0).wrapping_mul(SECOND).wrapping_add(nanoseconds.try_into().unwrap_or(0))
        }
        let (changed, modified) = (time(stat.st_ctime, stat.st_ctime_nsec), time(stat.st_mtime, stat.st_mtime_nsec));
        Self { changed, modified, size: stat.st_size as u64, mode: stat.st_mode as _ }
    }

    pub fn kind(self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    /// Whether a write after `now`, in nanoseconds, would be sure to change it.
    pub fn is_settled(self, now: i64) -> bool {
        // A disk that has only whole seconds may have only even ones.
        now - self.changed > if self.changed % SECOND == 0 { 2 * SECOND } else { CLOCK_TICK }
    }

    pub fn fits(self, tracked: &IndexEntry) -> bool {
        let time = |(seconds, nanoseconds): (u32, u32)| i64::from(seconds) * SECOND + i64::from(nanoseconds);
        let seen = (time(tracked.changed), time(tracked.modified), u64::from(tracked.size));
        tracked.is_sure && seen == (self.changed, self.modified, self.size)
    }

    pub fn with(self, content: Content) -> Version {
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

    pub fn files_copied(&self) -> i64 {
        MAX_COPIED_FILES - self.files_left.load(Ordering::Relaxed)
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

    pub fn copy(&self, path: &Path, stamp: Stamp) -> Option<Version> {
        let content =
            || self.content(path, stamp).unwrap_or_else(|why| Content::Unsaved { why, changed: stamp.changed });
        matches!(stamp.kind(), FileType::RegularFile | FileType::Symlink).then(|| stamp.with(content()))
    }

    fn content(&self, path: &Path, stamp: Stamp) -> Result<Content, Omission> {
        let spend = |left: &AtomicI64, cost: i64| {
            left.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| (left >= cost).then(|| left - cost)).is_ok()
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
