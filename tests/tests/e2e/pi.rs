//! Switching from Pi and back. Where it can be, a scenario is played by the real Pi too, and the two are compared.

mod auth;
mod changes;
mod client;
mod compaction;
mod compare;
mod config;
mod crashes;
mod embedding;
mod events;
mod export;
mod flags;
mod resources;
mod round_trip;
mod rpc;
mod screens;
mod switches;
mod unusable;

use std::path::PathBuf;

use pihost_e2e::*;

/// Holds the run in a tool call until the test writes the file `go`.
fn waiting_call() -> Reply {
    call("bash", json!({"command": "until [ -e go ]; do sleep 0.02; done"}))
}

/// Holds the reply back until the test writes the file `go`.
fn held(project: &Project, reply: Reply) -> Reply {
    let signal = project.path("go");
    reply.after(move || wait_until("the reply is released", || signal.exists()))
}

/// A reply which reports that the request took this many tokens.
fn using(tokens: u32, delta: Value) -> Reply {
    let finish = if delta["tool_calls"].is_null() { "stop" } else { "tool_calls" };
    let usage = json!({"prompt_tokens": tokens, "completion_tokens": 5});
    Reply::events([
        json!({"choices": [{"delta": delta}]}),
        json!({"choices": [{"delta": {}, "finish_reason": finish}], "usage": usage}),
    ])
}

fn call_delta(id: &str, tool: &str, arguments: Value) -> Value {
    let function = json!({"name": tool, "arguments": arguments.to_string()});
    json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]})
}

fn overflow() -> Reply {
    Reply::raw(400, r#"{"error": {"message": "prompt is too long"}}"#)
}

/// A usage that is past the threshold of [`compacting_project`].
const NEARLY_FULL: u32 = 127_500;

/// Compaction keeps 50 tokens, so a [`long`] prompt is the first entry that it keeps.
fn compacting_project() -> Project {
    let project = Project::new();
    project.settings(json!({"compaction": {"reserveTokens": 1000, "keepRecentTokens": 50}}));
    project
}

fn long(word: &str) -> String {
    format!("{word}{}", ".".repeat(240))
}

/// Serves these entries of models.json as the provider `mock`.
fn serve_models(project: &Project, models: Value) {
    let address = format!("{}/v1", project.server.origin);
    let provider = json!({"baseUrl": address, "api": "openai-completions", "apiKey": "mock-key", "models": models});
    project.write("~/.pi/agent/models.json", json!({"providers": {"mock": provider}}).to_string());
}

/// `plain`, which is the default, and `thinker`.
fn two_model_project() -> Project {
    let project = Project::new();
    serve_models(&project, json!([{"id": "plain"}, {"id": "thinker", "reasoning": true, "input": ["text", "image"]}]));
    project.settings(json!({"defaultProvider": "mock", "defaultModel": "plain"}));
    project
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// The text of content that is a string or a list of blocks.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        _ => content.as_str().unwrap_or_default().into(),
    }
}

fn texts_by(request: &Request, role: &str) -> Vec<String> {
    let messages = list(&request.body["messages"]).iter().filter(|message| message["role"] == role);
    messages.map(|message| text_of(&message["content"])).collect()
}

fn prompts(project: &Project) -> Vec<String> {
    texts_by(&project.server.last(), "user")
}

fn system_prompt(project: &Project) -> String {
    texts_by(&project.server.last(), "system").concat()
}

/// The messages of a Chat Completions request after the system prompt, however their text and arguments are spelled.
fn history(request: &Request) -> Vec<Value> {
    let plain = |message: &Value| {
        let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| {
            let arguments: Value = call["function"]["arguments"].as_str().unwrap().parse().unwrap();
            json!([call["id"], call["function"]["name"], arguments])
        });
        json!({
            "role": message["role"],
            "text": text_of(&message["content"]),
            "calls": calls.collect::<Value>(),
            "answers": message["tool_call_id"],
        })
    };
    list(&request.body["messages"]).iter().skip(1).map(plain).collect()
}

/// One prompt in print mode, which the model answers.
#[track_caller]
fn turn(agent: &Agent, project: &Project, flags: &[&str], prompt: &str) -> Run {
    project.server.script([say("reply")]);
    agent.run(project, &[flags, &["-p", prompt]].concat()).ok()
}

/// Writes a session whose entries follow each other, but for those that name a parent.
/// Their ids are `e0`, `e1` and so on.
fn write_session(project: &Project, name: &str, entries: impl IntoIterator<Item = Value>) -> PathBuf {
    const WHEN: &str = "2026-12-01T10:00:00.000Z";
    let header =
        json!({"type": "session", "version": 3, "id": "written", "timestamp": WHEN, "cwd": project.dir, "future": [1]});
    let linked = entries.into_iter().enumerate().map(|(number, mut entry)| {
        let parent = json!(number.checked_sub(1).map(|previous| format!("e{previous}")));
        entry.as_object_mut().unwrap().entry("parentId").or_insert(parent);
        (entry["id"], entry["timestamp"]) = (json!(format!("e{number}")), json!(WHEN));
        entry
    });
    project.write(name, [header].into_iter().chain(linked).map(|line| format!("{line}\n")).collect::<String>())
}

fn message_entry(mut message: Value) -> Value {
    message["timestamp"] = json!(1_796_119_200_000_u64);
    json!({"type": "message", "message": message})
}

fn user_entry(text: &str) -> Value {
    message_entry(json!({"role": "user", "content": [{"type": "text", "text": text}]}))
}

fn assistant_entry(content: Value, stop_reason: &str) -> Value {
    let cost = json!({"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0.25});
    let usage = json!({"input": 10, "output": 5, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 15, "cost": cost});
    message_entry(json!({
        "role": "assistant", "content": content, "api": "openai-completions", "provider": "mock", "model": "mock-model",
        "usage": usage, "stopReason": stop_reason,
    }))
}

fn answer_entry(text: &str) -> Value {
    assistant_entry(json!([{"type": "text", "text": text}]), "stop")
}

fn with(mut value: Value, key: &str, field: Value) -> Value {
    value[key] = field;
    value
}
