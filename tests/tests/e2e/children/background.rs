//! `subagent-widget`.

use super::*;

/// Waits until the main agent has been told `text`, and is idle again.
fn wait_until_told(hosted: &Hosted, rpc: &mut Rpc, text: &str) {
    wait_until("the parent is told", || hosted.server.mains().iter().any(|request| request.prompt().contains(text)));
    rpc.event("agent_settled");
}

#[test]
fn the_model_gets_a_number_at_once_and_the_answer_as_a_message() {
    let (hosted, gate) = (using(&["subagent-widget"]), Gate::default());
    let opener = gate.clone();
    hosted.server.cast([("Count", vec![gate.hold(say("Three"))])]);
    hosted.server.script([
        call("subagent_create", json!({"task": "Count the carts"})),
        call("subagent_list", json!({})),
        call("subagent_continue", json!({"id": 1, "prompt": "More"})),
        call("subagent_remove", json!({"id": 7})),
        say("Waiting").after(move || opener.open()),
        say("There are three"),
    ]);
    assert_has!(hosted.prompts(&["go"]).ok().stdout, "There are three");
    let child = &hosted.server.cued("")[0];
    assert_eq!(
        (child.prompt().as_str(), child.tool_names()),
        ("Count the carts", vec!["read", "bash", "grep", "find", "ls"])
    );
    let results = hosted.server.results();
    assert_has!(results[0], "Subagent #1 is running");
    assert_eq!(results[1], "#1 [RUNNING] (Turn 1) - Count the carts");
    assert_has!(results[2], "still running");
    assert_has!(results[3], "no subagent #7");
    assert_eq!(hosted.entries().iter().filter(|entry| entry["message"]["isError"] == true).count(), 2);
    assert_has!(
        untimed(&hosted.server.last().prompt()),
        "[Subagent #1] done in Ns\nThree",
        "turn 1, on: Count the carts"
    );
}

#[test]
fn a_child_is_continued_after_a_resume_and_a_fork_goes_its_own_way() {
    let hosted = using(&["subagent-widget"]);
    hosted.server.cast(["One", "Two", "Forked", "Three"].map(|cue| (cue, vec![say(&cue.to_lowercase())])));
    hosted.server.script(vec![say("Noted"); 4]);
    hosted.prompts(&["/sub One"]).ok();
    let first = hosted.session_files().remove(0);
    let [first, copy] =
        [first.clone(), hosted.write("../copy.jsonl", hosted.read(first))].map(|path| path.display().to_string());
    hosted.prompts(&["-c", "/subcont 1 Two"]).ok();
    hosted.prompts(&["--fork", &copy, "/subcont #1 Forked"]).ok();
    let listed = hosted.prompts(&["--session", &first, "/sub", "/subcont 1 Three"]).ok().stderr;
    assert_has!(listed, "#1 [DONE] (Turn 2) - Two");
    assert_eq!(history(&hosted, "Forked").0, ["One", "Forked"]);
    assert_eq!(
        history(&hosted, "Three"),
        (["One", "Two", "Three"].map(Into::into).into(), vec!["one".into(), "two".into()])
    );
}

#[test]
fn a_removed_child_posts_nothing_and_only_clearing_frees_its_number() {
    let hosted = using(&["subagent-widget"]);
    hosted.server.cast([("Slow", vec![stalled("Hm"); 2]), ("Quick", vec![say("Fast answer")])]);
    hosted.server.script([say("Noted")]);
    let mut rpc = Rpc::start(hosted.command(&[]));
    rpc.prompt("/sub Slow one");
    hosted.server.wait_for_cue("Slow one");
    rpc.prompt("/subrm 1");
    assert_has!(rpc.event("notify"), "#1 is removed");
    rpc.prompt("/sub Slow two");
    hosted.server.wait_for_cue("Slow two");
    rpc.prompt("/sub");
    assert_eq!(rpc.event("notify")["message"], "subagent-widget: #2 [RUNNING] (Turn 1) - Slow two");
    rpc.prompt("/subclear");
    assert_has!(rpc.event("notify"), "Removed 1 subagent.");
    rpc.prompt("/sub Quick");
    wait_until_told(&hosted, &mut rpc, "[Subagent #1] done");
    assert_eq!((hosted.server.mains().len(), history(&hosted, "Quick").0), (1, vec!["Quick".into()]));
}

#[test]
fn one_that_a_new_session_cut_off_stays_with_the_old_and_can_be_continued_there() {
    let hosted = using(&["subagent-widget"]);
    hosted.server.cast([("Slow", vec![stalled("Hm")]), ("Again", vec![say("Done now")])]);
    hosted.server.script([say("Hello"), say("Noted")]);
    let mut rpc = Rpc::start(hosted.command(&[]));
    rpc.ask("Hi");
    let old = rpc.get("get_state")["sessionFile"].clone();
    rpc.prompt("/sub Slow");
    hosted.server.wait_for_cue("Slow");
    rpc.get("new_session");
    rpc.prompt("/sub");
    assert_has!(rpc.event("notify"), "no subagents");
    rpc.call("switch_session", json!({"sessionPath": old}));
    rpc.prompt("/sub");
    assert_has!(rpc.event("notify"), "#1 [STOPPED] (Turn 1) - Slow");
    rpc.prompt("/subcont 1 Again");
    wait_until_told(&hosted, &mut rpc, "Done now");
    assert_has!(history(&hosted, "Again").0.concat(), "Slow");
    assert_eq!(hosted.server.mains().len(), 2);
}

#[test]
fn a_queued_answer_outlasts_taking_prompts_back_and_a_failed_run() {
    let (hosted, child, parent) = (using(&["subagent-widget"]), Gate::default(), Gate::default());
    hosted.server.cast([("Count", vec![child.hold(say("Three carts"))])]);
    hosted.server.script([parent.hold(Reply::raw(400, "model on fire")), say("Noted"), say("Noted")]);
    let tui = terminal(&hosted, &[]);
    tui.submit("/sub Count");
    tui.wait_for("● Subagent #1");
    tui.submit("slow");
    wait_until("the parent's request is made", || hosted.server.mains().len() == 1);
    child.open();
    tui.wait_until_gone("● Subagent #1");
    tui.submit("queued words");
    tui.wait_for("Steering: queued words");
    tui.send("\x1b[1;3A");
    tui.wait_until_gone("Steering:");
    parent.open();
    tui.wait_for("model on fire");
    tui.submit("again");
    wait_until("the parent is told", || {
        hosted.server.mains().iter().any(|request| request.text.contains("Three carts"))
    });
}

#[test]
fn a_child_that_was_the_sessions_only_act_can_be_continued_after_quitting() {
    let hosted = using(&["subagent-widget"]);
    hosted.server.cast([("Slow", vec![bash("echo begun"), stalled("Halfway")]), ("Again", vec![say("Done now")])]);
    hosted.server.script([say("Noted")]);
    let mut tui = terminal(&hosted, &[]);
    tui.submit("/sub Slow");
    wait_until("the child has its first result", || hosted.server.cued("Slow").len() == 2);
    tui.submit("/quit");
    tui.exit_code();
    hosted.prompts(&["-c", "/subcont 1 Again"]).ok();
    assert_eq!(history(&hosted, "Again").0, ["Slow", "Again"]);
}
