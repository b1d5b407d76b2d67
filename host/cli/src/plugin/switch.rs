//! `pihost plugin enable` and `disable`.

use anyhow::Result;
use pihost_config::update_json;
use pihost_model::merge_json;
use pihost_plugin::{Asked, describe_capabilities};
use pihost_workspace::real_path;
use serde_json::json;

use super::Manager;

#[derive(PartialEq)]
enum Position {
    On,
    Off,
}

impl Manager {
    pub(super) fn enable(&self, plugin: &str, for_project: bool, grant: bool) -> Result<String> {
        let key = self.settings_key(plugin, for_project)?;
        let asked = Asked { named: std::slice::from_ref(&key), only_named: true, ..Asked::default() };
        let packages = self.library.choose(asked, &self.settings, &self.dirs.places)?;
        let mut said = self.switch(&key, Position::On, for_project)?;
        for package in packages {
            if self.grants.allow(&package)? {
                continue;
            }
            if grant {
                self.grants.store(&package)?;
            }
            let verb = if grant { "You have allowed" } else { "At its first start you will be asked to allow" };
            let wants = describe_capabilities(&package.manifest.capabilities);
            said += &format!("{verb} {} to:\n{wants}\n", package.name());
            said.extend(package.texts().iter().map(|text| format!("  - bring the {text}\n")));
        }
        Ok(said)
    }

    pub(super) fn disable(&self, plugin: &str, for_project: bool) -> Result<String> {
        self.switch(&self.settings_key(plugin, for_project)?, Position::Off, for_project)
    }

    /// How the settings refer to a plugin: a stack, a bundled or an installed one by name, and a file by its path.
    fn settings_key(&self, plugin: &str, for_project: bool) -> Result<String> {
        let (own, places) = (&self.settings.pihost, &self.dirs.places);
        let find = |name: &str| self.library.find(name, places);
        let mut listed = own.plugins.keys().chain(own.stacks.keys());
        if let Some(key) = listed.find(|key| *key == plugin || find(key).is_ok_and(|found| found.name() == plugin)) {
            return Ok(key.clone());
        }
        let package = find(plugin)?;
        Ok(match package.path.as_deref().filter(|_| package.installed().is_none()).map(real_path) {
            Some(path) if for_project && path.starts_with(&places.cwd) => places.short(&path),
            Some(path) => path.display().to_string(),
            None => package.name().into(),
        })
    }

    fn switch(&self, key: &str, position: Position, for_project: bool) -> Result<String> {
        let (dirs, is_on) = (&self.dirs, position == Position::On);
        let file = if for_project { dirs.project() } else { dirs.agent.clone() }.join("settings.json");
        update_json(&file, |settings| merge_json(settings, &json!({"pihost": {"plugins": {key: is_on}}})))?;
        let proviso = if for_project { " It takes effect where the project is trusted." } else { "" };
        Ok(format!("{} {key} in {}.{proviso}\n", if is_on { "Enabled" } else { "Disabled" }, dirs.places.short(&file)))
    }
}
