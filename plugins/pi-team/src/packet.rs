//! What a member writes for its lead: how it stands, and its packets.

use pihost_sdk::Result;
use serde::{Deserialize, Serialize};

use crate::run::{Run, read_note, write_note};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Progress,
    Waiting,
    Question,
    Blocked,
    Done,
    /// The model cannot choose this or what follows. It ended its turn without a packet.
    Silent,
    Failed,
    /// The run has reached its spending limit.
    Paused,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tests {
    Passed,
    Failed,
    NotRun,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Approve,
    RequestChanges,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Packet {
    pub state: State,
    pub summary: String,
    pub tests: Option<Tests>,
    pub verdict: Option<Verdict>,
    pub at: u64,
    /// These two come from git, not from the model: the branch's tip, and the member's commits since its last packet.
    pub head: String,
    pub commits: Vec<String>,
}

/// It passes from one generation of a member to the next.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Status {
    /// Its id on the hub.
    pub address: Option<String>,
    pub model: String,
    pub is_working: bool,
    /// Its latest tool call.
    pub activity: String,
    pub context: u64,
    pub context_window: u64,
    pub cost: f64,
    /// The ids of the lead's latest messages that it has taken.
    pub heard: Vec<String>,
    pub packets: usize,
    /// The state and the first line of the packet that ended its last turn.
    pub outcome: Option<(State, String)>,
    /// The files that it has changed and not committed, from the top of the worktree.
    pub claims: Vec<String>,
    /// Its commits that no packet has listed yet.
    pub commits: Vec<String>,
}

/// The word that a value is stored as.
pub fn word(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| value.as_str().map(Into::into)).unwrap_or_default()
}

impl State {
    /// Whether the lead should act on it without waiting for the others to finish.
    pub fn is_pressing(self) -> bool {
        !matches!(self, Self::Progress | Self::Waiting | Self::Paused)
    }
}

impl Status {
    pub fn load(run: &Run, name: &str) -> Result<Self> {
        read_note(&format!("{}.status", run.agent_id(name))).map(Option::unwrap_or_default)
    }

    pub fn save(&self, agent_id: &str) -> Result {
        write_note(&format!("{agent_id}.status"), self)
    }

    pub fn has_heard(&self, id: &str) -> bool {
        self.heard.iter().any(|heard| heard == id)
    }
}

impl Packet {
    /// The latest that a member has filed, oldest first, each with its number among all of them.
    pub fn load_all(run: &Run, name: &str) -> Result<Vec<(usize, Self)>> {
        read_note(&format!("{}.packets", run.agent_id(name))).map(Option::unwrap_or_default)
    }

    pub fn save_all(agent_id: &str, packets: &[(usize, Self)]) -> Result {
        write_note(&format!("{agent_id}.packets"), &packets)
    }

    /// `done, tests passed, approve`.
    pub fn heading(&self) -> String {
        let tests = self.tests.map(|tests| format!("tests {}", word(tests).replace('-', " ")));
        [word(self.state)].into_iter().chain(tests).chain(self.verdict.map(word)).collect::<Vec<_>>().join(", ")
    }

    /// What the member wrote is quoted, so that it cannot pass for another's packet.
    pub fn describe(&self, name: &str) -> String {
        let commits = self.commits.iter().map(|commit| format!("\n  committed {commit}"));
        let summary = self.summary.lines().map(|line| format!("\n  > {line}"));
        format!("{name}: {}", self.heading()) + &commits.chain(summary).collect::<String>()
    }
}
