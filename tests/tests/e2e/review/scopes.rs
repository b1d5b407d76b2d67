//! What is reviewed, and by whom.

use super::*;

fn plan(project: &Project, arguments: &str) -> String {
    run(project, &format!("/review-diff --dry-run {arguments}")).ok().stderr
}

#[test]
fn the_tier_follows_size_and_sensitivity_and_a_dry_run_writes_nothing() {
    let project = repository();
    for (path, text, expected) in [
        ("a.rs", lines(10), "Tier: trivial: 10 changed lines in 1 file\nReviewers: code-quality\n"),
        (
            "a.rs",
            lines(100),
            "Tier: lite: 100 changed lines in 1 file\nReviewers: code-quality, test-gap, docs-agents\n",
        ),
        ("src/auth.rs", lines(1), "Tier: full: 1 changed line in 1 file, and src/auth.rs is sensitive"),
        ("Cargo.lock", lines(500), "Tier: full: 0 changed lines in 0 files, and Cargo.lock is a dependency"),
        (
            "logo.png",
            "\0\u{1}\u{2}".repeat(99),
            "Tier: lite: 0 changed lines in 1 file, and more that cannot be counted",
        ),
    ] {
        project.sh("git checkout -qB feature main");
        commit(&project, path, text);
        assert_has!(plan(&project, ""), expected);
    }
    assert!(!project.path(".pi").exists() && !project.path("docs").exists() && project.server.requests().is_empty());
}

#[test]
fn neither_settings_nor_attributes_nor_odd_names_hide_a_change() {
    let project = repository();
    project.write(".gitattributes", "*.rs -diff\n");
    project.write("nul.rs", "// \0\nsteal();\n");
    project.write("-odd \"語\"\n*.rs", "odd();\n");
    project.sh("git mv src/cart.rs src/basket.rs; git add -A; git commit -qm Change
        git config diff.external false; git config diff.noprefix true; git config color.ui always; git config diff.relative true
        git checkout -q main; echo later >later.txt; git add .; git commit -qm Later; git checkout -q feature");
    let mut command = pihost(&project, &["-p", "/review-diff --base main --packet-only"]);
    assert_has!(Run::of(command.current_dir(project.path("src"))).ok().stderr, "The packet is in .pi/review/runs/");
    let context = project.read(format!("{}/shared-context.md", listed(&project, "src/.pi/review/runs")[0]));
    assert_has!(
        context,
        "+++ b/nul.rs",
        "+steal();",
        "+odd();",
        r#"A "-odd \"語\"\n*.rs" +1 -0"#,
        "R src/basket.rs +0 -0"
    );
    assert_lacks!(context, "later", "\u{1b}");
    assert!(project.server.requests().is_empty());
    assert_has!(
        Run::of(pihost(&project, &["-p", "/review-status"]).current_dir(project.path("src"))).stderr,
        "packet only"
    );
}

#[test]
fn the_working_tree_is_reviewed_with_its_untracked_files_and_left_as_it_is() {
    let project = repository();
    commit(&project, "committed.rs", "committed();\n");
    project.write("staged.rs", "staged();\n");
    project.sh("git add staged.rs; echo 'edited();' >>src/cart.rs; echo 'new();' >'new one.rs'");
    let looks = [
        json!({"action": "file", "path": "./src/cart.rs", "line": 3}),
        json!({"action": "search", "pattern": "^(new|edited)"}),
        json!({"action": "list"}),
    ];
    script(&project, [("code-quality", vec![look(looks)])]);
    run(&project, "/review-diff --head working-tree").ok();
    let request = project.server.last();
    assert_has!(request.prompt(), "+committed();", "+staged();", "+edited();", "+++ b/new one.rs", "+new();");
    let listing = "new one.rs\ncommitted.rs\nsrc/cart.rs\nstaged.rs\n";
    assert_eq!(
        request.said_by("tool"),
        ["3: }\n4: edited();\n", "new one.rs:1: new();\nsrc/cart.rs:4: edited();\n", listing]
    );
    assert_eq!(project.sh("git status --short"), " M src/cart.rs\nA  staged.rs\n?? docs/\n?? \"new one.rs\"\n");
    assert_has!(plan(&project, "--head working-tree"), "4 changed lines in 4 files");
}

#[test]
fn what_cannot_be_reviewed_is_refused_with_its_cause() {
    let project = repository();
    for (arguments, cause) in [
        ("", "nothing to review in origin/main...HEAD. For uncommitted work, use --head working-tree"),
        ("--base nope", "no commit \"nope\""),
        ("--base=--output=x", "--base needs a value. Usage: /review-diff [--base REV]"),
    ] {
        assert_has!(run(&project, &format!("/review-diff {arguments}")).failure(), cause);
    }
    commit(&project, "huge.rs", lines(60_000));
    script(&project, []);
    assert_has!(run(&project, "/review-diff").failure(), "huge.rs was not reviewed, since its patch is over 1 MiB");
    ["a.rs", "b.rs", "c.rs"].iter().for_each(|name| commit(&project, name, lines(40_000)));
    assert_has!(run(&project, "/review-diff").failure(), "is over 2 MiB");
    assert_has!(run(&Project::new(), "/review-diff").failure(), "a review needs a git repository");
    assert_has!(Run::of(&mut pihost(&project, &["--review-workers", "none", "-p", "hi"])).failure(), "takes 1 to 4");
}
