//! One frame. The editor, or whatever has taken its place, gets its rows first, and the transcript has what is left.

mod parts;

use std::sync::Arc;

use pihost_agent::screen::{Overlay, Placed, Slot};
use pihost_config::{Scrollbar, TuiMode};

use crate::app::{App, FRAME_INTERVAL, SLOW_INTERVAL};
use crate::footer::Footer;
use crate::terminal::Frame;
use crate::text::code::{self, Patience};
use crate::text::{Pen, Row, Style, clip, fill, inset, rule};
use crate::views::Layout;

/// The rows that are left, as each part of the screen takes its own.
struct Spare(usize);

impl Spare {
    fn take(&mut self, mut rows: Vec<Row>) -> Vec<Row> {
        rows.truncate(self.0);
        self.0 -= rows.len();
        rows
    }
}

/// Shares `budget` rows among widgets. One that needs less than its share leaves the rest to the others.
fn share(widgets: &[&Placed], layout: Layout, width: usize, budget: usize) -> Vec<Vec<Row>> {
    let mut laid: Vec<_> = widgets.iter().map(|placed| layout.rows(&placed.view, width, budget)).collect();
    let mut order: Vec<_> = (0..laid.len()).filter(|at| !laid[*at].is_empty()).collect();
    if order.len() > budget {
        let hidden = order.split_off(budget.saturating_sub(1));
        let names: Vec<_> = hidden.iter().map(|at| widgets[*at].owner.as_str()).collect();
        hidden.iter().for_each(|at| laid[*at].clear());
        laid[hidden[0]]
            .push(clip([layout.pen.span("dim", format!("… {} more: {}", hidden.len(), names.join(", ")))], width));
        order.push(hidden[0]);
    }
    order.sort_by_key(|at| laid[*at].len());
    let mut left = budget;
    for (done, &at) in order.iter().enumerate() {
        let rows = left / (order.len() - done);
        if laid[at].len() > rows {
            laid[at] = layout.rows(&widgets[at].view, width, rows);
        }
        left -= laid[at].len();
    }
    laid
}

fn in_slot(views: &[Placed], slot: Slot) -> impl DoubleEndedIterator<Item = &Placed> {
    views.iter().filter(move |placed| placed.slot == slot)
}

/// The header, and the widgets above and below the editor, in `budget` rows between them.
fn widget_rows(views: &[Placed], width: usize, budget: usize, pen: &Pen) -> [Vec<Row>; 3] {
    let header = in_slot(views, Slot::Header).next_back();
    let widgets: Vec<_> =
        header.into_iter().chain(in_slot(views, Slot::AboveEditor)).chain(in_slot(views, Slot::BelowEditor)).collect();
    let mut laid = share(&widgets, Layout::new(pen), width, budget);
    [Slot::Header, Slot::AboveEditor, Slot::BelowEditor].map(|slot| {
        let own = widgets.iter().zip(&mut laid).filter(|(placed, _)| placed.slot == slot);
        own.flat_map(|(_, rows)| std::mem::take(rows)).collect()
    })
}

/// `progress` is from 0 to 1.
fn add_scrollbar(rows: &mut [Row], progress: f32, width: usize, pen: &Pen) {
    let length = (rows.len() / 6).max(1);
    let start = ((rows.len() - length) as f32 * progress).round() as usize;
    for (at, row) in rows.iter_mut().enumerate() {
        let is_thumb = (start..start + length).contains(&at);
        // Every row ends in a margin, whose last cell this takes.
        *row = fill(std::mem::take(row), width, Style::PLAIN);
        row.spans.iter_mut().rfind(|span| !span.text.is_empty()).map(|span| span.text.pop());
        row.spans.push(if is_thumb { pen.span("scrollbarThumb", "┃") } else { pen.span("scrollbarTrack", "│") });
    }
}

impl App {
    pub fn frame(&mut self, width: usize, height: usize) -> Frame {
        let (mut views, overlay) = {
            let mut screen = self.agent.screen.read();
            screen.size = (width as u16, height as u16);
            (screen.views.clone(), screen.overlay())
        };
        self.refresh_look(width);
        self.refresh_live_picker();
        self.is_question_waiting = self.refresh_dialog();
        if self.footer.is_stale {
            self.footer = Footer::of(&self.agent);
        }
        if overlay.is_none() {
            self.overlay = Default::default();
        }
        // pihost's own dialogs may take the whole screen, and no plugin's view is drawn beside them.
        let is_hosts = self.dialog.as_ref().is_some_and(|open| open.dialog.asker.is_none());
        views.retain(|_| !is_hosts);
        self.next_frame = self.is_animated(&views, overlay.as_deref()).then_some(SLOW_INTERVAL);

        let (pen, mut spare) = (&self.appearance.pen.clone(), Spare(height));
        let most = height - usize::from(!is_hosts && height > 12);
        let (focus, menu) = match self.in_editors_place(overlay.as_ref(), most, pen) {
            Some(rows) => (rows, Vec::new()),
            None => (self.editor_rows(in_slot(&views, Slot::Working).next_back(), height, pen), self.menu_rows(height)),
        };
        let footer = self.footer_rows(in_slot(&views, Slot::Footer).next_back(), height);
        let status = self.status_row(in_slot(&views, Slot::Status));
        let mut focus = spare.take(focus);
        let [menu, footer, status, queued] =
            [menu, footer, status, self.queued_rows()].map(|rows| spare.take(inset(rows)));
        let [mut header, mut above, mut below] =
            widget_rows(&views, self.inner_width(), spare.0.min(height / 3), pen).map(|rows| spare.take(inset(rows)));
        for rows in [&mut header, &mut above, &mut below, &mut focus] {
            code::colour(rows, pen, Patience::Later);
        }
        let bottom = [queued, above, focus, menu, below, footer, status].concat();
        match self.appearance.mode {
            TuiMode::Fullscreen => self.fullscreen(header, spare.0, bottom),
            TuiMode::Regular => self.regular(header, spare.0, bottom),
        }
    }

    /// Whether the screen changes with time alone.
    fn is_animated(&self, views: &[Placed], overlay: Option<&Overlay>) -> bool {
        self.activity.is_some()
            || self.is_question_waiting
            || self.visit.as_ref().is_some_and(|visit| visit.member.is_running())
            || !self.pickers.is_empty() && self.agent.family.running() > 0
            || self.dialog.as_ref().is_some_and(|open| open.dialog.deadline.is_some())
            || overlay.is_some_and(|overlay| overlay.view.lock().is_animated())
            || views.iter().any(|placed| placed.slot != Slot::Working && placed.view.is_animated())
    }

    /// The rows of whatever has taken the editor's place, if anything has.
    fn in_editors_place(&mut self, overlay: Option<&Arc<Overlay>>, height: usize, pen: &Pen) -> Option<Vec<Row>> {
        let (width, visit) = (self.appearance.width, self.visit.as_ref().filter(|_| self.transcript.search.is_none()));
        Some(match (&mut self.dialog, self.pickers.last_mut(), overlay) {
            (Some(open), ..) => open.rows(width, height, pen),
            (_, Some(picker), _) => picker.rows(width, height, &self.keys, pen),
            (.., Some(overlay)) => self.overlay.rows(overlay, width, height, pen),
            _ => vec![visit?.row(width, &self.keys, pen)],
        })
    }

    fn fullscreen(&mut self, header: Vec<Row>, height: usize, bottom: Vec<Row>) -> Frame {
        self.fresh = Some(String::new());
        let (look, shown) = (self.appearance.look(), height - usize::from(height > 3));
        let (mut rows, is_rushing) = self.transcript.rows(shown, look);
        code::colour(&mut rows, look.pen, if is_rushing { Patience::None } else { Patience::Later });
        self.transcript.mark(&mut rows, look.pen);
        let has_bar = match self.agent.settings().fullscreen_scrollbar {
            Scrollbar::Auto => !self.transcript.is_following(),
            chosen => chosen == Scrollbar::Always,
        };
        if has_bar && rows.len() == shown && shown > 2 {
            add_scrollbar(&mut rows, self.transcript.progress(look), look.width, look.pen);
        }
        if self.transcript.is_empty() {
            rows.splice(..0, self.greeting().into_iter().take(shown - rows.len()));
        }
        rows.resize(height, Row::default());
        (self.transcript_area, self.is_rushing) = (header.len()..header.len() + shown, is_rushing);
        self.next_frame = self.next_frame.or(is_rushing.then_some(SLOW_INTERVAL));
        Frame { finished: Vec::new(), rows: [header, rows, bottom].concat(), scrolling: self.transcript_area.clone() }
    }

    fn regular(&mut self, header: Vec<Row>, height: usize, bottom: Vec<Row>) -> Frame {
        let look = self.appearance.look();
        let fresh = self.fresh.take();
        if fresh.is_some() {
            self.transcript.skip_to_recent(look);
        }
        let (mut finished, is_waiting) = self.transcript.take_finished(look);
        let mark = |words| {
            [
                Row::default(),
                rule("╌", vec![look.pen.span("muted", words)], look.width, look.pen.fg("dim")),
                Row::default(),
            ]
        };
        finished.splice(..0, fresh.filter(|words| !words.is_empty()).into_iter().flat_map(mark));
        let mut live = self.transcript.live_rows(height.saturating_sub(1), look);
        live.extend((height > 0).then(Row::default));
        code::colour(&mut finished, look.pen, Patience::Wait);
        code::colour(&mut live, look.pen, Patience::Later);
        (self.next_frame, self.is_rushing) =
            (is_waiting.then_some(FRAME_INTERVAL).or(self.next_frame), finished.len() > height / 3);
        Frame { finished, rows: [live, header, bottom].concat(), scrolling: 0..0 }
    }
}
