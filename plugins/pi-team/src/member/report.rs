//! `team_report`, and the packet that is filed for a member whose turn ends without one.

use delegation::text::{abridge, first_line};
use pihost_sdk::conversation::{self, Role};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::{Result, bail, detached, json, schema, session};
use serde::Deserialize;

use super::Member;
use crate::assignment::gives_verdict;
use crate::packet::{Packet, State, Tests, Verdict};
use crate::words::some_of;

pub const TOOL: &str = "team_report";
const DESCRIPTION: &str = "Send your lead a status packet. Any state but `progress` ends your turn.";
const SUMMARY_CHARS: usize = 4000;
const KEPT_PACKETS: usize = 100;

#[derive(Deserialize)]
struct Report {
    state: State,
    summary: String,
    tests: Option<Tests>,
    verdict: Option<Verdict>,
}

pub fn add_tool(member: &'static Member) -> Result {
    let states = "`waiting`: for another's work. `question`: you need an answer. `blocked`: you cannot go on. `done`: it is committed";
    let summary = "What you did and found, or your question. Name files rather than quoting them";
    Tool::new(TOOL, DESCRIPTION)
        .required("state", schema::one_of(states, &["progress", "waiting", "question", "blocked", "done"]))
        .required(
            "summary",
            json!({"type": "string", "description": summary, "minLength": 1, "maxLength": SUMMARY_CHARS}),
        )
        .optional(
            "tests",
            schema::one_of("How the tests that you ran last went. `done` needs it", &["passed", "failed", "not-run"]),
        )
        .optional("verdict", schema::one_of("A reviewer's `done` needs it", &["approve", "request-changes"]))
        .sequential()
        .add(async move |report, _| member.report(report).await)
        .map(drop)
}

impl Member {
    async fn report(&self, report: Report) -> Result<Output> {
        let fault = self.fault_in(&report).await?;
        // Refused or not, a packet is no way to go on spending.
        let terminate = self.refusal_to_spend()?.is_some();
        if let Some(fault) = fault {
            return Ok(Output { terminate, ..Output::error(format!("The packet was not sent: {fault}.")) });
        }
        let terminate = terminate || report.state != State::Progress;
        self.file(report).await?;
        Ok(Output { terminate, ..Output::text("Sent.") })
    }

    async fn fault_in(&self, report: &Report) -> Result<Option<String>> {
        let is_judge = gives_verdict(&self.run.seat(&self.name)?.role);
        self.release_claims().await?;
        let claims = self.status.borrow().claims.clone();
        Ok(Some(match report {
            _ if report.summary.trim().is_empty() => "its summary is blank".into(),
            Report { verdict: Some(_), .. } if !is_judge => "only a reviewer gives a verdict".into(),
            Report { verdict: Some(Verdict::Approve), tests: Some(Tests::Failed), .. } => {
                "you cannot approve while tests fail".into()
            }
            _ if report.state != State::Done => return Ok(None),
            Report { tests: None, .. } => "`done` needs `tests`".into(),
            Report { verdict: None, .. } if is_judge => "`done` needs your `verdict`".into(),
            _ if !claims.is_empty() => {
                format!("you have not committed {}. Call team_commit, or undo the change", some_of(&claims))
            }
            _ => return Ok(None),
        }))
    }

    async fn file(&self, Report { state, summary, tests, verdict }: Report) -> Result {
        let head = self.git.ask(&["rev-parse", "--short", "HEAD"]).await?.unwrap_or_default();
        let (number, commits) = (self.status.borrow().packets, self.status.borrow().commits.clone());
        let (line, mut packets) = (first_line(&summary), Packet::load_all(&self.run, &self.name)?);
        packets.push((number, Packet { state, summary, tests, verdict, at: time::now(), head, commits }));
        Packet::save_all(&self.agent_id, &packets[packets.len().saturating_sub(KEPT_PACKETS)..])?;
        self.owes_packet.set(self.owes_packet.get() && state == State::Progress);
        self.update(|status| {
            (status.packets, status.commits) = (number + 1, Vec::new());
            match state {
                State::Progress => status.activity = line,
                _ => status.outcome = Some((state, line)),
            }
        })
    }

    pub(super) async fn end_turn(&self, outcome: &str) -> Result {
        let filed = self.file_what_is_owed(outcome).await;
        // A message may have started another run meanwhile.
        self.update(|status| status.is_working = !session::is_idle()).and(filed)
    }

    async fn file_what_is_owed(&self, outcome: &str) -> Result {
        if !self.owes_packet.get() || !session::is_idle() {
            return Ok(());
        }
        let (state, summary) = match (self.refusal_to_spend()?, outcome) {
            (Some(refusal), _) => (State::Paused, refusal),
            (_, "completed") => {
                let last =
                    conversation::find_last(|message| (message.role == Role::Assistant).then(|| message.text.clone()))?;
                (State::Silent, format!("It sent no packet. Its last words: {}", last.unwrap_or_default()))
            }
            (_, "error" | "aborted") => {
                // That lets the host print why.
                time::sleep(Duration::from_millis(10)).await;
                let printed = detached::last_output(&self.agent_id)?;
                let why = printed.rsplit_once("pihost: ").map_or(&*printed, |(_, last)| last);
                (State::Failed, format!("Its turn was cut short. {why}"))
            }
            (_, other) => bail!("a run ended as {other:?}"),
        };
        self.file(Report { state, summary: abridge(summary.trim(), SUMMARY_CHARS), tests: None, verdict: None }).await
    }
}
