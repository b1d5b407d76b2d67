//! The `role-guard` plugin, and the roles in `agents/roles`.

use pihost_e2e::*;

use crate::write_limits::{REFUSED, as_role, bash, confined, play, repository_with, unseen, write};

/// Each role, a path within its roots, and its nearest neighbour outside them.
const ROLES: [(&str, &str, &str); 14] = [
    ("builder", "src/a.rs", ".pi/extensions/a.ts"),
    ("debugger", "src/a.rs", "src/.env"),
    ("test", "src/a_test.go", "src/a.go"),
    ("review", "docs/reviews/a.md", "docs/a.md"),
    ("security", "docs/security/a.md", "src/a.rs"),
    ("researcher", "docs/research/a.md", "docs/reviews/a.md"),
    ("apple", "src/App.swift", "src/a.rs"),
    ("think", "docs/considerations/a.md", "docs/plans/a.md"),
    ("plan", "docs/workflow/handoffs/a.md", "TRACKER.md"),
    ("sequence", "TRACKER.md", "docs/workflow/handoffs/a.md"),
    ("ripple", "docs/workflow/ripple/a.md", "AGENTS.md"),
    ("build-impl", "src/a.rs", "docs/specs/a.md"),
    ("build-review", "", "src/a.rs"),
    ("build-finish", "src/.env.example", "src/CLAUDE.md"),
];

#[test]
fn each_role_writes_within_its_roots_and_is_refused_outside_by_file_tools_and_by_bash() {
    for (role, inside, outside) in ROLES {
        let Some(project) = confined(repository_with(&["src/keep", "kept"])) else { return };
        project.sh(&format!("mkdir -p $(dirname {outside})"));
        let edit = call("edit", json!({"path": ".git/HEAD", "edits": [{"oldText": "main", "newText": "x"}]}));
        let script = format!("echo x > {outside}");
        let mut calls = vec![write(outside, "x"), edit, bash(&script), unseen(&project, &script)];
        if !inside.is_empty() {
            let by_bash =
                format!("mkdir -p $(dirname {inside}) && echo a > {inside} && sed -i s/a/b/ {inside} && cat {inside}");
            calls.extend([bash(&by_bash), write(inside, "by tool")]);
        }
        let results = play(&project, &mut as_role(&project, role), calls);
        let refusal =
            |tool, path| format!("Blocked {tool}: the role {role} may not change {path}. The role {role} may write");
        assert_has!(results[2], refusal("bash", outside));
        assert_has!(results[3], REFUSED);
        assert!(!project.path(outside).exists(), "{role}");
        assert_has!(project.server.last().said_by("system")[0], format!("The role {role} may write"), "You are ");
        if inside.is_empty() {
            assert_eq!(project.server.last().tool_names(), ["read", "bash"]);
        } else {
            assert_has!(results[0], refusal("write", outside));
            assert_has!(results[1], refusal("edit", ".git/HEAD"));
            assert_eq!((results[4].as_str(), project.read(inside).as_str()), ("b\n", "by tool"), "{role}");
        }
    }
}

#[test]
fn a_missing_or_unknown_role_is_an_error() {
    let project = Project::new();
    let failure = |flags: &[&str]| project.run(&[&["--plugin", "role-guard", "-p", "go"], flags].concat()).failure();
    assert_has!(failure(&[]), "it needs --role", "build-impl");
    assert_has!(failure(&["--idc-role", "bulder"]), "there is no role \"bulder\"", "builder, debugger");
    assert_has!(failure(&["--role", "plan", "--idc-role", "think"]), "different roles");
    assert_has!(failure(&["--role", "plan", "--role-extra-roots", "[\"a[\"]"]), "unclosed character class");
    let mut listed = as_role(&project, "plan");
    assert_has!(
        Run::of(listed.args(["-p", "go"]).env("PI_IDC_LIVE_OP_ROLES", "plna")).failure(),
        "PI_IDC_LIVE_OP_ROLES"
    );
    assert!(project.server.requests().is_empty());
}

#[test]
fn only_the_finisher_commits_and_merges_and_nobody_rewrites() {
    let Some(project) = confined(repository_with(&["a"])) else { return };
    let finish = "git switch -qc topic && echo new > a && git add a && git commit -qm fix && git switch -q main && git merge -q topic \
                  && git branch -qd topic && git log --format=%s";
    let calls = || [bash("git status -s && git log --format=%s"), bash("sh -c 'git reset --soft HEAD'"), bash(finish)];
    let results = play(&project, &mut as_role(&project, "build-impl"), calls());
    assert_eq!(results[0], "start\n");
    assert_has!(results[2], "may not run `git switch -qc`", "With git you may only look");
    let results = play(&project, &mut as_role(&project, "build-finish"), calls());
    assert_has!(results[1], "the role build-finish may not run `git reset --soft`");
    assert!(results[2].ends_with("fix\nstart\n"), "{}", results[2]);
    assert_eq!(project.sh("git branch"), "* main\n");
}

#[test]
fn live_operations_are_gated_for_specialists_and_for_the_listed_roles() {
    let Some(project) = confined(repository_with(&[])) else { return };
    // A stand-in, first on the PATH.
    project.write("../bin/kubectl", "#!/bin/sh\necho ran");
    project.sh("chmod +x ../bin/kubectl");
    let listed = ("PI_IDC_LIVE_OP_ROLES", "plan, build-impl");
    for (role, variables, is_gated) in [
        ("builder", &[][..], true),
        ("builder", &[("PI_HARNESS_ALLOW_LIVE_OPS", "1")], false),
        ("build-impl", &[], false),
        ("build-impl", &[listed], true),
        ("build-impl", &[listed, ("PI_IDC_ALLOW_LIVE_OPS", "1")], false),
    ] {
        let calls = [bash("kubectl -n a get pods"), bash("true && timeout 5 kubectl apply -f a.yaml")];
        let results = play(&project, as_role(&project, role).envs(variables.iter().copied()), calls);
        assert_eq!(results[0], "ran\n");
        assert_has!(results[1], if is_gated { "can change a live system" } else { "ran\n" });
    }
}

#[test]
fn the_guard_mode_comes_from_its_flag_or_variable_and_a_bad_one_blocks() {
    for (flag, variable, is_written, notice) in [
        (None, "warn", true, "Allowed write, though the role think may not change a"),
        (Some("OFF"), "block", true, ""),
        (Some("block"), "off", false, ""),
        (Some("of"), "off", false, "so it is block"),
    ] {
        let project = Project::new();
        project.server.script([write("a", "x"), say("done")]);
        let mut command = as_role(&project, "think");
        command.args(flag.map(|flag| format!("--idc-guard-mode={flag}"))).env("PI_IDC_GUARD_MODE", variable);
        assert_has!(Run::of(command.args(["-p", "go"])).ok().stderr, notice);
        assert_eq!(project.path("a").exists(), is_written, "{flag:?} {variable}");
    }
}

#[test]
fn ripple_gets_the_canonical_documents_by_its_variable() {
    let project = Project::new();
    let mut command = as_role(&project, "ripple");
    play(
        &project,
        command.env("PI_IDC_RIPPLE_ALLOW_CANONICAL", "1"),
        [write("a/CLAUDE.md", "x"), write("a/b.md", "x")],
    );
    assert_eq!([project.path("a/CLAUDE.md").exists(), project.path("a/b.md").exists()], [true, false]);
}

#[test]
fn a_trusted_projects_overrides_add_roots_and_a_faulty_file_stops_the_start() {
    const FILE: &str = ".pi/specialists-overrides.yaml";
    let project = Project::new();
    let overrides = "version: 1\n\nspecialists:\n  Test:\n    extraWriteRoots: ['**/docs/**', '**/*.md']\n  review:\n";
    project.write(FILE, format!("\u{feff}{}", overrides.replace('\n', "\r\n")));
    let written = |role, flags: &[&str]| {
        let calls = ["a/docs/b.txt", "README.md", "docs/.env", FILE].map(|path| write(path, "x"));
        let results = play(&project, as_role(&project, role).args(flags), calls);
        results.iter().map(|result| result.starts_with("Successfully")).collect::<Vec<_>>()
    };
    assert_eq!(written("test", &[]), [false; 4]);
    assert_eq!(written("review", &["--approve"]), [false; 4]);
    assert_eq!(written("test", &["--approve"]), [true, true, false, false]);
    assert_eq!(written("review", &["--role-extra-roots=[\"README.md\"]"]), [false, true, false, false]);

    for (text, problem) in [
        ("specialists:\n  tset: {}", ":2: specialists: there is no role \"tset\""),
        ("specialists:\n  test:\n    extraRoots: []", ":3: "),
        ("specialists:\n  test:\n    extraWriteRoots:\n      - **/a", "put quotes around"),
        ("specialists:\n  test:\n  Test:", "\"test\" is there twice"),
        ("version: 2", "has version 2"),
    ] {
        project.write(FILE, text);
        assert_has!(Run::of(as_role(&project, "test").args(["--approve", "-p", "go"])).failure(), FILE, problem);
    }
}

#[test]
fn the_terminal_shows_the_role_and_its_roots() {
    let project = Project::new();
    let terminal = project.tui(&["--plugin", "role-guard", "--idc-role", "think"]);
    terminal.wait_for("IDC: think guard:block");
    terminal.wait_for("docs/considerations/**");
    wait_until("the title is set", || terminal.raw().contains("pihost idc:think"));
}
