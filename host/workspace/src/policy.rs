//! Which files are kept from the model and from plugins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use globset::{Glob, GlobBuilder, GlobSet};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

/// What ends the fixed start of a pattern.
pub(crate) const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// The pattern that matches only `text`.
pub(crate) fn literal_pattern(text: &str) -> String {
    globset::escape(text).replace('\\', "\\\\")
}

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

    /// Whether `path` or a folder above it surely matches.
    pub(crate) fn cover(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.matches(path) == Some(true))
    }

    /// As [`Self::cover`], for patterns that forbid: those too large to compile cover everything.
    pub(crate) fn may_cover(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.matches(path) != Some(false))
    }
}

impl Serialize for Patterns {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.globs.iter().map(Glob::glob))
    }
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Vec::<String>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    pub hidden: Patterns,
    pub except: Patterns,
}

/// Lets some commands read some of what their guard hides.
#[derive(Debug, Serialize, Deserialize)]
pub struct Exemption {
    /// Each is a program and its leading arguments.
    pub commands: Vec<String>,
    pub paths: Patterns,
}

impl Exemption {
    pub fn names(&self, words: &[String]) -> bool {
        let skipped = if words.len() > 3 && words[0] == "git" && words[1] == "-C" { 3 } else { 1 };
        let starts = |command: &String| {
            let mut words = words.iter().take(1).chain(words.iter().skip(skipped));
            command.split_whitespace().all(|named| words.next().is_some_and(|word| word == named))
        };
        self.commands.iter().any(starts)
    }
}

/// All that one guard has asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wishes {
    pub policies: Vec<Arc<Policy>>,
    pub exemptions: Vec<Arc<Exemption>>,
    /// The files that hold its rules.
    pub rule_files: Vec<PathBuf>,
}

impl Wishes {
    fn hides(&self, real: &Path) -> bool {
        self.policies.iter().any(|policy| policy.hidden.may_cover(real) && !policy.except.cover(real))
    }

    /// The exemptions that apply to a script of these commands: none, unless they account for all of it.
    fn exemptions_for(&self, commands: &[Vec<String>]) -> Vec<&Exemption> {
        let named = |words: &Vec<String>| {
            self.exemptions
                .iter()
                .filter(|exemption| exemption.names(words))
                .map(|exemption| &**exemption)
                .collect::<Vec<_>>()
        };
        let each: Vec<_> = commands.iter().map(named).collect();
        if each.iter().any(Vec::is_empty) { Vec::new() } else { each.concat() }
    }
}

/// Every guard's wishes at one moment, by the guard's name. A path is hidden if any of them hides it.
#[derive(Clone, Debug, Default)]
pub struct AllWishes(BTreeMap<String, Wishes>);

impl AllWishes {
    pub fn by_owner(&self) -> &BTreeMap<String, Wishes> {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.0.values().flat_map(|wishes| &wishes.policies).map(|policy| &**policy)
    }

    pub(crate) fn hidden_patterns(&self) -> impl Iterator<Item = &str> {
        self.policies().flat_map(|policy| &policy.hidden.globs).map(Glob::glob)
    }

    pub(crate) fn rule_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.values().flat_map(|wishes| &wishes.rule_files)
    }

    /// A quick first test for a walk, which has already tried the folders above.
    pub(crate) fn names(&self, path: &Path) -> bool {
        self.policies().any(|policy| policy.hidden.matches(path) != Some(false))
    }

    /// The guard that hides this real path, if one does.
    pub fn hider(&self, real: &Path) -> Option<&str> {
        self.0.iter().find(|(_, wishes)| wishes.hides(real)).map(|(owner, _)| owner.as_str())
    }

    /// Tells which hidden paths a script of these commands may read after all.
    pub(crate) fn exempt_for(&self, commands: &[Vec<String>]) -> impl Fn(&Path) -> bool {
        let each: Vec<_> = self.0.values().map(|wishes| (wishes, wishes.exemptions_for(commands))).collect();
        move |path| {
            let is_exempt = |exemptions: &[&Exemption]| exemptions.iter().any(|exemption| exemption.paths.cover(path));
            each.iter().any(|(_, exemptions)| is_exempt(exemptions))
                && each.iter().all(|(wishes, exemptions)| is_exempt(exemptions) || !wishes.hides(path))
        }
    }
}

#[derive(Default)]
pub struct Policies(RwLock<Arc<AllWishes>>);

impl Policies {
    pub fn set(&self, owner: &str, wishes: Wishes) {
        Arc::make_mut(&mut self.0.write()).0.insert(owner.into(), wishes);
    }

    pub fn has(&self, owner: &str) -> bool {
        self.0.read().0.contains_key(owner)
    }

    pub fn remove(&self, owner: &str) {
        Arc::make_mut(&mut self.0.write()).0.remove(owner);
    }

    pub fn now(&self) -> Arc<AllWishes> {
        self.0.read().clone()
    }

    /// Who keeps this real path from the file tools, if anybody does.
    pub fn hider(&self, real: &Path) -> Option<String> {
        // The file tools run inside pihost, whose own environment, arguments and memory hold the model's key.
        if real.starts_with("/proc") && ["environ", "cmdline", "mem"].iter().any(|name| real.ends_with(name)) {
            return Some("pihost".into());
        }
        self.0.read().hider(real).map(Into::into)
    }
}
