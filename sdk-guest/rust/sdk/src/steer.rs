//! Changing what the agent sees and does. Needs `steer`, which amounts to running commands.

use serde::Serialize;

use crate::events::{self, Operation, Subscription};
pub use crate::raw::steer::{Delivery, Hook, Turn as TurnNews};
use crate::raw::{runtime, steer as host};
use crate::{Json, Result};

/// Something that a plugin may rewrite. [`Hook`] says what each field holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    /// What the value belongs to, such as a tool's name.
    pub subject: String,
    /// As the plugins that loaded earlier left it.
    pub value: String,
}

/// Calls `handler` at that hook. It returns a new value, or `None` to leave the value alone.
pub fn intercept(hook: Hook, handler: impl AsyncFn(Draft) -> Result<Option<String>> + 'static) -> Result<Subscription> {
    let answer = async move |host::Draft { reply, subject, value }| {
        settle(reply, handler(Draft { subject, value }).await?);
        Ok(())
    };
    Ok(events::on_request(host::intercept(hook)?, host::take_draft, answer))
}

/// A file that `edit` or `write` has just changed.
#[derive(Clone, Debug, PartialEq)]
pub struct FileChange {
    /// Absolute, with symbolic links resolved.
    pub path: String,
    /// What it held. `None` for a new file.
    pub before: Option<String>,
}

/// Calls `handler` after each change. It may return a note, which is added to the tool's result.
pub fn on_file_change(handler: impl AsyncFn(FileChange) -> Result<Option<String>> + 'static) -> Result<Subscription> {
    let answer = async move |host::FileChange { reply, path, before }| {
        settle(reply, handler(FileChange { path, before }).await?);
        Ok(())
    };
    Ok(events::on_request(host::on_file_change()?, host::take_file_change, answer))
}

fn settle(reply: events::Handle, value: Option<String>) {
    match value {
        Some(value) => host::rewrite(reply, &value),
        None => runtime::done(reply),
    }
}

/// A message of the plugin's own, which the model sees as one from the user.
#[derive(Clone, Debug)]
#[must_use = "a message goes nowhere until `send` is called"]
pub struct Message(host::CustomMessage);

impl Message {
    /// `kind` picks the renderer: see [`ui::on_render_message`](crate::ui::on_render_message).
    pub fn new(kind: impl Into<String>, text: impl Into<String>) -> Self {
        Self(host::CustomMessage { kind: kind.into(), text: text.into(), display: true, details: None })
    }

    /// Keeps it out of the transcript.
    pub fn hidden(self) -> Self {
        Self(host::CustomMessage { display: false, ..self.0 })
    }

    /// Attaches details, which the model does not see.
    pub fn with_details(self, details: &impl Serialize) -> Result<Self> {
        Ok(Self(host::CustomMessage { details: Some(Json::new(details)?.0), ..self.0 }))
    }

    /// Adds it to the conversation.
    pub fn send(self, delivery: Delivery) -> Result {
        Ok(host::send_message(&self.0, delivery)?)
    }

    /// Runs it as a turn of its own, once the agent is idle. `tools` narrows what that turn may call.
    pub fn run_turn(self, tools: Option<&[String]>) -> Result<Turn> {
        let handle = host::run_turn(&self.0, tools)?;
        Ok(Turn(Operation::new(handle, host::take_turn, |news| matches!(news, TurnNews::Ended(_)))))
    }
}

/// A turn that is waiting or running. Dropping it aborts it.
#[must_use = "dropping a turn aborts it"]
pub struct Turn(Operation<TurnNews>);

impl Turn {
    /// `None` after the news of its end.
    pub async fn next(&mut self) -> Option<TurnNews> {
        self.0.next().await
    }
}

/// Waits for `work`, in a tool that does nothing else. Turns run meanwhile, beside the agent.
pub async fn stand_by<T>(work: impl Future<Output = T>) -> Result<T> {
    let _standing_by = Operation::new(host::stand_by()?, events::no_payload, |()| true);
    Ok(work.await)
}

/// Replaces the set of active tools. Limits that guards have set still apply.
pub fn set_active_tools(names: impl IntoIterator<Item = impl Into<String>>) -> Result {
    Ok(host::set_active_tools(&crate::strings(names))?)
}

/// Makes these active besides the usual ones. Each call of this or [`set_active_tools`] replaces the plugin's last.
pub fn add_active_tools(names: impl IntoIterator<Item = impl Into<String>>) -> Result {
    Ok(host::add_active_tools(&crate::strings(names))?)
}

/// Shows the user the plugin at `path` and what it asks for, and loads it for this run if they agree. Gives whether it
/// was loaded. With no terminal, it fails.
pub async fn propose_plugin(path: &str) -> Result<bool> {
    events::outcome(host::propose_plugin(path)?, host::take_decision).await
}

/// Moves the conversation to that entry, as `/tree` does, ending any run. For a prompt it goes to just before it, and
/// the prompt's text is put in the editor.
pub async fn move_to(entry: &str) -> Result {
    events::outcome(host::move_to(entry)?, host::take_move).await
}

macro_rules! forward {
    ($($(#[$doc:meta])+ $name:ident($($argument:ident: $type:ty),*);)+) => {$(
        $(#[$doc])+
        pub fn $name($($argument: $type),*) -> Result {
            Ok(host::$name($($argument),*)?)
        }
    )+};
}

forward! {
    /// Sends a prompt as if from the user. Commands and templates in it are not expanded.
    send_prompt(text: &str, delivery: Delivery);
    /// Adds `/name`, from a prompt template: Markdown, with optional front matter.
    add_prompt(name: &str, template: &str);
    /// Adds the skill whose SKILL.md is at `path`, which the plugin must be allowed to read.
    add_skill_file(path: &str);
    /// Adds a skill from the text of a SKILL.md.
    add_skill(text: &str);
    /// Takes what `--model` takes, `:level` included.
    set_model(pattern: &str);
    /// Takes what `--thinking` takes.
    set_thinking(level: &str);
    /// Replaces what the user has typed.
    set_editor_text(text: &str);
    /// Names the session.
    set_session_name(name: &str);
    /// Labels the newest message. `None` clears its label.
    set_label(label: Option<&str>);
    /// Stops the run.
    abort();
    /// Compacts the conversation, once the agent is idle.
    compact(instructions: Option<&str>);
    /// Starts a new session, once the agent is idle.
    new_session(first_prompt: Option<&str>);
    /// Does what `/reload` does, once the agent is idle.
    reload();
    /// Ends pihost, once the agent is idle.
    quit();
}
