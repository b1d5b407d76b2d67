//! Keys, requests, retries and the network. The replies here are synthetic.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use pihost_e2e::*;

/// Sends a built-in provider to the scripted server, and gives the request that one prompt makes.
fn request_to(provider: &str, variables: &[(&str, &str)], flags: &[&str]) -> Request {
    let project = Project::new();
    project.write(
        "~/.pi/agent/models.json",
        json!({"providers": {provider: {"baseUrl": project.server.origin}}}).to_string(),
    );
    Run::of(project.command(&[flags, &["-ne", "-p", "hi"]].concat()).envs(variables.iter().copied())).failure();
    project.server.last()
}

#[test]
fn one_variable_is_all_the_set_up_for_each_kind_of_provider() {
    for (provider, variable, path, header, value) in [
        ("anthropic", "ANTHROPIC_API_KEY", "/v1/messages", "x-api-key", "K"),
        ("anthropic", "ANTHROPIC_AUTH_TOKEN", "/v1/messages", "authorization", "Bearer K"),
        ("openai", "OPENAI_API_KEY", "/responses", "authorization", "Bearer K"),
        ("google", "GEMINI_API_KEY", ":streamGenerateContent?alt=sse", "x-goog-api-key", "K"),
        ("deepseek", "DEEPSEEK_API_KEY", "/chat/completions", "authorization", "Bearer K"),
        ("mistral", "MISTRAL_API_KEY", "/v1/chat/completions", "authorization", "Bearer K"),
        ("cloudflare-workers-ai", "CLOUDFLARE_API_KEY", "/chat/completions", "authorization", "Bearer K"),
    ] {
        let request = request_to(provider, &[(variable, "K")], &[]);
        assert!(request.path.ends_with(path), "{provider}: {}", request.path);
        assert_eq!(request.headers[header], value, "{provider}");
    }
}

#[test]
fn azure_takes_its_address_and_deployment_from_the_environment() {
    let project = Project::new();
    let variables = [
        ("AZURE_OPENAI_API_KEY", "K"),
        ("AZURE_OPENAI_BASE_URL", &project.server.origin),
        ("AZURE_OPENAI_DEPLOYMENT_NAME_MAP", "other=x, gpt-6.2-sol=mine"),
    ];
    Run::of(project.command(&["-ne", "--provider", "azure", "-p", "hi"]).envs(variables)).failure();
    let request = project.server.last();
    assert_eq!((&*request.path, &*request.headers["api-key"]), ("/openai/v1/responses?api-version=v1", "K"));
    assert_eq!(request.body["model"], "mine");
    let unplaced =
        Run::of(project.command(&["-ne", "--provider", "azure", "-p", "hi"]).env("AZURE_OPENAI_API_KEY", "K"));
    assert_has!(unplaced.failure(), "AZURE_OPENAI_RESOURCE_NAME");
}

#[test]
fn keys_come_from_the_flag_then_auth_json_then_models_json_then_the_environment() {
    let project = Project::new();
    let key_sent = |flags: &[&str]| {
        Run::of(
            project
                .command(&[flags, &["-ne", "--model", "groq/any", "-p", "hi"]].concat())
                .envs([("GROQ_API_KEY", "env"), ("MINE", "models")]),
        );
        project.server.last().headers["authorization"].clone()
    };
    let models = |key: &str| {
        format!(
            "// A comment.\n{{\"providers\": {{\"groq\": {{\"baseUrl\": \"{}\", {key}}},}}}}",
            project.server.origin
        )
    };
    project.write("~/.pi/agent/models.json", models(""));
    assert_eq!(key_sent(&[]), "Bearer env");
    project.write("~/.pi/agent/models.json", models(r#""apiKey": "$MINE""#));
    assert_eq!(key_sent(&[]), "Bearer models");
    project.write("~/.pi/agent/auth.json", "\u{feff}{\"groq\": {\"type\": \"api_key\", \"key\": \"!echo auth\"}}\r\n");
    assert_eq!(key_sent(&[]), "Bearer auth");
    assert_eq!(key_sent(&["--api-key", "flag"]), "Bearer flag");
}

#[test]
fn thinking_levels_take_each_apis_form() {
    let body = |provider: &str, variable: &str, model: &str| {
        request_to(provider, &[(variable, "K")], &["--model", model]).body
    };
    let haiku = body("anthropic", "ANTHROPIC_API_KEY", "claude-haiku-4-5:low");
    assert_eq!(haiku["thinking"], json!({"type": "enabled", "budget_tokens": 2048, "display": "summarized"}));
    // This model cannot have thinking off, so it gets its lowest level.
    let sonnet = body("anthropic", "ANTHROPIC_API_KEY", "claude-sonnet-5-6:off");
    assert_eq!(
        (&sonnet["thinking"]["type"], &sonnet["output_config"]),
        (&json!("adaptive"), &json!({"effort": "low"}))
    );
    assert_eq!(sonnet["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");
    assert_eq!(
        body("openai", "OPENAI_API_KEY", "gpt-6.2-sol:xhigh")["reasoning"],
        json!({"effort": "xhigh", "summary": "auto"})
    );
    let gemini = |model| body("google", "GEMINI_API_KEY", model)["generationConfig"]["thinkingConfig"].clone();
    assert_eq!(gemini("gemini-3-flash-preview:high"), json!({"includeThoughts": true, "thinkingLevel": "HIGH"}));
    assert_eq!(gemini("gemini-2.5-flash:off"), json!({"includeThoughts": false, "thinkingBudget": 0}));
    let deepseek = body("deepseek", "DEEPSEEK_API_KEY", "deepseek-v4-pro:max");
    assert_eq!((&deepseek["thinking"], &deepseek["reasoning_effort"]), (&json!({"type": "enabled"}), &json!("max")));
    assert!(deepseek["max_tokens"].is_u64());
}

fn anthropic_reply(block: Value, delta: Value) -> Reply {
    Reply::events([
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000, "cache_read_input_tokens": 2000}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 500}}),
        json!({"type": "message_stop"}),
    ])
}

#[test]
fn the_cache_mark_moves_to_the_end_the_prefix_stays_and_cost_is_summed() {
    let project = Project::new();
    project.serve_model(
        "anthropic-messages",
        json!({"cost": {"input": 3, "output": 10, "cacheRead": 0.5, "cacheWrite": 4}}),
    );
    let ls = |id| {
        anthropic_reply(
            json!({"type": "tool_use", "id": id, "name": "bash"}),
            json!({"type": "input_json_delta", "partial_json": r#"{"command":"echo 1"}"#}),
        )
    };
    let answer = || anthropic_reply(json!({"type": "text"}), json!({"type": "text_delta", "text": "ok"}));
    project.server.script([ls("a"), ls("b"), answer(), answer()]);
    project.run(&["-ne", "-p", "one", "two"]).ok();

    let mark = r#","cache_control":{"type":"ephemeral"}"#;
    let mut earlier = String::new();
    for request in project.server.requests() {
        let messages = request.body["messages"].to_string();
        assert_eq!(
            (request.text.matches(mark).count(), messages.ends_with(&format!("{mark}}}]}}]"))),
            (3, true),
            "{messages}"
        );
        assert!(messages.replace(mark, "").starts_with(&earlier));
        earlier = messages.replace(mark, "").trim_end_matches(']').into();
    }
    assert!(
        (project.entries().pop().unwrap()["message"]["usage"]["cost"]["total"].as_f64().unwrap() - 0.009).abs() < 1e-12
    );
}

#[test]
fn an_image_reaches_each_api_and_becomes_a_note_for_a_model_without_sight() {
    for (api, input, expected) in [
        ("openai-completions", json!(["text", "image"]), r#""image_url":{"url":"data:image/gif;base64,R0lG"#),
        ("openai-responses", json!(["text", "image"]), r#""image_url":"data:image/gif;base64,R0lG"#),
        ("anthropic-messages", json!(["text", "image"]), r#""media_type":"image/gif","data":"R0lG"#),
        ("google-generative-ai", json!(["text", "image"]), r#""mimeType":"image/gif","data":"R0lG"#),
        ("openai-completions", json!(["text"]), "this model cannot see images"),
    ] {
        let project = Project::new();
        project.write("dot.txt", crate::file_tools::gif(1));
        project.serve_model(api, json!({"input": input}));
        project.run(&["-ne", "-p", "@dot.txt", "what is it?"]);
        assert_has!(project.server.last().text, expected);
    }
}

#[test]
fn retry_waits_as_long_as_the_server_asks() {
    let project = Project::new();
    project.settings(json!({"retry": {"baseDelayMs": 1}}));
    project.server.script([
        Reply::raw(429, "slow down").header("retry-after", "1"),
        Reply::raw(503, ""),
        say("finally"),
    ]);
    let events = project.run(&["-ne", "--mode", "json", "hi"]).ok().events();
    let delays: Vec<_> = events
        .iter()
        .filter(|event| event["type"] == "auto_retry_start")
        .map(|event| event["delayMs"].clone())
        .collect();
    assert_eq!(delays, [1000, 2]);
    let requests = project.server.requests();
    assert!(requests[1].arrived - requests[0].arrived >= Duration::from_secs(1));
    assert_eq!(requests[2].body["messages"], requests[0].body["messages"]);

    project.server.script([Reply::raw(429, "slow down").header("retry-after", "3600")]);
    assert_has!(project.run(&["-ne", "-p", "hi"]).failure(), "3600 s", "maxRetryDelayMs");
}

#[test]
fn a_cut_stream_is_retried_and_its_call_never_runs() {
    let project = Project::new();
    project.settings(json!({"retry": {"baseDelayMs": 1}, "httpIdleTimeoutMs": 300}));
    let touch = [
        json!({"tool_calls": [{"index": 0, "id": "c", "function": {"name": "bash", "arguments": r#"{"command":"touch ran"}"#}}]}),
    ];
    project.server.script([
        Reply::chat(&touch, ""),
        Reply::chat(&touch, "").cut(),
        Reply::chat(&touch, "").hung(),
        Reply::chat(&touch, ""),
    ]);
    assert_has!(project.run(&["-ne", "-p", "hi"]).failure(), "cut off", "silent for");
    assert_eq!(project.server.requests().len(), 4);

    let half = json!({"tool_calls": [{"index": 1, "id": "d", "function": {"name": "bash", "arguments": r#"{"command":"touch ran"#}}]});
    project.server.script([
        Reply::chat(&[touch[0].clone(), half.clone()], "length"),
        Reply::chat(&[half], "tool_calls"),
        say("ok"),
    ]);
    project.run(&["-ne", "-p", "hi"]).ok();
    let results = project.server.results();
    assert!(results[..2].iter().all(|result| result.contains("cut off at the output limit")), "{results:?}");
    assert_has!(results[2], "not valid JSON");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_proxy_carries_remote_requests_but_not_local_ones() {
    let (project, proxy) = (Project::new(), Server::start());
    project.server.script([say("direct")]);
    assert_eq!(Run::of(project.command(&["-ne", "-p", "hi"]).env("HTTP_PROXY", &proxy.origin)).ok().stdout, "direct\n");

    project.serve_model("openai-completions", json!({"baseUrl": "http://model.invalid/v1"}));
    proxy.script([say("proxied")]);
    assert_eq!(
        Run::of(project.command(&["-ne", "-p", "hi"]).env("HTTP_PROXY", &proxy.origin)).ok().stdout,
        "proxied\n"
    );
    assert_eq!(proxy.last().path, "http://model.invalid/v1/chat/completions");
}

#[test]
fn a_redirect_does_not_take_the_key_elsewhere() {
    let (project, elsewhere) = (Project::new(), Server::start());
    project.server.script([Reply::raw(307, "").header("location", &elsewhere.origin)]);
    assert_has!(project.run(&["-ne", "-p", "hi"]).failure(), "redirected to", "baseUrl");
    assert!(elsewhere.requests().is_empty());
}

/// macOS asks its keychain, and ignores `SSL_CERT_FILE`.
#[test]
#[cfg(target_os = "linux")]
fn https_trusts_the_systems_certificates_and_no_others() {
    const SERVER: &str = r#"
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        body = b'data: {"choices":[{"delta":{"content":"secure"},"finish_reason":"stop"}]}\n\n'
        self.send_response(200); self.send_header("content-length", len(body)); self.end_headers(); self.wfile.write(body)
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); context.load_cert_chain("site.pem", "site.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True); server.serve_forever()
"#;
    let project = Project::new();
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    project.sh(&format!(
        "{request} -subj /CN=root -keyout root.key -out root.pem
         {request} -subj /CN=site -keyout site.key -out site.pem -CA root.pem -CAkey root.key \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    ));
    let mut server =
        project.program("python3").args(["-c", SERVER]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    project.serve_model("openai-completions", json!({"baseUrl": format!("https://127.0.0.1:{port}/v1")}));
    let untrusted = project.run(&["-ne", "-p", "hi"]);
    let trusted = Run::of(project.command(&["-ne", "-p", "hi"]).env("SSL_CERT_FILE", project.path("root.pem")));
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_has!(untrusted.failure(), "certificate");
    assert_eq!(trusted.ok().stdout, "secure\n");
}
