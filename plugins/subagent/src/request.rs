//! The three shapes of a call.

use delegation::Scope;
use pihost_sdk::{Result, bail};
use serde::Deserialize;

const MAX_JOBS: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    agent: Option<String>,
    task: Option<String>,
    tasks: Option<Vec<Job>>,
    chain: Option<Vec<Job>>,
    cwd: Option<String>,
    pub agent_scope: Option<Scope>,
}

#[derive(Deserialize)]
pub struct Job {
    pub agent: String,
    pub task: String,
    pub cwd: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Single,
    Parallel,
    Chain,
}

impl Request {
    /// There is at least one. Some models fill in every parameter, so an empty one counts as absent.
    pub fn jobs(self) -> Result<(Shape, Vec<Job>)> {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let listed = |jobs: Option<Vec<Job>>| jobs.filter(|jobs| !jobs.is_empty());
        let (shape, mut jobs) = match (given(self.agent), given(self.task), listed(self.tasks), listed(self.chain)) {
            (Some(agent), Some(task), None, None) => (Shape::Single, vec![Job { agent, task, cwd: None }]),
            (None, None, Some(jobs), None) => (Shape::Parallel, jobs),
            (None, None, None, Some(jobs)) => (Shape::Chain, jobs),
            _ => bail!("Give exactly one of: `agent` with `task`, `tasks`, or `chain`."),
        };
        if jobs.len() > MAX_JOBS {
            bail!("One call takes at most {MAX_JOBS} tasks.");
        }
        for (number, job) in (1..).zip(&mut jobs) {
            if job.task.trim().is_empty() {
                bail!("Task {number} is empty.");
            }
            job.cwd = given(job.cwd.take()).or(given(self.cwd.clone()));
        }
        Ok((shape, jobs))
    }

    /// Whom it asks, and what.
    pub fn summary(self) -> (String, String) {
        let Ok((shape, jobs)) = self.jobs() else { return Default::default() };
        let names: Vec<_> = jobs.iter().map(|job| job.agent.as_str()).collect();
        match shape {
            Shape::Parallel => (format!("{} side by side", jobs.len()), String::new()),
            _ => (names.join(" → "), jobs[0].task.clone()),
        }
    }
}
