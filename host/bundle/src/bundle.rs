//! A bundle: making one, checking one, and writing its files out.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use pihost_workspace::{private_folder, read_regular};

use crate::archive::{self, Files, MAX_BYTES};
use crate::extras::{self, Extra};
use crate::signature::{self, Signer};
use crate::sums::{self, digest};

pub const COMPONENT: &str = "plugin.wasm";
const SUMS: &str = "SHA256SUMS";
const SIGNATURE: &str = "SHA256SUMS.sig";

/// Every file in it is as `signer` signed it. Whether they are trusted is another matter.
pub struct Bundle {
    /// SHA-256 of the whole archive, in hex.
    pub digest: String,
    pub component_digest: String,
    pub signer: Signer,
    pub extras: Vec<Extra>,
    files: Files,
}

impl Bundle {
    /// Whether these bytes begin as a bundle does.
    pub fn is_archive(bytes: &[u8]) -> bool {
        archive::is_gzip(bytes)
    }

    /// The archive of `component` and the agents, skills, prompts and themes in `folder`, signed with `key`.
    pub fn pack(component: Vec<u8>, folder: &Path, key: &Path) -> Result<Vec<u8>> {
        let mut files = extras::gather(folder, component)?;
        // A mistake is better found before a passphrase is typed.
        extras::list(&files)?;
        let sums = sums::write(&files).into_bytes();
        files.insert(SIGNATURE.into(), signature::sign(&sums, key)?);
        files.insert(SUMS.into(), sums);
        archive::write(&files)
    }

    pub fn verify(archive: &[u8]) -> Result<Self> {
        let files = archive::read(archive)?;
        let Some(signed) = files.get(SUMS) else {
            match files.keys().find(|path| path.ends_with(&format!("/{SUMS}"))) {
                Some(path) => bail!("it has {path}, but its files must be at the top. Run tar inside that folder"),
                None => bail!("{SUMS} is missing, so it has no signature"),
            }
        };
        let armored = files.get(SIGNATURE).with_context(|| format!("its signature, {SIGNATURE}, is missing"))?;
        let signer = signature::verify(signed, armored)?;

        let mut sums = sums::parse(&String::from_utf8_lossy(signed)).with_context(|| format!("in {SUMS}"))?;
        ensure!(!sums.contains_key(SUMS), "{SUMS} lists itself. Write it without that line, and sign it again");
        for (path, sum) in &sums {
            let contents = files.get(path).with_context(|| format!("{path} was signed, but is missing"))?;
            ensure!(digest(contents) == *sum, "{path} was changed after it was signed: its digest does not match");
        }
        let is_added = |path: &&String| !sums.contains_key(*path) && ![SUMS, SIGNATURE].contains(&path.as_str());
        if let Some(path) = files.keys().find(is_added) {
            let is_from_macos = path.starts_with("._") || path.contains("/._");
            let hint = if is_from_macos { ". On macOS, run tar with COPYFILE_DISABLE=1" } else { "" };
            bail!("{path} was added without being signed: it is not listed in {SUMS}{hint}");
        }
        let component_digest = sums.remove(COMPONENT).with_context(|| format!("{COMPONENT} is missing"))?;
        Ok(Self { digest: digest(archive), component_digest, signer, extras: extras::list(&files)?, files })
    }

    pub fn file(&self, path: &str) -> &[u8] {
        self.files.get(path).map_or(&[], Vec::as_slice)
    }

    /// Makes `folder` hold every file, and no other. It appears whole or not at all.
    pub(crate) fn unpack(&self, folder: &Path) -> Result<()> {
        self.write_out(folder, |_| true)
    }

    /// As for a bundle that is installed, but without the component.
    pub fn unpack_extras(&self, folder: &Path) -> Result<()> {
        self.write_out(folder, |path| path != COMPONENT)
    }

    fn write_out(&self, folder: &Path, is_wanted: fn(&str) -> bool) -> Result<()> {
        let files = || self.files.iter().filter(|(path, _)| is_wanted(path));
        let is_there = |(path, contents): (&String, &Vec<u8>)| {
            read_regular(&folder.join(path), MAX_BYTES).is_ok_and(|found| found == *contents)
        };
        let is_intact = || files().all(is_there) && count_files(folder) == files().count();
        let write = || -> Result<()> {
            let parent = folder.parent().context("it has no folder")?;
            private_folder(parent)?;
            let draft = tempfile::tempdir_in(parent)?;
            for (path, contents) in files() {
                let path = draft.path().join(path);
                fs::create_dir_all(path.parent().unwrap_or(draft.path()))?;
                let mut file = File::options().write(true).create_new(true).mode(archive::mode(contents)).open(path)?;
                file.write_all(contents)?;
                file.sync_data()?;
            }
            // Another pihost may be writing the same files, which is as good.
            if folder.exists() && !is_intact() {
                fs::remove_dir_all(folder)?;
            }
            fs::rename(draft.path(), folder).or_else(|error| if is_intact() { Ok(()) } else { Err(error.into()) })
        };
        if is_intact() { Ok(()) } else { write().with_context(|| format!("cannot write {}", folder.display())) }
    }
}

fn count_files(folder: &Path) -> usize {
    let count = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => count_files(&entry.path()),
        _ => 1,
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(count).sum()
}
