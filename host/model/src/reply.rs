//! An assistant message while it streams in.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::message::{AssistantMessage, Block, StopReason, ToolCall, now_ms};
use crate::model::Model;
use crate::usage::Usage;

/// One step of a streaming reply: Pi's `assistantMessageEvent`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Delta {
    TextStart { content_index: usize },
    TextDelta { content_index: usize, delta: String },
    TextEnd { content_index: usize, content: String },
    ThinkingStart { content_index: usize },
    ThinkingDelta { content_index: usize, delta: String },
    ThinkingEnd { content_index: usize, content: String },
    ToolcallStart { content_index: usize, id: String, tool_name: String },
    ToolcallDelta { content_index: usize, delta: String },
    ToolcallEnd { content_index: usize, tool_call: Block },
}

/// Owned by the caller, so that what had arrived is still there after a failure or an abort.
pub struct Reply<'a> {
    pub(crate) message: AssistantMessage,
    /// What the server says that it billed, which beats our own sum.
    pub(crate) billed: Option<f64>,
    pub(crate) price_factor: f64,
    model: &'a Model,
    /// The unfinished blocks by index, with the JSON text so far of those that are calls.
    open: BTreeMap<usize, String>,
    /// Chat Completions does not say where a block ends, so there the ends are reported last, as Pi reports them.
    late_ends: Option<BTreeMap<usize, Delta>>,
    report: &'a mut (dyn FnMut(Delta, &Usage) + Send),
}

impl<'a> Reply<'a> {
    pub fn new(model: &'a Model, report: &'a mut (dyn FnMut(Delta, &Usage) + Send)) -> Self {
        let message = AssistantMessage {
            api: model.api.clone(),
            provider: model.provider.clone(),
            model: model.id.clone(),
            timestamp: now_ms(),
            ..AssistantMessage::default()
        };
        Self {
            message,
            billed: None,
            price_factor: 1.0,
            model,
            open: BTreeMap::new(),
            late_ends: (model.api == "openai-completions").then(BTreeMap::new),
            report,
        }
    }

    pub fn message(&self) -> &AssistantMessage {
        &self.message
    }

    /// The finished message. `failure` is how it was cut short, if it was.
    pub fn finish(mut self, failure: Option<(StopReason, String)>) -> AssistantMessage {
        self.close_all();
        let message = &mut self.message;
        message.duration_ms = Some(now_ms().saturating_sub(message.timestamp));
        message.usage.price(&self.model.cost, self.price_factor);
        message.usage.cost.total = self.billed.unwrap_or(message.usage.cost.total);
        if let Some((reason, error)) = failure {
            (message.stop_reason, message.error_message) = (reason, Some(error));
        } else if message.stop_reason != StopReason::Length {
            let has_calls = message.calls().next().is_some();
            message.stop_reason = if has_calls { StopReason::ToolUse } else { StopReason::Stop };
        }
        self.message
    }

    fn open(&mut self, block: Block, start: Delta) -> usize {
        let index = self.message.content.len();
        self.message.content.push(block);
        self.open.insert(index, String::new());
        (self.report)(start, &self.message.usage);
        index
    }

    pub(crate) fn open_text(&mut self) -> usize {
        self.open(Block::text(""), Delta::TextStart { content_index: self.message.content.len() })
    }

    pub(crate) fn open_thinking(&mut self) -> usize {
        let block = Block::Thinking { thinking: String::new(), signature: None, redacted: false };
        self.open(block, Delta::ThinkingStart { content_index: self.message.content.len() })
    }

    /// A call that comes with no id, or with one that this reply has used, is given its own.
    pub(crate) fn open_call(&mut self, id: &str, name: &str) -> usize {
        let usable = !id.is_empty() && self.message.calls().all(|call| call.id != id);
        let id = if usable { id.to_owned() } else { format!("call_{}", uuid::Uuid::now_v7().simple()) };
        let content_index = self.message.content.len();
        let start = Delta::ToolcallStart { content_index, id: id.clone(), tool_name: name.into() };
        self.open(
            Block::ToolCall(ToolCall { id, name: name.into(), arguments: json!({}), ..ToolCall::default() }),
            start,
        )
    }

    /// The text block being written, for the APIs that do not mark where blocks start.
    pub(crate) fn current_text(&mut self) -> usize {
        self.last_open(|block| matches!(block, Block::Text { .. })).unwrap_or_else(|| self.open_text())
    }

    pub(crate) fn current_thinking(&mut self) -> usize {
        self.last_open(|block| matches!(block, Block::Thinking { .. })).unwrap_or_else(|| self.open_thinking())
    }

    fn last_open(&mut self, wanted: fn(&Block) -> bool) -> Option<usize> {
        let index =
            self.open.keys().copied().rfind(|&index| !matches!(self.message.content[index], Block::ToolCall(_)))?;
        if wanted(&self.message.content[index]) {
            return Some(index);
        }
        self.close(index);
        None
    }

    /// Ends the text or thinking being written, but no call: fragments of several may alternate.
    pub(crate) fn close_prose(&mut self) {
        self.last_open(|_| false);
    }

    pub(crate) fn append(&mut self, content_index: usize, piece: &str) {
        let Some(arguments) = self.open.get_mut(&content_index).filter(|_| !piece.is_empty()) else { return };
        let delta = piece.to_owned();
        let (target, event) = match &mut self.message.content[content_index] {
            Block::Text { text, .. } => (text, Delta::TextDelta { content_index, delta }),
            Block::Thinking { thinking, .. } => (thinking, Delta::ThinkingDelta { content_index, delta }),
            _ => (arguments, Delta::ToolcallDelta { content_index, delta }),
        };
        target.push_str(piece);
        (self.report)(event, &self.message.usage);
    }

    /// Replaces what has streamed with the server's final version, reporting only what is new.
    pub(crate) fn settle(&mut self, index: usize, whole: &str) {
        let Some(arguments) = self.open.get_mut(&index) else { return };
        let so_far = match &mut self.message.content[index] {
            Block::Text { text, .. } | Block::Thinking { thinking: text, .. } => text,
            _ => arguments,
        };
        match whole.strip_prefix(so_far.as_str()) {
            Some(rest) => self.append(index, rest),
            None => whole.clone_into(so_far),
        }
    }

    pub(crate) fn signature(&mut self, index: usize) -> &mut Option<String> {
        match &mut self.message.content[index] {
            Block::Text { signature, .. } | Block::Thinking { signature, .. } => signature,
            Block::ToolCall(call) => &mut call.signature,
            Block::Image { .. } => unreachable!("a reply opens no image blocks"),
        }
    }

    pub(crate) fn call(&mut self, index: usize) -> Option<&mut ToolCall> {
        match &mut self.message.content[index] {
            Block::ToolCall(call) => Some(call),
            _ => None,
        }
    }

    pub(crate) fn close(&mut self, content_index: usize) {
        let Some(arguments) = self.open.remove(&content_index) else { return };
        let end = match &mut self.message.content[content_index] {
            Block::Text { text, .. } => Delta::TextEnd { content_index, content: text.clone() },
            Block::Thinking { thinking, .. } => Delta::ThinkingEnd { content_index, content: thinking.clone() },
            Block::ToolCall(call) => {
                match serde_json::from_str::<Value>(&arguments) {
                    Ok(object @ Value::Object(_)) => call.arguments = object,
                    Ok(Value::Null) => {}
                    Ok(_) => call.fault = Some("its arguments are not a JSON object".into()),
                    Err(_) if arguments.trim().is_empty() => {}
                    Err(error) => call.fault = Some(format!("its arguments are not valid JSON ({error})")),
                }
                Delta::ToolcallEnd { content_index, tool_call: Block::ToolCall(call.clone()) }
            }
            Block::Image { .. } => return,
        };
        match &mut self.late_ends {
            Some(ends) => _ = ends.insert(content_index, end),
            None => (self.report)(end, &self.message.usage),
        }
    }

    fn close_all(&mut self) {
        while let Some((&index, _)) = self.open.first_key_value() {
            self.close(index);
        }
        self.late_ends.take().into_iter().flatten().for_each(|(_, end)| (self.report)(end, &self.message.usage));
    }
}
