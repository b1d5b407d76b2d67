//! Where a project's sessions are kept.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use memchr::memmem;
use pihost_model::{Message, text_of};

use crate::entry::{Header, Record};
use crate::{file, load};

/// How far into a file a listing looks for its first prompt, and how far from its end for its name.
const HEAD_BYTES: u64 = 1 << 20;
const TAIL_BYTES: u64 = 16 << 10;
/// A file name may have 255 bytes, and a folder's name is the project's whole path.
const MAX_FOLDER_NAME: usize = 250;

#[derive(Clone)]
pub struct Shelf {
    folder: PathBuf,
    /// The folder that holds every project's folder, unless the user chose a flat one.
    root: Option<PathBuf>,
    cwd: PathBuf,
}

impl Shelf {
    /// `chosen` is the user's own session folder, if they have one.
    pub fn new(agent_dir: &Path, chosen: Option<PathBuf>, cwd: &Path) -> Self {
        let root = agent_dir.join("sessions");
        let name = cwd.to_string_lossy().trim_start_matches('/').replace(['/', '\\', ':'], "-");
        let usual = root.join(format!("--{}--", &name[..name.floor_char_boundary(MAX_FOLDER_NAME)]));
        Self { root: chosen.is_none().then_some(root), folder: chosen.unwrap_or(usual), cwd: cwd.into() }
    }

    pub fn path_for(&self, header: &Header) -> PathBuf {
        self.folder.join(format!("{}_{}.jsonl", header.timestamp.replace([':', '.'], "-"), header.id).replace('/', "-"))
    }

    /// Child agents' sessions are in a folder of their own, where no list of sessions looks.
    pub fn path_for_child(&self, id: &str) -> PathBuf {
        self.folder.join("children").join(format!("{}.jsonl", id.replace('/', "-")))
    }

    /// This project's sessions, newest first. Projects can share a folder's name, so each header is checked.
    fn own(&self) -> impl Iterator<Item = (PathBuf, Header)> {
        let is_here = |cwd: &Path| {
            cwd == self.cwd.to_string_lossy().as_ref() || cwd.canonicalize().is_ok_and(|real| real == self.cwd)
        };
        sessions_in([self.folder.clone()]).filter(move |(_, header)| is_here(&header.cwd))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn latest(&self) -> Option<PathBuf> {
        self.own().next().map(|(path, _)| path)
    }

    pub fn with_id(&self, id: &str) -> Option<PathBuf> {
        self.own().find(|(_, header)| header.id == id).map(|(path, _)| path)
    }

    fn everywhere(&self) -> impl Iterator<Item = (PathBuf, Header)> {
        let projects = self.root.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        sessions_in(projects.chain(self.root.is_none().then(|| self.folder.clone())))
    }

    /// The session with this id, or else the newest whose id starts so: in this project, or else in any.
    pub fn find(&self, prefix: &str) -> Option<PathBuf> {
        let starts_so = || self.own().chain(self.everywhere()).find(|(_, header)| header.id.starts_with(prefix));
        self.with_id(prefix).or_else(|| starts_so().map(|(path, _)| path))
    }

    /// Newest first. Only the two ends of each file are read, and not until it is its turn.
    pub fn list(&self, of_every_project: bool) -> impl Iterator<Item = Listing> {
        let found: Box<dyn Iterator<Item = _>> =
            if of_every_project { Box::new(self.everywhere()) } else { Box::new(self.own()) };
        found.filter_map(|(path, header)| Listing::read(path, header).ok())
    }
}

#[derive(Clone)]
pub struct Listing {
    pub path: PathBuf,
    pub header: Header,
    /// A name given far from both ends shows only after [`Self::look_for_name`].
    pub name: Option<String>,
    pub first_prompt: String,
    pub modified: SystemTime,
    pub bytes: u64,
    unread: std::ops::Range<u64>,
}

impl Listing {
    fn read(path: PathBuf, header: Header) -> Result<Self> {
        let file = File::open(&path)?;
        let metadata = file.metadata()?;
        let (modified, bytes, first_prompt) = (metadata.modified()?, metadata.len(), String::new());
        let mut listing = Self { path, header, name: None, first_prompt, modified, bytes, unread: 0..0 };
        let start = listing.scan(&file, 0..HEAD_BYTES)?.0;
        let end = bytes.saturating_sub(TAIL_BYTES).max(start);
        if !listing.scan(&file, end..bytes)?.1 {
            listing.unread = start..end;
        }
        Ok(listing)
    }

    /// Reads the lines that start in `range`, or from the top only as far as the first prompt. Gives where it stopped,
    /// and whether it met a name.
    fn scan(&mut self, file: &File, range: std::ops::Range<u64>) -> Result<(u64, bool)> {
        let (mut reader, mut line, mut at, mut is_named) = (BufReader::new(file), Vec::new(), range.start, false);
        let (name, prompt) = (memmem::Finder::new(b"\"session_info\""), memmem::Finder::new(b"\"user\""));
        reader.seek(SeekFrom::Start(at))?;
        while at < range.end && reader.read_until(b'\n', &mut line)? > 0 {
            at += line.len() as u64;
            let start = &line[..line.len().min(256)];
            if name.find(start).is_some() || range.start == 0 && prompt.find(start).is_some() {
                match load::record_of(&line) {
                    Some(Record::Name(name)) => {
                        (self.name, is_named) = (Some(name).filter(|name| !name.is_empty()), true)
                    }
                    Some(Record::Message(message)) if range.start == 0 && matches!(*message, Message::User(_)) => {
                        self.first_prompt = text_of(message.content()).chars().take(500).collect();
                        break;
                    }
                    _ => {}
                }
            }
            line.clear();
        }
        Ok((at, is_named))
    }

    /// Reads the rest of the file. True if that found a name.
    pub fn look_for_name(&mut self) -> bool {
        let unread = std::mem::take(&mut self.unread);
        !unread.is_empty()
            && File::open(&self.path).is_ok_and(|file| self.scan(&file, unread).is_ok_and(|(_, is_named)| is_named))
    }

    /// Refused while any pihost has it open.
    pub fn delete(&self) -> Result<()> {
        let delete =
            || File::open(&self.path).and_then(|held| file::lock(&held).and_then(|()| fs::remove_file(&self.path)));
        delete().with_context(|| format!("cannot delete {}", self.path.display()))
    }
}

/// Newest first.
fn sessions_in(folders: impl IntoIterator<Item = PathBuf>) -> impl Iterator<Item = (PathBuf, Header)> {
    let dated = |path: PathBuf| Some((path.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok()?, path));
    let paths = folders.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "jsonl")).filter_map(dated).collect();
    files.sort_unstable();
    files.into_iter().rev().filter_map(|(_, path)| Header::of_file(&path).map(|header| (path, header)))
}

impl Header {
    pub fn of_file(path: &Path) -> Option<Self> {
        let file = file::open_regular(path, false).ok()?.take(HEAD_BYTES);
        Some(load::read_header(&mut BufReader::with_capacity(512, file)).ok()??.0)
    }
}
