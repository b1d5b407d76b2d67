//! What a tool is.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use pihost_model::{Block, Message, ToolSpec, text_of};
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;

/// Neighbouring calls in one reply run together if they are of the same kind, unless that kind is `Alone`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Concurrency {
    Reader,
    Parallel,
    Alone,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ToolOutput {
    pub content: Vec<Block>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    /// For programs that read the events. It is not stored.
    #[serde(rename = "structuredContent", skip_serializing_if = "Option::is_none")]
    pub structured: Option<Value>,
    #[serde(skip)]
    pub is_error: bool,
    /// The run ends when every result of a reply sets this.
    #[serde(skip)]
    pub terminate: bool,
}

impl ToolOutput {
    pub fn success(text: impl Into<String>) -> Self {
        Self { content: vec![Block::text(text)], ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::success(text) }
    }

    pub fn aborted() -> Self {
        Self::error("Operation aborted")
    }

    pub fn text(&self) -> String {
        text_of(&self.content)
    }
}

/// A stored result, or a plugin's message, in the form that renderers take.
impl From<&Message> for ToolOutput {
    fn from(message: &Message) -> Self {
        let (details, is_error) = match message {
            Message::ToolResult(result) => (result.details.clone(), result.is_error),
            Message::Custom(custom) => (custom.details.clone(), false),
            _ => (None, false),
        };
        Self { content: message.content().into(), details, is_error, ..Self::default() }
    }
}

pub struct CallContext<'a> {
    pub agent: &'a Arc<Agent>,
    /// A tool must return promptly once this is cancelled, and say truly what it did.
    pub cancel: &'a CancellationToken,
    /// Takes all of the output so far.
    pub progress: &'a (dyn Fn(String) + Send + Sync),
}

#[async_trait]
pub trait Tool: Send + Sync {
    /// `arguments` have been checked against the tool's schema.
    async fn run(&self, arguments: Value, context: &CallContext<'_>) -> ToolOutput;
}

pub struct ToolEntry {
    pub spec: ToolSpec,
    pub concurrency: Concurrency,
    /// The plugin that offers it. `None` for a built-in.
    pub owner: Option<String>,
    /// Whether it is active only while somebody names it.
    pub is_dormant: bool,
    pub(crate) tool: Box<dyn Tool>,
    pub(crate) validator: OnceLock<Result<jsonschema::Validator, String>>,
}

impl ToolEntry {
    pub fn new(spec: ToolSpec, concurrency: Concurrency, owner: Option<String>, tool: impl Tool + 'static) -> Self {
        Self { spec, concurrency, owner, is_dormant: false, tool: Box::new(tool), validator: OnceLock::new() }
    }
}
