//! The lines of a session file.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use pihost_model::{Block, CustomMessage, Message, StoredMessage, Summary, ThinkingLevel, Usage, deserialize_content};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub(crate) const VERSION: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "session", rename_all = "camelCase")]
pub struct Header {
    #[serde(default)]
    pub version: u32,
    pub id: String,
    #[serde(default)]
    pub timestamp: String,
    #[serde(default)]
    pub cwd: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<PathBuf>,
    /// Fields that we do not know, which an export keeps.
    #[serde(flatten, deserialize_with = "without_type")]
    pub others: Map<String, Value>,
}

fn without_type<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    Map::deserialize(deserializer).map(|fields| fields.into_iter().filter(|(name, _)| name != "type").collect())
}

impl Header {
    pub fn new(cwd: &Path, id: Option<String>) -> Self {
        let id = id.unwrap_or_else(|| uuid::Uuid::now_v7().to_string());
        Self {
            version: VERSION,
            id,
            timestamp: now(),
            cwd: cwd.to_string_lossy().as_ref().into(),
            parent_session: None,
            others: Map::new(),
        }
    }

    /// A session runs in the folder where it began. That folder, if it is not `cwd`.
    pub fn other_folder(&self, cwd: &Path) -> anyhow::Result<Option<PathBuf>> {
        if self.cwd.as_os_str().is_empty() || *self.cwd == *cwd.to_string_lossy() {
            return Ok(None);
        }
        let began = self.cwd.display();
        let gone = |_| {
            anyhow::anyhow!(
                "the session began in {began}, which is gone. To carry on here, open it with --fork instead"
            )
        };
        Ok(Some(self.cwd.canonicalize().map_err(gone)?).filter(|real| real != cwd))
    }

    pub(crate) fn line(&self) -> Vec<u8> {
        line(self)
    }
}

fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

fn line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("entries always serialise");
    line.push(b'\n');
    line
}

#[derive(Debug)]
pub struct Entry {
    pub id: String,
    /// The parent's position in the file, which is always earlier.
    pub parent: Option<usize>,
    pub record: Record,
    /// Where its line is.
    pub(crate) place: Range<u64>,
    /// Whether only the start of its message is in memory, since the model no longer sees it.
    pub(crate) is_abridged: bool,
}

#[derive(Debug)]
pub enum Record {
    /// A `message`, `custom_message` or `branch_summary` entry.
    Message(Arc<Message>),
    /// Always a [`Message::System`].
    System(Arc<Message>),
    ModelChange {
        provider: String,
        id: String,
    },
    ThinkingChange(ThinkingLevel),
    /// `summary` is always a [`Message::CompactionSummary`].
    Compaction {
        summary: Arc<Message>,
        first_kept: String,
        usage: Option<Box<Usage>>,
    },
    /// No content hides the target.
    ContextEdit {
        target: String,
        content: Option<Vec<Block>>,
    },
    Custom {
        plugin: Option<String>,
        kind: String,
        data: Value,
    },
    /// Tokens spent outside the conversation.
    Spending {
        kind: String,
        provider: String,
        model: String,
        usage: Box<Usage>,
    },
    Label {
        target: String,
        label: Option<String>,
    },
    Name(String),
    /// Something that only its writer understands. It still holds the tree together.
    Other,
}

impl Record {
    /// A message of the conversation, or a compaction's summary.
    pub fn said(&self) -> Option<&Arc<Message>> {
        match self {
            Self::Message(message) | Self::Compaction { summary: message, .. } => Some(message),
            _ => None,
        }
    }

    pub fn usage(&self) -> Option<&Usage> {
        match self {
            Self::Message(message) => match &**message {
                Message::Assistant(reply) => Some(&reply.usage),
                _ => None,
            },
            Self::Compaction { usage, .. } => usage.as_deref(),
            Self::Spending { usage, .. } => Some(usage),
            _ => None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WrittenEntry<'a> {
    r#type: &'a str,
    id: &'a str,
    parent_id: Option<&'a str>,
    timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a Message>,
    #[serde(flatten)]
    fields: Value,
}

impl Entry {
    pub fn message(&self) -> Option<&Arc<Message>> {
        match &self.record {
            Record::Message(message) => Some(message),
            _ => None,
        }
    }

    /// `extra` holds fields that we write for other readers, and do not read back.
    pub(crate) fn line(&self, parent_id: Option<&str>, extra: &Value) -> Vec<u8> {
        let (kind, mut fields) = match &self.record {
            Record::Message(message) => match &**message {
                Message::Custom(custom) => ("custom_message", json!(custom)),
                Message::BranchSummary(summary) => ("branch_summary", json!(summary)),
                _ => ("message", json!({})),
            },
            Record::System(_) => ("message", json!({})),
            Record::ModelChange { provider, id } => ("model_change", json!({"provider": provider, "modelId": id})),
            Record::ThinkingChange(level) => ("thinking_level_change", json!({"thinkingLevel": level})),
            Record::Compaction { summary, first_kept, usage } => {
                let mut fields = json!(summary);
                (fields["firstKeptEntryId"], fields["usage"]) = (json!(first_kept), json!(usage));
                ("compaction", fields)
            }
            Record::ContextEdit { target, content } => (
                "context_edit",
                json!({"targetId": target, "replacement": content.as_ref().map(|blocks| json!({"content": blocks}))}),
            ),
            Record::Custom { plugin, kind, data } => {
                ("custom", json!({"customType": kind, "plugin": plugin, "data": data}))
            }
            Record::Spending { kind, provider, model, usage } => {
                ("usage", json!({"kind": kind, "provider": provider, "model": model, "usage": usage}))
            }
            Record::Label { target, label } => ("label", json!({"targetId": target, "label": label})),
            Record::Name(name) => ("session_info", json!({"name": name})),
            Record::Other => ("custom", json!({})),
        };
        if let Some(fields) = fields.as_object_mut() {
            fields.extend(extra.as_object().cloned().unwrap_or_default());
            fields.retain(|name, value| {
                !["role", "timestamp"].contains(&name.as_str()) && (!value.is_null() || name == "replacement")
            });
        }
        let message = match &self.record {
            Record::Message(message) | Record::System(message) if kind == "message" => Some(&**message),
            _ => None,
        };
        line(&WrittenEntry { r#type: kind, id: &self.id, parent_id, timestamp: now(), message, fields })
    }
}

/// An entry of any type, as read. Flat for the same reason as [`StoredMessage`].
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StoredEntry<'a> {
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    pub id: String,
    pub parent_id: Option<String>,
    #[serde(borrow)]
    timestamp: Cow<'a, str>,
    message: Option<StoredMessage>,
    provider: Option<String>,
    #[serde(alias = "model")]
    model_id: Option<String>,
    thinking_level: Option<String>,
    summary: Option<String>,
    first_kept_entry_id: Option<String>,
    tokens_before: Option<u64>,
    from_id: Option<String>,
    target_id: Option<String>,
    replacement: Option<Replacement>,
    #[serde(alias = "kind")]
    custom_type: Option<String>,
    plugin: Option<String>,
    #[serde(deserialize_with = "deserialize_content")]
    content: Vec<Block>,
    display: Option<bool>,
    details: Option<Value>,
    data: Value,
    usage: Option<Box<Usage>>,
    label: Option<String>,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Replacement {
    #[serde(deserialize_with = "deserialize_content")]
    content: Vec<Block>,
}

impl StoredEntry<'_> {
    /// `None` for a type that we do not know, or an entry that lacks what its type needs.
    pub fn into_record(self) -> Option<Record> {
        let timestamp = || self.timestamp.parse().map_or(0, |at: Timestamp| at.as_millisecond().max(0) as u64);
        let summary = |summary| Summary {
            summary,
            from_id: self.from_id,
            tokens_before: self.tokens_before,
            timestamp: timestamp(),
        };
        Some(match &*self.r#type {
            "message" => match self.message?.into_message()? {
                system @ Message::System(_) => Record::System(system.into()),
                message => Record::Message(message.into()),
            },
            "custom_message" => Record::Message(Arc::new(Message::Custom(CustomMessage {
                custom_type: self.custom_type?,
                content: self.content,
                display: self.display.unwrap_or_default(),
                details: self.details,
                timestamp: timestamp(),
            }))),
            "branch_summary" => Record::Message(Message::BranchSummary(summary(self.summary?)).into()),
            "compaction" => Record::Compaction {
                summary: Message::CompactionSummary(summary(self.summary?)).into(),
                first_kept: self.first_kept_entry_id.unwrap_or_default(),
                usage: self.usage,
            },
            "model_change" => Record::ModelChange { provider: self.provider?, id: self.model_id? },
            "thinking_level_change" => Record::ThinkingChange(self.thinking_level?.parse().ok()?),
            "context_edit" => {
                Record::ContextEdit { target: self.target_id?, content: self.replacement.map(|new| new.content) }
            }
            "custom" => Record::Custom { plugin: self.plugin, kind: self.custom_type?, data: self.data },
            "usage" => Record::Spending {
                kind: self.custom_type?,
                provider: self.provider?,
                model: self.model_id?,
                usage: self.usage?,
            },
            "label" => Record::Label { target: self.target_id?, label: self.label },
            "session_info" => Record::Name(self.name.unwrap_or_default()),
            _ => return None,
        })
    }
}
