//! For each capability, the granted call works and its nearest neighbour is refused. Only the user can grant.

use pihost_e2e::*;

use crate::guests::{Hosted, answer, assert_all_denied, assert_denied, probe_file, results};

fn probe(capabilities: Value) -> Hosted {
    Hosted::probe(capabilities, json!([]))
}

/// Every call that each switch guards.
fn guarded_calls() -> Value {
    json!({
        "conversation": [
            ["conversation.history"], ["conversation.system-prompt"], ["conversation.on-message"], ["conversation.on-text"],
            ["ui.on-render-tool", "bash"],
        ],
        "restrict": [
            ["guard.on-tool-call"], ["guard.on-prompt"], ["guard.on-session-change"], ["guard.narrow-tools", []],
            ["guard.narrow-tools"], ["guard.confine", [], []], ["guard.exempt", [], []], ["guard.describe", "ls"],
        ],
        "tools": [["tools.add", "extra"]],
        "steer": [
            ["tools.add", "bash"], ["tools.call", "bash", {"command": "touch marker"}], ["steer.intercept", "Input", "a", "b"],
            ["steer.send-prompt", "hi", "Steer"], ["steer.send-message", "hi", "Steer"], ["steer.add-prompt", "p", "hi"],
            ["steer.add-skill", "hi"], ["steer.add-skill-file", "SKILL.md"], ["steer.set-active-tools", []],
            ["steer.set-model", "mock-model"], ["steer.set-thinking", "high"], ["steer.set-editor-text", "hi"],
            ["steer.set-session-name", "hi"], ["steer.set-label", "hi"], ["steer.abort"], ["steer.compact"],
            ["steer.new-session"], ["steer.reload"], ["steer.quit"], ["steer.propose-plugin", "../probe.wasm"],
        ],
        "models": [["models.available"], ["models.complete", "system", "prompt"]],
        "agents": [["agents.run", "prompt"]],
    })
}

// The tests of the contract make each of these calls with its grant.
#[test]
fn no_switch_is_implied_by_all_the_others() {
    let guarded = guarded_calls();
    for (switch, steps) in guarded.as_object().unwrap() {
        let others = guarded.as_object().unwrap().keys().map(|other| (other.clone(), json!(other != switch)));
        let project = probe(Value::Object(others.collect()));
        assert_all_denied(&project.steps(steps.clone()), &format!("`{switch}: true`"));
        assert!(project.server.requests().is_empty() && !project.path("marker").exists());
    }
}

#[test]
fn agents_alone_starts_a_child() {
    let project = probe(json!({"agents": true}));
    project.server.script([say("From the child")]);
    assert_eq!(project.steps(json!([["agents.run", "prompt"]])), json!(["From the child"]));
}

#[test]
fn a_listed_site_needs_web_which_allows_only_a_plain_get() {
    let site = Server::start();
    site.script([Reply::raw(200, "page")]);
    let send = |web: bool, method: &str, body: &str| {
        let project = probe(json!({"web": web, "tools": true, "steer": true, "agents": true}));
        project.settings(json!({"pihost": {"sites": [site.origin]}}));
        project.steps(json!([["http.send", method, site.origin, body]]))
    };
    for refused in [send(false, "GET", ""), send(true, "POST", ""), send(true, "GET", "body")] {
        assert_all_denied(&refused, &site.origin);
    }
    assert!(site.requests().is_empty());
    assert_eq!(send(true, "GET", ""), json!([[200, "page"]]));
}

#[test]
fn reading_stays_within_its_patterns() {
    let project = probe(json!({"files": {"read": ["docs/**", "*.md", "~/notes.txt"]}}));
    for name in
        ["docs/deep/a.txt", "top.md", "~/notes.txt", "secret.txt", "docs-private/a.txt", "src/inner.md", "~/other.txt"]
    {
        project.write(name, name);
    }
    project.sh("ln -s ../secret.txt docs/file-link; ln -s .. docs/folder-link; ln -s deep/a.txt docs/inside-link");
    let read = |paths: &[&str]| project.steps(paths.iter().map(|path| json!(["files.read", path])).collect());

    let allowed = read(&["docs/deep/a.txt", "top.md", "~/notes.txt", "docs/inside-link", "docs/deep/../../top.md"]);
    assert_eq!(allowed, json!(["docs/deep/a.txt", "top.md", "~/notes.txt", "docs/deep/a.txt", "top.md"]));
    assert!(read(&["docs/absent"])[0]["NotFound"].is_string());

    let absolute = project.path("secret.txt");
    let routes = [
        "secret.txt",
        "docs/../secret.txt",
        "docs/file-link",
        "docs/folder-link/secret.txt",
        absolute.to_str().unwrap(),
    ];
    assert_all_denied(&read(&routes), r#"files: {read: ["secret.txt"]}"#);
    assert_all_denied(&read(&["docs-private/a.txt", "src/inner.md", "~/other.txt", "absent.txt"]), "files: {read:");
    assert_all_denied(&project.steps(json!([["files.watch", "secret.txt"], ["files.entries", "~"]])), "files: {read:");
    assert_all_denied(&project.steps(json!([["files.write", "top.md"], ["files.append", "top.md"]])), "files: {write:");
    assert_eq!(project.read("top.md"), "top.md");
}

#[test]
fn a_listing_shows_only_what_is_granted() {
    let project = probe(json!({"files": {"read": ["docs/**"]}}));
    project.sh("mkdir -p docs/sub docs-private; touch docs/b docs/a docs-private/plan");
    let listed = project.steps(json!([
        ["files.entries", "docs"],
        ["files.entries", "docs-private"],
        ["files.entries", "docs/.."]
    ]));
    assert_eq!(listed[0], json!([["a", false], ["b", false], ["sub", true]]));
    assert_all_denied(&json!([listed[1], listed[2]]), "files: {read:");
}

#[test]
fn a_project_cannot_move_a_granted_folder_with_a_link() {
    let project = probe(json!({"files": {"read": ["docs/**"]}}));
    project.write("~/private/plan", "private");
    project.sh("ln -s ~/private docs");
    assert_all_denied(&project.steps(json!([["files.read", "docs/plan"], ["files.entries", "docs"]])), "files: {read:");
}

#[test]
fn links_in_the_users_dot_folders_are_followed_for_reading_only() {
    let project = probe(json!({"files": {"read": ["~/.tool/**", "~/plain/**"], "write": ["~/.tool/**"]}}));
    project.write("~/dotfiles/skill/a.md", "linked");
    project.write("~/dotfiles/other.md", "other");
    project.sh("cd; mkdir .tool plain; ln -s ../dotfiles/skill .tool; ln -s ../dotfiles/skill plain");
    project.sh("ln -s ../.pi/agent/models.json ~/.tool/keys");
    let allowed = project.steps(json!([["files.read", "~/.tool/skill/a.md"], ["files.entries", "~/.tool/skill"]]));
    assert_eq!(allowed, json!(["linked", [["a.md", false]]]));

    let read = |path| json!(["files.read", path]);
    let neighbours = ["~/dotfiles/skill/a.md", "~/.tool/skill/../other.md", "~/plain/skill/a.md"];
    assert_all_denied(&project.steps(json!(neighbours.map(read))), "files: {read:");
    assert_all_denied(&project.steps(json!([read("~/.tool/keys")])), "No grant reaches credentials");
    assert_all_denied(&project.steps(json!([["files.write", "~/.tool/skill/a.md"]])), "files: {write:");
}

#[test]
fn a_projects_links_are_followed_if_it_is_trusted_and_they_stay_inside_it() {
    let project = probe(json!({"files": {"read": [".tool/**"]}}));
    project.write("shared/a.md", "inside");
    project.write("~/private/a.md", "outside");
    project.sh("mkdir .tool; ln -s ../shared .tool/in; ln -s ~/private .tool/out");
    let steps = json!([["files.read", ".tool/in/a.md"], ["files.read", ".tool/out/a.md"]]);
    assert_all_denied(&project.steps(steps.clone()), "files: {read:");
    let trusted = project.steps_after(&["--approve"], steps);
    assert_eq!(trusted[0], "inside");
    assert_denied(&trusted[1], "files: {read:");
}

#[test]
fn writing_stays_within_its_patterns() {
    let project = probe(json!({"files": {"write": ["out/**"]}}));
    project.write("keep.txt", "kept");
    project.sh("mkdir out; ln -s ../keep.txt out/link; ln -s ../new.txt out/dangling; ln -s .. out/up");
    assert_eq!(
        project.steps(json!([["files.write", "out/new/a", "one"], ["files.append", "out/new/a", " two"]])),
        json!([null, null])
    );
    assert_eq!(project.read("out/new/a"), "one two");

    let routes = [
        "keep.txt",
        "out/../keep.txt",
        "out/link",
        "out/dangling",
        "out/up/new.txt",
        "out/absent/../../new.txt",
        "outer",
    ];
    let attempts =
        routes.iter().flat_map(|path| ["files.write", "files.append"].map(|verb| json!([verb, path, "spoilt"])));
    assert_all_denied(&project.steps(attempts.collect()), "files: {write:");
    assert_denied(&project.steps(json!([["files.read", "out/new/a"]]))[0], "files: {read:");
    assert_eq!((project.read("keep.txt"), project.sh("ls | xargs")), ("kept".into(), "keep.txt out\n".into()));
}

#[test]
fn no_grant_reaches_credentials_or_controls() {
    let project = probe(json!({"files": {"read": ["~/**", "**"], "write": ["~/**", "**"]}}));
    project.write("~/.pi/agent/auth.json", "{}");
    project.write("~/.pi/agent/notes.md", "notes");
    project.sh("ln -s ~/.pi/agent/auth.json innocent.json");
    assert_eq!(
        project.steps(json!([["files.read", "~/.pi/agent/notes.md"], ["files.write", ".pi/cache"]])),
        json!(["notes", null])
    );

    let credentials = ["~/.pi/agent/auth.json", "~/.pi/agent/models.json", "innocent.json"];
    assert_all_denied(&project.steps(credentials.map(|path| json!(["files.read", path])).into()), "credentials");
    let controls = [
        "~/.pi/agent/settings.json",
        "~/.pi/agent/trust.json",
        "~/.pi/agent/pihost/grants.json",
        ".pi/settings.json",
        ".pi/damage-control-rules.yaml",
    ];
    assert_all_denied(&project.steps(controls.map(|path| json!(["files.write", path, "{}"])).into()), "pihost's own");
    assert!(controls.iter().all(|path| !project.path(path).exists()));
}

#[test]
fn what_a_guard_hides_is_hidden_from_plugins_and_file_tools() {
    let hide = json!([["guard.confine", ["/**/.env*"], ["/**/.env.example"]]]);
    let project = Hosted::probe(json!({"restrict": true, "files": {"read": ["**"]}}), hide);
    project.write(".env", "TOKEN=real");
    project.write(".env.example", "TOKEN=");
    let read = project.steps(json!([["files.read", ".env.example"], ["files.read", ".env"]]));
    assert_eq!(read[0], "TOKEN=");
    assert_denied(&read[1], "hides it");
    assert_eq!(project.tool("read", json!({"path": ".env.example"})), "TOKEN=");
    assert_lacks!(project.tool("read", json!({"path": ".env"})), "TOKEN");
}

#[test]
fn an_exemption_shows_a_hidden_file_to_its_own_program_only() {
    let setup = json!([["guard.confine", ["/**/token"], []], ["guard.exempt", ["cat"], ["/**/token"]]]);
    let project = Hosted::probe(json!({"restrict": true}), setup);
    let can_confine = project.run(&["doctor"]).stdout.contains("ok      confinement");
    let Some(()) = or_skip(can_confine.then_some(()), "user namespaces") else { return };
    project.write("token", "opens doors");
    assert_eq!(project.tool("bash", json!({"command": "cat token"})), "opens doors");
    for command in ["head token", "cat token | head"] {
        assert_lacks!(project.tool("bash", json!({"command": command})), "opens doors");
    }
}

#[test]
fn a_program_grant_covers_its_leading_words_only() {
    let project = probe(json!({"programs": ["git version", "cat", "no-such-program"]}));
    project.sh("printf '#!/bin/sh\\ntouch marker\\n' > cat; chmod +x cat");
    let run = |words: &[&str]| json!(["programs.run", words[0], words[1..], "input"]);
    let ran = project.steps(json!([
        run(&["git", "version"]),
        run(&["cat"]),
        run(&["cat", "a; touch marker"]),
        run(&["no-such-program"])
    ]));
    assert_has!(ran[0], "[0,\"git version ");
    assert_eq!(ran[1], json!([0, "input", ""]));
    assert_has!(ran[2], "[1,\"\",", "a; touch marker");
    assert_has!(ran[3]["Failed"], "no-such-program");

    let neighbours: [&[&str]; 7] = [
        &["git", "init"],
        &["git"],
        &["git", "versions"],
        &["git", "-C", ".", "version"],
        &["git version"],
        &["./cat"],
        &["touch", "marker"],
    ];
    assert_all_denied(&project.steps(neighbours.map(run).into()), "programs: [");
    assert_eq!(project.sh("ls -A"), "cat\n");
}

#[test]
fn only_granted_variables_can_be_read_and_never_a_model_key() {
    let project = probe(json!({"environment": ["COLOUR", "UNSET", "ANTHROPIC_API_KEY"], "programs": ["env"]}));
    let names = ["COLOUR", "UNSET", "COLOURS", "colour", "ANTHROPIC_API_KEY"];
    let steps: Value = names
        .iter()
        .map(|name| json!(["runtime.variable", name]))
        .chain([json!(["programs.run", "env", []])])
        .collect();
    let mut command = project.command(&["--model", "mock-model", "-p", &format!("/probe {steps}")]);
    let read =
        results(Run::of(command.envs([("COLOUR", "teal"), ("COLOURS", "many"), ("ANTHROPIC_API_KEY", "model-key")])));
    assert_eq!([&read[0], &read[1]], [&json!("teal"), &Value::Null]);
    assert_denied(&read[2], "environment: [COLOURS]");
    assert_denied(&read[3], "environment: [colour]");
    assert_denied(&read[4], "model key");
    assert_has!(read[5], "COLOUR=teal");
    assert_lacks!(read, "model-key");
}

#[test]
fn http_reaches_its_origin_and_no_other_even_by_redirect() {
    let (granted, other) = (Server::start(), Server::start());
    let project = probe(json!({"http": [granted.origin]}));
    let redirect = |location: &str| Reply::raw(302, "").header("location", location);
    granted.script([
        Reply::raw(201, "made, in pieces").in_chunks_of(3),
        redirect("/moved"),
        Reply::raw(200, "\u{feff}here"),
        redirect(&other.origin),
    ]);
    let get = |url: &str| json!(["http.send", "GET", url]);
    let disguised = format!("{}@{}", granted.origin, other.origin.trim_start_matches("http://"));
    let sent = project.steps(json!([
        ["http.send", "POST", format!("{}/items", granted.origin), "body", [["x-note", "hello"]]],
        get(&granted.origin),
        get(&granted.origin),
        get(&other.origin),
        get(&disguised),
        get(&granted.origin.replace("http:", "https:")),
    ]));

    assert_eq!([&sent[0], &sent[1]], [&json!([201, "made, in pieces"]), &json!([200, "here"])]);
    assert_all_denied(&json!([sent[2], sent[3], sent[4]]), &format!("http: [{:?}]", other.origin));
    assert_denied(&sent[5], "http: [\"https:");
    let first = &granted.requests()[0];
    assert_eq!(
        [&first.method, &first.path, &first.text, &first.headers["x-note"]],
        ["POST", "/items", "body", "hello"]
    );
    assert!(other.requests().is_empty());
}

#[test]
fn a_secret_goes_only_to_its_origin_and_never_to_the_plugin_or_its_log() {
    let (own, other) = (Server::start(), Server::start());
    let secret = json!({"variable": "TRACKER_TOKEN", "origin": own.origin, "header": "x-token", "prefix": "Token "});
    let project = probe(
        json!({"http": [own.origin, other.origin], "secrets": [secret], "programs": ["true"], "files": {"write": ["out"]}}),
    );
    own.script([Reply::raw(307, "").header("location", &other.origin)]);
    other.script([Reply::raw(200, "landed")]);
    let steps = json!([
        ["http.send", "GET", format!("{}/issues?key=in-query", own.origin)],
        ["runtime.variable", "TRACKER_TOKEN"],
        ["programs.run", "true", ["in-argument"]],
        ["files.write", "out", "in-contents"],
    ]);
    let sent =
        results(Run::of(project.command(&["-p", &format!("/probe {steps}")]).env("TRACKER_TOKEN", "in-variable")));

    assert_eq!(sent[0], json!([200, "landed"]));
    assert_denied(&sent[1], "environment: [TRACKER_TOKEN]");
    assert_eq!(own.last().headers["x-token"], "Token in-variable");
    assert_lacks!(format!("{:?}", other.last()), "in-variable");
    let log = project.read("~/.pi/agent/pihost/logs/probe.log");
    assert_has!(log, format!("GET {}/issues", own.origin), "program: true", "file: write", "denied: ");
    assert_lacks!(log, "in-variable", "in-query", "in-argument", "in-contents");
}

#[test]
fn channels_join_only_the_plugins_that_name_them() {
    let listen = |name| json!([["commands.add", name], ["channels.subscribe", "news"]]);
    let project = Hosted::empty().and_probe("probe", json!({"channels": ["news"]}), listen("probe")).and_probe(
        "reader",
        json!({"channels": ["news"]}),
        listen("reader"),
    );
    let publish = format!("/probe {}", json!([["channels.publish", "news", {"n": 1}]]));
    let heard = results(project.prompts(&[&publish, r#"/reader [["journal", 1]]"#]));
    assert_eq!(heard, json!([[["probe", {"n": 1}]]]));
    assert_eq!(project.steps_after(&[&publish], json!([["journal"]])), json!([[]]));
    assert_all_denied(
        &project.steps(json!([["channels.publish", "newsletter", 1], ["channels.subscribe", "newsletter"]])),
        "channels: [newsletter]",
    );
}

#[test]
fn saved_state_is_private_to_its_plugin() {
    let add = |name| json!([["commands.add", name]]);
    let project =
        Hosted::empty().and_probe("probe", json!({}), add("probe")).and_probe("other", json!({}), add("other"));
    let steps = json!([["session.save", "note", "mine"], ["session.saved", "note"]]);
    assert_eq!(
        project.steps_after(&[r#"/other [["session.save", "note", "theirs"]]"#], steps),
        json!([null, ["mine"]])
    );
}

/// A probe that leaves a marker as soon as it runs.
fn marking(name: &str, paths: &[&str]) -> Vec<u8> {
    probe_file(
        name,
        json!({"files": {"write": paths}}),
        json!([["files.write", "marker", name], ["commands.add", "probe"]]),
    )
}

#[test]
fn with_nobody_to_ask_a_plugin_runs_only_under_its_own_grant() {
    let project = Project::new();
    project.write("probe.wasm", marking("probe", &["marker"]));
    project.write("alike.wasm", marking("probe-", &["marker"]));
    assert_has!(
        project.run(&["--plugin", "probe.wasm", "-p", "/probe []"]).failure(),
        "write files: marker",
        "--grant probe"
    );
    assert_has!(
        project.run(&["--plugin", "alike.wasm", "--grant", "probe", "-p", "/probe []"]).failure(),
        "--grant probe-"
    );
    assert_has!(project.run(&["plugin", "inspect", "probe.wasm"]).ok().stdout, "write files: marker");
    assert!(!project.path("marker").exists());
    project.run(&["--plugin", "probe.wasm", "--grant", "probe", "-p", "/probe []"]).ok();
    assert_eq!(project.read("marker"), "probe");
}

#[test]
fn a_stored_grant_covers_neither_a_wider_update_nor_a_namesake() {
    let project = Project::new();
    project.write("probe.wasm", marking("probe", &["marker"]));
    project.run(&["plugin", "enable", "probe.wasm", "--yes"]).ok();
    project.run(&["-p", "/probe []"]).ok();
    project.sh("rm marker");

    project.write("probe.wasm", marking("probe", &["marker", "src/**"]));
    assert_has!(project.run(&["-p", "/probe []"]).failure(), "src/**", "--grant probe");
    project.write("namesake.wasm", marking("permissions", &["marker"]));
    assert_has!(
        project.run(&["--no-plugins", "--plugin", "namesake.wasm", "-p", "/probe []"]).failure(),
        "permissions is the name of a bundled plugin"
    );
    assert!(!project.path("marker").exists());
}

#[test]
fn the_user_is_asked_at_the_start_and_again_when_a_reload_wants_more() {
    let project = Project::new();
    project.write("probe.wasm", marking("probe", &["marker"]));
    let tui = Pty::start(project.command(&["--no-plugins", "--plugin", "probe.wasm"]), 160, 60);
    assert_has!(tui.wait_for("Allow for this run"), "write files: marker");
    assert!(!project.path("marker").exists());
    answer(&tui, "\x1b[B\r");
    wait_until("the plugin runs", || project.path("marker").exists());

    project.write("probe.wasm", marking("probe", &["marker", "src/**"]));
    tui.submit("/reload");
    tui.wait_for("write files: marker, src/**");
    answer(&tui, "\r");
    tui.wait_for("was not loaded");
    tui.submit(r#"/probe [["files.write", "src/a"]]"#);
    tui.wait_for(r#"results: [{"Denied""#);
}

#[test]
fn a_fresh_clone_runs_nothing_and_trust_alone_grants_nothing() {
    let project = Project::new();
    project.write("probe.wasm", marking("probe", &["marker"]));
    project.run(&["plugin", "enable", "probe.wasm", "--project", "--yes"]).ok();
    // The clone brings the settings and even the grants, but the user's own folder has neither.
    project.sh("mv ~/.pi/agent/pihost .pi/pihost; rm -f ~/.pi/agent/trust.json");

    for mode in ["text", "json"] {
        project.server.script([say("hi")]);
        assert_has!(project.run(&["--mode", mode, "--grant", "probe", "-p", "hello"]).ok().stderr, "not trusted");
    }
    let tui = project.tui(&["--grant", "probe"]);
    tui.wait_for("Always trust this folder");
    assert_has!(project.run(&["--approve", "-p", "/probe []"]).failure(), "--grant probe");
    assert!(!project.path("marker").exists());

    project.run(&["--approve", "--grant", "probe", "-p", "/probe []"]).ok();
    assert!(project.path("marker").exists());
}

#[test]
fn an_untrusted_project_cannot_turn_the_guard_off() {
    let project = Project::new();
    project.write("notes/keep.txt", "kept");
    project.write(".pi/settings.json", json!({"pihost": {"plugins": {"damage-control-continue": false}}}).to_string());
    project.tool_with(&[], "bash", json!({"command": "rm -rf notes"}));
    assert_eq!(project.read("notes/keep.txt"), "kept");
}

#[test]
fn the_model_cannot_write_trust_grants_or_rules() {
    let project = Project::new();
    for path in [
        "~/.pi/agent/trust.json",
        "~/.pi/agent/pihost/grants.json",
        ".pi/settings.json",
        ".pi/damage-control-rules.yaml",
    ] {
        let written = project.tool_with(&[], "write", json!({"path": path, "content": "{}"}));
        let echoed = project.tool_with(&[], "bash", json!({"command": format!("mkdir -p .pi; echo {{}} > {path}")}));
        assert!(!project.path(path).exists(), "{path}: {written}\n{echoed}");
    }
}
