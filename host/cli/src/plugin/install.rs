//! Installing, updating and removing plugins.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pihost_bundle::{Installed, Lock, Pin, Signer, Source, Store};
use pihost_config::{Dirs, Settings};
use pihost_plugin::{Package, precompile};
use serde_json::Value;

use super::Manager;
use super::consent::Consent;
use super::console::say;
use super::describe::scope;
use crate::invocation::Invocation;
use crate::stdio::say_aside;

/// In the warning about pins.
const MAX_SHOWN_NAMES: usize = 10;

/// One plugin to fetch and install.
struct Order<'a> {
    source: Source,
    /// `None` means everywhere.
    project: Option<PathBuf>,
    /// The name that it must have.
    name: Option<&'a str>,
    pin: Option<&'a Pin>,
    consent: Consent,
}

impl Order<'_> {
    /// Fails unless what was fetched has the name and the signer that were asked for.
    fn check(&self, found: &str, signer: &Signer) -> Result<()> {
        let source = &self.source;
        if let Some(name) = self.name {
            ensure!(name == found, "{source} holds the plugin {found}, not {name}");
        }
        if let Some(Pin { signer: pinned, .. }) = self.pin {
            ensure!(*pinned == signer.fingerprint(), "{source} is signed by {signer}, but the lock file pins {pinned}");
        }
        Ok(())
    }
}

/// A warning for the start of a session, if the project pins plugins that are not installed for it.
pub fn unmet_pins(dirs: &Dirs) -> Option<String> {
    let unmet = || {
        let mut pins = Lock::of(&dirs.places.cwd)?.pins;
        let here = if pins.is_empty() { Vec::new() } else { Store::of(dirs).here()? };
        pins.retain(|name, pin| !here.iter().any(|installed| installed.name == *name && pin.is_met_by(installed)));
        anyhow::Ok(Vec::from_iter(pins.into_keys().take(MAX_SHOWN_NAMES)).join(", "))
    };
    match unmet() {
        Ok(names) if names.is_empty() => None,
        Ok(names) => {
            Some(format!("This project pins plugins that you lack: {names}. `pihost plugin install` gets them."))
        }
        Err(error) => Some(format!("{error:#}")),
    }
}

impl Manager {
    pub(super) async fn install(&self, source: &str, for_project: bool, consent: Consent) -> Result<String> {
        let project = for_project.then(|| self.dirs.places.cwd.clone());
        self.fulfil(Order { source: self.source(source)?, project, name: None, pin: None, consent }).await
    }

    /// Makes the plugins that are installed for this project those that its lock file pins.
    pub(super) async fn install_pinned(&self, consent: Consent) -> Result<String> {
        let (project, mut failures) = (Some(self.dirs.places.cwd.clone()), Failures::default());
        let (lock, mut own) = (Lock::of(&self.dirs.places.cwd)?, self.store.all()?);
        ensure!(
            lock.path.exists(),
            "give a bundle's file, URL or oci:// reference. Without one, this installs what {} pins, and there is no \
             such file",
            self.dirs.places.short(&lock.path)
        );
        own.retain(|installed| installed.project == project);
        for (name, pin) in &lock.pins {
            let installing = async {
                let source = self.source(&pin.source)?;
                // With a stale source, the next update would write that back into the lock file.
                let is_as_pinned =
                    |one: &Installed| one.name == *name && pin.is_met_by(one) && one.source == source.to_string();
                if own.iter().any(|installed| is_as_pinned(installed) && self.is_ready(installed)) {
                    return Ok(format!("{name} is installed already."));
                }
                self.fulfil(Order { source, project: project.clone(), name: Some(name), pin: Some(pin), consent }).await
            };
            failures.report(name, installing.await)?;
        }
        for installed in own.iter().filter(|installed| !lock.pins.contains_key(&installed.name)) {
            let name = &installed.name;
            failures.report(name, consent.to_remove_unpinned(name).and_then(|()| self.uninstall(installed)))?;
        }
        failures.finish(format!("This project has all that {} pins.", self.dirs.places.short(&lock.path)))
    }

    /// Whether it would load as it is.
    fn is_ready(&self, installed: &Installed) -> bool {
        Package::of_installed(installed.clone(), &self.store).is_ok_and(|package| {
            package.check(&self.settings, &self.dirs).is_ok()
                && matches!(self.grants.allow(&package), Ok(true))
                && package.wasm().is_ok()
        })
    }

    pub(super) async fn update(&self, only: Option<&str>, consent: Consent) -> Result<String> {
        let update = async |installed: &Installed| {
            let (source, project) = (self.source(&installed.source)?, installed.project.clone());
            self.fulfil(Order { source, project, name: Some(&installed.name), pin: None, consent }).await
        };
        if let Some(name) = only {
            return update(&self.installed(name)?).await;
        }
        let (all, mut failures) = (self.store.here()?, Failures::default());
        for installed in &all {
            failures.report(&installed.name, update(installed).await)?;
        }
        failures.finish(if all.is_empty() { "No plugins are installed." } else { "Every plugin is up to date." }.into())
    }

    fn installed(&self, name: &str) -> Result<Installed> {
        let is_named = |installed: &Installed| installed.name == name;
        match (self.store.here()?.into_iter().find(is_named), self.store.all()?.into_iter().find(is_named)) {
            (Some(installed), _) => Ok(installed),
            (_, Some(Installed { project: Some(project), .. })) => {
                bail!("{name} is installed only for {}. Run this there", project.display())
            }
            _ if self.library.check_name_is_free(name).is_err() => {
                bail!("{name} comes with pihost. `pihost plugin disable {name}` turns it off")
            }
            _ => bail!("no plugin named {name} is installed. `pihost plugin list` shows those that are"),
        }
    }

    pub(super) fn remove(&self, name: &str) -> Result<String> {
        let installed = match (self.installed(name), Lock::of(&self.dirs.places.cwd)) {
            (Err(_), Ok(lock)) if lock.pins.contains_key(name) => {
                return lock.unpin(name).map(|()| format!("Removed {name} from the lock file."));
            }
            (installed, _) => installed?,
        };
        if let Some(project) = &installed.project {
            Lock::of(project)?.unpin(name)?;
        }
        self.uninstall(&installed)
    }

    fn uninstall(&self, installed: &Installed) -> Result<String> {
        let name = &installed.name;
        self.store.remove(installed)?;
        let is_switched = Settings::load(&self.dirs, false)?.pihost.plugins.contains_key(name);
        if self.drop_unused_grants(name)? == 0 && is_switched {
            Settings::save(&self.dirs, &format!("pihost.plugins.{name}"), Value::Null)?;
        }
        Ok(format!("Removed {name}{}.", scope(installed)))
    }

    /// What an earlier version was granted must not let a later one have it unasked. Gives how many are installed.
    fn drop_unused_grants(&self, name: &str) -> Result<usize> {
        let namesakes = self.store.all()?.into_iter().filter(|installed| installed.name == name);
        let packages: Vec<_> =
            namesakes.filter_map(|installed| Package::of_installed(installed, &self.store).ok()).collect();
        self.grants.keep_only(name, &packages).map(|()| packages.len())
    }

    /// Nothing is written until the bundle has been verified, agreed to, compiled and linked.
    async fn fulfil(&self, order: Order<'_>) -> Result<String> {
        let (source, project) = (&order.source, order.project.as_deref());
        let pinning = project.filter(|_| order.pin.is_none());
        if let Some(project) = pinning {
            Lock::of(project)?.check_writable()?;
        }
        let (package, _) = self.fetch(source, order.pin.map(Pin::digest).as_deref()).await?;
        let (name, version) = (package.name(), &package.manifest.version);
        let signer = package.signer().context("it is not signed")?;
        order.check(name, signer)?;
        package.check(&self.settings, &self.dirs)?;
        self.check_fits(&package)?;
        let old = self.predecessor(name, project)?;
        self.agree(&package, old.as_deref(), order.consent)?;
        precompile(&package, &self.dirs, || say_aside(format!("Compiling {name} for this machine")))
            .with_context(|| format!("{source} is refused: it does not fit this pihost's plugin contract"))?;

        self.signers.trust(name, signer)?;
        self.grants.store(&package)?;
        let installed = package.install(&self.store, source.to_string(), project.map(Into::into));
        self.drop_unused_grants(name)?;
        let installed = installed?;
        if let Some(project) = pinning {
            // Read afresh, since it may have changed during the download and the questions.
            Lock::of(project)?.pin(&installed, version)?;
        }

        let outcome = match old.as_ref().and_then(|old| Some((old.installed()?, &old.manifest.version))) {
            Some((old, before)) if old.project == installed.project && old.digest != installed.digest => {
                format!("Updated {name} from {before} to {version}{}.", scope(&installed))
            }
            Some((old, _)) if old.project == installed.project => format!("{name} {version} is up to date."),
            _ => format!("Installed {name} {version}{}.", scope(&installed)),
        };
        Ok(outcome + &self.proviso(&installed))
    }

    /// The plugin that one of this name would replace, or for a project stand in for.
    fn predecessor(&self, name: &str, project: Option<&Path>) -> Result<Option<Arc<Package>>> {
        let old = match project {
            Some(_) => self.store.here()?.into_iter().find(|old| old.name == name),
            None => self.store.all()?.into_iter().find(|old| old.name == name && old.project.is_none()),
        };
        Ok(old.and_then(|old| Package::of_installed(old, &self.store).ok()))
    }

    /// Why `installed` may not do what the user expects, if there is a reason.
    fn proviso(&self, installed: &Installed) -> String {
        let (name, source) = (&installed.name, Path::new(&installed.source));
        let is_private =
            installed.project.as_ref().is_some_and(|project| source.is_absolute() && !source.starts_with(project));
        match self.loading().iter().find(|other| other.name() == name) {
            None if self.settings.pihost.plugins.get(name) == Some(&false) => {
                format!(" It is disabled until `pihost plugin enable {name}`.")
            }
            Some(other) if other.installed().is_none_or(|other| other.digest != installed.digest) => {
                format!(" Here, another {name} ({}) loads in its place.", other.origin())
            }
            _ if is_private => " Its file is outside the project, so a teammate needs it at the same path.".into(),
            _ => String::new(),
        }
    }

    /// A flag or a subcommand that clashes would keep pihost from starting.
    fn check_fits(&self, package: &Arc<Package>) -> Result<()> {
        let bundled = &self.library.bundled;
        let taken = || bundled.iter().flat_map(|bundled| &bundled.manifest.subcommands);
        if let Some(own) = package.manifest.subcommands.iter().find(|own| taken().any(|other| other.name == own.name)) {
            bail!("the plugin {} declares `{}`, which is a bundled plugin's command", package.name(), own.name);
        }
        let mut together = self.loading();
        together.retain(|other| other.name() != package.name());
        together.push(package.clone());
        Invocation::new(vec!["pihost".into()]).with_plugin_flags(self.args.clone(), &together, bundled).map(drop)
    }
}

/// One plugin's failure does not hold up the others.
#[derive(Default)]
struct Failures(Vec<String>);

impl Failures {
    fn report(&mut self, name: &str, outcome: Result<String>) -> Result<()> {
        match outcome {
            Ok(said) => say(&said)?,
            Err(error) => self.0.push(format!("{name}: {error:#}")),
        }
        Ok(())
    }

    fn finish(self, success: String) -> Result<String> {
        if self.0.is_empty() { Ok(success) } else { Err(anyhow!(self.0.join("\n"))) }
    }
}
