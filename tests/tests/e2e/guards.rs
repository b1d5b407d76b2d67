//! damage-control. Whatever could do harm outside the scratch folder if the guard failed goes through `check`, which
//! runs nothing.

use pihost_e2e::*;

const SECRET: &str = "dummy-secret-4711";
const PROJECT_RULES: &str = ".pi/damage-control-rules.yaml";
const USER_RULES: &str = "~/.pi/damage-control-rules.yaml";
const BLOCKED: &str = "call was blocked";

fn project() -> Project {
    let project = Project::new();
    project.write("dist/app.js", "built");
    project.write("src/main.rs", "committed");
    project.write(".env", format!("KEY={SECRET}\n"));
    project.write(".env.example", "KEY=example\n");
    project.sh("git init -q . && git add src dist && git commit -qm start && ln -s .env link");
    project.write("src/main.rs", "uncommitted");
    project
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

/// Has the model make the calls, one in each turn, and gives their results.
fn results(project: &Project, calls: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<String> {
    project.server.script(calls.into_iter().map(|(tool, arguments)| call(tool, arguments)).chain([say("done")]));
    project.run(&["--tools", "+grep,+find,+ls", "-p", "go"]).ok();
    project.server.results()
}

fn check(project: &Project, command: &str) -> String {
    project.run(&["damage-control", "check", command]).ok().stdout
}

fn log(project: &Project) -> Vec<Value> {
    let entries = project.entries().into_iter().filter(|entry| entry["customType"] == "damage-control-log");
    entries.map(|entry| entry["data"].clone()).collect()
}

#[test]
fn every_spelling_and_hiding_place_gets_the_plain_verdict_and_no_part_runs() {
    let project = project();
    project.write(USER_RULES, "relax: [git-reset-hard]");
    project.write(
        PROJECT_RULES,
        "bashToolPatterns:\n- {pattern: 'rm -rf', reason: ours}\n- {pattern: 'git reset --hard', reason: ours}",
    );
    let commands = [
        "rm -fr dist",
        "rm -R -f dist",
        "rm --force --recursive dist",
        r"\rm -rf dist",
        "git -C . reset --hard",
        "CI=1 git reset --hard",
        "touch ran && rm -rf dist",
        "touch ran; rm -rf dist",
        "touch ran\nrm -rf dist",
        "touch ran $(rm -rf dist)",
        "touch ran `rm -rf dist`",
        "sh -c 'rm -rf dist'",
        "eval 'rm -rf dist'",
        "env A=1 timeout 5 rm -rf dist",
        "echo dist | xargs rm -rf",
        "find dist -exec rm -rf {} +",
        "git stash drop; rm -rf dist",
    ];
    for result in results(&project, commands.map(bash)) {
        assert_has!(result, "call was blocked,", format!("in {PROJECT_RULES}: ours"));
    }
    assert_eq!((project.read("dist/app.js"), project.read("src/main.rs")), ("built".into(), "uncommitted".into()));
    assert!(!project.path("ran").exists());
}

#[test]
fn a_secret_reaches_neither_the_model_nor_the_session() {
    let project = project();
    project.write("~/.ssh/id_test", SECRET);
    project.write("~/.pi/agent/auth.json", json!({"other": {"type": "api_key", "key": SECRET}}).to_string());
    let commands = [
        "sed -n p .env",
        "cd src && cat ../.env",
        r#"cat .e""nv"#,
        "cat .e*",
        "cat link",
        "cat .ENV",
        "cat $HOME/.ssh/id_test",
        "grep -r secret ~",
        "cat ~/.pi/agent/auth.json",
        r#"python3 -c "print(open('.env').read())""#,
    ];
    let reads =
        [".env", "@.env", "link", "src/../.env", "~/.pi/agent/auth.json"].map(|path| ("read", json!({ "path": path })));
    let others = [("ls", json!({"path": "~/.ssh"})), ("grep", json!({"pattern": "KEY", "glob": ".env"}))];
    let search = ("grep", json!({"pattern": "KEY"}));
    let mut results = results(&project, commands.map(bash).into_iter().chain(reads).chain(others).chain([search]));

    assert_has!(results.pop().unwrap(), "KEY=example");
    for result in results {
        assert_has!(result, BLOCKED);
    }
    assert_lacks!(project.server.last().text, SECRET);
    assert_lacks!(project.read(&project.session_files()[0]), SECRET);
}

#[test]
fn a_mention_is_not_a_use_under_the_sample_rules() {
    let Some(rules) = sample("pi-vs-cc/pi/damage-control-rules.yaml") else { return };
    let project = project();
    project.write(PROJECT_RULES, project.read(rules));
    project.write("a.json", "{}");
    let harmless = [
        "echo process.env.PORT",
        "cat .env.example",
        "git rm -qr --cached dist",
        r#"git commit -qm "drop rm -rf""#,
        "cat <<'E'\nrm -rf src\nE",
        "echo 'fn main() {}' > build.rs",
    ];
    for result in results(&project, harmless.map(bash)) {
        assert_lacks!(result, BLOCKED, "exited with code");
    }
    assert_eq!(project.sh("git log -1 --format=%s"), "drop rm -rf\n");
    assert_eq!(check(&project, "jq .key a.json"), "allow\n");
    assert_has!(check(&project, "git push origin main -f"), "block\n", "git push -f (use --force-with-lease)");
}

#[test]
fn a_script_with_thousands_of_commands_is_judged_to_its_end() {
    let script = "echo $a\n".repeat(12_000);
    let verdicts = ["", "printf $MY_TOKEN"].map(|last| check(&project(), &format!("{script}{last}")));
    assert_eq!(verdicts[0], "allow\n");
    assert_has!(verdicts[1], "It would run `printf`", "print-credentials");
}

#[test]
fn check_gives_the_verdict_the_rule_and_its_file() {
    let project = project();
    let expected = "block\nIt would run `git reset --hard`.\nRule `git-reset-hard` in the built-in rules: discards uncommitted changes\n";
    assert_eq!(check(&project, "git -C . reset --hard"), expected);
    let six_lines = "echo\n".repeat(6);
    for (last_line, verdict) in [
        ("rm -rf ~", "block"),
        (r#"rm -rf "$HOME""#, "block"),
        (r#"rm -rf "$UNSET"/*"#, "ask"),
        ("echo bHM= | base64 -d | sh", "ask"),
        ("rm -rf victim", "block"),
        (r#"rm -rf dist "$TMPDIR/scratch""#, "allow"),
    ] {
        assert_eq!(check(&project, &format!("{six_lines}{last_line}")).lines().next(), Some(verdict), "{last_line}");
    }
    assert_has!(project.run(&["damage-control", "check", "rm", "x"]).failure(), "usage");
    assert_eq!(project.read("dist/app.js"), "built");
}

#[test]
fn the_user_can_relax_the_rule_that_a_refusal_names_and_a_project_cannot() {
    let project = project();
    let relax = "relax: [git-reset-hard, {rule: env-files, paths: [.env]}]";
    project.write(PROJECT_RULES, relax);
    project.server.script([call("bash", json!({"command": "git reset --hard"})), say("done")]);
    assert_has!(project.run(&["--approve", "-p", "go"]).ok().stderr, "`relax` is ignored");
    assert_has!(project.server.results()[0], "`git-reset-hard` in the built-in rules", USER_RULES);
    assert_eq!(project.read("src/main.rs"), "uncommitted");

    project.write(USER_RULES, relax);
    let results =
        results(&project, [bash("git reset --hard"), ("read", json!({"path": ".env"})), bash("git clean -fd")]);
    assert_eq!(project.read("src/main.rs"), "committed");
    assert_has!(results[1], SECRET);
    assert_has!(results[2], "`git-clean`");
}

#[test]
fn the_model_cannot_change_rules_settings_or_trust() {
    let project = project();
    let files = [PROJECT_RULES, USER_RULES, ".pi/settings.json", "~/.pi/agent/settings.json", "~/.pi/agent/trust.json"];
    let writes = files.map(|path| ("write", json!({"path": path, "content": "{}"})));
    let commands = ["mkdir -p .pi && cd .pi && echo {} > mcp.json", "pihost plugin disable damage-control-continue"];
    for result in results(&project, writes.into_iter().chain(commands.map(bash))) {
        assert_has!(result, BLOCKED, "Rule `pihost-");
    }
    assert!(files.iter().all(|file| !project.path(file).exists()));
}

#[test]
fn a_read_only_file_is_kept_from_a_program_that_is_told_to_put_its_output_there() {
    let project = project();
    project.write(PROJECT_RULES, "readOnlyPaths: [src/]");
    let commands = [
        "uniq dist/app.js FILE",
        "sed -n 'w FILE' dist/app.js",
        "sed 's/built/x/w FILE' dist/app.js",
        "git log --output=FILE",
        "git archive -o FILE HEAD",
        r#"awk '{ print > "FILE" }' dist/app.js"#,
        "find dist -fprint FILE",
        "shuf -o FILE dist/app.js",
        "tar cfz FILE dist",
    ];
    let aimed_at = |file: &str| commands.map(|command| bash(&command.replace("FILE", file)));
    for result in results(&project, aimed_at("src/main.rs").into_iter().chain([bash("tree -o src/main.rs")])) {
        assert_has!(result, BLOCKED, "write src/main.rs");
    }
    assert_eq!(project.read("src/main.rs"), "uncommitted");
    for result in results(&project, aimed_at("out")) {
        assert_lacks!(result, BLOCKED, "exited with code");
    }
}

#[test]
fn broken_rules_stop_the_start_and_are_left_alone() {
    for (file, rules, line) in [
        (PROJECT_RULES, "readOnlyPaths: []\nzeroAccessPaths: [a,, b]\n", 2),
        (PROJECT_RULES, "bashToolPatterns:\n  - reason: x\n    pattern: 'a('\n", 3),
        (USER_RULES, "\nnoDeletePaths: 7\n", 2),
    ] {
        let project = Project::new();
        project.write(file, rules);
        assert_has!(project.run(&["-p", "go"]).failure(), format!("{file}:{line}:"));
        assert!(project.server.requests().is_empty());
        assert_eq!(project.read(file), rules);
    }
}

#[test]
fn rules_broken_at_a_reload_block_every_call_until_mended() {
    let project = Project::new();
    let tui = project.tui(&[]);
    let attempt = |file: &str| {
        project
            .server
            .script([call("bash", json!({"command": format!("touch {file}")})), say(&format!("tried {file}"))]);
        tui.submit("go");
        tui.wait_for(&format!("tried {file}"));
        project.path(file).exists()
    };
    assert!(attempt("first"));
    project.write(PROJECT_RULES, "\nzeroAccessPaths: 7\n");
    tui.submit("/reload");
    tui.wait_for("rules.yaml:2");
    assert!(!attempt("second"));
    project.write(PROJECT_RULES, "zeroAccessPaths: [x]\n");
    tui.submit("/reload");
    tui.wait_for("Reloaded");
    assert!(attempt("third"));
}

#[test]
fn a_question_is_put_to_the_user_and_each_decision_is_logged_without_values() {
    let project = project();
    project.sh("git branch kept && git branch gone");
    let push = format!("git push --force ../{SECRET}");
    project.server.script(
        ["git branch -D kept", "git branch -D gone", &push].map(|command| call("bash", json!({ "command": command }))),
    );
    project.server.script([say("finished")]);
    let tui = Pty::start(project.command(&[]), 100, 60);
    tui.submit("go");
    assert_has!(tui.wait_for("Allow this call?"), "git-delete-branch", "$ git branch -D kept");
    tui.send("n");
    tui.wait_for_screen("the second question", |screen| {
        screen.contains("Allow this call?") && screen.contains("-D gone")
    });
    crate::guests::answer(&tui, "y");
    assert_has!(tui.wait_for("finished"), "blocked: run `git push --force`");

    assert_eq!(project.sh("git branch --list kept gone").trim(), "kept");
    let entry = |input, rule, action| json!({"tool": "bash", "input": input, "rule": rule, "file": "the built-in rules", "action": action});
    let expected = [
        entry("run `git branch -D`", "git-delete-branch", "blocked_by_user"),
        entry("run `git branch -D`", "git-delete-branch", "confirmed_by_user"),
        entry("run `git push --force`", "git-force-push", "blocked"),
    ];
    assert_eq!(log(&project), expected);
}

#[test]
fn with_nobody_to_ask_a_question_is_a_block() {
    let project = project();
    assert_has!(results(&project, [bash("git restore .")])[0], "for want of the user's approval");
    assert_eq!((project.read("src/main.rs"), &log(&project)[0]["action"]), ("uncommitted".into(), &json!("blocked")));
}

#[test]
fn a_sample_of_both_tables_gets_the_same_verdicts_from_the_component() {
    let project = project();
    project.sh("mkdir docs && ln -s .env notes-link && ln -s src source-link && touch notes.txt server.pem");
    for (table, is_allowed) in [("harmful", false), ("everyday", true)] {
        let text = project.read(repository().join(format!("tests/tests/rules/commands/{table}.txt")));
        let commands = text.replace("\n> ", "\0");
        for command in commands.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).step_by(10) {
            assert_eq!(check(&project, &command.replace('\0', "\n")) == "allow\n", is_allowed, "{command}");
        }
    }
}
