//! The names of files: the project's, for `@`, and a folder's, for Tab.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use pihost_agent::Suggestion;
use pihost_workspace::Places;
use tokio::sync::watch;

use crate::fuzzy::{Matching, narrow};

const MAX_FILES: usize = 1_000_000;
const MAX_SHOWN: usize = 100;
/// While the first walk goes on, this is how often a search sees more of it.
const PUBLISH_INTERVAL: Duration = Duration::from_millis(150);

/// The paths found so far, in batches, so that sharing them copies nothing.
type Found = Vec<Arc<Vec<String>>>;

#[derive(Default)]
pub struct Index {
    found: watch::Sender<Found>,
    walk: Option<std::thread::JoinHandle<()>>,
    /// One search at a time, so that fast typing cannot pile them up.
    turn: Arc<tokio::sync::Mutex<()>>,
    last_query: Option<String>,
}

fn suggestion(value: String) -> Suggestion {
    Suggestion { value, description: String::new() }
}

/// Obeys ignore files. A later walk replaces the last one's paths only when it is done.
fn walk(root: PathBuf, found: watch::Sender<Found>) {
    let mut walk = ignore::WalkBuilder::new(&root);
    let entries = walk
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .flatten()
        .skip(1);
    let (is_first, mut batches, mut batch, mut published) =
        (found.borrow().is_empty(), Found::new(), Vec::new(), Instant::now());
    for entry in entries.take(MAX_FILES) {
        let slash = if entry.file_type().is_some_and(|kind| kind.is_dir()) { "/" } else { "" };
        batch.push(format!("{}{slash}", entry.path().strip_prefix(&root).unwrap_or(entry.path()).display()));
        if is_first && published.elapsed() > PUBLISH_INTERVAL / if batches.is_empty() { 5 } else { 1 } {
            batches.push(std::mem::take(&mut batch).into());
            found.send_replace(batches.clone());
            published = Instant::now();
        }
    }
    batches.push(batch.into());
    found.send_replace(batches);
}

fn best(query: &str, found: &Found) -> Vec<Suggestion> {
    let mut paths: Vec<&str> = found.iter().flat_map(|batch| batch.iter().map(String::as_str)).collect();
    if query.is_empty() {
        paths.retain(|path| !path.trim_end_matches('/').contains('/'));
        paths.sort_by_key(|path| (path.starts_with('.'), *path));
    }
    narrow(query, paths.iter().copied(), Matching::Paths)
        .into_iter()
        .take(MAX_SHOWN)
        .map(|at| suggestion(paths[at].into()))
        .collect()
}

impl Index {
    /// The best matches, again each time the list of files changes. Each new `@` walks the project afresh.
    pub fn search(&mut self, query: &str, root: &Path) -> BoxStream<'static, Vec<Suggestion>> {
        let goes_on = self
            .last_query
            .replace(query.into())
            .is_some_and(|last| !query.is_empty() && query.chars().count().abs_diff(last.chars().count()) == 1);
        if !goes_on && self.walk.as_ref().is_none_or(|walk| walk.is_finished()) {
            let (root, found) = (root.to_owned(), self.found.clone());
            self.walk = Some(std::thread::spawn(move || walk(root, found)));
        }
        let (mut found, turn, query) = (self.found.subscribe(), self.turn.clone(), query.to_owned());
        if !found.borrow().is_empty() {
            found.mark_changed();
        }
        let next = move |mut found: watch::Receiver<Found>| {
            let (turn, query) = (turn.clone(), query.clone());
            async move {
                found.changed().await.ok()?;
                let (turn, paths) = (turn.lock_owned().await, found.borrow_and_update().clone());
                Some((tokio::task::spawn_blocking(move || (best(&query, &paths), turn).0).await.ok()?, found))
            }
        };
        stream::unfold(found, next).boxed()
    }
}

/// The paths that start with `typed`. Dot files need their dot.
pub fn paths(typed: &str, places: &Places) -> Vec<Suggestion> {
    let typed = if typed == "~" { "~/" } else { typed };
    let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let entries = std::fs::read_dir(places.absolute(folder)).into_iter().flatten().flatten();
    let fits = |name: &str| {
        name.to_lowercase().starts_with(&start.to_lowercase()) && (start.starts_with('.') || !name.starts_with('.'))
    };
    let named = entries
        .filter_map(|entry| Some((entry.file_name().into_string().ok().filter(|name| fits(name))?, entry.path())));
    let mut found: Vec<_> = named
        .take(10 * MAX_SHOWN)
        .map(|(name, path)| format!("{folder}{name}{}", if path.is_dir() { "/" } else { "" }))
        .collect();
    found.sort();
    found.into_iter().map(suggestion).collect()
}
