//! `pihost plugin dev`: rebuilds a plugin when its source changes, and swaps it into the running session.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pihost_agent::{Agent, Level};
use pihost_plugin::Plugins;

use super::project::{self, Output, sources};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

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
