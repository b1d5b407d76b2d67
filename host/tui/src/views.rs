//! Lays out a plugin's view.

use std::sync::Arc;

use pihost_agent::text::head;
use pihost_agent::view::{self, Element, View};
use pihost_config::Theme;

use crate::text::{Pen, Role, Row, Span, Style, clip, duration, fill, markdown, side_by_side, spinner, wrap};

const MIN_GRID_COLUMN: usize = 18;

#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub pen: &'a Pen,
    /// What the user has typed into the view's field: before the cursor, and after it.
    pub field: Option<(&'a str, &'a str)>,
    /// The most rows that a list may take.
    pub list_rows: usize,
}

/// What `view` says, for a reader with no terminal.
pub fn plain_text(view: &View, theme: &Arc<Theme>) -> String {
    let rows = Layout::new(&Pen::new(theme.clone())).rows(view, 120, 200);
    rows.iter().map(|row| row.text().trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// The part of a list of `count` that fits `height` and holds `selected`.
pub fn window(count: usize, selected: usize, height: usize) -> std::ops::Range<usize> {
    let start = selected.saturating_sub(height / 2).min(count.saturating_sub(height));
    start..count.min(start + height)
}

pub fn choice(label: &str, is_selected: bool, pen: &Pen) -> Span {
    if is_selected {
        pen.fg("accent").bold().span(format!("→ {label}")).playing(Role::Focus)
    } else {
        format!("  {label}").into()
    }
}

impl<'a> Layout<'a> {
    pub fn new(pen: &'a Pen) -> Self {
        Self { pen, field: None, list_rows: usize::MAX }
    }

    /// At most `height` rows. What would not be seen is not laid out.
    pub fn rows(self, view: &View, width: usize, height: usize) -> Vec<Row> {
        if height == 0 || width == 0 {
            return Vec::new();
        }
        let (pen, most_bytes) = (self.pen, width.saturating_mul(height) * 16);
        let mut rows = match &view.element {
            Element::Column => self.column(&view.children, width, height),
            Element::Row => self.row(&view.children, width, height),
            Element::Grid(columns) => self.grid(&view.children, usize::from(*columns), width, height),
            // With no room for a frame, its title and its first rows say the most.
            Element::Border(title) if height < 3 => {
                let (mut rows, lead) = (self.column(&view.children, width, height).into_iter(), title.trim());
                let lead = (!lead.is_empty()).then(|| pen.span("accent", format!("{lead} ")));
                [clip(lead.into_iter().chain(rows.next().unwrap_or_default().spans), width)]
                    .into_iter()
                    .chain(rows)
                    .collect()
            }
            Element::Border(title) => {
                frame(self.column(&view.children, width.saturating_sub(4), height.saturating_sub(2)), title, width, pen)
            }
            Element::Text(spans) => wrap(self.spans(spans, most_bytes), width),
            Element::Line(spans) => vec![clip(self.spans(spans, most_bytes), width)],
            Element::Markdown(text) => markdown::render(head(text, most_bytes), width, pen, Style::PLAIN),
            Element::Rule => vec![pen.span("border", "─".repeat(width)).into()],
            Element::Meter { fraction, cells } => {
                let (cells, filled) =
                    (usize::from(*cells), (fraction.clamp(0.0, 1.0) * f32::from(*cells)).round() as usize);
                let parts =
                    [("dim", "[".into()), ("success", "#".repeat(filled)), ("dim", "-".repeat(cells - filled) + "]")];
                vec![clip(parts.map(|(token, text)| pen.span(token, text)), width)]
            }
            Element::Spinner => vec![pen.span("accent", spinner()).into()],
            Element::Elapsed { since_ms } => vec![clip(
                [pen.span("muted", duration(pihost_model::now_ms().saturating_sub(*since_ms) / 1000))],
                width,
            )],
            Element::Items { items, selected } => {
                window(items.len(), selected.unwrap_or(0), height.min(self.list_rows))
                    .map(|at| clip([choice(&items[at], Some(at) == *selected, pen)], width))
                    .collect()
            }
            Element::Tabs { items, selected } => {
                let style = |at| if Some(at) == *selected { pen.fg("accent").reversed() } else { pen.fg("muted") };
                wrap(items.iter().enumerate().map(|(at, item)| style(at).span(format!(" {item} "))), width)
            }
            Element::Field { initial, placeholder, .. } => {
                let (before, after) = self.field.unwrap_or((initial, ""));
                let hint = (before.is_empty() && after.is_empty()).then(|| pen.span("dim", placeholder));
                wrap(
                    [before.into()]
                        .into_iter()
                        .chain(self.field.map(|_| Span::cursor()))
                        .chain([after.into()])
                        .chain(hint),
                    width,
                )
            }
        };
        rows.truncate(height);
        match &view.background {
            Some(token) => rows.into_iter().map(|row| fill(row, width, pen.bg(token))).collect(),
            None => rows,
        }
    }

    fn spans(self, spans: &[view::Span], most_bytes: usize) -> Vec<Span> {
        let styled = |span: &view::Span| {
            let mut style = span.color.as_ref().map(|token| self.pen.fg(token)).unwrap_or_default();
            style = style.under(span.background.as_ref().map(|token| self.pen.bg(token)).unwrap_or_default());
            let effects = [
                (span.bold, Style::bold as fn(Style) -> Style),
                (span.italic, Style::italic),
                (span.inverse, Style::reversed),
            ];
            effects
                .into_iter()
                .filter(|(is_on, _)| *is_on)
                .fold(style, |style, (_, effect)| effect(style))
                .span(head(&span.text, most_bytes))
        };
        spans.iter().take(most_bytes).map(styled).collect()
    }

    /// A list scrolls, so it gets the rows that its siblings leave.
    fn column(self, children: &[View], width: usize, mut height: usize) -> Vec<Row> {
        let mut parts = vec![Vec::new(); children.len()];
        for lists in [false, true] {
            for (at, child) in
                children.iter().enumerate().filter(|(_, child)| matches!(child.element, Element::Items { .. }) == lists)
            {
                parts[at] = self.rows(child, width, height);
                height -= parts[at].len();
            }
        }
        parts.concat()
    }

    fn row(self, children: &[View], mut width: usize, height: usize) -> Vec<Row> {
        let (mut parts, mut growing) =
            (vec![(Vec::new(), 0); children.len()], children.iter().filter(|child| child.grow).count());
        for grows in [false, true] {
            for (at, child) in children.iter().enumerate().filter(|(_, child)| child.grow == grows) {
                let share = if grows { width / growing } else { width };
                let rows = self.rows(child, share, height);
                let taken = if grows { share } else { rows.iter().map(Row::width).max().unwrap_or(0).min(width) };
                (parts[at], width, growing) = ((rows, taken), width - taken, growing - usize::from(grows));
            }
        }
        side_by_side(parts, &"".into())
    }

    fn grid(self, children: &[View], columns: usize, width: usize, height: usize) -> Vec<Row> {
        let columns = columns.min(width / MIN_GRID_COLUMN).max(1);
        let (each, mut rows) = ((width + 1) / columns - 1, Vec::new());
        for band in children.chunks(columns) {
            let cells = band.iter().map(|child| (self.rows(child, each, height - rows.len()), each)).collect();
            rows.extend(side_by_side(cells, &" ".into()));
        }
        rows
    }
}

/// Draws a box round rows that are at most `width - 4` wide.
pub fn frame(inner: Vec<Row>, title: &str, width: usize, pen: &Pen) -> Vec<Row> {
    let (edge, span) = (|text: &str| pen.span("border", text), width.saturating_sub(2));
    let mut top = clip([pen.span("accent", if title.is_empty() { String::new() } else { format!(" {title} ") })], span);
    top.spans.extend([edge(&"─".repeat(span - top.width())), edge("┐")]);
    top.spans.insert(0, edge("┌"));
    let sides = inner.into_iter().map(|row| {
        [edge("│ ")]
            .into_iter()
            .chain(fill(row, width.saturating_sub(4), Style::PLAIN).spans)
            .chain([edge(" │")])
            .collect()
    });
    [top].into_iter().chain(sides).chain([edge(&format!("└{}┘", "─".repeat(span))).into()]).collect()
}
