//! Where a project's sessions are kept.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::entry::Header;
use crate::load::split_header;

const MAX_HEADER_BYTES: u64 = 64 << 10;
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
        self.folder.join(format!("{}_{}.jsonl", header.timestamp.replace([':', '.'], "-"), header.id))
    }

    /// This project's sessions, newest first. Projects can share a folder's name, so each header is checked.
    fn own(&self) -> impl Iterator<Item = (PathBuf, Header)> {
        let is_here = |cwd: &Path| {
            cwd == self.cwd.to_string_lossy().as_ref() || cwd.canonicalize().is_ok_and(|real| real == self.cwd)
        };
        sessions_in(&self.folder).filter(move |(_, header)| is_here(&header.cwd))
    }

    pub fn latest(&self) -> Option<PathBuf> {
        self.own().next().map(|(path, _)| path)
    }

    pub fn with_id(&self, id: &str) -> Option<PathBuf> {
        self.own().find(|(_, header)| header.id == id).map(|(path, _)| path)
    }

    /// The session with this id, or else the newest whose id starts so: in this project, or else in any.
    pub fn find(&self, prefix: &str) -> Option<PathBuf> {
        let projects = self.root.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let mut nearest_first =
            self.own().chain(projects.chain([self.folder.clone()]).flat_map(|folder| sessions_in(&folder)));
        self.with_id(prefix)
            .or_else(|| nearest_first.find(|(_, header)| header.id.starts_with(prefix)).map(|(path, _)| path))
    }
}

fn sessions_in(folder: &Path) -> impl Iterator<Item = (PathBuf, Header)> + use<> {
    let dated = |path: PathBuf| Some((path.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok()?, path));
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "jsonl")).filter_map(dated).collect();
    files.sort_unstable();
    files.into_iter().rev().filter_map(|(_, path)| {
        let mut lines =
            BufReader::new(File::open(&path).ok()?.take(MAX_HEADER_BYTES)).split(b'\n').map_while(Result::ok);
        let first = lines.find(|line| !line.trim_ascii().is_empty())?;
        Some((path, split_header(&first).ok()?.0))
    })
}
