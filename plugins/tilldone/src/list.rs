//! The list, and what the model can do to it.

use std::fmt;

use pihost_sdk::{Context, Result, bail};
use serde::{Deserialize, Serialize};

const MAX_TASKS: usize = 200;
const MAX_TEXT_CHARS: usize = 300;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    NewList,
    Add,
    Toggle,
    Update,
    Remove,
    List,
    Clear,
}

#[derive(Deserialize)]
pub struct Request {
    pub action: Action,
    text: Option<String>,
    texts: Option<Vec<String>>,
    description: Option<String>,
    id: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Idle,
    InProgress,
    Done,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Task {
    pub id: u32,
    pub text: String,
    pub status: Status,
}

/// Its JSON is the format of a result's details.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct List {
    pub tasks: Vec<Task>,
    next_id: u32,
    #[serde(rename = "listTitle")]
    pub title: Option<String>,
    #[serde(rename = "listDescription")]
    pub description: Option<String>,
}

impl List {
    /// Gives what the model is told. After an error the list may be half changed, so use a copy.
    pub fn apply(&mut self, request: &Request) -> Result<String> {
        let text = || tidy(request.text.as_deref().unwrap_or_default());
        Ok(match request.action {
            Action::NewList => {
                let description = request.description.as_deref().filter(|text| !text.trim().is_empty());
                let (title, description) = (text()?, description.map(tidy).transpose()?);
                *self = Self { tasks: Vec::new(), next_id: 1, title: Some(title.clone()), description };
                format!("New list: {title}")
            }
            Action::Add => match request.texts.as_deref() {
                Some(texts @ [_, ..]) => self.add(texts.iter().map(|text| tidy(text)).collect::<Result<_>>()?)?,
                _ => self.add(vec![text()?])?,
            },
            Action::Toggle => self.toggle(self.position(request.id)?)?,
            Action::Update => {
                let at = self.position(request.id)?;
                self.tasks[at].text = text()?;
                format!("Reworded {}", self.tasks[at].label())
            }
            Action::Remove => format!("Removed {}", self.tasks.remove(self.position(request.id)?).label()),
            Action::List => self.to_string(),
            Action::Clear => {
                *self = Self::default();
                "Cleared the list.".into()
            }
        })
    }

    fn add(&mut self, texts: Vec<String>) -> Result<String> {
        if self.tasks.len() + texts.len() > MAX_TASKS {
            bail!("A list holds {MAX_TASKS} tasks at most.");
        }
        let mut added = Vec::new();
        for text in texts {
            let task = Task { id: self.next_id.max(1), text, status: Status::Idle };
            self.next_id = task.id + 1;
            added.push(format!("Added {}", task.label()));
            self.tasks.push(task);
        }
        Ok(added.join("\n"))
    }

    fn toggle(&mut self, at: usize) -> Result<String> {
        let label = self.tasks[at].label();
        match self.tasks[at].status {
            Status::Idle => {
                let mut said = format!("Started {label}");
                for paused in self.tasks.iter_mut().filter(|task| task.status == Status::InProgress) {
                    paused.status = Status::Idle;
                    said += &format!("\nPaused {}", paused.label());
                }
                self.tasks[at].status = Status::InProgress;
                Ok(said)
            }
            Status::InProgress => {
                self.tasks[at].status = Status::Done;
                Ok(format!("Finished {label}"))
            }
            Status::Done => bail!("#{} is already done. If it needs more work, add a task.", self.tasks[at].id),
        }
    }

    fn position(&self, id: Option<u32>) -> Result<usize> {
        let id = id.context("This action needs `id`.")?;
        self.tasks.iter().position(|task| task.id == id).context(format_args!("There is no task #{id}.\n{self}"))
    }

    pub fn with(&self, status: Status) -> impl DoubleEndedIterator<Item = &Task> {
        self.tasks.iter().filter(move |task| task.status == status)
    }

    fn open(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| task.status != Status::Done)
    }

    pub fn is_blank(&self) -> bool {
        self.tasks.is_empty() && self.title.is_none()
    }

    pub fn name(&self) -> &str {
        self.title.as_deref().unwrap_or("Tasks")
    }

    /// What the request would throw away.
    pub fn loss(&self, request: &Request) -> Option<String> {
        let drops_tasks = matches!(request.action, Action::NewList | Action::Clear) && !self.tasks.is_empty();
        drops_tasks.then(|| format!("{}: {} of {} not done.", self.name(), self.open().count(), self.tasks.len()))
    }

    /// Why no other tool may run, and the step that would change that.
    pub fn obstacle(&self) -> Option<String> {
        let step = match self.open().next() {
            _ if self.with(Status::InProgress).next().is_some() => return None,
            Some(next) => format!("No task is in progress. Start one with tilldone toggle, such as {}", next.label()),
            None if self.tasks.is_empty() => {
                "There are no tasks. Plan the work with tilldone add, then toggle one".into()
            }
            None => "Every task is done. Add the next with tilldone add, then toggle it".into(),
        };
        Some(format!("{step}. Then make this call again."))
    }

    pub fn reminder(&self) -> Option<String> {
        let open: String = self.open().map(|task| format!("\n{task}")).collect();
        let advice =
            "These tasks are still open. Finish them, remove those that are not needed, or say what stops you.";
        (!open.is_empty()).then(|| format!("{advice}{open}"))
    }
}

fn tidy(text: &str) -> Result<String> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match text.chars().count() {
        0 => bail!("This action needs `text`, and no text may be empty."),
        1..=MAX_TEXT_CHARS => Ok(text),
        _ => bail!("Keep each text within {MAX_TEXT_CHARS} characters."),
    }
}

impl Status {
    /// Its mark, its name and its colour.
    pub fn looks(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Idle => ("○", "idle", "dim"),
            Self::InProgress => ("●", "inprogress", "accent"),
            Self::Done => ("✓", "done", "success"),
        }
    }
}

impl Task {
    fn label(&self) -> String {
        format!("#{}: {}", self.id, self.text)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mark, status, _) = self.status.looks();
        write!(formatter, "[{mark}] #{} ({status}): {}", self.id, self.text)
    }
}

impl fmt::Display for List {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_blank() {
            return formatter.write_str("There are no tasks.");
        }
        formatter.write_str(self.name())?;
        self.tasks.iter().try_for_each(|task| write!(formatter, "\n{task}"))
    }
}
