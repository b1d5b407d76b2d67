//! Each named child's newest run, kept in the session so that it follows the branch.

use std::collections::BTreeMap;

use pihost_sdk::{Result, Shared, session};
use serde::{Deserialize, Serialize};

use crate::Run;

const KIND: &str = "child";

#[derive(Clone, Default, Deserialize, Serialize)]
struct Entry {
    /// How many tasks it has had.
    runs: u32,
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
        let entry = Entry { runs: earlier.runs + u32::from(!earlier.run.is_running()), run: run.abridged(0) };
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

    pub fn runs(self, agent: &str) -> u32 {
        self.0.with(|all| all.get(agent).map_or(0, |entry| entry.runs))
    }

    /// For the `resume` of its next brief.
    pub fn conversation(self, agent: &str) -> Option<String> {
        self.last(agent)?.conversation
    }
}
