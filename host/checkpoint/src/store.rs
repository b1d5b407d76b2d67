//! The copies and the journals on disk, which every project shares.
//!
//! `copies/HASH` holds a file's bytes. `turns/ID` is a line with the format's version, then a line for each change, and
//! `turns/ID.undone` marks it as undone. Past the limits the oldest files go, and a restore names what it then lacks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use pihost_workspace::private_folder;
use sha2::{Digest as _, Sha256};

use crate::version::{Change, Digest, Direction};

const HEADER: &str = r#"{"version":1}"#;
const DAY: Duration = Duration::from_secs(86_400);
/// Git keeps an object that nothing refers to for this long too.
const KEPT_DAYS: u32 = 14;
const BLOCK_BYTES: u64 = 4096;

pub struct Store {
    folder: PathBuf,
    pub(crate) max_bytes: u64,
    /// Written since the tally on disk was last brought up to date.
    untallied: AtomicU64,
}

impl Store {
    /// Nothing is created until there is something to keep.
    pub fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self { folder, max_bytes, untallied: AtomicU64::new(0) }
    }

    fn copy_path(&self, digest: Digest) -> PathBuf {
        self.folder.join("copies").join(String::from(digest))
    }

    fn journal_path(&self, turn: &str) -> PathBuf {
        let name: String = turn.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '-').collect();
        self.folder.join("turns").join(format!("t{name}"))
    }

    fn marker_path(&self, turn: &str) -> PathBuf {
        self.journal_path(turn).with_extension("undone")
    }

    fn prepare(&self, file: &Path, bytes: usize) -> io::Result<()> {
        self.untallied.fetch_add((bytes as u64).next_multiple_of(BLOCK_BYTES), Ordering::Relaxed);
        private_folder(file.parent().unwrap_or(file))
    }

    pub(crate) fn keep(&self, bytes: &[u8]) -> io::Result<Digest> {
        let digest = Digest::new(&Sha256::digest(bytes));
        if !self.renew(digest) {
            let path = self.copy_path(digest);
            self.prepare(&path, bytes.len())?;
            let mut draft = tempfile::NamedTempFile::new_in(self.folder.join("copies"))?;
            draft.write_all(bytes)?;
            draft.persist(path)?;
        }
        Ok(digest)
    }

    /// Makes a copy the last to go. False if there is none.
    pub(crate) fn renew(&self, digest: Digest) -> bool {
        File::open(self.copy_path(digest)).and_then(|copy| copy.set_modified(SystemTime::now())).is_ok()
    }

    pub(crate) fn copy(&self, digest: Digest) -> Option<Vec<u8>> {
        fs::read(self.copy_path(digest)).ok().filter(|bytes| Digest::new(&Sha256::digest(bytes)) == digest)
    }

    /// A turn that has been undone starts afresh.
    pub(crate) fn append(&self, turn: &str, changes: &[Change]) -> Result<()> {
        let path = self.journal_path(turn);
        if self.is_undone(turn) {
            remove(&path)?;
            self.mark(turn, Direction::Redo)?;
        }
        // Each line is started by its own newline, so that one cut short by a crash spoils no other.
        let mut text = String::from(if path.exists() { "" } else { HEADER });
        for change in changes {
            text += &format!("\n{}", serde_json::to_string(change)?);
        }
        self.prepare(&path, text.len())?;
        Ok(File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())?)
    }

    pub(crate) fn changes(&self, turn: &str) -> Result<Vec<Change>> {
        let bytes = fs::read(self.journal_path(turn)).context("its checkpoint is no longer kept")?;
        let mut lines = bytes.split(|byte| *byte == b'\n');
        ensure!(lines.next() == Some(HEADER.as_bytes()), "its checkpoint is damaged, or from a later pihost");
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Whether that turn changed any file.
    pub fn has(&self, turn: &str) -> bool {
        self.journal_path(turn).exists()
    }

    pub fn is_undone(&self, turn: &str) -> bool {
        self.marker_path(turn).exists()
    }

    /// Notes which way the turn was last played.
    pub(crate) fn mark(&self, turn: &str, played: Direction) -> io::Result<()> {
        match played {
            Direction::Undo => fs::write(self.marker_path(turn), ""),
            Direction::Redo => remove(&self.marker_path(turn)),
        }
    }

    /// Keeps within the limits. A running total spares listing everything more than once a day.
    pub(crate) fn tidy(&self) -> io::Result<()> {
        let added = self.untallied.swap(0, Ordering::Relaxed);
        if added == 0 {
            return Ok(());
        }
        let (tally, swept) = (self.folder.join("bytes"), self.folder.join("swept"));
        let total = fs::read_to_string(&tally).ok().and_then(|text| text.parse::<u64>().ok()).map(|old| old + added);
        let is_recent = swept.metadata().is_ok_and(|file| age(&file) < DAY);
        let total = match total.filter(|total| is_recent && *total <= self.max_bytes) {
            Some(total) => total,
            None => fs::write(swept, "\n").and_then(|()| self.sweep())?,
        };
        fs::write(tally, total.to_string())
    }

    /// Gives the size of what is left. It leaves some room, so that the next write does not sweep again.
    fn sweep(&self) -> io::Result<u64> {
        let entries = ["copies", "turns"].into_iter().flat_map(|name| fs::read_dir(self.folder.join(name))).flatten();
        let describe = |entry: fs::DirEntry| entry.metadata().map(|file| (age(&file), file.len(), entry.path()));
        let mut files: Vec<_> = entries.flatten().flat_map(describe).collect();
        files.sort();
        let (mut seen, mut left) = (0, 0);
        for (age, bytes, path) in files {
            seen += bytes.next_multiple_of(BLOCK_BYTES);
            if age > DAY * KEPT_DAYS || seen > self.max_bytes / 4 * 3 { remove(&path)? } else { left = seen }
        }
        Ok(left)
    }
}

fn age(file: &fs::Metadata) -> Duration {
    file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// Another pihost may have removed it first.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
