//! An agent file: a persona's name, prompt, tools and model.

use pihost_sdk::Result;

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
    /// Where it is from, such as `~/.claude`.
    pub source: String,
}

impl Agent {
    /// `stem` stands in for a missing `name`.
    pub fn parse(text: &str, stem: &str, source: &str) -> Result<Self> {
        let document = Document::parse(text)?;
        Ok(Self {
            name: document.text("name").unwrap_or(stem.into()),
            description: document.text("description").unwrap_or_default(),
            tools: ToolLimit::read(&document)?,
            model: document.text("model"),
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

    /// Case does not count, and a title is as good as a name.
    pub fn is_named(&self, name: &str) -> bool {
        let plain = |name: &str| name.replace('-', " ").to_lowercase();
        plain(&self.name) == plain(name)
    }

    /// "Red Team" for `red-team`.
    pub fn title(&self) -> String {
        let capitalise = |word: &str| {
            let mut letters = word.chars();
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
        };
        self.name.split(['-', ' ']).map(capitalise).collect::<Vec<_>>().join(" ")
    }
}
