//! A project's lock file.

use super::*;

const LOCK: &str = ".pi/pihost-lock.json";

/// A second user, with a copy of the project.
fn teammate(workshop: &Workshop) -> Project {
    let teammate = Project::new();
    teammate.sh(&format!("cp -R {}/. .", workshop.dir.display()));
    teammate
}

fn pinned() -> Workshop {
    let workshop = Workshop::packed();
    assert_has!(workshop.plugin("install greeter.pibundle --project --yes").ok().stdout, "1.0.0 for this project.");
    workshop
}

#[test]
fn a_teammate_gets_the_pinned_set_and_the_lock_grants_nothing() {
    let workshop = pinned();
    let digest = format!("sha256:{}", &workshop.sh("sha256sum greeter.pibundle")[..64]);
    let pin = json!({"version": "1.0.0", "source": "./greeter.pibundle", "digest": digest, "signer": workshop.fingerprint("ada")});
    assert_eq!(workshop.read(LOCK).parse::<Value>().unwrap(), json!({"version": 1, "plugins": {"greeter": pin}}));

    let teammate = teammate(&workshop);
    let notices = || teammate.run(&["--approve", "-p", "/plugins"]).ok().stderr;
    assert_has!(notices(), "This project pins plugins that you lack: greeter");
    assert_eq!(teammate.running(&["--approve"]), None);
    assert_has!(teammate.plugin("install --yes").failure(), "unknown signer");
    teammate.plugin("trust greeter ada.pub").ok();
    assert_has!(teammate.plugin("install").failure(), "--yes");
    assert_eq!(teammate.running(&["--approve"]), None);

    teammate.plugin("install --yes").ok();
    assert_eq!((teammate.running(&[]).unwrap(), teammate.read(LOCK)), ("1.0.0".into(), workshop.read(LOCK)));
    assert_lacks!(notices(), "pins");
    teammate.sh("rm greeter.pibundle");
    assert_has!(teammate.plugin("install").ok().stdout, "greeter is installed already.");
    assert_lacks!(Run::of(teammate.command(&["-p", "/plugins"]).current_dir(&teammate.home)).ok().stdout, "greeter");
}

#[test]
fn a_source_that_does_not_match_its_pin_is_refused() {
    let workshop = pinned();
    let (teammate, lock) = (teammate(&workshop), workshop.read(LOCK));
    teammate.plugin("trust greeter ada.pub").ok();
    workshop.key("eve");
    let edits = [
        (workshop.fingerprint("ada"), workshop.fingerprint("eve"), "but the lock file pins SHA256:"),
        ("\"greeter\"".into(), "\"other\"".into(), "holds the plugin greeter, not other"),
        ("sha256:".into(), "sha256:../".into(), "the digest of greeter is not a SHA-256"),
        ("\"version\": 1".into(), "\"version\": 2".into(), "from a newer pihost"),
        ("\"source\"".into(), "<<<<<<< HEAD".into(), "line 6"),
    ];
    let before = teammate.traces();
    for (old, new, cause) in edits {
        teammate.write(LOCK, lock.replace(&old, &new));
        assert_has!(teammate.plugin("install --yes").failure(), cause);
    }
    teammate.write(LOCK, format!("\u{feff}{}", lock.replace('\n', "\r\n")));
    teammate.write("greeter/prompts/hi.md", "Hi");
    teammate.plugin("pack greeter --key ada").ok();
    assert_has!(teammate.plugin("install --yes").failure(), "has the digest", "but the lock file pins");
    assert_eq!(teammate.traces(), before);
}

#[test]
fn a_projects_version_stands_in_for_the_users_and_its_lock_follows_updates() {
    let workshop = Workshop::packed();
    assert_has!(workshop.plugin("install").failure(), LOCK, "there is no such file");
    workshop.sh("cp greeter.pibundle old.pibundle");
    workshop.release("10.0.0", json!({"tools": true}));
    workshop.plugin("install greeter.pibundle --yes").ok();
    assert!(!workshop.path(LOCK).exists());
    assert_has!(workshop.plugin("install old.pibundle --project --yes").failure(), "--allow-older");
    workshop.plugin("install old.pibundle --project --allow-older").ok();
    assert_eq!(workshop.running(&[]).unwrap(), "1.0.0");
    assert_has!(
        Run::of(workshop.command(&["-p", "/plugins"]).current_dir(&workshop.home)).ok().stdout,
        "greeter 10.0.0"
    );

    assert_has!(workshop.plugin("install greeter.pibundle").ok().stdout, "old.pibundle) loads in its place");

    // Whoever edits the lock changes nothing that loads.
    let lock = workshop.read(LOCK);
    workshop.write(LOCK, r#"{"version": 1, "plugins": {}}"#);
    assert_eq!(workshop.running(&[]).unwrap(), "1.0.0");
    assert_has!(workshop.plugin("install").failure(), "no longer pins greeter");
    workshop.plugin("install --yes").ok();
    assert_eq!(workshop.running(&[]).unwrap(), "10.0.0");

    workshop.write(LOCK, lock);
    workshop.plugin("install --allow-older").ok();
    workshop.sh("cp greeter.pibundle old.pibundle");
    workshop.plugin("update").ok();
    assert_has!(workshop.read(LOCK), "10.0.0", &workshop.sh("sha256sum greeter.pibundle")[..64]);
    workshop.plugin("remove greeter").ok();
    assert_lacks!(workshop.read(LOCK), "greeter");
    assert_eq!(workshop.running(&[]).unwrap(), "10.0.0");
}

#[test]
fn what_others_have_changed_in_the_lock_is_kept() {
    let (workshop, installing) = (Workshop::packed(), "install greeter.pibundle --project");
    let lock = || workshop.read(LOCK).parse::<Value>().unwrap();
    let theirs = json!({"version": "1", "source": "./a", "digest": format!("sha256:{:064}", 0), "signer": "SHA256:a"});
    let mut terminal = workshop.plugin_on_terminal(installing);
    terminal.wait_for("and grant it this?");
    workshop.write(LOCK, json!({"version": 1, "plugins": {"other": theirs}}).to_string());
    reply(&terminal, "and grant it this?", "y");
    assert_eq!((terminal.exit_code(), &lock()["plugins"]["other"]), (Some(0), &theirs));

    workshop.plugin("remove other").ok();
    workshop.sh("cp greeter.pibundle moved.pibundle");
    workshop.write(LOCK, workshop.read(LOCK).replace("./greeter", "./moved"));
    workshop.plugin("install").ok();
    workshop.plugin("update").ok();
    assert_eq!(lock()["plugins"]["greeter"]["source"], "./moved.pibundle");
}

#[test]
fn a_lock_that_is_a_link_is_refused_before_anything_is_installed() {
    let workshop = Workshop::packed();
    workshop.sh(&format!("mkdir -p .pi; ln -s ~/elsewhere.json {LOCK}"));
    let before = workshop.traces();
    assert_has!(workshop.plugin("install greeter.pibundle --project --yes").failure(), "is a link");
    assert_eq!(workshop.traces(), before);
}
