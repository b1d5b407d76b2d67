//! Each RPC command, and plugins' dialogs and views over RPC.

use std::fs;

use super::compare::same_lines_as_pi;
use super::*;
use crate::guests::Hosted;

fn responses(rpc: &Rpc) -> Vec<Value> {
    rpc.events("response").into_iter().cloned().collect()
}

#[test]
fn a_session_in_which_nothing_has_happened() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        let mut rpc = agent.rpc(&project, &["-ns"]);
        let harmless = "get_state get_messages get_session_stats get_fork_messages get_commands \
                        get_available_thinking_levels cycle_thinking_level cycle_model \
                        abort abort_retry abort_bash clear_queue";
        harmless.split(' ').for_each(|command| drop(rpc.get(command)));
        for command in ["clone", "export_html", "compact"] {
            rpc.refusal(command, json!({}));
        }
        assert_eq!(rpc.refusal("dance", json!({})), "Unknown command: dance");
        let log = rpc.log.clone();
        assert!(rpc.get("get_last_assistant_text")["text"].is_null());
        assert_eq!((rpc.close(), project.session_files().len()), (Some(0), 0));
        log
    });
}

#[test]
fn models_and_thinking_levels() {
    same_lines_as_pi(|agent| {
        let project = two_model_project();
        project.write(".pi/settings.json", r#"{"defaultThinkingLevel": "off"}"#);
        let mut rpc = agent.rpc(&project, &["-a"]);
        assert_eq!(list(&rpc.get("get_available_models")["models"]).len(), 2);
        assert_eq!(rpc.get("cycle_model")["model"]["id"], "thinker");
        rpc.get("get_available_thinking_levels");
        rpc.call("set_thinking_level", json!({"level": "low"}));
        assert_eq!(rpc.get("cycle_thinking_level")["level"], "medium");
        rpc.call("set_thinking_level", json!({"level": "max"}));
        project.server.script([say("a")]);
        rpc.ask("go");
        assert_eq!(project.server.last().body["reasoning_effort"], "high");

        assert_eq!(
            rpc.refusal("set_model", json!({"provider": "mock", "modelId": "pla"})),
            "Model not found: mock/pla"
        );
        assert_eq!(rpc.call("set_model", json!({"provider": "mock", "modelId": "plain"}))["id"], "plain");
        rpc.get("get_state");
        rpc.log.clone()
    });
}

#[test]
fn switches_take_effect_and_are_saved() {
    same_lines_as_pi(|agent| {
        let project = compacting_project();
        let mut rpc = agent.rpc(&project, &[]);
        rpc.call("set_steering_mode", json!({"mode": "all"}));
        rpc.call("set_follow_up_mode", json!({"mode": "all"}));
        rpc.call("set_auto_compaction", json!({"enabled": false}));
        rpc.call("set_auto_retry", json!({"enabled": false}));
        rpc.get("get_state");
        project.server.script([say("a"), using(NEARLY_FULL, json!({"content": "b"})), Reply::raw(503, "busy")]);
        ["one", &long("two"), "three"].into_iter().for_each(|prompt| rpc.ask(prompt));
        assert_eq!(project.server.requests().len(), 3);

        rpc.close();
        let saved: Value = project.read("~/.pi/agent/settings.json").parse().unwrap();
        let compaction = json!({"reserveTokens": 1000, "keepRecentTokens": 50, "enabled": false});
        assert_eq!(
            saved,
            json!({"compaction": compaction, "steeringMode": "all", "followUpMode": "all", "retry": {"enabled": false}})
        );
        responses(&rpc)
    });
}

#[test]
fn a_conversation_is_described_named_and_compacted() {
    same_lines_as_pi(|agent| {
        let project = compacting_project();
        project.server.script([
            call("write", json!({"path": "a", "content": "x"})),
            say("a"),
            say("b"),
            say("SUMMARY"),
        ]);
        let mut rpc = agent.rpc(&project, &[]);
        rpc.ask("one");
        rpc.ask(&long("two"));
        rpc.refusal("set_session_name", json!({"name": " "}));
        rpc.call("set_session_name", json!({"name": " Café "}));
        assert_eq!(rpc.get("get_last_assistant_text")["text"], "b");
        let second = rpc.get("get_fork_messages")["messages"][1]["entryId"].clone();
        assert_eq!(list(&rpc.call("get_entries", json!({"since": second}))["entries"]).len(), 2);
        assert_eq!(rpc.refusal("get_entries", json!({"since": "zz"})), "Entry not found: zz");
        rpc.get("get_session_stats");

        let result = rpc.call("compact", json!({"customInstructions": "Mind the cats"}));
        assert_eq!(result["firstKeptEntryId"], second);
        assert_has!(prompts(&project)[0], "[User]: one", "[Tool result]: Successfully wrote", "Mind the cats");
        rpc.refusal("compact", json!({}));
        for command in ["get_state", "get_messages", "get_session_stats", "get_tree"] {
            rpc.get(command);
        }
        rpc.log.clone()
    });
}

#[test]
fn sessions_are_cloned_forked_started_and_switched() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        let mut rpc = agent.rpc(&project, &[]);
        let ask = |rpc: &mut Rpc, prompt| {
            project.server.script([say("reply")]);
            rpc.ask(prompt);
            let file = rpc.get("get_state")["sessionFile"].as_str().unwrap().to_owned();
            (prompts(&project).join(" "), json_lines(&project.read(&file))[0]["parentSession"].clone(), file)
        };
        ask(&mut rpc, "one");
        let (_, _, original) = ask(&mut rpc, "two");
        let saved = project.read(&original);

        rpc.get("clone");
        let (said, parent, clone) = ask(&mut rpc, "cloned");
        assert_eq!((&*said, parent), ("one two cloned", json!(original)));

        rpc.refusal("fork", json!({"entryId": "zz"}));
        let second = rpc.get("get_fork_messages")["messages"][1]["entryId"].clone();
        assert_eq!(rpc.call("fork", json!({"entryId": second})), json!({"text": "two", "cancelled": false}));
        let (said, parent, _) = ask(&mut rpc, "forked");
        assert_eq!((&*said, parent), ("one forked", json!(clone)));

        rpc.call("new_session", json!({"parentSession": original}));
        let (said, parent, _) = ask(&mut rpc, "fresh");
        assert_eq!((&*said, parent), ("fresh", json!(original)));

        assert_eq!(project.read(&original), saved);
        rpc.call("switch_session", json!({"sessionPath": original}));
        assert_eq!(ask(&mut rpc, "back"), ("one two back".into(), Value::Null, original));
        responses(&rpc)
    });
}

#[test]
fn a_session_from_another_folder_runs_there() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        let other = project.write("../other/AGENTS.md", "The other rules").with_file_name("");
        turn(agent, &project, &["--session", "here.jsonl"], "one");
        let moved = project.read("here.jsonl").replace(&json!(project.dir).to_string(), &json!(other).to_string());
        let mut rpc = agent.rpc(&project, &[]);
        rpc.call("switch_session", json!({"sessionPath": project.write("there.jsonl", moved)}));
        project.server.script([call("bash", json!({"command": "ls"})), say("a")]);
        rpc.ask("two");
        assert_eq!(
            (prompts(&project).join(" "), project.server.results()),
            ("one two".into(), vec!["AGENTS.md\n".into()])
        );
        assert_has!(system_prompt(&project), "The other rules");
        responses(&rpc)
    });
}

#[test]
fn the_clients_own_commands_reach_the_model_unless_excluded() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        let mut rpc = agent.rpc(&project, &[]);
        rpc.call("bash", json!({"command": "echo hi; exit 3"}));
        assert_eq!(
            rpc.event("bash_execution_update"),
            json!({"type": "bash_execution_update", "id": "command-1", "delta": "hi\n"})
        );
        rpc.call("bash", json!({"command": "true"}));
        rpc.call("bash", json!({"command": "echo private", "excludeFromContext": true}));
        let endless = rpc.send("bash", json!({"command": "echo begun; sleep 600"}));
        while rpc.event("bash_execution_update")["delta"] != "begun\n" {}
        rpc.get("abort_bash");
        assert_eq!(rpc.response(&endless)["data"]["cancelled"], true);

        project.server.script([say("a")]);
        rpc.ask("go");
        let expected = [
            "Ran `echo hi; exit 3`\n```\nhi\n\n```\n\nCommand exited with code 3",
            "Ran `true`\n(no output)",
            "Ran `echo begun; sleep 600`\n```\nbegun\n\n```\n\n(command cancelled)",
            "go",
        ];
        assert_eq!(prompts(&project), expected);
        let results = responses(&rpc).into_iter().filter(|response| response["command"] == "bash");
        results.chain(project.entries().iter().filter_map(|entry| entry.get("message").cloned())).collect()
    });
}

#[test]
fn a_command_in_mid_run_does_not_part_a_call_from_its_result() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        project.server.script([waiting_call(), say("a"), say("b")]);
        let mut rpc = agent.rpc(&project, &[]);
        rpc.prompt("go");
        rpc.event("tool_execution_start");
        assert_eq!(rpc.call("bash", json!({"command": "echo aside"}))["output"], "aside\n");
        project.write("go", "");
        rpc.event("agent_settled");
        rpc.ask("next");
        let sent = history(&project.server.last());
        assert_eq!((&sent[1]["calls"][0][0], prompts(&project).len()), (&sent[2]["answers"], 3));
        assert_has!(prompts(&project)[1], "aside");
        responses(&rpc)
    });
}

#[test]
fn prompts_carry_images_and_queued_templates_expand() {
    const DOT: &str = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
    same_lines_as_pi(|agent| {
        let project = Project::new();
        project.write("~/.pi/agent/prompts/fix.md", "Fix $1");
        project.server.script([say("a")]);
        let mut rpc = agent.rpc(&project, &[]);
        let images = json!([{"type": "image", "data": DOT, "mimeType": "image/gif"}]);
        rpc.call("steer", json!({"message": "/fix this", "images": images}));
        rpc.call("prompt", json!({"message": "look", "images": images}));
        rpc.event("agent_settled");
        assert_eq!(prompts(&project), ["look", "Fix this"]);
        assert_eq!(project.server.last().text.matches(DOT).count(), 2);
        rpc.log.clone()
    });
}

#[test]
fn bad_input_gets_an_error_and_the_server_goes_on() {
    let project = Project::new();
    let mut rpc = Agent::Pihost.rpc(&project, &[]);
    for line in [&b"{bad\n"[..], b"\xff\xfe\n", b"[1]\n", b"null\n", b"{}\n"] {
        rpc.write(line);
        let response = rpc.event("response");
        assert!(response["success"] == false && response["error"].is_string(), "{response}");
    }
    assert_eq!(rpc.log[0]["command"], "parse");
    assert_has!(rpc.log[0]["error"], "Failed to parse command:");
    for (command, fields, cause) in [
        ("prompt", json!({}), "message"),
        ("prompt", json!({"message": "x", "streamingBehavior": "soon"}), "soon"),
        ("set_thinking_level", json!({"level": "lots"}), "lots"),
        ("set_steering_mode", json!({"mode": "some"}), "some"),
        ("set_auto_retry", json!({"enabled": "no"}), "boolean"),
        ("switch_session", json!({"sessionPath": project.write("notes.jsonl", "my notes\n")}), "not a session"),
    ] {
        assert_has!(rpc.refusal(command, fields), cause);
    }

    project.server.script([say("a")]);
    rpc.write("{\"type\": \"extension_ui_response\", \"id\": \"unknown\", \"value\": \"x\"}\n");
    rpc.write("{\"type\": \"prompt\", \"message\": \"a\u{2028}é\\ud83d\"}\r\n");
    rpc.event("agent_settled");
    assert_eq!((prompts(&project), rpc.close()), (vec!["a\u{2028}é\u{fffd}".into()], Some(0)));
    assert_has!(project.run(&["--mode", "rpc", "@notes.jsonl"]).failure(), "RPC");
}

#[test]
fn closing_its_input_or_a_signal_ends_it_and_its_command() {
    for (signal, code) in [(None, 0), (Some("TERM"), 143), (Some("HUP"), 129)] {
        let project = Project::new();
        project.server.script([call("bash", json!({"command": "echo $$ > pid; echo up; exec sleep 600"}))]);
        let mut rpc = Agent::Pihost.rpc(&project, &[]);
        rpc.prompt("go");
        while rpc.event("tool_execution_update")["partialResult"]["content"][0].is_null() {}
        let exit_code = match signal {
            Some(signal) => {
                project.sh(&format!("kill -{signal} {}", rpc.pid()));
                rpc.exit_code()
            }
            None => rpc.close(),
        };
        assert_eq!(exit_code, Some(code));
        wait_until("the command ends", || !is_alive(&project.read("pid")));
    }
}

#[test]
fn the_tree_of_a_long_session_does_not_overflow_the_stack() {
    let project = Project::new();
    let file = write_session(&project, "long.jsonl", (0..30_000).map(|_| user_entry("hi")));
    let input = project.write("input", "{\"type\": \"get_tree\"}\n");
    let mut command = Agent::Pihost.command(&project, &["--mode", "rpc", "--session", file.to_str().unwrap()]);
    let output = Run::of(command.stdin(fs::File::open(input).unwrap())).ok().stdout;
    assert_eq!(output.matches(r#""role":"user""#).count(), 30_000);
    assert_eq!(output.matches(['[', '{']).count(), output.matches([']', '}']).count());
}

/// Has the probe run the steps as a command. Gives the command's id.
fn probe(rpc: &mut Rpc, steps: Value) -> String {
    rpc.send("prompt", json!({"message": format!("/probe {steps}")}))
}

fn results(rpc: &mut Rpc) -> Value {
    // A notice may come first, that the plugin is being compiled.
    loop {
        if let Some((_, results)) = rpc.event("notify")["message"].as_str().unwrap().split_once("results: ") {
            return results.parse().unwrap();
        }
    }
}

fn reply(rpc: &mut Rpc, request: &Value, key: &str, answer: Value) {
    rpc.write(format!("{}\n", json!({"type": "extension_ui_response", "id": request["id"], key: answer})));
}

#[test]
fn each_dialog_is_answered_cancelled_or_timed_out() {
    let hosted = Hosted::probe(json!({}), json!([]));
    let mut rpc = Rpc::start(hosted.command(&[]));
    for (step, field, key, answer) in [
        (json!(["ui.confirm", "Title", "Sure?"]), "message", "confirmed", json!(true)),
        (json!(["ui.confirm", "Title", "Sure?"]), "message", "confirmed", json!(false)),
        (json!(["ui.select", "Title", ["a", "b"]]), "options", "value", json!("b")),
        (json!(["ui.input", "Title", "hint"]), "placeholder", "value", json!("typed")),
        (json!(["ui.editor", "Title", "draft"]), "prefill", "value", json!("two\nlines")),
    ] {
        let command = probe(&mut rpc, json!([step]));
        let request = rpc.event(step[0].as_str().unwrap().trim_start_matches("ui."));
        assert_eq!(request[field], step[2]);
        assert_eq!([&request["title"], &request["plugin"]], ["Title", "probe"]);
        assert_eq!(rpc.get("get_state")["isStreaming"], false);
        reply(&mut rpc, &request, key, answer.clone());
        let given = answer.as_bool().map_or(answer, |is_yes| json!(if is_yes { "yes" } else { "no" }));
        assert_eq!(results(&mut rpc), json!([given]));
        assert_eq!(rpc.response(&command)["data"], json!({"disposition": "handled"}));
    }

    for (key, answer) in [("cancelled", json!(true)), ("value", json!("not an option"))] {
        probe(&mut rpc, json!([["ui.select", "Title", ["a"]]]));
        let request = rpc.event("select");
        reply(&mut rpc, &request, key, answer);
        assert_eq!(results(&mut rpc), json!([null]));
    }
    probe(&mut rpc, json!([["ui.confirm-briefly", "Title", "Quick"]]));
    assert_eq!(results(&mut rpc), json!([null]));

    assert_has!(rpc.refusal("steer", json!({"message": "/probe []"})), "/probe");
    let commands = rpc.get("get_commands");
    assert_eq!(
        (&commands["commands"][0]["name"], &commands["commands"][0]["source"]),
        (&json!("probe"), &json!("extension"))
    );
}

#[test]
fn widgets_statuses_and_the_title_are_set_and_cleared() {
    let hosted = Hosted::probe(json!({"steer": true}), json!([]));
    let mut rpc = Rpc::start(hosted.command(&[]));
    let mut shown = |step: Value, method| {
        probe(&mut rpc, json!([step]));
        rpc.event(method)
    };
    let status = shown(json!(["ui.show", "Status", "ready \u{1b}[2J"]), "setStatus");
    assert!(status["statusText"].as_str().is_some_and(|text| text.starts_with("ready") && !text.contains('\u{1b}')));
    let cleared = shown(json!(["ui.hide", "Status"]), "setStatus");
    assert_eq!((&cleared["statusKey"], cleared.get("statusText")), (&status["statusKey"], None));

    let widget = shown(json!(["ui.show", "BelowEditor", "under"]), "setWidget");
    assert_eq!((&widget["widgetLines"], &widget["widgetPlacement"]), (&json!(["under"]), &json!("belowEditor")));
    let cleared = shown(json!(["ui.hide", "BelowEditor"]), "setWidget");
    assert_eq!((&cleared["widgetKey"], cleared.get("widgetLines")), (&widget["widgetKey"], None));

    let lines = shown(json!(["ui.show-everything"]), "setWidget")["widgetLines"].clone();
    assert_has!(lines, "Everything", "left", "right", "cell two", "styled text", "item one", "tab two");
    assert_eq!(shown(json!(["ui.set-title", "Shop"]), "setTitle")["title"], "Shop");
    assert_eq!(shown(json!(["steer.set-editor-text", "draft"]), "set_editor_text")["text"], "draft");
}

#[test]
fn a_guards_question_goes_to_the_client() {
    for confirmed in [false, true] {
        let project = Project::new();
        let rule = "bashToolPatterns:\n  - { pattern: '^touch', reason: It makes a file, ask: true }\n";
        project.write("~/.pi/damage-control-rules.yaml", rule);
        project.server.script([call("bash", json!({"command": "touch made"})), say("done")]);
        let mut rpc = Rpc::start(project.command(&[]));
        rpc.prompt("go");
        let request = rpc.event("confirm");
        assert_has!(request, "touch made", "It makes a file");
        reply(&mut rpc, &request, "confirmed", json!(confirmed));
        rpc.event("agent_settled");
        assert_eq!(project.path("made").exists(), confirmed);
    }
}
