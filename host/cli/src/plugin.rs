//! `pihost plugin ...`.

mod bundles;
mod console;
pub mod develop;
mod install;
mod project;
mod rehearse;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bundles::Manager;
use clap::Parser;
pub use install::unmet_pins;
use pihost_bundle::{Extra, Standing};
use pihost_config::{Dirs, Settings, update_json};
use pihost_model::merge_json;
use pihost_plugin::{Grants, Library, Package, describe_capabilities};
use project::Language;
use serde_json::json;

use crate::args::{Args, Invocation};
use crate::launch;

/// Manage and develop plugins
#[derive(Parser)]
#[command(name = "pihost plugin", bin_name = "pihost plugin")]
pub enum Command {
    /// List the bundled, the installed and the enabled plugins
    List,
    /// Show what a plugin is and what it asks for, without running it
    Inspect {
        #[arg(value_name = "NAME|FILE|URL")]
        plugin: String,
    },
    /// Load a plugin or a stack on every start
    Enable {
        #[arg(value_name = "NAME|FILE")]
        plugin: String,
        /// Only in this project
        #[arg(short = 'l', long, alias = "local")]
        project: bool,
        /// Also grant what it asks for, so that pihost does not ask
        #[arg(long)]
        yes: bool,
    },
    /// Stop loading a plugin or a stack
    Disable {
        #[arg(value_name = "NAME|FILE")]
        plugin: String,
        /// Only in this project
        #[arg(short = 'l', long, alias = "local")]
        project: bool,
    },
    #[command(flatten)]
    Bundles(bundles::Command),
    /// Write a working plugin to ./NAME
    New {
        name: String,
        #[arg(long, value_enum, default_value = "rust")]
        lang: Language,
    },
    /// Build DIR/NAME.wasm
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Build a plugin, and run it against the scripted conversations in test.yaml and tests/*.yaml
    Test {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Start pihost with a plugin, and rebuild and swap it in on each save
    Dev {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Flags for pihost itself
        #[arg(last = true)]
        flags: Vec<String>,
    },
    /// Write each bundled plugin to DIR as a .wasm file
    Export { dir: PathBuf },
}

/// `args` holds the flags that came before the word `plugin`.
pub async fn run(command: Command, args: Args, library: Library) -> Result<u8> {
    let dirs = Dirs::discover(args.agent_dir.as_deref())?;
    let settings = || launch::configuration(&args, &dirs).map(|(_, settings)| settings);
    let mut library = library.at(&dirs);
    let manager =
        |library| anyhow::Ok(Manager { args: args.clone(), dirs: dirs.clone(), library, settings: settings()? });
    if let Command::Test { dir } | Command::Dev { dir, .. } = &command {
        // Only here can a build stand in for a bundled plugin, so that those can be worked on too.
        let (_, manifest) = project::manifest(dir)?;
        library.bundled.retain(|bundled| bundled.name() != manifest.name);
    }
    let said = match command {
        Command::List => list(&library, &settings()?, &dirs)?,
        Command::Bundles(command) => manager(library)?.run(command).await?,
        Command::Inspect { plugin } if plugin.contains("://") => {
            let manager = manager(library)?;
            inspect(&manager.fetch(&manager.source(&plugin)?, None).await?.0, &dirs)?
        }
        Command::Inspect { plugin } => inspect(&*library.find(&plugin, &dirs.places)?, &dirs)?,
        Command::Enable { plugin, project, yes } => enable(&plugin, project, yes, &library, &settings()?, &dirs)?,
        Command::Disable { plugin, project } => disable(&plugin, project, &library, &settings()?, &dirs)?,
        Command::New { name, lang } => library.check_name_is_free(&name).and_then(|()| project::create(&name, lang))?,
        Command::Build { dir } => {
            format!("Wrote {}", project::build(&dir, &dirs.cache, project::Output::Shown)?.display())
        }
        Command::Test { dir } => return rehearse::run(&dir, &dirs, library).await,
        Command::Dev { dir, flags } => {
            let built = project::build(&dir, &dirs.cache, project::Output::Shown)?.display().to_string();
            let agent_dir = dirs.agent.display().to_string();
            let invocation = Invocation::new(
                ["pihost", "--agent-dir", &agent_dir, "--plugin", &built]
                    .map(Into::into)
                    .into_iter()
                    .chain(flags)
                    .collect(),
            );
            return launch::conversation(invocation.without_plugin_flags(), &invocation, library, Some(dir)).await;
        }
        Command::Export { dir } => {
            let write = |package: &Package| {
                fs::create_dir_all(&dir)?;
                anyhow::Ok(fs::write(dir.join(format!("{}.wasm", package.name())), package.wasm()?)?)
            };
            library
                .bundled
                .iter()
                .try_for_each(|package| write(package))
                .with_context(|| format!("cannot write to {}", dir.display()))?;
            format!("Wrote {} plugins to {}", library.bundled.len(), dir.display())
        }
    };
    console::say(&said)?;
    Ok(0)
}

fn list(library: &Library, settings: &Settings, dirs: &Dirs) -> Result<String> {
    let (own, installed) = (&settings.pihost, library.installed(|_, _| true)?);
    let loaded = library.choose(&[], true, settings, &dirs.places).unwrap_or_default();
    let row = |name: &str, is_on: bool, about: &str| {
        format!("{name:<26} {:<9} {}\n", if is_on { "enabled" } else { "disabled" }, about.trim())
    };
    let bundled = library.bundled.iter().map(|package| {
        row(package.name(), loaded.iter().any(|other| other.digest == package.digest), &package.manifest.description)
    });
    let signed =
        installed.iter().filter_map(|package| Some((package, package.installed()?))).map(|(package, record)| {
            let (name, version, signer) = (package.name(), &package.manifest.version, record.signer.fingerprint());
            let bar = package.bar(settings, dirs).unwrap_or_else(|error| Some(format!("{error:#}")));
            let about = format!("{version}{}, signed by {signer}, from {}", install::scope(record), record.source);
            row(name, bar.is_none() && own.plugins.get(name) != Some(&false), &bar.unwrap_or(about))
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

fn inspect(package: &Package, dirs: &Dirs) -> Result<String> {
    let is_granted = Grants::of(dirs).allow(package)?;
    Ok(format!("{}\nGranted: {}", summary(package, dirs)?, if is_granted { "yes" } else { "not yet" }))
}

/// What a plugin is, brings and asks for. What matters most comes last, where a long list cannot push it out of sight.
fn summary(package: &Package, dirs: &Dirs) -> Result<String> {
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
        package.signed.as_ref().map_or(package.digest.as_str(), |signed| signed.digest()),
        flags.chain(subcommands).collect::<String>(),
        describe_capabilities(&manifest.capabilities),
    ))
}

/// How the settings refer to a plugin: a stack, a bundled or an installed one by name, and a file by its path.
fn settings_key(plugin: &str, project: bool, library: &Library, settings: &Settings, dirs: &Dirs) -> Result<String> {
    let find = |name: &str| library.find(name, &dirs.places);
    let mut listed = settings.pihost.plugins.keys().chain(settings.pihost.stacks.keys());
    if let Some(key) = listed.find(|key| *key == plugin || find(key).is_ok_and(|package| package.name() == plugin)) {
        return Ok(key.clone());
    }
    let package = find(plugin)?;
    Ok(match package.path.as_deref().filter(|_| package.installed().is_none()).map(pihost_workspace::real_path) {
        Some(path) if project && path.starts_with(&dirs.places.cwd) => dirs.places.short(&path),
        Some(path) => path.display().to_string(),
        None => package.name().into(),
    })
}

fn switch(key: &str, on: bool, project: bool, dirs: &Dirs) -> Result<String> {
    let file = if project { dirs.project() } else { dirs.agent.clone() }.join("settings.json");
    update_json(&file, |settings| merge_json(settings, &json!({"pihost": {"plugins": {key: on}}})))?;
    let proviso = if project { " It takes effect where the project is trusted." } else { "" };
    Ok(format!("{} {key} in {}.{proviso}\n", if on { "Enabled" } else { "Disabled" }, dirs.places.short(&file)))
}

fn enable(
    plugin: &str,
    project: bool,
    grant: bool,
    library: &Library,
    settings: &Settings,
    dirs: &Dirs,
) -> Result<String> {
    let (key, grants) = (settings_key(plugin, project, library, settings, dirs)?, Grants::of(dirs));
    let packages = library.choose(std::slice::from_ref(&key), false, settings, &dirs.places)?;
    let mut said = switch(&key, true, project, dirs)?;
    for package in packages {
        if grants.allow(&package)? {
            continue;
        }
        if grant {
            grants.store(&package)?;
        }
        let verb = if grant { "You have allowed" } else { "At its first start you will be asked to allow" };
        said += &format!("{verb} {} to:\n{}\n", package.name(), describe_capabilities(&package.manifest.capabilities));
        said.extend(package.texts().iter().map(|text| format!("  - bring the {text}\n")));
    }
    Ok(said)
}

fn disable(plugin: &str, project: bool, library: &Library, settings: &Settings, dirs: &Dirs) -> Result<String> {
    switch(&settings_key(plugin, project, library, settings, dirs)?, false, project, dirs)
}
