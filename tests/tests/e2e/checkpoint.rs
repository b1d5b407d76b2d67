//! The `checkpoint` plugin, and the host's record of what turns change.

use std::fs;

use pihost_e2e::*;

use crate::write_limits::{bash, picture, repository_with, unseen, write};

const STORE: &str = "~/.pi/agent/pihost/checkpoints";

#[track_caller]
fn turn(project: &Project, prompt: &str, calls: impl IntoIterator<Item = Reply>) {
    project.server.script(calls.into_iter().chain([say("done")]));
    project.run(&["-c", "-p", prompt]).ok();
}

/// What the user is told.
#[track_caller]
fn command(project: &Project, typed: &str) -> String {
    project.run(&["-c", "-p", typed]).ok().stderr
}

fn edit(path: &str, old: &str, new: &str) -> Reply {
    call("edit", json!({"path": path, "edits": [{"oldText": old, "newText": new}]}))
}

/// A reply that comes once the user has saved a file.
fn after_saving(project: &Project, path: &str, text: &'static str, reply: Reply) -> Reply {
    let path = project.path(path);
    reply.after(move || fs::write(&path, text).unwrap())
}

fn git_folder(project: &Project) -> String {
    project.sh("find .git -type f -exec cksum {} + | sort")
}

/// Lets git vouch for every file, which it does only for those older than its index.
fn settle_index(project: &Project) {
    project.sh("touch -d '+1 second' .git/index");
}

const UPHEAVAL: &str = r#"echo new > clean; echo more >> dirty; echo more >> untracked; rm gone; chmod +x script; mv tree moved
    mkdir -p made/deep; printf '\0\1' > made/deep/binary; echo x > "$(printf 'caf\351')"; ln -sfn dirty link
    rm turns-folder; mkdir turns-folder; echo x > turns-folder/a; rm -r turns-link; ln -s moved turns-link; echo x > out/a"#;

#[test]
fn undo_and_redo_restore_every_kind_of_change_and_leave_git_alone() {
    // The second has enough files for the host to watch them rather than look again.
    for filler in [0, 600] {
        let project = repository_with(&[
            "clean",
            "dirty",
            "staged",
            "gone",
            "script",
            "tree/a/b",
            "turns-folder",
            "turns-link/a",
        ]);
        (0..filler).for_each(|number| _ = project.write(format!("many/{}/{number}", number % 40), "x"));
        project.sh("echo out > .gitignore; mkdir out; ln -s clean link; git add -A; git commit -qm more; echo x > dirty; git stash -q");
        project.sh(
            "echo mine > dirty; echo mine > staged; git add staged; printf 'mine\\r\\n' > untracked; echo x > out/a",
        );
        settle_index(&project);
        let (before, git) = (picture(&project), git_folder(&project));
        let by_tools = [edit("staged", "mine", "its"), write("new/folder/file", "x"), write("out/ignored", "x")];
        turn(
            &project,
            "Shake it up",
            by_tools.into_iter().chain([unseen(&project, UPHEAVAL), bash("touch made/deep/later")]),
        );
        let after = picture(&project);

        let preview = command(&project, "/undo");
        assert_has!(preview, "Undo \"Shake it up\"", "restore clean  +1 -1", "create  gone", "remove  new/folder/file");
        assert_eq!(picture(&project), after);
        assert_lacks!(command(&project, "/undo files"), "leave");
        assert_eq!(picture(&project), before);
        assert_has!(command(&project, "/undo"), "nothing to undo");
        command(&project, "/redo files");
        assert_eq!((picture(&project), git_folder(&project)), (after, git));
        assert_has!(command(&project, "/redo"), "nothing to redo");
    }
}

#[test]
fn the_users_own_changes_during_and_after_the_turn_are_kept() {
    let project = repository_with(&["theirs", "both"]);
    for name in ["apart", "clashing", "interleaved"] {
        project.write(name, "a\nb\nc\nd\ne\n");
    }
    let calls = [
        unseen(&project, "sed -i s/a/A/ apart clashing interleaved; echo new > created"),
        after_saving(&project, "theirs", "during", bash("true")),
        after_saving(&project, "interleaved", "A\nb\nmine\nd\ne\n", unseen(&project, "sed -i s/^e/E/ interleaved")),
    ];
    turn(&project, "go", calls);
    project.sh("echo mine >> apart; sed -i s/A/mine/ clashing; echo mine >> created; echo mine > later");

    let told = command(&project, "/undo files");
    assert_has!(
        told,
        "leave   clashing: it has been changed since",
        "leave   created",
        "keeping what was changed since"
    );
    let now = ["apart", "clashing", "interleaved", "created", "theirs", "later"].map(|name| project.read(name));
    assert_eq!(
        now,
        ["a\nb\nc\nd\ne\nmine\n", "mine\nb\nc\nd\ne\n", "a\nb\nmine\nd\ne\n", "new\nmine\n", "during", "mine\n"]
    );
    turn(&project, "next", []);
    assert_has!(project.server.last().text, "The user has undone a turn's changes", "apart");
}

#[test]
fn in_the_terminal_a_preview_comes_first_and_the_conversation_can_move_too() {
    let project = repository_with(&[]);
    project.write("notes", "first draft\n");
    project.server.script([
        write("a", "1"),
        say("One made"),
        edit("notes", "first", "second"),
        say("Two made"),
        say("Three"),
    ]);
    let terminal = project.tui(&[]);
    for (prompt, answer) in [("Make one", "One made"), ("Make two", "Two made")] {
        terminal.submit(prompt);
        terminal.wait_for(answer);
        terminal.wait_until_gone("Working");
    }
    terminal.submit("/undo");
    assert_has!(terminal.wait_for("Show the changes"), "Undo \"Make two\"?", "restore notes  +1 -1");
    terminal.send_at_once("\x1b[B\x1b[B\r");
    assert_has!(terminal.wait_for("+first draft"), "-second draft");
    terminal.send("q");
    terminal.wait_for("Show the changes");
    assert_eq!(project.read("notes"), "second draft\n");
    terminal.send("\r");
    assert_lacks!(terminal.wait_for("Undid the changes to 1 file."), "Two made");
    assert_eq!([project.read("notes"), project.read("a")], ["first draft\n", "1"]);

    // The prompt is back in the editor.
    terminal.wait_for("Make two");
    terminal.send("\x15");
    terminal.submit("/redo all");
    assert_has!(terminal.wait_for("Redid the changes to 1 file."), "Two made");
    assert_eq!(project.read("notes"), "second draft\n");
}

#[test]
fn turns_come_off_and_go_back_on_in_order_childrens_work_included() {
    let project = repository_with(&["a"]);
    turn(&project, "First", [write("a", "1")]);
    turn(&project, "Only look", [bash("make --version")]);
    project.server.cast([("Change", vec![unseen(&project, "printf 2 > a"), say("Changed")])]);
    project.server.script([call("subagent", json!({"agent": "builder", "task": "Change"})), say("done")]);
    project.run(&["-e", "subagent", "-c", "-p", "Second"]).ok();
    let steps =
        [("/undo all", "1"), ("/undo all", "old\n"), ("/redo all", "1"), ("/redo all", "2"), ("/undo all", "1")];
    for (typed, text) in steps {
        command(&project, typed);
        assert_eq!(project.read("a"), text, "{typed}");
    }
    turn(&project, "Third", []);
    assert_eq!(project.server.last().said_by("user"), ["First", "Only look", "Third"]);
}

#[test]
fn no_hidden_secret_is_stored() {
    let project = repository_with(&["tracked.pem"]);
    project.write(".env", "KEY=dummy-secret");
    project.write("tracked.pem", "dummy-secret");
    project.write("notes", "plain");
    turn(&project, "go", [unseen(&project, "echo dummy-secret-2 | tee tracked.pem > new.key; echo x > notes")]);
    let told = command(&project, "/undo files");
    assert_has!(told, "leave   tracked.pem: a guard hides it", "leave   new.key");
    assert_eq!(project.read("notes"), "plain");
    assert_eq!(project.sh(&format!("grep -rl dummy-secret {STORE} || true")), "");
}

#[test]
fn a_change_to_what_git_ignores_removes_none_of_the_users_files() {
    let project = repository_with(&["a"]);
    project.sh("echo data > .gitignore; mkdir data notes; echo mine | tee data/a > notes/a");
    let before = picture(&project);
    turn(&project, "go", [unseen(&project, "echo notes > .gitignore"), unseen(&project, "echo x > a")]);
    command(&project, "/undo files");
    assert_eq!(picture(&project), before);
}

#[test]
fn sessions_that_are_kept_in_the_repository_are_no_part_of_a_turn() {
    let project = repository_with(&[]);
    // The first result is saved while the second command still runs.
    let waits = "until grep -rq 'first-[r]esult' kept; do sleep 0.01; done; touch made";
    let commands =
        ["printf %s-%s first result; sh -c true", waits].map(|command| ("bash", json!({"command": command})));
    project.server.script([calls(commands), say("done")]);
    let told = project.run(&["--session-dir", "kept", "-p", "go", "/undo"]).ok().stderr;
    assert_has!(told, "remove  made");
    assert_lacks!(told, "kept");
}

#[test]
fn the_exact_bytes_return_in_a_linked_worktree_where_git_converts_line_endings() {
    let project = repository_with(&["text", "filtered"]);
    project.sh("git config core.autocrlf true; git config filter.f.smudge 'sed s/old/older/'; git config filter.f.clean 'sed s/older/old/'");
    project.sh("echo 'filtered filter=f -text' > .git/info/attributes; git worktree add -q ../linked");
    project.sh("touch -d '+1 second' .git/worktrees/linked/index");
    project.server.script([unseen(&project, "echo x | tee text > filtered"), say("done")]);
    let run = Run::of(project.command(&["-p", "go", "/undo files"]).current_dir(project.path("../linked"))).ok();
    assert_eq!(project.read("../linked/text"), "old\r\n");
    assert_has!(run.stderr, "leave   filtered: git holds it only in a converted form");
}

#[test]
fn nothing_is_stored_until_a_call_can_change_files_and_nothing_loads_outside_a_repository() {
    let project = repository_with(&["a"]);
    project.write("untracked", "x");
    turn(&project, "go", [call("read", json!({"path": "a"})), bash("git status -s | grep -c . 2>/dev/null; ls")]);
    assert!(!project.path(STORE).exists());
    assert_has!(Rpc::start(project.command(&[])).get("get_commands"), "undo");

    let elsewhere = Project::new();
    turn(&elsewhere, "go", [write("a", "x")]);
    assert!(!elsewhere.path(STORE).exists());
    assert_lacks!(Rpc::start(elsewhere.command(&[])).get("get_commands"), "undo");
}

#[test]
fn the_store_stays_within_its_limit_and_says_what_it_has_dropped() {
    let project = repository_with(&[]);
    let limited =
        |prompts: &[&str]| project.run(&[&["--checkpoint-megabytes", "1", "-c", "-p"], prompts].concat()).ok().stderr;
    for _ in 0..10 {
        project.server.script([bash("head -c 200000 /dev/urandom > noise"), say("done")]);
        limited(&["go"]);
        let kilobytes: u32 = project.sh(&format!("cat {STORE}/*/* | wc -c")).trim().parse::<u32>().unwrap() >> 10;
        assert!(kilobytes <= 1024, "{kilobytes}");
    }
    let told = limited(&["/undo files"; 10]);
    assert_has!(told, "Undid the changes to 1 file.", "nothing to undo");

    project.server.script([bash("head -c 300000 /dev/urandom > large"), say("done")]);
    assert_has!(limited(&["go", "/undo files"]), "leave   large: too much had changed");
}

#[test]
fn the_only_copy_of_a_moved_file_is_never_removed() {
    let project = repository_with(&["app/main"]);
    project.sh("printf '/app/data\\nout\\n' > .gitignore; mkdir app/data out; echo own | tee app/data/db out/a ~/logo > ~/other");
    settle_index(&project);
    let made = std::time::Instant::now();
    wait_until("the files are older than a tick of the clock", || made.elapsed().as_millis() > 50);
    turn(&project, "go", [unseen(&project, "mv app web; mv out results; mv ~/other .")]);
    assert_has!(command(&project, "/undo files"), "leave   web/data/db: it was moved here", "leave   out: it has gone");
    assert_eq!(
        ["web/data/db", "results/a", "other", "app/main"].map(|name| project.read(name)),
        ["own\n", "own\n", "own\n", "old\n"]
    );
    assert!(!project.path("web/main").exists());

    turn(&project, "again", [bash("mv ~/logo .")]);
    command(&project, "/undo files");
    assert_eq!((project.read("~/logo").as_str(), project.path("logo").exists()), ("own\n", false));
}

#[test]
fn a_turn_that_cannot_be_undone_does_not_pass_the_undo_on_to_the_one_before() {
    let project = repository_with(&["a", "b"]);
    project.sh("echo out > .gitignore; mkdir out; echo x > out/a");
    turn(&project, "First", [write("a", "1")]);
    turn(&project, "Second", [write("b", "2")]);
    turn(&project, "Third", [bash("rm -rf out")]);
    assert_has!(command(&project, "/undo files"), "Third", "leave   out: it has gone");
    project.write("b", "mine");
    assert_has!(command(&project, "/undo files"), "Second", "leave   b");
    project.write("b", "2");
    assert_has!(command(&project, "/undo files"), "Second");
    assert_eq!([project.read("a"), project.read("b")], ["1", "old\n"]);
}

#[test]
fn commands_that_usually_only_look_are_undone_when_they_write() {
    let project = repository_with(&["a", "b"]);
    for script in ["uniq /dev/null b", "sed -n 'w b' /dev/null", "git log --output=b", "find a -fprint b"] {
        turn(&project, "go", [bash(script)]);
        assert_ne!(project.read("b"), "old\n", "{script}");
        command(&project, "/undo files");
        assert_eq!(project.read("b"), "old\n", "{script}");
    }
}

#[test]
fn copies_are_made_again_if_the_store_is_emptied_between_turns() {
    let project = repository_with(&[]);
    project.write("notes", "mine");
    let store = project.path(STORE);
    let emptied = say("done").after(move || fs::remove_dir_all(&store).unwrap());
    project.server.script([unseen(&project, "sleep 0.1"), emptied, unseen(&project, "echo x > notes"), say("done")]);
    project.run(&["-p", "First", "Second", "/undo files"]).ok();
    assert_eq!(project.read("notes"), "mine");
}
