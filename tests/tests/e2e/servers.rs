//! MCP and language servers: the `servers` capability, and the plugins `mcp` and `lsp`.

mod command_line;
mod conformance;
mod everything;
mod languages;
mod offering;
mod sign_in;
mod unruly;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use pihost_e2e::*;

use crate::everyday::system_prompt;

const BUILT_IN: [&str; 4] = ["read", "bash", "edit", "write"];
/// Seconds for a server that is meant to answer, however busy the machine.
const AMPLE: u32 = 110;

/// Third-party servers, and the Node.js that runs them.
struct Installed {
    modules: PathBuf,
    node: PathBuf,
}

impl Installed {
    fn find() -> Option<Self> {
        let pi = Agent::pi_folder()?;
        let folder = or_skip(
            Some(pi.with_file_name("servers")).filter(|folder| folder.join("packages").exists()),
            "servers (./dev servers)",
        )?;
        Some(Self { modules: folder.join("node_modules"), node: pi.join("node/bin/node") })
    }

    /// Runs a package's script, with whatever it listens on kept to this machine.
    fn command(&self, project: &Project, script: &str) -> Command {
        let mut command = project.program(&self.node);
        command.arg("--import").arg(fixture("loopback.mjs")).arg(self.modules.join(script));
        command
    }
}

/// Dropping it kills the process.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/servers").join(name)
}

fn executable(project: &Project, name: &str, script: &str) -> PathBuf {
    // Written by another process, since a thread that forks while we hold it open would make it busy.
    let draft = project.write(format!("{name}.draft"), format!("#!/bin/sh\n{script}\n"));
    Run::of(project.program("cp").arg(&draft).arg(project.path(name))).ok();
    std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    project.path(name)
}

/// A `BROWSER` whose user agrees to everything.
fn browser(project: &Project) -> PathBuf {
    executable(project, "../browser", r#"exec curl --silent --location --noproxy '*' "$1""#)
}

fn configure(project: &Project, servers: Value) {
    project.write("~/.pi/agent/mcp.json", json!({"mcpServers": servers}).to_string());
}

fn with(mut entry: Value, more: Value) -> Value {
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

/// The words that start `tests/servers/scripted.py`.
fn scripted_command(project: &Project, protocol: &str, traits: &[&str]) -> Vec<String> {
    let [script, log] =
        [fixture("scripted.py"), project.root.join("tmp/server.log")].map(|path| path.display().to_string());
    ["python3", &script, protocol, &log].iter().chain(traits).map(|word| word.to_string()).collect()
}

/// An entry for mcp.json.
fn scripted(project: &Project, traits: &[&str]) -> Value {
    let words = scripted_command(project, "mcp", traits);
    json!({"command": words[0], "args": words[1..], "timeout": AMPLE})
}

/// What the scripted servers have logged.
fn heard(project: &Project) -> Vec<Value> {
    let text = std::fs::read_to_string(project.root.join("tmp/server.log")).unwrap_or_default();
    json_lines(&text[..text.rfind('\n').map_or(0, |end| end + 1)])
}

fn heard_of(project: &Project, method: &str) -> Vec<Value> {
    heard(project).into_iter().filter(|message| message["method"] == method).collect()
}

/// Those of each scripted server that has started, of a child in its process group, and of one in a session of its own.
fn pids(project: &Project) -> Vec<String> {
    heard(project).iter().filter_map(|entry| entry["pids"].as_array()).flatten().map(Value::to_string).collect()
}

#[track_caller]
fn assert_none_is_left(project: &Project) {
    assert_eq!(pids(project).into_iter().filter(|pid| is_alive(pid)).collect::<Vec<_>>(), [""; 0]);
}

/// Has the model make these calls, one reply each, and gives their results and what the user was told.
#[track_caller]
fn play(project: &Project, command: &mut Command, calls: &[(&str, Value)]) -> (Vec<String>, String) {
    project.server.script(calls.iter().map(|(tool, arguments)| call(tool, arguments.clone())).chain([say("done")]));
    let stderr = Run::of(command).ok().stderr;
    (project.server.results(), stderr)
}

/// As `play`. `/mcp` first waits for every server, so that no result depends on how fast one starts.
#[track_caller]
fn play_mcp(project: &Project, flags: &[&str], calls: &[(&str, Value)]) -> (Vec<String>, String) {
    play(project, project.command(flags).args(["-p", "/mcp", "go"]), calls)
}

/// The tools of the last request, apart from the built-in ones.
fn offered(project: &Project) -> Vec<String> {
    project.server.last().tool_names().into_iter().filter(|name| !BUILT_IN.contains(name)).map(Into::into).collect()
}
