//! All that a detached agent takes from the pihost that starts it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use pihost_agent::{Agent, Hook, Workspace};
use pihost_model::{Model, Script, ThinkingLevel};
use pihost_session::{Record, Session};
use pihost_workspace::{Wishes, real_path};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::arguments::{Arguments, word};
use super::{Desk, Lineage};
use crate::manifest::FlagType;
use crate::package::Package;
use crate::plugin::{Plugin, Topic};
use crate::plugins::Plugins;

/// What a guard read from each of its rule files, by the manifest's name for it. `None` if there was no such file.
pub(crate) type Rules = BTreeMap<String, Option<Vec<u8>>>;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub id: String,
    /// The plugin that started it.
    pub owner: String,
    pub desk: Desk,
    pub project: PathBuf,
    /// Where it works. Its configuration and its confinement are still the project's.
    pub folder: PathBuf,
    /// Its command line.
    pub arguments: Vec<String>,
    /// Of every plugin that it must run, by name.
    pub digests: BTreeMap<String, String>,
    pub(crate) rules: BTreeMap<String, Rules>,
    /// The newest entry of each kind that each guard has saved.
    saved: BTreeMap<String, BTreeMap<String, Value>>,
    wishes: BTreeMap<String, Wishes>,
}

impl Plugin {
    fn latest_saved(&self) -> BTreeMap<String, Value> {
        let session = self.agent.session();
        let own = session.branch().filter_map(|entry| match &entry.record {
            Record::Custom { plugin: Some(owner), kind, data } if owner == self.name() => {
                Some((kind.clone(), data.clone()))
            }
            _ => None,
        });
        own.collect()
    }

    /// Whether it has a say in a child's tool calls, and so must have one in a detached agent's.
    fn watches_calls(&self) -> bool {
        let topics = [Topic::ToolCall, Topic::Hook(Hook::ToolArguments), Topic::Hook(Hook::ToolResult)];
        topics.iter().any(|topic| !self.subscribed(topic).is_empty())
            || self.agent.workspace.confinement.policies.has(self.name())
    }
}

impl Lineage {
    /// The model that a detached agent would use for `pattern`, which must have a key.
    pub(crate) fn model(&self, agent: &Agent, pattern: Option<&str>) -> Result<(Arc<Model>, Option<ThinkingLevel>)> {
        if self.script.is_some() {
            return Ok((agent.model(), None));
        }
        let (model, level) = agent.child_model(pattern)?;
        ensure!(model.provider != Script::model().provider, "there is no API key for any model");
        Ok((model, level))
    }
}

impl Snapshot {
    pub(crate) fn take(
        plugins: &Plugins,
        owner: &Plugin,
        id: String,
        folder: Option<&str>,
        mut wanted: Arguments,
    ) -> Result<Self> {
        let workspace = &plugins.agent.workspace;
        let folder = real_path(&workspace.dirs.places.absolute(folder.unwrap_or(".")));
        ensure!(
            folder.is_dir() && folder.starts_with(&workspace.dirs.places.cwd),
            "{} is not a folder within the project",
            folder.display()
        );
        ensure!(wanted.session_id.is_none(), "a detached agent always has a new session");

        let guards = plugins.guards()?;
        let declares = |guard: &&Arc<Plugin>| {
            guard.package.manifest.flags.iter().any(|flag| wanted.flags.iter().any(|(name, _)| *name == flag.name))
        };
        if let Some(guard) = guards.iter().find(declares) {
            bail!("the guard {} is loaded here, so an agent cannot be given other flags for it", guard.name());
        }
        let declared = guards.iter().flat_map(|guard| &guard.package.manifest.flags);
        wanted.flags.extend(declared.filter_map(|flag| {
            let value = plugins.options.flags.get(&flag.name)?;
            Some((flag.name.clone(), (flag.r#type == FlagType::String).then(|| value.clone())))
        }));
        let inherited = guards.iter().map(|guard| guard.package.clone()).chain([owner.package.clone()]);
        wanted.packages.splice(..0, inherited);

        let mut arguments = vec!["pihost".to_owned()];
        arguments.extend(model_words(plugins, &mut wanted)?);
        arguments.extend(standing_words(plugins));
        arguments.extend(wanted.words());
        arguments.extend(wanted.packages.iter().map(|package| word("grant", Some(package.name()))));
        Ok(Self {
            id,
            owner: owner.name().into(),
            desk: Desk::of(owner.name(), &workspace.dirs),
            project: workspace.dirs.places.cwd.clone(),
            folder,
            arguments,
            digests: wanted.packages.iter().map(|package| (package.name().into(), package.digest.clone())).collect(),
            rules: guards.iter().map(|guard| (guard.name().into(), guard.books.lock().rules.clone())).collect(),
            saved: guards.iter().map(|guard| (guard.name().into(), guard.latest_saved())).collect(),
            wishes: workspace.confinement.policies.now().by_owner().clone(),
        })
    }

    /// Fails unless `packages` are the very plugins that the starter ran.
    pub fn check(&self, packages: &[Arc<Package>]) -> Result<()> {
        for (name, digest) in &self.digests {
            ensure!(
                packages.iter().any(|package| package.name() == name && package.digest == *digest),
                "the plugin {name} has changed or been replaced since it was loaded. Run /reload, and try again"
            );
        }
        Ok(())
    }

    /// Gives the guards their saved state, before they load.
    pub fn restore(&self, session: &mut Session) -> Result<()> {
        for (guard, entries) in &self.saved {
            for (kind, data) in entries {
                session.append(Record::Custom {
                    plugin: Some(guard.clone()),
                    kind: kind.clone(),
                    data: data.clone(),
                })?;
            }
        }
        Ok(())
    }

    /// Whether this plugin carries on from the starter's instance of it.
    pub(crate) fn continues(&self, plugin: &str) -> bool {
        self.saved.contains_key(plugin)
    }

    /// Moves the project's workspace to the agent's folder. Whatever was hidden from the starter stays hidden.
    pub fn enter(&self, mut workspace: Workspace) -> Workspace {
        workspace.dirs.places.cwd.clone_from(&self.folder);
        let policies = &workspace.confinement.policies;
        for (guard, wishes) in &self.wishes {
            policies.set(&format!("{guard}, for the whole project,"), wishes.clone());
        }
        if workspace.confinement.applies() {
            policies.set("pihost", Wishes { rule_files: workspace.dirs.controls(), ..Wishes::default() });
        }
        workspace
    }
}

impl Plugins {
    pub(crate) fn guards(&self) -> Result<Vec<Arc<Plugin>>> {
        // A limit is on the project's own folder, so in another it would not mean the same.
        let limits = &self.agent.workspace.confinement.limits;
        ensure!(!limits.any(), "no detached agent starts while writes are limited. {}", limits.reasons());
        let mut guards = Vec::new();
        for plugin in self.snapshot() {
            let name = plugin.name();
            ensure!(!plugin.has_failed_as_guard(), "the guard {name} has stopped. Run /plugins restart {name} first");
            if !plugin.stopped.is_cancelled() && plugin.watches_calls() {
                guards.push(plugin);
            }
        }
        Ok(guards)
    }
}

/// Settles the model here, where an error can still be given at once.
fn model_words(plugins: &Plugins, wanted: &mut Arguments) -> Result<Vec<String>> {
    let lineage = &plugins.options.lineage;
    let (model, level) = lineage.model(&plugins.agent, wanted.model.take().as_deref())?;
    if let Some(script) = &lineage.script {
        return Ok(vec![word("script", Some(&script.to_string_lossy()))]);
    }
    wanted.model = Some(model.reference());
    wanted.thinking.get_or_insert_with(|| level.unwrap_or_else(|| plugins.agent.thinking()).to_string());
    let key = lineage.api_key.iter().filter(|(provider, _)| *provider == model.provider);
    Ok(key.map(|(_, key)| word("api-key", Some(key))).collect())
}

/// The flags that give it this pihost's configuration, trust, sandbox and tools.
fn standing_words(plugins: &Plugins) -> Vec<String> {
    let (agent, workspace) = (&plugins.agent, &plugins.agent.workspace);
    let transcript = agent.shelf.as_ref().map(|shelf| shelf.path_for_child(&format!("{:032x}", fastrand::u128(..))));
    let mut words = vec![
        word("no-plugins", None),
        word("agent-dir", Some(&workspace.dirs.agent.to_string_lossy())),
        word(if workspace.is_trusted() { "approve" } else { "no-approve" }, None),
        transcript.map_or_else(|| word("no-session", None), |path| word("session", Some(&path.to_string_lossy()))),
    ];
    words.extend(workspace.confinement.is_sandboxed().then(|| word("sandbox", None)));
    words.extend(agent.offers().withheld_built_ins().iter().map(|tool| word("exclude-tools", Some(tool))));
    words.extend(plugins.options.lineage.flags.iter().cloned());
    words
}
