//! What the user has granted, and how they are asked.

use std::path::PathBuf;

use anyhow::{Result, bail};
use pihost_agent::screen::{Dialog, Form};
use pihost_agent::{Agent, Audience};
use pihost_config::{Dirs, read_json, update_json};
use serde_json::{Map, Value, json};

use crate::manifest::Capabilities;
use crate::package::Package;

const CHOICES: [&str; 3] = ["Do not load it", "Allow for this run", "Always allow this exact file"];

/// Stored grants. Each is bound to a component's digest, which also fixes what its manifest asks for.
pub struct Grants(PathBuf);

impl Grants {
    pub fn of(dirs: &Dirs) -> Self {
        Self(dirs.own().join("grants.json"))
    }

    /// Whether `package` may run without asking.
    pub fn allow(&self, package: &Package) -> Result<bool> {
        let is_stored = || {
            read_json::<Map<String, Value>>(&self.0)
                .map(|file| file.get("digests").is_some_and(|all| all[&package.digest].is_object()))
        };
        Ok(package.path.is_none() || Capabilities::default().covers(&package.manifest.capabilities) || is_stored()?)
    }

    pub fn store(&self, package: &Package) -> Result<()> {
        update_json(&self.0, |file| {
            pihost_model::merge_json(
                file,
                &json!({"version": 1, "digests": {&package.digest: {"name": package.name()}}}),
            );
        })
    }

    /// Asks the user. With nobody to ask it is an error.
    pub(crate) async fn ask(&self, package: &Package, agent: &Agent) -> Result<bool> {
        let (name, wants) = (package.name(), describe_capabilities(&package.manifest.capabilities));
        let question = format!("The plugin {name} ({}) asks to:\n{wants}", package.origin());
        if agent.screen.audience != Audience::Terminal {
            bail!("{question}\nTo allow that for this run, add: --grant {name}");
        }
        let answer = agent.screen.ask(Dialog::new(None, &question, Form::Select(CHOICES.map(Into::into).into()))).await;
        if answer.as_deref() == Some(CHOICES[2]) {
            self.store(package)?;
        }
        Ok(answer.is_some_and(|answer| answer != CHOICES[0]))
    }
}

/// Each capability in plain words, then what they add up to.
pub fn describe_capabilities(wants: &Capabilities) -> String {
    let switches = [
        (wants.conversation, "read the conversation: prompts, replies, tool arguments and results"),
        (wants.restrict, "see prompts and tool calls, and block or question them"),
        (wants.tools, "offer tools to the model"),
        (wants.steer, "steer the agent: add messages, rewrite prompts, calls and results, run or replace tools"),
        (wants.models, "call models with your keys, at your cost"),
        (wants.agents, "start agents, which use tools and models with your keys, at your cost"),
        (wants.bus, "talk to the other agents in your pools, which may act on what it says"),
        (wants.web, "fetch pages from public sites, each of which you are asked about"),
    ];
    let scopes = [
        (&wants.files.read, "read files"),
        (&wants.files.write, "write files"),
        (&wants.programs, "run programs"),
        (&wants.http, "send HTTP requests to"),
        (&wants.environment, "read the variables"),
        (&wants.channels, "talk to other plugins on"),
    ];
    let mut lines: Vec<String> =
        switches.iter().filter(|(wanted, _)| *wanted).map(|(_, what)| format!("  - {what}")).collect();
    lines.extend(
        scopes
            .iter()
            .filter(|(scope, _)| !scope.is_empty())
            .map(|(scope, what)| format!("  - {what}: {}", scope.join(", "))),
    );
    lines.extend(
        wants.secrets.iter().map(|secret| format!("  - have your {} sent to {}", secret.variable, secret.origin)),
    );
    if lines.is_empty() {
        return "  - nothing beyond its own commands, views and saved state".into();
    }

    let runs_programs = !wants.programs.is_empty();
    let learns = wants.conversation
        || wants.restrict
        || wants.steer
        || wants.tools
        || !wants.files.read.is_empty()
        || !wants.environment.is_empty();
    let sums = [
        (
            wants.steer || wants.agents || wants.bus || runs_programs || !wants.files.write.is_empty(),
            "This can amount to running any command as you.",
        ),
        (
            learns && (runs_programs || wants.bus || wants.web || !wants.http.is_empty()),
            "Whatever it can read, it can send off this machine.",
        ),
        (!wants.steer && (wants.tools || wants.restrict), "What it writes reaches the model, which may act on it."),
    ];
    lines.extend(sums.iter().filter(|(holds, _)| *holds).map(|(_, sum)| (*sum).to_owned()));
    lines.join("\n")
}
