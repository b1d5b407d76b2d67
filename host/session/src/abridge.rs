//! Keeps memory in step with the model's context: of a message that has left it, only the start stays.

use std::sync::Arc;

use pihost_model::{Block, Message};
use serde_json::Value;

use crate::entry::{Entry, Record};

/// Enough for a row of `/tree`.
const KEPT_BYTES: usize = 160;

pub(crate) fn abridge(entry: &mut Entry) {
    let Record::Message(message) = &mut entry.record else { return };
    if std::mem::replace(&mut entry.is_abridged, true) {
        return;
    }
    let message = Arc::make_mut(message);
    match message {
        Message::ToolResult(result) => result.details.iter_mut().for_each(shorten_fields),
        Message::Custom(custom) => custom.details = None,
        Message::BashExecution(run) => shorten(&mut run.output),
        _ => {}
    }
    for block in message.content_mut().into_iter().flatten() {
        match block {
            Block::Text { text, signature } | Block::Thinking { thinking: text, signature, .. } => {
                shorten(text);
                *signature = None;
            }
            Block::Image { data, .. } => *data = String::new(),
            Block::ToolCall(call) => {
                shorten_fields(&mut call.arguments);
                call.signature = None;
            }
        }
    }
}

fn shorten(text: &mut String) {
    if text.len() > KEPT_BYTES {
        *text = text[..text.floor_char_boundary(KEPT_BYTES)].into();
    }
}

/// Paths stay whole, since tools look them up.
fn shorten_fields(value: &mut Value) {
    match value {
        Value::String(text) => shorten(text),
        Value::Array(items) => *items = Vec::new(),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "path").for_each(|(_, field)| shorten_fields(field))
        }
        _ => {}
    }
}
