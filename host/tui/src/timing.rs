//! When a key counts: not for a dialog that has only just appeared, and not before the last key has had its answer.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::app::App;
use crate::dialog::OpenDialog;
use crate::terminal::input::typed;

const DOUBLE_PRESS: Duration = Duration::from_millis(500);
/// A dialog does not appear until the user has paused for this long, so that no key meant for something else answers it.
const PAUSE: Duration = Duration::from_millis(600);
/// A key this soon after a dialog appears was meant for the editor, if a prompt is half written or it would approve a call.
const REACTION: Duration = Duration::from_millis(250);
/// How long the next key waits for a plugin to answer the last, and Tab for a search.
const PLUGIN_WAIT: Duration = Duration::from_millis(250);
const SEARCH_WAIT: Duration = Duration::from_secs(1);

/// A moment that has passed is not rounded up to the timer's next tick.
pub async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) if moment <= Instant::now() => {}
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}

#[derive(Default)]
pub struct Timing {
    /// No dialog appears before this.
    quiet_until: Option<Instant>,
    dialog_shown: Option<Instant>,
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

    pub fn is_repeat(&mut self, action: &'static str) -> bool {
        let is_repeat = self.armed.take().is_some_and(|(last, at)| last == action && at.elapsed() < DOUBLE_PRESS);
        self.armed = (!is_repeat).then(|| (action, Instant::now()));
        is_repeat
    }

    /// For a key that went to no dialog, while this many were `waiting`.
    pub fn note_typing(&mut self, key: &str, waiting: usize) {
        let ends_typing = ["enter", "alt+enter", "escape"].contains(&key);
        self.quiet_until = (!ends_typing || waiting > 0).then(|| Instant::now() + PAUSE);
    }

    /// A key pressed twice must not answer the next dialog too. `waiting` counts the one that it answered.
    pub fn note_answer(&mut self, waiting: usize) {
        self.quiet_until = (waiting > 1).then(|| Instant::now() + REACTION);
    }

    /// Some keys may lead an overlay to another view, which the next key should go to.
    pub fn wait_for_overlay(&mut self, key: &str) {
        let may_leave = ["enter", "tab", "shift+tab", "escape"].contains(&key);
        self.held_until = may_leave.then(|| Instant::now() + PLUGIN_WAIT);
    }

    pub fn wait_for_search(&mut self, key: String) {
        (self.held_until, self.deferred) = (Some(Instant::now() + SEARCH_WAIT), Some(key));
    }
}

impl App {
    pub fn release_keys(&mut self) {
        self.timing.held_until = None;
        if let Some(key) = self.timing.deferred.take() {
            self.editor_key(&key);
            self.menu.refresh(&self.editor, &self.agent, &self.jobs);
        }
    }

    /// A key that waits for a search goes on waiting.
    pub fn release_keys_if_answered(&mut self) {
        if self.timing.deferred.is_none() || !self.menu.is_searching() {
            self.release_keys();
        }
    }

    /// Takes up the dialog that is due, unless the user is in the middle of typing. Gives whether one has to wait.
    pub fn refresh_dialog(&mut self) -> bool {
        let due = self.agent.screen.read().dialog();
        self.dialog.take_if(|open| due.as_ref().is_none_or(|due| !Arc::ptr_eq(due, &open.dialog)));
        let Some(due) = due.filter(|_| self.dialog.is_none()) else { return false };
        let must_wait = self.timing.quiet_until.is_some_and(|until| until > Instant::now());
        if !must_wait {
            (self.dialog, self.timing.dialog_shown) = (Some(OpenDialog::new(due)), Some(Instant::now()));
        }
        must_wait
    }

    /// Takes the dialog off the screen again, if `key` was on its way to the editor when it appeared.
    pub fn put_off_sudden_dialog(&mut self, key: &str) {
        let is_sudden = self.timing.dialog_shown.is_some_and(|shown| shown.elapsed() < REACTION);
        let goes_on_typing = !self.editor.is_empty() && (typed(key).is_some() || key == "enter");
        self.dialog
            .take_if(|open| is_sudden && (goes_on_typing || open.is_approval() && key.eq_ignore_ascii_case("y")));
    }
}
