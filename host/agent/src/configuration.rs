//! All that the agent takes from the user's files, and reading it again.

use std::any::Any;
use std::sync::Arc;

use anyhow::Result;
use pihost_config::{Dirs, Resources, Search, Settings, arrival_notice, context_files, load_registry, read_text};
use pihost_workspace::Places;
use serde_json::Value;

use crate::agent::Agent;
use crate::event::{Event, Level};
use crate::prompt::{PromptSources, Section, sections};

/// What the command line lays over the files.
#[derive(Clone, Default)]
pub struct Overrides {
    /// Each of these two is text, or the name of a file that holds it.
    pub system_prompt: Option<String>,
    pub appended: Vec<String>,
    /// Where such a name starts, if not in the project.
    pub typed_at: Option<Places>,
    pub no_context_files: bool,
    pub search: Search,
}

#[derive(Default)]
pub struct Configuration {
    pub settings: Settings,
    prompt: PromptSources,
    resources: Resources,
    /// `None` if it did not come from files, and so cannot be read again.
    overrides: Option<Overrides>,
}

/// The configuration in force.
#[derive(Default)]
pub(crate) struct Applied {
    settings: Arc<Settings>,
    prompt: Arc<PromptSources>,
    overrides: Option<Overrides>,
    /// Keeps the user's own skills and templates on offer.
    _tickets: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Configuration {
    pub fn load(dirs: &Dirs, trusted: bool, settings: Settings, overrides: Overrides) -> Result<Self> {
        let text_or_file = |value: &String| match overrides.typed_at.as_ref().unwrap_or(&dirs.places).absolute(value) {
            path if path.is_file() => read_text(&path).map(Option::unwrap_or_default),
            _ => Ok(value.clone()),
        };
        let configured = |name: &str| {
            dirs.layers(trusted).iter().find_map(|layer| read_text(&layer.join(name)).transpose()).transpose()
        };
        let appended = overrides.appended.iter().map(text_or_file).collect::<Result<Vec<_>>>()?;
        let prompt = PromptSources {
            replacement: match &overrides.system_prompt {
                Some(value) => Some(text_or_file(value)?),
                None => configured("SYSTEM.md")?,
            },
            addendum: if appended.is_empty() { configured("APPEND_SYSTEM.md")? } else { Some(appended.join("\n\n")) },
            context_files: if overrides.no_context_files { Vec::new() } else { context_files(dirs)? },
        };
        let resources = Resources::discover(dirs, trusted, &overrides.search)?;
        Ok(Self { settings, prompt, resources, overrides: Some(overrides) })
    }
}

impl Agent {
    pub fn settings(&self) -> Arc<Settings> {
        self.applied.lock().settings.clone()
    }

    /// What the command line says about skills, prompts and themes.
    pub fn search(&self) -> Search {
        self.applied.lock().overrides.as_ref().map(|overrides| overrides.search.clone()).unwrap_or_default()
    }

    pub(crate) fn apply(&self, Configuration { settings, prompt, resources, overrides }: Configuration) {
        let mut tickets: Vec<Arc<dyn Any + Send + Sync>> = Vec::new();
        {
            // The user's own come before any of the same name from a plugin.
            let mut offers = self.offers();
            tickets.extend(resources.skills.into_iter().rev().map(|skill| offers.skills.add_first(skill) as _));
            tickets.extend(
                resources.templates.into_iter().rev().map(|template| offers.templates.add_first(template) as _),
            );
        }
        self.screen.read().theme_files = resources.theme_files;
        *self.applied.lock() =
            Applied { settings: settings.into(), prompt: prompt.into(), overrides, _tickets: tickets };
        resources.problems.into_iter().for_each(|problem| self.notify(Level::Warning, problem));
    }

    /// Reads everything again. If any file is broken, what was in force stays.
    pub fn reload(&self) -> Result<()> {
        let Some(overrides) = self.applied.lock().overrides.clone() else { return Ok(()) };
        let (dirs, trusted) = (&self.workspace.dirs, self.trust_or_warn());
        let configuration = Configuration::load(dirs, trusted, Settings::load(dirs, trusted)?, overrides)?;
        self.reload_models()?;
        self.apply(configuration);
        self.emit(Event::SettingsChanged);
        Ok(())
    }

    /// Whether the project is still trusted. If it has ceased to be, the user is told why.
    fn trust_or_warn(&self) -> bool {
        let workspace = &self.workspace;
        let notice = arrival_notice(&workspace.new_arrivals(), &workspace.dirs.places);
        if let Some(notice) = notice.filter(|_| workspace.began_trusted) {
            let remedy = "The project's own configuration is ignored until you run /trust and /reload.";
            self.notify(Level::Warning, format!("{notice} {remedy}"));
        }
        workspace.is_trusted()
    }

    /// Reads `models.json` and `auth.json` again.
    pub fn reload_models(&self) -> Result<()> {
        let (registry, settings, model) = (load_registry(&self.workspace.dirs)?, self.settings(), self.model());
        let secrets = registry.secret_variables().into_iter().filter(|name| !settings.pihost.pass_env.contains(name));
        self.workspace.spawner.withhold(secrets);
        self.state.lock().model = registry.get(&model.provider, &model.id).unwrap_or(model);
        self.registry.replace(registry);
        Ok(())
    }

    /// Saves one of the user's settings, by its dotted key, and puts it in force.
    pub fn save_setting(&self, key: &str, value: Value) -> Result<()> {
        Settings::save(&self.workspace.dirs, key, value)?;
        self.reload_settings()
    }

    pub(crate) fn reload_settings(&self) -> Result<()> {
        let settings = Settings::load(&self.workspace.dirs, self.trust_or_warn())?;
        self.applied.lock().settings = settings.into();
        self.emit(Event::SettingsChanged);
        Ok(())
    }

    pub fn context_files(&self) -> Vec<std::path::PathBuf> {
        self.applied.lock().prompt.context_files.iter().map(|file| file.path.clone()).collect()
    }

    pub(crate) fn prompt_sections(&self) -> Vec<Section> {
        let (sources, tools) = (self.applied.lock().prompt.clone(), self.active_tools());
        let mut all = sections(&sources, &tools, &self.offers().all_skills(), &self.workspace.dirs.places.cwd);
        all.extend(self.child.as_ref().map(|child| child.role(self.workspace.is_read_only)));
        all
    }

    /// Before any plugin has rewritten it.
    pub fn system_prompt(&self) -> String {
        self.prompt_sections().into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n\n")
    }
}
