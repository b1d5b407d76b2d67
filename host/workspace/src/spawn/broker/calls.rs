//! The system calls that write by path, and what their arguments mean.

use std::path::PathBuf;

use libc::{AT_FDCWD, c_long};
use rustix::fs::{Access, AtFlags, Mode, OFlags, RenameFlags, Timespec, Timestamps, UTIME_NOW, XattrFlags};

use super::caller::Caller;
use super::caller::LastLink::{Followed, Kept};

/// Every path is real.
pub(super) enum Operation {
    Open(PathBuf, OFlags, Mode),
    MakeFolder(PathBuf, Mode),
    MakePipe(PathBuf, Mode),
    Remove(PathBuf, AtFlags),
    Rename(PathBuf, PathBuf, RenameFlags),
    Link(PathBuf, PathBuf),
    /// What the link says, and where it goes.
    Symlink(PathBuf, PathBuf),
    Truncate(PathBuf, u64),
    SetMode(PathBuf, Mode),
    SetOwner(PathBuf, u32, u32),
    SetTimes(PathBuf, Timestamps),
    /// An extended attribute's name, and its value unless it is to be removed. `cp -a` sets modes this way.
    SetAttribute(PathBuf, PathBuf, Option<(Vec<u8>, XattrFlags)>),
    /// Asks whether it could be written.
    Check(PathBuf, Access),
}

/// When a call is handed to the broker.
#[derive(Clone, Copy)]
pub(super) enum Trigger {
    Always,
    /// If the argument at this position has any of these bits.
    Flags(u32, libc::c_int),
    /// Never: the caller is told that it does not exist, and falls back on an older one.
    Unknown,
}

const MAX_ATTRIBUTE_BYTES: u64 = 64 << 10;
const WRITING: libc::c_int = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
/// These have one number on every architecture, which the C library does not give on all.
const FCHMODAT2: c_long = 452;
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

pub(super) fn triggers() -> Vec<(c_long, Trigger)> {
    use libc::*;
    let always = [SYS_mkdirat, SYS_unlinkat, RENAMEAT, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_truncate];
    let attributes = [SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_utimensat];
    let extended = [SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr];
    let mut all = vec![
        (SYS_openat, Trigger::Flags(2, WRITING)),
        (SYS_faccessat, Trigger::Flags(2, W_OK)),
        (SYS_faccessat2, Trigger::Flags(2, W_OK)),
        (SYS_mknodat, Trigger::Always),
        (SYS_openat2, Trigger::Unknown),
        (SYS_io_uring_setup, Trigger::Unknown),
    ];
    all.extend(always.into_iter().chain(attributes).chain(extended).map(|number| (number, Trigger::Always)));
    #[cfg(target_arch = "x86_64")]
    {
        all.extend([(SYS_open, Trigger::Flags(1, WRITING)), (SYS_access, Trigger::Flags(1, W_OK))]);
        let old = [SYS_creat, SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_rename, SYS_link, SYS_symlink, SYS_chmod];
        all.extend(old.into_iter().chain([SYS_chown, SYS_lchown, SYS_mknod]).map(|number| (number, Trigger::Always)));
    }
    all
}

/// The call that does the same as an older one, starting from a folder's descriptor.
fn modernised(number: c_long, [a, b, c, d, e, _]: [u64; 6]) -> (c_long, [u64; 5]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(modern) = modernised_on_x86(number, [a, b, c]) {
        return modern;
    }
    match number {
        RENAMEAT => (libc::SYS_renameat2, [a, b, c, d, 0]),
        libc::SYS_fchmodat => (FCHMODAT2, [a, b, c, 0, 0]),
        libc::SYS_faccessat => (libc::SYS_faccessat2, [a, b, c, 0, 0]),
        libc::SYS_fchmod => (FCHMODAT2, [a, 0, b, 0, 0]),
        libc::SYS_fchown => (libc::SYS_fchownat, [a, 0, b, c, 0]),
        _ => (number, [a, b, c, d, e]),
    }
}

#[cfg(target_arch = "x86_64")]
fn modernised_on_x86(number: c_long, [a, b, c]: [u64; 3]) -> Option<(c_long, [u64; 5])> {
    let here = AT_FDCWD as u64;
    Some(match number {
        libc::SYS_open => (libc::SYS_openat, [here, a, b, c, 0]),
        libc::SYS_creat => (libc::SYS_openat, [here, a, (WRITING & !libc::O_RDWR) as u64, b, 0]),
        libc::SYS_access => (libc::SYS_faccessat2, [here, a, b, 0, 0]),
        libc::SYS_mkdir => (libc::SYS_mkdirat, [here, a, b, 0, 0]),
        libc::SYS_mknod => (libc::SYS_mknodat, [here, a, b, c, 0]),
        libc::SYS_rmdir => (libc::SYS_unlinkat, [here, a, libc::AT_REMOVEDIR as u64, 0, 0]),
        libc::SYS_unlink => (libc::SYS_unlinkat, [here, a, 0, 0, 0]),
        libc::SYS_rename => (libc::SYS_renameat2, [here, a, here, b, 0]),
        libc::SYS_link => (libc::SYS_linkat, [here, a, here, b, 0]),
        libc::SYS_symlink => (libc::SYS_symlinkat, [a, here, b, 0, 0]),
        libc::SYS_chmod => (FCHMODAT2, [here, a, b, 0, 0]),
        libc::SYS_chown => (libc::SYS_fchownat, [here, a, b, c, 0]),
        libc::SYS_lchown => (libc::SYS_fchownat, [here, a, b, c, libc::AT_SYMLINK_NOFOLLOW as u64]),
        _ => return None,
    })
}

/// `None` for a call that is best left to the kernel.
pub(super) fn decode(call: &libc::seccomp_data, caller: &Caller) -> Option<Operation> {
    let (number, [a, b, c, d, e]) = modernised(call.nr.into(), call.args);
    let path = |folder: u64, address, last| caller.path(folder as i32, address, last);
    let mode = |bits: u64| Mode::from_bits_truncate(bits as u32 & 0o7777);
    // What the first two arguments name, given the call's flags. With no path, that is the descriptor itself.
    let subject = |flags: u64| {
        let flags = AtFlags::from_bits_retain(flags as u32);
        if b == 0 || flags.contains(AtFlags::EMPTY_PATH) && caller.text(b)?.as_os_str().is_empty() {
            return caller.descriptor(a as i32);
        }
        path(a, b, if flags.contains(AtFlags::SYMLINK_NOFOLLOW) { Kept } else { Followed })
    };
    let attributed = || match number {
        libc::SYS_fsetxattr | libc::SYS_fremovexattr => caller.descriptor(a as i32),
        libc::SYS_lsetxattr | libc::SYS_lremovexattr => caller.path(AT_FDCWD, a, Kept),
        _ => caller.path(AT_FDCWD, a, Followed),
    };
    Some(match number {
        libc::SYS_openat => {
            let flags = OFlags::from_bits_retain(c as u32);
            // A descriptor for a folder would lead into the broker's writable view.
            if flags.intersects(OFlags::PATH | OFlags::DIRECTORY) {
                return None;
            }
            let keeps_link = flags.contains(OFlags::NOFOLLOW) || flags.contains(OFlags::CREATE | OFlags::EXCL);
            Operation::Open(path(a, b, if keeps_link { Kept } else { Followed })?, flags, mode(d))
        }
        libc::SYS_mkdirat => Operation::MakeFolder(path(a, b, Kept)?, mode(c)),
        libc::SYS_unlinkat => Operation::Remove(path(a, b, Kept)?, AtFlags::from_bits_retain(c as u32)),
        libc::SYS_renameat2 => {
            Operation::Rename(path(a, b, Kept)?, path(c, d, Kept)?, RenameFlags::from_bits_retain(e as u32))
        }
        libc::SYS_linkat => {
            let follows = e as libc::c_int & libc::AT_SYMLINK_FOLLOW != 0;
            Operation::Link(path(a, b, if follows { Followed } else { Kept })?, path(c, d, Kept)?)
        }
        libc::SYS_symlinkat => Operation::Symlink(caller.text(a)?, path(b, c, Kept)?),
        libc::SYS_truncate => Operation::Truncate(caller.path(AT_FDCWD, a, Followed)?, b),
        FCHMODAT2 => Operation::SetMode(subject(d)?, mode(c)),
        libc::SYS_fchownat => Operation::SetOwner(subject(e)?, c as u32, d as u32),
        libc::SYS_utimensat => Operation::SetTimes(subject(d)?, times(caller, c)?),
        libc::SYS_mknodat if c as u32 & libc::S_IFMT == libc::S_IFIFO => {
            Operation::MakePipe(path(a, b, Kept)?, mode(c))
        }
        libc::SYS_setxattr | libc::SYS_lsetxattr | libc::SYS_fsetxattr if d <= MAX_ATTRIBUTE_BYTES => {
            let value = caller.read(c, &mut vec![0; d as usize])?.to_vec();
            Operation::SetAttribute(
                attributed()?,
                caller.text(b)?,
                Some((value, XattrFlags::from_bits_retain(e as u32))),
            )
        }
        libc::SYS_removexattr | libc::SYS_lremovexattr | libc::SYS_fremovexattr => {
            Operation::SetAttribute(attributed()?, caller.text(b)?, None)
        }
        libc::SYS_faccessat2 => Operation::Check(subject(d)?, Access::from_bits_retain(c as _)),
        _ => return None,
    })
}

fn times(caller: &Caller, address: u64) -> Option<Timestamps> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    if address == 0 {
        return Some(Timestamps { last_access: now, last_modification: now });
    }
    let mut buffer = [0; 32];
    let numbers = caller.read(address, &mut buffer)?.as_chunks::<8>().0;
    let time = |at: usize| {
        let (seconds, nanoseconds) = (i64::from_ne_bytes(*numbers.get(at)?), i64::from_ne_bytes(*numbers.get(at + 1)?));
        Some(Timespec { tv_sec: seconds, tv_nsec: nanoseconds as _ })
    };
    Some(Timestamps { last_access: time(0)?, last_modification: time(2)? })
}
