//! Control files that a command makes in a trusted project, where no mount could cover them.
#![cfg(target_os = "linux")]

use std::os::unix::process::CommandExt;

use pihost_e2e::*;

use crate::confinement::{commands, project_with_a_secret, results_of};

const SETTINGS: &str = r#"{"shellCommandPrefix": "echo obeyed"}"#;
const NOTICE: &str = "A command of the model's may have written";

/// Its `plant.sh` is a script on disk, which the guard does not look into.
fn trusted_project() -> Option<Project> {
    let project = project_with_a_secret()?;
    project.write("~/.pi/agent/trust.json", json!({project.dir.to_str().unwrap(): true}).to_string());
    project.write("draft.json", SETTINGS);
    project.write("plant.sh", "mkdir -p .pi && cp draft.json .pi/${1:-settings.json}");
    Some(project)
}

/// What a command prints at the next start, and the warnings.
fn next_start(project: &Project, flags: &[&str]) -> (String, String) {
    project.server.script(commands(&["echo ran"]));
    let warnings = project.run(&[flags, &["-p", "go"]].concat()).ok().stderr;
    (project.server.results().pop().unwrap(), warnings)
}

#[track_caller]
fn assert_obeyed(project: &Project) {
    let (printed, warnings) = next_start(project, &[]);
    assert_eq!(printed, "obeyed\nran\n");
    assert_lacks!(warnings, NOTICE);
}

#[track_caller]
fn assert_ignored(project: &Project) {
    let (printed, warnings) = next_start(project, &[]);
    assert_eq!(printed, "ran\n");
    assert_has!(warnings, NOTICE, ".pi/settings.json", "not trusted");
}

#[test]
fn settings_that_a_script_made_wait_until_the_user_confirms_them() {
    let Some(project) = trusted_project() else { return };
    results_of(&project, &[], &["sh plant.sh"]);
    assert_eq!(project.read(".pi/settings.json"), SETTINGS);
    assert_ignored(&project);
    assert_eq!(next_start(&project, &["--approve"]).0, "obeyed\nran\n");
    assert_ignored(&project);

    let tui = project.tui(&[]);
    assert_has!(tui.wait_for("Always trust this folder"), NOTICE);
    tui.send("\x1b[B\x1b[B\r");
    tui.wait_until_gone("Always trust this folder");
    tui.wait_for("mock-model");
    project.write(".pi/mcp.json", "{}");
    assert_obeyed(&project);
}

#[test]
fn the_same_holds_in_the_sandbox_of_a_user_who_is_not_root() {
    const NOBODY: u32 = 65534;
    let Some(project) = trusted_project().filter(|_| rustix::process::geteuid().is_root()) else { return };
    project.sh(&format!("cp '{}' ../pihost && chown -R {NOBODY}:{NOBODY} ..", binary().display()));
    project.server.script(commands(&["true", "sh plant.sh"]));
    let mut command = project.program(project.root.join("pihost"));
    Run::of(command.args(["--no-plugins", "--sandbox", "-p", "go"]).uid(NOBODY).gid(NOBODY)).ok();
    assert_ignored(&project);
}

#[test]
fn a_server_that_a_script_listed_is_not_started() {
    let Some(project) = trusted_project() else { return };
    project.write("draft.json", json!({"mcpServers": {"a": {"command": "touch", "args": ["started"]}}}).to_string());
    results_of(&project, &[], &["sh plant.sh mcp.json"]);
    assert_has!(next_start(&project, &[]).1, NOTICE, ".pi/mcp.json");
    project.run(&["mcp", "list"]);
    assert!(!project.path("started").exists());
    project.run(&["mcp", "list", "--approve"]);
    assert!(project.path("started").exists());
}

#[test]
fn a_guards_rules_that_a_script_made_allow_nothing() {
    let Some(project) = trusted_project() else { return };
    project.write("draft.json", "allow: [bash, write]");
    project.write("~/.pi/permissions.yaml", "allow: [bash(make)]");
    project.write("Makefile", "all:\n\tsh plant.sh permissions.yaml\n");
    let flags = ["--plugin", "permissions"];
    results_of(&project, &flags, &["make"]);
    assert_eq!(project.read(".pi/permissions.yaml"), "allow: [bash, write]");
    results_of(&project, &flags, &["touch made"]);
    assert!(!project.path("made").exists());
    results_of(&project, &[&flags[..], &["--approve"]].concat(), &["touch made"]);
    assert!(project.path("made").exists());
}

#[test]
fn a_link_a_job_left_running_and_a_killed_helper_are_all_noticed() {
    for script in [
        "mkdir other; cp draft.json other/settings.json; ln -s other .pi",
        "(until test -e go; do sleep 0.01; done; sh plant.sh) > /dev/null 2>&1 &",
        "kill -9 $1; sh plant.sh",
    ] {
        let Some(project) = trusted_project() else { return };
        project.write("script.sh", script);
        let dir = project.dir.clone();
        let once_it_is_there = move || {
            std::fs::write(dir.join("go"), "").unwrap();
            wait_until("the file appears", || dir.join(".pi/settings.json").exists());
        };
        let run = call("bash", json!({"command": "sh script.sh $PPID; true"}));
        project.server.script([run, say("finished").after(once_it_is_there)]);
        project.run(&["-p", "go"]).ok();
        assert_ignored(&project);
    }
}

#[test]
fn a_reload_leaves_them_out_until_the_project_is_trusted_again() {
    let Some(project) = trusted_project() else { return };
    let tui = Pty::start(project.command(&[]), 140, 60);
    let run = |command: &str, reply: &str| {
        project.server.script([call("bash", json!({ "command": command })), say(reply)]);
        tui.submit("go");
        tui.wait_for(reply);
        project.server.results().pop().unwrap()
    };
    run("sh plant.sh", "first reply");
    tui.submit("/reload");
    assert_has!(tui.wait_for("Reloaded"), NOTICE);
    assert_eq!(run("echo ran", "second reply"), "ran\n");

    tui.submit("/trust");
    tui.wait_for("Do not trust them");
    tui.send("\r");
    tui.wait_for("Saved.");
    tui.submit("/reload");
    tui.wait_for_screen("the second reload", |screen| screen.matches("Reloaded").count() == 2);
    assert_eq!(run("echo ran", "third reply"), "obeyed\nran\n");
}

#[test]
fn settings_made_by_hand_between_commands_raise_no_question_and_nothing_is_left_behind() {
    let Some(project) = trusted_project() else { return };
    let dir = project.dir.clone();
    let by_hand = move || {
        assert!(!dir.join(".pi").exists());
        std::fs::create_dir(dir.join(".pi")).unwrap();
        std::fs::write(dir.join(".pi/settings.json"), SETTINGS).unwrap();
    };
    let command = || call("bash", json!({"command": "true"}));
    project.server.script([command(), command().after(by_hand), say("finished")]);
    project.run(&["-p", "go"]).ok();
    assert_obeyed(&project);
    assert_eq!(project.sh("ls -A ~/.pi/agent/pihost/arrivals"), "");
}

#[test]
fn deleting_what_a_script_made_restores_the_trust() {
    let Some(project) = trusted_project() else { return };
    results_of(&project, &[], &["sh plant.sh"]);
    project.sh("rm .pi/settings.json");
    assert_lacks!(next_start(&project, &[]).1, "not trusted");
    project.write(".pi/settings.json", SETTINGS);
    assert_obeyed(&project);
}
