//! `AGENTS.md` and its kin.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pihost_workspace::real_path;

use crate::dirs::Dirs;
use crate::json::read_text;

const NAMES: [&str; 5] = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];

#[derive(Clone, Debug)]
pub struct ContextFile {
    pub path: PathBuf,
    pub text: String,
}

/// The user's file, then one from each folder on the way down to the project's.
pub fn context_files(dirs: &Dirs) -> Result<Vec<ContextFile>> {
    let mut folders: Vec<&Path> = dirs.places.cwd.ancestors().chain([dirs.agent.as_path()]).collect();
    folders.reverse();
    let (mut seen, mut files) = (HashSet::new(), Vec::new());
    for folder in folders {
        let Some(path) = NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file()) else { continue };
        let real = real_path(&path);
        if (folder == dirs.agent || may_stand_for_context(&real, folder))
            && seen.insert(real)
            && let Some(text) = read_text(&path)?.filter(|text| !text.trim().is_empty())
        {
            files.push(ContextFile { path, text: text.trim().into() });
        }
    }
    Ok(files)
}

/// A cloned repository could link its `AGENTS.md` to a key file, which would then go to the model.
fn may_stand_for_context(real: &Path, folder: &Path) -> bool {
    let is_markdown = real.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
    let is_env_file = real.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".env"));
    is_markdown || real.starts_with(folder) && !is_env_file
}
