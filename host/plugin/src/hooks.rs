//! Carries the agent's hooks and events to the plugins that subscribe to them.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use pihost_agent::{
    Audience, CallToJudge, Event, Hook, Hooks, Level, Outcome, Refusal, Rendering, ToolOutput, Verdict,
};
use pihost_model::{Delta, Message};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::bindings::wit::session::{Moment, Notice};
use crate::bindings::wit::{conversation, guard, steer, ui};
use crate::manifest::{Capabilities, ServerKind};
use crate::plugin::{Handle, Plugin, Status, Topic};
use crate::plugins::Plugins;
use crate::request::Answer;

const FAREWELL_LIMIT: Duration = Duration::from_secs(5);
const FILE_CHANGE_LIMIT: Duration = Duration::from_secs(300);
const MAX_NOTE_BYTES: usize = 50 << 10;

#[async_trait]
impl Hooks for Plugins {
    async fn ready(&self) {
        drop(self.loading.read().await);
    }

    fn is_ready(&self) -> bool {
        self.loading.try_read().is_ok()
    }

    fn observe(&self, event: &Event) {
        match event {
            Event::AgentStart => self.announce(Moment::RunStart, ""),
            Event::TurnStart => self.announce(Moment::TurnStart, ""),
            Event::TurnEnd { .. } => self.announce(Moment::TurnEnd, ""),
            Event::AgentSettled { outcome, .. } => self.run_ended(outcome),
            Event::MessageUpdate { assistant_message_event: Delta::TextDelta { delta, .. }, .. } => {
                self.subscribers(&Topic::Text)
                    .into_iter()
                    .for_each(|(plugin, handle)| plugin.tell(handle, delta.clone(), None));
            }
            Event::MessageEnd { message } if !matches!(**message, Message::System(_)) => self.message_ended(message),
            Event::UserCommand { run, is_finished: true, .. } => {
                self.message_ended(&Message::BashExecution(run.clone()).into())
            }
            Event::ToolExecutionStart { tool_call_id, tool_name, args } => {
                self.announce(Moment::ToolStart, tool_name);
                self.render(&Topic::RenderTool(tool_name.clone()), tool_call_id, args, None);
            }
            Event::ToolExecutionEnd { tool_call_id, tool_name, args, result, .. } => {
                self.render(&Topic::RenderTool(tool_name.clone()), tool_call_id, args, Some(result));
            }
            Event::ModelChanged | Event::ThinkingLevelChanged { .. } => {
                self.announce(Moment::ModelChanged, &self.agent.model().reference())
            }
            Event::CompactionEnd { result: Some(_), .. } => self.announce(Moment::Compacted, ""),
            Event::Spent => self.announce(Moment::Spent, ""),
            Event::ThemeChanged => {
                // Announcing can stop a plugin, which takes the screen's lock.
                let theme = self.agent.screen.read().theme.clone();
                self.announce(Moment::ThemeChanged, &theme.name);
            }
            Event::SessionReplaced { reason } => {
                self.announce(Moment::SessionStart, reason.name());
                for plugin in self.snapshot() {
                    plugin.renderers().iter().for_each(|(handle, topic)| plugin.redraw_history(*handle, topic));
                }
            }
            _ => {}
        }
    }

    fn names(&self) -> Vec<String> {
        self.snapshot()
            .iter()
            .filter(|plugin| !plugin.stopped.is_cancelled())
            .map(|plugin| plugin.name().into())
            .collect()
    }

    fn absent_owner(&self, command: &str) -> Option<String> {
        let mut bundled = self.options.library.bundled.iter();
        let owner = bundled.find(|package| package.manifest.commands.iter().any(|own| own == command))?.name();
        self.all.lock().iter().all(|plugin| plugin.name() != owner).then(|| owner.into())
    }

    fn has_guards(&self) -> bool {
        self.all
            .lock()
            .iter()
            .any(|plugin| plugin.has_failed_as_guard() || !plugin.subscribed(&Topic::ToolCall).is_empty())
    }

    fn can_change_files(&self, name: &str) -> bool {
        let can = |wants: &Capabilities| {
            !wants.programs.is_empty() || !wants.files.write.is_empty() || wants.servers.contains(&ServerKind::Mcp)
        };
        self.all.lock().iter().any(|plugin| plugin.name() == name && can(plugin.capabilities()))
    }

    fn has_overseers(&self) -> bool {
        !self.subscribers(&Topic::MainToolCall).is_empty()
    }

    async fn judge_call(&self, call: &CallToJudge<'_>) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        // One at a time, so that a guard with its own dialog does not ask about a call that is already blocked.
        for position in 0.. {
            // A later guard may be swapped while an earlier one thinks.
            self.ready().await;
            let Some(plugin) = self.all.lock().get(position).cloned() else { break };
            let mut answers = Vec::from_iter(plugin.has_failed_as_guard().then(|| plugin.not_running()));
            let of_main = call.caller.child_name().is_none().then(|| plugin.subscribed(&Topic::MainToolCall));
            for handle in plugin.subscribed(&Topic::ToolCall).into_iter().chain(of_main.into_iter().flatten()) {
                let (tool, arguments, effects) = (call.tool.into(), call.arguments.to_string(), call.effects.into());
                answers.push(
                    plugin
                        .request(handle, None, |reply| guard::ToolCall { reply, tool, arguments, effects })
                        .by(call.caller)
                        .prompt_answer()
                        .await,
                );
            }
            verdicts.extend(answers.into_iter().filter_map(|answer| plugin.verdict(answer)));
            if verdicts.iter().any(|verdict| matches!(verdict, Verdict::Block(_))) {
                break;
            }
        }
        verdicts
    }

    async fn judge_prompt(&self, text: &str) -> Option<Refusal> {
        self.first_refusal(Topic::Prompt, text).await
    }

    async fn judge_session_change(&self, reason: &str) -> Option<Refusal> {
        self.first_refusal(Topic::SessionChange, reason).await
    }

    async fn session_ending(&self, reason: &str) {
        self.await_moment(&self.snapshot(), Moment::SessionEnd, reason).await;
    }

    fn watches_files(&self) -> bool {
        !self.subscribers(&Topic::FileChange).is_empty()
    }

    async fn file_changed(&self, change: &pihost_agent::FileChange) -> Vec<String> {
        let mut notes = Vec::new();
        for (plugin, handle) in self.subscribers(&Topic::FileChange) {
            let (path, before) = (change.path.to_string_lossy().into(), change.before.clone());
            let mut pending = plugin.request(handle, None, |reply| steer::FileChange { reply, path, before });
            match tokio::time::timeout(FILE_CHANGE_LIMIT, pending.answer()).await {
                Ok(Answer::Rewrite(note)) => notes.push(pihost_agent::text::head(&note, MAX_NOTE_BYTES).into()),
                Ok(other) => plugin.report_unless_done(other),
                Err(_) => plugin.fail("it kept the result of an edit waiting for five minutes".into()),
            }
        }
        notes
    }

    fn intercepts(&self, hook: Hook) -> bool {
        !self.subscribers(&Topic::Hook(hook)).is_empty()
    }

    async fn rewrite(&self, hook: Hook, subject: &str, value: &str) -> Option<String> {
        let mut rewritten: Option<String> = None;
        for (plugin, handle) in self.subscribers(&Topic::Hook(hook)) {
            let (subject, value) = (subject.into(), rewritten.as_deref().unwrap_or(value).into());
            match plugin.request(handle, None, |reply| steer::Draft { reply, subject, value }).prompt_answer().await {
                Answer::Rewrite(value) => rewritten = Some(value),
                other => plugin.report_unless_done(other),
            }
            if hook == Hook::Input && rewritten.as_deref() == Some("") {
                break;
            }
        }
        rewritten
    }
}

impl Plugins {
    /// Nobody waits for the answer, so its handle is one that stands for nothing.
    fn announce(&self, moment: Moment, detail: &str) {
        for (plugin, handle) in self.subscribers(&Topic::Moment(moment)) {
            plugin.tell(handle, Notice { reply: plugin.new_handle(), detail: detail.into() }, None);
        }
    }

    /// Returns once each plugin has been woken, not when it answers: it may have opened a dialog.
    pub(crate) async fn session_started(&self, plugins: &[Arc<Plugin>], detail: &str) {
        for plugin in plugins {
            let is_inherited = self.options.lineage.snapshot.as_ref().is_some_and(|from| from.continues(plugin.name()));
            let detail = if is_inherited { "reload" } else { detail };
            for handle in plugin.subscribed(&Topic::Moment(Moment::SessionStart)) {
                let (receipt, woken) = oneshot::channel();
                plugin.tell(handle, Notice { reply: plugin.new_handle(), detail: detail.into() }, Some(receipt));
                let _ = woken.await;
            }
        }
    }

    pub(crate) async fn await_moment(&self, plugins: &[Arc<Plugin>], moment: Moment, detail: &str) {
        let subscribed = plugins.iter().flat_map(|plugin| {
            plugin.subscribed(&Topic::Moment(moment)).into_iter().map(move |handle| (plugin, handle))
        });
        let answers: Vec<_> = subscribed.map(|(plugin, handle)| plugin.await_notice(handle, detail)).collect();
        // Those that are still busy are cancelled.
        let _ = tokio::time::timeout(FAREWELL_LIMIT, join_all(answers)).await;
    }

    /// A plugin may answer the end of a run with another prompt, so print mode has to wait for it.
    fn run_ended(&self, outcome: &Outcome) {
        let detail = match outcome {
            Outcome::Completed => "completed",
            Outcome::Aborted | Outcome::Halted(_) => "aborted",
            Outcome::Failed(_) => "error",
        };
        for (plugin, handle) in self.subscribers(&Topic::Moment(Moment::RunEnd)) {
            let (hold, answered) = (self.agent.hold(), plugin.await_notice(handle, detail));
            tokio::spawn(async move {
                answered.await;
                drop(hold);
            });
        }
    }

    fn message_ended(&self, message: &Arc<Message>) {
        for (plugin, handle) in self.subscribers(&Topic::Message) {
            plugin.tell(handle, conversation::Message::from(&**message), None);
        }
        match &**message {
            Message::ToolResult(result) => self.announce(Moment::ToolEnd, &result.tool_name),
            Message::Custom(custom) => {
                let output = ToolOutput::from(&**message);
                self.render(
                    &Topic::RenderMessage(custom.custom_type.clone()),
                    &Rendering::key(message),
                    &Value::Null,
                    Some(&output),
                );
            }
            _ => {}
        }
    }

    fn render(&self, topic: &Topic, key: &str, arguments: &Value, output: Option<&ToolOutput>) {
        if let Some((plugin, handle)) = self.subscribers(topic).pop() {
            plugin.render(handle, key, arguments, output);
        }
    }

    async fn first_refusal(&self, topic: Topic, text: &str) -> Option<Refusal> {
        for (plugin, handle) in self.subscribers(&topic) {
            let answer =
                plugin.request(handle, None, |reply| guard::Prompt { reply, text: text.into() }).prompt_answer().await;
            match plugin.verdict(answer) {
                Some(Verdict::Block(refusal)) => return Some(refusal),
                Some(Verdict::Ask(question)) => return Some(question.if_refused),
                None => {}
            }
        }
        None
    }
}

impl Plugin {
    pub(crate) fn has_failed_as_guard(&self) -> bool {
        let books = self.books.lock();
        books.is_guard && matches!(books.status, Status::Failed(_))
    }

    /// Anything but a clear yes is a no.
    fn verdict(&self, answer: Answer) -> Option<Verdict> {
        match answer {
            Answer::Done => None,
            Answer::Verdict(verdict) => Some(verdict),
            other => {
                let reason =
                    format!("Blocked, because the guard {} could not judge it: {}", self.name(), other.into_problem());
                Some(Verdict::Block(Refusal { guard: self.name().into(), reason, ends_run: false }))
            }
        }
    }

    fn report_unless_done(&self, answer: Answer) {
        // A plugin that has stopped has been reported already.
        if !matches!(answer, Answer::Done) && !self.stopped.is_cancelled() {
            self.notify(Level::Error, answer.into_problem());
        }
    }

    fn await_notice(self: &Arc<Self>, handle: Handle, detail: &str) -> impl Future<Output = ()> + use<> {
        let (plugin, mut pending) =
            (self.clone(), self.request(handle, None, |reply| Notice { reply, detail: detail.into() }));
        async move { plugin.report_unless_done(pending.answer_or_silence().await.unwrap_or(Answer::Done)) }
    }

    /// Asks for a drawing, which reaches the front end as an event. Until then, pihost's own is shown.
    pub fn render(self: &Arc<Self>, handle: Handle, key: &str, arguments: &Value, output: Option<&ToolOutput>) {
        if self.agent.screen.audience != Audience::Terminal {
            return;
        }
        let (plugin, key, arguments) = (self.clone(), key.to_owned(), arguments.to_string());
        let mut pending =
            self.request(handle, None, |reply| ui::RenderRequest { reply, arguments, output: output.map(Into::into) });
        tokio::spawn(async move {
            match pending.answer_or_silence().await.unwrap_or(Answer::Done) {
                Answer::Rendering(rendering) => plugin.agent.emit(Event::Rendered { key, rendering }),
                other => plugin.report_unless_done(other),
            }
        });
    }
}
