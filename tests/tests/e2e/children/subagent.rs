use super::*;

#[test]
fn one_child_gets_its_persona_and_task_and_the_parent_gets_only_its_last_words() {
    let hosted = using(&["subagent"]);
    hosted.write("AGENTS.md", "Use tabs.");
    hosted.write("cart.py", "def total(): pass");
    let read = json!({"index": 0, "id": "r", "function": {"name": "read", "arguments": "{\"path\": \"cart.py\"}"}});
    let narrated = Reply::chat(&[json!({"content": "Let me look."}), json!({"tool_calls": [read]})], "tool_calls");
    hosted.server.cast([("totals", vec![narrated, say("In cart.py")])]);
    let result = hosted.tool("subagent", job("Planner", "-@ Find totals"));
    assert_eq!(untimed(&result), "[planner] done in Ns\nIn cart.py");

    let child = &hosted.server.cued("totals")[0];
    assert_eq!((child.said_by("user"), child.tool_names()), (vec!["Task: -@ Find totals".into()], READING.into()));
    assert_has!(system_prompt(child), "You write a plan", "Use tabs.", "read-only");
    assert_has!(results_of(&hosted, "totals")[0], "def total");
    assert_has!(hosted.server.last().body["tools"], "- scout: Surveys", "- red-team:", "- oracle:");
}

#[test]
fn tasks_run_side_by_side_and_one_failure_discards_no_other_answer() {
    let (hosted, gate) = (using(&["subagent"]), Gate::default());
    let (long, opener) = ("word ".repeat(1000) + "end", gate.clone());
    let second = Reply::raw(400, "model on fire").after(move || opener.open());
    hosted.server.cast([("first", vec![gate.hold(say(&long))]), ("second", vec![second])]);
    let result = untimed(&hosted.tool("subagent", json!({"tasks": [job("scout", "first"), job("scout", "second")]})));
    assert_has!(
        result,
        format!("1 done, 1 error\n\n1. [scout] done in Ns\n{long}\n\n2. [scout] error in Ns"),
        "model on fire"
    );
    assert!(hosted.entries().iter().any(|entry| entry["message"]["isError"] == true));
}

#[test]
fn a_chain_passes_each_answer_on_whole_and_literally() {
    let hosted = using(&["subagent"]);
    let notes = format!("$$ $& {{previous}} {} last", "x".repeat(40_000));
    hosted.server.cast([("Survey", vec![say(&notes)]), ("Plan", vec![say(&format!("Start {notes}"))])]);
    let result = hosted
        .tool("subagent", json!({"chain": [job("scout", "Survey{previous}"), job("planner", "Plan <{previous}>")]}));
    assert_eq!(history(&hosted, "Survey").0, ["Task: Survey"]);
    assert_eq!(history(&hosted, "Plan").0, [format!("Task: Plan <{notes}>")]);
    assert!(untimed(&result).starts_with("[chain] done in Ns\nStart $$") && result.ends_with("x last"));
    assert_has!(result, "characters left out");
}

#[test]
fn a_bad_call_is_refused_before_any_child_starts() {
    let hosted = using(&["subagent"]);
    for (arguments, why) in [
        (
            json!({"chain": [job("worker", "Build"), job("reviwer", "Check")]}),
            "no agent \"reviwer\". The agents are scout,",
        ),
        (json!({"agent": "scout", "task": "Look", "tasks": [job("scout", "Look")]}), "exactly one of"),
        (json!({}), "The agents are scout, planner"),
        (json!({"tasks": [job("scout", "Look"), job("scout", " ")]}), "Task 2 is empty"),
        (json!({"agent": "scout", "task": "Look", "cwd": ".."}), "not a folder within the project"),
    ] {
        assert_has!(hosted.tool("subagent", arguments), why);
    }
    assert!(hosted.server.cued("").is_empty());
}

#[test]
fn a_child_works_in_the_folder_that_it_is_given() {
    let hosted = using(&["subagent"]);
    hosted.write("web/index.html", "");
    hosted.server.cast([("Where", vec![bash("pwd"), say("Here")])]);
    hosted.tool("subagent", json!({"agent": "worker", "task": "Where?", "cwd": "web", "tasks": [], "chain": []}));
    assert_eq!(results_of(&hosted, "Where")[0].trim(), hosted.path("web").to_str().unwrap());
}

#[test]
fn children_that_edit_one_file_lose_no_change() {
    let hosted = using(&["subagent"]);
    let names = ["ann", "bob", "cat", "dan", "eve", "fay"];
    let lines = |state: &str| {
        names.iter().flat_map(|name| (0..5).map(move |n| format!("{name}{n} {state}\n"))).collect::<String>()
    };
    hosted.write("list.txt", lines("open"));
    let edits = |name: &str| {
        let change = |n| json!({"oldText": format!("{name}{n} open"), "newText": format!("{name}{n} shut")});
        (0..5).map(|n| call("edit", json!({"path": "list.txt", "edits": [change(n)]}))).chain([say("Shut")]).collect()
    };
    hosted.server.cast(names.map(|name| (name, edits(name))));
    assert_has!(hosted.tool("subagent", json!({"tasks": names.map(|name| job("builder", name))})), "6 done\n");
    assert_eq!(hosted.read("list.txt"), lines("shut"));
}

#[test]
fn the_workflow_prompts_carry_the_request_and_the_users_own_replace_them() {
    let hosted = using(&["subagent"]);
    let expanded = |name: &str| {
        hosted.server.script([say("ok")]);
        hosted.prompts(&[&format!("/{name} add coupons")]).ok();
        hosted.server.last().prompt()
    };
    for (name, last_step) in
        [("implement", "3. `worker`"), ("scout-and-plan", "2. `planner`"), ("implement-and-review", "2. `reviewer`")]
    {
        assert_has!(expanded(name), last_step, "{previous}", "whole request in every step", "The request: add coupons");
    }
    hosted.write("~/.pi/agent/prompts/implement.md", "Mine: $@");
    assert_eq!(expanded("implement"), "Mine: add coupons");
}

#[test]
fn an_rpc_client_gets_progress_and_details_and_none_of_the_childs_messages() {
    let (hosted, gate) = (using(&["subagent"]), Gate::default());
    hosted.server.script([delegate("scout", "Look"), say("Finished")]);
    hosted.server.cast([("Look", vec![gate.hold(say("Seen"))])]);
    let mut rpc = Rpc::start(hosted.command(&[]));
    rpc.prompt("go");
    assert_has!(rpc.event("tool_execution_update")["partialResult"], "1 running");
    gate.open();
    let run = rpc.event("tool_execution_end")["result"]["details"]["runs"][0].clone();
    let figures = json!([run["status"], run["text"], run["turns"], run["input"], run["model"]]);
    assert_eq!(figures, json!(["done", "Seen", 1, 10, "mock/mock-model"]));
    rpc.event("agent_settled");
    assert_eq!(rpc.events("message_end").iter().filter(|end| end["message"]["role"] == "assistant").count(), 2);
}

#[test]
fn a_long_answer_says_how_much_of_it_is_left_out() {
    for (count, left_out) in [(2, 24_000), (4, 24_000), (5, 27_200)] {
        let hosted = using(&["subagent"]);
        hosted.server.cast([("", vec![say(&"x".repeat(40_000)); count])]);
        let result = hosted.tool("subagent", json!({"tasks": vec![job("scout", "Look"); count]}));
        assert_has!(result, format!("[{left_out} characters left out]"));
    }
}
