//! The bundled stacks, and the recipes that start them: here, in tmux, and in a terminal's windows.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use pihost_e2e::*;

/// Each stack's name and theme.
fn stacks() -> Vec<(String, String)> {
    let text = fs::read_to_string(repository().join("plugins/stacks.yaml")).unwrap();
    let names = text.lines().filter_map(|line| line.strip_suffix(':'));
    let themes = text.lines().filter_map(|line| line.strip_prefix("  theme: "));
    names.zip(themes).map(|(name, theme)| (name.into(), theme.into())).collect()
}

/// Runs the justfile's recipes on the binary under test, rather than building another.
struct Recipes(Project);

impl Recipes {
    fn new() -> Option<Self> {
        let project = Project::new();
        or_skip(project.program("just").arg("-V").output().ok(), "just")?;
        fs::create_dir_all(project.path("~/it's built/release")).unwrap();
        symlink(binary(), project.path("~/it's built/release/pihost")).unwrap();
        Some(Self(project))
    }

    fn just(&self, arguments: &[&str]) -> Command {
        let mut command = self.0.program("just");
        command.args(["--no-deps", "--no-dotenv", "--justfile"]).arg(repository().join("justfile")).args(arguments);
        command.env("CARGO_TARGET_DIR", self.0.path("~/it's built"));
        command
    }
}

#[test]
fn each_stack_has_a_theme_and_a_recipe_that_loads_it() {
    let Some(recipes) = Recipes::new() else { return };
    let listed = Run::of(&mut recipes.just(&["--summary", "--unsorted"])).ok().stdout;
    let listed: Vec<_> = listed.split_whitespace().filter(|name| name.starts_with("ext-")).collect();
    assert_eq!(listed, stacks().iter().map(|(name, _)| name).collect::<Vec<_>>());
    for (name, theme) in stacks() {
        assert!(repository().join(format!("themes/{theme}.json")).exists(), "{theme}");
        assert_has!(Run::of(&mut recipes.just(&["--show", &name])).ok().stdout, format!("--plugin {name} "));
        recipes.0.server.script([say(&name)]);
        let purpose: &[&str] = if name == "ext-purpose-gate" { &["--purpose", "Test"] } else { &[] };
        let run = Run::of(recipes.just(&[&name, "-p", "two words"]).args(purpose)).ok();
        assert_eq!((run.stdout.trim(), recipes.0.server.last().said_by("user")), (&*name, vec!["two words".into()]));
    }
}

#[test]
fn open_gives_each_stack_a_tmux_window_with_our_folder_and_environment() {
    let Some(recipes) = Recipes::new() else { return };
    let Some(tmux) = Tmux::start(&recipes.0, &["cat"]) else { return };
    let project = &recipes.0;
    let mut open = recipes.just(&["open", "minimal", "ext-tool-counter"]);
    Run::of(open.env("TMUX", &tmux.variable).env("ONLY_HERE", "it's\n$x")).ok();
    assert_eq!(tmux.new_windows(), ["ext-minimal", "ext-tool-counter"]);
    tmux.wait_for("ext-tool-counter", "mock-model");
    tmux.wait_for("ext-minimal", "mock-model");
    assert_lacks!(project.sh("ls -R $TMPDIR"), ".command");

    project.server.script([call("bash", json!({"command": "echo \"$PWD $ONLY_HERE\""})), say("Finished")]);
    tmux.run(&["send-keys", "-t", ":ext-minimal", "go", "Enter"]);
    tmux.wait_for("ext-minimal", "Finished");
    assert_eq!(project.server.results()[0].trim_end(), format!("{} it's\n$x", project.dir.display()));
    tmux.run(&["send-keys", "-t", ":ext-minimal", "C-d"]);
    wait_until("the window closes", || tmux.new_windows() == ["ext-tool-counter"]);
}

#[test]
fn all_opens_every_stack_and_a_window_that_fails_stays_to_say_why() {
    let Some(recipes) = Recipes::new() else { return };
    let Some(tmux) = Tmux::start(&recipes.0, &["cat"]) else { return };
    recipes.0.write("~/.pi/agent/settings.json", "{broken");
    Run::of(recipes.just(&["all"]).env("TMUX", &tmux.variable)).ok();
    for (name, _) in stacks() {
        tmux.wait_for(&name, "Enter closes this window");
        tmux.wait_for(&name, "settings.json");
    }
    assert_eq!(tmux.new_windows().len(), stacks().len());
}

#[test]
fn outside_tmux_a_terminal_program_is_used() {
    let Some(recipes) = Recipes::new() else { return };
    let Some(tmux) = Tmux::start(&recipes.0, &["cat"]) else { return };
    let project = &recipes.0;
    assert_has!(Run::of(&mut recipes.just(&["open", "minimal", "nope"])).failure(), "no stack \"nope\"", "tilldone");
    if cfg!(target_os = "linux") {
        assert_has!(Run::of(&mut recipes.just(&["open", "minimal"])).failure(), "inside tmux, or set TERMINAL");
    }

    // A terminal that takes `-e` as xterm does, and needs no display.
    let socket = project.root.join("tmux");
    let script = format!("#!/bin/sh\n[ $1 = -e ] && shift && tmux -S {} new-window -n new \"$@\"", socket.display());
    let terminal = project.write("~/terminal", script);
    fs::set_permissions(&terminal, fs::Permissions::from_mode(0o755)).unwrap();
    Run::of(recipes.just(&["open", "minimal"]).env("TERMINAL", terminal)).ok();
    wait_until("the window opens", || tmux.new_windows() == ["new"]);
    tmux.wait_for("new", "mock-model");
}

#[test]
fn each_command_of_a_bundled_plugin_names_its_plugin_while_that_is_not_loaded() {
    let project = Project::new();
    let folders = fs::read_dir(repository().join("plugins")).unwrap().flatten();
    let plugins = folders.filter(|folder| folder.path().join("plugin.yaml").exists());
    let names = |flags: &[&str]| -> Vec<String> {
        let mut rpc = Rpc::start(project.command(&[&["--mode", "rpc", "--no-plugins"], flags].concat()));
        let offered = rpc.get("get_commands")["commands"].take();
        offered.as_array().unwrap().iter().map(|command| command["name"].as_str().unwrap().into()).collect()
    };
    let (usual, mut bare) = (names(&[]), Rpc::start(project.command(&["--mode", "rpc", "--no-plugins"])));
    // The one that is left out does not start without a role.
    for plugin in plugins.map(|folder| folder.file_name().into_string().unwrap()).filter(|name| name != "role-guard") {
        for command in names(&["--plugin", &plugin]).iter().filter(|name| !usual.contains(name)) {
            let refusal = bare.refusal("prompt", json!({"message": format!("/{command} now")}));
            assert_has!(refusal, format!("`--plugin {plugin}`"));
        }
    }
    assert!(project.server.requests().is_empty());

    project.write("~/.pi/agent/prompts/sub.md", "My own $1");
    project.server.script([say("one"), say("two")]);
    project.run(&["-p", "/sub marine", "/usr is full"]).ok();
    assert_eq!(project.server.last().said_by("user"), ["My own marine", "/usr is full"]);
}
