//! Notices, dialogs, views and themes.
//!
//! With no terminal, notices go to standard error, dialogs are dismissed and views are dropped.

use std::time::Duration;

use crate::events::{self, Handle, Operation, Subscription};
use crate::raw::types::Level;
use crate::raw::ui::{self as host, Question};
pub use crate::raw::ui::{KeyPress, Slot, alert, hide, set_title, size, theme, themes};
use crate::tools::Output;
use crate::view::View;
use crate::{Json, Result, time};

/// Shows a notice.
pub fn info(text: impl AsRef<str>) {
    host::notify(Level::Info, text.as_ref());
}

/// Shows a warning.
pub fn warning(text: impl AsRef<str>) {
    host::notify(Level::Warning, text.as_ref());
}

/// Shows an error.
pub fn error(text: impl AsRef<str>) {
    host::notify(Level::Error, text.as_ref());
}

/// Asks for a yes or no. Dismissing it counts as no.
pub async fn confirm(title: &str, message: &str) -> bool {
    Dialog::confirm(title, message).ask().await.is_some_and(|answer| answer == "yes")
}

/// Asks the user to choose one option. `None` if they dismiss it.
pub async fn select(title: &str, options: impl IntoIterator<Item = impl Into<String>>) -> Option<String> {
    Dialog::select(title, options).ask().await
}

/// As [`select`], for values of any type. Their labels should differ.
pub async fn pick<T>(title: &str, options: impl IntoIterator<Item = (String, T)>) -> Option<T> {
    let options: Vec<_> = options.into_iter().collect();
    let chosen = select(title, options.iter().map(|(label, _)| label)).await?;
    options.into_iter().find_map(|(label, value)| (label == chosen).then_some(value))
}

/// Asks for one line. `None` if the user dismisses it.
pub async fn input(title: &str, placeholder: &str) -> Option<String> {
    Dialog::input(title, placeholder).ask().await
}

/// Has the user edit several lines. `None` if they dismiss it.
pub async fn editor(title: &str, text: &str) -> Option<String> {
    Dialog::editor(title, text).ask().await
}

/// A dialog, for when it needs a timeout, or a "no" must differ from a dismissal.
#[derive(Clone, Debug)]
#[must_use = "a dialog is not shown until `ask` is called"]
pub struct Dialog {
    title: String,
    question: Question,
    timeout: Option<u32>,
}

impl Dialog {
    fn new(title: &str, question: Question) -> Self {
        Self { title: title.into(), question, timeout: None }
    }

    /// The answer is "yes" or "no".
    pub fn confirm(title: &str, message: &str) -> Self {
        Self::new(title, Question::Confirm(message.into()))
    }

    /// The answer is the option chosen.
    pub fn select(title: &str, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(title, Question::Select(crate::strings(options)))
    }

    /// The answer is one line.
    pub fn input(title: &str, placeholder: &str) -> Self {
        Self::new(title, Question::Input(placeholder.into()))
    }

    /// The answer is the edited text.
    pub fn editor(title: &str, text: &str) -> Self {
        Self::new(title, Question::Editor(text.into()))
    }

    /// Dismisses it after this long.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(time::milliseconds(limit)), ..self }
    }

    /// Shows it. `None` if it is dismissed.
    pub async fn ask(self) -> Option<String> {
        let handle = host::ask(&self.title, &self.question, self.timeout);
        events::once(handle, |handle| Some(host::take_answer(handle))).await.flatten()
    }
}

/// Sets the plugin's view with this key in that slot.
pub fn show(slot: Slot, key: &str, view: impl Into<View>) -> Result {
    Ok(host::show(slot, key, view.into().nodes())?)
}

/// A view over the transcript that takes every key. Dropping it closes it.
pub struct Overlay(Operation<KeyPress>);

impl Overlay {
    /// Shows it.
    pub fn open(view: impl Into<View>) -> Result<Self> {
        Ok(Self(Operation::new(host::open_overlay(view.into().nodes())?, host::take_key, is_closed)))
    }

    /// Replaces its view.
    pub fn update(&self, view: impl Into<View>) -> Result {
        Ok(host::update_overlay(self.0.handle, view.into().nodes())?)
    }

    /// The next key, "escape" included. `None` once Ctrl+C has closed it, and at once with no terminal.
    pub async fn key(&self) -> Option<KeyPress> {
        self.0.next().await.filter(|press| !is_closed(press))
    }
}

fn is_closed(press: &KeyPress) -> bool {
    press.key == "closed"
}

/// How a tool call or message looks in the transcript. A [`View`] converts into one.
#[derive(Clone, Debug, PartialEq)]
pub struct Rendering {
    /// Shown at first.
    pub collapsed: View,
    /// Shown after Ctrl+O.
    pub expanded: Option<View>,
}

impl From<View> for Rendering {
    fn from(collapsed: View) -> Self {
        Self { collapsed, expanded: None }
    }
}

/// Draws a tool's calls from their arguments and output, which is `None` while the tool runs. A tool that is not the
/// plugin's own needs `conversation`.
pub fn on_render_tool<R: Into<Rendering>>(
    name: &str,
    draw: impl Fn(Json, Option<Output>) -> Result<R> + 'static,
) -> Result<Subscription> {
    Ok(on_render(host::on_render_tool(name)?, draw))
}

/// Draws the plugin's own messages of this kind from their text and details.
pub fn on_render_message<R: Into<Rendering>>(
    kind: &str,
    draw: impl Fn(String, Option<Json>) -> Result<R> + 'static,
) -> Subscription {
    on_render(host::on_render_message(kind), move |_, message| {
        let message = message.unwrap_or_default();
        draw(message.text, message.details)
    })
}

fn on_render<R: Into<Rendering>>(
    handle: Handle,
    draw: impl Fn(Json, Option<Output>) -> Result<R> + 'static,
) -> Subscription {
    events::on_request(handle, host::take_render_request, async move |request: host::RenderRequest| {
        let Rendering { collapsed, expanded } = draw(Json(request.arguments), request.output.map(Output::from))?.into();
        Ok(host::render(request.reply, collapsed.nodes(), expanded.as_ref().map(View::nodes))?)
    })
}

/// Switches theme for this run only: the user's setting is left alone.
pub fn set_theme(name: &str) -> Result {
    Ok(host::set_theme(name)?)
}

/// Adds a theme in Pi's JSON format.
pub fn add_theme(json: &str) -> Result {
    Ok(host::add_theme(json)?)
}
