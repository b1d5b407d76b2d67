//! Learns which entries have appeared or changed in a set of folders, without looking at the others.

use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
pub use linux::Watcher;

#[derive(Clone, Copy, PartialEq)]
pub enum Interest {
    NewEntries,
    /// Only a local disk can be watched for this, since another machine's changes go unreported.
    EveryChange,
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    use super::{Interest, Path, PathBuf};

    /// The magic numbers of ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS and bcachefs.
    const LOCAL: [u32; 8] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e];

    pub struct Watcher {
        interest: Interest,
        inotify: Option<OwnedFd>,
        folders: HashMap<i32, PathBuf>,
    }

    impl Watcher {
        pub fn new(interest: Interest) -> Self {
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            Self { interest, inotify, folders: HashMap::new() }
        }

        /// False if the system has no more watches to give.
        pub fn watch(&mut self, folder: &Path) -> bool {
            let mut flags = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::ONLYDIR;
            if self.interest == Interest::EveryChange {
                flags |= WatchFlags::DELETE | WatchFlags::MOVED_FROM | WatchFlags::ATTRIB;
                flags |= WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE;
                if !rustix::fs::statfs(folder).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32))) {
                    return false;
                }
            }
            let added = self.inotify.as_ref().and_then(|inotify| inotify::add_watch(inotify, folder, flags).ok());
            added.map(|id| self.folders.insert(id, folder.into())).is_some()
        }

        /// `None` if there were too many to keep track of.
        pub fn news(&mut self) -> Option<Vec<PathBuf>> {
            let (mut buffer, mut paths, mut is_complete) = ([MaybeUninit::uninit(); 4096], Vec::new(), true);
            let mut reader = self.inotify.as_ref().map(|inotify| inotify::Reader::new(inotify, &mut buffer));
            while let Some(Ok(event)) = reader.as_mut().map(inotify::Reader::next) {
                is_complete &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                let place = self.folders.get(&event.wd()).zip(event.file_name());
                paths.extend(place.map(|(folder, name)| folder.join(OsStr::from_bytes(name.to_bytes()))));
            }
            is_complete.then_some(paths)
        }
    }
}

/// Elsewhere nothing is watched, and each folder's time is checked instead.
#[cfg(not(target_os = "linux"))]
pub struct Watcher;

#[cfg(not(target_os = "linux"))]
impl Watcher {
    pub fn new(_: Interest) -> Self {
        Self
    }

    pub fn watch(&mut self, _: &Path) -> bool {
        false
    }

    pub fn news(&mut self) -> Option<Vec<PathBuf>> {
        Some(Vec::new())
    }
}
