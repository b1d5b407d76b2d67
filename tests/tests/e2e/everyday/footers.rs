//! `tool-counter`, `tool-counter-widget`, `minimal` and `pure-focus`.

use super::*;

/// A reply that leaves 30,000 tokens in the context, of which 20,000 were cached.
fn costly(text: &str) -> Reply {
    let usage =
        json!({"prompt_tokens": 29_000, "completion_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 20_000}});
    Reply::events([json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}], "usage": usage})])
}

fn priced(plugins: &[&str]) -> Hosted {
    let hosted = using(plugins);
    let cost = json!({"input": 10, "output": 20, "cacheRead": 1, "cacheWrite": 0});
    hosted.serve_model("openai-completions", json!({"contextWindow": 100_000, "cost": cost}));
    hosted
}

fn three_calls() -> Reply {
    let bash = |command| ("bash", json!({"command": command}));
    calls([bash("true"), ("read", json!({"path": "absent"})), bash("false")])
}

#[test]
fn tool_counter_shows_the_figures_and_keeps_them_over_a_resume() {
    let hosted = priced(&["tool-counter"]);
    hosted.sh("git init -q -b trunk");
    let tui = terminal(&hosted, &[]);
    wait_for_row(&tui, &["mock-model [----------] 0%", "0 in 0 out $0.0000"]);
    wait_for_row(&tui, &["project (trunk)", "no calls yet"]);
    drop(tui);

    hosted.server.script([three_calls(), costly("done")]);
    hosted.prompts(&["go"]).ok();
    let tui = terminal(&hosted, &["--continue"]);
    wait_for_row(&tui, &["mock-model [###-------] 30%", "29.0k in 1.0k out $0.1302"]);
    wait_for_row(&tui, &["project (trunk)", "bash 2 | read 1"]);

    hosted.sh("git switch -q -c topic");
    tui.wait_for("project (topic)");
    tui.resize(40, 12);
    wait_for_row(&tui, &["mock-model", "[##---] 30% $0.1302"]);
    tui.submit("/new");
    wait_for_row(&tui, &["project (topic)", "no calls yet"]);
}

#[test]
fn the_widget_counts_failed_calls_too_and_starts_again_with_a_new_session() {
    let hosted = using(&["tool-counter-widget", "tool-counter"]);
    hosted.server.script([three_calls(), say("done")]);
    let tui = terminal(&hosted, &[]);
    tui.wait_for("Tools (0):");
    tui.submit("go");
    wait_for_row(&tui, &["Tools (3):", "bash 2", "read 1"]);
    tui.wait_for("bash 2 | read 1");
    tui.wait_for("20 in 10 out");
    drop(tui);

    let tui = terminal(&hosted, &["--continue"]);
    wait_for_row(&tui, &["Tools (3):", "bash 2", "read 1"]);
    tui.submit("/new");
    tui.wait_for("Tools (0):");
}

#[test]
fn minimal_is_one_row_and_leaves_the_status_entries() {
    let hosted = priced(&["minimal", "theme-cycler"]);
    hosted.server.script([costly("done")]);
    let tui = Pty::start(hosted.command(&[]), 40, 12);
    wait_for_row(&tui, &["mock-model", "[----------] 0%"]);
    tui.submit("go");
    tui.wait_for("🎨");
    assert_lacks!(wait_for_row(&tui, &["mock-model", "[###-------] 30%"]), "$0.");
}

#[test]
fn the_footer_that_is_loaded_last_wins() {
    // theme-cycler draws after the others, so its entry shows that they have drawn.
    let hosted = using(&["minimal", "pure-focus", "theme-cycler"]);
    let screen = terminal(&hosted, &[]).wait_for("🎨");
    assert!(screen.lines().rev().take(5).all(|row| !row.contains("mock-model")), "{screen}");

    let hosted = using(&["pure-focus", "minimal", "theme-cycler"]);
    assert_has!(terminal(&hosted, &[]).wait_for("🎨"), "[----------] 0%");
}

#[test]
fn those_that_only_draw_change_nothing_for_the_model_or_in_print_mode() {
    let hosted = using(&[]);
    let (plain, _) = one_turn(&hosted, &[]);
    let drawers = ["tool-counter", "tool-counter-widget", "minimal", "pure-focus", "session-replay", "theme-cycler"];
    let (request, run) = one_turn(&hosted, &drawers.map(|name| ["--plugin", name]).concat());
    assert_eq!((&request.body["messages"], &request.body["tools"]), (&plain.body["messages"], &plain.body["tools"]));
    assert_eq!((&*run.stdout, &*run.stderr), ("ok\n", ""));
}
