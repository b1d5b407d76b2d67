//! Each `compat` switch and model field of models.json changes the request as it does in Pi.

use super::compare::same_as_pi;
use super::*;

/// A place in the request, as a JSON pointer into its body or a header's name, and what it must hold.
type Expected = (&'static str, Value);

/// Sends one prompt for each model, after a turn that thought and called a tool, and checks the request.
fn check(api: &str, level: &str, cases: &[(Value, Vec<Expected>)]) {
    same_as_pi(|agent| {
        let project = Project::new();
        let name = |number: usize| format!("model-{number}");
        let model = |(number, (fields, _)): (usize, &(Value, _))| {
            with(with(with(fields.clone(), "id", json!(name(number))), "api", json!(api)), "reasoning", json!(true))
        };
        serve_models(&project, cases.iter().enumerate().map(model).collect());
        project.settings(json!({"thinkingBudgets": {"low": 3000}}));
        let mut rpc = agent.rpc(&project, &["--model", "model-0", "-t", "read"]);

        let mut wrong = Vec::new();
        for (number, (fields, expected)) in cases.iter().enumerate() {
            rpc.call("switch_session", json!({"sessionPath": session_of(&project, api, &name(number))}));
            rpc.call("set_model", json!({"provider": "mock", "modelId": name(number)}));
            rpc.call("set_thinking_level", json!({"level": level}));
            rpc.ask("next");
            let request = project.server.last();
            for (place, value) in expected {
                let header = request.headers.get(*place).map(|text| json!(text));
                let found = header.or_else(|| request.body.pointer(place).cloned()).unwrap_or_default();
                wrong.extend((found != *value).then(|| format!("{fields}: {place} is {found:.200}, not {value}")));
            }
        }
        assert!(wrong.is_empty(), "{agent:?}:\n{}", wrong.join("\n"));
        Value::Null
    });
}

fn session_of(project: &Project, api: &str, model: &str) -> PathBuf {
    let signature = if api == "openai-completions" { "reasoning_content" } else { "" };
    let thinking = json!({"type": "thinking", "thinking": "Hm", "thinkingSignature": signature});
    let call = json!({"type": "toolCall", "id": "c1", "name": "read", "arguments": {"path": "a"}});
    let [mut plain, mut calling] = [answer_entry("Yes"), assistant_entry(json!([thinking, call]), "toolUse")];
    for entry in [&mut plain, &mut calling] {
        (entry["message"]["api"], entry["message"]["model"]) = (json!(api), json!(model));
    }
    let content = json!([{"type": "text", "text": "text"}]);
    let result =
        json!({"role": "toolResult", "toolCallId": "c1", "toolName": "read", "content": content, "isError": false});
    write_session(
        project,
        &format!("{model}.jsonl"),
        [user_entry("one"), plain, user_entry("two"), calling, message_entry(result)],
    )
}

fn switch(compat: Value, expected: impl Into<Vec<Expected>>) -> (Value, Vec<Expected>) {
    (json!({"compat": compat}), expected.into())
}

const ABSENT: Value = Value::Null;

#[test]
fn chat_completions() {
    let mark = || json!({"type": "ephemeral"});
    let affinity = |format: &str| json!({"sendSessionAffinityHeaders": true, "sessionAffinityFormat": format});
    let session = || json!("written");
    let cases = [
        switch(
            json!({}),
            [
                ("/messages/0/role", json!("system")),
                ("/stream_options/include_usage", json!(true)),
                ("/prompt_cache_key", ABSENT),
                ("session_id", ABSENT),
            ],
        ),
        switch(json!({"supportsStore": true}), [("/store", json!(false))]),
        switch(json!({"supportsStore": false}), [("/store", ABSENT)]),
        switch(json!({"supportsDeveloperRole": true}), [("/messages/0/role", json!("developer"))]),
        switch(json!({"supportsReasoningEffort": false}), [("/reasoning_effort", ABSENT)]),
        switch(json!({"supportsUsageInStreaming": false}), [("/stream_options", ABSENT)]),
        switch(
            json!({"maxTokensField": "max_tokens"}),
            [("/max_tokens", json!(16384)), ("/max_completion_tokens", ABSENT)],
        ),
        switch(json!({"requiresToolResultName": true}), [("/messages/5/name", json!("read"))]),
        switch(json!({"requiresAssistantAfterToolResult": true}), [("/messages/6/role", json!("assistant"))]),
        switch(json!({"requiresNonNullAssistantContent": true}), [("/messages/4/content", json!(""))]),
        switch(json!({"requiresThinkingAsText": true}), [("/messages/4/reasoning_content", ABSENT)]),
        switch(
            json!({"requiresReasoningContentOnAssistantMessages": true}),
            [("/messages/2/reasoning_content", json!("")), ("/messages/4/reasoning_content", json!("Hm"))],
        ),
        switch(
            json!({"cacheControlFormat": "anthropic"}),
            [
                ("/messages/0/content/0/cache_control", mark()),
                ("/tools/0/cache_control", mark()),
                ("/messages/6/content/0/cache_control", mark()),
            ],
        ),
        switch(json!({"promptCacheKeyMode": "enabled"}), [("/prompt_cache_key", session())]),
        switch(
            affinity("openai"),
            [("session_id", session()), ("x-client-request-id", session()), ("x-session-affinity", session())],
        ),
        switch(affinity("openai-nosession"), [("session_id", ABSENT), ("x-session-affinity", session())]),
        switch(affinity("openrouter"), [("x-session-id", session()), ("x-session-affinity", ABSENT)]),
        switch(json!({"zaiToolStream": true}), [("/tool_stream", json!(true))]),
        switch(json!({"openRouterRouting": {"only": ["a"]}}), [("/provider", json!({"only": ["a"]}))]),
        switch(
            json!({"vercelGatewayRouting": {"order": ["a"]}}),
            [("/providerOptions/gateway", json!({"order": ["a"]}))],
        ),
        switch(json!({"vllmPriority": 3}), [("/priority", json!(3))]),
        (
            json!({"headers": {"x-own": "a$$b"}, "maxTokens": 99}),
            vec![("x-own", json!("a$b")), ("/max_completion_tokens", json!(99))],
        ),
        (json!({"thinkingLevelMap": {"low": "tiny"}}), vec![("/reasoning_effort", json!("tiny"))]),
        (json!({"thinkingLevelMap": {"low": null}}), vec![("/reasoning_effort", json!("medium"))]),
        (
            json!({"samplingParams": {"top_k": 5, "seed": 1}, "samplingParamsByThinkingLevel": {"low": {"top_k": 7}}}),
            vec![("/top_k", json!(7)), ("/seed", json!(1))],
        ),
    ];
    check("openai-completions", "low", &cases);
}

#[test]
fn each_thinking_format_on_and_off() {
    for (level, on) in [("low", true), ("off", false)] {
        let format = |name: &str| json!({"thinkingFormat": name});
        let if_on = |value: Value| if on { value } else { ABSENT };
        let (effort, kind) = if on { ("low", "enabled") } else { ("none", "disabled") };
        let variables = json!({
            "a": {"$var": "thinking.enabled"}, "b": {"$var": "thinking.effort"}, "c": {"$var": "thinking.budget"},
            "d": 1,
        });
        let filled = if on { json!({"a": true, "b": "low", "c": 3000, "d": 1}) } else { json!({"a": false, "d": 1}) };
        let cases = [
            switch(format("openai"), [("/reasoning_effort", if_on(json!("low")))]),
            switch(format("openrouter"), [("/reasoning/effort", json!(effort)), ("/reasoning_effort", ABSENT)]),
            switch(format("deepseek"), [("/thinking/type", json!(kind)), ("/reasoning_effort", if_on(json!("low")))]),
            switch(format("ant-ling"), [("/thinking/type", json!(kind))]),
            switch(format("zai"), [("/thinking/type", json!(kind))]),
            switch(format("together"), [("/reasoning/enabled", json!(on))]),
            switch(format("qwen"), [("/enable_thinking", json!(on))]),
            switch(
                format("qwen-chat-template"),
                [("/chat_template_kwargs", json!({"enable_thinking": on, "preserve_thinking": true}))],
            ),
            switch(format("string-thinking"), [("/thinking", json!(effort))]),
            switch(
                with(format("chat-template"), "chatTemplateKwargs", variables.clone()),
                [("/chat_template_kwargs", filled.clone())],
            ),
            switch(with(format("baseten"), "chatTemplateArgs", variables), [("/chat_template_args", filled)]),
            switch(json!({"supportsThinkingTokenBudget": true}), [("/thinking_token_budget", if_on(json!(3000)))]),
            switch(
                json!({"thinkingTokenBudgetField": "thinking_budget_tokens"}),
                [("/thinking_budget_tokens", if_on(json!(3000)))],
            ),
        ];
        check("openai-completions", level, &cases);
    }
}

#[test]
fn responses() {
    let cases = [
        switch(json!({}), [("/input/0/role", json!("developer")), ("/max_output_tokens", json!(16384))]),
        switch(json!({"supportsDeveloperRole": false}), [("/input/0/role", json!("system"))]),
        switch(json!({"supportsMaxOutputTokens": false}), [("/max_output_tokens", ABSENT)]),
        switch(json!({"promptCacheKeyMode": "enabled"}), [("/prompt_cache_key", json!("written"))]),
        switch(json!({"promptCacheKeyMode": "disabled"}), [("/prompt_cache_key", ABSENT)]),
        switch(json!({"sessionAffinityFormat": "openai"}), [("session-id", json!("written"))]),
        switch(
            json!({"sessionAffinityFormat": "openrouter"}),
            [("x-session-id", json!("written")), ("session-id", ABSENT)],
        ),
    ];
    check("openai-responses", "low", &cases);
}

#[test]
fn anthropic_messages() {
    let cases = [
        switch(
            json!({}),
            [
                ("/thinking/budget_tokens", json!(3000)),
                ("/tools/0/cache_control/type", json!("ephemeral")),
                ("/messages/3/content/0/signature", ABSENT),
            ],
        ),
        switch(json!({"supportsCacheControlOnTools": false}), [("/tools/0/cache_control", ABSENT)]),
        switch(json!({"supportsEagerToolInputStreaming": false}), [("/tools/0/eager_input_streaming", ABSENT)]),
        switch(
            json!({"forceAdaptiveThinking": true}),
            [("/thinking/type", json!("adaptive")), ("/output_config/effort", json!("low"))],
        ),
        switch(json!({"allowEmptySignature": true}), [("/messages/3/content/0/signature", json!(""))]),
        switch(json!({"sendSessionAffinityHeaders": true}), [("x-session-affinity", json!("written"))]),
    ];
    check("anthropic-messages", "low", &cases);
}

#[test]
fn gemini() {
    let cases = [
        switch(json!({"thinkingConfig": "level"}), [("/generationConfig/thinkingConfig/thinkingLevel", json!("LOW"))]),
        switch(json!({"thinkingConfig": "budget"}), [("/generationConfig/thinkingConfig/thinkingBudget", json!(3000))]),
        switch(json!({"requiresToolCallId": true}), [("/contents/4/parts/0/functionResponse/id", json!("c1"))]),
        switch(json!({"requiresToolCallId": false}), [("/contents/4/parts/0/functionResponse/id", ABSENT)]),
    ];
    check("google-generative-ai", "low", &cases);
}

#[test]
fn a_server_that_gives_no_finish_reason_and_wants_a_list_of_tools() {
    same_as_pi(|agent| {
        let project = Project::new();
        let compat = json!({"supportsFinishReason": false, "requiresToolsWithToolHistory": true});
        project.serve_model("openai-completions", json!({"compat": compat}));
        project.server.script([Reply::chat(&[json!({"content": "whole"})], "")]);
        let session = session_of(&project, "openai-completions", "mock-model");
        assert_eq!(
            agent.run(&project, &["-nt", "--session", session.to_str().unwrap(), "-p", "go"]).ok().stdout,
            "whole\n"
        );
        assert_eq!(project.server.last().body["tools"], json!([]));
        Value::Null
    });
}

#[test]
fn a_providers_switches_its_overrides_and_the_long_cache() {
    same_as_pi(|agent| {
        let project = Project::new();
        let overrides = json!({"brief": {"maxTokens": 5000, "compat": {"supportsLongCacheRetention": false}}});
        let provider = json!({
            "baseUrl": project.server.origin, "api": "anthropic-messages", "apiKey": "key", "authHeader": true,
            "compat": {"supportsCacheControlOnTools": false}, "models": [{"id": "lasting"}, {"id": "brief"}],
            "modelOverrides": overrides,
        });
        project.write("~/.pi/agent/models.json", json!({"providers": {"mock": provider}}).to_string());
        let sent = ["lasting", "brief"].map(|model| {
            Run::of(agent.command(&project, &["--model", model, "-p", "go"]).env("PI_CACHE_RETENTION", "long"))
                .failure();
            let Request { body, headers, .. } = project.server.last();
            json!([
                headers["authorization"],
                body["max_tokens"],
                body["system"][0]["cache_control"]["ttl"],
                body["tools"][3]["cache_control"]
            ])
        });
        assert_eq!(sent, [json!(["Bearer key", 16384, "1h", null]), json!(["Bearer key", 5000, null, null])]);
        Value::Null
    });
}
