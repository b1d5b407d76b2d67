//! `pihost plugin dev`: rebuilds a plugin when its source changes, and swaps it into the running session.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use pihost_agent::{Agent, Level};
use pihost_plugin::Plugins;

use super::project::{self, Output};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// What builds write, which must not set off another.
const GENERATED: [&str; 5] = ["target", "node_modules", "__pycache__", "Cargo.lock", "package-lock.json"];

/// Never ends. With no folder it only waits.
pub async fn keep_fresh(dir: Option<PathBuf>, agent: &Agent, plugins: &Arc<Plugins>) -> Result<Infallible> {
    let Some(dir) = dir else { return std::future::pending().await };
    let (name, mut built_from) = (project::manifest(&dir)?.1.name, sources(&dir));
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let now = sources(&dir);
        if now == built_from {
            continue;
        }
        built_from = now;
        agent.notify(Level::Info, format!("Rebuilding {name}."));
        let (dir, cache) = (dir.clone(), agent.workspace.dirs.cache.clone());
        let swapping = async {
            tokio::task::spawn_blocking(move || project::build(&dir, &cache, Output::Kept)).await??;
            plugins.reload(Some(&name)).await
        };
        swapping.await.unwrap_or_else(|error| agent.notify(Level::Error, format!("{error:#}")));
    }
}

pub fn sources(dir: &Path) -> BTreeMap<PathBuf, Option<SystemTime>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.metadata() {
            _ if name.starts_with('.')
                || name.ends_with(".wasm")
                || name.ends_with('~')
                || GENERATED.contains(&name.as_str()) => {}
            Ok(metadata) if metadata.is_dir() => found.extend(sources(&entry.path())),
            metadata => _ = found.insert(entry.path(), metadata.and_then(|metadata| metadata.modified()).ok()),
        }
    }
    found
}
