//! Real providers' replies, played to the real binary.

use std::fs;
use std::path::Path;

use pihost_e2e::*;

/// A recording as its server sent it. The samples' SOURCE.md gives the framing.
fn played(path: &Path) -> Reply {
    let (name, bytes) = (path.to_str().unwrap(), fs::read(path).unwrap());
    if let Some((_, status)) = name.rsplit_once("http-") {
        return Reply::raw(status[..3].parse().unwrap(), bytes);
    }
    if name.ends_with(".sse") {
        return Reply::raw(200, bytes);
    }
    let frame = |line: &str| match serde_json::from_str::<Value>(line).unwrap()["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {line}\n\n"),
        None => format!("data: {line}\n\n"),
    };
    let end = if name.contains("openai-completions") { "data: [DONE]\n\n" } else { "" };
    Reply::raw(200, String::from_utf8(bytes).unwrap().lines().map(frame).collect::<String>() + end)
}

fn project_for(recording: &str) -> Project {
    let project = Project::new();
    project.serve_model(recording.split('/').next().unwrap(), json!({"reasoning": true}));
    project.settings(json!({"retry": {"enabled": false}, "compaction": {"enabled": false}}));
    project
}

fn first_reply(project: &Project, reply: Reply) -> Value {
    project.server.script([reply]);
    let events = project.run(&["--no-plugins", "--mode", "json", "hi"]).events();
    events.into_iter().find(|event| event["type"] == "message_end" && event["message"]["role"] == "assistant").unwrap()
        ["message"]
        .take()
}

/// Each block's kind and size or arguments, the stop reason, and the tokens in, read, written and out.
fn outline(message: &Value) -> String {
    let block = |block: &Value| {
        let signed =
            ["textSignature", "thinkingSignature", "thoughtSignature"].iter().any(|key| block.get(key).is_some());
        let length = |key: &str| block[key].as_str().unwrap().chars().count();
        let body = match block["type"].as_str().unwrap() {
            "toolCall" => format!("{}{}", block["name"].as_str().unwrap(), block["arguments"]),
            _ if block["redacted"] == true => "redacted".into(),
            kind => format!("{kind}:{}", length(kind)),
        };
        body + if signed { "*" } else { "" }
    };
    let blocks: Vec<_> = message["content"].as_array().unwrap().iter().map(block).collect();
    let tokens =
        ["input", "cacheRead", "cacheWrite", "output"].map(|count| message["usage"][count].to_string()).join("/");
    let error: String = message["errorMessage"].as_str().unwrap_or_default().chars().take(90).collect();
    format!("{} | {} | {tokens} | {error}", blocks.join(" "), message["stopReason"].as_str().unwrap()).trim().into()
}

#[test]
fn every_recording_gives_its_message_however_it_is_split() {
    let Some(streams) = sample("streams") else { return };
    let listed = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut recordings: Vec<_> = listed(&streams).filter(|path| path.is_dir()).flat_map(|api| listed(&api)).collect();
    recordings.retain(|path| !path.to_str().unwrap().ends_with("next-request.json"));
    recordings.sort();
    let mut outlines = String::new();
    for path in recordings {
        let name = path.strip_prefix(&streams).unwrap().to_str().unwrap();
        let [whole, bytewise, odd] =
            [usize::MAX, 1, 37].map(|size| outline(&first_reply(&project_for(name), played(&path).in_chunks_of(size))));
        assert_eq!((&bytewise, &odd), (&whole, &whole), "{name}");
        outlines += &format!("{name}: {whole}\n");
    }
    assert!(outlines == include_str!("recordings.txt"), "recordings.txt differs from:\n{outlines}");
}

/// What a request replays of the reply, and the ids that its results answer. Arguments are compared as values.
fn replayed(body: &Value) -> Value {
    fn normalise(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(normalise),
            Value::Object(fields) => {
                let is_result =
                    ["tool_use_id", "tool_call_id", "output", "response"].iter().any(|key| fields.contains_key(*key));
                // The results' texts are ours, and the recorded client sent OpenRouter's reasoning in both forms.
                let optional = ["content", "output", "response", "is_error", "cache_control"];
                fields.retain(|key, field| {
                    !(is_result && optional.contains(&key.as_str()))
                        && key != "reasoning"
                        && !field.is_null()
                        && *field != json!([])
                });
                if let Some(arguments) = fields.get_mut("arguments") {
                    *arguments = serde_json::from_str(arguments.as_str().unwrap()).unwrap();
                }
                fields.values_mut().for_each(normalise);
            }
            _ => {}
        }
    }
    let items = ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array()).unwrap();
    let mut after_prompt = items.iter().skip_while(|item| item["role"] != "user").skip(1).cloned().collect();
    normalise(&mut after_prompt);
    after_prompt
}

#[test]
fn follow_up_requests_replay_what_the_recorded_ones_did() {
    let Some(streams) = sample("streams") else { return };
    for name in [
        "anthropic-messages/parallel-tool-calls",
        "anthropic-messages/thinking-then-tool-call",
        "google-generative-ai/gemini3-parallel-tool-calls",
        "openai-completions/openai-parallel-tool-calls",
        "openai-completions/openrouter-reasoning-tool-call",
        "openai-responses/commentary-phase-tool-call",
        "openai-responses/parallel-tool-calls",
    ] {
        let project = project_for(name);
        first_reply(&project, played(&streams.join(format!("{name}.sse"))));
        let recorded = fs::read_to_string(streams.join(format!("{name}.next-request.json"))).unwrap();
        // The recorded request was re-serialised with its quotes made plain.
        let ours = project.server.last().text.replace('’', "'").replace(['“', '”'], "\\\"");
        assert_eq!(
            replayed(&serde_json::from_str(&ours).unwrap()),
            replayed(&serde_json::from_str(&recorded).unwrap()),
            "{name}"
        );
    }
}

#[test]
fn a_recording_that_is_cut_anywhere_fails_and_runs_no_call() {
    let Some(streams) = sample("streams") else { return };
    for (name, end) in [
        ("anthropic-messages/parallel-tool-calls.sse", "event: message_stop"),
        ("google-generative-ai/gemini3-parallel-tool-calls.sse", "\"finishReason\""),
        ("openai-completions/openai-parallel-tool-calls.sse", "\"finish_reason\":\"tool_calls\""),
        ("openai-responses/parallel-tool-calls.sse", "event: response.completed"),
    ] {
        let (project, text) = (project_for(name), fs::read_to_string(streams.join(name)).unwrap());
        for tenth in 0..=10 {
            project.server.script([Reply::raw(200, &text.as_bytes()[..text.find(end).unwrap() * tenth / 10])]);
            let run = project.run(&["--no-plugins", "--mode", "json", "hi"]);
            assert_lacks!(run.stdout, "tool_execution_start");
            assert_has!(run.failure(), "cut off");
        }
    }
}

#[test]
fn a_conversation_moves_through_all_four_apis() {
    let Some(streams) = sample("streams") else { return };
    let project = project_for("anthropic-messages");
    let legs = [
        ("anthropic-messages", "thinking-then-tool-call.sse", "text.sse"),
        ("openai-responses", "reasoning-summary-tool-call.sse", "text-cached.sse"),
        ("google-generative-ai", "gemini3-parallel-tool-calls.sse", "cached.sse"),
        ("openai-completions", "openrouter-reasoning-tool-call.sse", "openai-text-cached.sse"),
        ("anthropic-messages", "parallel-tool-calls.sse", "text.sse"),
    ];
    for (api, call, answer) in legs {
        project.serve_model(api, json!({"reasoning": true}));
        project.server.script([call, answer].map(|file| played(&streams.join(api).join(file))));
        project.run(&["--no-plugins", "-c", "-p", "next"]).ok();
    }
    let first_of_leg = |leg: usize| project.server.requests().swap_remove(2 * leg).text;
    // Thinking and signatures go back only to the model that made them; calls and results go to all.
    assert_lacks!(first_of_leg(1), "The user wants me to", "EoQDCm0IDhgCKk");
    assert_has!(first_of_leg(1), r#""type":"function_call_output","call_id":"toolu_01825dXWLSoJwCst1qTsiWdb""#);
    assert_lacks!(first_of_leg(2), "encrypted_content", "EoQDCm0IDhgCKk", "|fc_");
    assert_eq!(first_of_leg(2).matches("skip_thought_signature_validator").count(), 2);
    assert_lacks!(first_of_leg(3), "thoughtSignature", "EsINCr8NAb4", "|fc_");
    assert_has!(first_of_leg(4), "EoQDCm0IDhgCKk");
    assert_eq!(
        [r#""type":"tool_use""#, r#""type":"tool_result""#].map(|kind| first_of_leg(4).matches(kind).count()),
        [5, 5]
    );
}
