//! `pihost auth`, the forms that a key can take, and the lock on auth.json.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use super::compare::same_as_pi;
use super::*;

const AUTH: &str = "~/.pi/agent/auth.json";

fn stored(project: &Project) -> Value {
    project.read(AUTH).parse().unwrap()
}

fn key(value: &str) -> Value {
    json!({"type": "api_key", "key": value})
}

#[test]
fn check_and_print_answer_as_pi_does() {
    same_as_pi(|agent| {
        let project = Project::new();
        let answer = |arguments: &str| {
            let run = agent.run(&project, &["auth"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>());
            (arguments.to_owned(), json!({"code": run.code, "said": run.stdout.parse().unwrap_or(json!(run.stdout))}))
        };
        let mut answers = serde_json::Map::from_iter(
            [
                "check --provider mock",
                "check --model mock-model --json --credentials",
                "check --provider groq --json",
                "check --provider nobody --json",
                "check",
                "print-api-key --model mock/mock-model",
                "print-api-key --provider groq",
                "print-bearer-token --provider mock",
            ]
            .map(answer),
        );
        assert_eq!(answers["check --provider mock"], json!({"code": 0, "said": "ready\n"}));
        assert_eq!(answers["print-api-key --model mock/mock-model"], json!({"code": 0, "said": "mock-key\n"}));
        project.write(AUTH, "{");
        answers.extend([answer("check --provider groq")]);
        assert_eq!(answers["check --provider groq"], json!({"code": 2, "said": "invalid\n"}));
        answers.into()
    });
}

#[test]
fn each_form_of_a_key() {
    for (entry, expected) in [
        (key("!printf ' from a command \\n'"), "from a command\n"),
        (key("$!a$$b-${SET}_$SET"), "!a$b-set_set\n"),
        (key("SET"), "SET\n"),
        (with(key("$SET"), "env", json!({"SET": "shadowed"})), "shadowed\n"),
        (key("a-$UNSET"), ""),
        (key("!echo partial; exit 1"), ""),
    ] {
        same_as_pi(|agent| {
            let project = Project::new();
            project.write(AUTH, json!({"groq": entry}).to_string());
            let run =
                Run::of(agent.command(&project, &["auth", "print-api-key", "--provider", "groq"]).env("SET", "set"));
            assert_eq!(run.stdout, expected, "{entry}");
            json!(run.code)
        });
    }
}

#[test]
fn a_command_runs_once_from_auth_json_and_for_each_request_from_models_json() {
    same_as_pi(|agent| {
        let project = Project::new();
        let counting = |name: &str| format!("!echo >> ~/{name}; wc -l < ~/{name}");
        let mut models: Value = project.read("~/.pi/agent/models.json").parse().unwrap();
        models["providers"]["mock"]["headers"] = json!({"x-count": counting("header")});
        project.write("~/.pi/agent/models.json", models.to_string());
        project.write(AUTH, json!({"mock": key(&counting("key"))}).to_string());
        project.server.script([say("a"), say("b")]);
        agent.run(&project, &["-p", "one", "two"]).ok();
        let [first, second] = [0, 1].map(|number| project.server.requests()[number].headers.clone());
        assert_eq!([&first["authorization"], &second["authorization"]], ["Bearer 1"; 2]);
        assert_ne!(first["x-count"], second["x-count"]);
        Value::Null
    });
}

#[test]
fn login_hides_the_key_and_stores_it_privately_and_logout_removes_only_it() {
    let project = Project::new();
    let sign_in = json!({"type": "oauth", "access": "a", "refresh": "r", "expires": 1, "accountId": "kept"});
    project.write(AUTH, json!({"openai-codex": sign_in}).to_string());
    let mut terminal = project.tui(&["auth", "login", "groq", "--api-key"]);
    terminal.wait_for("key");
    wait_until("typing is hidden", || !terminal.echoes());
    terminal.send("sk-$ecret\r");
    assert_eq!(terminal.exit_code(), Some(0));
    assert!(terminal.echoes() && !terminal.raw().contains("ecret"));
    assert_eq!(project.path(AUTH).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    same_as_pi(|agent| {
        let printed = agent.run(&project, &["auth", "print-api-key", "--provider", "groq"]).ok().stdout;
        assert_eq!(printed, "sk-$ecret\n");
        Value::Null
    });

    for _ in 0..2 {
        project.run(&["auth", "logout", "groq"]).ok();
        assert_eq!(stored(&project), json!({"openai-codex": sign_in}));
    }
    project.run(&["auth", "login", "groq", "--api-key"]).failure();
    project.write(AUTH, "{\n\"groq\": {},\n}");
    assert_has!(project.run(&["auth", "logout", "groq"]).failure(), "auth.json", "line 3");
    assert_eq!(project.read(AUTH), "{\n\"groq\": {},\n}");
}

#[test]
fn a_writer_waits_for_pis_lock_and_breaks_a_stale_one() {
    let project = Project::new();
    let lock = project.path("~/.pi/agent/auth.json.lock");
    project.write(AUTH, json!({"groq": key("g")}).to_string());
    fs::create_dir(&lock).unwrap();
    let mut logout = project.spawn(&["auth", "logout", "groq"]);
    // Another run of the binary gives the first time to get as far as the lock. The result is the same if it does not.
    project.run(&["--list-models"]);
    assert_eq!(stored(&project), json!({"groq": key("g")}));
    project.write(AUTH, json!({"groq": key("g"), "xai": key("x")}).to_string());
    fs::remove_dir(&lock).unwrap();
    assert!(logout.wait().unwrap().success());
    assert_eq!((stored(&project), lock.exists()), (json!({"xai": key("x")}), false));

    fs::create_dir(&lock).unwrap();
    File::open(&lock).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    project.run(&["auth", "logout", "xai"]).ok();
    assert_eq!((stored(&project), lock.exists()), (json!({}), false));
}
