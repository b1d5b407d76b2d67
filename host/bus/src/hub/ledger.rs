//! The messages that the hub holds, and how much they take.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::journal::Record;
use crate::message::Reply;

/// Past this, the oldest answers are forgotten before their time.
const MAX_ENDED_BYTES: usize = 24 << 20;
/// Roughly what a message takes besides its body.
const OVERHEAD_BYTES: usize = 700;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Queued,
    Delivered,
    Complete,
    Error,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Message {
    pub id: String,
    pub project: String,
    pub sender: String,
    pub target: String,
    pub target_name: String,
    pub status: Status,
    /// The `prompt` event while it is open, and then its [`Reply`].
    pub body: Box<RawValue>,
    /// When it was sent, and then when it ended.
    pub at: u64,
    /// The instance of the target that is working on it.
    pub taker: Option<String>,
    /// The stream that it last went out on.
    #[serde(skip)]
    pub stream: u64,
    /// Whether its answer has reached its sender.
    #[serde(skip)]
    pub is_told: bool,
}

impl Message {
    pub fn is_open(&self) -> bool {
        matches!(self.status, Status::Queued | Status::Delivered)
    }

    fn inbox_key(&self) -> (String, String) {
        (self.project.clone(), self.target.clone())
    }

    fn size(&self) -> usize {
        self.body.get().len() + OVERHEAD_BYTES
    }

    pub fn view(&self) -> Value {
        let Reply { response, error } =
            if self.is_open() { Reply::default() } else { serde_json::from_str(self.body.get()).unwrap_or_default() };
        json!({"msg_id": self.id, "status": self.status, "response": response, "error": error})
    }

    pub fn receipt(&self) -> Value {
        json!({"ok": true, "msg_id": self.id, "status": self.status, "target_session": self.target, "target_name": self.target_name})
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub all: HashMap<String, Box<Message>>,
    /// The open ones, oldest first, by project and target.
    pub inboxes: HashMap<(String, String), Vec<String>>,
    ended: VecDeque<String>,
    pub open_bytes: usize,
    ended_bytes: usize,
    pub waiters: HashMap<String, Vec<oneshot::Sender<Value>>>,
}

impl Ledger {
    pub fn in_order(&self) -> impl Iterator<Item = &Message> {
        self.ended
            .iter()
            .chain(self.inboxes.values().flatten())
            .filter_map(|id| self.all.get(id).map(|message| &**message))
    }

    pub fn inbox(&self, project: &str, session: &str) -> &[String] {
        self.inboxes.get(&(project.into(), session.into())).map_or(&[], Vec::as_slice)
    }

    /// Every change comes through here, so that replaying the journal gives the same state.
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Message(message) => self.store(message.into_owned()),
            Record::Delivered(id) => {
                self.all.get_mut(&*id).into_iter().for_each(|message| message.status = Status::Delivered)
            }
            Record::Claimed(id, taker) => {
                self.all.get_mut(&*id).into_iter().for_each(|message| message.taker = Some(taker.to_string()))
            }
            Record::Version(_) => {}
        }
    }

    fn store(&mut self, message: Message) {
        let id = message.id.clone();
        self.remove(&id);
        if message.is_open() {
            self.open_bytes += message.size();
            self.inboxes.entry(message.inbox_key()).or_default().push(id.clone());
        } else {
            self.ended_bytes += message.size();
            self.ended.push_back(id.clone());
        }
        self.all.insert(id, message.into());
        self.forget_ended(0);
    }

    fn remove(&mut self, id: &str) {
        let Some(message) = self.all.remove(id) else { return };
        if message.is_open() {
            self.open_bytes -= message.size();
            let inbox = self.inboxes.entry(message.inbox_key()).or_default();
            inbox.retain(|open| open != id);
            if inbox.is_empty() {
                self.inboxes.remove(&message.inbox_key());
            }
        } else {
            // A sender may reuse an id that has been forgotten, and the journal does not record forgetting.
            self.ended_bytes -= message.size();
            self.ended.retain(|ended| ended != id);
        }
    }

    pub fn forget_ended(&mut self, before: u64) {
        while let Some(oldest) = self.ended.front() {
            if self.all.get(oldest).is_some_and(|oldest| oldest.at >= before && self.ended_bytes <= MAX_ENDED_BYTES) {
                break;
            }
            self.ended_bytes -= self.all.remove(oldest).map_or(0, |oldest| oldest.size());
            self.ended.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_in_which_an_id_is_used_again_keeps_the_later_message() {
        let mut ledger = Ledger::default();
        for status in ["queued", "complete", "queued"] {
            let message = json!({
                "id": "m", "project": "p", "sender": "a", "target": "b", "target_name": "b", "status": status,
                "body": {}, "at": 1,
            });
            ledger.apply(serde_json::from_str(&json!({"message": message}).to_string()).unwrap());
        }
        ledger.forget_ended(2);
        assert_eq!(ledger.in_order().map(|message| message.view()["status"].take()).collect::<Vec<_>>(), ["queued"]);
    }
}
