//! Builds the bundled plugins, and embeds them, the skills, the manual and the SDKs' templates in the binary.

#[path = "../plugin/src/engine/config.rs"]
mod engine;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::DeflateEncoder;
use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-unknown-unknown";
const ENGINE_SETTINGS: &[u8] = include_bytes!("../plugin/src/engine/config.rs");
const GENERATED: [&str; 3] = ["target", "node_modules", "__pycache__"];

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("bundled.rs"), bundle_plugins(&root, &out)?)?;

    fs::write(out.join("skills.rs"), embed(&root.join("agents/skills"), &["."])?)?;
    let manual = [
        "docs",
        "wit",
        "examples",
        "themes",
        "agents",
        "sdk-guest/rust/sdk/src",
        "sdk-guest/typescript/sdk",
        "sdk-guest/python/sdk",
        "sdk-guest/c/sdk",
    ];
    // A file that is added to one of these counts as a change too.
    ["docs", "agents"].iter().for_each(|folder| println!("cargo::rerun-if-changed={}", root.join(folder).display()));
    fs::write(out.join("manual.rs"), embed(&root, &manual)?)?;

    tune_linker(&root, &out)?;

    let mut templates = String::new();
    for language in fs::read_dir(root.join("sdk-guest"))? {
        let language = language?.path();
        for file in sources(&language.join("template"))?.into_iter().chain([language.join("build.sh")]) {
            if !file.ends_with("Cargo.lock") {
                writeln!(templates, "({:?}, include_bytes!({file:?})),", file.strip_prefix(root.join("sdk-guest"))?)?;
            }
        }
    }
    Ok(fs::write(out.join("sdk.rs"), format!("&[{templates}]"))?)
}

/// Each of these saves memory at every start. Not every linker or C library takes them, so each is tried first.
fn tune_linker(root: &Path, out: &Path) -> Result<()> {
    if env::var("PROFILE")? != "release" || env::var("HOST")? != env::var("TARGET")? {
        return Ok(());
    }
    let (order, source, probe) = (root.join("host/cli/start-up.ld"), out.join("probe.rs"), out.join("probe"));
    println!("cargo::rerun-if-changed={}", order.display());
    fs::write(&source, "fn main() {}")?;
    for argument in ["-Wl,-z,pack-relative-relocs".into(), format!("-Wl,-T,{}", order.display())] {
        let mut rustc = Command::new(env::var("RUSTC")?);
        rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.arg(format!("-Clink-arg={argument}")).arg(&source).arg("-o").arg(&probe);
        if rustc.output()?.status.success() && Command::new(&probe).output()?.status.success() {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

/// The files beneath `folder`, through links. Cargo is told to watch each.
fn sources(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
        if is_left_out(&path) && !path.ends_with("Cargo.lock") {
            continue;
        } else if !path.is_dir() {
            println!("cargo::rerun-if-changed={}", path.display());
            files.push(path);
        } else if !name.starts_with('.') && !GENERATED.contains(&name.as_str()) {
            files.extend(sources(&path)?);
        }
    }
    files.sort();
    Ok(files)
}

/// The cargo of the first Rust that has the WebAssembly target: the one that builds the host, or one on PATH.
fn guest_cargo() -> Result<Command> {
    let own = (PathBuf::from(env::var("CARGO")?), PathBuf::from(env::var("RUSTC")?));
    let path = env::var_os("PATH").unwrap_or_default();
    let others = env::split_paths(&path).map(|folder| (folder.join("cargo"), folder.join("rustc")));
    let has_target = |(_, rustc): &(PathBuf, PathBuf)| {
        let said = Command::new(rustc).args(["--print", "target-libdir", "--target", TARGET]).output();
        said.is_ok_and(|said| Path::new(String::from_utf8_lossy(&said.stdout).trim()).is_dir())
    };
    let (cargo, rustc) = [own].into_iter().chain(others).find(has_target).with_context(|| {
        format!("the bundled plugins need the {TARGET} target. Run `rustup target add {TARGET}`, or build with ./dev")
    })?;
    let mut cargo = Command::new(cargo);
    cargo.env("RUSTC", rustc);
    Ok(cargo)
}

fn bundle_plugins(root: &Path, out: &Path) -> Result<String> {
    // One folder for every profile of the host, so that they all carry the very same plugins.
    let guests = out
        .ancestors()
        .skip_while(|folder| !folder.ends_with("build"))
        .nth(2)
        .context("OUT_DIR is not inside a target folder")?
        .join("guests");
    let mut cargo = guest_cargo()?;
    cargo
        .current_dir(root.join("plugins"))
        .args(["build", "--release", "--locked", "--target", TARGET, "--target-dir"])
        .arg(&guests);
    for inherited in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(inherited);
    }
    ensure!(cargo.status()?.success(), "the bundled plugins did not build");

    // Naming the target keeps the code to what all its processors have. Cranelift lacks other machines' back ends.
    let compiler = wasmtime::Engine::new(engine::config().target(&env::var("TARGET")?)?).ok();
    let mut table = String::new();
    for manifest in sources(&root.join("plugins"))?.iter().filter(|file| file.ends_with("plugin.yaml")) {
        let name = manifest.parent().and_then(Path::file_name).context("a manifest has no folder")?.to_string_lossy();
        let module = guests.join(format!("{TARGET}/release/{}.wasm", name.replace('-', "_")));
        let module = fs::read(&module).with_context(|| format!("cannot read {}", module.display()))?;
        let component = made_once(out, &module, "wasm", || {
            wit_component::ComponentEncoder::default().validate(true).module(&module)?.encode()
        })?;
        let wasm = made_once(out, &component.bytes, "deflated", || deflate(&component.bytes))?.path;
        let manifest: serde_json::Value = yaml_serde::from_str(&fs::read_to_string(manifest)?)?;
        let loads_unasked = manifest["default"] == true || !manifest["default-if"].is_null();
        let native = match compiler.as_ref().filter(|_| loads_unasked) {
            Some(engine) => {
                let compile = || deflate(&engine.precompile_component(&component.bytes)?);
                let native = made_once(out, &component.bytes, &digest(ENGINE_SETTINGS)[..12], compile)?.path;
                format!("Some(include_bytes!({native:?}))")
            }
            None => "None".into(),
        };
        let (wasm, manifest) = (format!("include_bytes!({wasm:?})"), manifest.to_string());
        let digest = digest(&component.bytes);
        writeln!(table, "Bundled {{ wasm: {wasm}, native: {native}, digest: {digest:?}, manifest: {manifest:?} }},")?;
    }
    Ok(format!("&[{table}]"))
}

struct Made {
    path: PathBuf,
    bytes: Vec<u8>,
}

/// What `make` gives for `source`. It is kept, so that a source which has not changed costs only its hash.
fn made_once(out: &Path, source: &[u8], kind: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Made> {
    let (path, draft) = (out.join(format!("{}.{kind}", digest(source))), out.join("draft"));
    if !path.exists() {
        fs::write(&draft, make()?)?;
        fs::rename(draft, &path)?;
    }
    Ok(Made { bytes: fs::read(&path)?, path })
}

fn deflate(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut deflating = DeflateEncoder::new(Vec::new(), Compression::best());
    std::io::Write::write_all(&mut deflating, bytes)?;
    Ok(deflating.finish()?)
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A name that changes with the files, and the text files in these folders of `base`.
fn embed(base: &Path, folders: &[&str]) -> Result<String> {
    let (mut table, mut contents) = (String::new(), Vec::new());
    for folder in folders {
        for file in sources(&base.join(folder))?.into_iter().filter(|file| !is_left_out(file)) {
            // Each SDK links to the same WIT.
            if file.canonicalize()? != file.components().collect::<PathBuf>() {
                continue;
            }
            writeln!(table, "({:?}, include_bytes!({file:?})),", file.strip_prefix(base)?)?;
            contents.extend(fs::read(file)?);
        }
    }
    Ok(format!("({:?}, &[{table}])", &digest(&contents)[..12]))
}

fn is_left_out(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ["wasm", "lock", "png", "svg"].iter().any(|other| ending == *other))
}
