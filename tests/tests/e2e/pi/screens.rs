//! The terminal's commands for sessions and configuration.

use super::compare::same_as_pi;
use super::round_trip::{assert_copied, every_entry};
use super::*;

const CTRL_D: &str = "\x04";
const CTRL_R: &str = "\x12";
const CTRL_U: &str = "\x15";
const DOWN: &str = "\x1b[B";

/// Wide enough that no path wraps. Returns once the model's name is in the footer.
fn start(project: &Project, flags: &[&str]) -> Pty {
    let tui = Pty::start(Agent::Pihost.command(project, flags), 200, 50);
    tui.wait_for("mock-model");
    tui
}

/// Sends what is in the editor and then these words. Gives the prompts that the model got.
#[track_caller]
fn send(project: &Project, tui: &Pty, words: &str) -> Vec<String> {
    let answer = format!("answer {}.", project.server.requests().len());
    project.server.script([say(&answer)]);
    tui.submit(words);
    tui.wait_for_screen(&answer, |screen| screen.contains(&answer) && !screen.contains("Working"));
    prompts(project)
}

/// Waits for the row with the arrow to hold `text`.
#[track_caller]
fn wait_for_choice(tui: &Pty, text: &str) {
    tui.wait_for_screen(text, |screen| screen.lines().any(|row| row.contains('→') && row.contains(text)));
}

#[track_caller]
fn search(tui: &Pty, words: &str) {
    tui.wait_for("type to search");
    tui.send(words);
    tui.wait_until_gone("type to search");
    wait_for_choice(tui, words);
}

fn two_exchanges(project: &Project) -> PathBuf {
    let entries = [user_entry("apples"), answer_entry("red"), user_entry("bananas"), answer_entry("yellow")];
    write_session(project, "fruit.jsonl", entries)
}

#[test]
fn the_tree_is_searched_labelled_and_left_with_a_summary_that_pi_reads() {
    let project = Project::new();
    let file = two_exchanges(&project);
    let tui = start(&project, &["--session", "fruit.jsonl"]);
    tui.submit("/tree");
    wait_for_choice(&tui, "yellow");
    tui.send("L");
    tui.wait_for("Label");
    tui.submit("ripe");
    tui.wait_for("[ripe] reply: yellow");

    project.server.script([say("ABOUT BANANAS")]);
    search(&tui, "bananas");
    tui.send("\r");
    tui.wait_for("Summarise it, with instructions");
    tui.send(&format!("{DOWN}{DOWN}\r"));
    tui.wait_for("What should the summary keep?");
    tui.submit("the colour");
    tui.wait_for("─\n bananas\n─");
    assert_has!(prompts(&project)[0], "[User]: bananas", "[Assistant]: yellow", "the colour");
    assert_lacks!(prompts(&project)[0], "apples");
    let sent = send(&project, &tui, " again");
    assert_eq!((&*sent[0], &*sent[2], sent.len()), ("apples", "bananas again", 3));
    assert_has!(sent[1], "summary of a branch", "ABOUT BANANAS");

    same_as_pi(|agent| {
        project.write("copy.jsonl", project.read(&file));
        let tree = agent.rpc(&project, &["--session", "copy.jsonl"]).get("get_tree");
        assert_has!(tree, r#""label":"ripe""#, "yellow");
        tree
    });

    tui.submit("/tree");
    search(&tui, "yellow");
    tui.send("\r");
    tui.wait_for("Leave it");
    tui.send("\r");
    tui.wait_for_screen("the first branch", |screen| {
        screen.contains("yellow")
            && ["bananas again", "Leave it", "Session tree"].iter().all(|gone| !screen.contains(gone))
    });
    assert_eq!(send(&project, &tui, "cherries"), ["apples", "bananas", "cherries"]);
}

#[test]
fn a_branch_summary_that_fails_moves_nothing() {
    let project = Project::new();
    let file = two_exchanges(&project);
    project.server.script([Reply::raw(400, "not today")]);
    let tui = start(&project, &["--session", "fruit.jsonl"]);
    tui.submit("/tree");
    search(&tui, "bananas");
    tui.send("\r");
    tui.wait_for("Leave it");
    tui.send(&format!("{DOWN}\r"));
    tui.wait_for("not today");
    assert_eq!(send(&project, &tui, "cherries"), ["apples", "bananas", "cherries"]);
    assert_lacks!(project.read(file), "branch_summary");
}

#[test]
fn fork_clone_name_session_and_new() {
    let project = Project::new();
    let file = two_exchanges(&project);
    let original = project.read(&file);
    let tui = start(&project, &["--session", "fruit.jsonl"]);
    tui.submit("/clone");
    tui.wait_for("now a copy");
    assert_eq!(send(&project, &tui, "cherries"), ["apples", "bananas", "cherries"]);

    tui.submit("/fork");
    search(&tui, "bananas");
    tui.send("\r");
    tui.wait_for("─\n bananas\n─");
    assert_eq!(send(&project, &tui, &format!("{CTRL_U}dates")), ["apples", "dates"]);

    tui.submit("/name Fruit salad");
    tui.submit("/session");
    assert_has!(tui.wait_for("on all branches"), "Name: Fruit salad", "2 prompts, 2 replies", "$0.2500");
    tui.submit("/new");
    tui.wait_for("Started a new session");
    assert_eq!(send(&project, &tui, "elderberries"), ["elderberries"]);
    assert_eq!((project.session_files().len(), project.read(file)), (3, original));
}

#[test]
fn import_and_export_lose_nothing() {
    let project = Project::new();
    let original = json_lines(&project.read(write_session(&project, "all of it.jsonl", every_entry())));
    let tui = start(&project, &[]);
    tui.submit("/import absent.jsonl");
    tui.wait_for("No such file");
    tui.submit("/import \"all of it.jsonl\"");
    tui.wait_for("Imported");
    assert_eq!(project.entries(), original);

    tui.submit("/export out.jsonl");
    tui.wait_for("Exported to");
    let exported = json_lines(&project.read("out.jsonl"));
    assert_eq!(exported[0], original[0]);
    assert_copied(&original, &exported, |entry| entry["id"] != "e9");
    tui.submit("/export out.html");
    wait_until("the page is written", || {
        std::fs::read_to_string(project.path("out.html")).is_ok_and(|page| page.contains("last answer"))
    });

    assert_has!(send(&project, &tui, "next").concat(), "last question");
    assert_eq!(json_lines(&project.read("all of it.jsonl")), original);
}

#[test]
fn resume_searches_renames_deletes_and_opens() {
    let project = Project::new();
    for prompt in ["apples", "bananas", "cherries"] {
        turn(&Agent::Pihost, &project, &[], prompt);
    }
    project.server.script([say("reply")]);
    Run::of(Agent::Pihost.command(&project, &["-p", "far away"]).current_dir(&project.home)).ok();

    let tui = start(&project, &["-r"]);
    assert_lacks!(tui.wait_for("apples"), "far away");
    tui.send("\t");
    tui.wait_for("far away");
    search(&tui, "cherries");
    tui.send(CTRL_D);
    tui.wait_for("Delete it for good");
    tui.send(&format!("{DOWN}\r"));
    wait_until("it is deleted", || project.session_files().len() == 3);
    tui.wait_for("Sessions in all folders");
    tui.send(CTRL_U);
    search(&tui, "bananas");
    tui.send(CTRL_R);
    tui.wait_for("saves");
    tui.submit("Yellow");
    wait_for_choice(&tui, "Yellow  bananas");
    tui.send("\r");
    tui.wait_for("reply");
    assert_eq!(send(&project, &tui, "more"), ["bananas", "more"]);

    tui.submit("/resume");
    assert_lacks!(tui.wait_for("apples"), "cherries");
    search(&tui, "apples");
    tui.send("\r");
    tui.wait_for_screen("the other session", |screen| screen.contains("reply") && !screen.contains("bananas"));
    assert_eq!(send(&project, &tui, "more"), ["apples", "more"]);
}

#[test]
fn three_thousand_sessions_and_a_huge_one_are_listed_and_searched() {
    let project = Project::new();
    for number in 0..3000 {
        write_session(&project, &format!("shelf/{number}.jsonl"), [user_entry(&format!("task {number}."))]);
    }
    // The rest is a hole, which takes no space on disk.
    let huge = write_session(&project, "shelf/huge.jsonl", [user_entry("the huge one")]);
    std::fs::File::options().write(true).open(huge).unwrap().set_len(300 << 20).unwrap();

    let tui = start(&project, &["--session-dir", "shelf", "-r"]);
    tui.wait_for("of 3001");
    search(&tui, "the huge one");
    tui.send(CTRL_U);
    search(&tui, "task 1234.");
}

#[test]
fn reload_reads_everything_again_and_keeps_what_it_had_when_a_file_is_broken() {
    let project = Project::new();
    let rules = |pattern: &str| format!("bashToolPatterns:\n  - pattern: '{pattern}'\n    reason: Not here\n");
    project.write("~/.pi/damage-control-rules.yaml", rules("^touch"));
    let tui = Pty::start(project.command(&[]), 200, 50);
    send(&project, &tui, "one");

    project.write("AGENTS.md", "Fresh rules");
    project.write("~/.pi/agent/prompts/fix.md", "Fix $1");
    project.write("~/.pi/agent/skills/new/SKILL.md", "---\ndescription: A fresh skill\n---\nText");
    project.settings(json!({"defaultTools": ["bash"], "shellCommandPrefix": "echo prefixed"}));
    tui.submit("/reload");
    tui.wait_for("Reloaded");
    project.server.script([call("bash", json!({"command": "true"}))]);
    assert_eq!(send(&project, &tui, "/fix this"), ["one", "Fix this"]);
    assert_has!(system_prompt(&project), "Fresh rules", "A fresh skill");
    assert_eq!(project.server.results(), ["prefixed\n"]);

    let broken = "{\n\"theme\": \"light\",\n}";
    project.write("~/.pi/agent/settings.json", broken);
    tui.submit("/reload");
    assert_has!(tui.wait_for("settings.json"), "line 3");
    project.server.script([call("bash", json!({"command": "true"}))]);
    send(&project, &tui, "three");
    assert_eq!((&*project.server.results()[1], &*project.read("~/.pi/agent/settings.json")), ("prefixed\n", broken));

    project.settings(json!({}));
    project.write("~/.pi/damage-control-rules.yaml", rules("(touch"));
    tui.submit("/reload");
    tui.wait_for_screen("the bad rule", |screen| {
        screen.lines().any(|row| row.contains("rules.yaml") && row.contains("line 2"))
    });
    project.server.script([call("bash", json!({"command": "touch made"}))]);
    send(&project, &tui, "four");
    assert!(!project.path("made").exists());
}

#[test]
fn trust_is_saved_as_pi_reads_it_and_takes_effect() {
    let project = Project::new();
    project.settings(json!({"defaultProjectTrust": "never"}));
    project.write(".pi/APPEND_SYSTEM.md", "The project's words");
    project.write(".pi/prompts/local.md", "Text");
    let tui = start(&project, &["--verbose"]);
    send(&project, &tui, "one");
    assert_lacks!(system_prompt(&project), "The project's words");
    tui.submit("/trust");
    wait_for_choice(&tui, "Trust them");
    tui.send("\r");
    tui.wait_for("Prompts: local");
    same_as_pi(|agent| {
        turn(agent, &project, &[], "elsewhere");
        assert_has!(system_prompt(&project), "The project's words");
        Value::Null
    });

    assert_eq!(send(&project, &tui, "two"), ["one", "two"]);
    assert_has!(system_prompt(&project), "The project's words");
}
