//! How a peer describes itself, and what may be in a name.

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, Serialize};
use sha2::{Digest, Sha256};

const MAX_NAME_BYTES: usize = 128;
const MAX_LINE_CHARS: usize = 1000;
const COLORS: [&str; 8] = ["#72F1B8", "#36F9F6", "#FF7EDB", "#FEDE5D", "#C792EA", "#FF8B39", "#4D9DE0", "#FFAA8B"];
pub(crate) const NO_COLOR: &str = "#888888";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    #[default]
    Online,
    Stale,
    #[serde(other)]
    Offline,
}

/// The hub's form, which the other transports share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Card {
    pub session_id: String,
    #[serde(deserialize_with = "line")]
    pub name: String,
    #[serde(deserialize_with = "line")]
    pub purpose: String,
    #[serde(deserialize_with = "line")]
    pub model: String,
    #[serde(deserialize_with = "line", skip_serializing_if = "String::is_empty")]
    pub provider: String,
    #[serde(deserialize_with = "color")]
    pub color: String,
    #[serde(deserialize_with = "line")]
    pub cwd: String,
    #[serde(deserialize_with = "line")]
    pub project: String,
    #[serde(deserialize_with = "or_default")]
    pub explicit: bool,
    #[serde(deserialize_with = "line")]
    pub started_at: String,
    #[serde(deserialize_with = "count")]
    pub context_used_pct: u32,
    #[serde(deserialize_with = "count")]
    pub queue_depth: u32,
    #[serde(deserialize_with = "or_default")]
    pub status: Health,
}

/// JavaScript peers send null for what they leave out.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

pub(crate) fn line<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    or_default(from).map(|text: String| one_line(&text))
}

pub(crate) fn count<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    or_default(from).map(|number: f64| number.round() as u32)
}

fn color<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    or_default(from).map(|text: String| if is_color(&text) { text } else { NO_COLOR.into() })
}

/// A peer's words, made unable to drive a terminal or to forge a row.
pub(crate) fn one_line(text: &str) -> String {
    text.chars().take(MAX_LINE_CHARS).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

pub(crate) fn is_color(text: &str) -> bool {
    text.strip_prefix('#').is_some_and(|hex| hex.len() == 6 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub(crate) fn color_of(session: &str) -> String {
    COLORS[usize::from(Sha256::digest(session)[3]) % COLORS.len()].into()
}

/// Names, pools and ids go into paths, so each must be one plain file name.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    let is_unfit = |letter: char| letter.is_control() || ['/', '\\'].contains(&letter);
    ensure!(
        (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.') && !name.contains(is_unfit),
        "{:?} cannot be a {what}: use 1 to {MAX_NAME_BYTES} bytes, with no slash, control code or leading dot",
        name.chars().take(MAX_NAME_BYTES).collect::<String>()
    );
    Ok(())
}

/// `dev`, `dev2`, `dev3` and so on.
pub(crate) fn numbered(name: &str) -> impl Iterator<Item = String> {
    (1..).map(move |number: u32| if number == 1 { name.into() } else { format!("{name}{number}") })
}

pub(crate) fn timestamp() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_from_a_careless_or_hostile_peer_is_tidied() {
        let json = r#"{"session_id":"s","name":"a\u001b[2J\nb","purpose":null,"color":"red","context_used_pct":12.6}"#;
        let card: Card = serde_json::from_str(json).unwrap();
        assert_eq!((&*card.name, &*card.purpose, &*card.color, card.context_used_pct), ("a [2J b", "", NO_COLOR, 13));
    }

    #[test]
    fn a_name_is_one_plain_file_name() {
        assert!(["dev", "Code Reviewer", "審査", "v1.2"].iter().all(|name| check_name("name", name).is_ok()));
        assert!(
            ["", "..", "../x", "a/b", "a\\b", "a\u{1b}[0m", "a\u{9b}"]
                .iter()
                .all(|name| check_name("name", name).is_err())
        );
    }
}
