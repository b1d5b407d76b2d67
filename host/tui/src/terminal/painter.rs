//! Turns rows into escape sequences, and sends only the rows that have changed.

use std::collections::HashSet;
use std::fmt::Write;

use pihost_config::Color;

use super::abilities::{Abilities, Depth};
use crate::text::{Role, Row, Style, clip};

/// A synchronised update, with the cursor hidden, and no wrapping in case the terminal measures an emoji otherwise.
const OPEN: &str = "\x1b[?2026h\x1b[?25l\x1b[?7l";
const CLOSE: &str = "\x1b[?7h\x1b[?2026l";
/// The cursor's place is saved as its row is written, so it is right whatever width the terminal gives each character.
const SAVE_CURSOR: &str = "\x1b7";
const SHOW_CURSOR: &str = "\x1b8\x1b[?25h";

#[derive(Default)]
pub struct Frame {
    /// In regular mode, rows that go to the scrollback and are never drawn again.
    pub finished: Vec<Row>,
    pub rows: Vec<Row>,
    /// The rows that tend to move up together.
    pub scrolling: std::ops::Range<usize>,
}

pub struct Painter {
    pub abilities: Abilities,
    /// Columns and rows.
    pub size: (usize, usize),
    /// What each row holds, and how wide that is.
    shown: Vec<(String, usize)>,
    /// In regular mode, the row that the cursor was left in.
    cursor_row: usize,
    uploaded: HashSet<u32>,
}

impl Painter {
    pub fn new(abilities: Abilities, size: (usize, usize)) -> Self {
        Self { abilities, size, shown: Vec::new(), cursor_row: 0, uploaded: HashSet::new() }
    }

    /// Forgets what is on the screen, once the terminal has had a chance to move it.
    pub fn resize(&mut self, size: (usize, usize)) {
        // Most terminals wrap the rows that no longer fit.
        let above = self.shown.iter().take(self.cursor_row).map(|(_, width)| width.div_ceil(size.0).max(1));
        (self.cursor_row, self.size) = (above.sum(), size);
        self.shown.clear();
    }

    /// Forgets everything, since another program has had the terminal.
    pub fn reset(&mut self) {
        *self = Self::new(self.abilities, self.size);
    }

    pub fn fullscreen(&mut self, frame: &Frame) -> String {
        let mut out = String::from(OPEN);
        let blanks = std::iter::repeat_n(const { &Row { spans: Vec::new(), joint: None } }, self.size.1);
        let lines: Vec<_> =
            frame.rows.iter().chain(blanks).take(self.size.1).map(|row| self.encode(row, &mut out)).collect();
        let region = frame.scrolling.start..frame.scrolling.end.min(self.shown.len()).min(lines.len());
        if let Some(shift) = self.shown.get(region.clone()).and_then(|old| best_shift(old, &lines[region.clone()])) {
            let _ = write!(out, "\x1b[{};{}r\x1b[{shift}S\x1b[r", region.start + 1, region.end);
            self.shown[region.clone()].rotate_left(shift);
            self.shown[region.end - shift..region.end].fill(Default::default());
        }
        let changed = lines.iter().enumerate().filter(|(at, line)| self.shown.get(*at) != Some(line));
        if changed.map(|(at, line)| write!(out, "\x1b[{}H{}", at + 1, self.erasing(line))).count() == 0 && out == OPEN {
            return String::new();
        }
        out += if lines.iter().any(|(line, _)| line.contains(SAVE_CURSOR)) { SHOW_CURSOR } else { "" };
        self.shown = lines;
        out + CLOSE
    }

    /// Draws from the top of the last frame down, which scrolls the terminal when it reaches the bottom.
    pub fn regular(&mut self, frame: &Frame) -> String {
        let mut out = format!("{OPEN}\r{}", up(self.cursor_row));
        let live = &frame.rows[..frame.rows.len().min(self.size.1)];
        let mut lines: Vec<_> = frame.finished.iter().chain(live).map(|row| self.encode(row, &mut out)).collect();
        if lines == self.shown && frame.finished.is_empty() && !lines.is_empty() {
            return String::new();
        }
        for (at, line) in lines.iter().enumerate() {
            out += if at > 0 { "\r\n" } else { "" };
            if self.shown.get(at) != Some(line) {
                out += &self.erasing(line);
            }
        }
        // The cursor is in the last row, and whatever is below it is left over.
        if lines.is_empty() {
            out += "\x1b[J";
        } else if lines.len() < self.shown.len() || self.shown.is_empty() && lines.len() < self.size.1 {
            out += &format!("\r\n\x1b[J{}", up(1));
        }
        self.shown = lines.split_off(frame.finished.len());
        self.cursor_row = self.shown.len().saturating_sub(1);
        // Scrolling has moved the saved place, so the cursor's row is written once more.
        if let Some(at) = live.iter().position(Row::has_cursor) {
            let _ = write!(out, "\r{}{}{SHOW_CURSOR}", up(self.cursor_row - at), self.shown[at].0);
            self.cursor_row = at;
        }
        out + CLOSE
    }

    /// Erases regular mode's last frame, and leaves the cursor where it began.
    pub fn erase(&mut self) -> String {
        self.shown.clear();
        format!("\r{}\x1b[J", up(std::mem::take(&mut self.cursor_row)))
    }

    /// Rows as ordinary output.
    pub fn print(&mut self, rows: &[Row]) -> String {
        let mut out = String::new();
        for row in rows {
            let line = self.encode(row, &mut out).0;
            out = out + &line + "\r\n";
        }
        out
    }

    /// Erasing after a full row would take its last cell.
    fn erasing(&self, (line, width): &(String, usize)) -> String {
        if *width < self.size.0 { format!("{line}\x1b[K") } else { format!("\x1b[K{line}") }
    }

    /// The row's sequence, and its width. Anything that must be sent first is added to `out`.
    fn encode(&mut self, row: &Row, out: &mut String) -> (String, usize) {
        let clipped = (row.width() > self.size.0).then(|| clip(row.spans.clone(), self.size.0));
        let (row, mut line, mut current) = (clipped.as_ref().unwrap_or(row), String::new(), Style::PLAIN);
        let is_unseen = |span: &crate::text::Span| {
            matches!(span.role, Role::Margin | Role::Text)
                && span.text.trim_start_matches(' ').is_empty()
                && self.visible(span.style).bg.is_none()
                && span.style.effects == 0
        };
        let spans = &row.spans[..row.spans.iter().rposition(|span| !is_unseen(span)).map_or(0, |last| last + 1)];
        for span in spans {
            let style = if matches!(span.role, Role::Cursor | Role::Picture(_)) {
                Style::PLAIN
            } else {
                self.visible(span.style)
            };
            if std::mem::replace(&mut current, style) != style {
                self.write_style(style, &mut line);
            }
            match &span.role {
                Role::Cursor => line += SAVE_CURSOR,
                Role::Link(address) if self.abilities.has_links => {
                    line += &format!("\x1b]8;;{address}\x1b\\{}\x1b]8;;\x1b\\", span.text)
                }
                Role::Picture(strip) => {
                    out.extend(
                        strip.upload.as_ref().filter(|(id, _)| self.uploaded.insert(*id)).map(|(_, upload)| &**upload),
                    );
                    line = line + &strip.sequence + "\x1b[m";
                }
                _ => line += &span.text,
            }
        }
        line += if current == Style::PLAIN { "" } else { "\x1b[m" };
        (line, spans.iter().map(|span| span.width()).sum())
    }

    fn visible(&self, style: Style) -> Style {
        if self.abilities.depth == Depth::None {
            Style { effects: style.effects | (style.effects & 1) << 2, ..Style::PLAIN }
        } else {
            style
        }
    }

    fn write_style(&self, style: Style, line: &mut String) {
        *line += "\x1b[0";
        (1..10)
            .filter(|attribute| style.effects & 1 << attribute != 0)
            .for_each(|attribute| _ = write!(line, ";{attribute}"));
        for (layer, color) in [(38, style.fg), (48, style.bg)] {
            let _ = match color {
                Some(Color::Rgb(red, green, blue)) if self.abilities.depth == Depth::True => {
                    write!(line, ";{layer};2;{red};{green};{blue}")
                }
                Some(Color::Rgb(red, green, blue)) => {
                    write!(line, ";{layer};5;{}", nearest_indexed([red, green, blue]))
                }
                Some(Color::Indexed(index)) => write!(line, ";{layer};5;{index}"),
                Some(Color::Default) | None => Ok(()),
            };
        }
        *line += "m";
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}

/// How far the terminal should scroll `old` up, if that leaves fewer rows to write.
fn best_shift(old: &[(String, usize)], new: &[(String, usize)]) -> Option<usize> {
    let saved = |shift: &usize| {
        old[*shift..].iter().zip(new).filter(|(old, new)| old == new).map(|(old, _)| old.0.len()).sum::<usize>()
    };
    (1..old.len()).max_by_key(saved).filter(|shift| saved(shift) > saved(&0) + 32)
}

/// The closer of the nearest colour in the 6x6x6 cube and the nearest grey.
fn nearest_indexed(rgb: [u8; 3]) -> u8 {
    const LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    let distance = |other: [u8; 3]| rgb.iter().zip(other).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>();
    let cube = rgb.map(|value| (0..6u8).min_by_key(|level| LEVELS[usize::from(*level)].abs_diff(value)).unwrap_or(0));
    let grey = (0..24u8).min_by_key(|step| distance([8 + 10 * step; 3])).unwrap_or(0);
    if distance([8 + 10 * grey; 3]) < distance(cube.map(|level| LEVELS[usize::from(level)])) {
        232 + grey
    } else {
        16 + 36 * cube[0] + 6 * cube[1] + cube[2]
    }
}
