//! The `permissions` plugin.

use pihost_e2e::*;

const USER_RULES: &str = "~/.pi/permissions.yaml";
const PROJECT_RULES: &str = ".pi/permissions.yaml";
const FLAGS: [&str; 3] = ["--no-plugins", "--plugin", "permissions"];
const UNASKED: &str = "there is nobody to ask";
const DOWN: &str = "\x1b[B";

fn bash(command: &str) -> Reply {
    call("bash", json!({ "command": command }))
}

fn write(path: &str, content: &str) -> Reply {
    call("write", json!({"path": path, "content": content}))
}

fn results(project: &Project, flags: &[&str], calls: impl IntoIterator<Item = Reply>) -> Vec<String> {
    project.server.script(calls.into_iter().chain([say("done")]));
    project.run(&[&FLAGS, flags, &["-p", "go"]].concat()).ok();
    project.server.results()
}

fn start(project: &Project, calls: impl IntoIterator<Item = Reply>) -> Pty {
    project.server.script(calls.into_iter().chain([say("finished")]));
    let tui = Pty::start(project.command(&FLAGS), 110, 60);
    tui.submit("go");
    tui
}

/// Waits for the dialog that shows `text`, and picks the option at this position.
#[track_caller]
fn choose(tui: &Pty, text: &str, position: usize) -> String {
    let screen = tui.wait_for(text);
    tui.send(&(DOWN.repeat(position) + "\r"));
    screen
}

#[test]
fn reads_pass_and_everything_else_needs_somebody_to_ask() {
    let project = Project::new();
    project.write("a.txt", "text");
    let results =
        results(&project, &[], [call("read", json!({"path": "a.txt"})), write("b.txt", ""), bash("touch c.txt")]);
    assert_eq!(results[0], "text");
    assert_has!(results[1], "a write to b.txt", UNASKED, USER_RULES);
    assert_has!(results[2], "`touch`", UNASKED);
    assert_eq!(project.sh("ls"), "a.txt\n");
}

#[test]
fn a_compound_command_is_judged_by_each_of_its_parts() {
    let project = Project::new();
    project.write("a.txt", "");
    project.write("bin/ls", "");
    project.write(USER_RULES, "allow: [bash(ls), bash(echo), 'Bash(grep:*)']");
    let commands =
        ["ls | grep txt", "ls && touch x", "echo a > notes.txt", "echo $(touch x)", "bin/ls", "PATH=bin ls", "lsof"];
    let asked = results(&project, &[], commands.map(bash));
    assert_eq!(asked[0], "a.txt\n");
    for (result, cause) in
        asked[1..].iter().zip(["`touch`", "a write to notes.txt", "`touch`", "relative path", "variable", "`lsof`"])
    {
        assert_has!(result, cause, UNASKED);
    }

    project.write(USER_RULES, "allow: [bash]\ndeny: [write]");
    for result in
        results(&project, &[], [bash("ls && touch x"), bash("echo a > notes.txt"), bash("rm a.txt"), write("x", "")])
    {
        assert_has!(result, format!("the rule `write` in {USER_RULES} denies this"));
    }
    assert_eq!(project.sh("ls"), "a.txt\nbin\n");
}

#[test]
fn the_strictest_rule_wins_in_any_spelling() {
    let project = Project::new();
    project.write("notes/a.md", "private");
    project.write(USER_RULES, "allow: [bash(git), bash(cat), write(docs/)]\nask: [read(notes/)]");
    project.write(PROJECT_RULES, "deny: [bash(git push), 'write(*.lock)']");
    let calls = [
        bash("git -C . push"),
        write("docs/a.lock", ""),
        bash("cat notes/*"),
        write("docs/../a.md", ""),
        write("docs/a.md", "ok"),
    ];
    let results = results(&project, &[], calls);
    assert_has!(results[0], format!("`bash(git push)` in {PROJECT_RULES} denies"));
    assert_has!(results[1], "`write(*.lock)`");
    assert_has!(results[2], "`read(notes/)`", UNASKED);
    assert_has!(results[3], UNASKED);
    assert_eq!(project.sh("ls . docs | xargs"), ".: docs notes docs: a.md\n");
}

#[test]
fn a_project_can_allow_only_once_it_is_trusted_and_the_model_never() {
    let project = Project::new();
    project.write(PROJECT_RULES, "allow: [write]");
    assert_has!(results(&project, &[], [write("a.txt", "")])[0], UNASKED);

    let calls =
        [write("a.txt", "ok"), write(PROJECT_RULES, "allow: [bash]"), write("~/.pi/permissions-remembered.json", "{}")];
    for result in &results(&project, &["--approve"], calls)[1..] {
        assert_has!(result, "only the user may change");
    }
    assert_eq!((project.read("a.txt"), project.read(PROJECT_RULES)), ("ok".into(), "allow: [write]".into()));
}

#[test]
fn a_broken_rule_is_reported_with_its_file_and_line() {
    let project = Project::new();
    project.write(USER_RULES, "deny:\n  - bash(ls)\n  - git push\n");
    assert_has!(
        project.run(&[&FLAGS[..], &["-p", "go"]].concat()).failure(),
        format!("{USER_RULES}:3:"),
        "tool(pattern)"
    );
}

#[test]
fn a_write_shows_its_diff_and_is_approved_per_file_or_for_the_session() {
    let project = Project::new();
    project.write("a.txt", "same\nold\n");
    let edit = call("edit", json!({"path": "a.txt", "edits": [{"oldText": "new", "newText": "newer"}]}));
    let tui = start(
        &project,
        [
            write("a.txt", "same\nnew\n"),
            edit,
            write("b.txt", "b"),
            write("c.txt", "c"),
            write("d.txt", "d"),
            write("../e.txt", "e"),
        ],
    );
    assert_has!(tui.wait_for("Allow this write of a.txt?"), "-old", "+new");
    choose(&tui, "allow writes to a.txt for this session", 1);
    choose(&tui, "Allow this write of b.txt?", 4);
    choose(&tui, "Allow this write of c.txt?", 2);
    tui.wait_for("Allow this write of ../e.txt?");
    tui.escape();
    tui.wait_for("finished");
    assert_eq!(project.sh("cat *.txt; ls .."), "same\nnewer\ncdhome\nproject\ntmp\n");
    assert_has!(project.server.results()[2], "the user did not allow this");
}

#[test]
fn always_is_remembered_for_one_verb_in_one_project_until_forgotten() {
    let project = Project::new();
    project.sh("git init -q . && touch a.txt");
    let tui = start(&project, [bash("git status"), bash("git status -s"), bash("rm a.txt")]);
    choose(&tui, "always allow `git status ...`", 2);
    assert_lacks!(tui.wait_for("`rm` can do harm"), "for this session");
    tui.send("n");
    tui.wait_for("finished");
    assert!(project.path("a.txt").exists());

    let later = results(&project, &[], [bash("git status -s"), bash("git stash")]);
    assert_eq!(later[0], "?? a.txt\n");
    assert_has!(later[1], UNASKED);
    project.server.script([bash("git status"), say("done")]);
    Run::of(project.command(&[&FLAGS[..], &["-p", "go"]].concat()).current_dir(project.root.join("tmp"))).ok();
    assert_has!(project.server.results()[0], UNASKED);

    tui.submit("/permissions forget");
    tui.wait_for("Always allowed here: nothing");
    assert_has!(results(&project, &[], [bash("git status")])[0], UNASKED);
}
