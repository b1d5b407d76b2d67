//! Pi's own RPC client class drives pihost. Its side is in `client.mts`.

use super::*;
use crate::guests::Hosted;

#[test]
fn pis_client_prompts_steers_aborts_changes_model_compacts_forks_and_answers_a_dialog() {
    let Some(pi) = Agent::pi_folder() else { return };
    let hosted = Hosted::probe(json!({}), json!([]));
    // The client waits only 30 seconds for a response, so the plugin is compiled first.
    hosted.steps(json!([]));
    serve_models(&hosted, json!([{"id": "plain"}, {"id": "thinker", "reasoning": true}]));
    hosted.settings(json!({"compaction": {"keepRecentTokens": 50}}));
    hosted.server.script([
        waiting_call(),
        say("steering seen"),
        Reply::chat(&[json!({"content": "half"})], "").hung(),
        say("thought about"),
        say("SUMMARY"),
        say("in the fork"),
    ]);
    let driver = hosted.write("../driver/client.mts", include_str!("client.mts"));
    hosted.write("../driver/launcher.mts", include_str!("launcher.mts"));
    std::os::unix::fs::symlink(pi.join("node_modules"), driver.with_file_name("node_modules")).unwrap();

    let run =
        Run::of(Agent::node(&pi, &hosted).arg(driver).args(hosted.command(&[]).get_args()).env("PIHOST", binary()));
    assert_eq!(run.ok().stdout, "promptAndSteer\nabort\nchangeModelAndCompact\nfork\nanswerDialog\n");
    let requests = hosted.server.requests();
    assert_eq!(texts_by(&requests[1], "user"), ["first", "steered"]);
    assert_eq!([&requests[2].body["model"], &requests[3].body["model"]], ["plain", "thinker"]);
    assert_eq!(prompts(&hosted), ["first", "forked"]);
}
