//! An agent as a peer: the tools with which it asks others, the turns in which it answers them, and the pool's widget.

mod answering;
mod asking;
mod audit;
mod pool;
mod wording;

use pihost_sdk::bus::{self, Event, Member, Membership, Presence, Transport};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::{Context, Result, Shared, json, runtime, steer, ui};

use crate::answering::Answering;
use crate::asking::Ledger;
use crate::audit::{Audit, Happening};
use crate::pool::Board;

/// A running peer.
#[derive(Clone, Copy)]
struct Coms {
    transport: Transport,
    member: Shared<Option<Member>>,
    audit: Audit,
    ledger: Shared<Ledger>,
    answering: Answering,
    board: Shared<Board>,
}

/// Joins the pool that the flags name, and adds the tools and the command.
pub fn start(transport: Transport) -> Result {
    let (audit, given) = (Audit(transport), bus::introduce()?);
    let (last_name, awaited) = audit.recall();
    let name = given.name.filter(|name| !name.is_empty()).or(last_name);
    let name = name.unwrap_or_else(|| format!("agent-{:06X}", runtime::random() >> 40));
    let membership = Membership {
        pool: runtime::flag("project"),
        purpose: runtime::flag("purpose").or(given.purpose).unwrap_or_default(),
        color: runtime::flag("color").or(given.color),
        explicit: runtime::flag_is_set("explicit"),
        watches: runtime::about().has_ui,
        starts_hub: runtime::flag_is_set("start-hub"),
        awaited,
        ..Membership::new(transport, &name)
    };
    let names = |list: String| list.split(',').map(|name| name.trim().to_owned()).collect();
    let coms = Coms {
        transport,
        member: Shared::default(),
        audit,
        ledger: Shared::new(Ledger::awaiting(&membership.awaited)),
        answering: Answering::new(runtime::flag("peer-tools").map(names)),
        board: Shared::new(Board::new(&membership)),
    };
    coms.member.set(Some(membership.join(async move |_, event| coms.hear(event, &name).await)?));
    coms.offer_tools()?;
    coms.offer_command()?;
    coms.follow_turns();
    coms.follow_sessions();
    coms.draw()
}

impl Coms {
    fn follow_sessions(self) {
        session::on(Moment::SessionStart, async move |reason| {
            // A later resume of this session must find the name too.
            if ["new", "resume"].contains(&reason.as_str()) {
                self.board.with(|board| board.presence.clone()).iter().for_each(|own| self.audit.boot(own));
            }
            Ok(())
        });
        session::on(Moment::SessionEnd, async move |reason| match reason.as_str() {
            "quit" | "reload" => self.leave().await,
            "new" | "resume" => {
                self.hand_on();
                Ok(())
            }
            _ => Ok(()),
        });
    }

    fn member(self) -> Result<Member> {
        self.member.get().context("this agent has left its pool")
    }

    async fn leave(self) -> Result {
        let Some(member) = self.member.replace(None) else { return Ok(()) };
        self.audit.note(Happening::Other("shutdown"), json!({}));
        member.leave().await
    }

    async fn hear(self, event: Event, wanted_name: &str) -> Result {
        match event {
            Event::Inbound(inbound) => return self.answer(inbound).await,
            Event::Outcome(outcome) => return self.settle(outcome),
            Event::Orphan(id) => self.audit.note(Happening::Other("orphan_response"), json!({"msg_id": id})),
            Event::Joined(own) => self.joined(own, wanted_name),
            Event::Lost(why) => {
                if !runtime::has_terminal() {
                    ui::warning(format!("Not connected: {why}"));
                }
                if self.board.update(|board| board.problem.replace(why)).is_none() {
                    self.audit.note(Happening::Other("disconnected"), json!({}));
                }
            }
            Event::Pool(peers) => self.show_peers(peers).await,
            Event::Dismissed => {
                ui::warning("The hub's operator has ended every agent.");
                return steer::abort().and_then(|()| steer::quit());
            }
        }
        self.draw()
    }

    fn joined(self, own: Presence, wanted_name: &str) {
        let earlier = self.board.update(|board| {
            board.problem = None;
            board.presence.replace(own.clone())
        });
        if !runtime::has_terminal() {
            ui::info(format!("Joined as {}@{}.", own.name, own.pool));
        }
        if earlier.is_some_and(|earlier| earlier.name == own.name) {
            return self.audit.note(Happening::Other("reconnected"), json!({}));
        }
        self.audit.boot(&own);
        if own.name != wanted_name {
            self.audit.note(Happening::Other("name_collision"), json!({"desired": wanted_name, "assigned": own.name}));
            ui::warning(format!("Another peer is named {wanted_name}, so this one is {}.", own.name));
        }
    }
}

fn plugin_name(transport: Transport) -> &'static str {
    match transport {
        Transport::Sockets => "coms",
        Transport::Network => "coms-net",
    }
}

fn tool_name(transport: Transport, verb: &str) -> String {
    format!("{}_{verb}", plugin_name(transport).replace('-', "_"))
}
