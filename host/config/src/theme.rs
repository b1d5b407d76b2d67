//! Themes, in Pi's format.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use palette::{Clamp, FromColor, Okhsl, Oklch, Srgb};
use serde::Deserialize;
use serde_json::Value;

use crate::json::read_text;

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/themes.rs"));
/// The tokens that a theme may leave out, and those that then stand in.
const FALLBACKS: [(&str, &str); 5] = [
    ("thinkingMax", "thinkingXhigh"),
    ("scrollbarTrack", "muted"),
    ("scrollbarThumb", "text"),
    ("searchMatchBg", "selectedBg"),
    ("searchMatchText", "text"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Color {
    /// The terminal's own.
    Default,
    Indexed(u8),
    Rgb(u8, u8, u8),
}

#[derive(Clone, Debug)]
pub struct Theme {
    pub name: String,
    /// The file that it came from, if any.
    pub path: Option<PathBuf>,
    colors: HashMap<String, Color>,
}

#[derive(Deserialize)]
struct ThemeFile {
    name: String,
    #[serde(default)]
    vars: HashMap<String, Value>,
    colors: HashMap<String, Value>,
}

impl Theme {
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    pub fn built_in(name: &str) -> Option<Self> {
        Self::parse(BUILT_IN.iter().find(|(built_in, _)| *built_in == name)?.1).ok()
    }

    /// The theme for a user who has chosen none.
    pub fn usual(on_light_background: bool) -> Self {
        Self::built_in(if on_light_background { "light" } else { "dark" }).expect("both are built in")
    }

    pub fn load(path: &Path) -> Result<Self> {
        let theme = Self::parse(&read_text(path)?.unwrap_or_default());
        Ok(Self { path: Some(path.into()), ..theme.with_context(|| format!("in the theme {}", path.display()))? })
    }

    pub fn parse(json: &str) -> Result<Self> {
        let file: ThemeFile = serde_json::from_str(json)?;
        let resolve = |(token, value): (&String, &Value)| {
            let chain =
                std::iter::successors(Some(value), |value| file.vars.get(value.as_str()?)).take(file.vars.len() + 1);
            let color = chain.last().and_then(parse_color);
            match color {
                Some(color) => Ok((token.clone(), color)),
                None => bail!("\"{token}\" is {value}, which is neither a colour nor a variable that leads to one"),
            }
        };
        let mut colors: HashMap<_, _> = file.colors.iter().map(resolve).collect::<Result<_>>()?;
        for (token, stand_in) in FALLBACKS {
            if let Some(color) = colors.get(stand_in).copied() {
                colors.entry(token.into()).or_insert(color);
            }
        }
        Ok(Self { colors, path: None, name: file.name })
    }

    /// A token that the theme lacks has the terminal's own colour, unless it is itself a colour, as `#RRGGBB`.
    pub fn color(&self, token: &str) -> Color {
        let literal = || token.starts_with('#').then(|| parse_color(&token.into())).flatten();
        self.colors.get(token).copied().or_else(literal).unwrap_or(Color::Default)
    }
}

fn parse_color(value: &Value) -> Option<Color> {
    let Some(text) = value.as_str() else { return Some(Color::Indexed(value.as_u64()?.try_into().ok()?)) };
    let number = |part: &str| match part.strip_suffix('%') {
        Some(percent) => percent.parse::<f32>().ok().map(|percent| percent / 100.0),
        None => part.trim_end_matches("deg").parse().ok(),
    };
    let rgb: Srgb<u8> = match text.trim().to_lowercase().strip_suffix(')').and_then(|call| call.split_once('(')) {
        _ if text.is_empty() => return Some(Color::Default),
        None => text.strip_prefix('#').filter(|digits| digits.is_ascii())?.parse().ok()?,
        Some((space, parts)) => {
            let [a, b, c] = parts.split_whitespace().map(number).collect::<Option<Vec<f32>>>()?[..] else {
                return None;
            };
            match space {
                "oklch" => Srgb::from_color(Oklch::new(a, b, c)).clamp().into_format(),
                "okhsl" => Srgb::from_color(Okhsl::new(a, b, c)).clamp().into_format(),
                _ => return None,
            }
        }
    };
    Some(Color::Rgb(rgb.red, rgb.green, rgb.blue))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_colour() {
        let colors = r##"{"a": "#f80", "b": "far", "c": 9, "d": "", "e": "oklch(100% 0 0)", "f": "okhsl(0 0% 0%)"}"##;
        let theme = Theme::parse(&format!(
            r##"{{"name": "t", "vars": {{"far": "near", "near": "#010203"}}, "colors": {colors}}}"##
        ))
        .unwrap();
        let expected = [
            Color::Rgb(255, 136, 0),
            Color::Rgb(1, 2, 3),
            Color::Indexed(9),
            Color::Default,
            Color::Rgb(255, 255, 255),
            Color::Rgb(0, 0, 0),
        ];
        assert_eq!(["a", "b", "c", "d", "e", "f"].map(|token| theme.color(token)), expected);
        assert!(Theme::parse(r#"{"name": "t", "vars": {"x": "x"}, "colors": {"a": "x"}}"#).is_err());
        assert!(Theme::built_in_names().all(|name| Theme::built_in(name).is_some()));
    }
}
