//! Talking to language models.
//!
//! A conversation is a list of provider-neutral [`Message`]s. The [`Registry`] knows which [`Model`]s exist and
//! how to sign in to each. A [`Provider`] answers a [`Request`] by filling in a [`Reply`], which reports each
//! [`Delta`] as it arrives. [`Client`] is the provider that speaks HTTP; [`Script`] is one that plays a script.

mod catalogue;
mod client;
mod credentials;
mod error;
mod history;
pub mod http;
mod message;
mod model;
mod pace;
mod registry;
mod reply;
mod script;
mod sse;
mod stored;
mod system;
mod usage;
mod wire;

pub use catalogue::{KnownProvider, PROVIDERS};
pub use client::{Client, Provider, Request, ToolSpec};
pub use credentials::{AuthFile, resolve_secret};
pub use error::{ErrorKind, ModelError};
pub use message::{
    AssistantMessage, BashExecution, Block, CustomMessage, Message, StopReason, Summary, ToolCall, ToolResultMessage,
    UserMessage, now_ms, text_of,
};
pub use model::{Api, Model, ThinkingLevel};
pub use pace::gather_events;
pub use registry::{ModelsFile, Registry, Scoped, SharedRegistry, UNSUPPORTED, merge_json};
pub use reply::{Delta, Reply};
pub use script::{Script, ScriptedCall, ScriptedTurn};
pub use sse::SseParser;
pub use stored::{StoredMessage, deserialize_content};
pub use system::SystemMessage;
pub use usage::{Cost, Prices, Usage};
pub use wire::RequestBuffer;
