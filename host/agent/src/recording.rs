//! Tells the checkpoint recorder, if a plugin has asked for one, about each call and its turn.

use std::sync::{Arc, Weak};

use anyhow::{Result, ensure};
use pihost_checkpoint::{Reach, Recorder, Store};
use pihost_model::{Message, text_of};
use pihost_session::Entry;
use pihost_workspace::real_path;
use serde_json::Value;

use crate::agent::Agent;
use crate::event::Level;
use crate::text::head;
use crate::tool::{Concurrency, ToolEntry};
use crate::tools;

#[derive(Default)]
pub(crate) struct Recording {
    recorder: Weak<Recorder>,
    has_warned: bool,
}

/// `wit/checkpoints.wit` describes each field.
pub struct Turn {
    pub id: String,
    pub entry: String,
    pub prompt: String,
    pub later_prompts: u32,
    pub is_undone: bool,
}

/// The id of the turn that a prompt starts. It is the same in a fork, which keeps each entry's id and time.
fn turn_of(entry: &Entry) -> Option<(String, &Message)> {
    let message = &**entry.message()?;
    let Message::User(prompt) = message else { return None };
    Some((format!("{}-{}", prompt.timestamp, entry.id), message))
}

impl Agent {
    /// Calls are recorded for as long as the recorder is kept.
    pub fn start_recording(&self, harmless: Vec<String>, max_bytes: u64) -> Result<Arc<Recorder>> {
        let (mut recording, dirs) = (self.recording.lock(), &self.workspace.dirs);
        ensure!(recording.recorder.strong_count() == 0, "checkpoints are being kept already");
        // Any of these may lie in the repository, and pihost writes them while calls run.
        let mut own = vec![dirs.agent.clone(), dirs.own(), dirs.agent.join("sessions"), dirs.cache.clone()];
        own.extend(self.shelf.as_ref().map(|shelf| real_path(shelf.folder())));
        let (store, confinement) = (Store::new(dirs.own().join("checkpoints"), max_bytes), &self.workspace.confinement);
        let recorder = Arc::new(Recorder::new(store, &dirs.places, confinement.clone(), own, harmless));
        recording.recorder = Arc::downgrade(&recorder);
        Ok(recorder)
    }

    pub fn recorded_turns(&self, store: &Store) -> Vec<Turn> {
        let session = self.session();
        let prompts = session.branch().rev().filter_map(|entry| Some((entry, turn_of(entry)?))).zip(0..);
        let recorded = prompts.filter(|((_, (id, _)), _)| store.has(id));
        recorded
            .map(|((entry, (id, message)), later_prompts)| Turn {
                entry: entry.id.clone(),
                prompt: head(&text_of(message.content()), 200).into(),
                later_prompts,
                is_undone: store.is_undone(&id),
                id,
            })
            .collect()
    }

    fn recorder(&self) -> Option<Arc<Recorder>> {
        self.recording.lock().recorder.upgrade()
    }

    /// `None` if the call can change nothing, or nobody is recording.
    pub(crate) async fn record_before(self: &Arc<Self>, tool: &ToolEntry, arguments: &Value) -> Option<Reach> {
        let recorder = self.recorder().filter(|_| !self.workspace.is_read_only)?;
        let is_opaque = tool.owner.as_ref().is_some_and(|owner| self.hooks().can_change_files(owner));
        if !is_opaque && (tool.owner.is_some() || tool.concurrency == Concurrency::Reader) {
            return None;
        }
        let turn = self.main().session().branch().rev().find_map(turn_of)?.0;
        let (agent, name, arguments) = (self.clone(), tool.spec.name.clone(), arguments.clone());
        let recording = tokio::task::spawn_blocking(move || {
            let workspace = &agent.workspace;
            let mut reach = recorder.reach(&tools::effects(&name, &arguments, workspace), is_opaque)?;
            // The first command has the project searched for files to mask, which can go on at the same time.
            let is_first_command = reach.is_open && name == "bash" && workspace.confinement.has_yet_to_search();
            let recorded = std::thread::scope(|scope| {
                if is_first_command {
                    let _ = std::thread::Builder::new().spawn_scoped(scope, || workspace.confinement.cell(&[], &[]));
                }
                recorder.before(&turn, &mut reach)
            });
            agent.warn_of_gap(recorded);
            Some(reach)
        });
        recording.await.ok().flatten()
    }

    pub(crate) async fn record_after(&self, reach: Option<Reach>) {
        if let Some((reach, recorder)) = reach.zip(self.recorder()) {
            self.record_in_background(move || recorder.after(reach)).await;
        }
    }

    /// At the end of a run.
    pub(crate) async fn settle_recording(&self) {
        if let Some(recorder) = self.recorder().filter(|recorder| recorder.is_behind()) {
            self.record_in_background(move || recorder.settle()).await;
        }
    }

    async fn record_in_background(&self, work: impl FnOnce() -> Result<()> + Send + 'static) {
        self.warn_of_gap(tokio::task::spawn_blocking(work).await.map_err(Into::into).flatten());
    }

    /// The work goes on without its checkpoint.
    fn warn_of_gap(&self, recorded: Result<()>) {
        if let Err(error) = recorded
            && !std::mem::replace(&mut self.recording.lock().has_warned, true)
        {
            self.notify(Level::Warning, format!("Some changes to files cannot be undone: {error:#}"));
        }
    }
}
