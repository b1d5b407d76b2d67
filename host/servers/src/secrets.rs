//! Keeps a server's credentials out of whatever it says. Some servers will echo their headers or their environment.

use std::cmp::Reverse;

use parking_lot::Mutex;
use serde_json::Value;

/// A shorter value would turn up in ordinary text.
const MIN_SECRET_BYTES: usize = 8;
const MAX_WORD_BYTES: usize = 12;
/// A secret's name ends in one of these, as `PGPASSWORD` and `accessToken` do.
const TELLING_ENDINGS: [&str; 7] = ["apikey", "token", "secret", "password", "passwd", "authorization", "cookie"];
/// These tell only as a word of their own, and not in `HOTKEY` or `COMPAT`.
const TELLING_WORDS: [&str; 2] = ["key", "pat"];
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];

#[derive(Default)]
pub(crate) struct Secrets(Mutex<Vec<String>>);

impl Secrets {
    pub fn add(&self, secret: &str) {
        let mut known = self.0.lock();
        // A word such as `postgres` is also in tools' names, schemas and cursors, which must stay as they are.
        let is_word = secret.len() <= MAX_WORD_BYTES && secret.bytes().all(|byte| byte.is_ascii_lowercase());
        if secret.len() >= MIN_SECRET_BYTES && !is_word && !known.iter().any(|known| known == secret) {
            known.push(secret.into());
            // Striking a secret that lies within another first would leave the rest of the other.
            known.sort_by_key(|secret| Reverse(secret.len()));
        }
    }

    /// Notes the value of a header or a variable, if its name says that it is a secret.
    pub fn consider(&self, name: &str, value: &str) {
        let name = name.to_ascii_lowercase();
        let last_word = name.rsplit(['-', '_']).next().unwrap_or_default();
        if TELLING_WORDS.contains(&last_word) || TELLING_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            let schemed = value.split_once(' ').filter(|(scheme, _)| SCHEMES.contains(&&*scheme.to_ascii_lowercase()));
            self.add(schemed.map_or(value, |(_, credentials)| credentials));
        }
    }

    pub fn strike(&self, text: &mut String) {
        for secret in self.0.lock().iter() {
            if text.contains(secret) {
                *text = text.replace(secret, "[secret]");
            }
        }
    }

    pub fn strike_within(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.strike(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.strike_within(item)),
            Value::Object(fields) => {
                // These go back to the server, and a tool's name is what guards judge.
                let is_tool = fields.contains_key("inputSchema");
                let is_handle = |key: &str| key == "nextCursor" || is_tool && key == "name";
                fields.iter_mut().filter(|(key, _)| !is_handle(key)).for_each(|(_, field)| self.strike_within(field));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_weak_password_does_not_spoil_a_tool() {
        let secrets = Secrets::default();
        ["postgres", "shop_admin"].iter().for_each(|password| secrets.consider("DB_PASSWORD", password));
        let tool =
            |said| json!({"name": "shop_admin_query", "description": said, "inputSchema": {"required": ["postgres"]}});
        let mut listed = json!({"tools": [tool("as shop_admin")], "nextCursor": "shop_admin"});
        secrets.strike_within(&mut listed);
        assert_eq!(listed, json!({"tools": [tool("as [secret]")], "nextCursor": "shop_admin"}));
    }
}
