//! Signed bundles: making, sharing, installing and loading them.

mod consent;
mod format;
mod loading;
mod lock;
mod remote;

use std::ops::Deref;

use pihost_e2e::*;

use crate::guests::probe_under;

const SKILL: &str = "---\nname: release\ndescription: Use when cutting a release.\n---\nTag it, then push.";

/// A project whose `greeter/` holds a plugin that is ready to pack, and whose `ada` is an SSH key.
struct Workshop(Project);

impl Deref for Workshop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Workshop {
    fn new() -> Self {
        let workshop = Self(Project::new());
        workshop.key("ada");
        workshop.write_plugin("1.0.0", json!({"tools": true}));
        workshop
    }

    /// With `greeter.pibundle` packed, and its signer trusted.
    fn packed() -> Self {
        let workshop = Self::new();
        workshop.pack("ada");
        workshop.plugin("trust greeter ada.pub").ok();
        workshop
    }

    fn installed() -> Self {
        let workshop = Self::packed();
        workshop.plugin("install greeter.pibundle --yes").ok();
        workshop
    }

    fn key(&self, name: &str) {
        self.sh(&format!("ssh-keygen -q -t ed25519 -N '' -f {name}"));
    }

    fn fingerprint(&self, key: &str) -> String {
        self.sh(&format!("ssh-keygen -lf {key}.pub")).split(' ').nth(1).unwrap().into()
    }

    /// The probe, as a plugin named greeter whose command and tool are both named probe.
    fn write_plugin(&self, version: &str, capabilities: Value) {
        let steps = json!([["commands.add", "probe"], ["tools.add", "probe"]]).to_string();
        let flags = json!([{"name": "setup", "type": "string", "default": steps}]);
        let manifest = json!({"name": "greeter", "version": version, "capabilities": capabilities, "flags": flags});
        self.write("greeter/plugin.wasm", probe_under(manifest));
    }

    #[track_caller]
    fn pack(&self, key: &str) {
        self.plugin(&format!("pack greeter --key {key} -o greeter.pibundle")).ok();
    }

    /// Packs another version in the place of the last.
    #[track_caller]
    fn release(&self, version: &str, capabilities: Value) {
        self.write_plugin(version, capabilities);
        self.pack("ada");
    }
}

trait Manage {
    /// Runs `pihost plugin` with these words.
    fn plugin(&self, words: &str) -> Run;
    /// The same, on a terminal.
    fn plugin_on_terminal(&self, words: &str) -> Pty;
    /// The version of greeter that loads with these flags, if one does.
    fn running(&self, flags: &[&str]) -> Option<String>;
    /// Every file in the home and the temporary folder, with its digest.
    fn traces(&self) -> String;
}

fn plugin_arguments(words: &str) -> Vec<&str> {
    ["plugin"].into_iter().chain(words.split(' ')).collect()
}

impl Manage for Project {
    #[track_caller]
    fn plugin(&self, words: &str) -> Run {
        self.run(&plugin_arguments(words))
    }

    fn plugin_on_terminal(&self, words: &str) -> Pty {
        Pty::start(self.command(&plugin_arguments(words)), 200, 50)
    }

    #[track_caller]
    fn running(&self, flags: &[&str]) -> Option<String> {
        let report = self.run(&[flags, &["--no-session", "-p", "/plugins"]].concat()).ok().stdout;
        let line = report.lines().find(|line| line.starts_with("greeter ") && line.ends_with("running"))?;
        line.split(' ').nth(1).map(Into::into)
    }

    fn traces(&self) -> String {
        self.sh("cd ..; find home tmp | sort; find home tmp -type f | sort | xargs sha256sum")
    }
}

/// Waits for a question, and types the answer.
#[track_caller]
fn reply(terminal: &Pty, question: &str, answer: &str) -> String {
    let screen = terminal.wait_for(&format!("{question} [y/N]"));
    terminal.send_at_once(&format!("{answer}\n"));
    screen
}

/// A server that ends with its test.
struct Daemon(std::process::Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
