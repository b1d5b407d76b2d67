//! What the agent tells its front end. Events serialise as Pi's do.

use std::sync::Arc;

use pihost_model::{Delta, Message, ThinkingLevel, Usage};
use serde::Serialize;
use serde_json::Value;

use crate::tool::ToolOutput;
use crate::view::View;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Event {
    AgentStart,
    TurnStart,
    MessageStart {
        message: Arc<Message>,
    },
    MessageUpdate {
        usage: Usage,
        assistant_message_event: Delta,
    },
    MessageEnd {
        message: Arc<Message>,
    },
    ToolExecutionStart {
        tool_call_id: String,
        tool_name: String,
        args: Value,
    },
    ToolExecutionUpdate {
        tool_call_id: String,
        tool_name: String,
        args: Value,
        partial_result: ToolOutput,
    },
    ToolExecutionEnd {
        tool_call_id: String,
        tool_name: String,
        #[serde(skip)]
        args: Value,
        result: ToolOutput,
        is_error: bool,
        /// Absent if the tool never ran.
        #[serde(skip_serializing_if = "Option::is_none")]
        duration_ms: Option<u64>,
    },
    TurnEnd {
        message: Arc<Message>,
        tool_results: Vec<Arc<Message>>,
    },
    AgentEnd {
        messages: Vec<Arc<Message>>,
        will_retry: bool,
    },
    /// The agent is idle again.
    AgentSettled {
        aborted: bool,
        #[serde(skip)]
        outcome: Outcome,
    },
    QueueUpdate {
        steering: Vec<String>,
        follow_up: Vec<String>,
    },
    CompactionStart {
        reason: &'static str,
    },
    CompactionEnd {
        reason: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<Value>,
        aborted: bool,
        will_retry: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        error_message: Option<String>,
    },
    AutoRetryStart {
        attempt: u32,
        max_attempts: u32,
        delay_ms: u64,
        error_message: String,
    },
    AutoRetryEnd {
        success: bool,
        attempt: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        final_error: Option<String>,
    },
    ThinkingLevelChanged {
        level: ThinkingLevel,
    },
    SessionInfoChanged {
        name: String,
    },

    // The rest are not part of Pi's stream.
    /// `source` is a plugin's name, or `None` for pihost itself.
    #[serde(skip)]
    Notice {
        source: Option<String>,
        level: Level,
        text: String,
    },
    /// The output so far of the user's own `!` command. A message ends it.
    #[serde(skip)]
    UserCommand {
        command: String,
        output: String,
    },
    /// What a built-in command has to say.
    #[serde(skip)]
    Report {
        text: String,
    },
    #[serde(skip)]
    ModelChanged,
    #[serde(skip)]
    ThemeChanged,
    /// Another session has taken this one's place.
    #[serde(skip)]
    SessionReplaced,
    /// A plugin has drawn a tool call or a message. `key` is the call's id, or [`Rendering::key`].
    #[serde(skip)]
    Rendered {
        key: String,
        rendering: Rendering,
    },
    #[serde(skip)]
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Completed,
    Aborted,
    /// A guard ended the run, for this reason.
    Halted(String),
    Failed(String),
}

#[derive(Clone, Debug)]
pub struct Rendering {
    pub collapsed: Arc<View>,
    pub expanded: Arc<View>,
}

impl Rendering {
    /// Messages have no ids, so a shown one is known by its address.
    pub fn key(message: &Arc<Message>) -> String {
        format!("{:p}", Arc::as_ptr(message))
    }
}

impl Event {
    /// Whether it belongs in the JSON stream.
    pub fn is_public(&self) -> bool {
        !matches!(
            self,
            Self::Notice { .. }
                | Self::UserCommand { .. }
                | Self::Report { .. }
                | Self::ModelChanged
                | Self::ThemeChanged
                | Self::SessionReplaced
                | Self::Rendered { .. }
                | Self::Quit
        )
    }
}
