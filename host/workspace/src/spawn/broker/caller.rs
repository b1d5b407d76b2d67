//! The thread whose system call is waiting: its memory, its folders and its umask.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::Mode;

use crate::paths::real_path;

pub(super) struct Caller(pub u32);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LastLink {
    Followed,
    Kept,
}

impl Caller {
    /// Fewer bytes than asked for, where its memory ends.
    pub fn read<'a>(&self, address: u64, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let length = File::open(format!("/proc/{}/mem", self.0)).ok()?.read_at(buffer, address).ok()?;
        Some(&buffer[..length])
    }

    pub fn text(&self, address: u64) -> Option<PathBuf> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        Some(OsStr::from_bytes(CStr::from_bytes_until_nul(self.read(address, &mut buffer)?).ok()?.to_bytes()).into())
    }

    /// The real path of a descriptor, or of its current folder. A pipe or a deleted file has none.
    pub fn descriptor(&self, number: i32) -> Option<PathBuf> {
        let entry = if number == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{number}") };
        let path = fs::read_link(format!("/proc/{}/{entry}", self.0)).ok()?;
        (path.is_absolute() && path.symlink_metadata().is_ok()).then_some(path)
    }

    /// The real path that the text at `address` names, starting from the descriptor `folder`.
    pub fn path(&self, folder: i32, address: u64, last: LastLink) -> Option<PathBuf> {
        let written = self.text(address).filter(|written| !written.as_os_str().is_empty())?;
        // The C library reaches an open file this way, and the broker's `self` is not the caller's.
        if let Some(number) = written.strip_prefix("/proc/self/fd").ok().and_then(|rest| rest.to_str()?.parse().ok()) {
            return self.descriptor(number).filter(|_| last == LastLink::Followed);
        }
        let whole = if written.is_absolute() { written } else { self.descriptor(folder)?.join(written) };
        if ["/proc", "/dev"].iter().any(|special| whole.starts_with(special)) && !whole.starts_with("/dev/shm") {
            return None;
        }
        // The kernel says best what is wrong with a path whose folder is not there, or that ends in a dot.
        let (folder, name) = (whole.parent()?.canonicalize().ok()?, whole.file_name());
        let ends_in_dot = name.is_none() || whole.as_os_str().as_bytes().ends_with(b"/.");
        match last {
            LastLink::Kept => Some(folder.join(name.filter(|_| !ends_in_dot)?)),
            LastLink::Followed => Some(real_path(&folder.join(name.map_or(Path::new(".."), Path::new)))),
        }
    }

    pub fn umask(&self) -> Mode {
        let status = fs::read(format!("/proc/{}/status", self.0)).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let written = status.lines().find_map(|line| line.strip_prefix("Umask:"));
        Mode::from_bits_truncate(written.and_then(|mask| u32::from_str_radix(mask.trim(), 8).ok()).unwrap_or(0o077))
    }
}
