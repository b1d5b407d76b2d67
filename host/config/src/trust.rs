//! Whether a project's own configuration may be used.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::dirs::Dirs;
use crate::json::{read_json, update_json};
use crate::settings::{DefaultTrust, Settings};

const GATED: [&str; 11] = [
    "settings.json",
    "mcp.json",
    "agents",
    "extensions",
    "skills",
    "prompts",
    "themes",
    "SYSTEM.md",
    "APPEND_SYSTEM.md",
    "modes",
    "specialists-overrides.yaml",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trust {
    Trusted,
    Untrusted,
    /// The project has configuration, and the user has not said whether to use it.
    Undecided,
}

/// `user` holds the user's settings alone.
pub fn project_trust(dirs: &Dirs, user: &Settings) -> Result<Trust> {
    let decisions: BTreeMap<String, Value> = read_json(&dirs.agent.join("trust.json"))?;
    let decided = dirs.places.cwd.ancestors().find_map(|folder| decisions.get(folder.to_str()?)?.as_bool());
    let has_configuration = || {
        let project = dirs.project();
        project.exists() && GATED.iter().any(|name| project.join(name).exists())
            || !project_skill_folders(dirs).is_empty()
    };
    Ok(match (decided, user.default_project_trust) {
        (Some(true), _) | (None, Some(DefaultTrust::Always)) => Trust::Trusted,
        (None, None | Some(DefaultTrust::Ask)) if has_configuration() => Trust::Undecided,
        _ => Trust::Untrusted,
    })
}

pub fn remember_trust(dirs: &Dirs, folder: &Path, trusted: bool) -> Result<()> {
    update_json(&dirs.agent.join("trust.json"), |decisions| {
        decisions[folder.to_string_lossy().as_ref()] = trusted.into();
        decisions.sort_all_objects();
    })
}

/// Each `.agents/skills` from the project's folder up to its git root, apart from the user's own.
pub(crate) fn project_skill_folders(dirs: &Dirs) -> Vec<std::path::PathBuf> {
    let cwd = &dirs.places.cwd;
    let levels = cwd.ancestors().position(|folder| folder.join(".git").exists()).map_or(usize::MAX, |root| root + 1);
    let folders = cwd.ancestors().take(levels).filter(|folder| *folder != dirs.places.home);
    folders.map(|folder| folder.join(".agents/skills")).filter(|skills| skills.is_dir()).collect()
}
