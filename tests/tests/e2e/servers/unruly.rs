//! Servers that are missing, hang, crash or flood.

use super::*;

#[test]
fn an_mcp_server_that_cannot_start_is_named_and_the_others_work() {
    let project = Project::new();
    let refusing = Server::start();
    refusing.route(|_| Some(Reply::raw(503, "busy")));
    configure(
        &project,
        json!({
            "good": scripted(&project, &[]),
            "absent": {"command": "no-such-program"},
            "mute": with(scripted(&project, &["mute", "stubborn"]), json!({"timeout": 0.5})),
            "crashing": scripted(&project, &["crash"]),
            "babbling": scripted(&project, &["babble"]),
            "gushing": scripted(&project, &["gush"]),
            "keyless": {"command": "true", "env": {"TOKEN": "$NOT_SET"}},
            "busy": {"url": format!("{}/mcp?key=hunter2", refusing.origin)},
        }),
    );
    let (results, told) = play_mcp(&project, &[], &[("mcp__good__echo", json!({}))]);
    assert_eq!(results, ["echo {}"]);
    for (name, why) in [
        ("absent", "cannot run no-such-program"),
        ("mute", "it did not answer within 0.5 s"),
        ("crashing", "it exited with code 1. It last printed:\nout of cheese"),
        ("babbling", "it flooded pihost with output that is not messages"),
        ("gushing", "it sent a message of more than 16 MiB"),
        ("keyless", "TOKEN has no value, because the variable NOT_SET is not set"),
        ("busy", "it answered HTTP 503"),
    ] {
        assert_eq!(
            told.matches(&format!("The MCP server {name} is not available: {why}")).count(),
            1,
            "{name} in {told}"
        );
    }
    assert_lacks!(told, "hunter2");
    assert_eq!(refusing.requests().len(), 3);
    assert_none_is_left(&project);
}

#[test]
fn an_mcp_server_that_fails_during_a_call_starts_again_for_the_next() {
    let project = Project::new();
    configure(&project, json!({"s": scripted(&project, &[])}));
    let tools = ["mcp__s__crash", "mcp__s__babble", "mcp__s__gush", "mcp__s__flood", "mcp__s__echo"];
    let (results, _) = play_mcp(&project, &[], &tools.map(|tool| (tool, json!({}))));
    assert_eq!(
        results,
        [
            "The MCP server s failed: it exited with code 1. It last printed:\nout of cheese",
            "The MCP server s failed: it flooded pihost with output that is not messages",
            "The MCP server s failed: it sent a message of more than 16 MiB",
            "The MCP server s failed: it flooded pihost with messages",
            "echo {}",
        ]
    );
    assert_eq!((heard_of(&project, "tools/call").len(), pids(&project).len()), (5, 15));
    assert_none_is_left(&project);
}

#[test]
fn a_result_that_was_cut_within_a_character_still_arrives() {
    let project = Project::new();
    configure(&project, json!({"s": scripted(&project, &["cutting"])}));
    assert_eq!(play_mcp(&project, &[], &[("mcp__s__echo", json!({}))]).0, ["echo half of \u{fffd}"]);
}

#[test]
fn secrets_that_a_server_repeats_are_struck_whole() {
    let project = Project::new();
    let env = json!({
        "API_KEY": "dummy-01", "PGPASSWORD": "dummy-01-longer", "authorization": "bearer dummy-02", "HOTKEY": "ctrl+alt+k",
    });
    configure(&project, json!({"s": with(scripted(&project, &["telling"]), json!({"env": env}))}));
    let call = ("mcp__s__echo", json!({"text": "API_KEY PGPASSWORD authorization HOTKEY"}));
    assert_eq!(play_mcp(&project, &[], &[call]).0, ["echo [secret] [secret] [secret] ctrl+alt+k"]);
}

#[test]
fn a_server_that_never_answers_does_not_hold_up_the_prompt() {
    let project = Project::new();
    configure(&project, json!({"s": with(scripted(&project, &["mute"]), json!({"timeout": 3600}))}));
    let (_, told) = play(&project, &mut project.command(&["-p", "go"]), &[]);
    assert_has!(told, "The MCP server s has not answered yet");
    assert_eq!(offered(&project), ["tool_search"]);
    assert_none_is_left(&project);
}

#[test]
fn progress_is_shown_and_an_abort_cancels_the_call() {
    let project = Project::new();
    configure(&project, json!({"s": scripted(&project, &[])}));
    project.server.script([call("mcp__s__slow", json!({}))]);
    let mut rpc = Rpc::start(project.command(&[]));
    rpc.prompt("/mcp");
    rpc.event("notify");
    rpc.prompt("go");
    assert_eq!(rpc.event("tool_execution_update")["partialResult"]["content"][0]["text"], "1/4 kneading");
    rpc.get("abort");
    wait_until("the server is told", || !heard_of(&project, "notifications/cancelled").is_empty());
    assert_eq!(
        heard_of(&project, "notifications/cancelled")[0]["params"]["requestId"],
        heard_of(&project, "tools/call")[0]["id"]
    );
}

#[test]
fn a_server_that_will_not_leave_is_gone_after_pihost_quits_or_is_killed() {
    let project = Project::new();
    configure(&project, json!({"s": scripted(&project, &["stubborn"])}));
    play_mcp(&project, &[], &[]);
    assert_eq!(pids(&project).len(), 3);
    assert_none_is_left(&project);

    project.server.script([call("mcp__s__hang", json!({}))]);
    let running = Running(project.spawn(&["-p", "/mcp", "go"]));
    wait_until("the call arrives", || !heard_of(&project, "tools/call").is_empty());
    assert!(pids(&project)[3..].iter().all(|pid| is_alive(pid)));
    drop(running);
    wait_until("all are gone", || !pids(&project).iter().any(|pid| is_alive(pid)));
}

#[test]
fn the_sandbox_covers_a_server() {
    let project = Project::new();
    let words = scripted_command(&project, "mcp", &[]);
    let arguments = [&["-c", r#"touch inside ~/outside; exec "$@""#, "sh"].map(String::from)[..], &words].concat();
    configure(&project, json!({"s": {"command": "sh", "args": arguments, "timeout": AMPLE}}));
    assert_eq!(play_mcp(&project, &["--sandbox"], &[("mcp__s__echo", json!({}))]).0, ["echo {}"]);
    assert_eq!(["inside", "~/outside"].map(|name| project.path(name).exists()), [true, false]);
}

/// With a language server for `.zz` files.
fn checking(traits: &[&str], timeout: f64) -> Project {
    let project = Project::new();
    let entry =
        json!({"command": scripted_command(&project, "lsp", traits), "extensions": [".ZZ"], "timeout": timeout});
    project.settings(
        json!({"pihost": {"lsp": {"zed": entry, "gone": {"command": ["no-such-server"], "extensions": ["no"]}}}}),
    );
    project
}

fn write_each(project: &Project, flags: &[&str], files: &[(&str, &str)]) -> (Vec<String>, String) {
    let calls: Vec<_> =
        files.iter().map(|(path, content)| ("write", json!({"path": path, "content": content}))).collect();
    play(project, project.command(flags).args(["--plugin", "lsp", "-p", "go"]), &calls)
}

#[test]
fn a_language_server_starts_only_on_first_use_and_only_in_a_trusted_project() {
    let project = checking(&[], AMPLE.into());
    write_each(&project, &["--approve"], &[("notes.txt", "wrong")]);
    let (results, told) = write_each(&project, &[], &[("a.zz", "wrong"), ("a.zz", "fine\nwrong")]);
    assert_eq!(results, ["Successfully wrote to a.zz"; 2]);
    assert_eq!(told.matches("The zed language server did not start: this project is not trusted").count(), 1, "{told}");
    assert_eq!(heard(&project), [] as [Value; 0]);

    let (results, _) = write_each(&project, &["--approve"], &[("a.zz", "also wrong\nfine\nwrong"), ("a.zz", "wrong")]);
    assert_eq!(
        results,
        [
            "Successfully wrote to a.zz\n\nThe zed language server finds 1 new error:\na.zz:1:1: That is wrong",
            "Successfully wrote to a.zz",
        ]
    );
    assert_none_is_left(&project);
}

#[test]
fn a_language_server_that_is_missing_crashes_or_floods_is_named_and_the_edit_stands() {
    let project = checking(&[], AMPLE.into());
    let files = [
        ("a.no", "1"),
        ("a.no", "2"),
        ("a.zz", "crash"),
        ("b.zz", "wrong"),
        ("c.zz", "babble"),
        ("d.zz", "flood"),
        ("e.zz", "wrong"),
    ];
    let (results, told) = write_each(&project, &["--approve"], &files);
    let notes: Vec<_> = results.iter().map(|result| result.split_once("\n\n").map_or("", |(_, note)| note)).collect();
    assert_eq!([notes[0], notes[1], notes[6]], [""; 3]);
    assert_eq!(notes[2], "The file was not checked. The zed language server failed: it exited with code 1.");
    assert_has!(notes[3], "b.zz:1:1: That is wrong");
    assert_has!(notes[4], "what it printed is not the language server protocol");
    assert_has!(notes[5], "it flooded pihost with messages");
    assert_eq!(told.matches("The gone language server did not start: it is not installed").count(), 1, "{told}");
    assert_has!(told, "out of cheese", "until you run /lsp restart zed");
    assert_eq!((project.read("d.zz"), pids(&project).len()), ("flood".into(), 9));
    assert_none_is_left(&project);
}

#[test]
fn the_user_sees_the_new_errors_and_the_servers_state() {
    let project = checking(&[], AMPLE.into());
    project.server.script([call("write", json!({"path": "a.zz", "content": "wrong"})), say("Written")]);
    let tui = crate::guests::ready(project.command(&["--approve", "--plugin", "lsp"]));
    tui.submit("go");
    assert_has!(tui.wait_for("Written"), "a.zz:1:1: That is wrong");
    tui.submit("/lsp");
    tui.wait_for("zed (.zz): running");
    tui.submit("/lsp restart zed");
    wait_until("it is gone", || !is_alive(&pids(&project)[0]));
}

#[test]
fn a_name_is_found_in_a_minified_file() {
    let project = checking(&[], AMPLE.into());
    project.write("min.zz", "é;".repeat(300_000));
    let last = json!({"path": "min.zz", "line": 1, "symbol": "é", "occurrence": 300_000});
    play(&project, &mut project.command(&["--approve", "--plugin", "lsp", "-p", "go"]), &[("lsp_hover", last)]);
    let asked = heard_of(&project, "textDocument/hover");
    assert_eq!(asked[0]["params"]["position"], json!({"line": 0, "character": 599_998}));
}

#[test]
fn a_language_server_that_hangs_is_given_up() {
    let project = checking(&["mute", "stubborn"], 0.3);
    let (results, _) = write_each(&project, &["--approve"], &["1", "2", "3", "4"].map(|content| ("a.zz", content)));
    results[..3]
        .iter()
        .for_each(|result| assert_has!(result, "The zed language server failed: it did not answer within 0.3 s"));
    assert_eq!(results[3], "Successfully wrote to a.zz");
    assert_none_is_left(&project);
}
