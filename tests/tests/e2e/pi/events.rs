//! For the same conversation, pihost's events and session entries are Pi's, in order and shape.

use super::compare::same_lines_as_pi;
use super::*;

/// The events of these prompts in JSON mode, then the session's lines.
fn lines_of(agent: &Agent, project: &Project, arguments: &[&str]) -> Vec<Value> {
    let events = agent.run(project, &[&["--mode", "json"], arguments].concat()).events();
    assert_eq!(events.last().unwrap()["type"], "agent_settled");
    [events, project.entries()].concat()
}

fn retrying_project() -> Project {
    let project = Project::new();
    project.settings(json!({"retry": {"baseDelayMs": 1, "maxRetries": 2}}));
    project
}

#[test]
fn thinking_text_and_each_default_tool() {
    same_lines_as_pi(|agent| {
        let project = two_model_project();
        let write = call_delta("w", "write", json!({"path": "a.txt", "content": "one\ntwo\n"}));
        project.server.script([
            Reply::chat(&[json!({"reasoning_content": "Hm"}), json!({"content": "Writing"}), write], "tool_calls"),
            call("edit", json!({"path": "a.txt", "edits": [{"oldText": "two", "newText": "2"}]})),
            call("read", json!({"path": "a.txt"})),
            call("bash", json!({"command": "cat a.txt"})),
            call("bash", json!({"command": "printf no; exit 3"})),
            call("absent", json!({})),
            Reply::chat(&[json!({"content": "do"}), json!({"content": "ne\u{2028}"})], "stop"),
            say("again"),
        ]);
        lines_of(agent, &project, &["--model", "thinker", "first", "second"])
    });
}

#[test]
fn a_change_of_tools_is_a_patch_to_the_system_message() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        for tools in ["read,bash", "read,ls", "read,ls"] {
            turn(agent, &project, &["-c", "-t", tools], "go");
        }
        let entries = project.entries();
        let patches: Vec<_> = entries.iter().filter(|entry| entry["message"]["role"] == "system").collect();
        let added: Vec<_> = list(&patches[1]["message"]["toolsAdded"]).iter().map(|tool| &tool["name"]).collect();
        assert_eq!((patches.len(), added), (2, vec![&json!("ls")]));
        assert_eq!(patches[1]["message"]["toolsRemoved"], json!([{"name": "bash"}]));
        entries
    });
}

#[test]
fn a_retry_that_succeeds_one_that_gives_up_and_a_refusal() {
    let busy = || Reply::raw(503, "busy");
    for script in [vec![busy(), busy(), say("ok")], vec![busy(), busy(), busy()], vec![Reply::raw(400, "no")]] {
        same_lines_as_pi(|agent| {
            let project = retrying_project();
            project.server.script(script.clone());
            let lines = lines_of(agent, &project, &["go"]);
            assert_eq!(project.server.requests().len(), script.len());
            lines
        });
    }
}

#[test]
fn compaction_after_a_run() {
    same_lines_as_pi(|agent| {
        let project = compacting_project();
        project.write("seen", "text");
        project.server.script([
            call("read", json!({"path": "seen"})),
            call("write", json!({"path": "made", "content": "x"})),
            say("a"),
            using(NEARLY_FULL, json!({"content": "b"})),
            say("SUMMARY"),
            say("c"),
        ]);
        let lines = lines_of(agent, &project, &["one", &long("two"), "three"]);
        let summary = "The conversation history before this point was compacted into the following summary:\n\n\
                       <summary>\nSUMMARY\n\n<read-files>\nseen\n</read-files>\n\n\
                       <modified-files>\nmade\n</modified-files>\n</summary>";
        assert_eq!(prompts(&project), [summary, &long("two"), "three"]);
        lines
    });
}

#[test]
fn compaction_that_splits_a_turn() {
    same_lines_as_pi(|agent| {
        let project = compacting_project();
        let write = |id, content: &str| call_delta(id, "write", json!({"path": id, "content": content}));
        project.server.script([
            say("a"),
            using(10, write("early", "x")),
            using(NEARLY_FULL, write("late", &long("x"))),
            say("SUMMARY"),
        ]);
        // Pi asks for a second summary, of the turn's beginning.
        project.server.script((*agent != Agent::Pihost).then(|| say("BEGINNING")).into_iter().chain([say("done")]));
        let lines = lines_of(agent, &project, &["one", "two"]);
        let asked: String = project
            .server
            .requests()
            .iter()
            .filter(|sent| sent.tool_names().is_empty())
            .map(|sent| &*sent.text)
            .collect();
        assert_has!(asked, "[User]: one", "[User]: two", "early");
        assert_has!(prompts(&project)[0], "SUMMARY");
        assert_eq!(history(&project.server.last())[1]["calls"][0][0], "late");
        let is_summary = |line: &Value| line["type"] == "compaction" || line["type"] == "compaction_end";
        lines.into_iter().map(|line| if is_summary(&line) { json!({"type": line["type"]}) } else { line }).collect()
    });
}

#[test]
fn compaction_on_overflow() {
    same_lines_as_pi(|agent| {
        let project = compacting_project();
        project.server.script([say("a"), say("b"), overflow(), say("SUMMARY"), say("c")]);
        let lines = lines_of(agent, &project, &["one", &long("two"), "three"]);
        assert_eq!(prompts(&project)[1..], [long("two"), "three".into()]);
        lines
    });
}

#[test]
fn steering_and_follow_ups_in_either_mode() {
    for (mode, prompts_per_request) in [("one-at-a-time", &[1, 2, 3, 4, 5][..]), ("all", &[1, 3, 5])] {
        same_lines_as_pi(|agent| {
            let project = Project::new();
            project.settings(json!({"steeringMode": mode, "followUpMode": mode}));
            project.server.script([waiting_call(), say("a"), say("b"), say("c"), say("d")]);
            let mut rpc = agent.rpc(&project, &[]);
            rpc.prompt("go");
            rpc.event("tool_execution_start");
            assert_has!(rpc.refusal("prompt", json!({"message": "lost"})), "streamingBehavior");
            rpc.call("follow_up", json!({"message": "f1"}));
            rpc.call("steer", json!({"message": "s1"}));
            rpc.call("prompt", json!({"message": "s2", "streamingBehavior": "steer"}));
            rpc.call("prompt", json!({"message": "f2", "streamingBehavior": "followUp"}));
            rpc.get("get_state");
            project.write("go", "");
            rpc.event("agent_settled");

            let counts: Vec<_> = project.server.requests().iter().map(|sent| sent.said_by("user").len()).collect();
            assert_eq!(counts, prompts_per_request);
            assert_eq!(prompts(&project), ["go", "s1", "s2", "f1", "f2"]);
            let emptied = json!({"type": "queue_update", "steering": [], "followUp": []});
            assert_eq!(rpc.events("queue_update").last(), Some(&&emptied));
            rpc.log.clone()
        });
    }
}

#[test]
fn steering_while_idle_waits_for_the_next_prompt() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        project.server.script([say("a")]);
        let mut rpc = agent.rpc(&project, &[]);
        rpc.call("steer", json!({"message": "early"}));
        rpc.ask("go");
        assert_eq!(prompts(&project), ["go", "early"]);
        rpc.log.clone()
    });
}

#[test]
fn an_abort_in_a_stream_keeps_its_text_and_the_queues() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        project.server.script([Reply::chat(&[json!({"content": "half"})], "").hung()]);
        let mut rpc = agent.rpc(&project, &[]);
        rpc.prompt("go");
        while rpc.event("message_update")["assistantMessageEvent"]["type"] != "text_delta" {}
        rpc.call("follow_up", json!({"message": "later"}));
        rpc.get("abort");
        assert_eq!(rpc.get("clear_queue"), json!({"steering": [], "followUp": ["later"]}));
        [rpc.log.clone(), project.entries()].concat()
    });
}

#[test]
fn an_abort_in_a_command() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        project.server.script([call("bash", json!({"command": "printf 'so far'; sleep 600"}))]);
        let mut rpc = agent.rpc(&project, &[]);
        rpc.prompt("go");
        while rpc.event("tool_execution_update")["partialResult"]["content"][0]["text"] != "so far" {}
        rpc.get("abort");
        assert_eq!(project.server.requests().len(), 1);
        // Pi goes on to a turn that holds only an empty, aborted message.
        let first_turn = rpc.log.split_inclusive(|line| line["type"] == "turn_end").next().unwrap();
        [first_turn, &rpc.log[rpc.log.len() - 2..], &project.entries()[..7]].concat()
    });
}

#[test]
fn an_abort_of_the_wait_before_a_retry() {
    same_lines_as_pi(|agent| {
        let project = Project::new();
        project.settings(json!({"retry": {"baseDelayMs": 600_000, "maxAgentDelayMs": 600_000}}));
        project.server.script([Reply::raw(503, "busy")]);
        let mut rpc = agent.rpc(&project, &[]);
        rpc.prompt("go");
        rpc.event("entry_appended");
        rpc.get("abort_retry");
        assert_eq!(rpc.event("agent_settled")["aborted"], false);
        // The response races with the events.
        rpc.log.iter().filter(|line| line["command"] != "abort_retry").cloned().collect()
    });
}
