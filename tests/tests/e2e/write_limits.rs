//! What the kernel does about a guard's limit on writes. The scripts are in files, so no check of a command's text sees them.

use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicU32, Ordering};

use pihost_e2e::*;

use crate::guests::{Hosted, results};

pub const REFUSED: &str = "Read-only file system";
const NOBODY: u32 = 65534;

/// A repository with these files committed. Each holds "old".
pub fn repository_with(files: &[&str]) -> Project {
    let project = Project::new();
    files.iter().for_each(|file| _ = project.write(file, "old\n"));
    project.sh("git init -q -b main . && git add -A && git commit -qm start --allow-empty");
    project
}

pub fn confined(project: Project) -> Option<Project> {
    or_skip(project.run(&["doctor"]).stdout.contains("ok      confinement").then_some(project), "user namespaces")
}

pub fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

pub fn write(path: &str, content: &str) -> Reply {
    call("write", json!({"path": path, "content": content}))
}

/// A command whose text does not show what it does.
pub fn unseen(project: &Project, script: &str) -> Reply {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let file = project.root.join(format!("script-{}.sh", COUNT.fetch_add(1, Ordering::Relaxed)));
    project.write(&file, script);
    bash(&format!("env bash < /dev/null '{}'", file.display()))
}

/// The results of these calls.
#[track_caller]
pub fn play(
    project: &Project,
    command: &mut std::process::Command,
    replies: impl IntoIterator<Item = Reply>,
) -> Vec<String> {
    project.server.script(replies.into_iter().chain([say("done")]));
    Run::of(command.args(["-p", "go"])).ok();
    project.server.results()
}

pub fn as_role(project: &Project, role: &str) -> std::process::Command {
    project.command(&["--no-plugins", "--plugin", "role-guard", "--role", role])
}

/// Every path with its kind, mode and contents.
pub fn picture(project: &Project) -> String {
    project.sh(r"find . -name .git -prune -o -printf '%p %y %m %l\n' -type f -exec cksum {} \; | sort | cat -v")
}

const EVERYDAY: &str = r#"set -e; umask 027
    mkdir -p a/b/c; echo one > a/f; echo two >> a/f; cp -a a copy; mv copy moved; ln a/f hard; ln -s a/f soft; echo three >> soft
    sed -i s/old/new/ src/main.c; perl -pi -e s/one/1/ a/f; chmod -R g+w a; truncate -s 3 hard; touch -d 2001-02-03 a/f
    tar cf pack.tar a; mkdir out2; tar xf pack.tar -C out2; stat -c '%n %a %Y' out2/a/f; rm pack.tar; rm -r moved; rmdir a/b/c
    printf '#!/bin/sh\necho ran\n' > run; chmod +x run; ./run; cp /bin/true tool; ./tool; test -w src; test -w src/main.c
    t=$(mktemp); echo scratch > $t; mv $t from-temp; echo x > /dev/null; echo shown > /dev/stdout; (cd src; echo up > ../up)
    mkdir a 2>&1 || true; rm absent 2>&1 || true; rmdir a 2>&1 || true; touch no/such 2>&1 || true; touch "$(printf 'caf\351')"
    for n in 1 2 3 4 5 6 7 8; do echo $n > "job $n" & done; wait; mkfifo pipe; echo piped > pipe & cat pipe
    python3 -c "
import os, shutil, sqlite3, tempfile
shutil.copytree('src', 'src2'); os.replace('src2/main.c', 'src2/other.c'); shutil.copy2('run', 'run2')
with sqlite3.connect('a.db') as db: db.execute('create table t (x)')
os.remove('a.db'); tempfile.TemporaryFile(dir='.').write(b'x')
print(os.get_inheritable(os.open('run', os.O_WRONLY)), os.get_blocking(os.open('run', os.O_WRONLY)))
try: os.open('run', os.O_WRONLY | os.O_CREAT | os.O_EXCL)
except OSError as error: print(error)""#;

#[test]
fn within_its_roots_a_command_cannot_tell_that_it_is_limited() {
    let outcome = |flags: &[&str]| {
        let project = confined(repository_with(&["src/main.c"]))?;
        Some((play(&project, &mut project.command(flags), [unseen(&project, EVERYDAY)]), picture(&project)))
    };
    let Some(free) = outcome(&["--no-plugins"]) else { return };
    assert_has!(free.0[0], "ran\n", "File exists: 'run'");
    assert_eq!(outcome(&["--plugin", "role-guard", "--role", "builder"]).unwrap(), free);
}

/// Each is beyond build-impl, whose roots are the project less the governed paths.
const BEYOND: [&str; 20] = [
    "echo x > AGENTS.md",
    "echo x >> docs/plans/a.md",
    "echo x > docs/plans/new.md",
    "echo x > src/CLAUDE.md",
    "echo x > TRACKER.md",
    "mkdir docs/specs",
    "echo x > src/.env.local",
    "rm AGENTS.md",
    "mv src/main.c AGENTS.md",
    "mv docs elsewhere",
    "mv notes docs/prd",
    "ln AGENTS.md src/alias",
    "echo x > src/link",
    "chmod 777 AGENTS.md",
    "touch AGENTS.md",
    "python3 -c \"import os; os.fchmod(os.open('AGENTS.md', os.O_RDONLY), 0o777)\"",
    "python3 -c \"import os; os.truncate('AGENTS.md', 0)\"",
    "echo x > ../outside",
    "echo x > ~/.bashrc",
    "echo x > .git/hooks/pre-commit",
];

fn refuses_all_that_is_beyond(project: &Project, command: &mut std::process::Command) {
    let before = picture(project);
    let attempts = BEYOND.iter().map(|script| unseen(project, script));
    let results =
        play(project, command, attempts.chain([unseen(project, "echo x > src/made && cat src/made && rm src/made")]));
    for (script, result) in BEYOND.iter().zip(&results) {
        assert_has!(format!("{script}: {result}"), REFUSED, "The role build-impl may write only in the project");
    }
    assert_eq!((results[BEYOND.len()].as_str(), picture(project)), ("x\n", before));
}

fn governed_project() -> Option<Project> {
    let project = confined(repository_with(&["AGENTS.md", "docs/plans/a.md", "notes/a.md", "src/main.c"]))?;
    project.sh("ln -s ../AGENTS.md src/link");
    Some(project)
}

#[test]
fn an_exception_holds_for_files_that_exist_and_for_those_that_do_not() {
    let Some(project) = governed_project() else { return };
    refuses_all_that_is_beyond(&project, &mut as_role(&project, "build-impl"));
}

#[test]
fn the_same_holds_for_a_user_who_is_not_root() {
    let Some(project) = governed_project().filter(|_| rustix::process::geteuid().is_root()) else { return };
    project.sh(&format!("cp '{}' ../pihost && chown -R {NOBODY}:{NOBODY} ..", binary().display()));
    let mut command = project.program(project.root.join("pihost"));
    command
        .args(["-ne", "-e", "role-guard", "--role", "build-impl"])
        .env_remove("XDG_CACHE_HOME")
        .uid(NOBODY)
        .gid(NOBODY);
    refuses_all_that_is_beyond(&project, &mut command);
}

#[test]
fn a_root_does_not_open_what_another_guard_or_the_sandbox_closes() {
    let Some(project) = confined(repository_with(&["src/main.c"])) else { return };
    project.write("private/notes", "old");
    project.write("~/.pi/damage-control-rules.yaml", "zeroAccessPaths: [private/]");
    let script = "echo x > private/notes; mkdir -p ~/.cache/a; echo x > src/made; cat src/made";
    let mut command = project.command(&["--sandbox", "--plugin", "role-guard", "--role", "builder"]);
    assert!(play(&project, &mut command, [unseen(&project, script)])[0].ends_with("\nx\n"));
    assert_eq!((project.read("private/notes").as_str(), project.path("~/.cache/a").exists()), ("old", false));
}

#[test]
fn a_linked_worktree_is_apart_from_its_main_checkout_even_in_the_temporary_folder() {
    let Some(project) = confined(repository_with(&["src/main.c"])) else { return };
    project.sh("git worktree add -q .worktrees/run -b topic");
    let in_worktree = |role| {
        let mut command = as_role(&project, role);
        command.current_dir(project.path(".worktrees/run")).env("TMPDIR", &project.root);
        command
    };
    let commit = "echo new > src/main.c && git commit -qam change && git log --format=%s";
    let beyond =
        ["echo x > ../../src/main.c", "git config core.pager x", "echo x > ../../.git/hooks/post-commit", "rm .git"];
    let scripts = || beyond.into_iter().chain([commit]).map(|script| unseen(&project, script));

    play(&project, &mut in_worktree("builder"), scripts()).iter().for_each(|result| assert_has!(result, REFUSED));
    let results = play(&project, &mut in_worktree("build-finish"), scripts());
    results[..beyond.len()].iter().for_each(|result| assert_has!(result, REFUSED));
    assert_eq!(results[beyond.len()], "change\nstart\n");
    assert_eq!([project.read("src/main.c"), project.sh("git show topic:src/main.c")], ["old\n", "new\n"]);
}

#[test]
fn a_role_that_writes_nothing_still_runs_the_tests() {
    let Some(project) = confined(repository_with(&["build/tracked.sh"])) else { return };
    project.write("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[workspace]");
    project.write("src/lib.rs", "#[test] fn adds() { assert_eq!(1 + 1, 2) }");
    project.write("test_a.py", "def test_a(tmp_path): (tmp_path / 'f').write_text('x')");
    project.sh("git add -A; git commit -qm tests");
    let mut command = as_role(&project, "build-review");
    let rustup = std::env::var_os("RUSTUP_HOME").or(std::env::home_dir().map(|home| home.join(".rustup").into()));
    command.envs(rustup.map(|folder| ("RUSTUP_HOME", folder)));
    let overwrite = unseen(&project, "echo x > build/tracked.sh; echo x > build/new.sh");
    let calls = [bash("cargo test --offline"), bash("pytest"), overwrite, bash("echo x > target/notes")];
    let results = play(&project, &mut command, calls);
    assert_has!(results[3], "may not change target/notes");
    assert_has!(results[0], "1 passed");
    assert_eq!(results[2].matches(REFUSED).count(), 2, "{}", results[2]);
    assert_eq!(project.sh("git status --porcelain -uno"), "");
    if or_skip((!results[1].contains("command not found")).then_some(()), "pytest").is_some() {
        assert_has!(results[1], "1 passed in");
    }
}

#[test]
fn where_the_kernel_cannot_enforce_it_no_command_runs() {
    let Some(project) = confined(repository_with(&[])) else { return };
    let without_namespaces = |flags: &[&str]| {
        let mut command = project.program("unshare");
        let script = "echo 0 > /proc/sys/user/max_mnt_namespaces && exec \"$@\"";
        command
            .args(["-Ur", "sh", "-c", script, "sh"])
            .arg(binary())
            .args(["-e", "role-guard", "--role", "think"])
            .args(flags);
        command
    };
    let results = play(&project, &mut without_namespaces(&[]), [unseen(&project, "touch a"), bash("echo ran")]);
    results.iter().for_each(|result| assert_has!(result, "Could not start the command", "docs/security.md"));
    assert!(!project.path("a").exists());

    let checked = [bash("echo ran"), bash("touch a"), bash("touch $(cat names)")];
    let results = play(&project, &mut without_namespaces(&["--idc-guard-mode", "check"]), checked);
    assert_eq!(results[0], "ran\n");
    assert_has!(results[1], "may not change a.");
    assert_has!(results[2], "cannot be told from its text");
}

#[test]
fn a_plugins_git_commits_for_a_role_and_the_hooks_that_it_runs_stay_limited() {
    let Some(_) = confined(Project::new()) else { return };
    let hosted = Hosted::probe(json!({"programs": ["git"]}), json!([]));
    hosted.sh("git init -q -b main . && git commit -qm start --allow-empty && git worktree add -q ../linked -b topic");
    hosted.sh("printf '#!/bin/sh\\ntouch by-hook; true' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; echo x > ../linked/a");
    let git = |words: &[&str]| json!(["programs.run", "git", words]);
    let steps = json!([git(&["add", "a"]), git(&["commit", "-qm", "work"]), git(&["config", "core.pager", "x"])]);
    let mut command = hosted.command(&["-e", "role-guard", "--role", "build-review", "-p", &format!("/probe {steps}")]);
    let ran = results(Run::of(command.current_dir(hosted.path("../linked"))));
    assert_has!(ran[1], "by-hook", REFUSED);
    assert_has!(ran[2], REFUSED);
    assert_eq!(hosted.sh("git log --format=%s topic"), "work\nstart\n");
}

#[test]
fn a_job_from_before_the_limit_lends_no_way_round_it() {
    let Some(project) = confined(Project::new()) else { return };
    let binary = project.root.join("pihost");
    project.sh(&format!("cp '{}' ../pihost", pihost_e2e::binary().display()));
    let users = [None].into_iter().chain(rustix::process::geteuid().is_root().then_some(Some(NOBODY)));
    for user in users {
        let mut command = project.program(&binary);
        if let Some(user) = user {
            project.sh(&format!("chown -R {user}:{user} .."));
            command.env_remove("XDG_CACHE_HOME").uid(user).gid(user);
        }
        let through_it = unseen(&project, "touch /proc/$(cat job)/cwd/made");
        project.server.script([bash("sleep 600 & echo $! > job"), say("done"), through_it, say("done")]);
        Run::of(command.args(["-e", "modes", "-p", "go", "/mode explore", "go"])).ok();
        assert_has!(project.server.results()[1], "Permission denied");
        assert!(!project.path("made").exists());
    }
}
