//! What the user has granted, and how they are asked.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use pihost_agent::screen::{Dialog, Form};
use pihost_agent::{Agent, Audience};
use pihost_bundle::{Signers, Standing};
use pihost_config::{Dirs, read_json, update_json};
use pihost_model::merge_json;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::manifest::Capabilities;
use crate::package::Package;

const REFUSE: &str = "Do not load it";
const ALLOW_ONCE: &str = "Allow for this run";

/// Stored grants. A signed plugin's is bound to its signer and name. Any other is bound to the component's digest,
/// which also fixes what its manifest asks for.
pub struct Grants(PathBuf);

/// What one signer's plugin may have. `grants.json` lists them under `signed`, by the plugin's name.
#[derive(PartialEq, Serialize, Deserialize)]
struct SignedGrant {
    /// A fingerprint.
    signer: String,
    capabilities: Capabilities,
    texts: Vec<String>,
}

impl SignedGrant {
    fn of(package: &Package) -> Option<Self> {
        let (signer, capabilities) = (package.signer()?.fingerprint(), package.manifest.capabilities.clone());
        Some(Self { signer, capabilities, texts: package.texts() })
    }

    /// One that cannot be read, being a later version's, grants nothing.
    fn stored(file: &Value, name: &str) -> Vec<Self> {
        file["signed"][name].as_array().into_iter().flatten().filter_map(|one| Self::deserialize(one).ok()).collect()
    }

    fn covers(&self, other: &Self) -> bool {
        self.signer == other.signer
            && self.capabilities.covers(&other.capabilities)
            && other.texts.iter().all(|text| self.texts.contains(text))
    }
}

impl Grants {
    pub fn of(dirs: &Dirs) -> Self {
        Self(dirs.own().join("grants.json"))
    }

    /// Whether all that `package` asks for is granted. Whether its signer is trusted is another matter.
    pub fn allow(&self, package: &Package) -> Result<bool> {
        let wants_nothing =
            Capabilities::default().covers(&package.manifest.capabilities) && package.texts().is_empty();
        if package.path.is_none() || wants_nothing {
            return Ok(true);
        }
        let file = Value::Object(read_json::<Map<String, Value>>(&self.0)?);
        Ok(match SignedGrant::of(package) {
            Some(wanted) => SignedGrant::stored(&file, package.name()).iter().any(|grant| grant.covers(&wanted)),
            None => file["digests"][&package.digest].is_object(),
        })
    }

    pub fn store(&self, package: &Package) -> Result<()> {
        let name = package.name();
        update_json(&self.0, |file| {
            let addition = match SignedGrant::of(package) {
                Some(grant) => {
                    let mut grants = SignedGrant::stored(file, name);
                    grants.retain(|other| *other != grant);
                    grants.push(grant);
                    json!({"version": 1, "signed": {name: grants}})
                }
                None => json!({"version": 1, "digests": {&package.digest: {"name": name}}}),
            };
            merge_json(file, &addition);
        })
    }

    /// Takes back what signed plugins of this name were granted, apart from what `packages` were.
    pub fn keep_only(&self, name: &str, packages: &[Arc<Package>]) -> Result<()> {
        let needed: Vec<_> = packages.iter().filter_map(|package| SignedGrant::of(package)).collect();
        update_json(&self.0, |file| {
            let mut grants = SignedGrant::stored(file, name);
            grants.retain(|grant| needed.contains(grant));
            let Some(signed) = file.get_mut("signed").and_then(Value::as_object_mut) else { return };
            if grants.is_empty() {
                signed.shift_remove(name)
            } else {
                signed.insert(name.into(), json!(grants))
            };
        })
    }

    /// Asks the user. With nobody to ask it is an error.
    pub(crate) async fn ask(&self, package: &Package, agent: &Agent) -> Result<bool> {
        let (name, wants) = (package.name(), describe_capabilities(&package.manifest.capabilities));
        let (dirs, texts) = (&agent.workspace.dirs, package.texts());
        let mut question = format!("The plugin {name} ({}) asks to:\n{wants}", package.origin());
        let is_unknown = package.standing(dirs)? == Some(Standing::Unknown);
        if let Some(signer) = package.signer() {
            let standing = if is_unknown { "an unknown signer" } else { "which you trust" };
            question = format!("Signed by {signer}, {standing}.\n{question}");
        }
        if !texts.is_empty() {
            question += &format!("\nIt brings text that reaches the model: {}", texts.join(", "));
        }
        if agent.screen.audience != Audience::Terminal {
            ensure!(!is_unknown, package.unknown_signer());
            bail!("{question}\nTo allow that for this run, add: --grant {name}");
        }
        let always = match package.signer() {
            None => "Always allow this exact file",
            Some(_) if is_unknown => "Trust this signer for this plugin, and always allow it",
            Some(_) => "Always allow this plugin from this signer",
        };
        let choices = [REFUSE, ALLOW_ONCE, always].map(Into::into).into();
        let answer = agent.screen.ask(Dialog::new(None, &question, Form::Select(choices))).await;
        if answer.as_deref() == Some(always) {
            package.signer().map(|signer| Signers::of(dirs).trust(name, signer)).transpose()?;
            self.store(package)?;
        }
        Ok(answer.is_some_and(|answer| answer != REFUSE))
    }
}

/// Each capability in plain words, then what they add up to.
pub fn describe_capabilities(wants: &Capabilities) -> String {
    let switches = [
        (wants.conversation, "read the conversation: prompts, replies, tool arguments and results"),
        (wants.restrict, "see prompts and tool calls, block or question them, and limit where they write"),
        (wants.tools, "offer tools to the model"),
        (wants.steer, "steer the agent: add messages, rewrite prompts, calls and results, run or replace tools"),
        (wants.checkpoints, "see your prompts and what the agent changed in files, and take those changes back"),
        (wants.models, "call models with your keys, at your cost"),
        (wants.agents, "start agents, which use tools and models with your keys, at your cost"),
        (wants.bus, "talk to the other agents in your pools, which may act on what it says"),
        (wants.detached, "start agents that keep running after pihost exits, with your keys, at your cost"),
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
    lines.extend(wants.servers.iter().map(|kind| format!("  - talk to {}", kind.plainly())));
    if lines.is_empty() {
        return "  - nothing beyond its own commands, views and saved state".into();
    }

    // A server does what it is asked, and no guard sees what a plugin asks of it.
    let runs_programs = !wants.programs.is_empty() || !wants.servers.is_empty();
    let learns = wants.conversation
        || wants.restrict
        || wants.steer
        || wants.tools
        || wants.checkpoints
        || !wants.files.read.is_empty()
        || !wants.environment.is_empty();
    let sums = [
        (
            wants.steer
                || wants.agents
                || wants.detached
                || wants.bus
                || runs_programs
                || !wants.files.write.is_empty(),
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
