//! keybindings.json, themes, and terminals with few colours or none.

use std::fs;

use super::*;

fn start(project: &Project, variable: (&str, &str), arguments: &[&str]) -> Pty {
    let mut command = project.command(arguments);
    command.envs([variable]);
    Pty::start(command, 80, 24)
}

const TRUE_COLOR: (&str, &str) = ("COLORTERM", "truecolor");

/// Saves the theme `mine`: the dark one, with headings in this colour.
fn save_theme(project: &Project, heading: Value) {
    let mut theme: Value = fs::read_to_string(repository().join("themes/dark.json")).unwrap().parse().unwrap();
    (theme["name"], theme["colors"]["mdHeading"]) = (json!("mine"), heading);
    // By renaming, as editors do.
    let draft = project.write("~/.pi/agent/themes/mine.json~", theme.to_string());
    fs::rename(&draft, draft.with_extension("json")).unwrap();
}

#[test]
fn keybindings_replace_and_remove_defaults() {
    let project = Project::new();
    let bindings = r#"{"tui.input.submit": ["ctrl+s", "f2"], "tui.input.newLine": "enter", "app.exit": [], "cursorLineStart": "alt+h"}"#;
    project.write("~/.pi/agent/keybindings.json", format!("\u{feff}{bindings}\r\n"));
    project.server.script([say("One."), say("Two.")]);
    let tui = project.tui(&[]);
    tui.send(&format!("{}a\rb\x1bh>{}<{}", ctrl('d'), ctrl('a'), ctrl('s')));
    tui.wait_for_answer("One.");
    tui.send("c\x1bOQ");
    tui.wait_for_answer("Two.");
    assert_eq!(project.server.last().said_by("user"), ["a\n><b", "c"]);
}

#[test]
fn a_mistake_in_keybindings_is_named_and_the_defaults_stay() {
    for (text, named) in [("{\n\"app.exit\" \"f1\"}", "line 2"), (r#"{"app.exit": "ctlr+x"}"#, "ctlr+x")] {
        let project = Project::new();
        project.write("~/.pi/agent/keybindings.json", text);
        let mut tui = Pty::start(project.command(&[]), 200, 24);
        assert_has!(tui.wait_for("keybindings.json"), named);
        tui.send(&ctrl('d'));
        assert_eq!(tui.exit_code(), Some(0));
    }
}

#[test]
fn a_theme_reloads_when_saved_in_every_form_of_colour() {
    let project = Project::new();
    save_theme(&project, json!("#102030"));
    project.settings(json!({"theme": "mine"}));
    project.server.script([say("## Heading")]);
    let tui = start(&project, TRUE_COLOR, &["go"]);
    tui.wait_for_answer("Heading");
    assert_eq!(tui.cell("Heading").fgcolor(), Color::Rgb(16, 32, 48));
    for (written, shown) in [
        (json!("#f80"), Color::Rgb(255, 136, 0)),
        (json!(202), Color::Idx(202)),
        (json!(""), Color::Default),
        (json!("oklch(62.796% 0.25768 29.234)"), Color::Rgb(255, 0, 0)),
        (json!("okhsl(0 0% 100%)"), Color::Rgb(255, 255, 255)),
    ] {
        save_theme(&project, written.clone());
        wait_until(&format!("{written} shows"), || tui.cell("Heading").fgcolor() == shown);
    }
    save_theme(&project, json!("no-such-variable"));
    tui.wait_for("no-such-variable");
    assert_eq!(tui.cell("Heading").fgcolor(), Color::Rgb(255, 255, 255));
}

#[test]
fn every_bundled_and_sample_theme_loads() {
    let Some((ours, theirs)) = sample("pi-themes").zip(sample("pi-vs-cc/pi/themes")) else { return };
    for folder in [repository().join("themes"), ours, theirs] {
        let project = Project::new();
        let is_bundled = folder.starts_with(repository().join("themes"));
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let Ok(mut theme) = fs::read_to_string(&path).unwrap().parse::<Value>() else { continue };
            let Some(name) = theme["name"].as_str().map(String::from) else { continue };
            let heading = theme["colors"]["mdHeading"].as_str().unwrap().to_owned();
            if !is_bundled {
                project.write(format!("~/.pi/agent/themes/{name}.json"), fs::read(&path).unwrap());
            }
            project.server.script([say("## Heading")]);
            let tui = start(&project, TRUE_COLOR, &["--use-theme", &name, "go"]);
            assert_lacks!(tui.wait_for_answer("Heading"), "theme");
            let Color::Rgb(red, green, blue) = tui.cell("Heading").fgcolor() else { panic!("{name} has no colour") };
            let written = theme["vars"][&heading].take().as_str().map_or(heading, str::to_lowercase);
            assert!(!written.starts_with('#') || written == format!("#{red:02x}{green:02x}{blue:02x}"), "{path:?}");
        }
    }
}

#[test]
fn with_256_colours_calls_still_show_their_state() {
    let project = Project::new();
    let scripts = ["true fine", "false broken", "sleep 600"];
    project.server.script(scripts.map(|script| call("bash", json!({"command": script}))));
    let tui = project.tui(&["go"]);
    tui.wait_for("sleep 600");
    let [fine, broken, running] = scripts.map(|script| tui.cell(script).bgcolor());
    assert!(fine != broken && broken != running && running != fine, "{fine:?} {broken:?} {running:?}");
    assert_lacks!(tui.raw(), "38;2;", "48;2;");
}

#[test]
fn with_no_colour_none_is_sent_and_a_choice_still_shows() {
    let project = Project::new();
    commands::three_models(&project);
    project.server.script([call("bash", json!({"command": "printf '\\033[31mred'"})), say("## Hi\n\n```sh\nls\n```")]);
    let tui = start(&project, ("NO_COLOR", "1"), &["go"]);
    tui.wait_for_answer("Hi");
    let before = tui.open("/model", "charlie");
    tui.send(DOWN);
    tui.wait_for_screen("the choice to move", |screen| screen != before);
    assert_lacks!(tui.raw(), "38;2;", "48;2;", "38;5;", "48;5;", "\x1b[31m");
}

#[test]
fn a_stack_uses_its_theme_only_if_the_user_chose_none() {
    let project = Project::new();
    let heading = |arguments: &[&str]| {
        project.server.script([say("## Heading")]);
        let tui = start(&project, TRUE_COLOR, &[arguments, &["go"]].concat());
        tui.wait_for_answer("Heading");
        tui.cell("Heading").fgcolor()
    };
    let (stack, plain) = (heading(&["--plugin", "ext-minimal"]), heading(&[]));
    assert_eq!(
        (stack, saved_settings(&project)["theme"].take()),
        (heading(&["--use-theme", "synthwave"]), Value::Null)
    );
    assert_ne!(stack, plain);
    project.settings(json!({"theme": "dark"}));
    assert_eq!(heading(&["--plugin", "ext-minimal"]), plain);

    let tui = project.tui(&["--plugin", "ext-minimal"]);
    wait_until("the title is set", || tui.raw().contains(";pihost - minimal\x07"));
}

#[test]
fn a_terminal_that_says_it_is_light_gets_the_light_theme_even_with_a_stack() {
    let project = Project::new();
    let heading = |arguments: &[&str], background: &str| {
        project.server.script([say("## Heading")]);
        let tui = start(&project, TRUE_COLOR, arguments);
        wait_until("it asks for the background", || tui.raw().contains("\x1b]11;?"));
        tui.submit(&format!("\x1b]11;rgb:{background}/{background}/{background}\x1b\\go"));
        tui.wait_for_answer("Heading");
        assert_eq!(project.server.last().said_by("user"), ["go"]);
        tui.cell("Heading").fgcolor()
    };
    let light = heading(&["--use-theme", "light"], "0000");
    assert_ne!(heading(&[], "1111"), light);
    assert_eq!([heading(&[], "ffff"), heading(&["--plugin", "ext-minimal"], "ffff")], [light; 2]);
}

#[test]
fn saving_the_scope_keeps_patterns_that_only_pi_can_use() {
    let project = Project::new();
    project.settings(json!({"enabledModels": ["amazon-bedrock/*"]}));
    let tui = project.tui(&[]);
    tui.open("/scoped-models", "Ctrl+S");
    tui.send(&format!("\r{}", ctrl('s')));
    tui.wait_for("Saved.");
    let saved = saved_settings(&project)["enabledModels"].clone();
    assert_eq!((saved.as_array().unwrap().len(), &saved[1]), (2, &json!("amazon-bedrock/*")));
}
