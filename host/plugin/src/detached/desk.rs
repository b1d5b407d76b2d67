//! The folder through which one plugin, in one project, finds its detached agents and shares notes with them.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pihost_agent::screen::Form;
use pihost_bundle::digest;
use pihost_config::Dirs;
use pihost_workspace::{private_folder, read_regular};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAX_NAME_BYTES: usize = 160;
const MAX_NOTE_BYTES: usize = 4 << 20;
const MAX_NOTES: usize = 20_000;
const LAST_OUTPUT_BYTES: u64 = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Desk(PathBuf);

/// What an agent says of itself. It counts only while the agent holds the lock on its file.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub pid: u32,
    pub name: String,
    pub transcript: Option<PathBuf>,
}

/// The dialog that an agent has open.
#[derive(Serialize, Deserialize)]
pub struct Question {
    pub number: u64,
    /// A plugin's name, or `None` for pihost itself.
    pub asker: Option<String>,
    pub title: String,
    pub form: Form,
}

fn check_name(name: &str) -> Result<&str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    ensure!(
        is_plain && name.len() <= MAX_NAME_BYTES && name.starts_with(char::is_alphanumeric),
        "an id or name is up to {MAX_NAME_BYTES} ASCII letters, digits, `-`, `_` and `.`, and starts with a letter or digit"
    );
    Ok(name)
}

fn make_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    private_folder(folder).map(|()| folder)
}

/// Unlike `write_in_place`, a new file too appears whole.
fn publish(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(make_parent(path)?)?;
        draft.write_all(bytes)?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn parsed<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&read_regular(path, MAX_NOTE_BYTES as u64).ok()?).ok()
}

fn listed(folder: &Path) -> Result<Vec<String>> {
    let entries = if_exists(fs::read_dir(folder)).with_context(|| format!("cannot list {}", folder.display()))?;
    let names = entries.into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| check_name(name).is_ok()).collect();
    names.sort();
    Ok(names)
}

/// `None` if another holds it.
fn lock_if_free(path: &Path) -> Result<Option<File>> {
    pihost_workspace::try_lock(path).with_context(|| format!("cannot lock {}", path.display()))
}

impl Desk {
    pub(crate) fn of(plugin: &str, dirs: &Dirs) -> Self {
        let project = digest(dirs.places.cwd.as_os_str().as_bytes());
        Self(dirs.own().join("detached").join(plugin).join(&project[..16]))
    }

    fn path(&self, kind: &str, name: &str) -> Result<PathBuf> {
        Ok(self.0.join(kind).join(check_name(name)?))
    }

    /// Marks this process as the agent `id`, for as long as the file that it gives is open.
    pub async fn sign_in(&self, id: &str, record: &Record) -> Result<File> {
        // Whoever looks for live agents holds the lock for an instant.
        for _ in 0..100 {
            if let Some(mut file) = lock_if_free(&self.path("agents", id)?)? {
                file.set_len(0)?;
                file.write_all(&serde_json::to_vec(record)?)?;
                return Ok(file);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        bail!("the agent {id} is running already")
    }

    /// False once its record has been deleted, when nobody could find it to stop it.
    pub fn knows(&self, id: &str) -> bool {
        self.path("agents", id).is_ok_and(|path| path.exists())
    }

    /// The record of an agent that is alive. The kernel drops a lock when its process ends, so no pid is trusted.
    pub(crate) fn living(&self, id: &str) -> Option<Record> {
        let path = self.path("agents", id).ok()?;
        let is_held = matches!(File::open(&path).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock));
        is_held.then(|| parsed(&path)).flatten()
    }

    pub(crate) fn all_living(&self) -> Result<Vec<(String, Record)>> {
        let ids = listed(&self.0.join("agents"))?;
        Ok(ids.into_iter().filter_map(|id| self.living(&id).map(|record| (id, record))).collect())
    }

    /// Removes what is left of an agent that has ended.
    pub(crate) fn forget(&self, id: &str) -> Result<()> {
        for kind in ["agents", "output", "questions", "answers"] {
            if_exists(fs::remove_file(self.path(kind, id)?))?;
        }
        Ok(())
    }

    pub(crate) fn new_output(&self, id: &str) -> Result<File> {
        let path = self.path("output", id)?;
        let open = make_parent(&path).and_then(|_| File::options().append(true).create(true).open(&path));
        open.with_context(|| format!("cannot write {}", path.display()))
    }

    pub(crate) fn last_output(&self, id: &str) -> Result<String> {
        let mut bytes = Vec::new();
        if let Some(mut file) = if_exists(File::open(self.path("output", id)?))? {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LAST_OUTPUT_BYTES)))?;
            file.take(LAST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        }
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{fffd}').trim().into())
    }

    /// `None` withdraws the agent's question.
    pub fn ask(&self, id: &str, question: Option<&Question>) -> Result<()> {
        let path = self.path("questions", id)?;
        match question {
            Some(question) => publish(&path, &serde_json::to_vec(question)?),
            None => Ok(if_exists(fs::remove_file(path)).map(drop)?),
        }
    }

    /// The question that an agent has open, unless its answer is already on the way.
    pub(crate) fn question(&self, id: &str) -> Option<Question> {
        let question: Question = parsed(&self.path("questions", id).ok()?)?;
        self.answer_to(id, question.number).is_none().then_some(question)
    }

    pub(crate) fn answer(&self, id: &str, number: u64, answer: &str) -> Result<()> {
        publish(&self.path("answers", id)?, &serde_json::to_vec(&(number, answer))?)
    }

    pub fn answer_to(&self, id: &str, number: u64) -> Option<String> {
        let (answered, answer): (u64, String) = parsed(&self.path("answers", id).ok()?)?;
        (answered == number).then_some(answer)
    }

    pub(crate) fn notes(&self) -> Result<Vec<String>> {
        listed(&self.0.join("notes"))
    }

    pub(crate) fn read_note(&self, name: &str) -> Result<Option<String>> {
        let bytes = if_exists(read_regular(&self.path("notes", name)?, MAX_NOTE_BYTES as u64));
        let bytes = bytes.with_context(|| format!("cannot read the note {name}"))?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into()))
    }

    pub(crate) fn write_note(&self, name: &str, text: Option<&str>) -> Result<()> {
        let path = self.path("notes", name)?;
        let Some(text) = text else { return Ok(if_exists(fs::remove_file(path)).map(drop)?) };
        ensure!(text.len() <= MAX_NOTE_BYTES, "the note {name} is larger than 4 MiB");
        ensure!(path.exists() || self.notes()?.len() < MAX_NOTES, "a plugin may keep {MAX_NOTES} notes in a project");
        publish(&path, text.as_bytes())
    }

    pub(crate) fn lock(&self, name: &str) -> Result<Option<Lock>> {
        Ok(lock_if_free(&self.path("locks", name)?)?.map(Lock))
    }
}

pub(crate) struct Lock(File);

impl Drop for Lock {
    /// Closing it would not be enough while a process that another thread is starting has a copy.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
