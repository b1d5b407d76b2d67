//! A session goes back and forth between Pi and pihost, and through each way of copying it, and loses nothing.

use std::fs;

use super::compare::{assert_same, same_as_pi};
use super::*;

/// Pi's RPC protocol cannot move in the tree, but an extension can.
const NAVIGATOR: &str = r#"export default (pi) => pi.registerCommand("back", {
  handler: async (entry, context) => { await context.navigateTree(entry, { summarize: true, label: "detour" }); },
});"#;

/// What the model is sent when the agent continues a copy of the file.
fn history_from(agent: &Agent, project: &Project, file: &PathBuf) -> Value {
    fs::copy(file, project.path("copy.jsonl")).unwrap();
    turn(agent, project, &["--session", "copy.jsonl"], "next");
    history(&project.server.last()).into()
}

#[test]
fn pi_writes_pihost_continues_and_pi_continues_that() {
    let Some(pi) = Agent::pi() else { return };
    let project = compacting_project();
    let echo = |word: &str| call("bash", json!({"command": format!("echo {word}")}));
    let write = |path: &str| call("write", json!({"path": path, "content": "x"}));
    let both_send = |file: &PathBuf| {
        let ours = history_from(&Agent::Pihost, &project, file);
        assert_same(&ours, &history_from(&pi, &project, file));
        ours
    };

    project.server.script([write("by-pi"), say("a"), echo("kept"), say("b"), say("PI SUMMARY")]);
    project.server.script([say("wrong"), say("BRANCH"), say("c")]);
    let mut rpc = pi.rpc(&project, &["-e", project.write("../navigator.ts", NAVIGATOR).to_str().unwrap()]);
    rpc.ask("one");
    rpc.ask(&long("two"));
    rpc.get("compact");
    rpc.ask("abandoned");
    let abandoned = rpc.get("get_fork_messages")["messages"][2]["entryId"].clone();
    rpc.prompt(&format!("/back {}", abandoned.as_str().unwrap()));
    rpc.call("bash", json!({"command": "echo mine"}));
    rpc.ask("three");
    rpc.close();
    let file = project.session_files().remove(0);
    let (by_pi, sent) = (project.read(&file), both_send(&file));
    assert_has!(sent, "PI SUMMARY", "echo kept", "BRANCH", "echo mine", "three");
    assert_lacks!(sent, "abandoned");
    let pis_prompt = system_prompt(&project);

    project.server.script([write("by-pihost"), say("d"), echo("ours"), say("e"), say("OUR SUMMARY"), say("f")]);
    let mut rpc = Agent::Pihost.rpc(&project, &["-c"]);
    rpc.ask("four");
    assert_lacks!(system_prompt(&project), "<docs>", "inside pi,");
    rpc.ask(&long("five"));
    assert_eq!(rpc.get("compact")["details"]["modifiedFiles"], json!(["by-pi", "by-pihost"]));
    assert_has!(prompts(&project)[0], "PI SUMMARY", "BRANCH", "[User]: four");
    rpc.ask("six");
    assert_eq!((rpc.close(), rpc.stderr()), (Some(0), String::new()));
    assert!(project.read(&file).starts_with(&by_pi));
    assert_has!(both_send(&file), "OUR SUMMARY", "echo ours", "six");

    assert_eq!(turn(&pi, &project, &["-c"], "seven").stderr, "");
    // Pi patches the prompt that it finds in the file, so its sections may come in another order.
    let paragraphs = |prompt: &str| prompt.split("\n\n").map(String::from).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(paragraphs(&system_prompt(&project)), paragraphs(&pis_prompt));
    assert_has!(both_send(&file), "six", "seven");
}

/// Every type of entry and message, some that nobody knows yet, and a branch that was left.
pub fn every_entry() -> Vec<Value> {
    let bash = |fields: Value| {
        let mut message = json!({
            "role": "bashExecution", "command": "make", "output": "out", "cancelled": false, "truncated": false,
        });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        message_entry(message)
    };
    let call = json!({"type": "toolCall", "id": "c1", "name": "read", "arguments": {"path": "a"}, "future": true});
    let result = json!({
        "role": "toolResult", "toolCallId": "c1", "toolName": "read", "content": [{"type": "text", "text": "original"}],
        "isError": false, "details": {"big": 9_007_199_254_740_991_u64, "small": 1e-7}, "future": {"a": null},
    });
    vec![
        json!({"type": "model_change", "provider": "mock", "modelId": "mock-model", "future": 1}),
        json!({"type": "thinking_level_change", "thinkingLevel": "off"}),
        user_entry("summarised"),
        answer_entry("long ago"),
        message_entry(json!({"role": "user", "content": "a plain string", "future": "é\u{2028}"})),
        assistant_entry(json!([call]), "toolUse"),
        message_entry(result),
        json!({"type": "compaction", "summary": "OLD", "firstKeptEntryId": "e4", "tokensBefore": 9, "future": 1}),
        json!({"type": "context_edit", "targetId": "e6", "replacement": {"content": "rewritten"}}),
        user_entry("left behind"),
        json!({"type": "branch_summary", "parentId": "e8", "fromId": "e9", "summary": "DETOUR", "future": 1}),
        json!({"type": "custom_message", "customType": "note", "content": "from an extension", "display": false}),
        json!({"type": "custom", "customType": "codemode-store", "data": {"b": 1, "a": [2]}}),
        json!({"type": "hologram", "future": {"deep": [1, {"er": 2}]}}),
        message_entry(json!({"role": "oracle", "content": "unknown role"})),
        message_entry(json!({
            "role": "custom", "customType": "n", "content": [{"type": "text", "text": "custom role"}],
            "display": true,
        })),
        bash(json!({"exitCode": 2, "truncated": true, "fullOutputPath": "/tmp/full.log"})),
        bash(json!({"exitCode": 0, "truncated": true, "fullOutputError": "no space"})),
        bash(json!({"exitCode": 0, "excludeFromContext": true})),
        user_entry("hidden"),
        json!({"type": "context_edit", "targetId": "e19", "replacement": null}),
        assistant_entry(json!([{"type": "text", "text": "cut short"}]), "aborted"),
        with(
            json!({"type": "usage", "kind": "cache_warm", "provider": "mock", "model": "mock-model"}),
            "usage",
            answer_entry("")["message"]["usage"].clone(),
        ),
        json!({"type": "session_info", "name": "Everything"}),
        user_entry("last question"),
        answer_entry("last answer"),
        json!({"type": "label", "targetId": "e4", "label": "start"}),
    ]
}

#[test]
fn every_type_of_entry_means_what_it_means_to_pi() {
    same_as_pi(|agent| {
        let project = Project::new();
        let file = write_session(&project, "all.jsonl", every_entry());
        let before = project.read(&file);
        let mut rpc = agent.rpc(&project, &["--session", "all.jsonl"]);
        let described = ["get_entries", "get_tree", "get_fork_messages"].map(|name| rpc.get(name));
        // Pi lists and counts a message whose role it does not know.
        let messages = rpc.get("get_messages");
        let known = list(&messages["messages"]).iter().filter(|message| message["role"] != "oracle");
        let context: Value =
            known.map(|message| json!([message["role"], text_of(&message["content"]), message["summary"]])).collect();
        let stats = rpc.get("get_session_stats");
        let totals =
            ["userMessages", "assistantMessages", "toolCalls", "toolResults", "tokens", "cost"].map(|key| &stats[key]);
        assert_eq!(rpc.get("get_state")["sessionName"], "Everything");
        project.server.script([say("reply")]);
        rpc.ask("next");

        let sent = json!(history(&project.server.last()));
        assert_has!(
            sent,
            "OLD",
            "a plain string",
            "rewritten",
            "DETOUR",
            "from an extension",
            "custom role",
            "full.log"
        );
        assert_lacks!(sent, "summarised", "original", "left behind", "unknown role", "hidden", "cut short");
        assert!(project.read(&file).starts_with(&before));
        json!({"described": described, "context": context, "totals": totals, "sent": sent})
    });
}

/// Asserts that the copy has each of those entries of the original, whole.
#[track_caller]
pub fn assert_copied(original: &[Value], copy: &[Value], is_wanted: impl Fn(&Value) -> bool) {
    for entry in original[1..].iter().filter(|entry| is_wanted(entry)) {
        assert_eq!(copy.iter().find(|copied| copied["id"] == entry["id"]), Some(entry));
    }
}

#[test]
fn forks_and_clones_keep_unknown_entries_and_fields() {
    let project = Project::new();
    let file = write_session(&project, "all.jsonl", every_entry());
    let original = json_lines(&project.read(&file));

    turn(&Agent::Pihost, &project, &["--fork", "all.jsonl"], "next");
    assert_copied(&original, &project.entries(), |_| true);
    assert_eq!(project.entries()[0]["parentSession"], json!(file));

    for (command, left_out) in [("clone", &["e9", "e26"][..]), ("fork", &["e9", "e24", "e25", "e26"])] {
        let mut rpc = Agent::Pihost.rpc(&project, &["--session", "all.jsonl"]);
        rpc.call(command, json!({"entryId": "e24"}));
        let copy = json_lines(&project.read(rpc.get("get_state")["sessionFile"].as_str().unwrap()));
        assert_copied(&original, &copy, |entry| !left_out.iter().any(|id| entry["id"] == *id));
        assert_lacks!(json!(copy), "left behind");
        assert!(copy.iter().any(|entry| entry["label"] == "start" && entry["targetId"] == "e4"));
        assert_eq!(rpc.close(), Some(0));
    }
    assert_eq!(json_lines(&project.read(&file)), original);
}

#[test]
fn an_answer_with_a_new_stop_reason_or_no_count_still_reaches_the_model() {
    same_as_pi(|agent| {
        let project = Project::new();
        let mut uncounted = answer_entry("b");
        uncounted["message"]["usage"]["input"] = Value::Null;
        let novel = assistant_entry(json!([{"type": "text", "text": "a"}]), "novel");
        write_session(&project, "odd.jsonl", [user_entry("one"), novel, user_entry("two"), uncounted]);
        assert_eq!(turn(agent, &project, &["--session", "odd.jsonl"], "next").stderr, "");
        assert_eq!(texts_by(&project.server.last(), "assistant"), ["a", "b"]);
        history(&project.server.last()).into()
    });
}

#[test]
fn a_version_2_file_is_upgraded() {
    same_as_pi(|agent| {
        let project = Project::new();
        let hook = json!({"role": "hookMessage", "customType": "old", "content": "hooked", "display": true});
        let file = write_session(&project, "old.jsonl", [user_entry("one"), message_entry(hook), answer_entry("a")]);
        project.write(&file, project.read(&file).replace(r#""version":3"#, r#""version":2"#));
        turn(agent, &project, &["--session", "old.jsonl"], "next");
        assert_eq!(prompts(&project), ["one", "hooked", "next"]);
        let lines = json_lines(&project.read(&file));
        assert_eq!((&lines[0]["version"], &lines[0]["future"]), (&json!(3), &json!([1])));
        lines[1..4].into()
    });
}

#[test]
fn the_real_samples_give_the_model_what_pi_gives_it() {
    for name in ["large-session.jsonl", "before-compaction.jsonl"] {
        let Some(sample) = sample(&format!("pi-sessions/{name}")) else { return };
        same_as_pi(|agent| {
            let project = Project::new();
            project.serve_model("openai-completions", json!({"contextWindow": 10_000_000}));
            let mut lines = json_lines(&project.read(&sample));
            lines[0]["cwd"] = json!(project.dir);
            project.write("old.jsonl", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
            turn(agent, &project, &["--session", "old.jsonl", "--model", "mock-model"], "next");

            let upgraded = json_lines(&project.read("old.jsonl"));
            assert!(upgraded.len() > lines.len());
            for (old, new) in lines.iter().zip(&upgraded) {
                let mut fields = old.as_object().unwrap().iter().filter(|(key, _)| *key != "firstKeptEntryIndex");
                assert!(fields.all(|(key, value)| new[key] == *value), "{old}\n{new}");
            }
            // Each has its own words for a call that never got a result.
            let is_filler = |text: &str| text == "No result provided" || text.starts_with("The call was interrupted");
            let plain =
                |sent: Value| if is_filler(&text_of(&sent["text"])) { with(sent, "text", Value::Null) } else { sent };
            history(&project.server.last()).into_iter().map(plain).collect()
        });
    }
}
