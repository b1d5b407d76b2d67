//! The `pi-pi` plugin. Every project here is a scratch folder, far from the repository.

use std::path::Path;
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use pihost_e2e::*;

use crate::authoring::with_toolchain;
use crate::guests::{Hosted, answer, probe_file};

const PI_PI: [&str; 2] = ["--plugin", "pi-pi"];
const ALLOW_FOR_THIS_RUN: &str = "\x1b[B\r";
const EXPERTS: [&str; 9] = ["ext", "tui", "theme", "skill", "prompt", "agent", "config", "keybinding", "cli"];
const READING_TOOLS: [&str; 4] = ["find", "grep", "ls", "read"];

fn hosted() -> Hosted {
    Hosted::empty().flags(&PI_PI)
}

fn queries(pairs: &[(&str, &str)]) -> Value {
    json!({"queries": pairs.iter().map(|(expert, question)| json!({"expert": expert, "question": question})).collect::<Value>()})
}

fn system_prompt(request: &Request) -> String {
    request.said_by("system").concat()
}

fn sorted_tools(request: &Request) -> Vec<&str> {
    let mut names = request.tool_names();
    names.sort_unstable();
    names
}

/// The folder that the main agent is told of.
fn manual(project: &Project) -> String {
    project.server.script([say("ok")]);
    project.run(&[&PI_PI[..], &["-p", "go"]].concat()).ok();
    let prompt = system_prompt(&project.server.last());
    prompt.split_once("manual is in ").and_then(|(_, rest)| rest.split_once(", which")).unwrap().0.into()
}

/// The request of the child that was asked `question`.
#[track_caller]
fn asked(project: &Project, question: &str) -> Request {
    project.server.requests().into_iter().rfind(|request| request.said_by("user") == [question]).unwrap()
}

const SOURCE: &str = r#"use pihost_sdk::tools::Tool;
use pihost_sdk::{Result, Value, schema};

pihost_sdk::plugin!(init);

fn init() -> Result {
    Tool::new("reverse", "Reverses a text").required("text", schema::string("The text")).add(async |arguments: Value, _| {
        Ok(arguments["text"].as_str().unwrap_or_default().chars().rev().collect::<String>())
    })?;
    Ok(())
}
"#;
const TEST: &str = "steps:
  - prompt: Reverse it
    replies: [{ calls: [{ name: reverse, arguments: { text: drawer } }] }]
    expect: [reward]
";

#[test]
fn a_plugin_is_researched_written_tested_refused_approved_and_used() {
    let project = Project::new();
    let manual = manual(&project);
    let bash = |command: &str| call("bash", json!({"command": command}));
    let write = |path: &str, content: &str| ("write", json!({"path": path, "content": content}));
    let propose = || call("propose_plugin", json!({"path": "mirror/mirror.wasm"}));
    let reverse = || call("reverse", json!({"text": "stressed"}));
    let (built, on_built) = mpsc::channel();
    project.server.script([
        call("query_experts", queries(&[("ext-expert", "How do I add a tool?")])),
        calls([
            ("read", json!({"path": format!("{manual}/docs/plugin-rust.md")})),
            ("grep", json!({"pattern": "propose-plugin", "path": format!("{manual}/wit")})),
        ]),
        say("Use Tool::new."),
        bash(r#""$PIHOST" plugin new mirror --lang rust"#),
        calls([write("mirror/src/lib.rs", SOURCE), write("mirror/test.yaml", TEST)]),
        bash(r#""$PIHOST" plugin test mirror"#),
        propose().after(move || built.send(()).unwrap()),
        reverse(),
        say("What should change?"),
    ]);
    let tui = Pty::start(with_toolchain(project.command(&PI_PI)), 160, 60);
    tui.wait_for("Ext Expert");
    tui.submit("Build a tool that reverses text");
    // A first build may outlast the harness's patience.
    assert!(on_built.recv_timeout(Duration::from_secs(900)).is_ok(), "{}", tui.screen());
    let research = asked(&project, "How do I add a tool?").said_by("tool");
    assert_has!(research[0], "# Writing a plugin in Rust");
    assert_has!(research[1], "propose-plugin: func");
    let results = project.server.results();
    assert_has!(results[0], "[ext-expert] done", "Use Tool::new.");
    assert_has!(results[4], "ok   mirror/test.yaml");
    assert_lacks!(results[4], "exited with code");

    for shown in ["The plugin mirror", "offer tools to the model", "Do not load it"] {
        tui.wait_for(shown);
    }
    answer(&tui, "\r");
    tui.wait_for("What should change?");
    let results = project.server.results();
    assert_has!(results[5], "did not agree");
    assert_lacks!(results[6], "desserts");
    assert!(!project.server.last().tool_names().contains(&"reverse"));

    project.server.script([propose(), reverse(), say("It works")]);
    tui.submit("Ask me again");
    tui.wait_for("Do not load it");
    answer(&tui, ALLOW_FOR_THIS_RUN);
    tui.wait_for("It works");
    let results = project.server.results();
    assert_has!(results[7], "The user agreed");
    assert_eq!(results[8], "desserts");
    assert!(!project.path("~/.pi/agent/pihost/grants.json").exists());
}

#[test]
fn the_model_cannot_approve_a_plugin_itself() {
    let project = Project::new();
    project.write("probe.wasm", probe_file("probe", json!({"tools": true}), json!([["tools.add", "probe"]])));
    let flags = [&PI_PI[..], &["--grant", "probe"]].concat();
    let proposed = project.tool_with(&flags, "propose_plugin", json!({"path": "probe.wasm"}));
    assert_has!(proposed, "the user cannot be asked", "pihost --plugin probe.wasm");
    assert!(!project.server.last().tool_names().contains(&"probe"));

    let command = r#""$PIHOST" plugin enable probe.wasm --yes"#;
    let enabled = project.tool_with(&PI_PI, "bash", json!({"command": command}));
    assert_has!(enabled, "pihost-commands");
    assert_has!(project.run(&["plugin", "inspect", "probe.wasm"]).ok().stdout, "Granted: not yet");
}

#[test]
fn a_proposal_that_is_not_a_new_plugin_is_an_error() {
    let hosted = hosted();
    hosted.write("notes.wasm", "notes");
    hosted.write("twin.wasm", probe_file("damage-control", json!({}), json!([])));
    let proposals = ["absent.wasm", "notes.wasm", "twin.wasm"].map(|path| ("propose_plugin", json!({"path": path})));
    hosted.server.script([calls(proposals), say("Finished")]);
    let tui = hosted.tui();
    tui.submit("go");
    tui.wait_for("Finished");
    let results = hosted.server.results();
    assert_has!(results[0], "absent.wasm", "No such file");
    assert_has!(results[1], "notes.wasm", "WebAssembly");
    assert_has!(results[2], "damage-control is the name of a bundled plugin");
}

#[test]
fn questions_run_together_and_one_failure_loses_no_other() {
    let hosted = hosted();
    let batch = [("ext-expert", "First?"), ("nobody", "Lost?"), ("Ext Expert", "Second?"), ("tui-expert", "Third?")];
    // None is answered until all three have asked.
    let all_asking = Arc::new(Barrier::new(3));
    let together = |reply: Reply| {
        let all_asking = all_asking.clone();
        reply.after(move || _ = all_asking.wait())
    };
    hosted.server.script([call("query_experts", queries(&batch))]);
    hosted.server.script([say("Answer A"), Reply::raw(400, "out of order"), say("Answer B")].map(together));
    hosted.server.script([say("done")]);
    let run = hosted.prompts(&["A private plan", "/experts"]).ok();

    let result = hosted.server.results().remove(0);
    assert_has!(result, "Answer A", "Answer B", "out of order", "no usable expert \"nobody\"", "theme-expert");
    let headings = result.lines().filter_map(|line| line.strip_prefix('[')?.split(']').next());
    assert_eq!(headings.collect::<Vec<_>>(), ["ext-expert", "nobody", "ext-expert", "tui-expert"]);
    for (question, subject) in
        [("First?", "plugins are written"), ("Second?", "plugins are written"), ("Third?", "draw")]
    {
        let request = asked(&hosted, question);
        assert_has!(system_prompt(&request), subject);
        assert_lacks!(request.text, "A private plan", "query_experts");
        assert_eq!(sorted_tools(&request), READING_TOOLS);
    }
    assert_has!(run.stderr, ", 2 questions): Plugins in Rust", ", 1 question)", "cli-expert (idle, 0 questions)");
    assert_lacks!(run.stderr, "web_fetch");
}

#[test]
fn a_batch_has_limits() {
    for count in [0, 17] {
        let result = hosted().tool("query_experts", queries(&vec![("ext-expert", "Why?"); count]));
        assert_has!(result, format!("from 1 to 16 questions in one call, not {count}"));
    }
}

#[test]
fn every_path_that_an_expert_is_sent_to_is_in_the_manual() {
    let hosted = hosted().flags(&["--plugin", "web-fetch"]);
    let (manual, names) = (manual(&hosted), EXPERTS.map(|name| format!("{name}-expert")));
    hosted.server.script([call("query_experts", queries(&names.each_ref().map(|name| (&**name, &**name))))]);
    hosted.server.script(vec![say("ok"); names.len() + 1]);
    hosted.prompts(&["go"]).ok();
    let orchestrator = system_prompt(&hosted.server.last());
    assert_has!(orchestrator, "These 9 experts");
    assert_lacks!(orchestrator, "{{");
    for name in names {
        assert_has!(orchestrator, format!("- {name}: "));
        let request = asked(&hosted, &name);
        let prompt = system_prompt(&request);
        assert_has!(prompt, manual);
        assert_eq!(request.tool_names().contains(&"web_fetch"), name == "ext-expert");
        let quoted = prompt.split_once("You know ").unwrap().1.split('`').skip(1).step_by(2);
        let paths: Vec<_> = quoted.filter(|text| text.contains('/')).collect();
        assert!(!paths.is_empty());
        paths.iter().for_each(|path| assert!(Path::new(&manual).join(path).exists(), "{name} needs {path}"));
    }
}

#[test]
fn the_projects_and_the_users_files_override_ours_but_cannot_write() {
    let hosted = hosted();
    let file =
        |name: &str, body: &str| format!("---\nname: {name}\ndescription: {body}\ntools: read,bash,write\n---\n{body}");
    hosted.write("~/.pi/agent/agents/pi-pi/ext-expert.md", file("ext-expert", "The user's"));
    hosted.write("~/.pi/agent/agents/pi-pi/sql.md", file("sql-expert", "Knows SQL").replace('\n', "\r\n"));
    hosted.write(".pi/agents/pi-pi/ext-expert.md", file("ext-expert", "The project's"));
    hosted.write(".pi/agents/pi-pi/pi-orchestrator.md", "Lead {{EXPERT_COUNT}}: {{EXPERT_NAMES}}");
    let consult = |flags: &[&str]| {
        hosted.server.script([call("query_experts", queries(&[("ext-expert", "Why?"), ("pi-orchestrator", "Me?")]))]);
        hosted.server.script([call("write", json!({"path": "made.txt", "content": "x"})), say("No"), say("done")]);
        let run = hosted.prompts(&[flags, &["go"]].concat()).ok();
        assert_eq!(asked(&hosted, "Why?").tool_names(), ["read"]);
        assert!(!hosted.path("made.txt").exists());
        assert_has!(hosted.server.results()[0], "no usable expert \"pi-orchestrator\"");
        (system_prompt(&hosted.server.last()), system_prompt(&asked(&hosted, "Why?")), run.stderr)
    };

    let (main, expert, notices) = consult(&[]);
    assert_has!(main, "These 10 experts", "- sql-expert: Knows SQL", "- ext-expert: The user's");
    assert_has!(expert, "The user's", "The manual of this very version");
    assert_has!(notices, ".pi/agents/pi-pi", "not trusted");

    let (main, expert, _) = consult(&["--approve"]);
    assert_has!(main, "Lead 10: ext-expert, sql-expert, tui-expert");
    assert_lacks!(main, "Building for pihost");
    assert_has!(expert, "The project's");
}

#[test]
fn a_broken_or_empty_orchestrator_gives_way_to_ours() {
    for (text, is_reported) in [("---\ntools: 3\n---\nBroken", true), ("\n", false)] {
        let hosted = hosted();
        hosted.write("~/.pi/agent/agents/pi-pi/pi-orchestrator.md", text);
        hosted.server.script([say("ok")]);
        let run = hosted.prompts(&["go"]).ok();
        assert_has!(system_prompt(&hosted.server.last()), "Building for pihost", "These 9 experts");
        assert_eq!(run.stderr.contains("pi-orchestrator.md"), is_reported, "{}", run.stderr);
    }
}

#[test]
fn the_grid_and_the_footer_follow_the_experts() {
    let hosted = hosted();
    let share_a_row =
        |screen: &str, names: [&str; 2]| screen.lines().any(|row| names.iter().all(|name| row.contains(name)));
    let tui = Pty::start(hosted.command(&[]), 160, 60);
    tui.wait_for_screen("three columns", |screen| share_a_row(screen, ["Ext Expert", "Theme Expert"]));
    assert!(!share_a_row(&tui.screen(), ["Ext Expert", "Prompt Expert"]));
    tui.submit("/experts-grid 6");
    tui.wait_for("usage: /experts-grid 1-5");
    tui.submit("/experts-grid 5");
    tui.wait_for_screen("five columns", |screen| share_a_row(screen, ["Ext Expert", "Prompt Expert"]));

    let ask = || call("query_experts", queries(&[("theme-expert", "Which tokens?")]));
    hosted.server.script([ask(), Reply::chat(&[json!({"content": "Looking at dark.json"})], "").hung()]);
    tui.submit("go");
    tui.wait_for("pi-pi · 1 researching");
    tui.wait_for("Looking at dark.json");
    tui.escape();
    tui.wait_for("■ stopped");
    tui.wait_until_gone("researching");

    hosted.server.script([ask(), say("All of them"), say("Finished")]);
    tui.submit("again");
    tui.wait_for("Finished");
    tui.wait_for("pi-pi · 1 done");
    tui.submit("/new");
    tui.wait_until_gone("1 done");
}
