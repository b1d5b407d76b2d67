//! How a run stands at this moment, from its record, its members' notes and the processes that are alive.

use std::collections::BTreeSet;

use delegation::text::first_line;
use pihost_sdk::Result;
use pihost_sdk::detached::{self, Agent};

use crate::packet::{State, Status, word};
use crate::run::{Run, Seat, Stage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Starting,
    /// Its assignment has not reached it.
    Unassigned,
    Working,
    /// A guard or a plugin waits for the user.
    Approval,
    Idle,
    Reported(State),
    Dead,
    Stopped,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub seat: Seat,
    pub status: Status,
    pub agent: Option<Agent>,
    pub standing: Standing,
}

#[derive(Clone, Debug)]
pub struct Picture {
    pub run: Run,
    pub members: Vec<Member>,
}

impl Standing {
    pub fn word(self) -> String {
        match self {
            Self::Reported(state) => word(state),
            other => format!("{other:?}").to_lowercase(),
        }
    }

    pub fn is_busy(self) -> bool {
        matches!(self, Self::Starting | Self::Working)
    }

    pub fn needs_user(self) -> bool {
        matches!(self, Self::Approval | Self::Reported(State::Question))
    }
}

impl Member {
    /// What it is doing, or last said, or was asked to do.
    pub fn task(&self, run: &Run) -> String {
        let question = self.agent.as_ref().and_then(|agent| agent.question.as_ref());
        first_line(match (self.standing, question, &self.status.outcome) {
            (Standing::Approval, Some(question), _) => &question.text,
            (Standing::Working, ..) if !self.status.activity.is_empty() => &self.status.activity,
            (Standing::Reported(_) | Standing::Stopped, _, Some((_, summary))) => summary,
            _ => self.seat.task.as_ref().unwrap_or(&run.task),
        })
    }

    fn line(&self, run: &Run) -> String {
        let Status { context, context_window, cost, .. } = self.status;
        let percent = (context * 100).checked_div(context_window).map(|percent| format!(", context {percent}%"));
        let task: String = self.task(run).chars().take(120).collect();
        format!("{}: {}{}, ${cost:.2}. {task}", self.seat.name, self.standing.word(), percent.unwrap_or_default())
    }

    /// All that is known of it.
    fn details(&self, run: &Run) -> Result<String> {
        let Self { seat, status, .. } = self;
        let mut lines = vec![self.line(run), format!("generation {}, model {}", seat.generation, status.model)];
        if let Some(assignment) = &seat.assignment {
            let fate = if status.has_heard(&assignment.id) { "delivered" } else { "not delivered" };
            lines.push(format!("assignment {}, {fate}", assignment.id));
        }
        lines.extend((!status.claims.is_empty()).then(|| format!("uncommitted: {}", status.claims.join(", "))));
        match &self.agent {
            Some(agent) => {
                lines.push(format!("process {}", agent.pid));
                lines.extend(agent.transcript.as_ref().map(|path| format!("transcript {path}")));
            }
            None => lines.extend(last_words(run, &seat.name)?),
        }
        Ok(lines.join("\n  "))
    }
}

/// The last line that a member's process printed.
pub fn last_words(run: &Run, name: &str) -> Result<Option<String>> {
    Ok(detached::last_output(&run.agent_id(name))?
        .lines()
        .next_back()
        .map(|line| format!("last printed: {}", first_line(line))))
}

impl Picture {
    pub fn of(run: Run) -> Result<Self> {
        Self::with_arrivals(run, &BTreeSet::new(), &BTreeSet::new())
    }

    /// The lead is `starting` some members, and `calling` others with a message.
    pub fn with_arrivals(run: Run, starting: &BTreeSet<String>, calling: &BTreeSet<String>) -> Result<Self> {
        let alive = detached::running()?;
        let member = |seat: &Seat| {
            let status = Status::load(&run, &seat.name)?;
            let agent = alive.iter().find(|agent| agent.id == run.agent_id(&seat.name)).cloned();
            let standing = match &agent {
                None if seat.is_stopped => Standing::Stopped,
                _ if starting.contains(&seat.name) => Standing::Starting,
                None => Standing::Dead,
                Some(agent) if agent.question.is_some() => Standing::Approval,
                _ if status.is_working || calling.contains(&seat.name) => Standing::Working,
                _ if seat.assignment.as_ref().is_some_and(|first| !status.has_heard(&first.id)) => Standing::Unassigned,
                _ => status.outcome.as_ref().map_or(Standing::Idle, |(state, _)| Standing::Reported(*state)),
            };
            Ok(Member { seat: seat.clone(), status, agent, standing })
        };
        Ok(Self { members: run.seats.iter().map(member).collect::<Result<_>>()?, run })
    }

    pub fn member(&self, name: &str) -> Result<&Member> {
        let name = &self.run.seat(name)?.name;
        self.members.iter().find(|member| member.seat.name == *name).ok_or_else(|| "the member has gone".into())
    }

    pub fn spent(&self) -> f64 {
        self.run.lead_cost + self.members.iter().map(|member| member.status.cost).sum::<f64>()
    }

    pub fn is_over_limit(&self) -> bool {
        self.spent() >= self.run.limit
    }

    pub fn is_quiet(&self) -> bool {
        !self.members.iter().any(|member| member.standing.is_busy())
    }

    pub fn alive(&self) -> usize {
        self.members.iter().filter(|member| member.agent.is_some()).count()
    }

    pub fn names(&self, test: impl Fn(&Member) -> bool) -> Vec<String> {
        self.members.iter().filter(|member| test(member)).map(|member| member.seat.name.clone()).collect()
    }

    pub fn spending(&self) -> String {
        format!("${:.2} of ${:.2}", self.spent(), self.run.limit)
    }

    /// One line for a list of runs.
    pub fn summary(&self) -> String {
        let Run { id, stage, pull_request, .. } = &self.run;
        let outcome = pull_request.as_ref().map(|address| format!(", {address}")).unwrap_or_default();
        let alive = if *stage == Stage::Active {
            format!(", {} of {} alive", self.alive(), self.members.len())
        } else {
            String::new()
        };
        format!("{id}: {}{alive}, {}{outcome}", word(stage), self.spending())
    }

    /// Of the member with this name, or with none, of the run.
    pub fn status(&self, name: &str) -> Result<String> {
        if name.is_empty() { Ok(self.describe()) } else { self.member(name)?.details(&self.run) }
    }

    pub fn describe(&self) -> String {
        let members: String = self.members.iter().map(|member| format!("\n  {}", member.line(&self.run))).collect();
        let run = &self.run;
        format!(
            "{}\n  task: {}\n  branch {}, in {}{members}",
            self.summary(),
            first_line(&run.task),
            run.branch(),
            run.worktree()
        )
    }
}

pub fn list_runs() -> Result<String> {
    let line = |run: Run| {
        Picture::of(run).map(|picture| format!("{}\n  {}", picture.summary(), first_line(&picture.run.task)))
    };
    let lines = Run::all()?.into_iter().map(line).collect::<Result<Vec<_>>>()?;
    Ok(if lines.is_empty() { "This project has no saved run.".into() } else { lines.join("\n") })
}
