//! What the four wire formats share: how a body is assembled and how a stream is read.

mod anthropic;
mod chat;
mod chat_stream;
mod gemini;
mod responses;

use std::sync::Arc;

use bytes::{BufMut, Bytes, BytesMut};
use serde::Serialize;
use serde_json::Value;

use crate::client::Request;
use crate::error::ModelError;
use crate::history::{self, Turn};
use crate::message::Message;
use crate::model::{Api, Model};
use crate::reply::Reply;

pub(crate) trait Format: Sync {
    /// The request's address, given the provider's base URL.
    fn url(&self, base: &str, request: &Request) -> String;

    /// The header that carries the key. `None` means a bearer token.
    fn key_header(&self) -> Option<&'static str> {
        None
    }

    fn headers(&self, _request: &Request) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// The field that holds the conversation.
    fn list_name(&self) -> &'static str;

    /// Writes what comes before the first turn.
    fn open(&self, _request: &Request, _list: &mut List) {}

    fn turn(&self, turn: &Turn, place: Place, request: &Request, list: &mut List);

    /// Every other field of the body, as an object.
    fn parameters(&self, request: &Request) -> Value;

    fn decoder(&self, model: &Model) -> Box<dyn Decoder>;
}

pub(crate) trait Decoder: Send {
    fn event(&mut self, event: &Value, reply: &mut Reply) -> Result<(), ModelError>;

    /// Whether the server has said that the reply is whole.
    fn is_complete(&self) -> bool;

    /// Whether nothing of use can follow. Where usage comes after the finish, only the stream's end tells.
    fn is_over(&self) -> bool {
        self.is_complete()
    }

    fn finish(&mut self, _reply: &mut Reply) {}
}

pub(crate) fn format(api: Api) -> &'static dyn Format {
    match api {
        Api::Anthropic => &anthropic::Anthropic,
        Api::Chat => &chat::Chat::Standard,
        Api::Mistral => &chat::Chat::Mistral,
        Api::Responses => &responses::Responses,
        Api::Gemini => &gemini::Gemini,
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub is_last: bool,
    pub follows_results: bool,
}

/// A JSON array being written.
pub(crate) struct List(BytesMut);

impl List {
    pub fn push(&mut self, item: impl Serialize) {
        if !self.0.ends_with(b"[") {
            self.0.put_u8(b',');
        }
        serde_json::to_writer((&mut self.0).writer(), &item).expect("wire types always serialise");
    }
}

/// The last body sent in a conversation. The next one starts from it, so a turn costs only what is new.
#[derive(Default)]
pub struct RequestBuffer {
    body: Bytes,
    written_for: Option<(Model, String)>,
    /// The messages that `body[..settled_bytes]` holds. The last turn is left out: it carries the cache mark.
    settled: Vec<Arc<Message>>,
    settled_bytes: usize,
    follows_results: bool,
}

impl RequestBuffer {
    pub(crate) fn encode(&mut self, api: Api, request: &Request, parameters: &Value) -> Bytes {
        let format = format(api);
        let mut list = List(std::mem::take(&mut self.body).into());
        if self.continues_into(request) {
            list.0.truncate(self.settled_bytes);
        } else {
            *self = Self { written_for: Some((request.model.clone(), request.system.into())), ..Self::default() };
            list.0.clear();
            list.0.put_slice(format!("{{\"{}\":[", format.list_name()).as_bytes());
            format.open(request, &mut list);
            self.settled_bytes = list.0.len();
        }

        let fresh = &request.messages[self.settled.len()..];
        let mut turns = history::turns(fresh, request.model, api).peekable();
        while let Some((index, turn)) = turns.next() {
            let place = Place { is_last: turns.peek().is_none(), follows_results: self.follows_results };
            if place.is_last {
                self.settled.extend_from_slice(&fresh[..index]);
                self.settled_bytes = list.0.len();
            } else {
                self.follows_results = matches!(&turn, Turn::Assistant(exchange) if !exchange.answers.is_empty());
            }
            format.turn(&turn, place, request, &mut list);
        }

        list.0.put_slice(b"],");
        list.0.put_slice(&parameters.to_string().as_bytes()[1..]);
        self.body = list.0.freeze();
        self.body.clone()
    }

    fn continues_into(&self, request: &Request) -> bool {
        self.written_for.as_ref().is_some_and(|(model, system)| model == request.model && system == request.system)
            // The turn that was last must still be there, or the one before it would now need the mark.
            && self.settled.len() < request.messages.len()
            && self.settled.iter().zip(request.messages).all(|(sent, message)| Arc::ptr_eq(sent, message))
    }
}

/// Lenient readers for stream events, in which nearly anything may be null or missing.
pub(crate) trait Lenient {
    fn text(&self) -> &str;
    fn some_text(&self) -> Option<&str>;
    fn count(&self) -> u64;
    fn items(&self) -> &[Value];
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn some_text(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

/// The mark that asks Anthropic's models to cache everything up to it.
fn cache_mark(request: &Request) -> Value {
    if request.long_cache && !request.model.lacks("supportsLongCacheRetention") {
        serde_json::json!({"type": "ephemeral", "ttl": "1h"})
    } else {
        serde_json::json!({"type": "ephemeral"})
    }
}

/// Lays the user's `samplingParams` over an OpenAI-style body.
fn add_sampling(body: &mut Value, request: &Request) {
    let for_level = request.model.sampling_params_by_thinking_level.get(request.thinking.name());
    for (name, value) in request.model.sampling_params.iter().chain(for_level.into_iter().flatten()) {
        body[name] = value.clone();
    }
}
