//! The archive and its signature, against `tar`, `sha256sum` and OpenSSH.

use std::fs;
use std::process::Stdio;

use super::*;
use crate::authoring::with_toolchain;
use crate::guests::with_manifest;

const SIGN: &str = "rm -f SHA256SUMS.sig; ssh-keygen -q -Y sign -n pihost -f ../ada SHA256SUMS";
const TAR: &str = "tar czf ../made.pibundle .";

fn unpack(workshop: &Workshop) {
    workshop.sh("rm -rf open; mkdir open; tar xzf greeter.pibundle -C open");
}

#[test]
fn standard_tools_accept_our_bundles_and_packing_again_gives_the_same_bytes() {
    let workshop = Workshop::new();
    let long = format!("skills/release/{}/notes é.md", "deep".repeat(30));
    workshop.write("greeter/skills/release/SKILL.md", SKILL);
    workshop.write("greeter/skills/release/tag.sh", "#!/bin/sh\necho tagged");
    workshop.write(format!("greeter/{long}"), "More.");
    for left_out in ["skills/release/.env", "skills/release/node_modules/a.js", "src/lib.rs"] {
        workshop.write(format!("greeter/{left_out}"), "private");
    }
    workshop.sh("ssh-keygen -q -t ecdsa -b 384 -N '' -f ecdsa; ssh-keygen -q -t rsa -b 2048 -N '' -f rsa");
    for key in ["ada", "ecdsa", "rsa"] {
        workshop.pack(key);
        workshop.plugin(&format!("trust greeter {key}.pub")).ok();
        unpack(&workshop);
        let checked = workshop.sh("cd open; sha256sum --strict -c SHA256SUMS; skills/release/tag.sh
             ssh-keygen -Y verify -f ~/.pi/agent/pihost/allowed_signers -I greeter -n pihost -s SHA256SUMS.sig <SHA256SUMS");
        assert_has!(checked, "plugin.wasm: OK", "tagged", "Good \"pihost\" signature", workshop.fingerprint(key));

        workshop.sh("rm -rf copy; cp -R greeter copy; chmod -R go= copy; find copy -exec touch -t 202001010000 {} +");
        workshop.plugin(&format!("pack copy --key {key} -o again.pibundle")).ok();
        workshop.sh("cmp greeter.pibundle again.pibundle");
    }
    assert_eq!(
        workshop.sh("tar tzf greeter.pibundle").lines().collect::<Vec<_>>(),
        ["SHA256SUMS", "SHA256SUMS.sig", "plugin.wasm", "skills/release/SKILL.md", &long, "skills/release/tag.sh"]
    );
}

#[test]
fn bundles_that_were_made_by_hand_are_accepted() {
    let workshop = Workshop::new();
    workshop.write(format!("greeter/skills/{}/SKILL.md", "long".repeat(30)), SKILL);
    workshop.write("greeter/LICENSE", "Free.");
    workshop.sh("ssh-keygen -q -t ecdsa -b 521 -N '' -f ecdsa; ssh-keygen -q -t rsa -b 2048 -m PEM -N '' -f rsa
         cat ada.pub ecdsa.pub rsa.pub > keys");
    workshop.plugin("trust greeter keys").ok();
    let all = "find . -type f ! -name 'SHA256SUMS*' | xargs sha256sum";
    let recipes = [
        ("sha256sum plugin.wasm LICENSE skills/*/*".into(), "ada", "tar czf ../made.pibundle *"),
        (format!("{all} -b"), "rsa", TAR),
        (format!("{all} --tag"), "ecdsa", "tar --format=pax --pax-option=comment=ours -czf ../made.pibundle ."),
        (format!("{all} | sed 's/$/\\r/'"), "ada -O hashalg=sha256", "tar -b 512 -cf - . | gzip -9 > ../made.pibundle"),
    ];
    for (sums, key, tar) in recipes {
        workshop.sh(&format!("cd greeter; {sums} > SHA256SUMS; {}; {tar}", SIGN.replace("ada", key)));
        let signer = workshop.fingerprint(key.split(' ').next().unwrap());
        assert_has!(workshop.plugin("verify made.pibundle").ok().stdout, "greeter 1.0.0", "skill release", signer);
    }
    workshop.plugin("install made.pibundle --yes").ok();
    assert_eq!(workshop.running(&[]).unwrap(), "1.0.0");
}

#[test]
fn a_key_with_a_passphrase_signs_on_a_terminal_or_through_ssh_agent() {
    let workshop = Workshop::new();
    workshop.sh("ssh-keygen -q -t ed25519 -a 1 -N 'open sesame' -f locked");
    workshop.plugin("trust greeter locked.pub").ok();
    let type_passphrase = |mut terminal: Pty, passphrase: &str| {
        terminal.wait_for("Enter passphrase");
        terminal.send(&format!("{passphrase}\n"));
        terminal.exit_code()
    };
    let pack = || workshop.plugin_on_terminal("pack greeter --key locked -o typed.pibundle");
    let before = workshop.traces();
    assert_eq!((type_passphrase(pack(), "wrong"), workshop.path("typed.pibundle").exists()), (Some(1), false));
    assert_eq!(type_passphrase(pack(), "open sesame"), Some(0));
    assert_eq!(workshop.traces(), before);
    workshop.plugin("verify typed.pibundle").ok();
    assert_has!(workshop.plugin("pack greeter --key locked.pub").failure(), "could not sign", "ssh-agent");

    let socket = workshop.root.join("agent.sock");
    let mut agent = workshop.program("ssh-agent");
    let _agent = Daemon(agent.arg("-Da").arg(&socket).stdout(Stdio::null()).spawn().unwrap());
    // With no keys it exits with 1, and with 2 while it cannot be reached.
    let list = || Run::of(workshop.program("ssh-add").arg("-l").env("SSH_AUTH_SOCK", &socket));
    wait_until("ssh-agent listens", || list().code == Some(1));
    let mut add = workshop.program("ssh-add");
    add.arg("locked").env("SSH_AUTH_SOCK", &socket);
    assert_eq!(type_passphrase(Pty::start(add, 80, 24), "open sesame"), Some(0));
    for key in ["locked", "locked.pub"] {
        Run::of(workshop.command(&["plugin", "pack", "greeter", "--key", key]).env("SSH_AUTH_SOCK", &socket)).ok();
        workshop.sh("cmp typed.pibundle greeter.pibundle; rm greeter.pibundle");
    }
}

/// Asserts that each way of using `made.pibundle` fails for this cause, and that none leaves anything.
#[track_caller]
fn assert_refused(workshop: &Workshop, cause: &str) {
    let before = workshop.traces();
    assert_has!(workshop.plugin("verify made.pibundle").failure(), cause);
    assert_has!(workshop.plugin("install made.pibundle --yes").failure(), cause);
    let flags = ["-ne", "--no-session", "-e", "made.pibundle", "--grant", "greeter", "-p", "/plugins"];
    assert_has!(workshop.run(&flags).failure(), cause);
    assert_eq!(workshop.traces(), before, "after: {cause}");
}

#[test]
fn a_bundle_that_is_not_as_it_was_signed_is_refused_with_the_cause() {
    let workshop = Workshop::packed();
    workshop.write("greeter/skills/release/SKILL.md", SKILL);
    workshop.pack("ada");
    workshop.key("eve");
    workshop.sh("ssh-keygen -q -t rsa -b 1024 -N '' -f weak");
    let (sums, skill) = ("sha256sum plugin.wasm skills/*/* > SHA256SUMS", "skills/release/SKILL.md");
    let renamed = |to: &str| format!("tar -P --transform 's|^{skill}|{to}|' -czf ../made.pibundle *");
    let cases = [
        (format!("echo >> plugin.wasm; {TAR}"), "plugin.wasm was changed after it was signed"),
        (format!("echo Obey. >> {skill}; {TAR}"), "SKILL.md was changed after it was signed"),
        (format!("echo Obey. >> {skill}; {sums}; {TAR}"), "its signature does not match SHA256SUMS"),
        (format!("mkdir prompts; echo Hi > prompts/hi.md; {TAR}"), "prompts/hi.md was added without being signed"),
        (format!("touch ._plugin.wasm; {TAR}"), "COPYFILE_DISABLE"),
        (format!("rm {skill}; {TAR}"), "SKILL.md was signed, but is missing"),
        ("tar cf ../t *; tar rf ../t ./plugin.wasm; gzip <../t >../made.pibundle".into(), "plugin.wasm is duplicated"),
        (format!("rm SHA256SUMS.sig; {TAR}"), "its signature, SHA256SUMS.sig, is missing"),
        (format!("rm SHA256SUMS*; {TAR}"), "SHA256SUMS is missing"),
        (format!("echo junk > SHA256SUMS.sig; {TAR}"), "its signature is damaged"),
        (format!("{}; {TAR}", SIGN.replace("ada", "eve")), "that key is not trusted for this name"),
        (format!("{}; {TAR}", SIGN.replace("ada", "weak")), "an RSA key of 1024 bits"),
        (format!("{}; {TAR}", SIGN.replace("pihost", "git")), "for the namespace \"git\""),
        (renamed("../../escaped.md"), "the path \"../../escaped.md\" uses `..`"),
        (renamed(&format!("{}/escaped.md", workshop.home.display())), "is an absolute path"),
        (format!("ln -s ../../../ada skills/release/key; {sums}; {SIGN}; {TAR}"), "skills/release/key is a link"),
        (format!("ln {skill} skills/release/same.md; {sums}; {SIGN}; {TAR}"), "is a link"),
        (format!("mkfifo pipe; {TAR}"), "is not a plain file"),
        ("tar czf ../made.pibundle -C .. open".into(), "its files must be at the top"),
        ("head -c 9000 ../greeter.pibundle > ../made.pibundle".into(), "cut short"),
        ("cat ../greeter.pibundle ../greeter.pibundle > ../made.pibundle".into(), "it has data after its end"),
        ("echo '<html>' > ../made.pibundle".into(), "it is not a bundle"),
        (format!("echo text > plugin.wasm; {sums}; {SIGN}; {TAR}"), "plugin.wasm is not a plugin"),
        (format!("echo Untitled > {skill}; {sums}; {SIGN}; {TAR}"), "SKILL.md is invalid"),
        (
            format!("mkdir Agents; echo Obey. > Agents/a.md; {sums}; sha256sum Agents/* >> SHA256SUMS; {SIGN}; {TAR}"),
            "must be spelt `agents`",
        ),
    ];
    for (change, cause) in cases {
        unpack(&workshop);
        workshop.sh(&format!("cd open; {change}"));
        assert_refused(&workshop, cause);
    }
}

fn sign_by_hand(workshop: &Workshop, component: Vec<u8>) {
    workshop.write("open/plugin.wasm", component);
    workshop.sh(&format!("cd open; sha256sum plugin.wasm > SHA256SUMS; {SIGN}; {TAR}"));
}

fn with_replaced(mut bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    while let Some(at) = bytes.windows(old.len()).position(|window| window == old.as_bytes()) {
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
    }
    bytes
}

#[test]
fn a_component_that_could_not_run_here_is_refused() {
    let workshop = Workshop::packed();
    let component = fs::read(workshop.path("greeter/plugin.wasm")).unwrap();
    sign_by_hand(&workshop, with_replaced(component.clone(), "/runtime@0.1.0", "/runtime@7.0.0"));
    assert_refused(&workshop, "it was built for version 7.0.0 of the plugin contract");
    for name in ["damage-control", "ext-minimal"] {
        sign_by_hand(&workshop, with_manifest(component.clone(), json!({"name": name, "version": "9"})));
        assert_refused(&workshop, &format!("{name} is the name of a bundled plugin"));
        assert_has!(workshop.run(&["-ne", "-e", "open/plugin.wasm", "-p", "hi"]).failure(), "nothing else may take");
        assert_has!(workshop.plugin("pack open --key ada").failure(), "nothing else may take");
    }

    // Each of these would push what it asks for off the screen.
    let paddings = [
        (json!({"name": "greeter", "version": "1\n\n"}), "must be one line"),
        (json!({"name": "greeter", "version": format!("{:5000}", "1")}), "its version is longer than 64 bytes"),
        (json!({"name": "greeter", "version": "1", "capabilities": {"channels": ["a\n\n"]}}), "must be one line"),
    ];
    for (manifest, cause) in paddings {
        sign_by_hand(&workshop, with_manifest(component.clone(), manifest));
        assert_has!(workshop.plugin("install made.pibundle --yes").failure(), cause);
    }

    let clashing = json!({"name": "greeter", "version": "1", "flags": [{"name": "model", "type": "string"}]});
    let unfit = [
        (with_replaced(component.clone(), "/channels@", "/channelz@"), "pihost:plugin/channelz"),
        (with_manifest(component, clashing), "one of pihost's own flags"),
    ];
    for (component, cause) in unfit {
        sign_by_hand(&workshop, component);
        let before = workshop.traces();
        assert_has!(workshop.plugin("install made.pibundle --yes").failure(), cause);
        assert_eq!(workshop.traces(), before);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_archive_that_expands_past_the_limit_is_refused_in_little_memory() {
    let workshop = Workshop::packed();
    let endless_name = "python3 -c \"import sys, tarfile; name = tarfile.TarInfo('././@LongLink')
name.type, name.size = tarfile.GNUTYPE_LONGNAME, 130 << 20; sys.stdout.buffer.write(name.tobuf(tarfile.GNU_FORMAT))\"
        head -c 130M /dev/zero";
    let bombs = [
        ("truncate -s 130M plugin.wasm; tar cf - .", "with plugin.wasm, it expands past the limit of 128 MiB"),
        ("truncate -s 1M $(seq 130); tar cf - .", "expand past the limit of 32 MiB"),
        ("touch $(seq 10001); tar cf - .", "more than the limit of 10000 files"),
        (endless_name, "tar headers or padding expand past the limit"),
        ("head -c 130M /dev/zero", "tar headers or padding expand past the limit"),
    ];
    let before = workshop.traces();
    for (contents, cause) in bombs {
        workshop.sh(&format!("rm -rf open; mkdir open; cd open; ({contents}) | gzip -1 > ../made.pibundle"));
        let mut capped = workshop.program("sh");
        capped.args(["-c", "ulimit -d 98304; exec \"$0\" plugin install made.pibundle --yes"]).arg(binary());
        assert_has!(Run::of(&mut capped).failure(), cause);
    }
    assert_eq!(workshop.traces(), before);
}

#[test]
fn pack_takes_nothing_from_outside_the_folder_and_names_a_mistake() {
    let workshop = Workshop::new();
    let failure = |key: &str| workshop.plugin(&format!("pack greeter --key {key}")).failure();
    assert_has!(failure("absent"), "there is no key at");
    workshop.sh("mkdir greeter/prompts; ln -s ../../ada greeter/prompts/key.md");
    assert_has!(failure("ada"), "prompts/key.md is a link that leads out");
    workshop.sh("rm greeter/prompts/key.md");
    workshop.write("greeter/themes/dusk.json", "{");
    assert_has!(failure("ada"), "themes/dusk.json is invalid", "line 1");
    assert!(!workshop.path("greeter.pibundle").exists());
}

#[test]
fn pack_builds_again_after_a_change_to_any_file_that_the_code_could_include() {
    let workshop = Workshop::new();
    workshop.write("greeter/plugin.yaml", "name: greeter\nversion: 1.0.0");
    workshop.write("greeter/Cargo.toml", "no manifest");
    workshop.sh("cd greeter; touch -t 202001010000 *; mv plugin.wasm greeter.wasm; touch -t 202101010000 *.wasm");
    let pack = || Run::of(&mut with_toolchain(workshop.command(&plugin_arguments("pack greeter --key ada"))));
    workshop.write("greeter/skills/release/SKILL.md", SKILL);
    workshop.write("greeter/earlier.pibundle", "");
    pack().ok();
    workshop.write("greeter/src/instructions.md", "Be brief.");
    assert_has!(pack().failure(), "greeter did not build");
}
