//! `pihost team ...`.

use super::*;

#[test]
fn init_and_doctor_say_what_is_missing_and_change_nothing_twice() {
    let shop = Shop::new();
    let Some(gh) = Gh::install(&shop) else { return };
    gh.refuse("auth status", "You are not logged into any GitHub hosts.");
    shop.write(".gitignore", "\u{feff}a\r\nb");
    let checks = shop.run(&["team", "doctor"]).ok().stdout;
    assert_has!(checks, "ok    built-in settings: 4 presets");
    assert_lacks!(checks, "team-lead.yaml");
    assert_has!(shop.run(&["team", "init"]).ok().stdout, "Wrote .pi/team-lead.yaml", "note  gh: run `gh auth login`");
    let block =
        "\u{feff}a\r\nb\r\n# >>> pi-team init >>>\r\n.pi/team-lead/\r\n.worktrees/\r\n# <<< pi-team init <<<\r\n";
    assert_has!(
        shop.run(&["team", "doctor"]).ok().stdout,
        "ok    model: mock/mock-model",
        "ok    remote: origin",
        "limit of $10.00"
    );
    shop.write(".pi/team-lead.yaml", "models:\n  plan: anthropic/claude-sonnet-4-6\n");
    assert_has!(shop.run(&["team", "init"]).ok().stdout, "left as it is");
    assert_eq!(shop.read(".gitignore"), block);

    std::fs::remove_file(shop.path("~/.pi/agent/models.json")).unwrap();
    let run = shop.run(&["team", "doctor"]);
    assert_eq!(run.code, Some(1));
    assert_has!(
        run.stdout,
        "FAIL  model: there is no API key",
        "FAIL  .pi/team-lead.yaml: plan cannot use",
        "ANTHROPIC_API_KEY"
    );
    assert!(gh.calls().iter().all(|call| call.arguments == ["auth", "status"]));
    assert_has!(shop.run(&["team", "status"]).ok().stdout, "no saved run");
    assert_has!(shop.run(&["team", "install"]).ok().stdout, "nothing to install");
    assert_has!(shop.run(&["team", "launch"]).failure(), "Usage: pihost team");
    assert!(shop.run(&["team", "--help"]).ok().stdout.lines().all(|line| line.len() <= 80));
}

#[test]
fn e2e_plays_a_whole_run_with_no_key_and_leaves_nothing_behind() {
    let shop = Shop::new();
    std::fs::remove_file(shop.path("~/.pi/agent/models.json")).unwrap();
    let before = shop.checkout();
    assert_has!(shop.run(&["team", "e2e"]).ok().stdout, "Passed: ", "Make sum.sh add", "Test a negative number");
    shop.wait_until_no_process_is_left();
    assert_eq!((shop.checkout(), shop.sh("ls $TMPDIR | grep pihost-t || true")), (before, String::new()));
}

#[test]
fn smoke_is_a_dry_run_until_it_is_live_and_then_judges_by_the_remote() {
    let shop = Shop::new();
    assert_has!(shop.run(&["team", "smoke"]).ok().stdout, "This is a dry run", "mock/mock-model");
    assert!(shop.server.requests().is_empty());
    // Members who only say that they are done do not pass.
    shop.plays("debugger-1", "", [done("Trust me.")]);
    assert_has!(shop.run(&["team", "smoke", "--live"]).failure(), "no branch was pushed");
    shop.plays("debugger-1", "", [fix(), commit("Make sum add"), done("It subtracted.")]);
    play_the_rest(&shop);
    assert_has!(shop.run(&["team", "smoke", "--live"]).ok().stdout, "Passed: ", "Make sum add");
    shop.wait_until_no_process_is_left();
}

#[test]
fn run_becomes_one_role_under_its_guard_and_the_users_own() {
    let shop = Shop::new();
    shop.write("WORKFLOW-config.yaml", "project:\n  name: My Shop\nother: 1\n");
    let shown = shop.run(&["team", "run", "plan", "--dry-run", "-p", "two words"]).ok().stdout;
    assert_has!(
        shown,
        "--role plan",
        "--project=idc-My-Shop",
        "--session-id=idc-plan",
        "--thinking=high",
        "-p 'two words'\n"
    );
    assert_has!(shop.run(&["team", "run", "boss"]).failure(), "there is no role \"boss\"");
    assert_has!(shop.run(&["team", "open", "plan", "boss"]).failure(), "there is no role \"boss\"");
    assert_eq!(shop.run(&["team", "open", "idc", "--dry-run"]).ok().stdout.lines().count(), 7);

    shop.plays("lead", "", [write("src.sh", "x"), bash("cat .env"), write("docs/reviews/a.md", "x"), say("Reviewed.")]);
    shop.write(".env", "HUSH");
    let run = shop.run(&["--no-context-files", "team", "run", "Review", "-p", "Look"]).ok();
    assert_eq!(
        (run.stdout.trim(), shop.path("src.sh").exists(), shop.read("docs/reviews/a.md")),
        ("Reviewed.", false, "x".into())
    );
    assert_has!(shop.server.last().text, "You are the reviewer", "coms_net_send", "review_diff");
    assert_lacks!(shop.server.last().text, "HUSH");
}

#[test]
fn open_gives_each_role_a_pane_with_our_environment_and_they_find_each_other() {
    let shop = Shop::new();
    let Some(tmux) = Tmux::start(&shop, &["cat"]) else { return };
    shop.write("~/.pi/agent/models.json", shop.read("~/.pi/agent/models.json").replace("mock-key", "$ONLY_HERE"));
    tmux.run(&["set-option", "-g", "default-size", "200x80"]);
    tmux.run(&["resize-window", "-x", "200", "-y", "80"]);
    let mut open = shop.command(&["team", "open", "builder", "security"]);
    assert_has!(
        Run::of(open.env("TMUX", &tmux.variable).env("ONLY_HERE", "it's$x")).ok().stdout,
        "Opened the tmux window team"
    );
    assert_eq!(tmux.new_windows(), ["team"]);
    assert_eq!(tmux.run(&["list-panes", "-t", ":=team"]).lines().count(), 2);
    // The second pane is the active one, and its pool shows the first.
    tmux.wait_for("team", "builder");
    tmux.run(&["send-keys", "-t", ":=team", "Hello", "Enter"]);
    let request = shop.heard("lead", "Hello");
    assert_eq!(request.headers["authorization"], "Bearer it's$x");
    assert_has!(request.said_by("system").concat(), "docs/security");
    wait_until("the panes' scripts are gone", || !shop.sh("ls $TMPDIR").contains("pihost-pane"));
}
