//! What this terminal can show, going by the environment and the user's settings.

use pihost_config::TerminalSettings;
use serde_json::Value;

use crate::text::picture::Protocol;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    None,
    Indexed,
    True,
}

#[derive(Clone, Copy)]
pub struct Abilities {
    pub depth: Depth,
    pub has_links: bool,
    pub pictures: Option<Protocol>,
}

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

/// The environment's word on whether the background is light. The terminal's own comes later, if it answers.
pub fn seems_light() -> bool {
    matches!(variable("COLORFGBG").rsplit(';').next(), Some("7" | "15"))
}

impl Abilities {
    pub fn detect(settings: &TerminalSettings) -> Self {
        let names =
            format!("{} {} {}", variable("TERM"), variable("TERM_PROGRAM"), variable("LC_TERMINAL")).to_lowercase();
        // A multiplexer passes on neither pictures nor, reliably, links.
        let is_direct = variable("TMUX").is_empty() && !names.starts_with("screen") && !names.starts_with("tmux");
        let is = |known: &[&str]| is_direct && known.iter().any(|name| names.contains(name));
        let switch = |name: &str, setting: &Value| match variable(name).as_str() {
            "0" => Some(false),
            "1" => Some(true),
            _ => setting.as_bool(),
        };
        let is_modern = is(&["kitty", "ghostty", "wezterm", "iterm", "vscode", "alacritty", "foot"]);
        let has_true_color = is_modern || ["truecolor", "24bit"].contains(&variable("COLORTERM").as_str());
        let depth = match switch("PI_TRUE_COLOR", &settings.true_color).unwrap_or(has_true_color) {
            _ if !variable("NO_COLOR").is_empty() => Depth::None,
            true => Depth::True,
            false => Depth::Indexed,
        };
        let chosen = Some(variable("PI_IMAGE_PROTOCOL")).filter(|name| !name.is_empty() && name != "auto");
        let pictures = match chosen.as_deref().or(settings.images.as_str()) {
            _ if settings.show_images == Some(false) => None,
            Some("kitty") => Some(Protocol::Kitty),
            Some("iterm2") => Some(Protocol::Iterm),
            Some("none") => None,
            _ if settings.images == false => None,
            _ if is(&["kitty", "ghostty"]) => Some(Protocol::Kitty),
            _ => is(&["iterm", "wezterm"]).then_some(Protocol::Iterm),
        };
        let has_links =
            is_modern || is_direct && ["VTE_VERSION", "WT_SESSION"].iter().any(|name| !variable(name).is_empty());
        Self { depth, has_links: switch("PI_HYPERLINKS", &settings.hyperlinks).unwrap_or(has_links), pictures }
    }
}
