//! Identity, the registry and the widget.

use std::os::unix::fs::PermissionsExt;

use pihost_e2e::{Pty, Run, Value, assert_has, json, wait_until};
use rustix::process::Signal;

use super::{Pool, answer, ask, tool};

const AGENTS: &str = "~/.pi/coms/projects/default/agents";

#[test]
fn a_persona_file_names_the_peer_and_leaving_removes_its_files() {
    let pool = Pool::over_sockets();
    pool.project.write(
        "planner.md",
        "\u{feff}---\r\nname: planner\r\ndescription: Plans: ahead\r\ncolor: #36F9F6\r\n---\r\nPlan.",
    );
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let mut planner = pool.serving(&["--system-prompt", "planner.md"]);
        let entry: Value = pool.project.read(format!("{AGENTS}/planner.json")).parse().unwrap();
        assert_eq!(
            [&entry["purpose"], &entry["color"], &entry["pid"]],
            [&json!("Plans: ahead"), &json!("#36F9F6"), &json!(planner.pid())]
        );
        assert_eq!(pool.project.path("~/.pi/coms").metadata().unwrap().permissions().mode() & 0o777, 0o700);
        planner.end(signal);
        assert_eq!(pool.project.sh("find ~/.pi/coms ! -type d"), "");
    }
}

#[test]
fn a_bad_name_pool_colour_or_setting_stops_the_start() {
    let pool = Pool::over_sockets();
    for (flag, value, cause) in [
        ("--name", "../../escape", "cannot be a peer's name"),
        ("--name", "a\u{1b}[2Jb", "cannot be a peer's name"),
        ("--project", "../up", "cannot be a pool's name"),
        ("--color", "red", "#RRGGBB"),
    ] {
        assert_has!(Run::of(&mut pool.command(&["--serve", flag, value])).failure(), cause);
    }
    assert_has!(Run::of(pool.command(&["--serve"]).env("PI_COMS_MAX_HOPS", "many")).failure(), "PI_COMS_MAX_HOPS");
    assert!(!pool.project.path("~/.pi/coms").exists());
}

#[test]
fn agents_that_start_together_get_different_names() {
    let pool = Pool::over_sockets();
    let all = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| pool.serving(&["--name", "dev"]))).map(|starting| starting.join().unwrap())
    });
    assert_eq!(pool.project.sh(&format!("ls {AGENTS} | sort")).split_whitespace().count(), all.len());
}

#[test]
fn dead_entries_are_removed_even_if_their_pids_live_on_and_nothing_else_is() {
    let pool = Pool::over_sockets();
    let (mut dev, precious) = (pool.agent(&["--name", "dev"]), pool.project.write("precious.json", "keep"));
    pool.serving(&["--name", "killed"]).end(Signal::KILL);
    let reused = json!({
        "session_id": "S", "name": "../../../../../../project/precious", "pid": std::process::id(), "endpoint": precious,
        "started_at": "2020-01-01T00:00:00.000Z",
    });
    pool.project.write(format!("{AGENTS}/reused.json"), reused.to_string());
    pool.project.write(format!("{AGENTS}/junk.json"), "{");
    assert_eq!(tool(&mut dev, "list", json!({"project": "*"})), "0 peers.");
    assert_eq!(
        pool.project.sh(&format!("ls {AGENTS}; ls ~/.pi/coms/sockets | wc -l; cat precious.json")),
        "dev.json\njunk.json\n1\nkeep"
    );
}

#[test]
fn a_folder_too_deep_for_a_socket_still_works() {
    let mut pool = Pool::over_sockets();
    pool.env.push(("PI_COMS_DIR", pool.project.path("d".repeat(120)).display().to_string()));
    let (mut dev, mut worker) = (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "worker"]));
    assert_eq!(answer(&mut dev, &ask("worker", "hello")), "re:hello");
    assert_eq!((dev.close(), worker.end(Signal::TERM)), (Some(0), Some(143)));
}

#[test]
fn the_widget_follows_the_pool_and_a_prompt_shows_who_sent_it() {
    let pool = Pool::over_sockets();
    let screen = Pty::start(pool.command(&["--name", "dev"]), 100, 30);
    ["coms · dev", "No other peer is here", "dev@default"].iter().for_each(|text| _ = screen.wait_for(text));
    let (mut reviewer, _shy) = (
        pool.agent(&["--name", "reviewer", "--purpose", "Reads diffs"]),
        pool.serving(&["--name", "shy", "--explicit"]),
    );
    screen.wait_for("● reviewer mock-model");
    screen.wait_for("0% Reads diffs");
    assert!(!screen.screen().contains("shy"));
    assert_eq!(answer(&mut reviewer, &ask("dev", "look \u{1b}]0;title\u{7}here")), "re:look \u{1b}]0;title\u{7}here");
    screen.wait_for("◀ reviewer");
    assert!(!screen.screen().contains("peer_message"));
    screen.submit("/coms --all");
    screen.wait_for("● shy");
    reviewer.close();
    wait_until("the reviewer's row goes", || !screen.screen().contains("● reviewer"));
}
