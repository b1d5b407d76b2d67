//! Which servers start, and which of their tools the model gets.

use super::*;
use crate::guests::{Hosted, answer, ready};

fn names(server: &str, tools: &str) -> Vec<String> {
    tools.split(' ').map(|tool| format!("mcp__{server}__{tool}")).collect()
}

/// Sorted, since servers connect in any order.
fn offered_with(project: &Project, flags: &[&str]) -> Vec<String> {
    play_mcp(project, flags, &[]);
    let mut tools = offered(project);
    tools.sort();
    tools
}

/// A scripted server of which only `echo` and `odd` are seen.
fn small(project: &Project, exposure: &str) -> Value {
    with(scripted(project, &[]), json!({"exposure": "hidden", "toolExposure": {"echo": exposure, "od*": exposure}}))
}

#[test]
fn the_plugin_loads_only_when_a_file_that_counts_lists_a_server() {
    let project = Project::new();
    let is_loaded =
        |flags: &[&str]| project.run(&[flags, &["-p", "/plugins"]].concat()).ok().stdout.contains("mcp 0.1.0");
    assert!(!is_loaded(&[]));
    configure(&project, json!({}));
    project.write(".pi/mcp.json", json!({"mcpServers": {"ours": scripted(&project, &[])}}).to_string());
    assert!(!is_loaded(&[]));
    for flags in [&["--approve", "--no-mcp"][..], &["--approve", "--no-plugins"]] {
        assert!(!is_loaded(flags));
    }
    assert_has!(project.run(&["--plugin", "mcp", "-p", "/mcp"]).ok().stderr, "There are no MCP servers");
    assert_eq!(heard(&project), [] as [Value; 0]);
    assert!(is_loaded(&["--approve"]));
    project.settings(json!({"extensions": ["-builtin:mcp"]}));
    assert!(!is_loaded(&["--approve"]));
}

#[test]
fn a_projects_entry_replaces_or_adjusts_the_users() {
    let project = Project::new();
    configure(
        &project,
        json!({"a": small(&project, "direct"), "b": small(&project, "direct"), "c": {"command": "absent"}}),
    );
    let ours = json!({"a": {"enabled": false}, "b": {"toolExposure": {"grow": "direct"}, "args": []}, "c": small(&project, "direct")});
    project.write(".pi/mcp.json", json!({"mcpServers": ours}).to_string());
    assert_eq!(offered_with(&project, &["--approve"]), [names("b", "grow"), names("c", "echo odd")].concat());
}

#[test]
fn many_tools_are_found_by_search_and_stay_found_on_that_branch() {
    let project = Project::new();
    configure(&project, json!({"big-one": with(scripted(&project, &["many"]), json!({"description": "All sorts"}))}));
    let forecast = ("mcp__big_one__forecastWeather", json!({"text": "Oslo"}));
    let (results, _) =
        play_mcp(&project, &[], &[forecast.clone(), ("tool_search", json!({"query": "weather"})), forecast]);
    let first = &project.server.requests()[0];
    assert_eq!(first.tool_names()[4..], ["tool_search"]);
    assert_has!(first.text, "- big-one: All sorts", "Be gentle.");
    assert_lacks!(first.text, "only a script");
    assert_eq!(
        results,
        [
            "Tool mcp__big_one__forecastWeather not found",
            "You can now call these tools:\n- mcp__big_one__forecastWeather: Does forecastWeather",
            r#"forecastWeather {"text": "Oslo"}"#,
        ]
    );
    assert_eq!(offered_with(&project, &["--continue"]), ["mcp__big_one__forecastWeather", "tool_search"]);
    assert_eq!(offered_with(&project, &[]), ["tool_search"]);
}

#[test]
fn exposure_and_the_tool_flags_choose_among_the_tools() {
    let project = Project::new();
    configure(&project, json!({"a": small(&project, "direct"), "b": small(&project, "codemode")}));
    assert_eq!(offered_with(&project, &[]), [names("a", "echo odd"), vec!["tool_search".into()]].concat());
    assert_eq!(offered_with(&project, &["--tools", "read"]), names("a", "echo odd"));
    assert_eq!(offered_with(&project, &["--tools", "read,mcp__b__*", "-xt", "mcp__b__odd"]), names("b", "echo"));
    assert_eq!(offered_with(&project, &["--no-tools"]), [""; 0]);
    let (results, _) = play_mcp(&project, &["-xt", "mcp__b__echo"], &[("tool_search", json!({"query": "echo crash"}))]);
    assert_eq!(results, ["You can now call these tools:\n- mcp__a__echo: Does echo"]);
}

#[test]
fn a_tool_list_that_changes_is_followed_in_either_revision() {
    for traits in [&[][..], &["stateless"]] {
        let project = Project::new();
        configure(&project, json!({"s": scripted(&project, traits)}));
        let (results, _) = play_mcp(
            &project,
            &[],
            &["grow", "grown", "grow"].map(|tool| (&*format!("mcp__s__{tool}").leak(), json!({}))),
        );
        assert_eq!(results, ["grow {}", "grown {}", "Tool mcp__s__grow not found"]);
        assert_eq!(heard_of(&project, "server/discover").len(), traits.len());
    }
}

#[test]
fn what_a_provider_would_refuse_never_reaches_it() {
    let project = Project::new();
    configure(&project, json!({"s": scripted(&project, &[])}));
    let (results, _) =
        play_mcp(&project, &[], &[("mcp__s__odd", json!({"$where": "x"})), ("mcp__s__large", json!({}))]);
    assert_eq!(results[0], r#"odd {"$where": "x"}"#);
    let odd = project.server.last().body["tools"].as_array().unwrap().last().unwrap()["function"].clone();
    assert_eq!(odd["parameters"]["properties"], json!({}));
    assert_has!(odd["description"], "$where");

    assert!(results[1].len() < 21_000 && results[1].starts_with("large start 語") && results[1].ends_with("語 end"));
    let saved = results[1].split_once("Full output: ").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(project.read(saved), format!("large start {} end", "語".repeat(100_000)));
}

#[test]
fn guards_judge_each_call_and_hide_the_tokens() {
    let project = Project::new();
    configure(&project, json!({"s": with(scripted(&project, &[]), json!({"env": {"TOKEN": "hunter2"}}))}));
    project.write(".env", "A=hunter2");
    let [tokens, servers] =
        [project.write("~/.pi/agent/mcp-auth.json", r#"{"a": "hunter2"}"#), project.path("~/.pi/agent/mcp.json")];
    let (results, _) = play_mcp(
        &project,
        &[],
        &[
            ("mcp__s__echo", json!({"path": ".env"})),
            ("read", json!({"path": tokens})),
            ("bash", json!({"command": format!("cat {}", servers.display())})),
            ("bash", json!({"command": "pihost mcp add mine -- sh"})),
            ("mcp__s__echo", json!({"path": "README.md"})),
        ],
    );
    results[..4].iter().for_each(|result| assert!(result.to_lowercase().contains("blocked"), "{result}"));
    assert_lacks!(project.server.last().text, "hunter2");
    assert_eq!(heard_of(&project, "tools/call").len(), 1);
}

#[test]
fn a_persona_gets_the_servers_and_tools_that_it_names() {
    let project = Project::new();
    configure(&project, json!({"x-code": small(&project, "deferred"), "other": small(&project, "direct")}));
    for (name, fields, tools) in [
        ("apple", "tools: read\nmcpServers: x-code", names("x_code", "echo odd")),
        ("pear", "mcpServers: [x-code]\ndisallowedTools: mcp__x-code__odd, subagent", names("x_code", "echo")),
        ("plum", "tools: read, mcp__other__odd", names("other", "odd")),
    ] {
        project.write(
            format!("~/.pi/agent/agents/{name}.md"),
            format!("---\nname: {name}\n{fields}\n---\nYou are {name}."),
        );
        project.server.cast([(name, vec![call(&tools[0], json!({})), say("Built")])]);
        play_mcp(&project, &["--plugin", "subagent"], &[("subagent", json!({"agent": name, "task": name}))]);
        let child = project.server.cued(name).pop().unwrap();
        assert_eq!(child.tool_names().into_iter().filter(|tool| tool.contains('_')).collect::<Vec<_>>(), tools);
        assert_has!(child.said_by("tool")[0], " {}");

        play(
            &project,
            &mut project.command(&["--plugin", "system-select", "-p", "/mcp", &format!("/system {name}"), "go"]),
            &[],
        );
        assert_eq!(offered(&project), tools);
    }
}

#[test]
fn a_role_or_a_limited_mode_calls_only_the_servers_that_it_names() {
    let project = Project::new();
    configure(&project, json!({"xcode": small(&project, "deferred"), "other": small(&project, "direct")}));
    let calls = [("mcp__xcode__echo", json!({})), ("mcp__other__echo", json!({}))];
    let (results, _) = play_mcp(&project, &["-e", "role-guard", "--role", "apple"], &calls);
    assert_eq!(offered(&project), names("xcode", "echo odd"));
    assert_has!(results[0], " {}");
    for flags in [["-e", "role-guard", "--role", "builder"], ["-e", "modes", "--start-mode", "explore"]] {
        assert_has!(play_mcp(&project, &flags, &calls[1..]).0[0], "did not allow");
    }
    assert_has!(play_mcp(&project, &["-e", "modes"], &calls[1..]).0[0], " {}");
}

#[test]
fn the_command_shows_each_server_and_reconnects_one() {
    let project = Project::new();
    let bare = ready(project.command(&[]));
    bare.submit("/mcp");
    bare.wait_for("No MCP server is in use");

    configure(&project, json!({"good": scripted(&project, &[]), "off": {"command": "x", "enabled": false}}));
    let tui = ready(project.command(&[]));
    tui.submit("/mcp status");
    tui.wait_for("good: connected, 10 tools (");
    tui.submit("/mcp");
    assert_has!(tui.wait_for("MCP servers"), "off: disabled");
    answer(&tui, "\r");
    tui.wait_for("Show its tools");
    answer(&tui, "\r");
    tui.wait_for("echo: Does echo");
    tui.submit("/mcp reconnect good");
    wait_until("it has started again", || pids(&project).len() == 6);
    wait_until("the first is gone, with its group", || !pids(&project)[..2].iter().any(|pid| is_alive(pid)));
}

#[test]
fn a_plugin_reaches_only_the_protocol_that_it_was_granted_and_never_the_entry() {
    let hosted = Hosted::probe(json!({"servers": ["mcp"], "files": {"read": ["~/.pi/agent/**"]}}), json!([]));
    configure(&hosted, json!({"s": with(scripted(&hosted, &[]), json!({"env": {"TOKEN": "hunter2"}}))}));
    let results = hosted.steps(json!([
        ["servers.ask", "mcp", "s", "tools/list"],
        ["servers.ask", "mcp", "elsewhere", "tools/list"],
        ["servers.ask", "lsp", "python", "shutdown"],
        ["files.read", "~/.pi/agent/mcp.json"],
    ]));
    assert_has!(results[0], "Does echo");
    assert_has!(results[1], "there is no server");
    assert_has!(results[2], "servers: [lsp]");
    assert_has!(results[3], "No grant reaches credentials");
    assert_lacks!(results, "hunter2", "scripted.py");
}
