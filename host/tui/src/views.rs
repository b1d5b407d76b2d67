//! Lays out a plugin's view.

use pihost_agent::text::head;
use pihost_agent::view::{self, Element, View};
use pihost_config::Theme;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::markdown::{self, side_by_side};
use crate::paint::{Paint, duration, spinner};
use crate::wrap::{Row, clip, fill, wrap};

const MIN_GRID_COLUMN: usize = 18;

#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    pub theme: &'a Theme,
    /// What the user has typed into the view's field.
    pub field: Option<&'a str>,
}

/// What `view` says, for tests.
pub fn plain_text(view: &View, theme: &Theme) -> String {
    let rows = Layout { theme, field: None }.rows(view, 120, 200);
    rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// The part of a list of `count` that fits `height` and holds `selected`.
pub(crate) fn window(count: usize, selected: usize, height: usize) -> std::ops::Range<usize> {
    let start = selected.saturating_sub(height / 2).min(count.saturating_sub(height));
    start..count.min(start + height)
}

pub(crate) fn choice(label: &str, is_selected: bool, theme: &Theme) -> Span<'static> {
    if is_selected {
        Span::styled(format!("→ {label}"), theme.fg("accent").bold())
    } else {
        format!("  {label}").into()
    }
}

impl Layout<'_> {
    /// At most `height` rows. What would not be seen is not laid out.
    pub fn rows(self, view: &View, width: usize, height: usize) -> Vec<Row> {
        if height == 0 || width == 0 {
            return Vec::new();
        }
        let (theme, most_bytes) = (self.theme, width.saturating_mul(height) * 16);
        let mut rows = match &view.element {
            Element::Column => self.column(&view.children, width, height),
            Element::Row => self.row(&view.children, width, height),
            Element::Grid(columns) => self.grid(&view.children, usize::from(*columns), width, height),
            Element::Border(title) => frame(
                self.column(&view.children, width.saturating_sub(4), height.saturating_sub(2)),
                title,
                width,
                theme,
            ),
            Element::Text(spans) => wrap(self.spans(spans, most_bytes), width),
            Element::Line(spans) => vec![clip(self.spans(spans, most_bytes), width)],
            Element::Markdown(text) => markdown::render(head(text, most_bytes), width, theme, Style::new()),
            Element::Rule => vec![theme.span("border", "─".repeat(width)).into()],
            Element::Meter { fraction, cells } => {
                let (cells, filled) =
                    (usize::from(*cells), (fraction.clamp(0.0, 1.0) * f32::from(*cells)).round() as usize);
                let parts =
                    [("dim", "[".into()), ("success", "#".repeat(filled)), ("dim", "-".repeat(cells - filled) + "]")];
                vec![clip(parts.map(|(token, text)| theme.span(token, text)), width)]
            }
            Element::Spinner => vec![theme.span("accent", spinner()).into()],
            Element::Elapsed { since_ms } => vec![clip(
                [theme.span("muted", duration(pihost_model::now_ms().saturating_sub(*since_ms) / 1000))],
                width,
            )],
            Element::Items { items, selected } => window(items.len(), selected.unwrap_or(0), height)
                .map(|at| clip([choice(&items[at], Some(at) == *selected, theme)], width))
                .collect(),
            Element::Tabs { items, selected } => {
                let style = |at| if Some(at) == *selected { theme.fg("accent").reversed() } else { theme.fg("muted") };
                wrap(items.iter().enumerate().map(|(at, item)| Span::styled(format!(" {item} "), style(at))), width)
            }
            Element::Field { initial, placeholder, .. } => {
                let (text, cursor) = (self.field.unwrap_or(initial), Span::styled(" ", Style::new().reversed()));
                wrap([text.into(), cursor, theme.span("dim", if text.is_empty() { placeholder } else { "" })], width)
            }
        };
        rows.truncate(height);
        match &view.background {
            Some(token) => rows.into_iter().map(|row| fill(row, width, theme.bg(token))).collect(),
            None => rows,
        }
    }

    fn spans(self, spans: &[view::Span], most_bytes: usize) -> impl Iterator<Item = Span<'_>> {
        let style = |span: &view::Span| {
            let paint = |token: &Option<String>, as_style: fn(&Theme, &str) -> Style| {
                token.as_ref().map(|token| as_style(self.theme, token))
            };
            let mut style = paint(&span.color, Paint::fg)
                .unwrap_or_default()
                .patch(paint(&span.background, Paint::bg).unwrap_or_default());
            for (is_on, effect) in [
                (span.bold, Style::bold as fn(Style) -> Style),
                (span.italic, Style::italic),
                (span.inverse, Style::reversed),
            ] {
                style = if is_on { effect(style) } else { style };
            }
            style
        };
        spans
            .iter()
            .take(most_bytes)
            .map(|span| Span::styled(head(&span.text, most_bytes), style(span)))
            .collect::<Vec<_>>()
            .into_iter()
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
pub(crate) fn frame(inner: Vec<Row>, title: &str, width: usize, theme: &Theme) -> Vec<Row> {
    let (edge, span) = (|text: &str| theme.span("border", text), width.saturating_sub(2));
    let mut top =
        clip([theme.span("accent", if title.is_empty() { String::new() } else { format!(" {title} ") })], span);
    top.spans.extend([edge(&"─".repeat(span - top.width())), edge("┐")]);
    top.spans.insert(0, edge("┌"));
    let sides = inner.into_iter().map(|row| {
        [edge("│ ")]
            .into_iter()
            .chain(fill(row, width.saturating_sub(4), Style::new()).spans)
            .chain([edge(" │")])
            .collect()
    });
    [top].into_iter().chain(sides).chain([edge(&format!("└{}┘", "─".repeat(span))).into()]).collect()
}
