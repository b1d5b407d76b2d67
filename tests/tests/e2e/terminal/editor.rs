//! Writing a message: keys, history, pastes, completion, the external editor and `!`.

use super::*;

const ALT_B: &str = "\x1bb";
const ALT_D: &str = "\x1bd";
const ALT_F: &str = "\x1bf";
const ALT_Y: &str = "\x1by";
const SHIFT_ENTER: &str = "\x1b[13;2u";
const UNDO: &str = "\x1f";

#[test]
fn emacs_keys() {
    let project = Project::new();
    let tui = project.tui(&[]);
    let [a, b, d, e, f, j, k, u, w, y] = ['a', 'b', 'd', 'e', 'f', 'j', 'k', 'u', 'w', 'y'].map(ctrl);
    let cases = [
        (format!("bc{a}a{e}d"), "abcd"),
        (format!("ac{b}b{f}d"), "abcd"),
        (format!("one two{ALT_B}new {ALT_F}!"), "one new two!"),
        (format!("one two three{w}{w}x"), "one x"),
        (format!("one two{a}{ALT_D}x{d}"), "xtwo"),
        (format!("one two{ALT_B}{k}{a}{y} x"), "two xone"),
        (format!("one two{ALT_B}{u}{e} {y}x"), "two one x"),
        (format!("old{u}new{u}{y}{ALT_Y}!"), "old!"),
        (format!("keep this{u}{UNDO}!"), "keep this!"),
        (format!("a,b,c{a}\x1d,!"), "a!,b,c"),
        (format!("one{j}two{SHIFT_ENTER}three{UP}!"), "one\ntwo!\nthree"),
        ("a👨‍👩‍👧🇯🇵e\u{301}\x7f\x7f\x7fb".into(), "ab"),
        (format!("ab\x1b[H\x1b[3~\x1b[Fc{LEFT}\x7f"), "c"),
    ];
    for (number, (keys, expected)) in cases.iter().enumerate() {
        tui.exchange(&project, keys, &format!("Reply {number}."));
        assert_eq!(project.server.last().said_by("user").last().unwrap().trim_end(), *expected, "{keys:?}");
    }
}

#[test]
fn ctrl_c_clears_the_editor_and_ctrl_d_does_not_leave_one_with_text() {
    let project = Project::new();
    let tui = project.tui(&[]);
    tui.send(&format!("draft{}!", ctrl('d')));
    tui.wait_for_draft("draft!");
    tui.send(&format!("{}fresh", ctrl('c')));
    tui.wait_for_draft("fresh");
}

#[test]
fn history_lasts_across_runs_and_keeps_the_draft() {
    let project = Project::new();
    let mut tui = project.tui(&[]);
    tui.exchange(&project, "first\nof two lines", "One.");
    tui.exchange(&project, "second", "Two.");
    tui.send(&ctrl('d'));
    assert_eq!(tui.exit_code(), Some(0));

    let tui = project.tui(&[]);
    tui.send(UP);
    tui.wait_for_draft("second");
    tui.send(UP);
    tui.wait_for_draft("first\nof two lines");
    tui.send(&format!("{}unsent", ctrl('c')));
    tui.wait_for_draft("unsent");
    tui.send(&format!("{}{UP}", ctrl('a')));
    tui.wait_for_draft("second");
    tui.send(DOWN);
    tui.wait_for_draft("unsent");
}

#[test]
fn a_large_paste_waits_for_enter_and_arrives_whole_by_every_route() {
    let (pasted, whole) = (paste(&"a\tline\r\n".repeat(2000)), "a\tline\n".repeat(2000));
    in_each_mode(|project| {
        project.write("notes.txt", "");
        let mut command = project.command(&[]);
        command.env("VISUAL", "sh ../edit.sh");
        project.write("../edit.sh", "cp \"$1\" seen; printf edited >> \"$1\"");
        let tui = Pty::start(command, 80, 24);
        let sent = || project.server.last().said_by("user").pop().unwrap();

        tui.send(&format!("see {pasted} @notes"));
        assert_has!(tui.wait_for("notes.txt"), "see [paste #1 +2000 lines]");
        tui.send("\t");
        tui.wait_for("lines] notes.txt");
        assert!(project.server.requests().is_empty());
        tui.exchange(project, "", "Completed.");
        assert_eq!(sent(), format!("see {whole} notes.txt"));

        tui.send(&format!("{pasted}{}", ctrl('g')));
        tui.wait_for_screen("the edited text", |screen| {
            draft(screen).contains("edited") && project.path("seen").exists()
        });
        assert_eq!(project.read("seen"), whole);
        tui.exchange(project, "", "Edited.");
        assert_eq!(sent(), format!("{whole}edited"));

        project.server.script([call("bash", json!({"command": "until [ -e go ]; do sleep 0.02; done"}))]);
        project.server.script([say("Waited."), say("Queued.")]);
        tui.submit("wait");
        tui.wait_for("sleep 0.02");
        tui.send(&format!("{pasted}end{ALT_ENTER}"));
        tui.wait_for("Follow-up");
        project.write("go", "");
        tui.wait_for_answer("Queued.");
        assert_eq!(sent(), format!("{whole}end"));
    });
}

#[test]
fn a_placeholder_is_deleted_whole_and_text_that_looks_like_one_is_left_alone() {
    let project = Project::new();
    let tui = project.tui(&[]);
    let long = format!("[paste #2 1200 chars]{}", "x".repeat(1200));
    tui.exchange(
        &project,
        &format!("{} {} {}\x7fend", paste(&long), paste(&"y".repeat(1200)), paste(&long)),
        "Got it.",
    );
    assert_eq!(project.server.last().said_by("user"), [format!("{long} {} end", "y".repeat(1200))]);
}

#[test]
fn an_external_editor_that_fails_leaves_the_draft() {
    let project = Project::new();
    project.write("edit.sh", "echo lost > \"$1\"; stty -a > modes; exit 1");
    project.settings(json!({"externalEditor": "sh edit.sh"}));
    let tui = project.tui(&[]);
    tui.send(&format!("my draft{}", ctrl('g')));
    wait_until("the editor has run", || {
        std::fs::read_to_string(project.path("modes")).is_ok_and(|modes| modes.contains(" echo "))
    });
    tui.send("!");
    tui.wait_for_draft("my draft!");
}

#[test]
fn at_finds_files_loosely_and_skips_ignored_ones() {
    let project = Project::new();
    project.sh("git init -q; echo built > .gitignore; mkdir -p src/shop built; touch src/shop/cart_total.py built/cart_total.o");
    project.write("my notes.md", "never sent");
    let tui = project.tui(&[]);
    tui.send("fix @crttl");
    assert_lacks!(tui.wait_for("cart_total.py"), "cart_total.o");
    tui.send("\t");
    tui.wait_for_draft("fix src/shop/cart_total.py");
    tui.send("@mynot");
    tui.wait_for("my notes.md");
    tui.send("\r");
    tui.wait_for_screen("the name", |screen| draft(screen).contains("my notes.md"));
    assert!(project.server.requests().is_empty());
    tui.exchange(&project, "", "Done.");
    assert_lacks!(project.server.last().text, "never sent");
}

#[test]
fn tab_completes_a_path() {
    let project = Project::new();
    project.write("source/main.rs", "");
    project.write("~/at-home.txt", "");
    let tui = project.tui(&[]);
    tui.send("see ./sou\t");
    tui.wait_for_draft("see ./source/");
    tui.send("m\t");
    tui.wait_for_draft("see ./source/main.rs");
    tui.send(&format!("{}~/at\t", ctrl('u')));
    tui.wait_for_draft("~/at-home.txt");
}

#[test]
fn slash_completes_commands_templates_and_arguments() {
    let project = Project::new();
    project.serve_model("openai-completions", json!({"reasoning": true}));
    project.write("~/.pi/agent/prompts/summarise.md", "---\ndescription: Make it short\n---\nShorten $1");
    let tui = project.tui(&[]);
    tui.send("/summ");
    tui.wait_for("Make it short");
    tui.exchange(&project, "\tthis", "Short.");
    assert_eq!(project.server.last().said_by("user"), ["Shorten this"]);
    tui.send("/thinking hig");
    tui.wait_for("high");
    tui.send("\t");
    tui.wait_for_draft("/thinking high");
    tui.send(&ctrl('u'));
    tui.exchange(&project, "/no-such-command here", "Passed on.");
    assert_eq!(project.server.last().said_by("user")[1], "/no-such-command here");
}

#[test]
fn the_model_sees_the_output_of_one_bang_and_not_of_two() {
    let project = Project::new();
    let tui = project.tui(&[]);
    tui.submit("!echo sha''red; until [ -e go ]; do sleep 0.02; done; echo fini''shed");
    tui.wait_for("shared");
    project.write("go", "");
    tui.wait_for_answer("finished");
    tui.submit("!!echo pri''vate");
    tui.wait_for_answer("private");
    tui.exchange(&project, "and?", "Seen.");
    assert_has!(project.server.last().text, "shared");
    assert_lacks!(project.server.last().text, "private");

    tui.submit("!echo $$ > pid; echo wai''ting; exec sleep 600");
    tui.wait_for("waiting");
    tui.escape();
    wait_until("the command is stopped", || !is_alive(&project.read("pid")));
}

#[test]
fn keys_that_arrive_in_one_long_burst_are_all_read() {
    let (project, words) = (Project::new(), "word ".repeat(600) + "end");
    project.tui(&[]).exchange(&project, &words, "Read it all.");
    assert_eq!(project.server.last().said_by("user"), [words]);
}

#[test]
fn a_dropped_image_is_attached_unless_it_is_deleted_again() {
    let project = Project::new();
    write_image(&project, "my shot.png");
    // As a terminal pastes a file that is dropped on it.
    let dropped = paste(&format!("'{}'", project.path("my shot.png").display()));
    let tui = project.tui(&[]);
    for (keys, reply, is_attached) in [("", "Seen.", true), ("\x15never mind", "Unseen.", false)] {
        tui.send(&dropped);
        tui.wait_for_screen("the attachment", |screen| draft(screen).contains("[image"));
        tui.exchange(&project, keys, reply);
        assert_eq!(project.server.last().said_by("user").pop().unwrap().contains("data:image/png"), is_attached);
    }
}

#[test]
fn an_interrupt_in_an_external_editor_ends_only_the_editor() {
    let project = Project::new();
    project.settings(json!({"externalEditor": "kill -INT 0; true"}));
    let tui = project.tui(&[]);
    tui.send(&format!("my draft{}", ctrl('g')));
    tui.wait_for("the draft is as it was");
    tui.exchange(&project, "!", "Still here.");
    assert_eq!(project.server.last().prompt(), "my draft!");
}

#[test]
fn a_folded_paste_is_never_a_command() {
    let project = Project::new();
    let tui = project.tui(&[]);
    for (first_line, reply) in [("![build][b]", "A badge."), ("/new and old", "A path.")] {
        tui.send(&paste(&format!("{first_line}\ntouch ran\n{}", "more\n".repeat(20))));
        tui.exchange(&project, " explain", reply);
        assert_has!(project.server.last().prompt(), first_line, "explain");
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn text_from_the_clipboard_closes_the_menu() {
    let project = Project::new();
    project.sh("mkdir bin; echo '[ \"$2\" = image/png ] || printf résumé' > bin/wl-paste; chmod +x bin/wl-paste");
    let mut command = project.command(&[]);
    command.env("WAYLAND_DISPLAY", "test").env("PATH", format!("{}:/usr/bin:/bin", project.path("bin").display()));
    let tui = Pty::start(command, 80, 24);
    tui.send("see @wl");
    tui.wait_for("wl-paste");
    tui.send(&ctrl('v'));
    tui.wait_for_draft("see @wlrésumé");
    tui.exchange(&project, "", "Seen.");
    assert_eq!(project.server.last().prompt(), "see @wlrésumé");
}

#[test]
fn a_folded_paste_is_still_text_when_it_comes_back_unfolded() {
    let project = Project::new();
    project.settings(json!({"externalEditor": "true"}));
    let text = format!("!touch ran\n{}end", "# more\n".repeat(20));
    let (tui, pasted) = (project.tui(&[]), paste(&text));
    tui.exchange(&project, &pasted, "Pasted.");
    tui.exchange(&project, UP, "Recalled.");

    tui.send(&format!("{pasted}{}", ctrl('g')));
    tui.wait_for_screen("the unfolded text", |screen| draft(screen).ends_with("end"));
    tui.exchange(&project, "", "Edited.");

    project.server.script([Reply::chat(&[json!({"content": "Partial words"})], "").hung()]);
    tui.submit("wait");
    tui.wait_for("Partial words");
    tui.submit(&pasted);
    tui.wait_for("Steering");
    tui.escape();
    tui.wait_for("Aborted.");
    tui.exchange(&project, "", "Taken back.");

    let sent = format!(" {text}");
    assert_eq!(project.server.last().said_by("user"), [&sent, &sent, &sent, "wait", &sent]);
    assert!(!project.path("ran").exists());
}

#[test]
fn the_first_line_keeps_its_indentation() {
    let project = Project::new();
    let tui = project.tui(&[]);
    let texts =
        [format!("    if ready:{}", "\n        go()".repeat(20)), "\t// a remark\n\tgo()".into(), " !ls".into()];
    for (number, text) in texts.iter().enumerate() {
        tui.exchange(&project, &paste(&format!("\n \n{text}\n")), &format!("Reply {number}."));
    }
    assert_eq!(project.server.last().said_by("user"), texts);
}
