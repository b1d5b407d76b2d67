//! Markdown as rows of styled text.

use pihost_config::Theme;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::paint::Paint;
use crate::wrap::{Row, fill, indent, wrap};

/// Deeper quotes and lists are not indented further.
const MAX_MARGINS: usize = 8;

struct Renderer<'a> {
    theme: &'a Theme,
    width: usize,
    rows: Vec<Row>,
    inline: Vec<Span<'static>>,
    styles: Vec<Style>,
    /// What each open quote or list item puts before its next row, and before those after.
    margins: Vec<(Span<'static>, Span<'static>)>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    link: Option<String>,
    table: Vec<Vec<Vec<Span<'static>>>>,
    in_code: bool,
}

pub(crate) fn render(text: &str, width: usize, theme: &Theme, base: Style) -> Vec<Row> {
    let (rows, inline, margins, lists, table) = Default::default();
    let mut renderer =
        Renderer { theme, width, rows, inline, styles: vec![base], margins, lists, link: None, table, in_code: false };
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        .for_each(|event| renderer.event(event));
    renderer.flush();
    renderer.rows
}

pub(crate) fn code_line(line: &str, width: usize, theme: &Theme) -> Vec<Row> {
    indent(wrap([theme.span("mdCodeBlock", line)], width.saturating_sub(2)), &"  ".into(), &"  ".into())
}

impl Renderer<'_> {
    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn room(&self) -> usize {
        self.width.saturating_sub(self.margins.iter().take(MAX_MARGINS).map(|(first, _)| first.width()).sum())
    }

    fn add(&mut self, mut rows: Vec<Row>) {
        for (first, rest) in self.margins.iter_mut().take(MAX_MARGINS).rev() {
            rows = indent(rows, &std::mem::replace(first, rest.clone()), rest);
        }
        self.rows.extend(rows);
    }

    fn flush(&mut self) {
        if !self.inline.is_empty() {
            let rows = wrap(std::mem::take(&mut self.inline), self.room());
            self.add(rows);
        }
    }

    fn start_block(&mut self) {
        self.flush();
        if self.margins.is_empty() && self.rows.last().is_some_and(|row| row.width() > 0) {
            self.rows.push(Row::default());
        }
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Start(tag) => {
                let style = self.start(tag);
                self.styles.push(self.style().patch(style));
            }
            Event::End(tag) => {
                self.styles.pop();
                self.end(tag);
            }
            Event::Text(code) if self.in_code => {
                code.lines().for_each(|line| self.add(code_line(line, self.room(), self.theme)))
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.inline.push(Span::styled(text.into_string(), self.style()))
            }
            Event::Code(code) => {
                self.inline.push(Span::styled(code.into_string(), self.style().patch(self.theme.fg("mdCode"))))
            }
            // Models mean their line breaks.
            Event::SoftBreak | Event::HardBreak => self.inline.push("\n".into()),
            Event::Rule => {
                self.start_block();
                self.add(vec![self.theme.span("mdHr", "─".repeat(self.room())).into()]);
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) -> Style {
        match tag {
            Tag::Emphasis => return Style::new().italic(),
            Tag::TableHead => {
                self.table.push(Vec::new());
                return Style::new().bold();
            }
            Tag::Strong => return Style::new().bold(),
            Tag::Strikethrough => return Style::new().crossed_out(),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.link = Some(dest_url.into_string());
                return self.theme.fg("mdLink").underlined();
            }
            Tag::Heading { .. } => {
                self.start_block();
                return self.theme.fg("mdHeading").bold();
            }
            Tag::BlockQuote(_) => {
                self.start_block();
                let bar = self.theme.span("mdQuoteBorder", "│ ");
                self.margins.push((bar.clone(), bar));
                return self.theme.fg("mdQuote");
            }
            Tag::CodeBlock(_) => {
                self.start_block();
                self.in_code = true;
            }
            Tag::List(first) => {
                self.start_block();
                self.lists.push(first);
            }
            Tag::Item => {
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                let marker =
                    self.theme.span("mdListBullet", number.map_or("- ".into(), |number| format!("{number}. ")));
                self.margins.push((marker.clone(), " ".repeat(marker.width()).into()));
            }
            Tag::TableRow => self.table.push(Vec::new()),
            Tag::TableCell => {}
            _ => self.start_block(),
        }
        Style::new()
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {}
            TagEnd::Link | TagEnd::Image => {
                let target =
                    self.link.take().filter(|target| self.inline.last().is_none_or(|shown| shown.content != *target));
                self.inline.extend(target.map(|target| self.theme.span("mdLinkUrl", format!(" ({target})"))));
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.margins.pop();
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::CodeBlock => self.in_code = false,
            TagEnd::TableCell => {
                self.table.last_mut().into_iter().for_each(|row| row.push(std::mem::take(&mut self.inline)))
            }
            TagEnd::Table => self.add_table(),
            _ => self.flush(),
        }
    }

    /// The widest columns give way until the table fits, and their cells wrap.
    fn add_table(&mut self) {
        let table = std::mem::take(&mut self.table);
        let columns = table.first().map_or(0, Vec::len);
        let natural = |column: usize| {
            table.iter().filter_map(|row| Some(row.get(column)?.iter().map(Span::width).sum::<usize>())).max()
        };
        let mut widths: Vec<usize> =
            (0..columns).map(|column| natural(column).unwrap_or(0).clamp(1, self.width.max(1))).collect();
        while widths.iter().sum::<usize>() + 3 * columns.saturating_sub(1) > self.room()
            && let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > 2)
        {
            *widest -= 1;
        }
        for (number, row) in table.into_iter().enumerate() {
            let cells = row.into_iter().zip(&widths).map(|(cell, width)| (wrap(cell, *width), *width)).collect();
            self.add(side_by_side(cells, &self.theme.span("mdHr", " │ ")));
            if number == 0 {
                let rule = widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join("─┼─");
                self.add(vec![self.theme.span("mdHr", rule).into()]);
            }
        }
    }
}

/// Joins columns of rows, each padded to its width.
pub(crate) fn side_by_side(columns: Vec<(Vec<Row>, usize)>, gap: &Span<'static>) -> Vec<Row> {
    let mut joined = vec![Row::default(); columns.iter().map(|(rows, _)| rows.len()).max().unwrap_or(0)];
    for (position, (rows, width)) in columns.into_iter().enumerate() {
        for (row, part) in joined.iter_mut().zip(rows.into_iter().chain(std::iter::repeat_with(Row::default))) {
            row.spans
                .extend((position > 0).then(|| gap.clone()).into_iter().chain(fill(part, width, Style::new()).spans));
        }
    }
    joined
}
