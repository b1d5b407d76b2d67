//! What is shipped: the archive, and the manual that is generated or that quotes the program.

use std::fs;

use pihost_e2e::{Project, Run, assert_has, binary, repository, say};

#[test]
fn the_archive_matches_its_checksum_and_unpacks_into_a_working_prefix() {
    let project = Project::new();
    // The tests' own binary is several times the size of a release, so the script packs a launcher for it.
    let launcher = project.write("pihost", format!("#!/bin/sh\nexec '{}' \"$@\"\n", binary().display()));
    project.sh("chmod +x pihost");
    let archive = Run::of(project.program(repository().join("scripts/dist.sh")).arg(launcher).arg("dist")).ok().stdout;
    project.sh(&format!(
        "cd dist; sha256sum -c ./*.sha256; mkdir ~/.local; tar -xzf {} -C ~/.local --strip-components 1",
        archive.trim()
    ));

    project.server.script([say("Installed.")]);
    assert_eq!(project.sh("~/.local/bin/pihost -p hello"), "Installed.\n");
    assert_has!(
        project.read("~/.local/share/man/man1/pihost.1"),
        ".TH pihost 1",
        "PIHOST PLUGIN INSTALL",
        "\\-\\-sandbox"
    );
    let completions = "bash -c '. ~/.local/share/bash-completion/completions/pihost; complete -p pihost'; find ~/.local/share -type f";
    assert_has!(project.sh(completions), "-F _pihost", "zsh/site-functions/_pihost", "pihost.fish", "LICENSE");
}

#[test]
fn the_command_reference_is_current() {
    let page = fs::read_to_string(repository().join("docs/commands.md")).unwrap();
    let generated = Project::new().run(&["completions", "markdown"]).ok().stdout;
    assert!(page == generated, "run `pihost completions markdown > docs/commands.md`");
}

#[test]
fn troubleshooting_quotes_real_messages() {
    let mut search = std::process::Command::new("grep");
    let sources = Run::of(
        search
            .args(["-rh", "", "--include=*.rs", "--include=*.sh", "host", "plugins", "sdk-guest"])
            .current_dir(repository()),
    );
    // A string may be continued on the next line.
    let sources = sources.ok().stdout.split("\\\n").map(str::trim_start).collect::<String>();
    let page = fs::read_to_string(repository().join("docs/troubleshooting.md")).unwrap();
    let cells = page.lines().filter_map(|line| line.strip_prefix("| `")?.split(" | ").next());
    let quoted: Vec<_> =
        cells.flat_map(|cell| cell.split('`').step_by(2)).flat_map(|message| message.split('…')).collect();
    assert!(quoted.len() > 40);
    assert_eq!(quoted.iter().filter(|part| !sources.contains(part.trim())).collect::<Vec<_>>(), [&""; 0]);
}

#[test]
fn doctor_gives_a_remedy_for_each_missing_program() {
    let project = Project::new();
    let bare = Run::of(project.command(&["doctor"]).env("PATH", project.root.join("tmp")));
    assert_eq!(bare.code, Some(1));
    assert_has!(
        bare.stdout,
        "PROBLEM git",
        "Install git",
        "missing plugins in Rust: install rustup",
        "missing pull requests: install gh"
    );
    assert_has!(project.run(&["doctor"]).stdout, "ok      git: git version", "ok      plugins in Rust");
}

#[test]
fn doctor_does_not_pass_half_a_toolchain() {
    let project = Project::new();
    project.write("bin/node", "#!/bin/sh\necho v26.0.0\n");
    project.write("bin/clang", "#!/bin/sh\necho /usr/lib/wasm32-wasi/libc.a\n");
    let folder = project.sh("chmod +x bin/*; cd bin; pwd");
    let report = || Run::of(project.command(&["doctor"]).env("PATH", folder.trim())).stdout;
    assert_has!(report(), "missing plugins in TypeScript: install npm", "missing plugins in C: install Rust");

    project.sh("cp bin/node bin/npm; cp bin/node bin/cargo");
    assert_has!(report(), "ok      plugins in TypeScript: Node.js v26.0.0", "ok      plugins in C: clang");
}
