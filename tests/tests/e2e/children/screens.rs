use super::*;

const SIZES: [(u16, u16); 3] = [(40, 12), (80, 24), (120, 40)];

/// Starts a run in a git repository, with replies that cost something.
fn start(hosted: &Hosted, (columns, rows): (u16, u16)) -> Pty {
    hosted.sh("git init -q -b coupons .");
    charge_a_dollar(hosted);
    Pty::start(hosted.command(&["go"]), columns, rows)
}

#[test]
fn a_team_shows_everyone_and_what_those_at_work_are_doing() {
    for (size, team) in SIZES.into_iter().map(|size| (size, "full")).chain([((80, 24), "audit")]) {
        let (hosted, gate) = (using(&["agent-team"]).flags(&["--team", team]), Gate::default());
        hosted.server.script([
            call("dispatch_agent", job("scout", "Find the cart")),
            call("dispatch_agent", job("reviewer", "Check it")),
        ]);
        hosted.server.cast([
            ("Find", vec![say("It is in cart.py")]),
            ("Check", vec![call("ls", json!({})), gate.hold(stalled("Reading totals"))]),
        ]);
        let tui = start(&hosted, size);
        tui.wait_for("→ ls");
        gate.open();
        tui.wait_for("Reading totals");
        wait_for_row(&tui, &["$4.000", "project (coupons)", "%"]);
        assert_has!(tui.wait_for("Red Team"), "Scout", "Reviewer", format!("mock-model · {team}"));
        assert_eq!(tui.screen().contains("┌ Scout"), size.1 == 40 || team == "audit");
        assert!(!tui.has_overflowed());
    }
}

#[test]
fn a_chain_is_there_from_the_start_and_shows_each_step_with_the_totals() {
    for size in SIZES {
        let (hosted, gate) = (using(&["agent-chain"]), Gate::default());
        hosted.server.script([gate.hold(call("run_chain", json!({"task": "Add coupons"})))]);
        hosted
            .server
            .cast([("Write a plan", vec![say("Change the cart")]), ("Carry out", vec![stalled("Editing now")])]);
        let tui = start(&hosted, size);
        wait_for_row(&tui, &["Planner", "Builder", "Reviewer"]);
        gate.open();
        wait_for_row(&tui, &["● Builder", "Editing now"]);
        wait_for_row(&tui, &["✓ Planner", "Change the cart"]);
        wait_for_row(&tui, &["Step 2 of 3", "$1.000"]);
        assert_eq!((tui.screen().contains("──▶"), tui.has_overflowed()), (size.0 > 40, false));
        tui.escape();
        wait_for_row(&tui, &["■ Builder", "stopped"]);
    }
}

#[test]
fn a_background_child_has_two_rows_and_its_answer_is_shown_once() {
    for size in SIZES {
        let (hosted, gate) = (using(&["subagent-widget"]), Gate::default());
        hosted.server.script([say("Ready"), say("Noted")]);
        hosted.server.cast([
            ("Count", vec![bash("echo 3"), gate.hold(say("Three carts"))]),
            ("Think", vec![stalled("Pondering")]),
        ]);
        let tui = start(&hosted, size);
        tui.wait_for("Ready");
        tui.submit("/sub Count them");
        wait_for_row(&tui, &["● Subagent #1", "Count them"]);
        tui.submit("/sub Think hard");
        tui.wait_for("Pondering");
        tui.wait_for("→ $ echo 3");
        gate.open();
        tui.wait_for("Noted");
        let screen = tui.wait_until_gone("● Subagent #1");
        assert!(screen.matches("Three carts").count() == 1 || size.1 == 12, "{screen}");
        assert!(!tui.has_overflowed());
    }
}

#[test]
fn many_tasks_collapse_to_a_count_and_expand_to_their_answers() {
    for size in SIZES {
        let (hosted, gate) = (using(&["subagent"]), Gate::default());
        hosted
            .server
            .script([call("subagent", json!({"tasks": vec![job("scout", "Look about"); 16]})), say("All over")]);
        hosted.server.cast([("", vec![gate.hold(say("Seen it")); 16])]);
        hosted.settings(json!({"pihost": {"agents": {"maxCost": 100}}}));
        let tui = start(&hosted, size);
        wait_for_row(&tui, &["16 running"]);
        assert_has!(tui.wait_for("more: "), "● Scout");
        gate.open();
        tui.wait_for("All over");
        tui.wait_for("and 9 more: 9 done");
        tui.send("\x0f");
        tui.wait_for("1 turn ↑10 ↓5 $1.000");
        assert!(!tui.has_overflowed());
    }
}

#[test]
fn agents_opens_a_childs_transcript_and_follows_it_live() {
    let (hosted, gate) = (using(&["subagent"]), Gate::default());
    hosted.server.script([delegate("worker", "Dig deep"), say("All over")]);
    hosted.server.cast([(
        "Dig",
        vec![bash("echo $((6 * 7))"), gate.hold(bash("echo $((9 * 11))99")), stalled("Still digging")],
    )]);
    let tui = terminal(&hosted, &["my question"]);
    wait_until("the child has its first result", || hosted.server.cued("").len() == 2);
    tui.submit("/agents");
    tui.wait_for("● worker");
    tui.send("\r");
    assert_lacks!(tui.wait_for("Task: Dig deep"), "my question");
    gate.open();
    tui.wait_for("9999");
    tui.escape();
    assert_lacks!(tui.wait_for("my question"), "9999");
    tui.wait_for("● Worker");
}
