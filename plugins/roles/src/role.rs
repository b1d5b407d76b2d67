//! One role: an agent file with a few more fields.

use agent_files::{Agent, Document};
use pihost_sdk::{Context, Result, json, runtime};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::overrides;

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    #[default]
    Specialist,
    Idc,
}

#[derive(Clone, Debug)]
pub struct Role {
    pub name: String,
    pub network: Network,
    pub description: String,
    pub prompt: String,
    /// The agent file that it is, with its limits on tools.
    pub persona: Agent,
    /// The usual template for its assignments.
    pub template: Option<String>,
    /// For when the user has chosen none, and has a key for this one.
    pub preferred_model: Option<String>,
    /// What it loads besides its guard.
    pub plugins: Vec<String>,
    pub write_roots: Vec<String>,
    /// More roots, which the user can switch on.
    pub canonical_roots: Vec<String>,
    /// Whether the governed paths are closed to it.
    pub is_governed: bool,
    /// Whether it may commit, merge and push.
    pub finishes: bool,
}

impl Role {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (agent, document) = (Agent::parse(text, "", "bundled")?, Document::parse(text)?);
        Ok(Self {
            persona: agent.clone(),
            name: agent.name,
            network: field(&document, "network")?,
            description: agent.description,
            prompt: agent.prompt,
            template: document.text("template"),
            preferred_model: agent.model,
            plugins: field(&document, "plugins")?,
            write_roots: field(&document, "writeRoots")?,
            canonical_roots: field(&document, "canonicalRoots")?,
            is_governed: field(&document, "governed")?,
            finishes: field(&document, "finishes")?,
        })
    }

    /// What makes a pihost process take the role on. It carries this project's overrides, which a worktree may lack.
    pub fn flags(&self) -> Result<Vec<String>> {
        let mut flags = Vec::from(["--plugin", "role-guard", "--role", &self.name].map(String::from));
        flags.extend(self.plugins.iter().flat_map(|plugin| ["--plugin".into(), plugin.clone()]));
        let extra = self.extra_roots()?;
        flags.extend((!extra.is_empty()).then(|| format!("--role-extra-roots={}", json!(extra))));
        Ok(flags)
    }

    /// The write roots that a trusted project adds.
    pub fn extra_roots(&self) -> Result<Vec<String>> {
        overrides::extra_roots(&self.name)
    }

    /// The model that the user has chosen for it.
    pub fn model(&self) -> Result<Option<String>> {
        setting(&self.variable("MODEL"))
    }

    pub fn thinking(&self) -> Result<Option<String>> {
        Ok(setting(&self.variable("THINKING"))?.or((self.network == Network::Idc).then(|| "high".into())))
    }

    /// `PI_IDC_BUILD_IMPL_MODEL`, for example.
    pub fn variable(&self, ending: &str) -> String {
        let network = if self.network == Network::Idc { "IDC" } else { "HARNESS" };
        format!("PI_{network}_{}_{ending}", self.name.to_uppercase().replace('-', "_"))
    }
}

/// An environment variable, unless it is blank.
pub fn setting(name: &str) -> Result<Option<String>> {
    Ok(runtime::variable(name)?.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty()))
}

fn field<T: DeserializeOwned + Default>(document: &Document, key: &str) -> Result<T> {
    let parsed = document.field(key).cloned().map(yaml_serde::from_value).transpose();
    Ok(parsed.context(format_args!("`{key}` at line {}", document.line_of(key)))?.unwrap_or_default())
}
