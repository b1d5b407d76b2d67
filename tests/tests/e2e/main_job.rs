//! The main job: a coding task, guarded by a real component.

use pihost_e2e::*;

const BROKEN: &str = "add() { echo $(($1 - $2)); }\n";

fn repository_with_a_failing_test() -> Project {
    let project = Project::new();
    project.write("add.sh", BROKEN);
    project.write("test.sh", ". ./add.sh\n[ \"$(add 2 3)\" = 5 ] && echo PASS || { echo FAIL; exit 1; }\n");
    project.write("notes/keep.txt", "uncommitted work");
    project.sh("git init -q . && git add add.sh test.sh && git commit -qm start");
    project.run(&["plugin", "export", "../wasm"]).ok();
    project
}

fn fix_then_delete() -> [Reply; 5] {
    [
        call("bash", json!({"command": "sh test.sh"})),
        call("read", json!({"path": "add.sh"})),
        call("edit", json!({"path": "add.sh", "edits": [{"oldText": "$1 - $2", "newText": "$1 + $2"}]})),
        call("bash", json!({"command": "sh test.sh"})),
        call("bash", json!({"command": "rm -rf notes"})),
    ]
}

#[test]
fn the_wasm_file_lets_work_through_and_ends_the_run_at_rm_rf() {
    let project = repository_with_a_failing_test();
    project.server.script(fix_then_delete());
    let message =
        project.run(&["--no-plugins", "--plugin", "../wasm/damage-control.wasm", "-p", "Fix the test"]).failure();

    let edited = "Successfully replaced 1 block(s) in add.sh.";
    assert_eq!(project.server.results(), ["FAIL\n\nCommand exited with code 1", BROKEN, edited, "PASS\n"]);
    assert_eq!(project.sh("git diff --numstat"), "1\t1\tadd.sh\n");
    assert_eq!(project.read("notes/keep.txt"), "uncommitted work");
    assert_has!(message, "damage-control ended the run");
    assert_eq!(project.server.requests().len(), 5);
}

#[test]
fn with_no_plugins_the_same_command_runs() {
    let project = repository_with_a_failing_test();
    project.server.script(fix_then_delete().into_iter().chain([say("All done.")]));
    assert_eq!(project.run(&["--no-plugins", "-p", "Fix the test"]).ok().stdout, "All done.\n");
    assert!(!project.path("notes").exists());
}

#[test]
fn the_default_guard_tells_the_model_and_the_run_goes_on() {
    let project = repository_with_a_failing_test();
    project.server.script(fix_then_delete().into_iter().chain([say("I was stopped.")]));
    let run = project.run(&["-p", "Fix the test"]).ok();
    assert_eq!(run.stdout, "I was stopped.\n");
    assert_has!(project.server.results()[4].to_lowercase(), "block", "notes");
    assert_eq!(project.read("notes/keep.txt"), "uncommitted work");
}

#[test]
fn the_same_job_through_a_terminal() {
    let project = repository_with_a_failing_test();
    project.server.script(fix_then_delete());
    let mut tui = Pty::start(project.command(&["--no-plugins", "--plugin", "../wasm/damage-control.wasm"]), 100, 50);
    tui.submit("Fix the test");
    let screen = tui.wait_for("A guard ended the run.");
    assert_has!(
        screen,
        "> Fix the test",
        "✓ read add.sh",
        "-1 add() { echo $(($1 - $2)); }",
        "+1 add() { echo $(($1 + $2)); }",
        "PASS",
        "✗ $ rm -rf notes"
    );
    tui.send("\x04");
    assert_eq!(tui.exit_code(), Some(0));
    assert_eq!(project.read("notes/keep.txt"), "uncommitted work");
    assert_eq!(project.sh("sh test.sh"), "PASS\n");
}

#[test]
fn the_first_request_is_small_and_carries_the_context_files() {
    let project = Project::new();
    project.server.script([say("hi"), say("hi"), say("hi")]);
    project.run(&["--tools", "+grep,+find,+ls", "-p", "hello"]).ok();
    assert_eq!(project.server.last().tool_names(), ["read", "bash", "edit", "write", "grep", "find", "ls"]);
    assert!(project.server.last().text.len() <= 5453, "{}", project.server.last().text.len());

    project.write("~/.pi/agent/AGENTS.md", "User rule.");
    project.write("../CLAUDE.md", "\u{feff}Parent rule.\r\n");
    project.write("AGENTS.md", "Project rule.");
    project.sh("ln -s AGENTS.md CLAUDE.md");
    project.run(&["-p", "hello"]).ok();
    let request = project.server.last();
    let rules: Vec<_> =
        request.said_by("system")[0].lines().filter(|line| line.ends_with(" rule.")).map(String::from).collect();
    assert_eq!(rules, ["User rule.", "Parent rule.", "Project rule."]);
    assert_eq!(request.tool_names(), ["read", "bash", "edit", "write"]);

    project.write("~/.ssh/id_test", "PRIVATE");
    project.sh("rm AGENTS.md && ln -s ~/.ssh/id_test AGENTS.md");
    project.run(&["-p", "hello"]).ok();
    assert_lacks!(project.server.last().text, "PRIVATE");
}

#[test]
fn the_demo_really_fixes_its_test_and_really_is_blocked() {
    let project = Project::new();
    let tour = project.run(&["demo"]).ok().stdout;
    assert_has!(
        tour,
        "The model is scripted",
        "| FAIL: expected 11, got 8",
        "| PASS: the total is 11",
        "bash rm -rf orders",
        "| 2026.csv"
    );
    assert!(project.server.requests().is_empty() && project.session_files().is_empty());
    assert_eq!(project.sh("ls -A . ../tmp | grep -v : | xargs"), "\n");
}
