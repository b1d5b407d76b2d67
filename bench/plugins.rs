//! What a plugin costs: loading one, asking it, and starting pihost with thirty. `just bench` runs it.
//!
//! Arguments: a small guard plugin, and optionally a damage-control rules file.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use pihost_agent::{Agent, Audience, CallToJudge, Screen, Setup};
use pihost_config::{Dirs, Theme};
use pihost_plugin::{Library, Mode, Options, Plugins, Stock, finish_component};
use pihost_workspace::shell;
use serde_json::json;

const PIHOST: &str = env!("CARGO_BIN_EXE_pihost");
const COPIES: usize = 30;
const COMMANDS: [&str; 4] =
    ["ls -la", "cargo test --workspace 2>&1 | tail -20", "git add -A && git commit -m 'Fix it'", "grep -rn total src"];

fn median(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    samples[samples.len() / 2]
}

/// An agent with these plugins, and how long they took to load.
async fn load(dirs: &Dirs, files: &[PathBuf]) -> Result<(Arc<Agent>, Duration)> {
    let screen = Screen::new(Audience::Nobody, Theme::usual(false));
    let (agent, _events) = Agent::new(Setup::scripted(dirs.clone(), Arc::default(), screen)?);
    let (library, started) = (Library::new(Stock::default(), dirs)?, Instant::now());
    let packages = files.iter().map(|file| library.open(file)).collect::<Result<Vec<_>>>()?;
    let granted = packages.iter().map(|package| package.name().into()).collect();
    Plugins::start(&agent, Options { granted, ..Options::new(library, Mode::Print) }, packages).1.await?;
    Ok((agent, started.elapsed()))
}

/// From the loop's call of the hook until it has the verdict.
async fn round_trip(agent: &Arc<Agent>, command: &str) -> Duration {
    let (arguments, effects) =
        (json!({"command": command}), shell::analyze(command, &agent.workspace.dirs.places, &|_| None));
    let mut samples = Vec::new();
    for _ in 0..20_000 {
        let started = Instant::now();
        agent
            .hooks()
            .judge_call(&CallToJudge { caller: agent, tool: "bash", arguments: &arguments, effects: &effects })
            .await;
        samples.push(started.elapsed());
    }
    median(samples)
}

/// The whole process, which loads its plugins, runs `/plugins` and exits.
fn start_up(dirs: &Dirs, files: &[PathBuf]) -> Result<Duration> {
    let mut command = Command::new(PIHOST);
    command.args(["--no-plugins", "--no-session", "--model", "openai/any", "--api-key", "unused", "-p", "/plugins"]);
    command
        .arg("--agent-dir")
        .arg(&dirs.agent)
        .current_dir(&dirs.places.cwd)
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    files.iter().for_each(|file| _ = command.arg("--plugin").arg(file).arg("--grant").args(file.file_stem()));
    let time = |_| {
        let started = Instant::now();
        ensure!(command.status()?.success(), "pihost failed");
        Ok(started.elapsed())
    };
    Ok(median((0..41).map(time).collect::<Result<_>>()?))
}

fn renamed_copies(guard: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let wasm = fs::read(guard).with_context(|| format!("cannot read {}", guard.display()))?;
    let copy = |number| {
        let (file, manifest) = (
            folder.join(format!("copy-{number}.wasm")),
            format!("name: copy-{number}\nversion: '1'\ncapabilities: {{restrict: true}}"),
        );
        fs::write(&file, finish_component(&wasm, &manifest)?)?;
        Ok(file)
    };
    (0..COPIES).map(copy).collect()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = env::args().skip(1).filter(|argument| argument != "--bench");
    let (guard, rules) = (arguments.next().context("give the path of a guard plugin")?, arguments.next());
    let (scratch, mut dirs) = (tempfile::tempdir()?, Dirs::discover(None)?);
    let root = scratch.path().canonicalize()?;
    (dirs.places.cwd, dirs.places.home, dirs.agent) = (root.clone(), root.join("home"), root.join("home/agent"));
    let copies = renamed_copies(guard.as_ref(), &root)?;

    load(&dirs, &copies).await?;
    let mut loads = Vec::new();
    for _ in 0..21 {
        loads.push(load(&dirs, &copies).await?.1 / COPIES as u32);
    }
    println!("warm load of one plugin: {:.0?}", median(loads));
    println!("hook round trip: {:.1?}", round_trip(&load(&dirs, &copies[..1]).await?.0, COMMANDS[0]).await);
    println!(
        "start-up with no plugins: {:.1?}; with {COPIES}: {:.1?}",
        start_up(&dirs, &[])?,
        start_up(&dirs, &copies)?
    );

    if let Some(rules) = rules {
        fs::create_dir(root.join(".pi"))?;
        fs::copy(rules, root.join(".pi/damage-control-rules.yaml"))?;
    }
    ensure!(
        Command::new(PIHOST).args(["plugin", "export"]).arg(&root).output()?.status.success(),
        "cannot export the plugins"
    );
    let (agent, _) = load(&dirs, &[root.join("damage-control.wasm")]).await?;
    for command in COMMANDS {
        println!("damage-control's verdict on `{command}`: {:.1?}", round_trip(&agent, command).await);
    }
    Ok(())
}
