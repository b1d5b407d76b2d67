//! Pi's flags, and shell completions. Those for tools, sessions and resources are tested with their subjects too.

use std::collections::BTreeSet;

use super::compare::same_as_pi;
use super::*;

/// The flags that start lines of a help text.
fn flags_in(help: &str) -> BTreeSet<&str> {
    let definitions = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
    let words = definitions.flat_map(|line| line.split("  ").next().unwrap().split([' ', ',']));
    words.filter(|word| word.starts_with('-') && *word != "--").collect()
}

#[test]
fn every_flag_in_pis_help_is_known() {
    let Some(pi) = Agent::pi() else { return };
    let project = Project::new();
    let help = pi.run(&project, &["--help"]).ok().stdout;
    assert!(flags_in(&help).len() > 50, "{help}");
    let is_unknown = |flag: &&str| project.run(&[flag]).stderr.contains("unexpected argument");
    assert!(is_unknown(&"--not-a-flag"));
    assert_eq!(flags_in(&help).into_iter().filter(is_unknown).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn display_flags_are_harmless_without_a_terminal_and_two_dashes_end_the_flags() {
    same_as_pi(|agent| {
        let project = Project::new();
        project.server.script([say("a"), say("b")]);
        let flags = "--offline --verbose --no-themes --no-mcp --use-theme light/dark --tui-mode regular \
                     --mode text -p -- -nt doctor";
        let run = agent.run(&project, &flags.split(' ').collect::<Vec<_>>()).ok();
        assert_eq!((prompts(&project).join(" "), project.server.last().tool_names().len()), ("-nt doctor".into(), 4));
        json!(run.stdout)
    });
}

fn many_model_project() -> Project {
    let project = Project::new();
    let ids = ["alpha-20250101", "alpha", "beta-1", "beta-2", "org/gamma:free"];
    serve_models(&project, ids.iter().map(|id| json!({"id": id, "reasoning": true})).collect());
    project
}

#[test]
fn a_pattern_chooses_the_model_that_pi_chooses() {
    for (flags, model, level) in [
        ("--model ALP:low", "alpha", "low"),
        ("--model beta:low --thinking high", "beta-2", "high"),
        ("--provider mock --model org/gamma:free:minimal", "org/gamma:free", "minimal"),
        ("--model mock/unlisted --thinking low", "unlisted", "low"),
        ("--models beta-*:high,alpha --api-key given", "beta-1", "high"),
    ] {
        same_as_pi(|agent| {
            let project = many_model_project();
            turn(agent, &project, &flags.split(' ').collect::<Vec<_>>(), "go");
            let request = project.server.last();
            assert_eq!([&request.body["model"], &request.body["reasoning_effort"]], [model, level]);
            json!(request.headers["authorization"])
        });
    }
}

#[test]
fn models_cycle_within_their_scope() {
    for (flags, settings) in [
        (&["--models", "beta-2:low,mock/alpha"][..], json!({})),
        (&[], json!({"enabledModels": ["beta-2:low", "mock/alpha"]})),
    ] {
        same_as_pi(|agent| {
            let project = many_model_project();
            project.settings(settings.clone());
            let mut rpc = agent.rpc(&project, flags);
            let steps = [(); 2].map(|()| rpc.get("cycle_model"));
            assert_eq!([&steps[0]["model"]["id"], &steps[1]["model"]["id"]], ["alpha", "beta-2"]);
            steps.iter().map(|step| json!([step["thinkingLevel"], step["isScoped"]])).collect()
        });
    }
}

#[test]
fn a_continued_session_keeps_its_model_and_level() {
    same_as_pi(|agent| {
        let project = many_model_project();
        project.settings(json!({"enabledModels": ["alpha", "beta-1"]}));
        turn(agent, &project, &["--model", "beta-1:high"], "one");
        turn(agent, &project, &["-c"], "two");
        let body = project.server.last().body;
        assert_eq!([&body["model"], &body["reasoning_effort"]], ["beta-1", "high"]);
        json!(project.entries().len())
    });
}

#[test]
fn list_models_has_pis_first_columns() {
    same_as_pi(|agent| {
        let listed = agent.run(&many_model_project(), &["--list-models", "beta"]).ok().stdout;
        assert_lacks!(listed, "alpha");
        listed.lines().map(|line| json!(line.split_whitespace().take(6).collect::<Vec<_>>())).collect()
    });
}

#[test]
fn sessions_and_configuration_can_be_kept_elsewhere() {
    same_as_pi(|agent| {
        let project = Project::new();
        project.sh("mv ~/.pi/agent ~/moved");
        project.write("~/moved/settings.json", r#"{"sessionDir": "by-setting"}"#);
        let ask = |flags: &[&str], variables: &[(&str, &str)]| {
            project.server.script([call("bash", json!({"command": "basename \"$PI_CODING_AGENT_DIR\""})), say("a")]);
            Run::of(agent.command(&project, flags).args(["-n", "Named", "-p", "go"]).envs(variables.iter().copied()))
                .ok();
            assert_eq!(project.server.results(), ["moved\n"]);
        };
        let variables = [("PI_CODING_AGENT_DIR", "~/moved"), ("PI_CODING_AGENT_SESSION_DIR", "by-variable")];
        ask(&["--agent-dir", "../home/moved"], &[]);
        ask(&[], &variables);
        ask(&["--session-dir", "by-flag"], &variables);
        assert_eq!(project.sh("grep -l Named by-*/*.jsonl | cut -d / -f 1"), "by-flag\nby-setting\nby-variable\n");
        json!(project.path("~/.pi/agent").exists())
    });
}

#[test]
fn flags_that_cannot_work_are_refused() {
    let project = Project::new();
    for (flags, cause) in [
        ("--session-id ../up", "../up"),
        ("--session-id a -c", "--session-id"),
        ("--fork a --no-session", "--fork"),
        ("--api-key k", "--model"),
        ("--tools read,+ls", "+"),
        ("--tui-mode wide", "wide"),
        ("--skill absent", "absent"),
        ("--prompt-template absent", "absent"),
        ("--theme absent", "absent"),
        ("-r", "terminal"),
    ] {
        let flags: Vec<_> = flags.split(' ').chain(["-p", "go"]).collect();
        assert_has!(project.run(&flags).failure(), cause);
    }
    assert!(project.server.requests().is_empty());
}

#[test]
fn completions_offer_every_flag_and_command() {
    let project = Project::new();
    let help = project.run(&["-ne", "--help"]).ok().stdout;
    for shell in ["bash", "zsh", "fish"] {
        let script = project.run(&["completions", shell]).ok().stdout;
        flags_in(&help).iter().filter_map(|flag| flag.strip_prefix("--")).for_each(|flag| assert_has!(script, flag));
        assert_has!(script, "doctor", "print-api-key", "inspect");
        project.write(shell, script);
    }
    assert_has!(project.run(&["completions", "cmd"]).failure(), "bash");

    let complete = |line: &str| {
        let script = r#"source ./bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); read -ra spec < <(complete -p pihost)
                        "${spec[-2]}" pihost "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
        Run::of(project.program("bash").args(["-c", script, "bash"]).args(line.split(' '))).ok().stdout
    };
    assert_eq!(complete("pihost --session-d"), "--session-dir\n");
    assert_eq!(complete("pihost --mode r"), "rpc\n");
    assert_eq!(complete("pihost --thinking x"), "xhigh\n");
    assert_eq!(complete("pihost auth logo"), "logout\n");
}
