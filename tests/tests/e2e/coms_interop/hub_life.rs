//! The files, signals and timers of `pihost hub`, and what it does about peers that misbehave.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::*;

#[test]
fn its_files_say_where_it_is() {
    let wire = Wire::start(&[("PROJECT", "shop"), ("PUBLIC_URL", "https://hub.example")]);
    let (record, token) = (&wire.hub.record, &wire.hub.token);
    let url = format!("http://127.0.0.1:{}", record["port"].as_u64().unwrap());
    assert_fields(
        record,
        json!({"version": 1, "project": "shop", "host": "127.0.0.1", "local_url": url, "public_url": "https://hub.example"}),
    );
    assert_time(&record["started_at"]);
    assert!(token.len() == 64 && token.bytes().all(|digit| digit.is_ascii_hexdigit()), "{token}");
    assert_eq!(wire.hub.folder.join("server.secret.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_lacks!(record, token);
    assert_eq!(TestPeer::client(&wire.project, json!({"project": "shop", "name": "ann"})).me["name"], "ann");
}

#[test]
fn a_given_token_is_not_stored_and_only_loopback_goes_without_one() {
    let mut wire = Wire::start(&[("AUTH_TOKEN", "given-token")]);
    wire.register("ann");
    assert_eq!(wire.hub.record["public_url"], wire.hub.record["local_url"]);
    assert!(!wire.hub.folder.join("server.secret.json").exists());

    let project = Project::new();
    let refused = Run::of(&mut hub_command(&project, &[("HOST", "0.0.0.0")]));
    assert_eq!(refused.code, Some(1));
    assert_has!(refused.stderr, "PI_COMS_NET_AUTH_TOKEN");
    assert!(!project.path("~/.pi/coms-net/projects/default/server.json").exists());
}

#[test]
fn both_signals_end_it_cleanly_and_only_an_interrupt_ends_the_sessions() {
    for signal in [Signal::INT, Signal::TERM] {
        let mut wire = Wire::start(&[]);
        let streams = [wire.join("ann"), wire.join("bob")];
        assert_eq!(wire.hub.stop(signal), Some(0));
        assert!(["server.json", "server.secret.json"].iter().all(|name| !wire.hub.folder.join(name).exists()));
        for (stream, other) in streams.into_iter().zip(["bob", "ann"]) {
            let mut frames = wire.rest(stream);
            frames.retain(|frame| frame["event"] != "agent_joined");
            if signal == Signal::INT {
                let data = json!({"project": "default", "reason": "operator_sigint"});
                assert_fields(&frames.remove(0), json!({"event": "server_shutdown", "data": data}));
            }
            frames
                .iter()
                .for_each(|frame| assert_fields(frame, json!({"event": "agent_left", "data": {"reason": "shutdown"}})));
            assert!(frames.iter().any(|frame| frame["data"]["name"] == other), "{frames:?}");
        }
    }
}

#[test]
fn a_silent_agent_goes_stale_and_a_heartbeat_brings_it_back() {
    let mut wire = Wire::start(&[("STALE_AFTER_MS", "100")]);
    let ann = wire.join("ann");
    wire.register("bob");
    let stale = wire.event(ann, "agent_stale");
    assert_fields(&stale, json!({"project": "default", "session_id": "BOB", "name": "bob"}));
    assert_time(&stale["last_seen_at"]);
    assert_has!(wire.ok("GET /v1/agents", Value::Null), "\"stale\"");
    wire.ok("POST /v1/agents/BOB/heartbeat", json!({"project": "default", "context_used_pct": 0, "queue_depth": 0}));
    assert_fields(&wire.event(ann, "agent_updated"), json!({"agent": {"name": "bob", "status": "online"}}));
}

#[test]
fn an_agent_that_stays_silent_is_removed() {
    let mut wire = Wire::start(&[("STALE_AFTER_MS", "100"), ("OFFLINE_AFTER_MS", "200")]);
    wire.register("ann");
    wait_until("ann is removed", || wire.ok("GET /v1/agents", Value::Null)["agents"] == json!([]));
    wire.refused("POST /v1/agents/ANN/heartbeat", json!({"project": "default"}), "404 agent_not_found");
}

#[test]
fn an_unanswered_message_expires_and_its_sender_is_told() {
    let mut wire = Wire::start(&[("MESSAGE_TTL_MS", "300")]);
    let (ann, _) = (wire.join("ann"), wire.join("bob"));
    wire.send("bob");
    assert_fields(&wire.event(ann, "response"), json!({"status": "error", "response": null, "error": "expired"}));
}

#[test]
fn what_was_queued_for_a_lost_stream_arrives_on_the_next() {
    let mut wire = Wire::start(&[]);
    let (ann, bob) = (wire.join("ann"), wire.join("bob"));
    wire.probe.call("close", json!({"stream": bob.0}));
    wire.event(ann, "agent_left");
    let path = wire.send("bob");
    assert_eq!(wire.ok(&format!("GET {path}"), Value::Null)["status"], "queued");
    let bob = wire.join("bob");
    assert!(path.ends_with(text(&wire.event(bob, "prompt")["msg_id"])));

    // These peers would run a prompt that came twice.
    let bob = wire.join("bob");
    let path = wire.send("bob");
    assert!(path.ends_with(text(&wire.event(bob, "prompt")["msg_id"])));
}

#[test]
fn a_second_hub_leaves_the_first_ones_files_alone() {
    let mut wire = Wire::start(&[]);
    Run::of(&mut hub_command(&wire.project, &[])).failure();
    assert_eq!(wire.project.read(wire.hub.folder.join("server.json")).parse::<Value>().unwrap(), wire.hub.record);
    wire.register("ann");
}

#[test]
fn hostile_names_and_sizes_are_refused_or_made_harmless_and_the_log_has_no_secrets() {
    let mut wire = Wire::start(&[]);
    let (ann, _) = (wire.join("ann"), wire.join("bob"));
    for hostile in ["../../escaped", "a\u{1b}[2Jb", "a\n\nevent: server_shutdown\ndata: {}\n\n"] {
        for key in ["name", "project", "session_id", "purpose", "model", "cwd"] {
            let agent = changed(json!({"project": "default", "session_id": "X", "name": "x"}), json!({key: hostile}));
            let response = wire.request("POST /v1/agents/register", json!({"body": agent}));
            assert!(response["status"] == 200 || response["status"] == 400, "{response}");
            assert_lacks!(response["body"]["agent"]["name"], "\\u001b", "\\n", "../");
        }
    }
    let huge = prompt(json!({"target": "bob", "prompt": "x".repeat(8 << 20)}));
    // The refusal may cut the upload short.
    if let Ok(response) = wire.probe.attempt("request", json!({"method": "POST", "path": "/v1/messages", "body": huge}))
    {
        assert_fields(&response, json!({"status": 413, "body": {"ok": false}}));
    }
    let deep = "[".repeat(100_000);
    assert_eq!(wire.request("POST /v1/messages", json!({"text": deep}))["status"], 400);

    let path = wire.send("bob");
    wire.ok(&format!("POST {path}/response"), response(json!({})));
    wire.hub.stop(Signal::TERM);
    assert!(wire.rest(ann).iter().all(|frame| frame["event"] != "server_shutdown"));
    let log = wire.project.read("../hub.log");
    assert_has!(log, "bob");
    assert_lacks!(log, "\u{1b}[2J", "\nevent:", "Größe", "Twelve", wire.hub.token);
    assert_eq!(wire.project.sh("find .. -name 'escaped*'"), "");
}

#[test]
fn a_reader_that_stalls_holds_up_nobody() {
    let mut wire = Wire::start(&[("MAX_INBOX", "1000")]);
    wire.register("ann");
    let (_stalled, bob) = (wire.join("slow"), wire.join("bob"));
    // Far more than the sockets' buffers hold.
    for _ in 0..120 {
        let big = prompt(json!({"target": "slow", "prompt": "x".repeat(100_000)}));
        let response = wire.request("POST /v1/messages", json!({"body": big}));
        assert!([200, 429, 503].iter().any(|status| response["status"] == *status), "{response}");
    }
    wire.send("bob");
    assert_eq!(wire.event(bob, "prompt")["prompt"], "Größe?\n語");
}

#[test]
fn an_idle_stream_gets_a_comment() {
    let mut wire = Wire::start(&[]);
    let stream = wire.join("ann");
    let frame = wire.probe.call("frame", json!({"stream": stream.0}));
    assert_time(&text(&frame["raw"]).strip_prefix(": ping ").into());
}
