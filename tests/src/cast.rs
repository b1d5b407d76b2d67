//! Replies for child agents, whose requests come in no fixed order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Reply, Request, Server, wait_until};

impl Request {
    pub fn is_from_child(&self) -> bool {
        self.said_by("system").concat().contains("<role>")
    }

    /// The text of the newest message from the user.
    pub fn prompt(&self) -> String {
        self.said_by("user").pop().unwrap_or_default()
    }
}

impl Server {
    /// A child takes the next reply of the first part whose cue is in its newest prompt. The main agent keeps the
    /// script to itself.
    pub fn cast(&self, parts: impl IntoIterator<Item = (&'static str, Vec<Reply>)>) {
        let mut parts: Vec<_> = parts.into_iter().map(|(cue, replies)| (cue, VecDeque::from(replies))).collect();
        self.route(move |request| {
            let prompt = request.is_from_child().then(|| request.prompt())?;
            let mut cued = parts.iter_mut().filter(|(cue, _)| prompt.contains(cue));
            Some(cued.find_map(|(_, replies)| replies.pop_front()).unwrap_or(Reply::raw(400, "no part has this cue")))
        });
    }

    /// Children's requests with `cue` in their newest prompt.
    pub fn cued(&self, cue: &str) -> Vec<Request> {
        self.requests()
            .into_iter()
            .filter(|request| request.is_from_child() && request.prompt().contains(cue))
            .collect()
    }

    #[track_caller]
    pub fn wait_for_cue(&self, cue: &str) {
        wait_until(&format!("a child is sent {cue:?}"), || !self.cued(cue).is_empty());
    }

    /// The main agent's requests.
    pub fn mains(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| !request.is_from_child()).collect()
    }
}

/// Holds replies back until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<AtomicBool>);

impl Gate {
    pub fn hold(&self, reply: Reply) -> Reply {
        let gate = self.clone();
        reply.after(move || wait_until("the gate opens", || gate.0.load(Ordering::SeqCst)))
    }

    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}
