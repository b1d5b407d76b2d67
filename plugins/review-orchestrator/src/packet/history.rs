//! The packets of earlier runs.

use delegation::views::duration;
use pihost_sdk::{Context, ErrorKind, Result, files};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Manifest, RUNS, State};
use crate::answer::Finding;

const LISTED_RUNS: usize = 10;

/// Newest first.
fn run_ids() -> Result<Vec<String>> {
    match files::entries(RUNS) {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(Vec::new()),
        listed => Ok(listed?.into_iter().rev().filter(|entry| entry.is_directory).map(|entry| entry.name).collect()),
    }
}

fn load<T: DeserializeOwned>(id: &str, name: &str) -> Result<T> {
    serde_json::from_str(&files::read_text(&format!("{RUNS}/{id}/{name}"))?).context(format_args!("cannot read {name}"))
}

/// Those of the newest finished run on the same topic.
pub fn earlier_findings(topic: &str) -> Result<Vec<Finding>> {
    #[derive(Deserialize)]
    struct Coordinator {
        findings: Vec<Finding>,
    }

    let is_same =
        |id: &String| id.contains(topic) && load(id, "manifest.json").is_ok_and(|it: Manifest| it.scope.topic == topic);
    let found = run_ids()?.into_iter().filter(is_same).find_map(|id| load::<Coordinator>(&id, "coordinator.json").ok());
    Ok(found.map(|coordinator| coordinator.findings).unwrap_or_default())
}

pub fn status() -> Result<String> {
    let describe = |id: String| match load::<Manifest>(&id, "manifest.json") {
        Ok(manifest) => format!("{id}  {}  {}", manifest.tier.word(), manifest.result()),
        Err(error) => format!("{id}  {error}"),
    };
    let lines: Vec<_> = run_ids()?.into_iter().take(LISTED_RUNS).map(describe).collect();
    Ok(if lines.is_empty() { "No reviews yet. Start one with /review-diff.".into() } else { lines.join("\n") })
}

impl Manifest {
    fn result(&self) -> String {
        match (self.state, self.verdict) {
            (State::Finished, Some(verdict)) => {
                let (failed, report) = (self.failed_reviewers.len(), self.report.as_deref().unwrap_or_default());
                let answered = self.reviewers.len().saturating_sub(failed);
                format!(
                    "{}\n  {}, {answered} answered, {failed} failed: {report}",
                    verdict.word(),
                    duration(self.seconds)
                )
            }
            (State::PacketOnly, _) => "packet only".into(),
            (State::Cancelled, _) => "cancelled".into(),
            _ => "unfinished".into(),
        }
    }
}
