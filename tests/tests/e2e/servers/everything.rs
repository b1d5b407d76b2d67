//! The MCP project's own reference server.

use std::process::Stdio;

use super::*;

const SCRIPT: &str = "@modelcontextprotocol/server-everything/dist/index.js";

fn over_stdio(installed: &Installed) -> Value {
    json!({"command": installed.node, "args": [installed.modules.join(SCRIPT), "stdio"], "timeout": AMPLE})
}

fn uses_its_tools_and_resources(project: &Project) {
    let document = "demo://resource/static/document/features.md";
    let (results, told) = play_mcp(
        project,
        &[],
        &[
            ("mcp__all__echo", json!({"message": "héllo 日本語 😀"})),
            ("mcp__all__get_sum", json!({"a": 2, "b": "40"})),
            ("mcp__all__get_sum", json!({"a": 2})),
            ("mcp__all__get_structured_content", json!({"location": "Chicago"})),
            ("mcp__all__trigger_long_running_operation", json!({"duration": 0.2, "steps": 2})),
            ("mcp__all__get_resource_links", json!({"count": 1})),
            ("list_mcp_resources", json!({})),
            ("list_mcp_resource_templates", json!({"server": "all"})),
            ("read_mcp_resource", json!({"server": "all", "uri": document})),
            ("read_mcp_resource", json!({"server": "all", "uri": "demo://nothing"})),
            ("mcp__all__get_tiny_image", json!({})),
        ],
    );
    assert_has!(told, "all: connected, ");
    assert_eq!(results[..2], ["Echo: héllo 日本語 😀", "The sum of 2 and 40 is 42."]);
    assert_has!(results[2], "Validation failed", "\"b\" is a required property");
    assert_has!(results[3], "\"temperature\":36");
    assert_has!(results[4], "Long running operation completed");
    assert_has!(results[5], "[Resource demo://resource/dynamic/", "from the server all");
    assert_has!(results[6], format!(r#""uri":"{document}""#), r#""server":"all""#);
    assert_has!(results[7], "demo://resource/dynamic/text/{resourceId}");
    assert_has!(results[8], "# Everything Server - Features");
    assert_has!(results[9], "The MCP server all failed", "demo://nothing");
    assert_has!(project.server.last().text, "data:image/png;base64,");
    assert_has!(system_prompt(&project.server.last()), "<server name=\"all\">\n# Everything Server");
}

#[test]
fn the_model_uses_it_over_stdio() {
    let (Some(installed), project) = (Installed::find(), Project::new()) else { return };
    configure(&project, json!({"all": over_stdio(&installed)}));
    uses_its_tools_and_resources(&project);
}

#[test]
fn the_model_uses_it_over_http() {
    let (Some(installed), project) = (Installed::find(), Project::new()) else { return };
    let (mut command, port_file) = (installed.command(&project, SCRIPT), project.write("../port", ""));
    command.arg("streamableHttp").env("PORT", "0").env("PORT_FILE", &port_file);
    let _server = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_until("it listens", || project.read(&port_file).ends_with('\n'));
    let url = format!("http://127.0.0.1:{}/mcp", project.read(&port_file).trim());
    configure(&project, json!({"all": {"url": url, "timeout": AMPLE}}));
    uses_its_tools_and_resources(&project);
}

#[test]
fn it_gets_its_own_token_and_no_model_key_and_the_model_sees_neither() {
    let (Some(installed), project) = (Installed::find(), Project::new()) else { return };
    let env = json!({"SERVICE_TOKEN": "${MINE}", "API_KEY": "!echo from-a-command", "REGION": "$REGION_NAME-1"});
    configure(&project, json!({"all": with(over_stdio(&installed), json!({"env": env}))}));
    let mut command = project.command(&["--model", "mock/mock-model", "-p", "/mcp", "go"]);
    command.envs([("MINE", "hunter2-hunter2"), ("REGION_NAME", "northern-hemisphere"), ("OPENAI_API_KEY", "sk-model")]);
    let (results, _) = play(&project, &mut command, &[("mcp__all__get_env", json!({}))]);
    let seen: Value = results[0].parse().unwrap();
    let values = ["SERVICE_TOKEN", "API_KEY", "REGION", "OPENAI_API_KEY"].map(|name| seen[name].as_str());
    assert_eq!(values, [Some("[secret]"), Some("[secret]"), Some("northern-hemisphere-1"), None]);
}
