//! The helper's own mount namespace, and the mounts that make a [`Cell`] of it.
//!
//! The helper keeps the right to mount, so it can mask a file that appears while a server started earlier runs on.
//! Its commands lack that right, and so cannot take a mask off or look through another process's `/proc` entry.

use std::ffi::CString;
use std::fs;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, StatVfsMountFlags, Statx, StatxAttributes, StatxFlags};
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::thread::{self, CapabilitySet, UnshareFlags};

use super::Mode;
use crate::confine::Cell;

/// What would let root undo the mounts or reach round them.
const WITHHELD: [CapabilitySet; 3] =
    [CapabilitySet::SYS_ADMIN, CapabilitySet::SYS_PTRACE, CapabilitySet::DAC_READ_SEARCH];

/// A regular file that not even root can read, and that nobody can write once it is mounted read-only. An empty file
/// would pass for the real one, and a device trips up programs that walk the folder, such as pytest.
const UNREADABLE: &str = "/proc/sys/vm/drop_caches";

type Step = fn(&Path) -> io::Result<()>;

/// Must be called while the process has one thread. It ends by proving that a mask works.
pub(super) fn enter(mode: Mode) -> io::Result<()> {
    let without_network = mode != Mode::Confined;
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid());
    let wanted = if without_network { UnshareFlags::NEWNS | UnshareFlags::NEWNET } else { UnshareFlags::NEWNS };
    // Root stays the real root, so that it can still install packages.
    if !user.is_root() || unshare(wanted).is_err() {
        unshare(wanted | UnshareFlags::NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
        fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))?;
    }
    mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    if !user.is_root() {
        // Without this only ssh suffers, and it says why.
        let _ = adopt_ssh_configuration();
    }
    let mut capabilities = thread::capabilities(None)?;
    for capability in WITHHELD {
        thread::remove_capability_from_bounding_set(capability)?;
        capabilities.inheritable.remove(capability);
    }
    thread::set_capabilities(None, capabilities)?;
    if without_network {
        raise_loopback()?;
    }

    let probe = Path::new("/etc/passwd");
    hide(probe)?;
    let is_hidden = fs::File::open(probe).is_err();
    mount::unmount(probe, mount::UnmountFlags::DETACH)?;
    if is_hidden { Ok(()) } else { Err(io::Error::other("a masked file could still be opened")) }
}

/// In a user namespace root's files seem to be nobody's, and ssh refuses to include a file that a stranger owns. So
/// those that distributions include are replaced by the user's own copies.
fn adopt_ssh_configuration() -> io::Result<()> {
    let (folder, policy) = (Path::new("/etc/ssh/ssh_config.d"), "/etc/crypto-policies/back-ends/openssh.config");
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let originals: Vec<_> = paths.filter_map(|path| Some((fs::read(&path).ok()?, path))).collect();
    if originals.is_empty() {
        return Ok(());
    }
    let copy = |bytes: &[u8], path: &Path| {
        fs::write(path, bytes).and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(0o644)))
    };
    mount::mount("tmpfs", folder, "tmpfs", MountFlags::empty(), c"mode=755")?;
    originals.iter().try_for_each(|(bytes, path)| copy(bytes, path))?;
    if let Ok(bytes) = fs::read(policy) {
        copy(&bytes, &folder.join(".policy"))?;
        mount::mount_bind(folder.join(".policy"), policy)?;
        freeze(Path::new(policy))?;
    }
    // A command could otherwise add a ProxyCommand, which ssh would run with its keys in sight.
    freeze(folder)
}

/// Adds whatever is not in place. Saving a file by renaming takes its mask off, so this runs before every command.
pub(super) fn apply(cell: &Cell) -> io::Result<()> {
    let is_in_force =
        |roots: &&Vec<_>| is_read_only(Path::new("/")) && roots.iter().map(PathBuf::as_path).all(is_mounted);
    if let Some(roots) = cell.write_roots.as_ref().filter(|roots| !is_in_force(roots)) {
        let roots = || roots.iter().filter(|root| root.exists());
        roots().try_for_each(|root| pin(root))?;
        set_attributes(Path::new("/"), libc::AT_RECURSIVE, libc::MOUNT_ATTR_RDONLY, 0)?;
        roots().try_for_each(|root| set_attributes(root, 0, 0, libc::MOUNT_ATTR_RDONLY))?;
    }
    let steps: [(_, Step); 3] = [(&cell.pinned, pin), (&cell.read_only, freeze), (&cell.hidden, hide)];
    for (path, step) in steps.into_iter().flat_map(|(paths, step)| paths.iter().map(move |path| (path, step))) {
        match step(path) {
            // It has gone since it was listed, or it is inside a folder that is masked already.
            Err(error) if error.kind() == io::ErrorKind::NotFound || path.symlink_metadata().is_err() => {}
            other => other.map_err(|error| io::Error::other(format!("cannot protect {}: {error}", path.display())))?,
        }
    }
    Ok(())
}

fn status(path: &Path) -> io::Result<Statx> {
    Ok(rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::TYPE | StatxFlags::MODE)?)
}

fn is_mounted(path: &Path) -> bool {
    status(path).map_or(true, |status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

fn is_read_only(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

pub(super) fn pin(path: &Path) -> io::Result<()> {
    if is_mounted(path) { Ok(()) } else { Ok(mount::mount_bind_recursive(path, path)?) }
}

pub(super) fn freeze(path: &Path) -> io::Result<()> {
    if is_read_only(path) {
        return Ok(());
    }
    pin(path)?;
    set_attributes(path, libc::AT_RECURSIVE, libc::MOUNT_ATTR_RDONLY, 0)
}

pub(super) fn hide(path: &Path) -> io::Result<()> {
    let status = status(path)?;
    let (is_covered, permissions) =
        (status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT), status.stx_mode & 0o777);
    match FileType::from_raw_mode(status.stx_mode.into()) {
        FileType::Directory if is_covered && permissions == 0 => Ok(()),
        FileType::Directory => Ok(mount::mount("tmpfs", path, "tmpfs", MountFlags::RDONLY, c"mode=0")?),
        _ if is_covered && permissions == 0o200 => Ok(()),
        _ => {
            mount::mount_bind(UNREADABLE, path)?;
            set_attributes(path, 0, libc::MOUNT_ATTR_RDONLY, 0)
        }
    }
}

#[expect(unsafe_code, reason = "the flags used here do not unshare the descriptor table")]
pub(super) fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only `UnshareFlags::FILES` could invalidate a descriptor.
    Ok(unsafe { thread::unshare_unsafe(flags) }?)
}

#[expect(unsafe_code, reason = "rustix has no mount_setattr")]
pub(super) fn set_attributes(path: &Path, flags: libc::c_int, attr_set: u64, attr_clr: u64) -> io::Result<()> {
    let (path, attributes) = (
        CString::new(path.as_os_str().as_bytes())?,
        libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 },
    );
    // SAFETY: both pointers are valid for the call, and the size is that of the structure.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Tests in the sandbox still start servers and talk to them.
#[expect(unsafe_code, reason = "rustix has no SIOCSIFFLAGS")]
fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM, None)?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
    let request =
        libc::ifreq { ifr_name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short } };
    // SAFETY: the request is a whole `ifreq`, of which this ioctl reads the name and the flags.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
