//! An edit's changes in colour, with the words that changed marked.

use pihost_workspace::diff::replacements;

use crate::text::{Pen, Role, Row, Span, Style, indent, wrap};

/// Comparing longer lines word by word could hold up a frame.
const MAX_COMPARED_BYTES: usize = 500;

/// A line's sign and number, and its text.
fn split(line: &str) -> (&str, &str) {
    let after_number = line
        .get(1..)
        .unwrap_or_default()
        .trim_start_matches(' ')
        .trim_start_matches(|digit: char| digit.is_ascii_digit());
    line.split_at(line.len() - after_number.strip_prefix(' ').unwrap_or(after_number).len())
}

fn words(text: &str) -> Vec<&str> {
    unicode_segmentation::UnicodeSegmentation::split_word_bounds(text).collect()
}

/// `text`, with what `other` lacks marked. `None` if the two have too little in common for that to help.
fn marked(text: &str, other: &str, style: Style) -> Option<Vec<Span>> {
    let [own, others] = [text, other].map(|text| Some(text).filter(|text| text.len() <= MAX_COMPARED_BYTES).map(words));
    let (own, others) = own.zip(others)?;
    let [old, new] = [&own, &others].map(|words| words.iter().map(|word| word.as_bytes()).collect::<Vec<_>>());
    let mut changes: Vec<_> = own.iter().map(|word| (*word, false)).collect();
    replacements(&old, &new).into_iter().flat_map(|change| change.old).for_each(|at| changes[at].1 = true);
    let shared = changes.iter().filter(|(_, is_changed)| !is_changed).count();
    let spans = |run: &[(&str, bool)]| {
        let text: String = run.iter().map(|(word, _)| *word).collect();
        // Spaces at a change's end are marked only when they are all of it.
        let (core, rest) = text.split_at(Some(text.trim_end().len()).filter(|end| *end > 0).unwrap_or(text.len()));
        [if run[0].1 { style.reversed() } else { style }.span(core), style.span(rest)]
    };
    (4 * shared > own.len() + others.len())
        .then(|| changes.chunk_by(|one, next| one.1 == next.1).flat_map(spans).collect())
}

/// `lines` are in Pi's format: a sign, a padded line number, a space and the text.
pub fn rows(lines: &[&str], width: usize, pen: &Pen) -> Vec<Row> {
    let mut rows = Vec::new();
    for hunk in lines.chunk_by(|line, next| {
        line.starts_with('-') && next.starts_with('-') || line.starts_with(['-', '+']) && next.starts_with('+')
    }) {
        let removed = hunk.iter().filter(|line| line.starts_with('-')).count();
        for (at, line) in hunk.iter().enumerate() {
            let token =
                [("-", "toolDiffRemoved"), ("+", "toolDiffAdded")].into_iter().find(|(sign, _)| line.starts_with(sign));
            let (style, (gutter, text)) = (pen.fg(token.map_or("toolDiffContext", |(_, token)| token)), split(line));
            let partner = (removed * 2 == hunk.len()).then(|| split(hunk[(at + removed) % hunk.len()]).1);
            let spans =
                partner.and_then(|partner| marked(text, partner, style)).unwrap_or_else(|| vec![style.span(text)]);
            let gutter = style.span(crate::text::printable(gutter)).playing(Role::Margin);
            rows.extend(indent(
                wrap(spans, width.saturating_sub(gutter.width())),
                &gutter,
                &Span::blank(gutter.width()),
            ));
        }
    }
    rows
}
