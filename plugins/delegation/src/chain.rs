//! Steps that run in order, each on the answer of the one before.

use crate::text::abridge;
use crate::{Run, Status};

/// Of each earlier answer, when a later step fails.
const EARLIER_ANSWER_CHARS: usize = 4000;

/// Runs `step` with each position and the answer before it, until one is not done. Those after it stay as `pending`.
pub async fn run_chain(mut pending: Vec<Run>, first_input: &str, step: impl AsyncFn(usize, &str) -> Run) -> Vec<Run> {
    for at in 0..pending.len() {
        let input = at.checked_sub(1).map_or(first_input, |before| &pending[before].text);
        pending[at] = step(at, input).await;
        if !pending[at].is_done() {
            break;
        }
    }
    pending
}

/// For the parent's model: the last answer, or else the step that failed and what those before it said.
pub fn chain_outcome(label: &str, runs: &[Run]) -> String {
    let seconds: u64 = runs.iter().map(|run| run.seconds).sum();
    let Some(at) = runs.iter().position(|run| !run.is_done()) else {
        return format!("[{label}] done in {seconds}s\n{}", runs.last().map(Run::answer).unwrap_or_default());
    };
    let (failed, left) = (&runs[at], runs.iter().filter(|run| run.status == Status::Idle).count());
    let mut said = format!("[{label}] error in {seconds}s\nStep {} of {} ({})", at + 1, runs.len(), failed.agent);
    said += &format!(" failed{}.\n{}", if left > 0 { ", so the rest did not run" } else { "" }, failed.answer());
    for (number, run) in (1..).zip(&runs[..at]) {
        said += &format!("\n\nStep {number} ({}) was done:\n{}", run.agent, abridge(&run.text, EARLIER_ANSWER_CHARS));
    }
    said
}
