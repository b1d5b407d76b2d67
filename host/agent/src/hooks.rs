//! Where the loop consults plugins.

use std::sync::Arc;

use async_trait::async_trait;
use pihost_workspace::Effects;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::agent::Agent;
use crate::event::Event;
use crate::file_change::FileChange;

/// Something that plugins may rewrite. `wit/agent.wit` describes each one's subject and value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    Input,
    SystemPrompt,
    Context,
    ToolArguments,
    ToolResult,
    Compaction,
}

pub struct CallToJudge<'a> {
    pub caller: &'a Arc<Agent>,
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub effects: &'a Effects,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub guard: String,
    /// What the model is told.
    pub reason: String,
    pub ends_run: bool,
}

#[derive(Debug)]
pub struct Question {
    /// What the user is told.
    pub reason: String,
    pub if_refused: Refusal,
    /// Learns whether the call went ahead.
    pub outcome: oneshot::Sender<bool>,
}

/// A guard's objection. A guard that allows gives none.
#[derive(Debug)]
pub enum Verdict {
    Ask(Question),
    Block(Refusal),
}

/// Dropping any of these futures cancels what it asked for. The defaults are those of having no plugins.
#[async_trait]
pub trait Hooks: Send + Sync {
    /// Waits while plugins load or reload.
    async fn ready(&self) {}

    fn is_ready(&self) -> bool {
        true
    }

    /// Sees every event before the front end does. It must not wait.
    fn observe(&self, _event: &Event) {}

    /// Of the plugins that are running.
    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    /// The plugin that has this slash command, if it comes with pihost and is not loaded.
    fn absent_owner(&self, _command: &str) -> Option<String> {
        None
    }

    fn has_guards(&self) -> bool {
        false
    }

    /// Whether that plugin's tools could change files themselves, rather than through other tools or agents.
    fn can_change_files(&self, _plugin: &str) -> bool {
        false
    }

    /// Whether a plugin judges the main agent's calls without being a guard.
    fn has_overseers(&self) -> bool {
        false
    }

    async fn judge_call(&self, _call: &CallToJudge<'_>) -> Vec<Verdict> {
        Vec::new()
    }

    async fn judge_prompt(&self, _text: &str) -> Option<Refusal> {
        None
    }

    async fn judge_session_change(&self, _reason: &str) -> Option<Refusal> {
        None
    }

    async fn session_ending(&self, _reason: &str) {}

    fn watches_files(&self) -> bool {
        false
    }

    /// Notes to add to the result of the call that made the change.
    async fn file_changed(&self, _change: &FileChange) -> Vec<String> {
        Vec::new()
    }

    /// Lets the loop skip building a value that nobody wants.
    fn intercepts(&self, _hook: Hook) -> bool {
        false
    }

    /// The new value, if any plugin gave one.
    async fn rewrite(&self, _hook: Hook, _subject: &str, _value: &str) -> Option<String> {
        None
    }
}

pub(crate) struct NoHooks;

impl Hooks for NoHooks {}
