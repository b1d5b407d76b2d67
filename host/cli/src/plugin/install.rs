//! Installing, updating and removing plugins, and the consent that each step needs.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pihost_bundle::{Installed, Lock, Pin, Signers, Source, Standing, Store, compare_versions};
use pihost_config::{Dirs, Settings};
use pihost_plugin::{Grants, Package, describe_capabilities, precompile};
use serde_json::Value;

use super::bundles::Manager;
use super::console::{confirm, note, say};
use super::summary;
use crate::args::Invocation;
use crate::launch::has_terminal;

#[derive(Clone, Copy, clap::Args)]
pub struct Consent {
    /// Grant what it asks for. This never accepts an unknown signer or an older version
    #[arg(short, long)]
    yes: bool,
    /// Accept a version that is older than the installed one
    #[arg(long)]
    allow_older: bool,
}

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

/// A warning for the start of a session, if the project pins plugins that are not installed for it.
pub fn unmet_pins(dirs: &Dirs) -> Option<String> {
    let unmet = || {
        let mut pins = Lock::of(&dirs.places.cwd)?.pins;
        let here = if pins.is_empty() { Vec::new() } else { Store::of(dirs).here()? };
        pins.retain(|name, pin| !here.iter().any(|installed| installed.name == *name && pin.is_met_by(installed)));
        anyhow::Ok(Vec::from_iter(pins.into_keys().take(10)).join(", "))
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
        let (lock, mut own) = (Lock::of(&self.dirs.places.cwd)?, Store::of(&self.dirs).all()?);
        ensure!(
            lock.path.exists(),
            "give a bundle's file, URL or oci:// reference. Without one, this installs what {} pins, and there is no \
             such file",
            self.dirs.places.short(&lock.path)
        );
        own.retain(|installed| installed.project == project);
        for (name, pin) in &lock.pins {
            let installing = async {
                match own.iter().find(|installed| installed.name == *name && pin.is_met_by(installed)) {
                    Some(installed) if self.is_ready(installed) => Ok(format!("{name} is installed already.")),
                    _ => {
                        let (source, project) = (self.source(&pin.source)?, project.clone());
                        self.fulfil(Order { source, project, name: Some(name), pin: Some(pin), consent }).await
                    }
                }
            };
            failures.report(name, installing.await)?;
        }
        for installed in own.iter().filter(|installed| !lock.pins.contains_key(&installed.name)) {
            let name = &installed.name;
            // It may be a guard, and anybody can edit the lock file.
            let agreed = ask(consent.yes, &format!("The lock file no longer pins {name}. Remove it?"), "--yes");
            failures.report(name, agreed.and_then(|()| self.uninstall(installed)))?;
        }
        failures.finish(format!("This project has all that {} pins.", self.dirs.places.short(&lock.path)))
    }

    /// Whether it would load as it is.
    fn is_ready(&self, installed: &Installed) -> bool {
        Package::of_installed(installed.clone(), &Store::of(&self.dirs)).is_ok_and(|package| {
            package.check(&self.settings, &self.dirs).is_ok()
                && matches!(Grants::of(&self.dirs).allow(&package), Ok(true))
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
        let (all, mut failures) = (Store::of(&self.dirs).here()?, Failures::default());
        for installed in &all {
            failures.report(&installed.name, update(installed).await)?;
        }
        failures.finish(if all.is_empty() { "No plugins are installed." } else { "Every plugin is up to date." }.into())
    }

    fn installed(&self, name: &str) -> Result<Installed> {
        let (store, is_named) = (Store::of(&self.dirs), |installed: &Installed| installed.name == name);
        match (store.here()?.into_iter().find(is_named), store.all()?.into_iter().find(is_named)) {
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
        Store::of(&self.dirs).remove(installed)?;
        let is_switched = Settings::load(&self.dirs, false)?.pihost.plugins.contains_key(name);
        if self.drop_unused_grants(name)? == 0 && is_switched {
            Settings::save(&self.dirs, &format!("pihost.plugins.{name}"), Value::Null)?;
        }
        Ok(format!("Removed {name}{}.", scope(installed)))
    }

    /// What an earlier version was granted must not let a later one have it unasked. Gives how many are installed.
    fn drop_unused_grants(&self, name: &str) -> Result<usize> {
        let store = Store::of(&self.dirs);
        let namesakes = store.all()?.into_iter().filter(|installed| installed.name == name);
        let packages: Vec<_> =
            namesakes.filter_map(|installed| Package::of_installed(installed, &store).ok()).collect();
        Grants::of(&self.dirs).keep_only(name, &packages).map(|()| packages.len())
    }

    /// Nothing is written until the bundle has been verified, agreed to, compiled and linked.
    async fn fulfil(&self, Order { source, project, name, pin, consent }: Order<'_>) -> Result<String> {
        let lock = project.as_deref().filter(|_| pin.is_none()).map(Lock::of).transpose()?;
        let (package, _) = self.fetch(&source, pin.map(Pin::digest).as_deref()).await?;
        let (found, version, signer) =
            (package.name(), &package.manifest.version, package.signer().context("it is not signed")?);
        if let Some(name) = name {
            ensure!(name == found, "{source} holds the plugin {found}, not {name}");
        }
        if let Some(Pin { signer: pinned, .. }) = pin {
            ensure!(*pinned == signer.fingerprint(), "{source} is signed by {signer}, but the lock file pins {pinned}");
        }
        package.check(&self.settings, &self.dirs)?;
        self.check_fits(&package)?;

        let store = Store::of(&self.dirs);
        let candidates = if project.is_some() { store.here()? } else { store.all()? };
        let replaced =
            candidates.into_iter().find(|old| old.name == found && (project.is_some() || old.project.is_none()));
        let old = replaced.and_then(|old| Package::of_installed(old, &store).ok());
        self.agree(&package, old.as_deref(), consent)?;
        precompile(&package, &self.dirs, || note(&format!("Compiling {found} for this machine")))
            .with_context(|| format!("{source} is refused: it does not fit this pihost's plugin contract"))?;

        Signers::of(&self.dirs).trust(found, signer)?;
        Grants::of(&self.dirs).store(&package)?;
        let installed = package.install(&store, source.to_string(), project);
        self.drop_unused_grants(found)?;
        let installed = installed?;
        lock.map(|lock| lock.pin(&installed, version)).transpose()?;

        let outcome = match old.as_ref().and_then(|old| Some((old.installed()?, &old.manifest.version))) {
            Some((old, before)) if old.project == installed.project && old.digest != installed.digest => {
                format!("Updated {found} from {before} to {version}{}.", scope(&installed))
            }
            Some((old, _)) if old.project == installed.project => format!("{found} {version} is up to date."),
            _ => format!("Installed {found} {version}{}.", scope(&installed)),
        };
        Ok(outcome + &self.proviso(&installed))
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

    /// What a session would load here.
    fn loading(&self) -> Vec<Arc<Package>> {
        self.library.choose(&[], true, &self.settings, &self.dirs.places).unwrap_or_default()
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

    /// Shows what is new about `package`, and fails unless the user agrees to each part of it.
    fn agree(&self, package: &Package, old: Option<&Package>, consent: Consent) -> Result<()> {
        let (name, version, grants) = (package.name(), &package.manifest.version, Grants::of(&self.dirs));
        let is_unknown = package.standing(&self.dirs)? == Some(Standing::Unknown);
        let is_granted = match old {
            Some(old) => old.signer() == package.signer() && old.covers(package) && grants.allow(old)?,
            None => false,
        };
        if is_unknown || !is_granted {
            say(&summary(package, &self.dirs)?)?;
        }
        let digest = |package: &Package| package.signed.as_ref().map(|signed| signed.digest().to_owned());
        if let Some(old) = old.filter(|old| digest(old) != digest(package)) {
            say(&changes(old, package))?;
        }

        if is_unknown {
            ensure!(has_terminal(), package.unknown_signer());
            say("Before you trust this key, compare its fingerprint with the author's own.")?;
            ensure!(confirm(&format!("Trust it to sign {name}?"))?, "nothing was changed");
        }
        if let Some(before) = old.map(|old| &old.manifest.version) {
            let relation = match compare_versions(version, before) {
                Some(Ordering::Less) => Some("is"),
                None => Some("may be"),
                _ => None,
            };
            if let Some(relation) = relation {
                let question =
                    format!("{name} {version} {relation} older than the installed version, {before}. Go back to it?");
                ask(consent.allow_older, &question, "--allow-older")?;
            }
        }
        ask(is_granted || consent.yes, &format!("Install {name} {version}, and grant it this?"), "--yes")
    }
}

pub fn scope(installed: &Installed) -> &'static str {
    if installed.project.is_some() { " for this project" } else { "" }
}

/// Fails unless the user agrees, now or ahead of time with `flag`.
fn ask(is_agreed: bool, question: &str, flag: &str) -> Result<()> {
    ensure!(
        is_agreed || has_terminal(),
        "this needs your consent, and there is no terminal: {question} To agree, add {flag}"
    );
    ensure!(is_agreed || confirm(question)?, "nothing was changed");
    Ok(())
}

/// How the signer and the grants of `new` differ from those of `old`.
fn changes(old: &Package, new: &Package) -> String {
    let lines = |package: &Package| -> Vec<String> {
        let wants = describe_capabilities(&package.manifest.capabilities);
        let granted =
            wants.lines().filter_map(|line| line.strip_prefix("  - ")).filter(|line| !line.starts_with("nothing"));
        let signer = package.signer().map(|signer| format!("signer {signer}"));
        signer.into_iter().chain(granted.map(Into::into)).chain(package.texts()).collect()
    };
    let only_in = |one: &[String], other: &[String], mark: &str| -> String {
        one.iter().filter(|line| !other.contains(line)).map(|line| format!("\n  {mark} {line}")).collect()
    };
    let (before, after, since) = (lines(old), lines(new), format!("{} {}", old.name(), old.manifest.version));
    match only_in(&before, &after, "-") + &only_in(&after, &before, "+") {
        none if none.is_empty() && old.covers(new) => format!("The signer and the grants are the same as for {since}."),
        none if none.is_empty() => format!("It asks for more than {since} did."),
        listed => format!("Changes since {since}:{listed}"),
    }
}

/// One plugin's failure does not hold up the others.
#[derive(Default)]
struct Failures(Vec<String>);

impl Failures {
    fn report(&mut self, name: &str, outcome: Result<String>) -> Result<()> {
        outcome.map_or_else(
            |error| {
                self.0.push(format!("{name}: {error:#}"));
                Ok(())
            },
            |said| say(&said),
        )
    }

    fn finish(self, success: String) -> Result<String> {
        if self.0.is_empty() { Ok(success) } else { Err(anyhow!(self.0.join("\n"))) }
    }
}
