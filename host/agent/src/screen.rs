//! What is to be shown besides the conversation: dialogs, plugins' views and the theme.
//!
//! This is state rather than events, so a plugin that sets a view a million times costs the front end one frame.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::{Mutex, MutexGuard};
use pihost_config::Theme;
use tokio::sync::{Notify, oneshot};

use crate::view::View;

const MAX_ADDED_THEMES: usize = 256;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Form {
    /// Holds the message. The answer is "yes" or "no".
    Confirm(String),
    Select(Vec<String>),
    /// Holds the placeholder.
    Input(String),
    /// As `Input`, but what is typed is not shown.
    Secret(String),
    /// Holds the starting text.
    Editor(String),
}

#[derive(Debug)]
pub struct Dialog {
    /// A plugin's name, or `None` for pihost itself.
    pub asker: Option<String>,
    pub title: String,
    pub form: Form,
    pub deadline: Option<Instant>,
    is_being_read: AtomicBool,
    answer: Mutex<Option<oneshot::Sender<Option<String>>>>,
}

impl Dialog {
    pub fn new(asker: Option<&str>, title: &str, form: Form) -> Self {
        Self {
            asker: asker.map(str::to_owned),
            title: title.into(),
            form,
            deadline: None,
            is_being_read: AtomicBool::new(false),
            answer: Mutex::new(None),
        }
    }

    pub fn within(self, timeout: Option<Duration>) -> Self {
        Self { deadline: timeout.map(|timeout| Instant::now() + timeout), ..self }
    }

    /// pihost's own deadline is for a user who is away, so a sign of one lifts it.
    pub fn note_reader(&self) {
        self.is_being_read.store(self.asker.is_none(), Ordering::Relaxed);
    }

    pub fn expiry(&self) -> Option<Instant> {
        self.deadline.filter(|_| !self.is_being_read.load(Ordering::Relaxed))
    }

    /// `None` dismisses it.
    pub fn answer(&self, answer: Option<String>) {
        if let Some(asker) = self.answer.lock().take() {
            // The asker may have given up in the same instant.
            let _ = asker.send(answer);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    Header,
    Footer,
    Status,
    AboveEditor,
    BelowEditor,
    Working,
}

#[derive(Clone)]
pub struct Placed {
    pub owner: String,
    pub slot: Slot,
    pub key: String,
    pub view: Arc<View>,
}

/// A view that takes the keys. It is shown for as long as its owner holds it.
pub struct Overlay {
    pub owner: String,
    pub view: Mutex<Arc<View>>,
    /// Takes a key's name, and the text of the view's field.
    pub on_key: Box<dyn Fn(String, Option<String>) + Send + Sync>,
}

pub struct ScreenState {
    pub views: Vec<Placed>,
    pub overlays: Vec<Weak<Overlay>>,
    pub theme: Arc<Theme>,
    pub theme_files: Vec<PathBuf>,
    added_themes: Vec<Arc<Theme>>,
    /// Columns and rows, as the front end last saw them.
    pub size: (u16, u16),
    /// These three are taken by the front end when it acts on them.
    pub title: Option<String>,
    pub alert: Option<String>,
    pub editor_text: Option<String>,
    dialogs: Vec<Weak<Dialog>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    Nobody,
    /// An RPC client, which gets dialogs, status entries and widgets.
    Client,
    Terminal,
}

pub struct Screen {
    pub audience: Audience,
    state: Mutex<ScreenState>,
    changed: Notify,
}

impl Screen {
    pub fn new(audience: Audience, theme: Theme) -> Self {
        let state = ScreenState {
            views: Vec::new(),
            overlays: Vec::new(),
            theme: Arc::new(theme),
            theme_files: Vec::new(),
            added_themes: Vec::new(),
            size: (80, 24),
            title: None,
            alert: None,
            editor_text: None,
            dialogs: Vec::new(),
        };
        Self { audience, state: Mutex::new(state), changed: Notify::new() }
    }

    /// Whether anybody is there to answer a dialog.
    pub fn is_attended(&self) -> bool {
        self.audience != Audience::Nobody
    }

    pub fn read(&self) -> MutexGuard<'_, ScreenState> {
        self.state.lock()
    }

    /// As `read`, and the front end draws afterwards.
    pub fn change(&self) -> MutexGuard<'_, ScreenState> {
        self.redraw();
        self.state.lock()
    }

    pub fn redraw(&self) {
        self.changed.notify_one();
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Waits for the user's answer. Dropping the future takes the dialog away.
    pub async fn ask(&self, dialog: Dialog) -> Option<String> {
        self.hear(dialog).await.flatten()
    }

    /// As `ask`, but `Some(None)` tells a dismissal from silence.
    pub(crate) async fn hear(&self, dialog: Dialog) -> Option<Option<String>> {
        struct Shown<'a>(&'a Screen, Arc<Dialog>);

        impl Drop for Shown<'_> {
            fn drop(&mut self) {
                self.1.answer(None);
                self.0.redraw();
            }
        }

        if !self.is_attended() {
            return None;
        }
        let (sender, mut answer) = oneshot::channel();
        let shown = Shown(self, Arc::new(Dialog { answer: Mutex::new(Some(sender)), ..dialog }));
        self.change().dialogs.push(Arc::downgrade(&shown.1));
        if let Some(deadline) = shown.1.deadline {
            match tokio::time::timeout_at(deadline.into(), &mut answer).await {
                Err(_) if shown.1.expiry().is_none() => {}
                timely => return timely.ok()?.ok(),
            }
        }
        answer.await.ok()
    }
}

impl ScreenState {
    /// Those that still wait for an answer, oldest first.
    pub fn dialogs(&mut self) -> Vec<Arc<Dialog>> {
        self.dialogs.retain(|dialog| dialog.upgrade().is_some_and(|dialog| dialog.answer.lock().is_some()));
        self.dialogs.iter().filter_map(Weak::upgrade).collect()
    }

    /// The dialog to show. pihost's own come first, so that no plugin can cover one.
    pub fn dialog(&mut self) -> Option<Arc<Dialog>> {
        self.dialogs().into_iter().min_by_key(|dialog| dialog.asker.is_some())
    }

    pub fn overlay(&mut self) -> Option<Arc<Overlay>> {
        self.overlays.retain(|overlay| overlay.strong_count() > 0);
        self.overlays.first()?.upgrade()
    }

    pub fn in_slot(&self, slot: Slot) -> impl DoubleEndedIterator<Item = &Placed> {
        self.views.iter().filter(move |placed| placed.slot == slot)
    }

    fn own_themes(&self) -> impl Iterator<Item = Arc<Theme>> {
        self.theme_files
            .iter()
            .filter_map(|path| Theme::load(path).ok().map(Arc::new))
            .chain(self.added_themes.iter().cloned())
    }

    /// It takes the place of an added theme of the same name.
    pub fn add_theme(&mut self, theme: Theme) -> Result<()> {
        self.added_themes.retain(|other| other.name != theme.name);
        ensure!(self.added_themes.len() < MAX_ADDED_THEMES, "plugins may add at most {MAX_ADDED_THEMES} themes");
        self.added_themes.push(theme.into());
        Ok(())
    }

    pub fn theme_names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.own_themes().map(|theme| theme.name.clone()).chain(Theme::built_in_names().map(Into::into)).collect();
        names.sort();
        names.dedup();
        names
    }

    pub fn use_theme(&mut self, name: &str) -> Result<()> {
        let named_file = self.theme_files.iter().find(|path| path.file_stem().is_some_and(|stem| stem == name));
        let theme = named_file.map(|path| Theme::load(path)).transpose()?.map(Arc::new);
        let theme = theme
            .or_else(|| self.own_themes().find(|theme| theme.name == name))
            .or_else(|| Theme::built_in(name).map(Arc::new));
        self.theme = theme.with_context(|| {
            format!("there is no theme \"{name}\". The themes are {}", self.theme_names().join(", "))
        })?;
        Ok(())
    }
}
