//! What is written to the terminal: how little, how wide, and nothing that another's text put there.

use super::*;
use crate::guests::Hosted;

const HOSTILE: &str = "a\x1b]52;c;eA==\x07\x1b]0;STOLEN\x07\x1b[3J\u{9b}1m\u{9d}0;x\u{9c}\x1bc\x0ez";

#[test]
fn a_long_stream_redraws_only_what_changed_and_leaves_each_line_once() {
    in_each_mode(|project| {
        let mut feed = Feed::serve(project);
        let mut tui = project.tui(&["go"]);
        feed.say("The opening.\n\n");
        tui.wait_for("The opening.");
        let start = tui.raw().len();
        feed.say("The next.\n\n");
        tui.wait_for("The next.");
        assert_lacks!(&tui.raw()[start..], "opening");

        let lines: Vec<_> = (1..=500).map(|number| format!("line {number}.")).collect();
        for ten in lines.chunks(10) {
            ten.iter().for_each(|line| feed.say(&format!("{line}\n")));
            tui.wait_for(&ten[9]);
        }
        feed.finish();
        tui.wait_for_answer("line 500.");
        assert_lacks!(&tui.raw()[start..], "\x1b[2J", "\x1b[3J", "\x1bc");

        tui.send(&ctrl('d'));
        assert_eq!(tui.exit_code(), Some(0));
        wait_until("the transcript is left", || tui.is_restored() && tui.history().contains("line 500."));
        let history = tui.history();
        assert_eq!(history.lines().map(str::trim).filter(|row| row.starts_with("line ")).collect::<Vec<_>>(), lines);
        assert_lacks!(history, "Working");
    });
}

#[test]
fn regular_mode_leaves_the_screen_and_the_mouse_to_the_terminal() {
    let project = Project::new();
    let mut feed = Feed::serve(&project);
    let mut shell = project.program("sh");
    shell.args(["-c", "echo earlier output; exec \"$0\" --tui-mode regular go"]).arg(binary());
    let tui = Pty::start(shell, 80, 24);
    feed.say(&(1..=100).map(|number| format!("Paragraph {number}.\n\n")).collect::<String>());
    tui.wait_for("Paragraph 100.");
    assert_has!(tui.history(), "earlier output\n", "Paragraph 1.\n");
    assert_lacks!(tui.raw(), "\x1b[?1049h", "\x1b[?1000h", "\x1b[?1002h", "\x1b[2J");
}

#[test]
fn wide_characters_at_the_edge_stay_inside_the_window_as_it_shrinks() {
    in_each_mode(|project| {
        let mut feed = Feed::serve(project);
        let tui = project.tui(&["go"]);
        tui.wait_for("Working");
        // A frame that was on its way during a resize may not fit, so what it left is scrolled away.
        let filler = "filler\n\n".repeat(20);
        for (columns, rows) in [(80, 24), (10, 24), (11, 24), (40, 12)] {
            tui.resize(columns, rows);
            tui.wait_for(&format!("\n{}\n", "─".repeat(columns.into())));
            feed.say(&filler);
            for (offset, kind) in (0..4).flat_map(|offset| (0..4).map(move |kind| (offset, kind))) {
                let (wide, end) = (["語", "🇯🇵", "\t", "e\u{301}"][kind], format!("#{columns}.{offset}{kind}"));
                feed.say(&format!("{}{}!\n{end}\n\n", "x".repeat(usize::from(columns) - 3 - offset), wide.repeat(3)));
                let screen = tui.wait_for(&end);
                assert!(!tui.has_overflowed(), "{screen}");
            }
        }
        for (columns, rows) in [(2, 2), (3, 3), (2, 50), (200, 2), (60, 20)] {
            tui.resize(columns, rows);
            feed.say("語語語 | more\n\n");
        }
        tui.wait_for(&format!("\n{}\n", "─".repeat(60)));
        feed.say(&format!("{filler}The end."));
        feed.finish();
        tui.wait_for_answer("The end.");
    });
}

/// The emulator draws each part of a joined emoji where a terminal draws one picture, so this reads the bytes.
#[test]
fn a_joined_emoji_at_the_edge_is_not_split() {
    const FAMILY: &str = "👨\u{200d}👩\u{200d}👧";
    in_each_mode(|project| {
        let rows: String = (4..10).map(|before| format!("{}{}\n", "x".repeat(before), FAMILY.repeat(2))).collect();
        project.server.script([say(&format!("{rows}\nEnd."))]);
        let tui = Pty::start(project.command(&["go"]), 10, 40);
        wait_until("all are drawn", || tui.raw().matches(FAMILY).count() >= 12 && tui.raw().contains("End."));
        assert_lacks!(tui.raw().replace(FAMILY, ""), "\u{200d}");
    });
}

#[test]
fn the_cursor_follows_wide_characters_and_wrapping() {
    in_each_mode(|project| {
        let tui = project.tui(&[]);
        tui.send("日本e\u{301}x");
        tui.wait_for_draft("日本e\u{301}x");
        let (row, margin) = tui.position("日");
        assert_eq!(tui.cursor(), (row, margin + 6));
        tui.send(&LEFT.repeat(3));
        wait_until("the cursor is between the wide characters", || tui.cursor() == (row, margin + 2));

        tui.resize(10, 24);
        tui.send(&format!("{}{}", ctrl('e'), "語語語語終"));
        tui.wait_for("終");
        let last = |screen: String| draft(&screen).lines().last().map(|row| row.chars().count() as u16);
        wait_until("the cursor is after the last character", || {
            Some(tui.cursor()) == last(tui.screen()).map(|wide| (tui.position("終").0, margin + 2 * wide))
        });
        assert!(!tui.has_overflowed());
    });
}

#[test]
fn a_plugins_rows_are_clipped() {
    for mode in MODES {
        let wide = format!("x{}{HOSTILE}", "語".repeat(100));
        let slots = ["Header", "AboveEditor", "BelowEditor", "Status"].map(|slot| json!(["ui.show", slot, wide]));
        let hosted = Hosted::probe(json!({}), json!(slots)).flags(&["--tui-mode", mode]);
        let tui = Pty::start(hosted.command(&[]), 20, 24);
        tui.wait_for("x語語");
        tui.send("typed");
        tui.wait_for(" typed\n");
        assert!(!tui.has_overflowed(), "{}", tui.screen());
        assert_lacks!(tui.raw(), "\x1b]52", "\x1b]0;STOLEN");
    }
}

#[test]
fn no_text_from_elsewhere_reaches_the_terminal_as_a_control() {
    in_each_mode(|project| {
        project.write("f", format!("{HOSTILE}\rcover"));
        project.write(format!("name-{}", HOSTILE.replace('/', "")), "");
        let edit = json!({"path": "f", "edits": [{"oldText": "cover", "newText": HOSTILE}]});
        let markdown =
            format!("[{HOSTILE}](http://x/&#27;]0;STOLEN&#7;) &#27;c\n\n```{HOSTILE}\n{HOSTILE}\n```\n\nThe end");
        project.server.script([
            calls([("bash", json!({"command": "cat f"})), ("read", json!({"path": HOSTILE})), ("edit", edit)]),
            call(HOSTILE, json!({HOSTILE: HOSTILE})),
            Reply::chat(&[json!({"reasoning_content": HOSTILE}), json!({"content": markdown})], "stop"),
            Reply::raw(400, format!("{HOSTILE} refused")),
        ]);
        let mut command = project.command(&["--name", HOSTILE, "go"]);
        command.env("PI_HYPERLINKS", "1");
        let mut tui = Pty::start(command, 80, 60);
        tui.wait_for_answer("The end");
        tui.submit(&format!("{}{} again", ctrl('o'), paste(&HOSTILE.replace("\x1b[", ""))));
        tui.wait_for_answer("refused");
        tui.send("@name");
        tui.wait_for("name-a");
        tui.send("\t");
        tui.wait_for_screen("the name in the editor", |screen| draft(screen).contains("name-a"));
        tui.send(&ctrl('c'));
        tui.open("/tree", "Session tree");
        tui.escape();
        tui.send(&ctrl('d'));
        assert_eq!(tui.exit_code(), Some(0));
        wait_until("the transcript is left", || tui.is_restored() && tui.history().contains("refused"));
        assert_lacks!(tui.raw(), "\x1b]52", "\x1b]0;STOLEN", "\x1b[3J", "\u{9b}", "\u{9d}", "\x1bc", "\x0e", "\rcover");
    });
}
