//! The screens for moving between and within sessions.

use super::*;

fn two_turns(project: &Project) -> Pty {
    let tui = project.tui(&[]);
    tui.exchange(project, "about apples", "Red ones.");
    tui.exchange(project, "about pears", "Green ones.");
    tui
}

fn prompts(project: &Project) -> Vec<String> {
    project.server.last().said_by("user")
}

#[test]
fn tree_goes_back_to_a_prompt_and_keeps_both_branches() {
    in_each_mode(|project| {
        let tui = two_turns(project);
        tui.open("/tree", "Session tree");
        tui.send("pears\r");
        tui.wait_for("Summarise");
        tui.send("\r");
        tui.wait_for_draft("about pears");
        tui.exchange(project, &format!("{}about plums", ctrl('u')), "Purple ones.");
        assert_eq!(prompts(project), ["about apples", "about plums"]);
        assert_eq!(project.session_files().len(), 1);

        // Escape twice opens it too.
        tui.send(&ESCAPE.repeat(2));
        assert_has!(tui.wait_for("Session tree"), "about pears", "about plums");
    });
}

#[test]
fn fork_and_clone_make_new_files() {
    let project = Project::new();
    let tui = two_turns(&project);
    tui.open("/fork", "Fork");
    tui.send("\r");
    assert_lacks!(tui.wait_for_draft("about pears"), "Green ones.");
    tui.exchange(&project, " and plums", "Forked.");
    assert_eq!(prompts(&project), ["about apples", "about pears and plums"]);
    tui.submit("/clone");
    wait_until("there are three sessions", || project.session_files().len() == 3);
    tui.exchange(&project, "more", "Cloned.");
    assert_eq!(prompts(&project).len(), 3);
}

#[test]
fn a_named_session_is_left_and_found_again() {
    let project = Project::new();
    let tui = two_turns(&project);
    tui.submit("/name Orchard");
    tui.wait_for_footer("Orchard");
    tui.submit("/new");
    tui.wait_until_gone("Green ones.");
    tui.exchange(&project, "about boats", "They float.");
    assert_eq!(prompts(&project), ["about boats"]);

    tui.open("/resume", "Orchard");
    tui.send("orch\r");
    assert_lacks!(tui.wait_for("Green ones."), "They float.");
    tui.exchange(&project, "and plums", "Resumed.");
    assert_eq!(prompts(&project), ["about apples", "about pears", "and plums"]);
}

#[test]
fn a_session_is_described_and_exported() {
    let project = Project::new();
    let tui = two_turns(&project);
    tui.resize(200, 50);
    tui.open("/session", project.session_files()[0].file_name().unwrap().to_str().unwrap());
    tui.submit("/export page.html");
    wait_until("it is exported", || {
        std::fs::read_to_string(project.path("page.html")).is_ok_and(|page| page.contains("Green ones."))
    });
}

#[test]
fn regular_mode_marks_where_a_new_session_begins() {
    let project = Project::new();
    project.settings(json!({"tuiMode": "regular"}));
    let tui = two_turns(&project);
    tui.submit("/new");
    tui.wait_for_screen("a rule after the old session", |screen| {
        screen.split_once("Green ones.").is_some_and(|(_, after)| after.contains("╌ new session ╌"))
    });
}

#[test]
fn a_prompt_typed_during_a_branch_summary_follows_it() {
    let (project, gate) = (Project::new(), Gate::default());
    let tui = two_turns(&project);
    project.server.script([gate.hold(say("We spoke of pears.")), say("Purple ones.")]);
    tui.open("/tree", "Session tree");
    tui.send("pears\r");
    tui.wait_for("Summarise");
    tui.send(&format!("{DOWN}\r"));
    wait_until("the summary is asked for", || project.server.requests().len() == 3);
    tui.submit("about plums");
    tui.wait_for("Steering: about plums");
    gate.open();
    tui.wait_for_answer("Purple ones.");
    assert_has!(prompts(&project).join(" "), "We spoke of pears.", "about plums");
}

#[test]
fn a_session_whose_file_is_deleted_is_written_again() {
    let project = Project::new();
    let tui = two_turns(&project);
    let file = project.session_files().remove(0);
    std::fs::remove_file(&file).unwrap();
    tui.exchange(&project, "and plums", "Purple ones.");
    assert_has!(project.read(&file), "Red ones.", "Green ones.", "Purple ones.");
}

#[test]
fn a_name_given_in_the_middle_of_a_long_session_is_listed() {
    let project = Project::new();
    let tui = two_turns(&project);
    tui.submit("/name Orchard");
    tui.wait_for_footer("Orchard");
    tui.exchange(&project, &paste(&"a long line\n".repeat(20_000)), "Read.");
    tui.submit("/new");
    tui.wait_for("Started a new session.");
    assert_has!(tui.open("/resume", "Orchard"), "Orchard  about apples");
}
