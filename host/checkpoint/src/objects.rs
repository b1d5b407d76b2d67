//! Reads git's objects.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use pihost_workspace::git::Repository;

use crate::version::Digest;

/// A `git cat-file` for each repository, started when it is first needed. It runs no filter and fetches nothing.
#[derive(Default)]
pub(crate) struct Objects(HashMap<PathBuf, (Child, BufReader<ChildStdout>)>);

impl Objects {
    /// The bytes of the file at `path`, which were `size` long when git stored them as `id`.
    pub fn file(&mut self, path: &Path, id: Digest, size: u32) -> Result<Vec<u8>, String> {
        let bytes = self.read(path, id).map_err(|error| format!("git cannot give its old contents ({error})"))?;
        if bytes.len() == size as usize {
            return Ok(bytes);
        }
        // With `core.autocrlf`, the object has bare line feeds.
        let converted = bytes.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        let why = "git holds it only in a converted form, as with LFS; try git restore";
        Some(converted).filter(|converted| converted.len() == size as usize).ok_or(why.into())
    }

    fn read(&mut self, path: &Path, id: Digest) -> io::Result<Vec<u8>> {
        let repository = Repository::of(path).ok_or_else(|| io::Error::other("the repository has gone"))?;
        let (git, answers) = match self.0.entry(repository.git_dir) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(place) => {
                let started = start(place.key())?;
                place.insert(started)
            }
        };
        writeln!(git.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?, "{}", String::from(id))?;
        let mut head = String::new();
        answers.read_line(&mut head)?;
        let size = head.split_whitespace().nth(2).and_then(|size| size.parse::<usize>().ok());
        let mut bytes = vec![0; size.ok_or_else(|| io::Error::other("the object is missing"))? + 1];
        answers.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(bytes)
    }
}

fn start(git_dir: &Path) -> io::Result<(Child, BufReader<ChildStdout>)> {
    let mut command = Command::new("git");
    // This git is not confined, so the repository's configuration must not get it to run anything.
    command.args(["-c", "core.fsmonitor=false", "--no-replace-objects", "cat-file", "--batch"]).env("GIT_DIR", git_dir);
    command.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")]);
    let mut git = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let answers = BufReader::new(git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
    Ok((git, answers))
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.0.values_mut().for_each(|(git, _)| _ = git.kill().and_then(|()| git.wait()));
    }
}
