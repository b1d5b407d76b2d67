//! The skills that come with pihost.

use std::io;
use std::path::{Path, PathBuf};

use pihost_config::Dirs;
use pihost_workspace::write_in_place;

/// A digest of the files, and each file's path and contents.
static SKILLS: (&str, &[(&str, &[u8])]) = include!(concat!(env!("OUT_DIR"), "/skills.rs"));

/// Each skill's `SKILL.md`, written out on first use. None if the cache cannot be written.
pub fn unpacked(dirs: &Dirs) -> Vec<PathBuf> {
    let (digest, files) = SKILLS;
    let folder = dirs.skill_cache().join(digest);
    // Another pihost may win the race to unpack them, which is as good.
    if !folder.is_dir() && unpack(&dirs.skill_cache(), &folder).is_err() && !folder.is_dir() {
        return Vec::new();
    }
    files.iter().filter(|(path, _)| path.ends_with("/SKILL.md")).map(|(path, _)| folder.join(path)).collect()
}

fn unpack(cache: &Path, folder: &Path) -> io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700).create(cache)?;
    let draft = tempfile::tempdir_in(cache)?;
    SKILLS.1.iter().try_for_each(|(path, bytes)| write_in_place(&draft.path().join(path), bytes))?;
    std::fs::rename(draft.path(), folder)
}
