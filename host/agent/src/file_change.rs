//! Lets plugins add to the result of an `edit` or a `write`, knowing what the file held before.

use std::io::ErrorKind;
use std::path::PathBuf;

use pihost_model::Block;
use pihost_workspace::{read_regular, real_path};
use serde_json::Value;

use crate::agent::Agent;
use crate::tool::{ToolEntry, ToolOutput};
use crate::tools;

const MAX_WATCHED_BYTES: u64 = 2 << 20;

pub struct FileChange {
    pub path: PathBuf,
    /// `None` for a new file.
    pub before: Option<String>,
}

impl FileChange {
    /// The change that this call is about to make, if it makes one and a plugin wants to know.
    pub(crate) fn foresee(agent: &Agent, tool: &ToolEntry, arguments: &Value) -> Option<Self> {
        // A plugin's own `edit` may work on another machine's files.
        if tool.owner.is_some() || !["edit", "write"].contains(&&*tool.spec.name) || !agent.hooks().watches_files() {
            return None;
        }
        let path = real_path(&tools::effects(&tool.spec.name, arguments, &agent.workspace).paths.pop()?.path);
        match read_regular(&path, MAX_WATCHED_BYTES) {
            Ok(bytes) => Some(Self { path, before: Some(String::from_utf8_lossy(&bytes).into()) }),
            Err(error) => (error.kind() == ErrorKind::NotFound).then_some(Self { path, before: None }),
        }
    }

    pub(crate) async fn annotate(&self, agent: &Agent, output: &mut ToolOutput) {
        let notes = agent.hooks().file_changed(self).await;
        if !notes.is_empty() {
            output.content = vec![Block::text(format!("{}\n\n{}", output.text(), notes.join("\n\n")))];
        }
    }
}
