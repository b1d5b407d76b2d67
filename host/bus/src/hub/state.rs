//! All that the hub knows, and what the passing of time does to it.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;

use super::agents::{Agent, Pool};
use super::journal::Journal;
use super::ledger::Ledger;
use super::log::Log;
use super::outlet::{Outlet, encode};
use crate::peer::timestamp;
use crate::settings::{Limits, number, period};

const PING_PERIOD: Duration = Duration::from_secs(15);

pub(super) struct State {
    pub server_id: String,
    pub limits: Limits,
    pub stale_after: Duration,
    pub max_agents: usize,
    pub pools: HashMap<String, Pool>,
    pub messages: Ledger,
    pub journal: Journal,
    pub log: Log,
    pub streams_opened: u64,
    pub started: Instant,
    pinged: Instant,
}

impl State {
    pub fn open(server_id: String, journal: &Path) -> Result<Self> {
        let mut state = Self {
            server_id,
            limits: Limits::of_network()?,
            stale_after: period("PI_COMS_NET_STALE_AFTER_MS", 30_000)?,
            max_agents: number("PI_COMS_NET_MAX_AGENTS", 5000)?,
            pools: HashMap::new(),
            messages: Ledger::default(),
            journal: Journal::new(journal),
            log: Log::start(),
            streams_opened: 0,
            started: Instant::now(),
            pinged: Instant::now(),
        };
        Journal::replay(journal, |record| state.messages.apply(record))?;
        state
            .journal
            .rewrite(state.messages.in_order())
            .with_context(|| format!("cannot write {}", journal.display()))?;
        Ok(state)
    }

    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.pools.values().flat_map(|pool| pool.agents.values())
    }

    fn outlets(&self) -> impl Iterator<Item = &Outlet> {
        self.agents().filter_map(|agent| agent.outlet.as_ref())
    }

    pub fn has_streams(&self) -> bool {
        self.outlets().next().is_some()
    }

    /// Whether all who came have said goodbye.
    pub fn is_abandoned(&self) -> bool {
        self.streams_opened > 0 && self.pools.is_empty()
    }

    pub fn sweep_period(&self) -> Duration {
        let shortest = self.stale_after.min(self.limits.offline_after).min(self.limits.lifetime);
        (shortest / 4).min(Duration::from_millis(500))
    }

    pub fn sweep(&mut self) {
        self.sweep_agents();
        self.sweep_messages();
        if self.pinged.elapsed() >= PING_PERIOD {
            self.pinged = Instant::now();
            let ping = format!("ping {}", timestamp());
            self.outlets().for_each(|outlet| outlet.comment(&ping));
        }
        if self.journal.is_bloated()
            && let Err(error) = self.journal.rewrite(self.messages.in_order())
        {
            self.log.add(format_args!("cannot rewrite the journal: {error}"));
        }
    }

    /// Asks every agent to end.
    pub fn dismiss(&self) {
        for (project, pool) in &self.pools {
            pool.announce("server_shutdown", &encode(&json!({"project": project, "reason": "operator_sigint"})), "");
        }
    }

    /// Open messages are kept for the next hub, as are answers that their askers have missed.
    pub fn shut_down(&mut self) {
        for pool in self.pools.values() {
            pool.agents.values().for_each(|agent| pool.announce_leaving(&agent.card, "shutdown"));
        }
        self.outlets().for_each(Outlet::close);
        self.pools.clear();
        let _ = self.journal.rewrite(self.messages.in_order().filter(|message| !message.is_told));
    }
}
