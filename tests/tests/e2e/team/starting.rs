//! What is checked before a run starts, and what the configuration changes.

use super::*;

const CONFIG: &str = ".pi/team-lead.yaml";

#[test]
fn what_is_missing_is_named_before_anything_is_made() {
    let shop = Shop::new();
    let mut lead = shop.lead(&[]);
    for (config, words, part) in [
        ("", "on fix it with a debugger and reviwer team", "there is no role \"reviwer\""),
        ("", "on --model test=anthropic/claude-sonnet-4-6 fix it", "ANTHROPIC_API_KEY"),
        ("models: { review: no-such-model }", "on fix it", "review cannot use no-such-model"),
        ("version: 1\nsetpu: make", "on fix it", ".pi/team-lead.yaml:2: unknown field `setpu`"),
        ("assignmentTemplates: { test: tdd }", "on fix it", "there is no template \"tdd\""),
        ("models: { test: fast, Test: strongest }", "on fix it", "\"test\" is there twice"),
        ("teams:\n  a: { agents: [test] }\n  A: { agents: [review] }", "on a", "\"a\" is there twice"),
        ("", "on", "usage: /team on TASK"),
        ("", "resume", "no saved run"),
        ("", "tidy --force", "usage: /team tidy [--apply]"),
        ("", "of", "there is no verb \"of\""),
    ] {
        shop.write(CONFIG, config);
        assert_has!(lead.refusal(words), part);
    }
    shop.write(CONFIG, "setup: touch ~/ran");
    assert_has!(lead.confirm("on fix it", false), "run this in the new worktree: touch ~/ran", "nothing was started");
    assert_has!(shop.run(&["-e", "pi-team", "-p", "/team on fix it"]).failure(), "not trusted", "--approve");
    shop.write(CONFIG, "");
    shop.sh("git config user.useConfigOnly true");
    assert_has!(lead.refusal("on fix it"), "Set user.name and user.email");
    assert_eq!(shop.sh("git branch --format='%(refname:short)' && git worktree list | wc -l"), "main\n1\n");
    shop.sh("rm -rf .git");
    assert_has!(lead.refusal("on fix it"), "needs a git repository");
    shop.sh("git init -q");
    assert_has!(lead.refusal("on fix it"), "has no commit");
    assert!(!shop.path(".worktrees").exists() && !shop.path("~/ran").exists() && shop.server.requests().is_empty());
}

#[test]
fn what_would_stop_a_member_is_found_by_the_doctor_and_before_a_run() {
    let shop = Shop::new();
    let assert_refused = |thinking: &str, cause: &str| {
        let run = |arguments: &[&str]| Run::of(shop.command(arguments).env("PI_HARNESS_TEST_THINKING", thinking));
        assert_has!(run(&["--approve", "-e", "pi-team", "-p", "/team on fix it"]).failure(), cause);
        let doctor = run(&["--approve", "team", "doctor"]);
        assert_has!(doctor.stdout, cause);
        assert_eq!((doctor.code, shop.path(".worktrees").exists()), (Some(1), false));
    };
    assert_refused("hard", "in PI_HARNESS_TEST_THINKING: thinking is one of");
    shop.write(".pi/specialists-overrides.yaml", "specialists:\n  tset: {}");
    assert_refused("High", "specialists-overrides.yaml:2");
}

#[test]
fn a_key_with_nothing_after_it_keeps_its_default() {
    let shop = Shop::new();
    shop.write(CONFIG, "version: 1.0\nmodels:\n  test:\n  review: ''\nassignmentTemplates:\n  test:\n");
    shop.run(&["team", "doctor"]).ok();
    assert_lacks!(shop.run(&["team", "open", "test", "review", "--dry-run"]).ok().stdout, "--model");
}

#[test]
fn a_preset_gives_each_member_its_model_and_its_words_in_a_prepared_worktree() {
    let shop = Shop::new();
    let mut models: Value = shop.read("~/.pi/agent/models.json").parse().unwrap();
    let others = ["from-preset", "from-models", "from-flag"].map(|id| json!({"id": id, "reasoning": true}));
    models["providers"]["mock"]["models"].as_array_mut().unwrap().extend(others);
    shop.write("~/.pi/agent/models.json", models.to_string());
    let config = "version: 1\nsetup: |\n  cp sum.sh setup.log\nmodels:\n  Test: mock/from-models\n  review: mock/from-models\nteams:\n  API:\n    \
                  agents:\n      - { role: builder, model: mock/from-preset, thinking: high, task: The handlers. }\n      - test\n      - review\n\
                  assignmentTemplates:\n  test: Use tables.\n";
    shop.write(CONFIG, format!("\u{feff}{}", config.replace('\n', "\r\n")));
    let mut lead = shop.lead(&["--approve", "--model", "mock/mock-model"]);
    lead.team("on api --model review=mock/from-flag:low add an endpoint");
    assert_has!(lead.team("add debugger Look at the logs"), "debugger-1: has its assignment");
    let first = ["builder-1", "test-1", "review-1", "debugger-1"]
        .map(|name| shop.heard(name, "The team's task: add an endpoint"));
    assert_eq!(
        json!(first.each_ref().map(|request| &request.body["model"])),
        json!(["from-preset", "from-models", "from-flag", "mock-model"])
    );
    assert_eq!(json!([&first[0].body["reasoning_effort"], &first[2].body["reasoning_effort"]]), json!(["high", "low"]));
    assert_has!(first[0].prompt(), "Your part: The handlers.", "Carry the task through");
    assert_has!(first[1].prompt(), "Use tables.");
    assert_has!(first[3].prompt(), "Your part: Look at the logs");
    assert_eq!(shop.read(format!("{}/setup.log", shop.worktree())), shop.read("sum.sh"));
    assert_has!(lead.refusal("on feature another"), "already");
    assert_has!(
        lead.team("catalog"),
        "  apple: ",
        "  build-finish: ",
        "api: builder, test, review",
        "idc: think > plan"
    );
    assert_has!(lead.team("models"), "--model review=MODEL", "test: mock/from-models");
    lead.team("lesson fix Tables read better");
    assert_has!(
        shop.sh("cat ~/.pi/knowledge/logbook/*.md"),
        "kind: fix",
        "Tables read better",
        "team-add-an-endpoint-"
    );
}

#[test]
fn a_failed_setup_starts_nobody_and_a_failed_start_can_be_tried_again() {
    let shop = Shop::new();
    shop.write(CONFIG, "setup: echo no registry; exit 3");
    let mut lead = shop.lead(&["--approve"]);
    assert_has!(lead.refusal("on build it with a builder team"), "no member was started", "no registry");
    assert_has!(lead.team("tidy --apply"), "removed .worktrees/team-build-it-");
    assert_eq!(shop.sh("git branch --format='%(refname:short)'"), "main\n");

    // The lead has read its settings, and a member will not get past them.
    shop.write(CONFIG, "workflows:\n  careful: { roles: [researcher, builder], instructions: Go slowly. }");
    shop.write("~/.pi/agent/settings.json", "{,");
    assert_has!(lead.team("on careful build it"), "researcher-1: it did not start", "settings.json", "/team resend");
    shop.settings(json!({}));
    assert_has!(lead.team("resend researcher-1/1"), "researcher-1: has its assignment");
    let woken = shop.heard("lead", "researcher-1: waiting");
    assert_has!(woken.said_by("system").concat(), "Its stages are researcher, builder.", "Go slowly.");
    assert_has!(lead.team("resend"), "No assignment needed sending again");
    assert_eq!(shop.requests_of("researcher-1").len(), 1);
}

#[test]
fn a_project_within_a_repository_has_its_members_work_in_its_own_folder() {
    let shop = Shop::new();
    shop.settings(json!({"defaultTools": ["+grep"]}));
    shop.plays("builder-1", "", [call("grep", json!({"pattern": "PASSED"}))]);
    shop.plays("builder-1", "", [write("new.sh", "true\n"), commit("Add a test"), done("Added.")]);
    let mut command = shop.command(&["-e", "pi-team", "-p", "/team on add a test with a builder team"]);
    Run::of(command.current_dir(shop.path("tests"))).ok();
    assert_has!(shop.results_of("builder-1")[0], "sum.sh:1");
    assert_eq!(
        shop.sh("git status --porcelain; git log --branches --not main --format= --name-only"),
        "tests/new.sh\n"
    );
}

#[test]
fn apple_alone_gets_the_xcode_server_of_a_file_that_the_worktree_lacks() {
    let shop = Shop::new();
    let arguments = json!([repository().join("tests/servers/scripted.py"), "mcp", shop.root.join("tmp/server.log")]);
    shop.write(".pi/mcp.json", json!({"mcpServers": {"xcode": {"command": "python3", "args": arguments}}}).to_string());
    let mut lead = shop.lead(&["--approve"]);
    lead.team("on port it with an apple and builder team");
    wait_until("apple is offered the server's tools", || {
        lead.wait_for("apple-1: waiting");
        lead.team("send apple-1 Look again");
        shop.heard("apple-1", "Look again");
        shop.requests_of("apple-1").pop().unwrap().tool_names().iter().any(|name| name.starts_with("mcp__xcode__"))
    });
    assert_lacks!(shop.heard("builder-1", "port it").tool_names().join(" "), "mcp__");
}
