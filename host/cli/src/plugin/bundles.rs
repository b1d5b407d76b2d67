//! The `pihost plugin` commands for signed bundles, and those of them that make, check and publish one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use pihost_agent::text::size;
use pihost_bundle::{Bundle, Source, Standing};
use pihost_plugin::Package;
use pihost_workspace::write_in_place;

use super::consent::Consent;
use super::console::Meter;
use super::describe::summary;
use super::{Manager, project};
use crate::stdio::say_aside;

#[derive(Subcommand)]
pub enum Command {
    /// Install a signed bundle. With no source, install what this project's lock file pins
    Install {
        /// A .pibundle file, an https:// URL, or oci://HOST/NAME[:TAG]
        source: Option<String>,
        /// Only for this project, and pin it in the lock file
        #[arg(short = 'l', long, alias = "local")]
        project: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Fetch an installed plugin, or all of them, from its source again
    Update {
        name: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Remove an installed plugin, and what it was granted
    #[command(alias = "uninstall")]
    Remove { name: String },
    /// Check a bundle's files and signature, and that its signer is trusted for its name
    Verify {
        #[arg(value_name = "FILE")]
        source: String,
    },
    /// Trust an author's keys to sign the plugin of this name
    Trust {
        name: String,
        /// A file or an https:// URL, with one SSH public key on each line
        #[arg(value_name = "PUBLIC_KEY_FILE")]
        keys: String,
    },
    /// Bar a key for every plugin, or stop trusting keys for one. What they signed stops loading
    Revoke {
        /// A plugin's name, or else a key: a public key's file, a URL or a SHA256: fingerprint
        #[arg(value_name = "NAME|KEY")]
        target: String,
        /// After a name, the key to stop trusting for it. Without this, all of them
        key: Option<String>,
    },
    /// Make a signed bundle of a plugin, with its agents, skills, prompts and themes
    Pack {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// A private key, or a public one that ssh-agent holds
        #[arg(long, value_name = "SSH_KEY")]
        key: String,
        /// By default, NAME.pibundle
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Push a bundle to an OCI registry, with Docker's credentials
    Publish {
        file: String,
        /// Without a tag, it is pushed under its version and as `latest`
        #[arg(value_name = "oci://HOST/NAME[:TAG]")]
        target: String,
    },
}

impl Manager {
    /// Gives what is left to say.
    pub(super) async fn run(&self, command: Command) -> Result<String> {
        match command {
            Command::Install { source: Some(source), project, consent } => {
                self.install(&source, project, consent).await
            }
            Command::Install { source: None, consent, .. } => self.install_pinned(consent).await,
            Command::Update { name, consent } => self.update(name.as_deref(), consent).await,
            Command::Remove { name } => self.remove(&name),
            Command::Verify { source } => self.verify(&source).await,
            Command::Trust { name, keys } => self.trust(&name, &keys).await,
            Command::Revoke { target, key } => self.revoke(&target, key.as_deref()).await,
            Command::Pack { dir, key, output } => self.pack(&dir, &self.dirs.places.absolute(&key), output),
            Command::Publish { file, target } => self.publish(&file, &target).await,
        }
    }

    pub(super) fn source(&self, written: &str) -> Result<Source> {
        Source::parse(written, &self.dirs.places)
    }

    pub(super) fn proxy(&self) -> Option<&str> {
        self.settings.http_proxy.as_deref()
    }

    /// The plugin at `source`, verified apart from its signer, and its archive.
    pub(super) async fn fetch(&self, source: &Source, pinned: Option<&str>) -> Result<(Arc<Package>, Vec<u8>)> {
        let archive = {
            let mut meter = Meter::start(source);
            source.fetch(pinned, self.proxy(), &mut |done, total| meter.show(done, total)).await?
        };
        let origin = source.to_string();
        let package = self.library.verify(&archive, origin.as_ref()).with_context(|| format!("{origin} is refused"))?;
        Ok((package, archive))
    }

    fn pack(&self, dir: &Path, key: &Path, output: Option<PathBuf>) -> Result<String> {
        let packing = || {
            let archive = Bundle::pack(project::component(dir, &self.dirs.cache)?, dir, key)?;
            // So that nothing is written which would not install.
            self.library.verify(&archive, dir).map(|package| (package, archive))
        };
        let (package, archive) = packing().with_context(|| format!("cannot pack {}", dir.display()))?;
        let output = output.unwrap_or_else(|| format!("{}.pibundle", package.name()).into());
        write_in_place(&std::path::absolute(&output)?, &archive)
            .with_context(|| format!("cannot write {}", output.display()))?;
        let extras: String = package.extras().iter().map(|extra| format!("\n  - {}", extra.label())).collect();
        Ok(format!(
            "Wrote {} ({}): {} {}, signed by {}{extras}",
            output.display(),
            size(archive.len() as u64),
            package.name(),
            package.manifest.version,
            package.signer().context("it is not signed")?,
        ))
    }

    async fn verify(&self, source: &str) -> Result<String> {
        let (package, _) = self.fetch(&self.source(source)?, None).await?;
        ensure!(
            package.standing(&self.dirs)? != Some(Standing::Unknown),
            "{source} is intact, but {}",
            package.unknown_signer()
        );
        package.check(&self.settings, &self.dirs)?;
        Ok(format!("{}\nVerified: every file is as it was signed.", summary(&package, &self.dirs)?))
    }

    async fn publish(&self, file: &str, target: &str) -> Result<String> {
        let (target, (package, archive)) = (self.source(target)?, self.fetch(&self.source(file)?, None).await?);
        let (name, version) = (package.name(), &package.manifest.version);
        if matches!(target, Source::Registry { .. }) {
            say_aside(format!("Uploading {} to {target}", size(archive.len() as u64)));
        }
        let published = target.publish(archive, name, version, self.proxy()).await?;
        Ok(published.iter().map(|source| format!("Published {name} {version} as {source}\n")).collect())
    }
}
