//! Requests outside the conversation: summaries, and plugins' completions.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use pihost_model::{
    AssistantMessage, Block, Message, Model, Reply, Request, StopReason, ThinkingLevel, Usage, text_of,
};
use pihost_session::Record;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::event::Event;
use crate::text::{head, tail};

const RESULT_BYTES: usize = 2000;
const SYSTEM: &str = "You summarise a coding session so that another agent can carry on from the summary alone. You \
                      never continue the session or answer anything in it.";
const TASK: &str = "Summarise the conversation above in Markdown, under these headings: Goal; Constraints & \
                    Preferences; Progress (Done, In Progress, Blocked); Key Decisions; Next Steps; Critical Context. \
                    Keep paths, names, commands and error messages exact. If it begins with an earlier summary, carry \
                    forward all of that which still holds.";

pub(crate) struct Summarised {
    /// It ends with the lists of files.
    pub text: String,
    pub usage: Usage,
    pub details: Value,
}

impl Agent {
    /// `source` names the purpose, for the events about retries. A summary that is empty or cut short is an error.
    pub(crate) async fn summarise(
        &self,
        messages: &[Arc<Message>],
        focus: Option<&str>,
        source: &'static str,
    ) -> Result<Summarised> {
        let (model, focus) = (self.model(), focus.map(|focus| format!("\n\nAbove all: {focus}")).unwrap_or_default());
        let prompt =
            format!("<conversation>\n{}\n</conversation>\n\n{TASK}{focus}", fit(&transcript(messages), &model));
        let reply = self.ask_aside(&model, self.thinking(), [SYSTEM, &prompt], Some(source)).await?;
        let mut text = text_of(&reply.content);
        ensure!(!text.trim().is_empty(), "the summary was empty");
        let modified = touched(messages, "modified-files", &["edit", "write"]);
        let read = &touched(messages, "read-files", &["read"]) - &modified;
        for (tag, paths) in [("read-files", &read), ("modified-files", &modified)] {
            if !paths.is_empty() {
                text += &format!("\n\n<{tag}>\n{}\n</{tag}>", Vec::from_iter(paths.iter().copied()).join("\n"));
            }
        }
        Ok(Summarised { text, usage: reply.usage, details: json!({"readFiles": read, "modifiedFiles": modified}) })
    }

    /// One question to `model`. A reply that is not whole is an error.
    async fn ask_aside(
        &self,
        model: &Model,
        thinking: ThinkingLevel,
        [system, prompt]: [&str; 2],
        announced_as: Option<&'static str>,
    ) -> Result<AssistantMessage> {
        let (messages, settings) = ([Arc::new(Message::user(vec![Block::text(prompt)]))], self.settings());
        let (thinking, prompt_tokens) = (model.clamp_thinking(thinking), messages[0].estimated_tokens());
        let session_id = &self.session().header().id.clone();
        let thinking_budget = settings.thinking_budgets.get(thinking.name()).copied();
        let request = Request {
            model,
            system,
            messages: &messages,
            tools: &[],
            thinking,
            thinking_budget,
            session_id,
            prompt_tokens,
            long_cache: false,
        };
        let announce = |event| {
            if announced_as.is_some() {
                self.emit(event);
            }
        };
        let mut attempt = 0;
        let outcome = loop {
            let mut ignore = |_, _: &Usage| {};
            let mut reply = Reply::new(model, &mut ignore);
            let Err(error) = self.provider.stream(&request, &mut Default::default(), &mut reply).await else {
                break Ok(reply.finish(None));
            };
            let Some(delay) = self.retry_delay(&error, attempt)? else { break Err(error) };
            attempt += 1;
            let (max_attempts, delay_ms) = (settings.retry.max_retries, delay.as_millis() as u64);
            announce(Event::SummarizationRetryScheduled {
                attempt,
                max_attempts,
                delay_ms,
                error_message: error.message,
            });
            tokio::time::sleep(delay).await;
            announce(Event::SummarizationRetryAttemptStart { source: announced_as.unwrap_or_default() });
        };
        if attempt > 0 {
            announce(Event::SummarizationRetryFinished);
        }
        let reply = outcome?;
        if reply.stop_reason != StopReason::Stop {
            bail!("the model's reply was cut off, or was a tool call");
        }
        Ok(reply)
    }

    /// A completion for the plugin `caller`, whose cost counts toward the session's.
    pub async fn complete(&self, caller: &str, pattern: Option<&str>, system: &str, prompt: &str) -> Result<String> {
        let (model, thinking) = pattern.map_or_else(|| Ok((self.model(), None)), |pattern| self.find_model(pattern))?;
        let AssistantMessage { content, provider, model, usage, .. } =
            self.ask_aside(&model, thinking.unwrap_or(ThinkingLevel::Off), [system, prompt], None).await?;
        self.session().append(Record::Spending { kind: caller.into(), provider, model, usage: Box::new(usage) })?;
        Ok(text_of(&content))
    }
}

pub(crate) fn transcript(messages: &[Arc<Message>]) -> String {
    messages.iter().filter_map(|message| flatten(message)).collect::<Vec<_>>().join("\n\n")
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
        Message::System(_) => return None,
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

/// The paths given to `tools`, and those that earlier summaries list under `tag`.
fn touched<'a>(messages: &'a [Arc<Message>], tag: &str, tools: &[&str]) -> BTreeSet<&'a str> {
    let (open, close, mut paths) = (format!("<{tag}>\n"), format!("\n</{tag}>"), BTreeSet::new());
    for message in messages {
        match &**message {
            Message::Assistant(reply) => {
                let calls = reply.calls().filter(|call| tools.contains(&&*call.name));
                paths.extend(calls.filter_map(|call| call.arguments["path"].as_str()));
            }
            Message::CompactionSummary(earlier) | Message::BranchSummary(earlier) => {
                let listed = earlier.summary.rsplit_once(&open).and_then(|(_, rest)| rest.split_once(&close));
                paths.extend(listed.into_iter().flat_map(|(lines, _)| lines.lines()));
            }
            _ => {}
        }
    }
    paths
}
