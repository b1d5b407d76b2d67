//! How prompts get in, and who has the conversation.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use pihost_config::QueueMode;
use pihost_model::{Block, Message, text_of};
use tokio_util::sync::CancellationToken;

use crate::agent::{Agent, Hold};
use crate::event::Event;
use crate::hooks::Hook;
use crate::offers::Trigger;

const MAX_QUEUED: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    /// Before the next request.
    Steer,
    /// When the run would otherwise end.
    FollowUp,
    /// With the next request, without causing one.
    Quiet,
}

#[derive(Default)]
pub(crate) struct Queues {
    steering: VecDeque<Message>,
    follow_up: VecDeque<Message>,
    quiet: VecDeque<Message>,
}

/// The sole right to add to the conversation. Giving it up starts a run if messages are waiting.
pub(crate) struct Claim {
    agent: Arc<Agent>,
    pub cancel: CancellationToken,
    /// Whether what is queued should stay queued, as it does after a failure.
    pub parked: bool,
    _hold: Hold,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.agent.running.send_replace(None);
        if !self.parked && !self.cancel.is_cancelled() {
            self.agent.start_if_waiting();
        }
    }
}

impl Agent {
    /// Takes what the user typed: a command, a skill, a template or a plain prompt.
    pub async fn submit(self: &Arc<Self>, text: &str, images: Vec<Block>, delivery: Delivery) -> Result<()> {
        let _hold = self.hold();
        self.hooks().ready().await;
        if let Some((name, arguments)) = slash_command(text) {
            let command = self.offers().command(&Trigger::Slash(name.into()));
            if let Some(command) = command {
                return (command.run)(arguments.into()).await.map_err(|error| anyhow!("/{name}: {error}"));
            }
        }
        let rewritten = self.hooks().rewrite(Hook::Input, "", text).await;
        if rewritten.as_deref() == Some("") {
            return Ok(());
        }
        let text = rewritten.as_deref().unwrap_or(text);
        let expanded = slash_command(text).and_then(|(name, arguments)| self.offers().expand(name, arguments));
        self.send_prompt(expanded.as_deref().unwrap_or(text), images, delivery).await
    }

    /// Queues a prompt exactly as it is, if the guards allow it.
    pub async fn send_prompt(self: &Arc<Self>, text: &str, images: Vec<Block>, delivery: Delivery) -> Result<()> {
        if text.trim().is_empty() && images.is_empty() {
            bail!("the prompt is empty");
        }
        if let Some(refusal) = self.hooks().judge_prompt(text).await {
            bail!("{} refused the prompt: {}", refusal.guard, refusal.reason);
        }
        self.enqueue(Message::user([Block::text(text)].into_iter().chain(images).collect()), delivery)
    }

    pub fn enqueue(self: &Arc<Self>, message: Message, delivery: Delivery) -> Result<()> {
        if delivery == Delivery::Quiet && self.is_idle() {
            return self.record(message).map(drop);
        }
        {
            let queues = &mut self.state.lock().queues;
            let queue = match delivery {
                Delivery::Steer => &mut queues.steering,
                Delivery::FollowUp => &mut queues.follow_up,
                Delivery::Quiet => &mut queues.quiet,
            };
            if queue.len() >= MAX_QUEUED {
                bail!("{MAX_QUEUED} messages are already waiting");
            }
            queue.push_back(message);
        }
        if self.is_idle() {
            self.start_if_waiting();
        } else {
            self.announce_queues();
        }
        Ok(())
    }

    /// Empties the queues, and gives back what the user had typed.
    pub fn clear_queues(&self) -> Vec<String> {
        let Queues { steering, follow_up, .. } = std::mem::take(&mut self.state.lock().queues);
        self.announce_queues();
        [typed(&steering), typed(&follow_up)].concat()
    }

    fn announce_queues(&self) {
        let (steering, follow_up) = {
            let queues = &self.state.lock().queues;
            (typed(&queues.steering), typed(&queues.follow_up))
        };
        self.emit(Event::QueueUpdate { steering, follow_up });
    }

    pub(crate) fn has_waiting(&self) -> bool {
        let queues = &self.state.lock().queues;
        !queues.steering.is_empty() || !queues.follow_up.is_empty()
    }

    /// The messages for the next request. Follow-ups are due only when the run `would_end`.
    pub(crate) fn take_due(&self, would_end: bool, announce: bool) -> Vec<Message> {
        let take = |queue: &mut VecDeque<Message>, mode| {
            queue.drain(..if mode == QueueMode::All { queue.len() } else { queue.len().min(1) }).collect::<Vec<_>>()
        };
        let (quiet, due, left) = {
            let queues = &mut self.state.lock().queues;
            let mut due = take(&mut queues.steering, self.settings.steering_mode);
            if due.is_empty() && would_end {
                due = take(&mut queues.follow_up, self.settings.follow_up_mode);
            }
            (take(&mut queues.quiet, QueueMode::All), due, queues.steering.len() + queues.follow_up.len())
        };
        if !due.is_empty() && (announce || left > 0) {
            self.announce_queues();
        }
        [quiet, due].concat()
    }

    fn start_if_waiting(self: &Arc<Self>) {
        if self.has_waiting()
            && let Some(claim) = self.try_claim()
        {
            tokio::spawn(self.clone().run(claim));
        }
    }

    fn try_claim(self: &Arc<Self>) -> Option<Claim> {
        let cancel = CancellationToken::new();
        let claimed =
            self.running.send_if_modified(|running| running.is_none() && running.replace(cancel.clone()).is_none());
        claimed.then(|| Claim { agent: self.clone(), cancel, parked: false, _hold: self.hold() })
    }

    pub(crate) async fn claim(self: &Arc<Self>) -> Claim {
        loop {
            if let Some(claim) = self.try_claim() {
                return claim;
            }
            self.idle().await;
        }
    }
}

/// The name and the arguments in `/name arguments`.
pub fn slash_command(text: &str) -> Option<(&str, &str)> {
    let command = text.strip_prefix('/')?;
    Some(command.split_once(char::is_whitespace).map_or((command, ""), |(name, arguments)| (name, arguments.trim())))
}

fn typed(queue: &VecDeque<Message>) -> Vec<String> {
    queue
        .iter()
        .filter(|message| matches!(message, Message::User(_)))
        .map(|message| text_of(message.content()))
        .collect()
}
