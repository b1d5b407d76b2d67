//! The rows of the editor, and of the small things around it.

use pihost_agent::screen::Placed;
use serde_json::Value;
use tokio::time::Instant;

use crate::app::App;
use crate::text::{Pen, Row, Span, clip, counted, duration, inset, rule, spinner, spread};
use crate::views::Layout;

const MAX_QUEUED_ROWS: usize = 3;
const MAX_FOOTER_ROWS: usize = 8;
const USUAL_MENU_ROWS: usize = 6;
const PLACEHOLDER: &str = "/ commands   @ files   ! shell";

impl App {
    /// What is left between the margins.
    pub(super) fn inner_width(&self) -> usize {
        self.appearance.width.saturating_sub(2)
    }

    /// Shown until there is a conversation.
    pub(super) fn greeting(&self) -> Vec<Row> {
        let (pen, quiet, width) = (&self.appearance.pen, &self.agent.settings().quiet_startup, self.inner_width());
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
        let shown = match quiet {
            Value::Bool(true) => 0,
            _ if quiet == "header" => 1,
            _ => rows.len(),
        };
        inset(rows[..shown].into())
    }

    /// The editor or the search field, between two rules.
    pub(super) fn editor_rows(&mut self, working: Option<&Placed>, height: usize, pen: &Pen) -> Vec<Row> {
        let (width, level) = (self.appearance.width, self.agent.thinking());
        let (inner, is_shell) = (self.inner_width(), self.editor.shown().starts_with('!'));
        let border = pen.fg(&if is_shell { "bashMode".into() } else { format!("thinking{level:?}") });
        let mut note = match (self.is_question_waiting, self.transcript.is_following()) {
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

    pub(super) fn menu_rows(&self, height: usize) -> Vec<Row> {
        let listed = self.agent.settings().autocomplete_max_visible.unwrap_or(USUAL_MENU_ROWS).clamp(3, 20);
        self.menu.rows(self.inner_width(), listed.min(height / 3).max(1), &self.appearance.pen)
    }

    pub(super) fn footer_rows(&self, replacement: Option<&Placed>, height: usize) -> Vec<Row> {
        let (width, pen) = (self.inner_width(), &self.appearance.pen);
        match replacement {
            Some(placed) => Layout::new(pen).rows(&placed.view, width, (height / 4).clamp(1, MAX_FOOTER_ROWS)),
            None => self.footer.rows(width, pen),
        }
    }

    pub(super) fn queued_rows(&self) -> Vec<Row> {
        let (width, pen) = (self.inner_width(), &self.appearance.pen);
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

    pub(super) fn status_row<'a>(&self, entries: impl Iterator<Item = &'a Placed>) -> Vec<Row> {
        let (width, layout) = (self.inner_width(), Layout::new(&self.appearance.pen));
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
