//! What `list`, `inspect` and the consent prompt say of plugins.

use std::sync::Arc;

use anyhow::Result;
use pihost_bundle::{Extra, Installed, Standing};
use pihost_config::Dirs;
use pihost_plugin::{Asked, Grants, Package, describe_capabilities};

use super::Manager;

impl Manager {
    /// What a session would load here.
    pub(super) fn loading(&self) -> Vec<Arc<Package>> {
        self.library.choose(Asked::default(), &self.settings, &self.dirs.places).unwrap_or_default()
    }

    pub(super) fn list(&self) -> Result<String> {
        let Self { library, settings, dirs, .. } = self;
        let (own, installed, loading) = (&settings.pihost, library.installed(|_, _| true)?, self.loading());
        let row = |name: &str, is_on: bool, about: &str| {
            format!("{name:<26} {:<9} {}\n", if is_on { "enabled" } else { "disabled" }, about.trim())
        };
        let bundled = library.bundled.iter().map(|package| {
            let is_on = loading.iter().any(|other| other.digest == package.digest);
            row(package.name(), is_on, &package.manifest.description)
        });
        let signed = installed.iter().filter_map(|package| {
            let (name, version, record) = (package.name(), &package.manifest.version, package.installed()?);
            let (signer, source) = (record.signer.fingerprint(), &record.source);
            let about = format!("{version}{}, signed by {signer}, from {source}", scope(record));
            let bar = package.bar(settings, dirs).unwrap_or_else(|error| Some(format!("{error:#}")));
            Some(row(name, bar.is_none() && own.plugins.get(name) != Some(&false), &bar.unwrap_or(about)))
        });
        let is_file = |name: &&String| {
            !own.stacks.contains_key(*name)
                && library.bundled.iter().chain(&installed).all(|package| package.name() != *name)
        };
        let files = own.plugins.keys().filter(is_file).map(|path| match library.find(path, &dirs.places) {
            Ok(package) => row(package.name(), own.plugins[path], path),
            Err(error) => row(path, own.plugins[path], &format!("{error:#}")),
        });
        let stacks = own.stacks.iter().map(|(name, members)| {
            row(name, own.plugins.get(name) == Some(&true), &format!("A stack: {}", members.join(", ")))
        });
        Ok(bundled.chain(signed).chain(files).chain(stacks).collect())
    }
}

pub fn scope(installed: &Installed) -> &'static str {
    if installed.project.is_some() { " for this project" } else { "" }
}

pub fn inspect(package: &Package, dirs: &Dirs) -> Result<String> {
    let is_granted = Grants::of(dirs).allow(package)?;
    Ok(format!("{}\nGranted: {}", summary(package, dirs)?, if is_granted { "yes" } else { "not yet" }))
}

/// What a plugin is, brings and asks for. What matters most comes last, where a long list cannot push it out of sight.
pub fn summary(package: &Package, dirs: &Dirs) -> Result<String> {
    let manifest = &package.manifest;
    let flags = manifest.flags.iter().map(|flag| format!("Flag: --{}  {}\n", flag.name, flag.description));
    let subcommands =
        manifest.subcommands.iter().map(|own| format!("Command: pihost {}  {}\n", own.name, own.description));
    let listed = |heading: &str, reaches_model: bool| {
        let line = |extra: &Extra| {
            format!("  - {}: {}", extra.label(), extra.description).trim_end_matches(": ").to_owned() + "\n"
        };
        let lines: String =
            package.extras().iter().filter(|extra| extra.reaches_model() == reaches_model).map(line).collect();
        if lines.is_empty() { lines } else { format!("{heading}\n{lines}") }
    };
    let extras = listed("It comes with:", false) + &listed("It brings text that reaches the model:", true);
    let signer = package.signer().zip(package.standing(dirs)?).map_or(String::new(), |(signer, standing)| {
        let standing = match standing {
            Standing::Trusted => "which you trust for this name",
            Standing::Unknown => "an unknown signer",
            Standing::Revoked => "which you have revoked",
        };
        format!("Signed by {signer}, {standing}\n")
    });
    Ok(format!(
        "{} {} ({})\n{}\nSHA-256: {}\n{}{extras}{signer}It asks to:\n{}",
        manifest.name,
        manifest.version,
        package.origin(),
        manifest.description.trim(),
        package.signed().map_or(package.digest.as_str(), |signed| signed.digest()),
        flags.chain(subcommands).collect::<String>(),
        describe_capabilities(&manifest.capabilities),
    ))
}
