//! Replaces the older part of a conversation with a summary.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use pihost_model::{Message, Summary, now_ms};
use pihost_session::Record;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::event::Event;
use crate::hooks::Hook;
use crate::summary::{Summarised, transcript};

impl Agent {
    pub(crate) fn is_nearly_full(&self) -> bool {
        let (settings, model) = (self.settings(), self.model());
        let room = model.context_window.saturating_sub(settings.compaction.tokens_for(&model).0);
        let is_full = settings.compaction.enabled && self.session().context_tokens() > room;
        is_full && self.split_context().is_some()
    }

    /// Compacts once the agent is idle. The outcome is an event too.
    pub async fn compact(self: &Arc<Self>, instructions: Option<&str>) -> Result<Value> {
        let claim = self.claim().await;
        self.compact_claimed("manual", instructions, &claim.cancel).await
    }

    pub(crate) async fn compact_claimed(
        &self,
        reason: &'static str,
        instructions: Option<&str>,
        cancel: &CancellationToken,
    ) -> Result<Value> {
        self.state.lock().is_compacting = true;
        self.emit(Event::CompactionStart { reason });
        let outcome = cancel.run_until_cancelled(self.replace_older(instructions)).await;
        let aborted = outcome.is_none();
        let outcome = outcome.context("it was aborted").flatten();
        self.state.lock().is_compacting = false;
        self.emit(Event::CompactionEnd {
            reason,
            result: outcome.as_ref().ok().cloned(),
            aborted,
            will_retry: reason == "overflow" && outcome.is_ok(),
            error_message: outcome.as_ref().err().filter(|_| !aborted).map(|error| format!("{error:#}")),
        });
        outcome
    }

    /// The messages to summarise, and the id of the first entry to keep. A call is never parted from its result.
    fn split_context(&self) -> Option<(Vec<Arc<Message>>, String)> {
        let keep = self.settings().compaction.tokens_for(&self.model()).1;
        let session = self.session();
        let entries = session.context_entries(false);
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

    async fn replace_older(&self, instructions: Option<&str>) -> Result<Value> {
        let (older, first_kept) = self.split_context().context("there is nothing old enough to compact")?;
        let by_plugin = match self.is_intercepted(Hook::Compaction) {
            true => self.hooks().rewrite(Hook::Compaction, instructions.unwrap_or_default(), &transcript(&older)).await,
            false => None,
        };
        let from_hook = by_plugin.is_some();
        let Summarised { text, usage, details } = match by_plugin {
            Some(text) => Summarised { text, usage: Default::default(), details: json!({}) },
            None => self.summarise(&older, instructions, "compaction").await?,
        };
        ensure!(!text.trim().is_empty(), "the summary was empty");

        let mut session = self.session();
        let before = session.context_tokens();
        let mut result = json!({"summary": text, "firstKeptEntryId": first_kept, "tokensBefore": before, "usage": usage, "details": details});
        let system = Some(session.system()).filter(|system| !system.sections.is_empty()).cloned().map(Message::System);
        let summary = Summary { summary: text, from_id: None, tokens_before: Some(before), timestamp: now_ms() };
        session.append_with(
            Record::Compaction {
                summary: Message::CompactionSummary(summary).into(),
                first_kept,
                usage: Some(usage.into()),
            },
            &json!({"details": details, "fromHook": from_hook, "systemMessage": system}),
        )?;
        result["estimatedTokensAfter"] = session.context_tokens().into();
        Ok(result)
    }
}
