//! The one path that every tool call takes: validate, rewrite, judge, run, and rewrite the result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::StreamExt;
use pihost_model::{AssistantMessage, Block, Message, StopReason, ToolCall, ToolResultMessage, now_ms};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::event::Event;
use crate::file_change::FileChange;
use crate::hooks::{CallToJudge, Hook, Refusal, Verdict};
use crate::screen::{Dialog, Form};
use crate::tool::{CallContext, Concurrency, ToolEntry, ToolOutput};
use crate::tools;

const MAX_PARALLEL_CALLS: usize = 32;
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Batch {
    pub results: Vec<Arc<Message>>,
    /// Why a guard ended the run.
    pub halted: Option<String>,
    pub terminate: bool,
}

/// A call that may run.
struct Cleared {
    tool: Arc<ToolEntry>,
    arguments: Value,
}

/// Why a call will not run.
enum Stopped {
    Invalid(String),
    Refused(Refusal),
    Aborted,
}

impl From<String> for Stopped {
    fn from(problem: String) -> Self {
        Self::Invalid(problem)
    }
}

impl Stopped {
    fn output(self) -> ToolOutput {
        match self {
            Self::Invalid(reason) | Self::Refused(Refusal { reason, .. }) => ToolOutput::error(reason),
            Self::Aborted => ToolOutput::aborted(),
        }
    }
}

impl Agent {
    /// Gives every call in `reply` exactly one result, recorded in call order.
    ///
    /// Calls run in groups, and a group is judged only when its turn comes, so guards see what earlier ones did.
    pub(crate) async fn run_calls(
        self: &Arc<Self>,
        reply: &AssistantMessage,
        cancel: &CancellationToken,
    ) -> Result<Batch> {
        let active = self.active_tools();
        let calls: Vec<_> =
            reply.calls().map(|call| (call, active.iter().find(|tool| tool.spec.name == call.name))).collect();
        let kind = |tool: Option<&Arc<ToolEntry>>| tool.map_or(Concurrency::Alone, |tool| tool.concurrency);
        let groups: Vec<_> =
            calls.chunk_by(|(_, a), (_, b)| kind(*a) == kind(*b) && kind(*a) != Concurrency::Alone).collect();
        let mut batch = Batch { terminate: true, ..Batch::default() };
        for group in groups {
            let mut decided = Vec::new();
            for &(call, tool) in group {
                self.emit(Event::ToolExecutionStart {
                    tool_call_id: call.id.clone(),
                    tool_name: call.name.clone(),
                    args: call.arguments.clone(),
                });
                let decision = match (&call.fault, tool) {
                    _ if batch.halted.is_some() => Err(Stopped::Aborted),
                    _ if reply.stop_reason == StopReason::Length => {
                        Err(not_run("the reply was cut off at the output limit"))
                    }
                    (Some(fault), _) => Err(not_run(fault)),
                    (None, None) => Err(format!("Tool {} not found", call.name).into()),
                    (None, Some(tool)) => self.clear(tool, call.arguments.clone(), cancel).await,
                };
                if let Err(Stopped::Refused(refusal @ Refusal { ends_run: true, .. })) = &decision {
                    batch.halted = Some(format!("{} ended the run. {}", refusal.guard, refusal.reason));
                }
                decided.push((call, decision));
            }

            let halted = batch.halted.is_some();
            let running: Vec<_> = (decided.into_iter())
                .map(|(call, decision)| {
                    self.finish_call(
                        call,
                        decision.and_then(|cleared| if halted { Err(Stopped::Aborted) } else { Ok(cleared) }),
                        cancel,
                    )
                })
                .collect();
            let mut finished = futures_util::stream::iter(running).buffered(MAX_PARALLEL_CALLS);
            while let Some((result, terminate)) = finished.next().await {
                batch.terminate &= terminate;
                batch.results.push(self.record(Message::ToolResult(result))?);
            }
        }
        Ok(batch)
    }

    /// Runs a tool for the plugin `caller`, by the same path as the model's calls.
    pub async fn call_tool(
        self: &Arc<Self>,
        caller: &str,
        name: &str,
        arguments: Value,
        cancel: &CancellationToken,
    ) -> ToolOutput {
        let Some(tool) = self.offers().tool_for(caller, name) else {
            return ToolOutput::error(format!("Tool {name} not found"));
        };
        match self.clear(&tool, arguments, cancel).await {
            Ok(cleared) => self.execute(cleared, cancel, &|_| {}).await,
            Err(Stopped::Refused(refusal)) if refusal.ends_run => {
                self.abort();
                ToolOutput::error(refusal.reason)
            }
            Err(stopped) => stopped.output(),
        }
    }

    async fn clear(
        self: &Arc<Self>,
        tool: &Arc<ToolEntry>,
        arguments: Value,
        cancel: &CancellationToken,
    ) -> Result<Cleared, Stopped> {
        let (hooks, name) = (self.hooks(), &tool.spec.name);
        let clearing = async {
            hooks.ready().await;
            let mut arguments = tool.validate(arguments)?;
            if self.is_intercepted(Hook::ToolArguments)
                && let Some(rewritten) = hooks.rewrite(Hook::ToolArguments, name, &arguments.to_string()).await
            {
                let parsed = serde_json::from_str(&rewritten)
                    .map_err(|error| format!("A plugin rewrote the arguments as invalid JSON: {error}"));
                arguments = tool.validate(parsed?)?;
            }
            self.judge(name, &arguments).await.map_err(Stopped::Refused)?;
            Ok(Cleared { tool: tool.clone(), arguments })
        };
        cancel.run_until_cancelled(clearing).await.unwrap_or(Err(Stopped::Aborted))
    }

    /// The strictest verdict wins, and the user is asked at most once.
    async fn judge(self: &Arc<Self>, tool: &str, arguments: &Value) -> Result<(), Refusal> {
        // A reload may have begun while plugins were rewriting the call.
        self.hooks().ready().await;
        if !self.hooks().has_guards() && (self.child.is_some() || !self.hooks().has_overseers()) {
            return Ok(());
        }
        // Expanding a script's globs reads folders, which must not hold up the screen.
        let (agent, name, given) = (self.clone(), tool.to_owned(), arguments.clone());
        let described = tokio::task::spawn_blocking(move || tools::effects(&name, &given, &agent.workspace)).await;
        let effects = described.map_err(|error| Refusal {
            guard: "pihost".into(),
            reason: format!("Blocked, because the call could not be described to the guards: {error}"),
            ends_run: false,
        })?;
        let (mut blocks, mut questions) = (Vec::new(), Vec::new());
        for verdict in self.hooks().judge_call(&CallToJudge { caller: self, tool, arguments, effects: &effects }).await
        {
            match verdict {
                Verdict::Block(refusal) => blocks.push(refusal),
                Verdict::Ask(question) => questions.push(question),
            }
        }
        if blocks.is_empty() && !questions.is_empty() {
            let reasons: String = questions
                .iter()
                .map(|question| format!("\n{}: {}", question.if_refused.guard, question.reason.replace('\n', " ")))
                .collect();
            let call = match (tool, arguments["command"].as_str()) {
                ("bash", Some(command)) => format!("$ {command}"),
                _ => format!("{tool} {arguments:#}"),
            };
            let title = self
                .child_name()
                .map_or("Allow this call?".into(), |name| format!("Allow this call by the agent {name}?"));
            let _turn = self.approvals.lock().await;
            let dialog =
                Dialog::new(None, &title, Form::Confirm(format!("{call}\n{reasons}"))).within(Some(APPROVAL_TIMEOUT));
            let answer = self.screen.hear(dialog).await;
            // Escape means here what it means everywhere else in a run.
            if answer == Some(None) {
                self.main().abort();
            }
            if answer.flatten().as_deref() != Some("yes") {
                blocks.extend(questions.iter().map(|question| question.if_refused.clone()));
            }
        }
        questions.into_iter().for_each(|question| _ = question.outcome.send(blocks.is_empty()));
        blocks.into_iter().min_by_key(|refusal| !refusal.ends_run).map_or(Ok(()), Err)
    }

    async fn execute(
        self: &Arc<Self>,
        cleared: Cleared,
        cancel: &CancellationToken,
        progress: &(dyn Fn(String) + Send + Sync),
    ) -> ToolOutput {
        let Cleared { tool, arguments } = cleared;
        let reach = self.record_before(&tool, &arguments).await;
        if cancel.is_cancelled() {
            return ToolOutput::aborted();
        }
        let change = FileChange::foresee(self, &tool, &arguments);
        let mut output = tool.tool.run(arguments, &CallContext { agent: self, cancel, progress }).await;
        self.record_after(reach).await;
        if let Some(change) = change.filter(|_| !output.is_error) {
            cancel.run_until_cancelled(change.annotate(self, &mut output)).await;
        }
        if self.is_intercepted(Hook::ToolResult) {
            let text = output.text();
            match cancel.run_until_cancelled(self.hooks().rewrite(Hook::ToolResult, &tool.spec.name, &text)).await {
                Some(Some(rewritten)) => {
                    output.content.retain(|block| block.as_text().is_none());
                    output.content.insert(0, Block::text(rewritten));
                }
                Some(None) => {}
                // The plugin may have been about to take a secret out of it.
                None => {
                    output = ToolOutput::error("The tool ran, but the run was aborted before its result was ready.")
                }
            }
        }
        output
    }

    async fn finish_call(
        self: &Arc<Self>,
        call: &ToolCall,
        decision: Result<Cleared, Stopped>,
        cancel: &CancellationToken,
    ) -> (ToolResultMessage, bool) {
        let names = || (call.id.clone(), call.name.clone(), call.arguments.clone());
        let progress = |text: String| {
            let so_far =
                || ToolOutput { details: Some(Value::Object(Default::default())), ..ToolOutput::success(&text) };
            let (tool_call_id, tool_name, args) = names();
            self.emit(Event::ToolExecutionUpdate {
                tool_call_id,
                tool_name,
                args,
                partial_result: if text.is_empty() { ToolOutput::default() } else { so_far() },
            });
        };
        let started = Instant::now();
        let (output, duration_ms) = match decision {
            Ok(cleared) => (self.execute(cleared, cancel, &progress).await, Some(started.elapsed().as_millis() as u64)),
            Err(stopped) => (stopped.output(), None),
        };
        let ((tool_call_id, tool_name, args), is_error) = (names(), output.is_error);
        self.emit(Event::ToolExecutionEnd {
            tool_call_id,
            tool_name,
            args,
            result: output.clone(),
            is_error,
            duration_ms,
        });
        let ToolOutput { content, details, terminate, .. } = output;
        let (tool_call_id, tool_name) = (call.id.clone(), call.name.clone());
        (
            ToolResultMessage { tool_call_id, tool_name, content, details, is_error, duration_ms, timestamp: now_ms() },
            terminate,
        )
    }
}

fn not_run(why: &str) -> Stopped {
    format!("The call was not run, because {why}. Send it again, in smaller pieces if it is long.").into()
}
