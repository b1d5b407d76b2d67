//! `pihost plugin test`: runs a plugin against scripted conversations, with no model.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pihost_agent::screen::Form;
use pihost_agent::{Agent, Audience, Delivery, Event, Level};
use pihost_config::{Dirs, read_text};
use pihost_model::{Message, Script, ScriptedTurn, text_of};
use pihost_plugin::{Library, Mode, Options, Package};
use serde::Deserialize;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until, timeout};

use super::project::{self, Output};
use crate::demo::scratch_dirs;
use crate::setup;
use crate::stdio::say;
use crate::supervise::Launched;

const STEP_LIMIT: Duration = Duration::from_secs(60);
/// How long an expected text may lag behind the end of its step, as a view that a timer sets does.
const LATE_LIMIT: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rehearsal {
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    flags: HashMap<String, String>,
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    prompt: String,
    replies: Vec<ScriptedTurn>,
    /// For each dialog in turn. Null dismisses it.
    answers: VecDeque<Option<String>>,
    expect: Vec<String>,
    reject: Vec<String>,
}

pub async fn run(dir: &Path, dirs: &Dirs, library: Library) -> Result<u8> {
    let in_tests = fs::read_dir(dir.join("tests")).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut scripts: Vec<_> = in_tests
        .chain([dir.join("test.yaml")])
        .filter(|path| path.is_file() && path.extension().is_some_and(|ending| ending == "yaml"))
        .collect();
    scripts.sort();
    ensure!(
        !scripts.is_empty(),
        "{} has no test.yaml or tests/*.yaml. docs/plugins.md shows the format.",
        dir.display()
    );
    let package = library.open(&project::build(dir, &dirs.cache, Output::Shown)?)?;
    let mut failures = 0;
    for script in scripts {
        let verdict = match rehearse(&script, &package, library.clone()).await {
            Ok(()) => format!("ok   {}", script.display()),
            Err(error) => {
                failures += 1;
                format!("FAIL {}: {error:#}", script.display())
            }
        };
        say(verdict)?;
    }
    Ok((failures > 0).into())
}

async fn rehearse(file: &Path, package: &Arc<Package>, library: Library) -> Result<()> {
    let Rehearsal { files, flags, steps } = yaml_serde::from_str(&read_text(file)?.unwrap_or_default())?;
    ensure!(
        steps.iter().any(|step| !step.expect.is_empty() || !step.reject.is_empty()),
        "no step has `expect` or `reject`, so nothing is checked"
    );
    let (scratch, script) = (tempfile::tempdir()?, Arc::new(Script::new(Duration::ZERO, "Done.")));
    let setup = setup::scripted(scratch_dirs(scratch.path(), &files)?, script.clone(), Audience::Terminal)?;
    let options = Options { flags, granted: vec![package.name().into()], ..Options::new(library, Mode::Tui) };
    let Launched { agent, mut events, loading, .. } = Launched::new(Agent::new(setup), options, vec![package.clone()]);
    loading.await?;
    let mut outcome = Ok(());
    for (number, mut step) in (1..).zip(steps) {
        std::mem::take(&mut step.replies).into_iter().for_each(|reply| script.push(reply));
        let mut seen = String::new();
        let played =
            timeout(STEP_LIMIT, play(step, &agent, &mut events, &mut seen)).await.context("it took more than a minute");
        if let Err(error) = played.flatten() {
            outcome = Err(anyhow::anyhow!("step {number}: {error:#}\nWhat happened:\n{seen}"));
            break;
        }
    }
    agent.abort();
    agent.workspace.spawner.shut_down();
    outcome
}

/// `seen` gathers everything that the model or the user would have been shown.
async fn play(
    mut step: Step,
    agent: &Arc<Agent>,
    events: &mut UnboundedReceiver<Event>,
    seen: &mut String,
) -> Result<()> {
    let mut running = std::pin::pin!(async {
        let submitted = if step.prompt.is_empty() {
            Ok(())
        } else {
            agent.submit(&step.prompt, Vec::new(), Delivery::FollowUp).await.map(drop)
        };
        submitted.unwrap_or_else(|error| agent.notify(Level::Warning, format!("{error:#}")));
        agent.quiet().await;
    });
    let mut deadline = None;
    loop {
        tokio::select! {
            biased;
            Some(event) = events.recv() => note(event, seen)?,
            () = agent.screen.changed() => look(agent, &mut step.answers, seen)?,
            () = &mut running, if deadline.is_none() => deadline = Some(Instant::now() + LATE_LIMIT),
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => break,
        }
        if deadline.is_some() && events.is_empty() && step.expect.iter().all(|text| seen.contains(text)) {
            break;
        }
    }
    look(agent, &mut step.answers, seen)?;
    if let Some(missing) = step.expect.iter().find(|text| !seen.contains(*text)) {
        bail!("expected {missing:?}");
    }
    step.reject.iter().find(|text| seen.contains(*text)).map_or(Ok(()), |present| bail!("did not expect {present:?}"))
}

fn note(event: Event, seen: &mut String) -> Result<()> {
    match event {
        Event::MessageEnd { message } => {
            let speaker = match &*message {
                Message::Assistant(_) => return Ok(()),
                Message::ToolResult(result) if result.is_error => format!("{} failed", result.tool_name),
                Message::ToolResult(result) => result.tool_name.clone(),
                _ => "message".into(),
            };
            *seen += &format!("  {speaker}: {}\n", text_of(message.content()));
        }
        Event::Notice { source: None, level: Level::Error, text } => bail!(text),
        Event::Notice { text, .. } | Event::Report { text } => *seen += &format!("  notice: {text}\n"),
        _ => {}
    }
    Ok(())
}

fn look(agent: &Agent, answers: &mut VecDeque<Option<String>>, seen: &mut String) -> Result<()> {
    let mut screen = agent.screen.read();
    for placed in &screen.views {
        let shown = format!("  view: {}\n", pihost_tui::plain_text(&placed.view, &screen.theme));
        *seen += if seen.contains(&shown) { "" } else { &shown };
    }
    while let Some(dialog) = screen.dialog() {
        let detail = match &dialog.form {
            Form::Confirm(message) => message.clone(),
            Form::Select(options) => options.join(" | "),
            _ => String::new(),
        };
        *seen += &format!("  dialog: {} {detail}\n", dialog.title);
        dialog.answer(answers.pop_front().context("a dialog appeared, and the step has no more `answers`")?);
    }
    Ok(())
}
