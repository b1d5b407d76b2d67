//! Notices a project's controls that appear while commands can run.
//!
//! A file that is not there cannot be mounted read-only. So a helper notes how such controls stand before it starts a
//! command, and takes the note back once its last process has gone, unless one of them has appeared. The note comes
//! first so that killing the helper, or pihost, leaves it in place.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::{private_folder, write_in_place};
use crate::paths::real_path;

/// The ending of a note whose commands have all gone.
const CLOSED: &str = "closed";

/// How one control stood.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Sighting {
    named: PathBuf,
    real: PathBuf,
    exists: bool,
}

impl Sighting {
    fn of(named: PathBuf) -> Self {
        let real = real_path(&named);
        Self { exists: real.exists(), named, real }
    }

    /// Whether it has since appeared, or a link has made it another file.
    fn has_arrived(&self) -> bool {
        let now = Self::of(self.named.clone());
        now.real != self.real || now.exists && !self.exists
    }
}

/// One project's controls that a command may have made, until the user confirms them.
pub struct Arrivals {
    /// Holds the notes of every project. It must be among the controls.
    pub notes: PathBuf,
    /// The project's folder of configuration, as it is named.
    pub folder: PathBuf,
    /// pihost's own controls in that folder.
    pub names: &'static [&'static str],
}

impl Arrivals {
    pub fn unconfirmed(&self) -> Vec<PathBuf> {
        let mut arrived = Vec::new();
        for (file, sightings) in self.notes() {
            let earlier = arrived.len();
            arrived.extend(sightings.into_iter().filter(Sighting::has_arrived).map(|sighting| sighting.named));
            // What it told of has been deleted. If it cannot go now, it will next time.
            if arrived.len() == earlier && is_closed(&file) {
                let _ = fs::remove_file(file);
            }
        }
        arrived.sort();
        arrived.dedup();
        arrived
    }

    /// Accepts the controls as they stand. Commands that are still running stay noted.
    pub fn confirm(&self) -> io::Result<()> {
        for (file, sightings) in self.notes() {
            if is_closed(&file) {
                fs::remove_file(file)?;
            } else if sightings.iter().any(Sighting::has_arrived) {
                let now: Vec<_> = sightings.into_iter().map(|sighting| Sighting::of(sighting.named)).collect();
                write_in_place(&file, &serde_json::to_vec(&now)?)?;
            }
        }
        Ok(())
    }

    /// One that cannot be parsed is still being written, and its command has not started.
    fn notes(&self) -> impl Iterator<Item = (PathBuf, Vec<Sighting>)> {
        fs::read_dir(&self.notes).into_iter().flatten().flatten().filter_map(|entry| {
            let sightings: Vec<Sighting> = serde_json::from_slice(&fs::read(entry.path()).ok()?).ok()?;
            (sightings.first()?.named.parent()? == self.folder).then(|| (entry.path(), sightings))
        })
    }

    /// How the controls stand that no mount among `read_only` covers, guards' rule files included.
    pub(super) fn exposed<'a>(
        &self,
        rule_files: impl Iterator<Item = &'a PathBuf>,
        read_only: &[PathBuf],
    ) -> Vec<Sighting> {
        let real_folder = real_path(&self.folder);
        let rules = rule_files.filter(|file| file.parent() == Some(&real_folder)).filter_map(|file| file.file_name());
        let named = self.names.iter().map(AsRef::as_ref).chain(rules).map(|name| self.folder.join(name));
        named.filter(|file| !read_only.iter().any(|covered| file.starts_with(covered))).map(Sighting::of).collect()
    }

    /// Where the agent folder cannot be written, commands run with no note.
    pub(super) fn make_room(&self) -> Option<PathBuf> {
        private_folder(&self.notes).ok().map(|()| self.notes.clone())
    }
}

fn is_closed(note: &Path) -> bool {
    note.extension().is_some_and(|ending| ending == CLOSED)
}

/// A helper's notes.
pub(crate) struct Lookout {
    /// Opened outside the helper's namespace, so that it stays writable when its path does not.
    folder: File,
    open: Vec<(PathBuf, Vec<Sighting>)>,
}

impl Lookout {
    pub fn new(notes: &Path) -> io::Result<Self> {
        Ok(Self { folder: File::open(notes)?, open: Vec::new() })
    }

    /// Must come before the command starts.
    pub fn note(&mut self, sightings: &[Sighting]) -> io::Result<()> {
        if sightings.is_empty() || self.open.iter().any(|(_, noted)| noted == sightings) {
            return Ok(());
        }
        let folder = format!("/proc/self/fd/{}", self.folder.as_raw_fd());
        let mut note = tempfile::Builder::new().prefix("").rand_bytes(12).tempfile_in(folder)?;
        note.write_all(&serde_json::to_vec(sightings)?)?;
        self.open.push((note.into_temp_path().keep()?, sightings.into()));
        Ok(())
    }

    /// For when no command, and nothing that one started, is left. A failure costs the user one question at most.
    pub fn close(&mut self) {
        for (note, sightings) in self.open.drain(..) {
            let _ = if sightings.iter().any(Sighting::has_arrived) {
                fs::rename(&note, note.with_extension(CLOSED))
            } else {
                fs::remove_file(note)
            };
        }
    }
}
