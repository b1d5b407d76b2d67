//! Prompt templates.

use std::path::PathBuf;

use anyhow::Result;

use crate::front_matter;
use crate::resources::Source;

#[derive(Clone, Debug)]
pub struct Template {
    pub name: String,
    pub description: String,
    /// What to type after its name.
    pub hint: Option<String>,
    /// Empty for one that a plugin supplied.
    pub path: PathBuf,
    pub source: Source,
    body: String,
}

impl Template {
    pub fn parse(name: &str, document: &str) -> Result<Self> {
        let (fields, body) = front_matter::split(document)?;
        let first = body.lines().next().unwrap_or_default();
        let cut = first.char_indices().nth(60).map(|(end, _)| format!("{}...", &first[..end]));
        let description = fields.description.or(cut).unwrap_or(first.into());
        Ok(Self {
            name: name.into(),
            description,
            hint: fields.argument_hint,
            path: PathBuf::new(),
            source: Source::default(),
            body,
        })
    }

    pub(crate) fn found_at(self, path: PathBuf, source: Source) -> Self {
        Self { path, source, ..self }
    }

    /// Fills in the placeholders in one pass, so that an argument is never expanded itself.
    pub fn expand(&self, typed: &str) -> String {
        let arguments = split_arguments(typed);
        let (mut text, mut rest) = (String::new(), self.body.as_str());
        while let Some((before, after)) = rest.split_once('$') {
            let (value, length) = placeholder(after, &arguments).unwrap_or(("$".into(), 0));
            text = text + before + &value;
            rest = &after[length..];
        }
        text + rest
    }
}

/// The value of the placeholder that `source` starts with, after its `$`, and how long that placeholder is.
fn placeholder(source: &str, arguments: &[String]) -> Option<(String, usize)> {
    let value = |name: &str| match name {
        "@" | "ARGUMENTS" => Some(arguments.join(" ")),
        _ => Some(
            name.parse::<usize>().ok()?.checked_sub(1).and_then(|at| arguments.get(at)).cloned().unwrap_or_default(),
        ),
    };
    let Some((inner, _)) = source.strip_prefix('{').and_then(|braced| braced.split_once('}')) else {
        let digits = &source[..source.bytes().take_while(u8::is_ascii_digit).count()];
        let name = ["@", "ARGUMENTS"].into_iter().find(|name| source.starts_with(name)).unwrap_or(digits);
        return Some((value(name)?, name.len()));
    };
    let filled = match inner.split_once(":-") {
        Some((name, default)) => Some(value(name)?).filter(|value| !value.is_empty()).unwrap_or_else(|| default.into()),
        None => {
            let mut bounds = inner.strip_prefix("@:")?.splitn(2, ':').map(str::parse::<usize>);
            let (start, count) = (bounds.next()?.ok()?.saturating_sub(1), bounds.next().transpose().ok()?);
            arguments.iter().skip(start).take(count.unwrap_or(usize::MAX)).cloned().collect::<Vec<_>>().join(" ")
        }
    };
    Some((filled, inner.len() + 2))
}

/// A quote counts only at the start of an argument, and only if it is closed.
fn split_arguments(mut typed: &str) -> Vec<String> {
    let mut arguments = Vec::new();
    loop {
        typed = typed.trim_start();
        let Some(first) = typed.chars().next() else { return arguments };
        let unescaped = |(at, _): &(usize, &str)| !typed[..*at].ends_with('\\');
        let closing = typed.match_indices(first).skip(1).find(unescaped).filter(|_| first == '"' || first == '\'');
        let (argument, length) = match closing {
            Some((end, quote)) => (typed[1..end].replace(&format!("\\{quote}"), quote), end + 1),
            None => {
                let end = typed.find(char::is_whitespace).unwrap_or(typed.len());
                (typed[..end].into(), end)
            }
        };
        arguments.push(argument);
        typed = &typed[length..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn expand(body: &str, typed: &str) -> String {
        Template::parse("t", body).unwrap().expand(typed)
    }

    #[test]
    fn every_placeholder() {
        assert_eq!(expand("Fix: $ARGUMENTS", "it's $2 too high"), "Fix: it's $2 too high");
        assert_eq!(
            expand("$2|$1|$10|${4:-none}|${@:2}|${@:0:1}|$x ${y}", r#""a \" b" c d"#),
            r#"c|a " b||none|c d|a " b|$x ${y}"#
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        #[test]
        fn unquoted_arguments_arrive_as_typed(words in prop::collection::vec("[a語$@{}1][a語$@{}1'\"\\\\]{0,5}", 0..5), noise in "[${}@:1\\-語'\" \\\\]{0,12}") {
            prop_assert_eq!(expand("$@", &words.join("  ")), words.join(" "));
            expand(&noise, &noise);
        }
    }
}
