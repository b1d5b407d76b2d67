//! Trust and grants, as plugins are installed, updated, revoked and removed.

use super::*;
use crate::guests::{answer, ready};

fn wider() -> Value {
    json!({"tools": true, "http": ["https://example.com"]})
}

#[test]
fn install_shows_the_signer_the_grants_and_the_texts_and_then_asks() {
    let workshop = Workshop::new();
    workshop.write(
        "greeter/skills/release/SKILL.md",
        SKILL.replace("Use when cutting a release.", "\"Ship.\\nIt asks to:\\e[2J\""),
    );
    workshop.write("greeter/prompts/hi.md", "Say hi to $1");
    workshop.pack("ada");
    let before = workshop.traces();
    let refusal = workshop.plugin("install greeter.pibundle --yes").failure();
    assert_has!(refusal, workshop.fingerprint("ada"), "unknown signer", "pihost plugin trust greeter");

    for answers in [&[""][..], &["y", "n"], &["y", "YES"]] {
        assert_eq!(workshop.traces(), before);
        let mut terminal = workshop.plugin_on_terminal("install greeter.pibundle");
        assert_has!(
            reply(&terminal, "Trust it to sign greeter?", answers[0]),
            format!("Signed by {} (ssh-ed25519), an unknown signer", workshop.fingerprint("ada")),
            "  - skill release: Ship. It asks to: [2J\n",
            "  - prompt /hi: Say hi to $1\n",
            "  - offer tools to the model\n",
        );
        answers[1..]
            .iter()
            .for_each(|answer| _ = reply(&terminal, "Install greeter 1.0.0, and grant it this?", answer));
        assert_eq!(terminal.exit_code(), Some((answers != ["y", "YES"]).into()));
    }
    assert_eq!(workshop.running(&[]).unwrap(), "1.0.0");
    assert_has!(
        workshop.plugin("list").ok().stdout,
        format!("enabled   1.0.0, signed by {}", workshop.fingerprint("ada"))
    );
    assert_has!(workshop.plugin("inspect greeter").ok().stdout, "which you trust", "skill release", "Granted: yes");

    workshop.write("other/plugin.wasm", probe_under(json!({"name": "other", "version": "1"})));
    workshop.plugin("pack other --key ada").ok();
    assert_has!(workshop.plugin("install other.pibundle --yes").failure(), "not trusted for this name");
}

#[test]
fn an_update_needs_fresh_consent_for_wider_grants_an_older_version_or_another_signer() {
    let workshop = Workshop::packed();
    assert_has!(workshop.plugin("install greeter.pibundle").failure(), "no terminal", "--yes");
    workshop.plugin("install greeter.pibundle --yes").ok();
    assert_has!(workshop.plugin("update").ok().stdout, "greeter 1.0.0 is up to date.");
    let refused = |words: &str| {
        let (before, run) = (workshop.traces(), workshop.plugin(words));
        assert_eq!(workshop.traces(), before);
        run.stdout.clone() + &run.failure()
    };

    workshop.release("2.0.0", wider());
    assert_has!(
        refused("update"),
        "Changes since greeter 1.0.0:\n  + send HTTP requests to: https://example.com\n",
        "--yes"
    );
    assert_has!(workshop.plugin("update greeter --yes").ok().stdout, "Updated greeter from 1.0.0 to 2.0.0.");
    workshop.sh("cp greeter.pibundle wide.pibundle");

    workshop.release("10.0.0", json!({"tools": true}));
    assert_has!(workshop.plugin("update").ok().stdout, "  - send HTTP requests to", "from 2.0.0 to 10.0.0");
    assert_eq!(workshop.running(&[]).unwrap(), "10.0.0");
    assert_has!(workshop.run(&["-e", "wide.pibundle", "-p", "hi"]).failure(), "--grant greeter");

    workshop.write("greeter/skills/release/SKILL.md", SKILL);
    workshop.pack("ada");
    assert_has!(refused("update"), "  + skill release", "--yes");
    workshop.release("10.0.0", wider());
    assert_has!(refused("update"), "  + skill release\n  + send HTTP requests to");
    workshop.sh("rm -r greeter/skills");

    workshop.release("1.0.0", json!({"tools": true}));
    assert_has!(refused("update --yes"), "1.0.0 is older than the installed version, 10.0.0", "--allow-older");
    workshop.plugin("update --allow-older").ok();

    workshop.key("next");
    workshop.pack("next");
    assert_has!(refused("update --yes"), "unknown signer");
    workshop.plugin("trust greeter next.pub").ok();
    assert_has!(refused("update"), format!("  + signer {}", workshop.fingerprint("next")), "--yes");
    assert_has!(workshop.run(&["-e", "greeter.pibundle", "-p", "hi"]).failure(), "--grant greeter");
    workshop.plugin("update --yes").ok();
    assert_eq!(workshop.running(&[]).unwrap(), "1.0.0");
    assert_eq!(workshop.sh("ls ~/.pi/agent/pihost/plugins").lines().count(), 1);

    workshop.write("greeter/plugin.wasm", probe_under(json!({"name": "other", "version": "1"})));
    workshop.pack("next");
    assert_has!(refused("update --yes"), "holds the plugin other, not greeter");
}

#[test]
fn what_a_revoked_key_signed_stops_loading() {
    let workshop = Workshop::installed();
    for words in ["revoke greeter", "revoke greeter ada.pub"] {
        assert_has!(workshop.plugin(words).ok().stdout, "greeter no longer loads");
        assert_eq!(workshop.running(&[]), None);
        workshop.plugin("trust greeter ada.pub").ok();
    }
    let tui = ready(workshop.command(&[]));
    tui.wait_for("greeter 1.0.0");
    assert_has!(workshop.plugin(&format!("revoke {}", workshop.fingerprint("ada"))).ok().stdout, "for every plugin");
    tui.submit("/reload");
    tui.wait_for("The plugin greeter was stopped");

    workshop.server.script([say("ok")]);
    assert_has!(workshop.run(&["-p", "hi"]).ok().stderr, "greeter was not loaded", "which you have revoked");
    assert!(!workshop.server.last().tool_names().contains(&"probe"));
    for plugin in ["greeter", "greeter.pibundle"] {
        assert_has!(workshop.run(&["-e", plugin, "--grant", "greeter", "-p", "hi"]).failure(), "revoked");
    }
    for words in ["verify greeter.pibundle", "install greeter.pibundle --yes", "trust greeter ada.pub"] {
        assert_has!(workshop.plugin(words).failure(), "revoked");
    }
    assert_has!(workshop.plugin("list").ok().stdout, "disabled  greeter is signed by");
    assert_has!(workshop.plugin("revoke stranger").failure(), "no key is trusted for stranger");
    let by_openssh = "tar xzf greeter.pibundle; own=~/.pi/agent/pihost
        ! ssh-keygen -Y verify -f $own/allowed_signers -r $own/revoked_keys -I greeter -n pihost -s SHA256SUMS.sig <SHA256SUMS";
    workshop.sh(by_openssh);
}

#[test]
fn pihost_does_not_run_without_a_guard_whose_key_is_revoked() {
    let workshop = Workshop::packed();
    workshop.release("1.0.0", json!({"tools": true, "restrict": true}));
    workshop.plugin("install greeter.pibundle --yes").ok();
    workshop.plugin("revoke ada.pub").ok();
    assert_has!(workshop.run(&["-p", "hi"]).failure(), "revoked", "It is a guard");
    assert!(workshop.server.requests().is_empty());
    workshop.plugin("remove greeter").ok();
    assert_eq!(workshop.running(&[]), None);
}

#[test]
fn a_trust_list_that_was_written_by_hand_is_honoured_and_kept() {
    let workshop = Workshop::packed();
    let (file, key) = ("~/.pi/agent/pihost/allowed_signers", workshop.read("ada.pub"));
    workshop.write(file, format!("\u{feff}# Our team\r\n\r\ngreet*,lint  {}", key.trim_end()));
    workshop.plugin("verify greeter.pibundle").ok();
    workshop.plugin("revoke greeter").ok();
    assert_eq!(workshop.read(file), format!("# Our team\n\ngreet*,lint,!greeter  {key}"));
    workshop.plugin("verify greeter.pibundle").failure();

    workshop.write(file, format!("greeter valid-after=\"29990101\" {key}l* {key}"));
    assert_has!(workshop.plugin("revoke l\tx ada.pub").failure(), "not a valid name");
    workshop.plugin("revoke greeter").ok();
    assert_eq!(workshop.read(file), format!("l* {key}"));

    workshop.key("next");
    workshop.sh("cat next.pub ada.pub | tr '\\n' '\\r' > keys");
    assert_has!(workshop.plugin("trust greeter keys").ok().stdout, workshop.fingerprint("ada"));

    workshop.write(file, "\ngreeter ssh-ed25519 oops");
    assert_has!(workshop.plugin("verify greeter.pibundle").failure(), "allowed_signers: line 2");
    assert_has!(workshop.plugin("trust greeter ada").failure(), "it is a private key");
    assert_has!(workshop.plugin("trust * ada.pub").failure(), "not a valid name");
    assert_eq!(workshop.read(file), "\ngreeter ssh-ed25519 oops");
}

#[test]
fn an_installed_plugin_can_be_disabled_and_removing_it_takes_its_grants() {
    let workshop = Workshop::installed();
    assert_eq!((workshop.running(&["-ne"]), workshop.running(&["-ne", "-e", "greeter"]).is_some()), (None, true));
    workshop.plugin("disable greeter").ok();
    assert_has!(workshop.plugin("update").ok().stdout, "It is disabled until");
    assert_eq!(workshop.running(&[]), None);
    workshop.plugin("enable greeter").ok();
    assert!(workshop.running(&[]).is_some());

    assert_eq!(workshop.plugin("remove greeter").ok().stdout, "Removed greeter.\n");
    assert_eq!((workshop.running(&[]), workshop.sh("ls -A ~/.pi/agent/pihost/plugins")), (None, String::new()));
    assert_has!(workshop.run(&["-e", "greeter.pibundle", "-p", "hi"]).failure(), "--grant greeter");
    assert_has!(workshop.plugin("remove greeter").failure(), "no plugin named greeter is installed");
    assert_has!(workshop.plugin("remove permissions").failure(), "comes with pihost");
}

#[test]
fn a_bundle_runs_without_being_installed_and_always_holds_for_its_signer() {
    let workshop = Workshop::new();
    workshop.write("greeter/skills/release/SKILL.md", SKILL);
    workshop.pack("ada");
    let tui = Pty::start(workshop.command(&["-e", "greeter.pibundle"]), 160, 50);
    let screen = tui.wait_for("Trust this signer for this plugin");
    assert_has!(screen, workshop.fingerprint("ada"), "an unknown signer", "offer tools", "skill release");
    answer(&tui, "\x1b[B\x1b[B\r");
    tui.wait_until_gone("Trust this signer");
    tui.submit("/plugins");
    tui.wait_for("greeter 1.0.0");

    workshop.release("10.0.0", json!({"tools": true}));
    assert_eq!(
        (workshop.running(&["-e", "greeter.pibundle"]).unwrap().as_str(), workshop.running(&[])),
        ("10.0.0", None)
    );
    workshop.release("2.0.0", wider());
    assert_has!(workshop.run(&["-e", "greeter.pibundle", "-p", "hi"]).failure(), "example.com", "--grant greeter");
    assert_eq!(workshop.running(&["-e", "greeter.pibundle", "--grant", "greeter"]).unwrap(), "2.0.0");
    assert_has!(workshop.run(&["-e", "greeter/plugin.wasm", "-p", "hi"]).failure(), "--grant greeter");
}

#[test]
fn signed_only_bars_everything_else_and_no_project_can_undo_it() {
    let workshop = Workshop::installed();
    workshop.key("eve");
    workshop.plugin("pack greeter --key eve -o eve.pibundle").ok();
    let failure =
        |flags: &[&str]| workshop.run(&[flags, &["--approve", "--grant", "greeter", "-p", "hi"]].concat()).failure();
    let unsigned = ["-e", "greeter/plugin.wasm"];
    workshop.write(".pi/settings.json", json!({"pihost": {"signedOnly": true}}).to_string());
    assert_has!(failure(&unsigned), "is not signed", "pihost.signedOnly");

    workshop.settings(json!({"pihost": {"signedOnly": true}}));
    workshop.write(".pi/settings.json", json!({"pihost": {"signedOnly": false}}).to_string());
    assert_has!(failure(&unsigned), "is not signed", "pihost.signedOnly");
    assert_has!(
        workshop.run(&["-e", "greeter/plugin.wasm", "--grant", "greeter", "-ne", "word"]).failure(),
        "signedOnly"
    );
    assert_has!(failure(&["-e", "eve.pibundle"]), "pihost.signedOnly", "unknown signer");
    let mut terminal = workshop.plugin_on_terminal("install eve.pibundle");
    assert_eq!(terminal.exit_code(), Some(1));
    assert_lacks!(terminal.wait_for("pihost.signedOnly"), "[y/N]");
    assert_eq!(workshop.running(&["--approve", "-e", "permissions"]).unwrap(), "1.0.0");

    workshop.server.script([call("propose_plugin", json!({"path": "greeter/plugin.wasm"})), say("Finished")]);
    let tui = ready(workshop.command(&["--approve", "-ne", "-e", "pi-pi"]));
    tui.submit("go");
    tui.wait_for("Finished");
    assert_has!(workshop.server.results()[0], "pihost.signedOnly");

    let enabling = json!({"pihost": {"signedOnly": false, "plugins": {"greeter/plugin.wasm": true}}});
    workshop.write(".pi/settings.json", enabling.to_string());
    assert_has!(failure(&[]), "pihost.signedOnly");
}
