//! A command file, and how the user's arguments go into it.
//!
//! These are not pihost's prompt templates: `$ARGUMENTS` keeps quotes and line breaks, and arguments that have no
//! placeholder are appended.

use agent_files::Document;
use pihost_sdk::{Context, Error, Result, bail};
use toml::de::DeTable;

const DESCRIPTION_CHARS: usize = 120;

#[derive(Clone, Copy, Debug)]
enum Placeholders {
    /// `$ARGUMENTS`, `$@`, and `$1` onwards.
    Dollars,
    /// `{{args}}`.
    Braces,
    None,
}

#[derive(Debug)]
pub struct Command {
    pub description: String,
    body: String,
    placeholders: Placeholders,
}

impl Command {
    fn new(description: Option<&str>, body: &str, placeholders: Placeholders) -> Result<Self> {
        let body = body.trim();
        let Some(first_line) = body.lines().next() else { bail!("its prompt is empty") };
        let words: Vec<_> = description.unwrap_or(first_line).split_whitespace().collect();
        let description = words.join(" ").chars().take(DESCRIPTION_CHARS).collect();
        Ok(Self { description, body: body.into(), placeholders })
    }

    pub fn from_markdown(text: &str) -> Result<Self> {
        let document = Document::parse(text)?;
        Self::new(document.text("description").as_deref(), &document.body, Placeholders::Dollars)
    }

    pub fn from_toml(text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let table = DeTable::parse(&text).map_err(|error| {
            let line = text.bytes().take(error.span().unwrap_or_default().start).filter(|byte| *byte == b'\n').count();
            Error::new(format_args!("{} at line {}", error.message(), line + 1))
        })?;
        let field = |key: &str| {
            let (_, value) = table.get_ref().iter().find(|(name, _)| name.get_ref().eq_ignore_ascii_case(key))?;
            value.get_ref().as_str()
        };
        Self::new(field("description"), field("prompt").context("it needs `prompt = \"...\"`")?, Placeholders::Braces)
    }

    pub fn from_skill(document: Document, folder: &str) -> Result<Self> {
        let mut command = Self::new(None, &document.body, Placeholders::None)?;
        command.body += &format!("\n\nPaths in this skill start at {folder}.");
        Ok(command)
    }

    /// One pass, so that what the user typed is never expanded itself.
    pub fn expand(&self, typed: &str) -> String {
        let (mut text, mut rest, mut is_used) = (String::new(), self.body.as_str(), false);
        let words = split(typed);
        while let Some(letter) = rest.chars().next() {
            let placeholder = self.placeholder(rest, typed, &words);
            is_used |= placeholder.is_some();
            let (value, length) = placeholder.unwrap_or((&rest[..letter.len_utf8()], letter.len_utf8()));
            text += value;
            rest = &rest[length..];
        }
        if is_used || typed.is_empty() { text } else { format!("{text}\n\n{typed}") }
    }

    /// The value and the length of the placeholder that `rest` starts with.
    fn placeholder<'a>(&self, rest: &str, typed: &'a str, words: &[&'a str]) -> Option<(&'a str, usize)> {
        let whole = |name: &str| rest.starts_with(name).then_some((typed, name.len()));
        let numbered = || {
            let after = rest.strip_prefix('$')?;
            let digits = after.bytes().take_while(u8::is_ascii_digit).count();
            let at = after[..digits].parse::<usize>().ok()?.checked_sub(1)?;
            Some((words.get(at).copied().unwrap_or_default(), digits + 1))
        };
        match self.placeholders {
            Placeholders::Dollars => whole("$ARGUMENTS").or_else(|| whole("$@")).or_else(numbered),
            Placeholders::Braces => whole("{{args}}"),
            Placeholders::None => None,
        }
    }
}

/// A quote groups words only if it starts one and is closed, so an apostrophe is just a letter.
fn split(typed: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), typed.trim_start());
    while !rest.is_empty() {
        let quoted = ['"', '\''].into_iter().find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
        let (word, after) = quoted.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(body: &str, typed: &str) -> String {
        Command::from_markdown(body).unwrap().expand(typed)
    }

    #[test]
    fn numbered_placeholders_take_words_and_quoted_phrases() {
        assert_eq!(expand("$2|$1|$10|$11|$0 $x", "\"a b\" it's 3 4 5 6 7 8 9 ten"), "it's|a b|ten||$0 $x");
    }

    #[test]
    fn toml_has_only_its_own_placeholder_and_its_errors_name_the_line() {
        let command = Command::from_toml("prompt = '''\r\nawk $1\r\n{{args}}\r\n'''").unwrap();
        assert_eq!((&*command.description, &*command.expand("{{args}} x")), ("awk $1", "awk $1\n{{args}} x"));
        assert!(Command::from_toml("description = 'a'\nprompt = b c").unwrap_err().message.ends_with("line 2"));
    }

    #[test]
    fn whatever_is_typed_arrives_as_it_was() {
        let pieces = ["$1", "$@", "$ARGUMENTS", "$$", "$&", "'", "\"", " ", "\n", "\\", "語", "a"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let typed: String = (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(expand("<$ARGUMENTS|$@>", &typed), format!("<{typed}|{typed}>"));
            assert_eq!(expand("Fix it", &typed), format!("Fix it\n\n{typed}"));
            assert!(split(&typed).iter().all(|word| typed.contains(word)));
        }
    }
}
