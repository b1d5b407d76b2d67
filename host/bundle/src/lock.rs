//! A project's `.pi/pihost-lock.json`. It says what to install, and neither trusts, grants nor loads anything.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pihost_config::read_json;
use pihost_workspace::write_in_place;
use serde::{Deserialize, Serialize};

use crate::store::{Installed, check_version};
use crate::sums::is_digest;

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    /// For people. The digest is what counts.
    #[serde(default)]
    pub version: String,
    /// A relative path starts at the project's folder.
    pub source: String,
    /// `sha256:`, then the archive's.
    digest: String,
    /// A fingerprint.
    pub signer: String,
}

impl Pin {
    /// In hex.
    pub fn digest(&self) -> String {
        self.digest.trim_start_matches("sha256:").to_ascii_lowercase()
    }

    pub fn is_met_by(&self, installed: &Installed) -> bool {
        self.digest() == installed.digest && self.signer == installed.signer.fingerprint()
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    version: u32,
    plugins: BTreeMap<String, Pin>,
}

pub struct Lock {
    pub path: PathBuf,
    /// By name.
    pub pins: BTreeMap<String, Pin>,
    project: PathBuf,
}

impl Lock {
    /// It has no pins if there is no file.
    pub fn of(project: &Path) -> Result<Self> {
        let path = project.join(".pi/pihost-lock.json");
        let Contents { version, plugins } = read_json(&path)?;
        check_version(version, VERSION, &path)?;
        for (name, pin) in &plugins {
            ensure!(is_digest(&pin.digest()), "{}: the digest of {name} is not a SHA-256", path.display());
        }
        Ok(Self { path, pins: plugins, project: project.into() })
    }

    pub fn pin(mut self, installed: &Installed, version: &str) -> Result<()> {
        let inside = Path::new(&installed.source).strip_prefix(&self.project);
        let pin = Pin {
            version: version.into(),
            source: inside.map_or_else(|_| installed.source.clone(), |inside| format!("./{}", inside.display())),
            digest: format!("sha256:{}", installed.digest),
            signer: installed.signer.fingerprint(),
        };
        self.pins.insert(installed.name.clone(), pin);
        self.save()
    }

    pub fn unpin(mut self, name: &str) -> Result<()> {
        if self.pins.remove(name).is_some() { self.save() } else { Ok(()) }
    }

    /// A link is refused, or a clone could have us write over a file of the user's.
    pub fn check_writable(&self) -> Result<()> {
        ensure!(!self.path.is_symlink(), "{} is a link. Make it a plain file", self.path.display());
        Ok(())
    }

    fn save(self) -> Result<()> {
        self.check_writable()?;
        let text = serde_json::to_string_pretty(&Contents { version: VERSION, plugins: self.pins })? + "\n";
        write_in_place(&self.path, text.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
