//! The text editor, for the prompt and for dialogs.

use crossterm::event::KeyEvent;
use pihost_agent::text::without_controls;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use crate::keys;
use crate::wrap::wrap;

const MAX_SHOWN_PASTE_LINES: usize = 10;
const MAX_SHOWN_PASTE_BYTES: usize = 1000;

pub(crate) struct Editor {
    pub area: TextArea<'static>,
    /// Each large paste's placeholder, and its text.
    pastes: Vec<(String, String)>,
}

impl Editor {
    pub fn new(text: &str) -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        // The terminal's own cursor is shown instead.
        area.set_cursor_style(Style::new());
        area.set_cursor_line_style(Style::new());
        area.insert_str(without_controls(text));
        Self { area, pastes: Vec::new() }
    }

    /// As shown, with placeholders.
    pub fn shown(&self) -> String {
        self.area.lines().join("\n")
    }

    /// With each paste in the place of its placeholder, in one pass so that no paste is searched for others.
    pub fn text(&self) -> String {
        let (shown, mut text) = (self.shown(), String::new());
        let mut rest = shown.as_str();
        while let Some((at, (placeholder, pasted))) =
            self.pastes.iter().filter_map(|paste| Some((rest.find(&paste.0)?, paste))).min()
        {
            text = text + &rest[..at] + pasted;
            rest = &rest[at + placeholder.len()..];
        }
        text + rest
    }

    pub fn paste(&mut self, pasted: &str) {
        let text = without_controls(&pasted.replace("\r\n", "\n").replace('\r', "\n")).into_owned();
        let (number, lines) = (self.pastes.len() + 1, text.lines().count());
        let placeholder = match text.len() {
            _ if lines > MAX_SHOWN_PASTE_LINES => format!("[paste #{number} +{lines} lines]"),
            length if length > MAX_SHOWN_PASTE_BYTES => format!("[paste #{number} {} chars]", text.chars().count()),
            _ => {
                self.area.insert_str(text);
                return;
            }
        };
        self.area.insert_str(&placeholder);
        self.pastes.push((placeholder, text));
    }

    /// The text area's own Emacs keys, apart from those where Pi's differ.
    pub fn key(&mut self, key: KeyEvent) {
        match keys::name(&key).as_str() {
            "shift+enter" | "ctrl+j" => self.area.insert_newline(),
            "ctrl+u" => _ = self.area.delete_line_by_head(),
            "ctrl+-" | "ctrl+_" | "ctrl+7" => _ = self.area.undo(),
            "alt+left" => self.area.move_cursor(CursorMove::WordBack),
            "alt+right" => self.area.move_cursor(CursorMove::WordForward),
            "tab" | "shift+tab" | "enter" => {}
            _ => _ = self.area.input(key),
        }
    }

    /// Moves up or down a row. False if there was none that way.
    pub fn moves(&mut self, direction: CursorMove) -> bool {
        let before = self.area.cursor();
        self.area.move_cursor(direction);
        self.area.cursor() != before
    }

    pub fn before_cursor(&self) -> String {
        let cursor = self.area.cursor();
        self.area.lines()[cursor.0].chars().take(cursor.1).collect()
    }

    pub fn height(&self, width: usize, most: usize) -> usize {
        let rows = self.area.lines().iter().take(most).map(|line| wrap([line.as_str().into()], width).len());
        rows.sum::<usize>().clamp(1, most.max(1))
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect) {
        if area.is_empty() {
            return;
        }
        frame.render_widget(&self.area, area);
        let (cursor, (top, _)) = (self.area.screen_cursor(), self.area.scroll_offset());
        let (column, row) = (cursor.col.min(area.width.into()) as u16, (cursor.row as u16).saturating_sub(top));
        frame.set_cursor_position((area.x + column, area.y + row.min(area.height - 1)));
    }
}
