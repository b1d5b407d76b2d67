//! Steps for `detached` and `launcher`.

use pihost_sdk::detached::{self, Brief};
use pihost_sdk::{Result, Value, json, launcher};

use crate::{Step, nothing};

pub async fn run(step: Step<'_>) -> Result<Value> {
    let first = step.text(1);
    Ok(match step.name() {
        "detached.start" => {
            let arguments = step.get::<Option<_>>(2)?.unwrap_or_default();
            nothing(Brief { id: first.into(), folder: step.get(3)?, arguments }.start().await?)
        }
        // It fails the same way for an agent as for anybody, but only a note can tell of that.
        "detached.note_start" => {
            let started = Brief { id: first.into(), folder: None, arguments: Vec::new() }.start().await;
            nothing(detached::write_note(first, &started.err().map(|error| error.message).unwrap_or_default())?)
        }
        "detached.stop" => nothing(detached::stop(first).await?),
        "detached.running" => detached::running()?.iter().map(|agent| json!([agent.id, agent.pid])).collect(),
        "detached.write_note" => nothing(detached::write_note(first, step.text(2))?),
        "detached.read_note" => json!(detached::read_note(first)?),
        "launcher.hand_over" => return Err(launcher::hand_over(&step.get::<Vec<String>>(1)?, 0)),
        _ => return step.unknown(),
    })
}
