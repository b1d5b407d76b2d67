//! What peers send each other, and what a member is told.

use jsonschema::Validator;
use pihost_session::without_lone_surrogates;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::peer::{Card, count, line, or_default};

/// For a prompt with its schema, and for a reply.
pub(crate) const MAX_TEXT_BYTES: usize = 1 << 20;
/// For a message as JSON, in which text may grow by escaping.
pub(crate) const MAX_BODY_BYTES: usize = 4 << 20;

/// JSON from a peer, which may have cut a string in the middle of a character.
pub(crate) fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_slice(bytes).or_else(|_| serde_json::from_slice(&without_lone_surrogates(bytes))).ok()
}

/// The fields of a prompt that every transport spells alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Letter {
    pub prompt: String,
    pub conversation_id: Option<String>,
    pub response_schema: Option<Value>,
    #[serde(default, deserialize_with = "count")]
    pub hops: u32,
    /// Only pihost knows this one.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "std::ops::Not::not")]
    pub note: bool,
}

impl Letter {
    pub(crate) fn size(&self) -> usize {
        let schema = self.response_schema.as_ref().map_or(0, |schema| schema.to_string().len());
        self.prompt.len() + schema + self.conversation_id.as_ref().map_or(0, String::len)
    }

    /// For its response schema, if it has one.
    pub(crate) fn validator(&self) -> Result<Option<Validator>, String> {
        let built = self.response_schema.as_ref().map(jsonschema::validator_for).transpose();
        built.map_err(|error| format!("the response schema is invalid: {error}"))
    }

    /// `response`, if it will do as the reply.
    pub(crate) fn judge(&self, response: Value) -> Answer {
        if response.as_str().map_or_else(|| response.to_string().len(), str::len) > MAX_TEXT_BYTES {
            return Err("the reply is larger than 1 MiB. Ask for it in a file".into());
        }
        if let Some(validator) = self.validator()?
            && let Err(miss) = validator.validate(&response)
        {
            let path = miss.instance_path().to_string();
            let at = if path.is_empty() { path } else { format!(" at {path}") };
            return Err(format!("response did not match schema: {}{at}", miss.masked()));
        }
        Ok(response)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sender {
    pub session_id: String,
    #[serde(deserialize_with = "line")]
    pub name: String,
    #[serde(deserialize_with = "line")]
    pub cwd: String,
}

impl From<&Card> for Sender {
    fn from(card: &Card) -> Self {
        Self { session_id: card.session_id.clone(), name: card.name.clone(), cwd: card.cwd.clone() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inbound {
    pub msg_id: String,
    pub sender: Sender,
    #[serde(flatten)]
    pub letter: Letter,
    /// The sender's socket, or the subject on which NATS takes an acknowledgement.
    #[serde(skip)]
    pub(crate) return_path: String,
    #[serde(skip)]
    pub(crate) arrived: Option<std::time::Instant>,
}

/// A reply, or why there will be none.
pub type Answer = Result<Value, String>;

/// An [`Answer`] on the wire.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reply {
    pub response: Value,
    #[serde(deserialize_with = "any_as_text")]
    pub error: Option<String>,
}

/// An error in any form is still an error.
fn any_as_text<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let text = |error: Value| error.as_str().map_or_else(|| error.to_string(), Into::into);
    Option::deserialize(from).map(|error| error.map(text))
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        answer.map_or_else(
            |error| Self { response: Value::Null, error: Some(error) },
            |response| Self { response, error: None },
        )
    }
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        reply.error.map_or(Ok(reply.response), Err)
    }
}

/// `wit/bus.wit` describes this and the rest.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub id: String,
    pub peer_id: String,
    pub peer_name: String,
    pub delivered: bool,
}

#[derive(Clone, Debug)]
pub struct Presence {
    pub id: String,
    pub name: String,
    pub pool: String,
    pub server: String,
}

#[derive(Debug)]
pub enum Event {
    Joined(Presence),
    Lost(String),
    Pool(Vec<Card>),
    Inbound(Inbound),
    Outcome(String, Answer),
    Orphan(String),
    Dismissed,
}
