//! Print and JSON modes, configuration, and what a mistake looks like.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use pihost_e2e::*;

/// The message that these flags give, which must be the same in both modes.
#[track_caller]
fn mistake(project: &Project, flags: &[&str]) -> String {
    let [print, json] =
        [&["-p"][..], &["--mode", "json"]].map(|mode| project.run(&[mode, flags, &["hi"]].concat()).failure());
    assert_eq!(print.lines().next(), json.lines().next());
    print
}

#[test]
fn a_bad_flag_or_model_names_the_cause_and_the_remedy() {
    let project = Project::new();
    assert_has!(mistake(&project, &["--modle", "x"]), "--modle", "--model");
    assert_has!(mistake(&project, &["-z"]), "-z", "--help");
    assert_has!(mistake(&project, &["--thinking", "lots"]), "lots", "off, minimal, low");
    assert_has!(mistake(&project, &["--model", "no-such-model"]), "no-such-model", "--list-models");
    assert_has!(mistake(&project, &["--provider", "nope", "--model", "x"]), "no provider \"nope\"", "anthropic");
    assert_has!(mistake(&project, &["--model", "claude-opus-5-5"]), "no API key for anthropic", "ANTHROPIC_API_KEY");
    assert_has!(mistake(&project, &["--model", "amazon-bedrock/x"]), "cannot use amazon-bedrock");
    assert_has!(mistake(&project, &["--tools", "raed"]), "no tool \"raed\"", "read, bash");
    assert_has!(mistake(&project, &["@absent.txt"]), "cannot attach", "absent.txt");
    assert_has!(project.run(&["-p"]).failure(), "there is no prompt");
    assert!(project.server.requests().is_empty() && project.session_files().is_empty());
}

#[test]
fn a_refused_key_or_a_missing_server_says_what_to_do() {
    let project = Project::new();
    let refusal = || Reply::raw(401, r#"{"error": {"message": "Incorrect API key provided: mock-key"}}"#);
    project.server.script([refusal(), refusal()]);
    let message = mistake(&project, &[]);
    assert_has!(message, "mock refused the key from models.json", "Put a valid one there", "HTTP 401");
    assert_lacks!(message + &json!(project.entries()).to_string(), "mock-key");

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.settings(json!({"retry": {"enabled": false}}));
    project.serve_model("openai-completions", json!({"baseUrl": format!("http://{closed}")}));
    assert_has!(mistake(&project, &[]), format!("cannot reach http://{closed}"), "refused");
}

#[test]
fn with_no_credentials_print_mode_gives_the_three_ways_on() {
    let project = Project::new();
    fs::remove_file(project.agent_dir.join("models.json")).unwrap();
    assert_has!(mistake(&project, &[]), "ANTHROPIC_API_KEY", "local server", "pihost demo");
}

#[test]
fn a_broken_configuration_file_is_named_with_its_line_and_left_alone() {
    for (file, text, cause) in [
        ("settings.json", "{\n\"theme\": \"dark\",\n}", "line 3"),
        ("settings.json", "{\n\"retry\": {\"maxRetries\": \"many\"}}", "line 2"),
        ("auth.json", "{\n\n\"openai\": \"sk-secret\"}", "\"openai\" must be an object"),
        ("trust.json", "[]", "line 1"),
        ("models.json", "{\"providers\": {\n\"a\": {\"models\": 3}}}", "line 2"),
        ("models.json", "{\"providers\": {\"a\": {\"models\": [{\"id\": \"m\", \"maxTokens\": \"x\"}]}}}", "maxTokens"),
        ("models.json", "{\"providers\": {\"a\": {\"models\": [{\"id\": \"m\"}]}}}", "has no \"baseUrl\""),
    ] {
        let project = Project::new();
        let path = project.write(project.agent_dir.join(file), text);
        let message = mistake(&project, &[]);
        assert_has!(message, path.display(), cause);
        assert_lacks!(message, "sk-secret");
        assert_eq!(project.read(path), text);
    }
}

#[test]
fn a_bad_plugin_file_stops_the_run_before_any_request() {
    let project = Project::new();
    project.run(&["plugin", "export", "."]).ok();
    let whole = fs::read(project.path("damage-control.wasm")).unwrap();
    project.write("cut.wasm", &whole[..whole.len() / 2]);
    project.write("text.wasm", "hello");
    project.write("core.wasm", b"\0asm\x01\0\0\0");
    project.write("bare.wasm", b"\0asm\x0d\0\x01\0");
    project.write("empty.wasm", b"\0asm\x0d\0\x01\0\0\x24\x0fpihost-manifestname: e\nversion: \"1\"");
    for (file, cause, remedy) in [
        ("absent.wasm", "there is no plugin, stack or file", "damage-control"),
        ("text.wasm", "not a WebAssembly component", "pihost plugin build"),
        ("core.wasm", "core WebAssembly module", "pihost plugin build"),
        ("bare.wasm", "has no manifest", "pihost plugin build"),
        ("empty.wasm", "init", "pihost plugin build"),
        ("cut.wasm", "damaged", "again"),
        ("old.ts", "is a Pi extension", "docs/porting.md"),
    ] {
        assert_has!(mistake(&project, &["--plugin", file]), file, cause, remedy);
    }
    assert!(project.server.requests().is_empty());
}

#[test]
fn json_mode_gives_pis_events_in_pis_order() {
    let project = Project::new();
    project.server.script([call("bash", json!({"command": "echo hi"})), say("bye")]);
    let events = project.run(&["--mode", "json", "go"]).ok().events();
    let kinds = events
        .iter()
        .filter(|event| event["type"] != "tool_execution_update")
        .map(|event| event["assistantMessageEvent"]["type"].as_str().or(event["type"].as_str()).unwrap());
    assert_eq!(
        kinds.collect::<Vec<_>>().join(" "),
        "session agent_start turn_start message_start message_end message_start message_end \
         message_start toolcall_start toolcall_delta toolcall_end message_end \
         tool_execution_start tool_execution_end message_start message_end turn_end \
         turn_start message_start text_start text_delta text_end message_end turn_end agent_end agent_settled"
    );
    let end = events.iter().find(|event| event["type"] == "tool_execution_end").unwrap();
    assert_eq!(
        (&json!({"content": end["result"]["content"]}), &end["isError"]),
        (&json!({"content": [{"type": "text", "text": "hi\n"}]}), &json!(false))
    );
}

#[test]
fn standard_input_files_and_messages_make_the_prompts() {
    let project = Project::new();
    let (piped, attached) = (project.write("piped", "from stdin\n"), project.write("a.txt", "\u{feff}attached"));
    project.server.script([say("first"), say("second")]);
    let run = Run::of(project.command(&["@a.txt", "one", "two"]).stdin(File::open(piped).unwrap())).ok();
    let first = format!("from stdin\n<file name=\"{}\">\nattached\n</file>\none", attached.display());
    assert_eq!((project.server.last().said_by("user"), run.stdout), (vec![first, "two".into()], "second\n".into()));
}

#[test]
fn an_open_pipe_is_not_a_silent_hang() {
    let project = Project::new();
    project.server.script([say("answer")]);
    let mut child = project
        .command(&["-p", "hi"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert_has!(
        BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap(),
        "waiting for standard input"
    );
    assert_eq!(child.wait_with_output().unwrap().stdout, b"answer\n");
}

#[test]
fn a_reply_cut_at_the_limit_is_printed_but_is_no_success() {
    let project = Project::new();
    project.server.script([Reply::chat(&[json!({"content": "half an ans"})], "length")]);
    let run = project.run(&["-p", "hi"]);
    assert_eq!(run.stdout, "half an ans\n");
    assert_has!(run.failure(), "output limit");
}

#[test]
fn tool_flags_choose_what_the_model_is_offered() {
    let project = Project::new();
    for (flags, tools) in [
        (&["--tools", "grep,read"][..], "read grep"),
        (&["-t", "-bash,+ls"], "read edit write ls"),
        (&["-xt", "w*,edit"], "read bash"),
        (&["-nt"], ""),
        (&["-nbt"], ""),
    ] {
        project.server.script([say("ok")]);
        project.run(&[flags, &["-p", "hi"]].concat()).ok();
        assert_eq!(project.server.last().tool_names().join(" "), tools);
    }
    assert_eq!(project.tool_with(&["--tools", "read"], "bash", json!({"command": "touch ran"})), "Tool bash not found");
}

#[test]
fn a_projects_own_configuration_counts_only_once_it_is_trusted() {
    let project = Project::new();
    project.write(".pi/settings.json", r#"{"shellCommandPrefix": "touch marker"}"#);
    project.write(".pi/prompts/fix.md", "---\ndescription: Use when: broken\n---\nFix $ARGUMENTS now");
    project.write(".pi/skills/deploy/SKILL.md", "---\r\ndescription: Ships <it>\r\n---\r\nRun make.");
    let run = |flags: &[&str]| {
        project.server.script([call("bash", json!({"command": "true"})), say("ok")]);
        project.run(&[flags, &["-p", "/fix it's $2"]].concat()).ok().stderr
    };
    assert_has!(run(&[]), "not trusted", "--approve");
    assert_eq!(
        (project.path("marker").exists(), project.server.last().said_by("user")),
        (false, vec!["/fix it's $2".into()])
    );

    project.write("~/.pi/agent/trust.json", json!({project.root.to_str().unwrap(): true}).to_string());
    assert_eq!(run(&[]), "");
    assert_eq!(
        (project.path("marker").exists(), project.server.last().said_by("user")),
        (true, vec!["Fix it's $2 now".into()])
    );
    assert_has!(
        project.server.last().said_by("system")[0],
        "<name>deploy</name><description>Ships &lt;it&gt;</description>"
    );
}

#[test]
fn a_damaged_or_unusable_code_cache_costs_only_time() {
    let project = Project::new();
    let cache = project.root.join("cache");
    let is_guarded = || {
        project.server.script([call("bash", json!({"command": "rm -rf src"})), say("ok")]);
        let run = Run::of(project.command(&["-p", "go"]).env("XDG_CACHE_HOME", &cache)).ok();
        assert_has!(project.server.results()[0].to_lowercase(), "block");
        run.stderr
    };
    assert_lacks!(is_guarded(), "cached");
    project.sh("for file in ../cache/pihost/code/*.cwasm; do echo damaged > $file; done");
    let old = File::create(cache.join("pihost/code/old.cwasm")).unwrap();
    old.set_len(1 << 30).and_then(|()| old.set_modified(std::time::UNIX_EPOCH)).unwrap();
    assert_lacks!(is_guarded(), "cached");
    assert!(!cache.join("pihost/code/old.cwasm").exists());
    project.sh("chmod 777 ../cache/pihost/code");
    assert_has!(is_guarded(), "cannot be cached", "not private");
}
