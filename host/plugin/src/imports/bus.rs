//! The `bus` interface.

use std::sync::Arc;
use std::time::Duration;

use pihost_agent::Agent;
use pihost_bus::{self as bus, Card, Joining, Member, Surroundings};

use super::{Result, State, failed, invalid, label, parse_json};
use crate::Peering;
use crate::bindings::wit::bus::{
    Event, Health, Host, Inbound, Introduction, Letter, Membership, Outcome, Peer, Presence, Receipt, Transport,
};
use crate::plugin::{Handle, MailKind, Outbox, TaskKind};

const MAX_MEMBERSHIPS: usize = 16;
const MAX_AWAITED: usize = 1000;
/// How often the model and the context are looked at while the agent works.
const CARD_PERIOD: Duration = Duration::from_secs(1);

/// Says goodbye when its plugin cancels it or stops.
struct Joined(Arc<Member>);

impl Drop for Joined {
    fn drop(&mut self) {
        let member = self.0.clone();
        tokio::spawn(async move { member.leave().await });
    }
}

impl From<Card> for Peer {
    fn from(card: Card) -> Self {
        Self {
            id: card.session_id,
            name: card.name,
            pool: card.project,
            purpose: card.purpose,
            model: card.model,
            color: card.color,
            explicit: card.explicit,
            context_percent: card.context_used_pct.min(100) as u8,
            health: match card.status {
                bus::Health::Online => Health::Online,
                bus::Health::Stale => Health::Stale,
                bus::Health::Offline => Health::Offline,
            },
        }
    }
}

impl From<bus::Event> for Event {
    fn from(event: bus::Event) -> Self {
        match event {
            bus::Event::Joined(bus::Presence { id, name, pool, server }) => {
                Self::Joined(Presence { id, name, pool, server })
            }
            bus::Event::Lost(why) => Self::Lost(why),
            bus::Event::Pool(cards) => Self::Pool(cards.into_iter().map(Into::into).collect()),
            bus::Event::Inbound(bus::Inbound { msg_id, sender, letter, .. }) => Self::Inbound(Inbound {
                id: msg_id,
                sender_id: sender.session_id,
                sender_name: sender.name,
                sender_cwd: sender.cwd,
                letter: Letter {
                    text: letter.prompt,
                    conversation: letter.conversation_id,
                    schema: letter.response_schema.map(|schema| schema.to_string()),
                    hops: letter.hops,
                    is_note: letter.note,
                },
            }),
            bus::Event::Outcome(id, answer) => {
                Self::Outcome(Outcome { id, reply: answer.map(|reply| reply.to_string()) })
            }
            bus::Event::Orphan(id) => Self::Orphan(id),
            bus::Event::Dismissed => Self::Dismissed,
        }
    }
}

impl State {
    fn member(&self, handle: Handle) -> Result<Arc<Member>> {
        let held = self.members.iter().find(|(joined, _)| *joined == handle).and_then(|(_, member)| member.upgrade());
        held.ok_or_else(|| invalid("it has left that pool"))
    }

    fn with_member<F>(&self, handle: Handle, work: impl FnOnce(Arc<Member>, Outbox) -> F) -> Result<Handle>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let member = self.member(handle)?;
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| work(member, outbox)))
    }
}

fn describe(agent: &Agent, member: &Member) {
    let (model, tokens) = (agent.model(), agent.session().context_tokens());
    member.describe(&model.provider, &model.id, (tokens * 100 / model.context_window.max(1)).min(100) as u32);
}

impl Host for State {
    fn introduce(&mut self) -> Result<Introduction> {
        self.require(self.plugin.capabilities().bus, "learn this agent's name", "bus")?;
        let Peering { name, purpose, color, .. } = self.plugins.options.peering.clone();
        Ok(Introduction { name, purpose, color })
    }

    fn join(&mut self, membership: Membership) -> Result<Handle> {
        self.require(self.plugin.capabilities().bus, "join a pool of agents", "bus")?;
        self.spend("pools", 0)?;
        self.members.retain(|(_, member)| member.strong_count() > 0);
        let Membership { transport, pool, name, purpose, color, explicit, watches, starts_hub, awaited } = membership;
        if self.members.len() >= MAX_MEMBERSHIPS || awaited.len() > MAX_AWAITED {
            return Err(invalid(format!(
                "a plugin may be in {MAX_MEMBERSHIPS} pools, and bring {MAX_AWAITED} open prompts to each"
            )));
        }
        let (agent, options) = (self.agent.clone(), &self.plugins.options);
        let dirs = &agent.workspace.dirs;
        let receipt =
            |Receipt { id, peer_id, peer_name, delivered }| bus::Receipt { id, peer_id, peer_name, delivered };
        let joining = Joining {
            owner: self.plugin.name().into(),
            transport: if transport == Transport::Sockets { bus::Transport::Sockets } else { bus::Transport::Network },
            pool,
            color,
            card: Card { name, purpose, explicit, cwd: dirs.places.cwd.display().to_string(), ..Card::default() },
            watches,
            starts_hub,
            awaited: awaited.into_iter().map(receipt).collect(),
        };
        let around = Surroundings {
            home: dirs.places.home.clone(),
            keys: dirs.peer_keys(),
            server: options.peering.server.clone(),
            token: options.peering.token.clone(),
            http: options.http.clone(),
        };
        let (member, mut events) = Member::join(joining, around).map_err(invalid)?;
        let joined = Joined(member.into());
        describe(&agent, &joined.0);
        let member = Arc::downgrade(&joined.0);
        let handle = self.plugin.spawn(TaskKind::Background, |outbox| async move {
            let relay = async {
                while let Some(event) = events.recv().await {
                    let size = if let bus::Event::Inbound(inbound) = &event { inbound.letter.prompt.len() } else { 0 };
                    outbox.plugin.credit(size);
                    outbox.send(Event::from(event)).await;
                }
            };
            let keep_card_fresh = async {
                loop {
                    tokio::time::sleep(CARD_PERIOD).await;
                    describe(&agent, &joined.0);
                }
            };
            tokio::join!(relay, keep_card_fresh);
        });
        self.members.push((handle, member));
        Ok(handle)
    }

    fn take_event(&mut self, handle: Handle) -> Option<Event> {
        self.take(handle)
    }

    fn peers(&mut self, member: Handle, pool: Option<String>) -> Result<Handle> {
        self.spend("listings of peers", 0)?;
        self.with_member(member, |member, outbox| async move {
            let cards = member.peers(pool.as_deref()).await.map_err(failed);
            outbox.finish(cards.map(|cards| cards.into_iter().map(Peer::from).collect::<Vec<_>>()));
        })
    }

    fn take_peers(&mut self, handle: Handle) -> Option<Result<Vec<Peer>>> {
        self.take(handle)
    }

    fn send(&mut self, member: Handle, target: String, letter: Letter) -> Result<Handle> {
        self.spend("prompts to peers", letter.text.len().min(1 << 20))?;
        let letter = bus::Letter {
            prompt: letter.text,
            conversation_id: letter.conversation,
            response_schema: letter.schema.as_deref().map(parse_json).transpose()?,
            hops: letter.hops,
            note: letter.is_note,
        };
        self.with_member(member, |member, outbox| async move {
            let sent = member.send(&label(&target), &letter).await.map_err(failed);
            outbox.finish(sent.map(|bus::Receipt { id, peer_id, peer_name, delivered }| Receipt {
                id,
                peer_id,
                peer_name,
                delivered,
            }));
        })
    }

    fn take_receipt(&mut self, handle: Handle) -> Option<Result<Receipt>> {
        self.take(handle)
    }

    fn accept(&mut self, member: Handle, id: String) -> Result<Handle> {
        self.with_member(member, |member, outbox| async move { outbox.finish(member.accept(&id).await) })
    }

    fn take_acceptance(&mut self, handle: Handle) -> Option<bool> {
        self.take(handle)
    }

    fn reply(&mut self, member: Handle, id: String, reply: Result<String, String>) -> Result<()> {
        let answer = reply.map_err(|why| label(&why)).and_then(|json| parse_json(&json).map_err(|error| error.message));
        self.member(member).map(|member| member.reply(&id, answer))
    }

    fn reconnect(&mut self, member: Handle) -> Result<()> {
        self.member(member).map(|member| member.reconnect())
    }

    fn leave(&mut self, handle: Handle) -> Result<Handle> {
        let member = self.member(handle)?;
        // Its own task, so that the goodbye is said even if the plugin does not wait for it.
        let leaving = tokio::spawn(async move { member.leave().await });
        self.plugin.remove(handle);
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            let _ = leaving.await;
            outbox.post((), MailKind::Last);
        }))
    }
}
