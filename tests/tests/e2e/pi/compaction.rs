//! Compaction where it is easy to get wrong, and the request's prefix.

use super::*;

fn compactions(project: &Project) -> usize {
    project.entries().iter().filter(|entry| entry["type"] == "compaction").count()
}

/// Two exchanges, of which a compaction would summarise the first.
fn started(project: &Project) -> Rpc {
    project.server.script([say("a"), say("b")]);
    let mut rpc = Agent::Pihost.rpc(project, &[]);
    rpc.ask("one");
    rpc.ask(&long("two"));
    rpc
}

#[test]
fn a_run_of_sixty_calls_compacts_at_the_twentieth_and_goes_on() {
    let project = compacting_project();
    project.write("file", "some text");
    let read = |number: u32| {
        let tokens = if number == 20 { NEARLY_FULL } else { 10 };
        using(tokens, call_delta(&format!("call{number}"), "read", json!({"path": "file"})))
    };
    project.server.script((1..=20).map(read).chain([say("SUMMARY")]).chain((21..=60).map(read)).chain([say("done")]));
    assert_eq!(Agent::Pihost.run(&project, &["-p", "the task"]).ok().stdout, "done\n");

    let requests = project.server.requests();
    assert_eq!((requests.len(), compactions(&project), requests[20].tool_names().len()), (62, 1, 0));
    for request in &requests[21..] {
        let messages = history(request);
        assert_has!(messages[0]["text"], "SUMMARY");
        assert!(messages[1..].chunks(2).all(|pair| pair[0]["calls"][0][0] == pair[1]["answers"]), "{messages:?}");
    }
    assert_has!(requests[21].text, "call20");
}

#[test]
fn a_summary_that_fails_is_empty_is_cut_or_calls_a_tool_changes_nothing() {
    let project = compacting_project();
    let mut rpc = started(&project);
    let before = (rpc.get("get_messages"), project.entries());
    let cut = Reply::chat(&[json!({"content": "half"})], "length");
    for summary in [Reply::raw(400, "no"), say(" \n"), cut, call("bash", json!({"command": "touch ran"}))] {
        project.server.script([summary]);
        let error = rpc.refusal("compact", json!({}));
        assert_has!(rpc.event("compaction_end")["errorMessage"].as_str().unwrap(), error);
        assert_eq!((rpc.get("get_messages"), project.entries()), before);
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn a_summary_is_retried_like_any_request_and_can_be_aborted() {
    let project = Project::new();
    project.settings(json!({"compaction": {"keepRecentTokens": 50}, "retry": {"baseDelayMs": 1}}));
    let mut rpc = started(&project);
    project.server.script([Reply::chat(&[json!({"content": "half"})], "").hung()]);
    let compact = rpc.send("compact", json!({}));
    wait_until("the summary is asked for", || project.server.requests().len() == 3);
    rpc.get("abort");
    assert_eq!(
        (&rpc.response(&compact)["success"], &rpc.event("compaction_end")["aborted"]),
        (&json!(false), &json!(true))
    );
    assert_eq!(compactions(&project), 0);

    project.server.script([Reply::raw(503, "busy"), say("SUMMARY")]);
    assert_eq!(rpc.get("compact")["summary"], "SUMMARY");
    for event in ["scheduled", "attempt_start", "finished"] {
        assert_eq!(rpc.events(&format!("summarization_retry_{event}")).len(), 1, "{event}");
    }
}

#[test]
fn a_usage_from_before_a_compaction_does_not_cause_another() {
    let project = compacting_project();
    project.server.script([say("a"), using(NEARLY_FULL, json!({"content": "b"})), say("SUMMARY")]);
    assert_eq!(Agent::Pihost.run(&project, &["-p", "one", &long("two")]).ok().stdout, "b\n");
    // The finished task did not start again.
    assert_eq!((project.server.requests().len(), compactions(&project)), (3, 1));

    project.server.script([Reply::raw(400, "refused, so there is no newer usage")]);
    Agent::Pihost.run(&project, &["-c", "-p", &long("three")]).failure();
    turn(&Agent::Pihost, &project, &["-c"], "four");
    assert_eq!((project.server.requests().len(), compactions(&project)), (5, 1));
}

#[test]
fn one_turn_over_the_limit_is_one_clear_stop() {
    let project = compacting_project();
    project.server.script(std::iter::repeat_with(overflow).take(9));
    assert_has!(Agent::Pihost.run(&project, &["-p", &long("huge")]).failure(), "prompt is too long");
    assert_eq!((project.server.requests().len(), compactions(&project)), (1, 0));
}

#[test]
fn an_overflow_never_summarises_away_the_prompt_that_caused_it() {
    let project = compacting_project();
    project.server.script([say("a"), overflow(), say("SUMMARY"), say("b")]);
    assert_eq!(Agent::Pihost.run(&project, &["-p", "one", &long("two")]).ok().stdout, "b\n");
    assert_eq!(prompts(&project)[1..], [long("two")]);
}

#[test]
fn a_message_sent_during_compaction_is_delivered_once_afterwards() {
    for queue in ["steer", "follow_up"] {
        let project = compacting_project();
        let full = using(NEARLY_FULL, json!({"content": "b"}));
        project.server.script([say("a"), full, held(&project, say("SUMMARY")), say("c")]);
        let mut rpc = Agent::Pihost.rpc(&project, &[]);
        rpc.ask("one");
        rpc.prompt(&long("two"));
        rpc.event("compaction_start");
        assert_eq!(rpc.get("get_state")["isCompacting"], true);
        rpc.call(queue, json!({"message": "typed"}));
        project.write("go", "");
        rpc.event("agent_settled");
        assert_eq!(project.server.requests().len(), 4);
        assert_eq!(prompts(&project)[1..], [long("two"), "typed".into()]);
    }
}

#[test]
fn text_typed_during_a_manual_compaction_is_delivered_once_afterwards() {
    let project = compacting_project();
    started(&project).close();
    project.server.script([held(&project, say("SUMMARY")), say("the answer")]);
    let tui = project.tui(&["-ne", "-c"]);
    tui.wait_for("mock-model");
    tui.submit("/compact");
    wait_until("the summary is asked for", || project.server.requests().len() == 3);
    tui.submit("typed");
    tui.wait_for(": typed");
    project.write("go", "");
    tui.wait_for("the answer");
    assert_eq!(project.server.requests().len(), 4);
    assert_eq!(prompts(&project)[1..], [long("two"), "typed".into()]);
}

#[test]
fn a_models_own_numbers_override_the_general_ones() {
    let project = Project::new();
    let own = json!({"mock/mock-model": {"reserveTokens": 30_000, "keepRecentTokens": 50}});
    project.settings(json!({"compaction": {"reserveTokens": 1000, "modelOverrides": own}}));
    project.server.script([say("a"), using(100_000, json!({"content": "b"})), say("SUMMARY")]);
    Agent::Pihost.run(&project, &["-p", "one", &long("two")]).ok();
    assert_eq!(compactions(&project), 1);
}

#[test]
fn each_request_starts_with_the_bytes_of_the_one_before_even_in_a_new_process() {
    let project = Project::new();
    project.settings(json!({"retry": {"baseDelayMs": 1}}));
    project.write("AGENTS.md", "Be brief.");
    for name in ["b", "a", "c"] {
        project.write(format!("~/.pi/agent/skills/{name}/SKILL.md"), "---\ndescription: A skill\n---\nText");
    }
    let odd = r#"{"path": "é.txt", "content": "\u00e9\n", "z": 1.0, "a": 1e3}"#;
    let write = json!({"tool_calls": [{"index": 0, "id": "w", "function": {"name": "write", "arguments": odd}}]});
    project.server.script([using(10, write), waiting_call(), Reply::raw(503, "busy"), say("a"), say("b")]);
    let mut rpc = Rpc::start(project.command(&[]));
    rpc.prompt("one");
    while rpc.event("tool_execution_start")["toolName"] != "bash" {}
    rpc.call("steer", json!({"message": "steered"}));
    project.write("go", "");
    rpc.event("agent_settled");
    rpc.call("bash", json!({"command": "echo mine"}));
    rpc.call("set_session_name", json!({"name": "named"}));
    rpc.ask("two");
    rpc.close();
    project.server.script([say("c")]);
    project.run(&["-c", "-p", "three"]).ok();

    // The messages as they were sent, without the bracket that closes their list.
    let messages = |request: &Request| {
        let from_list = request.text.split_once(r#""messages":"#).unwrap().1;
        let mut values = serde_json::Deserializer::from_str(from_list).into_iter::<Value>();
        values.next();
        from_list[..values.byte_offset() - 1].to_owned()
    };
    let requests = project.server.requests();
    assert_eq!(requests.len(), 6);
    for pair in requests.windows(2) {
        assert!(messages(&pair[1]).starts_with(&messages(&pair[0])), "{}\n{}", pair[0].text, pair[1].text);
        assert_eq!(pair[0].body["tools"].to_string(), pair[1].body["tools"].to_string());
    }
}
