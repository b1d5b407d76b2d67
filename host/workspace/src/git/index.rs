//! Reads git's index, in versions 2 to 4. The format is that of `gitformat-index(5)`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Repository;

const MAX_BYTES: u64 = 1 << 30;
const STAT_BYTES: usize = 40;
const EXTENDED: u16 = 0x4000;
const MERGE_STAGE: u16 = 0x3000;

/// The tracked files, sorted by path.
#[derive(Default)]
pub struct Index {
    /// Each entry's path and object id.
    bytes: Vec<u8>,
    entries: Vec<IndexEntry>,
}

/// What git saw of a file when it last found it to hold its object. Numbers are cut to 32 bits.
pub struct IndexEntry {
    pub changed: (u32, u32),
    pub modified: (u32, u32),
    pub size: u32,
    /// False where the times prove nothing: in a conflict, or if the file is as new as the index.
    pub is_sure: bool,
    path: Range<u32>,
    id_bytes: u8,
}

impl Index {
    /// A repository with no index has an empty one.
    pub fn read(repository: &Repository) -> io::Result<Self> {
        let configuration = fs::read(repository.common_dir.join("config")).unwrap_or_default();
        let is_sha256 = |line: &str| line.trim_start().starts_with("objectformat") && line.contains("sha256");
        let id_bytes =
            if String::from_utf8_lossy(&configuration).to_lowercase().lines().any(is_sha256) { 32 } else { 20 };
        let mut index = Self::default();
        let shared = match index.add_file(&repository.git_dir.join("index"), id_bytes) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            other => other?,
        };
        // A split index only amends its shared part. An entry that it has superseded no longer fits its file.
        if let Some(id) = shared.filter(|id| id.bytes().any(|digit| digit != b'0')) {
            index.add_file(&repository.git_dir.join(format!("sharedindex.{id}")), id_bytes)?;
            let Self { bytes, entries } = &mut index;
            entries.sort_by_key(|entry| &bytes[entry.path.start as usize..entry.path.end as usize]);
        }
        Ok(index)
    }

    /// Gives the id of the shared index, if it names one.
    fn add_file(&mut self, path: &Path, id_bytes: u8) -> io::Result<Option<String>> {
        let (file, mut data): (File, _) = (crate::open_regular(path)?, Vec::new());
        let metadata = file.metadata()?;
        data.reserve(metadata.len().min(MAX_BYTES) as usize + 1);
        file.take(MAX_BYTES).read_to_end(&mut data)?;
        let damaged = || io::Error::other(format!("{} is damaged, or in a format that is too new", path.display()));
        let written = (metadata.mtime() as u32, metadata.mtime_nsec() as u32);
        let mut extensions = self.add_entries(&data, id_bytes, written).ok_or_else(damaged)?;
        while extensions.len() > usize::from(id_bytes) {
            let name = take(&mut extensions, 4).ok_or_else(damaged)?;
            let body = number(&mut extensions).and_then(|size| take(&mut extensions, size as usize));
            if let (b"link", body) = (name, body.ok_or_else(damaged)?) {
                return Ok(body.get(..id_bytes.into()).map(hex));
            }
        }
        Ok(None)
    }

    /// Gives what follows the entries.
    fn add_entries<'a>(&mut self, mut data: &'a [u8], id_bytes: u8, written: (u32, u32)) -> Option<&'a [u8]> {
        let (signature, version, count) = (take(&mut data, 4)?, number(&mut data)?, number(&mut data)?);
        if signature != b"DIRC" || !(2..=4).contains(&version) || count as usize > data.len() / STAT_BYTES {
            return None;
        }
        self.entries.reserve(count as usize);
        self.bytes.reserve(data.len());
        let mut previous = 0..0;
        for _ in 0..count {
            let (left, stat) = (data.len(), take(&mut data, STAT_BYTES)?.as_chunks::<4>().0);
            let (id, flags) = (take(&mut data, id_bytes.into())?, take(&mut data, 2)?);
            let (flags, start) = (u16::from_be_bytes([flags[0], flags[1]]), self.bytes.len());
            take(&mut data, if flags & EXTENDED == 0 { 0 } else { 2 })?;
            if version == 4 {
                let kept = previous.len().checked_sub(varint(&mut data)?)?;
                self.bytes.extend_from_within(previous.start..previous.start + kept);
            }
            let name = std::ffi::CStr::from_bytes_until_nul(data).ok()?.to_bytes();
            let padding = if version == 4 { 1 } else { 8 - (left - data.len() + name.len()) % 8 };
            take(&mut data, name.len() + padding)?;
            self.bytes.extend_from_slice(name);
            previous = start..self.bytes.len();
            self.bytes.extend_from_slice(id);
            if self.bytes.len() as u64 > MAX_BYTES {
                return None;
            }
            let field = |at: usize| u32::from_be_bytes(stat[at]);
            let (changed, modified) = ((field(0), field(1)), (field(2), field(3)));
            let is_sure = flags & MERGE_STAGE == 0 && changed < written;
            let path = start as u32..previous.end as u32;
            self.entries.push(IndexEntry { changed, modified, size: field(9), is_sure, path, id_bytes });
        }
        Some(data)
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// From the repository's root.
    pub fn path(&self, entry: &IndexEntry) -> &[u8] {
        &self.bytes[entry.path.start as usize..entry.path.end as usize]
    }

    pub fn object_id(&self, entry: &IndexEntry) -> &[u8] {
        &self.bytes[entry.path.end as usize..][..entry.id_bytes.into()]
    }

    /// The entries whose paths start with these bytes.
    pub fn starting_with(&self, prefix: &[u8]) -> &[IndexEntry] {
        let from = &self.entries[self.entries.partition_point(|entry| self.path(entry) < prefix)..];
        &from[..from.partition_point(|entry| self.path(entry).starts_with(prefix))]
    }

    /// Whether git tracks this path, or anything beneath it. It starts at the repository's root.
    pub fn holds(&self, path: &Path) -> bool {
        let first = self.starting_with(path.as_os_str().as_bytes()).first();
        first.is_some_and(|entry| OsStr::from_bytes(self.path(entry)) == path)
            || !self.starting_with(path.join("").as_os_str().as_bytes()).is_empty()
    }
}

fn take<'a>(data: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    data.split_off(..count)
}

fn number(data: &mut &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(take(data, 4)?.try_into().ok()?))
}

/// Seven bits to a byte, with one added at each step so that no number has two forms.
fn varint(data: &mut &[u8]) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = take(data, 1)?[0];
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::*;

    fn git(folder: &Path, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn every_format_lists_what_git_lists_and_no_damage_panics() {
        for (start, finish) in [
            ("", "true"),
            ("", "git add -N later"),
            ("", "git update-index --index-version 4"),
            ("--object-format=sha256", "true"),
            ("", "git update-index --split-index; git add later"),
        ] {
            let scratch = tempfile::tempdir().unwrap();
            let long = "n".repeat(200);
            let files = format!("a a.b abcdefgh d/{long} d/e/語 d.x");
            git(scratch.path(), &format!("git init -q {start}; mkdir -p d/e; for f in {files}; do echo $f > $f; done"));
            git(scratch.path(), &format!("git add .; echo > later; {finish}"));
            let index = Index::read(&Repository::of(scratch.path()).unwrap()).unwrap();
            let line =
                |entry| format!("{} {}\n", hex(index.object_id(entry)), String::from_utf8_lossy(index.path(entry)));
            let named = index.entries.iter().filter(|entry| !index.path(entry).is_empty());
            let listed = git(scratch.path(), "git -c core.quotePath=off ls-files --format='%(objectname) %(path)'");
            assert_eq!(named.map(line).collect::<String>(), listed, "{start} {finish}");
            let held = ["a", "ab", "d", "d/e", "d/f"].map(|path| index.holds(Path::new(path)));
            assert_eq!(held, [true, false, true, true, false]);

            let whole = fs::read(scratch.path().join(".git/index")).unwrap();
            let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() });
            let damage = |(at, byte, end): (usize, u8, usize)| {
                let mut data = whole.clone();
                data[at] = byte;
                Index::default().add_entries(&data[..end.max(at)], 20, (0, 0));
                Ok(())
            };
            runner.run(&(0..whole.len(), any::<u8>(), 0..whole.len()), damage).unwrap();
        }
    }
}
