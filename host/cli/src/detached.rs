//! Being a detached agent: taking the starter's snapshot, and running with the user at a distance.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pihost_agent::screen::{Dialog, ScreenState, Slot};
use pihost_agent::{Agent, Event, Level, Outcome};
use pihost_model::Model;
use pihost_plugin::detached::{DETACHED_FLAG, Lineage, Question, Record, Snapshot};
use pihost_workspace::Places;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::args::Args;
use crate::print::Printer;

const ANSWER_INTERVAL: Duration = Duration::from_millis(100);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);

/// `None` unless another pihost has started this one as a detached agent.
pub fn received() -> Result<Option<Snapshot>> {
    if std::env::args_os().nth(1).is_none_or(|first| first != DETACHED_FLAG) {
        return Ok(None);
    }
    // In a session of its own, neither Ctrl+C nor the closing of the starter's terminal reaches it.
    let _ = rustix::process::setsid();
    let line = io::stdin().lines().next().transpose()?.unwrap_or_default();
    serde_json::from_str(&line).map(Some).context("a detached agent does not start without its starter's guards")
}

/// What detached agents take from this run's flags.
pub fn lineage(args: &Args, model: &Model, typed_at: &Places, snapshot: Option<Arc<Snapshot>>) -> Lineage {
    let switches =
        [("--no-context-files", args.no_context_files), ("--no-skills", args.no_skills), ("--no-mcp", args.no_mcp)];
    let mut flags: Vec<String> = switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| (*flag).into()).collect();
    flags.extend(args.skill.iter().map(|path| format!("--skill={}", typed_at.absolute(path).display())));
    flags.extend(args.server_url.iter().map(|url| format!("--server-url={url}")));
    flags.extend(args.auth_token.iter().map(|token| format!("--auth-token={token}")));
    // A plain name might be of a tool that the agent lacks, which is an error. As a pattern it is not.
    flags.extend(
        args.exclude_tools.iter().map(|name| format!("--exclude-tools={}*", name.trim().trim_end_matches('*'))),
    );
    Lineage {
        snapshot,
        flags,
        api_key: args.api_key.clone().map(|key| (model.provider.clone(), key)),
        script: args.script.as_ref().map(|path| typed_at.absolute(path)),
        subcommand_words: 0,
    }
}

/// From now until the file is dropped, the agent can be found and stopped.
pub async fn sign_in(agent: &Agent, snapshot: &Snapshot) -> Result<File> {
    let record = {
        let session = agent.session();
        // The name goes into pihost's own dialogs, where no line may be forged.
        let name = session.name().unwrap_or(&snapshot.id).replace(char::is_control, " ");
        Record { version: 1, pid: std::process::id(), name, transcript: session.path().map(Into::into) }
    };
    snapshot.desk.sign_in(&snapshot.id, &record).await
}

/// Tells the starter that the plugins are running, and goes on until one of them quits.
pub async fn serve(
    agent: &Agent,
    snapshot: &Snapshot,
    events: &mut UnboundedReceiver<Event>,
    printer: &mut Printer,
) -> Result<u8> {
    check_footing(agent, snapshot)?;
    if agent.workspace.confinement.limits.any() {
        agent.workspace.spawner.check_confinement().context("its write limit cannot be enforced")?;
    }
    rustix::io::write(rustix::stdio::stdin(), b"\n").context("its starter went away before it was ready")?;
    let printing = async {
        while let Some(event) = events.recv().await {
            match event {
                Event::Quit => break,
                Event::AgentSettled { outcome: Outcome::Failed(text) | Outcome::Halted(text), .. } => {
                    printer.show(Event::Notice { source: None, level: Level::Error, text })?;
                }
                event => printer.show(event)?,
            }
        }
        Ok(0)
    };
    tokio::select! {
        biased;
        ended = printing => ended,
        failed = relay_dialogs(agent, snapshot) => failed,
    }
}

/// An agent that nobody could reach or stop any more ends by itself.
fn check_footing(agent: &Agent, snapshot: &Snapshot) -> Result<()> {
    let running = agent.hooks().names();
    if let Some(name) = snapshot.digests.keys().find(|name| !running.contains(name)) {
        bail!("the plugin {name} has stopped, and a detached agent does not run without it");
    }
    ensure!(snapshot.folder.exists(), "its folder, {}, has been deleted", snapshot.folder.display());
    ensure!(snapshot.desk.knows(&snapshot.id), "its record has been deleted");
    Ok(())
}

/// Posts the foremost dialog on the desk, and waits there for the user's answer.
async fn relay_dialogs(agent: &Agent, snapshot: &Snapshot) -> Result<u8> {
    let (desk, id) = (&snapshot.desk, &snapshot.id);
    let mut posted: Option<(Arc<Dialog>, u64)> = None;
    loop {
        // The plugins' list is empty for a moment during a reload.
        agent.hooks().ready().await;
        check_footing(agent, snapshot)?;
        let dialog = agent.screen.read().dialog();
        if dialog.as_ref().map(Arc::as_ptr) != posted.as_ref().map(|(dialog, _)| Arc::as_ptr(dialog)) {
            let question = dialog.as_ref().map(|dialog| question(dialog, &agent.screen.read()));
            desk.ask(id, question.as_ref())?;
            posted = dialog.zip(question.map(|question| question.number));
        }
        if let Some((dialog, number)) = &posted {
            // That lifts the deadline of a guard's question: the user may be away for hours.
            dialog.note_reader();
            if let Some(answer) = desk.answer_to(id, *number) {
                dialog.answer(Some(answer));
                continue;
            }
        }
        let interval = if posted.is_some() { ANSWER_INTERVAL } else { IDLE_INTERVAL };
        let _ = tokio::time::timeout(interval, agent.screen.changed()).await;
    }
}

/// What its plugin shows beside a dialog, such as the diff to approve, goes with it.
fn question(dialog: &Dialog, screen: &ScreenState) -> Question {
    let beside = screen.in_slot(Slot::AboveEditor).filter(|placed| Some(&placed.owner) == dialog.asker.as_ref());
    let previews = beside.map(|placed| pihost_tui::plain_text(&placed.view, &screen.theme));
    let title = [dialog.title.clone()].into_iter().chain(previews).collect::<Vec<_>>().join("\n");
    Question { number: fastrand::u64(..), asker: dialog.asker.clone(), title, form: dialog.form.clone() }
}
