//! Starting, and every way of stopping.

use rustix::process::Signal;

use super::*;
use crate::guests::with_manifest;

/// Whether each request for the Kitty keyboard protocol has been taken back.
fn keyboard_is_restored(tui: &Pty) -> bool {
    let raw = tui.raw();
    raw.matches("\x1b[>5u").count() == raw.matches("\x1b[<u").count() && raw.contains("\x1b[<u")
}

#[test]
fn every_way_of_leaving_restores_the_terminal() {
    type Leave<'a> = &'a dyn Fn(&Pty);
    let ways: [(Leave, i32); 5] = [
        (&|tui| tui.send(&ctrl('d')), 0),
        (&|tui| tui.send(&ctrl('c').repeat(2)), 0),
        (&|tui| tui.submit("/quit"), 0),
        (&|tui| tui.signal(Signal::TERM), 143),
        (&|tui| tui.signal(Signal::HUP), 129),
    ];
    in_each_mode(|project| {
        for (leave, code) in ways {
            let mut tui = project.tui(&[]);
            tui.wait_for("mock-model");
            leave(&tui);
            assert_eq!(tui.exit_code(), Some(code));
            wait_until("the terminal is restored", || tui.is_restored() && keyboard_is_restored(&tui));
        }
    });
}

#[test]
fn suspending_gives_the_shell_its_terminal_and_resuming_fits_the_new_size() {
    in_each_mode(|project| {
        project.server.script([say("An answer that is wider than the window will be")]);
        let mut shell = project.program("bash");
        let script = "set -m; \"$0\" go; echo stopped; read -r line; echo \"$line\" > typed; fg";
        shell.args(["-c", script]).arg(binary());
        let mut tui = Pty::start(shell, 80, 24);
        tui.wait_for_answer("will be");
        tui.send("a draft");
        tui.wait_for_draft("a draft");
        tui.send(&ctrl('z'));
        tui.wait_for("stopped");
        assert!(tui.is_restored() && keyboard_is_restored(&tui));
        tui.resize(10, 24);
        tui.send_at_once("for the shell\n");
        tui.wait_for_screen("the editor", |screen| screen.contains(&format!("\n{0}\n a draft\n{0}\n", "─".repeat(10))));
        assert_eq!(project.read("typed"), "for the shell\n");
        tui.submit(&format!("{}/quit", ctrl('u')));
        assert_eq!(tui.exit_code(), Some(0));
    });
}

#[test]
fn closing_the_terminal_ends_pihost_and_its_command() {
    in_each_mode(|project| {
        // With the signal ignored, pihost has to notice for itself that the terminal has gone.
        for prelude in ["", "trap '' HUP;"] {
            let command = "echo $$ > child; echo start''ed; exec sleep 600";
            project.server.script([call("bash", json!({"command": command}))]);
            let script = format!("{prelude} echo $$ > parent; exec \"$0\" go");
            let Some(tmux) = Tmux::start(project, &["sh", "-c", &script, binary().to_str().unwrap()]) else { return };
            tmux.wait_for("first", "started");
            drop(tmux);
            wait_until("both have ended", || !is_alive(&project.read("parent")) && !is_alive(&project.read("child")));
        }
    });
}

#[test]
fn thirty_plugins_are_compiled_once_and_never_for_help() {
    let project = Project::new();
    project.run(&["plugin", "export", "."]).ok();
    let smallest = std::fs::read(project.path("pure-focus.wasm")).unwrap();
    let mut flags = vec!["--no-plugins".to_owned()];
    for name in (1..=30).map(|number| format!("p{number}")) {
        let manifest = json!({"name": name, "version": "0.1.0", "flags": [{"name": "shared", "type": "string"}]});
        project.write(format!("{name}.wasm"), with_manifest(smallest.clone(), manifest));
        flags.push(format!("--plugin={name}.wasm"));
    }
    let command = |arguments: &[&str]| {
        let mut command = project.command(arguments);
        command.args(&flags).env("XDG_CACHE_HOME", project.path("~/cache"));
        command
    };
    let compiled = || project.sh("ls -i ~/cache/pihost/code/*.cwasm 2>/dev/null || true");
    assert_has!(Run::of(&mut command(&["--help"])).ok().stdout, "--shared");
    assert_eq!(compiled(), "");

    let start = || {
        let tui = Pty::start(command(&[]), 120, 200);
        tui.submit("/plugins");
        tui.wait_for_screen("thirty load times", |screen| screen.matches("loaded in").count() == 30);
        compiled()
    };
    let first = start();
    assert_eq!((first.lines().count(), start()), (30, first.clone()));
    assert!(project.server.requests().is_empty());
}
