//! `pihost doctor`.

mod programs;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use pihost_config::{Dirs, Resources, Theme, Trust, load_registry, read_json};
use pihost_model::UNSUPPORTED;
use pihost_plugin::{Grants, Package};
use pihost_workspace::Spawner;
use serde_json::Value;

use crate::args::Args;
use crate::stdio::say;
use crate::{embedded, models, project, setup};

/// Check the configuration, the keys, the plugins, confinement, git and the toolchains. It uses no network, and runs no plugin
#[derive(Parser)]
#[command(name = "pihost doctor", bin_name = "pihost doctor")]
pub struct Doctor;

pub fn run(args: &Args) -> Result<u8> {
    let dirs = Dirs::discover(args.agent_dir.as_deref())?;
    let checks = [
        ("configuration", configuration(args, &dirs)),
        ("models", keys(&dirs)),
        ("plugins", plugins(args, &dirs)),
        ("confinement", confinement()),
        ("git", programs::git()),
    ];
    for (name, outcome) in &checks {
        let (mark, text) =
            outcome.as_ref().map_or_else(|error| ("PROBLEM", format!("{error:#}")), |text| ("ok", text.clone()));
        say(format!("{mark:8}{name}: {text}"))?;
    }
    for (purpose, found) in programs::optional() {
        let (mark, text) = found.map_or_else(|remedy| ("missing", remedy.into()), |version| ("ok", version));
        say(format!("{mark:8}{purpose}: {text}"))?;
    }
    for line in unusable(args, &dirs).unwrap_or_default() {
        say(format!("{:8}{line}", "unused"))?;
    }
    Ok(checks.iter().any(|(_, outcome)| outcome.is_err()).into())
}

fn configuration(args: &Args, dirs: &Dirs) -> Result<String> {
    let (trust, _) = project::configuration(args, dirs)?;
    let mut found = resources(args, dirs, trust)?;
    found.problems.extend(found.theme_files.iter().filter_map(|file| Some(format!("{:#}", Theme::load(file).err()?))));
    found.problems.extend(pihost_tui::check_keybindings(dirs).err().map(|error| format!("{error:#}")));
    found.problems.extend(pihost_servers::mcp::config::load(dirs, trust == Trust::Trusted).1);
    ensure!(found.problems.is_empty(), found.problems.join("\n"));
    let project = match trust {
        Trust::Trusted => "; this project is trusted",
        Trust::Untrusted if !dirs.project().exists() => "",
        _ => "; this project is not trusted",
    };
    Ok(format!(
        "{}, with {} skills and {} prompt templates{project}",
        dirs.agent.display(),
        found.skills.len(),
        found.templates.len()
    ))
}

fn resources(args: &Args, dirs: &Dirs, trust: Trust) -> Result<Resources> {
    Resources::discover(dirs, trust == Trust::Trusted, &setup::overrides(args, dirs, dirs.places.clone()).search)
}

/// What the user has set up for Pi that pihost cannot use. It is left as it is.
fn unusable(args: &Args, dirs: &Dirs) -> Result<Vec<String>> {
    let (trust, settings) = project::configuration(args, dirs)?;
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

fn plugins(args: &Args, dirs: &Dirs) -> Result<String> {
    let (_, settings) = project::configuration(args, dirs)?;
    let packages = embedded::library(dirs)?.choose(args.plugins(), &settings, &dirs.places)?;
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
    Spawner::new(BTreeSet::new()).check_confinement()?;
    Ok("the kernel keeps hidden files from commands".into())
}
