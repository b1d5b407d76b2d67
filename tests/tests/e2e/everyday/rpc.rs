//! What an RPC client gets: plain dialogs, notices and lines in place of overlays.

use super::*;

/// Answers the next dialog of this kind, and gives it.
#[track_caller]
fn answer(rpc: &mut Rpc, method: &str, value: impl Fn(&Value) -> Value) -> Value {
    let dialog = rpc.event(method);
    rpc.write(format!("{}\n", json!({"type": "extension_ui_response", "id": dialog["id"], "value": value(&dialog)})));
    dialog
}

#[track_caller]
fn choose(rpc: &mut Rpc, part: &str) -> Value {
    answer(rpc, "select", |dialog| {
        let options = dialog["options"].as_array().unwrap();
        options.iter().find(|option| option.as_str().unwrap().contains(part)).expect(part).clone()
    })
}

/// Waits until a request of this kind has held `text`.
#[track_caller]
pub fn wait_for_ui(rpc: &mut Rpc, method: &str, text: &str) {
    let is_it = |line: &Value| line["method"] == method && line.to_string().replace('\u{a0}', " ").contains(text);
    while !rpc.log.iter().any(is_it) {
        rpc.event(method);
    }
}

#[test]
fn ask_user_falls_back_to_dialogs() {
    let hosted = using(&["ask-user"]);
    hosted.server.script([call("ask_user", json!({"questions": ask_user::three_questions()})), say("thanks")]);
    let mut rpc = Rpc::start(hosted.command(&[]));
    rpc.prompt("go");
    assert_has!(choose(&mut rpc, "SQLite"), "Which database?", "PostgreSQL — Already in use");
    assert_lacks!(choose(&mut rpc, "Auth"), "Done");
    assert_has!(choose(&mut rpc, "Something else"), "[x] Auth");
    answer(&mut rpc, "input", |_| json!("Search"));
    choose(&mut rpc, "Done");
    answer(&mut rpc, "input", |_| json!(" "));
    answer(&mut rpc, "input", |_| json!("shop"));
    rpc.event("agent_settled");
    let told = "db: chose \"lite\" (SQLite)\nextras: chose \"auth\" (Auth), typed \"Search\"\nname: typed \"shop\"";
    assert_eq!(hosted.server.results(), [told]);
}

#[test]
fn purpose_gate_refuses_prompts_until_its_dialog_has_an_answer() {
    let hosted = using(&["purpose-gate"]);
    hosted.server.script([say("ok")]);
    let mut rpc = Rpc::start(hosted.command(&[]));
    assert_has!(rpc.refusal("prompt", json!({"message": "go"})), "no purpose yet");
    answer(&mut rpc, "input", |_| json!("  "));
    answer(&mut rpc, "input", |_| json!("Map it"));
    wait_for_ui(&mut rpc, "setWidget", "PURPOSE: Map it");
    rpc.ask("go");
    assert_has!(system_prompt(&hosted.server.last()), "for: Map it");
}

#[test]
fn views_and_lists_arrive_as_text() {
    let hosted = together::everything();
    hosted.server.script([tilldone::plan(), say("paused"), say("still paused")]);
    let mut rpc = Rpc::start(hosted.command(&["--purpose", "Map it"]));
    rpc.send("prompt", json!({"message": "/system"}));
    choose(&mut rpc, "quick-scout");
    wait_for_ui(&mut rpc, "setStatus", "System Prompt: Quick Scout");
    rpc.send("prompt", json!({"message": "/theme"}));
    choose(&mut rpc, "nord");
    wait_for_ui(&mut rpc, "setStatus", "🎨 nord");

    rpc.ask("/survey src");
    // The reminder of the open tasks is a run of its own.
    rpc.event("agent_settled");
    wait_for_ui(&mut rpc, "setWidget", "WORKING ON #1 Read it");
    wait_for_ui(&mut rpc, "setWidget", "tilldone 3");
    rpc.prompt("/tilldone");
    wait_for_ui(&mut rpc, "notify", "[○] #2 (idle): Fix it");
    rpc.prompt("/replay");
    wait_for_ui(&mut rpc, "notify", "Survey src.");
    assert_has!(rpc.get("get_commands"), "[~/.claude] Survey $1.");
}
