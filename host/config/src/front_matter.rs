//! The YAML at the top of a skill or prompt template.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde::Deserialize;

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "kebab-case")]
pub struct FrontMatter {
    pub name: Option<String>,
    pub description: Option<String>,
    pub color: Option<String>,
    pub argument_hint: Option<String>,
    pub disable_model_invocation: bool,
}

/// Splits a document into its front matter and its body.
pub fn split(document: &str) -> Result<(FrontMatter, String)> {
    let document = document.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (skipped, document) = document.split_at(document.len() - document.trim_start().len());
    let lines: Vec<&str> = document.lines().collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let Some(length) =
        lines.split_first().filter(|(first, _)| is_fence(first)).and_then(|(_, rest)| rest.iter().position(is_fence))
    else {
        return Ok((FrontMatter::default(), lines.join("\n").trim().into()));
    };
    // The blank first line stands for the fence, so that errors count lines as the file does.
    let mut yaml = "\n".repeat(skipped.matches('\n').count());
    for field in lines[1..=length].chunk_by(|_, next| next.starts_with([' ', '\t'])) {
        yaml += &format!("\n{}", quote_prose(field).unwrap_or_else(|| field.join("\n")));
    }
    let fields: Option<FrontMatter> =
        yaml_serde::from_str(&yaml).map_err(|error| anyhow!("in its front matter, {error}"))?;
    Ok((fields.unwrap_or_default(), lines[length + 2..].join("\n").trim().into()))
}

/// People write `description: Use when: tests fail` and `argument-hint: [file] [mode]`, which are not YAML.
fn quote_prose(field: &[&str]) -> Option<String> {
    let (key, value) =
        field[0].split_once(": ").filter(|(key, _)| ["description", "argument-hint", "color"].contains(key))?;
    let lines = || [value].into_iter().chain(field[1..].iter().copied());
    let is_cut = !value.trim_start().starts_with(['>', '|', '"', '\''])
        && lines().any(|line| line.contains(" #") || line.starts_with('#'));
    let is_yaml = yaml_serde::from_str::<BTreeMap<String, String>>(&field.join("\n")).is_ok() && !is_cut;
    let prose = serde_json::Value::from(lines().map(str::trim).collect::<Vec<_>>().join(" "));
    (!is_yaml).then(|| format!("{key}: {prose}{}", "\n".repeat(field.len() - 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptions_load_as_their_authors_meant_them() {
        for (written, meant) in [
            ("description: Use when: tests fail\nargument-hint: [file] [mode]\ncolor: red", "Use when: tests fail"),
            ("description: >-\n  Two\n  lines", "Two lines"),
            ("description: \"Quoted: yes\"", "Quoted: yes"),
            ("description: Use when: it\n  goes on", "Use when: it goes on"),
            ("description: Fixes issue #4", "Fixes issue #4"),
        ] {
            for ending in ["\r\n", "\r"] {
                let saved = format!("\u{feff}---\n{written}\n---\n\nBody\n").replace('\n', ending);
                let (fields, body) = split(&saved).unwrap();
                assert_eq!((fields.description.as_deref(), body.as_str()), (Some(meant), "Body"));
            }
        }
    }

    #[test]
    fn an_error_names_the_line() {
        assert!(split("---\nname: a\n*: deny\n---\n").unwrap_err().to_string().contains("line 3"));
    }
}
