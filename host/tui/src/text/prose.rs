//! Markdown that is still being written. Finished blocks are laid out once, so a frame costs the same at any length.

use std::sync::Arc;
use std::time::Instant;

use super::code::Code;
use super::{Pen, Row, Style, markdown};

/// A list with no blank line in it is finished in pieces of about this size.
const LONG_BLOCK_BYTES: usize = 4096;
/// Some blocks have no place to finish at, such as a table or a single line. Once one is this long, laying it out is
/// followed by a rest of so many times as long.
const HUGE_BLOCK_BYTES: usize = 16 << 10;
const REST_FACTOR: u32 = 10;

#[derive(Default)]
pub struct Prose {
    /// How much of the text, and how many of the rows, will not change again.
    settled_bytes: usize,
    pub settled_rows: usize,
    scanned_bytes: usize,
    after_blank: bool,
    /// The marker of the open code fence, if the text is inside one, and its code.
    fence: Option<(String, Arc<Code>)>,
    rests_until: Option<Instant>,
}

impl Prose {
    /// Whether text that is still growing should keep its rows for now.
    pub fn is_resting(&self) -> bool {
        self.rests_until.is_some_and(|until| until > Instant::now())
    }

    /// Brings `rows` up to date with `text`, which has only grown since the last call.
    pub fn extend(&mut self, rows: &mut Vec<Row>, text: &str, width: usize, pen: &Pen, base: Style) {
        let render = |block: &str| markdown::render(block, width, pen, base);
        let with_gap = |mut rows: Vec<Row>| {
            rows.extend((!rows.is_empty()).then(Row::default));
            rows
        };
        rows.truncate(self.settled_rows);
        for line in text[self.scanned_bytes..].split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            let (start, is_blank) = (self.scanned_bytes, line.trim().is_empty());
            self.scanned_bytes += line.len();
            let marker = ['`', '~'].map(|mark| &line[..line.len() - line.trim_start_matches(mark).len()]);
            let marker = marker.into_iter().find(|marker| marker.len() >= 3 && !line[marker.len()..].contains('`'));
            let is_long = start - self.settled_bytes > LONG_BLOCK_BYTES && !line.starts_with('|');
            match (&self.fence, marker) {
                (Some((open, _)), _) if closes(line, open) => {
                    rows.push(Row::default());
                    (self.fence, self.settled_bytes) = (None, self.scanned_bytes);
                }
                (Some((_, code)), _) => {
                    let line = line.trim_end_matches(['\r', '\n']);
                    rows.extend(markdown::code_line(code, Some(code.push(line)), line, width, pen));
                    self.settled_bytes = self.scanned_bytes;
                }
                (None, Some(marker)) => {
                    rows.extend(with_gap(render(&text[self.settled_bytes..start])));
                    (self.fence, self.settled_bytes) =
                        (Some((marker.into(), Code::new(&line[marker.len()..]))), self.scanned_bytes);
                }
                (None, None) if (self.after_blank || is_long) && !line.starts_with(char::is_whitespace) => {
                    let block = render(&text[self.settled_bytes..start]);
                    rows.extend(if self.after_blank { with_gap(block) } else { block });
                    self.settled_bytes = start;
                }
                (None, None) => {}
            }
            self.after_blank = is_blank;
        }
        self.settled_rows = rows.len();
        let (unsettled, started) = (&text[self.settled_bytes..], Instant::now());
        match (&self.fence, unsettled) {
            (Some((open, _)), rest) if rest.is_empty() || closes(rest, open) => {}
            (Some((_, code)), rest) => rows.extend(markdown::code_line(code, None, rest, width, pen)),
            (None, rest) => rows.extend(render(rest)),
        }
        self.rests_until =
            (unsettled.len() > HUGE_BLOCK_BYTES).then(|| Instant::now() + REST_FACTOR * started.elapsed());
    }
}

fn closes(line: &str, open: &str) -> bool {
    let marker = line.trim();
    marker.starts_with(open) && marker.chars().all(|mark| open.starts_with(mark)) && !line.starts_with("    ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shown(text: &str, step: usize) -> Vec<String> {
        let (mut prose, mut rows, pen) =
            (Prose::default(), Vec::new(), Pen::new(pihost_config::Theme::usual(false).into()));
        for end in (0..text.len()).step_by(step).chain([text.len()]) {
            prose.extend(&mut rows, &text[..text.floor_char_boundary(end)], 20, &pen, Style::PLAIN);
        }
        rows.iter().map(|row| row.text().trim_end().to_owned()).collect()
    }

    #[test]
    fn each_kind_of_block() {
        let text = "# Title\n\nSee [it](u), **now**.\n\n1. one\n   - in\n2. two\n\n```rs\nlet a;\n\nb\n```\n> \
                    said\n\n|a|bb|\n|-|-|\n|c|d|";
        let rows = [
            "Title",
            "",
            "See it (u), now.",
            "",
            "1. one",
            "   - in",
            "2. two",
            "",
            "▏ let a;",
            "▏",
            "▏ b",
            "",
            "│ said",
            "",
            "a │ bb",
            "──┼───",
            "c │ d",
        ];
        assert_eq!(shown(text, 1000), rows);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn streaming_ends_as_the_whole_text_would(
            pieces in prop::collection::vec(prop::sample::select(vec!["語", "a b", "\n", "\n\n", "```", "~~~", "- ", "> ", "|", "  ", "*"]), 0..30),
            step in 1usize..6,
        ) {
            prop_assert_eq!(shown(&pieces.concat(), step), shown(&pieces.concat(), 1000));
        }
    }
}
