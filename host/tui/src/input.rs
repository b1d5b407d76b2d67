//! What each key does. A dialog has the keys first, then a picker, an overlay or a search, and then the editor.

use anyhow::Context;
use pihost_agent::{Delivery, Trigger};
use pihost_config::{DoubleEscape, TuiMode};

use crate::app::{App, Next};
use crate::bindings::{Way, shown};
use crate::terminal::input::{Input, Mouse, typed};
use crate::text::width;

const USUAL_WHEEL_ROWS: u64 = 3;

impl App {
    pub fn input(&mut self, input: Input) {
        match input {
            Input::Key(key) => {
                self.flash.clear();
                self.put_off_sudden_dialog(&key);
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
                self.dialog = None;
                self.timing.note_answer(waiting);
            }
            return;
        }
        self.timing.note_typing(&key, waiting);
        match overlay {
            _ if !self.pickers.is_empty() => self.picker_key(&key),
            Some(overlay) if key == "ctrl+c" => {
                // Taken away at once, so that a plugin that has hung cannot keep the keyboard.
                self.agent.screen.change().overlays.remove(0);
                (overlay.on_key)("closed".into(), None);
            }
            Some(overlay) => {
                self.timing.wait_for_overlay(&key);
                self.overlay.key(key, &overlay, &self.keys);
            }
            None if self.transcript.search.is_some() => self.search_key(&key),
            None if self.visit.is_some() => self.visit_key(&key),
            None if self.menu.is_searching() && self.keys.is(&key, "tui.input.tab") => self.timing.wait_for_search(key),
            None => self.editor_key(&key),
        }
    }

    fn visit_key(&mut self, key: &str) {
        let only_changes_look =
            ["app.tools.expand", "app.thinking.toggle", "app.suspend"].iter().any(|id| self.keys.is(key, id));
        match self.keys.modal_action(key, "tui.select.") {
            Some("cancel") => self.end_visit(),
            Some("up") => self.transcript.scroll_by(-1),
            Some("down") => self.transcript.scroll_by(1),
            _ if self.keys.is(key, "app.agents.stop") => self.visit.iter().for_each(|visit| visit.member.stop()),
            _ => _ = self.scroll_key(key) || only_changes_look && self.app_key(key),
        }
    }

    fn search_key(&mut self, key: &str) {
        let look = self.appearance.look();
        match self.keys.modal_action(key, "tui.altScreen.search") {
            Some("Close") => self.transcript.search = None,
            Some("Next") => self.transcript.step_search(Way::Forward, look),
            Some(_) => self.transcript.step_search(Way::Back, look),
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
        let action = self.keys.action(key, "tui.altScreen.").or(stand_in);
        match action.filter(|_| self.appearance.mode == TuiMode::Fullscreen).unwrap_or_default() {
            "top" => self.transcript.scroll_to_start(),
            "bottom" => self.transcript.follow(),
            "previousPrompt" => self.transcript.scroll_to_prompt(Way::Back),
            "nextPrompt" => self.transcript.scroll_to_prompt(Way::Forward),
            "pageUp" => self.transcript.scroll_by(-page),
            "pageDown" => self.transcript.scroll_by(page),
            "halfPageUp" => self.transcript.scroll_by(-(page + 1) / 2),
            "halfPageDown" => self.transcript.scroll_by((page + 1) / 2),
            "lineUp" => self.transcript.scroll_by(-1),
            "lineDown" => self.transcript.scroll_by(1),
            "search" => _ = self.transcript.search.get_or_insert_default(),
            _ => return false,
        }
        true
    }

    pub fn editor_key(&mut self, key: &str) {
        let bound =
            typed(key).is_none().then(|| self.agent.offers().command(&Trigger::Key(key.to_lowercase()))).flatten();
        if let Some(command) = bound {
            let (running, key) = ((command.run)(String::new()), shown(key));
            return self.spawn(|_| async move {
                running.await.map(|()| |_: &mut App| {}).map_err(anyhow::Error::msg).context(key)
            });
        }
        let input = self.keys.action(key, "tui.input.");
        match (input, self.keys.modal_action(key, "tui.select.").filter(|_| self.menu.is_open())) {
            (_, Some("up")) => self.menu.step(Way::Back),
            (_, Some("down")) => self.menu.step(Way::Forward),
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
        let before = self.editor.shown().len();
        if self.editor.key(key, &self.keys) {
            self.history.recalled.take_if(|_| self.editor.shown().len() != before);
            return;
        }
        match self.keys.action(key, "tui.editor.") {
            Some("cursorUp" | "historyPrevious") => self.recall(Way::Back),
            Some("cursorDown" | "historyNext") => self.recall(Way::Forward),
            _ => {}
        }
    }

    fn recall(&mut self, way: Way) {
        let Some(text) = self.history.step(way, self.editor.shown(), &self.agent) else { return };
        self.editor.set(&text);
        // At its first row, so that the next Up goes on back.
        if way == Way::Back && (text.contains('\n') || width(&text) + 2 > self.appearance.width) {
            self.editor.replace(0..0, "");
        }
        self.menu.ignore(&self.editor);
    }

    fn app_key(&mut self, key: &str) -> bool {
        let agent = self.agent.clone();
        match self.keys.action(key, "app.").unwrap_or_default() {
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
            "tools.expand" => self.toggle(|appearance| &mut appearance.expanded),
            "thinking.toggle" => self.toggle(|appearance| &mut appearance.hides_thinking),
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
