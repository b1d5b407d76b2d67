//! The bundled themes are whole and readable, in true colour and on a 256-colour terminal.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use pihost_e2e::*;

type Rgb = [u8; 3];

const TOOL_BACKGROUNDS: [&str; 3] = ["toolPendingBg", "toolSuccessBg", "toolErrorBg"];
/// Drawn only as rules, on the terminal's own background.
const LINES: [&str; 7] =
    ["border", "borderMuted", "mdCodeBlockBorder", "mdQuoteBorder", "mdHr", "scrollbarTrack", "thinkingOff"];
/// Text that is meant to recede.
const FAINT: [&str; 5] = ["dim", "toolDiffContext", "mdLinkUrl", "syntaxComment", "thinkingMinimal"];

struct Theme(Value);

fn themes() -> Vec<Theme> {
    let load = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let theme: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        assert_eq!(theme["name"], path.file_stem().unwrap().to_str().unwrap());
        Theme(theme)
    };
    fs::read_dir(repository().join("themes")).unwrap().map(load).collect()
}

fn keys(object: &Value) -> BTreeSet<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

impl Theme {
    /// `None` for the terminal's own colour.
    fn color(&self, token: &str) -> Option<Rgb> {
        let variable = self.0["colors"].get(token).unwrap_or(&self.0["export"][token]).as_str().unwrap();
        let hex = |text: &str| u32::from_str_radix(text.strip_prefix('#').unwrap(), 16).unwrap().to_be_bytes();
        let [_, rgb @ ..] = (!variable.is_empty()).then(|| hex(self.0["vars"][variable].as_str().unwrap()))?;
        Some(rgb)
    }

    /// A theme does not set the terminal's background, so it has to suit the common ones as well as its own.
    fn pages(&self) -> [Rgb; 3] {
        let own = self.color("pageBg").unwrap();
        match self.0["appearance"].as_str() {
            Some("dark") => [own, [0, 0, 0], [40, 44, 52]],
            Some("light") => [own, [255, 255, 255], [253, 246, 227]],
            other => panic!("the appearance of {} is {other:?}", self.0["name"]),
        }
    }

    /// Each token, a background that it may be drawn on, and the least contrast between them.
    fn pairings(&self) -> Vec<(&str, Rgb, f64)> {
        let (backgrounds, foregrounds): (Vec<_>, Vec<_>) =
            keys(&self.0["colors"]).into_iter().partition(|token| token.ends_with("Bg"));
        let panels =
            backgrounds.iter().filter(|token| **token != "searchMatchBg").filter_map(|token| self.color(token));
        let everywhere: Vec<_> = panels.chain(self.pages()).collect();
        let pair = |token| {
            let (backgrounds, least) = match token {
                "searchMatchText" => (vec![self.color("searchMatchBg").unwrap()], 4.5),
                _ if LINES.contains(&token) => (self.pages().into(), 1.7),
                _ if FAINT.contains(&token) => (everywhere.clone(), 3.0),
                _ => (everywhere.clone(), 4.5),
            };
            backgrounds.into_iter().map(move |background| (token, background, least))
        };
        foregrounds.into_iter().flat_map(pair).collect()
    }
}

/// The ratio that WCAG 2 defines.
fn contrast(a: Rgb, b: Rgb) -> f64 {
    let linear = |value: f64| if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) };
    let luminance = |rgb: Rgb| {
        let [red, green, blue] = rgb.map(|value| linear(f64::from(value) / 255.0));
        0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
    };
    (luminance(a) / luminance(b)).max(luminance(b) / luminance(a))
}

/// The nearest of the 240 colours that every 256-colour terminal agrees on.
fn approximated(rgb: Rgb) -> Rgb {
    let cube = (0..216).map(|index| [36, 6, 1].map(|place| [0, 95, 135, 175, 215, 255][index / place % 6]));
    let distance = |other: &Rgb| rgb.iter().zip(other).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum::<u32>();
    cube.chain((0..24).map(|step| [8 + 10 * step; 3])).min_by_key(distance).unwrap()
}

#[test]
fn each_has_every_token_of_pis_schema_and_no_other() {
    let Some(path) = sample("pi-themes/theme.schema.json") else { return };
    let schema: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    for Theme(theme) in themes() {
        assert!(keys(&theme).is_subset(&keys(&schema["properties"])), "{}", theme["name"]);
        for part in ["colors", "export"] {
            assert_eq!(keys(&theme[part]), keys(&schema["properties"][part]["properties"]), "{}", theme["name"]);
        }
    }
}

#[test]
fn text_can_be_read_on_every_background() {
    for theme in themes() {
        for (token, background, least) in theme.pairings() {
            let Some(color) = theme.color(token) else { continue };
            let (exact, coarse) =
                (contrast(color, background), contrast(approximated(color), approximated(background)));
            assert!(
                exact >= least && coarse >= least * 0.9,
                "{token} of {} on {background:?} has a contrast of {exact:.2}, and {coarse:.2} in 256 colours",
                theme.0["name"]
            );
        }
    }
}

#[test]
fn states_stay_apart_in_256_colours() {
    for theme in themes() {
        for tokens in [TOOL_BACKGROUNDS, ["success", "warning", "error"], ["muted", "dim", "border"]] {
            let colors: HashSet<_> = tokens.map(|token| approximated(theme.color(token).unwrap())).into();
            assert_eq!(colors.len(), 3, "{tokens:?} of {}", theme.0["name"]);
        }
    }
}
