//! What the agent tells its front end. Events serialise as Pi's do.

use std::path::PathBuf;
use std::sync::Arc;

use pihost_model::{BashExecution, Delta, Message, ThinkingLevel, Usage};
use serde::Serialize;
use serde_json::Value;

use crate::sessions::SessionChange;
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
    SummarizationRetryScheduled {
        attempt: u32,
        max_attempts: u32,
        delay_ms: u64,
        error_message: String,
    },
    SummarizationRetryAttemptStart {
        source: &'static str,
    },
    SummarizationRetryFinished,
    /// An entry that is no message.
    EntryAppended {
        entry: Value,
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
    /// The user's own `!` command, as it runs and once it has ended. `number` tells it from others.
    #[serde(skip)]
    UserCommand {
        number: u32,
        run: BashExecution,
        is_finished: bool,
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
    #[serde(skip)]
    SettingsChanged,
    /// Another session or another branch has taken this one's place.
    #[serde(skip)]
    SessionReplaced {
        reason: SessionChange,
    },
    /// A child's spending has been added to the session.
    #[serde(skip)]
    Spent,
    /// From the child that the user is watching, by its conversation's id.
    #[serde(skip)]
    Watched {
        id: String,
        event: Box<Event>,
    },
    /// Asks for a fresh start on this session, whose folder or trust is not the running agent's.
    #[serde(skip)]
    Reopen(PathBuf),
    /// A front end's own line of output, sent this way so that it keeps its place among the events.
    #[serde(skip)]
    Line(String),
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
                | Self::SettingsChanged
                | Self::SessionReplaced { .. }
                | Self::Spent
                | Self::Watched { .. }
                | Self::Reopen(_)
                | Self::Line(_)
                | Self::Rendered { .. }
                | Self::Quit
        )
    }
}
