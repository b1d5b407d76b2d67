//! What only Pi can use is listed, left alone, and explained when it is chosen.

use super::*;

fn pi_users_project() -> Project {
    let project = Project::new();
    project.settings(json!({
        "defaultTools": ["+codemode", "+tool_search"], "codemode": {"mode": "only"},
        "extensions": ["~/listed.ts", "-builtin:mcp"], "packages": ["npm:kit", "npm:never-installed"],
        "enabledModels": ["mock/*", "openai-codex/*"], "tuiMode": "regular", "cacheWarming": "idle",
    }));
    let sign_in = json!({"type": "oauth", "access": "SECRET", "refresh": "SECRET", "expires": 1});
    let cloud = json!({"type": "api_key", "key": "SECRET"});
    let auth = json!({"anthropic": sign_in, "openai-codex": sign_in, "amazon-bedrock": cloud, "google-vertex": cloud});
    project.write("~/.pi/agent/auth.json", auth.to_string());
    let mut models: Value = project.read("~/.pi/agent/models.json").parse().unwrap();
    models["providers"]["my-bedrock"] = json!({
        "baseUrl": project.server.origin, "api": "bedrock-converse-stream", "apiKey": "SECRET",
        "models": [{"id": "titan"}],
    });
    project.write("~/.pi/agent/models.json", models.to_string());
    for name in [
        "~/listed.ts",
        "~/.pi/agent/extensions/found.ts",
        "~/.pi/agent/extensions/folder/index.ts",
        "~/.pi/agent/npm/node_modules/kit/extensions/packaged.js",
    ] {
        project.write(name, "export default () => {};");
    }
    project
}

fn configuration(project: &Project) -> String {
    project.sh("cd ~; find . -type f ! -path '*/sessions/*' ! -path '*/pihost/*' ! -path './.rustup/*' -exec cksum {} + | sort")
}

#[test]
fn doctor_lists_it_and_it_stops_no_run() {
    let project = pi_users_project();
    let before = configuration(&project);
    let report = project.run(&["doctor"]).ok().stdout;
    assert_has!(report, "listed.ts", "found.ts", "folder", "packaged.js", "never-installed", "codemode");
    assert_has!(report, "anthropic", "openai-codex", "amazon-bedrock", "google-vertex", "my-bedrock");
    assert_lacks!(report, "SECRET");

    project.server.script([say("fine")]);
    assert_eq!(project.run(&["-p", "go"]).ok().stdout, "fine\n");
    assert_eq!(project.server.last().tool_names(), ["read", "bash", "edit", "write"]);
    assert_lacks!(project.run(&["--list-models"]).ok().stdout, "anthropic", "codex", "bedrock", "vertex");
    assert_eq!(configuration(&project), before);
}

#[test]
fn choosing_it_gives_a_clear_message() {
    let project = pi_users_project();
    let before = configuration(&project);
    for (arguments, cause) in [
        ("--model anthropic/claude-opus-5-5 -p go", "subscription"),
        ("--model openai-codex/any -p go", "cannot use openai-codex"),
        ("--model amazon-bedrock/any -p go", "cannot use amazon-bedrock"),
        ("--model google-vertex/any -p go", "cannot use google-vertex"),
        ("--model my-bedrock/titan -p go", "bedrock-converse-stream"),
        ("--tools +codemode -p go", "codemode"),
        ("-e ../home/listed.ts -p go", "Pi extension"),
        ("-e npm:kit -p go", "Pi"),
        ("auth login openai-codex", "cannot use openai-codex"),
        ("auth print-bearer-token --provider anthropic", "subscription"),
        ("install npm:other", "pi install"),
    ] {
        let message = project.run(&arguments.split(' ').collect::<Vec<_>>()).failure();
        assert_has!(message, cause);
        assert_lacks!(message, "SECRET");
    }
    assert_eq!((project.server.requests().len(), configuration(&project)), (0, before));
}

#[test]
fn a_default_or_a_sessions_model_that_cannot_be_used_gives_way_with_a_notice() {
    let project = pi_users_project();
    for provider in ["amazon-bedrock", "anthropic"] {
        project.settings(json!({"defaultProvider": provider, "defaultModel": "claude-opus-5-5"}));
        assert_has!(turn(&Agent::Pihost, &project, &[], "go").stderr, provider);
    }
    project.settings(json!({}));
    let entries = [user_entry("one"), json!({"type": "model_change", "provider": "openai-codex", "modelId": "any"})];
    write_session(&project, "codex.jsonl", entries);
    assert_has!(turn(&Agent::Pihost, &project, &["--session", "codex.jsonl"], "two").stderr, "openai-codex");
    assert_eq!(prompts(&project), ["one", "two"]);
}
