//! The four tools, and the replies that they wait for.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use pihost_sdk::bus::{Letter, Outcome, Receipt, Transport};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::{Context, Result, Shared, Value, bail, json, schema, session, steer};
use serde::Deserialize;

use crate::audit::{HANDED_ON, Happening};
use crate::{Coms, tool_name, wording};

/// Past either, the oldest replies are forgotten.
const MAX_KEPT: usize = 2000;
const MAX_KEPT_BYTES: usize = 16 << 20;
/// The session entry for a reply that came while nobody waited, so that it can be read after a resume.
const UNREAD: &str = "coms-reply";

type Reply = Result<String, String>;

#[derive(Default)]
pub(crate) struct Ledger {
    open: Vec<(Receipt, Vec<Waker>)>,
    ended: VecDeque<(String, Reply)>,
    ended_bytes: usize,
    /// Those whose outcomes overtook their receipts. They are logged once the prompt has been.
    early: Vec<String>,
    /// One id for each `await` that is under way.
    awaited: Vec<String>,
}

/// Lasts until its `await` returns, runs out of time or is aborted.
struct Awaiting<'a>(Shared<Ledger>, &'a str);

impl Drop for Awaiting<'_> {
    fn drop(&mut self) {
        self.0.update(|ledger| ledger.awaited.iter().position(|id| id == self.1).map(|at| ledger.awaited.remove(at)));
    }
}

impl Ledger {
    pub fn awaiting(receipts: &[Receipt]) -> Self {
        Self { open: receipts.iter().map(|receipt| (receipt.clone(), Vec::new())).collect(), ..Self::default() }
    }

    fn reply(&self, id: &str) -> Option<Reply> {
        self.ended.iter().rfind(|(ended, _)| ended == id).map(|(_, reply)| reply.clone())
    }

    fn keep(&mut self, id: String, reply: Reply) {
        let size = |reply: &Reply| reply.as_ref().map_or(0, String::len);
        self.ended_bytes += size(&reply);
        self.ended.push_back((id, reply));
        while self.ended.len() > MAX_KEPT || self.ended_bytes > MAX_KEPT_BYTES {
            self.ended_bytes -= self.ended.pop_front().map_or(0, |(_, oldest)| size(&oldest));
        }
    }
}

#[derive(Deserialize)]
struct Listing {
    project: Option<String>,
    #[serde(default)]
    include_explicit: bool,
}

#[derive(Deserialize)]
struct Sending {
    target: String,
    prompt: String,
    conversation_id: Option<String>,
    response_schema: Option<Value>,
    #[serde(default)]
    note: bool,
}

#[derive(Deserialize)]
struct Asking {
    msg_id: String,
    timeout_ms: Option<f64>,
}

impl Coms {
    pub(crate) fn offer_tools(self) -> Result {
        let name = |verb| tool_name(self.transport, verb);
        let (reach, pools) = match self.transport {
            Transport::Sockets => ("on this machine", "Another pool, or * for all"),
            Transport::Network => ("on the network", "Another pool"),
        };
        let id = || schema::string(&format!("From {}", name("send")));
        Tool::new(
            name("list"),
            format!("List the peer agents {reach}, with each one's model, context use and purpose."),
        )
        .optional("project", schema::string(pools))
        .optional("include_explicit", schema::boolean("Also list peers that keep out of lists"))
        .add(async move |listing, _| self.list(listing).await)?;
        let sending = format!(
            "Send a prompt to a peer agent {reach}. It returns a msg_id at once; read the reply with {} or {}. Never use it \
             to answer a peer's prompt: your final message is that answer.",
            name("await"),
            name("get")
        );
        Tool::new(name("send"), sending)
            .required("target", schema::string("The peer's name or session id"))
            .required("prompt", schema::string("All that the peer needs to know. It cannot see this conversation"))
            .optional("conversation_id", schema::string("A label that tells the peer which prompts belong together"))
            .optional(
                "response_schema",
                json!({"type": "object", "description": "A JSON Schema that the reply must match"}),
            )
            .optional(
                "note",
                schema::boolean("It needs no answer, and reaches the peer even in the middle of its work"),
            )
            .add(async move |sending, _| self.send(sending).await)?;
        Tool::new(name("get"), "See whether a peer has replied, without waiting.")
            .required("msg_id", id())
            .add(async move |asking: Asking, _| self.look_up(asking.msg_id.trim()))?;
        Tool::new(name("await"), "Wait for a peer's reply.")
            .required("msg_id", id())
            .optional("timeout_ms", schema::number("How long to wait. By default, until the prompt expires"))
            .add(async move |asking, _| self.wait(asking).await)?;
        Ok(())
    }

    async fn list(self, Listing { project, include_explicit }: Listing) -> Result<String> {
        let project = project.filter(|project| !project.is_empty());
        let mut peers = self.member()?.peers(project.as_deref()).await?;
        peers.retain(|peer| include_explicit || !peer.explicit);
        let own = self.board.with(|board| board.presence.as_ref().map(|own| own.pool.clone()));
        Ok(wording::listing(&peers, project.is_some() && project != own))
    }

    async fn send(self, sending: Sending) -> Result<Output> {
        let letter = Letter {
            conversation: sending.conversation_id.filter(|id| !id.is_empty()),
            schema: sending
                .response_schema
                .filter(|schema| !sending.note && *schema != json!({}))
                .map(|schema| schema.to_string()),
            hops: self.answering.next_hops(),
            is_note: sending.note,
            ..Letter::new(sending.prompt)
        };
        let refused = |_: &_| self.audit.note(Happening::Other("send_failed"), json!({"hops": letter.hops}));
        let receipt = self.member()?.send(&sending.target, &letter).await.inspect_err(refused)?;
        let Receipt { id, peer_id, peer_name, delivered } = receipt.clone();
        let details = json!({"msg_id": id, "target": peer_name, "target_session": peer_id, "hops": letter.hops});
        self.audit.note(Happening::PromptOut, details.clone());
        let is_early = self.ledger.update(|ledger| ledger.early.extract_if(.., |early| *early == id).count() > 0);
        match self.ledger.with(|ledger| ledger.reply(&id)).filter(|_| is_early) {
            Some(reply) => self.log_outcome(&id, &reply),
            None => self.ledger.update(|ledger| ledger.open.push((receipt, Vec::new()))),
        }
        let fate = if delivered {
            format!("Sent to {peer_name}.")
        } else {
            format!("Queued for {peer_name}, which is not connected now.")
        };
        Output::text(format!("{fate}\nmsg_id: {id}\nhops: {}", letter.hops)).with_details(&details)
    }

    /// Their replies will come to the next session, so a resume of this one must not wait for them.
    pub(crate) fn hand_on(self) {
        let open: Vec<_> =
            self.ledger.with(|ledger| ledger.open.iter().map(|(receipt, _)| receipt.id.clone()).collect());
        open.iter().for_each(|id| self.audit.note(HANDED_ON, json!({"msg_id": id})));
    }

    fn log_outcome(self, id: &str, reply: &Reply) {
        self.audit.note(Happening::ResponseIn, json!({"msg_id": id, "failed": reply.is_err()}));
    }

    pub(crate) fn settle(self, Outcome { id, reply }: Outcome) -> Result {
        let open = self.ledger.update(|ledger| {
            ledger.keep(id.clone(), reply.clone());
            ledger.open.extract_if(.., |(receipt, _)| receipt.id == id).next()
        });
        match &open {
            Some(_) => self.log_outcome(&id, &reply),
            None => self.ledger.update(|ledger| ledger.early.push(id.clone())),
        }
        let waiters = open.map(|(_, waiters)| waiters).unwrap_or_default();
        let is_unread = !self.ledger.with(|ledger| ledger.awaited.contains(&id));
        waiters.into_iter().for_each(Waker::wake);
        if is_unread { session::save(UNREAD, &(id, reply)) } else { Ok(()) }
    }

    fn look_up(self, id: &str) -> Result<Output> {
        if let Some(receipt) =
            self.ledger.with(|ledger| Some(ledger.open.iter().find(|(open, _)| open.id == id)?.0.clone()))
        {
            let status = match self.transport {
                Transport::Sockets => "pending",
                Transport::Network if receipt.delivered => "delivered",
                Transport::Network => "queued",
            };
            let text = format!("{status}: the reply from {} is pending.", receipt.peer_name);
            return Output::text(text).with_details(&json!({"msg_id": id, "status": status}));
        }
        let saved = || session::saved::<(String, Reply)>(UNREAD).ok()?.into_iter().rfind(|(saved, _)| saved == id);
        let reply = self.ledger.with(|ledger| ledger.reply(id)).or_else(|| Some(saved()?.1));
        match reply.context(format_args!(
            "unknown msg_id {id:?}: this agent sent no such prompt, or has read its reply already"
        ))? {
            Ok(json) => {
                Output::text(wording::reply_text(&json)).with_details(&json!({"msg_id": id, "status": "complete"}))
            }
            Err(why) => Output::error(format!("error: {why}")).with_details(&json!({"msg_id": id, "status": "error"})),
        }
    }

    async fn wait(self, Asking { msg_id, timeout_ms }: Asking) -> Result<Output> {
        let id = msg_id.trim();
        self.ledger.update(|ledger| ledger.awaited.push(id.into()));
        let _awaiting = Awaiting(self.ledger, id);
        let is_open = || self.ledger.with(|ledger| ledger.open.iter().any(|(open, _)| open.id == id));
        let ended = poll_fn(|context| {
            self.ledger.update(|ledger| match ledger.open.iter_mut().find(|(open, _)| open.id == id) {
                Some((_, waiters)) => {
                    waiters.push(context.waker().clone());
                    Poll::Pending
                }
                None => Poll::Ready(()),
            })
        });
        // The host ends every prompt in time, so there need be no limit here.
        let limit =
            timeout_ms.filter(|limit| *limit > 0.0).map_or(Duration::MAX, |limit| Duration::from_millis(limit as u64));
        if is_open() && steer::stand_by(time::timeout(limit, ended)).await?.is_none() {
            bail!("timeout: no reply yet. The prompt is still open, so you can wait again");
        }
        self.look_up(id)
    }
}
