//! Runs the reviewers, a few at a time, and shows their progress.

use std::cell::RefCell;
use std::rc::Rc;

use delegation::{Run, Status, views};
use pihost_sdk::agents::Brief;
use pihost_sdk::time::{self, Duration};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{column, line, span};
use pihost_sdk::{Result, json, runtime, task};
use readouts::plural;

use crate::answer::Answer;
use crate::briefing::last_page;
use crate::desk::CANCELLED;
use crate::judgement::{Judgement, Outcome, Verdict};
use crate::options::Options;
use crate::packet::Packet;
use crate::plan::Plan;
use crate::reader::Reader;

const WIDGET: &str = "reviewers";
const ATTEMPTS: usize = 2;

/// Dropping it takes the widget down.
struct Panel<'a> {
    plan: &'a Plan,
    packet: &'a Packet,
    reader: Reader,
    seconds_a_page: u64,
    rows: RefCell<Vec<Run>>,
}

/// The outcomes are in the order of the briefs.
pub async fn convene(plan: &Rc<Plan>, briefs: Vec<Brief>, packet: &Packet, options: &Options) -> Result<Vec<Outcome>> {
    let rows = RefCell::new(briefs.iter().map(|brief| Run::idle(&brief.name, "waiting")).collect());
    let panel =
        Panel { plan, packet, reader: Reader::offer(plan.clone())?, seconds_a_page: options.seconds_a_page, rows };
    let waiting = RefCell::new(briefs.into_iter().enumerate());
    let next = || waiting.borrow_mut().next();
    let worker = async || {
        let mut outcomes = Vec::new();
        while let Some((at, brief)) = next() {
            outcomes.push((at, panel.hear(at, brief).await?));
        }
        Ok(outcomes)
    };
    let heard: Result<Vec<_>> = task::join_all((0..options.workers).map(|_| worker())).await.into_iter().collect();
    let mut outcomes: Vec<_> = heard?.into_iter().flatten().collect();
    outcomes.sort_by_key(|(at, _)| *at);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

impl Panel<'_> {
    /// It fails only if the user has stopped the reviewer.
    async fn hear(&self, at: usize, first: Brief) -> Result<Outcome> {
        let mut outcome = Outcome { reviewer: first.name.clone(), ..Outcome::default() };
        let mut brief = first.clone();
        for attempt in 1..=ATTEMPTS {
            self.packet.note("reviewer_started", json!({"reviewer": first.name, "attempt": attempt}));
            let run = self.attempt(at, brief).await;
            if run.status == Status::Stopped {
                return Err(CANCELLED.into());
            }
            outcome.problem = self.accept(&run, &mut outcome.answers).err();
            self.packet.note(
                "reviewer_ended",
                json!({"reviewer": first.name, "attempt": attempt, "problem": outcome.problem}),
            );
            outcome.attempts.push(run.clone());
            // One of the user's own limits would only be met again.
            let is_final = |problem: &&String| problem.contains("pihost.agents.");
            let Some(problem) = outcome.problem.as_ref().filter(|problem| !is_final(problem)) else { break };
            brief = if run.is_done() {
                let prompt = format!(
                    "You are the reviewer {}, and {problem}. Put that right, and give the whole JSON object again.",
                    first.name
                );
                Brief { prompt, resume: run.conversation, ..first.clone() }
            } else {
                self.reader.forget(&first.name);
                first.clone()
            };
        }
        self.conclude(at, &outcome);
        Ok(outcome)
    }

    async fn attempt(&self, at: usize, brief: Brief) -> Run {
        let seconds = self.seconds_a_page * self.plan.required_pages as u64;
        let running = delegation::run(brief, |run| self.show(at, Run { task: "reviewing".into(), ..run.abridged(0) }));
        time::timeout(Duration::from_secs(seconds), running).await.unwrap_or_else(|| {
            let problem = Some(format!("it took over {} (--review-timeout)", views::duration(seconds)));
            Run { status: Status::Error, problem, ..self.rows.borrow()[at].clone() }
        })
    }

    /// Keeps the answer if there is one. The error says why the reviewer does not count.
    fn accept(&self, run: &Run, answers: &mut Vec<Answer>) -> Result<(), String> {
        if !run.is_done() {
            return Err(run.problem.clone().unwrap_or("it did not finish".into()));
        }
        answers.push(
            Answer::read(&run.agent, &run.text).map_err(|why| format!("the answer could not be used, since {why}"))?,
        );
        let unread: Vec<_> =
            self.reader.unread(&run.agent, last_page(self.plan, &run.agent)).iter().map(usize::to_string).collect();
        if unread.is_empty() {
            Ok(())
        } else {
            Err(format!("these pages of the diff were not read: {}", unread.join(", ")))
        }
    }

    fn conclude(&self, at: usize, outcome: &Outcome) {
        let said =
            outcome.answers.last().map(|last| format!("{}, {}", last.verdict, plural(last.findings.len(), "finding")));
        let latest = delegation::text::first_line(&outcome.problem.clone().or(said).unwrap_or_default());
        let verdict = Judgement::of(&[&outcome.reviewer], std::slice::from_ref(outcome), Vec::new()).verdict;
        let status = if verdict == Verdict::Fail { Status::Error } else { Status::Done };
        let row = Run { status, latest, ..self.rows.borrow()[at].clone() };
        self.show(at, row).unwrap_or_else(|error| ui::error(error.message));
    }

    fn show(&self, at: usize, run: Run) -> Result {
        let mut rows = self.rows.borrow_mut();
        rows[at] = run;
        if !runtime::has_terminal() {
            return Ok(());
        }
        let ended = rows.iter().filter(|row| matches!(row.status, Status::Done | Status::Error)).count();
        let subject = format!(
            "Reviewing {} · {} · {ended} of {} heard",
            self.plan.scope.label,
            self.plan.tier.word(),
            rows.len()
        );
        let heading =
            line([span(subject).color("muted"), views::total_cost(&rows), span(" · /review-cancel").color("dim")]);
        ui::show(Slot::AboveEditor, WIDGET, column([heading, views::list(&rows, rows.len().min(views::room() - 1))]))
    }
}

impl Drop for Panel<'_> {
    fn drop(&mut self) {
        if runtime::has_terminal() {
            ui::hide(Slot::AboveEditor, WIDGET);
        }
    }
}
