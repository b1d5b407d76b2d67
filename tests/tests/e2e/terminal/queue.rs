//! Messages sent during a run.

use super::*;

#[test]
fn escape_aborts_a_stream_and_gives_back_what_was_queued() {
    let project = Project::new();
    project.server.script([Reply::chat(&[json!({"content": "Partial words"})], "").hung(), say("Fresh reply")]);
    let tui = project.tui(&["first"]);
    assert_has!(tui.wait_for("Partial words"), "Working");
    tui.submit("second");
    tui.wait_for("Steering: second");
    tui.escape();
    assert_has!(tui.wait_for("Aborted."), "Partial words", "─\n second\n─");
    tui.send("\r");
    tui.wait_for("Fresh reply");
    assert_eq!((project.server.last().said_by("user").len(), project.server.last().said_by("assistant").len()), (2, 0));
}

#[test]
fn steering_comes_after_the_calls_and_a_follow_up_after_the_run() {
    let project = Project::new();
    project.server.script([
        call("bash", json!({"command": "echo live; until [ -e go ]; do sleep 0.02; done"})),
        say("a"),
        say("the end"),
    ]);
    let tui = project.tui(&["-ne", "first"]);
    tui.wait_for("   live\n");
    tui.send("later\x1b\r");
    tui.submit("now");
    assert_has!(tui.wait_for("Steering: now"), "Follow-up: later", "no guard");
    project.write("go", "");
    tui.wait_for("the end");
    let prompts: Vec<_> = project.server.requests().iter().map(|request| request.said_by("user").join(" ")).collect();
    assert_eq!(prompts, ["first", "first now", "first now later"]);
}

#[test]
fn a_queued_message_can_be_taken_back_and_changed() {
    let project = Project::new();
    project.server.script([call("bash", json!({"command": "until [ -e go ]; do sleep 0.02; done"})), say("Done.")]);
    let tui = project.tui(&["first"]);
    tui.wait_for("sleep 0.02");
    tui.submit("use red");
    tui.wait_for("Steering: use red");
    tui.send("\x1b[1;3A");
    assert_lacks!(tui.wait_for_draft("use red"), "Steering");
    tui.submit(&format!("{}blue", ctrl('w')));
    tui.wait_for("Steering: use blue");
    project.write("go", "");
    tui.wait_for_answer("Done.");
    assert_eq!(project.server.last().said_by("user"), ["first", "use blue"]);
}

#[test]
fn a_new_session_gives_back_what_was_queued_and_leaves_a_command_to_the_old_one() {
    let project = Project::new();
    project.server.script([Reply::chat(&[json!({"content": "Partial words"})], "").hung()]);
    let tui = project.tui(&["first"]);
    tui.wait_for("Partial words");
    tui.submit("!echo old$((6*7)); sleep 600");
    tui.wait_for("old42");
    tui.submit("second");
    tui.wait_for("Steering: second");
    tui.submit("/new");
    tui.wait_for("Started a new session.");
    assert_has!(project.read(&project.session_files()[0]), "old42");
    tui.exchange(&project, "", "Fresh reply");
    assert_eq!(project.server.last().said_by("user"), ["second"]);
}
