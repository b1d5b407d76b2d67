//! The pieces of a transcript, and how each looks.

use pihost_agent::{Level, Rendering};
use pihost_model::Block;

use super::call::Call;
use crate::text::prose::Prose;
use crate::text::{Pen, Role, Row, Span, Style, clip, fill, indent, markdown, picture, wrap};
use crate::views::Layout;

const MAX_VIEW_ROWS: usize = 2000;
/// A block's mark and margins.
const BLOCK_EDGES: usize = 4;

pub enum Content {
    User(String, Vec<Block>),
    Reply(String),
    Thinking(String),
    Call(Box<Call>),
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

impl Content {
    /// A reply's text or thinking.
    pub fn prose(block: &Block) -> Option<Self> {
        match block {
            Block::Text { text, .. } => Some(Self::Reply(text.clone())),
            Block::Thinking { thinking, .. } => Some(Self::Thinking(thinking.clone())),
            _ => None,
        }
    }
}

/// Everything that a cell's rows depend on besides its content.
#[derive(Clone, Copy)]
pub struct Look<'a> {
    pub pen: &'a Pen,
    pub width: usize,
    pub expanded: bool,
    pub hides_thinking: bool,
    /// Changes whenever any of the others does.
    pub generation: u32,
}

pub struct Cell {
    pub content: Content,
    /// A plugin's drawing, which takes the place of ours.
    pub rendering: Option<Rendering>,
    pub is_stale: bool,
    /// Whether more is still to come.
    pub is_open: bool,
    /// In regular mode: whether it was already complete in the last frame, and whether some of it has been printed.
    pub has_rested: bool,
    pub is_partly_printed: bool,
    generation: u32,
    rows: Vec<Row>,
    prose: Prose,
}

impl Cell {
    pub fn new(content: Content) -> Self {
        let (rendering, is_open, has_rested, is_partly_printed, generation, rows, prose) = Default::default();
        Self { content, rendering, is_stale: true, is_open, has_rested, is_partly_printed, generation, rows, prose }
    }

    pub fn open(content: Content) -> Self {
        Self { is_open: true, ..Self::new(content) }
    }

    pub fn forget_layout(&mut self) {
        (self.is_stale, self.is_partly_printed, self.rows, self.prose) = (true, false, Vec::new(), Prose::default());
    }

    pub fn height(&mut self, look: Look) -> usize {
        if std::mem::replace(&mut self.generation, look.generation) != look.generation {
            self.is_stale = true;
            if !self.is_partly_printed {
                self.forget_layout();
            }
        }
        let is_resting = self.is_open && self.prose.is_resting();
        if !is_resting && std::mem::take(&mut self.is_stale) {
            self.lay_out(look);
        }
        without_last_gap(&self.rows)
    }

    /// One of the rows that [`Self::height`] has counted.
    pub fn row(&self, at: usize) -> Row {
        let mut row = self.rows.get(at).cloned().unwrap_or_default();
        if matches!(
            self.content,
            Content::Reply(_) | Content::Thinking(_) | Content::Notice { .. } | Content::Report(_)
        ) {
            row.spans.insert(0, Span::blank(1));
        }
        row
    }

    /// Takes the rows of a growing text that will not change again.
    pub fn take_settled(&mut self, look: Look) -> Vec<Row> {
        self.height(look);
        let count = without_last_gap(&self.rows[..self.prose.settled_rows]);
        let taken = (0..count).map(|at| self.row(at)).collect();
        self.rows.drain(..count);
        self.prose.settled_rows -= count;
        self.is_partly_printed |= count > 0;
        taken
    }

    /// Notices follow each other with no gap, as do reads that take a row each.
    pub fn joins(&self, previous: &Self, look: Look) -> bool {
        match (&previous.content, &self.content) {
            (Content::Notice { .. }, Content::Notice { .. }) => true,
            (Content::Call(previous), Content::Call(call)) => {
                !look.expanded
                    && [previous, call]
                        .iter()
                        .all(|call| call.name == "read" && call.output.as_ref().is_none_or(|output| !output.is_error))
            }
            _ => false,
        }
    }

    fn lay_out(&mut self, look: Look) {
        let Look { pen, expanded, .. } = look;
        let (width, inner) = (look.width.saturating_sub(2), look.width.saturating_sub(BLOCK_EDGES));
        let drawn =
            self.rendering.as_ref().map(|rendering| if expanded { &rendering.expanded } else { &rendering.collapsed });
        self.is_stale = drawn.is_some_and(|view| view.is_animated());
        let drawn = drawn.map(|view| Layout::new(pen).rows(view, inner, MAX_VIEW_ROWS));
        let thinking = pen.fg("thinkingText").italic();
        self.rows = match (&self.content, drawn) {
            (Content::Reply(text), _) => return self.prose.extend(&mut self.rows, text, width, pen, Style::PLAIN),
            (Content::Thinking(text), _) if !look.hides_thinking || self.is_partly_printed => {
                return self.prose.extend(&mut self.rows, text, width, pen, thinking);
            }
            (Content::Thinking(_), _) => vec![clip([thinking.span("Thinking…")], width)],
            (Content::Call(call), drawn) => {
                let (mark, background) = call.standing(self.is_open, pen);
                let rows =
                    drawn.filter(|rows| !rows.is_empty()).unwrap_or_else(|| call.rows(Look { width: inner, ..look }));
                let shown = call.output.iter().flat_map(|output| pictures(&output.content, look));
                block(rows.into_iter().chain(shown).collect(), mark, background, look)
            }
            (_, Some(drawn)) => block(drawn, " ".into(), "customMessageBg", look),
            (Content::User(text, images), _) => {
                let rows = wrap([pen.span("userMessageText", folded_skill(text, look))], inner);
                block([rows, pictures(images, look)].concat(), pen.span("accent", ">"), "userMessageBg", look)
            }
            (Content::Labelled { label, text, folded }, _) => {
                let shown = (expanded || !folded).then_some(text.as_str());
                block(labelled(label, shown, inner, pen), " ".into(), "customMessageBg", look)
            }
            (Content::Notice { source, level, text }, _) => notice(source.as_deref(), *level, text, width, pen),
            (Content::Report(text), _) => wrap([pen.span("muted", text.trim_end())], width),
        };
    }
}

/// How many of `rows` come before any empty ones at the end.
fn without_last_gap(rows: &[Row]) -> usize {
    rows.iter().rposition(|row| !row.spans.is_empty()).map_or(0, |last| last + 1)
}

/// With no `text`, it is folded.
fn labelled(label: &str, text: Option<&str>, width: usize, pen: &Pen) -> Vec<Row> {
    let hint = text.is_none().then(|| pen.span("dim", format!("  {} shows it", pen.expand_key)));
    let mut rows = vec![clip([pen.fg("customMessageLabel").bold().span(label)].into_iter().chain(hint), width)];
    rows.extend(markdown::render(text.unwrap_or_default(), width, pen, pen.fg("customMessageText")));
    rows
}

/// Every row of a plugin's notice is marked, so that none can pass for pihost's own.
fn notice(source: Option<&str>, level: Level, text: &str, width: usize, pen: &Pen) -> Vec<Row> {
    let (token, mark) = match level {
        Level::Info => ("muted", "· "),
        Level::Warning => ("warning", "! "),
        Level::Error => ("error", "✗ "),
    };
    let name = source.map(|name| pen.fg(token).bold().span(format!("{name}: ")));
    let rows = wrap(name.into_iter().chain([pen.span(token, text.trim_end())]), width.saturating_sub(2));
    let margin = |text| pen.span(token, text).playing(Role::Margin);
    indent(rows, &margin(mark), &margin(if source.is_some() { "│ " } else { "  " }))
}

/// A prompt, with a skill's text put back under its name.
fn folded_skill(text: &str, look: Look) -> String {
    let parts = || Some((text.strip_prefix("<skill name=\"")?.split_once('"')?.0, text.split_once("\n</skill>")?.1));
    match parts().filter(|_| !look.expanded) {
        Some((name, arguments)) => format!("/skill:{name} {}", arguments.trim()),
        None => text.trim_end().into(),
    }
}

fn pictures(content: &[Block], look: Look) -> Vec<Row> {
    let (room, pen) = (look.width.saturating_sub(BLOCK_EDGES), look.pen);
    let rows = |block: &Block| {
        let Block::Image { data, mime_type } = block else { return Vec::new() };
        let drawn = pen.pictures.and_then(|(protocol, widest)| picture::rows(data, protocol, widest.min(room)));
        drawn.unwrap_or_else(|| vec![clip([pen.span("dim", format!("[{mime_type}]"))], room)])
    };
    content.iter().flat_map(rows).collect()
}

/// Rows on a tinted ground, with a mark before the first that says the same without colour.
fn block(rows: Vec<Row>, mark: Span, background: &str, look: Look) -> Vec<Row> {
    let mark = mark.style.span(format!(" {} ", mark.text)).playing(Role::Margin);
    indent(rows, &mark, &Span::blank(3)).into_iter().map(|row| fill(row, look.width, look.pen.bg(background))).collect()
}
