//! `pihost plugin ...`.

mod bundles;
mod consent;
mod console;
mod describe;
pub mod develop;
mod install;
mod project;
mod rehearse;
mod switch;
mod trust;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use describe::inspect;
pub use install::unmet_pins;
use pihost_bundle::{Signers, Store};
use pihost_config::{Dirs, Settings};
use pihost_plugin::{Grants, Library};
use project::{Language, Output};

use crate::args::Args;
use crate::invocation::Invocation;
use crate::project::configuration;
use crate::{embedded, launch};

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

/// What the commands that list, install and enable plugins work with.
struct Manager {
    args: Args,
    dirs: Dirs,
    library: Library,
    settings: Settings,
    store: Store,
    signers: Signers,
    grants: Grants,
}

impl Manager {
    fn new(args: Args, dirs: Dirs, library: Library) -> Result<Self> {
        let (_, settings) = configuration(&args, &dirs)?;
        let (store, signers, grants) = (Store::of(&dirs), Signers::of(&dirs), Grants::of(&dirs));
        Ok(Self { args, dirs, library, settings, store, signers, grants })
    }
}

/// `args` holds the flags that came before the word `plugin`.
pub async fn run(command: Command, args: Args) -> Result<u8> {
    let dirs = Dirs::discover(args.agent_dir.as_deref())?;
    let mut library = embedded::library(&dirs)?;
    let manager = |library| Manager::new(args, dirs.clone(), library);
    if let Command::Test { dir } | Command::Dev { dir, .. } = &command {
        // Only here can a build stand in for a bundled plugin, so that those can be worked on too.
        let (_, manifest) = project::manifest(dir)?;
        library.bundled.retain(|bundled| bundled.name() != manifest.name);
    }
    let said = match command {
        Command::List => manager(library)?.list()?,
        Command::Bundles(command) => manager(library)?.run(command).await?,
        Command::Inspect { plugin } if plugin.contains("://") => {
            let manager = manager(library)?;
            inspect(&manager.fetch(&manager.source(&plugin)?, None).await?.0, &dirs)?
        }
        Command::Inspect { plugin } => inspect(&*library.find(&plugin, &dirs.places)?, &dirs)?,
        Command::Enable { plugin, project, yes } => manager(library)?.enable(&plugin, project, yes)?,
        Command::Disable { plugin, project } => manager(library)?.disable(&plugin, project)?,
        Command::New { name, lang } => library.check_name_is_free(&name).and_then(|()| project::create(&name, lang))?,
        Command::Build { dir } => format!("Wrote {}", project::build(&dir, &dirs.cache, Output::Shown)?.display()),
        Command::Test { dir } => return rehearse::run(&dir, &dirs, library).await,
        Command::Dev { dir, flags } => {
            let built = project::build(&dir, &dirs.cache, Output::Shown)?.display().to_string();
            let own = ["pihost", "--agent-dir", &dirs.agent.display().to_string(), "--plugin", &built].map(Into::into);
            let invocation = Invocation::new(own.into_iter().chain(flags).collect());
            return launch::conversation(invocation.without_plugin_flags(), &invocation, dirs, library, Some(dir))
                .await;
        }
        Command::Export { dir } => {
            export(&library, &dir).with_context(|| format!("cannot write to {}", dir.display()))?
        }
    };
    console::say(&said)?;
    Ok(0)
}

fn export(library: &Library, dir: &Path) -> Result<String> {
    fs::create_dir_all(dir)?;
    for package in &library.bundled {
        fs::write(dir.join(format!("{}.wasm", package.name())), package.wasm()?)?;
    }
    Ok(format!("Wrote {} plugins to {}", library.bundled.len(), dir.display()))
}
