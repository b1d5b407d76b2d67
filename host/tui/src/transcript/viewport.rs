//! The part of the transcript that is in sight.

use super::cells::{Content, Look};
use super::{Position, Transcript};
use crate::bindings::Way;
use crate::text::Row;

impl Transcript {
    /// Negative is toward the start.
    pub fn scroll_by(&mut self, rows: isize) {
        self.scroll += rows;
    }

    pub fn scroll_to_start(&mut self) {
        (self.top, self.scroll) = (Some((0, 0)), 0);
    }

    pub fn follow(&mut self) {
        (self.top, self.scroll) = (None, 0);
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub fn scroll_to_prompt(&mut self, way: Way) {
        let here = self.top.or(self.shown.first().copied()).unwrap_or_default();
        let mut prompts =
            (0..self.cells.len()).filter(|at| matches!(self.cells[*at].content, Content::User(..))).map(|at| (at, 0));
        self.top = match way {
            Way::Back => prompts.rfind(|start| *start < here).or(Some((0, 0))),
            Way::Forward => prompts.find(|start| *start > here),
        };
    }

    /// How far down the first row in sight is, from 0 to 1. Each cell counts the same, since most are not laid out.
    pub fn progress(&mut self, look: Look) -> f32 {
        self.top.map_or(1.0, |(cell, row)| {
            (cell as f32 + row as f32 / self.height_of(cell, look).max(1) as f32) / self.cells.len() as f32
        })
    }

    pub(super) fn gap_before(&self, cell: usize, look: Look) -> usize {
        let own = &self.cells[cell];
        usize::from(cell > 0 && !own.is_partly_printed && !own.joins(&self.cells[cell - 1], look))
    }

    pub(super) fn height_of(&mut self, cell: usize, look: Look) -> usize {
        match self.cells[cell].height(look) {
            0 => 0,
            rows => rows + self.gap_before(cell, look),
        }
    }

    pub(super) fn row_at(&self, (cell, row): Position, look: Look) -> Row {
        row.checked_sub(self.gap_before(cell, look)).map(|row| self.cells[cell].row(row)).unwrap_or_default()
    }

    /// It stops at the start of the cell `floor`.
    pub(super) fn moved(&mut self, (mut cell, row): Position, by: isize, floor: usize, look: Look) -> Position {
        let mut row = row as isize + by;
        while row < 0 && cell > floor {
            cell -= 1;
            row += self.height_of(cell, look) as isize;
        }
        while cell < self.cells.len() && row >= self.height_of(cell, look) as isize {
            row -= self.height_of(cell, look) as isize;
            cell += 1;
        }
        (cell, row.max(0) as usize)
    }

    /// At most `count` positions, from `start` on.
    fn positions(&mut self, (first, mut skipped): Position, count: usize, look: Look) -> Vec<Position> {
        let mut positions = Vec::new();
        for cell in first..self.cells.len() {
            let rows = std::mem::take(&mut skipped)..self.height_of(cell, look);
            positions.extend(rows.take(count - positions.len()).map(|row| (cell, row)));
            if positions.len() == count {
                break;
            }
        }
        positions
    }

    /// The last `count` rows, of the cells from `floor` on.
    pub fn last_rows(&mut self, count: usize, floor: usize, look: Look) -> Vec<Row> {
        let start = self.moved((self.cells.len(), 0), -(count as isize), floor, look);
        self.positions(start, count, look).into_iter().map(|position| self.row_at(position, look)).collect()
    }

    /// The rows in sight, at most `height` of them, and whether they are rushing past too fast to read.
    pub fn rows(&mut self, height: usize, look: Look) -> (Vec<Row>, bool) {
        let last_top = self.moved((self.cells.len(), 0), -(height as isize), 0, look);
        let scroll = std::mem::take(&mut self.scroll);
        self.top = Some(self.moved(self.top.unwrap_or(last_top), scroll, 0, look)).filter(|top| *top < last_top);
        let shown = self.positions(self.top.unwrap_or(last_top), height, look);
        let is_rushing = self.is_following() && self.shown.get(height / 3).is_some_and(|before| *before < last_top);
        self.shown = shown;
        (self.shown.iter().map(|position| self.row_at(*position, look)).collect(), is_rushing)
    }
}
