//! Makes a limited command's allowed writes for it.
//!
//! A seccomp filter stops each system call that could write by path, and hands it to a thread of the helper, which
//! sees the files with their masks but not read-only. That thread copies the path, resolves it, judges it, and makes the
//! call itself without following any link. Any other call is let through, to meet the command's read-only view.

mod caller;
mod calls;
mod kernel;

use std::ffi::OsStr;
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use caller::Caller;
use calls::Operation;
pub(super) use kernel::intercept;
use rustix::fs::{self as at, AtFlags, CWD, Gid, Mode, OFlags, ResolveFlags, Uid};
use rustix::io::Errno;
use rustix::thread::{self, CapabilitySet, UnshareFlags};

use crate::confine::Limited;
use crate::limit::Allowance;

/// Moving a folder moves all that is in it. One with more entries than this is not moved.
const MAX_MOVED_ENTRIES: usize = 500_000;

enum Outcome {
    Done,
    /// With whether the descriptor closes on exec.
    Opened(OwnedFd, bool),
}

struct Broker<'a> {
    allowances: Vec<Allowance<'a>>,
    controls: &'a [PathBuf],
}

/// Serves until the command and all its descendants have gone.
pub(super) fn serve(listener: &OwnedFd, limited: &Limited) {
    if become_the_user().is_err() {
        return;
    }
    let allowances = limited.limits.iter().map(|limit| limit.for_writer(limited.writer)).collect();
    let broker = Broker { allowances, controls: &limited.controls };
    while let Some(notice) = kernel::receive(listener) {
        let caller = Caller(notice.pid);
        let operation = calls::decode(&notice.data, &caller).filter(|operation| broker.allows(operation));
        // If the caller has died, what was read may be from another process with its number.
        let operation = operation.filter(|_| kernel::is_waiting(listener, &notice));
        kernel::answer(listener, &notice, operation.map(|operation| perform(operation, &caller)));
    }
}

/// Gives this thread a umask of its own, and no more right to files than the command has.
fn become_the_user() -> std::io::Result<()> {
    super::namespace::unshare(UnshareFlags::FS)?;
    let mut capabilities = thread::capabilities(None)?;
    capabilities.effective -= CapabilitySet::SYS_ADMIN | CapabilitySet::DAC_READ_SEARCH;
    if !rustix::process::geteuid().is_root() {
        capabilities.effective &= CapabilitySet::SYS_PTRACE;
    }
    Ok(thread::set_capabilities(None, capabilities)?)
}

impl Broker<'_> {
    fn covers(&self, real: &Path) -> bool {
        !self.is_control(real) && self.allowances.iter().all(|allowance| allowance.covers(real))
    }

    fn covers_folder(&self, real: &Path) -> bool {
        !self.is_control(real) && self.allowances.iter().all(|allowance| allowance.covers_folder(real))
    }

    fn is_control(&self, real: &Path) -> bool {
        self.controls.iter().any(|control| real.starts_with(control))
    }

    fn allows(&self, operation: &Operation) -> bool {
        match operation {
            // Opening a pipe would hold the broker up, and a read-only view lets pipes and devices be opened anyway.
            Operation::Open(path, ..) => self.covers(path) && path.metadata().ok().is_none_or(|file| file.is_file()),
            Operation::MakeFolder(path, _) => self.covers_folder(path),
            Operation::Check(path, _) => self.covers(path) || path.is_dir() && self.covers_folder(path),
            // Another name for a file is a way to write it.
            Operation::Link(from, to) => self.covers(from) && self.covers(to),
            Operation::Rename(from, to, flags) => {
                self.covers_move(from, to) && (!flags.contains(at::RenameFlags::EXCHANGE) || self.covers_move(to, from))
            }
            Operation::Remove(path, _)
            | Operation::MakePipe(path, _)
            | Operation::SetAttribute(path, ..)
            | Operation::Symlink(_, path)
            | Operation::Truncate(path, _)
            | Operation::SetMode(path, _)
            | Operation::SetOwner(path, ..)
            | Operation::SetTimes(path, _) => self.covers(path),
        }
    }

    fn covers_move(&self, from: &Path, to: &Path) -> bool {
        let mut pending = vec![(from.to_owned(), to.to_owned())];
        for _ in 0..MAX_MOVED_ENTRIES {
            let Some((from, to)) = pending.pop() else { return true };
            if !self.covers(&from) || !self.covers(&to) {
                return false;
            }
            if from.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
                let Ok(entries) = fs::read_dir(&from) else { return false };
                pending.extend(entries.flatten().map(|entry| (entry.path(), to.join(entry.file_name()))));
            }
        }
        false
    }
}

/// The folder that holds `real`, and its name there. It fails if a link has been put in the way since it was judged.
fn locate(real: &Path) -> Result<(OwnedFd, &OsStr), Errno> {
    let (folder, name) = real.parent().zip(real.file_name()).ok_or(Errno::BUSY)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok((at::openat2(CWD, folder, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?, name))
}

fn open(real: &Path, flags: OFlags, mode: Mode) -> Result<OwnedFd, Errno> {
    let (folder, name) = locate(real)?;
    at::openat(folder, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NOCTTY, mode)
}

fn perform(operation: Operation, caller: &Caller) -> Result<Outcome, Errno> {
    match operation {
        Operation::Open(path, flags, mode) => {
            if flags.contains(OFlags::CREATE) {
                rustix::process::umask(caller.umask());
            }
            let file = open(&path, flags | OFlags::NONBLOCK, mode)?;
            at::fcntl_setfl(&file, flags)?;
            return Ok(Outcome::Opened(file, flags.contains(OFlags::CLOEXEC)));
        }
        Operation::MakeFolder(path, mode) => {
            rustix::process::umask(caller.umask());
            locate(&path).and_then(|(folder, name)| at::mkdirat(folder, name, mode))
        }
        Operation::MakePipe(path, mode) => {
            rustix::process::umask(caller.umask());
            locate(&path).and_then(|(folder, name)| at::mknodat(folder, name, at::FileType::Fifo, mode, 0))
        }
        Operation::SetAttribute(path, attribute, value) => {
            let (folder, name) = locate(&path)?;
            let file = Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name);
            match value {
                Some((value, flags)) => at::lsetxattr(file, attribute, &value, flags),
                None => at::lremovexattr(file, attribute),
            }
        }
        Operation::Remove(path, flags) => locate(&path).and_then(|(folder, name)| at::unlinkat(folder, name, flags)),
        Operation::Rename(from, to, flags) => {
            let (from, to) = (locate(&from)?, locate(&to)?);
            at::renameat_with(from.0, from.1, to.0, to.1, flags)
        }
        Operation::Link(from, to) => {
            let (from, to) = (locate(&from)?, locate(&to)?);
            at::linkat(from.0, from.1, to.0, to.1, AtFlags::empty())
        }
        Operation::Symlink(target, path) => {
            locate(&path).and_then(|(folder, name)| at::symlinkat(target, folder, name))
        }
        Operation::Truncate(path, length) => {
            at::ftruncate(open(&path, OFlags::WRONLY | OFlags::NONBLOCK, Mode::empty())?, length)
        }
        Operation::SetMode(path, mode) => {
            let file = open(&path, OFlags::PATH, Mode::empty())?;
            if at::FileType::from_raw_mode(at::fstat(&file)?.st_mode) == at::FileType::Symlink {
                return Err(Errno::OPNOTSUPP);
            }
            at::chmod(format!("/proc/self/fd/{}", file.as_raw_fd()), mode)
        }
        Operation::SetOwner(path, user, group) => {
            let ((folder, name), given) = (locate(&path)?, |id: u32| Some(id).filter(|id| *id != u32::MAX));
            let (user, group) = (given(user).map(Uid::from_raw), given(group).map(Gid::from_raw));
            at::chownat(folder, name, user, group, AtFlags::SYMLINK_NOFOLLOW)
        }
        Operation::SetTimes(path, times) => {
            locate(&path).and_then(|(folder, name)| at::utimensat(folder, name, &times, AtFlags::SYMLINK_NOFOLLOW))
        }
        Operation::Check(path, access) => at::accessat(CWD, &path, access, AtFlags::EACCESS),
    }
    .map(|()| Outcome::Done)
}
