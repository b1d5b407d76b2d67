use super::*;

fn with_chains(yaml: &str) -> Hosted {
    let hosted = using(&["agent-chain"]).flags(&["--approve"]);
    hosted.write(".pi/agents/agent-chain.yaml", yaml);
    hosted
}

fn run_chain(hosted: &Hosted, arguments: &[&str], task: &str) -> String {
    hosted.server.script([call("run_chain", json!({"task": task})), say("ok")]);
    hosted.prompts(&[arguments, &["go"]].concat()).ok();
    untimed(&hosted.server.results().pop().unwrap())
}

const TWICE: &str = "twice:\r
  description: Look, and look again\r
  steps:\r
    - agent: scout\r
      prompt: 'First $INPUT'\r
    - agent: Scout # the same one\r
      prompt: |\r
        Second $INPUT\r
        for $ORIGINAL\r
";

#[test]
fn steps_get_their_placeholders_literally_and_agents_remember_across_a_resume() {
    let hosted = with_chains(TWICE);
    hosted.server.cast([("First", vec![say("$$ $& $ORIGINAL"); 2]), ("Second", vec![say("Sure"); 2])]);
    assert_eq!(run_chain(&hosted, &[], "cost $INPUT"), "[chain:twice] done in Ns\nSure");
    assert_eq!(history(&hosted, "Second").0, ["First cost $INPUT", "Second $$ $& $ORIGINAL\nfor cost $INPUT\n"]);
    let main = hosted.server.last();
    assert_eq!(main.tool_names(), ["read", "bash", "edit", "write", "run_chain"]);
    assert_has!(system_prompt(&main), "twice: scout → Scout. Look, and look again", "- scout: Surveys");

    run_chain(&hosted, &["-c"], "again");
    assert_eq!(history(&hosted, "First again").1, ["$$ $& $ORIGINAL", "Sure"]);
}

#[test]
fn a_failure_names_its_step_and_keeps_the_earlier_answers() {
    let hosted = using(&["agent-chain"]);
    hosted.server.cast([("Write a plan", vec![say("The plan")]), ("Carry out", vec![say(" ")])]);
    let expected = "[chain:plan-build-review] error in Ns\nStep 2 of 3 (builder) failed, so the rest did not run.\n\
        It did not finish: it ended without an answer\n\nStep 1 (planner) was done:\nThe plan";
    assert_eq!(run_chain(&hosted, &[], "Add coupons"), expected);
    assert_eq!(hosted.server.cued("Add coupons").len(), 2);
}

#[test]
fn an_unknown_agent_or_a_broken_file_is_reported_before_any_step_runs() {
    let hosted = with_chains("risky:\n  steps: [{agent: builder}, {agent: ghost}]");
    assert_has!(
        hosted.prompts(&["/chain-list"]).ok().stderr,
        "cannot run without ghost",
        "● risky: builder → ghost",
        "○ audit"
    );
    assert_has!(run_chain(&hosted, &[], "Go"), "No step of risky has run", "no agent \"ghost\"");
    assert!(hosted.server.cued("").is_empty());
    for (yaml, why) in
        [("a:\n  steps:\n    - agent: scout\n      promt: x", "line 4"), ("a:\n  steps: []", "from 1 to 100 steps")]
    {
        hosted.write(".pi/agents/agent-chain.yaml", yaml);
        assert_has!(hosted.prompts(&["go"]).failure(), ".pi/agents/agent-chain.yaml", why);
    }
}

/// Runs each chain, and checks that every step was given the answer of the one before.
fn run_each(hosted: &Hosted, chains: &[(&str, usize)]) {
    for (name, steps) in chains {
        let earlier = hosted.server.cued("").len();
        hosted.server.cast([("", (1..=*steps).map(|step| say(&format!("<{step}>"))).collect())]);
        assert_eq!(
            run_chain(hosted, &[&format!("/chain {name}")], "<0>"),
            format!("[chain:{name}] done in Ns\n<{steps}>")
        );
        for (step, request) in hosted.server.cued("")[earlier..].iter().enumerate() {
            assert_has!(request.prompt(), format!("<{step}>"));
        }
    }
}

#[test]
fn the_bundled_chains_run() {
    let chains = [("plan-build-review", 3), ("plan-build", 2), ("scout-plan", 2), ("full-review", 4), ("audit", 2)];
    run_each(&using(&["agent-chain"]), &chains);
}

#[test]
fn the_sample_chains_run_unchanged() {
    let hosted = using(&["agent-chain"]).flags(&["--approve"]);
    let Some(()) = copy_sample(&hosted, "pi/agents", ".pi/agents") else { return };
    run_each(
        &hosted,
        &[("plan-build-review", 3), ("plan-build", 2), ("scout-flow", 3), ("plan-review-plan", 3), ("full-review", 4)],
    );
}
