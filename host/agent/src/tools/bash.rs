//! The `bash` tool.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use pihost_model::{BashExecution, Message, now_ms};
use pihost_workspace::{Launch, Process};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::capture::Capture;
use crate::agent::Agent;
use crate::event::Event;
use crate::input::Delivery;
use crate::reveal::Started;
use crate::tool::{CallContext, Tool, ToolOutput};
use crate::workspace::own_path;

const DEFAULT_TIMEOUT_SECONDS: f64 = 600.0;
const MAX_TIMEOUT_SECONDS: f64 = 7.0 * 86_400.0;
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);
/// How long the pipe is read after the shell exits, in case a job that it left behind has a last word.
const GRACE: Duration = Duration::from_millis(100);
const CHUNK_BYTES: usize = 64 << 10;

/// With no terminal, anything that waits for a person would wait for ever.
const UNATTENDED: [(&str, &str); 8] = [
    ("GIT_EDITOR", "true"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("AI_AGENT", "pihost"),
    ("PI_CODING_AGENT", "true"),
];

#[derive(Default)]
pub(super) struct Bash {
    has_mentioned_masks: AtomicBool,
}

impl Bash {
    /// Tells the model when a failure may be for want of a hidden file, and how to ask for it.
    fn hint(&self, output: &str, hidden: &[PathBuf], agent: &Agent) -> Option<String> {
        let places = &agent.workspace.dirs.places;
        let limits = &agent.workspace.confinement.limits;
        if limits.any() && (output.to_lowercase().contains("read-only file system") || output.contains("sudo: ")) {
            return Some(format!("\n\n[{}]", limits.reasons()));
        }
        if output.contains("sudo: ")
            && agent.workspace.confinement.applies()
            && agent.workspace.spawner.confinement_failure().is_none()
        {
            return Some(
                "\n\n[sudo cannot work in a confined command. To ask the user, run it again with reveal: [\"*\"].]"
                    .into(),
            );
        }
        let is_named = |path: &&PathBuf| path.file_name().is_some_and(|name| output.contains(&*name.to_string_lossy()));
        let is_in_project = |path: &&PathBuf| path.starts_with(&places.cwd);
        let mut suspects: Vec<_> = hidden
            .iter()
            .filter(is_named)
            .filter(|path| is_in_project(path) || output.contains("ermission denied"))
            .collect();
        // Libraries that load `.env` fail in silence, so the first failure says what is hidden in any case.
        if suspects.is_empty()
            && hidden.iter().any(|path| is_in_project(&path))
            && !self.has_mentioned_masks.swap(true, Ordering::Relaxed)
        {
            suspects.extend(hidden.iter().filter(is_in_project));
        }
        let names: Vec<_> = suspects.iter().take(5).map(|path| places.short(path)).collect();
        (!names.is_empty()).then(|| {
            let names = serde_json::json!(names);
            format!(
                "\n\n[Hidden from commands: {names}. If this one needs that, ask the user by running it again with \
                 reveal: {names}. If git tripped on it, add it to .gitignore.]"
            )
        })
    }
}

/// git says nothing of what it passes over, and a commit would seem complete.
fn with_unstaged(text: String, unstaged: &[PathBuf], agent: &Agent) -> String {
    if unstaged.is_empty() {
        return text;
    }
    let names: Value = unstaged.iter().take(5).map(|path| agent.workspace.dirs.places.short(path)).collect();
    let note =
        format!("[git leaves out {names}: hidden, but not in .gitignore. Only the user can commit a hidden file.]");
    if text.is_empty() { note } else { format!("{}\n\n{note}", text.trim_end_matches('\n')) }
}

#[async_trait]
impl Tool for Bash {
    async fn run(&self, arguments: Value, context: &CallContext<'_>) -> ToolOutput {
        let seconds = arguments["timeout"].as_f64().filter(|seconds| *seconds > 0.0).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let (agent, command) = (context.agent, arguments["command"].as_str().unwrap_or_default());
        let asked: Vec<&str> = arguments["reveal"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let starting = async {
            let clearance = agent.clearance(command, &asked).await?;
            agent.start_script(launch(command, agent), command, clearance).await.context("Could not start the command")
        };
        let Started { process, hidden, unstaged } = match context.cancel.run_until_cancelled(starting).await {
            Some(Ok(started)) => started,
            Some(Err(error)) => return ToolOutput::error(format!("{error:#}")),
            None => return ToolOutput::aborted(),
        };
        let (mut capture, started) = (Capture::default(), Instant::now());
        (context.progress)(String::new());
        let ending = follow(process, seconds.min(MAX_TIMEOUT_SECONDS), &mut capture, context, &|_| {}).await;
        let exit_code = ending.code();
        let failure = match ending {
            Ending::Exited(0) => None,
            Ending::Exited(code) => Some(format!("Command exited with code {code}")),
            Ending::Failed(error) => Some(format!("Command failed: {error}")),
            Ending::TimedOut => Some(format!("Command timed out after {seconds} seconds")),
            Ending::Aborted => Some("Command aborted".into()),
        };
        let (text, details) = capture.finish();
        let structured = exit_code.map(|_| {
            serde_json::json!({
                "output": text,
                "truncated": details.is_some(),
                "exit_code": exit_code,
                "wall_time_seconds": (started.elapsed().as_secs_f64() * 10.0).round() / 10.0,
            })
        });
        let failure = failure.map(|failure| failure + &self.hint(&text, &hidden, agent).unwrap_or_default());
        let text = with_unstaged(text, &unstaged, agent);
        let output = match failure {
            None if text.is_empty() => ToolOutput::success("(no output)"),
            None => ToolOutput::success(text),
            Some(failure) if text.is_empty() => ToolOutput::error(failure),
            Some(failure) => ToolOutput::error(format!("{}\n\n{failure}", text.trim_end_matches('\n'))),
        };
        ToolOutput { details, structured, ..output }
    }
}

enum Ending {
    Exited(i32),
    Failed(std::io::Error),
    TimedOut,
    Aborted,
}

impl Ending {
    fn code(&self) -> Option<i32> {
        if let Self::Exited(code) = self { Some(*code) } else { None }
    }
}

impl Agent {
    /// Runs what the user typed after `!`. It is theirs, so it is neither judged nor confined. During a run, its
    /// result joins the conversation at the next request. `on_output` gets each piece as it comes.
    pub async fn run_for_user(
        self: &Arc<Self>,
        command: &str,
        exclude_from_context: bool,
        on_output: &(dyn Fn(&[u8]) + Sync),
    ) -> Result<BashExecution> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (_hold, number, mut capture) = (self.hold(), COUNT.fetch_add(1, Ordering::Relaxed), Capture::default());
        let _running = self.user_commands_running.read().await;
        let cancel = &self.state.lock().user_commands.clone();
        let process = self.workspace.spawner.spawn(&launch(command, self)).await?;
        let blank = BashExecution { command: command.into(), exclude_from_context, ..BashExecution::default() };
        let progress = |output| {
            self.emit(Event::UserCommand { number, run: BashExecution { output, ..blank.clone() }, is_finished: false })
        };
        progress(String::new());
        let context = CallContext { agent: self, cancel, progress: &progress };
        let ending = follow(process, MAX_TIMEOUT_SECONDS, &mut capture, &context, on_output).await;
        let (output, details) = capture.finish();
        let run = BashExecution {
            output,
            exit_code: ending.code(),
            cancelled: matches!(ending, Ending::Aborted | Ending::TimedOut),
            truncated: details.is_some(),
            full_output_path: details.and_then(|details| Some(details["fullOutputPath"].as_str()?.into())),
            timestamp: now_ms(),
            ..blank.clone()
        };
        self.emit(Event::UserCommand { number, run: run.clone(), is_finished: true });
        self.enqueue(Message::BashExecution(run.clone()), Delivery::Quiet)?;
        if let Ending::Failed(error) = ending { Err(error.into()) } else { Ok(run) }
    }

    /// Aborts them, and waits until each has handed in its output.
    pub(crate) async fn end_user_commands(&self) {
        self.abort_user_commands();
        drop(self.user_commands_running.write().await);
    }

    pub fn abort_user_commands(&self) {
        std::mem::take(&mut self.state.lock().user_commands).cancel();
    }
}

fn launch(command: &str, agent: &Agent) -> Launch {
    let (settings, places, model) = (agent.settings(), &agent.workspace.dirs.places, agent.model());
    let on_path = || {
        std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join("bash")).find(|bash| bash.exists())
    };
    let shell = match settings.shell_path.as_deref() {
        Some(path) if path.contains('/') => places.absolute(path),
        Some(name) => name.into(),
        None if Path::new("/bin/bash").exists() => "/bin/bash".into(),
        None => on_path().unwrap_or_else(|| "sh".into()),
    };
    let script = settings
        .shell_command_prefix
        .as_ref()
        .map_or_else(|| command.to_owned(), |prefix| format!("{prefix}\n{command}"));
    let (thinking, session) = (agent.thinking(), agent.session());
    let file = session.path().map(Path::to_string_lossy).unwrap_or_default();
    let about = [
        ("PI_SESSION_ID", session.header().id.as_str()),
        ("PI_SESSION_FILE", &file),
        ("PI_CODING_AGENT_DIR", &agent.workspace.dirs.agent.to_string_lossy()),
        ("PIHOST", &own_path()),
        ("PI_PROVIDER", &model.provider),
        ("PI_MODEL", &model.id),
        ("PI_REASONING_LEVEL", thinking.name()),
    ];
    Launch {
        program: shell.to_string_lossy().into(),
        arguments: vec!["-c".into(), script],
        cwd: places.cwd.clone(),
        env: UNATTENDED.iter().chain(&about).map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        ..Launch::default()
    }
}

/// Reads until the shell exits, the time is up or the user aborts.
async fn follow(
    Process { mut stdout, mut exit, .. }: Process,
    seconds: f64,
    capture: &mut Capture,
    context: &CallContext<'_>,
    on_output: &(dyn Fn(&[u8]) + Sync),
) -> Ending {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    let (deadline, mut update_at, mut is_open) = (Instant::now() + Duration::from_secs_f64(seconds), None, true);
    let ending = loop {
        tokio::select! {
                   read = stdout.read_buf(&mut chunk), if is_open => {
                       is_open = read.is_ok_and(|length| length > 0);
                       on_output(&chunk);
        capture.push(&chunk);
                       chunk.clear();
                       update_at = update_at.or(is_open.then(|| Instant::now() + UPDATE_INTERVAL));
                   }
                   () = sleep_until(update_at.unwrap_or(deadline)), if update_at.is_some() => {
                       (context.progress)(capture.so_far());
                       update_at = None;
                   }
                   code = exit.wait() => break code.map_or_else(Ending::Failed, Ending::Exited),
                   () = sleep_until(deadline) => break Ending::TimedOut,
                   () = context.cancel.cancelled() => break Ending::Aborted,
               }
    };
    // This kills the process group, unless the shell has already exited.
    drop(exit);

    let grace = Instant::now() + GRACE;
    while is_open && let Ok(read) = timeout_at(grace, stdout.read_buf(&mut chunk)).await {
        is_open = read.is_ok_and(|length| length > 0);
        on_output(&chunk);
        capture.push(&chunk);
        chunk.clear();
        if Instant::now() > grace {
            break;
        }
    }
    if is_open {
        tokio::spawn(discard(stdout));
    }
    ending
}

/// A background job would die of SIGPIPE if its pipe closed, and stall if it filled.
async fn discard(mut pipe: pipe::Receiver) {
    let mut chunk = vec![0; CHUNK_BYTES];
    while pipe.read(&mut chunk).await.is_ok_and(|length| length > 0) {
        sleep(Duration::from_millis(20)).await;
    }
}
