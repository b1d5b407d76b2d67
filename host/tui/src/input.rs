//! What each key does. A dialog has the keys first, then a picker, an overlay or a search, and then the editor.

use std::time::Duration;

use anyhow::Context;
use pihost_agent::screen::Form;
use pihost_agent::{Delivery, Trigger};
use pihost_config::{DoubleEscape, TuiMode};
use tokio::time::Instant;

use crate::app::{App, Next};
use crate::terminal::input::{Input, Mouse, typed};
use crate::transcript::Search;

const USUAL_WHEEL_ROWS: u64 = 3;
const DOUBLE_PRESS: Duration = Duration::from_millis(500);
/// A dialog does not appear until the user has paused for this long, so that no key meant for something else answers it.
const PAUSE: Duration = Duration::from_millis(600);
/// A key this soon after a dialog appears was meant for the editor, if a prompt is half written or it would approve a call.
const REACTION: Duration = Duration::from_millis(250);
/// How long the next key waits for a plugin or a search to answer the last.
const ANSWER_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Timing {
    /// No dialog appears before this.
    pub quiet_until: Option<Instant>,
    pub dialog_shown: Option<Instant>,
    /// The last action that means more when it is repeated.
    armed: Option<(&'static str, Instant)>,
    held_until: Option<Instant>,
    /// The key to take again once the wait is over.
    deferred: Option<String>,
}

impl Timing {
    pub fn held_until(&self) -> Option<Instant> {
        self.held_until
    }

    fn is_repeat(&mut self, action: &'static str) -> bool {
        let is_repeat = self.armed.take().is_some_and(|(last, at)| last == action && at.elapsed() < DOUBLE_PRESS);
        self.armed = (!is_repeat).then(|| (action, Instant::now()));
        is_repeat
    }
}

impl App {
    /// Lets keys through again. Unless it `is_overdue`, a key that waits for a search goes on waiting.
    pub fn release_keys(&mut self, is_overdue: bool) {
        if is_overdue || self.timing.deferred.is_none() || !self.menu.is_searching() {
            self.timing.held_until = None;
            if let Some(key) = self.timing.deferred.take() {
                self.editor_key(&key, false);
                self.menu.refresh(&self.editor, &self.agent, &self.jobs);
            }
        }
    }

    pub fn input(&mut self, input: Input) {
        let is_sudden = self.timing.dialog_shown.is_some_and(|shown| shown.elapsed() < REACTION);
        let is_guards = self
            .dialog
            .as_ref()
            .is_some_and(|open| open.dialog.asker.is_none() && matches!(open.dialog.form, Form::Confirm(_)));
        let is_prose = |key: &str| typed(key).is_some() || key == "enter";
        if is_sudden
            && matches!(&input, Input::Key(key) if !self.editor.is_empty() && is_prose(key) || is_guards && key.eq_ignore_ascii_case("y"))
        {
            self.dialog = None;
        }
        match input {
            Input::Key(key) => {
                self.flash.clear();
                self.key(key);
            }
            Input::Paste(text) => self.pasted(&text),
            Input::Mouse(kind, row, column) => self.mouse(kind, row.saturating_sub(self.transcript_area.start), column),
            Input::Background { is_light } => self.take_background(is_light),
            Input::Resize => {}
        }
        self.menu.refresh(&self.editor, &self.agent, &self.jobs);
    }

    fn pasted(&mut self, text: &str) {
        let overlay = self.agent.screen.read().overlay();
        match (&mut self.dialog, overlay, &mut self.transcript.search) {
            (Some(open), ..) => open.paste(text),
            _ if !self.pickers.is_empty() => self.picker_paste(text),
            (_, Some(overlay), _) => self.overlay.paste(text, &overlay),
            (.., Some(search)) => {
                search.field.paste_line(text);
                self.transcript.find(self.appearance.look());
            }
            _ if self.visit.is_some() => {}
            _ => self.paste(text),
        }
    }

    fn mouse(&mut self, kind: Mouse, row: usize, column: usize) {
        let settings = self.agent.settings();
        let wheel = settings.fullscreen_wheel_scroll_lines.as_u64().unwrap_or(USUAL_WHEEL_ROWS).clamp(1, 100) as isize;
        match kind {
            Mouse::WheelUp => self.transcript.scroll_by(-wheel),
            Mouse::WheelDown => self.transcript.scroll_by(wheel),
            Mouse::Press => self.transcript.press(row, column),
            Mouse::Drag => self.transcript.drag(row, column),
            Mouse::Release if settings.fullscreen_copy_on_select != Some(false) => {
                self.transcript.selected_text(self.appearance.look()).into_iter().for_each(|text| self.copy(text))
            }
            Mouse::Release => {}
        }
    }

    fn key(&mut self, key: String) {
        let (overlay, waiting) = {
            let mut screen = self.agent.screen.read();
            (screen.overlay(), screen.dialogs().len())
        };
        if let Some(open) = &mut self.dialog {
            if let Some(answer) = open.key(&key, &self.keys) {
                open.dialog.answer(answer);
                // A key pressed twice must not answer the next one too.
                (self.dialog, self.timing.quiet_until) = (None, (waiting > 1).then(|| Instant::now() + REACTION));
            }
            return;
        }
        let ends_typing = ["enter", "alt+enter", "escape"].contains(&key.as_str());
        self.timing.quiet_until = (!ends_typing || waiting > 0).then(|| Instant::now() + PAUSE);
        match overlay {
            _ if !self.pickers.is_empty() => self.picker_key(&key),
            Some(overlay) if key == "ctrl+c" => {
                // Taken away at once, so that a plugin that has hung cannot keep the keyboard.
                self.agent.screen.change().overlays.remove(0);
                (overlay.on_key)("closed".into(), None);
            }
            Some(overlay) => {
                // These may lead to another view, which the next key should go to.
                let may_leave = ["enter", "tab", "shift+tab", "escape"].contains(&key.as_str());
                self.timing.held_until = may_leave.then(|| Instant::now() + ANSWER_WAIT);
                self.overlay.key(key, &overlay, &self.keys);
            }
            None if self.transcript.search.is_some() => self.search_key(&key),
            None if self.visit.is_some() => self.visit_key(&key),
            None => self.editor_key(&key, true),
        }
    }

    fn visit_key(&mut self, key: &str) {
        let only_changes_look =
            ["app.tools.expand", "app.thinking.toggle", "app.suspend"].iter().any(|id| self.keys.is(key, id));
        match self.keys.action(key, "tui.select.", true) {
            Some("cancel") => self.end_visit(),
            Some(way @ ("up" | "down")) => self.transcript.scroll_by(if way == "up" { -1 } else { 1 }),
            _ if self.keys.is(key, "app.agents.stop") => self.visit.iter().for_each(|visit| visit.member.stop()),
            _ => _ = self.scroll_key(key) || only_changes_look && self.app_key(key),
        }
    }

    fn search_key(&mut self, key: &str) {
        let look = self.appearance.look();
        match self.keys.action(key, "tui.altScreen.search", true) {
            Some("Close") => self.transcript.search = None,
            Some(way) => self.transcript.step_search(if way == "Next" { 1 } else { -1 }, look),
            None if self.scroll_key(key) => {}
            None => {
                if self.transcript.search.as_mut().is_some_and(|search| search.field.key(key, &self.keys)) {
                    self.transcript.find(self.appearance.look());
                }
            }
        }
    }

    fn scroll_key(&mut self, key: &str) -> bool {
        let page = self.transcript_area.len().saturating_sub(2).max(1) as isize;
        // Most terminals send Ctrl+Shift+F as Ctrl+F, which has nothing else to do in an empty editor.
        let stand_in = (key == "ctrl+f" && self.editor.is_empty()).then_some("search");
        match self
            .keys
            .action(key, "tui.altScreen.", false)
            .or(stand_in)
            .filter(|_| self.appearance.mode == TuiMode::Fullscreen)
        {
            Some("top") => self.transcript.scroll_to_start(),
            Some("bottom") => self.transcript.follow(),
            Some(way @ ("previousPrompt" | "nextPrompt")) => self.transcript.scroll_to_prompt(way == "previousPrompt"),
            Some("search") => _ = self.transcript.search.get_or_insert_with(Search::default),
            Some(way) => {
                let rows = if way.starts_with("page") {
                    page
                } else if way.starts_with("half") {
                    (page + 1) / 2
                } else {
                    1
                };
                self.transcript.scroll_by(if way.ends_with("Up") { -rows } else { rows });
            }
            None => return false,
        }
        true
    }

    fn editor_key(&mut self, key: &str, may_wait: bool) {
        let bound =
            typed(key).is_none().then(|| self.agent.offers().command(&Trigger::Key(key.to_lowercase()))).flatten();
        if let Some(command) = bound {
            let (running, key) = ((command.run)(String::new()), crate::bindings::shown(key));
            return self.spawn(|_| async move {
                running.await.map(|()| |_: &mut App| {}).map_err(anyhow::Error::msg).context(key)
            });
        }
        let input = self.keys.action(key, "tui.input.", false);
        if may_wait && input == Some("tab") && self.menu.is_searching() {
            return (self.timing.held_until, self.timing.deferred) =
                (Some(Instant::now() + 4 * ANSWER_WAIT), Some(key.into()));
        }
        match (input, self.keys.action(key, "tui.select.", true).filter(|_| self.menu.is_open())) {
            (_, Some(way @ ("up" | "down"))) => self.menu.step(way == "down"),
            (_, Some("cancel")) if !self.keys.is(key, "app.clear") => self.menu.close(),
            (Some("tab"), _) if self.menu.is_open() => self.menu.accept(&mut self.editor),
            (Some("tab"), _) if !self.editor.is_empty() => self.menu.complete_path(&mut self.editor, &self.agent),
            (Some("newLine"), _) => self.editor.new_line(),
            // For terminals that cannot tell Shift+Enter from Enter.
            (Some("submit"), _) if self.editor.before_cursor().ends_with('\\') => {
                let end = self.editor.before_cursor().len();
                self.editor.replace(end - 1..end, "\n");
            }
            (Some("submit"), _) => self.submit(Delivery::Steer),
            _ if self.scroll_key(key) || self.app_key(key) => {}
            _ => self.edit(key),
        }
    }

    fn edit(&mut self, key: &str) {
        self.transcript.clear_selection();
        let (action, before) =
            (self.keys.action(key, "tui.editor.", false).unwrap_or_default(), self.editor.shown().len());
        if self.editor.key(key, &self.keys) {
            self.history.recalled = self.history.recalled.take().filter(|_| self.editor.shown().len() == before);
        } else if ["cursorUp", "cursorDown", "historyPrevious", "historyNext"].contains(&action) {
            let back = ["cursorUp", "historyPrevious"].contains(&action);
            if let Some(text) = self.history.step(back, self.editor.shown(), &self.agent) {
                self.editor.set(&text);
                // At its first row, so that the next Up goes on back.
                if back && (text.contains('\n') || crate::text::width(&text) + 2 > self.appearance.width) {
                    self.editor.replace(0..0, "");
                }
                self.menu.ignore(&self.editor);
            }
        }
    }

    fn app_key(&mut self, key: &str) -> bool {
        let agent = self.agent.clone();
        match self.keys.action(key, "app.", false).unwrap_or_default() {
            "message.followUp" => self.submit(Delivery::FollowUp),
            "message.dequeue" => self.take_back_queued(),
            "interrupt" if !agent.is_idle() => agent.abort(),
            "interrupt" if self.user_commands > 0 => agent.abort_user_commands(),
            "interrupt" if self.editor.is_empty() && self.timing.is_repeat("interrupt") => {
                match agent.settings().double_escape_action {
                    DoubleEscape::Tree => self.run_command("tree", ""),
                    DoubleEscape::Fork => self.run_command("fork", ""),
                    DoubleEscape::None => {}
                }
            }
            "interrupt" => self.transcript.clear_selection(),
            "clear" if self.timing.is_repeat("clear") => self.next = Next::Quit,
            "clear" => {
                self.flash = format!("{} again quits", self.keys.hint("app.clear"));
                self.editor.set("");
                self.history.recalled = None;
            }
            "exit" if self.editor.is_empty() => self.next = Next::Quit,
            "suspend" => self.next = Next::Suspend,
            "editor.external" => self.next = Next::Edit,
            "clipboard.pasteImage" => self.paste_from_clipboard(),
            "message.copy" => match self.transcript.selected_text(self.appearance.look()) {
                Some(text) => self.copy(text),
                None => self.run_command("copy", ""),
            },
            action @ ("tools.expand" | "thinking.toggle") => {
                let own = &mut self.appearance;
                *if action == "tools.expand" { &mut own.expanded } else { &mut own.hides_thinking } ^= true;
                own.generation += 1;
                self.transcript.clear_selection();
                self.transcript.print_again();
            }
            "thinking.cycle" if agent.cycle_thinking().is_none() => {
                self.flash = "This model has one thinking level".into()
            }
            way @ ("model.cycleForward" | "model.cycleBackward")
                if agent.cycle_model(way == "model.cycleForward").is_none() =>
            {
                self.flash = "There is no other model".into()
            }
            "thinking.cycle" | "model.cycleForward" | "model.cycleBackward" => {}
            "model.select" => self.run_command("model", ""),
            action if let Some(name) = action.strip_prefix("session.") => self.run_command(name, ""),
            _ => return false,
        }
        true
    }
}
