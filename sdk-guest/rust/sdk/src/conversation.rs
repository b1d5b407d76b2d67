//! Prompts, replies, tool arguments and results. Needs `conversation`.

use crate::events::{self, Subscription};
use crate::raw::conversation as host;
pub use crate::raw::conversation::Role;
use crate::{Json, Result};

/// A tool call in an assistant's message.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// As the model wrote them.
    pub arguments: Json,
}

/// One message of the conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// All of its text.
    pub text: String,
    /// An assistant's tool calls.
    pub calls: Vec<Call>,
    /// The tool that gave a result, or the kind of a custom message.
    pub source: Option<String>,
    /// What a tool or plugin attached, unseen by the model.
    pub details: Option<Json>,
    /// How many images it holds.
    pub images: u32,
    /// Whether it reports a failure.
    pub is_error: bool,
    /// Milliseconds since 1970.
    pub timestamp: u64,
}

impl From<host::Message> for Message {
    fn from(message: host::Message) -> Self {
        let host::Message { role, text, calls, source, details, images, is_error, timestamp } = message;
        let call = |call: host::Call| Call { tool: call.tool, arguments: Json(call.arguments) };
        let calls = calls.into_iter().map(call).collect();
        Self { role, text, calls, source, details: details.map(Json), images, is_error, timestamp }
    }
}

/// The current branch, oldest first: all of it, or only its `last` messages.
pub fn history(last: Option<u32>) -> Result<Vec<Message>> {
    Ok(host::history(last)?.into_iter().map(Message::from).collect())
}

/// What `pick` makes of the newest message on the branch that it takes. It fetches little more than it has to.
pub fn find_last<T>(pick: impl Fn(&Message) -> Option<T>) -> Result<Option<T>> {
    let mut wanted = 32_u32;
    loop {
        let messages = history(Some(wanted))?;
        let found = messages.iter().rev().find_map(&pick);
        if found.is_some() || messages.len() < wanted as usize {
            return Ok(found);
        }
        wanted = wanted.saturating_mul(8);
    }
}

/// The system prompt.
pub fn system_prompt() -> Result<String> {
    Ok(host::system_prompt()?)
}

/// Calls `handler` with each message, once it is complete.
pub fn on_message(handler: impl AsyncFn(Message) -> Result + 'static) -> Result<Subscription> {
    Ok(events::on_event(host::on_message()?, |handle| host::take_message(handle).map(Message::from), handler))
}

/// Calls `handler` with each piece of a reply's text, as it streams in.
pub fn on_text(handler: impl AsyncFn(String) -> Result + 'static) -> Result<Subscription> {
    Ok(events::on_event(host::on_text()?, host::take_text, handler))
}
