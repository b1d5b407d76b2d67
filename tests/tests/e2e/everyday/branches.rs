//! State follows the branch.

use super::*;

/// Two prompts. Before the second, the purpose, persona and theme are set; in it, the tasks are finished.
fn two_stages() -> Hosted {
    let hosted = together::everything();
    let toggles = calls([1, 2, 2].map(tilldone::toggle));
    hosted.server.script([tilldone::plan(), say("paused"), say("still paused"), toggles, say("finished")]);
    let first = ["/purpose Early", "/theme nord", "stage one"];
    let between = ["/purpose Late", "/system quick-scout", "/theme paper", "stage two"];
    hosted.prompts(&[&first[..], &between].concat()).ok();
    hosted
}

#[test]
fn a_fork_has_the_state_from_before_its_message() {
    let hosted = two_stages();
    let mut rpc = Rpc::start(hosted.command(&["--continue"]));
    rpc::wait_for_ui(&mut rpc, "setStatus", "tasks 2/2");
    let messages = rpc.get("get_fork_messages");
    rpc.call("fork", json!({"entryId": messages["messages"][1]["entryId"]}));
    rpc::wait_for_ui(&mut rpc, "setStatus", "tasks 0/2");
    rpc::wait_for_ui(&mut rpc, "setWidget", "Tools (3)");
    hosted.server.script([calls([1, 2, 2].map(tilldone::toggle)), say("ok")]);
    rpc.ask("stage three");
    assert_has!(system_prompt(&hosted.server.last()), "for: Late", "You only look.");
    assert_eq!(hosted.server.results()[3], "Finished #1: Read it");

    rpc.call("fork", json!({"entryId": messages["messages"][0]["entryId"]}));
    rpc::wait_for_ui(&mut rpc, "setStatus", "🎨 nord");
    hosted.server.script([call("bash", json!({"command": "true"})), say("ok")]);
    rpc.ask("stage four");
    let request = hosted.server.last();
    assert_has!(system_prompt(&request), "for: Early");
    assert_lacks!(system_prompt(&request), "You only look.");
    assert_has!(hosted.server.results()[0], "There are no tasks");
}

#[test]
fn a_move_in_the_tree_brings_back_the_state_of_that_moment() {
    let hosted = two_stages();
    hosted.settings(json!({"branchSummary": {"skipPrompt": true}}));
    let tui = terminal(&hosted, &["--continue"]);
    let shows = |parts: [&str; 5]| parts.iter().for_each(|part| _ = tui.wait_for(part));
    shows(["PURPOSE: Late", "Prompt: Quick Scout", "🎨 paper", "tasks 2/2", "Tools (6)"]);

    tui.submit("/tree");
    tui.wait_for("Session tree");
    tui.submit("still paused");
    shows(["PURPOSE: Early", "Prompt: Default", "🎨 nord", "WORKING ON #1", "Tools (3)"]);
    hosted.server.script([say("back again"), say("nudged")]);
    tui.submit("stage three");
    tui.wait_for("nudged");
    let request = hosted.server.last();
    assert_has!(system_prompt(&request), "for: Early");
    assert_lacks!(system_prompt(&request), "You only look.");
    assert_eq!(request.tool_names(), ["read", "bash", "edit", "write", "tilldone", "ask_user"]);
}
