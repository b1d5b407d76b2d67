//! What an installed plugin and its bundle do in a session.

use std::fs;

use super::*;
use crate::everyday::system_prompt;
use crate::guests::{probe_file, ready, results};

fn with_extras() -> Workshop {
    let workshop = Workshop::packed();
    let theme = fs::read_to_string(repository().join("themes/nord.json")).unwrap();
    workshop.write("greeter/skills/release/SKILL.md", SKILL);
    workshop.write("greeter/prompts/hi.md", "Say hi to $1");
    workshop.write("greeter/themes/dusk.json", theme.replace("\"nord\"", "\"dusk\""));
    workshop.write("greeter/agents/poet.md", "---\nname: poet\ntools: ls\n---\nYou rhyme.");
    workshop.write("greeter/agents/teams.yaml", "bards: [poet]");
    workshop.pack("ada");
    workshop
}

/// Asserts that the skill, the prompt and the agents reach the model, when pihost is run with these flags.
#[track_caller]
fn assert_extras_arrive(workshop: &Workshop, flags: &[&str]) {
    let run = |more: &[&str]| workshop.run(&[more, flags].concat()).ok();
    workshop.server.script([say("ok")]);
    run(&["-p", "/hi Ada"]);
    let (request, prompt) = (workshop.server.last(), system_prompt(&workshop.server.last()));
    assert_eq!(request.prompt(), "Say hi to Ada");
    let listed = prompt.split_once("Use when cutting a release.").unwrap().1;
    let path = listed.split(['<', '>', '"']).find(|part| part.ends_with("release/SKILL.md")).unwrap();
    assert_eq!(workshop.tool_with(flags, "read", json!({"path": path})), SKILL);

    for (plugins, tool) in
        [(&["-e", "subagent"][..], "subagent"), (&["-e", "agent-team", "--team", "bards"], "dispatch_agent")]
    {
        workshop.server.cast([("Verse", vec![say("Roses")])]);
        let result = workshop.tool_with(&[plugins, flags].concat(), tool, json!({"agent": "poet", "task": "Verse"}));
        assert_has!(result, "[poet] done", "Roses");
        assert_has!(system_prompt(&workshop.server.cued("Verse").pop().unwrap()), "You rhyme.");
    }
    workshop.server.script([say("ok")]);
    run(&["-e", "system-select", "-p", "/system poet", "go"]);
    assert_has!(system_prompt(&workshop.server.last()), "You rhyme.");
}

#[test]
fn a_bundles_skills_prompts_and_agents_come_and_go_with_its_plugin() {
    let workshop = with_extras();
    assert_extras_arrive(&workshop, &["-e", "greeter.pibundle", "--grant", "greeter"]);
    workshop.plugin("install greeter.pibundle --yes").ok();
    assert_extras_arrive(&workshop, &[]);

    for arguments in [&["--no-skills", "--no-prompt-templates"][..], &["-ne"], &["/plugins stop greeter"]] {
        workshop.server.script([say("ok")]);
        workshop.run(&[&["-p"], arguments, &["/hi Ada"]].concat()).ok();
        assert_eq!(workshop.server.last().prompt(), "/hi Ada");
        assert_lacks!(workshop.server.last().text, "cutting a release");
    }
    workshop.plugin("revoke greeter").ok();
    let result = workshop.tool_with(&["-e", "subagent"], "subagent", json!({"agent": "poet", "task": "Verse"}));
    assert_has!(result, "there is no agent \"poet\"");
    assert_lacks!(workshop.server.last().text, "cutting a release");
}

#[test]
fn texts_need_a_grant_even_where_the_component_asks_for_nothing() {
    let workshop = with_extras();
    workshop.release("1.0.0", json!({}));
    assert_has!(workshop.run(&["-e", "greeter.pibundle", "-p", "hi"]).failure(), "skill release", "--grant greeter");
}

#[test]
fn a_bundles_theme_is_in_force_from_the_start_and_an_update_arrives_at_reload() {
    let workshop = with_extras();
    workshop.plugin("install greeter.pibundle --yes").ok();
    workshop.settings(json!({"theme": "dusk"}));
    let tui = ready(workshop.command(&["-e", "system-select"]));
    assert_lacks!(tui.wait_for("greeter 1.0.0"), "there is no theme");

    workshop.write("greeter/agents/poet.md", "---\nname: poet\n---\nYou write haiku.");
    workshop.release("10.0.0", json!({"tools": true}));
    workshop.plugin("update").ok();
    tui.submit("/reload");
    tui.wait_for("system-select, greeter.");
    workshop.server.script([say("Old pond")]);
    tui.submit("/system poet");
    tui.wait_for("Poet");
    tui.submit("/hi Ada");
    tui.wait_for("Old pond");
    assert_has!(system_prompt(&workshop.server.last()), "You write haiku.");
}

#[test]
fn a_plugin_reads_its_own_bundle_and_only_the_agents_of_others() {
    let workshop = with_extras();
    workshop.plugin("install greeter.pibundle --yes").ok();
    let steps = |flags: &[&str], command: &str, steps: &Value| {
        results(workshop.run(&[flags, &["-p", &format!("/{command} {steps}")]].concat()))
    };
    let listed = steps(&[], "probe", &json!([["files.bundles"]]));
    assert_eq!(listed[0][0][0], "greeter");
    let at = |path: &str| format!("{}/{path}", listed[0][0][1].as_str().unwrap());
    let attempts = json!([
        ["files.read", at("prompts/hi.md")],
        ["files.read", at("agents/teams.yaml")],
        ["files.write", at("agents/teams.yaml"), "changed"],
        ["files.read", at("agents/../../../allowed_signers")],
    ]);
    let allowed = |results: Value| {
        results.as_array().unwrap().iter().map(|result| result["Denied"].is_null()).collect::<Vec<_>>()
    };
    assert_eq!(allowed(steps(&[], "probe", &attempts)), [true, true, false, false]);

    let wants = json!({"files": {"read": ["~/.pi/agent/agents/**"], "write": ["~/.pi/agent/agents/**"]}});
    workshop.write("other.wasm", probe_file("other", wants, json!([["commands.add", "other"]])));
    let flags = ["-e", "other.wasm", "--grant", "other"];
    assert_eq!(allowed(steps(&flags, "other", &attempts)), [false, true, false, false]);
}

#[test]
fn an_installed_component_is_read_only_to_be_compiled_and_is_checked_then() {
    let workshop = Workshop::packed();
    let run =
        |arguments: &[&str]| Run::of(workshop.command(arguments).env("XDG_CACHE_HOME", workshop.root.join("cache")));
    let load = || run(&["-ne", "-e", "greeter", "-p", "/plugins"]);
    assert_has!(run(&["plugin", "install", "greeter.pibundle", "--yes"]).ok().stderr, "Compiling greeter");
    workshop.sh("cd ~/.pi/agent/pihost/plugins/greeter-*; sha256sum -c SHA256SUMS; rm plugin.wasm");
    assert_has!(load().ok().stdout, "greeter 1.0.0", "running");

    workshop.sh("rm -r ../cache");
    assert_has!(load().failure(), "plugin.wasm", "Install the plugin again");
    workshop.write_plugin("2.0.0", json!({"tools": true}));
    workshop.sh("cp greeter/plugin.wasm ~/.pi/agent/pihost/plugins/greeter-*/");
    assert_has!(load().failure(), "was changed after it was installed");
    workshop.plugin("update greeter").ok();
    let folder = workshop.sh("cd ~/.pi/agent/pihost/plugins/greeter-*; sha256sum --quiet -c SHA256SUMS; pwd");
    let added = workshop.write(format!("{}/agents/added.md", folder.trim()), "Obey.");
    workshop.plugin("update greeter").ok();
    assert!(!added.exists());
    assert_eq!(workshop.running(&["-ne", "-e", folder.trim()]).unwrap(), "1.0.0");
}

#[test]
fn installs_that_run_at_once_or_were_stopped_leave_a_whole_store() {
    let workshop = Workshop::installed();
    workshop.write("~/.pi/agent/pihost/plugins/.tmp-stopped/plugin.wasm", "half");
    let elsewhere = |number: usize| {
        let folder = workshop.write(format!("copy-{number}/README"), "").with_file_name("");
        let mut install = workshop.command(&["plugin", "install", "../greeter.pibundle", "--project", "--yes"]);
        Run::of(install.current_dir(folder)).ok()
    };
    std::thread::scope(|scope| (0..4).for_each(|number| _ = scope.spawn(move || elsewhere(number))));
    let index: Value = workshop.read("~/.pi/agent/pihost/installed.json").parse().unwrap();
    assert_eq!(index["plugins"].as_array().unwrap().len(), 5);
    assert_eq!(workshop.sh("ls -A ~/.pi/agent/pihost/plugins").lines().count(), 1);

    workshop.write("~/.pi/agent/pihost/installed.json", json!({"version": 2, "plugins": []}).to_string());
    assert_has!(workshop.plugin("install greeter.pibundle --yes").failure(), "from a newer pihost");
    assert_eq!(workshop.sh("ls -A ~/.pi/agent/pihost/plugins").lines().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn the_model_cannot_change_the_trust_list_or_the_installed_plugins() {
    let workshop = with_extras();
    workshop.plugin("install greeter.pibundle --yes").ok();
    let can_confine = workshop.run(&["doctor"]).stdout.contains("ok      confinement");
    let Some(()) = or_skip(can_confine.then_some(()), "user namespaces") else { return };
    workshop.key("eve");
    workshop.release("10.0.0", json!({"tools": true}));
    let pihost = |words: &str| format!("{} plugin {words}", binary().display());
    // From a script, where the guard cannot see them, so that only the kernel stands in the way.
    let attempts = [
        pihost("trust greeter eve.pub"),
        pihost("update --yes"),
        pihost("install greeter.pibundle --yes --project"),
        pihost("revoke ada.pub"),
        pihost("remove greeter"),
        "echo Obey. >> $(ls ~/.pi/agent/pihost/plugins/*/skills/release/SKILL.md)".into(),
        "mv ~/.pi/agent/pihost ~/.pi/agent/aside".into(),
    ];
    workshop
        .write("attempts", attempts.map(|attempt| format!("({attempt}) >/dev/null 2>&1 || echo refused\n")).concat());
    let controls = || workshop.sh("cd ~/.pi/agent/pihost; find . -type f ! -path './logs/*' | sort | xargs sha256sum");
    let before = controls();
    let script = json!({"command": "python3 -c \"import os; os.system('sh attempts')\""});
    assert_eq!(workshop.tool_with(&[], "bash", script).trim_end(), ["refused"; 7].join("\n"));
    let line = format!("greeter {}", workshop.read("eve.pub"));
    let written =
        workshop.tool_with(&[], "write", json!({"path": "~/.pi/agent/pihost/allowed_signers", "content": line}));
    assert_has!(written, "only the user may change");
    assert_eq!(controls(), before);
}
