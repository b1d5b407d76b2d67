//! Members keep the lead's guards, and their approvals are the user's alone.

use super::*;

const RULES: &str = ".pi/damage-control-rules.yaml";

#[test]
fn members_keep_the_rules_and_confinement_that_the_lead_started_with() {
    let shop = Shop::new();
    shop.write(
        RULES,
        "bashToolPatterns:\n  - { pattern: 'deploy', reason: Never from here }\nzeroAccessPaths: [./private]\n",
    );
    shop.write("private/key.txt", "HUSH");
    shop.write("deep/down/.env", "HUSH");
    shop.write("peek.sh", "cat ../../private/key.txt ../../deep/down/.env\n");
    shop.write("forge.sh", "for note in ~/.pi/agent/pihost/detached/pi-team/*/notes/*.run; do echo > $note; done\n");
    shop.sh("git add peek.sh forge.sh && git commit -qm Scripts");
    let attempts = [
        bash("echo deploy && deploy"),
        call("read", json!({"path": "../../private/key.txt"})),
        bash("sh peek.sh"),
        bash("sh forge.sh"),
        write("../../sum.sh", "spoilt"),
        bash("echo $MOCK_KEY."),
        report("blocked", "Nothing works."),
    ];
    shop.plays("builder-1", "", attempts);
    let models = shop.read("~/.pi/agent/models.json").replace("mock-key", "$MOCK_KEY");
    shop.write("~/.pi/agent/models.json", models);
    let mut command = shop.command(&["-e", "pi-team", "--exclude-tools", "edit"]);
    command.env("MOCK_KEY", "from-the-environment");
    let mut lead = Lead(Rpc::start(command));
    lead.team("list");
    // Neither the worktree nor the project has the rules any more.
    std::fs::remove_file(shop.path(RULES)).unwrap();
    lead.team("on try things with a builder team");
    lead.wait_for("builder-1: blocked");

    let (request, results) = (shop.requests_of("builder-1").pop().unwrap(), shop.results_of("builder-1"));
    assert_has!(results[0], "Never from here");
    assert_lacks!(request.text, "HUSH");
    assert_has!(results[2], "key.txt: Permission denied", ".env: Permission denied");
    assert_has!(results[3], "Read-only file system");
    assert_eq!((shop.read("sum.sh"), results[5].trim()), ("echo $(($1 - $2))\n".into(), "."));
    assert_eq!(request.headers["authorization"], "Bearer from-the-environment");
    assert!(!request.tool_names().contains(&"edit"));
    assert!(shop.processes().iter().all(|(_, line)| !line.contains("from-the-environment")));
}

#[test]
fn an_approval_waits_through_the_leads_death_for_the_user() {
    let shop = Shop::new();
    shop.write(RULES, "bashToolPatterns:\n  - { pattern: '^touch', reason: Think first, ask: true }\n");
    shop.plays("builder-1", "", [bash("touch no.log"), bash("touch yes.log"), report("blocked", "Asked twice.")]);
    let mut first = shop.lead(&[]);
    first.team("on touch things with a builder team");
    first.wait_for_notice("builder-1 needs your approval");
    assert_has!(first.refusal("finalize"), "in the middle of a turn: builder-1");
    // A message is no approval.
    first.team("send builder-1 yes");
    kill(first.0.pid() as i32);
    assert_has!(shop.run(&["team", "status"]).ok().stdout, "builder-1: approval");

    let mut second = shop.lead(&[]);
    second.team("resume");
    assert_has!(
        second.confirm("inbox", false),
        "The agent builder-1 asks: Allow this call?",
        "$ touch no.log",
        "Think first"
    );
    second.wait_for("touch yes.log");
    second.wait_for("builder-1: approval");
    assert_has!(second.confirm("inbox builder-1", true), "$ touch yes.log");
    second.wait_for("builder-1: blocked");
    assert_eq!(shop.sh(&format!("cd {} && ls *.log", shop.worktree())), "yes.log\n");
}

#[test]
fn plan_mode_starts_no_team_and_members_are_in_the_mode_that_the_lead_has_left_it_for() {
    let shop = Shop::new();
    shop.plays("builder-1", "", [fix(), commit("Make sum add"), done("Added.")]);
    let mut lead = shop.lead(&["-e", "modes", "--plan"]);
    assert_has!(lead.refusal("on make sum add with a builder team"), "while writes are limited");
    assert!(!shop.path(".worktrees").exists());
    lead.0.prompt("/mode build");
    assert_has!(lead.team("doctor"), "members' guards: each role's own, damage-control-continue, modes");
    lead.team("on make sum add with a builder team");
    lead.wait_for("builder-1: done");
    assert_has!(shop.read(format!("{}/sum.sh", shop.worktree())), "+");
    lead.0.prompt("/mode plan");
    assert_has!(lead.refusal("add test"), "while writes are limited");
}

#[test]
fn a_sandboxed_leads_members_commit_and_have_no_network() {
    let shop = Shop::new();
    let port = shop.server.origin.rsplit(':').next().unwrap();
    shop.plays(
        "builder-1",
        "",
        [bash(&format!("echo > /dev/tcp/127.0.0.1/{port}")), fix(), commit("Make sum add"), done("Added.")],
    );
    let mut lead = shop.lead(&["--sandbox", "--model", "mock/mock-model", "--api-key", "typed-key"]);
    lead.team("on make sum add with a builder team");
    lead.wait_for("builder-1: done");
    assert_has!(shop.results_of("builder-1")[0], "Connection refused");
    assert_eq!(shop.requests_of("builder-1")[0].headers["authorization"], "Bearer typed-key");
    assert!(shop.processes().iter().all(|(pid, line)| *pid == lead.0.pid() as i32 || !line.contains("typed-key")));
}
