//! The loop: ask the model, run its calls, and go on until there is nothing left to do.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use pihost_model::{
    AssistantMessage, ErrorKind, Message, ModelError, Reply, Request, StopReason, StoredMessage, ToolSpec, Usage,
    text_of,
};
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::event::{Event, Level, Outcome};
use crate::hooks::Hook;
use crate::input::Claim;

/// A model whose calls keep overrunning the output limit would otherwise be asked again for ever.
const MAX_CUT_OFF_REPLIES: u32 = 3;

struct Run<'a> {
    agent: &'a Arc<Agent>,
    cancel: &'a CancellationToken,
    /// The system prompt, if a plugin has rewritten it for this run.
    system: Option<String>,
    /// What has been added since the last `agent_start`.
    messages: Vec<Arc<Message>>,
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
        let cancel = &claim.cancel;
        let mut run = Run {
            agent: &self,
            cancel,
            system: None,
            messages: Vec::new(),
            retries: 0,
            cut_off_replies: 0,
            just_compacted: false,
        };
        self.emit(Event::AgentStart);
        let outcome = run.turns().await.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")));
        self.emit(Event::AgentEnd { messages: std::mem::take(&mut run.messages), will_retry: false });
        if run.retries > 0 {
            let final_error =
                if let Outcome::Failed(error) = &outcome { error.clone() } else { "Retry cancelled".into() };
            self.emit(Event::AutoRetryEnd { success: false, attempt: run.retries, final_error: Some(final_error) });
        }
        claim.parked = outcome != Outcome::Completed;
        self.emit(Event::AgentSettled { aborted: matches!(outcome, Outcome::Aborted | Outcome::Halted(_)), outcome });
    }

    /// Makes one request outside the conversation, and gives the reply.
    pub(crate) async fn ask_once(&self, request: &Request<'_>) -> Result<AssistantMessage> {
        let mut ignore = |_, _: &Usage| {};
        let mut reply = Reply::new(request.model, &mut ignore);
        self.provider.stream(request, &mut Default::default(), &mut reply).await?;
        Ok(reply.finish(None))
    }
}

impl Run<'_> {
    async fn turns(&mut self) -> Result<Outcome> {
        let (agent, mut next, mut is_first) = (self.agent, Next::Rest, true);
        loop {
            match next {
                Next::Stop(outcome) => return Ok(outcome),
                _ if self.cancel.is_cancelled() => return Ok(Outcome::Aborted),
                Next::Rest if !agent.has_waiting() => return Ok(Outcome::Completed),
                _ => {}
            }
            agent.emit(Event::TurnStart);
            let due = agent.take_due(matches!(next, Next::Rest), !is_first);
            let prompt = due.last().map(|message| text_of(message.content()));
            for message in due {
                self.record(message)?;
            }
            let prepared = self.cancel.run_until_cancelled(async {
                agent.hooks().ready().await;
                if is_first && agent.hooks().intercepts(Hook::SystemPrompt) {
                    let prompt = prompt.unwrap_or_default();
                    self.system = agent.hooks().rewrite(Hook::SystemPrompt, &prompt, &agent.system_prompt()).await;
                }
            });
            prepared.await;
            is_first = false;
            if !self.just_compacted && agent.is_nearly_full() {
                self.just_compacted = true;
                // A failure has been shown, and the request may still fit.
                let _ = agent.compact_claimed("threshold", None, self.cancel).await;
            }
            next = self.turn().await?;
        }
    }

    fn record(&mut self, message: Message) -> Result<Arc<Message>> {
        let message = self.agent.record(message)?;
        self.messages.push(message.clone());
        Ok(message)
    }

    async fn turn(&mut self) -> Result<Next> {
        let (reply, error) = self.request().await;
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
        self.messages.extend(batch.results.iter().cloned());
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
        let (model, system) = (agent.model(), self.system.clone().unwrap_or_else(|| agent.system_prompt()));
        let tools: Vec<ToolSpec> = agent.offers().active_tools().iter().map(|tool| tool.spec.clone()).collect();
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
                thinking: agent.thinking(),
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

    async fn context(&self) -> Vec<Arc<Message>> {
        let (hooks, messages) = (self.agent.hooks(), self.agent.session().context().to_vec());
        if !hooks.intercepts(Hook::Context) {
            return messages;
        }
        let Some(rewritten) = hooks.rewrite(Hook::Context, "", &serde_json::json!(messages).to_string()).await else {
            return messages;
        };
        match serde_json::from_str::<Vec<StoredMessage>>(&rewritten) {
            Ok(stored) => stored.into_iter().filter_map(StoredMessage::into_message).map(Arc::new).collect(),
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
        let (agent, retry) = (self.agent, &self.agent.settings.retry);
        match error.kind {
            ErrorKind::Overflow if agent.settings.compaction.enabled && !self.just_compacted => {
                self.just_compacted = true;
                if let Err(why) = agent.compact_claimed("overflow", None, self.cancel).await {
                    bail!(
                        "{error} (compacting did not help: {why:#}). Start a new session, or use a model with a \
                         larger window."
                    );
                }
            }
            ErrorKind::Transient if retry.enabled && self.retries < retry.max_retries => {
                let longest = Duration::from_millis(retry.provider.max_retry_delay_ms);
                if let Some(asked) = error.retry_after.filter(|asked| *asked > longest && !longest.is_zero()) {
                    bail!(
                        "{error} The server asks for a wait of {} s, which is more than \
                         retry.provider.maxRetryDelayMs allows.",
                        asked.as_secs()
                    );
                }
                let backoff =
                    retry.base_delay_ms.saturating_mul(1 << self.retries.min(20)).min(retry.max_agent_delay_ms);
                let delay = error.retry_after.unwrap_or(Duration::from_millis(backoff));
                self.retries += 1;
                agent.emit(Event::AgentEnd { messages: std::mem::take(&mut self.messages), will_retry: true });
                agent.emit(Event::AutoRetryStart {
                    attempt: self.retries,
                    max_attempts: retry.max_retries,
                    delay_ms: delay.as_millis() as u64,
                    error_message: error.message,
                });
                self.cancel.run_until_cancelled(tokio::time::sleep(delay)).await;
                agent.emit(Event::AgentStart);
            }
            _ => return Err(error.into()),
        }
        Ok(Next::Continue)
    }
}
