//! The file from which a restarted hub recovers its messages.
//!
//! A change is written before anybody is told of it. It is not synced, so it outlives the process but not the machine.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::ledger::Message;
use crate::local::write_private;

const VERSION: u32 = 1;
const SLACK_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record<'a> {
    Version(u32),
    /// As it now stands.
    Message(Cow<'a, Message>),
    Delivered(Cow<'a, str>),
    /// A message, and the instance of its target.
    Claimed(Cow<'a, str>, Cow<'a, str>),
}

pub(super) struct Journal {
    path: PathBuf,
    /// Made at the first message.
    file: Option<File>,
    length: usize,
    /// The length at which it is worth rewriting.
    limit: usize,
}

fn line(record: &Record) -> io::Result<Vec<u8>> {
    // The newline comes first, so that a record that was cut short spoils no other.
    let mut line = vec![b'\n'];
    serde_json::to_writer(&mut line, record)?;
    Ok(line)
}

impl Journal {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), file: None, length: 0, limit: SLACK_BYTES }
    }

    pub fn replay(path: &Path, mut apply: impl FnMut(Record)) -> Result<()> {
        let unreadable = || format!("cannot read {}", path.display());
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened.with_context(unreadable)?,
        };
        for line in BufReader::new(file).split(b'\n') {
            match serde_json::from_slice(&line.with_context(unreadable)?) {
                Ok(Record::Version(version)) => {
                    ensure!(version == VERSION, "{} is from a newer pihost", path.display())
                }
                Ok(record) => apply(record),
                Err(_) => {}
            }
        }
        Ok(())
    }

    pub fn add(&mut self, record: &Record) -> io::Result<()> {
        let (line, file) = (line(record)?, self.file.take());
        let file = file.map_or_else(|| write_private(&self.path, &self::line(&Record::Version(VERSION))?), Ok)?;
        self.length += line.len();
        self.file.insert(file).write_all(&line)
    }

    pub fn is_bloated(&self) -> bool {
        self.length > self.limit
    }

    /// Keeps only these. With none, there is no file.
    pub fn rewrite<'a>(&mut self, messages: impl Iterator<Item = &'a Message>) -> io::Result<()> {
        let mut messages = messages.peekable();
        if messages.peek().is_none() {
            *self = Self::new(&self.path);
            let _ = fs::remove_file(&self.path);
            return Ok(());
        }
        self.limit = self.length + SLACK_BYTES;
        let draft = self.path.with_extension("new");
        let mut file = io::BufWriter::new(write_private(&draft, &line(&Record::Version(VERSION))?)?);
        messages
            .into_iter()
            .try_for_each(|message| file.write_all(&line(&Record::Message(Cow::Borrowed(message)))?))?;
        let file = file.into_inner()?;
        let length = file.metadata()?.len() as usize;
        fs::rename(draft, &self.path)?;
        (self.file, self.length, self.limit) = (Some(file), length, 2 * length + SLACK_BYTES);
        Ok(())
    }
}
