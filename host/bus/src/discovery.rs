//! The files through which a hub is found on its own machine.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pihost_workspace::{open_regular, read_regular};
use serde::{Deserialize, Serialize};

use crate::local::{is_running, write_private};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// `server.json`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Announcement {
    pub version: u32,
    pub project: String,
    pub pid: Option<i32>,
    pub host: String,
    pub port: u16,
    pub local_url: String,
    pub public_url: String,
    pub started_at: String,
    pub server_id: String,
}

#[derive(Serialize, Deserialize)]
struct Secret {
    token: String,
}

pub(crate) struct HubFiles {
    announcement: PathBuf,
    secret: PathBuf,
    pub journal: PathBuf,
    pub lock: PathBuf,
}

impl HubFiles {
    pub fn of(home: &Path, pool: &str) -> Self {
        let root = home.join(".pi/coms-net");
        let (shared, own) = (root.join("projects").join(pool), root.join("pihost").join(pool));
        Self {
            announcement: shared.join("server.json"),
            secret: shared.join("server.secret.json"),
            journal: own.join("journal.jsonl"),
            lock: own.join("lock"),
        }
    }

    /// What a hub that is still running has announced.
    pub fn live(&self) -> Option<Announcement> {
        let said: Announcement =
            serde_json::from_slice(&read_regular(&self.announcement, MAX_FILE_BYTES).ok()?).ok()?;
        Some(said).filter(|said| !said.local_url.is_empty() && said.pid.is_none_or(is_running))
    }

    /// Only from a file that nobody else could have read.
    pub fn token(&self) -> Option<String> {
        let file = open_regular(&self.secret).ok()?;
        file.metadata().ok().filter(|file| file.mode() & 0o777 == 0o600)?;
        serde_json::from_reader(io::BufReader::new(file.take(MAX_FILE_BYTES))).ok().map(|Secret { token }| token)
    }

    /// The secret goes first, so that whoever finds the hub can sign in.
    pub fn publish(&self, announcement: &Announcement, generated_token: Option<&str>) -> io::Result<()> {
        self.withdraw();
        if let Some(token) = generated_token {
            write_private(&self.secret, &serde_json::to_vec_pretty(&Secret { token: token.into() })?)?;
        }
        write_private(&self.announcement, &serde_json::to_vec_pretty(announcement)?).map(drop)
    }

    pub fn withdraw(&self) {
        let _ = (fs::remove_file(&self.announcement), fs::remove_file(&self.secret));
    }
}
