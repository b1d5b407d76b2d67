//! The files and processes of the peers and the hub on this machine.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use pihost_workspace::private_folder;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

/// Swaps in a file that only its owner could ever read.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let folder = path.parent().unwrap_or(path);
    private_folder(folder)?;
    let mut file = tempfile::Builder::new().suffix(".tmp").tempfile_in(folder)?;
    file.write_all(bytes)?;
    Ok(file.persist(path)?)
}

pub(crate) fn is_running(pid: i32) -> bool {
    let pid = Some(pid).filter(|pid| *pid > 0).and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}
