//! The client scenarios of `@modelcontextprotocol/conformance`, but for elicitation and the grants that need no user.
//! `sse-retry` measures time, so it is left to `bench/servers.py`.

use super::*;

#[track_caller]
fn pass(scenarios: &[&str]) {
    let Some(installed) = Installed::find() else { return };
    for scenario in scenarios {
        let project = Project::new();
        project.server.route(|request| {
            let tool = request.tool_names().into_iter().find(|name| name.starts_with("mcp__"));
            Some(match (request.said_by("tool").pop(), tool) {
                (None, Some(tool)) => call(tool, json!({"a": 2, "b": 3})),
                (result, _) => say(result.as_deref().unwrap_or("It has no tools.")),
            })
        });
        let mut suite = installed.command(&project, "@modelcontextprotocol/conformance/dist/index.js");
        suite
            .args(["client", "--timeout", "110000", "--scenario", scenario, "--command"])
            .arg(fixture("conformance-client.sh"));
        let run = Run::of(suite.env("PIHOST", binary()).env("BROWSER", browser(&project)));
        let said = format!("{scenario}\n{}\n{}", run.stdout, run.stderr);
        assert_has!(said, " 0 failed");
        assert_lacks!(said, "Passed: 0/");
        assert_eq!(run.code, Some(0), "{said}");
    }
}

#[test]
fn the_protocol() {
    pass(&["initialize", "tools_call"]);
}

#[test]
fn finding_the_authorization_server() {
    pass(&[
        "auth/metadata-default",
        "auth/metadata-var1",
        "auth/metadata-var2",
        "auth/metadata-var3",
        "auth/resource-mismatch",
    ]);
    pass(&["auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback"]);
}

#[test]
fn choosing_scopes() {
    pass(&[
        "auth/scope-from-www-authenticate",
        "auth/scope-from-scopes-supported",
        "auth/scope-omitted-when-undefined",
    ]);
    pass(&[
        "auth/scope-step-up",
        "auth/scope-retry-limit",
        "auth/offline-access-scope",
        "auth/offline-access-not-supported",
    ]);
}

#[test]
fn identifying_the_client() {
    pass(&["auth/token-endpoint-auth-basic", "auth/token-endpoint-auth-post", "auth/token-endpoint-auth-none"]);
    pass(&["auth/pre-registration", "auth/basic-cimd"]);
}
