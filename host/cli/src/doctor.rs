//! `pihost doctor`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use pihost_agent::text::without_controls;
use pihost_config::{Dirs, Resources, Trust};
use pihost_plugin::{Grants, Library, Package};
use pihost_workspace::Spawner;

use crate::args::Args;
use crate::{launch, models};

/// Check the configuration, the keys, the plugins and confinement. It uses no network, and runs no plugin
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
    ];
    for (name, outcome) in &checks {
        let (mark, text) =
            outcome.as_ref().map_or_else(|error| ("PROBLEM", format!("{error:#}")), |text| ("ok", text.clone()));
        writeln!(io::stdout(), "{mark:8}{name}: {}", without_controls(&text))?;
    }
    Ok(checks.iter().any(|(_, outcome)| outcome.is_err()).into())
}

fn configuration(args: &Args, dirs: &Dirs) -> Result<String> {
    let (trust, _) = launch::configuration(args, dirs)?;
    let found = Resources::discover(dirs, trust == Trust::Trusted);
    ensure!(found.problems.is_empty(), found.problems.join("\n"));
    let project = if trust == Trust::Trusted { "trusted" } else { "not trusted" };
    Ok(format!(
        "{}, with {} skills and {} prompt templates; this project is {project}",
        dirs.agent.display(),
        found.skills.len(),
        found.templates.len()
    ))
}

fn keys(dirs: &Dirs) -> Result<String> {
    let providers: BTreeSet<String> =
        models::registry(dirs)?.available().into_iter().map(|model| model.provider).collect();
    ensure!(!providers.is_empty(), models::NO_CREDENTIALS);
    Ok(format!("usable from {}", Vec::from_iter(providers).join(", ")))
}

fn plugins(args: &Args, dirs: &Dirs, library: &Library) -> Result<String> {
    let packages =
        library.choose(&args.plugin, !args.no_plugins, &launch::configuration(args, dirs)?.1, &dirs.places)?;
    if !packages.iter().any(|package| package.manifest.capabilities.restrict) {
        bail!("no guard is enabled. `pihost plugin list` shows those that come with pihost.");
    }
    let describe = |package: &Arc<Package>| {
        Ok(format!("{}{}", package.name(), if Grants::of(dirs).allow(package)? { "" } else { " (not yet granted)" }))
    };
    Ok(packages.iter().map(describe).collect::<Result<Vec<_>>>()?.join(", "))
}

fn confinement() -> Result<String> {
    Spawner::new(BTreeSet::new()).check_confinement(false)?;
    Ok("the kernel keeps hidden files from commands".into())
}
