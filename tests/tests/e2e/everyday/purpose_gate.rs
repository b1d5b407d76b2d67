//! `purpose-gate`.

use super::*;

const QUESTION: &str = "What is this session for?";

#[test]
fn it_asks_at_the_start_and_tells_the_model() {
    let hosted = using(&["purpose-gate"]);
    hosted.write("AGENTS.md", "Use tabs.");
    hosted.server.script([say("first answer")]);
    let tui = terminal(&hosted, &[]);
    tui.wait_for(QUESTION);
    tui.submit("Fix the totals");
    tui.wait_for("PURPOSE: Fix the totals");
    tui.submit("go");
    tui.wait_for("first answer");
    assert_has!(system_prompt(&hosted.server.last()), "Use tabs.", "<purpose>\nThis session is for: Fix the totals\n");
}

#[test]
fn a_prompt_waits_for_the_purpose_and_is_not_lost() {
    let hosted = using(&["purpose-gate"]);
    hosted.server.script([say("first answer")]);
    let tui = terminal(&hosted, &[]);
    tui.wait_for(QUESTION);
    tui.escape();
    assert_has!(tui.wait_until_gone(QUESTION), "PURPOSE: none yet");
    tui.submit("count the files");
    tui.wait_for(QUESTION);
    assert!(hosted.server.requests().is_empty());
    tui.submit("Tidy up");
    tui.wait_for("first answer");
    assert_eq!(hosted.server.last().said_by("user"), ["count the files"]);
    assert_has!(system_prompt(&hosted.server.last()), "for: Tidy up");

    tui.submit("/new");
    assert_has!(tui.wait_for(QUESTION), "PURPOSE: none yet");
}

#[test]
fn with_no_terminal_and_no_purpose_it_fails_and_says_what_to_do() {
    let hosted = using(&["purpose-gate"]);
    for arguments in [&["go"][..], &["--purpose", " ", "go"]] {
        assert_has!(hosted.prompts(arguments).failure(), "no purpose yet", "--purpose TEXT");
    }
    assert!(hosted.server.requests().is_empty());
}

#[test]
fn the_purpose_survives_a_resume_and_can_be_changed() {
    let hosted = using(&["purpose-gate"]);
    let purpose = |arguments: &[&str]| {
        let prompt = system_prompt(&one_turn(&hosted, arguments).0);
        prompt.lines().filter_map(|line| line.strip_prefix("This session is for: ")).collect::<String>()
    };
    assert_eq!(purpose(&["--purpose", "First"]), "First");
    assert_eq!(purpose(&["--continue"]), "First");
    assert_eq!(purpose(&["--continue", "/purpose Cost is $1 & more"]), "Cost is $1 & more");
    assert_eq!(purpose(&["--continue", "--purpose", "Third"]), "Third");
    assert_lacks!(terminal(&hosted, &["--continue"]).wait_for("PURPOSE: Third"), QUESTION);
}
