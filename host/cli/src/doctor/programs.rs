//! The programs that parts of pihost need, and how to get them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

const WASI_C: &str = "on Debian or Ubuntu, install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32; elsewhere, unpack \
                      wasi-sdk and set WASI_SDK_PATH";

/// A version, or a remedy.
type Found = Result<String, &'static str>;

/// The first line of its output, if it succeeds.
fn says(program: &str, arguments: &[&str]) -> Option<String> {
    // Outside the project, whose files could choose a toolchain or have one downloaded.
    let output = Command::new(program)
        .args(arguments)
        .current_dir("/")
        .env("RUSTUP_AUTO_INSTALL", "0")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| text.lines().next().unwrap_or_default().trim().into())
}

pub fn git() -> Result<String> {
    says("git", &["--version"]).context("it is not on PATH, so there is no /undo, review or team. Install git")
}

/// By what each is for. pihost works without them.
pub fn optional() -> [(&'static str, Found); 7] {
    let python = says("python3", &["-c", "import pip, sys, tomllib; print('Python', sys.version.split()[0])"]);
    [
        ("plugins in Rust", rust()),
        ("plugins in TypeScript", node()),
        ("plugins in Python", python.ok_or("install Python 3.11 or later, with pip")),
        ("plugins in C", clang()),
        (
            "signing bundles",
            says("ssh", &["-V"]).map(|_| "OpenSSH".into()).ok_or("install OpenSSH's client, for ssh-keygen"),
        ),
        ("pull requests", says("gh", &["--version"]).ok_or("install gh, and run `gh auth login`")),
        ("agents in panes", says("tmux", &["-V"]).ok_or("install tmux")),
    ]
}

fn path_folders() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

/// They are not run, since some are slow to start and leave files behind.
fn first_on_path<const N: usize>(programs: [&str; N]) -> Option<&str> {
    programs.into_iter().find(|program| path_folders().iter().any(|folder| folder.join(program).is_file()))
}

fn rust() -> Found {
    let with_target = |folder: PathBuf| {
        let rustc = folder.join("rustc").to_string_lossy().into_owned();
        let library = says(&rustc, &["--print", "target-libdir", "--target", "wasm32-unknown-unknown"])?;
        says(&rustc, &["--version"]).filter(|_| Path::new(&library).is_dir())
    };
    let installed = path_folders().into_iter().find_map(with_target);
    let installer = || first_on_path(["rustup", "micromamba", "mamba", "conda"]);
    installed
        .or_else(|| Some(format!("{} will set Rust up at the first build", installer()?)))
        .ok_or("install rustup, from https://rustup.rs")
}

fn node() -> Found {
    let major = |version: &str| version.strip_prefix('v')?.split('.').next()?.parse::<u32>().ok();
    let version = says("node", &["--version"]).filter(|version| major(version) >= Some(26));
    let version = version.ok_or("install Node.js 26 or later, with npm")?;
    first_on_path(["npm"]).map(|_| format!("Node.js {version}")).ok_or("install npm")
}

fn clang() -> Found {
    let sdk = std::env::var("WASI_SDK_PATH").map(|folder| folder + "/bin/clang").unwrap_or_default();
    let has_wasi = |clang: &&str| {
        says(clang, &["--target=wasm32-wasi", "-print-file-name=libc.a"]).is_some_and(|path| path.starts_with('/'))
    };
    let clang = [&sdk, "clang", "clang-21", "clang-20", "clang-19", "clang-18"].into_iter().find(has_wasi);
    let clang = clang.ok_or(WASI_C)?.into();
    first_on_path(["cargo", "wit-bindgen"])
        .map(|_| clang)
        .ok_or("install Rust, from https://rustup.rs, to build wit-bindgen with")
}
