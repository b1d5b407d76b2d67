//! The installed plugins: a folder for each bundle, and `installed.json`, which says which of them count.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pihost_config::{Dirs, read_json, update_json};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::bundle::Bundle;
use crate::extras::Extra;
use crate::signature::Signer;
use crate::signers::take_turn;

const VERSION: u32 = 1;

/// All that loading needs to know, so that the component is not read until it must be compiled.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    pub name: String,
    /// The folder beneath which it loads. `None` means everywhere.
    pub project: Option<PathBuf>,
    pub source: String,
    /// The archive's.
    pub digest: String,
    pub component_digest: String,
    pub signer: Signer,
    /// YAML.
    pub manifest: String,
    pub extras: Vec<Extra>,
}

#[derive(Default, Deserialize)]
struct Index {
    version: u32,
    plugins: Vec<Installed>,
}

#[derive(Clone)]
pub struct Store {
    index: PathBuf,
    folders: PathBuf,
    cwd: PathBuf,
}

pub(crate) fn check_version(found: u32, known: u32, file: &Path) -> Result<()> {
    ensure!(found <= known, "{} is from a newer pihost. Upgrade this one", file.display());
    Ok(())
}

impl Store {
    pub fn of(dirs: &Dirs) -> Self {
        let own = dirs.own();
        Self { index: own.join("installed.json"), folders: own.join("plugins"), cwd: dirs.places.cwd.clone() }
    }

    /// For every project.
    pub fn all(&self) -> Result<Vec<Installed>> {
        let index: Index = read_json(&self.index)?;
        check_version(index.version, VERSION, &self.index).map(|()| index.plugins)
    }

    /// Those that apply in the current folder, by name. A project's own stands in for one that is installed everywhere.
    pub fn here(&self) -> Result<Vec<Installed>> {
        let mut all = self.all()?;
        all.retain(|one| one.project.as_ref().is_none_or(|project| self.cwd.starts_with(project)));
        all.sort_by(|one, other| (&one.name, &other.project).cmp(&(&other.name, &one.project)));
        all.dedup_by(|later, earlier| later.name == earlier.name);
        Ok(all)
    }

    pub fn folder(&self, installed: &Installed) -> PathBuf {
        self.folders.join(Self::folder_name(&installed.name, &installed.digest))
    }

    pub fn folder_name(name: &str, digest: &str) -> String {
        format!("{name}-{digest:.16}")
    }

    /// Installs `bundle`, in the place of any with the same name and project.
    pub fn add(&self, installed: &Installed, bundle: &Bundle) -> Result<()> {
        self.replace(installed, Some(bundle))
    }

    pub fn remove(&self, installed: &Installed) -> Result<()> {
        self.replace(installed, None)
    }

    /// Writing the index is the one step that changes what loads, so being stopped at any point leaves all as it was.
    fn replace(&self, installed: &Installed, bundle: Option<&Bundle>) -> Result<()> {
        let (_turn, mut all) = (take_turn(&self.folders)?, self.all()?);
        all.retain(|other| (&other.name, &other.project) != (&installed.name, &installed.project));
        all.extend(bundle.map(|_| installed.clone()));
        let plugins = serde_json::to_value(all)?;
        let outcome = bundle
            .map_or(Ok(()), |bundle| bundle.unpack(&self.folder(installed)))
            .and_then(|()| update_json(&self.index, |index| *index = json!({"version": VERSION, "plugins": plugins})));
        outcome.and(self.sweep())
    }

    /// Deletes old versions, and whatever an install that was stopped left behind.
    fn sweep(&self) -> Result<()> {
        let used: Vec<_> = self.all()?.iter().map(|installed| self.folder(installed)).collect();
        for path in fs::read_dir(&self.folders)?.flatten().map(|entry| entry.path()).filter(|path| !used.contains(path))
        {
            // The next change tries again.
            let _ = fs::remove_dir_all(path);
        }
        Ok(())
    }
}
