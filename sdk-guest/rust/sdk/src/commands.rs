//! Slash commands, keys, completion and shell subcommands.

use crate::Result;
use crate::events::{self, Handle, Subscription};
pub use crate::raw::commands::{Suggestion, all};
use crate::raw::{commands as host, runtime};
use crate::tools::Invocation;

impl Suggestion {
    /// A completion, with the text shown beside it.
    pub fn new(value: impl Into<String>, description: impl Into<String>) -> Self {
        Self { value: value.into(), description: description.into() }
    }
}

/// Adds `/name`. The handler gets what follows the name.
pub fn add(name: &str, description: &str, handler: impl AsyncFn(String) -> Result + 'static) -> Result<Subscription> {
    add_calling_tools(name, description, async move |arguments, _| handler(arguments).await)
}

/// As [`add`], for a handler that runs tools with [`Invocation::call`].
pub fn add_calling_tools(
    name: &str,
    description: &str,
    handler: impl AsyncFn(String, Invocation) -> Result + 'static,
) -> Result<Subscription> {
    Ok(on_invocation(host::add_command(name, description)?, handler))
}

/// Binds a key such as "ctrl+x", "alt+p" or "f2".
pub fn add_key(key: &str, description: &str, handler: impl AsyncFn() -> Result + 'static) -> Result<Subscription> {
    Ok(on_invocation(host::add_key(key, description)?, async move |_, _| handler().await))
}

fn on_invocation(handle: Handle, handler: impl AsyncFn(String, Invocation) -> Result + 'static) -> Subscription {
    events::on_request(handle, host::take_invocation, async move |invocation: host::Invocation| {
        handler(invocation.arguments, Invocation(invocation.reply)).await?;
        runtime::done(invocation.reply);
        Ok(())
    })
}

/// Completes the arguments of the plugin's own command, given as "/name", or words that start with a character such as
/// "#". The handler gets what has been typed after it. A chosen value replaces that, and the character too.
pub fn on_completion(
    trigger: &str,
    handler: impl AsyncFn(String) -> Result<Vec<Suggestion>> + 'static,
) -> Result<Subscription> {
    let answer = async move |completion: host::Completion| {
        host::suggest(completion.reply, &handler(completion.prefix).await?);
        Ok(())
    };
    Ok(events::on_request(host::on_completion(trigger)?, host::take_completion, answer))
}

/// Completes the arguments of "/name" with those of `choices` that hold what has been typed, in any case. The
/// closest come first.
pub fn complete_from(command: &str, choices: impl Fn() -> Vec<Suggestion> + 'static) -> Result<Subscription> {
    on_completion(command, async move |typed| {
        let typed = typed.to_lowercase();
        let rank = |choice: &Suggestion| {
            let value = choice.value.to_lowercase();
            value.find(&typed).map(|at| (at > 0, value != typed))
        };
        let mut matching: Vec<_> = choices().into_iter().filter(|choice| rank(choice).is_some()).collect();
        matching.sort_by_key(rank);
        Ok(matching)
    })
}

/// Handles `pihost NAME ...`, for a name in the manifest's `subcommands`. The handler returns the exit code.
pub fn on_subcommand(name: &str, handler: impl AsyncFn(Vec<String>) -> Result<u8> + 'static) -> Result<Subscription> {
    let answer = async move |subcommand: host::Subcommand| {
        host::exit(subcommand.reply, handler(subcommand.arguments).await?);
        Ok(())
    };
    Ok(events::on_request(host::on_subcommand(name)?, host::take_subcommand, answer))
}

/// Writes to standard output while a subcommand runs. It adds no newline.
pub fn print(text: impl AsRef<str>) {
    host::print(text.as_ref());
}
