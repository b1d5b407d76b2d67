//! A question from pihost or a plugin.

use std::sync::Arc;
use std::time::Instant;

use pihost_agent::screen::{Dialog, Form};
use pihost_agent::text::with_controls_shown;

use crate::bindings::{Bindings, Way};
use crate::editor::Editor;
use crate::fuzzy::{Matching, narrow};
use crate::text::{Pen, Row, Style, clip, inset, rule, wrap};
use crate::views::{choice, window};

/// A longer list can be narrowed by typing.
const MAX_LISTED: usize = 10;

pub struct OpenDialog {
    pub dialog: Arc<Dialog>,
    /// The answer, or what has been typed to narrow a list.
    editor: Editor,
    selected: usize,
    /// How many rows of a long message have been scrolled past.
    scrolled: usize,
    page: usize,
}

impl OpenDialog {
    pub fn new(dialog: Arc<Dialog>) -> Self {
        let mut editor = Editor::new(if let Form::Editor(text) = &dialog.form { text } else { "" });
        editor.is_secret = matches!(dialog.form, Form::Secret(_));
        let open = Self { dialog, editor, selected: 0, scrolled: 0, page: 1 };
        // A stray Enter must not approve anything.
        Self { selected: open.is_approval().into(), ..open }
    }

    /// Whether pihost itself asks for a yes or a no.
    pub fn is_approval(&self) -> bool {
        self.dialog.asker.is_none() && matches!(self.dialog.form, Form::Confirm(_))
    }

    fn options(&self) -> Vec<&str> {
        match &self.dialog.form {
            Form::Confirm(_) => vec!["Yes", "No"],
            Form::Select(options) => narrow(self.editor.shown(), options.iter().map(String::as_str), Matching::Words)
                .into_iter()
                .map(|at| &*options[at])
                .collect(),
            _ => Vec::new(),
        }
    }

    fn is_list(&self) -> bool {
        matches!(self.dialog.form, Form::Confirm(_) | Form::Select(_))
    }

    fn takes_text(&self) -> bool {
        !self.is_list() || matches!(&self.dialog.form, Form::Select(options) if options.len() > MAX_LISTED)
    }

    pub fn paste(&mut self, text: &str) {
        match self.dialog.form {
            Form::Editor(_) => self.editor.paste(text),
            _ if self.takes_text() => {
                self.editor.paste_line(text);
                self.selected = 0;
            }
            _ => {}
        }
    }

    /// `Some` once the key has settled the dialog: its answer, or `None` for a dismissal.
    pub fn key(&mut self, key: &str, keys: &Bindings) -> Option<Option<String>> {
        self.dialog.note_reader();
        let (count, action) = (self.options().len(), keys.modal_action(key, "tui.select.").unwrap_or(key));
        match (action, &self.dialog.form) {
            ("cancel" | "ctrl+c", _) => return Some(None),
            ("pageUp", _) => self.scrolled = self.scrolled.saturating_sub(self.page),
            ("pageDown", _) => self.scrolled += self.page,
            ("y" | "Y", Form::Confirm(_)) => return Some(Some("yes".into())),
            ("n" | "N", Form::Confirm(_)) => return Some(Some("no".into())),
            ("confirm", Form::Confirm(_)) => return Some(Some(["yes", "no"][self.selected].into())),
            ("confirm", Form::Select(_)) => {
                return self.options().get(self.selected).map(|option| Some((*option).into()));
            }
            (_, Form::Editor(_)) if keys.is(key, "tui.input.newLine") => self.editor.new_line(),
            ("confirm", _) => return Some(Some(self.editor.prompt().text)),
            ("up" | "left" | "shift+tab", _) if self.is_list() => {
                self.selected = Way::Back.around(self.selected, count)
            }
            ("down" | "right" | "tab", _) if self.is_list() => {
                self.selected = Way::Forward.around(self.selected, count)
            }
            _ if self.takes_text() && self.editor.key(key, keys) => self.selected = 0,
            _ => {}
        }
        None
    }

    fn hint(&self) -> String {
        match &self.dialog.form {
            Form::Confirm(_) if self.is_approval() => "y allows · n refuses · Esc aborts".into(),
            Form::Confirm(_) => "y or n, Esc to cancel".into(),
            Form::Select(all) if all.len() > MAX_LISTED => {
                format!("{} of {} · Enter to choose, Esc to cancel", self.options().len(), all.len())
            }
            Form::Select(_) => "↑↓ to move, Enter to choose, Esc to cancel".into(),
            Form::Editor(_) => "Enter to submit, Ctrl+J for a new line, Esc to cancel".into(),
            Form::Input(_) | Form::Secret(_) => "Enter to submit, Esc to cancel".into(),
        }
    }

    /// The field and the options, with at most `most` rows for each.
    fn answer_rows(&mut self, width: usize, most: usize, pen: &Pen) -> Vec<Row> {
        let mut rows = if self.takes_text() { self.editor.rows(width, most, pen) } else { Vec::new() };
        let placeholder = match &self.dialog.form {
            Form::Input(placeholder) | Form::Secret(placeholder) => placeholder.as_str(),
            Form::Select(_) => "type to narrow",
            _ => "",
        };
        if let [only] = &mut rows[..] {
            only.spans
                .extend(clip([pen.span("dim", if self.editor.is_empty() { placeholder } else { "" })], width).spans);
        }
        let options = self.options();
        let listed = window(options.len(), self.selected, MAX_LISTED.min(most).max(1));
        rows.extend(listed.map(|at| clip([choice(options[at], at == self.selected, pen)], width)));
        rows
    }

    /// All of them. A call of more than `long` rows comes after its reasons, which it would push out of sight.
    fn question_rows(&self, width: usize, long: usize, pen: &Pen) -> Vec<Row> {
        let dialog = &self.dialog;
        let (headline, rest) = dialog.title.split_once('\n').unwrap_or((&dialog.title, ""));
        let message = if let Form::Confirm(message) = &dialog.form { message.as_str() } else { "" };
        // In pihost's own question the call comes first, and must stand out from the reasons.
        let (call, reasons) = message.split_at(message.rfind("\n\n").filter(|_| dialog.asker.is_none()).unwrap_or(0));
        let mut parts =
            [(rest, Style::PLAIN), (call, pen.fg("accent").bold()), (reasons.trim_start_matches('\n'), Style::PLAIN)];
        if wrap([call.into()], width).len() > long {
            parts.swap(1, 2);
        }
        let details = parts
            .into_iter()
            .filter(|(text, _)| !text.is_empty())
            .map(|(text, style)| style.span(format!("\n{}", with_controls_shown(text))));
        wrap([Style::PLAIN.bold().span(with_controls_shown(headline))].into_iter().chain(details), width)
    }

    pub fn rows(&mut self, width: usize, height: usize, pen: &Pen) -> Vec<Row> {
        let (dialog, inner) = (self.dialog.clone(), width.saturating_sub(2));
        // Only pihost's own dialogs have the double rule, so no plugin's can pass for one.
        let (stroke, token, asker) = dialog
            .asker
            .as_ref()
            .map_or(("═", "warning", "pihost".into()), |name| ("─", "border", format!("plugin {name} asks")));
        let left = dialog
            .expiry()
            .map(|deadline| format!(" ({}s)", deadline.saturating_duration_since(Instant::now()).as_secs() + 1));
        let edge = |label| vec![rule(stroke, vec![label], width, pen.fg(token))];

        let below = self.answer_rows(inner, height / 2, pen);
        let mut text = self.question_rows(inner, height / 2, pen);
        let room = height.saturating_sub(2 + below.len());
        if text.len() > room {
            let shown = room.saturating_sub(1);
            (self.scrolled, self.page) = (self.scrolled.min(text.len() - shown), shown.max(1));
            let (before, after) = (self.scrolled, text.len() - shown - self.scrolled);
            text = text.drain(before..before + shown).collect();
            text.push(clip([pen.span("warning", format!("… {before} rows above, {after} below (PgUp, PgDn)"))], inner));
        } else if text.len() < room {
            text.push(Row::default());
        }
        [
            edge(pen.span(token, asker + &left.unwrap_or_default())),
            inset(text),
            inset(below),
            edge(pen.span("dim", self.hint())),
        ]
        .concat()
    }
}
