//! The fields at the top of a skill, a prompt template or a persona.

use anyhow::{Context, Error, Result};
use pihost_front_matter::Document;

#[derive(Debug, Default, PartialEq)]
pub struct FrontMatter {
    pub name: Option<String>,
    pub description: Option<String>,
    pub color: Option<String>,
    pub argument_hint: Option<String>,
    pub disable_model_invocation: bool,
}

/// Splits a document into its front matter and its body.
pub fn split(text: &str) -> Result<(FrontMatter, String)> {
    let document = Document::parse_leniently(text).map_err(Error::msg)?;
    // A description's own line breaks reach the model.
    let description = document
        .field("description")
        .and_then(|text| text.as_str())
        .map(|text| text.trim_end_matches([' ', '\t']).into());
    let is_hidden = document.field("disable-model-invocation").map_or(Some(false), |value| value.as_bool());
    let fields = FrontMatter {
        name: document.text("name"),
        description: description.filter(|text: &String| !text.is_empty()),
        color: document.text("color"),
        argument_hint: document.text("argument-hint"),
        disable_model_invocation: is_hidden
            .context("in its front matter, disable-model-invocation must be true or false")?,
    };
    Ok((fields, document.body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_at_the_top_is_text_and_an_error_names_its_line() {
        assert_eq!(split("---\nJust text").unwrap(), (FrontMatter::default(), "---\nJust text".into()));
        assert!(split("---\nname: a\n*: deny\n---\n").unwrap_err().to_string().contains("line 3"));
        assert!(
            split("---\ndisable-model-invocation: maybe\n---\n").unwrap_err().to_string().contains("true or false")
        );
    }
}
