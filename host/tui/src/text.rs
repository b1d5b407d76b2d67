//! Rows of styled text, which is what everything on the screen comes down to.

pub mod code;
pub mod markdown;
pub mod picture;
pub mod prose;
mod wrap;

use std::sync::Arc;

use pihost_config::{Color, Theme};
use unicode_width::UnicodeWidthStr;
pub use wrap::{clip, fill, indent, inset, printable, rule, side_by_side, spread, wrap};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    pub fg: Option<Color>,
    pub bg: Option<Color>,
    /// Bit N stands for the terminal's attribute N. Bit 0 marks a hint, which is faint where there is no colour.
    pub effects: u16,
}

impl Style {
    pub const PLAIN: Self = Self { fg: None, bg: None, effects: 0 };

    fn with(self, attribute: u8) -> Self {
        Self { effects: self.effects | 1 << attribute, ..self }
    }

    pub fn bold(self) -> Self {
        self.with(1)
    }

    pub fn italic(self) -> Self {
        self.with(3)
    }

    pub fn underlined(self) -> Self {
        self.with(4)
    }

    pub fn reversed(self) -> Self {
        self.with(7)
    }

    pub fn crossed_out(self) -> Self {
        self.with(9)
    }

    pub fn under(self, top: Self) -> Self {
        Self { fg: top.fg.or(self.fg), bg: top.bg.or(self.bg), effects: self.effects | top.effects }
    }

    pub fn span(self, text: impl Into<String>) -> Span {
        Span { text: text.into(), style: self, role: Role::Text }
    }
}

#[derive(Clone, Default)]
pub enum Role {
    #[default]
    Text,
    /// Indentation, marks and padding, which a copy leaves out.
    Margin,
    /// Has no text. The terminal's cursor goes here.
    Cursor,
    /// The chosen item of a list, which scrolling keeps in sight.
    Focus,
    Link(Arc<str>),
    /// Gets its colours when it is shown.
    Code(code::Place),
    /// Its text is blanks that hold the place.
    Picture(Arc<picture::Strip>),
}

#[derive(Clone, Default)]
pub struct Span {
    pub text: String,
    pub style: Style,
    pub role: Role,
}

impl Span {
    pub fn cursor() -> Self {
        Self::default().playing(Role::Cursor)
    }

    pub fn blank(width: usize) -> Self {
        Self::from(" ".repeat(width)).playing(Role::Margin)
    }

    pub fn playing(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn width(&self) -> usize {
        width(&self.text)
    }
}

impl<T: Into<String>> From<T> for Span {
    fn from(text: T) -> Self {
        Style::PLAIN.span(text)
    }
}

pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

#[derive(Clone, Default)]
pub struct Row {
    pub spans: Vec<Span>,
    /// If its line goes on in the next row: what the break took the place of.
    pub joint: Option<&'static str>,
}

impl Row {
    pub fn width(&self) -> usize {
        self.spans.iter().map(Span::width).sum()
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }

    pub fn has_cursor(&self) -> bool {
        self.spans.iter().any(|span| matches!(span.role, Role::Cursor))
    }

    /// Splits spans so that `bytes` of [`Self::text`] is whole spans, and gives those.
    pub fn isolate(&mut self, bytes: std::ops::Range<usize>) -> &mut [Span] {
        let [first, last] = [bytes.start, bytes.end].map(|mut at| {
            for position in 0..self.spans.len() {
                let span = &mut self.spans[position];
                if at == 0 {
                    return position;
                } else if at < span.text.len() && !matches!(span.role, Role::Picture(_)) {
                    let rest = Span { text: span.text.split_off(span.text.floor_char_boundary(at)), ..span.clone() };
                    self.spans.insert(position + 1, rest);
                    return position + 1;
                }
                at = at.saturating_sub(span.text.len());
            }
            self.spans.len()
        });
        &mut self.spans[first..last.max(first)]
    }
}

impl From<Span> for Row {
    fn from(span: Span) -> Self {
        Self::from_iter([span])
    }
}

impl FromIterator<Span> for Row {
    fn from_iter<T: IntoIterator<Item = Span>>(spans: T) -> Self {
        Self { spans: spans.into_iter().collect(), joint: None }
    }
}

/// The theme, and the other choices that decide how text looks.
#[derive(Clone)]
pub struct Pen {
    pub theme: Arc<Theme>,
    /// Whether a link's address follows its text.
    pub shows_urls: bool,
    /// How to draw pictures, and their greatest width in cells.
    pub pictures: Option<(picture::Protocol, usize)>,
    /// The key that expands output, for hints.
    pub expand_key: String,
}

impl Pen {
    pub fn new(theme: Arc<Theme>) -> Self {
        Self { theme, shows_urls: true, pictures: None, expand_key: "Ctrl+O".into() }
    }

    fn color(&self, token: &str) -> Option<Color> {
        Some(self.theme.color(token)).filter(|color| *color != Color::Default)
    }

    pub fn fg(&self, token: &str) -> Style {
        Style { fg: self.color(token), bg: None, effects: (token == "dim").into() }
    }

    pub fn bg(&self, token: &str) -> Style {
        Style { bg: self.color(token), ..Style::PLAIN }
    }

    pub fn span(&self, token: &str, text: impl Into<String>) -> Span {
        self.fg(token).span(text)
    }
}

pub fn spinner() -> &'static str {
    ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"][(pihost_model::now_ms() / 100 % 10) as usize]
}

pub fn duration(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        _ => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..10_000 => format!("{:.1}k", count as f64 / 1e3),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}
