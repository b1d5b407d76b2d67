//! A turn of its own: one message, and the answer to that message alone.

use std::sync::Arc;

use pihost_model::{Message, StopReason, text_of};
use tokio::sync::Semaphore;

use crate::agent::Agent;
use crate::child::{Brief, Standing};
use crate::event::Outcome;
use crate::input::Claim;

/// The agent is in such a turn. The user's messages wait until it has ended.
pub(crate) struct PrivateTurn {
    pub tools: Option<Vec<String>>,
    kind: Option<String>,
}

fn kind_of(message: &Message) -> Option<&str> {
    if let Message::Custom(custom) = message { Some(&custom.custom_type) } else { None }
}

impl PrivateTurn {
    pub fn admits(&self, message: &Message) -> bool {
        self.kind.is_some() && self.kind.as_deref() == kind_of(message)
    }
}

/// While it is held, one turn at a time may run beside the agent.
pub struct StandingBy(Arc<Agent>, Arc<Semaphore>);

impl Drop for StandingBy {
    fn drop(&mut self) {
        self.0.side_slots.send_modify(|slots| slots.retain(|slot| !Arc::ptr_eq(slot, &self.1)));
    }
}

/// The text of a finished run's last reply, or why there is none.
pub(crate) fn answer_of(outcome: &Outcome, context: &[Arc<Message>]) -> Result<String, String> {
    let last = context
        .iter()
        .rev()
        .find_map(|message| if let Message::Assistant(reply) = &**message { Some(reply) } else { None });
    match (outcome, last) {
        (Outcome::Aborted, _) => Err("it was stopped".into()),
        (Outcome::Failed(why) | Outcome::Halted(why), _) => Err(why.clone()),
        (_, Some(reply)) if reply.stop_reason == StopReason::Length => {
            Err("its answer was cut off at the model's output limit".into())
        }
        (_, Some(reply)) if !text_of(&reply.content).trim().is_empty() => Ok(text_of(&reply.content)),
        _ => Err("it ended without an answer".into()),
    }
}

impl Agent {
    pub fn stand_by(self: &Arc<Self>) -> StandingBy {
        let slot = Arc::new(Semaphore::new(1));
        self.side_slots.send_modify(|slots| slots.push(slot.clone()));
        StandingBy(self.clone(), slot)
    }

    /// No turn starts after this.
    pub fn stop_taking_turns(&self) {
        self.is_closing.cancel();
    }

    /// `wit/agent.wit` describes this, as `run-turn`. Dropping the future aborts the turn.
    pub async fn run_turn(
        self: &Arc<Self>,
        message: Message,
        tools: Option<Vec<String>>,
        began: impl FnOnce(bool),
    ) -> Result<String, String> {
        self.hooks().ready().await;
        self.judge_prompt(&text_of(message.content())).await.map_err(|error| error.to_string())?;
        let mut slots = self.side_slots.subscribe();
        loop {
            let free = slots.borrow_and_update().iter().find_map(|slot| slot.clone().try_acquire_owned().ok());
            if let Some(permit) = free.filter(|_| !self.is_idle() && !self.is_closing.is_cancelled()) {
                began(true);
                let answer = self.turn_beside(message, tools).await;
                drop(permit);
                self.side_slots.send_modify(|_| {});
                return answer;
            }
            tokio::select! {
                biased;
                // Its asker is told when the plugin that holds it leaves.
                () = self.is_closing.cancelled() => std::future::pending().await,
                claim = self.claim() => {
                    began(false);
                    return self.turn_within(claim, message, tools).await;
                }
                _ = slots.changed() => {}
            }
        }
    }

    async fn turn_within(
        self: &Arc<Self>,
        mut claim: Claim,
        message: Message,
        tools: Option<Vec<String>>,
    ) -> Result<String, String> {
        let (agent, abort) = (self.clone(), claim.cancel.clone().drop_guard());
        let running = tokio::spawn(async move {
            {
                let mut state = agent.state.lock();
                state.turn = Some(PrivateTurn { tools, kind: kind_of(&message).map(Into::into) });
                state.queues.opening = Some(message);
            }
            let outcome = agent.run_claimed(&mut claim).await;
            agent.state.lock().turn = None;
            // What the user has queued meanwhile is still theirs to have answered.
            claim.parked = false;
            let answer = answer_of(&outcome, agent.session().context());
            drop(claim);
            answer
        });
        let answer = running.await.unwrap_or_else(|error| Err(error.to_string()));
        abort.disarm();
        answer
    }

    async fn turn_beside(self: &Arc<Self>, message: Message, only: Option<Vec<String>>) -> Result<String, String> {
        let mut history = self.session().context().to_vec();
        // The reply whose calls are still running is left out.
        let unfinished = history.iter().rposition(|message| matches!(**message, Message::Assistant(_)));
        history.truncate(unfinished.unwrap_or(history.len()));
        let active = self.active_tools().into_iter().map(|tool| tool.spec.name.clone());
        let brief = Brief {
            name: "side turn".into(),
            prompt: text_of(message.content()),
            tools: active.filter(|name| only.as_ref().is_none_or(|only| only.contains(name))).collect(),
            ..Brief::default()
        };
        let mut child = self.start_child_after(history, brief).map_err(|error| format!("{error:#}"))?;
        let ended = child.reports.wait_for(|report| report.standing != Standing::Running).await;
        let report = ended.map_err(|_| "it was stopped")?;
        report.problem.clone().map_or_else(|| Ok(report.text.clone()), Err)
    }
}
