//! What the TypeScript and Python SDKs both do. Each test runs on each language's tour.

use pihost_e2e::{Project, Reply, Run, Value, assert_has, call, calls, json, repository, say};

use super::authoring::Tour;

macro_rules! in_both_languages {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::languages::authoring::{python_tour, typescript_tour};

            #[test]
            fn typescript() {
                typescript_tour().into_iter().for_each(super::$test);
            }

            #[test]
            fn python() {
                python_tour().into_iter().for_each(super::$test);
            }
        }
    )+};
}

in_both_languages![
    a_timer_ticks_while_a_tool_waits_on_a_dialog,
    an_abort_reaches_the_task,
    each_call_is_a_task_of_its_own,
    an_exception_shows_its_message_and_place,
    an_exception_at_the_start_shows_its_message_and_place,
    a_value_that_the_host_cannot_take_is_an_exception,
    files_programs_and_http_work,
    a_tool_calls_the_model,
    a_tool_starts_and_continues_a_child,
    the_manual_is_found_and_a_proposal_needs_a_terminal,
    peers_servers_notes_and_locks_work,
    a_turn_waits_once_a_tool_no_longer_stands_by,
    a_turns_changes_are_taken_back,
    hooks_block_and_rewrite,
    views_overlays_and_completions_work,
    a_subcommand_prints_and_exits,
    the_tutorials_code_works,
];

fn text(text: &str) -> Value {
    json!({"text": text})
}

fn a_timer_ticks_while_a_tool_waits_on_a_dialog(tour: &Tour) {
    let project = Project::new();
    project.server.script([call("wait", json!({})), say("Finished")]);
    let screen = tour.plugin.tui(&project);
    screen.submit("go");
    screen.wait_for_screen("ticks beside the dialog", |shown| shown.contains("Proceed?") && shown.contains("ticks: 5"));
    assert_eq!(project.server.requests().len(), 1);
    screen.send("y");
    screen.wait_for("Finished");
    assert_eq!(project.server.results(), ["confirmed: yes"]);
}

fn an_abort_reaches_the_task(tour: &Tour) {
    let project = Project::new();
    project.server.script([call("nap", json!({}))]);
    let screen = tour.plugin.tui(&project);
    screen.submit("go");
    screen.wait_for("The nap began");
    screen.escape();
    screen.wait_for("The nap was cut short");

    project.server.script([call("hello", json!({"name": "Ada"})), say("Finished")]);
    screen.submit("again");
    screen.wait_for("Finished");
    assert_eq!(project.server.results().last().unwrap(), "Hello, Ada!");
}

fn each_call_is_a_task_of_its_own(tour: &Tour) {
    let batch = [("first", json!({})), ("impatient", json!({})), ("second", text("from the second"))];
    assert_eq!(tour.plugin.results(&Project::new(), batch), ["from the second", "TimeoutError", "told the first"]);
}

fn an_exception_shows_its_message_and_place(tour: &Tour) {
    let project = Project::new();
    project.write("private.txt", "private");
    let batch = [
        ("explode", text("boom")),
        ("trespass", text("private.txt")),
        ("unreachable", text("true")),
        ("kind", text("private.txt")),
        ("kind", text("scratch/absent.txt")),
        ("background", json!({})),
    ];
    let results = tour.plugin.results(&project, batch);
    assert_has!(results[0], format!("{}: boom ({})", tour.exception, tour.place("explode")));
    assert_has!(results[1], "HostError", "may not read private.txt", tour.place("trespass"));
    assert_has!(results[2], "HostError", "programs", tour.place("unreachable"));
    assert_eq!(results[3..], ["denied", "not-found", "still here"]);
    let report = format!("{}: behind the scenes ({})", tour.exception, tour.place("background"));
    assert_has!(project.read("~/.pi/agent/pihost/logs/tour.log"), report);
}

fn an_exception_at_the_start_shows_its_message_and_place(tour: &Tour) {
    let project = Project::new();
    project.server.script([say("done")]);
    let run = Run::of(&mut tour.plugin.command(&project, &["--tour-fault", "at the start", "-p", "go"]));
    assert_has!(run.stderr, "tour", format!("{}: at the start ({})", tour.exception, tour.place("start")));
}

fn a_value_that_the_host_cannot_take_is_an_exception(tour: &Tour) {
    let batch =
        [("mistype", text("2")), ("mistype", text("null")), ("garble", json!({})), ("mistype", text("\"two\""))];
    let results = tour.plugin.results(&Project::new(), batch);
    assert_has!(results[0], "TypeError", tour.place("mistype"));
    assert_has!(results[1], "TypeError", tour.place("mistype"));
    assert_has!(results[2], format!("{}: half a character", tour.exception));
    assert_eq!(results[3], "shown");
}

fn files_programs_and_http_work(tour: &Tour) {
    let project = Project::new();
    project.write("notes.txt", "noted");
    // Chunks of one byte split the reply's characters.
    tour.site.script([Reply::raw(418, "pöng").header("X-Reply", "a").header("x-reply", "b").in_chunks_of(1)]);
    let url = format!("{}/path", tour.site.origin);
    let batch = [
        ("files", text("héllo")),
        ("program", text("ïn")),
        ("request", text(&url)),
        ("variable", text("TOUR_VARIABLE")),
        ("delegate", text("notes.txt")),
        ("remember", text("this")),
    ];
    let expected = ["a.txt héllo!", "3 ïn oops", &format!("418 a, b pöng {url}"), "from the test", "noted", "this go"];
    assert_eq!(tour.plugin.results(&project, batch), expected);
    let sent = tour.site.last();
    assert_eq!([sent.method, sent.path, sent.headers["x-tour"].clone(), sent.text], ["POST", "/path", "1", "ping"]);
}

fn a_tool_calls_the_model(tour: &Tour) {
    let project = Project::new();
    project.server.script([call("complete", text("Name a fruit")), say("Quince"), say("done")]);
    Run::of(&mut tour.plugin.command(&project, &["-p", "go"])).ok();
    let completion = &project.server.requests()[1];
    assert_eq!([completion.said_by("system"), completion.said_by("user")], [["Be brief."], ["Name a fruit"]]);
    assert_eq!(project.server.results(), ["Quince"]);
}

fn a_tool_starts_and_continues_a_child(tour: &Tour) {
    let project = Project::new();
    let greeting = || [("whoami", json!({})), ("hello", json!({"name": "Eve"}))];
    project.server.script([call("child", text("Greet Eve")), calls(greeting()), say("Greeted")]);
    project.server.script([Reply::raw(400, "no more"), calls(greeting()), say("done")]);
    let run = Run::of(&mut tour.plugin.command(&project, &["-p", "go"])).ok();

    let requests = project.server.requests();
    let (child, continued) = (&requests[2], &requests[3]);
    assert_has!(child.said_by("system")[0], "You assist.");
    assert_eq!(child.tool_names().len(), 2);
    assert_eq!(child.said_by("tool"), ["aide", "Hello, Eve!"]);
    assert_eq!(continued.said_by("user"), ["Greet Eve", "Once more"]);
    let results = project.server.results();
    assert_eq!(results[..2], ["done Greeted 2, failed", "main"]);
    assert_has!(results[2], "Leave Eve to a child");
    assert_has!(run.stderr, "A child has spent");
}

fn the_manual_is_found_and_a_proposal_needs_a_terminal(tour: &Tour) {
    let project = Project::new();
    let batch = [("manual", json!({})), ("propose", json!({"text": tour.plugin.file()}))];
    let results = tour.plugin.results(&project, batch);
    assert_has!(project.read(format!("{}/wit/children.wit", results[0])), "interface agents");
    assert_has!(results[1], "HostError", "terminal");
}

fn peers_servers_notes_and_locks_work(tour: &Tour) {
    let project = Project::new();
    let arguments = json!([repository().join("tests/servers/scripted.py"), "mcp", project.root.join("tmp/server.log")]);
    let servers = json!({"mcpServers": {"scripted": {"command": "python3", "args": arguments}}});
    project.write("~/.pi/agent/mcp.json", servers.to_string());
    let results = tour.plugin.results(&project, ["ask_twin", "ask_server", "desk"].map(|tool| (tool, text("hi"))));
    assert_eq!(results[..2], [r#"twin twin ["asker","hi"]"#, r#"echo {"text": "hi"} not-found"#]);
    assert_has!(results[2], "taken,held,taken memo hi mock/mock-model");
}

fn a_turn_waits_once_a_tool_no_longer_stands_by(tour: &Tour) {
    let project = Project::new();
    project.server.script([call("stand_by", text("Fetch quinces")), say("done"), say("Fetched")]);
    let run = Run::of(&mut tour.plugin.command(&project, &["-p", "go"])).ok();
    let requests = project.server.requests();
    assert_eq!([requests[1].said_by("user"), requests[1].said_by("tool")], [["go"], ["stood by"]]);
    assert_eq!(requests[2].said_by("user"), ["go", "Fetch quinces"]);
    assert_has!(run.stderr, "Fetched");
}

fn a_turns_changes_are_taken_back(tour: &Tour) {
    let project = Project::new();
    project.write("a.txt", "old");
    project.server.script([call("write", json!({"path": "a.txt", "content": "new"})), say("done")]);
    let run = Run::of(&mut tour.plugin.command(&project, &["-p", "/keep", "Change it", "/revert"])).ok();
    assert_has!(run.stderr, "Change it: restore a.txt");
    assert_eq!(project.read("a.txt"), "old");
}

fn hooks_block_and_rewrite(tour: &Tour) {
    let project = Project::new();
    let results = tour.plugin.results(&project, ["Mallory", "Bob"].map(|name| ("hello", json!({"name": name}))));
    assert_has!(results[0], "Not Mallory");
    assert_eq!(results[1], "Hello, Robert!");
    assert!(project.server.last().said_by("system")[0].ends_with("\nThe tour is on."));
}

fn views_overlays_and_completions_work(tour: &Tour) {
    let project = Project::new();
    project.server.script([call("remember", text("this")), say("Finished")]);
    let screen = tour.plugin.tui(&project);
    screen.submit("go");
    screen.wait_for("Finished");
    screen.wait_for("remembered 1");

    screen.submit("/pick");
    assert_has!(screen.wait_for("at apple"), "Fruit", "left", "bold", "one", "two", "pear");
    screen.send("j");
    screen.wait_for("at pear");
    screen.send("\r");
    screen.wait_for("Picked pear");
    screen.wait_until_gone("Fruit");

    screen.send("/pick q");
    screen.wait_for("Out of season");
}

fn a_subcommand_prints_and_exits(tour: &Tour) {
    let run = Run::of(&mut tour.plugin.command(&Project::new(), &["tour", "echo 'a b' | wc -l"]));
    assert_eq!((run.code, run.stdout.as_str()), (Some(7), "echo+a b\nwc+-l\n"), "{}", run.stderr);
}

fn the_tutorials_code_works(tour: &Tour) {
    let project = Project::new();
    project.sh("git init -q; touch kept; git add kept; git commit -qm 'Keep a file'");
    let results =
        tour.plugin.results(&project, [("recent_commits", json!({})), ("bash", json!({"command": "rm kept"}))]);
    assert_eq!(results[0], "Keep a file\n");
    assert_has!(results[1], format!("This deletes {}", project.path("kept").display()));
    assert!(project.path("kept").exists());

    let screen = tour.plugin.tui(&project);
    screen.wait_for("Notes");
    screen.submit("/note");
    screen.wait_for("New note");
    screen.submit("Buy quinces");
    screen.wait_until_gone("New note");
    screen.wait_for("Buy quinces");
}
