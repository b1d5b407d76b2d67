//! The editor's rows. Only the lines near the cursor are measured, so a key costs the same in a long text.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::{Editor, Last};
use crate::bindings::Way;
use crate::text::{Pen, Row, Span, printable, width};

impl Editor {
    fn cells(&self, grapheme: &str) -> usize {
        if self.is_secret {
            1
        } else if grapheme == "\t" {
            4.min(self.width)
        } else {
            width(grapheme)
        }
    }

    /// The bytes of each row of the lines within `reach` of the cursor's.
    fn rows_near(&self, reach: usize) -> Vec<Range<usize>> {
        let mut start = self.text[..self.cursor].rmatch_indices('\n').nth(reach).map_or(0, |(feed, _)| feed + 1);
        let end = self.text[self.cursor..]
            .match_indices('\n')
            .nth(reach)
            .map_or(self.text.len(), |(feed, _)| self.cursor + feed);
        let (most, mut rows) = (if self.width == 0 { usize::MAX } else { self.width }, Vec::new());
        for line in self.text[start..end].split('\n') {
            let (offset, mut used, mut last_space) = (start, 0, None);
            for (at, grapheme) in line.grapheme_indices(true).map(|(at, grapheme)| (offset + at, grapheme)) {
                while used + self.cells(grapheme) > most && used > 0 {
                    let (cut, cells) = last_space.take().unwrap_or((at, used));
                    rows.push(std::mem::replace(&mut start, cut)..cut);
                    used -= cells;
                }
                used += self.cells(grapheme);
                last_space = if grapheme == " " { Some((at + 1, used)) } else { last_space };
            }
            rows.push(start..offset + line.len());
            start = offset + line.len() + 1;
        }
        rows
    }

    fn cursor_row(&self, rows: &[Range<usize>]) -> usize {
        rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or(0)
    }

    /// False if there is no row that way.
    pub(super) fn climb(&mut self, by: isize, last: &Last) -> bool {
        let rows = self.rows_near(by.unsigned_abs());
        let from = self.cursor_row(&rows);
        let to = from.saturating_add_signed(by).min(rows.len() - 1);
        let here =
            || self.text[rows[from].start..self.cursor].graphemes(true).map(|grapheme| self.cells(grapheme)).sum();
        let (goal, mut used) = (if let Last::Climbed(goal) = last { *goal } else { here() }, 0);
        let graphemes = || self.text[rows[to].clone()].grapheme_indices(true);
        let reached = graphemes().find(|(_, grapheme)| {
            used += self.cells(grapheme);
            used > goal
        });
        // The end of a row that wraps is the start of the next.
        let is_wrapped = rows.get(to + 1).is_some_and(|next| next.start == rows[to].end);
        let at = reached
            .or(graphemes().next_back().filter(|_| is_wrapped))
            .map_or(rows[to].end, |(at, _)| rows[to].start + at);
        let way = if by > 0 { Way::Forward } else { Way::Back };
        (self.cursor, self.last) = (self.outside_markers(at, way), Last::Climbed(goal));
        to != from
    }

    /// At most `most` rows, among them the cursor's. The cursor may be one cell past `width`.
    pub fn rows(&mut self, width: usize, most: usize, pen: &Pen) -> Vec<Row> {
        self.width = width.max(1);
        let (most, rows) = (most.max(1), self.rows_near(most.max(1)));
        let current = self.cursor_row(&rows);
        let was_first = rows.iter().rposition(|row| row.start <= self.top).unwrap_or(0);
        let first = was_first.min(rows.len().saturating_sub(most)).clamp((current + 1).saturating_sub(most), current);
        self.top = rows[first].start;
        let markers: Vec<_> = self.markers().collect();
        let span = |bytes: Range<usize>| {
            let text = &self.text[bytes.clone()];
            let text = if self.is_secret {
                "•".repeat(text.graphemes(true).count())
            } else {
                printable(&text.replace('\t', &" ".repeat(self.cells("\t"))))
            };
            let is_marker = markers.iter().any(|marker| marker.contains(&bytes.start));
            if is_marker { pen.span("accent", text) } else { text.into() }
        };
        let row = |at: usize| {
            let edges = markers.iter().flat_map(|marker| [marker.start, marker.end]).chain([self.cursor]);
            let mut edges: Vec<_> =
                edges.filter(|edge| rows[at].contains(edge)).chain([rows[at].start, rows[at].end]).collect();
            edges.sort();
            let mut spans: Vec<_> = edges.windows(2).map(|pair| span(pair[0]..pair[1])).collect();
            if at == current {
                spans.insert(edges.iter().position(|edge| *edge >= self.cursor).unwrap_or(0), Span::cursor());
            }
            Row::from_iter(spans)
        };
        (first..rows.len().min(first + most)).map(row).collect()
    }
}
