//! The example that runs the agent inside another program.

use super::*;

#[test]
fn the_example_offers_its_own_tool_and_prints_the_answer() {
    let Some(example) =
        or_skip(Some(binary().with_file_name("examples/embed")).filter(|path| path.exists()), "cargo build --examples")
    else {
        return;
    };
    let project = Project::new();
    let run = || Run::of(project.program(&example).args(["mock-model", "count them"]));
    project.server.script([call("count_words", json!({"text": "one two three"})), say("Three.")]);
    assert_eq!(run().ok().stdout, "Three.\n");
    assert_eq!(project.server.last().tool_names(), ["read", "count_words"]);
    assert_eq!((prompts(&project), project.server.results()), (vec!["count them".into()], vec!["3".into()]));

    project.server.script([Reply::raw(400, "not today")]);
    assert_has!(run().failure(), "not today");
}
