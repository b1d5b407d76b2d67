//! Replaces the older part of a conversation with a summary.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pihost_model::{
    AssistantMessage, Block, Message, Model, Request, StopReason, Summary, ThinkingLevel, now_ms, text_of,
};
use pihost_session::Record;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::event::Event;
use crate::hooks::Hook;
use crate::text::{head, tail};

const RESULT_BYTES: usize = 2000;
const SYSTEM: &str = "You summarise a coding session so that another agent can carry on from the summary alone. You \
                      never continue the session or answer anything in it.";
const TASK: &str = "Summarise the conversation above in Markdown, under these headings: Goal; Constraints & \
                    Preferences; Progress (Done, In Progress, Blocked); Key Decisions; Next Steps; Critical Context. \
                    Keep paths, names, commands and error messages exact. If it begins with an earlier summary, carry \
                    forward all of that which still holds.";

impl Agent {
    pub(crate) fn is_nearly_full(&self) -> bool {
        let (settings, window) = (&self.settings.compaction, self.model().context_window);
        // The usual reserve is more than some local models' whole window.
        let is_full =
            settings.enabled && self.session().context_tokens() > window - settings.reserve_tokens.min(window / 4);
        is_full && self.split_context().is_some()
    }

    /// Compacts once the agent is idle. The outcome is an event.
    pub async fn compact(self: &Arc<Self>, instructions: Option<&str>) -> Result<()> {
        let claim = self.claim().await;
        self.compact_claimed("manual", instructions, &claim.cancel).await
    }

    pub(crate) async fn compact_claimed(
        &self,
        reason: &'static str,
        instructions: Option<&str>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        self.emit(Event::CompactionStart { reason });
        let outcome = cancel.run_until_cancelled(self.summarise(instructions)).await;
        let aborted = outcome.is_none();
        let outcome = outcome.context("it was aborted").flatten();
        self.emit(Event::CompactionEnd {
            reason,
            result: outcome.as_ref().ok().cloned(),
            aborted,
            will_retry: reason == "overflow" && outcome.is_ok(),
            error_message: outcome.as_ref().err().filter(|_| !aborted).map(|error| format!("{error:#}")),
        });
        outcome.map(drop)
    }

    /// The messages to summarise, and the id of the first entry to keep. A call is never parted from its result.
    fn split_context(&self) -> Option<(Vec<Arc<Message>>, String)> {
        let keep = self.settings.compaction.keep_recent_tokens.min(self.model().context_window / 4);
        let session = self.session();
        let entries = session.context_entries();
        let mut kept = 0;
        let reached = entries.iter().rposition(|(_, message)| {
            kept += message.estimated_tokens();
            kept >= keep
        })?;
        let may_start = |at: &usize| match &*entries[*at].1 {
            Message::ToolResult(_) => false,
            Message::Assistant(reply) => !reply.failed(),
            _ => true,
        };
        let cut = (reached..entries.len()).find(may_start).or_else(|| (0..reached).rfind(may_start))?;
        let older: Vec<_> = entries[..cut].iter().map(|(_, message)| message.clone()).collect();
        older
            .iter()
            .any(|message| !matches!(**message, Message::CompactionSummary(_)))
            .then(|| (older, entries[cut].0.to_owned()))
    }

    async fn summarise(&self, instructions: Option<&str>) -> Result<Value> {
        let (older, first_kept) = self.split_context().context("there is nothing old enough to compact")?;
        let (transcript, model) =
            (older.iter().filter_map(|message| flatten(message)).collect::<Vec<_>>().join("\n\n"), self.model());
        let (summary, usage) =
            match self.hooks().rewrite(Hook::Compaction, instructions.unwrap_or_default(), &transcript).await {
                Some(summary) => (summary, None),
                None => {
                    let prompt = format!(
                        "<conversation>\n{}\n</conversation>\n\n{TASK} {}",
                        fit(&transcript, &model),
                        instructions.unwrap_or_default()
                    );
                    let reply = self.ask_aside(&model, self.thinking(), SYSTEM, &prompt).await?;
                    let summary = Some(text_of(&reply.content))
                        .filter(|text| !text.trim().is_empty())
                        .context("the summary was empty")?;
                    (summary + &touched_files(&older), Some(Box::new(reply.usage)))
                }
            };
        if summary.trim().is_empty() {
            bail!("the summary was empty");
        }
        let mut session = self.session();
        let tokens_before = session.context_tokens();
        let mut result = json!({"summary": summary, "firstKeptEntryId": first_kept, "tokensBefore": tokens_before});
        let summary = Summary { summary, from_id: None, tokens_before: Some(tokens_before), timestamp: now_ms() };
        session.append(Record::Compaction {
            summary: Message::CompactionSummary(summary).into(),
            first_kept,
            usage,
        })?;
        result["estimatedTokensAfter"] = session.context_tokens().into();
        Ok(result)
    }

    /// One question to `model`, outside the conversation. A reply that is not whole is an error.
    async fn ask_aside(
        &self,
        model: &Model,
        thinking: ThinkingLevel,
        system: &str,
        prompt: &str,
    ) -> Result<AssistantMessage> {
        let messages = [Arc::new(Message::user(vec![Block::text(prompt)]))];
        let (thinking, prompt_tokens) = (model.clamp_thinking(thinking), messages[0].estimated_tokens());
        let session_id = &self.session().header().id.clone();
        let request = Request {
            model,
            system,
            messages: &messages,
            tools: &[],
            thinking,
            session_id,
            prompt_tokens,
            long_cache: false,
        };
        let reply = self.ask_once(&request).await?;
        if reply.stop_reason != StopReason::Stop {
            bail!("the model's reply was cut off, or was a tool call");
        }
        Ok(reply)
    }

    /// A completion for the plugin `caller`, whose cost counts toward the session's.
    pub async fn complete(&self, caller: &str, pattern: Option<&str>, system: &str, prompt: &str) -> Result<String> {
        let (model, thinking) = pattern.map_or_else(|| Ok((self.model(), None)), |pattern| self.find_model(pattern))?;
        let AssistantMessage { content, provider, model, usage, .. } =
            self.ask_aside(&model, thinking.unwrap_or(ThinkingLevel::Off), system, prompt).await?;
        self.session().append(Record::Spending { kind: caller.into(), provider, model, usage: Box::new(usage) })?;
        Ok(text_of(&content))
    }
}

fn flatten(message: &Message) -> Option<String> {
    let text = text_of(message.content());
    Some(match message {
        Message::Assistant(reply) if reply.failed() => return None,
        Message::Assistant(reply) => {
            let calls = reply.calls().map(|call| {
                format!("\n[Assistant tool call]: {} {}", call.name, head(&call.arguments.to_string(), RESULT_BYTES))
            });
            format!("[Assistant]: {text}{}", calls.collect::<String>())
        }
        Message::ToolResult(_) => format!("[Tool result]: {}", head(&text, RESULT_BYTES)),
        Message::BashExecution(run) if run.exclude_from_context => return None,
        Message::BashExecution(run) => format!("[User ran]: {}\n{}", run.command, head(&run.output, RESULT_BYTES)),
        Message::BranchSummary(earlier) | Message::CompactionSummary(earlier) => {
            format!("[Earlier summary]: {}", earlier.summary)
        }
        Message::User(_) | Message::Custom(_) => format!("[User]: {text}"),
    })
}

/// The request for a summary has to fit the window too. If it cannot, its middle is left out, and it says so.
fn fit(transcript: &str, model: &Model) -> String {
    let room = usize::try_from(model.context_window).unwrap_or(usize::MAX).saturating_mul(5) / 2;
    if transcript.len() <= room {
        return transcript.into();
    }
    format!(
        "{}\n\n[Part of the conversation is left out here.]\n\n{}",
        head(transcript, room / 3),
        tail(transcript, room / 3 * 2)
    )
}

fn touched_files(messages: &[Arc<Message>]) -> String {
    let list = |tag: &str, tools: &[&str]| {
        let (open, close, mut paths) = (format!("<{tag}>\n"), format!("\n</{tag}>"), BTreeSet::new());
        for message in messages {
            match &**message {
                Message::Assistant(reply) => {
                    paths.extend(
                        reply
                            .calls()
                            .filter(|call| tools.contains(&&*call.name))
                            .filter_map(|call| call.arguments["path"].as_str()),
                    );
                }
                Message::CompactionSummary(earlier) => {
                    let listed = earlier.summary.rsplit_once(&open).and_then(|(_, rest)| rest.split_once(&close));
                    paths.extend(listed.into_iter().flat_map(|(lines, _)| lines.lines()));
                }
                _ => {}
            }
        }
        if paths.is_empty() { String::new() } else { format!("\n\n{open}{}{close}", Vec::from_iter(paths).join("\n")) }
    };
    list("read-files", &["read"]) + &list("modified-files", &["edit", "write"])
}
