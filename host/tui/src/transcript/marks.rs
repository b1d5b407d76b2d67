//! Searching the transcript, and selecting from it with the mouse.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::cells::{Content, Look};
use super::{Position, Transcript};
use crate::bindings::Way;
use crate::editor::Editor;
use crate::text::{Pen, Role, Row, width};

#[derive(Default)]
pub struct Search {
    pub field: Editor,
    /// The rows that hold a match, and which of them is the current one.
    found: Vec<Position>,
    current: usize,
    /// The look that they were found in.
    generation: u32,
}

impl Search {
    pub fn standing(&self) -> String {
        match self.found.len() {
            _ if self.field.is_empty() => String::new(),
            0 => "no match".into(),
            count => format!("{} of {count}", self.current + 1),
        }
    }
}

/// Lower case, with every byte where it was.
fn folded(text: &str) -> String {
    let lower = |letter: char| {
        letter.to_lowercase().next().filter(|lower| lower.len_utf8() == letter.len_utf8()).unwrap_or(letter)
    };
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().map(lower).collect() }
}

/// Whether a cell is worth laying out to look for `words`, which are folded.
fn may_hold(content: &Content, words: &str) -> bool {
    let (Content::User(text, _) | Content::Reply(text) | Content::Thinking(text)) = content else { return true };
    let text = folded(text);
    words.split(' ').all(|word| text.contains(word))
}

/// The bytes of `row` that lie in these columns.
fn bytes_in(row: &Row, columns: Range<usize>) -> Range<usize> {
    let text = row.text();
    let [start, end] = [columns.start, columns.end].map(|column| {
        let mut used = 0;
        let mut graphemes = text.grapheme_indices(true);
        graphemes
            .find(|(_, grapheme)| {
                let next = used + width(grapheme);
                std::mem::replace(&mut used, next) >= column
            })
            .map_or(text.len(), |(at, _)| at)
    });
    start..end
}

impl Transcript {
    /// Finds the search's text afresh, and goes to the nearest match above the bottom of the screen.
    pub fn find(&mut self, look: Look) {
        let Some(mut search) = self.search.take() else { return };
        let words = folded(search.field.shown());
        (search.found, search.generation) = (Vec::new(), look.generation);
        for cell in 0..if words.is_empty() { 0 } else { self.cells.len() } {
            let rows = if may_hold(&self.cells[cell].content, &words) { 0..self.height_of(cell, look) } else { 0..0 };
            search.found.extend(
                rows.map(|row| (cell, row)).filter(|at| folded(&self.row_at(*at, look).text()).contains(&words)),
            );
        }
        search.current = search.found.iter().rposition(|at| Some(at) <= self.shown.last()).unwrap_or(0);
        self.search = Some(search);
        self.show_match(look);
    }

    pub fn step_search(&mut self, way: Way, look: Look) {
        if self.search.as_ref().is_some_and(|search| search.generation != look.generation) {
            self.find(look);
        }
        if let Some(search) = &mut self.search {
            search.current = way.around(search.current, search.found.len());
        }
        self.show_match(look);
    }

    fn show_match(&mut self, look: Look) {
        let Some(&at) = self.search.as_ref().and_then(|search| search.found.get(search.current)) else { return };
        if !self.shown.contains(&at) {
            self.top = Some(self.moved(at, -(self.shown.len() as isize) / 2, 0, look));
        }
    }

    /// `row` counts from the top of the transcript's area.
    pub fn press(&mut self, row: usize, column: usize) {
        self.selection = self.shown.get(row).map(|at| [(*at, column); 2]);
    }

    /// Dragging to either edge scrolls.
    pub fn drag(&mut self, row: usize, column: usize) {
        if let Some(([_, end], at)) = self.selection.as_mut().zip(self.shown.get(row).or(self.shown.last())) {
            *end = (*at, if row < self.shown.len() { column } else { usize::MAX - 1 });
            self.scroll += isize::from(row >= self.shown.len()) - isize::from(row == 0);
        }
    }

    pub fn clear_selection(&mut self) {
        self.selection = None;
    }

    fn selected_columns(&self, at: Position) -> Option<Range<usize>> {
        let [one, other] = self.selection.filter(|[one, other]| one != other)?;
        let (start, end) = (one.min(other), one.max(other));
        (start.0..=end.0)
            .contains(&at)
            .then(|| (if at == start.0 { start.1 } else { 0 })..if at == end.0 { end.1 + 1 } else { usize::MAX })
    }

    /// As it was written: without margins, and with wrapped rows joined.
    pub fn selected_text(&mut self, look: Look) -> Option<String> {
        let [one, other] = self.selection.filter(|[one, other]| one != other)?;
        let mut text = String::new();
        for cell in one.min(other).0.0..=one.max(other).0.0 {
            for at in (0..self.height_of(cell, look)).map(|row| (cell, row)) {
                let Some(columns) = self.selected_columns(at) else { continue };
                let mut row = self.row_at(at, look);
                let (bytes, ending) = (bytes_in(&row, columns), row.joint.unwrap_or("\n"));
                let own =
                    row.isolate(bytes).iter().filter(|span| !matches!(span.role, Role::Margin | Role::Picture(_)));
                text.extend(own.map(|span| span.text.as_str()).chain([ending]));
            }
        }
        Some(text.trim_end().to_owned()).filter(|text| !text.is_empty())
    }

    /// Marks the matches and the selection in the rows of the last frame.
    pub fn mark(&self, rows: &mut [Row], pen: &Pen) {
        let search = self.search.as_ref().filter(|search| !search.field.is_empty());
        let found = pen.fg("searchMatchText").under(pen.bg("searchMatchBg")).underlined();
        for (row, at) in rows.iter_mut().zip(&self.shown) {
            if let Some(search) = search {
                let style = if search.found.get(search.current) == Some(at) { found.bold().reversed() } else { found };
                for (start, text) in folded(&row.text()).match_indices(&folded(search.field.shown())) {
                    row.isolate(start..start + text.len())
                        .iter_mut()
                        .for_each(|span| span.style = span.style.under(style));
                }
            }
            if let Some(columns) = self.selected_columns(*at) {
                let selected =
                    row.isolate(bytes_in(row, columns)).iter_mut().filter(|span| !matches!(span.role, Role::Margin));
                selected.for_each(|span| span.style = span.style.reversed());
            }
        }
    }
}
