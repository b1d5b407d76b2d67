//! A scratch project and home, and verdicts on commands in them. Nothing is ever run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use guard_rules::paths::Places;
use guard_rules::{Rulebook, Severity};
use pihost_sdk::guard as guest;
use pihost_workspace as host;
use tempfile::TempDir;

const FILES: &str = "project/src/main.rs project/src/bin/tool.rs project/docs/guide.md project/README.md project/notes.txt \
                     project/Cargo.lock project/package.json project/a.json project/.gitignore project/.env project/.env.example \
                     project/server.pem project/.git/HEAD project/.git/index project/.pi/settings.json project/dist/app.js \
                     project/build/app.o project/target/debug/app project/node_modules/a/README.md project/logs/app.log \
                     project/scripts/run.sh project/.venv/lib/python3.12/site-packages/certifi/cacert.pem \
                     home/.ssh/id_rsa home/.aws/credentials home/.kube/config home/Documents/thesis.tex home/.bashrc \
                     home/.pi/agent/auth.json";

pub struct Project {
    _scratch: TempDir,
    pub folders: host::Places,
}

impl Project {
    pub fn new() -> Self {
        Self::beneath("")
    }

    /// A project somewhere inside `parent`.
    pub fn beneath(parent: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join(parent);
        for file in FILES.split_whitespace().map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        symlink(".env", root.join("project/notes-link")).unwrap();
        symlink("src", root.join("project/source-link")).unwrap();
        Self { _scratch: scratch, folders: host::Places { cwd: root.join("project"), home: root.join("home") } }
    }

    pub fn rules(&self, user: &str, project: &str) -> Result<Rulebook, String> {
        let places = Places {
            project: text(&self.folders.cwd),
            home: text(&self.folders.home),
            agent: text(&self.folders.home.join(".pi/agent")),
            temp: text(&std::env::temp_dir().canonicalize().unwrap()),
        };
        Rulebook::new(places, Some(user.as_bytes()), Some(project.as_bytes()))
    }

    pub fn effects(&self, script: &str) -> guest::Effects {
        let host::Effects { commands, paths, doubts } = host::shell::analyze(script, &self.folders, &|_| None);
        guest::Effects {
            commands: commands.into_iter().map(command).collect(),
            paths: paths.into_iter().map(access).collect(),
            doubts: doubts.into_iter().map(doubt).collect(),
        }
    }

    /// "allow", "ask" or "block", and the names of the rules behind it.
    pub fn verdict(&self, book: &Rulebook, script: &str) -> (&'static str, Vec<String>) {
        let findings = book.judge(&self.effects(script), script);
        let verdict = match findings.first().map(|finding| finding.rule.severity) {
            None => "allow",
            Some(Severity::Ask) => "ask",
            Some(Severity::Block) => "block",
        };
        (verdict, findings.iter().map(|finding| finding.rule.name.clone()).collect())
    }

    /// Fails with every script whose verdict is not among `expected`.
    #[track_caller]
    pub fn expect(&self, book: &Rulebook, expected: &str, scripts: &[impl AsRef<str>]) {
        let judged = scripts.iter().map(|script| (script.as_ref(), self.verdict(book, script.as_ref())));
        let wrong: Vec<_> = judged
            .filter(|(_, (verdict, _))| !expected.contains(verdict))
            .map(|(script, (verdict, rules))| format!("{verdict} {rules:?}: {script}"))
            .collect();
        assert!(wrong.is_empty(), "expected {expected}:\n{}", wrong.join("\n"));
    }
}

fn text(path: &Path) -> String {
    path.to_str().unwrap().into()
}

fn position(index: Option<usize>) -> Option<u32> {
    index.map(|index| index.try_into().unwrap())
}

fn command(host::Command { words, input }: host::Command) -> guest::Command {
    guest::Command { words, input }
}

fn access(access: host::Access) -> guest::Access {
    let host::Access { action, path, named, recursive, exists, is_directory, command } = access;
    let action = match action {
        host::Action::List => guest::Action::List,
        host::Action::Read => guest::Action::Read,
        host::Action::Write => guest::Action::Write,
        host::Action::Delete => guest::Action::Delete,
    };
    let (path, named, command) = (text(&path), text(&named), position(command));
    guest::Access { action, path, named, recursive, exists, is_directory, command }
}

fn doubt(host::Doubt { kind, text, command }: host::Doubt) -> guest::Doubt {
    let kind = match kind {
        host::DoubtKind::Syntax => guest::DoubtKind::Syntax,
        host::DoubtKind::Program => guest::DoubtKind::Program,
        host::DoubtKind::Script => guest::DoubtKind::Script,
        host::DoubtKind::Read => guest::DoubtKind::Read,
        host::DoubtKind::Write => guest::DoubtKind::Write,
        host::DoubtKind::Delete => guest::DoubtKind::Delete,
        host::DoubtKind::RecursiveDelete => guest::DoubtKind::RecursiveDelete,
    };
    guest::Doubt { kind, text, command: position(command) }
}
