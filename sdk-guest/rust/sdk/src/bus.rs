//! Pools of peer agents. Needs `bus`.
//!
//! ```no_run
//! use pihost_sdk::bus::{Event, Membership, Transport};
//!
//! # fn example() -> pihost_sdk::Result {
//! Membership::new(Transport::Sockets, "echo").join(async |member, event| match event {
//!     Event::Inbound(inbound) if member.accept(&inbound.id).await? => member.reply(&inbound.id, &inbound.letter.text),
//!     _ => Ok(()),
//! })?;
//! # Ok(())
//! # }
//! ```

use serde::Serialize;

use crate::events::{self, Handle, Subscription};
use crate::raw::bus as host;
pub use crate::raw::bus::{
    Event, Health, Inbound, Introduction, Letter, Membership, Outcome, Peer, Presence, Receipt, Transport,
};
use crate::{Json, Result};

/// What the user has called this agent.
pub fn introduce() -> Result<Introduction> {
    Ok(host::introduce()?)
}

impl Membership {
    /// In the user's usual pool, with every option off.
    pub fn new(transport: Transport, name: impl Into<String>) -> Self {
        Self {
            transport,
            pool: None,
            name: name.into(),
            purpose: String::new(),
            color: None,
            explicit: false,
            watches: false,
            starts_hub: false,
            awaited: Vec::new(),
        }
    }

    /// Connects in the background, and runs `handler` as a task for each event.
    pub fn join(&self, handler: impl AsyncFn(Member, Event) -> Result + 'static) -> Result<Member> {
        let member = Member(host::join(self)?);
        events::on_event(member.0, host::take_event, async move |event| handler(member, event).await);
        Ok(member)
    }
}

impl Letter {
    /// A fresh prompt, which may be answered in any form.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), conversation: None, schema: None, hops: 0, is_note: false }
    }
}

/// A place in a pool. It is kept when this is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member(Handle);

impl Member {
    /// The other peers in `pool`, or in this member's own.
    pub async fn peers(self, pool: Option<&str>) -> Result<Vec<Peer>> {
        events::outcome(host::peers(self.0, pool)?, host::take_peers).await
    }

    /// Returns once the prompt is accepted. Its reply comes as an [`Event::Outcome`], perhaps sooner.
    pub async fn send(self, target: &str, letter: &Letter) -> Result<Receipt> {
        events::outcome(host::send(self.0, target, letter)?, host::take_receipt).await
    }

    /// Call it before acting on an inbound prompt. False means that nobody wants that any more.
    pub async fn accept(self, id: &str) -> Result<bool> {
        Ok(events::once(host::accept(self.0, id)?, host::take_acceptance).await == Some(true))
    }

    /// Answers an inbound prompt.
    pub fn reply(self, id: &str, reply: &(impl Serialize + ?Sized)) -> Result {
        Ok(host::reply(self.0, id, Ok(Json::new(reply)?.as_str()))?)
    }

    /// Answers an inbound prompt with an error.
    pub fn refuse(self, id: &str, why: &str) -> Result {
        Ok(host::reply(self.0, id, Err(why))?)
    }

    /// Drops the connection and makes it again.
    pub fn reconnect(self) -> Result {
        Ok(host::reconnect(self.0)?)
    }

    /// Fails what is unanswered, and says goodbye.
    pub async fn leave(self) -> Result {
        let leaving = host::leave(self.0)?;
        Subscription(self.0).cancel();
        events::once(leaving, events::no_payload).await;
        Ok(())
    }
}
