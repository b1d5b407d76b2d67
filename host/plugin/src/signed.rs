//! Plugins that come in signed bundles, whether as a file or installed.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use pihost_bundle::{Bundle, COMPONENT, Extra, Installed, Signer, Store, digest};
use pihost_config::{Dirs, Settings};
use pihost_workspace::read_regular;
use wasmparser::{Parser, Payload};

use crate::manifest::Manifest;
use crate::package::{Library, MAX_COMPONENT_BYTES, Package, check_is_component, manifest_of};

const CONTRACT: &str = "pihost:plugin";
/// Components that were built for any release of this series can be linked. A test compares it with `wit/`.
const CONTRACT_SERIES: &str = "0.1.";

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
    /// The component. An installed one is read only now, and checked against its digest.
    pub fn wasm(&self) -> Result<Cow<'_, [u8]>> {
        let Some(signed) = &self.signed else { return self.unsigned() };
        let wasm = signed.file(COMPONENT)?;
        ensure!(
            self.installed().is_none() || digest(&wasm) == self.digest,
            "its {COMPONENT} was changed after it was installed: its digest does not match. Install it again"
        );
        Ok(wasm)
    }

    pub fn signer(&self) -> Option<&Signer> {
        self.signed.as_ref().map(Signed::signer)
    }

    pub fn extras(&self) -> &[Extra] {
        match &self.signed {
            Some(Signed::Loose(Bundle { extras, .. }) | Signed::Installed(Installed { extras, .. }, _)) => extras,
            None => &[],
        }
    }

    /// The agents, skills and prompts that come with it. They are granted along with its capabilities.
    pub fn texts(&self) -> Vec<String> {
        self.extras().iter().filter(|extra| extra.reaches_model()).map(Extra::label).collect()
    }

    pub fn installed(&self) -> Option<&Installed> {
        if let Some(Signed::Installed(installed, _)) = &self.signed { Some(installed) } else { None }
    }

    /// Whether consent to `self` was also consent to all that `other` asks for and brings, whoever signed it.
    pub fn covers(&self, other: &Self) -> bool {
        let texts = self.texts();
        self.manifest.capabilities.covers(&other.manifest.capabilities)
            && other.texts().iter().all(|text| texts.contains(text))
    }

    /// Where its bundle's files are while it is loaded.
    pub(crate) fn folder(&self, dirs: &Dirs) -> Option<PathBuf> {
        Some(match self.signed.as_ref()? {
            Signed::Loose(bundle) => dirs.skill_cache().join(Store::folder_name(self.name(), &bundle.digest)),
            Signed::Installed(_, folder) => folder.clone(),
        })
    }

    /// Installs a bundle that has just been verified. `project` is the folder that it is for, if not for all.
    pub fn install(&self, store: &Store, source: String, project: Option<PathBuf>) -> Result<Installed> {
        let Some(Signed::Loose(bundle)) = &self.signed else { anyhow::bail!("only a bundle can be installed") };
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
            unsigned_wasm: Cow::default(),
            path: Some(folder.clone()),
            signed: Some(Signed::Installed(installed, folder)),
        }))
    }
}

/// Linking would fail too, but only after compiling, and without saying why.
fn check_contract(wasm: &[u8]) -> Result<()> {
    for payload in Parser::new(0).parse_all(wasm) {
        let Payload::ComponentImportSection(imports) = payload? else { continue };
        for import in imports {
            let (interface, version) = import?.name.name.split_once('@').unwrap_or_default();
            ensure!(
                interface.split('/').next() != Some(CONTRACT) || version.starts_with(CONTRACT_SERIES),
                "it was built for version {version} of the plugin contract, {CONTRACT}, and this pihost knows only \
                 {CONTRACT_SERIES}x. Upgrade pihost, or get a build for that version"
            );
        }
    }
    Ok(())
}

impl Library {
    /// The same, and also the plugins that are installed for the folder that `dirs` is in.
    pub fn at(&self, dirs: &Dirs) -> Self {
        Self { dirs: Some(dirs.clone()), ..self.clone() }
    }

    /// The plugin in `archive`, if every check but that of its signer passes. `origin` is what the user knows it by.
    pub fn verify(&self, archive: &[u8], origin: &Path) -> Result<Arc<Package>> {
        let bundle = Bundle::verify(archive)?;
        let wasm = bundle.file(COMPONENT);
        let checked = check_is_component(wasm).and_then(|()| manifest_of(wasm));
        let (_, manifest) = checked.with_context(|| format!("its {COMPONENT} is not a plugin"))?;
        check_contract(wasm)?;
        self.check_name_is_free(&manifest.name)?;
        Ok(Arc::new(Package {
            manifest,
            digest: bundle.component_digest.clone(),
            unsigned_wasm: Cow::default(),
            path: Some(origin.into()),
            signed: Some(Signed::Loose(bundle)),
        }))
    }

    pub fn check_name_is_free(&self, name: &str) -> Result<()> {
        ensure!(
            self.bundled.iter().all(|bundled| bundled.name() != name) && !self.bundled_stacks().contains_key(name),
            "{name} is the name of a bundled plugin or stack, which nothing else may take"
        );
        Ok(())
    }

    /// Those that apply here and that `is_wanted` picks.
    pub fn installed(&self, is_wanted: impl Fn(&Installed, &Store) -> bool) -> Result<Vec<Arc<Package>>> {
        let Some(store) = self.dirs.as_ref().map(Store::of) else { return Ok(Vec::new()) };
        // A later pihost may come with a plugin whose name was free at the time.
        let is_free = |name: &str| self.bundled.iter().all(|bundled| bundled.name() != name);
        let wanted = store.here()?.into_iter().filter(|one| is_wanted(one, &store) && is_free(&one.name));
        wanted.map(|installed| Package::of_installed(installed, &store)).collect()
    }

    /// An installed plugin loads unless it is disabled, or another of its name was asked for, as by its author.
    pub(crate) fn add_installed(&self, chosen: &mut Vec<Arc<Package>>, settings: &Settings) -> Result<()> {
        let installed = self.installed(|Installed { name, .. }, _| {
            settings.pihost.plugins.get(name) != Some(&false) && chosen.iter().all(|other| other.name() != name)
        })?;
        chosen.extend(installed);
        Ok(())
    }

    /// `package` as it is by now.
    pub(crate) fn reopen(&self, package: &Arc<Package>) -> Result<Arc<Package>> {
        let name = package.name();
        match &package.path {
            None => Ok(package.clone()),
            Some(path) if package.installed().is_none() => self.open(path),
            Some(_) => (self.installed(|installed, _| installed.name == name)?.pop())
                .with_context(|| format!("{name} is no longer installed. `/plugins stop {name}` stops it")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_contract_is_that_of_the_wit() {
        assert!(include_str!("../../../wit/world.wit").starts_with(&format!("package {CONTRACT}@{CONTRACT_SERIES}")));
    }
}
