//! The `subagent` tool, which hands tasks to named agents, and the prompts that use it.

mod board;
mod request;

use delegation::text::{ANSWER_CHARS, fill};
use delegation::{Roster, Run, Scope, Unlisted, views};
use pihost_sdk::agents::Brief;
use pihost_sdk::tools::{Invocation, Output, Tool};
use pihost_sdk::{Result, Shared, json, schema, steer, task, ui};

use crate::board::Board;
use crate::request::{Request, Shape};

pihost_sdk::plugin!(init);

const TOOL: &str = "subagent";
const DESCRIPTION: &str = "Hand work to other agents, and wait for their answers. Each starts fresh and sees only its \
task, so give it all that it needs. Use exactly one of: `agent` with `task`; `tasks`, which run side by side; or \
`chain`, which runs in order and stops at a failure. The agents:";
/// More answers than this share the room of as many.
const FULL_ANSWERS: usize = 4;
const SMALLEST_SHARE: usize = 1000;
const PROMPTS: [(&str, &str); 3] = [
    ("implement", include_str!("../../../agents/prompts/implement.md")),
    ("scout-and-plan", include_str!("../../../agents/prompts/scout-and-plan.md")),
    ("implement-and-review", include_str!("../../../agents/prompts/implement-and-review.md")),
];

fn init() -> Result {
    let roster = Roster::load(Scope::Both, Unlisted::AllTools)?.reported();
    let (agent, task) = (schema::string("The agent's name"), schema::string("What it should do"));
    let cwd = schema::string("A folder within the project to work in");
    let job = json!({"type": "object", "properties": {"agent": agent, "task": task, "cwd": cwd}, "required": ["agent", "task"]});
    let calls = Shared::new(0);
    Tool::new(TOOL, format!("{DESCRIPTION}\n{}", delegation::catalogue(roster.all())))
        .optional("agent", agent)
        .optional("task", task)
        .optional("tasks", schema::array("Tasks that do not depend on each other", job.clone()))
        .optional("chain", schema::array("Steps. {previous} in a task stands for the answer before it", job))
        .optional("cwd", cwd)
        .optional(
            "agentScope",
            schema::one_of("Whose agent files count. Both, if absent", &["user", "project", "both"]),
        )
        .add(async move |request, invocation| delegate(request, invocation, calls.replace(calls.get() + 1)).await)?;
    ui::on_render_tool(TOOL, |arguments, output| {
        let (subject, task) = arguments.parse().map(Request::summary).unwrap_or_default();
        Ok(views::transcript(views::heading(TOOL, &subject, &task), output))
    })?;
    PROMPTS.iter().try_for_each(|(name, template)| steer::add_prompt(name, template))
}

async fn delegate(request: Request, invocation: Invocation, number: u32) -> Result<Output> {
    // Read afresh, so that an agent file written during the session can be used at once.
    let roster = Roster::load(request.agent_scope.unwrap_or_default(), Unlisted::AllTools)?;
    let (shape, jobs) = request.jobs().map_err(|error| format!("{error} The agents are {}.", roster.names()))?;
    let mut briefs = Vec::new();
    for job in jobs {
        briefs.push(Brief { folder: job.cwd, ..delegation::brief(roster.find(&job.agent)?, &job.task) });
    }
    let pending: Vec<_> = briefs.iter().map(|brief| Run::idle(&brief.name, &brief.prompt)).collect();
    let board = Board::new(number, invocation, &pending);
    let run = async |at: usize, task: &str| {
        let brief = Brief { prompt: format!("Task: {task}"), ..briefs[at].clone() };
        let as_asked = |run: &Run| Run { task: task.into(), ..run.clone() };
        as_asked(&delegation::run(brief, |run| board.update(at, &as_asked(run))).await)
    };
    let runs = match shape {
        Shape::Chain => {
            let step =
                async |at: usize, previous: &str| run(at, &fill(&briefs[at].prompt, &[("{previous}", previous)])).await;
            delegation::run_chain(pending, "", step).await
        }
        _ => task::join_all(briefs.iter().enumerate().map(|(at, brief)| run(at, &brief.prompt))).await,
    };
    views::output(outcome(shape, &runs), &runs)
}

fn outcome(shape: Shape, runs: &[Run]) -> String {
    match shape {
        Shape::Single => runs.iter().map(Run::outcome).collect(),
        Shape::Chain => delegation::chain_outcome("chain", runs),
        Shape::Parallel => {
            let share = (FULL_ANSWERS * ANSWER_CHARS / runs.len()).max(SMALLEST_SHARE);
            // A text that was cut twice would say how much the second cut left out, and not the first.
            let fitted = |run: &Run| if share < ANSWER_CHARS { run.abridged(share).outcome() } else { run.outcome() };
            let section = |(number, run): (u32, &Run)| format!("\n\n{number}. {}", fitted(run));
            views::tally(runs) + &(1..).zip(runs).map(section).collect::<String>()
        }
    }
}
