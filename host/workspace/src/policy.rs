//! Which files are kept from the model and from plugins.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use globset::{Glob, GlobBuilder, GlobSet};

/// Path patterns in which `*` stays within a folder and `**` crosses them. They are compiled on first use.
#[derive(Debug, Default)]
pub struct Patterns {
    globs: Vec<Glob>,
    compiled: OnceLock<GlobSet>,
}

impl Patterns {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, globset::Error> {
        // Case is ignored where the file system usually ignores it.
        let glob = |pattern: &str| {
            GlobBuilder::new(pattern).literal_separator(true).case_insensitive(cfg!(target_os = "macos")).build()
        };
        let globs = patterns.into_iter().map(|pattern| glob(pattern.as_ref())).collect::<Result<_, _>>()?;
        Ok(Self { globs, compiled: OnceLock::new() })
    }

    /// `None` if the patterns are too large to compile.
    pub fn matches(&self, path: &Path) -> Option<bool> {
        let set = self.compiled.get_or_init(|| GlobSet::new(&self.globs).unwrap_or_default());
        (set.len() == self.globs.len()).then(|| set.is_match(path))
    }
}

/// One guard's wishes.
#[derive(Debug, Default)]
pub struct Policy {
    pub hidden: Patterns,
    pub except: Patterns,
}

impl Policy {
    fn hides(&self, real: &Path) -> bool {
        real.ancestors().any(|path| self.hidden.matches(path) != Some(false))
            && !real.ancestors().any(|path| self.except.matches(path) == Some(true))
    }
}

/// Every guard's policies, by the guard's name. A path is hidden if any of them hides it.
#[derive(Default)]
pub struct Policies(RwLock<BTreeMap<String, Vec<Arc<Policy>>>>);

impl Policies {
    pub fn set(&self, owner: &str, policies: Vec<Arc<Policy>>) {
        self.0.write().insert(owner.into(), policies);
    }

    /// The guard that hides this real path, if one does.
    pub fn hider(&self, real: &Path) -> Option<String> {
        let policies = self.0.read();
        policies.iter().find(|(_, own)| own.iter().any(|policy| policy.hides(real))).map(|(owner, _)| owner.clone())
    }
}
