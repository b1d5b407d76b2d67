//! From theme tokens to the colours that this terminal has.

use std::sync::LazyLock;

use pihost_config::{Color as ThemeColor, Theme};
use ratatui::style::{Color, Style};
use ratatui::text::Span;

#[derive(PartialEq)]
enum Depth {
    None,
    Indexed,
    True,
}

static DEPTH: LazyLock<Depth> = LazyLock::new(|| {
    let variable = |name| std::env::var(name).unwrap_or_default();
    match (variable("PI_TRUE_COLOR").as_str(), variable("COLORTERM").as_str()) {
        _ if !variable("NO_COLOR").is_empty() => Depth::None,
        ("0", _) => Depth::Indexed,
        ("1", _) | (_, "truecolor" | "24bit") => Depth::True,
        _ => Depth::Indexed,
    }
});

pub(crate) trait Paint {
    fn fg(&self, token: &str) -> Style;
    fn bg(&self, token: &str) -> Style;

    fn span(&self, token: &str, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self.fg(token))
    }
}

impl Paint for Theme {
    fn fg(&self, token: &str) -> Style {
        Style { fg: color(self, token), ..Style::new() }
    }

    fn bg(&self, token: &str) -> Style {
        Style { bg: color(self, token), ..Style::new() }
    }
}

fn color(theme: &Theme, token: &str) -> Option<Color> {
    Some(match theme.color(token) {
        _ if *DEPTH == Depth::None => return None,
        ThemeColor::Default => return None,
        ThemeColor::Indexed(index) => Color::Indexed(index),
        ThemeColor::Rgb(red, green, blue) if *DEPTH == Depth::True => Color::Rgb(red, green, blue),
        ThemeColor::Rgb(red, green, blue) => Color::Indexed(nearest_indexed([red, green, blue])),
    })
}

/// The closer of the nearest colour in the 6x6x6 cube and the nearest grey.
fn nearest_indexed(rgb: [u8; 3]) -> u8 {
    const LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    let distance = |other: [u8; 3]| rgb.iter().zip(other).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>();
    let cube = rgb.map(|value| (0..6u8).min_by_key(|level| LEVELS[usize::from(*level)].abs_diff(value)).unwrap_or(0));
    let grey = (0..24u8).min_by_key(|step| distance([8 + 10 * step; 3])).unwrap_or(0);
    if distance([8 + 10 * grey; 3]) < distance(cube.map(|level| LEVELS[usize::from(level)])) {
        232 + grey
    } else {
        16 + 36 * cube[0] + 6 * cube[1] + cube[2]
    }
}

pub(crate) fn spinner() -> &'static str {
    ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"][(pihost_model::now_ms() / 100 % 10) as usize]
}

pub(crate) fn duration(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        _ => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}
