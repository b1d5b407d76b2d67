//! Starting with no credentials.

use std::fs;

use super::*;

#[test]
fn with_no_credentials_a_key_can_be_entered() {
    let project = Project::new();
    project.write(
        "~/.pi/agent/models.json",
        json!({"providers": {"groq": {"baseUrl": project.server.origin}}}).to_string(),
    );
    project.server.script([say("signed in")]);
    let tui = project.tui(&["hi"]);
    assert_has!(tui.wait_for("pihost demo"), "Enter an API key", "Use a local server");
    tui.send("\rgroq\r");
    tui.wait_for("Paste your groq key");
    tui.submit("gsk-$ecret");
    tui.wait_for("signed in");
    assert_eq!(project.server.last().headers["authorization"], "Bearer gsk-$ecret");
    assert_lacks!(tui.raw(), "ecret");
    assert!(project.sh("ls -l ~/.pi/agent/auth.json").starts_with("-rw-------"));
}

#[test]
fn with_no_credentials_a_local_server_or_the_demo_can_be_chosen() {
    let project = Project::new();
    fs::remove_file(project.agent_dir.join("models.json")).unwrap();
    let tour = project.tui(&[]);
    tour.send("\x1b[A\r");
    assert_has!(tour.wait_for("That was the tour"), "scripted-model");

    project.server.script([Reply::raw(200, r#"{"data": [{"id": "tiny"}]}"#), say("local reply")]);
    let tui = project.tui(&["hi"]);
    tui.send("\x1b[B\r");
    tui.submit(&project.server.origin);
    tui.wait_for("tiny");
    tui.send("\r");
    tui.wait_for("local reply");
    assert_eq!(
        (&*project.server.last().path, &project.server.last().body["model"]),
        ("/v1/chat/completions", &json!("tiny"))
    );
}
