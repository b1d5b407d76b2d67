//! The provider-neutral conversation, in the shape that Pi stores and streams.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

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

/// A message of any role, as read from a session.
///
/// It is flat because serde buffers an internally tagged enum before reading it, which doubles the time to resume.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StoredMessage {
    role: String,
    #[serde(deserialize_with = "deserialize_content")]
    content: Vec<Block>,
    timestamp: Option<f64>,
    api: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    usage: Option<Usage>,
    stop_reason: Option<StopReason>,
    error_message: Option<String>,
    response_id: Option<String>,
    tool_call_id: Option<String>,
    tool_name: Option<String>,
    details: Option<Value>,
    is_error: Option<bool>,
    command: Option<String>,
    output: Option<String>,
    exit_code: Option<i32>,
    cancelled: Option<bool>,
    truncated: Option<bool>,
    full_output_path: Option<String>,
    full_output_error: Option<String>,
    exclude_from_context: Option<bool>,
    custom_type: Option<String>,
    display: Option<bool>,
    duration_ms: Option<f64>,
    thinking_level: Option<String>,
    raw_stop_reason: Option<String>,
    sections: Option<Box<Map<String, Value>>>,
    tools_added: Option<Vec<Value>>,
    tools_removed: Option<Vec<Value>>,
}

impl StoredMessage {
    /// `None` for a role that we do not know.
    pub fn into_message(self) -> Option<Message> {
        let (content, timestamp) = (self.content, self.timestamp.unwrap_or_default() as u64);
        let duration_ms = self.duration_ms.map(|took| took as u64);
        Some(match self.role.as_str() {
            "user" => Message::User(UserMessage { content, timestamp }),
            "assistant" => Message::Assistant(AssistantMessage {
                content,
                api: self.api.unwrap_or_default(),
                provider: self.provider.unwrap_or_default(),
                model: self.model.unwrap_or_default(),
                usage: self.usage.unwrap_or_default(),
                stop_reason: self.stop_reason.unwrap_or(StopReason::Stop),
                error_message: self.error_message,
                response_id: self.response_id,
                raw_stop_reason: self.raw_stop_reason,
                duration_ms,
                thinking_level: self.thinking_level,
                timestamp,
            }),
            "toolResult" => Message::ToolResult(ToolResultMessage {
                tool_call_id: self.tool_call_id.unwrap_or_default(),
                tool_name: self.tool_name.unwrap_or_default(),
                content,
                details: self.details,
                is_error: self.is_error.unwrap_or_default(),
                duration_ms,
                timestamp,
            }),
            "bashExecution" => Message::BashExecution(BashExecution {
                command: self.command.unwrap_or_default(),
                output: self.output.unwrap_or_default(),
                exit_code: self.exit_code,
                cancelled: self.cancelled.unwrap_or_default(),
                truncated: self.truncated.unwrap_or_default(),
                full_output_path: self.full_output_path,
                full_output_error: self.full_output_error,
                exclude_from_context: self.exclude_from_context.unwrap_or_default(),
                timestamp,
            }),
            "custom" | "hookMessage" => Message::Custom(CustomMessage {
                custom_type: self.custom_type.unwrap_or_default(),
                content,
                display: self.display.unwrap_or_default(),
                details: self.details,
                timestamp,
            }),
            "system" => Message::System(SystemMessage {
                content: text_of(&content),
                sections: *self.sections.unwrap_or_default(),
                tools_added: self.tools_added.unwrap_or_default(),
                tools_removed: self.tools_removed.unwrap_or_default(),
                timestamp,
            }),
            _ => return None,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredBlock {
    r#type: BlockType,
    #[serde(alias = "thinking", alias = "data")]
    text: Option<String>,
    #[serde(alias = "thinkingSignature", alias = "thoughtSignature")]
    text_signature: Option<String>,
    mime_type: Option<String>,
    redacted: Option<bool>,
    id: Option<String>,
    name: Option<String>,
    arguments: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum BlockType {
    Text,
    Image,
    Thinking,
    ToolCall,
    #[default]
    #[serde(other)]
    Unknown,
}

impl StoredBlock {
    fn into_block(self) -> Option<Block> {
        let (text, signature) = (self.text.unwrap_or_default(), self.text_signature);
        Some(match self.r#type {
            BlockType::Text => Block::Text { text, signature },
            BlockType::Image => Block::Image { data: text, mime_type: self.mime_type? },
            BlockType::Thinking => Block::Thinking { thinking: text, signature, redacted: self.redacted == Some(true) },
            BlockType::ToolCall => Block::ToolCall(ToolCall {
                id: self.id?,
                name: self.name?,
                arguments: self.arguments.unwrap_or_else(|| json!({})),
                signature,
                fault: None,
            }),
            BlockType::Unknown => return None,
        })
    }
}

/// Reads `content` in each form that Pi writes: a string, a list of blocks, or null.
pub fn deserialize_content<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Block>, D::Error> {
    struct Content;

    impl<'de> Visitor<'de> for Content {
        type Value = Vec<Block>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string or a list of content blocks")
        }

        fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
            Ok(vec![Block::text(text)])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let mut blocks = Vec::with_capacity(1);
            while let Some(block) = items.next_element::<StoredBlock>()? {
                blocks.extend(block.into_block());
            }
            Ok(blocks)
        }
    }

    deserializer.deserialize_any(Content)
}
