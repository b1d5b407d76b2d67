//! With `DEV_KNOWLEDGE_AUTO_CONTEXT`, tells the model which notes fit each prompt.

use std::collections::BTreeSet;

use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Delivery, Draft, Hook, Message};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::{Result, Shared, bail, runtime};

use crate::search::{Request, place, search};
use crate::shelf::Shelf;

const VARIABLE: &str = "DEV_KNOWLEDGE_AUTO_CONTEXT";
const PER_SHELF: usize = 3;
const LEAST_COVERAGE: f32 = 0.5;
const PROMPT_CHARS: usize = 2000;
/// The prompt waits meanwhile.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn offer() -> Result {
    match runtime::variable(VARIABLE)?.unwrap_or_default().to_lowercase().as_str() {
        "" | "0" | "false" | "off" | "no" => return Ok(()),
        "1" | "true" | "on" | "yes" => {}
        other => bail!("{VARIABLE} is {other:?}, and must be 1 or 0"),
    }
    let told = Shared::<BTreeSet<String>>::default();
    for moment in [Moment::SessionStart, Moment::Compacted] {
        session::on(moment, async move |_| {
            told.update(BTreeSet::clear);
            Ok(())
        });
    }
    // A message rather than a change to the system prompt, which would undo the provider's cache at each prompt.
    let hint = async move |draft: Draft| {
        let found = time::timeout(PATIENCE, fitting(&draft.subject)).await.unwrap_or_default();
        let new = found.into_iter().filter(|(path, _)| told.update(|told| told.insert(path.clone())));
        let lines: String = new.map(|(_, place)| format!("\n- {place}")).collect();
        if !lines.is_empty() {
            Message::new("dev-knowledge", format!("These notes of the user's may bear on this:{lines}"))
                .send(Delivery::Quiet)?;
        }
        Ok(None)
    };
    steer::intercept(Hook::SystemPrompt, hint).map(drop)
}

/// Each note's path, and its place in words.
async fn fitting(prompt: &str) -> Vec<(String, String)> {
    let query: String = prompt.chars().take(PROMPT_CHARS).filter(|letter| !"\"“”".contains(*letter)).collect();
    let (request, mut fitting) = (Request { query, limit: Some(PER_SHELF), ..Request::default() }, Vec::new());
    for shelf in Shelf::ALL.into_iter().filter(|_| request.query.contains(char::is_alphanumeric)) {
        let found = search(shelf, &request).await.map_err(|error| runtime::log(runtime::Level::Warning, error.message));
        let good = found.iter().flat_map(|found| &found.best).filter(|hit| hit.coverage >= LEAST_COVERAGE);
        fitting.extend(good.map(|hit| (hit.about.path.clone(), place(hit))));
    }
    fitting
}
