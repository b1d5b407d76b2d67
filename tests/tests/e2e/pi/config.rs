//! Settings and other configuration files: as people save them, broken, and being written to.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::compare::same_as_pi;
use super::*;

const SETTINGS: &str = "~/.pi/agent/settings.json";

/// What the model is sent when every file has gone through `save`.
fn request_with_files(save: fn(&str) -> String) -> String {
    let project = Project::new();
    let pretty = |value: Value| serde_json::to_string_pretty(&value).unwrap();
    let model = json!({
        "baseUrl": project.server.origin, "api": "openai-completions", "models": [{"id": "modèle", "reasoning": true}],
    });
    for (name, text) in [
        ("~/.pi/agent/models.json", pretty(json!({"providers": {"mock": model}}))),
        ("~/.pi/agent/auth.json", pretty(json!({"mock": {"type": "api_key", "key": "stored"}}))),
        ("~/.pi/agent/trust.json", pretty(json!({project.dir.to_str().unwrap(): true}))),
        (SETTINGS, pretty(json!({"defaultThinkingLevel": "low", "packages": ["./paquet"]}))),
        (".pi/settings.json", pretty(json!({"defaultTools": ["read", "bash"]}))),
        ("~/.pi/agent/paquet/package.json", pretty(json!({"pi": {"skills": ["compétences"]}}))),
        (
            "~/.pi/agent/paquet/compétences/cafe/SKILL.md",
            "---\nname: cafe\ndescription: Brew: café\n---\nGrind.\nPour.".into(),
        ),
        (".pi/prompts/résumé.md", "---\ndescription: Déjà vu\n---\nSum up $1.\nBriefly.".into()),
        (".pi/SYSTEM.md", "Sois précis.\nToujours.".into()),
        ("~/.pi/agent/APPEND_SYSTEM.md", "Añadido.\nDos.".into()),
        ("AGENTS.md", "Größe zählt.\nZwei.".into()),
        ("~/.pi/damage-control-rules.yaml", "bashToolPatterns:\n  - pattern: '^touch'\n    reason: Déconseillé".into()),
    ] {
        project.write(name, save(&text));
    }
    project.server.script([say("a"), call("bash", json!({"command": "touch a"})), say("b")]);
    project.run(&["-p", "/résumé this", "/skill:cafe now"]).ok();

    let request = project.server.last();
    assert_eq!((&*request.headers["authorization"], request.tool_names()), ("Bearer stored", vec!["read", "bash"]));
    assert_eq!(request.body["reasoning_effort"], "low");
    let sent = ["system", "user", "tool"].map(|role| texts_by(&request, role).join("\n")).join("\n");
    sent.replace(project.root.to_str().unwrap(), "")
}

#[test]
fn a_bom_crlf_or_blank_lines_change_nothing() {
    let clean = request_with_files(|text| format!("{text}\n"));
    assert_has!(clean, "Sois précis.", "Añadido.", "Größe", "Brew: café", "Sum up this.", "Grind.", "Déconseillé");
    assert_eq!(request_with_files(|text| format!("\u{feff}{text}")), clean);
    assert_eq!(request_with_files(|text| format!("\n\n{text}\n\n\n")), clean);
    assert_eq!(request_with_files(|text| format!("\u{feff}{text}\n").replace('\n', "\r\n")), clean);
}

#[test]
fn a_session_saved_by_an_editor_opens_the_same() {
    let project = Project::new();
    let file = write_session(&project, "edited.jsonl", [user_entry("café"), answer_entry("a")]);
    project.write(&file, format!("\u{feff}{}", project.read(&file).replace('\n', "\r\n\r\n").trim_end()));
    for _ in 0..2 {
        assert_eq!(turn(&Agent::Pihost, &project, &["--session", "edited.jsonl"], "next").stderr, "");
    }
    assert_eq!(prompts(&project), ["café", "next", "next"]);
}

#[test]
fn front_matter_loads_as_its_author_meant_it() {
    let project = Project::new();
    let cases = [
        ("colon", "description: Use when: tests fail", "Use when: tests fail"),
        ("hint", "argument-hint: [file] [mode]\ndescription: Hinted", "Hinted"),
        ("folded", "description: >-\n  Two\n  lines\ncolor: red", "Two lines"),
        ("wrapped", "description: Starts here\n  and goes on", "Starts here and goes on"),
        ("spaced", "\ndescription: Spaced  \n\nmetadata:\n  owner: me\n", "Spaced"),
    ];
    for (name, fields, _) in cases {
        let text = format!("\u{feff}---\n{fields}\n---\nBody\n").replace('\n', "\r\n");
        project.write(format!("~/.pi/agent/prompts/{name}.md"), &text);
        project.write(format!("~/.pi/agent/skills/{name}/SKILL.md"), &text);
    }
    let commands = Agent::Pihost.rpc(&project, &[]).get("get_commands")["commands"].clone();
    for (name, _, meant) in cases {
        for name in [name.into(), format!("skill:{name}")] {
            let found = list(&commands).iter().find(|command| command["name"] == name);
            assert_eq!(found.map(|command| &command["description"]), Some(&json!(meant)), "{name}");
        }
    }
}

#[test]
fn a_broken_skill_template_or_package_is_named_with_its_line_and_the_rest_load() {
    let project = Project::new();
    project.settings(json!({"packages": ["broken"]}));
    let broken = [
        ("skills/bad/SKILL.md", "---\ndescription: Bad\n*: deny\n---\n", "line 3"),
        ("prompts/bad.md", "\n\n---\ndescription: Bad\n*: deny\n---\n", "line 5"),
        ("broken/package.json", "{\n\"pi\": {},\n}", "line 3"),
    ];
    let paths = broken.map(|(name, text, _)| project.write(project.agent_dir.join(name), text));
    project.write("~/.pi/agent/prompts/good.md", "It works");
    let warnings = turn(&Agent::Pihost, &project, &[], "/good").stderr;
    assert_eq!(prompts(&project), ["It works"]);
    for (path, (_, text, line)) in paths.iter().zip(broken) {
        assert_has!(
            warnings.lines().find(|warning| warning.contains(path.to_str().unwrap())).unwrap_or(&warnings),
            path.display(),
            line
        );
        assert_eq!(project.read(path), text);
    }
}

#[test]
fn settings_that_break_while_it_runs_are_reported_and_never_overwritten() {
    let project = Project::new();
    let mut rpc = Agent::Pihost.rpc(&project, &[]);
    rpc.get("get_state");
    let broken = "{\n  \"theme\": \"light\",\n}\n";
    let path = project.write(SETTINGS, broken);
    assert_has!(rpc.refusal("set_steering_mode", json!({"mode": "all"})), path.display(), "line 3");
    assert_eq!(project.read(SETTINGS), broken);
    assert_has!(project.run(&["--mode", "rpc"]).failure(), path.display(), "line 3");
}

#[test]
fn saving_a_setting_keeps_the_link_the_mode_and_every_other_edit() {
    let project = Project::new();
    let real = project.write("~/dotfiles/settings.json", "{}");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, project.path(SETTINGS)).unwrap();
    let mut pihosts = [(); 4].map(|()| Agent::Pihost.rpc(&project, &[]));
    pihosts.iter_mut().for_each(|rpc| drop(rpc.get("get_state")));

    project.write(&real, "\u{feff}{\"zebra\": \"é\", \"retry\": {\"maxRetries\": 7}, \"apple\": [1.5]}\r\n");
    let changes = ["set_steering_mode", "set_follow_up_mode", "set_auto_retry", "set_auto_compaction"];
    let fields = json!({"mode": "all", "enabled": false});
    let ids: Vec<_> = pihosts.iter_mut().zip(changes).map(|(rpc, change)| rpc.send(change, fields.clone())).collect();
    pihosts.iter_mut().zip(ids).for_each(|(rpc, id)| assert_eq!(rpc.response(&id)["success"], true));

    let text = project.read(&real);
    let expected = json!({
        "zebra": "é", "retry": {"maxRetries": 7, "enabled": false}, "apple": [1.5],
        "steeringMode": "all", "followUpMode": "all", "compaction": {"enabled": false},
    });
    assert_eq!(text.trim_start_matches('\u{feff}').parse::<Value>().unwrap(), expected);
    assert!(text.find("zebra") < text.find("apple") && project.path(SETTINGS).is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_projects_settings_merge_into_the_users_and_old_names_still_count() {
    same_as_pi(|agent| {
        let project = two_model_project();
        project.settings(json!({
            "defaultProvider": "mock", "defaultModel": "plain", "queueMode": "all", "defaultTools": ["read", "grep"],
            "modelThinkingLevels": {"mock/thinker": "high"}, "compaction": {"enabled": false},
            "skills": {"enableSkillCommands": true, "customDirectories": ["~/old-skills"]},
            "httpIdleTimeoutMs": "disabled", "quietStartup": "header", "theme": "light/dark",
        }));
        let own =
            json!({"defaultModel": "thinker", "compaction": {"reserveTokens": 1}, "defaultTools": ["-grep", "+ls"]});
        project.write(".pi/settings.json", own.to_string());
        project.write("~/old-skills/relic/SKILL.md", "---\ndescription: From before\n---\nText");
        project.server.script([say("a")]);
        let mut rpc = agent.rpc(&project, &["--approve"]);
        rpc.ask("go");
        assert_has!(system_prompt(&project), "From before");
        let state = rpc.get("get_state");
        let chosen = ["steeringMode", "thinkingLevel", "autoCompactionEnabled"].map(|key| &state[key]);
        assert_eq!(json!(chosen), json!(["all", "high", false]));
        json!(project.server.last().tool_names())
    });
}

#[test]
fn the_agent_folder_may_be_under_xdg_config_home() {
    let project = Project::new();
    let listed = || Run::of(project.command(&["--list-models"]).env("XDG_CONFIG_HOME", project.path("~/xdg")));
    project.sh("mkdir -p ~/xdg/pi; cp -R ~/.pi/agent ~/xdg/pi");
    project.serve_model("openai-completions", json!({"id": "in-pis-folder"}));
    assert_has!(listed().ok().stdout, "in-pis-folder");
    project.sh("rm -r ~/.pi");
    assert_has!(listed().ok().stdout, "mock-model");
}

#[test]
fn commands_get_pis_variables() {
    same_as_pi(|agent| {
        let project = two_model_project();
        let command = "echo $PI_CODING_AGENT $PI_PROVIDER $PI_MODEL $PI_REASONING_LEVEL $PI_SESSION_ID; \
                       wc -l < \"$PI_SESSION_FILE\"";
        project.server.script([call("bash", json!({"command": command})), say("a")]);
        agent.run(&project, &["--model", "thinker:low", "--session-id", "mine", "-p", "go"]).ok();
        assert_has!(project.server.results()[0], "true mock thinker low mine\n");
        json!(project.server.results())
    });
}
