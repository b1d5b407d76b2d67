//! Completions on the user's credentials. Needs `models`. What they cost is added to the session's totals.

use crate::raw::models as host;
use crate::{Result, events};

/// Every model that has a key, as `provider/id`.
pub fn available() -> Result<Vec<String>> {
    Ok(host::available()?)
}

/// The session's model's reply to one prompt.
pub async fn complete(system: &str, prompt: &str) -> Result<String> {
    request(None, system, prompt).await
}

/// As [`complete`], on another model, named as for `--model`.
pub async fn complete_with(model: &str, system: &str, prompt: &str) -> Result<String> {
    request(Some(model.into()), system, prompt).await
}

async fn request(model: Option<String>, system: &str, prompt: &str) -> Result<String> {
    let handle = host::complete(&host::CompletionRequest { model, system: system.into(), prompt: prompt.into() })?;
    events::outcome(handle, host::take_completion).await
}
