//! A run outlives its lead, its members and its hub.

use super::*;

#[test]
fn a_run_survives_the_killing_of_its_lead_its_hub_and_a_member() {
    let shop = Shop::new();
    let Some(gh) = Gh::install(&shop) else { return };
    gh.answer("pr create", ADDRESS);
    let (before, gate) = (shop.checkout(), Gate::default());
    shop.plays("debugger-1", "Handover", [commit("Make sum add"), done("Finished what was left.")]);
    shop.plays("debugger-1", "", [gate.hold(report("progress", "It subtracts.")), fix(), silence()]);
    shop.plays("lead", "debugger-1 has died", [call("team_refresh", json!({"member": "debugger-1"}))]);
    play_the_rest(&shop);

    let mut first = shop.lead(&[]);
    first.team("on fix sum with a debugger, test, and review team");
    let members = || ["debugger-1", "test-1", "review-1"].map(|name| shop.process(&format!(".{name} ")));
    let pids = members();
    assert_has!(shop.lead(&[]).refusal("resume"), "another pihost leads");
    kill(first.0.pid() as i32);
    // The member works on with no lead, and what it reports waits.
    gate.open();
    shop.heard("debugger-1", "sum.sh");
    wait_until("the fix is made", || shop.read(format!("{}/sum.sh", shop.worktree())).contains('+'));

    let mut second = shop.lead(&[]);
    assert_has!(second.team("resume"), "3 of 3 alive", "debugger-1: working");
    assert_has!(second.notices_since(0), "team members running: 3");
    assert_has!(second.team("inbox debugger-1"), "(new) debugger-1: progress\n  > It subtracts.");
    let hub = shop.process(" hub ");
    kill(hub);
    assert_has!(second.team("send review-1 Are you there?"), "Delivered to review-1");
    shop.heard("review-1", "Are you there?");
    assert_eq!(members(), pids);

    kill(pids[0]);
    assert_has!(shop.heard("lead", "Opened").said_by("tool").pop().unwrap(), format!("Opened {ADDRESS}\n"));
    second.wait_for_notice("debugger-1 has died");
    let handover = shop.heard("debugger-1", "Handover");
    assert_eq!(handover.said_by("user").len(), 1);
    assert_has!(handover.prompt(), "The team's task: fix sum", "It subtracts.", "which are now yours:\nsum.sh");
    assert_fixed_on_the_remote(&shop);
    assert_eq!(shop.checkout(), before);
    assert_eq!(shop.requests_of("review-1").pop().unwrap().text.matches("Are you there?").count(), 1);
    assert_has!(second.team("list"), "finalized", ADDRESS);
    second.0.close();
    shop.wait_until_no_process_is_left();
}

#[test]
fn a_new_lead_hears_what_the_last_one_died_before_acting_on() {
    let shop = Shop::new();
    shop.plays("lead", "builder-1: done", [silence(), say("Now I know.")]);
    kill(shop.finished().0.pid() as i32);
    let run = shop.run(&["-e", "pi-team", "-p", "/team resume"]).ok();
    assert_eq!(run.stdout, "Now I know.\n");
    assert_has!(run.stderr, "builder-1: done", "Team members go on running: 1");
}

#[test]
fn off_leaves_the_members_running_and_kill_leaves_no_process() {
    let shop = Shop::new();
    shop.plays("builder-1", "Ask me", [report("question", "Which colour?")]);
    shop.plays("builder-2", "", [bash("setsid sleep 987 >/dev/null 2>&1 & trap '' TERM; sleep 986")]);
    let mut lead = shop.lead(&[]);
    lead.team("on paint it with a builder:2 and test team");
    lead.team("send builder-1 Ask me");
    lead.wait_for_notice("builder-1 asks: Which colour?");
    shop.heard("lead", "Which colour?");
    assert_has!(lead.team("off"), "Members still running: 3");
    assert_has!(lead.refusal("send test-1 hello"), "leads no run");
    wait_until("the lead's model is idle", || lead.0.get("get_state")["isStreaming"] == false);
    lead.0.ask("And now?");
    assert_eq!(shop.requests_of("lead").pop().unwrap().tool_names(), ["read", "bash", "edit", "write"]);

    lead.team("resume");
    assert_has!(lead.team("inbox"), "builder-1 waits for an answer to: Which colour?");
    assert_has!(
        lead.refusal("send builder Blue"),
        "does not name one member. The team has builder-1, builder-2, test-1"
    );
    lead.team("send builder-1 Blue");
    assert_has!(shop.heard("builder-1", "Blue").text, "Which colour?");
    assert_has!(lead.team("kill test-1"), "Stopped test-1");
    assert_has!(lead.refusal("send test-1 hello"), "test-1 is stopped, so nothing was sent");
    assert_has!(lead.team("refresh test-1"), "replaced, and has its assignment, test-1/2");
    assert_has!(lead.team("broadcast Wrap up"), "builder-1: delivered\nbuilder-2: delivered\ntest-1: delivered");

    wait_until("both commands run", || {
        shop.processes().iter().filter(|(_, line)| line.starts_with("sleep 98")).count() == 2
    });
    assert_has!(lead.team("kill"), "stopped its members");
    assert!(shop.processes().iter().all(|(_, line)| !line.contains("--internal-detached")));
    // Only the lead is left, with its own helpers.
    let is_the_teams = |line: &String| line.starts_with("sleep") || line.contains(" hub ");
    wait_until("the hub and the commands have ended", || !shop.processes().iter().any(|(_, line)| is_the_teams(line)));
    lead.0.close();
    shop.wait_until_no_process_is_left();
}

#[test]
fn members_talk_to_each_other_and_no_turn_ends_without_a_packet() {
    let shop = Shop::new();
    let asking = call("coms_net_send", json!({"target": "test-1", "prompt": "Which file is yours?"}));
    shop.plays("builder-1", "Ask test-1", [asking, say("I asked.")]);
    shop.plays("test-1", "Which file", [say("tests/sum.sh")]);
    shop.plays("builder-1", "Break", [Reply::raw(401, "{\"error\":{\"message\":\"key revoked\"}}")]);
    let mut lead = shop.lead(&[]);
    lead.team("on tidy up with a builder and test team");
    lead.wait_for("test-1: waiting");
    lead.team("send builder-1 Ask test-1");
    assert_has!(shop.heard("test-1", "Which file is yours?").prompt(), "builder-1");
    assert_has!(shop.heard("lead", "builder-1: silent").prompt(), "Its last words: I asked.");
    lead.team("send builder-1 Break");
    assert_has!(shop.heard("lead", "builder-1: failed").prompt(), "key revoked");
}

#[test]
fn members_hold_to_the_spending_limit_with_no_lead_and_only_the_user_raises_it() {
    let shop = Shop::new();
    // Each reply costs a dollar.
    shop.serve_model(
        "openai-completions",
        json!({"cost": {"input": 100_000, "output": 0, "cacheRead": 0, "cacheWrite": 0}}),
    );
    let gate = Gate::default();
    shop.plays("builder-1", "Carry on", [done("All steps taken.")]);
    shop.plays("builder-1", "", (1..=9).map(|step| gate.hold(bash(&format!("echo {step} >> steps.log")))));
    let mut lead = shop.lead(&[]);
    lead.team("on --limit 2.5 count with a builder team");
    lead.team("off");
    gate.open();
    assert_has!(lead.wait_for("builder-1: paused"), "$3.00 of $2.50");
    assert_eq!(shop.read(format!("{}/steps.log", shop.worktree())), "1\n2\n");

    lead.team("resume");
    lead.wait_for_notice("has spent $3.00 of $2.50, and is paused");
    for verb in ["send builder-1 more", "add test", "refresh builder-1"] {
        assert_has!(lead.refusal(verb), "Only the user can raise its limit");
    }
    assert_has!(lead.confirm("inbox", false), "Allow another $2.50?");
    assert_eq!((shop.requests_of("builder-1").len(), shop.requests_of("lead").len()), (3, 0));
    lead.confirm("inbox", true);
    assert_has!(lead.wait_for("builder-1: done"), "of $5.50");
    // The lead's own replies count too.
    lead.wait_for("$5.00 of $5.50");
}
