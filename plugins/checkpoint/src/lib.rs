//! `/undo` and `/redo`, over the host's checkpoints.

mod preview;

use pihost_sdk::checkpoints::{self, Direction, Effect, File, Options};
use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::steer::{self, Delivery, Message};
use pihost_sdk::{Context, Result, bail, runtime, session, ui};
use preview::{Extent, Preview};
use serde::{Deserialize, Serialize};

pihost_sdk::plugin!(init);

const ENTRY: &str = "undone";
/// These change no file, but by a redirection or an option that the host's shell analysis reports.
const HARMLESS: &str = "ls cat head tail wc grep egrep rg cut tr nl diff cmp stat du df jq echo \
                        printf pwd cd true false test [ which type date sleep basename dirname realpath ps uname whoami";
const HARMLESS_GIT: &str = "status log diff show blame grep ls-files rev-parse branch";

/// The turns that `/redo` can bring back, newest undo last. It follows the session's branch.
#[derive(Default, Deserialize, Serialize)]
struct Undone {
    version: u32,
    turns: Vec<Step>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
struct Step {
    id: String,
    prompt: String,
    /// Where the conversation was, if it was moved too.
    left: Option<String>,
    /// Whether some of its files were left.
    is_partial: bool,
    /// The turn that was next in line. If another is, work has gone on since.
    next: Option<String>,
}

impl Undone {
    fn load() -> Result<Self> {
        Ok(session::last_saved(ENTRY)?.unwrap_or_default())
    }

    fn save(self) -> Result {
        session::save(ENTRY, &Self { version: 1, ..self })
    }
}

fn init() -> Result {
    let megabytes = runtime::flag("checkpoint-megabytes").and_then(|text| text.trim().parse::<u32>().ok());
    let megabytes =
        megabytes.filter(|size| *size > 0).context("--checkpoint-megabytes needs a whole number, from 1")?;
    let with_git = HARMLESS_GIT.split(' ').map(|verb| format!("git {verb}"));
    let harmless = HARMLESS.split(' ').map(Into::into).chain(with_git).collect();
    checkpoints::keep(&Options { harmless, max_bytes: u64::from(megabytes) << 20 })?;

    commands::add("undo", "Take back the last turn's changes to files", async |typed| undo(begin(&typed)?).await)?;
    commands::add("redo", "Bring back what /undo took", async |typed| redo(begin(&typed)?).await)?;
    for command in ["/undo", "/redo"] {
        commands::complete_from(command, || {
            vec![
                Suggestion::new("files", "The files alone, without asking"),
                Suggestion::new("all", "The conversation too"),
            ]
        })?;
    }
    Ok(())
}

/// How far the user has asked to go, if files may be changed now.
fn begin(typed: &str) -> Result<Option<Extent>> {
    if !session::is_idle() {
        bail!("the agent is still working. Wait for it, or stop it first");
    }
    Extent::parse(typed)
}

fn next_in_line() -> Result<Option<String>> {
    Ok(checkpoints::turns()?.into_iter().find(|turn| !turn.is_undone).map(|turn| turn.id))
}

fn leaves_any(files: &[File]) -> bool {
    files.iter().any(|file| file.effect == Effect::Leave)
}

/// Finishes the last undo, if it left files that can now be restored. Gives whether there were any.
async fn retry(extent: Option<Extent>) -> Result<bool> {
    let (mut undone, next, direction) = (Undone::load()?, next_in_line()?, Direction::Undo);
    let Some(step) = undone.turns.last_mut().filter(|step| step.is_partial && step.next == next) else {
        return Ok(false);
    };
    let files = checkpoints::preview(&step.id, direction).await.unwrap_or_default();
    if files.iter().all(|file| file.effect == Effect::Leave) {
        return Ok(false);
    }
    let preview = Preview { direction, prompt: &step.prompt, files, can_move: false, later_prompts: 0 };
    if preview.settle(extent).await?.is_some() {
        let files = checkpoints::restore(&step.id, direction).await?;
        step.is_partial = leaves_any(&files);
        conclude(direction, &files, None).await?;
        undone.save()?;
    }
    Ok(true)
}

async fn undo(extent: Option<Extent>) -> Result {
    if retry(extent).await? {
        return Ok(());
    }
    for turn in checkpoints::turns()?.into_iter().filter(|turn| !turn.is_undone) {
        let files = checkpoints::preview(&turn.id, Direction::Undo).await?;
        if files.is_empty() {
            continue;
        }
        let (direction, later_prompts) = (Direction::Undo, turn.later_prompts);
        let preview = Preview { direction, prompt: &turn.prompt, files, can_move: true, later_prompts };
        let Some(extent) = preview.settle(extent).await? else { return Ok(()) };

        let (mut undone, position) = (Undone::load()?, session::position());
        let files = checkpoints::restore(&turn.id, direction).await?;
        let has_moved = conclude(direction, &files, (extent == Extent::All).then_some(&*turn.entry)).await?;
        let (left, is_partial) = (position.filter(|_| has_moved), leaves_any(&files));
        undone.turns.push(Step { id: turn.id, prompt: turn.prompt, left, is_partial, next: next_in_line()? });
        return undone.save();
    }
    ui::info("There is nothing to undo.");
    Ok(())
}

async fn redo(extent: Option<Extent>) -> Result {
    let mut undone = Undone::load()?;
    // After /tree, a turn that was undone on another branch is on this one.
    let on_branch = checkpoints::turns()?.into_iter().take_while(|turn| turn.is_undone).last();
    let on_branch = on_branch.map(|turn| Step { id: turn.id, prompt: turn.prompt, ..Step::default() });
    let Some(step) = undone.turns.pop().or(on_branch) else {
        ui::info("There is nothing to redo.");
        return Ok(());
    };
    let direction = Direction::Redo;
    let files = match checkpoints::preview(&step.id, direction).await {
        Ok(files) => files,
        Err(error) => {
            undone.save()?;
            bail!("that turn cannot be redone: {error}");
        }
    };
    let preview = Preview { direction, prompt: &step.prompt, files, can_move: step.left.is_some(), later_prompts: 0 };
    let Some(extent) = preview.settle(extent).await? else { return Ok(()) };
    let files = checkpoints::restore(&step.id, direction).await?;
    conclude(direction, &files, step.left.as_deref().filter(|_| extent == Extent::All)).await?;
    undone.save()
}

/// Moves the conversation to `entry`, if there is one, and tells the user and the model. Gives whether it moved.
async fn conclude(direction: Direction, files: &[File], entry: Option<&str>) -> Result<bool> {
    let has_moved = match entry {
        Some(entry) => {
            let moved = steer::move_to(entry).await;
            moved.map_err(|error| ui::warning(format!("The conversation stays where it is: {error}"))).is_ok()
        }
        None => false,
    };
    let (left, changed): (Vec<_>, Vec<_>) = files.iter().cloned().partition(|file| file.effect == Effect::Leave);
    let verb = if direction == Direction::Undo { "Undid" } else { "Redid" };
    ui::info(format!("{verb} the changes to {}.", readouts::plural(changed.len(), "file")));
    if !left.is_empty() {
        ui::warning(preview::listing(&left));
    }
    // Otherwise the model would go on from files that are not as it remembers them.
    let (surprises, what) = match (has_moved, direction) {
        (true, _) => (left, "The user has moved the conversation, but these files could not be made to match it"),
        (false, Direction::Undo) => (changed, "The user has undone a turn's changes to these files"),
        (false, Direction::Redo) => (changed, "The user has brought back a turn's changes to these files"),
    };
    if !surprises.is_empty() {
        let text = format!("{what}. Read them again before you rely on them.\n{}", preview::listing(&surprises));
        Message::new("checkpoint", text).hidden().send(Delivery::Quiet)?;
    }
    Ok(has_moved)
}
