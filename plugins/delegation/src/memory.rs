//! Each named child's newest run, kept in the session so that it follows the branch.

use std::collections::BTreeMap;

use pihost_sdk::agents::Brief;
use pihost_sdk::{Result, Shared, bail, session, ui};
use serde::{Deserialize, Serialize};

use crate::run::refused;
use crate::{Run, Started, Status};

const KIND: &str = "child";

#[derive(Clone, Default, Deserialize, Serialize)]
struct Entry {
    /// How many tasks it has had.
    runs: usize,
    run: Run,
}

/// A run is saved once its conversation is known and again when it ends, so even a crash leaves it to be carried on.
#[derive(Clone, Copy, Default)]
pub struct Memory(Shared<BTreeMap<String, Entry>>);

impl Memory {
    /// Call it when the session starts.
    pub fn restore(self) -> Result {
        self.0.update(BTreeMap::clear);
        for mut entry in session::saved::<Entry>(KIND)? {
            entry.run.stop();
            let name = entry.run.agent.clone();
            self.0.update(|all| if entry.runs == 0 { all.remove(&name) } else { all.insert(name, entry) });
        }
        Ok(())
    }

    /// Takes each change of a run.
    pub fn note(self, run: &Run) -> Result {
        let earlier = self.0.update(|all| all.remove(&run.agent)).unwrap_or_default();
        let entry = Entry { runs: earlier.runs + usize::from(!earlier.run.is_running()), run: run.abridged(0) };
        let is_first_report = earlier.run.model.is_empty() && !run.model.is_empty();
        let saved = if is_first_report || !run.is_running() { session::save(KIND, &entry) } else { Ok(()) };
        self.0.update(|all| all.insert(run.agent.clone(), entry));
        saved
    }

    pub fn forget(self, agent: &str) -> Result {
        self.0.update(|all| all.remove(agent));
        session::save(KIND, &Entry { runs: 0, run: Run::idle(agent, "") })
    }

    /// Without its text.
    pub fn last(self, agent: &str) -> Option<Run> {
        self.0.with(|all| all.get(agent).map(|entry| entry.run.clone()))
    }

    pub fn all(self) -> Vec<Run> {
        self.0.with(|all| all.values().map(|entry| entry.run.clone()).collect())
    }

    pub fn runs(self, agent: &str) -> usize {
        self.0.with(|all| all.get(agent).map_or(0, |entry| entry.runs))
    }

    /// Runs `brief` as the next task in its agent's conversation, which must not be busy.
    pub async fn carry_on(self, brief: Brief, mut on_change: impl FnMut(&Run) -> Result) -> Result<Run> {
        let earlier = self.last(&brief.name).unwrap_or_default();
        if earlier.is_running() {
            bail!("{} is busy with another task. Wait for its answer", brief.name);
        }
        let on_change = |run: &Run| self.note(run).and(on_change(run));
        let resumed = Brief { resume: earlier.conversation, ..brief.clone() };
        Ok(match Started::new(&resumed) {
            Ok(started) => started.follow(on_change).await,
            // A file that is gone must not disable the agent for good. One that was just stopped may only be slow to end.
            Err(error) => {
                match (resumed.resume.is_some() && earlier.status != Status::Stopped).then(|| Started::new(&brief)) {
                    Some(Ok(fresh)) => {
                        let note = format!("It has forgotten its earlier tasks: {error}.");
                        ui::warning(format!("Agent {}: {note}", brief.name));
                        let mut run = fresh.follow(on_change).await;
                        run.notes.push(note);
                        run
                    }
                    _ => refused(resumed, error, on_change),
                }
            }
        })
    }
}
