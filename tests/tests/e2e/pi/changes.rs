//! Changes of session over RPC, with other work under way.

use pihost_e2e::*;

fn start(project: &Project, flags: &[&str]) -> Rpc {
    Rpc::start(project.command(&[&["--mode", "rpc"], flags].concat()))
}

#[test]
fn a_switch_to_another_folder_takes_the_next_command_along_but_not_the_approval() {
    let project = Project::new();
    let other = project.write("../other/AGENTS.md", "The other rules").with_file_name("");
    project.write("../other/.pi/SYSTEM.md", "Untrusted words");
    project.server.script([say("a"), say("b")]);
    project.run(&["--session", "here.jsonl", "-p", "one"]).ok();
    let moved = project.read("here.jsonl").replace(&json!(project.dir).to_string(), &json!(other).to_string());
    let mut rpc = start(&project, &["--approve"]);
    let command = rpc.send("bash", json!({"command": "touch begun; sleep 600"}));
    wait_until("the command runs", || project.path("begun").exists());
    let switch = json!({"type": "switch_session", "sessionPath": project.write("there.jsonl", moved)});
    rpc.write(format!("{switch}\n{}\n", json!({"type": "prompt", "message": "two"})));
    assert_eq!(rpc.response(&command)["data"]["cancelled"], true);
    rpc.event("agent_settled");
    assert_eq!(project.server.last().said_by("user"), ["one", "two"]);
    assert_lacks!(project.server.last().said_by("system").concat(), "Untrusted words");
    assert_has!(project.server.last().said_by("system").concat(), "The other rules");
}

#[test]
fn a_fork_behind_a_new_session_is_refused() {
    let project = Project::new();
    project.server.script([say("a"), Reply::chat(&[json!({"content": "b"})], "").hung()]);
    let mut rpc = start(&project, &[]);
    rpc.ask("one");
    rpc.prompt("two");
    wait_until("the run is under way", || project.server.requests().len() == 2);
    let second = rpc.get("get_fork_messages")["messages"][1]["entryId"].clone();
    rpc.write(format!(
        "{}\n{}\n",
        json!({"type": "new_session"}),
        json!({"id": "f", "type": "fork", "entryId": second})
    ));
    assert_has!(rpc.response("f")["error"], "Invalid entry ID");
    assert_eq!(rpc.close(), Some(0));
}

#[test]
fn a_session_that_cannot_be_had_does_not_stop_the_run() {
    let (project, gate) = (Project::new(), Gate::default());
    project.server.script([say("a"), gate.hold(say("b"))]);
    let (mut holder, mut rpc) = (start(&project, &["--session", "held.jsonl"]), start(&project, &[]));
    holder.ask("one");
    rpc.prompt("two");
    assert_has!(rpc.refusal("switch_session", json!({"sessionPath": "held.jsonl"})), "another pihost");
    gate.open();
    rpc.event("agent_settled");
    assert_eq!(rpc.get("get_last_assistant_text")["text"], "b");
}
