//! Other tests lean on the independent coms peers and on the recording `gh`, so those are tried alone here.

use pihost_e2e::*;

fn converse(mut ann: TestPeer, mut bob: TestPeer) {
    assert_eq!([&ann.me["name"], &bob.me["name"]], ["dev", "dev2"]);
    ann.meet("dev2");
    let asked = ann.send("dev2", "Größe? 語");
    assert_eq!(bob.answer_next("Twelve")["prompt"], "Größe? 語");
    assert_eq!(ann.reply(&asked), json!({"status": "complete", "response": "Twelve", "error": null}));

    let asked = bob.call("send", json!({"target": "dev", "prompt": "JSON?", "response_schema": {"type": "object"}}));
    ann.answer_next("```json\n{}\n```");
    assert_eq!(bob.reply(&asked["msg_id"])["error"], "response not valid JSON");
    bob.leave();
    assert_eq!(ann.call("list", json!({})), json!([]));
}

#[test]
fn the_independent_peers_understand_each_other() {
    let project = Project::new();
    let [ann, bob] = [(); 2].map(|()| TestPeer::sockets(&project, json!({"name": "dev"})));
    converse(ann, bob);
    for dialect in ["original", "team"] {
        let _hub = TestHub::start(&project, &mut TestHub::independent(&project, dialect));
        let [ann, bob] = [(); 2].map(|()| TestPeer::client(&project, json!({"name": "dev", "dialect": dialect})));
        converse(ann, bob);
    }
}

#[test]
fn the_recording_gh_plays_its_answers_and_knows_what_the_real_one_would_refuse() {
    let project = Project::new();
    let Some(gh) = Gh::install(&project) else { return };
    gh.refuse("pr review", "no");
    gh.answer("pr review", "yes");
    let said =
        project.sh("for _ in 1 2 3; do echo 'a $(b)' | gh pr review 7 -a --body-file - 2>&1 || echo ' failed'; done");
    assert_eq!(said, "no failed\nyesyes");
    let call = gh.calls().remove(0);
    assert_eq!((call.value("--body-file"), &*call.input, &call.folder), (Some("-"), "a $(b)\n", &project.dir));

    for (command, fault) in [
        ("pr create --draft --title --x --body=y", None),
        ("pr opne", Some("no command pr opne")),
        ("pr review 7 --reject", Some("no flag --reject")),
        ("pr review 7 --body", Some("no value for --body")),
        ("pr view 7 --json title,headSha", Some("no field headSha")),
    ] {
        assert_eq!(gh.fault(&command.split(' ').map(String::from).collect::<Vec<_>>()).as_deref(), fault);
    }
}
