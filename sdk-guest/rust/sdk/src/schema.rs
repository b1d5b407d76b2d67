//! JSON Schemas for common tool parameters. Any other can be written with [`json!`].

use serde_json::{Value, json};

fn typed(name: &str, description: &str) -> Value {
    json!({ "type": name, "description": description })
}

/// Text.
pub fn string(description: &str) -> Value {
    typed("string", description)
}

/// A whole number.
pub fn integer(description: &str) -> Value {
    typed("integer", description)
}

/// Any number.
pub fn number(description: &str) -> Value {
    typed("number", description)
}

/// True or false.
pub fn boolean(description: &str) -> Value {
    typed("boolean", description)
}

/// One of these strings.
pub fn one_of(description: &str, choices: &[&str]) -> Value {
    json!({ "type": "string", "description": description, "enum": choices })
}

/// A list whose items each match `item`.
pub fn array(description: &str, item: Value) -> Value {
    json!({ "type": "array", "description": description, "items": item })
}
