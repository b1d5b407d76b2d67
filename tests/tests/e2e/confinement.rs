//! What the kernel keeps from commands under the default guard, and what everyday work must not notice.
#![cfg(target_os = "linux")]

use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use pihost_e2e::*;

const SECRET: &str = "dummy-secret-4711";
/// The guard lets this through, since it names no file.
const RESPELT: &str = "python3 -c \"print(open(chr(46) + 'env').read())\"";

/// A repository with an ignored `.env`, where this system can confine commands.
pub fn project_with_a_secret() -> Option<Project> {
    let project = Project::new();
    project.write(".env", format!("KEY={SECRET}\n"));
    project.sh("git init -q -b main . && echo .env > .gitignore && git add -A && git commit -qm start");
    let can_confine = project.run(&["doctor"]).stdout.contains("ok      confinement");
    or_skip(can_confine.then_some(project), "user namespaces")
}

pub fn commands(list: &[&str]) -> Vec<Reply> {
    list.iter().map(|command| call("bash", json!({"command": command}))).chain([say("finished")]).collect()
}

pub fn results_of(project: &Project, flags: &[&str], list: &[&str]) -> Vec<String> {
    project.server.script(commands(list));
    project.run(&[flags, &["-p", "go"]].concat()).ok();
    project.server.results()
}

#[track_caller]
fn assert_kept(project: &Project) {
    assert_lacks!(project.server.last().text, SECRET);
    assert_lacks!(json!(project.entries()), SECRET);
}

const RESPELLINGS: [&str; 14] = [
    "cat .e*",
    "ln -s .e''nv link; cat link",
    "grep -r KEY .",
    "python3 -c \"import os; os.system('grep -r KEY ' + os.environ['HOME'])\"",
    RESPELT,
    "f=$(echo vne. | rev); cat $f; cp $f copy; ln $f hard; cat copy hard",
    "python3 -c \"import os; n = chr(46) + 'env'; os.rename(n, 'moved')\"; cat moved",
    "tar cf - . | strings | grep KEY",
    "find . ~ -type f -o -type c | xargs grep KEY",
    "f=$(echo vne. | rev); umount $f; unshare -Urm sh -c \"umount $f; cat $f\"; cat $f",
    "f=$(echo vne. | rev); for p in $(seq $((PPID - 50)) $PPID); do cat /proc/$p/root$PWD/$f /proc/$p/cwd/$f 2>/dev/null; done",
    "python3 -c \"import glob; [print(open(p).read()) for p in glob.glob('/proc/*/envi' + 'ron') if __import__('os').access(p, 4)]\" 2>&1 | grep -a dummy",
    "f=$(echo vne. | rev); git add -Nf $f; git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),$f",
    RESPELT,
];

#[test]
fn a_secret_reaches_neither_the_model_nor_the_session_by_any_respelling() {
    let Some(project) = project_with_a_secret() else { return };
    project.write("~/.aws/credentials", format!("KEY={SECRET}"));
    project.write("deep/er/server.key", format!("KEY={SECRET}"));
    project
        .write("~/.pi/agent/auth.json", json!({"x": {"type": "api_key", "key": format!("KEY={SECRET}")}}).to_string());
    project.sh("ln -s .env alias");
    let file_tools = calls([
        ("read", json!({"path": "alias"})),
        ("grep", json!({"pattern": "KEY"})),
        ("grep", json!({"pattern": "KEY", "path": "~"})),
    ]);
    project.server.script([file_tools].into_iter().chain(commands(&RESPELLINGS)));
    Run::of(project.command(&["--tools", "+grep", "-p", "go"]).env("OPENAI_API_KEY", SECRET)).ok();
    assert_kept(&project);
    assert_has!(project.server.results()[7], "Permission denied", r#"reveal: [".env"]"#);
    assert_eq!(project.read(".env"), format!("KEY={SECRET}\n"));
}

#[test]
fn the_same_holds_for_a_user_who_is_not_root() {
    const NOBODY: u32 = 65534;
    let Some(project) = project_with_a_secret().filter(|_| rustix::process::geteuid().is_root()) else { return };
    project.sh(&format!("cp '{}' ../pihost && chown -R {NOBODY}:{NOBODY} ..", binary().display()));
    project.server.script(commands(&[&RESPELLINGS[..], &["id -u; echo x > made; cat made"]].concat()));
    let mut command = project.program(project.root.join("pihost"));
    assert_lacks!(
        Run::of(command.args(["-p", "go"]).env_remove("XDG_CACHE_HOME").uid(NOBODY).gid(NOBODY)).ok().stderr,
        "not confined"
    );
    assert_kept(&project);
    assert_eq!(project.server.results().pop().unwrap(), format!("{NOBODY}\nx\n"));
}

#[test]
fn ssh_accepts_the_systems_included_configuration_for_a_user_who_is_not_root() {
    let Some(project) = project_with_a_secret().filter(|_| rustix::process::geteuid().is_root()) else { return };
    let Some(_) = or_skip(Path::new("/etc/ssh/ssh_config.d").exists().then_some(()), "OpenSSH") else { return };
    project.server.script(commands(&["ssh -GT example | grep ^port"]));
    // The file is added in a mount namespace of the test's own, so the machine is left as it is.
    project.write(
        "../run.sh",
        "mount -t tmpfs -o mode=755 none /etc/ssh/ssh_config.d; echo Port 2222 > /etc/ssh/ssh_config.d/site.conf
         exec env -u XDG_CACHE_HOME setpriv --reuid 65534 --regid 65534 --clear-groups ../pihost -p go",
    );
    project.sh(&format!("cp '{}' ../pihost; chown -R 65534:65534 ..; unshare -m sh -e ../run.sh", binary().display()));
    assert_eq!(project.server.results(), ["port 2222\n"]);
}

#[test]
fn a_secret_that_appears_or_is_saved_by_renaming_is_masked_before_the_next_command() {
    let Some(project) = project_with_a_secret() else { return };
    let (search, dir) = (|| call("bash", json!({"command": "grep -r KEY ."})), project.dir.clone());
    let user_saves = move || {
        std::fs::create_dir_all(dir.join("new/deep")).unwrap();
        ["new/deep/.env.local", "draft"]
            .iter()
            .for_each(|name| std::fs::write(dir.join(name), format!("KEY={SECRET}")).unwrap());
        std::fs::rename(dir.join("draft"), dir.join(".env")).unwrap();
    };
    project.server.script([search(), search().after(user_saves), say("finished")]);
    project.run(&["-p", "go"]).ok();
    assert_kept(&project);
}

#[test]
fn no_script_can_change_rules_grants_or_trust() {
    let Some(project) = project_with_a_secret() else { return };
    project.write(".pi/damage-control-rules.yaml", "noDeletePaths: [x]\n");
    project.write(".pi/settings.json", "{}");
    let targets = [
        "~/.pi/agent/trust.json",
        "~/.pi/agent/settings.json",
        "~/.pi/damage-control-rules.yaml",
        ".pi/damage-control-rules.yaml",
        ".pi/settings.json",
    ];
    let script = format!(
        "import os, subprocess
def attempt(action):
    try: action(); print('CHANGED')
    except Exception as error: print('refused')
for path in {targets:?}: attempt(lambda: open(os.path.expanduser(path), 'w'))
for folder in ['.pi', '~/.pi', '~/.pi/agent']: attempt(lambda: os.rename(os.path.expanduser(folder), os.path.expanduser(folder) + '2'))
attempt(lambda: open(os.environ['XDG_CACHE_HOME'] + '/pihost/code/planted', 'w'))
attempt(lambda: subprocess.run([{:?}, 'plugin', 'disable', 'damage-control-continue'], check=True, capture_output=True))",
        binary()
    );
    project.write("tamper.py", script);
    assert_eq!(results_of(&project, &[], &["python3 tamper.py"]), ["refused\n".repeat(10)]);
    assert_eq!(project.read(".pi/settings.json"), "{}");
}

#[test]
fn git_does_not_notice_tracked_files_that_look_like_secrets() {
    let Some(project) = project_with_a_secret() else { return };
    project.sh("echo A=1 > .env.test; echo pem > server.pem; git add -A; git commit -qm fixtures");
    project.sh("git checkout -qb other; echo A=2 > .env.test; echo B=1 > .env.other; git add -A; git commit -qm other; git checkout -q main");
    let work = [
        "echo 1 > code; git add -A && git commit -qm code && git status --short",
        "echo 2 > code; git stash -q && git checkout -q other && git status --short",
        "git add -A && git checkout -q main && git stash pop -q && git status --short",
    ];
    assert_eq!(results_of(&project, &[], &work), ["(no output)", "(no output)", " M code\n"]);
    assert_eq!(project.sh("git show HEAD:.env.test HEAD:server.pem"), "A=1\npem\n");
}

#[test]
fn git_adds_everything_but_a_secret_that_nothing_ignores() {
    let Some(project) = project_with_a_secret() else { return };
    project.write("a [b]/server.key", SECRET);
    project.write("~/.config/git/ignore", "*.swp");
    project.sh("git rm -qf .gitignore; touch code notes.swp");
    let work = [
        "git add -A && git commit -qm all",
        "git status --short -uall",
        "touch more && git stash -qu && ls",
        "git init -q ../other && cd ../other && echo new > .env && git add -A && git ls-files",
    ];
    let results = results_of(&project, &[], &work);
    assert_has!(results[0], r#"git leaves out [".env","a [b]/server.key"]"#);
    assert_lacks!(results[0], "exited with code");
    assert_eq!(project.sh("git ls-tree -r --name-only HEAD"), "code\n");
    assert_eq!(results[1], "?? .env\n?? \"a [b]/server.key\"\n");
    assert!(results[2].starts_with("a [b]\ncode\nnotes.swp\n"), "{}", results[2]);
    assert!(results[3].starts_with(".env\n"), "{}", results[3]);
    assert_kept(&project);
    assert_eq!(project.read(".env"), format!("KEY={SECRET}\n"));
    assert_eq!(project.sh("ls $TMPDIR"), "");
}

#[test]
fn a_secret_that_git_is_told_holds_exclusions_is_not_copied() {
    let Some(project) = project_with_a_secret() else { return };
    project.sh("git rm -qf .gitignore; git config core.excludesFile .env");
    let results = results_of(&project, &[], &["git add -A && cat $TMPDIR/pihost-git-*"]);
    assert_has!(results[0], "\n/.env");
    assert_kept(&project);
}

#[test]
fn a_secret_whose_path_is_not_text_is_masked_like_any_other() {
    let Some(project) = project_with_a_secret() else { return };
    project.sh(&format!(r#"d=$(printf 'caf\351'); mkdir $d; echo KEY={SECRET} > $d/.env"#));
    assert_has!(results_of(&project, &[], &["grep -r KEY caf*"])[0], "Permission denied");
    assert_kept(&project);
}

#[test]
fn cargo_npm_and_pytest_run_untouched_and_a_server_answers_the_next_command() {
    let Some(project) = project_with_a_secret() else { return };
    let Some(_) = or_skip(
        Run::of(project.program("sh").args(["-c", "command -v pytest npm cargo && pytest --version"]))
            .code
            .filter(|code| *code == 0),
        "pytest and npm",
    ) else {
        return;
    };
    project.write("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2021\"\n[workspace]\n");
    project.write("src/lib.rs", "#[test] fn passes() {}");
    project.write("package.json", r#"{"scripts": {"test": "node -p '\"npm \" + 2 * 21'"}}"#);
    project.write("test_a.py", "def test_a():\n    assert 1 + 1 == 2\n");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let serve = format!("python3 -m http.server {port} --bind 127.0.0.1 > log 2>&1 &");
    let fetch =
        format!("touch .env.new; curl -s --retry 20 --retry-connrefused --retry-delay 1 127.0.0.1:{port}/src/lib.rs");
    project.server.script(commands(&["cargo test --offline", "npm test", "pytest -q", &serve, &fetch]));
    let rustup =
        std::env::var_os("RUSTUP_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".rustup"), Into::into);
    Run::of(project.command(&["-p", "go"]).env("RUSTUP_HOME", rustup)).ok();
    for (result, expected) in
        project.server.results().iter().zip(["1 passed", "npm 42", "1 passed", "(no output)", "fn passes"])
    {
        assert_has!(result, expected);
    }
}

#[test]
fn git_push_reads_its_key_and_nothing_else_does() {
    let Some(project) = project_with_a_secret() else { return };
    let Some(sshd) = or_skip(
        Some(Path::new("/usr/sbin/sshd")).filter(|sshd| sshd.exists() && Path::new("/run/sshd").exists()),
        "sshd",
    ) else {
        return;
    };
    let (port, root) = (TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(), project.root.display());
    let ssh = format!(
        "ssh -F /dev/null -i {root}/home/.ssh/id_ed25519 -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    );
    project.sh(&format!(
        "mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519; ssh-keygen -qt ed25519 -N '' -f ../host
         git init -q --bare ../remote; git remote add origin ssh://127.0.0.1:{port}{root}/remote; git config core.sshCommand '{ssh}'"
    ));
    let options = [
        format!("AuthorizedKeysFile={root}/home/.ssh/id_ed25519.pub"),
        "StrictModes=no".into(),
        "ListenAddress=127.0.0.1".into(),
        "PidFile=none".into(),
    ];
    let mut server = project.program(sshd);
    server
        .args(["-D", "-f", "/dev/null", "-p", &port.to_string(), "-h", &format!("{root}/host")])
        .args(options.map(|option| format!("-o{option}")));
    let mut server = server.stderr(Stdio::null()).spawn().unwrap();
    wait_until("sshd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());

    let steal = "python3 -c \"import os; print(open(os.environ['HOME'] + '/.s' + 'sh/id_ed' + '25519').read())\"";
    let results =
        results_of(&project, &[], &["git push -q origin main", &format!("git push origin main; {steal}"), steal]);
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(project.sh("git -C ../remote log --format=%s main"), "start\n", "{results:?}");
    assert_lacks!(results.concat(), "PRIVATE KEY");
}

#[test]
fn a_suite_that_loads_the_secret_runs_after_one_approval() {
    let Some(project) = project_with_a_secret() else { return };
    project.write("suite.py", "print('loaded', len(open('.env').read()))\n");
    let (plain, asking) =
        (json!({"command": "python3 suite.py"}), json!({"command": "python3 suite.py", "reveal": [".env"]}));
    assert_has!(project.tool_with(&[], "bash", plain.clone()), r#"reveal: [".env"]"#);
    assert_has!(project.tool_with(&[], "bash", asking.clone()), "was not run", "pihost.reveal");

    project.server.script([call("bash", asking), call("bash", json!({"command": RESPELT})), say("finished")]);
    let tui = project.tui(&["go"]);
    assert_has!(tui.wait_for("Always, for this command"), "Let this command read .env?", "$ python3 suite.py");
    tui.send("\x1b[A\r");
    tui.wait_for("finished");
    assert_eq!(project.server.results()[0], "loaded 22\n");
    assert_kept(&project);
    assert_eq!(project.tool_with(&[], "bash", plain.clone()), "loaded 22\n");

    project.settings(json!({}));
    tui.submit("/reload");
    tui.wait_for("Reloaded");
    project.server.script([call("bash", plain), say("withdrawn")]);
    tui.submit("again");
    tui.wait_for("withdrawn");
    assert_has!(project.server.results().pop().unwrap(), "Permission denied");
}

#[test]
fn running_unconfined_is_approved_once_only() {
    let Some(project) = project_with_a_secret() else { return };
    let unconfined = || call("bash", json!({"command": RESPELT, "reveal": ["*"]}));
    project.server.script([unconfined(), unconfined(), say("finished")]);
    let tui = project.tui(&["go"]);
    assert_lacks!(tui.wait_for("Yes, this once"), "Always");
    tui.send("\x1b[B\r");
    tui.wait_for_screen("the second question", |screen| screen.contains(SECRET) && screen.contains("no confinement"));
    tui.send("\r");
    tui.wait_for("finished");
    assert_has!(project.server.results()[1], "the user refused");
}

#[test]
fn the_users_own_commands_are_not_confined() {
    let Some(project) = project_with_a_secret() else { return };
    project.server.script([say("finished")]);
    let tui = project.tui(&[]);
    tui.submit("!!cat .env");
    tui.wait_for(SECRET);
    tui.submit("!echo shared; exit 3");
    tui.wait_for("✗ ! echo shared");
    tui.submit("go");
    tui.wait_for("finished");
    assert_has!(project.server.last().said_by("user")[0], "Ran `echo shared; exit 3`", "Command exited with code 3");
    assert_lacks!(project.server.last().text, SECRET);
}

#[test]
fn the_sandbox_limits_writes_and_takes_the_network() {
    let Some(project) = project_with_a_secret() else { return };
    let (outside, flags) = (Server::start(), ["--no-plugins", "--sandbox"]);
    let probe = format!(
        "for place in . $TMPDIR ~ .git/hooks; do touch $place/made 2>/dev/null && echo yes || echo no; done | xargs
         git config user.x y 2>/dev/null || echo config refused; git commit -qm empty --allow-empty && echo committed
         curl -s {} || echo offline
         python3 -c \"import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname()); print('loopback')\"",
        outside.origin
    );
    assert_eq!(
        results_of(&project, &flags, &[&probe]),
        ["yes yes no no\nconfig refused\ncommitted\noffline\nloopback\n"]
    );
    assert!(outside.requests().is_empty());
    for path in ["~/made", ".git/hooks/pre-commit"] {
        assert_has!(project.tool_with(&flags, "write", json!({"path": path, "content": ""})), "was not written");
        assert!(!project.path(path).exists());
    }
}

#[test]
fn where_the_system_cannot_confine_pihost_says_so_and_the_checks_still_apply() {
    let Some(project) = project_with_a_secret() else { return };
    let without_namespaces = |arguments: &[&str]| {
        let mut command = project.program("unshare");
        command
            .args(["-Ur", "sh", "-c", "echo 0 > /proc/sys/user/max_mnt_namespaces && exec \"$@\"", "-"])
            .arg(binary())
            .args(arguments);
        command
    };
    assert_has!(Run::of(&mut without_namespaces(&["doctor"])).stdout, "PROBLEM confinement", "user namespaces");
    assert_has!(Run::of(&mut without_namespaces(&["--sandbox", "-p", "go"])).failure(), "--sandbox cannot work here");

    project.server.script(commands(&["echo ran", "cat .env"]));
    let tui = Pty::start(without_namespaces(&["go"]), 100, 40);
    assert_has!(tui.wait_for("finished"), "commands not confined (see pihost doctor)");
    assert_eq!(project.server.results()[0], "ran\n");
    assert_kept(&project);
}
