//! The files through which peers on one machine find each other.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use jiff::Timestamp;
use pihost_workspace::{private_folder, read_regular};
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;

use super::line::is_deserted;
use crate::local::{is_running, write_private};
use crate::message::from_json;
use crate::peer::{Card, check_name, numbered, one_line, timestamp};

const MAX_ENTRY_BYTES: u64 = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(flatten)]
    pub card: Card,
    pub pid: i32,
    pub endpoint: PathBuf,
    #[serde(default)]
    version: u32,
    heartbeat_at: Option<String>,
    /// Where it was read, which its `name` must never decide.
    #[serde(skip)]
    path: PathBuf,
}

impl Entry {
    /// It never blocks, even on a peer that has stopped taking connections.
    pub fn is_deserted(&self) -> bool {
        UnixStream::connect(&self.endpoint)
            .now_or_never()
            .and_then(Result::err)
            .is_some_and(|error| is_deserted(&error))
    }

    fn is_older_than(&self, age: Duration) -> bool {
        let written = self.heartbeat_at.as_ref().unwrap_or(&self.card.started_at).parse::<Timestamp>();
        written.is_ok_and(|written| written < Timestamp::now() - age)
    }
}

pub(super) struct Registry {
    pub root: PathBuf,
    /// An entry this old, whose socket nobody listens on, is dead even if its pid has been used again.
    pub dead_after: Duration,
}

impl Registry {
    fn folder(&self, pool: &str) -> PathBuf {
        self.root.join("projects").join(pool).join("agents")
    }

    fn path(&self, card: &Card) -> PathBuf {
        self.folder(&card.project).join(format!("{}.json", card.name))
    }

    pub fn changed_at(&self, pool: &str) -> Option<SystemTime> {
        self.folder(pool).metadata().and_then(|folder| folder.modified()).ok()
    }

    /// The live entries of one pool, or of all for "*". Dead ones are removed.
    pub fn entries(&self, pool: &str) -> Vec<Entry> {
        let names = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        if pool == "*" {
            let pools = names(self.root.join("projects")).filter_map(|pool| pool.file_name().into_string().ok());
            return pools.filter(|pool| pool != "*").flat_map(|pool| self.entries(&pool)).collect();
        }
        let files = names(self.folder(pool)).map(|file| file.path());
        files
            .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
            .filter_map(|path| self.live(&path, pool))
            .collect()
    }

    /// By name within the pool, or by id anywhere.
    pub fn find(&self, pool: &str, target: &str) -> Option<Entry> {
        let is_plain = check_name("name", target).is_ok();
        let named = || self.live(&self.folder(pool).join(format!("{target}.json")), pool);
        is_plain.then(named).flatten().or_else(|| self.with_id(target))
    }

    pub fn with_id(&self, session: &str) -> Option<Entry> {
        self.entries("*")
            .into_iter()
            .filter(|entry| entry.card.session_id == session)
            .max_by(|a, b| a.card.started_at.cmp(&b.card.started_at))
    }

    fn live(&self, path: &Path, pool: &str) -> Option<Entry> {
        let mut entry = read(path)?;
        entry.card.project = one_line(pool);
        if is_running(entry.pid) && !(entry.is_older_than(self.dead_after) && entry.is_deserted()) {
            return Some(entry);
        }
        // A restarted peer may be taking this very file over.
        let _turn = self.lock().ok()?;
        self.remove(&read(path).filter(|again| again.pid == entry.pid)?);
        None
    }

    fn remove(&self, dead: &Entry) {
        let _ = fs::remove_file(&dead.path);
        let is_socket = dead.endpoint.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
        if is_socket && dead.endpoint.parent() == Some(&self.root.join("sockets")) && dead.is_deserted() {
            let _ = fs::remove_file(&dead.endpoint);
        }
    }

    /// Keeps other pihost processes from binding, choosing a name or cleaning up.
    pub fn lock(&self) -> io::Result<File> {
        private_folder(&self.root)?;
        let root = File::open(&self.root)?;
        root.lock().map(|()| root)
    }

    /// Registers under the first free name, and gives it.
    pub fn enter(&self, mut card: Card, endpoint: &Path) -> io::Result<String> {
        let _turn = self.lock()?;
        for name in numbered(&card.name.clone()) {
            card.name = name;
            let holder = read(&self.path(&card)).filter(|holder| holder.card.session_id != card.session_id);
            match holder {
                Some(holder) if is_running(holder.pid) && !holder.is_deserted() => continue,
                Some(dead) => self.remove(&dead),
                None => {}
            }
            break;
        }
        let (path, pid) = (self.path(&card), std::process::id() as i32);
        let entry = Entry { card, pid, endpoint: endpoint.into(), version: 1, heartbeat_at: Some(timestamp()), path };
        write_private(&entry.path, &serde_json::to_vec_pretty(&entry)?)?;
        Ok(entry.card.name)
    }

    pub fn withdraw(&self, card: &Card) {
        if let Some(own) = read(&self.path(card)).filter(|entry| entry.card.session_id == card.session_id) {
            let _ = fs::remove_file(own.path);
        }
    }
}

fn read(path: &Path) -> Option<Entry> {
    let entry: Entry = from_json(&read_regular(path, MAX_ENTRY_BYTES).ok()?)?;
    Some(Entry { path: path.into(), ..entry }).filter(|entry| !entry.card.session_id.is_empty())
}
