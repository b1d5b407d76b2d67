//! Judging prompts and tool calls. Needs `restrict`.
//!
//! Guards see a call's final arguments. The strictest verdict wins, and a guard's error blocks the call.

use std::fmt;

use crate::events::{self, Handle, Subscription};
pub use crate::raw::guard::{Access, Action, Command, Doubt, DoubtKind, Effects, GitWriters, Policy, Then, WriteLimit};
use crate::raw::{guard as host, runtime};
use crate::{Json, Result, task};

/// A call that is about to run.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// The tool's name.
    pub tool: String,
    /// After every rewrite.
    pub arguments: Json,
    /// The commands that it would run and the paths that it would touch.
    pub effects: Effects,
}

impl Command {
    /// The program's name without its folder: "rm" for `/bin/rm`.
    pub fn program(&self) -> &str {
        self.words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
    }

    /// The words after the program.
    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }
}

/// What a guard decides.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// This guard has no objection.
    Allow,
    /// Refuses.
    Block {
        /// The model is told this for a call, and the user for anything else.
        reason: String,
        /// What the refusal does to the run.
        then: Then,
    },
    /// Has the host ask the user about a tool call. Silence for 30 seconds means no, as does having nobody to ask.
    Ask(Question),
}

impl Verdict {
    /// Refuses, and lets the run go on.
    pub fn block(reason: impl Into<String>) -> Self {
        Self::Block { reason: reason.into(), then: Then::GoOn }
    }

    /// Asks the user, with the defaults of [`Question::new`].
    pub fn ask(reason: impl Into<String>) -> Self {
        Self::Ask(Question::new(reason))
    }

    fn send(self, reply: Handle) {
        match self {
            Self::Allow => runtime::done(reply),
            Self::Block { reason, then } => host::block(reply, &reason, then),
            Self::Ask(question) => question.send(reply),
        }
    }
}

/// What the user is asked about a call.
pub struct Question {
    /// Shown to the user.
    pub reason: String,
    /// Told to the model after a no.
    pub refusal: String,
    /// What a no does to the run.
    pub then: Then,
    on_outcome: Option<Box<dyn FnOnce(bool) -> Result>>,
}

impl Question {
    /// After a no, the model is told the reason and the run goes on.
    pub fn new(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { refusal: format!("The user did not allow this: {reason}"), reason, then: Then::GoOn, on_outcome: None }
    }

    /// Sets what the model is told after a no.
    pub fn refusal(self, refusal: impl Into<String>) -> Self {
        Self { refusal: refusal.into(), ..self }
    }

    /// Sets what a no does to the run.
    pub fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }

    /// Calls `handler` with whether the call went ahead.
    pub fn on_outcome(self, handler: impl FnOnce(bool) -> Result + 'static) -> Self {
        Self { on_outcome: Some(Box::new(handler)), ..self }
    }

    fn send(self, reply: Handle) {
        let outcome = host::question(reply, &self.reason, &self.refusal, self.then);
        let Some(handler) = self.on_outcome else { return runtime::cancel(outcome) };
        task::spawn(async move { handler(events::once(outcome, host::take_outcome).await == Some(true)) });
    }

    fn fields(&self) -> (&str, &str, Then) {
        (&self.reason, &self.refusal, self.then)
    }
}

impl PartialEq for Question {
    fn eq(&self, other: &Self) -> bool {
        self.fields() == other.fields()
    }
}

impl fmt::Debug for Question {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fields().fmt(formatter)
    }
}

/// Judges every tool call, by the main agent or any child. [`runtime::caller`](crate::runtime::caller) says whose.
pub fn on_tool_call(handler: impl AsyncFn(ToolCall) -> Result<Verdict> + 'static) -> Result<Subscription> {
    Ok(judge_calls(host::on_tool_call()?, handler))
}

/// Judges the main agent's calls alone. It is for a rule about how that agent works, which would only stall a child.
pub fn on_main_tool_call(handler: impl AsyncFn(ToolCall) -> Result<Verdict> + 'static) -> Result<Subscription> {
    Ok(judge_calls(host::on_main_tool_call()?, handler))
}

fn judge_calls(handle: Handle, handler: impl AsyncFn(ToolCall) -> Result<Verdict> + 'static) -> Subscription {
    let answer = async move |host::ToolCall { reply, tool, arguments, effects }| {
        handler(ToolCall { tool, arguments: Json(arguments), effects }).await?.send(reply);
        Ok(())
    };
    events::on_request(handle, host::take_tool_call, answer)
}

/// Judges every prompt by its text. To ask the user here, use [`ui::confirm`](crate::ui::confirm).
pub fn on_prompt(handler: impl AsyncFn(String) -> Result<Verdict> + 'static) -> Result<Subscription> {
    Ok(judge_text(host::on_prompt()?, handler))
}

/// Judges whether the session may be replaced. The handler gets the cause, such as "new".
pub fn on_session_change(handler: impl AsyncFn(String) -> Result<Verdict> + 'static) -> Result<Subscription> {
    Ok(judge_text(host::on_session_change()?, handler))
}

fn judge_text(handle: Handle, handler: impl AsyncFn(String) -> Result<Verdict> + 'static) -> Subscription {
    events::on_request(handle, host::take_prompt, async move |prompt: host::Prompt| {
        match handler(prompt.text).await? {
            Verdict::Ask(_) => crate::bail!("Verdict::Ask is for tool calls only: use ui::confirm here"),
            verdict => verdict.send(prompt.reply),
        }
        Ok(())
    })
}

/// Leaves the model only these of the active tools.
pub fn narrow_tools(names: impl IntoIterator<Item = impl Into<String>>) -> Result {
    Ok(host::narrow_tools(Some(&crate::strings(names)))?)
}

/// Lifts this plugin's [`narrow_tools`], but nobody else's.
pub fn restore_tools() -> Result {
    Ok(host::narrow_tools(None)?)
}

/// Hides files from the built-in file tools, from plugins and, where the kernel allows, from commands. Policies add up,
/// and stay in force if the plugin fails.
pub fn confine(policy: &Policy) -> Result {
    Ok(host::confine(policy)?)
}

/// Lets `commands`, such as "git push", read `paths` though this plugin hides them. It applies to a script only if some
/// exemption names every command in it, so name harmless ones, such as "cd", with no paths.
pub fn exempt(
    commands: impl IntoIterator<Item = impl Into<String>>,
    paths: impl IntoIterator<Item = impl Into<String>>,
) -> Result {
    Ok(host::exempt(&crate::strings(commands), &crate::strings(paths))?)
}

impl WriteLimit {
    /// Only `roots` may be written, and not the git folder. `reason` is what the model is told.
    pub fn new(reason: impl Into<String>, roots: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let (reason, roots) = (reason.into(), crate::strings(roots));
        Self { reason, roots, except: Vec::new(), by_products: Vec::new(), git: GitWriters::Nobody, sealed: false }
    }

    /// The paths that `call` is seen to change, and that this limit keeps from it.
    pub fn refuses(&self, call: &ToolCall) -> Result<Vec<String>> {
        let changes = |access: &&Access| matches!(access.action, Action::Write | Action::Delete);
        let changed: Vec<_> = call.effects.paths.iter().filter(changes).cloned().collect();
        Ok(if changed.is_empty() { Vec::new() } else { host::beyond_limit(self, &changed, call.tool == "bash")? })
    }
}

/// Limits where the file tools, commands and plugins' programs may write, in place of this plugin's last limit. `None`
/// lifts that. Where the kernel cannot enforce it, no command runs.
pub fn limit_writes(limit: Option<&WriteLimit>) -> Result {
    Ok(host::limit_writes(limit)?)
}

/// What a shell script would do. Only while a subcommand runs.
pub fn describe(script: &str) -> Result<Effects> {
    Ok(host::describe(script)?)
}
