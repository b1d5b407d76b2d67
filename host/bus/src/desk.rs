//! One member's books: what it has asked, and what it has been asked.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::identity::Identity;
use crate::message::{Answer, Event, Inbound, MAX_TEXT_BYTES, Presence, Receipt};
use crate::peer::{Card, one_line};
use crate::settings::Limits;

const REMEMBERED_IDS: usize = 20_000;
const MAX_EARLY_ANSWERS: usize = 1000;
/// More would let a peer fill the session with notes of them.
const MAX_ORPHANS: u32 = 100;

/// A prompt of ours that has no outcome yet.
#[derive(Clone)]
pub(crate) struct Sent {
    pub receipt: Receipt,
    pub deadline: Instant,
    /// The link's own note, for telling later that the prompt is lost.
    pub mark: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Connection {
    /// How many times it has joined.
    pub count: u64,
    /// When it last joined, while it is connected.
    pub since: Option<Instant>,
    pub problem: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Reception {
    Taken,
    /// It has been taken before.
    Repeat,
    Refused(&'static str),
}

#[derive(Default)]
struct Books {
    sent: HashMap<String, Sent>,
    /// How many prompts are on their way out, whose answers could overtake their receipts.
    sending: usize,
    early: Vec<(String, Option<String>, Answer)>,
    inbox: HashMap<String, Inbound>,
    seen: HashSet<String>,
    seen_in_order: VecDeque<String>,
    orphans: u32,
}

impl Books {
    fn remember(&mut self, id: &str) {
        self.seen.insert(id.into());
        self.seen_in_order.push_back(id.into());
        if self.seen_in_order.len() > REMEMBERED_IDS {
            self.seen_in_order.pop_front().map(|oldest| self.seen.remove(&oldest));
        }
    }
}

pub(crate) struct Desk {
    pub identity: Identity,
    pub limits: Limits,
    card: Mutex<Card>,
    pub connection: watch::Sender<Connection>,
    /// Rung when our own card has news for the others.
    card_changed: Notify,
    /// Rung when the pool may have changed.
    pub pool_changed: Notify,
    pub has_sent: Notify,
    books: Mutex<Books>,
    events: mpsc::UnboundedSender<Event>,
}

/// Held while a prompt is on its way out.
pub(crate) struct Sending<'a>(&'a Desk);

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        let early = {
            let mut books = self.0.books.lock();
            books.sending -= 1;
            std::mem::take(&mut books.early)
        };
        early.into_iter().for_each(|(id, responder, answer)| self.0.settle(&id, responder.as_deref(), answer));
    }
}

impl Desk {
    pub fn new(identity: Identity, limits: Limits, card: Card, events: mpsc::UnboundedSender<Event>) -> Self {
        let (connection, card_changed, pool_changed, has_sent, books) = Default::default();
        Self {
            identity,
            limits,
            card: Mutex::new(card),
            connection,
            card_changed,
            pool_changed,
            has_sent,
            books,
            events,
        }
    }

    pub fn tell(&self, event: Event) {
        // Whoever has stopped listening is leaving.
        let _ = self.events.send(event);
    }

    pub fn card(&self) -> Card {
        Card { queue_depth: self.books.lock().inbox.len() as u32, ..self.card.lock().clone() }
    }

    pub fn describe(&self, provider: &str, model: &str, context_used_pct: u32) {
        let card = &mut *self.card.lock();
        if (&*card.provider, &*card.model, card.context_used_pct) != (provider, model, context_used_pct) {
            (card.provider, card.model, card.context_used_pct) = (provider.into(), model.into(), context_used_pct);
            self.card_changed.notify_one();
        }
    }

    /// Waits until our card is to be sent again: after `period`, or with news as early as `soonest`.
    pub async fn next_heartbeat(&self, soonest: Duration, period: Duration) {
        sleep(soonest.min(period)).await;
        let _ = timeout(period.saturating_sub(soonest), self.card_changed.notified()).await;
    }

    pub fn joined(&self, name: String, server: String) {
        self.card.lock().name.clone_from(&name);
        self.connection
            .send_modify(|now| *now = Connection { count: now.count + 1, since: Some(Instant::now()), problem: None });
        self.tell(Event::Joined(Presence {
            id: self.identity.session.clone(),
            name,
            pool: self.card().project,
            server,
        }));
        self.pool_changed.notify_one();
    }

    pub fn lost(&self, problem: String) {
        if self.connection.borrow().problem.as_ref() != Some(&problem) {
            self.tell(Event::Lost(problem.clone()));
        }
        self.connection.send_modify(|now| (now.since, now.problem) = (None, Some(problem)));
    }

    pub fn sending(&self) -> Sending<'_> {
        self.books.lock().sending += 1;
        Sending(self)
    }

    pub fn expect(&self, receipt: Receipt, mark: u64) {
        let sent = Sent { receipt, deadline: Instant::now() + self.limits.lifetime, mark };
        self.books.lock().sent.insert(sent.receipt.id.clone(), sent);
        self.has_sent.notify_one();
    }

    pub fn unsettled(&self) -> Vec<Sent> {
        self.books.lock().sent.values().cloned().collect()
    }

    pub fn set_mark(&self, id: &str, mark: u64) {
        self.books.lock().sent.get_mut(id).into_iter().for_each(|sent| sent.mark = mark);
    }

    /// Gives a prompt its outcome, if it has none. A `responder` must be the peer that was asked.
    pub fn settle(&self, id: &str, responder: Option<&str>, answer: Answer) {
        let mut books = self.books.lock();
        match books.sent.get(id) {
            Some(sent) if responder.is_none_or(|responder| responder == sent.receipt.peer_id) => {
                books.sent.remove(id);
                books.remember(id);
                self.tell(Event::Outcome(id.into(), answer.map_err(|error| one_line(&error))));
            }
            None if books.seen.contains(id) => {}
            None if books.sending > 0 && books.early.len() < MAX_EARLY_ANSWERS => {
                books.early.push((id.into(), responder.map(Into::into), answer));
            }
            _ if books.orphans < MAX_ORPHANS => {
                books.orphans += 1;
                self.tell(Event::Orphan(one_line(id)));
            }
            _ => {}
        }
    }

    pub fn receive(&self, inbound: &Inbound) -> Reception {
        let mut books = self.books.lock();
        if books.seen.contains(&inbound.msg_id) || books.inbox.contains_key(&inbound.msg_id) {
            Reception::Repeat
        } else if inbound.letter.hops >= self.limits.max_hops {
            Reception::Refused("hops exceeded")
        } else if books.inbox.len() >= self.limits.max_inbox {
            Reception::Refused("inbox full")
        } else if inbound.letter.size() > MAX_TEXT_BYTES {
            Reception::Refused("the prompt is larger than 1 MiB")
        } else {
            books.inbox.insert(inbound.msg_id.clone(), Inbound { arrived: Some(Instant::now()), ..inbound.clone() });
            self.tell(Event::Inbound(inbound.clone()));
            Reception::Taken
        }
    }

    pub fn unanswered(&self) -> Vec<String> {
        self.books.lock().inbox.keys().cloned().collect()
    }

    pub fn inbound(&self, id: &str) -> Option<Inbound> {
        self.books.lock().inbox.get(id).cloned()
    }

    /// Takes a prompt out of the inbox for good.
    pub fn close(&self, id: &str) -> Option<Inbound> {
        let mut books = self.books.lock();
        books.inbox.remove(id).inspect(|_| books.remember(id))
    }
}
