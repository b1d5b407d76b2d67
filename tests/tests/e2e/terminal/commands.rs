//! The commands and pickers for models, keys and settings, and the footer that shows their effect.

use super::*;

const SHIFT_TAB: &str = "\x1b[Z";

/// Serves three models that can think.
pub fn three_models(project: &Project) {
    let models = ["alpha", "bravo", "charlie"].map(|id| json!({"id": id, "reasoning": true}));
    let provider =
        json!({"baseUrl": project.server.origin, "api": "openai-completions", "apiKey": "k", "models": models});
    project.write("~/.pi/agent/models.json", json!({"providers": {"mock": provider}}).to_string());
}

#[test]
fn the_model_picker_filters_switches_and_saves() {
    let project = Project::new();
    three_models(&project);
    let tui = project.tui(&[]);
    tui.exchange(&project, "one", "From alpha.");
    tui.open("/model", "charlie");
    tui.send("brav\r");
    tui.wait_until_gone("charlie");
    tui.exchange(&project, "two", "From the second.");
    let request = project.server.last();
    assert_eq!((&request.body["model"], request.said_by("assistant")), (&json!("bravo"), vec!["From alpha.".into()]));
    assert_eq!(saved_settings(&project)["defaultModel"], Value::Null);

    tui.send(&format!("a draft{}", ctrl('l')));
    tui.wait_for("charlie");
    tui.send(&format!("char{}", ctrl('s')));
    wait_until("it is saved", || saved_settings(&project)["defaultModel"] == "charlie");
    assert_has!(footer(&tui.wait_for_draft("a draft")), "charlie");
}

#[test]
fn ctrl_p_cycles_through_the_chosen_models() {
    let project = Project::new();
    three_models(&project);
    let tui = project.tui(&["--models", "charlie,alpha"]);
    for model in ["charlie", "alpha", "charlie"] {
        tui.wait_for_footer(model);
        tui.send(&ctrl('p'));
    }
    tui.wait_for_footer("alpha");
    tui.send("\x1b[112;6u");
    tui.wait_for_footer("charlie");
    tui.submit("/model nothing-like-it");
    tui.wait_for("nothing-like-it");
}

#[test]
fn the_thinking_level_reaches_the_model_and_colours_the_editor() {
    let project = Project::new();
    three_models(&project);
    let tui = project.tui(&[]);
    tui.wait_for_footer("medium");
    let rule = tui.cell("────").fgcolor();
    tui.send(SHIFT_TAB);
    tui.wait_for_footer("high");
    assert_ne!(tui.cell("────").fgcolor(), rule);
    tui.exchange(&project, "one", "Deep.");
    assert_eq!(project.server.last().body["reasoning_effort"], "high");
    tui.open("/thinking", "minimal");
    tui.send("low\r");
    tui.wait_until_gone("minimal");
    tui.exchange(&project, "two", "Shallow.");
    assert_eq!(project.server.last().body["reasoning_effort"], "low");
}

#[test]
fn login_stores_a_key_unseen_and_logout_removes_it() {
    let project = Project::new();
    let other = Server::start();
    let mut models: Value = project.read("~/.pi/agent/models.json").parse().unwrap();
    models["providers"]["groq"] = json!({"baseUrl": other.origin, "models": [{"id": "quick-one"}]});
    project.write("~/.pi/agent/models.json", models.to_string());
    other.script([say("Signed in.")]);
    let stored = || std::fs::read_to_string(project.agent_dir.join("auth.json")).unwrap_or_default().contains("groq");

    let mut tui = project.tui(&[]);
    tui.open("/login groq", "groq key");
    tui.submit(&paste("gsk-hush\n"));
    wait_until("the key is stored", stored);
    tui.wait_until_gone("groq key");
    tui.submit("/model groq/quick-one");
    tui.wait_for_footer("quick-one");
    tui.submit("hello");
    tui.wait_for_answer("Signed in.");
    assert_eq!(other.last().headers["authorization"], "Bearer gsk-hush");

    tui.submit("/logout groq");
    wait_until("the key is gone", || !stored());
    tui.submit("/quit");
    assert_eq!(tui.exit_code(), Some(0));
    assert_lacks!(format!("{}{}", tui.raw(), project.sh("grep -r hush ~ || true")), "hush");
}

#[test]
fn settings_changes_one_key_and_keeps_the_rest() {
    let project = Project::new();
    project.settings(json!({"somethingOfPis": [1], "compaction": {"reserveTokens": 9000}}));
    let tui = project.tui(&[]);
    tui.open("/settings", "Theme");
    tui.send("compact\r");
    let expected = json!({"somethingOfPis": [1], "compaction": {"reserveTokens": 9000, "enabled": false}});
    wait_until("it is saved", || saved_settings(&project) == expected);
    tui.escape();
    tui.exchange(&project, "go", "Back in the editor.");
}

#[test]
fn hotkeys_lists_the_keys_as_they_are_bound() {
    let project = Project::new();
    project.write("~/.pi/agent/keybindings.json", r#"{"app.tools.expand": "f7"}"#);
    let tui = Pty::start(project.command(&[]), 100, 120);
    assert_has!(tui.open("/hotkeys", "Ctrl+G"), "F7", "Ctrl+P", "Alt+Enter");
}

#[test]
fn the_footer_adds_up_and_follows_the_branch() {
    let project = Project::new();
    project.sh("git init -q -b trunk ~/shop");
    project.serve_model("openai-completions", json!({"contextWindow": 100, "cost": {"input": 1000, "output": 0}}));
    project.server.script([call("bash", json!({"command": "git checkout -q -b topic"})), say("Switched.")]);
    let mut command = project.command(&[]);
    command.current_dir(project.path("~/shop"));
    let tui = Pty::start(command, 80, 24);
    tui.wait_for_footer("trunk");
    tui.submit("go");
    tui.wait_for_answer("Switched.");
    assert_has!(footer(&tui.wait_for_footer("topic")), "~/shop", "↑20", "↓10", "$0.02", "15%", "mock-model");
}

#[test]
fn a_paste_that_narrows_a_list_chooses_its_first_match() {
    let project = Project::new();
    let tui = project.tui(&[]);
    tui.open("/login", "Whose key");
    tui.submit(&format!("{DOWN}{DOWN}{}", paste("groq")));
    tui.wait_for("Paste your groq key");
}

#[test]
fn the_scope_is_chosen_and_ordered() {
    let project = Project::new();
    three_models(&project);
    let tui = project.tui(&["--models", "bravo:high"]);
    tui.open("/scoped-models", "charlie");
    let (all, alt_up, save) = (ctrl('a'), "\x1b[1;3A", ctrl('s'));
    tui.send(&format!("{all}{DOWN}\r{UP}{alt_up}{save}"));
    tui.wait_for("Saved.");
    assert_eq!(saved_settings(&project)["enabledModels"], json!(["mock/charlie", "mock/bravo:high"]));
}
