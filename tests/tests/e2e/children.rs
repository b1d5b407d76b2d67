//! Child agents, and the bundled plugins that run them.

mod background;
mod chain;
mod guarded;
mod limits;
mod personas;
mod screens;
mod subagent;
mod team;

use pihost_e2e::*;

use crate::everyday::{copy_sample, system_prompt, terminal, using, wait_for_row};
use crate::guests::{Hosted, answer};

const READING: [&str; 4] = ["read", "grep", "find", "ls"];

fn job(agent: &str, task: &str) -> Value {
    json!({"agent": agent, "task": task})
}

fn delegate(agent: &str, task: &str) -> Reply {
    call("subagent", job(agent, task))
}

fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

/// It begins to answer, and never finishes.
fn stalled(text: &str) -> Reply {
    Reply::chat(&[json!({"content": text})], "").hung()
}

/// Writes one of the user's own agent files. Its prompt is "You are NAME."
fn persona(project: &Project, name: &str, fields: &str) {
    project
        .write(format!("~/.pi/agent/agents/{name}.md"), format!("---\nname: {name}\n{fields}\n---\nYou are {name}."));
}

/// Makes each scripted reply cost one dollar.
fn charge_a_dollar(project: &Project) {
    let cost = json!({"input": 100_000, "output": 0, "cacheRead": 0, "cacheWrite": 0});
    project.serve_model("openai-completions", json!({"cost": cost}));
}

/// With every `in 3s` as `in Ns`.
fn untimed(text: &str) -> String {
    let is_time = |rest: &str| rest.strip_suffix('s').is_some_and(|digits| digits.parse::<u32>().is_ok());
    let line = |line: &str| match line.rsplit_once(" in ") {
        Some((start, rest)) if is_time(rest) => format!("{start} in Ns"),
        _ => line.into(),
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// The tool results in the newest request of the child with this cue.
#[track_caller]
fn results_of(project: &Project, cue: &str) -> Vec<String> {
    project.server.cued(cue).pop().expect("no child had that cue").said_by("tool")
}

/// The whole conversation that the first child with this cue was sent: its prompts, and its earlier answers.
#[track_caller]
fn history(project: &Project, cue: &str) -> (Vec<String>, Vec<String>) {
    let request = project.server.cued(cue).into_iter().next().expect("no child had that cue");
    (request.said_by("user"), request.said_by("assistant"))
}
