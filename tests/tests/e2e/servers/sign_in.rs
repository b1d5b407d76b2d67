//! HTTP servers' credentials: headers, a provider's key, and OAuth from the first sign-in to the last.

use std::sync::{Arc, Mutex};

use super::*;
use crate::guests::ready;

/// An MCP server at /mcp/ that is its own authorization server.
struct Service {
    server: Server,
    /// The one access token that it accepts, which is `access-token-N` once it has given out N.
    issued: Arc<Mutex<u32>>,
}

fn answer(status: u16, body: Value) -> Reply {
    Reply::raw(status, body.to_string()).header("content-type", "application/json")
}

fn field<'a>(form: &'a str, name: &str) -> &'a str {
    form.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
}

fn serve_mcp(request: &Request) -> Reply {
    let result = match request.body["method"].as_str().unwrap_or_default() {
        "initialize" => {
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}})
        }
        "tools/list" => {
            json!({"tools": (["whoami", "stall"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}})))})
        }
        "tools/call" if request.body["params"]["name"] == "stall" => return Reply::events([]).hung(),
        "tools/call" if request.body["params"]["arguments"]["flood"] == true => {
            let note = json!({"jsonrpc": "2.0", "method": "notifications/resources/list_changed"});
            return Reply::raw(200, format!("data: {note}\n\n").repeat(500_000))
                .header("content-type", "text/event-stream");
        }
        "tools/call" => json!({"content": [{"type": "text", "text": request.headers["authorization"]}]}),
        _ => return Reply::raw(if request.method == "POST" { 202 } else { 405 }, ""),
    };
    answer(200, json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}))
}

impl Service {
    fn start(project: &Project) -> Self {
        let service = Self { server: Server::start(), issued: Arc::default() };
        let (origin, issued) = (service.server.origin.clone(), service.issued.clone());
        service.server.route(move |request| {
            let mut issued = issued.lock().unwrap();
            let accepted = [format!("Bearer access-token-{issued}"), "Bearer mock-key".into()];
            let is_known = request.headers.get("authorization").is_some_and(|given| accepted.contains(given));
            let is_granted = field(&request.text, "code") == "agreed" || field(&request.text, "refresh_token") == format!("refresh-{issued}");
            Some(match request.path.split('?').next().unwrap() {
                "/mcp" => Reply::raw(307, "").header("location", "/mcp/"),
                "/mcp/" if is_known => serve_mcp(request),
                "/mcp/" => Reply::raw(401, "").header("www-authenticate", &format!("Bearer resource_metadata=\"{origin}/about\"")),
                "/about" => answer(200, json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]})),
                "/.well-known/oauth-authorization-server" => answer(200, json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                })),
                "/register" => answer(201, with(request.body.clone(), json!({"client_id": "registered"}))),
                "/authorize" => Reply::raw(302, "").header("location", &way_back(&request.path, "code=agreed")),
                "/token" if is_granted => {
                    *issued += 1;
                    let tokens = json!({"access_token": format!("access-token-{issued}"), "refresh_token": format!("refresh-{issued}")});
                    answer(200, with(tokens, json!({"token_type": "Bearer", "expires_in": 3600})))
                }
                "/token" => answer(400, json!({"error": "invalid_grant"})),
                _ => Reply::raw(404, ""),
            })
        });
        service.configure(project, json!({}));
        service
    }

    fn configure(&self, project: &Project, more: Value) {
        configure(
            project,
            json!({"my-api": with(json!({"url": format!("{}/mcp", self.server.origin), "timeout": AMPLE}), more)}),
        );
    }

    fn issued(&self) -> u32 {
        *self.issued.lock().unwrap()
    }
}

/// Where the sign-in page at `address` sends the browser.
fn way_back(address: &str, outcome: &str) -> String {
    let callback = field(address, "redirect_uri").replace("%3A", ":").replace("%2F", "/");
    format!("{callback}?{outcome}&state={}", field(address, "state"))
}

fn whoami(project: &Project) -> (String, String) {
    let (mut results, told) = play_mcp(project, &[], &[("mcp__my_api__whoami", json!({}))]);
    (results.remove(0), told)
}

fn change_tokens(project: &Project, change: impl FnOnce(&mut Value)) {
    let mut all: Value = project.read("~/.pi/agent/mcp-auth.json").parse().unwrap();
    change(all.as_object_mut().unwrap().values_mut().last().unwrap());
    project.write("~/.pi/agent/mcp-auth.json", all.to_string());
}

#[test]
fn a_sign_in_is_kept_refreshed_and_forgotten() {
    let project = Project::new();
    let service = Service::start(&project);
    assert_has!(whoami(&project).1, "my-api is not available: it needs you to sign in. Run /mcp login my-api");
    let login = Run::of(project.command(&["mcp", "login", "my-api"]).env("BROWSER", browser(&project)));
    assert_has!(login.ok().stdout, "Signed in to my-api. It has 2 tools.");
    assert_eq!(project.path("~/.pi/agent/mcp-auth.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!((whoami(&project).0, service.issued()), ("Bearer [secret]".into(), 1));

    change_tokens(&project, |entry| entry["tokensExpireAt"] = 1000.into());
    assert_eq!((whoami(&project).0, service.issued()), ("Bearer [secret]".into(), 2));
    change_tokens(&project, |entry| entry["tokens"]["access_token"] = "revoked".into());
    assert_eq!((whoami(&project).0, service.issued()), ("Bearer [secret]".into(), 3));
    *service.issued.lock().unwrap() = 99;
    assert_has!(project.run(&["mcp", "list"]).stdout, "my-api: needs sign-in");

    assert_has!(project.run(&["mcp", "logout", "my-api"]).ok().stdout, "Signed out of my-api.");
    assert_eq!(project.read("~/.pi/agent/mcp-auth.json"), "{}\n");
}

#[test]
fn pi_and_pihost_use_and_refresh_each_others_sign_in() {
    let (Some(Agent::Pi(folder)), project) = (Agent::pi(), Project::new()) else { return };
    let service = Service::start(&project);
    Run::of(project.command(&["mcp", "login", "my-api"]).env("BROWSER", browser(&project))).ok();
    change_tokens(&project, |entry| entry["tokens"]["access_token"] = "revoked".into());
    let listed = Run::of(Agent::node(&folder, &project).arg(folder.join("node_modules/.bin/pi")).args(["mcp", "list"]));
    assert_has!(listed.ok().stdout, "my-api: connected, 2 tools");
    change_tokens(&project, |entry| entry["tokensExpireAt"] = 1000.into());
    assert_eq!((whoami(&project).0, service.issued()), ("Bearer [secret]".into(), 3));
}

#[test]
fn in_a_session_the_address_can_be_pasted_and_a_stray_one_signs_nobody_in() {
    let project = Project::new();
    let (service, page) = (Service::start(&project), project.write("../page", ""));
    let mut command = project.command(&[]);
    command.env("BROWSER", executable(&project, "../browser", &format!("echo \"$1\" > {}", page.display())));
    let tui = ready(command);
    for (outcome, verdict) in [
        ("error=access_denied", "the sign-in was refused: access_denied"),
        ("code=agreed", "my-api: connected, 2 tools"),
    ] {
        project.write(&page, "");
        tui.submit("/mcp login my-api");
        tui.wait_for("paste the address");
        wait_until("the browser opens", || project.read(&page).ends_with('\n'));
        let address = way_back(project.read(&page).trim(), outcome);
        assert_has!(project.sh(&format!("curl --silent --noproxy '*' '{address}x'")), "not the sign-in");
        assert_eq!(service.issued(), 0);
        crate::guests::answer(&tui, &format!("\x1b[200~{address}\x1b[201~\r"));
        tui.wait_for(verdict);
    }
    tui.submit("/mcp logout my-api");
    tui.wait_for("Signed out of my-api.");
}

#[test]
fn a_header_or_a_providers_key_takes_the_place_of_oauth() {
    let project = Project::new();
    let service = Service::start(&project);
    for more in
        [json!({"headers": {"authorization": "!echo Bearer access-token-0"}}), json!({"auth": {"provider": "mock"}})]
    {
        service.configure(&project, more);
        assert_eq!(whoami(&project).0, "Bearer [secret]");
    }
    service.configure(&project, json!({"headers": {"Authorization": "Bearer stale"}}));
    assert_has!(whoami(&project).1, "my-api is not available: it refused its Authorization header");
}

#[test]
fn a_redirect_to_another_origin_gets_no_header() {
    let (project, moved, elsewhere) = (Project::new(), Server::start(), Server::start());
    let location = format!("{}/mcp", elsewhere.origin);
    moved.route(move |_| Some(Reply::raw(307, "").header("location", &location)));
    configure(&project, json!({"moved": {"url": moved.origin, "headers": {"X-Api-Key": "hunter2"}}}));
    assert_has!(project.run(&["mcp", "list"]).stdout, "moved: failed", "307");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_call_that_hangs_times_out() {
    let project = Project::new();
    let service = Service::start(&project);
    service.configure(&project, json!({"auth": {"provider": "mock"}, "timeout": 5}));
    let (results, _) =
        play_mcp(&project, &[], &[("mcp__my_api__stall", json!({})), ("mcp__my_api__whoami", json!({}))]);
    assert_eq!(results, ["The MCP server my-api failed: it did not answer within 5 s", "Bearer [secret]"]);
}

#[test]
fn a_flood_over_http_ends_that_connection_and_no_more() {
    let project = Project::new();
    let service = Service::start(&project);
    service.configure(&project, json!({"auth": {"provider": "mock"}}));
    let (results, _) =
        play_mcp(&project, &[], &[true, false].map(|flood| ("mcp__my_api__whoami", json!({"flood": flood}))));
    assert_eq!(results, ["The MCP server my-api failed: it flooded pihost with messages", "Bearer [secret]"]);
}
