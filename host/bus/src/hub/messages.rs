//! A message's life at the hub: queued, delivered, claimed and answered.

use std::borrow::Cow;

use pihost_model::now_ms;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::journal::Record;
use super::ledger::{Message, Status};
use super::outlet::encode;
use super::refusal::{Refusal, Result};
use super::state::State;
use crate::identity::{is_keyed, new_id};
use crate::message::{Letter, Reply, Sender};
use crate::peer::{Card, Health};
use crate::settings::Limits;

const MAX_OPEN_BYTES: usize = 512 << 20;
const UNKNOWN: Refusal = Refusal::new(404, "message_not_found");

/// The body of `POST /v1/messages`, but for its letter.
#[derive(Deserialize)]
pub(super) struct Addressing {
    pub sender_session: String,
    target: Option<String>,
    target_session: Option<String>,
    /// A pihost sender chooses it, so that sending again is harmless.
    msg_id: Option<String>,
}

fn raw(value: &impl Serialize) -> Result<Box<RawValue>> {
    serde_json::value::to_raw_value(value).map_err(Refusal::invalid)
}

impl State {
    fn commit(&mut self, record: Record) -> Result<()> {
        let failed =
            |error: std::io::Error| Refusal::new(507, "journal_failed").with(json!({"reason": error.to_string()}));
        self.journal.add(&record).map_err(failed)?;
        self.messages.apply(record);
        Ok(())
    }

    fn tell_sender(&self, message: &Message, event: &str, data: &Value) -> bool {
        let outlet = self.agent(&message.project, &message.sender).and_then(|sender| sender.outlet.as_ref());
        outlet.inspect(|outlet| outlet.send(event, &encode(data))).is_some()
    }

    fn tell_status(&self, id: &str) {
        let Some(message) = self.messages.all.get(id) else { return };
        self.tell_sender(message, "message_status", &json!({"msg_id": id, "status": message.status}));
    }

    fn target(&self, project: &str, to: &Addressing) -> Result<&Card> {
        let (pool, unknown) = (&self.pools[project], Refusal::new(404, "target_not_found"));
        let (by_id, by_name) =
            (to.target_session.as_deref().filter(|id| !id.is_empty()), to.target.as_deref().map(str::trim));
        let agent = match (by_id, by_name.filter(|name| !name.is_empty())) {
            (Some(id), _) => pool.agents.get(id).ok_or(unknown)?,
            (_, Some(name)) => pool.find(name).ok_or_else(|| unknown.with(json!({"target": name})))?,
            _ => return Err(Refusal::new(400, "missing_target")),
        };
        if is_keyed(&to.sender_session) && agent.card.status == Health::Offline && agent.outlet.is_none() {
            return Err(Refusal::new(404, "target_not_found").with(json!({"reason": "disconnected"})));
        }
        Ok(&agent.card)
    }

    /// The target, if the prompt is within every limit.
    fn admit(&self, project: &str, to: &Addressing, hops: u32) -> Result<&Card> {
        let Limits { max_hops, max_inbox, .. } = self.limits;
        if hops >= max_hops {
            return Err(Refusal::new(409, "hop_limit_exceeded").with(json!({"hops": hops, "max_hops": max_hops})));
        }
        let target = self.target(project, to)?;
        let depth = self.messages.inbox(project, &target.session_id).len();
        if depth >= max_inbox {
            return Err(Refusal::new(429, "inbox_full").with(json!({"depth": depth, "max_inbox": max_inbox})));
        }
        if self.messages.open_bytes > MAX_OPEN_BYTES {
            return Err(Refusal::new(503, "hub_full").with(json!({"max_bytes": MAX_OPEN_BYTES})));
        }
        Ok(target)
    }

    pub fn post(&mut self, project: &str, to: &Addressing, letter: Letter) -> Result<Value> {
        let chosen = to.msg_id.as_ref().filter(|id| {
            is_keyed(&to.sender_session) && id.len() == 26 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        });
        if let Some(earlier) = chosen.and_then(|id| self.messages.all.get(id)) {
            return if earlier.sender == to.sender_session {
                Ok(earlier.receipt())
            } else {
                Err(Refusal::invalid("msg_id is taken"))
            };
        }
        let pool = self.pools.get(project).ok_or(Refusal::new(404, "agent_not_found"))?;
        let sender =
            Sender::from(&pool.agents.get(&to.sender_session).ok_or(Refusal::new(404, "sender_not_registered"))?.card);
        let target = self.admit(project, to, letter.hops)?;

        let (id, mut event) = (chosen.cloned().unwrap_or_else(new_id), json!(letter));
        (event["msg_id"], event["project"], event["sender"]) = (id.clone().into(), project.into(), json!(sender));
        self.log.add(format_args!("{id} {} > {}@{project}, hop {}", sender.name, target.name, letter.hops));
        let message = Message {
            id: id.clone(),
            project: project.into(),
            sender: sender.session_id,
            target: target.session_id.clone(),
            target_name: target.name.clone(),
            status: Status::Queued,
            body: raw(&event)?,
            at: now_ms(),
            taker: None,
            stream: 0,
            is_told: false,
        };
        let target = message.target.clone();
        self.commit(Record::Message(Cow::Owned(message)))?;
        self.tell_status(&id);
        self.deliver(project, &target);
        self.messages.all.get(&id).map(|message| message.receipt()).ok_or(UNKNOWN)
    }

    /// A pihost agent drops repeats, so each new stream of its gets all that is open. Any other gets a prompt once.
    pub fn deliver(&mut self, project: &str, session: &str) {
        let Some(outlet) = self.agent(project, session).and_then(|agent| agent.outlet.clone()) else { return };
        let is_due = |id: &&String| {
            let message = &self.messages.all[*id];
            message.status == Status::Queued || is_keyed(session) && message.stream != outlet.serial
        };
        for id in self.messages.inbox(project, session).iter().filter(is_due).cloned().collect::<Vec<_>>() {
            let is_first = self.messages.all[&id].status == Status::Queued;
            if outlet.is_congested() || is_first && self.commit(Record::Delivered(Cow::Borrowed(&id))).is_err() {
                return;
            }
            if let Some(message) = self.messages.all.get_mut(&id) {
                message.stream = outlet.serial;
                outlet.send("prompt", message.body.get());
            }
            if is_first {
                self.tell_status(&id);
            }
        }
    }

    /// One that is in `project`, if that is given.
    fn message(&self, id: &str, project: Option<&str>) -> Result<&Message> {
        let message = self.messages.all.get(id).ok_or(UNKNOWN)?;
        if project.is_none_or(|project| project == message.project) { Ok(message) } else { Err(UNKNOWN) }
    }

    /// The open message that `responder` may act on.
    fn owed(&self, id: &str, project: Option<&str>, responder: &str) -> Result<&Message> {
        match self.message(id, project)? {
            message if message.target != responder => Err(Refusal::new(403, "not_target")),
            message if !message.is_open() => {
                Err(Refusal::new(409, "already_terminal").with(json!({"status": message.status})))
            }
            message => Ok(message),
        }
    }

    pub fn claim(&mut self, id: &str, project: Option<&str>, responder: &str, instance: &str) -> Result<()> {
        if self.owed(id, project, responder)?.taker.as_ref().is_some_and(|taker| taker != instance) {
            return Err(Refusal::new(403, "not_target"));
        }
        self.commit(Record::Claimed(id.into(), instance.into()))
    }

    pub fn respond(&mut self, id: &str, project: Option<&str>, responder: &str, reply: Reply) -> Result<()> {
        self.owed(id, project, responder)?;
        self.end(id, reply)
    }

    fn end(&mut self, id: &str, reply: Reply) -> Result<()> {
        let status = if reply.error.is_some() { Status::Error } else { Status::Complete };
        let open = self.messages.all.get(id).ok_or(UNKNOWN)?;
        let ended = Message { status, body: raw(&reply)?, at: now_ms(), taker: None, ..Message::clone(open) };
        self.commit(Record::Message(Cow::Owned(ended)))?;

        let message = self.messages.all.get(id).ok_or(UNKNOWN)?;
        let mut view = json!({"msg_id": id, "status": status, "response": reply.response, "error": reply.error});
        self.messages.waiters.remove(id).into_iter().flatten().for_each(|waiter| _ = waiter.send(view.clone()));
        view["project"] = message.project.clone().into();
        view["responder"] = json!({"session_id": message.target, "name": message.target_name});
        let is_told = self.tell_sender(message, "response", &view);
        self.tell_status(id);
        self.log.add(format_args!("{id} {}", if status == Status::Error { "failed" } else { "answered" }));
        self.messages.all.get_mut(id).into_iter().for_each(|message| message.is_told = is_told);
        Ok(())
    }

    /// Fails those of an agent's open messages whose takers are `doomed`.
    pub fn fail_inbox(&mut self, agent: &Card, doomed: impl Fn(Option<&str>) -> bool, fate: &str) {
        let inbox = self.messages.inbox(&agent.project, &agent.session_id).iter();
        for id in inbox.filter(|id| doomed(self.messages.all[*id].taker.as_deref())).cloned().collect::<Vec<_>>() {
            // Whatever cannot be ended now will expire.
            let _ = self.end(&id, Err(format!("{} {fate}", agent.name)).into());
        }
    }

    /// Its sender, and its view. The later dialect names the project and the asker, which must then be right.
    pub fn view(&self, id: &str, project: Option<&str>, asker: Option<&str>) -> Result<(String, Value)> {
        let message = self.message(id, project)?;
        if asker.is_some_and(|asker| asker != message.sender) {
            return Err(Refusal::new(403, "not_sender"));
        }
        Ok((message.sender.clone(), message.view()))
    }

    pub fn mark_told(&mut self, id: &str) {
        self.messages.all.get_mut(id).into_iter().for_each(|message| message.is_told = !message.is_open());
    }

    /// Gives the message's view when it ends. `None` if it has.
    pub fn watch(&mut self, id: &str) -> Option<oneshot::Receiver<Value>> {
        self.messages.all.get(id).filter(|message| message.is_open())?;
        let ((waiter, ended), waiters) = (oneshot::channel(), self.messages.waiters.entry(id.into()).or_default());
        waiters.retain(|waiter| !waiter.is_closed());
        waiters.push(waiter);
        Some(ended)
    }

    pub fn sweep_messages(&mut self) {
        let expiry = now_ms().saturating_sub(self.limits.lifetime.as_millis() as u64);
        let all_have_rejoined = self.started.elapsed() > self.limits.offline_after;
        for (project, session) in self.messages.inboxes.keys().cloned().collect::<Vec<_>>() {
            let is_gone = all_have_rejoined && self.agent(&project, &session).is_none();
            for id in self.messages.inbox(&project, &session).to_vec() {
                let message = &self.messages.all[&id];
                let why = match is_gone {
                    _ if message.at < expiry => "expired".into(),
                    true => format!("{} left before it answered", message.target_name),
                    false => break,
                };
                let _ = self.end(&id, Err(why).into());
            }
            self.deliver(&project, &session);
        }
        self.messages.forget_ended(expiry);
    }
}
