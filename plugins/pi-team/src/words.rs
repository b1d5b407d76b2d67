//! Taking typed text apart, and putting commands and lists together.

use pihost_sdk::{Result, bail};

const MAX_TEXT_BYTES: usize = 16_000;
const LISTED_FILES: usize = 20;

/// The first word, and what follows it.
pub fn split_word(text: &str) -> (&str, &str) {
    text.trim().split_once(char::is_whitespace).map_or((text.trim(), ""), |(word, rest)| (word, rest.trim_start()))
}

/// The value of `option`, if the text starts with it, and what follows.
pub fn take_option<'a>(text: &'a str, option: &str) -> Option<(&'a str, &'a str)> {
    match split_word(text) {
        (word, rest) if word == option => Some(split_word(rest)),
        (word, rest) => Some((word.strip_prefix(option)?.strip_prefix('=')?, rest)),
    }
}

/// Without the quotes around it, if they are around all of it.
pub fn unquoted(text: &str) -> &str {
    let inside = |(open, close): (char, char)| {
        let inside = text.strip_prefix(open)?.strip_suffix(close)?;
        // In `"a" or "b"` the first inner quote closes, and in `"say "a" now"` it opens.
        let closes_early = inside.split_once(close).is_some_and(|(before, after)| {
            !before.ends_with([' ', '(']) && !after.starts_with(char::is_alphanumeric) && !before.contains(open)
        });
        (!closes_early).then_some(inside)
    };
    [('"', '"'), ('\'', '\''), ('“', '”')].into_iter().find_map(inside).unwrap_or(text).trim()
}

/// Without the space around it, unless it is blank.
pub fn given(text: Option<impl AsRef<str>>) -> Option<String> {
    text.map(|text| text.as_ref().trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn check_length(text: &str) -> Result {
    if text.len() > MAX_TEXT_BYTES {
        bail!("that is longer than {MAX_TEXT_BYTES} bytes. Put it in a file, and name the file instead");
    }
    Ok(())
}

/// One word of a shell command.
pub fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./:=@,+".contains(letter));
    if is_plain && !word.is_empty() { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

pub fn command_line(words: &[impl AsRef<str>]) -> String {
    words.iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// The first few, and how many more there are.
pub fn some_of<'a>(paths: impl IntoIterator<Item = &'a String>) -> String {
    let paths: Vec<_> = paths.into_iter().map(String::as_str).collect();
    let more = paths.len().checked_sub(LISTED_FILES).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    paths[..paths.len().min(LISTED_FILES)].join(", ") + &more.unwrap_or_default()
}
