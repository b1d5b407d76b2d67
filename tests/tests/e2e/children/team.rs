use super::*;

fn dispatch(agent: &str, task: &str) -> Reply {
    call("dispatch_agent", job(agent, task))
}

/// Has the model dispatch once in a run with these arguments, and gives the result.
fn dispatched(hosted: &Hosted, arguments: &[&str], agent: &str, task: &str) -> String {
    hosted.server.script([dispatch(agent, task), say("ok")]);
    hosted.prompts(&[arguments, &["go"]].concat()).ok();
    untimed(&hosted.server.results().pop().unwrap())
}

#[test]
fn the_dispatcher_has_one_tool_and_members_have_their_own() {
    let hosted = using(&["agent-team"]).flags(&["--team", "plan-build"]);
    hosted.write("AGENTS.md", "Use tabs.");
    hosted.server.cast([("Build", vec![bash("echo built > out"), say("Built")]), ("Plan", vec![say("Planned")])]);
    let jobs = [job("builder", "Build"), job("Planner", "Plan"), job("scout", "Look")];
    hosted.server.script([calls(jobs.map(|job| ("dispatch_agent", job))), say("ok")]);
    hosted.prompts(&["go"]).ok();

    let main = hosted.server.last();
    assert_eq!(main.tool_names(), ["dispatch_agent"]);
    assert_has!(
        system_prompt(&main),
        "Use tabs.",
        "members of plan-build",
        "- planner: Turns",
        "tools: read, grep, find, ls"
    );
    assert_lacks!(system_prompt(&main), "- scout");
    let results: Vec<_> = main.said_by("tool").iter().map(|result| untimed(result)).collect();
    let outsider = "\"scout\" is not in the team plan-build, which has planner, builder, reviewer.";
    assert_eq!(results, ["[builder] done in Ns\nBuilt", "[planner] done in Ns\nPlanned", outsider]);
    assert_eq!((hosted.read("out").as_str(), history(&hosted, "Plan").0), ("built\n", vec!["Plan".into()]));
    assert_lacks!(system_prompt(&hosted.server.cued("Plan")[0]), "You lead a team");
}

#[test]
fn a_busy_member_is_refused_and_so_is_a_change_of_team() {
    let (hosted, gate) = (using(&["agent-team"]), Gate::default());
    hosted.server.cast([("Look", vec![gate.hold(say("Seen"))])]);
    hosted.server.script([calls(vec![("dispatch_agent", job("scout", "Look")); 2]), say("All over")]);
    let mut rpc = Rpc::start(hosted.command(&[]));
    rpc.prompt("go");
    assert_has!(rpc.event("tool_execution_end"), "scout is busy");
    rpc.send("prompt", json!({"message": "/agents-team audit"}));
    wait_until("the change is refused", || {
        rpc.get("get_state");
        json!(rpc.log).to_string().contains("the team all is at work")
    });
    gate.open();
    rpc.event("agent_settled");
    assert_eq!(hosted.server.cued("").len(), 1);
}

#[test]
fn the_team_and_its_members_memories_survive_a_resume_but_not_a_new_session() {
    let hosted = using(&["agent-team"]);
    hosted.server.cast(["One", "Two", "Fresh", "Lost"].map(|cue| (cue, vec![say(&cue.to_lowercase())])));
    dispatched(&hosted, &["/agents-team Research"], "scout", "One");
    dispatched(&hosted, &["-c"], "scout", "Two");
    assert_eq!(history(&hosted, "Two"), (vec!["One".into(), "Two".into()], vec!["one".into()]));
    let listed = hosted.prompts(&["-c", "/agents-list"]).ok().stderr;
    assert_has!(listed, "Team research", "Scout (done, resumed, 2 runs)", "Oracle (idle, new, 0 runs)");

    dispatched(&hosted, &[], "scout", "Fresh");
    assert_eq!(history(&hosted, "Fresh").0, ["Fresh"]);
    hosted.sh("rm -r ~/.pi/agent/sessions/*/children");
    assert_has!(dispatched(&hosted, &["-c"], "scout", "Lost"), "[scout] done", "forgotten its earlier tasks", "lost");
}

#[test]
fn a_members_memory_follows_a_fork() {
    for flags in [&[][..], &["--no-session"]] {
        let hosted = using(&["agent-team"]).flags(flags);
        hosted.server.cast(["One", "Two", "Other"].map(|cue| (cue, vec![say("Yes")])));
        hosted.server.script(["One", "Two", "Other"].into_iter().flat_map(|task| [dispatch("scout", task), say("ok")]));
        let mut rpc = Rpc::start(hosted.command(&[]));
        rpc.ask("first");
        rpc.ask("second");
        let second = rpc.get("get_fork_messages")["messages"][1]["entryId"].clone();
        rpc.call("fork", json!({"entryId": second}));
        rpc.ask("instead");
        assert_eq!(history(&hosted, "Other").0, ["One", "Other"]);
    }
}

#[test]
fn a_move_in_the_tree_brings_back_that_moments_team_cards_and_memory() {
    let hosted = using(&["agent-team"]);
    hosted.settings(json!({"branchSummary": {"skipPrompt": true}}));
    hosted.server.cast(["One", "Two", "Other"].map(|cue| (cue, vec![say("Yes")])));
    let stages = [("One", "early days"), ("Two", "later on"), ("Other", "All over")];
    hosted.server.script(stages.into_iter().flat_map(|(task, words)| [dispatch("scout", task), say(words)]));
    hosted.prompts(&["/agents-team audit", "first", "/agents-team research", "/agents-grid 1", "second"]).ok();
    let tui = terminal(&hosted, &["-c"]);
    tui.wait_for("mock-model · research");
    tui.wait_for("│ Two");
    tui.submit("/tree");
    tui.wait_for("Session tree");
    tui.submit("early days");
    wait_for_row(&tui, &["┌ Scout", "┌ Reviewer", "┌ Red Team"]);
    tui.wait_for("│ One");
    tui.submit("instead");
    tui.wait_for("All over");
    assert_eq!(history(&hosted, "Other").0, ["One", "Other"]);
}

#[test]
fn a_file_as_people_save_it_loads_and_a_broken_one_is_named() {
    let hosted = using(&["agent-team"]).flags(&["--approve"]);
    persona(&hosted, "plain", "description: Names no tools");
    hosted.write(".pi/agents/teams.yaml", "\u{feff}# Ours\r\n\r\n\"pair\": [Plain, 'Red Team', ghost] # two\r\n");
    let listed = hosted.prompts(&["/agents-list"]).ok().stderr;
    assert_has!(listed, "Team pair", "Plain (idle", "Red Team (idle", "pair goes without ghost");
    hosted.server.cast([("", vec![say("Hello")])]);
    dispatched(&hosted, &[], "plain", "Greet");
    assert_eq!(hosted.server.cued("")[0].tool_names(), READING);

    assert_has!(hosted.prompts(&["--team", "nope", "go"]).failure(), "no team \"nope\"", "pair, all");
    hosted.write(".pi/agents/teams.yaml", "pair:\n  - scout\nsolo: scout\n");
    assert_has!(hosted.prompts(&["go"]).failure(), ".pi/agents/teams.yaml", "line 3");
}

#[test]
fn the_sample_teams_run_unchanged() {
    let hosted = using(&["agent-team"]).flags(&["--approve"]);
    let Some(()) = copy_sample(&hosted, "pi/agents", ".pi/agents") else { return };
    let full = ["scout", "planner", "builder", "reviewer", "documenter", "red-team"];
    for (switch, members) in [(&[][..], &full[..]), (&["/agents-team frontend"], &["bowser"])] {
        hosted.server.cast([("", vec![say("Hello"); members.len()])]);
        hosted.server.script([calls(members.iter().map(|name| ("dispatch_agent", job(name, name)))), say("ok")]);
        assert_eq!(hosted.prompts(&[switch, &["go"]].concat()).ok().stderr, "");
        for (name, result) in members.iter().zip(hosted.server.results()) {
            assert_eq!(untimed(&result), format!("[{name}] done in Ns\nHello"));
            let file = hosted.read(format!(".pi/agents/{name}.md"));
            assert_has!(system_prompt(&hosted.server.cued(name)[0]), file.splitn(3, "---").last().unwrap().trim());
        }
    }
    assert_has!(hosted.prompts(&["/agents-team pi-pi"]).ok().stderr, "goes without ext-expert, theme-expert");
}
