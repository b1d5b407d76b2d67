//! The record of a run, which only its lead writes.

use std::collections::BTreeMap;

use pihost_sdk::{Context, Result, bail, detached, files, runtime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::git::Git;

pub const VERSION: u32 = 1;
pub const WORKTREES: &str = ".worktrees";
pub const KEPT: &str = ".pi/team-lead";
const ID_PREFIX: &str = "team-";
const ENDING: &str = ".run";

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    #[default]
    Active,
    Killed,
    /// Its branch has been pushed.
    Finalized,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Run {
    pub id: String,
    pub task: String,
    pub guidance: String,
    pub stage: Stage,
    pub started: u64,
    /// The branch that the user was on.
    pub base: Option<String>,
    pub base_commit: String,
    /// The project's folder within its repository: empty, or ending in a slash.
    pub prefix: String,
    /// In US dollars, for the members and the lead together.
    pub limit: f64,
    /// By how much the user may raise the limit at a time.
    pub allowance: f64,
    pub lead_cost: f64,
    /// From `--model`, by role.
    pub models: BTreeMap<String, String>,
    pub seats: Vec<Seat>,
    /// The last commit that was pushed.
    pub pushed: Option<String>,
    pub pull_request: Option<String>,
}

/// A place in the team. One process after another may fill it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Seat {
    pub name: String,
    pub role: String,
    pub model_flags: Vec<String>,
    pub generation: u32,
    /// Its own part of the run's task.
    pub task: Option<String>,
    /// The first message of this generation.
    pub assignment: Option<Message>,
    /// The latest of the others, oldest first.
    pub messages: Vec<Message>,
    pub is_stopped: bool,
    /// How many of its packets the lead's model has been given, and how many the user has been shown.
    pub told: usize,
    pub seen: usize,
    /// The last generation of whose death the lead's model has been told.
    pub mourned: u32,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Message {
    /// Empty once the generation that it was for has gone.
    pub id: String,
    pub text: String,
}

#[derive(Deserialize, Serialize)]
struct Stored<T> {
    version: u32,
    content: T,
}

pub fn read_note<T: DeserializeOwned>(name: &str) -> Result<Option<T>> {
    let Some(text) = detached::read_note(name)? else { return Ok(None) };
    match serde_json::from_str::<Stored<T>>(&text) {
        Ok(Stored { version: VERSION, content }) => Ok(Some(content)),
        Ok(Stored { version, .. }) => bail!("the record {name} has version {version}, which is from a later pihost"),
        Err(error) => bail!("the record {name} is damaged, or from a later pihost: {error}"),
    }
}

pub fn write_note(name: &str, content: &impl Serialize) -> Result {
    detached::write_note(name, &serde_json::to_string(&Stored { version: VERSION, content })?)
}

/// It is ASCII, so that it serves as a branch, a folder and a pool anywhere.
pub fn new_id(task: &str) -> String {
    let ascii = task.replace(|letter: char| !letter.is_ascii(), " ");
    let slug = Some(naming::slug(&ascii, 28)).filter(|slug| !slug.is_empty()).unwrap_or("run".into());
    format!("{ID_PREFIX}{slug}-{}-{:04x}", naming::Stamp::now().compact(), runtime::random() as u16)
}

impl Run {
    pub fn load(id: &str) -> Result<Self> {
        read_note(&format!("{id}{ENDING}"))?.context(format_args!("there is no run {id} in this project"))
    }

    pub fn save(&self) -> Result {
        write_note(&format!("{}{ENDING}", self.id), self)
    }

    pub fn ids() -> Result<Vec<String>> {
        Ok(detached::notes()?.iter().filter_map(|name| name.strip_suffix(ENDING)).map(Into::into).collect())
    }

    /// Newest first. One that cannot be read is named, and hides no other.
    pub fn all() -> Result<Vec<Self>> {
        let load = |id: &String| Self::load(id).inspect_err(|error| pihost_sdk::ui::warning(&error.message)).ok();
        let mut runs: Vec<_> = Self::ids()?.iter().filter_map(load).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.started));
        Ok(runs)
    }

    /// The run whose id holds `part`. With none, the newest that is active, or else the newest.
    pub fn find(part: &str) -> Result<Self> {
        let mut runs = Self::all()?;
        runs.retain(|run| run.id.contains(&part.to_lowercase()));
        match runs.len() {
            0 if part.is_empty() => bail!("this project has no saved run. Start one with /team on TASK"),
            0 => bail!("no run has {part:?} in its id. /team list shows them"),
            2.. if !part.is_empty() => {
                let ids: Vec<_> = runs.iter().map(|run| run.id.as_str()).collect();
                bail!("several runs have {part:?} in their ids: {}", ids.join(", "))
            }
            _ => Ok(runs.swap_remove(runs.iter().position(|run| run.stage == Stage::Active).unwrap_or(0))),
        }
    }

    pub fn end(&mut self, stage: Stage) {
        self.stage = if self.stage == Stage::Finalized { Stage::Finalized } else { stage };
        self.seats.iter_mut().for_each(|seat| seat.is_stopped = true);
    }

    /// Removes its record, and its members'.
    pub fn forget(&self) -> Result {
        let own = |name: &&String| name.strip_prefix(&self.id).is_some_and(|rest| rest.starts_with('.'));
        detached::notes()?.iter().filter(own).try_for_each(|name| detached::remove_note(name))
    }

    pub fn branch(&self) -> String {
        format!("team/{}", self.id.strip_prefix(ID_PREFIX).unwrap_or(&self.id))
    }

    /// From the project's folder.
    pub fn worktree(&self) -> String {
        format!("{WORKTREES}/{}", self.id)
    }

    pub fn git(&self) -> Git {
        Git(self.worktree())
    }

    /// Where its members work.
    pub fn folder(&self) -> String {
        format!("{}/{}", self.worktree(), self.prefix).trim_end_matches('/').into()
    }

    /// Holds what is to outlast the worktree.
    pub fn kept_folder(&self) -> String {
        format!("{KEPT}/runs/{}", self.id)
    }

    /// Saves a file of the run's where `tidy` leaves it, and gives its path.
    pub fn keep_file(&self, name: &str, bytes: &[u8]) -> Result<String> {
        let path = format!("{}/{name}", self.kept_folder());
        files::write(&format!("{KEPT}/.gitignore"), "/*\n")?;
        files::write(&path, bytes).map(|()| path)
    }

    /// The host's name for whichever process fills a seat.
    pub fn agent_id(&self, name: &str) -> String {
        format!("{}.{name}", self.id)
    }

    /// The seat with this name, or the only one in use with this role.
    pub fn seat(&self, name: &str) -> Result<&Seat> {
        let name = name.to_lowercase();
        let of_role: Vec<_> = self.seats.iter().filter(|seat| seat.role == name && !seat.is_stopped).collect();
        let found = self
            .seats
            .iter()
            .find(|seat| seat.name == name)
            .or(of_role.first().copied().filter(|_| of_role.len() == 1));
        let names: Vec<_> = self.seats.iter().map(|seat| seat.name.as_str()).collect();
        let names = if names.is_empty() { "nobody".into() } else { names.join(", ") };
        found.context(format_args!("\"{name}\" does not name one member. The team has {names}"))
    }

    pub fn seat_mut(&mut self, name: &str) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|seat| seat.name == name)
    }
}

impl Seat {
    pub fn all_messages(&self) -> impl Iterator<Item = &Message> {
        self.assignment.iter().chain(&self.messages)
    }
}
