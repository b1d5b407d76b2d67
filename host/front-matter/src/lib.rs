//! Markdown with YAML front matter, as people write it. It is built for the host and for plugins.

use yaml_serde::{Mapping, Value};

const LIMIT_KEYS: [&str; 5] = ["writeroots", "tools", "allowedtools", "disallowedtools", "permission"];
/// People write sentences here, such as `Use when: tests fail`, or `#36F9F6`, without quoting them.
const PROSE_KEYS: [&str; 3] = ["description", "argumenthint", "color"];

#[derive(Debug, Default)]
pub struct Document {
    fields: Mapping,
    /// The whole document, with every line ending as LF.
    text: String,
    pub body: String,
}

impl Document {
    /// An error names the line.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::read(text, |line| Err(format!("the front matter at line {line} has no closing ---")))
    }

    /// As Pi reads skills and prompts: a `---` that is never closed is part of the body.
    pub fn parse_leniently(text: &str) -> Result<Self, String> {
        Self::read(text, |_| Ok(()))
    }

    fn read(text: &str, unclosed: fn(usize) -> Result<(), String>) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() };
        let is_fence = |line: &str| line.trim_end() == "---";
        let first = text.lines().enumerate().find(|(_, line)| !line.trim().is_empty());
        let open = first.filter(|(_, line)| is_fence(line)).map(|(at, _)| at);
        let length = |open: usize| text.lines().skip(open + 1).position(is_fence);
        let Some((open, length)) = open.and_then(|open| Some((open, length(open)?))) else {
            open.into_iter().try_for_each(|open| unclosed(open + 1))?;
            return Ok(Self { body: text.trim().into(), text, ..Self::default() });
        };
        let lines: Vec<_> = text.lines().skip(open + 1).take(length).collect();
        // Blank lines stand for those above, so that errors count lines as the file does.
        let yaml = "\n".repeat(open + 1) + &quote_prose(&lines);
        let fields = match yaml_serde::from_str(&yaml).map_err(|error| format!("in its front matter: {error}"))? {
            Value::Mapping(fields) => fields,
            Value::Null => Mapping::new(),
            _ => return Err(format!("the front matter at line {} is not `key: value` lines", open + 2)),
        };
        let body = text.splitn(open + length + 3, '\n').nth(open + length + 2).unwrap_or_default().trim().into();
        Ok(Self { fields, text, body })
    }

    /// Keys match in any case, and with or without `-` and `_`.
    pub fn field(&self, key: &str) -> Option<&Value> {
        let is_it = |name: &Value| name.as_str().is_some_and(|name| fold(name) == fold(key));
        self.fields.iter().find(|(name, value)| is_it(name) && !value.is_null()).map(|(_, value)| value)
    }

    /// A field that is a word, a number or a sentence, on one line.
    pub fn text(&self, key: &str) -> Option<String> {
        let text = match self.field(key)? {
            Value::Number(number) => number.to_string(),
            other => other.as_str()?.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        (!text.is_empty()).then_some(text)
    }

    /// A field that is a list of texts, or one text.
    pub fn list(&self, key: &str) -> Result<Option<Vec<String>>, String> {
        let Some(value) = self.field(key) else { return Ok(None) };
        let items = value.as_sequence().map_or(std::slice::from_ref(value), Vec::as_slice);
        let text = |item: &Value| item.as_str().map(str::trim).filter(|text| !text.is_empty()).map(Into::into);
        let texts: Option<_> = items.iter().map(text).collect();
        texts.map(Some).ok_or_else(|| format!("`{key}` at line {} needs a list of texts", self.line_of(key)))
    }

    /// The first key that is not among `known`.
    pub fn unknown_key(&self, known: &[&str]) -> Option<&str> {
        self.fields.keys().filter_map(Value::as_str).find(|key| known.iter().all(|other| fold(other) != fold(key)))
    }

    /// The first line, counted from 1, that starts with this key.
    pub fn line_of(&self, key: &str) -> usize {
        self.text.lines().position(|line| key_of(line) == Some(fold(key))).map_or(1, |at| at + 1)
    }

    /// A line that sets a limit on tools where none would be read: in a file with no front matter at its top.
    pub fn stray_limit(&self) -> Option<usize> {
        let is_limit = |line: &str| sets_limit(line) && line.starts_with(char::is_lowercase);
        self.text.lines().position(is_limit).filter(|_| self.fields.is_empty()).map(|at| at + 1)
    }
}

/// A key, without what may differ between two spellings of it.
pub fn fold(name: &str) -> String {
    name.trim().replace(['-', '_'], "").to_lowercase()
}

fn key_of(line: &str) -> Option<String> {
    line.split_once(':').map(|(key, _)| fold(key))
}

fn sets_limit(line: &str) -> bool {
    key_of(line).is_some_and(|key| LIMIT_KEYS.contains(&key.as_str()))
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// Quotes the unquoted values of [`PROSE_KEYS`], and keeps every line where it was.
fn quote_prose(lines: &[&str]) -> String {
    let (mut yaml, mut rest) = (String::new(), lines);
    while let Some((line, below)) = rest.split_first() {
        rest = below;
        let is_prose = !is_indented(line) && key_of(line).is_some_and(|key| PROSE_KEYS.contains(&key.as_str()));
        // A limit that is indented by mistake must be an error, not more of the description.
        let more = below.iter().take_while(|line| is_indented(line) && !sets_limit(line)).count();
        match line.split_once(':').filter(|(_, value)| is_prose && is_unquoted(value.trim(), more)) {
            Some((key, value)) => {
                let parts: Vec<_> = [value].into_iter().chain(below[..more].iter().copied()).collect();
                yaml += &format!("{key}: '{}'\n", parts.join("\n ").trim_start().replace('\'', "''"));
                rest = &below[more..];
            }
            None => yaml += &format!("{line}\n"),
        }
    }
    yaml
}

/// `more` is the number of lines that it goes on for.
fn is_unquoted(value: &str, more: usize) -> bool {
    match value.chars().next() {
        None => false,
        Some('"' | '\'' | '|' | '>') => more == 0 && yaml_serde::from_str::<String>(value).is_err(),
        Some(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptions_load_as_their_authors_meant_them() {
        for (written, meant) in [
            ("description: Use when: tests fail\nargument-hint: [file] [mode]\ncolor: red", "Use when: tests fail"),
            ("description: >-\n  Two\n  lines", "Two lines"),
            ("description:\n  Two\n  lines", "Two lines"),
            ("description: It's long.\n  Example: this one", "It's long. Example: this one"),
            ("description: \"Quoted: yes\" # why", "Quoted: yes"),
            ("description: \"Quoted,\n  over: two lines\"", "Quoted, over: two lines"),
            ("description: \"Fast\" scout", "\"Fast\" scout"),
            ("Description: Fixes issue #4  ", "Fixes issue #4"),
        ] {
            let saved = format!("\u{feff}\n---\n{written}\n--- \n\nBody\n---\nMore\n").replace('\n', "\r\n");
            let document = Document::parse(&saved).unwrap();
            assert_eq!((document.text("description").as_deref(), &*document.body), (Some(meant), "Body\n---\nMore"));
        }
    }

    #[test]
    fn any_sentence_survives_as_a_description_and_no_noise_panics() {
        let letters: Vec<char> = "a語 :#'\"[]{}*&!|>-\\,%@`\t\n\r".chars().collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let noise: String = (0..random.usize(..12)).map(|_| letters[random.usize(..letters.len())]).collect();
            let sentence = format!("a{noise}").split_whitespace().collect::<Vec<_>>().join(" ");
            let document = Document::parse(&format!("---\ndescription: {sentence}\nname: n\n---\nBody")).unwrap();
            assert_eq!((document.text("description"), document.text("name")), (Some(sentence), Some("n".into())));
            let _ = Document::parse(&format!("---\ndescription:{noise}\n{noise}\n---\n{noise}"));
        }
    }
}
