//! `tilldone`.

use super::*;

const REMINDER: &str = "These tasks are still open";

type Step = (&'static str, Value);

fn act(arguments: Value) -> Step {
    ("tilldone", arguments)
}

pub fn toggle(id: u32) -> Step {
    act(json!({"action": "toggle", "id": id}))
}

/// Makes a list of two tasks, and starts the first.
pub fn plan() -> Reply {
    let tasks = act(json!({"action": "add", "texts": ["Read it", "Fix it"]}));
    calls([act(json!({"action": "new-list", "text": "The cart"})), tasks, toggle(1)])
}

fn echo() -> Step {
    ("bash", json!({"command": "echo ran"}))
}

/// The results of these calls, in print mode. There is a spare reply for a nudge.
fn results(hosted: &Hosted, flags: &[&str], steps: Vec<Step>) -> Vec<String> {
    let count = steps.len();
    hosted.server.script([calls(steps), say("done"), say("done")]);
    hosted.prompts(&[flags, &["go"]].concat()).ok();
    let mut results = hosted.server.results();
    results.split_off(results.len() - count)
}

fn reminders(hosted: &Hosted) -> usize {
    hosted.entries().iter().filter(|entry| entry["customType"] == "tilldone-nudge").count()
}

#[test]
fn other_tools_run_only_while_a_task_is_in_progress() {
    let add = act(json!({"action": "add", "text": "Try\n it"}));
    let steps = vec![echo(), add, echo(), toggle(1), echo(), toggle(1), echo(), toggle(1), echo()];
    let results = results(&using(&["tilldone"]), &[], steps);
    assert_has!(results[0], "There are no tasks", "tilldone add");
    assert_eq!(results[1], "Added #1: Try it");
    assert_has!(results[2], "No task is in progress", "tilldone toggle", "#1");
    assert_eq!([&results[3], results[4].trim(), &results[5]], ["Started #1: Try it", "ran", "Finished #1: Try it"]);
    assert_has!(results[6], "Every task is done");
    assert_has!(results[7], "#1 is already done");
    assert_has!(results[8], "Every task is done");
}

#[test]
fn the_gate_is_open_when_the_user_has_switched_the_tool_off() {
    assert_eq!(results(&using(&["tilldone"]), &["--tools", "bash"], vec![echo()])[0].trim(), "ran");
}

#[test]
fn every_action_works_and_a_mistake_is_an_error_that_changes_nothing() {
    let hosted = using(&["tilldone"]);
    let list = || act(json!({"action": "list"}));
    let steps = vec![
        act(json!({"action": "new-list", "text": "Plan", "description": "Why"})),
        act(json!({"action": "add", "texts": ["A", "B", "C"]})),
        toggle(1),
        toggle(2),
        act(json!({"action": "update", "id": 1, "text": "Z"})),
        act(json!({"action": "remove", "id": 3})),
        act(json!({"action": "add", "texts": ["D", " "]})),
        toggle(9),
        act(json!({"action": "remove"})),
        list(),
        act(json!({"action": "clear"})),
        list(),
    ];
    let results = results(&hosted, &[], steps);
    assert_eq!(results[3], "Started #2: B\nPaused #1: A");
    assert_has!(results[6], "no text may be empty");
    assert_has!(results[7], "There is no task #9");
    assert_has!(results[8], "needs `id`");
    assert_eq!(
        results[9..],
        ["Plan\n[○] #1 (idle): Z\n[●] #2 (inprogress): B", "Cleared the list.", "There are no tasks."]
    );

    let saved: Vec<_> = hosted.entries().into_iter().map(|entry| entry["message"].clone()).collect();
    let saved: Vec<_> = saved.iter().filter(|message| message["role"] == "toolResult").collect();
    let failed: Vec<_> = (0..saved.len()).filter(|at| saved[*at]["isError"] == true).collect();
    assert_eq!(failed, [6, 7, 8]);
    let tasks = json!([{"id": 1, "text": "Z", "status": "idle"}, {"id": 2, "text": "B", "status": "inprogress"}]);
    let details = json!({"action": "list", "tasks": tasks, "nextId": 4, "listTitle": "Plan", "listDescription": "Why"});
    assert_eq!(saved[9]["details"], details);
}

#[test]
fn open_tasks_get_one_reminder_for_each_prompt() {
    let hosted = using(&["tilldone"]);
    hosted.server.script([plan(), say("a"), say("b"), say("c"), say("d")]);
    hosted.prompts(&["first", "second"]).ok();
    let said = hosted.server.last().said_by("user");
    assert_eq!((hosted.server.requests().len(), said.len(), &*said[2]), (5, 4, "second"));
    assert_has!(said[3], REMINDER, "[●] #1 (inprogress): Read it\n[○] #2 (idle): Fix it");
}

#[test]
fn there_is_no_reminder_after_a_failure_or_an_abort() {
    let hosted = using(&["tilldone"]);
    hosted.server.script([plan(), Reply::raw(400, "no")]);
    hosted.prompts(&["go"]).failure();
    assert_eq!((hosted.server.requests().len(), reminders(&hosted)), (2, 0));

    hosted.server.script([Reply::chat(&[json!({"content": "half a reply"})], "").hung()]);
    let mut tui = terminal(&hosted, &["--continue"]);
    tui.submit("again");
    tui.wait_for("half a reply");
    tui.escape();
    wait_until("the abort is saved", || hosted.read(&hosted.session_files()[0]).contains("\"aborted\""));
    tui.submit("/quit");
    tui.exit_code();
    assert_eq!((hosted.server.requests().len(), reminders(&hosted)), (3, 0));
}

#[test]
fn the_list_is_found_again_after_many_other_messages() {
    let hosted = using(&["tilldone"]);
    hosted.server.script([plan(), calls(vec![("read", json!({"path": "absent"})); 40]), say("a"), say("b")]);
    hosted.prompts(&["go"]).ok();
    let results = results(&hosted, &["--continue"], vec![echo(), act(json!({"action": "add", "text": "Ship"}))]);
    assert_eq!([results[0].trim(), &results[1]], ["ran", "Added #3: Ship"]);
}

#[test]
fn the_screen_shows_the_list_and_the_user_decides_whether_it_is_dropped() {
    let hosted = using(&["tilldone"]);
    let clear = || call("tilldone", json!({"action": "clear"}));
    hosted.server.script([plan(), clear(), say("kept it"), say("nudged"), clear(), say("dropped it")]);
    let tui = terminal(&hosted, &[]);
    tui.submit("go");
    tui.wait_for("The cart: 2 of 2 not done.");
    tui.send("n");
    tui.wait_for("nudged");
    assert_has!(hosted.server.results()[3], "did not agree");
    assert_has!(
        tui.wait_for("reminded the model"),
        "● WORKING ON #1 Read it",
        "[0/2] The cart",
        "○ #2 Fix it",
        "tasks 0/2"
    );

    tui.submit("/tilldone");
    assert_has!(tui.wait_for("Esc closes"), "● #1 Read it");
    tui.escape();
    tui.wait_until_gone("Esc closes");

    tui.submit("drop it");
    tui.wait_for("Drop the task list?");
    tui.send("y");
    assert_lacks!(tui.wait_for("dropped it"), "WORKING ON", "tasks 0/2");
}
