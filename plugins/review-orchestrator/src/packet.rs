//! A run's folder under `.pi/review/runs`.

mod history;

use std::collections::BTreeMap;

use naming::{Stamp, slug, unused};
use pihost_sdk::runtime::{self, Level};
use pihost_sdk::{Result, Value, files, json, time};
use serde::{Deserialize, Serialize};

pub use history::{earlier_findings, status};

use crate::answer::{Finding, Severity};
use crate::judgement::{Judgement, Outcome, Verdict};
use crate::plan::Plan;
use crate::risk::Tier;
use crate::scope::Scope;

pub const REPORTS: &str = "docs/reviews";
const RUNS: &str = ".pi/review/runs";
const IGNORE_FILE: &str = ".pi/review/.gitignore";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    /// It is running, or pihost was killed.
    #[default]
    Unfinished,
    PacketOnly,
    Cancelled,
    Finished,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    version: u32,
    id: String,
    state: State,
    scope: Scope,
    tier: Tier,
    reviewers: Vec<String>,
    /// In milliseconds since 1970.
    started_at: u64,
    seconds: u64,
    verdict: Option<Verdict>,
    failed_reviewers: Vec<String>,
    report: Option<String>,
}

/// Dropping it unfinished records that the run was cancelled.
pub struct Packet {
    pub folder: String,
    manifest: Manifest,
}

impl Packet {
    pub fn create(plan: &Plan, context: &str, earlier: &[Finding]) -> Result<Self> {
        let folder = unused(&format!("{RUNS}/{}-{}", Stamp::now().compact(), plan.scope.topic), "/manifest.json")?;
        if files::read_text_if_exists(IGNORE_FILE)?.is_none() {
            files::write(IGNORE_FILE, "*\n")?;
        }
        let manifest = Manifest {
            version: VERSION,
            id: folder[RUNS.len() + 1..].into(),
            scope: plan.scope.clone(),
            tier: plan.tier,
            reviewers: plan.tier.reviewers().iter().map(|name| (*name).into()).collect(),
            started_at: time::now(),
            ..Manifest::default()
        };
        let packet = Self { folder, manifest };
        packet.save("manifest.json", &packet.manifest)?;
        packet.save("changed-files.json", &plan.changes)?;
        packet.save("previous-findings.json", &earlier)?;
        packet.write("shared-context.md", context)?;
        for (number, change) in (1..).zip(&plan.changes).filter(|(_, change)| !change.patch().is_empty()) {
            packet.write(&format!("diffs/{}-{number}.patch", slug(&change.path, 50)), change.patch())?;
        }
        packet.note("created", json!({"tier": plan.tier}));
        Ok(packet)
    }

    pub fn id(&self) -> &str {
        &self.manifest.id
    }

    pub fn seconds(&self) -> u64 {
        time::now().saturating_sub(self.manifest.started_at) / 1000
    }

    /// Adds to `events.jsonl`. A review does not stop for want of its log.
    pub fn note(&self, event: &str, mut fields: Value) {
        (fields["event"], fields["at"]) = (event.into(), time::now().into());
        log_failure(files::append(&format!("{}/events.jsonl", self.folder), format!("{fields}\n")));
    }

    pub fn leave_unreviewed(&mut self) -> Result {
        self.end(State::PacketOnly)
    }

    /// Saves the results, and gives the report's path.
    pub fn finish(&mut self, outcomes: &[Outcome], judgement: &Judgement, report: &str) -> Result<String> {
        for outcome in outcomes {
            self.save(&format!("reviewers/{}.json", outcome.reviewer), outcome)?;
            let attempts: String =
                outcome.attempts.iter().map(|run| format!("{}\n", json!(run.abridged(100_000)))).collect();
            self.write(&format!("reviewers/{}.jsonl", outcome.reviewer), &attempts)?;
        }
        let mut coordinator = json!(judgement);
        let counts = BTreeMap::from(Severity::WORST_FIRST.map(|severity| (severity.word(), judgement.count(severity))));
        (coordinator["version"], coordinator["counts"]) = (VERSION.into(), json!(counts));
        self.save("coordinator.json", &coordinator)?;

        let stem = format!("{REPORTS}/{}-{}", Stamp::at(self.manifest.started_at).date(), self.manifest.scope.topic);
        let publish = || {
            unused(&stem, ".md").map(|stem| stem + ".md").and_then(|path| files::write(&path, report).map(|()| path))
        };
        // `docs` may be a file, or a link that leads out of the project.
        let path =
            publish().or_else(|_| self.write("report.md", report).map(|()| format!("{}/report.md", self.folder)))?;
        let failed = outcomes.iter().filter(|outcome| outcome.problem.is_some());
        self.manifest.failed_reviewers = failed.map(|outcome| outcome.reviewer.clone()).collect();
        (self.manifest.verdict, self.manifest.report) = (Some(judgement.verdict), Some(path.clone()));
        self.end(State::Finished).map(|()| path)
    }

    fn end(&mut self, state: State) -> Result {
        (self.manifest.state, self.manifest.seconds) = (state, self.seconds());
        self.note("ended", json!({"state": state, "verdict": self.manifest.verdict}));
        self.save("manifest.json", &self.manifest)
    }

    fn save(&self, name: &str, value: &impl Serialize) -> Result {
        self.write(name, &(serde_json::to_string_pretty(value)? + "\n"))
    }

    fn write(&self, name: &str, text: &str) -> Result {
        files::write(&format!("{}/{name}", self.folder), text)
    }
}

impl Drop for Packet {
    fn drop(&mut self) {
        if self.manifest.state == State::Unfinished {
            log_failure(self.end(State::Cancelled));
        }
    }
}

fn log_failure(result: Result) {
    result.unwrap_or_else(|error| runtime::log(Level::Warning, error.message));
}
