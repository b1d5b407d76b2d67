//! Guards, confinement and questions reach every descendant.

use super::*;

fn confined(hosted: Hosted) -> Option<Hosted> {
    or_skip(hosted.run(&["doctor"]).stdout.contains("ok      confinement").then_some(hosted), "user namespaces")
}

#[test]
fn the_guard_blocks_a_child_and_a_grandchild() {
    let hosted = using(&["subagent", "damage-control-continue"]);
    hosted.write(".env", "KEY=hunter2");
    let peek = || call("read", json!({"path": ".env"}));
    hosted.server.cast([
        ("Outer", vec![peek(), delegate("worker", "Inner"), say("Gave up")]),
        ("Inner", vec![bash("cat .env"), say("Could not")]),
    ]);
    assert_has!(hosted.tool("subagent", job("worker", "Outer")), "Gave up");
    for cue in ["Outer", "Inner"] {
        assert_has!(results_of(&hosted, cue)[0], "damage-control");
    }
    hosted.server.requests().iter().for_each(|request| assert_lacks!(request.text, "hunter2"));
}

#[test]
fn a_read_only_agent_cannot_write_by_tool_by_bash_or_through_a_child() {
    let Some(hosted) = confined(using(&["subagent"])) else { return };
    hosted.write("kept.txt", "original");
    persona(&hosted, "auditor", "tools: read, bash, Task");
    let write = || call("write", json!({"path": "kept.txt", "content": "changed"}));
    let script = || bash("echo changed > kept.txt; touch new.txt; echo scratch > $TMPDIR/t; cat kept.txt $TMPDIR/t");
    hosted.server.cast([
        ("Audit", vec![script(), write(), delegate("builder", "Change"), say("Audited")]),
        ("Change", vec![script(), write(), say("Tried")]),
    ]);
    assert_has!(hosted.tool("subagent", job("auditor", "Audit")), "Audited");
    for cue in ["Audit", "Change"] {
        assert_has!(results_of(&hosted, cue)[0], "Read-only file system", "originalscratch");
        assert!(!hosted.server.cued(cue)[0].tool_names().contains(&"write"));
    }
    assert_eq!((hosted.read("kept.txt").as_str(), hosted.path("new.txt").exists()), ("original", false));
}

#[test]
fn a_parent_that_may_not_write_cannot_have_a_child_do_it() {
    let write = || vec![call("write", json!({"path": "new.txt", "content": "x"})), say("Tried")];
    let by_flag = using(&["subagent"]).flags(&["--tools", "read,subagent"]);
    let by_persona = using(&["subagent", "system-select"]);
    persona(&by_persona, "reader", "tools: read");
    for (hosted, prompts) in [(by_flag, &["go"][..]), (by_persona, &["/system reader", "go"])] {
        hosted.server.cast([("Write", write())]);
        hosted.server.script([delegate("builder", "Write"), say("ok")]);
        hosted.prompts(prompts).ok();
        assert_eq!(
            (hosted.server.cued("Write")[0].tool_names(), hosted.path("new.txt").exists()),
            (vec!["read"], false)
        );
    }
}

#[test]
fn the_main_agents_own_discipline_does_not_stall_a_child() {
    let hosted = using(&["subagent-widget", "tilldone", "purpose-gate"]).flags(&["--purpose", "Test"]);
    hosted.server.cast([("Echo", vec![bash("echo free"), say("Echoed")])]);
    hosted.server.script([bash("echo free"), say("ok")]);
    hosted.prompts(&["/sub Echo"]).ok();
    assert_eq!(results_of(&hosted, "Echo"), ["free\n"]);
    assert_has!(hosted.server.results()[0], "tilldone");
}

/// A child and a grandchild each want to run a command.
fn two_askers() -> Hosted {
    let hosted = using(&["subagent", "permissions"]);
    hosted.write("~/.pi/permissions.yaml", "allow: [subagent]");
    hosted.server.script([
        call("subagent", json!({"tasks": [job("builder", "Near"), job("worker", "Relay")]})),
        say("All over"),
    ]);
    persona(&hosted, "deep", "tools: bash, write");
    hosted.server.cast([
        ("Near", vec![bash("touch near"), say("ok")]),
        ("Relay", vec![delegate("deep", "Far"), say("ok")]),
        ("Far", vec![bash("touch far"), say("ok")]),
    ]);
    hosted
}

#[test]
fn questions_queue_at_the_top_and_name_who_asks() {
    let hosted = two_askers();
    let mut rpc = Rpc::start(hosted.command(&[]));
    rpc.prompt("go");
    for _ in 0..2 {
        let dialog = rpc.event("select");
        let is_deep = dialog["title"].as_str().unwrap().contains("Agent deep:");
        assert_has!(dialog["title"], if is_deep { "Agent deep:" } else { "Agent builder:" });
        let response =
            json!({"type": "extension_ui_response", "id": dialog["id"], "value": if is_deep { "Yes" } else { "No" }});
        rpc.write(format!("{response}\n"));
    }
    rpc.event("agent_settled");
    assert_eq!(["far", "near"].map(|name| hosted.path(name).exists()), [true, false]);
}

#[test]
fn on_a_terminal_each_question_shows_its_own_command() {
    let hosted = two_askers();
    let tui = terminal(&hosted, &["go"]);
    hosted.server.wait_for_cue("Far");
    let first = tui.wait_for(": Allow this");
    let mut askers = [("Agent deep:", "$ touch far"), ("Agent builder:", "$ touch near")];
    askers.sort_by_key(|(name, _)| !first.contains(name));
    for (name, command) in askers {
        tui.wait_for_screen(name, |screen| screen.contains(name) && screen.lines().any(|row| row.trim() == command));
        answer(&tui, "\r");
    }
    tui.wait_for("All over");
    assert!(hosted.path("far").exists() && hosted.path("near").exists());
}

#[test]
fn with_nobody_to_ask_each_is_refused_with_the_reason() {
    let hosted = two_askers();
    hosted.prompts(&["go"]).ok();
    for (cue, file) in [("Near", "near"), ("Far", "far")] {
        assert_has!(results_of(&hosted, cue)[0], "nobody to ask");
        assert!(!hosted.path(file).exists());
    }
}

#[test]
fn childrens_own_questions_have_their_names_on_them_and_come_one_at_a_time() {
    let (hosted, gate) = (using(&["subagent", "ask-user"]), Gate::default());
    persona(&hosted, "joiner", "tools: AskUserQuestion");
    let tasks = json!({"tasks": [job("worker", "Paint"), job("joiner", "Cut")]});
    hosted.server.script([call("subagent", tasks), say("All over")]);
    let question = |prompt: &str| call("ask_user", json!({"questions": [{"id": "q", "prompt": prompt}]}));
    hosted.server.cast([
        ("Paint", vec![question("Which colour?"), say("Painted")]),
        ("Cut", vec![gate.hold(question("How long?")), say("Sawn")]),
    ]);
    let tui = terminal(&hosted, &["go"]);
    assert_has!(tui.wait_for("Agent worker asks"), "Which colour?");
    gate.open();
    tui.wait_for_screen("both calls", |screen| screen.matches("→ ask_user").count() == 2);
    answer(&tui, "teal\r");
    assert_has!(tui.wait_for("Agent joiner asks"), "How long?");
    answer(&tui, "a metre\r");
    tui.wait_for("All over");
    assert_has!(results_of(&hosted, "Paint")[0], "teal");
    assert_lacks!(results_of(&hosted, "Cut")[0], "teal");
    assert_has!(results_of(&hosted, "Cut")[0], "a metre");
}

#[test]
fn a_built_in_tool_that_the_user_switched_off_is_off_for_children_too() {
    for (flag, left) in [("--tools=-bash,-write,-edit", &READING[..]), ("--no-builtin-tools", &[])] {
        let hosted = using(&["subagent"]).flags(&[flag]);
        hosted.server.cast([("Write", vec![bash("touch new.txt"), say("Tried")])]);
        hosted.tool("subagent", job("builder", "Write"));
        assert_eq!(hosted.server.cued("Write")[0].tool_names(), left);
        assert!(!hosted.path("new.txt").exists());
    }
}
