//! One frame. The editor, or whatever has taken its place, gets its rows first, and the transcript has what is left.

use std::sync::Arc;

use pihost_agent::screen::{Placed, Slot};
use pihost_config::{Scrollbar, TuiMode};
use tokio::time::Instant;

use crate::app::{App, FRAME_INTERVAL, SLOW_INTERVAL};
use crate::dialog::OpenDialog;
use crate::footer::Footer;
use crate::picker::agents::Visit;
use crate::terminal::Frame;
use crate::text::code::{self, Patience};
use crate::text::{Pen, Row, Span, Style, clip, counted, duration, fill, inset, rule, spinner, spread};
use crate::views::Layout;

const MAX_QUEUED_ROWS: usize = 3;
const MAX_FOOTER_ROWS: usize = 8;
const USUAL_MENU_ROWS: usize = 6;
const PLACEHOLDER: &str = "/ commands   @ files   ! shell";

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

impl App {
    /// Takes up the dialog that is due, unless the user is in the middle of typing. Gives whether one has to wait.
    fn refresh_dialog(&mut self) -> bool {
        let due = self.agent.screen.read().dialog();
        let open = self.dialog.take().filter(|open| due.as_ref().is_some_and(|due| Arc::ptr_eq(due, &open.dialog)));
        let is_early = open.is_none() && self.timing.quiet_until.is_some_and(|until| until > Instant::now());
        let must_wait = is_early && due.is_some();
        self.timing.dialog_shown =
            if open.is_some() { self.timing.dialog_shown } else { (!is_early && due.is_some()).then(Instant::now) };
        self.dialog = open.or_else(|| due.filter(|_| !is_early).map(OpenDialog::new));
        must_wait
    }

    pub fn frame(&mut self, width: usize, height: usize) -> Frame {
        let (views, overlay) = {
            let mut screen = self.agent.screen.read();
            screen.size = (width as u16, height as u16);
            (screen.views.clone(), screen.overlay())
        };
        self.refresh_look(width);
        self.refresh_live_picker();
        let is_question_waiting = self.refresh_dialog();
        if self.footer.is_stale {
            self.footer = Footer::of(&self.agent);
        }
        if overlay.is_none() {
            self.overlay = Default::default();
        }
        let is_animated = self.activity.is_some()
            || is_question_waiting
            || !self.pickers.is_empty() && self.agent.family.running() > 0
            || self.dialog.as_ref().is_some_and(|open| open.dialog.deadline.is_some())
            || overlay.as_ref().is_some_and(|overlay| overlay.view.lock().is_animated())
            || views.iter().any(|placed| placed.slot != Slot::Working && placed.view.is_animated());
        self.next_frame = is_animated.then_some(SLOW_INTERVAL);

        // pihost's own dialogs may take the whole screen, and no plugin's view is drawn beside them.
        let is_hosts = self.dialog.as_ref().is_some_and(|open| open.dialog.asker.is_none());
        let in_slot = |slot| views.iter().filter(move |placed| placed.slot == slot && !is_hosts);
        let (pen, inner, mut spare) = (&self.appearance.pen.clone(), width.saturating_sub(2), Spare(height));
        let (layout, most) = (Layout::new(pen), height - usize::from(!is_hosts && height > 12));
        let mut menu = Vec::new();
        let mut focus = spare.take(match (&mut self.dialog, self.pickers.last_mut(), &overlay) {
            (Some(open), ..) => open.rows(width, most, pen),
            (_, Some(picker), _) => picker.rows(width, most, &self.keys, pen),
            (.., Some(overlay)) => self.overlay.rows(overlay, width, most, pen),
            _ if let Some(Visit { member, .. }) = self.visit.as_ref().filter(|_| self.transcript.search.is_none()) => {
                let standing = ["running", "done", "failed", "stopped"][member.report.borrow().standing as usize];
                let stop = if member.is_running() {
                    format!(" · {} stops it", self.keys.hint("app.agents.stop"))
                } else {
                    String::new()
                };
                let hint = pen.span("dim", format!(" · {} goes back{stop}", self.keys.hint("tui.select.cancel")));
                vec![rule(
                    "─",
                    vec![pen.span("accent", format!("Agent {}, {standing}", member.name)), hint],
                    width,
                    pen.fg("accent"),
                )]
            }
            _ => {
                let listed = self.agent.settings().autocomplete_max_visible.unwrap_or(USUAL_MENU_ROWS).clamp(3, 20);
                menu = self.menu.rows(inner, listed.min(height / 3).max(1), pen);
                self.editor_rows(in_slot(Slot::Working).next_back(), is_question_waiting, height, pen)
            }
        });
        let menu = spare.take(inset(menu));
        let footer = spare.take(inset(match in_slot(Slot::Footer).next_back() {
            Some(placed) => layout.rows(&placed.view, inner, MAX_FOOTER_ROWS.min(height / 4).max(1)),
            None => self.footer.rows(inner, pen),
        }));
        let status = spare.take(inset(self.status_row(in_slot(Slot::Status), layout, inner)));
        let queued = spare.take(inset(self.queued_rows(inner, pen)));

        let widgets: Vec<_> = in_slot(Slot::Header)
            .next_back()
            .into_iter()
            .chain(in_slot(Slot::AboveEditor))
            .chain(in_slot(Slot::BelowEditor))
            .collect();
        let (mut header, mut above, mut below) = (Vec::new(), Vec::new(), Vec::new());
        for (placed, rows) in widgets.iter().zip(share(&widgets, layout, inner, spare.0.min(height / 3))) {
            let part = match placed.slot {
                Slot::Header => &mut header,
                Slot::AboveEditor => &mut above,
                _ => &mut below,
            };
            part.extend(spare.take(inset(rows)));
        }
        [&mut header, &mut above, &mut below, &mut focus]
            .into_iter()
            .for_each(|rows| code::colour(rows, pen, Patience::Later));
        let bottom = [queued, above, focus, menu, below, footer, status].concat();
        match self.appearance.mode {
            TuiMode::Fullscreen => self.fullscreen(header, spare.0, bottom),
            TuiMode::Regular => self.regular(header, spare.0, bottom),
        }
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
            let (length, progress) = ((shown / 6).max(1), self.transcript.progress(look));
            let start = ((shown - length) as f32 * progress).round() as usize;
            for (at, row) in rows.iter_mut().enumerate() {
                let (token, stroke) = if (start..start + length).contains(&at) {
                    ("scrollbarThumb", "┃")
                } else {
                    ("scrollbarTrack", "│")
                };
                // Every row ends in a margin, whose last cell this takes.
                *row = fill(std::mem::take(row), look.width, Style::PLAIN);
                row.spans.iter_mut().rfind(|span| !span.text.is_empty()).map(|span| span.text.pop());
                row.spans.push(look.pen.span(token, stroke));
            }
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
        let (mut finished, is_waiting) = self.transcript.take_finished(false, look);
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

    /// Shown until there is a conversation.
    fn greeting(&self) -> Vec<Row> {
        let (pen, quiet, width) =
            (&self.appearance.pen, &self.agent.settings().quiet_startup, self.appearance.width.saturating_sub(2));
        let name = [
            pen.fg("accent").bold().span("pihost"),
            pen.span("dim", format!(" {} · /hotkeys", env!("CARGO_PKG_VERSION"))),
        ];
        let places = &self.agent.workspace.dirs.places;
        let mut loaded: Vec<_> = self.agent.context_files().iter().map(|path| places.short(path)).collect();
        let skills = self.agent.offers().all_skills().len();
        loaded.extend(
            (skills > 0).then(|| counted(skills, "skill", "skills")).into_iter().chain(self.agent.hooks().names()),
        );
        let rows = [clip(name, width), clip([pen.span("dim", loaded.join(" · "))], width)];
        inset(
            rows.into_iter()
                .take(if *quiet == true {
                    0
                } else if quiet == "header" {
                    1
                } else {
                    2
                })
                .collect(),
        )
    }

    /// The editor or the search field, between two rules.
    fn editor_rows(
        &mut self,
        working: Option<&Placed>,
        is_question_waiting: bool,
        height: usize,
        pen: &Pen,
    ) -> Vec<Row> {
        let (width, level) = (self.appearance.width, self.agent.thinking());
        let (inner, is_shell) = (width.saturating_sub(2), self.editor.shown().starts_with('!'));
        let border = pen.fg(&if is_shell { "bashMode".into() } else { format!("thinking{level:?}") });
        let mut note = match (is_question_waiting, self.transcript.is_following()) {
            (true, _) => Some(pen.span("warning", "A question is waiting for you to pause")),
            _ if !self.flash.is_empty() => Some(pen.span("muted", &self.flash)),
            (_, false) => {
                Some(pen.span("warning", format!("↓ more below ({})", self.keys.hint("tui.altScreen.bottom"))))
            }
            _ => None,
        };
        let mut rows = match &mut self.transcript.search {
            Some(search) => {
                note = Some(pen.span("dim", "↑↓ to move, Esc to close"));
                let standing = clip([pen.span("muted", search.standing())], inner / 2);
                let field = search.field.rows(inner.saturating_sub(10 + standing.width()), 1, pen).remove(0);
                vec![spread([pen.span("accent", "Search: ")].into_iter().chain(field.spans), standing, inner)]
            }
            None => self.editor.rows(inner, (height / 3).max(1), pen),
        };
        if self.editor.is_empty()
            && self.transcript.search.is_none()
            && self.transcript.is_empty()
            && self.agent.settings().quiet_startup != true
        {
            rows[0].spans.extend(clip([pen.span("dim", PLACEHOLDER)], inner).spans);
        }
        let mut label = self.working_label(working, pen);
        label.extend((label.is_empty() && self.editor.is_scrolled()).then(|| pen.span("dim", "↑ more")));
        let [top, bottom] = [label, Vec::from_iter(note)].map(|label| vec![rule("─", label, width, border)]);
        if height < 3 { inset(rows) } else { [top, inset(rows), bottom].concat() }
    }

    fn queued_rows(&self, width: usize, pen: &Pen) -> Vec<Row> {
        let shown = self.queued.len().min(MAX_QUEUED_ROWS);
        let more =
            if self.queued.len() > shown { format!("{} more · ", self.queued.len() - shown) } else { String::new() };
        let hint = format!("{more}{} edits", self.keys.hint("app.message.dequeue"));
        let row = |(at, text): (usize, &String)| {
            let hint = (at + 1 == shown && (width > 50 || !more.is_empty()))
                .then(|| clip([pen.span("dim", &hint)], width / 2));
            spread([pen.span("muted", pihost_agent::text::head(text, 4 * width))], hint.unwrap_or_default(), width)
        };
        self.queued.iter().take(shown).enumerate().map(row).collect()
    }

    fn status_row<'a>(&self, entries: impl Iterator<Item = &'a Placed>, layout: Layout, width: usize) -> Vec<Row> {
        let (hooks, workspace) = (self.agent.hooks(), &self.agent.workspace);
        let running = self.agent.family.running();
        let children = format!("{} running (/agents)", counted(running, "agent", "agents"));
        let standing = [
            (hooks.is_ready() && !hooks.has_guards(), "warning", "no guard"),
            (workspace.spawner.confinement_failure().is_some(), "warning", "commands not confined (see pihost doctor)"),
            (workspace.confinement.is_sandboxed(), "success", "sandbox"),
            (running > 0, "accent", &children),
        ];
        let own = standing
            .into_iter()
            .filter(|(holds, ..)| *holds)
            .map(|(_, token, text)| layout.pen.span(token, text).into());
        let parts = own.chain(entries.flat_map(|placed| layout.rows(&placed.view, width, 1)));
        let spans: Vec<_> = parts.flat_map(|part: Row| ["  ".into()].into_iter().chain(part.spans)).skip(1).collect();
        Vec::from_iter((!spans.is_empty()).then(|| clip(spans, width)))
    }

    fn working_label(&self, replacement: Option<&Placed>, pen: &Pen) -> Vec<Span> {
        let Some(activity) = &self.activity else { return Vec::new() };
        let seconds = match (activity.retry_at, replacement) {
            (Some(at), _) => at.saturating_duration_since(Instant::now()).as_secs() + 1,
            (None, Some(placed)) => {
                return Layout::new(pen)
                    .rows(&placed.view, self.appearance.width.saturating_sub(6), 1)
                    .pop()
                    .unwrap_or_default()
                    .spans;
            }
            (None, None) => activity.since.elapsed().as_secs(),
        };
        vec![
            pen.span("accent", spinner()),
            pen.span("muted", format!(" {} {}", activity.label, duration(seconds))),
            pen.span("dim", format!(" · {} aborts", self.keys.hint("app.interrupt"))),
        ]
    }
}
