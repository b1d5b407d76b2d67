//! The `modes` plugin.

use pihost_e2e::*;

use crate::write_limits::{REFUSED, bash, confined, picture, play, repository_with, unseen, write};

const PLAN: &str = ".pi/plans/cart.md";
const STEPS: &str = "1. Mend the cart";

fn propose() -> [Reply; 2] {
    [write(PLAN, STEPS), call("propose_plan", json!({"path": PLAN}))]
}

fn system_prompt(request: &Request) -> String {
    request.said_by("system").join("\n")
}

fn with_a_second_model(project: &Project) {
    let mut models: Value = project.read("~/.pi/agent/models.json").parse().unwrap();
    models["providers"]["mock"]["models"].as_array_mut().unwrap().push(json!({"id": "thinker"}));
    project.write("~/.pi/agent/models.json", models.to_string());
}

#[test]
fn plan_writes_only_its_plans_and_explore_nothing_by_tools_by_bash_and_by_children() {
    for (mode, has_plans) in [("plan", true), ("explore", false)] {
        let Some(project) = confined(repository_with(&["src/a"])) else { return };
        let before = picture(&project);
        let attempts = || {
            let script = "echo x > src/a; touch new ~/new ../tmp/new; git commit --allow-empty -m x";
            let unconfined = call("bash", json!({"command": "true", "reveal": ["*"]}));
            vec![write("src/a", "x"), bash("cat src/a; rm src/a"), unseen(&project, script), unconfined]
        };
        project.server.cast([("Change it", attempts().into_iter().chain([say("Tried")]).collect())]);
        let others = [
            call("subagent", json!({"agent": "builder", "task": "Change it"})),
            bash("t=$(mktemp) && sort src/a > $t && cat $t && git status -s"),
        ];
        let mut command = project.command(&["-e", "modes", "-e", "subagent", "--start-mode", mode]);
        let results = play(&project, &mut command, attempts().into_iter().chain(others));
        for results in [&results, &project.server.cued("Change it").pop().unwrap().said_by("tool")] {
            assert_has!(
                results[0],
                if has_plans { "In plan mode, only .pi/plans/** can" } else { "Tool write not found" }
            );
            assert_has!(results[1], "Blocked, since it would change src/a", format!("In {mode} mode"));
            assert_eq!(results[2].matches(REFUSED).count(), 5, "{}", results[2]);
            assert_has!(results[3], "nothing runs unconfined");
        }
        assert_eq!((results[5].as_str(), picture(&project)), ("old\n", before));

        let plans = [unseen(&project, "mkdir -p .pi/plans && echo x > .pi/plans/a.md"), write(PLAN, STEPS)];
        play(&project, &mut project.command(&["-e", "modes", "--start-mode", mode]), plans);
        assert_eq!([project.path(".pi/plans/a.md").exists(), project.path(PLAN).exists()], [has_plans; 2]);
    }
}

#[test]
fn an_approved_plan_carries_over_into_build_with_its_model_and_rights() {
    for (keys, is_same_session) in [("\r", true), ("\x1b[B\r", false)] {
        let project = Project::new();
        with_a_second_model(&project);
        project.write("~/.pi/agent/modes/plan.md", "---\nmodel: mock/thinker\n---\n");
        project.server.script(propose().into_iter().chain([write("cart.js", "mended"), say("All built")]));
        let terminal = project.tui(&["-e", "modes", "--model", "mock/mock-model"]);
        terminal.wait_for("mode: build");
        terminal.send_at_once("\x1bm");
        terminal.wait_for("mode: plan");
        terminal.submit("Fix my cart");
        assert_has!(terminal.wait_for("Keep planning"), STEPS);
        terminal.send_at_once(keys);
        terminal.wait_for("All built");
        terminal.wait_for("mode: build");

        let requests = project.server.requests();
        let models: Vec<_> = requests.iter().map(|request| &request.body["model"]).collect();
        assert_eq!(models, ["thinker", "thinker", "mock-model", "mock-model"]);
        assert_has!(system_prompt(&requests[0]), "You are in plan mode", "only .pi/plans/**");
        assert_has!(requests[2].prompt(), "I approve this plan", STEPS);
        assert_has!(system_prompt(&requests[2]), format!("approved the plan in {PLAN}"));
        assert_eq!(requests[2].text.contains("Fix my cart"), is_same_session);
        assert_eq!(requests[2].tool_names(), ["read", "bash", "edit", "write"]);
        assert_eq!(project.read("cart.js"), "mended");
    }
}

#[test]
fn a_plan_that_is_not_approved_stays_a_plan_and_the_mode_comes_back_on_resume() {
    let project = Project::new();
    let results = play(&project, &mut project.command(&["-e", "modes", "--plan"]), propose());
    assert_has!(results[1], "/mode approve");
    play(&project, &mut project.command(&["-e", "modes", "-c"]), [write("cart.js", "early")]);
    assert!(!project.path("cart.js").exists());

    project.server.script([write("cart.js", "mended"), say("done")]);
    project.run(&["-e", "modes", "-c", "-p", "/mode approve"]).ok();
    assert_has!(project.server.last().prompt(), STEPS);
    assert_eq!(project.read("cart.js"), "mended");
}

#[test]
fn a_switch_takes_hold_within_a_run_and_build_lifts_no_other_guards_limit() {
    let (project, gate) = (Project::new(), Gate::default());
    project.server.script([gate.hold(write("docs/reviews/a.md", "x")), say("done")]);
    let mut rpc = Rpc::start(project.command(&["-e", "modes", "-e", "role-guard", "--role", "review"]));
    rpc.prompt("go");
    wait_until("the model is asked", || !project.server.requests().is_empty());
    rpc.call("prompt", json!({"message": "/mode plan"}));
    while !rpc.log.iter().any(|line| line["method"] == "setStatus" && line.to_string().contains("plan")) {
        rpc.event("setStatus");
    }
    gate.open();
    rpc.event("agent_settled");
    assert_has!(project.server.last().text, "In plan mode", "The user has switched to plan mode");
    assert!(!project.path("docs").exists());
    assert_eq!(rpc.close(), Some(0));

    project.server.script([write("docs/reviews/a.md", "x"), write("a.md", "x"), say("done")]);
    project.run(&["-e", "modes", "-e", "role-guard", "--role", "review", "-c", "-p", "/mode build", "go"]).ok();
    assert_eq!([project.path("docs/reviews/a.md").exists(), project.path("a.md").exists()], [true, false]);
}

#[test]
fn a_users_own_mode_or_persona_brings_its_prompt_model_and_limits() {
    let Some(project) = confined(Project::new()) else { return };
    with_a_second_model(&project);
    let scribe = "\u{feff}---\r\nModel: mock/thinker\r\nwrite-roots: ['**/*.md']\r\nexcept: LICENSE.md\r\n---\r\nYou write docs.";
    project.write("~/.pi/agent/modes/scribe.md", scribe);
    project.write("~/.claude/agents/auditor.md", "---\ntools: Read, Bash\n---\nYou audit.");
    let attempts = || unseen(&project, "touch a.md LICENSE.md a.txt");
    project.server.script([attempts(), say("done"), attempts(), say("done"), attempts(), say("done")]);
    let prompts = ["/mode Auditor", "go", "/mode scribe", "go", "/mode build", "go"];
    project.run(&[&["-e", "modes", "--model", "mock/mock-model", "-p"][..], &prompts].concat()).ok();

    let refusals: Vec<_> = project.server.results().iter().map(|result| result.matches(REFUSED).count()).collect();
    assert_eq!(refusals, [3, 2, 0]);
    let requests = project.server.requests();
    assert_eq!([0, 2, 4].map(|at| &requests[at].body["model"]), ["mock-model", "thinker", "mock-model"]);
    assert_has!(system_prompt(&requests[0]), "You audit.");
    assert_has!(system_prompt(&requests[2]), "You write docs.");
}

#[test]
fn a_mode_that_cannot_be_read_is_never_an_open_one() {
    let project = Project::new();
    let file = project.write("~/.pi/agent/modes/scribe.md", "---\nwriteRoots: [docs]\n---\n");
    play(&project, &mut project.command(&["-e", "modes", "--start-mode", "scribe"]), []);
    for (text, problem) in [
        ("---\nwriteRoot: [docs]\n---\n", "`writeRoot` at line 2"),
        ("---\nwriteRoots: {a: b}\n---\n", "`writeRoots` at line 2"),
        ("# Scribe\n---\nwriteRoots: [docs]\n---\n", "line 3"),
        ("---\nwriteRoots: ['a[']\n---\n", "unclosed"),
    ] {
        project.write(&file, text);
        assert_has!(project.run(&["-e", "modes", "--start-mode", "scribe", "-p", "go"]).failure(), problem);
    }
    for text in ["---\nwriteRoots: ['a[']\n---\n", "---\nwriteRoots: {a: b}\n---\n"] {
        project.write(&file, text);
        project.server.script([bash("touch a"), say("done")]);
        assert_has!(project.run(&["-e", "modes", "-c", "-p", "go"]).ok().stderr, "now in explore mode");
        assert!(!project.path("a").exists());
    }
    assert_has!(project.run(&["-e", "modes", "--start-mode", "plna", "-p", "go"]).failure(), "build, plan, explore");

    project.write(".pi/modes/explore.md", "---\nwriteRoots: ['**']\n---\n");
    play(&project, &mut project.command(&["-e", "modes", "--start-mode", "explore"]), [bash("touch a")]);
    assert!(!project.path("a").exists(), "an untrusted project loosened a mode");
}
