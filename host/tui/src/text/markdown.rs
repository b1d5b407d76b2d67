//! Markdown as rows of styled text.

use std::sync::Arc;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::code::Code;
use super::{Pen, Role, Row, Span, Style, indent, side_by_side, wrap};

/// Deeper quotes and lists are not indented further.
const MAX_MARGINS: usize = 8;

struct Renderer<'a> {
    pen: &'a Pen,
    width: usize,
    rows: Vec<Row>,
    inline: Vec<Span>,
    styles: Vec<Style>,
    /// What each open quote or list item puts before its next row, and before those after.
    margins: Vec<(Span, Span)>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    link: Option<Arc<str>>,
    table: Vec<Vec<Vec<Span>>>,
    alignments: Vec<Alignment>,
    /// The language and the text of the open code block.
    code: Option<(String, String)>,
}

pub fn render(text: &str, width: usize, pen: &Pen, base: Style) -> Vec<Row> {
    let (rows, inline, margins, lists, link, table, alignments, code) = Default::default();
    let mut renderer =
        Renderer { pen, width, rows, inline, styles: vec![base], margins, lists, link, table, alignments, code };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    pulldown_cmark::TextMergeStream::new(Parser::new_ext(text, options)).for_each(|event| renderer.event(event));
    renderer.flush();
    renderer.rows
}

/// `number` is the line's place in `code`, once it is whole.
pub fn code_line(code: &Arc<Code>, number: Option<usize>, line: &str, width: usize, pen: &Pen) -> Vec<Row> {
    let bar = pen.span("mdCodeBlockBorder", "▏ ").playing(Role::Margin);
    indent(code.rows(number, line, width.saturating_sub(2), "mdCodeBlock", pen), &bar, &bar)
}

/// Only an address that a click should open, and that cannot end its escape sequence, becomes a link.
fn link_to(address: &str) -> Role {
    let is_web = ["https://", "http://", "mailto:"].iter().any(|scheme| address.starts_with(scheme));
    let is_safe = address.len() <= 2000 && address.bytes().all(|byte| byte.is_ascii_graphic());
    if is_web && is_safe { Role::Link(address.into()) } else { Role::Text }
}

fn first_address(text: &str) -> Option<usize> {
    let is_address = |rest: &str| rest.starts_with("https://") || rest.starts_with("http://");
    text.match_indices("http").map(|(start, _)| start).find(|start| is_address(&text[*start..]))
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

    /// A bare address becomes a link too, so that it still opens when it wraps.
    fn text(&mut self, mut text: &str, style: Style) {
        while let Some(start) = self.link.is_none().then(|| first_address(text)).flatten() {
            let word = text[start..].split(char::is_whitespace).next().unwrap_or_default();
            let address = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '"', '\'']);
            let link = style.under(self.pen.fg("mdLink")).span(address).playing(link_to(address));
            self.inline.extend([style.span(&text[..start]), link]);
            text = &text[start + address.len()..];
        }
        self.inline.push(style.span(text).playing(self.link.as_deref().map_or(Role::Text, link_to)));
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
                self.styles.push(self.style().under(style));
            }
            Event::End(tag) => {
                self.styles.pop();
                self.end(tag);
            }
            Event::Text(text) if let Some((_, code)) = &mut self.code => *code += &text,
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&text, self.style()),
            Event::Code(code) => self.text(&code, self.style().under(self.pen.fg("mdCode"))),
            Event::TaskListMarker(is_done) => self.inline.push(if is_done {
                self.pen.span("success", "[x] ")
            } else {
                self.pen.span("muted", "[ ] ")
            }),
            // Models mean their line breaks.
            Event::SoftBreak | Event::HardBreak => self.inline.push("\n".into()),
            Event::Rule => {
                self.start_block();
                self.add(vec![self.pen.span("mdHr", "─".repeat(self.room())).into()]);
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) -> Style {
        match tag {
            Tag::Emphasis => return Style::PLAIN.italic(),
            Tag::TableHead => {
                self.table.push(Vec::new());
                return Style::PLAIN.bold();
            }
            Tag::Strong => return Style::PLAIN.bold(),
            Tag::Strikethrough => return Style::PLAIN.crossed_out(),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.link = Some(dest_url.as_ref().into());
                return self.pen.fg("mdLink").underlined();
            }
            Tag::Heading { level, .. } => {
                self.start_block();
                let style = self.pen.fg("mdHeading").bold();
                return if level == HeadingLevel::H1 { style.underlined() } else { style };
            }
            Tag::BlockQuote(_) => {
                self.start_block();
                let bar = self.pen.span("mdQuoteBorder", "│ ").playing(Role::Margin);
                self.margins.push((bar.clone(), bar));
                return self.pen.fg("mdQuote");
            }
            Tag::CodeBlock(kind) => {
                self.start_block();
                let language =
                    if let CodeBlockKind::Fenced(language) = kind { language.into_string() } else { String::new() };
                self.code = Some((language, String::new()));
            }
            Tag::Table(alignments) => {
                self.start_block();
                self.alignments = alignments;
            }
            Tag::List(first) => {
                self.start_block();
                self.lists.push(first);
            }
            Tag::Item => {
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                let marker = self.pen.span("mdListBullet", number.map_or("- ".into(), |number| format!("{number}. ")));
                self.margins.push((marker.clone(), Span::blank(marker.width())));
            }
            Tag::TableRow => self.table.push(Vec::new()),
            Tag::TableCell => {}
            _ => self.start_block(),
        }
        Style::PLAIN
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {}
            TagEnd::Link | TagEnd::Image => {
                let is_hidden = |target: &Arc<str>| !self.pen.shows_urls && matches!(link_to(target), Role::Link(_));
                let target = self.link.take().filter(|target| !is_hidden(target));
                let target = target.filter(|target| self.inline.last().is_none_or(|shown| shown.text != **target));
                self.inline.extend(target.map(|target| self.pen.span("mdLinkUrl", format!(" ({target})"))));
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.margins.pop();
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::CodeBlock => {
                let (language, text) = self.code.take().unwrap_or_default();
                let (lines, whole) = (Vec::from_iter(text.lines()), text.matches('\n').count());
                let code = Code::holding(&language, &lines[..whole]);
                for (number, line) in lines.iter().enumerate() {
                    self.add(code_line(
                        &code,
                        Some(number).filter(|number| *number < whole),
                        line,
                        self.room(),
                        self.pen,
                    ));
                }
            }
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
            let place = |((cell, width), alignment): ((Vec<Span>, &usize), &Alignment)| {
                let mut rows = wrap(cell, *width);
                for row in &mut rows {
                    let spare = width.saturating_sub(row.width());
                    let before = [(Alignment::Right, spare), (Alignment::Center, spare / 2)]
                        .into_iter()
                        .find(|(kind, _)| kind == alignment);
                    row.spans.splice(..0, before.map(|(_, cells)| " ".repeat(cells).into()));
                }
                (rows, *width)
            };
            let cells = row.into_iter().zip(&widths).zip(&self.alignments).map(place).collect();
            self.add(side_by_side(cells, &self.pen.span("mdHr", " │ ")));
            if number == 0 {
                let rule = widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join("─┼─");
                self.add(vec![self.pen.span("mdHr", rule).into()]);
            }
        }
    }
}
