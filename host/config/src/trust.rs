//! Whether a project's own configuration may be used.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pihost_workspace::Places;
use pihost_workspace::git::Repository;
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
    /// The project has configuration that the user has not said whether to use, or that a command may have written.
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
        (Some(true), _) | (None, Some(DefaultTrust::Always)) => {
            if dirs.arrivals().unconfirmed().is_empty() {
                Trust::Trusted
            } else {
                Trust::Undecided
            }
        }
        (None, None | Some(DefaultTrust::Ask)) if has_configuration() => Trust::Undecided,
        _ => Trust::Untrusted,
    })
}

/// Why the user should look at these controls before trusting them, if there are any.
pub fn arrival_notice(arrived: &[PathBuf], places: &Places) -> Option<String> {
    let names: Vec<_> = arrived.iter().map(|file| places.short(file)).collect();
    (!names.is_empty()).then(|| format!("A command of the model's may have written {}.", names.join(" and ")))
}

/// Trusting a project accepts whatever has appeared in it.
pub fn remember_trust(dirs: &Dirs, folder: &Path, trusted: bool) -> Result<()> {
    if trusted {
        let arrivals = dirs.arrivals();
        arrivals.confirm().with_context(|| format!("cannot update {}", arrivals.notes.display()))?;
    }
    update_json(&dirs.agent.join("trust.json"), |decisions| {
        decisions[folder.to_string_lossy().as_ref()] = trusted.into();
        decisions.sort_all_objects();
    })
}

/// Each `.agents/skills` from the project's folder up to its git root, apart from the user's own.
pub(crate) fn project_skill_folders(dirs: &Dirs) -> Vec<PathBuf> {
    let cwd = &dirs.places.cwd;
    let root = Repository::root_of(cwd).unwrap_or(Path::new("/"));
    let folders = cwd.ancestors().filter(|folder| folder.starts_with(root) && *folder != dirs.places.home);
    folders.map(|folder| folder.join(".agents/skills")).filter(|skills| skills.is_dir()).collect()
}
