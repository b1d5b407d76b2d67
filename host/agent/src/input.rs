//! How prompts get in, and who has the conversation.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use pihost_config::QueueMode;
use pihost_model::{Block, Message, text_of};
use tokio_util::sync::CancellationToken;

use crate::agent::{Agent, Hold, State};
use crate::event::{Event, Level};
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

/// What became of a prompt.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Disposition {
    Started,
    Queued,
    /// A plugin took it, and no run follows.
    Handled,
}

#[derive(Default)]
pub(crate) struct Queues {
    /// The message that has started a run, until the run records it.
    pub opening: Option<Message>,
    steering: VecDeque<Message>,
    follow_up: VecDeque<Message>,
    quiet: VecDeque<Message>,
}

impl Queues {
    fn of(&mut self, delivery: Delivery) -> &mut VecDeque<Message> {
        match delivery {
            Delivery::Steer => &mut self.steering,
            Delivery::FollowUp => &mut self.follow_up,
            Delivery::Quiet => &mut self.quiet,
        }
    }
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
        self.agent.record_quiet();
        self.agent.running.send_replace(None);
        if !self.parked && !self.cancel.is_cancelled() {
            self.agent.start_if_waiting();
        }
    }
}

impl Agent {
    /// Takes what the user typed: a command, a skill, a template or a plain prompt.
    pub async fn submit(self: &Arc<Self>, text: &str, images: Vec<Block>, delivery: Delivery) -> Result<Disposition> {
        let _hold = self.hold();
        self.family.ask_again();
        self.hooks().ready().await;
        if let Some((name, arguments)) = slash_command(text) {
            let command = self.offers().command(&Trigger::Slash(name.into()));
            if let Some(command) = command {
                (command.run)(arguments.into()).await.map_err(|error| anyhow!("/{name}: {error}"))?;
                return Ok(Disposition::Handled);
            }
        }
        self.prepare(text, images).await?.map_or(Ok(Disposition::Handled), |prompt| self.enqueue(prompt, delivery))
    }

    /// As [`Self::submit`], but it starts no run, and runs no command.
    pub async fn submit_later(&self, text: &str, images: Vec<Block>, delivery: Delivery) -> Result<Disposition> {
        self.hooks().ready().await;
        if let Some((name, _)) = slash_command(text).filter(|_| self.is_command(text)) {
            bail!("the command /{name} cannot be queued. Send it as a prompt");
        }
        self.prepare(text, images).await?.map_or(Ok(Disposition::Handled), |prompt| self.push(prompt, delivery))
    }

    pub fn is_command(&self, text: &str) -> bool {
        slash_command(text).is_some_and(|(name, _)| self.offers().command(&Trigger::Slash(name.into())).is_some())
    }

    /// The message that `text` stands for. `None` if a plugin has dropped it.
    async fn prepare(&self, text: &str, images: Vec<Block>) -> Result<Option<Message>> {
        let rewritten = self.hooks().rewrite(Hook::Input, "", text).await;
        if rewritten.as_deref() == Some("") {
            return Ok(None);
        }
        let text = rewritten.as_deref().unwrap_or(text);
        let expanded = slash_command(text).and_then(|(name, arguments)| self.offers().expand(name, arguments));
        if let Some((name, _)) = slash_command(text).filter(|_| expanded.is_none())
            && let Some(plugin) = self.hooks().absent_owner(name)
        {
            bail!("/{name} belongs to a plugin that is not loaded. Start pihost with `--plugin {plugin}`");
        }
        self.judged(expanded.as_deref().unwrap_or(text), images).await.map(Some)
    }

    async fn judged(&self, text: &str, images: Vec<Block>) -> Result<Message> {
        if text.trim().is_empty() && images.is_empty() {
            bail!("the prompt is empty");
        }
        self.judge_prompt(text).await?;
        Ok(Message::user([Block::text(text)].into_iter().chain(images).collect()))
    }

    pub(crate) async fn judge_prompt(&self, text: &str) -> Result<()> {
        let refusal = self.hooks().judge_prompt(text).await;
        refusal.map_or(Ok(()), |refusal| bail!("{} refused the prompt: {}", refusal.guard, refusal.reason))
    }

    /// Queues a prompt exactly as it is, if the guards allow it.
    pub async fn send_prompt(self: &Arc<Self>, text: &str, images: Vec<Block>, delivery: Delivery) -> Result<()> {
        self.enqueue(self.judged(text, images).await?, delivery).map(drop)
    }

    pub fn enqueue(self: &Arc<Self>, message: Message, delivery: Delivery) -> Result<Disposition> {
        if delivery == Delivery::Quiet && self.is_idle() {
            return self.record(message).map(|_| Disposition::Handled);
        }
        let Some(claim) = self.try_claim() else { return self.push(message, delivery) };
        self.state.lock().queues.opening = Some(message);
        tokio::spawn(self.clone().run(claim));
        Ok(Disposition::Started)
    }

    fn push(&self, message: Message, delivery: Delivery) -> Result<Disposition> {
        {
            let mut state = self.state.lock();
            let queue = state.queues.of(delivery);
            if queue.len() >= MAX_QUEUED {
                bail!("{MAX_QUEUED} messages are already waiting");
            }
            queue.push_back(message);
        }
        if delivery != Delivery::Quiet {
            self.announce_queues();
        }
        Ok(Disposition::Queued)
    }

    /// Empties the queues of steering and of follow-ups, and gives back the user's messages in each.
    ///
    /// The others, such as a child's answer, still join the conversation, but cause no request.
    pub fn clear_queues(&self) -> [Vec<Message>; 2] {
        let taken = {
            let Queues { steering, follow_up, quiet, .. } = &mut self.state.lock().queues;
            [steering, follow_up].map(|queue| {
                let (own, others): (Vec<_>, Vec<_>) =
                    queue.drain(..).partition(|message| matches!(message, Message::User(_)));
                quiet.extend(others);
                own
            })
        };
        self.announce_queues();
        if self.is_idle() {
            self.record_quiet();
        }
        taken
    }

    pub(crate) fn record_quiet(&self) {
        let quiet = std::mem::take(&mut self.state.lock().queues.quiet);
        if let Err(error) = quiet.into_iter().try_for_each(|message| self.record(message).map(drop)) {
            self.notify(Level::Error, format!("{error:#}"));
        }
    }

    pub fn queued_count(&self) -> usize {
        let queues = &self.state.lock().queues;
        queues.steering.len() + queues.follow_up.len()
    }

    /// Queues the opening message of a run that ended before it could record it, so that it is not lost.
    pub(crate) fn requeue_opening(&self) {
        let opening = self.state.lock().queues.opening.take();
        // The asker of a private turn is told that it failed, so that one must not run later.
        if let Some(message) = opening.filter(|_| self.state.lock().turn.is_none()) {
            self.state.lock().queues.steering.push_front(message);
            self.announce_queues();
        }
    }

    fn announce_queues(&self) {
        let (steering, follow_up) = {
            let queues = &self.state.lock().queues;
            (typed(&queues.steering), typed(&queues.follow_up))
        };
        self.emit(Event::QueueUpdate { steering, follow_up });
    }

    pub(crate) fn has_waiting(&self) -> bool {
        let State { queues, turn, .. } = &*self.state.lock();
        queues.opening.is_some() || turn.is_none() && !(queues.steering.is_empty() && queues.follow_up.is_empty())
    }

    /// The queue that is due. Follow-ups are only when the run `would_end`, and there is no steering.
    pub(crate) fn due_queue(&self, would_end: bool) -> Delivery {
        if would_end && self.state.lock().queues.steering.is_empty() { Delivery::FollowUp } else { Delivery::Steer }
    }

    /// Whether all of that queue goes into one request.
    pub(crate) fn delivers_all(&self, delivery: Delivery) -> bool {
        let settings = self.settings();
        QueueMode::All == if delivery == Delivery::Steer { settings.steering_mode() } else { settings.follow_up_mode }
    }

    /// The next message in that queue, after any quiet ones.
    pub(crate) fn take_next(&self, delivery: Delivery) -> Vec<Message> {
        let (quiet, next) = {
            let State { queues, turn, .. } = &mut *self.state.lock();
            // A private turn hears only more messages of the kind that began it.
            let is_due = |message: &Message| turn.as_ref().is_none_or(|turn| turn.admits(message));
            let quiet = if turn.is_some() { VecDeque::new() } else { std::mem::take(&mut queues.quiet) };
            let queue = queues.of(delivery);
            (quiet, queue.iter().position(is_due).and_then(|at| queue.remove(at)))
        };
        if next.is_some() {
            self.announce_queues();
        }
        quiet.into_iter().chain(next).collect()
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
