//! `pihost doctor`.

mod programs;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use pihost_agent::text::without_controls;
use pihost_config::{Dirs, Resources, Theme, Trust, load_registry, read_json};
use pihost_model::UNSUPPORTED;
use pihost_plugin::{Grants, Library, Package};
use pihost_workspace::Spawner;
use serde_json::Value;

use crate::args::Args;
use crate::{launch, models};

/// Check the configuration, the keys, the plugins, confinement, git and the toolchains. It uses no network, and runs no plugin
#[derive(Parser)]
#[command(name = "pihost doctor", bin_name = "pihost doctor")]
pub struct Doctor;

pub fn run(args: &Args, library: &Library) -> Result<u8> {
    let dirs = Dirs::discover(args.agent_dir.as_deref())?;
    let checks = [
        ("configuration", configuration(args, &dirs)),
        ("models", keys(&dirs)),
        ("plugins", plugins(args, &dirs, library)),
        ("confinement", confinement()),
        ("git", programs::git()),
    ];
    for (name, outcome) in &checks {
        let (mark, text) =
            outcome.as_ref().map_or_else(|error| ("PROBLEM", format!("{error:#}")), |text| ("ok", text.clone()));
        writeln!(io::stdout(), "{mark:8}{name}: {}", without_controls(&text))?;
    }
    for (purpose, found) in programs::optional() {
        let (mark, text) = found.map_or_else(|remedy| ("missing", remedy.into()), |version| ("ok", version));
        writeln!(io::stdout(), "{mark:8}{purpose}: {}", without_controls(&text))?;
    }
    for line in unusable(args, &dirs).unwrap_or_default() {
        writeln!(io::stdout(), "{:8}{}", "unused", without_controls(&line))?;
    }
    Ok(checks.iter().any(|(_, outcome)| outcome.is_err()).into())
}

fn configuration(args: &Args, dirs: &Dirs) -> Result<String> {
    let (trust, _) = launch::configuration(args, dirs)?;
    let mut found = resources(args, dirs, trust)?;
    found.problems.extend(found.theme_files.iter().filter_map(|file| Some(format!("{:#}", Theme::load(file).err()?))));
    found.problems.extend(pihost_tui::check_keybindings(dirs).err().map(|error| format!("{error:#}")));
    found.problems.extend(pihost_servers::mcp::config::load(dirs, trust == Trust::Trusted).1);
    ensure!(found.problems.is_empty(), found.problems.join("\n"));
    let project = if trust == Trust::Trusted { "trusted" } else { "not trusted" };
    Ok(format!(
        "{}, with {} skills and {} prompt templates; this project is {project}",
        dirs.agent.display(),
        found.skills.len(),
        found.templates.len()
    ))
}

fn resources(args: &Args, dirs: &Dirs, trust: Trust) -> Result<Resources> {
    Resources::discover(dirs, trust == Trust::Trusted, &launch::overrides(args, dirs, dirs.places.clone()).search)
}

/// What the user has set up for Pi that pihost cannot use. It is left as it is.
fn unusable(args: &Args, dirs: &Dirs) -> Result<Vec<String>> {
    let (trust, settings) = launch::configuration(args, dirs)?;
    let (found, registry, mut lines) = (resources(args, dirs, trust)?, load_registry(dirs)?, Vec::new());
    lines.extend(
        found.extensions.iter().map(|path| format!("TypeScript extension {}: see docs/porting.md", path.display())),
    );
    lines.extend(found.missing_packages.iter().map(|source| format!("package {source}: Pi has not installed it")));
    let signed_in = registry.stored().filter(|(_, kind)| *kind == "oauth");
    lines
        .extend(signed_in.map(|(provider, _)| format!("subscription sign-in for {provider}: pihost needs an API key")));
    let is_set_up = |id: &str| registry.is_configured(id) || settings.default_provider.as_deref() == Some(id);
    let providers = UNSUPPORTED.iter().filter(|(id, _)| is_set_up(id));
    lines.extend(providers.map(|(id, why)| format!("provider {id}: it {why}")));
    lines.extend(
        registry
            .unspoken()
            .iter()
            .map(|model| format!("model {}: pihost does not speak {}", model.reference(), model.api)),
    );
    for layer in dirs.layers(trust == Trust::Trusted) {
        let settings = read_json::<Value>(&layer.join("settings.json")).unwrap_or_default();
        let has_codemode = !settings["codemode"].is_null() || settings["defaultTools"].to_string().contains("codemode");
        lines.extend(has_codemode.then(|| format!("codemode, in {}", layer.join("settings.json").display())));
    }
    Ok(lines)
}

fn keys(dirs: &Dirs) -> Result<String> {
    let providers: BTreeSet<String> =
        load_registry(dirs)?.available().into_iter().map(|model| model.provider).collect();
    ensure!(!providers.is_empty(), models::NO_CREDENTIALS);
    Ok(format!("usable from {}", Vec::from_iter(providers).join(", ")))
}

fn plugins(args: &Args, dirs: &Dirs, library: &Library) -> Result<String> {
    let (_, settings) = launch::configuration(args, dirs)?;
    let packages = library.at(dirs).choose(&args.plugin, !args.no_plugins, &settings, &dirs.places)?;
    if !packages.iter().any(|package| package.manifest.capabilities.restrict) {
        bail!("no guard is enabled. `pihost plugin list` shows those that come with pihost.");
    }
    let describe = |package: &Arc<Package>| {
        package.check(&settings, dirs)?;
        Ok(format!("{}{}", package.name(), if Grants::of(dirs).allow(package)? { "" } else { " (not yet granted)" }))
    };
    Ok(packages.iter().map(describe).collect::<Result<Vec<_>>>()?.join(", "))
}

fn confinement() -> Result<String> {
    Spawner::new(BTreeSet::new()).check_confinement(false)?;
    Ok("the kernel keeps hidden files from commands".into())
}
