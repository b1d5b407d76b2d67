//! Keeps a server's credentials out of whatever it says. Some servers will echo their headers or their environment.

use parking_lot::Mutex;
use serde_json::Value;

/// A shorter value would turn up in ordinary text.
const MIN_SECRET_BYTES: usize = 8;
const TELLING_WORDS: [&str; 9] =
    ["key", "apikey", "token", "secret", "password", "passwd", "authorization", "cookie", "pat"];

#[derive(Default)]
pub(crate) struct Secrets(Mutex<Vec<String>>);

impl Secrets {
    pub fn add(&self, secret: &str) {
        let mut known = self.0.lock();
        if secret.len() >= MIN_SECRET_BYTES && !known.iter().any(|known| known == secret) {
            known.push(secret.into());
        }
    }

    /// Notes the value of a header or a variable, if its name says that it is a secret.
    pub fn consider(&self, name: &str, value: &str) {
        let name = name.to_ascii_lowercase();
        if name.rsplit(['-', '_']).next().is_some_and(|word| TELLING_WORDS.contains(&word)) {
            self.add(["Bearer ", "Basic "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value));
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
            Value::Object(fields) => fields.values_mut().for_each(|field| self.strike_within(field)),
            _ => {}
        }
    }
}
