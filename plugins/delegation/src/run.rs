//! One task of one child, from before it starts until after it ends.

use pihost_sdk::agents::{Brief, Child, Report, Standing};
use pihost_sdk::{Error, Result, time};
use serde::{Deserialize, Serialize};

use crate::text::{ANSWER_CHARS, abridge, first_line, last_line};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Idle,
    Running,
    Done,
    Error,
    Stopped,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Running => "running",
            Self::Done => "done",
            Self::Error => "error",
            Self::Stopped => "stopped",
        }
    }
}

/// Most fields are those of the child's newest [`Report`].
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    pub agent: String,
    pub task: String,
    pub status: Status,
    /// In milliseconds since 1970.
    pub started: u64,
    pub seconds: u64,
    /// For a later brief's `resume`.
    pub conversation: Option<String>,
    pub model: String,
    pub notes: Vec<String>,
    pub text: String,
    pub problem: Option<String>,
    /// One line: its newest call or words while it runs, and then the start of its answer, or its problem.
    pub latest: String,
    pub recent_calls: Vec<String>,
    pub turns: u32,
    pub tool_calls: u32,
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cost: f64,
    pub context: u64,
    pub context_window: u64,
}

impl Run {
    /// One that has not started. `task` may be a description to show meanwhile.
    pub fn idle(agent: &str, task: &str) -> Self {
        Self { agent: agent.into(), task: task.into(), ..Self::default() }
    }

    /// One that could not start.
    pub fn failed(agent: &str, error: Error) -> Self {
        let mut run = Self::idle(agent, "");
        run.end(Status::Error, error.message);
        run
    }

    pub fn is_running(&self) -> bool {
        self.status == Status::Running
    }

    pub fn is_done(&self) -> bool {
        self.status == Status::Done
    }

    /// For the parent's model: `[scout] done in 3s`, and then [`Run::answer`].
    pub fn outcome(&self) -> String {
        format!("[{}] {} in {}s\n{}", self.agent, self.status.word(), self.seconds, self.answer())
    }

    /// Its answer, or else why it has none and how far it got.
    pub fn answer(&self) -> String {
        let mut lines: Vec<_> = self.notes.iter().map(|note| format!("Note: {note}")).collect();
        if let Some(problem) = &self.problem {
            lines.push(format!("It did not finish: {problem}"));
            if !self.recent_calls.is_empty() {
                lines.push(format!("Its last calls, whose changes remain:\n{}", self.recent_calls.join("\n")));
            }
            lines.extend((!self.text.is_empty()).then(|| "Its output so far:".into()));
        }
        lines.extend((!self.text.is_empty()).then(|| abridge(&self.text, ANSWER_CHARS)));
        lines.join("\n")
    }

    /// A copy that is small enough to draw and to save.
    pub fn abridged(&self, most_chars: usize) -> Self {
        Self { task: abridge(&self.task, 1000), text: abridge(&self.text, most_chars), ..self.clone() }
    }

    /// Marks one that was cut off while it ran.
    pub fn stop(&mut self) {
        if self.is_running() {
            self.end(Status::Stopped, "it was stopped".into());
        }
    }

    fn end(&mut self, status: Status, problem: String) {
        (self.status, self.latest, self.problem) = (status, first_line(&problem), Some(problem));
    }

    fn take(&mut self, report: Report) {
        if report.standing != Standing::Running {
            self.latest = first_line(report.problem.as_ref().unwrap_or(&report.text));
        } else if report.tool_calls > self.tool_calls {
            self.latest = report.recent_calls.last().map(|call| format!("→ {call}")).unwrap_or_default();
        } else if report.text != self.text && !report.text.trim().is_empty() {
            self.latest = last_line(&report.text);
        }
        self.status = match report.standing {
            Standing::Running => Status::Running,
            Standing::Done => Status::Done,
            Standing::Failed => Status::Error,
            Standing::Stopped => Status::Stopped,
        };
        self.conversation = Some(report.conversation);
        Report {
            model: self.model,
            notes: self.notes,
            text: self.text,
            problem: self.problem,
            recent_calls: self.recent_calls,
            turns: self.turns,
            tool_calls: self.tool_calls,
            input: self.input,
            output: self.output,
            cache_read: self.cache_read,
            cache_write: self.cache_write,
            cost: self.cost,
            context: self.context,
            context_window: self.context_window,
            ..
        } = report;
        if self.text.trim().is_empty() {
            self.text.clear();
        }
    }
}

/// Runs a child to its end. One that cannot start has the status [`Status::Error`]. See [`Started::follow`].
pub async fn run(brief: Brief, on_change: impl FnMut(&Run) -> Result) -> Run {
    match Started::new(&brief) {
        Ok(started) => started.follow(on_change).await,
        Err(error) => refused(brief, error, on_change),
    }
}

pub(crate) fn refused(brief: Brief, error: Error, mut on_change: impl FnMut(&Run) -> Result) -> Run {
    let run = Run { task: brief.prompt, conversation: brief.resume, ..Run::failed(&brief.name, error) };
    tell(&mut on_change, &run);
    run
}

fn beginning(brief: &Brief) -> Run {
    let (conversation, started) = (brief.resume.clone(), time::now());
    Run { status: Status::Running, conversation, started, ..Run::idle(&brief.name, &brief.prompt) }
}

/// A view that cannot be drawn is no reason to lose the child's work.
fn tell(on_change: &mut impl FnMut(&Run) -> Result, run: &Run) {
    on_change(run).unwrap_or_else(|error| pihost_sdk::ui::error(error.message));
}

/// A child that a handler has started, and that a background task can follow.
pub struct Started {
    child: Child,
    pub run: Run,
}

impl Started {
    pub fn new(brief: &Brief) -> Result<Self> {
        Ok(Self { child: brief.start()?, run: beginning(brief) })
    }

    /// `on_change` hears of the start, each report and the end, which is [`Status::Stopped`] if this is dropped.
    pub async fn follow(mut self, on_change: impl FnMut(&Run) -> Result) -> Run {
        let mut follower = Follower { run: self.run, on_change };
        follower.tell();
        while let Some(report) = self.child.next().await {
            follower.run.take(report);
            follower.tell();
        }
        follower.run.clone()
    }
}

struct Follower<F: FnMut(&Run) -> Result> {
    run: Run,
    on_change: F,
}

impl<F: FnMut(&Run) -> Result> Follower<F> {
    fn tell(&mut self) {
        self.run.seconds = (time::now().saturating_sub(self.run.started) + 500) / 1000;
        tell(&mut self.on_change, &self.run);
    }
}

impl<F: FnMut(&Run) -> Result> Drop for Follower<F> {
    fn drop(&mut self) {
        if self.run.is_running() {
            self.run.stop();
            self.tell();
        }
    }
}
