//! Each route of `pihost hub`, with its events and its errors.

use super::*;

const NOTHING: Value = Value::Null;

#[test]
fn only_health_needs_no_token() {
    let mut wire = Wire::start(&[]);
    let health = wire.request("GET /health", json!({"headers": {}}))["body"].take();
    assert_fields(&health, json!({"ok": true, "version": 1, "server_id": wire.hub.record["server_id"]}));
    assert_time(&health["started_at"]);

    wire.register("ann");
    let token = wire.hub.token.clone();
    let wrong =
        ["Bearer ".into(), format!("Bearer {}", &token[1..]), format!("Bearer {token}0"), format!("Basic {token}")];
    let routes = "POST /v1/agents/register,GET /v1/events?session_id=ANN,POST /v1/agents/ANN/heartbeat,GET /v1/agents,\
        DELETE /v1/agents/ANN,POST /v1/messages,GET /v1/messages/M,GET /v1/messages/M/await,POST /v1/messages/M/response,GET /v1/other";
    for route in routes.split(',') {
        for headers in wrong.iter().map(|value| json!({"Authorization": value})).chain([json!({})]) {
            let challenge = json!({"www-authenticate": "Bearer realm=\"coms-net\""});
            let expected = json!({"status": 401, "headers": challenge, "body": {"ok": false, "error": "unauthorized"}});
            assert_fields(&wire.request(route, json!({"headers": headers})), expected);
        }
    }
    assert_fields(&wire.ok("GET /v1/agents", NOTHING), json!({"agents": [{"name": "ann"}]}));
}

#[test]
fn unknown_paths_and_methods_have_their_codes() {
    let mut wire = Wire::start(&[]);
    for route in ["GET /", "GET /v1/other", "GET /v2/agents"] {
        wire.refused(route, NOTHING, "404 not_found");
    }
    for route in [
        "GET /v1/agents/ANN",
        "GET /v1/agents/ANN/heartbeat",
        "DELETE /v1/messages/M",
        "POST /v1/messages/M/await",
        "GET /v1/messages/M/response",
    ] {
        wire.refused(route, NOTHING, "405 method_not_allowed");
    }
}

#[test]
fn malformed_bodies_have_their_codes() {
    let mut wire = Wire::start(&[]);
    ["ann", "bob"].iter().for_each(|name| drop(wire.register(name)));
    let answer = format!("POST {}/response", wire.send("bob"));
    for route in ["POST /v1/agents/register", "POST /v1/agents/ANN/heartbeat", "POST /v1/messages", &answer] {
        let expected = json!({"status": 400, "body": {"ok": false, "error": "invalid_json"}});
        assert_fields(&wire.request(route, json!({"text": "{\"project\": "})), expected);
    }
    for body in [
        json!([]),
        json!({"project": "p", "name": "a"}),
        json!({"project": "p", "session_id": "A"}),
        json!({"project": "p", "session_id": 1, "name": "a"}),
    ] {
        wire.refused("POST /v1/agents/register", body, "400 invalid_request");
    }
    for changes in [json!({"prompt": null}), json!({"prompt": 1}), json!({"sender_session": null})] {
        wire.refused("POST /v1/messages", changed(prompt(json!({"target": "bob"})), changes), "400 invalid_request");
    }
}

#[test]
fn registering_is_an_upsert_with_defaults_and_numbered_names() {
    let mut wire = Wire::start(&[("HEARTBEAT_MS", "7000")]);
    let register = |wire: &mut Wire, session: &str, more: Value| {
        wire.ok(
            "POST /v1/agents/register",
            changed(json!({"project": "shop", "session_id": session, "name": "dev"}), more),
        )
    };
    let bare = register(&mut wire, "A", json!({"name": ""}));
    let card = json!({
        "session_id": "A", "name": "agent", "purpose": "", "model": "unknown", "color": "#888888", "cwd": "", "project": "shop",
        "explicit": false, "context_used_pct": 0, "queue_depth": 0, "status": "online",
    });
    assert_fields(
        &bare,
        json!({"ok": true, "agent": card, "heartbeat_interval_ms": 7000, "sse_url": "/v1/events?project=shop&session_id=A"}),
    );
    assert_time(&bare["agent"]["started_at"]);

    let full =
        json!({"purpose": "Größe", "model": "m", "provider": "p", "color": "#72F1B8", "cwd": "/a b", "explicit": true});
    let first = register(&mut wire, "B", full.clone())["agent"].take();
    assert_fields(&first, full.clone());
    let names = ["C", "D", "C"].map(|session| register(&mut wire, session, json!({}))["agent"]["name"].take());
    assert_eq!(names, ["dev2", "dev3", "dev2"]);
    assert_eq!(register(&mut wire, "E", json!({"project": "other"}))["agent"]["name"], "dev");

    wire.ok("POST /v1/agents/B/heartbeat", json!({"project": "shop", "context_used_pct": 40, "queue_depth": 2}));
    let kept = json!({"name": "dev", "started_at": first["started_at"], "context_used_pct": 40, "queue_depth": 2});
    assert_fields(&register(&mut wire, "B", full)["agent"], kept);
    assert_eq!(register(&mut wire, "D", json!({"name": "ops"}))["agent"]["name"], "ops");

    let mut listed = |query: &str| {
        let cards = wire.ok(&format!("GET /v1/agents?{query}"), NOTHING)["agents"].take();
        let mut names: Vec<_> = cards.as_array().unwrap().iter().map(|card| text(&card["name"])).collect();
        names.sort_unstable();
        names.join(" ")
    };
    let lists = ["project=shop", "project=shop&include_explicit=false", "project=shop&include_explicit=true", ""]
        .map(&mut listed);
    assert_eq!(lists, ["agent dev2 ops", "agent dev2 ops", "agent dev dev2 ops", ""]);
}

#[test]
fn a_stream_opens_with_hello_and_a_snapshot_and_closes_the_one_before() {
    let mut wire = Wire::start(&[]);
    wire.refused("GET /v1/events?project=default", NOTHING, "400 missing_session_id");
    wire.refused("GET /v1/events?session_id=ANN", NOTHING, "404 agent_not_found");
    let bob = wire.register("bob")["agent"].take();
    wire.ok(
        "POST /v1/agents/register",
        json!({"project": "default", "session_id": "X", "name": "shy", "explicit": true}),
    );
    let earlier = wire.join("ann");

    let opened = wire.request("GET /v1/events?session_id=ANN", json!({}));
    let headers = json!({"content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache, no-transform", "x-accel-buffering": "no"});
    assert_fields(&opened, json!({"status": 200, "headers": headers}));
    let stream = Stream(opened["stream"].as_u64().unwrap());
    let [hello, snapshot] = [(); 2].map(|()| wire.frame(stream));
    assert!(text(&hello["raw"]).starts_with("event: hello\nid: 1\ndata: {"), "{hello}");
    assert_eq!(hello["data"]["server_id"], wire.hub.record["server_id"]);
    assert_time(&hello["data"]["server_time"]);
    assert_fields(
        &snapshot,
        json!({"event": "pool_snapshot", "id": "2", "data": {"project": "default", "agents": [bob]}}),
    );

    assert_eq!(wire.rest(earlier), [NOTHING; 0]);
    assert_eq!(
        wire.ok("POST /v1/messages", prompt(json!({"sender_session": "BOB", "target": "ann"})))["status"],
        "delivered"
    );
    assert_fields(&wire.frame(stream), json!({"event": "prompt", "id": "3"}));
}

#[test]
fn others_hear_of_each_coming_change_and_going() {
    let mut wire = Wire::start(&[]);
    let (ann, bob) = (wire.join("ann"), wire.join("bob"));
    let next = |wire: &mut Wire, event: &str, data: Value| {
        assert_fields(&wire.frame(ann), json!({"event": event, "data": changed(json!({"project": "default"}), data)}));
    };
    let card = wire.register("bob")["agent"].take();
    next(&mut wire, "agent_joined", json!({"agent": card}));
    next(&mut wire, "agent_joined", json!({"agent": card}));

    // Neither another project's agent nor a heartbeat that changes nothing is news.
    wire.ok("POST /v1/agents/register", json!({"project": "other", "session_id": "X", "name": "x"}));
    let beat =
        json!({"project": "default", "context_used_pct": 12, "queue_depth": 1, "model": "m2", "status": "online"});
    for _ in 0..2 {
        assert_fields(&wire.ok("POST /v1/agents/BOB/heartbeat", beat.clone()), json!({"ok": true}));
    }
    let updated = json!({"session_id": "BOB", "name": "bob", "context_used_pct": 12, "queue_depth": 1, "model": "m2", "status": "online"});
    next(&mut wire, "agent_updated", json!({"agent": updated}));

    wire.probe.call("close", json!({"stream": bob.0}));
    next(&mut wire, "agent_left", json!({"session_id": "BOB", "name": "bob", "reason": "connection_closed"}));
    let bob = wire.open("/v1/events?project=default&session_id=BOB");
    wire.refused("DELETE /v1/agents/BOB?project=other", NOTHING, "404 agent_not_found");
    assert_fields(&wire.ok("DELETE /v1/agents/BOB?project=default", NOTHING), json!({"ok": true}));
    assert_fields(&wire.event(ann, "agent_left"), json!({"session_id": "BOB", "name": "bob", "reason": "shutdown"}));
    assert_fields(&json!(wire.rest(bob)), json!([{"event": "hello"}, {"event": "pool_snapshot"}]));
    wire.refused("DELETE /v1/agents/BOB", NOTHING, "404 agent_not_found");
    wire.refused("POST /v1/agents/BOB/heartbeat", beat, "404 agent_not_found");
}

#[test]
fn a_message_is_queued_delivered_and_answered_once() {
    let mut wire = Wire::start(&[]);
    let (bob, ann) = (wire.join("bob"), wire.join("ann"));
    let extras = json!({"conversation_id": "talk", "response_schema": {"type": "object"}, "hops": 4});
    let sent = wire.ok("POST /v1/messages", changed(prompt(json!({"target": " bob "})), extras.clone()));
    assert_fields(&sent, json!({"ok": true, "status": "delivered", "target_session": "BOB"}));
    let (id, path) = (&sent["msg_id"], format!("/v1/messages/{}", text(&sent["msg_id"])));
    assert_eq!(text(id).len(), 26);
    let sender = json!({"session_id": "ANN", "name": "ann", "cwd": "/work"});
    let expected = json!({"msg_id": id, "project": "default", "sender": sender, "prompt": "Größe?\n語"});
    assert_fields(&wire.event(bob, "prompt"), changed(expected, extras));

    let view = |status, response, error| json!({"msg_id": id, "status": status, "response": response, "error": error});
    assert_fields(
        &wire.ok(&format!("GET {path}/await?timeout_ms=20"), NOTHING),
        view("timeout", NOTHING, json!("timeout")),
    );
    assert_fields(&wire.ok(&format!("GET {path}"), NOTHING), view("delivered", NOTHING, NOTHING));
    let waiting = wire.probe.call("begin", json!({"path": format!("{path}/await?timeout_ms=120000")}));

    let answer = format!("POST {path}/response");
    wire.refused(&answer, response(json!({"responder_session": "ANN"})), "403 not_target");
    assert_fields(&wire.ok(&answer, response(json!({"response": {"size": 12}}))), json!({"ok": true}));
    assert_fields(&wire.refused(&answer, response(json!({})), "409 already_terminal"), json!({"status": "complete"}));
    let complete = view("complete", json!({"size": 12}), NOTHING);
    assert_fields(&wire.probe.call("finish", json!({"begun": waiting}))["body"], complete.clone());
    for route in [format!("GET {path}"), format!("GET {path}/await")] {
        assert_fields(&wire.ok(&route, NOTHING), complete.clone());
    }
    let status = |status| json!({"event": "message_status", "data": {"msg_id": id, "status": status}});
    let told = changed(complete, json!({"project": "default", "responder": {"session_id": "BOB", "name": "bob"}}));
    let expected =
        json!([status("queued"), status("delivered"), {"event": "response", "data": told}, status("complete")]);
    assert_fields(&json!([(); 4].map(|()| wire.frame(ann))), expected);

    let path = wire.send("BOB");
    assert_fields(&wire.event(bob, "prompt"), json!({"conversation_id": null, "response_schema": null, "hops": 0}));
    wire.ok(&format!("POST {path}/response"), response(json!({"response": null, "error": "no"})));
    assert_fields(&wire.event(ann, "response"), json!({"status": "error", "response": null, "error": "no"}));
    for route in ["GET /v1/messages/M", "GET /v1/messages/M/await"] {
        wire.refused(route, NOTHING, "404 message_not_found");
    }
    wire.refused("POST /v1/messages/M/response", response(json!({})), "404 message_not_found");
}

#[test]
fn a_send_is_checked_in_the_originals_order() {
    let mut wire = Wire::start(&[("MAX_HOPS", "3"), ("MAX_INBOX", "2")]);
    ["ann", "bob"].iter().for_each(|name| drop(wire.register(name)));
    wire.ok("POST /v1/agents/register", json!({"project": "other", "session_id": "X", "name": "far"}));
    let [first, _] = [(); 2].map(|()| wire.send("bob"));
    let mut refused = |changes, refusal| wire.refused("POST /v1/messages", prompt(changes), refusal);
    refused(json!({"project": "none", "sender_session": "Z", "hops": 3}), "404 agent_not_found");
    refused(json!({"sender_session": "X", "hops": 3}), "404 sender_not_registered");
    assert_fields(&refused(json!({"hops": 3}), "409 hop_limit_exceeded"), json!({"hops": 3, "max_hops": 3}));
    refused(json!({}), "400 missing_target");
    refused(json!({"target": "  "}), "400 missing_target");
    assert_fields(&refused(json!({"target": "far"}), "404 target_not_found"), json!({"target": "far"}));
    refused(json!({"target": "bob", "target_session": "X"}), "404 target_not_found");
    refused(json!({"target_session": "bob"}), "404 target_not_found");
    let full = refused(json!({"target": "ann", "target_session": "BOB"}), "429 inbox_full");
    assert_fields(&full, json!({"depth": 2, "max_inbox": 2}));

    wire.ok(&format!("POST {first}/response"), response(json!({})));
    let least = json!({"sender_session": "ANN", "prompt": "", "target": "bob"});
    assert_fields(&wire.ok("POST /v1/messages", least), json!({"status": "queued", "target_session": "BOB"}));
}

#[test]
fn the_team_dialects_parameters_are_checked_when_present() {
    let mut wire = Wire::start(&[]);
    ["ann", "bob"].iter().for_each(|name| drop(wire.register(name)));
    let path = wire.send("bob");
    wire.ok(&format!("POST {path}/response"), json!({"responder_session": "BOB", "response": "Twelve", "error": null}));
    for route in [format!("GET {path}"), format!("GET {path}/await")] {
        wire.refused(&format!("{route}?project=default&sender_session=BOB"), NOTHING, "403 not_sender");
        assert_eq!(wire.ok(&format!("{route}?project=default&sender_session=ANN"), NOTHING)["response"], "Twelve");
        assert_ne!(wire.request(&format!("{route}?project=other&sender_session=ANN"), json!({}))["status"], 200);
    }
}
