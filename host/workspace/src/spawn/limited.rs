//! Starts a command whose writes are limited.
//!
//! Patterns cannot be mounted: `**/*.md` names files that do not exist yet. So the command gets a view of its own in
//! which everything is read-only, and the [broker](super::broker) makes the writes that the limits allow on its behalf.
//! Whatever the broker does not know or refuses meets the read-only view, so no race and no unusual call gets past.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::fs::CWD;
use rustix::mount::{self, MoveMountFlags, OpenTreeFlags};
use rustix::thread::{self, CapabilitySet, UnshareFlags};

use super::{broker, namespace};
use crate::confine::Limited;

/// `scratch` is the temporary folder that it gets if a limit is sealed.
pub(super) fn spawn(command: &mut Command, limited: Limited, scratch: &Path) -> io::Result<Child> {
    let free: Vec<PathBuf> = match limited.limits.first() {
        Some(first) if limited.limits.iter().all(|limit| !limit.is_sealed) => {
            vec![first.temporary.clone(), "/dev/shm".into()]
        }
        _ => {
            command.env("TMPDIR", scratch);
            vec![scratch.into()]
        }
    };
    // A view, a filter and a set of capabilities each belong to one thread, and its children inherit them.
    let start = || {
        let unfit = |error| io::Error::other(format!("its writes cannot be limited on this system ({error})"));
        let listener = enter_view(&limited, &free).and_then(|()| broker::intercept()).map_err(unfit)?;
        io::Result::Ok((command.spawn()?, listener))
    };
    let started =
        std::thread::scope(|scope| std::thread::Builder::new().spawn_scoped(scope, start).map(|own| own.join()));
    let (child, listener) = started?.map_err(|_| io::Error::other("its thread panicked"))??;
    // If this fails the listener closes, and then each of the command's writes does.
    std::thread::Builder::new().spawn(move || broker::serve(&listener, &limited))?;
    Ok(child)
}

fn enter_view(limited: &Limited, free: &[PathBuf]) -> io::Result<()> {
    namespace::unshare(UnshareFlags::FS | UnshareFlags::NEWNS)?;
    // Copies are taken first, so that they keep whatever the helper has made read-only within them.
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let copy = |folder| mount::open_tree(CWD, folder, flags).map(|copy| (copy, folder));
    let copies = free.iter().filter(|folder| folder.exists()).map(copy).collect::<Result<Vec<_>, _>>()?;
    namespace::set_attributes(Path::new("/"), libc::AT_RECURSIVE, libc::MOUNT_ATTR_RDONLY, 0)?;
    for (copy, folder) in copies {
        mount::move_mount(copy, "", CWD, folder, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
    }
    for folder in limited.limits.iter().flat_map(|limit| &limit.kept).filter(|folder| folder.exists()) {
        // Renaming a folder above it would carry it out from under its patterns.
        let above = folder.ancestors().skip(1).filter(|above| free.iter().any(|free| above.starts_with(free)));
        above.collect::<Vec<_>>().into_iter().rev().try_for_each(namespace::pin)?;
        namespace::freeze(folder)?;
    }
    limited.ways_out.iter().filter(|path| path.exists()).try_for_each(|path| namespace::hide(path))?;
    // With less than other commands have, root's cannot borrow their writable view through `/proc`.
    Ok(thread::remove_capability_from_bounding_set(CapabilitySet::MKNOD)?)
}
