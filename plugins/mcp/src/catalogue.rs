//! Which of all the servers' tools the model sees.

use std::collections::BTreeSet;

use pihost_sdk::servers::Standing;
use pihost_sdk::time::{self, Duration};
use pihost_sdk::{Context, Result, Shared, session, steer, task, tools, ui};

use crate::exposure::{Exposure, are_few};
use crate::source::Source;
use crate::{first_line, head, resources, search};

const FIRST_WAIT: Duration = Duration::from_secs(10);
const MAX_INSTRUCTION_BYTES: usize = 2000;
const FOUND: &str = "found";

#[derive(Clone, Copy)]
pub struct Catalogue {
    pub sources: &'static [Source],
    state: Shared<State>,
}

#[derive(Default)]
struct State {
    /// What `tool_search` has found on this branch.
    found: BTreeSet<String>,
    active: Vec<String>,
    has_waited: bool,
    /// Once a request has offered `tool_search`, the model may be about to call it.
    keeps_search: bool,
}

impl Catalogue {
    pub fn new(sources: Vec<Source>) -> Self {
        Self { sources: sources.leak(), state: Shared::default() }
    }

    pub fn usable(self) -> impl Iterator<Item = &'static Source> {
        self.sources.iter().filter(|source| source.server.standing != Standing::Disabled)
    }

    /// Those that could have a tool for the model.
    pub fn shown(self) -> impl Iterator<Item = &'static Source> {
        self.usable().filter(|source| source.settings.may_be(&[Exposure::Auto, Exposure::Direct, Exposure::Deferred]))
    }

    pub fn named(self, name: &str) -> Result<&'static Source> {
        let plain = |name: &str| name.trim().trim_start_matches("mcp__").replace('-', "_");
        let names: Vec<_> = self.sources.iter().map(Source::name).collect();
        let found = self.sources.iter().find(|source| plain(source.name()) == plain(name));
        found.context(format_args!("there is no MCP server \"{name}\". The servers are: {}", names.join(", ")))
    }

    pub fn restore(self) -> Result {
        let found = session::saved::<Vec<String>>(FOUND)?.into_iter().flatten().collect();
        self.state.update(|state| state.found = found);
        self.activate()
    }

    pub fn note_found(self, mut names: Vec<String>) -> Result {
        self.state.update(|state| names.retain(|name| state.found.insert(name.clone())));
        if !names.is_empty() {
            session::save(FOUND, &names)?;
        }
        self.activate()
    }

    /// Wakes the dormant tools that the model should have now.
    pub fn activate(self) -> Result {
        let count = |source: &Source| {
            source.state.with(|state| state.tools.iter().filter(|tool| tool.exposure == Exposure::Auto).count())
        };
        let mut needs_search = self.shown().any(|source| !source.is_settled());
        let mut active = Vec::new();
        for (source, are_few) in self.sources.iter().zip(are_few(self.sources.iter().map(count))) {
            source.state.with(|state| {
                for tool in state.tools.iter().filter(|tool| tool.exposure != Exposure::Direct) {
                    let is_deferred = tool.exposure == Exposure::Deferred || !are_few;
                    needs_search |= is_deferred;
                    if !is_deferred || self.state.with(|own| own.found.contains(&tool.name)) {
                        active.push(tool.name.clone());
                    }
                }
            });
        }
        active.extend((needs_search || self.state.with(|state| state.keeps_search)).then(|| search::TOOL.into()));
        if self.sources.iter().any(Source::has_resources) {
            active.extend(resources::TOOLS.map(String::from));
        }
        let is_same = self.state.update(|state| std::mem::replace(&mut state.active, active.clone()) == active);
        if is_same { Ok(()) } else { steer::add_active_tools(active) }
    }

    /// The first run waits a little for tools that belong in its request. Later ones notice a sign-in made elsewhere.
    pub async fn prepare_run(self) {
        let is_first = !self.state.update(|state| std::mem::replace(&mut state.has_waited, true));
        let can_search = is_first && active_tools().contains(search::TOOL);
        let prepare = async |source: &'static Source| {
            if source.is(Standing::NeedsSignIn) {
                let _ = source.refresh(self).await;
            } else if is_first && (!can_search || source.settings.may_be(&[Exposure::Auto, Exposure::Direct])) {
                source.settled().await;
            } else if source.is_settled() {
                source.allow_retry();
                source.refresh_if_stale(self).await;
            }
        };
        if time::timeout(FIRST_WAIT, task::join_all(self.shown().map(prepare))).await.is_none() {
            for source in self.shown().filter(|source| !source.is_settled()) {
                ui::warning(format!("The MCP server {} has not answered yet. Going on without it.", source.name()));
            }
        }
        self.state.update(|state| state.keeps_search |= state.active.iter().any(|name| name == search::TOOL));
    }

    /// What the servers that the model can reach say about their use.
    pub fn guidance(self) -> Option<String> {
        let active = active_tools();
        let describe = |source: &Source| {
            source.state.with(|state| {
                let instructions =
                    state.greeting["instructions"].as_str().map(str::trim).filter(|text| !text.is_empty())?;
                let shown = match state.tools.iter().any(|tool| active.contains(&tool.name)) {
                    true => head(instructions, MAX_INSTRUCTION_BYTES),
                    false => active.contains(search::TOOL).then(|| first_line(instructions))?,
                };
                Some(format!("<server name=\"{}\">\n{}\n</server>\n", source.name(), shown.replace("</", "<\\/")))
            })
        };
        let all: String = self.shown().filter_map(describe).collect();
        (!all.is_empty())
            .then(|| format!("<mcp_servers>\nWhat each MCP server says about its own tools:\n{all}</mcp_servers>"))
    }
}

/// What the model is offered, from any plugin.
pub fn active_tools() -> BTreeSet<String> {
    tools::all().into_iter().filter(|tool| tool.active).map(|tool| tool.name).collect()
}
