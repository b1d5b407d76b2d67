//! Reading the conversation: how it is drawn, folded, scrolled, searched and copied.

use super::*;

const CTRL_HOME: &str = "\x1b[1;5H";
const CTRL_END: &str = "\x1b[1;5F";
const CTRL_UP: &str = "\x1b[1;5A";
const CTRL_SHIFT_F: &str = "\x1b[102;6u";
const WHEEL_UP: &str = "\x1b[<64;10;5M";

/// A resumed session of one prompt and 500 rows.
fn long_session(project: &Project) -> Pty {
    project.server.script([say(&(1..=500).map(|number| format!("row {number}. 日本語\n")).collect::<String>())]);
    project.run(&["-p", "the prompt"]).ok();
    let tui = project.tui(&["-c"]);
    tui.wait_for("row 500.");
    tui
}

#[test]
fn code_is_highlighted_while_it_streams() {
    let project = Project::new();
    let mut feed = Feed::serve(&project);
    let tui = project.tui(&["go"]);
    feed.say("Some **bold** and *slanted* words.\n\n```python\ndef total():\n    return \"text\"  # remark\n");
    wait_until("the code has its colours", || {
        let [keyword, string, comment] = ["return", "text", "remark"].map(|word| tui.cell(word).fgcolor());
        keyword != string && string != comment && comment != keyword
    });
    assert!(tui.cell("bold").bold() && tui.cell("slanted").italic() && !tui.cell("words").bold());
    assert_lacks!(tui.screen(), "**");
}

#[test]
fn a_table_too_wide_for_the_window_loses_no_word() {
    let project = Project::new();
    project
        .server
        .script([say("| Name | Meaning |\n|---|---|\n| alpha | one two three four five six seven eight |\n\nEnd.")]);
    let tui = Pty::start(project.command(&["go"]), 30, 24);
    let screen = tui.wait_for_answer("End.");
    "alpha one two three four five six seven eight".split(' ').for_each(|word| assert_has!(screen, word));
}

#[test]
fn a_link_can_be_clicked_or_else_shows_its_address() {
    for hyperlinks in ["1", "0"] {
        let project = Project::new();
        project.server.script([say("See [the guide](https://example.com/guide).")]);
        let mut command = project.command(&["go"]);
        command.env("PI_HYPERLINKS", hyperlinks);
        let tui = Pty::start(command, 80, 24);
        let screen = tui.wait_for_answer("the guide");
        assert_eq!(tui.raw().contains("\x1b]8;"), hyperlinks == "1");
        assert_has!(if hyperlinks == "1" { tui.raw() } else { screen }, "https://example.com/guide");
    }
}

#[test]
fn ctrl_o_unfolds_tool_output_and_ctrl_t_folds_thinking() {
    let project = Project::new();
    project.write("f", "inside the file");
    project.server.script([
        calls([("read", json!({"path": "f"})), ("bash", json!({"command": "seq -f 'out %g.' 9"}))]),
        Reply::chat(&[json!({"reasoning_content": "A private thought"}), json!({"content": "The answer"})], "stop"),
    ]);
    let tui = Pty::start(project.command(&["go"]), 80, 40);
    let screen = tui.wait_for_answer("The answer");
    assert_has!(screen, "out 5.", "out 9.", "A private thought");
    assert_lacks!(screen, "out 4.", "inside the file");
    tui.send(&ctrl('o'));
    assert_has!(tui.wait_for("out 1."), "inside the file");
    tui.send(&format!("{}{}", ctrl('o'), ctrl('t')));
    assert_lacks!(tui.wait_until_gone("A private thought"), "out 1.");
    tui.send(&ctrl('t'));
    tui.wait_for("A private thought");
}

#[test]
fn a_diff_colours_its_lines_and_marks_the_words_that_changed() {
    let project = Project::new();
    project.write("f", "same\nbefore olden after\n");
    let edit = json!({"path": "f", "edits": [{"oldText": "olden", "newText": "newer"}]});
    project.server.script([call("edit", edit), say("Edited.")]);
    let tui = project.tui(&["go"]);
    tui.wait_for_answer("Edited.");
    let [same, removed, added] = ["same", "before olden", "before newer"].map(|text| tui.cell(text).fgcolor());
    assert!(same != removed && removed != added && added != same);
    let look = |text| Some(tui.cell(text)).map(|cell| (cell.bgcolor(), cell.inverse(), cell.bold(), cell.underline()));
    assert_ne!(look("newer"), look("before newer"));
}

#[test]
fn a_retry_counts_down_and_escape_gives_it_up() {
    let project = Project::new();
    project.settings(json!({"retry": {"baseDelayMs": 50_000}}));
    project.server.script([Reply::raw(503, r#"{"error": {"message": "The hamsters are tired"}}"#)]);
    let tui = project.tui(&["go"]);
    assert_has!(tui.wait_for("Retry"), "The hamsters are tired");
    tui.escape();
    tui.wait_until_gone("Retry");
    project.server.script([Reply::raw(401, r#"{"error": {"message": "That key is wrong"}}"#)]);
    tui.submit("again");
    tui.wait_for_answer("That key is wrong");
    assert_eq!(project.server.requests().len(), 2);
}

#[test]
fn keys_and_the_wheel_scroll() {
    let project = Project::new();
    let tui = long_session(&project);
    tui.send(PAGE_UP);
    assert_has!(tui.wait_until_gone("row 500."), "row 470.");
    tui.send(PAGE_DOWN);
    tui.wait_for("row 500.");
    tui.send(&WHEEL_UP.repeat(3));
    tui.wait_until_gone("row 500.");
    tui.send(CTRL_HOME);
    tui.wait_for("the prompt");
    tui.send(CTRL_END);
    tui.wait_for("row 500.");
    tui.send(CTRL_UP);
    tui.wait_for("the prompt");
    // Sending a message goes back to the end.
    tui.exchange(&project, "more", "The latest.");
}

#[test]
fn a_reader_who_has_scrolled_up_stays_put_while_text_arrives() {
    let project = Project::new();
    let mut feed = Feed::serve(&project);
    let tui = project.tui(&["go"]);
    let rows = |numbers: std::ops::Range<u32>| numbers.map(|number| format!("row {number}.\n")).collect::<String>();
    feed.say(&rows(0..100));
    tui.wait_for("row 99.");
    tui.send(PAGE_UP);
    tui.wait_until_gone("row 99.");
    let before = tui.position("row 70.");
    feed.say(&rows(100..200));
    feed.finish();
    tui.wait_for_answer("row 70.");
    assert_eq!(tui.position("row 70."), before);
}

#[test]
fn search_goes_to_each_match_and_leaves_the_draft() {
    let project = Project::new();
    let tui = long_session(&project);
    tui.send(&format!("a draft{CTRL_SHIFT_F}ROW 123."));
    tui.wait_for("row 122.");
    assert_ne!(tui.cell("row 123.").bgcolor(), tui.cell("row 122.").bgcolor());
    tui.send(&format!("{}77.", "\x7f".repeat(8)));
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..5 {
        let unseen = |screen: &str| {
            [77, 177, 277, 377, 477]
                .into_iter()
                .find(|number| !seen.contains(number) && screen.contains(&format!("row {number}.")))
        };
        let screen = tui.wait_for_screen("another match", |screen| unseen(screen).is_some());
        seen.insert(unseen(&screen).unwrap());
        tui.send("\r");
    }
    tui.escape();
    tui.wait_for_draft("a draft");
    assert_eq!(project.server.requests().len(), 1);
}

#[test]
fn the_last_answer_and_a_selection_are_copied() {
    let project = Project::new();
    let tui = project.tui(&[]);
    let copies = |base64: &str| tui.raw().matches(&format!("\x1b]52;c;{base64}")).count();
    project.server.script([say("take **this** now")]);
    tui.submit("go");
    tui.wait_for_answer("take this now");
    // The Markdown, as the model wrote it.
    tui.submit("/copy");
    wait_until("it is copied", || copies("dGFrZSAqKnRoaXMqKiBub3c=") == 1);
    tui.send(&ctrl('x'));
    wait_until("it is copied again", || copies("dGFrZSAqKnRoaXMqKiBub3c=") == 2);

    let (row, column) = tui.position("this now");
    let (row, first, last) = (row + 1, column + 1, column + 4);
    tui.send(&format!("\x1b[<0;{first};{row}M\x1b[<32;{last};{row}M\x1b[<0;{last};{row}m"));
    wait_until("the word is copied", || copies("dGhpcw==") == 1);
}

#[test]
fn an_image_is_drawn_where_the_terminal_can_and_named_where_it_cannot() {
    in_each_mode(|project| {
        write_image(project, "dot.png");
        for protocol in ["kitty", "iterm2", "none"] {
            project.server.script([call("read", json!({"path": "dot.png"})), say("A dot.")]);
            let mut command = project.command(&["go"]);
            command.env("PI_IMAGE_PROTOCOL", protocol);
            let tui = Pty::start(command, 80, 50);
            assert_has!(tui.wait_for_answer("A dot."), "dot.png");
            let drawn = || ["\x1b_G", "\x1b]1337;File="].map(|start| tui.raw().contains(start));
            wait_until("it is drawn", || drawn() == [protocol == "kitty", protocol == "iterm2"]);
        }
    });
}

#[test]
fn one_very_long_line_of_output_is_folded_too() {
    let project = Project::new();
    project.server.script([call("bash", json!({"command": "printf %02000d 0"})), say("Done.")]);
    let screen = project.tui(&["go"]).wait_for_answer("Done.");
    assert!((1..=5).contains(&screen.lines().filter(|row| row.contains("00000")).count()), "{screen}");
    assert_has!(screen, "Ctrl+O");
}

#[test]
fn every_bare_address_is_a_link() {
    let project = Project::new();
    project.server.script([say("Try http://one.example/a, then https://two.example/b.")]);
    let mut command = project.command(&["go"]);
    command.env("PI_HYPERLINKS", "1");
    let tui = Pty::start(command, 80, 24);
    tui.wait_for_answer("two.example/b.");
    assert_has!(tui.raw(), "\x1b]8;;http://one.example/a\x1b", "\x1b]8;;https://two.example/b\x1b");
}

#[test]
fn search_finds_capitals_whose_small_form_depends_on_their_place() {
    let project = Project::new();
    let tui = project.tui(&[]);
    tui.exchange(&project, "go", "ΟΔΟΣ means street.");
    tui.send(&format!("{CTRL_SHIFT_F}ΟΔΟΣ"));
    assert_has!(tui.wait_for("Search: ΟΔΟΣ"), "1 of 1");
}

#[test]
fn a_carriage_return_redraws_a_line_of_output_but_hides_nothing_in_a_file() {
    let project = Project::new();
    project.server.script([
        call("write", json!({"path": "f", "content": "written\r-after\n\nCommand line\n"})),
        call("edit", json!({"path": "f", "edits": [{"oldText": "Command line", "newText": "Command"}]})),
        call("bash", json!({"command": r"printf '%d%%\r' 10 99; printf '\r\nend'"})),
        say("Done."),
    ]);
    let screen = Pty::start(project.command(&["go"]), 80, 40).wait_for_answer("Done.");
    assert_has!(screen, "   written-after\n\n   Command line\n", "   99%\n   end\n");
    assert_lacks!(screen, "10%");
}

#[test]
fn the_end_of_a_huge_block_is_shown_while_it_is_still_open() {
    in_each_mode(|project| {
        let mut feed = Feed::serve(project);
        let tui = project.tui(&["go"]);
        feed.say(&"http://a.example ".repeat(1200));
        for word in ["first ", "second ", "third "] {
            feed.say(word);
            tui.wait_for(word.trim());
        }
        feed.say("last");
        feed.finish();
        tui.wait_for_answer("last");
    });
}
