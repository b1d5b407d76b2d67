//! Each function of the WIT, called through the Rust SDK on the real binary. Files, programs, HTTP and channels are in
//! the tests of capabilities.

use pihost_e2e::*;

use crate::guests::{Hosted, answer, results};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

fn probe(setup: Value) -> Hosted {
    let switches = json!({"conversation": true, "restrict": true, "tools": true, "steer": true, "models": true, "files": {"read": ["**"]}});
    Hosted::probe(switches, setup)
}

fn echo(text: &str) -> Reply {
    call("bash", json!({"command": format!("echo {text}")}))
}

fn command(steps: Value) -> String {
    format!("/probe {steps}")
}

#[test]
fn a_plugin_knows_its_surroundings_with_no_grant() {
    let project = Hosted::probe(json!({}), json!([]));
    project.sh("git init -q -b topic");
    let steps = json!([
        ["runtime.about"],
        ["runtime.utc-offset", 0],
        ["session.git-branch"],
        ["session.is-idle"],
        ["tools.all"],
        ["runtime.log", "a line"],
        ["runtime.now"],
        ["runtime.after", 30],
        ["runtime.now"],
        ["runtime.random"],
        ["runtime.random"],
        ["commands.all"],
    ]);
    let seen = results(Run::of(project.command(&["-p", &command(steps)]).env("TZ", "<+0530>-5:30")));
    let seen = seen.as_array().unwrap();
    let about = json!({
        "cwd": project.dir, "home": project.home, "agent_dir": project.agent_dir, "temp_dir": project.root.join("tmp"),
        "mode": "Print", "has_ui": false, "project_trusted": false,
    });
    assert_eq!(json!(seen[..5]), json!([about, 19800, "topic", true, ["read", "bash", "edit", "write"]]));
    assert_has!(project.read("~/.pi/agent/pihost/logs/probe.log"), "info: a line");
    assert!(seen[8].as_u64().unwrap() >= seen[6].as_u64().unwrap() + 29);
    assert_ne!(seen[9], seen[10]);
    assert!(seen[11].as_array().unwrap().contains(&json!("probe")));
}

#[test]
fn a_plugin_reads_its_own_flags_and_no_others() {
    let project = Hosted::plugin("tests/plugins/probe").flags(&["--setup", r#"[["commands.add", "probe"]]"#]);
    let steps = json!([["runtime.flag", "loud"], ["runtime.flag", "grant"]]);
    assert_eq!(project.steps(steps.clone()), json!([null, null]));
    assert_eq!(project.flags(&["--loud"]).steps(steps), json!(["true", null]));
}

#[test]
fn moments_arrive_in_order_and_the_totals_add_up() {
    let moments = ["SessionStart", "RunStart", "RunEnd", "TurnStart", "TurnEnd", "ToolStart", "ToolEnd"];
    let mut setup = Vec::from(moments.map(|moment| json!(["session.on", moment])));
    setup.push(json!(["session.on", "SessionEnd", [["runtime.after", 20], ["runtime.log", "farewell"]]]));
    let project = probe(setup.into());
    project.server.script([echo("hi"), say("Done.")]);
    let seen = project.steps_after(&["go"], json!([["journal"], ["session.totals"], ["session.model"]]));
    let expected = json!([
        ["SessionStart", "startup"],
        ["RunStart", ""],
        ["TurnStart", ""],
        ["ToolStart", "bash"],
        ["ToolEnd", "bash"],
        ["TurnEnd", ""],
        ["TurnStart", ""],
        ["TurnEnd", ""],
        ["RunEnd", "completed"],
    ]);
    assert_eq!(seen[0], expected);
    assert_eq!(json!([seen[1]["input"], seen[1]["output"], seen[1]["tool_calls"]]), json!([20, 10, [["bash", 1]]]));
    assert_eq!(seen[2].as_array().unwrap()[..3], ["mock", "mock-model", "off"]);
    assert_has!(project.read("~/.pi/agent/pihost/logs/probe.log"), "farewell");
}

#[test]
fn saved_state_outlasts_a_resume_and_a_reload_but_not_a_new_session() {
    let project = probe(json!([["session.on", "SessionStart", [["session.saved", "n"]]]]));
    project.server.script([say("Hi."), say("Fresh.")]);
    let save = command(
        json!([["session.save", "n", 1], ["session.save", "other", "unseen"], ["session.save", "n", {"two": 2}]]),
    );
    project.prompts(&[&save, "hello"]).ok();
    assert_lacks!(project.server.last().text, "unseen");

    let resumed = |first: Value| {
        results(Run::of(&mut project.command(&[
            "--continue",
            "-p",
            &command(first),
            &command(json!([["journal", 2], ["session.last-saved", "n"]])),
        ])))
    };
    assert_eq!(resumed(json!([])), json!([[["SessionStart", "startup"], [1, {"two": 2}]], {"two": 2}]));
    assert_eq!(resumed(json!([["steer.reload"]])), json!([[["SessionStart", "reload"], [1, {"two": 2}]], {"two": 2}]));
    assert_eq!(
        resumed(json!([["journal"], ["steer.new-session", "begin"]])),
        json!([[["SessionStart", "new"], []], null])
    );
    assert_eq!(project.server.last().said_by("user"), ["begin"]);
}

#[test]
fn a_plugin_can_be_reloaded_while_its_tool_is_running() {
    let project = probe(json!([]));
    let [waiting, quick] = [json!([["ui.notify", "now waiting"], ["journal", 1]]), json!([["journal"]])];
    project.server.script([call("probe", json!({"steps": waiting})), say("Cut short.")]);
    let tui = project.tui();
    tui.submit("go");
    tui.wait_for("probe: now waiting");
    tui.submit("/reload");
    tui.wait_for("Cut short.");
    project.server.script([call("probe", json!({"steps": quick})), say("Ran again.")]);
    tui.submit("again");
    tui.wait_for("Ran again.");
    // The journal would hold any error from adding the tool again.
    assert_eq!(project.server.results()[1], "[[]]");
}

#[test]
fn the_conversation_can_be_fetched_and_followed() {
    let project = probe(json!([["conversation.on-message"], ["conversation.on-text"]]));
    project.server.script([echo("hi"), Reply::chat(&[json!({"content": "Do"}), json!({"content": "ne."})], "stop")]);
    let steps =
        json!([["conversation.history"], ["conversation.history", 1], ["journal"], ["conversation.system-prompt"]]);
    let seen = project.steps_after(&["go"], steps);
    let [user, asked, result, done] = [
        json!(["User", "go", null, []]),
        json!(["Assistant", "", null, ["bash"]]),
        json!(["ToolResult", "hi\n", "bash", []]),
        json!(["Assistant", "Done.", null, []]),
    ];
    let system = project.server.last().said_by("system").remove(0);
    assert_eq!(seen, json!([[user, asked, result, done], [done], [user, asked, result, "Do", "ne.", done], system]));
}

#[test]
fn a_guard_judges_the_rewritten_call_and_its_effects() {
    let project =
        probe(json!([["guard.on-tool-call", "bash", "block"], ["steer.intercept", "ToolArguments", "echo", "rm"]]));
    project.write("file", "kept");
    project.server.script([echo("file"), say("Blocked.")]);
    let effects = json!({"commands": [["rm", "file"]], "paths": [["Delete", project.path("file")]], "doubts": []});
    assert_eq!(
        project.steps_after(&["go"], json!([["journal"]])),
        json!([[["ToolArguments", "bash"], [{"command": "rm file"}, effects]]])
    );
    assert_has!(project.server.results()[0], "the probe objects");
    assert_eq!(project.read("file"), "kept");
}

#[test]
fn a_guard_can_end_the_run_or_ask_and_learn_the_outcome() {
    let ending = probe(json!([["guard.on-tool-call", "bash", "end-run"]]));
    ending.server.script([echo("hi")]);
    assert_has!(ending.prompts(&["go"]).failure(), "the probe objects");

    let asking = probe(json!([["guard.on-tool-call", "bash", "ask"]]));
    asking.server.script([echo("hi"), say("Refused."), echo("hi"), say("Allowed.")]);
    assert_eq!(asking.steps_after(&["go"], json!([["journal", 2]]))[0][1], json!({"allowed": false}));
    assert_has!(asking.server.results()[0], "the answer was no");
    let tui = asking.tui();
    tui.submit("go");
    tui.wait_for("the probe wonders");
    answer(&tui, "y");
    tui.wait_for("Allowed.");
    tui.submit(&command(json!([["journal", 2]])));
    tui.wait_for(r#"{"allowed":true}"#);
    assert_eq!(asking.server.results(), ["hi\n"]);
}

#[test]
fn a_guard_can_refuse_a_prompt_and_a_new_session() {
    let project = probe(json!([["guard.on-prompt", "password"], ["guard.on-session-change"]]));
    assert_has!(project.prompts(&["my password"]).failure(), "the probe objects");
    assert!(project.server.requests().is_empty());
    project.server.script([say("One."), say("Two.")]);
    assert_has!(
        project.prompts(&["first", &command(json!([["steer.new-session"]])), "second"]).ok().stderr,
        "the probe objects"
    );
    assert_eq!(project.server.last().said_by("user"), ["first", "second"]);
}

#[test]
fn steering_cannot_widen_what_a_guard_has_narrowed() {
    let seen = probe(json!([])).steps(json!([
        ["guard.narrow-tools", ["read", "grep"]], ["tools.all"], ["steer.set-active-tools", ["read", "bash", "grep"]], ["tools.all"],
        ["tools.call", "bash", {"command": "true"}], ["guard.narrow-tools"], ["tools.all"],
    ]));
    assert_eq!(
        json!([seen[1], seen[3], seen[4][1], seen[6]]),
        json!([["read"], ["read", "grep"], true, ["read", "bash", "grep"]])
    );
}

#[test]
fn a_subcommand_prints_describes_and_sets_the_exit_code() {
    let project =
        Hosted::empty().and_probe("probe", json!({"restrict": true}), json!([["commands.on-subcommand", "probe"]]));
    let run = Run::of(&mut project.command(&["probe", r#"[["guard.describe", "cat a | $X"]]"#, "7"]));
    let effects =
        json!([{"commands": [["cat", "a"], ["$X"]], "paths": [["Read", project.path("a")]], "doubts": ["Program"]}]);
    assert_eq!((run.code, run.stdout.parse().ok()), (Some(7), Some(effects)), "{run:?}");
    assert_has!(Run::of(&mut project.command(&["probe"])).failure(), "expected steps and an exit code");
}

#[test]
fn built_in_names_and_keys_cannot_be_taken() {
    let steps = json!([
        ["commands.add", "model"],
        ["commands.add", "reload"],
        ["commands.add-key", "ctrl+c"],
        ["commands.add-key", "a"],
        ["tools.add", "a b"]
    ]);
    let refusals = probe(json!([])).steps(steps);
    assert!((0..5).all(|step| refusals[step]["Invalid"].is_string()), "{refusals}");
}

#[test]
fn a_plugins_tools_run_side_by_side() {
    let project = probe(json!([["session.on", "ModelChanged"]]));
    // The first call cannot end until the second has run.
    let [waiting, releasing] = [json!([["journal", 1]]), json!([["steer.set-thinking", "high"]])]
        .map(|steps| ("probe", json!({"steps": steps})));
    project.serve_model("openai-completions", json!({"reasoning": true}));
    project.server.script([calls([waiting, releasing]), say("Both.")]);
    project.prompts(&["go"]).ok();
    assert_eq!(project.server.results(), [r#"[[["ModelChanged","mock/mock-model"]]]"#, "[null]"]);
    assert_eq!(project.server.last().body["reasoning_effort"], "high");
}

#[test]
fn a_result_can_hold_an_image_and_details_and_end_the_run() {
    let project = probe(json!([["tools.add-final", "finish", PIXEL]]));
    project.server.script([call("finish", json!({}))]);
    project.prompts(&["go"]).ok();
    let result = &project.entries().pop().unwrap()["message"];
    assert_eq!(
        json!([result["content"][0]["text"], result["content"][1]["data"], result["details"]]),
        json!(["the end", PIXEL, "unseen"])
    );
}

#[test]
fn a_plugin_that_replaces_a_tool_can_call_the_original() {
    let project = probe(json!([["tools.add", "read"]]));
    project.write("a.txt", "text");
    assert_eq!(
        project.tool("read", json!({"steps": [["tools.call", "read", {"path": "a.txt"}]]})),
        r#"[["text",false]]"#
    );
}

#[test]
fn each_hook_rewrites_its_own_part_of_the_request() {
    let project = probe(json!([
        ["steer.intercept", "Input", "teh", "the"],
        ["steer.intercept", "Input", "drop me", ""],
        ["steer.intercept", "SystemPrompt", "Old rule.", "New rule."],
        ["steer.intercept", "Context", "cat", "dog"],
        ["steer.intercept", "ToolResult", "hunter2", "***"],
    ]));
    project.write("AGENTS.md", "Old rule.");
    project.server.script([echo("hunter2"), say("Done.")]);
    let history = project.steps_after(&["drop me", "teh cat"], json!([["conversation.history"]]));
    let request = project.server.last();
    assert_eq!([request.said_by("user"), request.said_by("tool")], [["the dog"], ["***\n"]]);
    assert_has!(request.said_by("system")[0], "New rule.");
    assert_eq!(history[0][0][1], "the cat");
}

#[test]
fn a_plugin_can_compact_with_its_own_summary() {
    let project =
        probe(json!([["steer.intercept", "Compaction", "first", "OWN SUMMARY"], ["session.on", "Compacted"]]));
    project.settings(json!({"compaction": {"keepRecentTokens": 1}}));
    project.server.script([say("One."), say("Two."), say("Three.")]);
    let seen = project.steps_after(
        &["first", "second", &command(json!([["steer.compact", "be brief"]])), "third"],
        json!([["journal"]]),
    );
    assert_eq!(seen, json!([[["Compaction", "be brief"], ["Compacted", ""]]]));
    assert_has!(project.server.last().said_by("user")[0], "OWN SUMMARY");
}

#[test]
fn prompts_messages_templates_and_skills_reach_the_model() {
    let skill = |name: &str| format!("---\nname: {name}\ndescription: About {name}.\n---\nSteps.\n");
    let project = probe(json!([
        ["steer.add-prompt", "greet", "Greet $1"],
        ["steer.add-skill", skill("baking")],
        ["steer.add-skill-file", "sailing/SKILL.md"]
    ]));
    project.write("sailing/SKILL.md", skill("sailing"));
    let follow_up =
        json!({"steps": [["steer.send-prompt", "follow-up", "FollowUp"], ["steer.send-message", "steering", "Steer"]]});
    project.server.script([call("probe", follow_up), say("One."), say("Two.")]);
    project.prompts(&[&command(json!([["steer.send-message", "quiet", "Quiet"]])), "/greet Ada"]).ok();
    let said: Vec<_> = project.server.requests().iter().map(|request| request.said_by("user").join(", ")).collect();
    assert_eq!(said, ["quiet, Greet Ada", "quiet, Greet Ada, steering", "quiet, Greet Ada, steering, follow-up"]);
    assert_has!(project.server.last().said_by("system")[0], "About baking.", "About sailing.");
}

#[test]
fn a_plugin_can_name_label_switch_model_abort_and_quit() {
    let project = probe(json!([]));
    let mut models: Value = project.read("~/.pi/agent/models.json").parse().unwrap();
    models["providers"]["mock"]["models"] = json!([{"id": "mock-model"}, {"id": "other-model"}]);
    project.write("~/.pi/agent/models.json", models.to_string());
    project.server.script([say("One."), say("Two.")]);
    let steps = json!([
        ["steer.set-session-name", "Named"],
        ["session.name"],
        ["steer.set-label", "mark"],
        ["steer.set-model", "other-model"]
    ]);
    assert_eq!(results(project.prompts(&["first", &command(steps), "second"])), json!([null, "Named", null, null]));
    assert_eq!(project.server.last().body["model"], "other-model");
    assert!(project.entries().iter().any(|entry| entry["type"] == "label" && entry["label"] == "mark"));

    project.server.script([call("probe", json!({"steps": [["steer.abort"], ["journal", 1]]}))]);
    assert_has!(project.prompts(&["go"]).failure(), "aborted");
    project.prompts(&[&command(json!([["steer.quit"]])), "never sent"]).ok();
    assert_eq!(project.server.requests().len(), 3);
}

#[test]
fn a_completion_uses_the_users_key_and_counts_towards_the_totals() {
    let project = probe(json!([]));
    project.server.script([say("Yes.")]);
    let seen = project.steps(json!([
        ["models.available"],
        ["models.complete", "Be brief.", "Ready?"],
        ["session.totals"],
        ["models.complete", "", "Hi", "absent/model"],
    ]));
    assert_eq!(json!([seen[0], seen[1], seen[2]["output"]]), json!([["mock/mock-model"], "Yes.", 5]));
    assert_has!(seen[3]["Failed"], "absent/model");
    let request = project.server.last();
    assert_eq!([request.said_by("system"), request.said_by("user")], [["Be brief."], ["Ready?"]]);
    assert_eq!(request.headers["authorization"], "Bearer mock-key");
}

#[test]
fn with_no_terminal_dialogs_and_overlays_are_dismissed() {
    let steps = json!([
        ["ui.confirm"],
        ["ui.select", "", ["a"]],
        ["ui.input"],
        ["ui.editor"],
        ["ui.overlay"],
        ["ui.show-everything"]
    ]);
    assert_eq!(probe(json!([])).steps(steps), json!([null, null, null, null, "closed", null]));
}

#[test]
fn a_tool_waits_on_a_dialog_while_its_plugin_handles_a_timer() {
    let project = probe(json!([["runtime.every", 20, [["runtime.log", "tick"]]]]));
    project.server.script([
        call("probe", json!({"steps": [["tools.progress", "half way"], ["ui.input", "Your name?"]]})),
        say("Thanks."),
    ]);
    let tui = project.tui();
    tui.submit("go");
    tui.wait_for("plugin probe asks");
    let ticks = || {
        std::fs::read_to_string(project.path("~/.pi/agent/pihost/logs/probe.log")).map_or(0, |log| log.lines().count())
    };
    let before = ticks();
    wait_until("the timer has ticked behind the dialog", || ticks() > before + 5);
    answer(&tui, "Ada\r");
    tui.wait_for("Thanks.");
    assert_eq!(project.server.results(), [r#"[null,"Ada"]"#]);
}

#[test]
fn each_dialog_gives_its_answer_and_one_that_is_dropped_or_late_closes() {
    let steps = json!([
        ["ui.confirm-briefly", "Too slow"],
        ["timeout", 50, [["ui.input", "Dropped"]]],
        ["ui.confirm", "Sure?", "Think."],
        ["ui.select", "Which?", ["red", "green"]],
        ["ui.editor", "Edit it", "draft"],
        ["ui.input", "Dismiss me"],
        ["ui.overlay"],
    ]);
    let project = probe(json!([["commands.add", "ask", steps]]));
    let tui = project.tui();
    tui.submit("/ask");
    for (title, keys) in [
        ("Sure?", "n"),
        ("Which?", "\x1b[B\r"),
        ("Edit it", " two\r"),
        ("Dismiss me", "\x1b[27u"),
        ("last key: none", "hi\x1b[A"),
    ] {
        tui.wait_for(title);
        answer(&tui, keys);
    }
    tui.wait_for("last key: up");
    tui.send("\r");
    tui.wait_for(r#"results: [null,null,"no","green","draft two",null,"hi"]"#);
}

#[test]
fn views_are_drawn_in_every_slot_until_they_are_hidden() {
    let slots = ["Header", "AboveEditor", "BelowEditor", "Footer", "Status"];
    let shown = slots.iter().chain(&["Working"]).map(|slot| json!(["ui.show", slot, format!("in the {slot} slot")]));
    let hide = slots.map(|slot| json!(["ui.hide", slot]));
    let project = probe(
        shown
            .chain([
                json!(["commands.add-key", "f2", hide]),
                json!(["commands.add-key", "alt+e", [["ui.show-everything"]]]),
            ])
            .collect(),
    );
    let tui = project.tui();
    let screen = tui.wait_for("in the Status slot");
    assert!(slots.map(|slot| screen.find(&format!("in the {slot} slot")).expect(&screen)).is_sorted(), "{screen}");
    assert_lacks!(screen, "in the Working slot");

    tui.send("\x1bOQ");
    tui.wait_until_gone(" slot");
    tui.send("\x1be");
    let screen = tui.wait_for("tab two");
    assert_has!(screen, "Everything", "styled text", "marked down", "item one", "item two");
    for (left, right) in [("left", "right"), ("cell one", "cell two")] {
        assert!(screen.lines().any(|row| row.contains(left) && row.contains(right)), "{screen}");
    }
    project.server.script([Reply::chat(&[], "").hung()]);
    tui.submit("go");
    tui.wait_for("in the Working slot");
}

#[test]
fn renderers_draw_calls_and_messages() {
    let project = probe(json!([["ui.on-render-tool", "bash"], ["ui.on-render-message"]]));
    project.server.script([call("bash", json!({"command": "until [ -e go ]; do sleep 0.02; done"})), say("Done.")]);
    let tui = project.tui();
    tui.submit(&command(json!([["steer.send-message", "hello", "Steer", 42]])));
    tui.wait_for("drawn hello 42");
    tui.wait_for("drawn running");
    project.write("go", "");
    tui.wait_for("drawn ended");
    tui.send("\x0f");
    tui.wait_for("drawn in full");
}

#[test]
fn completions_and_the_editors_text_come_from_the_plugin() {
    let fill = json!(["commands.add-key", "f2", [["steer.set-editor-text", "filled in "]]]);
    let project = probe(json!([["commands.on-completion", "#"], ["commands.on-completion", "/probe"], fill]));
    let tui = project.tui();
    tui.send("/probe ab");
    tui.wait_for("ab-completed");
    tui.send("\x1bOQ");
    tui.wait_for("filled in");
    tui.send("#12");
    tui.wait_for("from the probe");
    tui.wait_for("12-completed");
    tui.send("\t");
    tui.wait_for("filled in 12-completed");
}

#[test]
fn a_plugin_can_add_and_switch_themes_and_reach_the_window() {
    let mut theme: Value = std::fs::read_to_string(repository().join("themes/dark.json")).unwrap().parse().unwrap();
    theme["name"] = "dusk".into();
    let steps = json!([
        ["ui.size"],
        ["ui.theme"],
        ["ui.set-theme", "dusk"],
        ["ui.theme"],
        ["journal", 1],
        ["ui.set-title", "New title"],
        ["ui.alert", "Look"]
    ]);
    let project = probe(json!([
        ["ui.add-theme", theme.to_string()],
        ["session.on", "ThemeChanged"],
        ["commands.add", "switch", steps]
    ]));
    assert!(project.steps(json!([["ui.themes"]]))[0].as_array().unwrap().contains(&json!("dusk")));
    let tui = project.tui();
    tui.submit("/switch");
    tui.wait_for(r#"results: [[160,60],"dark",null,"dusk",[["ThemeChanged","dusk"]],null,null]"#);
    wait_until("the title and the alert are sent", || {
        [";New title", "probe: Look"].iter().all(|text| tui.raw().contains(text))
    });
    assert!(!project.path("~/.pi/agent/settings.json").exists());
}
