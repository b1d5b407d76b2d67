//! Has git pass over masked files that nothing ignores, since `git add -A` stops at a file that it cannot open.
//!
//! Only a script that stages files gets this. To any other, git still says truly that they are not ignored.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::files::read_regular;
use crate::git::Repository;
use crate::paths::{Places, real_path};
use crate::policy::Policies;

const MAX_USERS_BYTES: u64 = 1 << 20;

/// What stands in for the user's own file of exclusions, in one repository.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Excludes {
    /// The repository's git folder, as a pattern.
    git_dir: Vec<u8>,
    patterns: Vec<u8>,
}

pub(super) fn stages_files(words: &[String]) -> bool {
    words.first().is_some_and(|program| Path::new(program).ends_with("git"))
        && words.iter().any(|word| ["add", "stage", "stash"].contains(&word.as_str()))
}

/// Those of the `hidden` paths that git would try to add.
pub(super) fn in_gits_way(repository: &Repository, hidden: &[PathBuf]) -> Vec<PathBuf> {
    let inside: Vec<_> = hidden.iter().filter(|path| path.starts_with(&repository.root)).collect();
    let unignored = repository.list_files(&["--others", "--exclude-standard"], &inside);
    inside.into_iter().filter(|path| unignored.iter().any(|file| file.starts_with(path))).cloned().collect()
}

impl Excludes {
    pub(super) fn new(repository: &Repository, paths: &[PathBuf], places: &Places, policies: &Policies) -> Self {
        // A command can name any file in the repository's configuration, and will be able to read our copy.
        let users = Some(real_path(&users_file(repository, places))).filter(|file| policies.hider(file).is_none());
        let mut patterns = users.and_then(|file| read_regular(&file, MAX_USERS_BYTES).ok()).unwrap_or_default();
        for inside in paths.iter().filter_map(|path| path.strip_prefix(&repository.root).ok()) {
            patterns.extend([b"\n/", &*literal(inside)].concat());
        }
        Self { git_dir: literal(&repository.git_dir), patterns }
    }

    /// Adds to the configuration that `command` has in its environment. It needs the files for as long as it runs.
    pub fn configure(&self, command: &mut Command) -> io::Result<[NamedTempFile; 2]> {
        let saved = |bytes: &[u8]| {
            let mut file = NamedTempFile::with_prefix("pihost-git-")?;
            file.write_all(bytes).map(|()| file)
        };
        let patterns = saved(&self.patterns)?;
        let quoted = patterns.path().to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        let configuration = saved(format!("[core]\nexcludesFile = \"{quoted}\"\n").as_bytes())?;
        let count: usize = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
        let key = [b"includeIf.gitdir:", &*self.git_dir, b".path"].concat();
        command
            .env(format!("GIT_CONFIG_KEY_{count}"), OsStr::from_bytes(&key))
            .env(format!("GIT_CONFIG_VALUE_{count}"), configuration.path())
            .env("GIT_CONFIG_COUNT", (count + 1).to_string());
        Ok([patterns, configuration])
    }
}

fn users_file(repository: &Repository, places: &Places) -> PathBuf {
    let named = repository.ask(["config", "-z", "--path", "core.excludesFile"]).pop();
    named.unwrap_or_else(|| {
        let folder = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        folder.map_or_else(|| places.home.join(".config"), PathBuf::from).join("git/ignore")
    })
}

/// A pattern of git's that matches `path`. A line cannot hold a line break, so any letter stands for one.
fn literal(path: &Path) -> Vec<u8> {
    let escaped = |&byte: &u8| match byte {
        b'\n' | b'\r' => vec![b'?'],
        b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', byte],
        _ => vec![byte],
    };
    path.as_os_str().as_bytes().iter().flat_map(escaped).collect()
}
