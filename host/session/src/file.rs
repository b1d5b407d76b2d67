//! The locked file behind a session.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(crate) struct SessionFile {
    pub path: PathBuf,
    file: Option<File>,
    unwritten: Vec<u8>,
}

/// The kernel drops the lock with its holder, so a killed process blocks nobody.
fn lock(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(io::Error::other("another pihost has it open. Close that one, or work on a copy with --fork"))
        }
        // Some network file systems have no locks, and sessions should still work there.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
    }
}

impl SessionFile {
    pub fn planned(path: PathBuf, header: Vec<u8>) -> Self {
        Self { path, file: None, unwritten: header }
    }

    pub fn open(path: &Path) -> io::Result<(Self, Vec<u8>)> {
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = File::options().read(true).append(true).open(path)?;
        lock(&file)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let unwritten = if bytes.last().is_none_or(|last| *last == b'\n') { Vec::new() } else { vec![b'\n'] };
        Ok((Self { path: std::path::absolute(path)?, file: Some(file), unwritten }, bytes))
    }

    pub fn exists(&self) -> bool {
        self.file.is_some()
    }

    pub fn queue(&mut self, line: &[u8]) {
        self.unwritten.extend_from_slice(line);
    }

    /// After a failure the next call goes on from the very byte where this one stopped.
    pub fn flush(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                DirBuilder::new().recursive(true).mode(0o700).create(self.path.parent().unwrap_or(Path::new(".")))?;
                let file = File::options().append(true).create_new(true).mode(0o600).open(&self.path)?;
                lock(&file)?;
                none.insert(file)
            }
        };
        while !self.unwritten.is_empty() {
            let written = file.write(&self.unwritten)?;
            self.unwritten.drain(..written);
        }
        Ok(())
    }

    /// Swaps in a migrated copy. It is locked before it takes the name, so no other process can slip in.
    pub fn replace(&mut self, bytes: &[u8]) -> io::Result<()> {
        let real = self.path.canonicalize()?;
        let mut copy = tempfile::Builder::new().append(true).tempfile_in(real.parent().unwrap_or(Path::new(".")))?;
        copy.write_all(bytes)?;
        copy.as_file().set_permissions(fs::metadata(&real)?.permissions())?;
        copy.as_file().sync_all()?;
        lock(copy.as_file())?;
        self.file = Some(copy.persist(real)?);
        self.unwritten.clear();
        Ok(())
    }
}
