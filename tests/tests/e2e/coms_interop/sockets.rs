//! The `coms` plugin's registry entry and socket, line by line.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

const AGENTS: &str = "~/.pi/coms/projects/default/agents";

fn entry(project: &Project, name: &str) -> Value {
    let file = project.path(format!("{AGENTS}/{name}.json"));
    wait_until("it is in the registry", || file.exists());
    project.read(file).parse().unwrap()
}

fn envelope(changes: Value) -> Value {
    let usual = json!({
        "type": "prompt", "msg_id": "M", "sender_session": "S", "sender_endpoint": "gone.sock", "hops": 0,
        "timestamp": "2027-01-04T12:00:00.000Z", "prompt": "say <hello>", "sender_name": "probe", "sender_cwd": "/work",
        "conversation_id": null, "response_schema": null,
    });
    changed(usual, changes)
}

#[test]
fn its_entry_is_as_peers_expect_and_goes_with_it() {
    for signal in [Signal::INT, Signal::TERM] {
        let project = Project::new();
        let mut namesake = TestPeer::sockets(&project, json!({"name": "host"}));
        let mut host = Host::start(&project, "coms", &["--explicit"]);
        let own = entry(&project, "host2");
        assert_fields(
            &own,
            json!({"name": "host2", "purpose": "", "model": "mock-model", "pid": host.rpc.pid(), "cwd": project.dir, "explicit": true, "version": 1}),
        );
        assert_time(&own["started_at"]);
        assert_has!("#72F1B8 #36F9F6 #FF7EDB #FEDE5D #C792EA #FF8B39 #4D9DE0 #FFAA8B", text(&own["color"]));
        assert_eq!(project.path("~/.pi/coms").metadata().unwrap().permissions().mode() & 0o777, 0o700);
        assert_eq!(namesake.call("list", json!({})), json!([]));
        let card = namesake.meet("host2")["card"].take();
        assert_fields(
            &card,
            json!({"name": "host2", "purpose": "", "model": "mock-model", "color": own["color"], "queue_depth": 0}),
        );
        assert!(card["context_used_pct"].is_number(), "{card}");

        kill_process(Pid::from_raw(host.rpc.pid() as i32).unwrap(), signal).unwrap();
        host.rpc.exit_code();
        assert!(!Path::new(text(&own["endpoint"])).exists());
        assert_eq!(project.sh(&format!("ls {AGENTS}")), "host.json\n");
    }
}

#[test]
fn each_line_gets_the_originals_answer() {
    let project = Project::new();
    let _host = Host::start(&project, "coms", &[]);
    let (endpoint, mut probe) = (entry(&project, "host")["endpoint"].take(), TestPeer::probe(&project, json!({})));
    // Neither a caller that says nothing nor one that says half holds up the rest.
    for said in ["", "{\"type\": "] {
        probe.call("stall", json!({"endpoint": endpoint, "text": said}));
    }
    let nack = |id: &str, error: &str| json!({"type": "nack", "msg_id": id, "error": error});
    let (malformed, ack) = ("malformed envelope", json!({"type": "ack", "msg_id": "M"}));
    let line = |changes| envelope(changes).to_string();
    let padded = |units: usize, letter: &str| {
        let room = units - 1 - line(json!({"type": "response", "response": ""})).len();
        line(json!({"type": "response", "response": letter.repeat(room)}))
    };
    for (sent, answer) in [
        ("not json".into(), nack("", malformed)),
        ("[]".into(), nack("", malformed)),
        ("[".repeat(60_000), nack("", malformed)),
        (line(json!({"msg_id": 1})), nack("", malformed)),
        (line(json!({"sender_session": null})), nack("M", malformed)),
        (line(json!({"sender_endpoint": 1})), nack("M", malformed)),
        (line(json!({"type": "other"})), nack("M", "unknown type")),
        (line(json!({"hops": 5})), nack("M", "hops exceeded")),
        (line(json!({"hops": "0"})), nack("M", "hops exceeded")),
        (line(json!({"type": "response", "response": "For nobody", "error": null})), ack.clone()),
        (line(json!({"type": "ping"})), json!({"type": "pong", "msg_id": "M", "agent_card": {"name": "host"}})),
        (padded(65_536, "語"), ack),
        (padded(65_537, "x"), json!({"type": "nack", "error": malformed})),
    ] {
        assert_fields(&probe.call("exchange", json!({"endpoint": endpoint, "text": sent + "\n"})), answer);
    }
    assert!(project.server.requests().is_empty());
}

#[test]
fn a_character_that_is_split_between_reads_arrives_whole() {
    let project = Project::new();
    let _host = Host::start(&project, "coms", &[]);
    let (endpoint, mut probe) = (entry(&project, "host")["endpoint"].take(), TestPeer::probe(&project, json!({})));
    let line = format!("{}\n", envelope(json!({"prompt": "say <a語b>", "hops": 4})));
    let split = json!({"endpoint": endpoint, "text": line, "split_at": line.find('語').unwrap() + 1});
    assert_fields(&probe.call("exchange", split), json!({"type": "ack", "msg_id": "M"}));
    wait_until("the model is asked", || !project.server.requests().is_empty());
    assert_has!(project.server.last().prompt(), "a語b", "probe");
}

#[test]
fn what_is_too_long_for_a_line_ends_in_an_error_and_not_in_silence() {
    let project = Project::new();
    let mut peer = TestPeer::sockets(&project, json!({"name": "peer"}));
    let mut host = Host::start(&project, "coms", &[]);
    peer.meet("host");
    project.server.script([say(&"x".repeat(70_000))]);
    let asked = peer.send("host", "Write a lot");
    assert_fields(&peer.reply(&asked), json!({"status": "error", "response": null}));
    assert_has!(host.tool("send", json!({"target": "peer", "prompt": "x".repeat(70_000)})), "too long");

    // Unescaped it would fit, and might be corrupted.
    assert_has!(host.tool("send", json!({"target": "peer", "prompt": "語".repeat(30_000)})), "too long");
    assert_eq!(peer.call("orphans", json!({})), json!([]));
}

#[test]
fn dead_hung_and_hostile_entries_do_no_harm() {
    let project = Project::new();
    let _peer = TestPeer::sockets(&project, json!({"name": "peer"}));
    let mut far = TestPeer::sockets(&project, json!({"name": "far", "project": "other"}));
    drop(TestPeer::sockets(&project, json!({"name": "dead"})));
    let (model, dead, hung) = (entry(&project, "peer"), entry(&project, "dead"), project.root.join("hung.sock"));
    let _listener = std::os::unix::net::UnixListener::bind(&hung).unwrap();
    let precious = project.write("~/.pi/coms/precious.json", "{}");
    for (file, contents) in [
        ("hung", changed(model, json!({"name": "hung", "session_id": "H", "endpoint": hung}))),
        ("trap", changed(dead, json!({"name": "../../../precious", "session_id": "T", "endpoint": precious}))),
        ("junk", json!([1])),
    ] {
        project.write(format!("{AGENTS}/{file}.json"), contents.to_string());
    }
    let mut host = Host::start(&project, "coms", &[]);
    let listed = host.tool("list", json!({}));
    assert_has!(listed, "● peer", "✗ hung");
    assert_lacks!(listed, "dead", "far", "precious");
    assert!(precious.exists() && !project.path(format!("{AGENTS}/dead.json")).exists());
    assert_has!(host.tool("list", json!({"project": "*"})), "● far");

    // A name stays within its project, and a session id does not.
    assert_lacks!(host.tool("send", json!({"target": "far", "prompt": "By name"})), "msg_id");
    host.tool("send", json!({"target": far.me["session_id"], "prompt": "By id"}));
    assert_eq!(far.call("inbound", json!({}))["prompt"], "By id");

    for flag in ["--name", "--project"] {
        project.run(&["--plugin", "coms", flag, "../../../escaped", "--mode", "rpc"]);
    }
    assert_eq!(project.sh("find .. -path '*escaped*' ! -path '*/coms/projects/*'"), "");
}

#[test]
fn only_the_one_who_was_asked_can_answer() {
    let project = Project::new();
    let (mut peer, mut probe) =
        (TestPeer::sockets(&project, json!({"name": "peer"})), TestPeer::probe(&project, json!({})));
    let mut host = Host::start(&project, "coms", &[]);
    host.tool("send", json!({"target": "peer", "prompt": "Size?"}));
    let inbound = peer.call("inbound", json!({}));
    assert_time(&inbound["timestamp"]);
    assert_fields(&inbound, json!({"conversation_id": null, "response_schema": null}));
    let forged =
        envelope(json!({"type": "response", "msg_id": inbound["msg_id"], "response": "Forged", "error": null}));
    probe.call("exchange", json!({"endpoint": inbound["sender_endpoint"], "text": format!("{forged}\n")}));
    peer.call("answer", json!({"msg_id": inbound["msg_id"], "text": "Twelve"}));
    assert_has!(host.tool("await", json!({"msg_id": inbound["msg_id"]})), "Twelve");

    host.tool("send", json!({"target": "peer", "prompt": "And now?"}));
    let id = json!({"msg_id": peer.call("inbound", json!({}))["msg_id"]});
    drop(peer);
    assert_has!(host.tool("await", id), "peer");
}
