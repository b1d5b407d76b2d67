//! A plugin's overlay, which takes the editor's place and its keys.

use std::sync::{Arc, Weak};

use pihost_agent::screen::Overlay;
use pihost_agent::view::{Element, View};

use crate::bindings::Bindings;
use crate::editor::Editor;
use crate::text::{Pen, Role, Row, clip};
use crate::views::{self, Layout};

const MAX_ROWS: usize = 5000;
const MIN_LIST_ROWS: usize = 3;

#[derive(Default)]
pub struct OpenOverlay {
    overlay: Weak<Overlay>,
    /// The id of the view's field, and what has been typed into it.
    field: Option<(String, Editor)>,
    view: Weak<View>,
    /// How far the user has scrolled. `None` keeps the field or the chosen item in sight.
    scrolled: Option<usize>,
    /// As last drawn: the first row in sight, and how many were.
    top: usize,
    page: usize,
}

impl OpenOverlay {
    fn catch_up(&mut self, overlay: &Arc<Overlay>) -> Arc<View> {
        if !self.overlay.ptr_eq(&Arc::downgrade(overlay)) {
            *self = Self { overlay: Arc::downgrade(overlay), ..Self::default() };
        }
        let view = overlay.view.lock().clone();
        let wanted = view
            .find(&|element| if let Element::Field { id, initial, .. } = element { Some((id, initial)) } else { None });
        let kept = self.field.take().filter(|(id, _)| wanted.is_some_and(|(wanted, _)| wanted == id));
        self.field = kept.or_else(|| wanted.map(|(id, initial)| (id.clone(), Editor::new(initial))));
        view
    }

    pub fn key(&mut self, key: String, overlay: &Arc<Overlay>, keys: &Bindings) {
        let view = self.catch_up(overlay);
        let is_text = view
            .find(&|element| matches!(element, Element::Items { .. } | Element::Field { .. }).then_some(()))
            .is_none();
        let from = self.scrolled.unwrap_or(self.top);
        self.scrolled = match key.as_str() {
            "pageUp" => Some(from.saturating_sub(self.page)),
            "pageDown" => Some(from + self.page),
            "up" if is_text => Some(from.saturating_sub(1)),
            "down" if is_text => Some(from + 1),
            "home" | "end" if is_text => Some(if key == "end" { MAX_ROWS } else { 0 }),
            _ => self.scrolled.filter(|_| is_text),
        };
        self.field.iter_mut().for_each(|(_, editor)| _ = editor.key(&key, keys));
        (overlay.on_key)(key, self.field.as_ref().map(|(_, editor)| editor.prompt().text));
    }

    pub fn paste(&mut self, text: &str, overlay: &Arc<Overlay>) {
        self.catch_up(overlay);
        self.field.iter_mut().for_each(|(_, editor)| editor.paste_line(text));
    }

    /// At most `height` rows, in a frame that names the plugin.
    pub fn rows(&mut self, overlay: &Arc<Overlay>, width: usize, height: usize, pen: &Pen) -> Vec<Row> {
        let view = self.catch_up(overlay);
        if !std::mem::replace(&mut self.view, Arc::downgrade(&view)).ptr_eq(&self.view) && !view.is_animated() {
            let is_text = view.find(&|element| matches!(element, Element::Items { .. }).then_some(())).is_none();
            self.scrolled = self.scrolled.filter(|_| !is_text);
        }
        let field = self.field.as_ref().map(|(_, editor)| editor.shown().split_at(editor.before_cursor().len()));
        let (inner, room) = (width.saturating_sub(4), height.saturating_sub(2).max(1));
        let lay_out = |list_rows| Layout { pen, field, list_rows }.rows(&view, inner, MAX_ROWS);
        let mut rows = lay_out(MIN_LIST_ROWS);
        if rows.len() < room {
            rows = lay_out(MIN_LIST_ROWS + room - rows.len());
        }
        let is_focus = |row: &Row| row.spans.iter().any(|span| matches!(span.role, Role::Focus | Role::Cursor));
        let focused = rows.iter().rposition(is_focus).map_or(0, |focus| (focus + 2).saturating_sub(room).min(focus));
        (self.top, self.page) = (self.scrolled.unwrap_or(focused).min(rows.len().saturating_sub(room)), room);
        self.scrolled = self.scrolled.map(|_| self.top);
        let (above, below) = (self.top, rows.len().saturating_sub(self.top + room));
        let mut framed = views::frame(rows.into_iter().skip(above).take(room).collect(), &overlay.owner, width, pen);
        if let Some(bottom) = framed.last_mut().filter(|_| above + below > 0) {
            let hint = clip(
                [pen.span("dim", format!(" {above} above, {below} below (PgUp, PgDn) "))],
                width.saturating_sub(2),
            );
            let rest = pen.span("border", "─".repeat(width.saturating_sub(2 + hint.width())) + "┘");
            *bottom = [pen.span("border", "└")].into_iter().chain(hint.spans).chain([rest]).collect();
        }
        framed
    }
}
