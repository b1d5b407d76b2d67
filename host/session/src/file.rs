//! The bytes behind a session: a locked file, followed by whatever has not reached it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(crate) struct SessionFile {
    /// `None` keeps every line in memory.
    pub path: Option<PathBuf>,
    file: Option<File>,
    written: u64,
    unwritten: Vec<u8>,
}

/// The kernel drops the lock with its holder, so a killed process blocks nobody.
pub(crate) fn lock(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(io::Error::other("another pihost has it open. Close that one, or work on a copy with --fork"))
        }
        // Some network file systems have no locks, and sessions should still work there.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
    }
}

pub(crate) fn open_regular(path: &Path, append: bool) -> io::Result<File> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::options().read(true).append(append).open(path)
}

impl SessionFile {
    pub fn planned(path: Option<PathBuf>, bytes: Vec<u8>) -> Self {
        Self { path, file: None, written: 0, unwritten: bytes }
    }

    /// `file` is open for appending, and locked.
    pub fn opened(path: &Path, file: File) -> io::Result<Self> {
        let (written, mut last) = (file.metadata()?.len(), *b"\n");
        file.read_at(&mut last, written.saturating_sub(1))?;
        let unwritten = if last == *b"\n" { Vec::new() } else { vec![b'\n'] };
        Ok(Self { path: Some(std::path::absolute(path)?), file: Some(file), written, unwritten })
    }

    pub fn exists(&self) -> bool {
        self.file.is_some()
    }

    /// Gives the place that `line` will have.
    pub fn queue(&mut self, line: &[u8]) -> Range<u64> {
        // Pi takes no lock, so it may have appended since we did.
        if let Some(metadata) =
            self.file.as_ref().filter(|_| self.unwritten.is_empty()).and_then(|file| file.metadata().ok())
        {
            self.written = metadata.len();
            // If the file has been deleted under us, the next flush writes it anew.
            if metadata.nlink() == 0
                && let Ok(all) = self.read(&(0..self.written))
            {
                *self = Self::planned(self.path.take(), all);
            }
        }
        let start = self.written + self.unwritten.len() as u64;
        self.unwritten.extend_from_slice(line);
        start..start + line.len() as u64
    }

    pub fn read(&self, place: &Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; place.end.min(self.written).saturating_sub(place.start) as usize];
        self.file.iter().try_for_each(|file| file.read_exact_at(&mut bytes, place.start))?;
        let [start, end] = [place.start, place.end].map(|at| at.saturating_sub(self.written) as usize);
        bytes.extend(self.unwritten.get(start..end).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(bytes)
    }

    /// After a failure the next call goes on from the very byte where this one stopped.
    pub fn flush(&mut self) -> io::Result<()> {
        let file = match (&mut self.file, &self.path) {
            (Some(file), _) => file,
            (none, Some(path)) => {
                DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(Path::new(".")))?;
                let file = File::options().read(true).append(true).create_new(true).mode(0o600).open(path)?;
                lock(&file)?;
                none.insert(file)
            }
            (_, None) => return Ok(()),
        };
        while !self.unwritten.is_empty() {
            let written = file.write(&self.unwritten)?;
            self.unwritten.drain(..written);
            self.written += written as u64;
        }
        self.unwritten.shrink_to(64 << 10);
        Ok(())
    }
}

/// Swaps in a migrated copy. It is locked before it takes the name, so no other process can slip in.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let real = path.canonicalize()?;
    let mut copy = tempfile::Builder::new().append(true).tempfile_in(real.parent().unwrap_or(Path::new(".")))?;
    copy.write_all(bytes)?;
    copy.as_file().set_permissions(fs::metadata(&real)?.permissions())?;
    copy.as_file().sync_all()?;
    lock(copy.as_file())?;
    Ok(copy.persist(real)?)
}
