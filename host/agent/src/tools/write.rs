//! The `write` tool.

use anyhow::{Context, Result, bail};
use pihost_workspace::{read_regular, write_in_place};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::read::MAX_WHOLE_FILE;
use super::{seen, writable};
use crate::agent::Agent;
use crate::tool::ToolOutput;

#[derive(Deserialize)]
pub(super) struct Arguments {
    path: String,
    content: String,
}

pub(super) fn write(
    Arguments { path, content }: Arguments,
    agent: &Agent,
    _: &CancellationToken,
) -> Result<ToolOutput> {
    let _alone = agent.workspace.file_changes.lock();
    let real = writable(&agent.workspace, &agent.workspace.dirs.places.absolute(&path))?;
    if let Ok(old) = read_regular(&real, MAX_WHOLE_FILE) {
        if old != content.as_bytes() && seen::is_outdated(agent, &real, &old) {
            bail!("{path} has changed since you last read it, so it was not written. Read it again first.");
        }
        refuse_replacement_characters(&path, &old, &content)?;
    }
    write_in_place(&real, content.as_bytes()).with_context(|| format!("Could not write {path}"))?;
    Ok(ToolOutput {
        details: Some(seen::details(&real, content.as_bytes())),
        ..ToolOutput::success(format!("Successfully wrote to {path}"))
    })
}

/// `read` shows a byte that is not UTF-8 as U+FFFD. Writing that back would destroy the byte.
pub(super) fn refuse_replacement_characters(path: &str, old: &[u8], new: &str) -> Result<()> {
    if new.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(old).is_err() {
        bail!(
            "{path} is not UTF-8, and your text has U+FFFD where its other bytes were. It was left alone. Use edit on \
             text around them."
        );
    }
    Ok(())
}
