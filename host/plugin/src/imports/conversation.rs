//! The `conversation` interface.

use pihost_model::{Block, Message as Stored, text_of};

use super::{Result, State};
use crate::bindings::wit::conversation::{Call, Host, Message, Role};
use crate::plugin::{Handle, Topic};

impl From<&Stored> for Message {
    fn from(stored: &Stored) -> Self {
        let images = stored.content().iter().filter(|block| matches!(block, Block::Image { .. })).count() as u32;
        let text = text_of(stored.content());
        let plain = |role, timestamp| Self {
            role,
            text,
            calls: Vec::new(),
            source: None,
            details: None,
            images,
            is_error: false,
            timestamp,
        };
        match stored {
            Stored::System(system) => plain(Role::Custom, system.timestamp),
            Stored::User(user) => plain(Role::User, user.timestamp),
            Stored::Assistant(reply) => Self {
                calls: reply
                    .calls()
                    .map(|call| Call { tool: call.name.clone(), arguments: call.arguments.to_string() })
                    .collect(),
                is_error: reply.failed(),
                ..plain(Role::Assistant, reply.timestamp)
            },
            Stored::ToolResult(result) => Self {
                source: Some(result.tool_name.clone()),
                details: result.details.as_ref().map(ToString::to_string),
                is_error: result.is_error,
                ..plain(Role::ToolResult, result.timestamp)
            },
            Stored::Custom(custom) => Self {
                source: Some(custom.custom_type.clone()),
                details: custom.details.as_ref().map(ToString::to_string),
                ..plain(Role::Custom, custom.timestamp)
            },
            // `!!` keeps a command from the model, and so from plugins.
            Stored::BashExecution(run) if run.exclude_from_context => plain(Role::User, run.timestamp),
            Stored::BashExecution(run) => {
                Self { text: format!("$ {}\n{}", run.command, run.output), ..plain(Role::User, run.timestamp) }
            }
            Stored::BranchSummary(summary) | Stored::CompactionSummary(summary) => {
                Self { text: summary.summary.clone(), ..plain(Role::Summary, summary.timestamp) }
            }
        }
    }
}

impl State {
    fn may_read_conversation(&mut self) -> Result<()> {
        self.require(self.plugin.capabilities().conversation, "read the conversation", "conversation")
    }
}

impl Host for State {
    fn history(&mut self, last: Option<u32>) -> Result<Vec<Message>> {
        self.may_read_conversation()?;
        let session = self.agent.session();
        let newest_first = session.branch().rev().filter_map(|entry| session.whole(entry).transpose());
        let wanted = newest_first.take(last.map_or(usize::MAX, |last| last as usize));
        let mut messages =
            wanted.map(|said| Ok(Message::from(&*said.map_err(super::failed)?))).collect::<Result<Vec<_>>>()?;
        messages.reverse();
        Ok(messages)
    }

    fn system_prompt(&mut self) -> Result<String> {
        self.may_read_conversation().map(|()| self.agent.system_prompt())
    }

    fn on_message(&mut self) -> Result<Handle> {
        self.may_read_conversation().map(|()| self.plugin.subscribe(Topic::Message))
    }

    fn take_message(&mut self, handle: Handle) -> Option<Message> {
        self.take(handle)
    }

    fn on_text(&mut self) -> Result<Handle> {
        self.may_read_conversation().map(|()| self.plugin.subscribe(Topic::Text))
    }

    fn take_text(&mut self, handle: Handle) -> Option<String> {
        self.take(handle)
    }
}
