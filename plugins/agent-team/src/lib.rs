//! The main agent becomes a dispatcher, whose one tool hands tasks to the members of a team.

use delegation::{Agent, Lineup, Lineups, Memory, Roster, Run, Scope, Unlisted, views};
use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Context, Result, Shared, bail, runtime, schema, steer};
use serde::Deserialize;

pihost_sdk::plugin!(init);

const TOOL: &str = "dispatch_agent";
const DESCRIPTION: &str = "Give a task to a member of your team, and wait for the answer. Calls in one reply run side \
by side, one for each member at most.";
const ROLE: &str = "You lead a team, and have no way to read or change files yourself. Split the request into tasks, \
and give each to the member that suits it with dispatch_agent. A member remembers its own earlier tasks, but sees \
neither this conversation nor the others' work, so pass on what it needs. Check each answer, follow up on any that \
falls short, and end with a summary for the user.";
const EVERYONE: &str = "*";
const MAX_COLUMNS: u8 = 6;

#[derive(Deserialize)]
#[serde(transparent)]
struct Team(Vec<String>);

impl Lineup for Team {
    const KIND: &str = "team";
    const FILE: &str = "teams.yaml";
    const BUNDLED: &str = include_str!("../../../agents/teams.yaml");

    fn summary(&self) -> String {
        self.0.join(", ").replace(EVERYONE, "every agent")
    }
}

#[derive(Default, Deserialize)]
struct Dispatch {
    agent: String,
    task: String,
}

struct Dispatcher {
    roster: Roster,
    teams: Lineups<Team>,
    memory: Memory,
    columns: Shared<Option<u8>>,
}

fn init() -> Result {
    let roster = Roster::load(Scope::Both, Unlisted::ReadingTools)?.reported();
    let dispatcher =
        Dispatcher { roster, teams: Lineups::load()?, memory: Memory::default(), columns: Shared::default() };
    let dispatcher: &Dispatcher = Box::leak(dispatcher.into());
    session::on(Moment::SessionStart, async move |cause| {
        dispatcher.memory.restore()?;
        dispatcher.columns.set(session::last_saved("columns")?);
        dispatcher.teams.restore(&cause).and(dispatcher.activate())
    });
    let footer = move || views::footer(&dispatcher.teams.active().0);
    readouts::on_change(footer);
    readouts::on_outside_change(move || footer().and(dispatcher.draw()));

    Tool::new(TOOL, DESCRIPTION)
        .required("agent", schema::string("The member's name"))
        .required("task", schema::string("What it should do, with all that it needs to know"))
        .add(async move |call, _| dispatcher.dispatch(call).await)?;
    steer::set_active_tools([TOOL])?;
    ui::on_render_tool(TOOL, |arguments, output| {
        let Dispatch { agent, task } = arguments.parse().unwrap_or_default();
        Ok(views::transcript(views::heading(TOOL, &agent, &task), output))
    })?;
    delegation::instruct(TOOL, move || {
        let (name, members) = (&dispatcher.teams.active().0, delegation::catalogue(dispatcher.members()));
        format!("<team>\n{ROLE}\n\nThe members of {name}:\n{members}\n</team>")
    })?;
    add_commands(dispatcher)
}

fn add_commands(dispatcher: &'static Dispatcher) -> Result {
    let is_busy = move || dispatcher.memory.all().iter().any(Run::is_running);
    dispatcher.teams.add_command("agents-team", is_busy, move || dispatcher.activate())?;
    commands::add("agents-list", "List the team's members", async move |_| {
        ui::info(dispatcher.listing());
        Ok(())
    })?;
    commands::add("agents-grid", "Set how many columns the team's grid has", async move |typed| {
        let columns = typed.trim().parse().ok().filter(|columns| (1..=MAX_COLUMNS).contains(columns));
        dispatcher.columns.set(Some(columns.context(format_args!("usage: /agents-grid 1-{MAX_COLUMNS}"))?));
        session::save("columns", &columns).and(dispatcher.draw())
    })?;
    let choices =
        || (1..=MAX_COLUMNS).map(|n| Suggestion::new(n.to_string(), readouts::plural(n.into(), "column"))).collect();
    commands::complete_from("/agents-grid", choices).map(drop)
}

impl Dispatcher {
    fn members(&self) -> Vec<&Agent> {
        let mut members = Vec::new();
        for name in &self.teams.active().1.0 {
            let named = self.roster.all().iter().filter(|agent| name == EVERYONE || agent.is_named(name));
            members.extend(named.filter(|agent| !members.contains(agent)).collect::<Vec<_>>());
        }
        members
    }

    fn activate(&self) -> Result {
        let (name, Team(listed)) = self.teams.active();
        let missing = self.roster.missing(listed.iter().filter(|name| *name != EVERYONE));
        if !missing.is_empty() {
            ui::warning(format!(
                "The team {name} goes without {}: no usable agent file has that name.",
                missing.join(", ")
            ));
        }
        views::footer(name).and(self.draw())
    }

    async fn dispatch(&self, Dispatch { agent, task }: Dispatch) -> Result<Output> {
        let members = self.members();
        let Some(member) = members.iter().find(|member| member.is_named(&agent)) else {
            let names: Vec<_> = members.iter().map(|member| member.name.as_str()).collect();
            let names = if names.is_empty() {
                "nobody. The user can change it with /agents-team".into()
            } else {
                names.join(", ")
            };
            bail!("\"{agent}\" is not in the team {}, which has {names}.", self.teams.active().0);
        };
        let run = self.memory.carry_on(delegation::brief(member, &task), |_| self.draw()).await?;
        views::output(run.outcome(), &[run])
    }

    fn last_run(&self, member: &Agent) -> Run {
        self.memory.last(&member.name).unwrap_or_else(|| Run::idle(&member.name, &member.description))
    }

    fn listing(&self) -> String {
        let describe = |member: &Agent| {
            let run = self.last_run(member);
            let memory = if run.conversation.is_some() { "resumed" } else { "new" };
            let runs = readouts::plural(self.memory.runs(&member.name), "run");
            format!("\n{} ({}, {memory}, {runs}): {}", member.title(), run.status.word(), member.description)
        };
        format!("Team {}", self.teams.active().0) + &self.members().into_iter().map(describe).collect::<String>()
    }

    fn draw(&self) -> Result {
        let runs: Vec<_> = self.members().into_iter().map(|member| self.last_run(member)).collect();
        let view = if runtime::has_terminal() {
            views::grid(&runs, self.columns.get())
        } else {
            views::list(&runs, runs.len())
        };
        ui::show(Slot::AboveEditor, "team", view)
    }
}
