//! All of them at once.

use super::*;

const ALL: [&str; 11] = [
    "cross-agent",
    "purpose-gate",
    "pure-focus",
    "minimal",
    "tool-counter",
    "tool-counter-widget",
    "tilldone",
    "system-select",
    "session-replay",
    "theme-cycler",
    "ask-user",
];

pub fn everything() -> Hosted {
    let hosted = using(&ALL).flags(&["--plugin", "damage-control-continue"]);
    hosted.write("~/.claude/agents/scout.md", system_select::SCOUT);
    hosted.write("~/.claude/commands/survey.md", "Survey $1.");
    hosted
}

#[test]
fn the_model_gets_what_each_adds() {
    let hosted = everything();
    hosted.write("a.txt", "");
    let finish = [("ls", json!({})), tilldone::toggle(1), tilldone::toggle(2), tilldone::toggle(2)];
    hosted.server.script([tilldone::plan(), calls(finish), say("done")]);
    let run = hosted.prompts(&["--purpose", "Map it", "/system quick-scout", "/survey src"]).ok();
    assert_eq!((&*run.stdout, &*run.stderr), ("done\n", ""));
    let request = hosted.server.last();
    assert_has!(system_prompt(&request), "You only look.", "This session is for: Map it");
    assert_eq!(request.tool_names(), ["read", "find", "ls", "tilldone", "ask_user"]);
    assert_eq!(request.said_by("user"), ["Survey src."]);
    assert_eq!(request.said_by("tool")[3].trim(), "a.txt");
}

#[test]
fn they_fit_a_small_terminal_and_a_question_needs_no_task() {
    let hosted = everything();
    let question = call("ask_user", json!({"questions": [ask_user::database()]}));
    hosted.server.script([question, tilldone::plan(), say("paused"), say("still paused")]);
    let tui = Pty::start(hosted.command(&["--purpose", "Map it"]), 40, 12);
    tui.submit("go");
    assert_has!(tui.wait_for("1. PostgreSQL"), "Which database?", "2. SQLite", "Already in use");
    tui.submit(DOWN);
    wait_until("the run ends", || hosted.server.requests().len() == 4);
    assert_has!(hosted.server.results()[0], "chose \"lite\"");
    for part in ["PURPOSE: Map it", "Tools (4)", "WORKING ON #1 Read it", "[-----] 0% $0.0000", "Prompt: Default"] {
        tui.wait_for(part);
    }
}

#[test]
fn a_borrowed_command_passes_the_purpose_gate_like_any_prompt() {
    let hosted = everything();
    assert_has!(hosted.prompts(&["/survey src"]).failure(), "no purpose yet");
    assert!(hosted.server.requests().is_empty());
}

#[test]
fn the_manual_lists_every_bundled_plugin() {
    let page = std::fs::read_to_string(repository().join("docs/bundled.md")).unwrap();
    let folders = std::fs::read_dir(repository().join("plugins")).unwrap().map(|entry| entry.unwrap());
    for plugin in folders.filter(|folder| folder.path().join("plugin.yaml").exists()) {
        assert_has!(page, format!("| [`{}`]", plugin.file_name().display()));
    }
}
