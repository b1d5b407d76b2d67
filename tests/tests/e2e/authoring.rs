//! `pihost plugin` subcommands, for users and for authors.

use std::process::Command;

use pihost_e2e::*;

use crate::guests::{probe_file, probe_under};

/// Builds use the real toolchain, and share their compiled dependencies.
pub fn with_toolchain(mut command: Command) -> Command {
    let home = std::env::home_dir().unwrap();
    for (variable, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        command.env(variable, std::env::var_os(variable).map_or_else(|| home.join(usual), Into::into));
    }
    command.envs(std::env::vars().filter(|(name, _)| name.starts_with("CARGO_HTTP") || name.starts_with("SSL_CERT")));
    command.env("CARGO_TARGET_DIR", lasting("guests"));
    command
}

#[test]
fn enabled_plugins_and_stacks_load_without_flags() {
    let project = Project::new();
    project.write("probe.wasm", probe_file("probe", json!({"tools": true}), json!([["tools.add", "probe"]])));
    let loaded = |flags: &[&str]| {
        let report = project.run(&[flags, &["-p", "/plugins"]].concat()).ok().stdout;
        report
            .lines()
            .filter(|line| line.ends_with("running"))
            .map(|line| line.split(' ').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_has!(
        project.run(&["plugin", "inspect", "probe.wasm"]).ok().stdout,
        "probe 0.1.0",
        "offer tools to the model",
        "Granted: not yet"
    );
    assert_has!(project.run(&["plugin", "enable", "probe.wasm"]).ok().stdout, "you will be asked");
    assert_has!(project.run(&["-p", "/plugins"]).failure(), "--grant probe");
    project.run(&["plugin", "enable", "probe.wasm", "--yes"]).ok();
    assert_eq!(loaded(&[]), ["damage-control-continue", "probe"]);

    project.run(&["plugin", "disable", "probe", "--project"]).ok();
    assert_eq!((loaded(&["--approve"]).len(), loaded(&[]).len()), (1, 2));
    project.settings(json!({"theme": "light", "pihost": {"stacks": {"careful": ["damage-control", "permissions"]}}}));
    assert_eq!(loaded(&["-e", "careful"]), ["damage-control", "permissions"]);
    project.run(&["plugin", "enable", "careful"]).ok();
    assert_eq!(loaded(&[]), ["damage-control", "permissions"]);
    assert_has!(project.read("~/.pi/agent/settings.json"), r#""theme": "light""#);
    assert_has!(project.run(&["plugin", "list"]).ok().stdout, "careful", "A stack: damage-control, permissions");
}

#[test]
fn a_plugins_flags_are_parsed_listed_and_kept_off_pihosts_own() {
    let project = Project::new();
    let with_flag = |name: &str| {
        let setup =
            json!({"name": "setup", "type": "string", "default": json!([["commands.add", "probe"]]).to_string()});
        let flags = json!([setup, {"name": name, "type": "boolean", "description": "Shout"}]);
        project.write("probe.wasm", probe_under(json!({"name": "probe", "version": "1", "flags": flags})));
    };
    with_flag("loud");
    assert_has!(project.run(&["-e", "probe.wasm", "--help"]).ok().stdout, "--loud", "Shout [probe]", "damage-control");
    for flags in [&["--loud"][..], &[]] {
        project.server.script([say("ok")]);
        project.run(&[&["-e", "probe.wasm", "-p"], flags, &["hello"]].concat()).ok();
        assert_eq!(project.server.last().said_by("user"), ["hello"]);
    }
    with_flag("model");
    assert_has!(project.run(&["-e", "probe.wasm", "-p", "hello"]).failure(), "--model", "one of pihost's own flags");
}

#[test]
fn the_default_plugins_need_no_compiling() {
    let project = Project::new();
    project.sh("git init --quiet");
    project.server.script([say("answered")]);
    let mut command = project.command(&["go"]);
    command.env("XDG_CACHE_HOME", project.root.join("cache"));
    let tui = Pty::start(command, 80, 24);
    tui.wait_for("answered");
    assert_lacks!(tui.raw(), "Compiling");
    assert_eq!(project.sh("ls ../cache/pihost/code/*.cwasm | wc -l").trim(), "2");
}

#[test]
fn the_first_compile_shows_progress_and_the_editor_takes_keys() {
    let project = Project::new();
    let cache = project.root.join("cache");
    let compile = |arguments: &[&str]| {
        let mut command = project.command(&[&["--no-plugins", "--plugin", "minimal"], arguments].concat());
        command.env("XDG_CACHE_HOME", &cache);
        command
    };
    Run::of(&mut compile(&["-p", "/plugins"])).ok();
    // Holding the compiler's turn keeps pihost compiling for as long as the test needs.
    let lock = std::fs::File::open(
        project
            .sh("rm ../cache/pihost/code/*.cwasm; ls ../cache/pihost/code/*.lock")
            .trim()
            .replace("..", project.root.to_str().unwrap()),
    )
    .unwrap();
    lock.lock().unwrap();
    project.server.script([say("answered")]);
    let tui = Pty::start(compile(&[]), 80, 24);
    tui.wait_for("Compiling minimal");
    tui.send("typed early");
    tui.wait_for("typed early");
    tui.send("\r");
    tui.wait_until_gone("typed early");
    assert!(project.server.requests().is_empty());
    drop(lock);
    assert_lacks!(tui.wait_for("answered"), "Compiling");
}

#[test]
fn a_new_plugin_passes_its_test_and_dev_swaps_in_each_save() {
    let project = Project::new();
    let pihost = |arguments: &[&str]| with_toolchain(project.command(arguments));
    project.run(&["plugin", "new", "swapped"]).ok();
    assert_has!(project.run(&["plugin", "new", "swapped"]).failure(), "cannot create ./swapped");
    // A first build may outlast the harness's patience.
    let first = pihost(&["plugin", "test", "swapped"]).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&first.stdout),
        "ok   swapped/test.yaml\n",
        "{}",
        String::from_utf8_lossy(&first.stderr)
    );
    project.write("swapped/tests/wrong.yaml", project.read("swapped/test.yaml").replace("Hello, ", "Goodbye, "));
    let second = pihost(&["plugin", "test", "swapped"]).output().unwrap();
    assert_eq!(second.status.code(), Some(1));
    assert_has!(
        String::from_utf8_lossy(&second.stdout),
        "FAIL swapped/tests/wrong.yaml: step 1: expected \"Goodbye, ",
        "hello: Hello, "
    );

    let tui = Pty::start(pihost(&["plugin", "dev", "swapped", "--", "--grant", "swapped"]), 100, 50);
    let greets = |greeting: &str| {
        project.server.script([call("hello", json!({"name": "Ada"})), say(&format!("It said {greeting}"))]);
        tui.submit("greet");
        tui.wait_for(&format!("It said {greeting}"));
        assert_eq!(project.server.results().pop().unwrap(), format!("{greeting}, Ada!"));
    };
    greets("Hello");
    let source = project.read("swapped/src/lib.rs");
    project.write("swapped/src/lib.rs", format!("{source} not Rust"));
    tui.wait_for("swapped did not build");
    project.write("swapped/src/lib.rs", source.replace("Hello, ", "Welcome, "));
    tui.wait_for("Reloaded swapped.");
    greets("Welcome");
}
