//! Learns which entries have appeared in a set of folders, without looking at the others.

use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
pub(super) use linux::Watcher;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    use super::{Path, PathBuf};

    pub(in super::super) struct Watcher {
        inotify: Option<OwnedFd>,
        folders: HashMap<i32, PathBuf>,
    }

    impl Watcher {
        pub fn new() -> Self {
            Self { inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(), folders: HashMap::new() }
        }

        /// False if the system has no more watches to give.
        pub fn watch(&mut self, folder: &Path) -> bool {
            let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::ONLYDIR;
            let added = self.inotify.as_ref().and_then(|inotify| inotify::add_watch(inotify, folder, flags).ok());
            added.map(|id| self.folders.insert(id, folder.into())).is_some()
        }

        /// `None` if there were too many to keep track of.
        pub fn appeared(&mut self) -> Option<Vec<PathBuf>> {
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
pub(super) struct Watcher;

#[cfg(not(target_os = "linux"))]
impl Watcher {
    pub fn new() -> Self {
        Self
    }

    pub fn watch(&mut self, _: &Path) -> bool {
        false
    }

    pub fn appeared(&mut self) -> Option<Vec<PathBuf>> {
        Some(Vec::new())
    }
}
