//! The hub's errors.

use serde_json::{Value, json};

#[derive(Debug)]
pub(super) struct Refusal {
    pub status: u16,
    code: &'static str,
    details: Option<Value>,
}

pub(super) type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Refusal {
    pub const fn new(status: u16, code: &'static str) -> Self {
        Self { status, code, details: None }
    }

    pub fn invalid(why: impl std::fmt::Display) -> Self {
        Self::new(400, "invalid_request").with(json!({"reason": why.to_string()}))
    }

    pub fn too_large(max_bytes: usize) -> Self {
        Self::new(413, "payload_too_large").with(json!({"max_bytes": max_bytes}))
    }

    pub fn with(self, details: Value) -> Self {
        Self { details: Some(details), ..self }
    }

    pub fn body(self) -> Value {
        let mut body = json!({"ok": false, "error": self.code});
        self.details.into_iter().for_each(|details| body["details"] = details);
        body
    }
}
