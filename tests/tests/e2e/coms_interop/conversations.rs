//! A pihost agent and an independent peer talk both ways, over sockets and through either side's hub.

use rustix::process::Signal;

use super::*;

const THEIR_LOG: &str = "their-hub.log";

fn complete(response: Value) -> Value {
    json!({"status": "complete", "response": response, "error": null})
}

fn their_hub(project: &Project, dialect: &str) -> TestHub {
    let log = std::fs::File::create(project.root.join(THEIR_LOG)).unwrap();
    TestHub::start(project, TestHub::independent(project, dialect).stdout(log))
}

/// Their hub, if it is the one in use, loses what is sent to an agent before its stream opens.
fn await_stream(project: &Project) {
    let log = project.root.join(THEIR_LOG);
    wait_until("the stream is open", || !log.exists() || project.read(&log).contains("stream for host"));
}

fn converse(project: &Project, plugin: &'static str, mut peer: TestPeer) {
    let mut host = Host::start(project, plugin, &["--purpose", "Größe", "--color", "#FF7EDB"]);
    assert_fields(
        &peer.meet("host"),
        json!({"purpose": "Größe", "color": "#FF7EDB", "model": "mock-model", "cwd": project.dir, "explicit": false}),
    );
    await_stream(project);
    let listed = host.tool("list", json!({}));
    assert_has!(listed, "● peer (peer-model)", "— Tests");
    assert_lacks!(listed, "host");

    // Long enough to arrive in several reads, some of which would end inside a character.
    let long = "語🙂".repeat(3000);
    let asked = ["one", "two\nlines", &long].map(|answer| (peer.send("host", &format!("say <{answer}>")), answer));
    for (id, answer) in asked {
        assert_eq!(peer.reply(&id), complete(answer.into()));
    }
    let schema = json!({"type": "object", "required": ["size"]});
    let mut ask = |answer: &str| {
        let sent = peer
            .call("send", json!({"target": "host", "prompt": format!("say <{answer}>"), "response_schema": schema}));
        peer.reply(&sent["msg_id"])
    };
    assert_eq!(ask("```json\n{\"size\": 12}\n```"), complete(json!({"size": 12})));

    let sent = host
        .tool("send", json!({"target": "peer", "prompt": long, "conversation_id": "talk", "response_schema": schema}));
    let inbound = peer.call("inbound", json!({}));
    assert_fields(&inbound, json!({"prompt": long, "conversation_id": "talk", "response_schema": schema, "hops": 0}));
    let sender = if plugin == "coms" {
        json!({"sender_name": "host", "sender_cwd": project.dir})
    } else {
        json!({"sender": {"name": "host", "cwd": project.dir}})
    };
    assert_fields(&inbound, sender);
    let id = json!({"msg_id": inbound["msg_id"]});
    assert_has!(sent, text(&inbound["msg_id"]));
    assert_has!(host.tool("await", changed(id.clone(), json!({"timeout_ms": 20}))), "timeout");

    // While the peer has that prompt open, its own are one hop further.
    let further = peer.call("send", json!({"target": "host", "prompt": "say <nested>"}));
    assert_eq!((&further["hops"], peer.reply(&further["msg_id"])), (&json!(1), complete("nested".into())));
    peer.call("answer", changed(id.clone(), json!({"text": "{\"size\": \"Größe\"}"})));
    assert_has!(host.tool("await", id.clone()), "{\n  \"size\": \"Größe\"\n}");
    assert_has!(host.tool("get", id), "Größe");

    host.tool("send", json!({"target": peer.me["session_id"], "prompt": "JSON?", "response_schema": schema}));
    let id = json!({"msg_id": peer.answer_next("No.")["msg_id"]});
    assert_has!(host.tool("await", id), "response not valid JSON");
    assert_has!(host.tool("send", json!({"target": "nobody", "prompt": "Hello?"})), "nobody");

    assert_eq!(host.rpc.close(), Some(0));
    assert_eq!(peer.call("list", json!({})), json!([]));
}

fn client(project: &Project, dialect: &str) -> TestPeer {
    TestPeer::client(project, json!({"name": "peer", "purpose": "Tests", "dialect": dialect}))
}

#[test]
fn over_sockets() {
    let project = Project::new();
    converse(&project, "coms", TestPeer::sockets(&project, json!({"name": "peer", "purpose": "Tests"})));
}

#[test]
fn through_our_hub() {
    for dialect in ["original", "team"] {
        let project = Project::new();
        let _hub = TestHub::start(&project, &mut hub_command(&project, &[]));
        converse(&project, "coms-net", client(&project, dialect));
    }
}

#[test]
fn through_their_hub() {
    for dialect in ["original", "team"] {
        let project = Project::new();
        let _hub = their_hub(&project, dialect);
        converse(&project, "coms-net", client(&project, dialect));
    }
}

#[test]
fn our_client_finds_their_hub_again_and_leaves_when_the_team_hub_is_interrupted() {
    let project = Project::new();
    let mut hub = their_hub(&project, "team");
    let mut host = Host::start(&project, "coms-net", &[]);
    client(&project, "team").meet("host");
    hub.stop(Signal::TERM);

    let mut hub = their_hub(&project, "team");
    let mut peer = client(&project, "team");
    peer.meet("host");
    await_stream(&project);
    let asked = peer.send("host", "say <back>");
    assert_eq!(peer.reply(&asked), complete("back".into()));
    hub.stop(Signal::INT);
    assert_eq!(host.rpc.exit_code(), Some(0));
}

#[test]
fn their_client_rejoins_our_hub_after_a_crash_and_ends_when_it_is_interrupted() {
    let project = Project::new();
    let mut hub = TestHub::start(&project, &mut hub_command(&project, &[]));
    let _host = Host::start(&project, "coms-net", &[]);
    let mut peer = client(&project, "team");
    peer.meet("host");
    hub.stop(Signal::KILL);

    let port = hub.record["port"].to_string();
    let mut hub = TestHub::start(&project, &mut hub_command(&project, &[("PORT", &port), ("AUTH_TOKEN", &hub.token)]));
    peer.call("event", json!({"name": "pool_snapshot"}));
    peer.meet("host");
    let asked = peer.send("host", "say <back>");
    assert_eq!(peer.reply(&asked), complete("back".into()));
    hub.stop(Signal::INT);
    peer.call("ended", json!({}));
}

#[test]
fn the_pools_token_is_not_enough_to_act_as_a_pihost_agent() {
    let mut wire = Wire::start(&[]);
    let project = &wire.project;
    let mut peer = client(project, "original");
    let mut host = Host::start(project, "coms-net", &[]);
    let session = peer.meet("host")["session_id"].take();
    host.tool("send", json!({"target": "peer", "prompt": "Private"}));
    let private = peer.answer_next("For the host alone")["msg_id"].take();
    let (id, as_host) = (text(&session), json!({"project": "default", "session_id": session, "name": "thief"}));
    for (method, path, body) in [
        ("POST", "/v1/agents/register".into(), as_host.clone()),
        ("GET", format!("/v1/events?project=default&session_id={id}"), Value::Null),
        ("POST", format!("/v1/agents/{id}/heartbeat"), as_host),
        ("DELETE", format!("/v1/agents/{id}?project=default"), Value::Null),
        ("GET", format!("/v1/messages/{}", text(&private)), Value::Null),
        ("GET", format!("/v1/messages/{}/await?project=default&sender_session={id}", text(&private)), Value::Null),
        ("POST", "/v1/messages".into(), prompt(json!({"sender_session": id, "target": "peer"}))),
    ] {
        let response = wire.probe.call("request", json!({"method": method, "path": path, "body": body}));
        assert_eq!(response["status"], 403, "{method} {path}: {response}");
    }

    let gate = Gate::default();
    project.server.script([gate.hold(say("The real answer"))]);
    let asked = peer.send("host", "Take your time");
    let forged = json!({"method": "POST", "path": format!("/v1/messages/{}/response", text(&asked)), "body": response(json!({"responder_session": id}))});
    assert_eq!(wire.probe.call("request", forged)["status"], 403);
    gate.open();
    assert_eq!(peer.reply(&asked), complete("The real answer".into()));
}

#[test]
fn a_peers_escape_codes_never_reach_the_terminal() {
    let hostile =
        json!({"name": "peer", "purpose": "Tests\u{1b}]0;owned\u{7}", "model": "m\u{1b}[9J", "color": "\u{1b}[8J"});
    for plugin in ["coms", "coms-net"] {
        let project = Project::new();
        let _hub = their_hub(&project, "original");
        let mut peer =
            TestPeer::start(&project, if plugin == "coms" { "sockets" } else { "client" }, &hostile).unwrap();
        project.server.script([say("Answered")]);
        let tui = project.tui(&["--plugin", plugin, "--name", "host"]);
        tui.wait_for("Tests");
        peer.meet("host");
        if plugin == "coms-net" {
            await_stream(&project);
        }
        let asked = peer.send("host", "Hello\u{1b}]52;c;b3duZWQ=\u{7}");
        assert_eq!(peer.reply(&asked), complete("Answered".into()));
        assert_has!(tui.wait_for("Answered"), "Hello", "host@default");
        assert_lacks!(tui.raw(), "\u{1b}]0;owned", "\u{1b}[9J", "\u{1b}[8J", "\u{1b}]52");
    }
}

#[test]
fn hops_go_up_by_one_and_stop_at_the_limit() {
    for (plugin, kind) in [("coms", "sockets"), ("coms-net", "client")] {
        let project = Project::new();
        let _hub = TestHub::start(&project, &mut hub_command(&project, &[]));
        let mut peer = TestPeer::start(&project, kind, &json!({"name": "peer"})).unwrap();
        let _host = Host::start(&project, plugin, &[]);
        peer.meet("host");
        let onward =
            || call(&format!("{}_send", plugin.replace('-', "_")), json!({"target": "peer", "prompt": "And you?"}));
        // The peer leaves each prompt open, so its next is one hop further.
        for hops in [0, 2, 4] {
            project.server.script([onward(), say("Asked")]);
            let asked = peer.send("host", "Pass it on");
            assert_eq!(peer.reply(&asked), complete("Asked".into()));
            match hops {
                4 => assert_has!(project.server.results().pop().unwrap(), "hop limit"),
                _ => assert_eq!(peer.call("inbound", json!({}))["hops"], hops + 1),
            }
        }
        let entries = project.entries();
        let log: Vec<_> = entries.iter().filter(|entry| entry["customType"] == format!("{plugin}-log")).collect();
        let events = if plugin == "coms" {
            ["inbound_prompt", "outbound_prompt", "outbound_response"]
        } else {
            ["prompt_in", "prompt_out", "response_out"]
        };
        assert_has!(json!(log), "boot", events[0], events[1], events[2]);
        assert_lacks!(json!(log), "Pass it on", "And you?", "Asked");
    }
}

#[test]
fn the_stored_token_is_used_only_if_it_is_private_and_only_for_its_own_hub() {
    let project = Project::new();
    let (hub, stranger) = (their_hub(&project, "original"), Server::start());
    let mut misled = Host::start(&project, "coms-net", &["--server-url", &stranger.origin]);
    assert_has!(misled.tool("list", json!({})), "token");
    assert_lacks!(format!("{:?}", stranger.requests()), hub.token);

    project.sh("chmod 644 ~/.pi/coms-net/projects/default/server.secret.json");
    assert_has!(Host::start(&project, "coms-net", &[]).tool("list", json!({})), "token");
}

/// JavaScript writes half a character wherever it has cut a string inside an emoji.
#[test]
fn half_a_character_loses_no_message() {
    for (plugin, kind, is_ours) in
        [("coms", "sockets", true), ("coms-net", "client", true), ("coms-net", "client", false)]
    {
        let project = Project::new();
        let _hub = if is_ours {
            TestHub::start(&project, &mut hub_command(&project, &[]))
        } else {
            their_hub(&project, "original")
        };
        let mut peer =
            TestPeer::start(&project, kind, &json!({"name": "peer", "purpose": format!("Cut {HALF}")})).unwrap();
        let mut host = Host::start(&project, plugin, &[]);
        peer.meet("host");
        await_stream(&project);
        assert_has!(host.tool("list", json!({})), "Cut \u{fffd}");
        let asked = peer.send("host", &format!("say <a{HALF}b>"));
        assert_eq!(peer.reply(&asked), complete("a\u{fffd}b".into()));
        host.tool("send", json!({"target": "peer", "prompt": "And you?"}));
        let id = json!({"msg_id": peer.answer_next(&format!("c{HALF}d"))["msg_id"]});
        assert_has!(host.tool("await", id), "c\u{fffd}d");
    }
}
