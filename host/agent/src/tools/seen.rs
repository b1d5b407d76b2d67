//! Remembers what a file held when the model last saw it, so that it cannot overwrite a change it has not seen.
//!
//! The record is in each result's details, so it follows the session's branch and survives a resume.

use std::path::Path;

use pihost_model::Message;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::agent::Agent;

fn fingerprint(bytes: &[u8]) -> String {
    pihost_workspace::hex(&Sha256::digest(bytes)[..8])
}

/// The details of a result after which the model knows that `real` holds `bytes`.
pub(super) fn details(real: &Path, bytes: &[u8]) -> Value {
    json!({"seen": {"path": real.to_string_lossy(), "fingerprint": fingerprint(bytes)}})
}

/// Whether the model has seen `real` hold something other than `bytes`, and not looked since.
pub(super) fn is_outdated(agent: &Agent, real: &Path, bytes: &[u8]) -> bool {
    let path = real.to_string_lossy();
    let last = agent.session().messages().rev().find_map(|message| match &**message {
        Message::ToolResult(result) => {
            result.details.as_ref()?.get("seen").filter(|seen| seen["path"] == *path).cloned()
        }
        _ => None,
    });
    last.is_some_and(|seen| seen["fingerprint"] != fingerprint(bytes))
}
