//! The gzipped tar. It is read into memory, so nothing reaches the disk before it has been checked.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, EntryType, Header};

use crate::bundle::COMPONENT;

/// For the archive, and for all that it expands to.
pub(crate) const MAX_BYTES: u64 = 128 << 20;
/// For everything but the component.
const MAX_OTHER_BYTES: u64 = 32 << 20;
const MAX_ENTRIES: usize = 10_000;
const MAX_PATH_BYTES: usize = 512;
/// For one entry's headers, and for the padding at the end.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// By path, as [`plain_path`] spells it.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// `written` without `./` and doubled slashes, if it stays inside the bundle.
pub(crate) fn plain_path(written: &str) -> Result<String> {
    ensure!(written.len() <= MAX_PATH_BYTES, "it has a path that is longer than {MAX_PATH_BYTES} bytes");
    ensure!(!written.starts_with('/'), "{written:?} is an absolute path");
    ensure!(
        !written.contains(|letter: char| letter.is_control() || letter == '\\'),
        "the path {written:?} has a control code or a backslash"
    );
    let parts: Vec<_> = written.split('/').filter(|part| !["", "."].contains(part)).collect();
    ensure!(!parts.contains(&".."), "the path {written:?} uses `..`");
    Ok(parts.join("/"))
}

/// Counts files against the limits, before their contents are read.
#[derive(Default)]
pub(crate) struct Tally {
    entries: usize,
    bytes: u64,
    other_bytes: u64,
}

impl Tally {
    pub fn add(&mut self, path: &str, bytes: u64) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        self.other_bytes = self.other_bytes.saturating_add(if path == COMPONENT { 0 } else { bytes });
        ensure!(self.entries <= MAX_ENTRIES, "it has more than the limit of {MAX_ENTRIES} files and folders");
        ensure!(self.bytes <= MAX_BYTES, "with {path}, it expands past the limit of {} MiB", MAX_BYTES >> 20);
        ensure!(
            self.other_bytes <= MAX_OTHER_BYTES,
            "with {path}, its files other than {COMPONENT} expand past the limit of {} MiB",
            MAX_OTHER_BYTES >> 20
        );
        Ok(())
    }
}

/// Fails once `left` is spent. The tar reader would otherwise take in a long name or a pax header of any size.
struct Rationed<'a, R> {
    inner: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.left.set(self.left.get().checked_sub(count as u64).ok_or(io::ErrorKind::FileTooLarge)?);
        Ok(count)
    }
}

fn unreadable(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::FileTooLarge => {
            anyhow!("its tar headers or padding expand past the limit of {} MiB", MAX_HEADER_BYTES >> 20)
        }
        io::ErrorKind::UnexpectedEof => anyhow!("it is cut short. Download or copy it again"),
        _ => anyhow!("it is damaged or cut short: {error}"),
    }
}

pub(crate) fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

pub(crate) fn read(archive: &[u8]) -> Result<Files> {
    ensure!(is_gzip(archive), "it is not a bundle, which is the gzipped tar that `pihost plugin pack` writes");
    let left = Cell::new(MAX_HEADER_BYTES);
    let mut tar = Archive::new(Rationed { inner: GzDecoder::new(archive), left: &left });
    let (mut files, mut tally, mut expanded) = (Files::new(), Tally::default(), 0);
    for entry in tar.entries()? {
        let mut entry = entry.map_err(unreadable)?;
        let (kind, size) = (entry.header().entry_type(), entry.size());
        let written = String::from_utf8(entry.path_bytes().into()).context("it has a path that is not UTF-8")?;
        // GNU tar names its global header after the temporary folder. It is not a file.
        let path = if kind.is_pax_global_extensions() { "a pax header".into() } else { plain_path(&written)? };
        tally.add(&path, size)?;
        expanded += MAX_HEADER_BYTES - left.get();
        ensure!(expanded <= MAX_OTHER_BYTES, "its tar headers expand past the limit of {} MiB", MAX_OTHER_BYTES >> 20);
        match kind {
            EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Symlink | EntryType::Link => bail!("{path} is a link, and a bundle holds only plain files"),
            EntryType::Regular if !path.is_empty() => {
                let mut contents = Vec::new();
                contents.try_reserve_exact(size as usize).with_context(|| format!("there is no memory for {path}"))?;
                contents.resize(size as usize, 0);
                left.set(size);
                entry.read_exact(&mut contents).map_err(unreadable)?;
                ensure!(files.insert(path.clone(), contents).is_none(), "{path} is duplicated: it is in it twice");
            }
            _ => bail!("{written:?} is not a plain file"),
        }
        left.set(MAX_HEADER_BYTES);
    }
    // Reading to the end is also what checks gzip's own length and checksum.
    let (mut rest, mut padding) = (tar.into_inner(), Vec::new());
    rest.read_to_end(&mut padding).map_err(unreadable)?;
    ensure!(padding.iter().chain(rest.inner.into_inner()).all(|byte| *byte == 0), "it has data after its end");
    check_distinct(&files)?;
    Ok(files)
}

/// Each file must be able to stand beside the others, even where letter case does not count.
fn check_distinct(files: &Files) -> Result<()> {
    let mut folded = BTreeSet::new();
    for path in files.keys() {
        ensure!(folded.insert(path.to_lowercase()), "{path} is duplicated: it is in it twice, apart from letter case");
    }
    let mut folders = folded.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
    folders.find(|folder| folded.contains(*folder)).map_or(Ok(()), |path| bail!("{path} is both a file and a folder"))
}

/// A mode is not signed, so it follows from the contents: a script can be run.
pub(crate) fn mode(contents: &[u8]) -> u32 {
    if contents.starts_with(b"#!") { 0o755 } else { 0o644 }
}

/// The same files always give the same bytes: there are no times, owners or folder entries.
pub(crate) fn write(files: &Files) -> Result<Vec<u8>> {
    let mut tar = Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, contents) in files {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_size(contents.len() as u64);
        header.set_mode(mode(contents));
        header.set_uid(0);
        header.set_gid(0);
        // The start of 2000. GNU tar warns of a time of zero.
        header.set_mtime(946_684_800);
        tar.append_data(&mut header, path, &contents[..])?;
    }
    Ok(tar.into_inner()?.finish()?)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::path::{Component, Path};

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;

    fn files() -> impl Strategy<Value = Files> {
        btree_map("([a-c語 ]{1,60}/){0,2}[a-c]{1,9}\\.md", vec(any::<u8>(), 0..700), 1..5)
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
    }

    #[test]
    fn a_file_cannot_be_a_folder_too_or_differ_only_in_case() {
        let refusal = |paths: [&str; 2]| {
            read(&write(&paths.map(|path| (path.into(), Vec::new())).into()).unwrap()).unwrap_err().to_string()
        };
        assert_eq!(refusal(["skills/A", "skills/a/b"]), "skills/a is both a file and a folder");
        assert!(refusal(["a.md", "A.md"]).ends_with("apart from letter case"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_written_is_read_back_and_no_part_of_it_is(files in files(), cut in any::<prop::sample::Index>()) {
            let archive = write(&files).unwrap();
            prop_assert_eq!(read(&archive).unwrap(), files);
            prop_assert!(read(&archive[..cut.index(archive.len())]).is_err());
        }

        #[test]
        fn damage_to_the_tar_never_yields_more_than_it_holds(
            files in files(), at in any::<prop::sample::Index>(), byte in any::<u8>(),
        ) {
            let mut tar = Vec::new();
            GzDecoder::new(&write(&files).unwrap()[..]).read_to_end(&mut tar).unwrap();
            *at.get_mut(&mut tar) = byte;
            let found = read(&gzip(&tar)).unwrap_or_default();
            prop_assert!(found.len() <= files.len());
            prop_assert!(found.values().all(|one| files.values().any(|other| other.len() == one.len())));
        }

        #[test]
        fn a_plain_path_only_leads_down(written in "[./a\\\\\n]{0,10}") {
            let path = plain_path(&written).unwrap_or_default();
            prop_assert!(Path::new(&path).components().all(|part| matches!(part, Component::Normal(_))));
            prop_assert_eq!(plain_path(&path).unwrap(), path);
        }
    }
}
