//! `pihost mcp`, and what people put in mcp.json.

use super::*;

fn mcp(project: &Project, words: &str) -> Run {
    Run::of(project.command(&["mcp"]).args(words.split(' ')))
}

const ADDITIONS: [&str; 3] = [
    "add files --env A=b=c --cwd sub --exposure direct --description Files -- npx -y server --env x",
    "add docs --url https://example.com/mcp --bearer-token-env-var DOCS_TOKEN --header X-Team=a=b",
    "add sso --url https://example.com/sso --oauth-client-id me --oauth-callback-port 8765",
];

#[test]
fn adding_and_removing_changes_only_that_entry() {
    let project = Project::new();
    let file = project.write("~/.pi/agent/mcp.json", r#"{"autoEnableCodemode": false}"#);
    ADDITIONS.iter().for_each(|words| assert_has!(mcp(&project, words).ok().stdout, "Added the MCP server"));
    assert_has!(mcp(&project, "add sso other").ok().stdout, "Replaced");
    assert_has!(mcp(&project, "add -l ours -- ./serve").ok().stdout, "ignored until you trust this project");
    assert_has!(mcp(&project, "remove ours").failure(), "add --local");
    mcp(&project, "remove -l ours").ok();
    mcp(&project, "remove files").ok();
    let docs = json!({"url": "https://example.com/mcp", "headers": {"X-Team": "a=b", "Authorization": "Bearer ${DOCS_TOKEN}"}});
    let expected = json!({"autoEnableCodemode": false, "mcpServers": {"docs": docs, "sso": {"command": "other"}}});
    assert_eq!(project.read(&file).parse::<Value>().unwrap(), expected);

    mcp(&project, "add a-b x").ok();
    let before = project.read(&file);
    for (words, why) in [
        ("add a.b x", "only letters"),
        ("add a_b x", "names of a-b's"),
        ("add a --url example.com", "http or https URL"),
        ("add a --env A x", "NAME=VALUE"),
        ("add a", "required"),
        ("login sso", "has no sign-in"),
        ("logout nope", "Configured: docs, sso, a-b"),
    ] {
        assert_has!(mcp(&project, words).failure(), why);
    }
    assert_eq!(project.read(&file), before);
    for (text, why) in [
        ("{\n  // mine\n}", "comments"),
        ("{\n\"mcpServers\": {oops", "line 2"),
        (r#"{"mcpServers": []}"#, "an object"),
    ] {
        project.write(&file, text);
        assert_has!(mcp(&project, "add a x").failure(), why);
        assert_eq!(project.read(&file), text);
    }
}

#[test]
fn pi_writes_the_same_entries() {
    let Some(Agent::Pi(folder)) = Agent::pi() else { return };
    let [ours, theirs] = [Project::new(), Project::new()];
    for words in ADDITIONS {
        mcp(&ours, words).ok();
        Run::of(
            Agent::node(&folder, &theirs).arg(folder.join("node_modules/.bin/pi")).arg("mcp").args(words.split(' ')),
        )
        .ok();
    }
    let [ours, theirs] = [ours, theirs].map(|project| project.read("~/.pi/agent/mcp.json").parse::<Value>().unwrap());
    assert_eq!(ours["mcpServers"], theirs["mcpServers"]);
}

#[test]
fn listing_connects_and_reads_a_file_as_an_editor_saves_it() {
    let project = Project::new();
    assert_has!(mcp(&project, "list").ok().stdout, "There are no MCP servers");
    let entry = with(scripted(&project, &[]), json!({"type": "Stdio", "exposure": "Direct", "autoApprove": []}));
    project.write(
        "~/.pi/agent/mcp.json",
        format!("\u{feff}{{\r\n// Mine\r\n\"mcpServers\": {{\"s\": {entry},}}\r\n\r\n}}"),
    );
    assert_has!(mcp(&project, "list").ok().stdout, "s: connected, 10 tools (direct, global)", "tools: echo, crash,");
    assert_has!(play_mcp(&project, &[], &[]).1, "s: connected, 10 tools");
    assert_none_is_left(&project);
}

#[test]
fn each_bad_entry_is_named_and_no_value_is_quoted() {
    let project = Project::new();
    let bad = [
        ("old", json!({"type": "sse", "url": "http://127.0.0.1/sse"}), "SSE transport"),
        ("bare", json!({}), "it needs `command`"),
        ("text", json!("hunter2"), "must be an object"),
        ("words", json!({"command": "x", "args": "--key hunter2"}), "`args` must be a list"),
        ("head", json!({"url": "https://example.com", "headers": "hunter2"}), "`headers` must be"),
        ("never", json!({"command": "x", "timeout": 0}), "positive number"),
        ("shown", json!({"command": "x", "toolExposure": {"a": "hiden"}}), "must be one of direct"),
        ("keyed", json!({"url": "https://example.com", "auth": {"provider": "mock"}}), "only your own mcp.json"),
        (
            "back",
            json!({"url": "https://example.com", "oauth": {"callbackUrl": "http://example.com/"}}),
            "on localhost",
        ),
    ];
    let mut servers: Value = bad.iter().map(|(name, entry, _)| (*name, entry.clone())).collect();
    (servers["down"], servers["off"]) = (json!({"command": "false"}), json!({"command": "x", "disabled": true}));
    project.write(".pi/mcp.json", json!({"mcpServers": servers}).to_string());
    assert_has!(mcp(&project, "list").ok().stdout, "ignored until you trust");

    let run = mcp(&project, "list --json --approve");
    let report: Value = run.stdout.parse().unwrap();
    assert_eq!((run.code, report["errors"].as_array().unwrap().len()), (Some(1), bad.len()));
    bad.iter().enumerate().for_each(|(at, (name, _, why))| assert_has!(report["errors"][at], name, why));
    assert_eq!([0, 1].map(|at| report["servers"][at]["state"].clone()), ["failed", "disabled"]);
    assert_lacks!(run.stdout, "hunter2");
    assert_has!(project.run(&["--approve", "doctor"]).stdout, "PROBLEM configuration", "SSE transport");
}
