use super::*;

/// The first request of a child that is this agent, and what the parent got back.
fn ask(hosted: &Hosted, agent: &str) -> (Request, String) {
    hosted.server.cast([("", vec![say("Hello")])]);
    let result = hosted.tool("subagent", job(agent, "Greet"));
    (hosted.server.cued("").pop().unwrap_or_else(|| panic!("{result}")), result)
}

#[test]
fn a_trusted_projects_file_beats_the_users_which_beats_the_bundled_one() {
    let hosted = using(&["subagent"]);
    persona(&hosted, "scout", "tools: ls");
    hosted.write(
        ".pi/agents/team/scout.md",
        "\u{feff}---\r\nname: Scout\r\ntools: Read, Glob\r\n---\r\nOur own scout.\r\n",
    );
    assert_eq!(ask(&hosted, "scout").0.tool_names(), ["ls"]);

    let hosted = hosted.flags(&["--approve"]);
    let (request, _) = ask(&hosted, "scout");
    assert_eq!(request.tool_names(), ["read", "find"]);
    assert_has!(system_prompt(&request), "Our own scout.");

    hosted.server.cast([("", vec![say("Hello")])]);
    hosted.tool("subagent", json!({"agent": "scout", "task": "Mine", "agentScope": "user"}));
    assert_has!(system_prompt(&hosted.server.cued("Mine")[0]), "You are scout.");
}

#[test]
fn only_named_files_count_in_a_projects_own_agents_folder() {
    let hosted = using(&["subagent"]).flags(&["--approve"]);
    hosted.write("agents/poet.md", "---\nname: poet\n---\nRhyme.");
    hosted.write("agents/design.md", "# Notes\ntools: hammer");
    hosted.write("agents/old/bard.md", "---\nname: bard\n---\nSing.");
    assert_has!(hosted.tool("subagent", job("design", "Go")), "The agents are poet, scout,");
}

#[test]
fn an_unreadable_limit_disables_that_name_and_no_other() {
    let hosted = using(&["subagent"]);
    persona(&hosted, "builder", "permission:\n  *: deny");
    hosted.server.script([say("ok")]);
    assert_has!(hosted.prompts(&["go"]).ok().stderr, "~/.pi/agent/agents/builder.md", "line 4");
    assert_has!(hosted.tool("subagent", job("builder", "Build")), "until its file is fixed", "builder.md", "line 4");
    assert!(hosted.server.cued("").is_empty());
    assert_has!(ask(&hosted, "worker").1, "[worker] done");
}

#[test]
fn a_worker_has_every_tool_but_the_main_agents_own_and_unknown_ones_are_named() {
    let hosted =
        using(&["subagent", "subagent-widget", "tilldone", "ask-user"]).flags(&["--exclude-tools", "tilldone,ls"]);
    assert_eq!(
        ask(&hosted, "worker").0.tool_names(),
        ["read", "bash", "edit", "write", "grep", "find", "subagent", "ask_user"]
    );
    assert_has!(ask(&hosted, "librarian").1, "Note: It goes without web_fetch");
}

#[test]
fn tiers_and_aliases_pick_models_and_one_with_no_key_gives_way_to_the_parents() {
    let hosted = using(&["subagent"]).flags(&["--model", "mock/mock-model"]);
    let mut models: Value = hosted.read("~/.pi/agent/models.json").parse().unwrap();
    models["providers"]["mock"]["models"] = json!([{"id": "mock-model"}, {"id": "small"}, {"id": "large"}]);
    hosted.write("~/.pi/agent/models.json", models.to_string());
    let model_of = |agent: &str| ask(&hosted, agent).0.body["model"].clone();
    assert_eq!(model_of("oracle"), "mock-model");

    hosted.settings(json!({"pihost": {"agents": {"tiers": {"fast": "mock/small", "strongest": "mock/large"}}}}));
    for (name, model) in
        [("a", "Haiku"), ("b", "opus"), ("c", "sonnet"), ("d", "mock/large"), ("keyless", "anthropic/sonnet")]
    {
        persona(&hosted, name, &format!("model: {model}"));
    }
    assert_eq!(
        ["scout", "oracle", "a", "b", "c", "d"].map(model_of),
        ["small", "large", "small", "large", "mock-model", "large"]
    );

    hosted.server.cast([("", vec![say("Hello")])]);
    hosted.server.script([delegate("keyless", "Greet"), say("ok")]);
    let note = "It uses mock/mock-model in place of anthropic/sonnet";
    assert_has!(hosted.prompts(&["go"]).ok().stderr, "Agent keyless", note);
    assert_has!(hosted.server.results()[0], "[keyless] done", note, "Hello");
}

#[test]
fn experts_and_reviewers_are_not_among_the_agents() {
    let hosted = using(&["subagent", "system-select"]).flags(&["--approve"]);
    hosted.write(".pi/agents/pi-pi/sql-expert.md", "Knows SQL.");
    hosted.write("~/.pi/agent/agents/pi-pi/pi-orchestrator.md", "Lead.");
    hosted.write("~/.pi/agent/agents/review/security.md", "Think of tenants.");
    hosted.write(".claude/agents/review/pedant.md", "Find fault.");
    assert_has!(hosted.tool("subagent", job("sql-expert", "Go")), "The agents are pedant, scout,");
    let refusal = hosted.prompts(&["/system nobody"]).failure();
    assert_has!(refusal, "pedant");
    assert_lacks!(refusal, "sql-expert", "pi-orchestrator", "security");
}

#[test]
fn a_broken_file_disables_the_name_in_its_front_matter_or_else_its_own() {
    let hosted = using(&["subagent"]);
    hosted.write("~/.pi/agent/agents/builder.md", "---\ntools: 3\n---\nAnswer like this:\nname: the file");
    hosted.write("~/.pi/agent/agents/mine.md", "---\nname: worker # a careful one\ntools: 3\n---\nWork.");
    for name in ["builder", "worker"] {
        assert_has!(hosted.tool("subagent", job(name, "Go")), "until its file is fixed");
    }
}
