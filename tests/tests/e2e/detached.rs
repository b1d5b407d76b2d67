//! The `detached` capability, through the probe.

use std::fs::{self, File};
use std::path::PathBuf;

use pihost_e2e::*;

use crate::guests::{Hosted, assert_all_denied, built, with_manifest};

/// Ends what the test has detached, however the test ends.
struct Starter(Hosted);

impl Drop for Starter {
    fn drop(&mut self) {
        self.0.end_processes();
    }
}

fn starter() -> Starter {
    Starter(Hosted::probe(json!({"detached": true}), json!([])))
}

fn record_of(project: &Project, id: &str) -> PathBuf {
    let desk = fs::read_dir(project.agent_dir.join("pihost/detached/probe")).unwrap().next().unwrap().unwrap();
    desk.path().join("agents").join(id)
}

#[test]
fn it_needs_its_capability_and_takes_only_flags_that_loosen_nothing() {
    let steps = json!([
        ["detached.start", "a"],
        ["detached.stop", "a"],
        ["detached.running"],
        ["detached.read_note", "a"],
        ["launcher.hand_over", []]
    ]);
    assert_all_denied(&Hosted::probe(json!({}), json!([])).steps(steps), "`detached: true`");

    let Starter(hosted) = &starter();
    let cases = [
        (json!(["detached.start", "a", ["--grant", "other"]]), "may not pass --grant"),
        (json!(["detached.start", "a", ["--approve"]]), "may not pass --approve"),
        (json!(["detached.start", "a", ["a prompt"]]), "is not a flag"),
        (json!(["detached.start", "a", ["--plugin", "./other.wasm"]]), "is bundled or loaded"),
        (json!(["detached.start", "a", ["--model", "anthropic/claude-sonnet-4-6"]]), "ANTHROPIC_API_KEY"),
        (json!(["detached.start", "a", [], ".."]), "not a folder within the project"),
        (json!(["detached.start", "../a"]), "ASCII letters"),
        (json!(["detached.write_note", "../../grants.json", "x"]), "ASCII letters"),
        (json!(["launcher.hand_over", []]), "only while a subcommand runs"),
    ];
    let results = hosted.steps(cases.iter().map(|(step, _)| step.clone()).collect());
    cases.iter().enumerate().for_each(|(at, (_, part))| assert_has!(results[at], part));
    assert_eq!(hosted.processes(), []);
    assert_has!(hosted.run(&["--internal-detached", "a"]).failure(), "does not start without its starter's guards");
}

#[test]
fn an_agent_outlives_its_starter_and_is_found_and_stopped_by_another() {
    let Starter(hosted) = &starter();
    let own_steps = json!([["detached.note_start", "nested"]]).to_string();
    let start = json!(["detached.start", "night", ["--plugin", "probe", "--setup", own_steps]]);
    assert_eq!(hosted.steps(json!([start])), json!([null]));
    let pid = hosted.process("--internal-detached night");
    let results = hosted.steps(json!([
        ["detached.running"],
        ["detached.read_note", "nested"],
        start,
        ["detached.stop", "night"],
        ["detached.running"]
    ]));
    assert_eq!((&results[0], &results[4]), (&json!([["night", pid]]), &json!([])));
    assert_has!(results[1], "a detached agent cannot start");
    assert_has!(results[2], "running already");
    wait_until("it has gone", || hosted.processes().is_empty());

    fs::create_dir(hosted.path("work")).unwrap();
    hosted.steps(json!([["detached.start", "night", [], "work"]]));
    hosted.process("--internal-detached night");
    fs::remove_dir(hosted.path("work")).unwrap();
    wait_until("it ends with its folder", || hosted.processes().is_empty());
}

#[test]
fn a_record_that_names_another_process_never_gets_it_killed() {
    let Starter(hosted) = &starter();
    hosted.steps(json!([["detached.start", "night"]]));
    kill(hosted.process("--internal-detached night"));
    let mut bystander = hosted.program("sleep").arg("984").spawn().unwrap();
    let (record, forged) =
        (record_of(hosted, "night"), json!({"version": 1, "pid": bystander.id(), "name": "night"}).to_string());
    // As if its process id had been used again.
    fs::write(&record, &forged).unwrap();
    assert_eq!(hosted.steps(json!([["detached.running"], ["detached.stop", "night"]])), json!([[], null]));
    // And as if something else held its lock.
    fs::write(&record, &forged).unwrap();
    let held = File::open(&record).unwrap();
    held.lock().unwrap();
    assert_has!(hosted.steps(json!([["detached.stop", "night"]])), "which is not that agent");
    assert_eq!(bystander.try_wait().unwrap(), None);
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
}

#[test]
fn an_agent_refuses_to_start_if_a_guards_file_has_changed() {
    let Starter(hosted) = &starter();
    let component = fs::read(built("examples/ask-before-push")).unwrap();
    let path = hosted.write("../guard.wasm", &component);
    let mut rpc = Rpc::start(hosted.command(&["--plugin", path.to_str().unwrap(), "--grant", "ask-before-push"]));
    let mut start = |id: &str| {
        rpc.prompt(&format!("/probe {}", json!([["detached.start", id]])));
        rpc.log.iter().rfind(|line| line["method"] == "notify").unwrap()["message"].to_string()
    };
    assert_has!(start("first"), "results: [null]");
    fs::write(&path, with_manifest(component, json!({"name": "ask-before-push", "version": "0.2.0"}))).unwrap();
    assert_has!(start("second"), "it did not start: the plugin ask-before-push has changed");
    fs::remove_file(&path).unwrap();
    assert_has!(start("third"), "it did not start", "guard.wasm");
}
