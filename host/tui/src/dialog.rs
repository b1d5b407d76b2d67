//! A dialog on screen.

use std::sync::Arc;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};
use pihost_agent::screen::{Dialog, Form};
use pihost_agent::text::with_controls_shown;
use pihost_config::Theme;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::draw::{put_rows, rule};
use crate::editor::Editor;
use crate::keys;
use crate::paint::Paint;
use crate::views::{choice, window};
use crate::wrap::{Row, clip, indent, wrap};

const MAX_LISTED: usize = 10;

pub(crate) struct OpenDialog {
    pub dialog: Arc<Dialog>,
    editor: Option<Editor>,
    /// What has been typed to narrow a long list.
    filter: String,
    selected: usize,
    /// How many rows of a long message have been scrolled past.
    scrolled: usize,
}

/// The rows above the editor, and those below it.
pub(crate) struct Shape {
    above: Vec<Row>,
    editor_rows: usize,
    below: Vec<Row>,
}

impl Shape {
    pub fn height(&self) -> usize {
        self.above.len() + self.editor_rows + self.below.len()
    }
}

impl OpenDialog {
    pub fn new(dialog: Arc<Dialog>) -> Self {
        let editor = match &dialog.form {
            Form::Input(placeholder) | Form::Secret(placeholder) => {
                let mut editor = Editor::new("");
                editor.area.set_placeholder_text(with_controls_shown(placeholder));
                Some(editor)
            }
            Form::Editor(text) => Some(Editor::new(text)),
            Form::Confirm(_) | Form::Select(_) => None,
        };
        // A stray Enter must not approve anything that pihost itself asks about.
        let selected = usize::from(dialog.asker.is_none() && matches!(dialog.form, Form::Confirm(_)));
        let mut open = Self { dialog, editor, filter: String::new(), selected, scrolled: 0 };
        if let (Form::Secret(_), Some(editor)) = (&open.dialog.form, &mut open.editor) {
            editor.area.set_mask_char('•');
        }
        open
    }

    fn options(&self) -> Vec<&str> {
        let filter = self.filter.to_lowercase();
        match &self.dialog.form {
            Form::Confirm(_) => vec!["Yes", "No"],
            Form::Select(options) => {
                options.iter().map(String::as_str).filter(|option| option.to_lowercase().contains(&filter)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn paste(&mut self, text: &str) {
        match (&mut self.editor, &self.dialog.form) {
            (Some(editor), Form::Editor(_)) => editor.paste(text),
            (Some(editor), _) => editor.paste(&text.trim().replace(['\r', '\n'], " ")),
            (None, _) => {}
        }
    }

    /// `Some` once the key has settled the dialog: its answer, or `None` for a dismissal.
    pub fn key(&mut self, key: KeyEvent) -> Option<Option<String>> {
        let (name, count) = (keys::name(&key), self.options().len().max(1));
        match (name.as_str(), &self.dialog.form, &mut self.editor) {
            ("escape" | "ctrl+c", ..) => return Some(None),
            ("pageUp", ..) => self.scrolled = self.scrolled.saturating_sub(3),
            ("pageDown", ..) => self.scrolled += 3,
            ("enter", _, Some(editor)) => return Some(Some(editor.text())),
            ("shift+enter" | "ctrl+j", Form::Input(_) | Form::Secret(_), _) => {}
            (_, _, Some(editor)) => editor.key(key),
            ("y" | "Y", Form::Confirm(_), _) => return Some(Some("yes".into())),
            ("n" | "N", Form::Confirm(_), _) => return Some(Some("no".into())),
            ("enter", Form::Confirm(_), _) => return Some(Some(["yes", "no"][self.selected].into())),
            ("enter", ..) => return self.options().get(self.selected).map(|option| Some((*option).into())),
            ("up" | "left" | "shift+tab", ..) => self.selected = (self.selected + count - 1) % count,
            ("down" | "right" | "tab", ..) => self.selected = (self.selected + 1) % count,
            (_, Form::Select(options), _) if options.len() > MAX_LISTED => {
                match key.code {
                    KeyCode::Backspace => _ = self.filter.pop(),
                    KeyCode::Char(letter) => self.filter.push(letter),
                    _ => {}
                }
                self.selected = 0;
            }
            _ => {}
        }
        None
    }

    pub fn shape(&mut self, width: usize, height: usize, theme: &Theme) -> Shape {
        let (dialog, inner) = (self.dialog.clone(), width.saturating_sub(2));
        let padded = |rows| indent(rows, &" ".into(), &" ".into());
        // Only pihost's own dialogs have the double rule, so no plugin's can pass for one.
        let (stroke, token, asker) = dialog
            .asker
            .as_ref()
            .map_or(("═", "warning", "pihost".into()), |name| ("─", "border", format!("plugin {name} asks")));
        let left = dialog
            .deadline
            .map(|deadline| format!(" ({}s)", deadline.saturating_duration_since(Instant::now()).as_secs() + 1));
        let top = rule(stroke, vec![theme.span(token, asker + &left.unwrap_or_default())], width, theme.fg(token));

        let options = self.options();
        let listed = window(options.len(), self.selected, MAX_LISTED.min(height / 2).max(1));
        let mut below =
            padded(listed.map(|at| clip([choice(options[at], at == self.selected, theme)], inner)).collect());
        let hint = match &dialog.form {
            Form::Confirm(_) => "y allows, n refuses, Esc aborts the run".into(),
            Form::Select(all) if all.len() > MAX_LISTED => {
                format!("{} of {}; type to narrow: {}", options.len(), all.len(), self.filter)
            }
            Form::Select(_) => "↑↓ to move, Enter to choose, Esc to cancel".into(),
            Form::Editor(_) => "Enter to submit, Ctrl+J for a new line, Esc to cancel".into(),
            Form::Input(_) | Form::Secret(_) => "Enter to submit, Esc to cancel".into(),
        };
        let hint = if dialog.asker.is_some() && matches!(dialog.form, Form::Confirm(_)) {
            "y or n, Esc to cancel".into()
        } else {
            hint
        };
        below.push(rule(stroke, vec![theme.span("dim", hint)], width, theme.fg(token)));

        let (headline, rest) = dialog.title.split_once('\n').unwrap_or((&dialog.title, ""));
        let message = if let Form::Confirm(message) = &dialog.form { message.as_str() } else { "" };
        let details = [rest, message]
            .into_iter()
            .filter(|text| !text.is_empty())
            .map(|text| Span::raw(format!("\n{}", with_controls_shown(text))));
        let mut text =
            wrap([Span::styled(with_controls_shown(headline), Style::new().bold())].into_iter().chain(details), inner);
        let editor_rows = self.editor.as_ref().map_or(0, |editor| editor.height(inner, height / 2));
        let room = height.saturating_sub(1 + editor_rows + below.len());
        if text.len() > room {
            let shown = room.saturating_sub(1);
            self.scrolled = self.scrolled.min(text.len() - shown);
            let (before, after) = (self.scrolled, text.len() - shown - self.scrolled);
            text = text.drain(before..before + shown).collect();
            text.push(clip(
                [theme.span("warning", format!("… {before} rows above, {after} below (PgUp, PgDn)"))],
                inner,
            ));
        } else if text.len() < room {
            text.push(Row::default());
        }
        Shape { above: [vec![top], padded(text)].concat(), editor_rows, below }
    }

    pub fn draw(&self, shape: Shape, frame: &mut Frame, mut area: Rect) {
        put_rows(frame, &mut area, shape.above);
        let field = Rect {
            x: area.x + 1,
            width: area.width.saturating_sub(2),
            height: area.height.min(shape.editor_rows as u16),
            ..area
        };
        put_rows(frame, &mut area, [vec![Row::default(); shape.editor_rows], shape.below].concat());
        self.editor.iter().for_each(|editor| editor.draw(frame, field));
    }
}
