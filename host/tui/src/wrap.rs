//! Fits styled text to a width. All text passes through here, so this is also where control codes are dropped.

use pihost_agent::text::without_controls;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub(crate) type Row = ratatui::text::Line<'static>;

fn printable(text: &str) -> String {
    without_controls(text).replace('\t', "    ")
}

struct Wrapper {
    width: usize,
    rows: Vec<Row>,
    row: Row,
    used: usize,
}

impl Wrapper {
    fn end_row(&mut self) {
        self.rows.push(std::mem::take(&mut self.row));
        self.used = 0;
    }

    fn put(&mut self, text: &str, width: usize, style: Style) {
        match self.row.spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(text),
            _ => self.row.spans.push(Span::styled(text.to_owned(), style)),
        }
        self.used += width;
    }

    /// `word` ends with its space, if it has one.
    fn word(&mut self, word: &str, style: Style) {
        let letters = word.strip_suffix(' ').unwrap_or(word);
        let width = letters.width();
        if self.used + width > self.width && width <= self.width {
            self.end_row();
        }
        if self.used + width <= self.width {
            self.put(letters, width, style);
        } else {
            for (grapheme, width) in letters.graphemes(true).map(|grapheme| (grapheme, grapheme.width())) {
                if self.used + width > self.width && self.used > 0 {
                    self.end_row();
                }
                if width <= self.width {
                    self.put(grapheme, width, style);
                }
            }
        }
        if letters.len() < word.len() {
            // A space that does not fit is the break itself.
            if self.used < self.width { self.put(" ", 1, style) } else { self.used += 1 }
        }
    }
}

/// Breaks at spaces where it can, and at line feeds.
pub(crate) fn wrap<'a>(spans: impl IntoIterator<Item = Span<'a>>, width: usize) -> Vec<Row> {
    let mut wrapper = Wrapper { width: width.max(1), rows: Vec::new(), row: Row::default(), used: 0 };
    for span in spans {
        for (number, line) in printable(&span.content).split('\n').enumerate() {
            if number > 0 {
                wrapper.end_row();
            }
            line.split_inclusive(' ').for_each(|word| wrapper.word(word, span.style));
        }
    }
    wrapper.end_row();
    wrapper.rows
}

/// One row, ending in an ellipsis if there was more.
pub(crate) fn clip<'a>(spans: impl IntoIterator<Item = Span<'a>>, width: usize) -> Row {
    // No grapheme worth showing is longer than this, so the rest need not be measured.
    let shown = |span: Span| {
        Span::styled(
            printable(pihost_agent::text::head(&span.content, 64 * (width + 1))).replace('\n', " "),
            span.style,
        )
    };
    let row: Row = spans.into_iter().map(shown).collect();
    if row.width() <= width {
        return row;
    }
    let mut cut = Wrapper { width, rows: Vec::new(), row: Row::default(), used: 0 };
    for (grapheme, style) in
        row.iter().flat_map(|span| span.content.graphemes(true).map(|grapheme| (grapheme, span.style)))
    {
        if cut.used + grapheme.width() >= width {
            cut.put(if width > 0 { "…" } else { "" }, 1, style);
            break;
        }
        cut.put(grapheme, grapheme.width(), style);
    }
    cut.row
}

/// Puts `first` before the first row, and `rest` before each of the others.
pub(crate) fn indent(mut rows: Vec<Row>, first: &Span<'static>, rest: &Span<'static>) -> Vec<Row> {
    rows.iter_mut().enumerate().for_each(|(at, row)| row.spans.insert(0, if at == 0 { first } else { rest }.clone()));
    rows
}

/// Pads `row` to `width`, and lays it over `background`.
pub(crate) fn fill(mut row: Row, width: usize, background: Style) -> Row {
    row.spans.push(" ".repeat(width.saturating_sub(row.width())).into());
    row.spans.iter_mut().for_each(|span| span.style = background.patch(span.style));
    row
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn no_row_is_too_wide_and_no_letter_is_lost(
            pieces in prop::collection::vec(prop::sample::select(vec!["a", "word", " ", "\t", "\n", "日本語", "👩‍💻", "🇯🇵", "e\u{301}", "\x1b[2J"]), 0..30),
            width in 2usize..14,
        ) {
            let text = pieces.concat();
            let rows = wrap([Span::raw(&text)], width);
            prop_assert!(rows.iter().chain([&clip([Span::raw(&text)], width)]).all(|row| row.width() <= width));
            let letters = |text: &str| text.replace("\x1b[2J", "").replace(char::is_whitespace, "");
            prop_assert_eq!(letters(&rows.iter().map(Row::to_string).collect::<String>()), letters(&text));
        }
    }
}
