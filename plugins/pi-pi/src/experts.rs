//! Who the experts are, and what they and the main agent are told.

use agent_files::is_same_name;
use delegation::text::fill;
use delegation::{Agent, READING_TOOLS, Roster, Scope, Unlisted};
use pihost_sdk::agents::Brief;
use pihost_sdk::{Context, Result, runtime, tools};

macro_rules! bundled {
    ($name:expr) => {
        include_str!(concat!("../../../agents/pi-pi/", $name, ".md"))
    };
}

const EXPERTS: [&str; 9] = [
    bundled!("ext-expert"),
    bundled!("tui-expert"),
    bundled!("theme-expert"),
    bundled!("skill-expert"),
    bundled!("prompt-expert"),
    bundled!("agent-expert"),
    bundled!("config-expert"),
    bundled!("keybinding-expert"),
    bundled!("cli-expert"),
];
const ORCHESTRATOR: &str = "pi-orchestrator";

/// The project's and the user's `agents/pi-pi` folders, over the bundled one.
pub struct Experts(Roster);

impl Experts {
    pub fn load() -> Result<Self> {
        Roster::load_from("agents/pi-pi", &EXPERTS, Scope::Both, Unlisted::ReadingTools).map(Self)
    }

    /// Warns the user of the files that were left out.
    pub fn reported(self) -> Self {
        Self(self.0.reported())
    }

    pub fn all(&self) -> impl Iterator<Item = &Agent> {
        self.0.all().iter().filter(|agent| !agent.is_named(ORCHESTRATOR))
    }

    fn names(&self) -> String {
        self.all().map(|expert| expert.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// What is added to the main agent's system prompt.
    pub fn instructions(&self) -> Result<String> {
        let bundled = Agent::parse(bundled!("pi-orchestrator"), ORCHESTRATOR, "bundled")?;
        let written = self.0.find(ORCHESTRATOR).ok().filter(|agent| !agent.prompt.trim().is_empty());
        let catalog: Vec<_> = self.all().map(|expert| format!("- {}: {}", expert.name, expert.description)).collect();
        let values = [
            ("{{EXPERT_COUNT}}", &*catalog.len().to_string()),
            ("{{EXPERT_NAMES}}", &self.names()),
            ("{{EXPERT_CATALOG}}", &catalog.join("\n")),
            ("{{MANUAL}}", &runtime::manual()?),
        ];
        Ok(fill(&written.unwrap_or(&bundled).prompt, &values))
    }

    /// A child that can only read, whatever tools its file lists.
    pub fn brief(&self, name: &str, question: &str) -> Result<Brief> {
        let expert = self.0.find(name).ok().filter(|_| !is_same_name(name, ORCHESTRATOR));
        let expert =
            expert.context(format_args!("there is no usable expert \"{name}\". Ask one of {}.", self.names()))?;
        let mut brief = delegation::brief(expert, question);
        let has_web = tools::all().iter().any(|tool| tool.name == "web_fetch");
        brief.tools.retain(|tool| READING_TOOLS.contains(&tool.as_str()) || (tool == "web_fetch" && has_web));
        let briefing = fill(include_str!("briefing.md"), &[("{{MANUAL}}", &runtime::manual()?)]);
        Ok(Brief { persona: format!("{}\n\n{briefing}", expert.prompt), read_only: true, ..brief })
    }
}
