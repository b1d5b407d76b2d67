//! The `pihost plugin` commands for signed bundles, and those of them that make, check and trust one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use pihost_agent::text::size;
use pihost_bundle::{Bundle, Signer, Signers, Source, Standing, Store};
use pihost_config::{Dirs, Settings};
use pihost_plugin::{Library, Manifest, Package};
use pihost_workspace::write_in_place;

use super::console::{Meter, note};
use super::install::Consent;
use super::{project, summary};
use crate::args::Args;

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

/// What these commands work with.
pub struct Manager {
    pub args: Args,
    pub dirs: Dirs,
    pub library: Library,
    pub settings: Settings,
}

impl Manager {
    /// Gives what is left to say.
    pub async fn run(&self, command: Command) -> Result<String> {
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

    pub fn source(&self, written: &str) -> Result<Source> {
        Source::parse(written, &self.dirs.places)
    }

    fn proxy(&self) -> Option<&str> {
        self.settings.http_proxy.as_deref()
    }

    /// The plugin at `source`, verified apart from its signer, and its archive.
    pub async fn fetch(&self, source: &Source, pinned: Option<&str>) -> Result<(Arc<Package>, Vec<u8>)> {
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
            note(&format!("Uploading {} to {target}", size(archive.len() as u64)));
        }
        let published = target.publish(archive, name, version, self.proxy()).await?;
        Ok(published.iter().map(|source| format!("Published {name} {version} as {source}\n")).collect())
    }

    async fn trust(&self, name: &str, keys: &str) -> Result<String> {
        Manifest::check_name(name)?;
        self.library.check_name_is_free(name)?;
        let (signers, keys, mut said) =
            (Signers::of(&self.dirs), self.source(keys)?.keys(self.proxy()).await?, String::new());
        let standings = keys.iter().map(|key| signers.standing(name, key)).collect::<Result<Vec<_>>>()?;
        // An author's list may still hold a key that the user has revoked.
        let has_good_key = standings.iter().any(|standing| *standing != Standing::Revoked);
        for (key, standing) in keys.iter().zip(standings) {
            said += &match standing {
                Standing::Revoked if has_good_key => format!("Left out {key}, which you have revoked.\n"),
                _ => signers.trust(name, key).map(|()| format!("Trusted {key} to sign {name}.\n"))?,
            };
        }
        Ok(said)
    }

    async fn keys(&self, written: &str) -> Result<Vec<Signer>> {
        if !written.starts_with("SHA256:") {
            return self.source(written)?.keys(self.proxy()).await;
        }
        let signing = Store::of(&self.dirs).all()?.into_iter().map(|installed| installed.signer);
        let mut known = signing.chain(Signers::of(&self.dirs).with_fingerprint(written)?);
        let key = known.find(|signer| signer.fingerprint() == written);
        Ok(vec![key.with_context(|| format!("no trusted key has the fingerprint {written}. Give the key's file"))?])
    }

    async fn revoke(&self, target: &str, key: Option<&str>) -> Result<String> {
        let (signers, mut said) = (Signers::of(&self.dirs), String::new());
        let (is_name, trusted) = (Manifest::check_name(target).is_ok(), signers.keys_for(target)?);
        let is_key = !is_name || trusted.is_empty() && self.dirs.places.absolute(target).is_file();
        let keys = match key {
            None if is_key => self.keys(target).await?,
            None => trusted.clone(),
            Some(key) => self.keys(key).await?.into_iter().filter(|key| trusted.contains(key)).collect(),
        };
        ensure!(!keys.is_empty(), "{} is trusted for {target}", if key.is_some() { "no such key" } else { "no key" });
        for signer in &keys {
            said += &match key {
                None if is_key => signers.revoke(signer).map(|()| format!("Revoked {signer} for every plugin.\n"))?,
                _ => signers.withdraw(target, signer).map(|()| format!("Revoked {signer} for {target}.\n"))?,
            };
        }
        for one in Store::of(&self.dirs).all()?.iter().filter(|installed| keys.contains(&installed.signer)) {
            if signers.standing(&one.name, &one.signer)? != Standing::Trusted {
                said += &format!("{} no longer loads. A session that is running stops it at /reload.\n", one.name);
            }
        }
        Ok(said)
    }
}
