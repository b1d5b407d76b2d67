//! One frame. The editor gets its rows first, and the transcript has what is left.

use std::sync::Arc;

use pihost_agent::screen::{Overlay, Placed, Slot};
use pihost_agent::view::Element;
use pihost_config::Theme;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::Clear;
use tokio::time::Instant;

use crate::app::App;
use crate::dialog::OpenDialog;
use crate::editor::Editor;
use crate::footer::Footer;
use crate::paint::{Paint, duration, spinner};
use crate::views::{self, Layout};
use crate::wrap::{Row, clip, indent};

const MAX_QUEUED_ROWS: usize = 3;
const MAX_FOOTER_ROWS: usize = 8;

/// Draws `rows` at the top of `area`, which then shrinks past them.
pub(crate) fn put_rows(frame: &mut Frame, area: &mut Rect, rows: Vec<Row>) {
    for row in rows.iter().take(area.height.into()) {
        frame.buffer_mut().set_line(area.x, area.y, row, area.width);
        (area.y, area.height) = (area.y + 1, area.height - 1);
    }
}

/// A horizontal rule with a label set into it.
pub(crate) fn rule(stroke: &str, label: Vec<Span<'static>>, width: usize, style: Style) -> Row {
    let lead = (!label.is_empty()).then(|| Span::styled(format!("{} ", stroke.repeat(2)), style));
    let gap = lead.as_ref().map(|_| Span::raw(" "));
    let mut row = clip(lead.into_iter().chain(label).chain(gap), width);
    row.spans.push(Span::styled(stroke.repeat(width - row.width()), style));
    row
}

fn inset(rows: Vec<Row>) -> Vec<Row> {
    indent(rows, &" ".into(), &" ".into())
}

impl App {
    /// Takes up what has changed outside the front end since the last frame.
    fn catch_up(&mut self, area: Rect) -> (Vec<Placed>, Option<Arc<Overlay>>) {
        let (views, overlay, dialog, theme) = {
            let mut screen = self.agent.screen.read();
            screen.size = (area.width, area.height);
            (screen.views.clone(), screen.overlay(), screen.dialog(), screen.theme.clone())
        };
        if usize::from(area.width) != self.width || !Arc::ptr_eq(&theme, &self.theme) {
            (self.width, self.theme) = (area.width.into(), theme);
            self.transcript.reset_layout();
        }
        let open =
            self.dialog.take().filter(|open| dialog.as_ref().is_some_and(|dialog| Arc::ptr_eq(dialog, &open.dialog)));
        self.dialog = open.or_else(|| dialog.map(OpenDialog::new));
        if self.footer.is_stale {
            self.footer = Footer::of(&self.agent);
        }
        self.is_animated = self.activity.is_some()
            || self.dialog.as_ref().is_some_and(|open| open.dialog.deadline.is_some())
            || views.iter().any(|placed| placed.slot != Slot::Working && placed.view.is_animated());
        (views, overlay)
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let mut area = frame.area();
        let (views, overlay) = self.catch_up(area);
        let (theme, width, height) = (&*self.theme.clone(), self.width, usize::from(area.height));
        let (layout, inner) = (Layout { theme, field: None }, width.saturating_sub(2));
        let in_slot = |slot| views.iter().filter(move |placed| placed.slot == slot);

        // pihost's own dialogs may take the whole screen, and no plugin's view is drawn beside them.
        let is_hosts = self.dialog.as_ref().is_some_and(|open| open.dialog.asker.is_none());
        let shape =
            self.dialog.as_mut().map(|open| open.shape(width, height - usize::from(!is_hosts && height > 0), theme));
        let editor_rows = self.editor.height(inner, height / 3);
        let mut spare = height.saturating_sub(shape.as_ref().map_or(editor_rows + 2, |shape| shape.height()));
        let mut fit = |mut rows: Vec<Row>| {
            rows.truncate(spare);
            spare -= rows.len();
            inset(rows)
        };
        let menu = fit(if shape.is_some() { Vec::new() } else { self.menu.rows(inner, theme) });
        let footer = fit(match in_slot(Slot::Footer).next_back().filter(|_| !is_hosts) {
            Some(placed) => layout.rows(&placed.view, inner, MAX_FOOTER_ROWS.min(height / 3)),
            None => self.footer.rows(inner, theme),
        });
        let status = fit(self.status_row(in_slot(Slot::Status).filter(|_| !is_hosts), layout, inner));
        let queued = fit(self
            .queued
            .iter()
            .take(MAX_QUEUED_ROWS)
            .map(|text| clip([theme.span("muted", text)], inner))
            .collect());

        // Widgets share a third of the height.
        let widgets = in_slot(Slot::Header)
            .next_back()
            .into_iter()
            .chain(in_slot(Slot::AboveEditor))
            .chain(in_slot(Slot::BelowEditor));
        let (mut left, mut budget) = (widgets.clone().count(), if is_hosts { 0 } else { height / 3 });
        let (mut header, mut above, mut below) = (Vec::new(), Vec::new(), Vec::new());
        for placed in widgets {
            left -= 1;
            let rows = fit(layout.rows(&placed.view, inner, budget.saturating_sub(left).max(budget.min(1))));
            budget -= rows.len();
            match placed.slot {
                Slot::Header => header.extend(rows),
                Slot::AboveEditor => above.extend(rows),
                _ => below.extend(rows),
            }
        }

        put_rows(frame, &mut area, header);
        let conversation = Rect { height: spare as u16, ..area };
        self.page = spare.saturating_sub(2).max(1);
        let mut rows = inset(self.transcript.rows(spare.saturating_sub(1), self.look(theme)));
        rows.resize(spare, Row::default());
        put_rows(frame, &mut area, [rows, queued, above].concat());
        match (&self.dialog, shape) {
            (Some(open), Some(shape)) => {
                let rows = shape.height();
                open.draw(shape, frame, area);
                put_rows(frame, &mut area, vec![Row::default(); rows]);
            }
            _ => {
                let border =
                    theme.fg(&format!("thinking{:?}", self.agent.thinking().min(pihost_model::ThinkingLevel::Xhigh)));
                put_rows(
                    frame,
                    &mut area,
                    vec![rule("─", self.working_label(in_slot(Slot::Working).next_back(), layout), width, border)],
                );
                let field =
                    Rect { x: area.x + 1, width: inner as u16, height: area.height.min(editor_rows as u16), ..area };
                let hint = Vec::from_iter(
                    (!self.transcript.is_following()).then(|| theme.span("warning", "↓ more below (Ctrl+End)")),
                );
                put_rows(
                    frame,
                    &mut area,
                    [vec![Row::default(); editor_rows], vec![rule("─", hint, width, border)]].concat(),
                );
                self.editor.draw(frame, field);
            }
        }
        put_rows(frame, &mut area, [menu, below, footer, status].concat());
        match overlay {
            Some(overlay) if self.dialog.is_none() => self.draw_overlay(&overlay, frame, conversation, theme),
            Some(_) => {}
            None => self.field = None,
        }
    }

    fn status_row<'a>(&self, entries: impl Iterator<Item = &'a Placed>, layout: Layout, width: usize) -> Vec<Row> {
        let (hooks, workspace) = (self.agent.hooks(), &self.agent.workspace);
        let standing = [
            (hooks.is_ready() && !hooks.has_guards(), "warning", "no guard"),
            (workspace.spawner.confinement_failure().is_some(), "warning", "commands not confined (see pihost doctor)"),
            (workspace.confinement.is_sandboxed(), "success", "sandbox"),
        ];
        let own = standing
            .into_iter()
            .filter(|(holds, ..)| *holds)
            .map(|(_, token, text)| layout.theme.span(token, text).into());
        let parts = own.chain(entries.flat_map(|placed| layout.rows(&placed.view, width, 1)));
        let spans: Vec<_> = parts.flat_map(|part: Row| part.spans.into_iter().chain(["  ".into()])).collect();
        Vec::from_iter((!spans.is_empty()).then(|| clip(spans, width)))
    }

    fn working_label(&self, replacement: Option<&Placed>, layout: Layout) -> Vec<Span<'static>> {
        let (Some(activity), theme) = (&self.activity, layout.theme) else { return Vec::new() };
        let seconds = match (activity.retry_at, replacement) {
            (Some(at), _) => at.saturating_duration_since(Instant::now()).as_secs() + 1,
            (None, Some(placed)) => {
                return layout.rows(&placed.view, self.width.saturating_sub(6), 1).pop().unwrap_or_default().spans;
            }
            (None, None) => activity.since.elapsed().as_secs(),
        };
        vec![
            theme.span("accent", spinner()),
            theme.span("muted", format!(" {} {}", activity.label, duration(seconds))),
            theme.span("dim", " · Esc aborts"),
        ]
    }

    /// It stays within the transcript's area, in a frame that names its plugin.
    fn draw_overlay(&mut self, overlay: &Overlay, frame: &mut Frame, area: Rect, theme: &Theme) {
        let view = overlay.view.lock().clone();
        let wanted = view
            .find(&|element| if let Element::Field { id, initial, .. } = element { Some((id, initial)) } else { None });
        let kept = self.field.take().filter(|(id, _)| wanted.is_some_and(|(wanted, _)| wanted == id));
        self.field = kept.or_else(|| wanted.map(|(id, initial)| (id.clone(), Editor::new(initial))));
        self.is_animated |= view.is_animated();

        let typed = self.field.as_ref().map(|(_, editor)| editor.shown());
        let width = if area.width < 60 { area.width } else { area.width / 10 * 9 };
        let inner = Layout { theme, field: typed.as_deref() }.rows(
            &view,
            usize::from(width).saturating_sub(4),
            usize::from(area.height).saturating_sub(2),
        );
        let rows = views::frame(inner, &overlay.owner, width.into(), theme);
        let height = area.height.min(rows.len() as u16);
        let mut place =
            Rect { x: area.x + (area.width - width) / 2, y: area.y + (area.height - height) / 2, width, height };
        frame.render_widget(Clear, place);
        put_rows(frame, &mut place, rows);
    }
}
