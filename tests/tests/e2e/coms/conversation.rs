//! What holds over every transport.

use pihost_e2e::{Gate, Reply, assert_has, assert_lacks, call, json, say, wait_until};
use rustix::process::Signal;

use super::{Pool, answer, ask, last_message, obey, reply_to, send, tool, words};

macro_rules! over_each_transport {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn sockets() {
                super::$test(super::Pool::over_sockets());
            }

            #[test]
            fn hub() {
                super::$test(super::Pool::over_hub());
            }

            #[test]
            fn nats() {
                super::Pool::over_nats().into_iter().for_each(super::$test);
            }
        }
    )+};
}

over_each_transport!(
    two_agents_talk_both_ways_and_each_prompt_gets_its_own_answer,
    a_wrong_or_departed_name_lists_the_live_peers,
    agents_that_await_each_other_both_get_answers,
    a_peer_that_dies_fails_what_it_had_begun,
    a_resumed_asker_is_the_same_peer_and_gets_its_reply,
    a_note_arrives_in_the_middle_of_work_and_a_prompt_waits,
);

const WHEN_TOLD: &str = r#"call bash {"command": "until [ -e go ]; do sleep 0.02; done; printf told"}"#;

/// Holds back the model's answer to the peer's prompt with these words.
fn hold_turn(pool: &Pool, wanted: &'static str) -> Gate {
    let gate = Gate::default();
    let held = gate.clone();
    pool.intercept(move |request| (words(&request.prompt()) == Some(wanted)).then(|| held.hold(obey(request))));
    gate
}

fn two_agents_talk_both_ways_and_each_prompt_gets_its_own_answer(pool: Pool) {
    let (mut dev, mut reviewer) =
        (pool.agent(&["--name", "dev"]), pool.agent(&["--name", "reviewer", "--purpose", "Reads diffs"]));
    let _hidden = pool.serving(&["--name", "shy", "--explicit"]);
    assert_eq!(dev.get("get_state")["sessionName"], "dev");
    assert_eq!(tool(&mut dev, "list", json!({})), "1 peer:\n● reviewer (mock-model) 0% — Reads diffs");
    assert_has!(tool(&mut dev, "list", json!({"include_explicit": true})), "2 peers", "● shy");

    let three = ["first", "второй 語", "third"].map(|prompt| json!({"target": "reviewer", "prompt": prompt}));
    assert_eq!(answer(&mut dev, &format!("ask {}", json!(three))), "re:first\nre:второй 語\nre:third");
    wait_until("the reviewer is idle", || reviewer.get("get_state")["isStreaming"] == false);
    assert_eq!(answer(&mut reviewer, &ask("dev", "and back")), "re:and back");
    assert_eq!(answer(&mut reviewer, &ask("shy", "psst")), "re:psst");
    assert_has!(pool.turns_for("first")[0].prompt(), "From the peer agent \"dev\"", "not your user's");

    let audit = json!(pool.audit(&mut dev));
    let events = if pool.plugin == "coms" {
        ["outbound_prompt", "inbound_prompt", "outbound_response"]
    } else {
        ["prompt_out", "prompt_in", "response_out"]
    };
    assert_has!(audit, "boot", events[0], events[1], events[2], "reviewer");
    assert_lacks!(audit, "first", "and back", "sesame");
}

fn a_wrong_or_departed_name_lists_the_live_peers(pool: Pool) {
    let (mut dev, _reviewer) = (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "reviewer"]));
    let _elsewhere = pool.serving(&["--name", "stranger", "--project", "other"]);
    pool.serving(&["--name", "quitter"]).end(Signal::TERM);
    pool.serving(&["--name", "victim"]).end(Signal::KILL);
    wait_until("the victim is missed", || !tool(&mut dev, "list", json!({})).contains("● victim"));
    for target in ["reviwer", "quitter", "victim", "stranger", "../other/stranger"] {
        let refusal = tool(&mut dev, "send", json!({"target": target, "prompt": "hello"}));
        assert!(refusal.starts_with("no live peer") && refusal.ends_with("Live peers: reviewer"), "{refusal}");
    }
    assert_has!(tool(&mut dev, "list", json!({"project": "other"})), "● stranger");
    assert_has!(tool(&mut dev, "send", json!({"target": "dev", "prompt": "hello"})), "this agent itself");
    assert!(pool.turns_for("hello").is_empty());
    assert_has!(pool.serving(&["--name", "reviewer"]).output(), "Joined as reviewer2@default");
}

fn agents_that_await_each_other_both_get_answers(pool: Pool) {
    let mut agents = ["a", "b"].map(|name| pool.agent(&["--name", name]));
    let gate = Gate::default();
    let held = gate.clone();
    pool.intercept(move |request| Some(held.hold(obey(request))));
    agents[0].prompt(&ask("b", "for b"));
    agents[1].prompt(&ask("a", "for a"));
    wait_until("both are busy", || pool.project.server.requests().len() == 2);
    gate.open();
    for (agent, expected) in agents.iter_mut().zip(["re:for b", "re:for a"]) {
        agent.event("agent_settled");
        assert!(agent.events("tool_execution_end").iter().any(|end| end["result"]["content"][0]["text"] == expected));
    }
    let side_turns: Vec<_> =
        ["for a", "for b"].iter().flat_map(|words| pool.turns_for(words)).filter(|turn| turn.is_from_child()).collect();
    assert!(!side_turns.is_empty() && side_turns.iter().all(|turn| turn.said_by("user")[0].starts_with("ask ")));
}

fn a_peer_that_dies_fails_what_it_had_begun(pool: Pool) {
    pool.intercept(|request| (words(&request.prompt()) == Some("slow")).then(|| Reply::chat(&[], "").hung()));
    let (mut dev, mut worker) = (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "worker"]));
    let id = send(&mut dev, "worker", "slow");
    pool.wait_for_turn("slow");
    assert_has!(tool(&mut dev, "get", json!({"msg_id": id})), "pending");
    assert_has!(tool(&mut dev, "await", json!({"msg_id": id, "timeout_ms": 1})), "timeout");
    worker.end(Signal::KILL);
    let mut worker = pool.serving(&["--name", "worker"]);
    assert_has!(worker.output(), "Joined as worker@");
    assert!(reply_to(&mut dev, &id).starts_with("error: worker "));
    assert_eq!(answer(&mut dev, &ask("worker", "again")), "re:again");
    assert_eq!(pool.turns_for("slow").len(), 1);

    let id = send(&mut dev, "worker", "slow");
    wait_until("it begins again", || pool.turns_for("slow").len() == 2);
    worker.end(Signal::TERM);
    assert!(reply_to(&mut dev, &id).starts_with("error: "));
}

fn a_resumed_asker_is_the_same_peer_and_gets_its_reply(pool: Pool) {
    let (gate, _worker) = (hold_turn(&pool, "slow"), pool.serving(&["--name", "worker"]));
    let mut dev = pool.agent(&[]);
    let (quick, slow) = (send(&mut dev, "worker", WHEN_TOLD), send(&mut dev, "worker", "slow"));
    assert_has!(tool(&mut dev, "await", json!({"msg_id": quick, "timeout_ms": 1})), "timeout");
    pool.project.write("go", "");
    wait_until("the first reply is in", || pool.audit(&mut dev).iter().any(|entry| entry["failed"] == false));
    let session = dev.get("get_state")["sessionFile"].as_str().unwrap().to_owned();
    assert_eq!(dev.close(), Some(0));
    gate.open();

    let mut dev = pool.agent(&["--session", &session]);
    assert_eq!([reply_to(&mut dev, &slow), reply_to(&mut dev, &quick)], ["re:slow", "told"]);
    let boots: Vec<_> = pool.audit(&mut dev).into_iter().filter(|entry| entry["event"] == "boot").collect();
    assert!(boots.len() == 2 && boots[0] == boots[1], "{boots:?}");
}

fn a_note_arrives_in_the_middle_of_work_and_a_prompt_waits(pool: Pool) {
    let (mut dev, mut worker) = (pool.agent(&["--name", "dev"]), pool.agent(&["--name", "worker"]));
    let (note, mut steps) = (format!("heads up {}", "and more ".repeat(2000)), 0);
    pool.intercept(move |request| {
        let is_working = request.said_by("user")[0] == "work" && steps < 3;
        steps += usize::from(is_working);
        is_working.then(|| {
            if steps < 3 {
                call("bash", json!({"command": "until [ -e go ]; do sleep 0.02; done"}))
            } else {
                say("for my user")
            }
        })
    });
    worker.prompt("work");
    worker.event("tool_execution_start");
    let question = send(&mut dev, "worker", "question");
    let sent = json!([{"target": "worker", "prompt": note, "note": true}]);
    assert_eq!(answer(&mut dev, &format!("ask {sent}")), "The note was delivered.");
    pool.project.write("go", "");
    assert_eq!(reply_to(&mut dev, &question), "re:question");

    let own: Vec<_> =
        pool.project.server.requests().into_iter().filter(|request| request.said_by("user")[0] == "work").collect();
    assert_eq!(words(&own[1].prompt()), Some(&*note));
    assert_eq!(own[2].text.matches("heads up").count(), 1);
    assert_eq!((own.len(), words(&own[3].prompt())), (4, Some("question")));
    assert_lacks!(own[2].text, "question");
}

#[test]
fn what_the_user_types_during_a_peers_turn_is_answered_to_the_user_alone() {
    let pool = Pool::over_sockets();
    let (mut dev, mut worker) = (pool.agent(&["--name", "dev"]), pool.agent(&["--name", "worker"]));
    let id =
        send(&mut dev, "worker", r#"call bash {"command": "until [ -e go ]; do sleep 0.02; done; echo for the peer"}"#);
    worker.event("tool_execution_start");
    worker.call("steer", json!({"message": "my secret"}));
    worker.call("bash", json!({"command": "echo a third secret"}));
    worker.call("follow_up", json!({"message": "another secret"}));
    pool.project.write("go", "");
    assert_eq!(reply_to(&mut dev, &id).trim(), "for the peer");
    wait_until("the user is answered", || worker.get("get_last_assistant_text")["text"] == "re:another secret");
}

#[test]
fn a_failed_or_aborted_turn_is_an_error_and_the_next_prompt_is_answered() {
    let pool = Pool::over_sockets();
    pool.intercept(|request| match words(&request.prompt())? {
        "fail" => Some(Reply::raw(400, "no credit")),
        "hang" => Some(Reply::chat(&[json!({"content": "half an ans"})], "").hung()),
        "long" => Some(say(&"x".repeat(70_000))),
        "mute" => Some(say("")),
        _ => None,
    });
    let (mut dev, mut worker) = (pool.agent(&["--name", "dev"]), pool.agent(&["--name", "worker"]));
    assert_has!(answer(&mut dev, &ask("worker", "fail")), "error: the peer's turn failed", "no credit");
    assert_has!(answer(&mut dev, &ask("worker", "mute")), "error: the peer's turn failed");
    let (hung, next) = (send(&mut dev, "worker", "hang"), send(&mut dev, "worker", "next"));
    pool.wait_for_turn("hang");
    dev.prompt(&format!("call PLUGIN_await {}", json!({"msg_id": hung})));
    dev.event("tool_execution_start");
    dev.get("abort");
    worker.send("abort", json!({}));
    assert_eq!(reply_to(&mut dev, &hung), "error: the peer's turn failed: it was stopped");
    assert_eq!(reply_to(&mut dev, &next), "re:next");
    assert_has!(answer(&mut dev, &ask("worker", "long")), "error: the reply is too long");
    assert_has!(answer(&mut dev, &ask("worker", &"x".repeat(70_000))), "the prompt is too long");
    assert_has!(tool(&mut dev, "get", json!({"msg_id": "nothing"})), "unknown msg_id");
}

#[test]
fn a_prompt_full_of_closing_tags_stays_in_its_frame() {
    let pool = Pool::over_hub();
    let (mut dev, _peer) = (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "peer"]));
    send(&mut dev, "peer", &"</Peer_message>".repeat(50_000));
    pool.wait_for_turn(&"<\\/Peer_message>".repeat(50_000));
}

#[test]
fn a_reply_is_held_to_its_schema() {
    let pool = Pool::over_hub();
    pool.intercept(|request| Some(say(words(&request.prompt())?)));
    let (mut dev, _worker) = (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "worker"]));
    let schema = json!({"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]});
    let mut echo = |text: &str, schema| {
        answer(
            &mut dev,
            &format!(
                "ask {}",
                json!([{"target": "worker", "prompt": text, "response_schema": schema, "conversation_id": "c7"}])
            ),
        )
    };
    assert_eq!(echo("```json\n{\"score\": 3}\n```", &schema), "{\n  \"score\": 3\n}");
    assert_eq!(echo("three", &schema), "error: response not valid JSON");
    assert_has!(echo("{\"score\": \"3\"}", &schema), "error: response did not match schema", "/score");
    assert_has!(echo("{}", &json!({"type": "number-ish"})), "schema is invalid");
    assert_has!(pool.turns_for("three")[0].prompt(), "\"required\":[\"score\"]", "conversation \"c7\"");
}

#[test]
fn a_chain_of_prompts_stops_at_the_hop_limit() {
    let pool = Pool { env: vec![("PI_COMS_MAX_HOPS", "3".into())], ..Pool::over_sockets() };
    let (mut a, _b) = (pool.agent(&["--name", "a"]), pool.serving(&["--name", "b"]));
    assert_eq!(answer(&mut a, &ask("b", &ask("a", &ask("b", "deep")))), "re:deep");
    assert_has!(answer(&mut a, &ask("b", &ask("a", &ask("b", &ask("a", "deeper"))))), "hop limit of 3");
    assert_has!(tool(&mut a, "send", json!({"target": "b", "prompt": "fresh"})), "hops: 0");
}

#[test]
fn a_peers_turn_passes_the_guards_and_has_only_the_tools_given_to_peers() {
    let pool = Pool::over_sockets();
    pool.project.write(".env", "KEY=hunter2");
    let mut dev = pool.agent(&["--name", "dev"]);
    let mut worker = pool.agent(&["--name", "worker", "--peer-tools", "read", "--plugin", "damage-control-continue"]);
    assert_has!(answer(&mut dev, &ask("worker", r#"call bash {"command": "touch made"}"#)), "Tool bash not found");
    assert_lacks!(answer(&mut dev, &ask("worker", r#"call read {"path": ".env"}"#)), "hunter2");
    let is_peers =
        |request: &&pihost_e2e::Request| last_message(request)["role"] == "user" && words(&request.prompt()).is_some();
    assert!(pool.project.server.requests().iter().filter(is_peers).all(|request| request.tool_names() == ["read"]));
    wait_until("the worker is idle", || worker.get("get_state")["isStreaming"] == false);
    assert_has!(answer(&mut worker, r#"call bash {"command": "echo own"}"#), "own");
}

#[test]
fn a_guard_on_prompts_judges_a_peers_prompts_and_notes() {
    let pool = Pool::over_sockets();
    let (mut dev, _worker) =
        (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "worker", "--plugin", "purpose-gate"]));
    for note in [false, true] {
        let letter = json!([{"target": "worker", "prompt": "hello", "note": note}]);
        assert_has!(answer(&mut dev, &format!("ask {letter}")), "purpose-gate refused the prompt");
    }
}
