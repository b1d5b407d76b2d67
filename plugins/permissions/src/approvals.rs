//! What the user has approved in dialogs, for this session or for good.

use std::collections::BTreeMap;
use std::fmt;

use pihost_sdk::{Context, Result, files};
use serde::{Deserialize, Serialize};

/// Outside the project, so that a repository cannot bring approvals with it.
pub const FILE: &str = "~/.pi/permissions-remembered.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Approval {
    /// Writes to this file, given by its real path.
    File(String),
    ProjectWrites,
    /// Commands that start with these words.
    CommandsLike(Vec<String>),
    Command(Vec<String>),
    Tool(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Once,
    Session(Approval),
    Always(Approval),
}

pub struct Approvals {
    project: String,
    session: Vec<Approval>,
    always: Vec<Approval>,
}

type ByProject = BTreeMap<String, Vec<Approval>>;

impl Approvals {
    pub fn load(project: &str) -> Result<Self> {
        Ok(Self { project: project.into(), session: Vec::new(), always: read()?.remove(project).unwrap_or_default() })
    }

    pub fn any(&self, covers: impl Fn(&Approval) -> bool) -> bool {
        self.session.iter().chain(&self.always).any(covers)
    }

    pub fn record(&mut self, choice: Choice) -> Result {
        match choice {
            Choice::Once => {}
            Choice::Session(approval) => self.session.push(approval),
            Choice::Always(approval) => self.change_saved(|saved| saved.push(approval))?,
        }
        Ok(())
    }

    pub fn forget_session(&mut self) {
        self.session.clear();
    }

    pub fn forget_all(&mut self) -> Result {
        self.forget_session();
        self.change_saved(Vec::clear)
    }

    /// The file is read afresh, since another pihost may have added to it.
    fn change_saved(&mut self, change: impl FnOnce(&mut Vec<Approval>)) -> Result {
        let mut all = read()?;
        let own = all.entry(self.project.clone()).or_default();
        change(own);
        self.always = own.clone();
        all.retain(|_, approvals| !approvals.is_empty());
        files::write(FILE, serde_json::to_string_pretty(&all)? + "\n")
    }
}

fn read() -> Result<ByProject> {
    let text = files::read_text_if_exists(FILE)?.filter(|text| !text.trim().is_empty());
    text.map_or_else(|| Ok(ByProject::new()), |text| serde_json::from_str(&text).context(FILE))
}

impl fmt::Display for Approval {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => write!(formatter, "writes to {}", path.rsplit('/').next().unwrap_or_default()),
            Self::ProjectWrites => write!(formatter, "all writes in the project"),
            Self::CommandsLike(words) => write!(formatter, "`{} ...`", words.join(" ")),
            Self::Command(words) => write!(formatter, "`{}`", words.join(" ")),
            Self::Tool(name) => write!(formatter, "the {name} tool"),
        }
    }
}

impl fmt::Display for Approvals {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let list = |approvals: &[Approval]| match approvals {
            [] => "nothing".into(),
            _ => approvals.iter().map(Approval::to_string).collect::<Vec<_>>().join(", "),
        };
        write!(
            formatter,
            "Allowed for this session: {}\nAlways allowed here: {}",
            list(&self.session),
            list(&self.always)
        )
    }
}
