//! Questions from guards and plugins, and the room that plugins' views get.

use super::*;
use crate::guests::{Hosted, answer};

const ASKING_RULE: &str = "bashToolPatterns:\n  - { pattern: '^touch', reason: It makes a file, ask: true }\n";

#[test]
fn a_guards_question_shows_the_real_command_and_obeys_the_answer() {
    let project = Project::new();
    project.write("~/.pi/damage-control-rules.yaml", ASKING_RULE);
    let tui = project.tui(&[]);
    for (file, keys, runs) in
        [("one", "y", true), ("two", "n", false), ("three", "\r", false), ("four", "\x1b[A\r", true)]
    {
        project.server.script([
            call("bash", json!({"command": format!("touch {file} #\r\x1b[2Kls")})),
            say(&format!("after {file}")),
        ]);
        tui.submit("go");
        assert_has!(tui.wait_for("y allows"), "It makes a file", format!("$ touch {file} #\\r\\u{{1b}}[2Kls"));
        answer(&tui, keys);
        tui.wait_for(&format!("after {file}"));
        assert_eq!(project.path(file).exists(), runs);
    }
}

#[test]
fn escape_at_a_question_aborts_the_whole_reply() {
    let project = Project::new();
    project.write("~/.pi/damage-control-rules.yaml", ASKING_RULE);
    project
        .server
        .script([calls([("bash", json!({"command": "touch one"})), ("write", json!({"path": "two", "content": ""}))])]);
    let tui = project.tui(&["go"]);
    tui.wait_for("y allows");
    answer(&tui, ESCAPE);
    tui.wait_for("Aborted.");
    assert!(!project.path("one").exists() && !project.path("two").exists());
    assert_eq!(project.entries().iter().filter(|entry| entry["message"]["role"] == "toolResult").count(), 2);
    assert_eq!(project.server.requests().len(), 1);
}

#[test]
fn keys_typed_as_a_question_comes_go_to_the_editor() {
    // A busy machine can put a pause in our typing, after which a key does answer. So one clean attempt is enough.
    let attempt = |_| {
        let project = Project::new();
        project.write("~/.pi/damage-control-rules.yaml", ASKING_RULE);
        project.server.script([call("bash", json!({"command": "touch one"})), say("Answered.")]);
        let tui = project.tui(&[]);
        tui.submit("go");
        wait_until("the call is made", || {
            tui.send("y");
            tui.screen().contains("touch one")
        });
        for key in ["y"; 20].into_iter().chain(["es"]) {
            tui.send(key);
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        tui.wait_for_screen("the question", |screen| {
            screen.contains("It makes a file") || screen.contains("Answered.")
        });
        answer(&tui, "n");
        let screen = tui.wait_for_answer("Answered.");
        !project.path("one").exists() && draft(&screen).replace('\n', "").ends_with("yyes")
    };
    assert!((0..8).any(attempt));
}

#[test]
fn a_long_command_can_be_read_to_its_end_before_it_is_allowed() {
    in_each_mode(|project| {
        project.write("~/.pi/damage-control-rules.yaml", ASKING_RULE);
        let middle: String = (1..=60).map(|number| format!("echo step-{number}.\n")).collect();
        project.server.script([call("bash", json!({"command": format!("touch one\n{middle}")}))]);
        let tui = project.tui(&["go"]);
        let mut seen = tui.wait_for("y allows");
        let texts = || (1..=60).map(|number| format!("step-{number}.")).chain(["It makes a file".into()]);
        while let Some(missing) = texts().find(|text| !seen.contains(text)) {
            tui.send(PAGE_DOWN);
            seen += &tui.wait_for(&missing);
        }
    });
}

#[test]
fn dialogs_wait_their_turn_and_name_who_asks() {
    let asks = |title: &str| json!([["ui.input", title], ["ui.notify", format!("{title} is settled")]]);
    let hosted =
        Hosted::empty().and_probe("ann", json!({}), asks("Colour?")).and_probe("bob", json!({}), asks("Size?"));
    let tui = Pty::start(hosted.command(&[]), 80, 24);
    let mut turns = [("Colour?", "ann"), ("Size?", "bob")];
    if tui.wait_for(" asks").contains("Size?") {
        turns.reverse();
    }
    assert_lacks!(tui.screen(), turns[1].0);
    for (title, asker) in turns {
        assert_has!(tui.wait_for(&format!("{asker} asks")), title);
        answer(&tui, "some\r");
        tui.wait_for(&format!("{title} is settled"));
    }
}

#[test]
fn widgets_share_a_third_of_the_height_and_the_editor_stays_usable() {
    let [plain, crowded] = [json!([]), json!([["ui.show-everything"]])].map(|setup| {
        ["ann", "bob"].iter().fold(Hosted::empty(), |hosted, name| hosted.and_probe(name, json!({}), setup.clone()))
    });
    for height in [48, 24, 12, 9] {
        let [without, with] = [&plain, &crowded].map(|hosted| {
            hosted.server.script([say(&(1..=60).map(|number| format!("row {number}.\n")).collect::<String>())]);
            let tui = Pty::start(hosted.command(&["go"]), 60, height);
            tui.wait_for("row 60.");
            tui.send("typed");
            tui.wait_for(" typed\n").matches("row ").count()
        });
        assert!((2..=usize::from(height / 3)).contains(&(without - with)), "{without} rows became {with} of {height}");
    }
}
