//! Who is in each pool.

use std::collections::HashMap;
use std::time::Instant;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::outlet::{Outlet, encode};
use super::refusal::{Refusal, Result};
use super::state::State;
use crate::identity::is_keyed;
use crate::peer::{Card, Health, NO_COLOR, numbered, timestamp};

const UNKNOWN: Refusal = Refusal::new(404, "agent_not_found");

pub(super) struct Agent {
    pub card: Card,
    pub outlet: Option<Outlet>,
    seen: Instant,
}

#[derive(Default)]
pub(super) struct Pool {
    pub agents: HashMap<String, Agent>,
    /// The session under each name.
    names: HashMap<String, String>,
}

/// What a heartbeat may change.
pub(super) struct Pulse {
    pub context_used_pct: Option<u32>,
    pub queue_depth: Option<u32>,
    pub model: Option<String>,
    pub status: Health,
}

impl Pool {
    /// An id comes before a name, but nobody can take a pihost agent's prompts by choosing its name as an id.
    pub fn find(&self, id_or_name: &str) -> Option<&Agent> {
        let named = self.names.get(id_or_name).filter(|_| !is_keyed(id_or_name));
        let by_id = || self.agents.get_key_value(id_or_name).map(|(id, _)| id);
        self.agents.get(named.filter(|id| is_keyed(id)).or_else(by_id).or(named)?)
    }

    pub fn announce(&self, event: &str, data: &str, except: &str) {
        let others = self.agents.values().filter(|agent| agent.card.session_id != except);
        others.filter_map(|agent| agent.outlet.as_ref()).for_each(|outlet| outlet.send(event, data));
    }

    pub fn announce_leaving(&self, Card { project, session_id, name, .. }: &Card, reason: &str) {
        let news = json!({"project": project, "session_id": session_id, "name": name, "reason": reason});
        self.announce("agent_left", &encode(&news), session_id);
    }

    fn cards(&self, with_explicit: bool) -> Vec<&Card> {
        let cards = self.agents.values().map(|agent| &agent.card);
        let mut cards: Vec<_> = cards.filter(|card| with_explicit || !card.explicit).collect();
        cards.sort_by_key(|card| (&card.started_at, &card.name));
        cards
    }
}

impl State {
    pub fn agent(&self, project: &str, session: &str) -> Option<&Agent> {
        self.pools.get(project)?.agents.get(session)
    }

    fn agent_mut(&mut self, project: &str, session: &str) -> Result<&mut Agent> {
        self.pools.get_mut(project).and_then(|pool| pool.agents.get_mut(session)).ok_or(UNKNOWN)
    }

    fn announce(&self, about: &Card, event: &str, data: Value) {
        self.pools.get(&about.project).iter().for_each(|pool| pool.announce(event, &encode(&data), &about.session_id));
    }

    pub fn list(&self, project: &str, with_explicit: bool) -> String {
        let cards = self.pools.get(project).map(|pool| pool.cards(with_explicit)).unwrap_or_default();
        format!(r#"{{"agents":{}}}"#, encode(&cards))
    }

    /// `instance` is a pihost agent's, and changes when it restarts.
    pub fn register(&mut self, mut card: Card, instance: Option<&str>) -> Result<Card> {
        let (project, session) = (card.project.clone(), card.session_id.clone());
        let population = self.pools.values().map(|pool| pool.agents.len()).sum::<usize>();
        if self.agent(&project, &session).is_none() && population >= self.max_agents {
            return Err(Refusal::new(503, "too_many_agents").with(json!({"max_agents": self.max_agents})));
        }
        for (field, usual) in [(&mut card.name, "agent"), (&mut card.model, "unknown"), (&mut card.color, NO_COLOR)] {
            if field.is_empty() {
                *field = usual.into();
            }
        }
        let pool = self.pools.entry(project.clone()).or_default();
        let (earlier, outlet) = pool.agents.remove(&session).map(|agent| (agent.card, agent.outlet)).unzip();
        let earlier = earlier.unwrap_or_else(|| Card { started_at: timestamp(), ..Card::default() });
        pool.names.remove(&earlier.name);
        let is_free = |name: &String| !pool.names.contains_key(name);
        let card = Card {
            name: numbered(&card.name).find(is_free).unwrap_or_default(),
            started_at: earlier.started_at,
            context_used_pct: earlier.context_used_pct,
            queue_depth: earlier.queue_depth,
            status: Health::Online,
            ..card
        };
        pool.names.insert(card.name.clone(), session.clone());
        pool.agents
            .insert(session.clone(), Agent { card: card.clone(), outlet: outlet.flatten(), seen: Instant::now() });
        self.announce(&card, "agent_joined", json!({"project": project, "agent": card}));
        self.log.add(format_args!("{}@{project} joined", card.name));
        if let Some(instance) = instance {
            let was_cut_short = |taker: Option<&str>| taker.is_some_and(|taker| taker != instance);
            self.fail_inbox(&card, was_cut_short, "was restarted while it answered");
        }
        Ok(card)
    }

    pub fn open_stream(&mut self, project: &str, session: &str, hang_up: CancellationToken) -> Result<Outlet> {
        let outlet = Outlet::new(self.streams_opened + 1, hang_up);
        let agent = self.agent_mut(project, session)?;
        agent.outlet.replace(outlet.clone()).iter().for_each(Outlet::close);
        if agent.card.status == Health::Offline {
            agent.card.status = Health::Online;
        }
        self.streams_opened += 1;
        outlet.send("hello", &encode(&json!({"server_time": timestamp(), "server_id": self.server_id})));
        let mut others = self.pools[project].cards(false);
        others.retain(|card| card.session_id != session);
        outlet.send("pool_snapshot", &format!(r#"{{"project":{},"agents":{}}}"#, encode(&project), encode(&others)));
        self.deliver(project, session);
        Ok(outlet)
    }

    pub fn lose_stream(&mut self, project: &str, session: &str, serial: u64) {
        let Ok(agent) = self.agent_mut(project, session) else { return };
        if agent.outlet.take_if(|outlet| outlet.serial == serial).is_some() {
            // A pihost agent would be back within moments, so others can wait for that rather than queue for a minute.
            if is_keyed(session) {
                agent.card.status = Health::Offline;
            }
            let card = agent.card.clone();
            self.pools[project].announce_leaving(&card, "connection_closed");
            self.log.add(format_args!("{}@{project} lost its stream", card.name));
        }
    }

    pub fn beat(&mut self, project: &str, session: &str, pulse: Pulse) -> Result<()> {
        let agent = self.agent_mut(project, session)?;
        let card = Card {
            context_used_pct: pulse.context_used_pct.unwrap_or(agent.card.context_used_pct),
            queue_depth: pulse.queue_depth.unwrap_or(agent.card.queue_depth),
            model: pulse.model.unwrap_or_else(|| agent.card.model.clone()),
            status: pulse.status,
            ..agent.card.clone()
        };
        agent.seen = Instant::now();
        if std::mem::replace(&mut agent.card, card.clone()) != card {
            let Card { name, context_used_pct, queue_depth, model, status, .. } = &card;
            let agent = json!({
                "session_id": session,
                "name": name,
                "context_used_pct": context_used_pct,
                "queue_depth": queue_depth,
                "model": model,
                "status": status,
            });
            self.announce(&card, "agent_updated", json!({"project": project, "agent": agent}));
        }
        if self.log.has_heartbeats {
            self.log.add(format_args!("{}@{project} heartbeat", card.name));
        }
        Ok(())
    }

    pub fn remove(&mut self, project: &str, session: &str, reason: &str) -> Result<()> {
        let pool = self.pools.get_mut(project).ok_or(UNKNOWN)?;
        let Agent { card, outlet, .. } = pool.agents.remove(session).ok_or(UNKNOWN)?;
        pool.names.remove(&card.name);
        pool.announce_leaving(&card, reason);
        if pool.agents.is_empty() {
            self.pools.remove(project);
        }
        outlet.iter().for_each(Outlet::close);
        self.log.add(format_args!("{}@{project} left ({reason})", card.name));
        self.fail_inbox(&card, |_| true, "left before it answered");
        Ok(())
    }

    pub fn sweep_agents(&mut self) {
        let soonest = self.stale_after.min(self.limits.offline_after);
        let silent = self.agents().filter(|agent| agent.seen.elapsed() >= soonest);
        for (card, silence) in silent.map(|agent| (agent.card.clone(), agent.seen.elapsed())).collect::<Vec<_>>() {
            let Card { project, session_id, name, status, .. } = &card;
            if silence >= self.limits.offline_after {
                let _ = self.remove(project, session_id, "stale");
            } else if let (Health::Online, Ok(agent)) = (status, self.agent_mut(project, session_id)) {
                agent.card.status = Health::Stale;
                let last_seen_at = format!("{:.3}", jiff::Timestamp::now() - silence);
                let news =
                    json!({"project": project, "session_id": session_id, "name": name, "last_seen_at": last_seen_at});
                self.announce(&card, "agent_stale", news);
            }
        }
    }
}
