//! Writing a plugin in each language: the templates, the tutorials' code, and the TypeScript and Python SDKs.

mod authoring;
mod sdks;

use std::fs::File;
use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};

use authoring::{Plugin, python_tour, tutorial_code};
use pihost_e2e::{Project, Run, Value, assert_has, assert_lacks, call, json, say};

/// Names full of what JSON escapes or gives a meaning to, and of characters of every length.
fn awkward_names() -> Vec<String> {
    let pieces = ["\"", "\\", "\\u0041", "\n", "\t", "\u{1}", "{", "]", ":", ",", " ", "name", "%s", "é", "語", "🦀"];
    let mut seed = 7_u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % bound
    };
    (0..40).map(|_| (0..below(12)).map(|_| pieces[below(pieces.len())]).collect()).collect()
}

/// `arguments` makes a call's arguments from a name.
fn template_greets(language: &str, arguments: fn(&str) -> Value) {
    let Some(plugin) = Plugin::new(&format!("greet-{language}"), language).build() else { return };
    let names = [vec!["Ada".to_owned()], awkward_names()].concat();
    let results = plugin.results(&Project::new(), names.iter().map(|name| ("hello", arguments(name))));
    assert_eq!(results, names.iter().map(|name| format!("Hello, {name}!")).collect::<Vec<_>>());
}

#[test]
fn the_rust_template_greets() {
    template_greets("rust", |name| json!({"name": name}));
}

#[test]
fn the_typescript_template_greets() {
    template_greets("typescript", |name| json!({"name": name}));
}

#[test]
fn the_python_template_greets() {
    template_greets("python", |name| json!({"name": name}));
}

#[test]
fn the_c_template_greets_past_decoys() {
    template_greets("c", |name| {
        let decoy = format!("not {name}");
        json!({"a": "name", "b": {"name": decoy}, "c": [{"name": decoy}, 1], "nam": decoy, "name": name, "names": decoy})
    });
}

#[test]
fn the_c_tutorial_asks_the_user_and_shows_a_failed_assertion() {
    let (plugin, code) = (Plugin::new("asker", "c"), tutorial_code("c", "c").remove(0));
    plugin.write("main.c", &code);
    let Some(plugin) = plugin.build() else { return };
    let project = Project::new();
    let question = |text: &str| call("ask_user", json!({"question": text}));
    project.server.script([question("Too late?"), question("Which port?"), say("Noted")]);
    let screen = plugin.tui(&project);
    screen.submit("go");
    screen.wait_for("Too late?");
    screen.escape();
    screen.wait_for("Which port?");
    screen.submit("8080");
    screen.wait_for("Noted");
    assert_eq!(project.server.results(), ["The user gave no answer.", "8080"]);
    assert_has!(project.read("~/.pi/agent/pihost/logs/asker.log"), "opened dialog");

    let line = code.lines().position(|line| line.contains("assert(has_question)")).unwrap() + 1;
    let results = plugin.results(&project, [("ask_user", json!({}))]);
    assert_has!(results[0], "asker", format!("assertion failed: has_question (main.c:{line})"));
}

#[test]
fn c_that_needs_system_calls_fails_to_build() {
    let plugin = Plugin::new("reader", "c");
    plugin
        .write("more.c", "#include <stdio.h>\n__attribute__((constructor)) void open(void) { fopen(\"a\", \"r\"); }\n");
    let Some(run) = plugin.try_build() else { return };
    assert_has!(run.failure(), "need system calls", "path_open");
    assert!(!plugin.file().exists());
}

#[test]
fn a_python_plugin_that_calls_the_host_too_early_fails_to_build() {
    let plugin = Plugin::new("eager", "python");
    plugin.write("src/plugin.py", "from pihost import ui\n\nui.notify('too early')\n");
    let Some(run) = plugin.try_build() else { return };
    assert_has!(run.failure(), "top level calls ui", "notify", "runtime.on_start");
}

#[test]
fn type_hints_become_a_schema() {
    let Some(tour) = python_tour() else { return };
    let project = Project::new();
    let results =
        tour.plugin.results(&project, [("hints", json!({"mode": "b", "points": [{"x": 1.5}], "counts": {"a": 1}}))]);
    assert_eq!(results, ["('b', [{'x': 1.5}], {'a': 1}, None)"]);

    let request = project.server.last();
    let mut offered = request.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    let tool = offered.find(|tool| tool["name"] == "hints").unwrap();
    assert_eq!(tool["description"], "Has a parameter of each kind.\n\nThis line is indented in the source.");
    let object = |properties: Value, required: Value| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let point = json!({"x": {"type": "number"}, "label": {"type": "string", "description": "A caption"}});
    let properties = json!({
        "mode": {"type": "string", "enum": ["a", "b"]},
        "points": {"type": "array", "items": object(point, json!(["x"]))},
        "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
        "on": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
    });
    assert_eq!(tool["parameters"], object(properties, json!(["mode", "points", "counts"])));
}

/// The plugin's grants cover this variable and this folder, but only through the contract.
#[test]
fn wasi_gives_no_variables_files_sockets_or_input() {
    let Some(tour) = python_tour() else { return };
    let project = Project::new();
    project.write("scratch/kept.txt", "kept");
    let (listener, datagrams) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (tcp_port, udp_port) = (listener.local_addr().unwrap().port(), datagrams.local_addr().unwrap().port());
    let arguments = json!({"folder": project.dir, "tcp_port": tcp_port, "udp_port": udp_port});
    project.server.script([call("wasi", arguments), say("done")]);
    let mut command = tour.plugin.command(&project, &["-p", "go"]);
    let run = Run::of(command.stdin(File::open(project.write("input.txt", "piped in")).unwrap())).ok();

    let expected = json!({
        "variables": {}, "stdin": "",
        "read": "refused", "read relative": "refused", "write": "refused", "list": "refused",
        "connect": "refused", "datagram": "refused", "listen": "refused",
    });
    assert_eq!(serde_json::from_str::<Value>(&project.server.results()[0]).unwrap(), expected);
    assert!(!project.path("scratch/new.txt").exists());
    listener.set_nonblocking(true).and_then(|()| datagrams.set_nonblocking(true)).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(datagrams.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_lacks!(run.stdout + &run.stderr, "printed by the guest");
    assert_eq!(project.read("~/.pi/agent/pihost/logs/tour.log").matches("printed by the guest").count(), 2);
}

/// In print mode pihost has read all of its input before a guest could, so this takes a terminal.
#[test]
fn wasi_gives_no_keys() {
    let Some(tour) = python_tour() else { return };
    let project = Project::new();
    project.server.script([call("listen_in", json!({})), say("Finished")]);
    let screen = tour.plugin.tui(&project);
    screen.send("go\rtyped meanwhile");
    screen.wait_for("Finished");
    screen.wait_for("typed meanwhile");
    assert_eq!(project.server.results(), ["''"]);
}

#[test]
fn a_guest_asleep_in_wasi_is_stopped_and_named() {
    let Some(tour) = python_tour() else { return };
    let project = Project::new();
    project.server.script([call("doze", json!({})), say("First reply"), say("Second reply")]);
    let screen = tour.plugin.tui(&project);
    screen.submit("go");
    screen.wait_for("First reply");
    assert_has!(project.server.results()[0], "tour", "stopped");
    screen.submit("again");
    screen.wait_for("Second reply");
}
