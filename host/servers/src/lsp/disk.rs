//! Notices files that have changed on disk. Several servers watch none themselves, and would report stale errors.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use reqwest::Url;
use serde_json::{Value, json};

/// Beyond so many entries a walk would slow every edit, and only the files that pihost opens are kept fresh.
const MAX_ENTRIES: usize = 50_000;
const SKIPPED_FOLDERS: [&str; 4] = ["node_modules", "target", "venv", "__pycache__"];
/// Files that say what a project holds.
const MANIFEST_EXTENSIONS: [&str; 4] = ["toml", "json", "mod", "work"];
const CREATED: u8 = 1;
const CHANGED: u8 = 2;
const DELETED: u8 = 3;

pub(super) struct Snapshot(HashMap<PathBuf, (SystemTime, u64)>);

impl Snapshot {
    /// `None` if the project is too large.
    pub fn take(root: &Path, extensions: &[String]) -> Option<Self> {
        let mut walk = ignore::WalkBuilder::new(root);
        walk.require_git(false)
            .filter_entry(|entry| SKIPPED_FOLDERS.iter().all(|skipped| entry.file_name() != *skipped));
        let mut files = HashMap::new();
        for (count, entry) in walk.build().flatten().enumerate() {
            if count > MAX_ENTRIES {
                return None;
            }
            let extension = entry.path().extension().unwrap_or_default().to_string_lossy().to_lowercase();
            if (extensions.contains(&extension) || MANIFEST_EXTENSIONS.contains(&&*extension))
                && let Ok(metadata) = entry.metadata()
                && let Ok(modified) = metadata.modified()
            {
                files.insert(entry.into_path(), (modified, metadata.len()));
            }
        }
        Some(Self(files))
    }

    /// As `workspace/didChangeWatchedFiles` takes them.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Value> {
        let present = self.0.iter().filter_map(|(path, now)| match earlier.0.get(path) {
            None => Some((path, CREATED)),
            Some(then) => (then != now).then_some((path, CHANGED)),
        });
        let gone = earlier.0.keys().filter(|path| !self.0.contains_key(*path)).map(|path| (path, DELETED));
        let event = |(path, kind)| Some(json!({"uri": Url::from_file_path(path).ok()?.as_str(), "type": kind}));
        present.chain(gone).filter_map(event).collect()
    }
}
