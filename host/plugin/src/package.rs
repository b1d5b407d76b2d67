//! A plugin at rest, and how a name or a path leads to one.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::DeflateDecoder;
use pihost_bundle::{Bundle, digest};
use pihost_config::{Dirs, Settings};
use pihost_workspace::{Places, read_regular, real_path};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{Parser, Payload};

use crate::manifest::Manifest;
use crate::signed::Signed;

const MANIFEST_SECTION: &str = "pihost-manifest";
pub(crate) const MAX_COMPONENT_BYTES: u64 = 256 << 20;

/// A component inside the binary. Its digest and manifest are worked out at build time.
pub struct Bundled {
    /// Deflated, since it is read only to be compiled.
    pub wasm: &'static [u8],
    pub digest: &'static str,
    pub manifest: &'static str,
}

pub struct Package {
    pub manifest: Manifest,
    /// SHA-256 of the component, in hex.
    pub digest: String,
    /// Use [`Self::wasm`], which also knows a bundle's.
    pub(crate) unsigned_wasm: Cow<'static, [u8]>,
    /// `None` for a bundled plugin. [`Library::open`] leads from it to the same plugin again.
    pub path: Option<PathBuf>,
    pub signed: Option<Signed>,
}

impl Package {
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub(crate) fn unsigned(&self) -> Result<Cow<'_, [u8]>> {
        if self.path.is_some() {
            return Ok(Cow::Borrowed(&self.unsigned_wasm));
        }
        let mut wasm = Vec::new();
        DeflateDecoder::new(&self.unsigned_wasm[..]).read_to_end(&mut wasm)?;
        Ok(wasm.into())
    }

    /// A file that a guard asks to read by name is taken to hold its rules.
    pub(crate) fn rule_files(&self, dirs: &Dirs) -> Vec<PathBuf> {
        let wants = &self.manifest.capabilities;
        let named = wants.files.read.iter().filter(|pattern| wants.restrict && !pattern.contains('*'));
        named.map(|file| real_path(&dirs.locate(file))).collect()
    }

    pub fn origin(&self) -> String {
        if let Some(installed) = self.installed() {
            return format!("installed from {}", installed.source);
        }
        self.path.as_ref().map_or_else(|| "bundled".into(), |path| path.display().to_string())
    }
}

pub(crate) fn check_is_component(wasm: &[u8]) -> Result<()> {
    ensure!(
        !Parser::is_core_wasm(wasm),
        "it is a core WebAssembly module, not a component. Build it with `pihost plugin build`"
    );
    ensure!(
        Parser::is_component(wasm),
        "it is not a WebAssembly component. A plugin is the .wasm file that `pihost plugin build` writes"
    );
    Ok(())
}

/// The manifest's text, and what it says.
pub(crate) fn manifest_of(wasm: &[u8]) -> Result<(&str, Manifest)> {
    let text = embedded_manifest(wasm)?
        .context("it has no manifest. Build it with `pihost plugin build`, which embeds plugin.yaml")?;
    Ok((text, Manifest::parse(text).context("its manifest is invalid")?))
}

/// A toolchain may leave the manifest in the component or in a module inside it. The last one counts.
fn embedded_manifest(wasm: &[u8]) -> Result<Option<&str>> {
    let mut found = None;
    for payload in Parser::new(0).parse_all(wasm) {
        if let Payload::CustomSection(section) = payload.context("it is damaged. Build or download it again")?
            && section.name() == MANIFEST_SECTION
        {
            found = Some(str::from_utf8(section.data()).context("its manifest is not UTF-8")?);
        }
    }
    Ok(found)
}

/// Turns a compiler's output into a plugin: a component that carries `manifest`.
pub fn finish_component(built: &[u8], manifest: &str) -> Result<Vec<u8>> {
    let mut component = if Parser::is_core_wasm(built) {
        wit_component::ComponentEncoder::default().validate(true).module(built)?.encode()?
    } else {
        built.to_vec()
    };
    if embedded_manifest(&component)? != Some(manifest) {
        CustomSection { name: MANIFEST_SECTION.into(), data: manifest.as_bytes().into() }
            .append_to_component(&mut component);
    }
    Ok(component)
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

/// The plugins that can be named.
#[derive(Clone)]
pub struct Library {
    pub bundled: Vec<Arc<Package>>,
    /// YAML, read only when a name is no plugin's.
    pub(crate) stacks: &'static str,
    /// Writes the manual out, and gives its folder.
    pub manual: fn(&Dirs) -> std::io::Result<PathBuf>,
    /// Where to look for installed plugins, once that is known.
    pub(crate) dirs: Option<Dirs>,
}

impl Library {
    pub fn new(bundled: &'static [Bundled], stacks: &'static str) -> Result<Self> {
        let package = |bundled: &Bundled| {
            let manifest = Manifest::parse(bundled.manifest).context("a bundled plugin's manifest is invalid")?;
            let (digest, unsigned_wasm) = (bundled.digest.into(), bundled.wasm.into());
            Ok(Arc::new(Package { manifest, digest, unsigned_wasm, path: None, signed: None }))
        };
        Ok(Self {
            bundled: bundled.iter().map(package).collect::<Result<_>>()?,
            stacks,
            manual: |_| Err(std::io::ErrorKind::NotFound.into()),
            dirs: None,
        })
    }

    pub fn bundled_stacks(&self) -> indexmap::IndexMap<String, Stack> {
        yaml_serde::from_str(self.stacks).unwrap_or_default()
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
            Ok(Arc::new(Package {
                manifest,
                digest,
                unsigned_wasm: wasm.into(),
                path: Some(path.into()),
                signed: None,
            }))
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

    /// What to load: the defaults and the enabled plugins if `with_enabled`, those in `named`, and then the installed ones.
    pub fn choose(
        &self,
        named: &[String],
        with_enabled: bool,
        settings: &Settings,
        places: &Places,
    ) -> Result<Vec<Arc<Package>>> {
        let switches = &settings.pihost.plugins;
        let is_default = |bundled: &&Arc<Package>| {
            let Manifest { name, default, default_if, .. } = &bundled.manifest;
            !switches.contains_key(name)
                && (*default || default_if.as_ref().is_some_and(|condition| condition.holds(settings, places)))
        };
        let mut chosen: Vec<_> = self.bundled.iter().filter(is_default).filter(|_| with_enabled).cloned().collect();
        let enabled = switches.iter().filter(|(_, on)| **on && with_enabled).map(|(name, _)| (name, true));
        for (name, from_settings) in enabled.chain(named.iter().map(|name| (name, false))) {
            for member in &self.stack(name, settings).map_or_else(|| vec![name.clone()], |stack| stack.plugins) {
                let package = match self.find(member, places) {
                    Err(error) if from_settings => {
                        bail!("{error:#}\nIt is enabled in your settings. `pihost plugin disable {name}` turns it off.")
                    }
                    found => found?,
                };
                // One that merely is installed does not keep pihost from starting. It is left out later.
                if let Some(dirs) = self.dirs.as_ref().filter(|_| !from_settings || package.installed().is_none())
                    && let Some(why) = package.bar(settings, dirs)?
                {
                    bail!(why);
                }
                match chosen.iter().find(|other| other.name() == package.name()) {
                    Some(other) if other.digest == package.digest => {}
                    Some(other) => {
                        bail!(
                            "two different plugins are named {}: {} and {}. Leave one out; --no-plugins drops the \
                             enabled ones.",
                            package.name(),
                            other.origin(),
                            package.origin()
                        )
                    }
                    None => chosen.push(package),
                }
            }
        }
        if with_enabled {
            self.add_installed(&mut chosen, settings)?;
        }
        let replaced: Vec<String> = chosen
            .iter()
            .filter(|package| package.path.is_none())
            .filter_map(|package| package.manifest.replaces.clone())
            .collect();
        chosen.retain(|package| !replaced.contains(&package.manifest.name));
        Ok(chosen)
    }
}
