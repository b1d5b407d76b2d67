//! The loop: ask the model, run its calls, and go on until there is nothing left to do.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use pihost_model::{
    AssistantMessage, ErrorKind, Message, Model, ModelError, Reply, Request, StopReason, StoredMessage, SystemMessage,
    ToolSpec, Usage, now_ms, text_of,
};
use pihost_session::Record;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::event::{Event, Level, Outcome};
use crate::hooks::Hook;
use crate::input::Claim;

/// A model whose calls keep overrunning the output limit would otherwise be asked again for ever.
const MAX_CUT_OFF_REPLIES: u32 = 3;

const RETRY_CANCELLED: &str = "Retry cancelled";

struct Run<'a> {
    agent: &'a Arc<Agent>,
    cancel: &'a CancellationToken,
    /// The system prompt, if a plugin has rewritten it for this run.
    system: Option<String>,
    /// What has been added since the last `agent_start`. `None` once its `agent_end` has been sent.
    messages: Option<Vec<Arc<Message>>>,
    retries: u32,
    cut_off_replies: u32,
    /// Whether the context has been compacted since the model last answered.
    just_compacted: bool,
}

enum Next {
    /// The model has results to read, or its request is to be made again.
    Continue,
    /// The model has finished, and only a queued message will cause another request.
    Rest,
    Stop(Outcome),
}

impl Agent {
    pub(crate) async fn run(self: Arc<Self>, mut claim: Claim) {
        self.run_claimed(&mut claim).await;
    }

    pub(crate) async fn run_claimed(self: &Arc<Self>, claim: &mut Claim) -> Outcome {
        let cancel = &claim.cancel;
        let mut run = Run {
            agent: self,
            cancel,
            system: None,
            messages: None,
            retries: 0,
            cut_off_replies: 0,
            just_compacted: false,
        };
        run.compact_if_full().await;
        let mut outcome = run.attempts().await;
        while outcome == Outcome::Completed {
            run.compact_if_full().await;
            self.settle_recording().await;
            // What was sent during that compaction is still to be answered.
            if !self.has_waiting() {
                break;
            }
            outcome = run.attempts().await;
        }
        if outcome != Outcome::Completed {
            self.settle_recording().await;
        }
        claim.parked = outcome != Outcome::Completed;
        let aborted = matches!(outcome, Outcome::Aborted | Outcome::Halted(_));
        self.emit(Event::AgentSettled { aborted, outcome: outcome.clone() });
        outcome
    }

    /// How long to wait before trying again, if `error` is worth it and there have been only `retries` so far.
    pub(crate) fn retry_delay(&self, error: &ModelError, retries: u32) -> Result<Option<Duration>> {
        let retry = &self.settings().retry;
        if error.kind != ErrorKind::Transient || !retry.enabled || retries >= retry.max_retries {
            return Ok(None);
        }
        let longest = Duration::from_millis(retry.provider.max_retry_delay_ms);
        if let Some(asked) = error.retry_after.filter(|asked| *asked > longest && !longest.is_zero()) {
            bail!(
                "{error} The server asks for a wait of {} s, which is more than retry.provider.maxRetryDelayMs allows.",
                asked.as_secs()
            );
        }
        let backoff = retry.base_delay_ms.saturating_mul(1 << retries.min(20)).min(retry.max_agent_delay_ms);
        Ok(Some(error.retry_after.unwrap_or(Duration::from_millis(backoff))))
    }
}

impl Run<'_> {
    async fn attempts(&mut self) -> Outcome {
        self.start_attempt();
        let outcome = self.turns().await.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")));
        self.agent.requeue_opening();
        self.end_attempt(false);
        if self.retries > 0 {
            let why = if let Outcome::Failed(error) = &outcome { error.clone() } else { RETRY_CANCELLED.into() };
            self.agent.emit(Event::AutoRetryEnd { success: false, attempt: self.retries, final_error: Some(why) });
        }
        outcome
    }

    async fn turns(&mut self) -> Result<Outcome> {
        let (agent, mut next, mut is_first) = (self.agent, Next::Rest, true);
        loop {
            match next {
                Next::Stop(outcome) => return Ok(outcome),
                _ if self.cancel.is_cancelled() => return Ok(Outcome::Aborted),
                Next::Rest if !agent.has_waiting() => return Ok(Outcome::Completed),
                _ => {}
            }
            if !is_first {
                self.compact_if_full().await;
            }
            agent.emit(Event::TurnStart);
            self.deliver(matches!(next, Next::Rest), std::mem::take(&mut is_first)).await?;
            next = if self.cancel.is_cancelled() { Next::Stop(Outcome::Aborted) } else { self.turn().await? };
        }
    }

    /// Records the messages that are due, after whatever has changed in the system prompt.
    async fn deliver(&mut self, would_end: bool, is_first: bool) -> Result<()> {
        let (agent, opening) = (self.agent, self.agent.state.lock().queues.opening.take());
        let (queue, has_opening) = (agent.due_queue(would_end && opening.is_none()), opening.is_some());
        let mut due = opening.map_or_else(|| agent.take_next(queue), |opening| vec![opening]);
        let prepared = self.cancel.run_until_cancelled(async {
            agent.hooks().ready().await;
            if is_first && agent.is_intercepted(Hook::SystemPrompt) {
                let prompt = due.last().map(|message| text_of(message.content())).unwrap_or_default();
                self.system = agent.hooks().rewrite(Hook::SystemPrompt, &prompt, &agent.system_prompt()).await;
            }
        });
        prepared.await;
        due.splice(..0, if due.is_empty() { None } else { self.system_patch() });
        // Steering that was queued before the run began goes with its first request.
        let mut wants_more = has_opening;
        while !due.is_empty() {
            due.drain(..).try_for_each(|message| self.record(message).map(drop))?;
            if std::mem::take(&mut wants_more) || agent.delivers_all(queue) {
                due = agent.take_next(queue);
            }
        }
        Ok(())
    }

    async fn compact_if_full(&mut self) {
        if !self.just_compacted && !self.cancel.is_cancelled() && self.agent.is_nearly_full() {
            self.just_compacted = true;
            // A failure has been shown, and the next request may still fit.
            let _ = self.agent.compact_claimed("threshold", None, self.cancel).await;
        }
    }

    /// What has changed in the prompt and the tools since the session last recorded them.
    fn system_patch(&self) -> Option<Message> {
        let sections =
            self.system.clone().map_or_else(|| self.agent.prompt_sections(), |whole| vec![("preamble", whole)]);
        let wanted = SystemMessage {
            sections: sections.into_iter().map(|(name, text)| (name.into(), text.into())).collect(),
            tools_added: self.agent.active_tools().iter().map(|tool| json!(tool.spec)).collect(),
            timestamp: now_ms(),
            ..SystemMessage::default()
        };
        self.agent.session().system().patch_to(wanted).map(Message::System)
    }

    fn start_attempt(&mut self) {
        self.messages = Some(Vec::new());
        self.agent.emit(Event::AgentStart);
    }

    fn end_attempt(&mut self, will_retry: bool) {
        if let Some(messages) = self.messages.take() {
            self.agent.emit(Event::AgentEnd { messages, will_retry });
        }
    }

    /// Keeping them all costs memory in a long run, so it is done only for a front end that has asked.
    fn remember(&mut self, added: &[Arc<Message>]) {
        if let Some(messages) = self.messages.as_mut().filter(|_| self.agent.state.lock().lists_run_messages) {
            messages.extend_from_slice(added);
        }
    }

    /// Takes the failed reply at the leaf out of the context, for any program that reads the session.
    fn hide_failure(&self) -> Result<()> {
        let entry: Value = {
            let mut session = self.agent.session();
            let target = session.branch().rfind(|entry| entry.message().is_some()).map(|entry| entry.id.clone());
            session.append(Record::ContextEdit { target: target.unwrap_or_default(), content: None })?;
            session.json(&session.entries()[session.entries().len() - 1])?
        };
        self.agent.emit(Event::EntryAppended { entry });
        Ok(())
    }

    fn record(&mut self, message: Message) -> Result<Arc<Message>> {
        let message = self.agent.record(message)?;
        self.remember(std::slice::from_ref(&message));
        Ok(message)
    }

    async fn turn(&mut self) -> Result<Next> {
        let Some(slot) = self.cancel.run_until_cancelled(self.agent.admit()).await.transpose()? else {
            return Ok(Next::Stop(Outcome::Aborted));
        };
        let (mut reply, error) = self.request().await;
        drop(slot);
        reply.thinking_level = Some(self.agent.thinking().name().into());
        let message = self.record(Message::Assistant(reply))?;
        let Message::Assistant(reply) = &*message else { unreachable!("it was just made from a reply") };
        if reply.failed() {
            self.agent.emit(Event::TurnEnd { message, tool_results: Vec::new() });
            return match error {
                Some(error) => self.recover(error).await,
                None => Ok(Next::Stop(Outcome::Aborted)),
            };
        }
        self.just_compacted = false;
        if self.retries > 0 {
            self.agent.emit(Event::AutoRetryEnd {
                success: true,
                attempt: std::mem::take(&mut self.retries),
                final_error: None,
            });
        }

        let batch = self.agent.run_calls(reply, self.cancel).await?;
        let was_cut_off = reply.stop_reason == StopReason::Length;
        self.cut_off_replies = if was_cut_off { self.cut_off_replies + 1 } else { 0 };
        self.remember(&batch.results);
        let had_calls = !batch.results.is_empty();
        self.agent.emit(Event::TurnEnd { message, tool_results: batch.results });
        Ok(match batch.halted {
            Some(reason) => Next::Stop(Outcome::Halted(reason)),
            None if self.cut_off_replies >= MAX_CUT_OFF_REPLIES => {
                bail!(
                    "{MAX_CUT_OFF_REPLIES} replies in a row were cut off at the model's output limit. Raise its \
                     maxTokens, or ask for less at once."
                )
            }
            None if had_calls && !batch.terminate => Next::Continue,
            None => Next::Rest,
        })
    }

    /// One attempt. An aborted one has no error.
    async fn request(&self) -> (AssistantMessage, Option<ModelError>) {
        let agent = self.agent;
        let (mut model, system) = (agent.model(), self.system.clone().unwrap_or_else(|| agent.system_prompt()));
        let (settings, thinking) = (agent.settings(), agent.thinking());
        if settings.images.block_images {
            model = Arc::new(Model { input: vec!["text".into()], ..Model::clone(&model) });
        }
        let tools: Vec<ToolSpec> = agent.active_tools().iter().map(|tool| tool.spec.clone()).collect();
        let (session_id, prompt_tokens) = {
            let session = agent.session();
            (session.header().id.clone(), session.context_tokens())
        };
        let mut report = |delta, usage: &Usage| {
            agent.emit(Event::MessageUpdate { usage: usage.clone(), assistant_message_event: delta })
        };
        let mut reply = Reply::new(&model, &mut report);
        agent.emit(Event::MessageStart { message: Message::Assistant(reply.message().clone()).into() });

        let streaming = async {
            let messages = self.context().await;
            let long_cache = std::env::var("PI_CACHE_RETENTION").is_ok_and(|tier| tier == "long");
            let (model, system, messages, tools, session_id) = (&model, &system, &messages, &tools, &session_id);
            let request = Request {
                model,
                system,
                messages,
                tools,
                thinking,
                thinking_budget: settings.thinking_budgets.get(thinking.name()).copied(),
                session_id,
                prompt_tokens,
                long_cache,
            };
            agent.provider.stream(&request, &mut *agent.request_buffer.lock().await, &mut reply).await
        };
        match self.cancel.run_until_cancelled(streaming).await {
            Some(Ok(())) => (reply.finish(None), None),
            Some(Err(error)) => (reply.finish(Some((StopReason::Error, error.message.clone()))), Some(error)),
            None => (reply.finish(Some((StopReason::Aborted, "Request was aborted".into()))), None),
        }
    }

    async fn context(&self) -> Arc<Vec<Arc<Message>>> {
        let (hooks, messages) = (self.agent.hooks(), self.agent.session().shared_context());
        if !self.agent.is_intercepted(Hook::Context) {
            return messages;
        }
        let Some(rewritten) = hooks.rewrite(Hook::Context, "", &json!(*messages).to_string()).await else {
            return messages;
        };
        match serde_json::from_str::<Vec<StoredMessage>>(&rewritten) {
            Ok(stored) => Arc::new(stored.into_iter().filter_map(StoredMessage::into_message).map(Arc::new).collect()),
            Err(error) => {
                self.agent.notify(
                    Level::Error,
                    format!(
                        "A plugin rewrote the context as something that is not a list of messages ({error}), so it \
                         was left as it was."
                    ),
                );
                messages
            }
        }
    }

    async fn recover(&mut self, error: ModelError) -> Result<Next> {
        let (agent, settings) = (self.agent, self.agent.settings());
        if error.kind == ErrorKind::Overflow && settings.compaction.enabled && !self.just_compacted {
            self.just_compacted = true;
            self.end_attempt(false);
            self.hide_failure()?;
            let compacted = agent.compact_claimed("overflow", None, self.cancel).await;
            if compacted.is_ok() {
                self.start_attempt();
            }
            if let Some(why) = compacted.err().filter(|_| !self.cancel.is_cancelled()) {
                bail!(
                    "{error} (compacting did not help: {why:#}). Start a new session, or use a model with a larger window."
                );
            }
            return Ok(Next::Continue);
        }
        let Some(delay) = agent.retry_delay(&error, self.retries)? else { return Err(error.into()) };
        self.retries += 1;
        self.end_attempt(true);
        agent.emit(Event::AutoRetryStart {
            attempt: self.retries,
            max_attempts: settings.retry.max_retries,
            delay_ms: delay.as_millis() as u64,
            error_message: error.message,
        });
        self.hide_failure()?;
        agent.state.lock().awaits_retry = true;
        self.cancel.run_until_cancelled(tokio::time::sleep(delay)).await;
        ensure!(std::mem::take(&mut agent.state.lock().awaits_retry), RETRY_CANCELLED);
        if !self.cancel.is_cancelled() {
            self.start_attempt();
        }
        Ok(Next::Continue)
    }
}
