//! Which plugins a run loads.

use std::sync::Arc;

use anyhow::{Result, bail};
use pihost_config::Settings;
use pihost_workspace::Places;

use crate::library::Library;
use crate::manifest::{Manifest, ServerKind};
use crate::package::Package;

/// What the command line says about plugins.
#[derive(Clone, Copy, Default)]
pub struct Asked<'a> {
    /// Plugins, stacks and files.
    pub named: &'a [String],
    /// Leaves out the default, the enabled and the installed ones.
    pub only_named: bool,
    pub without_mcp: bool,
}

impl Library {
    /// The defaults, the enabled plugins, those that are named, and then the installed ones. A file's name starts at `places`.
    pub fn choose(&self, asked: Asked, settings: &Settings, places: &Places) -> Result<Vec<Arc<Package>>> {
        let (switches, mut chosen) = (&settings.pihost.plugins, Vec::new());
        if !asked.only_named {
            let is_default = |bundled: &&Arc<Package>| {
                !switches.contains_key(bundled.name())
                    && bundled.manifest.is_default(asked, settings, &self.dirs.places)
            };
            chosen.extend(self.bundled.iter().filter(is_default).cloned());
            for name in switches.iter().filter(|(_, is_on)| **is_on).map(|(name, _)| name) {
                let packages = self.members(name, settings, places).or_else(|error| {
                    bail!("{error:#}\nIt is enabled in your settings. `pihost plugin disable {name}` turns it off.")
                })?;
                for package in packages {
                    // One that merely is installed does not keep pihost from starting. It is left out later.
                    if package.installed().is_none() {
                        package.check(settings, &self.dirs)?;
                    }
                    add(&mut chosen, package)?;
                }
            }
        }
        for name in asked.named {
            for package in self.members(name, settings, places)? {
                package.check(settings, &self.dirs)?;
                add(&mut chosen, package)?;
            }
        }
        if !asked.only_named {
            // Another of the same name may have been asked for, as by its author.
            let installed = self.installed(|installed, _| {
                switches.get(&installed.name) != Some(&false)
                    && chosen.iter().all(|other| other.name() != installed.name)
            })?;
            chosen.extend(installed);
        }
        let bundled = chosen.iter().filter(|package| package.path.is_none());
        let replaced: Vec<_> = bundled.filter_map(|package| package.manifest.replaces.clone()).collect();
        chosen.retain(|package| !replaced.contains(&package.manifest.name));
        Ok(chosen)
    }

    /// A stack's plugins, or the one plugin of this name.
    fn members(&self, name: &str, settings: &Settings, places: &Places) -> Result<Vec<Arc<Package>>> {
        let names = self.stack(name, settings).map_or_else(|| vec![name.into()], |stack| stack.plugins);
        names.iter().map(|name| self.find(name, places)).collect()
    }
}

impl Manifest {
    fn is_default(&self, asked: Asked, settings: &Settings, places: &Places) -> bool {
        let has_no_servers =
            self.capabilities.servers.contains(&ServerKind::Mcp) && (asked.without_mcp || settings.turns_off_mcp());
        self.default || !has_no_servers && self.default_if.as_ref().is_some_and(|when| when.holds(settings, places))
    }
}

fn add(chosen: &mut Vec<Arc<Package>>, package: Arc<Package>) -> Result<()> {
    match chosen.iter().find(|other| other.name() == package.name()) {
        Some(other) if other.digest == package.digest => {}
        Some(other) => bail!(
            "two different plugins are named {}: {} and {}. Leave one out; --no-plugins drops the enabled ones.",
            package.name(),
            other.origin(),
            package.origin()
        ),
        None => chosen.push(package),
    }
    Ok(())
}
