//! A session's child agents as a whole: who they are, and the limits that they share.

use std::sync::{Arc, OnceLock, Weak};

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use pihost_model::Message;
use pihost_session::Session;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};

use crate::agent::Agent;
use crate::child::Report;
use crate::screen::{Dialog, Form};

/// Beyond this many, the oldest that have ended leave the list. Their files stay.
const MAX_REMEMBERED: usize = 1000;

/// A child that is running, or has run.
#[derive(Clone)]
pub struct Member {
    /// Its session's id.
    pub id: String,
    pub name: String,
    pub depth: usize,
    pub prompt: String,
    pub report: watch::Receiver<Report>,
    pub(crate) agent: Weak<Agent>,
    /// Its session once it has ended, in a run that saves none.
    pub(crate) unsaved: Arc<Mutex<Option<Session>>>,
}

#[derive(Default)]
struct Budget {
    spent: f64,
    /// How many times over the user has allowed the limit again.
    renewals: u32,
    is_refused: bool,
}

#[derive(Default)]
pub struct Family {
    members: Mutex<Vec<Member>>,
    budget: Mutex<Budget>,
    /// Children that reach the limit together share one question.
    asking: tokio::sync::Mutex<()>,
    requests: OnceLock<Arc<Semaphore>>,
    ended: Notify,
    /// The child whose events the front end wants.
    pub watched: Mutex<Option<String>>,
}

impl Member {
    pub fn is_running(&self) -> bool {
        self.report.borrow().standing == crate::Standing::Running
    }

    pub fn stop(&self) {
        self.agent.upgrade().into_iter().for_each(|agent| agent.abort());
    }

    /// What its model sees.
    pub fn context(&self, main: &Agent) -> Result<Vec<Arc<Message>>> {
        Ok(match (self.agent.upgrade().filter(|_| self.is_running()), &*self.unsaved.lock(), &main.shelf) {
            (Some(agent), ..) => agent.session().context().to_vec(),
            (_, Some(session), _) => session.context().to_vec(),
            (.., Some(shelf)) => Session::read(&shelf.path_for_child(&self.id))?.0.context().to_vec(),
            _ => Vec::new(),
        })
    }
}

impl Family {
    /// In the order in which they were last started.
    pub fn members(&self) -> Vec<Member> {
        self.members.lock().clone()
    }

    pub fn running(&self) -> usize {
        self.members.lock().iter().filter(|member| member.is_running()).count()
    }

    pub fn member(&self, id: &str) -> Option<Member> {
        self.members.lock().iter().find(|member| member.id == id).cloned()
    }

    pub(crate) fn add(&self, member: Member) {
        let mut members = self.members.lock();
        members.retain(|other| other.id != member.id);
        let oldest = members.iter().position(|other| !other.is_running()).filter(|_| members.len() >= MAX_REMEMBERED);
        oldest.map(|at| members.remove(at));
        members.push(member);
    }

    pub(crate) fn children_of(&self, parent: &Agent) -> Vec<Arc<Agent>> {
        let alive: Vec<_> = self.members.lock().iter().filter_map(|member| member.agent.upgrade()).collect();
        alive
            .into_iter()
            .filter(|agent| agent.child.as_ref().is_some_and(|child| std::ptr::eq(&*child.parent, parent)))
            .collect()
    }

    pub(crate) fn note_end(&self) {
        self.ended.notify_waiters();
    }

    /// Waits until none is running.
    pub async fn settled(&self) {
        // Listening comes before looking, so that no end falls between the two.
        while let ended = self.ended.notified()
            && self.running() > 0
        {
            ended.await;
        }
    }

    pub(crate) fn spend(&self, dollars: f64) {
        self.budget.lock().spent += dollars;
    }

    /// A refusal to spend more holds until the user speaks again.
    pub(crate) fn ask_again(&self) {
        self.budget.lock().is_refused = false;
    }

    pub(crate) fn start_afresh(&self) {
        *self.budget.lock() = Budget::default();
        self.members.lock().retain(Member::is_running);
    }
}

impl Agent {
    /// Waits until a child may make a request. The slot is held for that request alone, so none waits on a descendant.
    pub(crate) async fn admit(&self) -> Result<Option<OwnedSemaphorePermit>> {
        let Some(child) = &self.child else { return Ok(None) };
        let (limits, family) = (&self.settings().pihost.agents, &self.family);
        let most = child.max_turns.unwrap_or(u32::MAX).min(limits.max_turns);
        ensure!(
            child.report.borrow().turns < most,
            "it reached its limit of {most} turn{}",
            if most == 1 { "" } else { "s" }
        );
        let requests =
            family.requests.get_or_init(|| Semaphore::new(limits.max_requests.clamp(1, Semaphore::MAX_PERMITS)).into());
        loop {
            let slot = requests.clone().acquire_owned().await?;
            let overspent = || {
                Some(family.budget.lock())
                    .filter(|budget| budget.spent >= limits.max_cost * f64::from(budget.renewals + 1))
            };
            if overspent().is_none() {
                return Ok(Some(slot));
            }
            drop(slot);
            let _one_question = family.asking.lock().await;
            let Some((spent, is_refused)) = overspent().map(|budget| (budget.spent, budget.is_refused)) else {
                continue;
            };
            let choices = ["Stop them".to_owned(), format!("Allow another ${:.2}", limits.max_cost)];
            let dialog = Dialog::new(
                None,
                &format!("Child agents have spent ${spent:.2}, and are paused."),
                Form::Select(choices.to_vec()),
            );
            if is_refused || limits.max_cost <= 0.0 || self.screen.ask(dialog).await.as_ref() != Some(&choices[1]) {
                family.budget.lock().is_refused = true;
                bail!(
                    "child agents have spent ${spent:.2}, which is their limit (pihost.agents.maxCost in settings.json)"
                );
            }
            family.budget.lock().renewals = (spent / limits.max_cost) as u32;
        }
    }
}
