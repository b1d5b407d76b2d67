//! The `checkpoints` interface.

use std::sync::{Arc, Weak};

use pihost_checkpoint::{self as checkpoint, FileReport, Recorder};

use super::{Result, State, failed, invalid};
use crate::bindings::wit::checkpoints::{Direction, Effect, File, Host, Options, Turn};
use crate::plugin::{Handle, TaskKind};

const MAX_HARMLESS: usize = 1000;
const MIN_STORE_BYTES: u64 = 1 << 20;

type Play = fn(&Recorder, &str, checkpoint::Direction) -> anyhow::Result<Vec<FileReport>>;

impl State {
    fn recorder(&mut self) -> Result<Arc<Recorder>> {
        self.require(self.plugin.capabilities().checkpoints, "use checkpoints", "checkpoints")?;
        Weak::upgrade(&self.recorder).ok_or_else(|| invalid("call `keep` first"))
    }

    fn play(&mut self, turn: String, direction: Direction, play: Play) -> Result<Handle> {
        let (recorder, places) = (self.recorder()?, self.agent.workspace.dirs.places.clone());
        self.spend("previews and restores", 0)?;
        let direction =
            if direction == Direction::Undo { checkpoint::Direction::Undo } else { checkpoint::Direction::Redo };
        let file = move |FileReport { path, effect, why, added, removed, diff }| {
            let effect = match effect {
                checkpoint::Effect::Restore => Effect::Restore,
                checkpoint::Effect::Merge => Effect::Merge,
                checkpoint::Effect::Create => Effect::Create,
                checkpoint::Effect::Remove => Effect::Remove,
                checkpoint::Effect::Leave => Effect::Leave,
            };
            File { path: places.short(&path), effect, why, added, removed, diff }
        };
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            let played = tokio::task::spawn_blocking(move || play(&recorder, &turn, direction)).await;
            let reports = played.map_err(Into::into).flatten().map_err(failed);
            outbox.finish(reports.map(|reports| reports.into_iter().map(file).collect::<Vec<_>>()));
        }))
    }
}

impl Host for State {
    fn keep(&mut self, Options { harmless, max_bytes }: Options) -> Result<()> {
        self.require(self.plugin.capabilities().checkpoints, "keep checkpoints", "checkpoints")?;
        if harmless.len() > MAX_HARMLESS || max_bytes < MIN_STORE_BYTES {
            return Err(invalid(format!("give up to {MAX_HARMLESS} harmless commands, and at least 1 MiB")));
        }
        let recorder = self.agent.start_recording(harmless, max_bytes).map_err(invalid)?;
        self.recorder = Arc::downgrade(&recorder);
        self.hold(self.plugin.new_handle(), recorder);
        Ok(())
    }

    fn turns(&mut self) -> Result<Vec<Turn>> {
        let recorder = self.recorder()?;
        let turn = |pihost_agent::Turn { id, entry, prompt, later_prompts, is_undone }| Turn {
            id,
            entry,
            prompt,
            later_prompts,
            is_undone,
        };
        Ok(self.agent.recorded_turns(&recorder.store).into_iter().map(turn).collect())
    }

    fn preview(&mut self, turn: String, direction: Direction) -> Result<Handle> {
        self.play(turn, direction, Recorder::preview)
    }

    fn restore(&mut self, turn: String, direction: Direction) -> Result<Handle> {
        if !self.agent.is_idle() || self.agent.family.running() > 0 {
            return Err(invalid("an agent is still working. Wait for it, or stop it first"));
        }
        self.play(turn, direction, Recorder::restore)
    }

    fn take_files(&mut self, handle: Handle) -> Option<Result<Vec<File>>> {
        self.take(handle)
    }
}
