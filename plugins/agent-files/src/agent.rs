//! An agent file: a persona's name, prompt, tools and model.

use pihost_sdk::{Context, Result};

use crate::{Document, Folder, Scan, ToolLimit};

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub name: String,
    pub description: String,
    /// The file's body.
    pub prompt: String,
    pub tools: ToolLimit,
    /// As written, so it may be an alias such as `opus`.
    pub model: Option<String>,
    pub max_turns: Option<u32>,
    /// Where it is from, such as `~/.claude`.
    pub source: String,
}

impl Agent {
    /// `stem` stands in for a missing `name`.
    pub fn parse(text: &str, stem: &str, source: &str) -> Result<Self> {
        let document = Document::parse(text)?;
        let turns = document.text("maxTurns").map(|turns| turns.parse());
        Ok(Self {
            name: document.text("name").unwrap_or(stem.into()),
            description: document.text("description").unwrap_or_default(),
            tools: ToolLimit::read(&document)?,
            model: document.text("model"),
            max_turns: turns
                .transpose()
                .context(format_args!("`maxTurns` at line {}", document.line_of("maxTurns")))?,
            prompt: document.body,
            source: source.into(),
        })
    }

    /// The agents under `agents/` in each of `roots`. The first of a name wins.
    pub fn find_all(scan: &mut Scan, roots: &[Folder]) -> Vec<Self> {
        let mut agents = Vec::<Self>::new();
        for root in roots {
            for file in scan.files(root, "agents", &["md"]) {
                let agent = scan.load(&file, |text| Self::parse(text, file.stem(), &root.label));
                let is_new = |agent: &Self| agents.iter().all(|earlier| !earlier.is_named(&agent.name));
                agents.extend(agent.filter(is_new));
            }
        }
        agents
    }

    pub fn is_named(&self, name: &str) -> bool {
        is_same_name(&self.name, name)
    }

    pub fn title(&self) -> String {
        title(&self.name)
    }
}

/// Case does not count, and a title is as good as a name.
pub fn is_same_name(one: &str, other: &str) -> bool {
    let plain = |name: &str| name.trim().replace('-', " ").to_lowercase();
    plain(one) == plain(other)
}

/// "Red Team" for `red-team`.
pub fn title(name: &str) -> String {
    let capitalise = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    name.split(['-', ' ']).map(capitalise).collect::<Vec<_>>().join(" ")
}
