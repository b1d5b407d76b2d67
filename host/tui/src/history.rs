//! The prompts that Up brings back: this project's, from every run that saved its session.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use pihost_agent::Agent;
use pihost_model::{Message, text_of};
use pihost_workspace::private_folder;
use serde::{Deserialize, Serialize};

use crate::bindings::Way;

/// Past this size, the older half of the file goes.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// A longer prompt is kept only for this run.
const MAX_SAVED_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Line {
    project: String,
    text: String,
}

#[derive(Default)]
pub struct History {
    /// Oldest first. Until the first recall, only this run's.
    entries: Vec<String>,
    is_loaded: bool,
    /// The entry that the editor shows, and the draft that it took the place of.
    pub recalled: Option<(usize, String)>,
}

fn file(agent: &Agent) -> PathBuf {
    agent.workspace.dirs.own().join("history.jsonl")
}

fn project(agent: &Agent) -> String {
    agent.workspace.dirs.places.cwd.to_string_lossy().into()
}

fn append(path: &Path, line: &Line) -> io::Result<()> {
    private_folder(path.parent().unwrap_or(path))?;
    let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
    file.write_all(format!("{}\n", serde_json::json!(line)).as_bytes())?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        let bytes = fs::read(path)?;
        let newer = bytes[bytes.len() / 2..].splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
        pihost_workspace::write_in_place(path, newer)?;
    }
    Ok(())
}

impl History {
    pub fn add(&mut self, text: &str, agent: &Agent) {
        self.recalled = None;
        if self.entries.last().is_some_and(|last| last == text) {
            return;
        }
        self.entries.push(text.into());
        if agent.shelf.is_some() && text.len() <= MAX_SAVED_BYTES {
            // The session has the prompt too, and reports a disk that is full.
            let _ = append(&file(agent), &Line { project: project(agent), text: text.into() });
        }
    }

    /// The saved prompts, then the session's, then this run's. Of two that are the same, the later stays.
    fn load(&mut self, agent: &Agent) {
        let (bytes, project) = (fs::read(file(agent)).unwrap_or_default(), project(agent));
        let lines = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok());
        let mut all: Vec<_> = lines.filter(|line| line.project == project).map(|line| line.text).collect();
        let session = agent.session();
        let prompts = session.context().iter().filter(|message| matches!(***message, Message::User(_)));
        let mut seen: HashSet<_> = all.iter().cloned().collect();
        // An expanded skill is long, and was typed as its name.
        all.extend(
            prompts
                .map(|message| text_of(message.content()))
                .filter(|text| !text.starts_with("<skill ") && !seen.contains(text)),
        );
        all.append(&mut self.entries);
        seen.clear();
        self.entries = all.into_iter().rev().filter(|text| seen.insert(text.clone())).collect();
        self.entries.reverse();
    }

    /// The text to show after a step back or forward, if there is any that way. `draft` is what is shown now.
    pub fn step(&mut self, way: Way, draft: &str, agent: &Agent) -> Option<String> {
        if !std::mem::replace(&mut self.is_loaded, true) {
            self.load(agent);
        }
        let (at, draft) = self.recalled.clone().unwrap_or_else(|| (self.entries.len(), draft.into()));
        let to = at.checked_add_signed(if way == Way::Back { -1 } else { 1 }).filter(|to| *to <= self.entries.len())?;
        self.recalled = (to < self.entries.len()).then(|| (to, draft.clone()));
        Some(self.entries.get(to).cloned().unwrap_or(draft))
    }
}
