//! Reads messages in every form that Pi has stored them.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

use crate::message::{
    AssistantMessage, BashExecution, Block, CustomMessage, Message, StopReason, ToolCall, ToolResultMessage,
    UserMessage, text_of,
};
use crate::system::SystemMessage;
use crate::usage::Usage;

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
