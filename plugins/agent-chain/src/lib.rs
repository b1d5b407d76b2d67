//! The `run_chain` tool, which takes a task through the steps of a chain.

mod chain;
mod widget;

use delegation::text::fill;
use delegation::{Lineup, Lineups, Memory, Roster, Run, Scope, Unlisted, views};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Context, Result, Shared, bail, commands, schema};
use serde::Deserialize;

use crate::chain::Chain;

pihost_sdk::plugin!(init);

const TOOL: &str = "run_chain";
const DESCRIPTION: &str = "Take a task through the active chain of agents, and get the last one's answer. Each works \
on the answer of the one before, and a failure ends the chain.";
const ADVICE: &str = "Use run_chain for substantial work, and answer questions and make small changes yourself. Its \
agents remember their earlier steps but do not see this conversation, so state the task in full. Afterwards, check \
the result and sum it up for the user.";

#[derive(Default, Deserialize)]
struct Arguments {
    task: String,
}

struct Runner {
    roster: Roster,
    chains: Lineups<Chain>,
    memory: Memory,
    /// The active chain's, as the widget shows them.
    steps: Shared<Vec<Run>>,
}

fn init() -> Result {
    let roster = Roster::load(Scope::Both, Unlisted::ReadingTools)?.reported();
    let runner = Runner { roster, chains: Lineups::load()?, memory: Memory::default(), steps: Shared::default() };
    let runner: &Runner = Box::leak(runner.into());
    session::on(Moment::SessionStart, async move |cause| {
        runner.memory.restore()?;
        runner.chains.restore(&cause).and(runner.activate())
    });
    let footer = move || views::footer(&runner.chains.active().0);
    readouts::on_change(footer);
    readouts::on_outside_change(move || footer().and(runner.draw()));

    Tool::new(TOOL, DESCRIPTION)
        .required("task", schema::string("What the chain should do"))
        .sequential()
        .add(async move |Arguments { task }, _| runner.run(&task).await)?;
    ui::on_render_tool(TOOL, |arguments, output| {
        let Arguments { task } = arguments.parse().unwrap_or_default();
        Ok(views::transcript(views::heading(TOOL, "", &task), output))
    })?;
    delegation::instruct(TOOL, move || {
        let (name, chain) = runner.chains.active();
        let agents = runner.roster.all().iter().filter(|agent| chain.agents().any(|name| agent.is_named(name)));
        let (summary, agents) = (chain.summary(), delegation::catalogue(agents));
        format!("<chain>\nThe active chain is {name}: {summary}\n{agents}\n\n{ADVICE}\n</chain>")
    })?;

    let is_busy = move || runner.steps.with(|steps| steps.iter().any(Run::is_running));
    runner.chains.add_command("chain", is_busy, move || runner.activate())?;
    commands::add("chain-list", "List the chains and their steps", async move |_| {
        let describe = |(name, chain): &(String, Chain)| {
            format!("{} {name}: {}", if *name == runner.chains.active().0 { '●' } else { '○' }, chain.summary())
        };
        ui::info(runner.chains.all().iter().map(describe).collect::<Vec<_>>().join("\n"));
        Ok(())
    })?;
    Ok(())
}

impl Runner {
    fn pending(&self) -> Vec<Run> {
        self.chains.active().1.agents().map(|agent| Run::idle(agent, "")).collect()
    }

    fn activate(&self) -> Result {
        let (name, chain) = self.chains.active();
        let missing = self.roster.missing(chain.agents());
        if !missing.is_empty() {
            ui::warning(format!(
                "The chain {name} cannot run without {}: no usable agent file has that name.",
                missing.join(", ")
            ));
        }
        self.steps.set(self.pending());
        views::footer(name).and(self.draw())
    }

    async fn run(&self, task: &str) -> Result<Output> {
        let (name, chain) = self.chains.active();
        let agents = chain.agents().map(|agent| self.roster.find(agent)).collect::<Result<Vec<_>>>();
        let agents = agents.context(format_args!("No step of {name} has run"))?;
        if task.trim().is_empty() {
            bail!("The task is empty.");
        }
        self.steps.set(self.pending());
        let step = async |at: usize, input: &str| {
            let prompt = fill(&chain.steps[at].prompt, &[("$INPUT", input), ("$ORIGINAL", task)]);
            let show = |run: &Run| {
                self.steps.update(|steps| steps.get_mut(at).map(|step| *step = run.abridged(0)));
                self.draw()
            };
            let brief = delegation::brief(agents[at], &prompt);
            self.memory.carry_on(brief, show).await.unwrap_or_else(|error| Run::failed(&agents[at].name, error))
        };
        let runs = delegation::run_chain(self.pending(), task, step).await;
        views::output(delegation::chain_outcome(&format!("chain:{name}"), &runs), &runs)
    }

    fn draw(&self) -> Result {
        ui::show(Slot::AboveEditor, "chain", self.steps.with(|steps| widget::view(steps)))
    }
}
