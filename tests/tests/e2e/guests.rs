//! Builds the Rust plugins in `examples/` and `tests/plugins/`, and drives the probe.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use pihost_e2e::*;

/// The plugin in this folder of the repository, built once in each run of the tests.
pub fn built(folder: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let (mut built, folder) = (BUILT.lock().unwrap_or_else(PoisonError::into_inner), repository().join(folder));
    if !built.contains(&folder) {
        // In the real environment, where the toolchain is. A first build may outlast the harness's patience.
        let mut build = Command::new(binary());
        let output =
            build.args(["plugin", "build"]).arg(&folder).env("CARGO_TARGET_DIR", lasting("guests")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        built.insert(folder.clone());
    }
    folder.join(folder.file_name().unwrap()).with_extension("wasm")
}

/// A project in which some plugins are loaded and granted. The default guard is not.
pub struct Hosted {
    project: Project,
    flags: Vec<String>,
}

impl Deref for Hosted {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Hosted {
    pub fn empty() -> Self {
        Self { project: Project::new(), flags: vec!["--no-plugins".into()] }
    }

    /// With the plugin in this folder of the repository.
    pub fn plugin(folder: &str) -> Self {
        Self::empty().and_plugin(folder)
    }

    /// With a probe that has these capabilities, and runs the steps in `setup` when it starts.
    pub fn probe(capabilities: Value, setup: Value) -> Self {
        let mut steps = vec![json!(["commands.add", "probe"])];
        steps.extend((capabilities["tools"] == true).then(|| json!(["tools.add", "probe"])));
        steps.extend(setup.as_array().unwrap().iter().cloned());
        // A flag leaves the file the same, so tests with the same capabilities share its compiled code.
        Self::empty().and_probe("probe", capabilities, json!([])).flags(&["--setup", &json!(steps).to_string()])
    }

    pub fn and_plugin(self, folder: &str) -> Self {
        self.flags(&["--plugin", built(folder).to_str().unwrap(), "--grant", folder.rsplit('/').next().unwrap()])
    }

    pub fn and_probe(self, name: &str, capabilities: Value, setup: Value) -> Self {
        let path = self.write(format!("../{name}.wasm"), probe_file(name, capabilities, setup));
        self.flags(&["--plugin", path.to_str().unwrap(), "--grant", name])
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|flag| flag.to_string()));
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.project
            .command(&self.flags.iter().map(String::as_str).chain(arguments.iter().copied()).collect::<Vec<_>>())
    }

    /// Runs the prompts in print mode.
    pub fn prompts(&self, prompts: &[&str]) -> Run {
        Run::of(self.command(&["-p"]).args(prompts))
    }

    /// Returns once the plugins have loaded.
    pub fn tui(&self) -> Pty {
        ready(self.command(&[]))
    }

    /// Has the model make one call, and gives the result that it gets.
    #[track_caller]
    pub fn tool(&self, tool: &str, arguments: Value) -> String {
        self.tool_with(&self.flags.iter().map(String::as_str).collect::<Vec<_>>(), tool, arguments)
    }

    /// The results of steps that the probe runs as a command.
    #[track_caller]
    pub fn steps(&self, steps: Value) -> Value {
        self.steps_after(&[], steps)
    }

    #[track_caller]
    pub fn steps_after(&self, prompts: &[&str], steps: Value) -> Value {
        results(self.prompts(&[prompts, &[&format!("/probe {steps}")]].concat()))
    }
}

/// Starts pihost on a large terminal, and waits for its plugins to load.
pub fn ready(command: Command) -> Pty {
    let tui = Pty::start(command, 160, 60);
    tui.submit("/plugins");
    tui.wait_for(", running");
    tui
}

/// What the probe's last command gave.
#[track_caller]
pub fn results(run: Run) -> Value {
    let stderr = run.ok().stderr;
    let line = stderr.lines().rev().find_map(|line| line.split_once(": results: "));
    line.unwrap_or_else(|| panic!("no results in:\n{stderr}")).1.parse().unwrap()
}

pub fn probe_file(name: &str, capabilities: Value, setup: Value) -> Vec<u8> {
    probe_under(json!({
        "name": name,
        "version": "0.1.0",
        "capabilities": capabilities,
        "flags": [{"name": "setup", "type": "string", "default": setup.to_string()}],
        "subcommands": [{"name": name}],
    }))
}

/// The probe under another manifest.
pub fn probe_under(manifest: Value) -> Vec<u8> {
    with_manifest(fs::read(built("tests/plugins/probe")).unwrap(), manifest)
}

/// Of several manifest sections, the last counts.
pub fn with_manifest(component: Vec<u8>, manifest: Value) -> Vec<u8> {
    const SECTION: &str = "pihost-manifest";
    let contents = [&[SECTION.len() as u8], SECTION.as_bytes(), manifest.to_string().as_bytes()].concat();
    // A custom section is a zero, then its length in LEB128, which may be padded.
    let [low, middle, high] = [0, 7, 14].map(|shift| (contents.len() >> shift) as u8 & 0x7f);
    [component, vec![0, low | 0x80, middle | 0x80, high], contents].concat()
}

/// Asserts that a step was refused, with a message that holds `remedy`.
#[track_caller]
pub fn assert_denied(result: &Value, remedy: &str) {
    let message =
        result["Denied"].as_str().unwrap_or_else(|| panic!("expected a denial with {remedy:?}, got {result}"));
    assert_has!(message, "The plugin probe may not", remedy);
}

#[track_caller]
pub fn assert_all_denied(results: &Value, remedy: &str) {
    assert_ne!(results, &json!([]));
    results.as_array().unwrap().iter().for_each(|result| assert_denied(result, remedy));
}

/// Answers a dialog that has just appeared. It takes no keys until the user has paused in typing.
pub fn answer(tui: &Pty, keys: &str) {
    std::thread::sleep(std::time::Duration::from_millis(600));
    tui.send(keys);
}
