//! What each key does. A dialog has the keys first, then an overlay, then the editor.

use std::time::Duration;

use crossterm::event::{Event, KeyEvent, MouseEventKind};
use pihost_agent::screen::Overlay;
use pihost_agent::{Delivery, Level, Trigger};
use ratatui_textarea::CursorMove;
use tokio::time::Instant;

use crate::app::{App, Next, Update};
use crate::editor::Editor;
use crate::{commands, keys};

const WHEEL_ROWS: isize = 3;
const DOUBLE_PRESS: Duration = Duration::from_millis(500);
/// A dialog that appears while the user is typing gets no keys until they pause for this long.
const TYPING_PAUSE: Duration = Duration::from_millis(400);

impl App {
    pub fn input(&mut self, event: Event) {
        let overlay = self.agent.screen.read().overlay();
        let is_typing = self.last_typed.is_some_and(|last| last.elapsed() < TYPING_PAUSE);
        match (event, &mut self.dialog, overlay) {
            (Event::Key(key), Some(open), _) if !is_typing => {
                if let Some(answer) = open.key(key) {
                    open.dialog.answer(answer);
                    self.dialog = None;
                }
            }
            (Event::Key(key), Some(_), _) => self.type_key(key),
            (Event::Key(key), None, Some(overlay)) => self.overlay_key(key, &overlay),
            (Event::Key(key), None, None) => self.key(key),
            (Event::Paste(text), Some(open), _) => open.paste(&text),
            (Event::Paste(text), None, Some(_)) => self.field.iter_mut().for_each(|(_, editor)| editor.paste(&text)),
            (Event::Paste(text), None, None) => self.editor.paste(&text),
            (Event::Mouse(mouse), ..) if mouse.kind == MouseEventKind::ScrollUp => {
                self.transcript.scroll_by(-WHEEL_ROWS)
            }
            (Event::Mouse(mouse), ..) if mouse.kind == MouseEventKind::ScrollDown => {
                self.transcript.scroll_by(WHEEL_ROWS)
            }
            _ => {}
        }
        if self.recalled.is_none() {
            self.menu.refresh(&self.editor, &self.agent, &self.updates);
        }
    }

    fn overlay_key(&mut self, key: KeyEvent, overlay: &Overlay) {
        let name = keys::name(&key);
        if name == "ctrl+c" {
            // Taken away at once, so that a plugin that has hung cannot keep the keyboard.
            self.agent.screen.change().overlays.remove(0);
            return (overlay.on_key)("closed".into(), None);
        }
        self.field.iter_mut().for_each(|(_, editor)| editor.key(key));
        (overlay.on_key)(name, self.field.as_ref().map(|(_, editor)| editor.text()));
    }

    fn type_key(&mut self, key: KeyEvent) {
        (self.last_typed, self.recalled) = (Some(Instant::now()), None);
        self.editor.key(key);
    }

    fn key(&mut self, key: KeyEvent) {
        let (name, has_menu) = (keys::name(&key), !self.menu.items.is_empty());
        let bound = self.agent.offers().command(&Trigger::Key(name.to_lowercase()));
        if let Some(command) = bound {
            let (agent, running) = (self.agent.clone(), (command.run)(String::new()));
            tokio::spawn(async move {
                running.await.unwrap_or_else(|why| agent.notify(Level::Error, format!("{name}: {why}")))
            });
            return;
        }
        match name.as_str() {
            "escape" if has_menu && self.agent.is_idle() => self.menu.items.clear(),
            "up" | "down" if has_menu => self.menu.step(name == "down"),
            "tab" => self.menu.accept(&mut self.editor),
            "enter" | "alt+enter" => {
                if has_menu && self.menu.is_of_commands() {
                    self.menu.accept(&mut self.editor);
                }
                self.submit(if name == "enter" { Delivery::Steer } else { Delivery::FollowUp });
            }
            "escape" => self.agent.abort(),
            "alt+up" => self.take_back(
                self.agent
                    .clear_queues()
                    .concat()
                    .iter()
                    .map(|message| pihost_model::text_of(message.content()))
                    .collect(),
            ),
            "ctrl+c" if self.last_clear.is_some_and(|last| last.elapsed() < DOUBLE_PRESS) => self.next = Next::Quit,
            "ctrl+c" => (self.editor, self.last_clear) = (Editor::new(""), Some(Instant::now())),
            "ctrl+d" if self.editor.area.is_empty() => self.next = Next::Quit,
            "ctrl+z" => self.next = Next::Suspend,
            "ctrl+l" => self.send("/model".into(), Delivery::Steer),
            "shift+tab" => {
                let (levels, current) = (self.agent.model().thinking_levels(), self.agent.thinking());
                levels
                    .iter()
                    .find(|level| **level > current)
                    .or(levels.first())
                    .into_iter()
                    .for_each(|next| self.agent.set_thinking(*next));
            }
            "ctrl+o" | "ctrl+t" => {
                *if name == "ctrl+o" { &mut self.expanded } else { &mut self.hides_thinking } ^= true;
                self.transcript.reset_layout();
            }
            "pageUp" => self.transcript.scroll_by(-(self.page as isize)),
            "pageDown" => self.transcript.scroll_by(self.page as isize),
            "ctrl+home" => self.transcript.scroll_to_start(),
            "ctrl+end" => self.transcript.follow(),
            "up" if !self.editor.moves(CursorMove::Up) => self.recall(-1),
            "down" if !self.editor.moves(CursorMove::Down) => self.recall(1),
            "up" | "down" => {}
            _ => self.type_key(key),
        }
    }

    fn recall(&mut self, step: isize) {
        let (at, draft) = self.recalled.take().unwrap_or_else(|| (self.history.len(), self.editor.text()));
        let to = at.saturating_add_signed(step).min(self.history.len());
        if to != at {
            self.editor = Editor::new(self.history.get(to).unwrap_or(&draft));
        }
        self.recalled = (to < self.history.len()).then_some((to, draft));
    }

    fn submit(&mut self, delivery: Delivery) {
        let text = self.editor.text().trim().to_owned();
        if text.is_empty() {
            return;
        }
        (self.editor, self.recalled, self.last_typed) = (Editor::new(""), None, None);
        self.history.extend((self.history.last() != Some(&text)).then(|| text.clone()));
        self.transcript.follow();
        self.send(text, delivery);
    }

    fn send(&self, text: String, delivery: Delivery) {
        let (agent, updates) = (self.agent.clone(), self.updates.clone());
        tokio::spawn(async move {
            let sending = async {
                if commands::run(&agent, &text).await? {
                    Ok(())
                } else {
                    agent.submit(&text, Vec::new(), delivery).await.map(drop)
                }
            };
            if let Err(error) = sending.await {
                agent.notify(Level::Error, format!("{error:#}"));
                if !text.starts_with('/') {
                    _ = updates.send(Update::Returned(text));
                }
            }
        });
    }
}
