//! The transcript in regular mode, where each row is printed once, when it will not change again.

use super::Transcript;
use super::cells::{Content, Look};
use crate::text::Row;

/// How much of a resumed session is printed.
const MAX_RESUMED_ROWS: isize = 2000;

impl Transcript {
    /// Leaves out all but the end of what has not been printed.
    pub fn skip_to_recent(&mut self, look: Look) {
        self.printed = self.moved((self.cells.len(), 0), -MAX_RESUMED_ROWS, self.printed, look).0;
    }

    /// Prints the last prompt and what followed it once more, for when their look has changed.
    pub fn print_again(&mut self) {
        let prompt = self.cells.iter().rposition(|cell| matches!(cell.content, Content::User(..)));
        self.printed = prompt.unwrap_or(0).min(self.printed);
        self.cells[self.printed..].iter_mut().for_each(|cell| cell.forget_layout());
    }

    /// All that has not been printed, finished or not.
    pub fn unprinted_rows(&mut self, look: Look) -> Vec<Row> {
        self.live_rows(isize::MAX as usize, look)
    }

    /// The rows to print now, and whether more will be ready at the next frame.
    pub fn take_finished(&mut self, look: Look) -> (Vec<Row>, bool) {
        let mut rows = Vec::new();
        // A plugin's drawing comes just after its call or message, so those wait for a frame.
        let is_ready = |cell: &super::Cell| {
            !cell.is_open && (cell.has_rested || !matches!(cell.content, Content::Call(_) | Content::Labelled { .. }))
        };
        while self.cells.get(self.printed).is_some_and(is_ready) {
            let cell = self.printed;
            let height = self.height_of(cell, look);
            rows.extend((0..height).map(|row| self.row_at((cell, row), look)));
            self.cells[cell].forget_layout();
            self.printed += 1;
        }
        let Some(first) = self.cells.get(self.printed) else { return (rows, false) };
        let (is_waiting, gap) = (!first.is_open, self.gap_before(self.printed, look));
        let settled = self.cells[self.printed].take_settled(look);
        rows.extend(std::iter::repeat_n(Row::default(), gap.min(settled.len())).chain(settled));
        self.cells[self.printed..].iter_mut().for_each(|cell| cell.has_rested = !cell.is_open);
        (rows, is_waiting)
    }

    /// The end of what has not been printed.
    pub fn live_rows(&mut self, height: usize, look: Look) -> Vec<Row> {
        self.last_rows(height, self.printed, look)
    }
}
