//! A plugin's source folder: making one, and building it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use pihost_agent::text::tail;
use pihost_bundle::{COMPONENT, EXTRA_FOLDERS};
use pihost_config::read_text;
use pihost_plugin::{Manifest, finish_component};
use pihost_workspace::write_in_place;

/// Each language's template and build script, by their paths under `sdk-guest/`.
static SDK: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
const PLACEHOLDER: &str = "my-plugin";
/// What builds, `pack` and editors write, which must not set off a build.
const GENERATED: [&str; 5] = ["target", "node_modules", "__pycache__", "Cargo.lock", "package-lock.json"];
const GENERATED_ENDINGS: [&str; 3] = [".wasm", ".pibundle", "~"];

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "ts")]
    Typescript,
    #[value(alias = "py")]
    Python,
    C,
}

/// Where the compiler's messages go.
#[derive(PartialEq)]
pub enum Output {
    Shown,
    /// Into the error, if there is one. The terminal is in use.
    Kept,
}

impl Language {
    fn files(self, folder: &str) -> impl Iterator<Item = (&'static str, &'static [u8])> {
        let prefix = format!("{}/{folder}", ["rust", "typescript", "python", "c"][self as usize]);
        SDK.iter().filter_map(move |(path, bytes)| Some((path.strip_prefix(&prefix)?, *bytes)))
    }

    fn of(dir: &Path) -> Option<Self> {
        let markers =
            [("Cargo.toml", Self::Rust), ("package.json", Self::Typescript), ("pyproject.toml", Self::Python)];
        let has_c = || {
            fs::read_dir(dir)
                .into_iter()
                .flatten()
                .flatten()
                .any(|entry| entry.path().extension().is_some_and(|ending| ending == "c"))
        };
        markers
            .iter()
            .find(|(file, _)| dir.join(file).exists())
            .map(|(_, language)| *language)
            .or_else(|| has_c().then_some(Self::C))
    }
}

pub fn create(name: &str, language: Language) -> Result<String> {
    Manifest::check_name(name)?;
    fs::create_dir(name)
        .with_context(|| format!("cannot create ./{name}. Choose another name, or move what is there"))?;
    for (path, bytes) in language.files("template/") {
        let text = String::from_utf8_lossy(bytes);
        let text = if path.starts_with("pihost-sdk/") { text.into_owned() } else { text.replace(PLACEHOLDER, name) };
        write_in_place(&std::path::absolute(name)?.join(path), text.as_bytes())?;
    }
    Ok(format!(
        "Wrote ./{name}. Next:\n  pihost plugin test {name}    build it, and try it without a model\n  pihost plugin \
         dev {name}     use it in a session, rebuilt on each save\n  pihost plugin build {name}   write \
         {name}/{name}.wasm"
    ))
}

/// The text of `dir`'s manifest, and what it says.
pub fn manifest(dir: &Path) -> Result<(String, Manifest)> {
    let path = dir.join("plugin.yaml");
    let text = read_text(&path)?.with_context(|| {
        format!("{} has no plugin.yaml. `pihost plugin new NAME` makes a plugin's folder.", dir.display())
    })?;
    Manifest::parse(&text).with_context(|| path.display().to_string()).map(|manifest| (text, manifest))
}

/// When each file that could go into a build was last changed. Code can include a file of any kind.
pub fn sources(dir: &Path) -> BTreeMap<PathBuf, Option<SystemTime>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_generated = GENERATED.contains(&&*name) || GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending));
        match entry.metadata() {
            _ if is_generated || name.starts_with('.') => {}
            Ok(metadata) if metadata.is_dir() => found.extend(sources(&entry.path())),
            metadata => _ = found.insert(entry.path(), metadata.and_then(|metadata| metadata.modified()).ok()),
        }
    }
    found
}

/// The plugin in `dir`, which is built first if its source is newer. A folder with no source holds it as `plugin.wasm`.
pub fn component(dir: &Path, cache: &Path) -> Result<Vec<u8>> {
    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let unpacked = dir.join(COMPONENT);
    if unpacked.exists() && !dir.join("plugin.yaml").exists() {
        return read(&unpacked);
    }
    let (text, manifest) = manifest(dir)?;
    let built = dir.join(format!("{}.wasm", manifest.name));
    let built_at = built.metadata().and_then(|file| file.modified()).ok();
    let is_extra = |path: &Path| EXTRA_FOLDERS.iter().any(|name| path.starts_with(dir.join(name)));
    match Language::of(dir) {
        // Not every toolchain gives the same bytes twice, so a build that is current is kept.
        Some(_) if sources(dir).iter().any(|(path, changed)| !is_extra(path) && *changed > built_at) => {
            read(&build(dir, cache, Output::Shown)?)
        }
        _ => finish_component(&read(if built.exists() || !unpacked.exists() { &built } else { &unpacked })?, &text),
    }
}

/// Gives the path of the plugin that it wrote.
pub fn build(dir: &Path, cache: &Path, output: Output) -> Result<PathBuf> {
    let (text, manifest) = manifest(dir)?;
    let unknown = || {
        format!(
            "{} has no Cargo.toml, package.json, pyproject.toml or .c file, so its language is unknown",
            dir.display()
        )
    };
    let (_, script) = Language::of(dir)
        .with_context(unknown)?
        .files("build.sh")
        .next()
        .context("this pihost lacks that language's build script")?;
    let (scratch, tools) =
        (tempfile::tempdir()?, std::env::var_os("PIHOST_TOOLS").map_or_else(|| cache.join("tools"), PathBuf::from));
    let (script_file, built) = (scratch.path().join("build.sh"), scratch.path().join("built.wasm"));
    fs::write(&script_file, script)?;
    fs::create_dir_all(&tools).with_context(|| format!("cannot create {}", tools.display()))?;

    let mut shell = Command::new("sh");
    shell.arg(script_file).current_dir(dir).env("OUT", &built).env("PIHOST_TOOLS", tools).stdin(Stdio::null());
    if output == Output::Shown {
        shell.stdout(std::io::stderr()).stderr(Stdio::inherit());
    }
    let finished = shell.output().context("cannot run sh")?;
    if !finished.status.success() {
        let said = String::from_utf8_lossy(&[finished.stdout, finished.stderr].concat()).into_owned();
        bail!("{} did not build\n{}", manifest.name, tail(said.trim_end(), 4000));
    }
    ensure!(built.exists(), "the build of {} wrote no WebAssembly", manifest.name);
    let target = std::path::absolute(dir.join(format!("{}.wasm", manifest.name)))?;
    write_in_place(&target, &finish_component(&fs::read(built)?, &text)?)
        .with_context(|| format!("cannot write {}", target.display()))?;
    Ok(target)
}
