//! `session-replay`.

use super::*;

const HOME: &str = "\x1b[H";
const END: &str = "\x1b[F";
const RIGHT: &str = "\x1b[C";

/// 64 messages: a prompt, a reply with 61 calls, of which the first fails, their results, and an answer.
fn after_a_run() -> Hosted {
    let hosted = using(&["session-replay"]);
    hosted.write("a.txt", "alpha");
    let read = |path| ("read", json!({"path": path}));
    hosted.server.script([calls([vec![read("absent")], vec![read("a.txt"); 60]].concat()), say("It says **alpha**.")]);
    hosted.prompts(&["What is in it?"]).ok();
    hosted
}

#[test]
fn the_timeline_scrolls_and_opens_messages() {
    let hosted = after_a_run();
    for (columns, rows) in [(100, 30), (40, 12)] {
        let tui = Pty::start(hosted.command(&["--continue"]), columns, rows);
        tui.submit("/replay");
        assert_has!(tui.wait_for("64 of 64"), "● Agent It says **a");
        tui.send(UP);
        tui.wait_for("63 of 64");
        tui.send(HOME);
        assert_has!(tui.wait_for("1 of 64"), "› You", "What is in it?", "● Agent read {\"path\"", "✗ read failed");
        tui.send(&format!("{DOWN}{DOWN}\r"));
        tui.wait_for("✗ read failed [");
        tui.send(RIGHT);
        assert_has!(tui.wait_for("4 of 64"), "✓ read [", "alpha");
        tui.escape();
        tui.wait_for("4 of 64  Enter opens");
        tui.escape();
        tui.wait_until_gone("4 of 64");
    }
    assert_eq!(hosted.server.requests().len(), 2);
}

#[test]
fn a_long_message_scrolls() {
    let hosted = using(&["session-replay"]);
    let long: String = (1..=300).map(|number| format!("word{number} ")).collect();
    hosted.server.script([say(&long), say(&"filler\n\n".repeat(20))]);
    hosted.prompts(&["first", "second"]).ok();
    let tui = Pty::start(hosted.command(&["--continue"]), 40, 12);
    tui.submit("/replay");
    tui.wait_for("4 of 4");
    tui.submit(&UP.repeat(2));
    assert_lacks!(tui.wait_for("Esc goes back"), "word300");
    tui.send(END);
    assert_lacks!(tui.wait_for("word300"), "word1 ");
}

#[test]
fn with_no_terminal_it_prints_the_end_of_the_timeline() {
    assert_has!(using(&["session-replay"]).prompts(&["/replay"]).ok().stderr, "nothing to replay");
    let said = after_a_run().prompts(&["--continue", "/replay"]).ok().stderr;
    assert_has!(said, "The last 30 of 64 messages", "✓ read  alpha", "● Agent It says **alpha**.");
}
