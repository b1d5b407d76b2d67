//! Saving, resuming and compacting.

use std::fs;
use std::process::Child;

use pihost_e2e::*;

/// One more turn. Gives the prompts that the model was sent, and the warnings.
fn turn(project: &Project, flags: &[&str], prompt: &str) -> (Vec<String>, String) {
    project.server.script([say("reply")]);
    let run = project.run(&[flags, &["-ne", "-p", prompt]].concat()).ok();
    (project.server.last().said_by("user"), run.stderr)
}

/// Starts a run, and returns once it is inside a long command.
fn stuck_in_a_command(project: &Project) -> Child {
    let sleep = ("bash", json!({"command": "echo started; echo $$ >> pid; exec sleep 600"}));
    project.server.script([calls([sleep, ("write", json!({"path": "later", "content": "x"}))])]);
    let child = project.spawn(&["-ne", "-p", "first"]);
    wait_until("the command starts", || fs::read_to_string(project.path("pid")).is_ok_and(|pid| pid.ends_with('\n')));
    child
}

#[test]
fn the_file_is_in_pis_place_and_format() {
    let project = Project::new();
    project.tool("bash", json!({"command": "echo hi"}));
    let (file, entries) = (project.session_files().remove(0), project.entries());
    let header = &entries[0];
    assert_eq!(
        (&header["type"], &header["version"], &header["cwd"]),
        (&json!("session"), &json!(3), &json!(project.dir))
    );
    let folder = format!("--{}--", project.dir.to_str().unwrap()[1..].replace('/', "-"));
    let name = format!(
        "{}_{}.jsonl",
        header["timestamp"].as_str().unwrap().replace([':', '.'], "-"),
        header["id"].as_str().unwrap()
    );
    assert_eq!(file, project.agent_dir.join("sessions").join(folder).join(name));

    let kinds: Vec<_> = entries[1..]
        .iter()
        .map(|entry| entry["message"]["role"].as_str().or(entry["type"].as_str()).unwrap())
        .collect();
    assert_eq!(
        kinds,
        ["model_change", "thinking_level_change", "system", "user", "assistant", "toolResult", "assistant"]
    );
    assert!(
        entries[1]["parentId"].is_null() && entries[1..].windows(2).all(|pair| pair[1]["parentId"] == pair[0]["id"])
    );
}

#[test]
fn every_way_of_naming_a_session() {
    let project = Project::new();
    turn(&project, &["-c"], "one");
    let id = project.entries()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(turn(&project, &["--session", &id[..20]], "two").0, ["one", "two"]);
    assert_eq!(turn(&project, &["--fork", &id], "forked").0, ["one", "two", "forked"]);
    assert_eq!(turn(&project, &["--session-id", &id], "three").0, ["one", "two", "three"]);
    turn(&project, &["--session", "new/own.jsonl"], "a");
    assert_eq!(turn(&project, &["--session", "new/own.jsonl"], "b").0, ["a", "b"]);
    turn(&project, &["--no-session"], "unsaved");
    assert_eq!(project.session_files().len(), 2);

    project.write("notes.jsonl", "my notes\n");
    assert_has!(project.run(&["--session", "notes.jsonl", "-p", "x"]).failure(), "not a session file");
    assert_eq!(project.read("notes.jsonl"), "my notes\n");
    assert_has!(
        project.run(&["--session", "zzz", "-p", "x"]).failure(),
        "no session has an id that starts with \"zzz\""
    );
}

#[test]
fn half_a_record_gives_one_warning_and_costs_nothing_else() {
    let project = Project::new();
    turn(&project, &[], "one");
    let file = project.session_files().remove(0);
    project.write(&file, project.read(&file) + r#"{"type":"message","id":"dead","message":{"ro"#);
    let (prompts, warnings) = turn(&project, &["-c"], "two");
    assert_eq!((prompts, warnings.lines().count()), (vec!["one".into(), "two".into()], 1));
    assert_has!(warnings, "line 7 is an incomplete record");
    assert_eq!(turn(&project, &["-c"], "three"), (["one", "two", "three"].map(String::from).into(), String::new()));
}

#[test]
fn records_on_both_sides_of_damage_reach_the_model() {
    let project = Project::new();
    for prompt in ["one\u{2028}line", "lost", "three"] {
        turn(&project, &["-c"], prompt);
    }
    let file = project.session_files().remove(0);
    let damaged = |line: &str| if line.contains("lost") { "\0".repeat(line.len()) } else { line.into() } + "\n";
    project.write(&file, project.read(&file).lines().map(damaged).collect::<String>());
    let (prompts, warnings) = turn(&project, &["-c"], "four");
    assert_eq!(prompts, ["one\u{2028}line", "three", "four"]);
    assert_has!(warnings, "line 7 is damaged");
}

#[test]
fn an_open_session_is_refused_and_a_killed_one_resumes_without_rerunning() {
    let project = Project::new();
    let mut first = stuck_in_a_command(&project);
    assert_has!(project.run(&["-ne", "-c", "-p", "second"]).failure(), "another pihost has it open", "--fork");

    first.kill().and_then(|()| first.wait()).unwrap();
    wait_until("the command ends with pihost", || !is_alive(&project.read("pid")));
    assert_eq!(turn(&project, &["-c"], "third").0, ["first", "third"]);
    let results = project.server.results();
    assert!(results.len() == 2 && results.iter().all(|result| result.contains("interrupted")), "{results:?}");
    assert_eq!((project.read("pid").lines().count(), project.path("later").exists()), (1, false));
}

#[test]
fn an_abort_answers_every_call_and_starts_nothing_more() {
    for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let project = Project::new();
        let mut child = stuck_in_a_command(&project);
        project.sh(&format!("kill -{signal} {}", child.id()));
        assert_eq!(child.wait().unwrap().code(), Some(code));
        let entries = project.entries();
        let results: Vec<_> =
            entries[entries.len() - 2..].iter().map(|entry| &entry["message"]["content"][0]["text"]).collect();
        assert_eq!(results, ["started\n\nCommand aborted", "Operation aborted"]);
        assert!(!is_alive(&project.read("pid")) && !project.path("later").exists());
        assert_eq!(project.server.requests().len(), 1);
    }
}

#[test]
fn continue_keeps_to_its_own_project() {
    let project = Project::new();
    let folders = ["x/web-app", "x/web/app", "日本", "中国"];
    for round in 1..=2 {
        for folder in folders {
            fs::create_dir_all(project.path(folder)).unwrap();
            project.server.script([say("reply")]);
            Run::of(project.command(&["-ne", "-c", "-p", folder]).current_dir(project.path(folder))).ok();
            assert_eq!(project.server.last().said_by("user"), vec![folder; round]);
        }
    }
}

#[test]
fn pis_own_old_sessions_open_whole() {
    for name in ["large-session.jsonl", "before-compaction.jsonl"] {
        let Some(original) = sample(&format!("pi-sessions/{name}")) else { return };
        let project = Project::new();
        project.settings(json!({"compaction": {"enabled": false}}));
        let before = fs::read_to_string(&original).unwrap();
        project.write("old.jsonl", &before);
        assert_has!(project.run(&["-ne", "--session", "old.jsonl", "-p", "x"]).failure(), "which is gone", "--fork");
        turn(&project, &["--fork", "old.jsonl"], "and now?");

        let after = project.entries();
        for (old, new) in before.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).zip(&after).skip(1) {
            assert!(
                old.as_object().unwrap().iter().all(|(key, value)| new[key] == *value || key == "firstKeptEntryIndex")
            );
        }
        let messages = project.server.last().body["messages"].clone();
        let calls: usize = messages
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|message| Some(message["tool_calls"].as_array()?.len()))
            .sum();
        assert!(calls > 50 && calls == project.server.results().len());
    }
}

fn with_a_small_window() -> Project {
    let project = Project::new();
    project.serve_model("openai-completions", json!({"contextWindow": 8000}));
    project.write("big", "0123456789".repeat(1000));
    project
}

#[test]
fn a_long_run_compacts_between_turns_and_goes_on() {
    let project = with_a_small_window();
    let read = |id: &str, tokens: u32| {
        let call = json!({"index": 0, "id": id, "function": {"name": "read", "arguments": r#"{"path":"big"}"#}});
        Reply::events([
            json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}], "usage": {"prompt_tokens": tokens}}),
        ])
    };
    project.server.script([read("a", 100), read("b", 5000), say("THE SUMMARY"), say("done")]);
    assert_eq!(project.run(&["-ne", "-p", "the task"]).ok().stdout, "done\n");
    assert_has!(project.server.requests()[2].said_by("user")[0], "[User]: the task");
    let last = project.server.last();
    assert_has!(last.said_by("user")[0], "THE SUMMARY", "<read-files>\nbig");
    assert_eq!((&last.body["messages"][2]["tool_calls"][0]["id"], last.said_by("tool").len()), (&json!("b"), 1));
    assert_has!(turn(&project, &["-c"], "more").0[0], "THE SUMMARY");
}

#[test]
fn an_overflow_compacts_once_and_a_bad_summary_is_never_stored() {
    let project = with_a_small_window();
    project.tool("read", json!({"path": "big"}));
    let overflow = || Reply::raw(400, r#"{"error": {"message": "prompt is too long"}}"#);
    for summary in [say(" "), Reply::chat(&[json!({"content": "half"})], "length"), Reply::raw(400, "no")] {
        project.server.script([overflow(), summary]);
        assert_has!(
            project.run(&["-ne", "-c", "-p", "next"]).failure(),
            "prompt is too long",
            "compacting did not help"
        );
        assert!(project.entries().iter().all(|entry| entry["type"] != "compaction"));
    }
    let before = project.server.requests().len();
    project.server.script([overflow(), say("SUMMARY"), overflow()]);
    assert_has!(project.run(&["-ne", "-c", "-p", "next"]).failure(), "prompt is too long");
    assert_eq!(project.server.requests().len(), before + 3);
}
