//! The terminal interface, through a pty.

use std::fs;

use pihost_e2e::*;
use rustix::process::Signal;

const ASKING_RULE: &str = "bashToolPatterns:\n  - { pattern: '^touch', reason: It makes a file, ask: true }\n";

#[test]
fn the_main_screen() {
    let project = Project::new();
    project.sh("git init -q -b trunk ~/shop");
    project.serve_model("openai-completions", json!({"contextWindow": 1000, "cost": {"input": 1000, "output": 0}}));
    project.server.script([call("bash", json!({"command": "seq 7"})), say("## Done\n\n- **one**\n- `two`")]);
    let mut command = project.command(&[]);
    command.current_dir(project.path("~/shop"));
    let tui = Pty::start(command, 60, 22);
    tui.submit("count");
    tui.wait_for("- two");
    tui.send("next");
    let rule = "─".repeat(60);
    let expected = format!(
        " > count\n\n ✓ $ seq 7\n   … 2 earlier lines (Ctrl+O)\n   3\n   4\n   5\n   6\n   7\n\n Done\n\n - one\n - two\n\n\n\n\n\
         {rule}\n next\n{rule}\n ~/shop (trunk)      ↑20 ↓10 $0.020  1% of 1.0k  mock-model\n"
    );
    tui.wait_for_screen(&expected, |screen| screen == expected);
    assert_eq!(tui.cursor(), (19, 5));
}

#[test]
fn escape_aborts_a_stream_and_gives_back_what_was_queued() {
    let project = Project::new();
    project.server.script([Reply::chat(&[json!({"content": "Partial words"})], "").hung(), say("Fresh reply")]);
    let tui = project.tui(&["first"]);
    assert_has!(tui.wait_for("Partial words"), "Working");
    tui.submit("second");
    tui.wait_for("Steering: second");
    tui.escape();
    assert_has!(tui.wait_for("Aborted."), "Partial words", "─\n second\n─");
    tui.send("\r");
    tui.wait_for("Fresh reply");
    assert_eq!((project.server.last().said_by("user").len(), project.server.last().said_by("assistant").len()), (2, 0));
}

#[test]
fn steering_comes_after_the_calls_and_a_follow_up_after_the_run() {
    let project = Project::new();
    project.server.script([
        call("bash", json!({"command": "echo live; until [ -e go ]; do sleep 0.02; done"})),
        say("a"),
        say("the end"),
    ]);
    let tui = project.tui(&["-ne", "first"]);
    tui.wait_for("   live\n");
    tui.send("later\x1b\r");
    tui.submit("now");
    assert_has!(tui.wait_for("Steering: now"), "Follow-up: later", "no guard");
    project.write("go", "");
    tui.wait_for("the end");
    let prompts: Vec<_> = project.server.requests().iter().map(|request| request.said_by("user").join(" ")).collect();
    assert_eq!(prompts, ["first", "first now", "first now later"]);
}

#[test]
fn a_guards_question_shows_the_real_command_and_obeys_the_answer() {
    let project = Project::new();
    project.write("~/.pi/damage-control-rules.yaml", ASKING_RULE);
    let tui = project.tui(&[]);
    for (file, keys, runs) in
        [("one", "y", true), ("two", "n", false), ("three", "\r", false), ("four", "\x1b[A\r", true)]
    {
        project.server.script([
            call("bash", json!({"command": format!("touch {file} #\r\x1b[2Kls")})),
            say(&format!("after {file}")),
        ]);
        tui.submit("go");
        assert_has!(tui.wait_for("y allows"), "It makes a file", format!("$ touch {file} #\\r\\u{{1b}}[2Kls"));
        tui.send(keys);
        tui.wait_for(&format!("after {file}"));
        assert_eq!(project.path(file).exists(), runs);
    }
}

#[test]
fn escape_at_a_question_aborts_the_whole_reply() {
    let project = Project::new();
    project.write("~/.pi/damage-control-rules.yaml", ASKING_RULE);
    project
        .server
        .script([calls([("bash", json!({"command": "touch one"})), ("write", json!({"path": "two", "content": ""}))])]);
    let tui = project.tui(&["go"]);
    tui.wait_for("y allows");
    tui.escape();
    tui.wait_for("Aborted.");
    assert!(!project.path("one").exists() && !project.path("two").exists());
    assert_eq!(project.entries().iter().filter(|entry| entry["message"]["role"] == "toolResult").count(), 2);
    assert_eq!(project.server.requests().len(), 1);
}

#[test]
fn no_text_from_elsewhere_reaches_the_terminal_as_a_control() {
    let project = Project::new();
    let hostile = "a\x1b]52;c;eA==\x07\x1b]0;TITLE\x07\x1b[3J\u{9b}1mz";
    project.write("f", hostile);
    project.server.script([
        calls([("bash", json!({"command": "cat f"})), ("read", json!({"path": hostile}))]),
        say(&format!("{hostile} end")),
    ]);
    let mut tui = project.tui(&["go"]);
    tui.wait_for("z end");
    tui.send("\x04");
    assert_eq!(tui.exit_code(), Some(0));
    assert_lacks!(tui.raw(), "\x1b]52", "\x1b]0;", "\x1b[3J", "\u{9b}");
}

#[test]
fn a_large_paste_waits_for_enter_and_arrives_whole() {
    let project = Project::new();
    project.server.script([say("got it")]);
    let tui = project.tui(&[]);
    tui.send(&format!("see \x1b[200~{}\x1b[201~", "a\tline\r\n".repeat(2000)));
    tui.wait_for("see [paste #1 +2000 lines]");
    assert!(project.server.requests().is_empty());
    tui.submit("\nok");
    tui.wait_for("got it");
    assert_eq!(project.server.last().said_by("user"), [format!("see {}\nok", "a\tline\n".repeat(2000))]);
}

#[test]
fn scrolling_resizing_and_resuming() {
    let project = Project::new();
    project.server.script([say(&(1..=500).map(|n| format!("row {n} 日本語\n")).collect::<String>())]);
    project.run(&["-p", "the prompt"]).ok();
    let tui = project.tui(&["-c"]);
    tui.wait_for("row 500");
    tui.send("\x1b[5~");
    assert_has!(tui.wait_until_gone("row 500"), "row 470", "more below");
    tui.send("\x1b[1;5H");
    tui.wait_for("> the prompt");
    tui.send("\x1b[1;5F\x1b[A");
    tui.wait_for_screen("the end, and the earlier prompt", |screen| {
        screen.contains("row 500") && screen.contains("─\n the prompt\n")
    });
    for (columns, rows) in [(10, 24), (3, 3), (120, 40)] {
        tui.resize(columns, rows);
        tui.send("\x15x");
        tui.wait_for(&format!("{}\n x\n", "─".repeat(columns.into())));
    }
}

#[test]
fn commands_complete_and_switch_the_model_in_mid_conversation() {
    let (project, other) = (Project::new(), Server::start());
    let provider = |server: &Server, id: &str| json!({"baseUrl": server.origin, "api": "openai-completions", "models": [{"id": id}]});
    project.write(
        "~/.pi/agent/models.json",
        json!({"providers": {"a": provider(&project.server, "first"), "b": provider(&other, "second")}}).to_string(),
    );
    project.server.script([say("from a")]);
    other.script([say("from b"), say("afresh")]);
    let tui = project.tui(&["one"]);
    tui.wait_for("from a");
    tui.send("/mod");
    tui.wait_for("Choose the model");
    tui.send("\r");
    tui.wait_for("b/second");
    tui.send("\x1b[B\r");
    tui.wait_for("  second\n");
    tui.submit("two");
    tui.wait_for("from b");
    assert_eq!(other.last().said_by("assistant"), ["from a"]);
    tui.submit("/new");
    tui.wait_until_gone("from b");
    tui.submit("three");
    tui.wait_for("afresh");
    assert_eq!((other.last().said_by("user").len(), project.session_files().len()), (1, 2));
}

#[test]
fn every_way_of_leaving_restores_the_terminal() {
    let project = Project::new();
    type Leave<'a> = &'a dyn Fn(&Pty);
    let ways: [(Leave, i32); 4] = [
        (&|tui| tui.send("\x04"), 0),
        (&|tui| tui.send("\x03\x03"), 0),
        (&|tui| tui.submit("/quit"), 0),
        (&|tui| tui.signal(Signal::TERM), 143),
    ];
    for (leave, code) in ways {
        let mut tui = project.tui(&[]);
        tui.wait_for("mock-model");
        leave(&tui);
        assert_eq!(tui.exit_code(), Some(code));
        wait_until("the terminal is restored", || tui.is_restored());
    }
}

#[test]
fn a_hangup_ends_pihost_and_its_command() {
    let project = Project::new();
    project.server.script([call("bash", json!({"command": "echo $$ > pid; echo started; exec sleep 600"}))]);
    let mut tui = project.tui(&["go"]);
    tui.wait_for("   started\n");
    tui.signal(Signal::HUP);
    assert_eq!(tui.exit_code(), Some(129));
    assert!(!is_alive(&project.read("pid")));
}

#[test]
fn with_no_credentials_a_key_can_be_entered() {
    let project = Project::new();
    project.write(
        "~/.pi/agent/models.json",
        json!({"providers": {"groq": {"baseUrl": project.server.origin}}}).to_string(),
    );
    project.server.script([say("signed in")]);
    let tui = project.tui(&["hi"]);
    assert_has!(tui.wait_for("pihost demo"), "Enter an API key", "Use a local server");
    tui.send("\rgroq\r");
    tui.wait_for("Paste your groq key");
    tui.submit("gsk-$ecret");
    tui.wait_for("signed in");
    assert_eq!(project.server.last().headers["authorization"], "Bearer gsk-$ecret");
    assert_lacks!(tui.raw(), "ecret");
    assert!(project.sh("ls -l ~/.pi/agent/auth.json").starts_with("-rw-------"));
}

#[test]
fn with_no_credentials_a_local_server_or_the_demo_can_be_chosen() {
    let project = Project::new();
    fs::remove_file(project.agent_dir.join("models.json")).unwrap();
    let tour = project.tui(&[]);
    tour.send("\x1b[A\r");
    assert_has!(tour.wait_for("That was the tour"), "scripted-model");

    project.server.script([Reply::raw(200, r#"{"data": [{"id": "tiny"}]}"#), say("local reply")]);
    let tui = project.tui(&["hi"]);
    tui.send("\x1b[B\r");
    tui.submit(&project.server.origin);
    tui.wait_for("tiny");
    tui.send("\r");
    tui.wait_for("local reply");
    assert_eq!(
        (&*project.server.last().path, &project.server.last().body["model"]),
        ("/v1/chat/completions", &json!("tiny"))
    );
}
