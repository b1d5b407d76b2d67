//! How a name or a path leads to a plugin.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use pihost_bundle::{Bundle, COMPONENT, Installed, Store, digest};
use pihost_config::{Dirs, Settings};
use pihost_workspace::{Places, read_regular};

use crate::component::{MAX_COMPONENT_BYTES, check_contract, check_is_component, manifest_of};
use crate::manifest::Manifest;
use crate::package::{Code, Package};
use crate::signed::Signed;

/// What comes inside the binary.
#[derive(Clone, Copy)]
pub struct Stock {
    pub plugins: &'static [Bundled],
    /// YAML, read only when a name is no plugin's.
    pub stacks: &'static str,
    /// Writes the manual out, and gives its folder.
    pub manual: fn(&Dirs) -> io::Result<PathBuf>,
}

impl Default for Stock {
    fn default() -> Self {
        Self { plugins: &[], stacks: "", manual: |_| Err(io::ErrorKind::NotFound.into()) }
    }
}

/// A component inside the binary. Its digest and manifest are worked out at build time.
pub struct Bundled {
    /// Deflated, since it is read only to be compiled.
    pub wasm: &'static [u8],
    /// Deflated machine code, for a plugin that loads unasked. It spares the very first start a compile.
    pub native: Option<&'static [u8]>,
    pub digest: &'static str,
    /// As JSON, since reading every plugin's YAML would be a tenth of our start-up.
    pub manifest: &'static str,
}

/// Plugins that go well together.
#[derive(Clone, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stack {
    pub plugins: Vec<String>,
    /// The terminal's title.
    pub title: String,
    /// For a user who has chosen none.
    pub theme: Option<String>,
}

/// The plugins that can be named in one project.
#[derive(Clone)]
pub struct Library {
    pub bundled: Vec<Arc<Package>>,
    pub(crate) stock: Stock,
    pub(crate) dirs: Dirs,
}

impl Library {
    pub fn new(stock: Stock, dirs: &Dirs) -> Result<Self> {
        let package = |bundled: &'static Bundled| {
            let manifest = serde_json::from_str(bundled.manifest).context("a bundled plugin's manifest is invalid")?;
            let (digest, code) = (bundled.digest.into(), Code::Bundled(bundled));
            Ok(Arc::new(Package { manifest, digest, path: None, code }))
        };
        Ok(Self { bundled: stock.plugins.iter().map(package).collect::<Result<_>>()?, stock, dirs: dirs.clone() })
    }

    /// The same bundled plugins, for another project.
    pub fn at(&self, dirs: &Dirs) -> Self {
        Self { dirs: dirs.clone(), ..self.clone() }
    }

    pub fn bundled_stacks(&self) -> indexmap::IndexMap<String, Stack> {
        yaml_serde::from_str(self.stock.stacks).unwrap_or_default()
    }

    /// The user's stack of that name, or else the bundled one.
    pub fn stack(&self, name: &str, settings: &Settings) -> Option<Stack> {
        let own = settings.pihost.stacks.get(name).map(|plugins| Stack {
            plugins: plugins.clone(),
            title: name.into(),
            theme: None,
        });
        let is_plugin = || self.bundled.iter().any(|bundled| bundled.name() == name);
        own.or_else(|| if is_plugin() { None } else { self.bundled_stacks().swap_remove(name) })
    }

    /// A component, a bundle, or an installed plugin's folder. A file that is byte for byte a bundled plugin is that
    /// plugin.
    pub fn open(&self, path: &Path) -> Result<Arc<Package>> {
        let open = || {
            if path.is_dir()
                && let Some(installed) = self.installed(|installed, store| store.folder(installed) == path)?.pop()
            {
                return Ok(installed);
            }
            let wasm = read_regular(path, MAX_COMPONENT_BYTES)?;
            if Bundle::is_archive(&wasm) || path.extension().is_some_and(|ending| ending == "pibundle") {
                return self.verify(&wasm, path);
            }
            check_is_component(&wasm)?;
            let digest = digest(&wasm);
            if let Some(bundled) = self.bundled.iter().find(|bundled| bundled.digest == digest) {
                return Ok(bundled.clone());
            }
            let (_, manifest) = manifest_of(&wasm)?;
            self.check_name_is_free(&manifest.name)?;
            Ok(Arc::new(Package { manifest, digest, path: Some(path.into()), code: Code::Unsigned(wasm) }))
        };
        open().with_context(|| format!("cannot load the plugin {}", path.display()))
    }

    /// A bundled or an installed plugin's name, or a file.
    pub fn find(&self, name: &str, places: &Places) -> Result<Arc<Package>> {
        let (path, named) =
            (places.absolute(name), |name: &str| self.bundled.iter().find(|bundled| bundled.name() == name).cloned());
        if [".ts", ".js", ".mjs", ".tsx"].iter().any(|ending| name.ends_with(ending))
            || name.starts_with("npm:")
            || name.starts_with("git:")
            || name.starts_with("builtin:")
        {
            bail!(
                "{name} is a Pi extension, and pihost runs only WebAssembly plugins. docs/porting.md shows how to \
                 port one; `pihost plugin new NAME --lang typescript` is the first step."
            );
        }
        // `--plugin damage-control.wasm` works even where no such file has been written.
        match named(name).or_else(|| named(name.strip_suffix(".wasm")?).filter(|_| !path.exists())) {
            Some(bundled) => Ok(bundled),
            None if Manifest::check_name(name).is_ok()
                && let Some(installed) = self.installed(|installed, _| installed.name == name)?.pop() =>
            {
                Ok(installed)
            }
            None if path.exists() => self.open(&path),
            None => {
                let names: Vec<_> = self
                    .bundled
                    .iter()
                    .chain(&self.installed(|_, _| true).unwrap_or_default())
                    .map(|package| package.name().to_owned())
                    .chain(self.bundled_stacks().into_keys())
                    .collect();
                bail!(
                    "there is no plugin, stack or file \"{name}\". Give the path of a .wasm or .pibundle file, or one of: {}",
                    names.join(", ")
                )
            }
        }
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
            path: Some(origin.into()),
            code: Code::Signed(Signed::Loose(bundle).into()),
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
        let store = Store::of(&self.dirs);
        // A later pihost may come with a plugin whose name was free at the time.
        let is_free = |name: &str| self.bundled.iter().all(|bundled| bundled.name() != name);
        let wanted = store.here()?.into_iter().filter(|one| is_wanted(one, &store) && is_free(&one.name));
        wanted.map(|installed| Package::of_installed(installed, &store)).collect()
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
