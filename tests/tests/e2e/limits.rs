//! An unruly plugin is stopped or contained, and named, and the session goes on.

use std::process::Stdio;

use pihost_e2e::*;

use crate::guests::Hosted;

const UNRULY: &str = "tests/plugins/unruly";

fn unruly_in(place: &str, misdeed: &str) -> Hosted {
    Hosted::plugin(UNRULY).flags(&["--misbehave-in", place, "--misdeed", misdeed])
}

fn misbehave(misdeed: &str) -> Reply {
    call("misbehave", json!({"misdeed": misdeed}))
}

#[track_caller]
fn assert_next_prompt_succeeds(project: &Project, tui: &Pty) {
    project.server.script([say("Still working.")]);
    tui.submit("Are you there?");
    tui.wait_for("Still working.");
}

#[test]
fn a_tool_that_breaks_a_limit_is_stopped_and_the_run_goes_on() {
    for (misdeed, cause) in [
        ("loop", "more than 5 s"),
        ("recurse", "stack overflowed"),
        ("allocate", "512 MiB"),
        ("panic", "the unruly plugin gave up"),
        ("flood-handles", "4096 handles"),
        ("flood-events", "flooded pihost with events"),
        ("flood-notices", "flooded pihost with notices"),
        ("flood-dialogs", "flooded pihost with dialogs"),
        ("huge-value", "stopped"),
    ] {
        let project = Hosted::plugin(UNRULY);
        project.server.script([
            misbehave(misdeed),
            say("Noted."),
            call("bash", json!({"command": "echo fine"})),
            say("Next."),
        ]);
        let run = project.prompts(&["go", "again"]).ok();
        assert_has!(run.stderr, "The plugin unruly was stopped", cause, "/plugins restart unruly");
        assert_has!(project.server.results()[0], "unruly was stopped", cause);
        assert_eq!((project.server.results()[1].as_str(), run.stdout.as_str()), ("fine\n", "Next.\n"));
        assert!(!project.server.last().tool_names().contains(&"misbehave"));
    }
}

#[test]
fn a_panic_shows_its_place_and_a_restart_brings_the_plugin_back() {
    let project = Hosted::plugin(UNRULY);
    let tui = project.tui();
    tui.submit("/misbehave panic");
    assert_has!(tui.wait_for("The plugin unruly was stopped"), "unruly/src/lib.rs:", "the unruly plugin gave up");
    tui.submit("/plugins restart unruly");
    tui.wait_for("Reloaded unruly");
    tui.submit("/misbehave foreign-handles");
    tui.wait_for("misbehaved");
}

#[test]
fn a_flood_of_log_lines_leaves_a_small_log() {
    let project = Hosted::plugin(UNRULY);
    assert_has!(project.tool("misbehave", json!({"misdeed": "flood-log"})), "unruly was stopped");
    let bytes: u64 = project.sh("cat ~/.pi/agent/pihost/logs/* | wc -c").trim().parse().unwrap();
    assert!(bytes < 3 << 20, "{bytes}");
}

#[test]
fn a_flood_of_events_stops_its_sender_and_not_its_reader() {
    let project =
        Hosted::probe(json!({"channels": ["flood"]}), json!([["channels.subscribe", "flood"]])).and_plugin(UNRULY);
    project.server.script([misbehave("flood-events"), say("Noted.")]);
    assert_eq!(project.steps_after(&["go"], json!([["journal", 1]]))[0][0], json!(["unruly", 0]));
}

#[test]
fn a_view_past_its_limits_is_refused_and_the_plugin_lives() {
    let project = Hosted::plugin(UNRULY);
    let refusals = [
        ("many-nodes", "2000 nodes"),
        ("deep-view", "32 levels"),
        ("long-view", "256 KiB"),
        ("broken-view", "fewer children"),
    ];
    project.server.script(refusals.iter().map(|(misdeed, _)| misbehave(misdeed)).chain([say("Noted.")]));
    assert_lacks!(project.prompts(&["go"]).ok().stderr, "stopped");
    assert_eq!(project.server.results().len(), refusals.len());
    project.server.results().iter().zip(refusals).for_each(|(result, (_, limit))| assert_has!(result, limit));
}

#[test]
fn a_guard_that_cannot_answer_blocks_that_call_and_the_next() {
    for misdeed in ["loop", "panic", "allocate", "never-answer", "error"] {
        let project = unruly_in("guard", misdeed);
        let touch = || call("bash", json!({"command": "touch marker"}));
        project.server.script([touch(), touch(), say("Blocked twice.")]);
        assert_eq!(project.prompts(&["go"]).ok().stdout, "Blocked twice.\n");
        assert_eq!(project.server.results().len(), 2);
        project.server.results().iter().for_each(|result| assert_has!(result, "the guard unruly could not judge it"));
        assert!(!project.path("marker").exists(), "{misdeed}");
    }
}

#[test]
fn any_other_hook_that_cannot_answer_is_skipped_and_named() {
    for (misdeed, notice) in [
        ("never-answer", "unruly was stopped: it left a hook unanswered"),
        ("error", "unruly: the unruly plugin refuses"),
    ] {
        let project = unruly_in("input", misdeed);
        project.server.script([say("Heard.")]);
        assert_has!(project.prompts(&["hello"]).ok().stderr, notice);
        assert_eq!(project.server.last().said_by("user"), ["hello"]);
    }
}

#[test]
fn a_plugin_that_cannot_start_is_named_and_no_prompt_runs() {
    for (misdeed, cause) in [
        ("error", "the unruly plugin refuses"),
        ("panic", "gave up"),
        ("loop", "more than 10 s"),
        ("flood-handles", "4096"),
    ] {
        let project = unruly_in("init", misdeed);
        assert_has!(project.prompts(&["hello"]).failure(), "unruly did not start", cause);
        assert!(project.server.requests().is_empty());
    }
}

#[test]
fn no_plugin_can_keep_pihost_from_ending() {
    for misdeed in ["never-answer", "loop"] {
        let project = unruly_in("session-end", misdeed);
        project.server.script([say("Bye.")]);
        assert_eq!(project.prompts(&["hello"]).ok().stdout, "Bye.\n");
    }
}

#[test]
fn a_signal_ends_pihost_while_a_plugin_loops() {
    let project = Hosted::plugin(UNRULY);
    project.server.script([misbehave("loop"), say("Too late.")]);
    let notices = std::fs::File::create(project.path("stderr")).unwrap();
    let mut child = project.command(&["-p", "go"]).stdout(Stdio::null()).stderr(notices).spawn().unwrap();
    wait_until("the plugin loops", || project.read("stderr").contains("looping"));
    project.sh(&format!("kill -TERM {}", child.id()));
    assert!(!child.wait().unwrap().success());
    assert_eq!(project.server.requests().len(), 1);
}

#[test]
fn keys_and_abort_work_while_a_tool_or_guard_loops_or_never_answers() {
    let cases = [
        (Hosted::plugin(UNRULY), misbehave("loop"), "looping"),
        (Hosted::plugin(UNRULY), misbehave("never-answer"), "not answering"),
        (unruly_in("guard", "loop"), call("bash", json!({"command": "touch marker"})), "looping"),
    ];
    for (project, reply, notice) in cases {
        project.server.script([reply]);
        let tui = project.tui();
        tui.submit("go");
        tui.wait_for(notice);
        tui.send("typed meanwhile");
        assert_lacks!(tui.wait_for("typed meanwhile"), "was stopped");
        tui.escape();
        assert_lacks!(tui.wait_until_gone("Working"), "was stopped");
        assert_eq!(project.server.requests().len(), 1);
        assert_next_prompt_succeeds(&project, &tui);
        assert!(!project.path("marker").exists());
    }
}

#[test]
fn floods_leave_the_screen_usable_and_clean() {
    for (misdeed, leftover) in
        [("flood-views", "one more view"), ("flood-dialogs", "Again?"), ("flood-notices", "notice 5000")]
    {
        let project = Hosted::plugin(UNRULY);
        let tui = project.tui();
        tui.submit(&format!("/misbehave {misdeed}"));
        tui.wait_for("The plugin unruly was stopped");
        tui.wait_until_gone(leftover);
        assert_next_prompt_succeeds(&project, &tui);
    }
}

#[test]
fn a_tall_view_cannot_push_the_editor_or_the_transcript_off_the_screen() {
    let project = Hosted::plugin(UNRULY);
    let tui = project.tui();
    tui.submit("/misbehave tall-view");
    tui.wait_for("row 1");
    tui.send("typed below. ");
    tui.wait_for("typed below.");
    assert_next_prompt_succeeds(&project, &tui);
}

#[test]
fn terminal_escapes_never_reach_the_terminal() {
    let project = Hosted::plugin(UNRULY);
    project.server.script([misbehave("escapes"), say("Shown."), misbehave("escapes"), say("Printed.")]);
    let tui = project.tui();
    tui.submit("go");
    assert_has!(tui.wait_for("Shown."), "before", "after");
    tui.submit("/plugins log unruly");
    tui.wait_for("error: before");
    let printed = project.prompts(&["go"]).ok().stderr;
    assert_has!(printed, "unruly: before");
    for output in [tui.raw(), printed] {
        assert_lacks!(output, "\x1b]0;forged", "\x1b]52;", "before\x1b]", "\u{9d}", "\u{9b}", "\x08after");
    }
}
