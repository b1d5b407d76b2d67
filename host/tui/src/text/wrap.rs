//! Fits styled text to a width. All text passes through here, so this is also where control codes are dropped.

use pihost_agent::text::{head, without_controls};
use unicode_segmentation::UnicodeSegmentation;

use super::{Role, Row, Span, Style, width};

pub fn printable(text: &str) -> String {
    without_controls(text).replace('\t', "    ")
}

struct Wrapper<'a> {
    spans: &'a [Span],
    width: usize,
    rows: Vec<Row>,
    row: Row,
    used: usize,
    /// Which of `spans` the row's last one came from.
    last: usize,
}

impl Wrapper<'_> {
    fn end_row(&mut self, joint: Option<&'static str>) {
        self.rows.push(Row { joint, ..std::mem::take(&mut self.row) });
        self.used = 0;
    }

    fn end_line(&mut self) {
        self.end_row(None);
    }

    fn break_line(&mut self) {
        self.end_row(self.row.joint.or(Some("")));
    }

    fn put(&mut self, text: &str, from: usize) {
        match self.row.spans.last_mut() {
            Some(last) if self.last == from => last.text.push_str(text),
            _ => {
                let Span { style, role, .. } = &self.spans[from];
                self.row.spans.push(Span { text: text.into(), style: *style, role: role.clone() });
            }
        }
        (self.used, self.last) = (self.used + width(text), from);
    }

    /// A word may be in several pieces, each with the position of its span. Only the last may end with a space or a line feed.
    fn word(&mut self, pieces: &[(&str, usize)]) {
        let letters = |piece| str::trim_end_matches(piece, [' ', '\n']);
        let needed: usize = pieces.iter().map(|(piece, _)| width(letters(piece))).sum();
        if self.used + needed > self.width && needed <= self.width && needed > 0 {
            self.break_line();
        }
        let fits = self.used + needed <= self.width;
        for &(piece, from) in pieces {
            if fits {
                self.put(letters(piece), from);
            }
            for grapheme in letters(if fits { "" } else { piece }).graphemes(true) {
                if self.used + width(grapheme) > self.width && self.used > 0 {
                    self.break_line();
                }
                self.put(if width(grapheme) <= self.width { grapheme } else { "…" }, from);
            }
            match piece.as_bytes().last() {
                Some(b'\n') => self.end_line(),
                Some(b' ') if self.used < self.width => self.put(" ", from),
                Some(b' ') => self.row.joint = Some(" "),
                _ => {}
            }
        }
    }
}

/// Breaks at spaces where it can, and at line feeds.
pub fn wrap(spans: impl IntoIterator<Item = Span>, width: usize) -> Vec<Row> {
    let spans: Vec<_> = spans.into_iter().map(|span| Span { text: printable(&span.text), ..span }).collect();
    let mut wrapper =
        Wrapper { spans: &spans, width: width.max(1), rows: Vec::new(), row: Row::default(), used: 0, last: 0 };
    let mut word = Vec::new();
    for (from, span) in spans.iter().enumerate() {
        word.extend(matches!(span.role, Role::Cursor).then_some(("", from)));
        for piece in span.text.split_inclusive([' ', '\n']) {
            word.push((piece, from));
            if piece.ends_with([' ', '\n']) {
                wrapper.word(&word);
                word.clear();
            }
        }
    }
    wrapper.word(&word);
    wrapper.end_line();
    wrapper.rows
}

/// One row, ending in an ellipsis if there was more.
pub fn clip(spans: impl IntoIterator<Item = Span>, most: usize) -> Row {
    // No grapheme worth showing is longer than this, so the rest need not be measured.
    let shown = |span: Span| Span { text: printable(head(&span.text, 64 * (most + 1))).replace('\n', " "), ..span };
    let mut row: Row = spans.into_iter().map(shown).collect();
    if row.width() <= most {
        return row;
    }
    let mut used = 0;
    for (position, span) in row.spans.iter_mut().enumerate() {
        let overflows = |(_, grapheme): &(usize, &str)| {
            used += width(grapheme);
            used >= most
        };
        if let Some((end, _)) = span.text.grapheme_indices(true).find(overflows) {
            span.text.replace_range(end.., if most > 0 { "…" } else { "" });
            row.spans.truncate(position + 1);
            break;
        }
    }
    row
}

/// `left`, and `right` at the far edge. The left gives way first.
pub fn spread(left: impl IntoIterator<Item = Span>, right: Row, width: usize) -> Row {
    let room = width.saturating_sub(right.width());
    let mut row = clip(left, if right.width() > 0 { room.saturating_sub(2) } else { room });
    row.spans.push(Span::blank(room - row.width()));
    row.spans.extend(right.spans);
    row
}

/// A horizontal rule with a label set into it.
pub fn rule(stroke: &str, label: Vec<Span>, width: usize, style: Style) -> Row {
    let lead = (!label.is_empty()).then(|| style.span(format!("{} ", stroke.repeat(2))));
    let mut row = clip(lead.into_iter().chain(label), width);
    let rest = width - row.width();
    let gap = usize::from(rest > 0 && rest < width);
    row.spans.extend([Span::blank(gap), style.span(stroke.repeat(rest - gap))]);
    row
}

/// Puts `first` before the first row, and `rest` before each of the others.
pub fn indent(mut rows: Vec<Row>, first: &Span, rest: &Span) -> Vec<Row> {
    rows.iter_mut().enumerate().for_each(|(at, row)| row.spans.insert(0, if at == 0 { first } else { rest }.clone()));
    rows
}

/// One cell in from the edge.
pub fn inset(rows: Vec<Row>) -> Vec<Row> {
    indent(rows, &Span::blank(1), &Span::blank(1))
}

/// Pads `row` to `width`, and lays it over `background`.
pub fn fill(mut row: Row, width: usize, background: Style) -> Row {
    row.spans.push(Span::blank(width.saturating_sub(row.width())));
    row.spans.iter_mut().for_each(|span| span.style = background.under(span.style));
    row
}

/// Joins columns of rows, each padded to its width.
pub fn side_by_side(columns: Vec<(Vec<Row>, usize)>, gap: &Span) -> Vec<Row> {
    let mut joined = vec![Row::default(); columns.iter().map(|(rows, _)| rows.len()).max().unwrap_or(0)];
    for (position, (rows, width)) in columns.into_iter().enumerate() {
        for (row, part) in joined.iter_mut().zip(rows.into_iter().chain(std::iter::repeat_with(Row::default))) {
            let padding = " ".repeat(width.saturating_sub(part.width())).into();
            row.spans.extend((position > 0).then(|| gap.clone()).into_iter().chain(part.spans).chain([padding]));
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn punctuation_stays_with_its_word_across_styles() {
        let rows = wrap(["aaa (".into(), Style::PLAIN.bold().span("bb"), "), c".into()], 7);
        assert_eq!(rows.iter().map(Row::text).collect::<Vec<_>>(), ["aaa ", "(bb), c"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn no_row_is_too_wide_and_no_letter_is_lost(
            pieces in prop::collection::vec(prop::sample::select(vec!["a", "word", " ", "\t", "\n", "日本語", "👩‍💻", "🇯🇵", "e\u{301}", "\x1b[2J"]), 0..30),
            width in 2usize..14,
        ) {
            let spans = || pieces.chunks(3).map(|chunk| Span::from(chunk.concat()));
            let rows = wrap(spans(), width);
            prop_assert!(rows.iter().chain([&clip(spans(), width)]).all(|row| row.width() <= width));
            let letters = |text: &str| text.replace("\x1b[2J", "").replace(char::is_whitespace, "");
            prop_assert_eq!(letters(&rows.iter().map(Row::text).collect::<String>()), letters(&pieces.concat()));
        }
    }
}
