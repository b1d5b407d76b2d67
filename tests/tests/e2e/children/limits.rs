//! Runaway trees, spending, failures and endings.

use rustix::process::Signal;

use super::*;

fn limited(limits: Value) -> Hosted {
    let hosted = using(&["subagent"]);
    charge_a_dollar(&hosted);
    hosted.settings(json!({"pihost": {"agents": limits}}));
    hosted
}

/// Every agent's first act is to start three more. Gives the tool results that any of them got.
fn multiply(hosted: &Hosted) -> String {
    let three = || call("subagent", json!({"tasks": vec![job("worker", "Multiply"); 3]}));
    hosted.server.route(move |request| Some(if request.said_by("tool").is_empty() { three() } else { say("Enough") }));
    hosted.prompts(&["go"]).ok();
    hosted.server.requests().iter().flat_map(|request| request.said_by("tool")).collect()
}

#[test]
fn depth_stops_a_runaway_tree_whose_whole_cost_is_in_the_parents_total() {
    let hosted = limited(json!({"maxCost": 1000}));
    assert_has!(multiply(&hosted), "only 3 deep");
    assert_eq!(hosted.server.requests().len(), 2 * (1 + 3 + 9 + 27));
    let cost = Rpc::start(hosted.command(&["-c"])).get("get_session_stats")["cost"].as_f64().unwrap();
    assert_eq!(cost.round(), 80.0);
}

#[test]
fn the_count_is_shared_by_the_whole_tree() {
    let hosted = limited(json!({"maxRunning": 1, "maxRequests": 1}));
    assert_has!(multiply(&hosted), "pihost.agents.maxRunning");
    assert_eq!(hosted.server.cued("").len(), 2);
}

#[test]
fn with_nobody_there_the_spending_limit_stops_the_tree() {
    let hosted = limited(json!({"maxCost": 3.5, "maxRequests": 1}));
    multiply(&hosted);
    assert_has!(hosted.server.mains()[1].said_by("tool")[0], "3 error", "pihost.agents.maxCost");
    // One more may be let in while the fourth is being counted.
    assert!((4..=5).contains(&hosted.server.cued("").len()));
}

#[test]
fn at_the_spending_limit_the_user_can_allow_more_or_stop() {
    let hosted = limited(json!({"maxCost": 1.5})).flags(&["--plugin", "tool-counter"]);
    hosted.server.script([delegate("scout", "Wander"), say("All over")]);
    hosted.server.cast([("Wander", vec![call("ls", json!({})); 9])]);
    let tui = terminal(&hosted, &["go"]);
    tui.wait_for("have spent $2.00");
    answer(&tui, "\x1b[B\r");
    tui.wait_for("have spent $3.00");
    answer(&tui, "\r");
    tui.wait_for("All over");
    tui.wait_for("$5.0000");
    assert_eq!(hosted.server.cued("").len(), 3);
    assert_has!(hosted.server.results()[0], "[scout] error", "which is their limit");
}

#[test]
fn a_child_that_fails_after_useful_work_gives_the_cause_and_what_it_had() {
    let hosted = using(&["subagent"]);
    persona(&hosted, "brief", "maxTurns: 1");
    let list = json!({"index": 0, "id": "l", "function": {"name": "ls", "arguments": "{\"path\": \".\"}"}});
    let useful = || Reply::chat(&[json!({"content": "Found half"}), json!({"tool_calls": [list]})], "tool_calls");
    for (agent, replies, cause) in [
        ("scout", vec![useful(), Reply::raw(400, "model on fire")], "model on fire"),
        ("scout", vec![useful(), say("")], "without an answer"),
        ("scout", vec![Reply::chat(&[json!({"content": "Found half"})], "length")], "output limit"),
        ("brief", vec![useful()], "limit of 1 turn"),
    ] {
        hosted.server.cast([("", replies)]);
        assert_has!(
            hosted.tool("subagent", job(agent, "Look")),
            format!("[{agent}] error"),
            cause,
            "so far:\nFound half"
        );
    }
}

#[test]
fn children_and_their_commands_end_with_the_parent_and_leave_their_transcripts() {
    type Ending = fn(&Pty);
    let endings: [Ending; 3] = [Pty::escape, |tui| tui.submit("/quit"), |tui| tui.signal(Signal::KILL)];
    for end in endings {
        let hosted = using(&["subagent"]);
        hosted.server.script([delegate("worker", "Outer")]);
        // Its own number may be of another namespace, so it is found by a word of its own.
        let word = format!("{}/sleeper", hosted.root.display());
        let sleeper = bash(&format!("sh -c 'touch begun; sleep 600; :' {word}"));
        hosted.server.cast([("Outer", vec![delegate("worker", "Inner")]), ("Inner", vec![sleeper])]);
        let tui = terminal(&hosted, &["go"]);
        wait_until("the command runs", || hosted.path("begun").exists());
        assert_has!(hosted.sh("ps -eww -o args"), word);
        end(&tui);
        wait_until("the command ends", || !hosted.sh("ps -eww -o args").contains(&word));
        assert_eq!(hosted.server.requests().len(), 3);
        assert_has!(hosted.sh("cat ~/.pi/agent/sessions/*/children/*"), "Task: Outer", "Task: Inner", "sleep 600");
    }
}

#[test]
fn two_hundred_children_at_once_stay_within_the_plugins_own_limits() {
    let (hosted, gate) = (limited(json!({"maxRunning": 200, "maxCost": 1000})), Gate::default());
    hosted.server.script([call("subagent", json!({"tasks": vec![job("scout", "Look"); 200]})), say("All over")]);
    hosted.server.cast([("", vec![gate.hold(say(&"Seen. ".repeat(1000))); 200])]);
    let tui = terminal(&hosted, &["go"]);
    tui.wait_for("200 running");
    gate.open();
    tui.wait_for("All over");
    tui.wait_for("and 193 more: 193 done");
    assert!(hosted.server.results()[0].starts_with("200 done\n"));
}
