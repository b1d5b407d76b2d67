//! The plugins in `examples/`, and the Rust template under cargo-component.

use std::process::Command;

use pihost_e2e::*;

use crate::guests::{Hosted, answer, ready};

fn example(name: &str) -> Hosted {
    Hosted::plugin(&format!("examples/{name}"))
}

#[test]
fn ask_before_push_pushes_only_after_a_yes() {
    let project = example("ask-before-push");
    project.sh("git init -q --bare ../remote; git init -q -b main; git commit -qm start --allow-empty");
    let push = json!({"command": "cd . && env git push -q ../remote main"});
    assert_eq!(project.tool("bash", json!({"command": "echo git push"})), "git push\n");
    assert_has!(project.tool("bash", push.clone()), "publishes commits");
    assert_eq!(project.sh("git ls-remote ../remote"), "");

    project.server.script([call("bash", push), say("Pushed.")]);
    let tui = project.tui();
    tui.submit("Push it");
    tui.wait_for("publishes commits");
    answer(&tui, "y");
    tui.wait_for("Pushed.");
    assert_has!(project.sh("git ls-remote ../remote"), "refs/heads/main");
}

#[test]
fn decisions_reach_the_system_prompt_survive_a_resume_and_can_be_withdrawn() {
    let project = example("decisions");
    assert_eq!(project.tool("decide", json!({"decision": "Use tabs."})), "Recorded.");
    project.server.script([say("One."), say("Two.")]);

    let tui = ready(project.command(&["--continue"]));
    tui.wait_for("1 decided");
    tui.submit("first");
    tui.wait_for("One.");
    assert!(project.server.last().said_by("system")[0].ends_with("Decided so far:\n- Use tabs."));
    tui.submit("/undecide");
    tui.wait_for("Withdraw which decision?");
    answer(&tui, "\r");
    tui.wait_until_gone("1 decided");
    tui.submit("second");
    tui.wait_for("Two.");
    assert_lacks!(project.server.last().said_by("system")[0], "Decided so far");
}

#[test]
fn change_meter_follows_the_diff_and_its_limit_file() {
    let project = example("change-meter");
    project.sh("git init -q; touch list; git add list; git commit -qm start");
    let tui = project.tui();
    tui.wait_for("0/400 lines");
    project.server.script([call("bash", json!({"command": "seq 7 > list"})), say("Done.")]);
    tui.submit("Fill the list");
    tui.wait_for("7/400 lines");

    project.write(".change-limit", "\u{feff}5\r\n");
    tui.wait_for("7/5 lines");
    tui.wait_for("7 lines are uncommitted");
    project.write(".change-limit", "lots");
    tui.wait_for(".change-limit must hold a number");
    project.sh("git commit -qam more");
    tui.wait_for("0/5 lines");
}

#[test]
fn read_many_goes_through_the_guards_and_draws_its_calls() {
    let project = example("read-many");
    project.write("a.txt", "one\ntwo\n");
    project.server.script([call("read_many", json!({"paths": ["a.txt", "absent"]})), say("Seen.")]);
    let tui = project.tui();
    tui.submit("Read them");
    tui.wait_for("Seen.");
    let result = project.server.results().remove(0);
    assert_has!(result, "==> a.txt <==\none\ntwo\n\n==> absent <==");

    assert_lacks!(tui.wait_for("Read 1 of 2 files"), "a.txt: 2 lines");
    tui.send("\x0f");
    assert_has!(tui.wait_for("absent: not read"), "a.txt: 2 lines");

    let guarded =
        project.and_probe("probe", json!({"restrict": true}), json!([["guard.on-tool-call", "read", "block"]]));
    assert_has!(guarded.tool("read_many", json!({"paths": ["a.txt"]})), "==> a.txt <==", "the probe objects");
}

#[test]
fn rank_gives_the_users_order_or_says_that_there_is_none() {
    let project = example("rank");
    let arguments = json!({"question": "What matters most?", "options": ["speed", "size", "cost"]});
    assert_eq!(project.tool("rank", arguments.clone()), "The user did not rank the options.");

    project.server.script([call("rank", arguments), say("Ranked.")]);
    let tui = project.tui();
    tui.submit("Ask me");
    tui.wait_for("Space: pick up");
    answer(&tui, " \x1b[B\x1b[B");
    tui.wait_for("3. speed");
    tui.send("\r");
    tui.wait_for("Ranked.");
    tui.wait_until_gone("Space: put down");
    assert_eq!(project.server.results(), ["1. size\n2. cost\n3. speed"]);
}

#[test]
fn second_opinion_reviews_the_last_exchange_and_joins_the_conversation() {
    let project = example("second-opinion");
    project.server.script([say("It is 5."), say("The sum is wrong."), say("Sorry, 4.")]);
    let tui = project.tui();
    tui.submit("/second-opinion");
    tui.wait_for("There is no reply to review.");
    tui.submit("What is 2 + 2?");
    tui.wait_for("It is 5.");
    tui.wait_until_gone("Working");
    tui.submit("/second-opinion");
    assert_has!(tui.wait_for("Second opinion"), "A reviewer says: The sum is wrong.");
    assert_eq!(project.server.last().said_by("user"), ["Question:\nWhat is 2 + 2?\n\nAnswer:\nIt is 5."]);
    tui.submit("Well?");
    tui.wait_for("Sorry, 4.");
    assert_has!(project.server.last().text, "A reviewer says: The sum is wrong.");
}

/// Stand-ins for `docker exec -- NAME WORDS...` and `ssh -o OPTION -- HOST SCRIPT`, whose far end is a folder.
fn with_backends(flags: &[&str]) -> (Hosted, Command) {
    let project = example("bash-via");
    project.write("../bin/docker", "#!/bin/sh\ncd \"$HOME/$3\" && shift 3 && exec \"$@\"\n");
    project.write("../bin/ssh", "#!/bin/sh\ncd \"$HOME/$4\" && exec sh -c \"$5\"\n");
    project.sh("chmod +x ../bin/*; mkdir ~/box");
    let mut command = project.command(flags);
    command.env("PATH", format!("{}:{}", project.root.join("bin").display(), std::env::var("PATH").unwrap()));
    (project, command)
}

#[test]
fn bash_via_runs_commands_at_the_far_end_and_guards_still_judge_them() {
    for flag in ["--bash-container", "--bash-host"] {
        let (project, mut command) = with_backends(&[flag, "box", "--plugin", "damage-control-continue", "-p", "go"]);
        let bash = |command: &str| call("bash", json!({"command": command}));
        project.server.script([
            bash(r#"echo "it's in $(basename "$PWD")" | tee made"#),
            bash("echo oops >&2; exit 3"),
            bash("seq 100000"),
            call("bash", json!({"command": "sleep 600", "timeout": 0.2})),
            bash("rm -rf ~/box"),
            say("Done."),
        ]);
        Run::of(&mut command).ok();
        let results = project.server.results();
        assert_eq!(results[..2], ["it's in box\n", "oops\n\nExit code 3"]);
        assert!(results[2].starts_with("[537695 earlier bytes left out]\n") && results[2].ends_with("\n100000\n"));
        assert_has!(results[3], "Timed out");
        assert_eq!(project.read("~/box/made"), "it's in box\n");
    }
    assert_has!(example("bash-via").prompts(&["go"]).failure(), "--bash-container or --bash-host");
}

#[test]
fn bash_via_streams_output_and_an_abort_kills_the_program() {
    let (project, command) = with_backends(&["--bash-host", "box"]);
    project.server.script([call("bash", json!({"command": "echo $$ > pid; echo step $((40 + 2)); sleep 600"}))]);
    let tui = ready(command);
    tui.submit("go");
    tui.wait_for("step 42");
    let pid = project.read("~/box/pid");
    assert!(is_alive(&pid));
    tui.escape();
    wait_until("the program has ended", || !is_alive(&pid));
}

#[test]
fn cargo_component_builds_the_template_into_a_whole_plugin() {
    let script = repository().join("sdk-guest/rust/build.sh");
    let finding = Command::new("sh").arg(script).arg("--toolchain").env("PIHOST_TOOLS", lasting("tools")).output();
    let toolchain = String::from_utf8(finding.unwrap().stdout).unwrap();
    let path = format!("{}:{}", toolchain.trim(), std::env::var("PATH").unwrap());
    let output = |program, arguments: &[&str]| Run::of(Command::new(program).args(arguments).env("PATH", &path));
    let sysroot = output("rustc", &["--print", "sysroot"]).ok().stdout;
    // cargo-component would try to install that target, though it builds for another.
    let has_target = std::path::Path::new(sysroot.trim()).join("lib/rustlib/wasm32-wasip1").exists();
    let is_ready = has_target && output("cargo", &["component", "--version"]).code == Some(0);
    let Some(()) = or_skip(is_ready.then_some(()), "cargo-component and the wasm32-wasip1 target") else { return };

    let (project, target) = (Project::new(), lasting("cargo-component"));
    project.run(&["plugin", "new", "greeter", "--lang", "rust"]).ok();
    let mut build = Command::new("cargo");
    build.args(["component", "build", "--release", "--target", "wasm32-unknown-unknown"]).env("PATH", &path);
    let built = build.current_dir(project.path("greeter")).env("CARGO_TARGET_DIR", &target).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let plugin = target.join("wasm32-unknown-unknown/release/greeter.wasm");
    let flags = ["--plugin", plugin.to_str().unwrap(), "--grant", "greeter"];
    assert_eq!(project.tool_with(&flags, "hello", json!({"name": "Ada"})), "Hello, Ada!");
}
