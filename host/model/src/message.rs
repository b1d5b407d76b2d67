//! The provider-neutral conversation, in the shape that Pi stores and streams.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::system::SystemMessage;
use crate::usage::Usage;

/// An image counts as this many characters when sizes are estimated.
const IMAGE_CHARS: usize = 4800;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Block {
    Text {
        text: String,
        #[serde(rename = "textSignature", skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
    },
    Image {
        /// Base64.
        data: String,
        mime_type: String,
    },
    Thinking {
        thinking: String,
        #[serde(rename = "thinkingSignature", skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        redacted: bool,
    },
    ToolCall(ToolCall),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    #[serde(rename = "thoughtSignature", skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// Why the arguments that the model sent could not be read. Such a call is never run.
    #[serde(skip)]
    pub fault: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "role", rename_all = "camelCase")]
pub enum Message {
    User(UserMessage),
    Assistant(AssistantMessage),
    ToolResult(ToolResultMessage),
    BashExecution(BashExecution),
    Custom(CustomMessage),
    BranchSummary(Summary),
    CompactionSummary(Summary),
    /// A record for the session and its readers. A request carries the current prompt instead.
    System(SystemMessage),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UserMessage {
    pub content: Vec<Block>,
    pub timestamp: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AssistantMessage {
    pub content: Vec<Block>,
    pub api: String,
    pub provider: String,
    pub model: String,
    pub usage: Usage,
    pub stop_reason: StopReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_stop_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_level: Option<String>,
    pub timestamp: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopReason {
    /// Still streaming; never stored.
    #[default]
    Pending,
    Length,
    ToolUse,
    Aborted,
    Deferred,
    Error,
    #[serde(other)]
    Stop,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResultMessage {
    pub tool_call_id: String,
    pub tool_name: String,
    pub content: Vec<Block>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    pub is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    pub timestamp: u64,
}

/// A command that the user ran with `!`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BashExecution {
    pub command: String,
    pub output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub cancelled: bool,
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_output_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_output_error: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exclude_from_context: bool,
    pub timestamp: u64,
}

/// A plugin's message. The model sees it as one from the user.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CustomMessage {
    pub custom_type: String,
    pub content: Vec<Block>,
    pub display: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    pub timestamp: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_before: Option<u64>,
    pub timestamp: u64,
}

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// The text blocks of `content`, one after the other on separate lines.
pub fn text_of(content: &[Block]) -> String {
    content.iter().filter_map(Block::as_text).collect::<Vec<_>>().join("\n")
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), signature: None }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            _ => None,
        }
    }

    fn estimated_chars(&self) -> usize {
        match self {
            Self::Text { text, .. } | Self::Thinking { thinking: text, .. } => text.len(),
            Self::Image { .. } => IMAGE_CHARS,
            Self::ToolCall(call) => call.name.len() + json_chars(&call.arguments),
        }
    }
}

fn json_chars(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(|item| json_chars(item) + 1).sum(),
        Value::Object(fields) => fields.iter().map(|(key, item)| key.len() + json_chars(item) + 4).sum(),
        _ => 4,
    }
}

impl AssistantMessage {
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// Failed replies stay in the session, but are never sent back to a model.
    pub fn failed(&self) -> bool {
        matches!(self.stop_reason, StopReason::Error | StopReason::Aborted)
    }
}

impl Message {
    pub fn user(content: Vec<Block>) -> Self {
        Self::User(UserMessage { content, timestamp: now_ms() })
    }

    pub fn content(&self) -> &[Block] {
        match self {
            Self::User(UserMessage { content, .. })
            | Self::Assistant(AssistantMessage { content, .. })
            | Self::ToolResult(ToolResultMessage { content, .. })
            | Self::Custom(CustomMessage { content, .. }) => content,
            Self::BashExecution(_) | Self::BranchSummary(_) | Self::CompactionSummary(_) | Self::System(_) => &[],
        }
    }

    pub fn content_mut(&mut self) -> Option<&mut Vec<Block>> {
        match self {
            Self::User(UserMessage { content, .. })
            | Self::Assistant(AssistantMessage { content, .. })
            | Self::ToolResult(ToolResultMessage { content, .. })
            | Self::Custom(CustomMessage { content, .. }) => Some(content),
            Self::BashExecution(_) | Self::BranchSummary(_) | Self::CompactionSummary(_) | Self::System(_) => None,
        }
    }

    pub fn timestamp(&self) -> u64 {
        match self {
            Self::User(UserMessage { timestamp, .. })
            | Self::Assistant(AssistantMessage { timestamp, .. })
            | Self::ToolResult(ToolResultMessage { timestamp, .. })
            | Self::BashExecution(BashExecution { timestamp, .. })
            | Self::Custom(CustomMessage { timestamp, .. })
            | Self::BranchSummary(Summary { timestamp, .. })
            | Self::CompactionSummary(Summary { timestamp, .. })
            | Self::System(SystemMessage { timestamp, .. }) => *timestamp,
        }
    }

    /// A rough size, for when no provider has counted.
    pub fn estimated_tokens(&self) -> u64 {
        let chars = match self {
            Self::BashExecution(run) => run.command.len() + run.output.len(),
            Self::BranchSummary(summary) | Self::CompactionSummary(summary) => summary.summary.len(),
            _ => self.content().iter().map(Block::estimated_chars).sum(),
        };
        chars.div_ceil(4) as u64
    }
}
