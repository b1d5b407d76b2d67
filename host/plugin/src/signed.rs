//! Plugins that come in signed bundles, whether as a file or installed.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use pihost_bundle::{Bundle, COMPONENT, Extra, Installed, Signer, Store};
use pihost_config::Dirs;
use pihost_workspace::read_regular;

use crate::component::{MAX_COMPONENT_BYTES, manifest_of};
use crate::manifest::Manifest;
use crate::package::{Code, Package};

pub enum Signed {
    /// Verified just now.
    Loose(Bundle),
    /// Verified when it was installed, into this folder.
    Installed(Installed, PathBuf),
}

impl Signed {
    pub fn signer(&self) -> &Signer {
        match self {
            Self::Loose(Bundle { signer, .. }) | Self::Installed(Installed { signer, .. }, _) => signer,
        }
    }

    /// The archive's.
    pub fn digest(&self) -> &str {
        match self {
            Self::Loose(Bundle { digest, .. }) | Self::Installed(Installed { digest, .. }, _) => digest,
        }
    }

    pub(crate) fn file(&self, path: &str) -> Result<Cow<'_, [u8]>> {
        match self {
            Self::Loose(bundle) => Ok(bundle.file(path).into()),
            Self::Installed(_, folder) => {
                let path = folder.join(path);
                let unreadable = || format!("cannot read {}. Install the plugin again", path.display());
                Ok(read_regular(&path, MAX_COMPONENT_BYTES).with_context(unreadable)?.into())
            }
        }
    }
}

impl Package {
    pub fn signer(&self) -> Option<&Signer> {
        self.signed().map(Signed::signer)
    }

    pub fn extras(&self) -> &[Extra] {
        match self.signed() {
            Some(Signed::Loose(Bundle { extras, .. }) | Signed::Installed(Installed { extras, .. }, _)) => extras,
            None => &[],
        }
    }

    /// The agents, skills and prompts that come with it. They are granted along with its capabilities.
    pub fn texts(&self) -> Vec<String> {
        self.extras().iter().filter(|extra| extra.reaches_model()).map(Extra::label).collect()
    }

    pub fn installed(&self) -> Option<&Installed> {
        if let Some(Signed::Installed(installed, _)) = self.signed() { Some(installed) } else { None }
    }

    /// Whether consent to `self` was also consent to all that `other` asks for and brings, whoever signed it.
    pub fn covers(&self, other: &Self) -> bool {
        let texts = self.texts();
        self.manifest.capabilities.covers(&other.manifest.capabilities)
            && other.texts().iter().all(|text| texts.contains(text))
    }

    /// Where its bundle's files are while it is loaded.
    pub(crate) fn folder(&self, dirs: &Dirs) -> Option<PathBuf> {
        Some(match self.signed()? {
            Signed::Loose(bundle) => dirs.skill_cache().join(Store::folder_name(self.name(), &bundle.digest)),
            Signed::Installed(_, folder) => folder.clone(),
        })
    }

    /// Installs a bundle that has just been verified. `project` is the folder that it is for, if not for all.
    pub fn install(&self, store: &Store, source: String, project: Option<PathBuf>) -> Result<Installed> {
        let Some(Signed::Loose(bundle)) = self.signed() else { anyhow::bail!("only a bundle can be installed") };
        let installed = Installed {
            name: self.name().into(),
            project,
            source,
            digest: bundle.digest.clone(),
            component_digest: self.digest.clone(),
            signer: bundle.signer.clone(),
            manifest: manifest_of(bundle.file(COMPONENT))?.0.into(),
            extras: bundle.extras.clone(),
        };
        store.add(&installed, bundle).map(|()| installed)
    }

    pub fn of_installed(installed: Installed, store: &Store) -> Result<Arc<Self>> {
        let (name, folder) = (&installed.name, store.folder(&installed));
        let manifest = Manifest::parse(&installed.manifest).with_context(|| {
            format!("the installed plugin {name} has an invalid manifest. `pihost plugin remove {name}` removes it")
        })?;
        Ok(Arc::new(Self {
            manifest,
            digest: installed.component_digest.clone(),
            path: Some(folder.clone()),
            code: Code::Signed(Signed::Installed(installed, folder).into()),
        }))
    }
}
