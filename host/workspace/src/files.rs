//! Reading without hanging, and writing without losing anything.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::paths::real_path;

/// Opens `path` if it is a regular file. A FIFO would hang, and a device might never end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let check = |metadata: fs::Metadata| match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a directory")),
        _ => Err(io::Error::other("it is not a regular file, but a pipe, socket or device")),
    };
    // Merely opening some devices has an effect, so look first; and again after, in case it was swapped.
    check(path.metadata()?)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    check(file.metadata()?)?;
    Ok(file)
}

/// The whole of a regular file that is at most `limit` bytes long.
pub fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(path)?;
    let (length, mut bytes) = (file.metadata()?.len(), Vec::new());
    if length <= limit {
        bytes.reserve(length as usize + 1);
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if length.max(bytes.len() as u64) > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// Makes `path`, and any missing folder above it, for its owner alone.
pub fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Locks `path`, which is made if need be, for as long as the file stays open. `None` if another holds it.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    private_folder(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    let file = File::options().append(true).create(true).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Gives a file new contents, and leaves it the same file: links to it, its mode and its owner all stay.
///
/// A full disk leaves the old contents whole. Missing folders are created.
pub fn write_in_place(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = real_path(path);
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let old = match open_regular(&path) {
        Ok(file) => file.metadata()?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            return File::create_new(&path)?.write_all(bytes).inspect_err(|_| _ = fs::remove_file(&path));
        }
        Err(error) => return Err(error),
    };
    // Also proves that we may write to it, which a rename would not ask.
    let file = File::options().write(true).open(&path)?;
    if old.nlink() == 1 && !has_attributes(&file) && replace(&path, folder, &old, bytes).is_ok() {
        return Ok(());
    }
    // The growth is written first, so that running out of space is found before any old byte is lost.
    let kept = bytes.len().min(old.len() as usize);
    file.write_all_at(&bytes[kept..], kept as u64).inspect_err(|_| _ = file.set_len(old.len()))?;
    file.write_all_at(&bytes[..kept], 0)?;
    file.set_len(bytes.len() as u64)
}

/// Access lists and other extended attributes would not survive a rename.
fn has_attributes(file: &File) -> bool {
    rustix::fs::flistxattr(file, &mut [0u8; 0][..]).is_ok_and(|length| length > 0)
}

/// Swaps in a finished copy, so that being killed part-way loses nothing.
fn replace(path: &Path, folder: &Path, old: &fs::Metadata, bytes: &[u8]) -> io::Result<()> {
    let mut copy = tempfile::Builder::new().prefix(".pihost-").tempfile_in(folder)?;
    copy.write_all(bytes)?;
    std::os::unix::fs::fchown(copy.as_file(), Some(old.uid()), Some(old.gid()))?;
    copy.as_file().set_permissions(old.permissions())?;
    copy.persist(path)?;
    Ok(())
}
