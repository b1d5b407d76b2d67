//! What is inside the binary: the bundled plugins, and the skills and the manual, which are written out on first use.

use std::fs::{self};
use std::io;
use std::path::PathBuf;

use clap::CommandFactory;
use pihost_config::Dirs;
use pihost_plugin::{Bundled, Library, Stock};
use pihost_workspace::{private_folder, write_in_place};

use crate::args::Args;

/// A digest of the files, and each file's path and contents.
type Files = (&'static str, &'static [(&'static str, &'static [u8])]);

static SKILLS: Files = include!(concat!(env!("OUT_DIR"), "/skills.rs"));
static MANUAL: Files = include!(concat!(env!("OUT_DIR"), "/manual.rs"));

pub fn library(dirs: &Dirs) -> anyhow::Result<Library> {
    let plugins = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));
    Library::new(Stock { plugins, stacks: include_str!("../../../plugins/stacks.yaml"), manual }, dirs)
}

/// Each skill's `SKILL.md`. None if the cache cannot be written.
pub fn skills(dirs: &Dirs) -> Vec<PathBuf> {
    let named = |folder: PathBuf| {
        SKILLS.1.iter().filter(|(path, _)| path.ends_with("/SKILL.md")).map(|(path, _)| folder.join(path)).collect()
    };
    unpack(SKILLS, dirs).map(named).unwrap_or_default()
}

fn manual(dirs: &Dirs) -> io::Result<PathBuf> {
    let folder = unpack(MANUAL, dirs)?;
    write_in_place(&folder.join("docs/flags.txt"), Args::command().render_help().to_string().as_bytes())?;
    Ok(folder)
}

fn unpack((digest, files): Files, dirs: &Dirs) -> io::Result<PathBuf> {
    let folder = dirs.skill_cache().join(digest);
    if !folder.is_dir() {
        private_folder(&dirs.skill_cache())?;
        let draft = tempfile::tempdir_in(dirs.skill_cache())?;
        files.iter().try_for_each(|(path, bytes)| write_in_place(&draft.path().join(path), bytes))?;
        // Another pihost may have won the race to write them, which is as good.
        fs::rename(draft.path(), &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}
