//! The agents that can be named: the project's, the user's, signed plugins' and the bundled ones, in that order.

use agent_files::{Agent, Document, File, Folder, Scan, is_same_name};
use pihost_sdk::{Context, Result, bail, files};
use serde::Deserialize;

use crate::READING_TOOLS;

macro_rules! personas {
    ($($name:literal),+) => { &[$(include_str!(concat!("../../../agents/personas/", $name, ".md"))),+] };
}

const PERSONAS: &[&str] =
    personas!("scout", "planner", "worker", "builder", "reviewer", "librarian", "oracle", "documenter", "red-team");

/// What an agent gets if its file says nothing of tools.
#[derive(Clone, Copy, PartialEq)]
pub enum Unlisted {
    AllTools,
    ReadingTools,
}

/// Whose files count. The bundled agents always do.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    User,
    Project,
    #[default]
    Both,
}

pub struct Roster {
    agents: Vec<Agent>,
    /// The names of files that could not be read, and why. Another agent of that name would lack that file's limits.
    broken: Vec<(String, String)>,
    unlisted: Unlisted,
    scan: Scan,
}

impl Roster {
    /// The files under each `agents` folder, over the bundled personas.
    pub fn load(scope: Scope, unlisted: Unlisted) -> Result<Self> {
        Self::load_from("agents", PERSONAS, scope, unlisted)
    }

    /// The files under `subfolder` of each configuration folder, over the texts in `bundled`.
    pub fn load_from(subfolder: &str, bundled: &[&str], scope: Scope, unlisted: Unlisted) -> Result<Self> {
        let mut roster = Self { agents: Vec::new(), broken: Vec::new(), unlisted, scan: Scan::default() };
        if scope != Scope::User {
            roster.add_top_level(subfolder);
        }
        let roots = [Folder::project(".claude"), Folder::project(".pi"), Folder::agent_dir(), Folder::home(".claude")];
        let roots = [&roots[..], &Folder::bundles()].concat();
        for root in roots.iter().filter(|root| scope != if root.is_users() { Scope::Project } else { Scope::User }) {
            for file in roster.scan.files(root, subfolder, &["md"]) {
                roster.add_file(&file, files::read_text(&file.path), &root.label);
            }
        }
        for text in bundled {
            roster.add(roster.parse(text, "", "bundled")?);
        }
        Ok(roster)
    }

    /// A project's own `agents` folder may hold anything, so only files right in it that give a name count.
    fn add_top_level(&mut self, subfolder: &str) {
        let is_agent = |text: &String| text.trim_start().starts_with("---") && written_name(text).is_some();
        let read = |name: &str| files::read_text(&format!("{subfolder}/{name}")).ok().filter(is_agent);
        let entries = files::entries(subfolder).unwrap_or_default();
        if !entries.iter().any(|entry| entry.name.to_lowercase().ends_with(".md") && read(&entry.name).is_some()) {
            return;
        }
        for file in self.scan.files(&Folder::project("."), subfolder, &["md"]) {
            if let Some(text) = files::read_text(&file.path).ok().filter(|text| file.parts.len() == 1 && is_agent(text))
            {
                self.add_file(&file, Ok(text), subfolder);
            }
        }
    }

    fn add_file(&mut self, file: &File, text: Result<String>, source: &str) {
        let name = text.as_deref().ok().and_then(written_name).unwrap_or(file.stem()).to_owned();
        match text.and_then(|text| self.parse(&text, file.stem(), source)) {
            Ok(agent) => self.add(agent),
            Err(error) => {
                self.scan.skip(&file.path, &error);
                self.broken.push((name, format!("{}: {error}", file.path)));
            }
        }
    }

    fn parse(&self, text: &str, stem: &str, source: &str) -> Result<Agent> {
        let mut agent = Agent::parse(text, stem, source)?;
        let is_unlisted = agent.tools.only.is_none()
            && agent.tools.denied.is_empty()
            && Document::parse(text)?.field("tools").is_none();
        if is_unlisted && self.unlisted == Unlisted::ReadingTools {
            agent.tools.only = Some([&READING_TOOLS.map(String::from)[..], &agent.tools.servers].concat());
        }
        Ok(agent)
    }

    fn add(&mut self, agent: Agent) {
        if self.fault(&agent.name).is_none() && !self.agents.iter().any(|earlier| earlier.is_named(&agent.name)) {
            self.agents.push(agent);
        }
    }

    fn fault(&self, name: &str) -> Option<&str> {
        self.broken.iter().find(|(broken, _)| is_same_name(broken, name)).map(|(_, why)| why.as_str())
    }

    /// Warns the user of the files that were left out.
    pub fn reported(mut self) -> Self {
        std::mem::take(&mut self.scan).report();
        self
    }

    pub fn all(&self) -> &[Agent] {
        &self.agents
    }

    /// The error says why there is none, and lists those that there are.
    pub fn find(&self, name: &str) -> Result<&Agent> {
        let found = self.agents.iter().find(|agent| agent.is_named(name));
        if let (None, Some(why)) = (found, self.fault(name)) {
            bail!("the agent \"{name}\" cannot be used until its file is fixed. {why}");
        }
        found.context(format_args!("there is no agent \"{name}\". The agents are {}.", self.names()))
    }

    /// Those of `names` that cannot be found.
    pub fn missing<'a>(&self, names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
        names.filter(|name| self.find(name).is_err()).map(String::as_str).collect()
    }

    pub fn names(&self) -> String {
        self.agents.iter().map(|agent| agent.name.as_str()).collect::<Vec<_>>().join(", ")
    }
}

/// The name in the front matter. It is found without parsing, so that even a broken file has one.
fn written_name(text: &str) -> Option<&str> {
    let mut fences = 0;
    let front_matter = text.lines().take_while(|line| {
        fences += usize::from(line.trim() == "---");
        fences < 2
    });
    let mut fields = front_matter.filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(key, _)| key.trim_end().eq_ignore_ascii_case("name"))?;
    let name = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
    (!name.is_empty()).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bundled_personas_that_should_can_write() {
        let agents: Vec<_> = PERSONAS.iter().map(|text| Agent::parse(text, "", "bundled").unwrap()).collect();
        let writers = agents.iter().filter(|agent| agent.tools.allows("edit") || agent.tools.allows("write"));
        assert_eq!(writers.map(|agent| &agent.name).collect::<Vec<_>>(), ["worker", "builder", "documenter"]);
    }
}
