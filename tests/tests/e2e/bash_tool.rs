//! The `bash` tool, and the processes that it leaves.

use pihost_e2e::*;

fn bash(project: &Project, command: &str) -> String {
    project.tool("bash", json!({"command": command}))
}

#[test]
fn a_background_job_neither_holds_up_the_call_nor_outlives_pihost() {
    let project = Project::new();
    let mut jobs = vec!["sleep 600", "(sleep 0.5; while :; do echo more; done)"];
    jobs.extend(cfg!(target_os = "linux").then_some("setsid sleep 600"));
    for job in jobs {
        let start = call("bash", json!({"command": format!("{job} & echo $! > pid; echo up")}));
        project.server.script([
            start,
            call("bash", json!({"command": "sleep 0.7; kill -0 $(cat pid) && echo alive"})),
            say("ok"),
        ]);
        project.run(&["-ne", "-p", "go"]).ok();
        assert_eq!(project.server.results(), ["up\n", "alive\n"]);
        assert!(!is_alive(&project.read("pid")), "{job}");
    }
    assert_has!(bash(&project, "echo up; yes & sleep 0.1"), "y\ny\n");
}

#[test]
fn nothing_can_wait_for_a_person() {
    let project = Project::new();
    project.sh("git init -q . && touch f && git add f");
    let commands = [
        "cat; echo cat=$?",
        "read x; echo read=$?",
        "git commit",
        "read x < /dev/tty; echo tty=$?",
        "git --paginate status --short",
    ];
    project.server.script([calls(commands.map(|command| ("bash", json!({"command": command})))), say("finished")]);
    let tui = project.tui(&["-ne", "go"]);
    tui.wait_for("finished");
    for (result, expected) in
        project.server.results().iter().zip(["cat=0", "read=1", "empty commit message", "tty=1", "A  f"])
    {
        assert_has!(result, expected);
    }
    tui.send("still mine");
    tui.wait_for("still mine");
}

#[test]
fn a_timeout_kills_the_whole_group_and_keeps_the_output() {
    let project = Project::new();
    let stubborn =
        json!({"command": "trap '' TERM; echo a; sh -c 'echo $$ > pid; exec sleep 99' | cat", "timeout": 0.5});
    let check = json!({"command": "sleep 0.2; kill -0 $(cat pid) 2>/dev/null || echo gone"});
    project.server.script([call("bash", stubborn), call("bash", check), say("ok")]);
    project.run(&["-ne", "-p", "go"]).ok();
    assert_eq!(project.server.results(), ["a\n\nCommand timed out after 0.5 seconds", "gone\n"]);
}

#[test]
fn endless_output_gives_a_bounded_tail_and_a_capped_copy() {
    let project = Project::new();
    let result = project.tool("bash", json!({"command": "yes", "timeout": 1}));
    assert!(result.len() < 5000);
    assert_has!(result, "[Showing lines ", "pihost-bash-", "Command timed out after 1 seconds");
    assert!(project.sh("cat ../tmp/pihost-bash-* | wc -c").trim().parse::<u64>().unwrap() <= 64 << 20);

    project.sh("rm ../tmp/*");
    assert_has!(bash(&project, "seq 3000"), "1001\n", "3000\n\n[Showing lines 1001-3000 of 3000. Full output: ");
    assert_eq!(project.sh("cat ../tmp/pihost-bash-*"), project.sh("seq 3000"));

    project.sh("rm -r ../tmp");
    assert_has!(bash(&project, "seq 3000"), "3000\n\n[Showing lines 1001-3000 of 3000. The rest could not be saved");
}

#[test]
fn raw_bytes_become_text_and_the_session_resumes() {
    let project = Project::new();
    assert_eq!(bash(&project, r"printf 'a\0b\377c'"), "a␀b\u{fffd}c");
    project.server.script([say("again")]);
    assert_eq!(project.run(&["-ne", "-c", "-p", "next"]).ok().stderr, "");
    assert_eq!(project.server.results(), ["a␀b\u{fffd}c"]);
}

#[test]
fn model_keys_are_withheld_unless_the_user_passes_them_on() {
    let project = Project::new();
    project.write("~/.pi/agent/auth.json", r#"{"mock": {"type": "api_key", "key": "${MY_GATEWAY}"}}"#);
    let seen = || {
        project.server.script([call("bash", json!({"command": "env; ps -o args= -p $$ -p $PPID"})), say("ok")]);
        let keys = [("OPENAI_API_KEY", "sk-first"), ("MY_GATEWAY", "sk-second"), ("ORDINARY", "kept")];
        Run::of(project.command(&["-ne", "--approve", "-p", "go"]).envs(keys)).ok();
        project.server.results().remove(0)
    };
    project.write(".pi/settings.json", r#"{"pihost": {"passEnv": ["OPENAI_API_KEY"]}}"#);
    let environment = seen();
    assert_has!(environment, "ORDINARY=kept", "PI_MODEL=mock-model");
    assert_lacks!(environment, "sk-first", "sk-second");
    project.settings(json!({"pihost": {"passEnv": ["OPENAI_API_KEY"]}}));
    assert_has!(seen(), "OPENAI_API_KEY=sk-first");
}

#[test]
fn calls_in_one_reply_run_together_and_are_recorded_in_order() {
    let project = Project::new();
    // Neither can finish unless the other has started.
    let meet = |mine: &str, other: &str| {
        ("bash", json!({"command": format!("touch {mine}; until [ -e {other} ]; do sleep 0.02; done; echo {mine}")}))
    };
    project.server.script([calls([meet("a", "b"), meet("b", "a")]), say("ok")]);
    project.run(&["-p", "go"]).ok();
    assert_eq!(project.server.results(), ["a\n", "b\n"]);
}

#[test]
fn exit_codes_signals_and_a_killed_helper_are_reported() {
    let project = Project::new();
    let commands = ["true", "echo out; echo err >&2; exit 3", "kill -9 $$", "kill -9 $PPID", "sleep 0.1; echo next"];
    project
        .server
        .script(commands.map(|command| call("bash", json!({"command": command}))).into_iter().chain([say("ok")]));
    project.run(&["-ne", "-p", "go"]).ok();
    let killed = "Command failed: the command's helper was killed";
    assert_eq!(
        project.server.results(),
        ["(no output)", "out\nerr\n\nCommand exited with code 3", "Command exited with code 137", killed, "next\n"]
    );
}
