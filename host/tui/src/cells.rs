//! The pieces of a transcript, and how each looks.

use pihost_agent::text::{head, with_controls_shown};
use pihost_agent::{Level, Rendering, ToolOutput};
use pihost_config::Theme;
use pihost_model::Block;
use ratatui::style::Style;
use ratatui::text::Span;
use serde_json::Value;

use crate::markdown;
use crate::paint::{Paint, duration};
use crate::prose::Prose;
use crate::views::Layout;
use crate::wrap::{Row, clip, fill, indent, wrap};

const PREVIEW_LINES: usize = 5;
const DIFF_PREVIEW_LINES: usize = 30;
const MAX_VIEW_ROWS: usize = 2000;

pub(crate) enum Content {
    User(String),
    Reply(String),
    Thinking(String),
    Call(Call),
    /// A plugin's message, or a summary.
    Labelled {
        label: String,
        text: String,
        folded: bool,
    },
    Notice {
        source: Option<String>,
        level: Level,
        text: String,
    },
    Report(String),
}

pub(crate) struct Call {
    pub name: String,
    pub arguments: Value,
    pub output: Option<ToolOutput>,
    pub is_finished: bool,
    pub duration_ms: Option<u64>,
}

/// Everything that a cell's rows depend on besides its content.
#[derive(Clone, Copy)]
pub(crate) struct Look<'a> {
    pub theme: &'a Theme,
    pub width: usize,
    pub expanded: bool,
    pub hides_thinking: bool,
}

pub(crate) struct Cell {
    pub content: Content,
    /// A plugin's drawing, which takes the place of ours.
    pub rendering: Option<Rendering>,
    pub is_stale: bool,
    rows: Vec<Row>,
    prose: Prose,
}

impl Cell {
    pub fn new(content: Content) -> Self {
        Self { content, rendering: None, is_stale: true, rows: Vec::new(), prose: Prose::default() }
    }

    /// Forgets the layout, after a change of width, theme or the like.
    pub fn reset(&mut self) {
        (self.is_stale, self.rows, self.prose) = (true, Vec::new(), Prose::default());
    }

    pub fn rows(&mut self, look: Look) -> &[Row] {
        if std::mem::take(&mut self.is_stale) {
            self.lay_out(look);
        }
        let end = self.rows.iter().rposition(|row| !row.spans.is_empty()).map_or(0, |last| last + 1);
        &self.rows[..end]
    }

    fn lay_out(&mut self, look: Look) {
        let Look { theme, width, expanded, .. } = look;
        let drawn =
            self.rendering.as_ref().map(|rendering| if expanded { &rendering.expanded } else { &rendering.collapsed });
        self.is_stale = drawn.is_some_and(|view| view.is_animated());
        let drawn = drawn.map(|view| Layout { theme, field: None }.rows(view, width.saturating_sub(2), MAX_VIEW_ROWS));
        let thinking = theme.fg("thinkingText").italic();
        self.rows = match (&self.content, drawn) {
            (Content::Reply(text), _) => return self.prose.extend(&mut self.rows, text, width, theme, Style::new()),
            (Content::Thinking(_), _) if look.hides_thinking => {
                vec![clip([Span::styled("Thinking…", thinking)], width)]
            }
            (Content::Thinking(text), _) => return self.prose.extend(&mut self.rows, text, width, theme, thinking),
            (Content::Call(call), drawn) => call.block(drawn, look),
            (_, Some(drawn)) => block(drawn, " ".into(), "customMessageBg", look),
            (Content::User(text), _) => block(
                wrap([theme.span("userMessageText", text.trim_end())], width.saturating_sub(2)),
                theme.span("accent", ">"),
                "userMessageBg",
                look,
            ),
            (Content::Labelled { label, text, folded }, _) => {
                let is_folded = *folded && !expanded;
                let hint = theme.span("dim", if is_folded { "  Ctrl+O shows it" } else { "" });
                let mut rows = vec![clip(
                    [Span::styled(label.as_str(), theme.fg("customMessageLabel").bold()), hint],
                    width.saturating_sub(2),
                )];
                rows.extend(markdown::render(
                    if is_folded { "" } else { text },
                    width.saturating_sub(2),
                    theme,
                    theme.fg("customMessageText"),
                ));
                block(rows, " ".into(), "customMessageBg", look)
            }
            // Every row of a plugin's notice is marked, so that none can pass for pihost's own.
            (Content::Notice { source, level, text }, _) => {
                let (token, mark) = [("muted", "· "), ("warning", "! "), ("error", "✗ ")][*level as usize];
                let name = source.as_ref().map(|name| Span::styled(format!("{name}: "), theme.fg(token).bold()));
                let rest = theme.span(token, if source.is_some() { "│ " } else { "  " });
                indent(
                    wrap(name.into_iter().chain([theme.span(token, text.trim_end())]), width.saturating_sub(2)),
                    &theme.span(token, mark),
                    &rest,
                )
            }
            (Content::Report(text), _) => wrap([theme.span("muted", text.trim_end())], width),
        };
    }
}

/// Rows on a tinted ground, with a mark before the first that says the same without colour.
fn block(rows: Vec<Row>, mut mark: Span<'static>, background: &str, look: Look) -> Vec<Row> {
    mark.content.to_mut().push(' ');
    indent(rows, &mark, &"  ".into()).into_iter().map(|row| fill(row, look.width, look.theme.bg(background))).collect()
}

impl Call {
    fn block(&self, drawn: Option<Vec<Row>>, look: Look) -> Vec<Row> {
        let (token, mark, background) = match &self.output {
            Some(output) if self.is_finished && output.is_error => ("error", "✗", "toolErrorBg"),
            _ if self.is_finished => ("success", "✓", "toolSuccessBg"),
            _ => ("accent", "●", "toolPendingBg"),
        };
        let inner = Look { width: look.width.saturating_sub(2), ..look };
        let rows =
            drawn.filter(|rows| !rows.is_empty()).unwrap_or_else(|| [self.title(inner), self.body(inner)].concat());
        block(rows, look.theme.span(token, mark), background, look)
    }

    fn title(&self, Look { theme, width, expanded, .. }: Look) -> Vec<Row> {
        let text = |name: &str| self.arguments[name].as_str().unwrap_or_default();
        let (name, subject) = match self.name.as_str() {
            "bash" => ("$", text("command").to_owned()),
            name @ ("read" | "edit" | "write" | "ls") => (
                name,
                self.arguments["offset"]
                    .as_u64()
                    .map_or_else(|| text("path").into(), |line| format!("{}:{line}", text("path"))),
            ),
            name @ ("grep" | "find") => (name, format!("{} {}", text("pattern"), text("path"))),
            name if self.arguments.is_null() => (name, String::new()),
            name => (name, self.arguments.to_string()),
        };
        let took =
            self.duration_ms.filter(|ms| *ms >= 1000).map(|ms| theme.span("dim", format!("  {}", duration(ms / 1000))));
        let subject = with_controls_shown(if expanded { &subject } else { head(&subject, 16 * width) });
        let spans = [Span::styled(format!("{name} "), theme.fg("toolTitle").bold()), theme.span("accent", subject)];
        let mut rows = wrap(spans.into_iter().chain(took), width);
        if !expanded && rows.len() > PREVIEW_LINES {
            rows.splice(PREVIEW_LINES - 1.., [theme.span("dim", "…").into()]);
        }
        rows
    }

    fn body(&self, Look { theme, width, expanded, .. }: Look) -> Vec<Row> {
        let Some(output) = &self.output else { return Vec::new() };
        let diff = output.details.as_ref().and_then(|details| details["diff"].as_str());
        let images = output.content.iter().filter(|block| matches!(block, Block::Image { .. })).count();
        let said = output.text() + &"\n[image]".repeat(images);
        let (text, preview) = match (self.name.as_str(), diff) {
            _ if output.is_error => (said.as_str(), 2 * PREVIEW_LINES),
            ("read", _) if !expanded => return Vec::new(),
            ("write", _) => (self.arguments["content"].as_str().unwrap_or_default(), PREVIEW_LINES),
            (_, Some(diff)) => (diff, DIFF_PREVIEW_LINES),
            _ => (said.as_str(), PREVIEW_LINES),
        };
        let span = |line: &&str| match line.chars().next() {
            Some('+') if diff.is_some() => theme.span("toolDiffAdded", *line),
            Some('-') if diff.is_some() => theme.span("toolDiffRemoved", *line),
            _ => theme.span(
                if diff.is_some() { "toolDiffContext" } else { "toolOutput" },
                if expanded { line } else { head(line, 12 * width) },
            ),
        };
        // A progress bar redraws its line after a carriage return, so only what follows the last one counts.
        let lines: Vec<&str> = text.trim_end().lines().map(|line| line.rsplit('\r').next().unwrap_or(line)).collect();
        let hidden = if expanded { 0 } else { lines.len().saturating_sub(preview) };
        let note = |which: &str| {
            (hidden > 0).then(|| clip([theme.span("dim", format!("… {hidden} {which} lines (Ctrl+O)"))], width))
        };
        let rows = |lines: &[&str]| lines.iter().flat_map(|line| wrap([span(line)], width)).collect::<Vec<_>>();
        if self.name == "bash" {
            note("earlier").into_iter().chain(rows(&lines[hidden..])).collect()
        } else {
            rows(&lines[..lines.len() - hidden]).into_iter().chain(note("more")).collect()
        }
    }
}
