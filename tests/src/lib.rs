//! A harness for testing the real `pihost` binary: a scripted model [`Server`] on loopback, a scratch [`Project`]
//! with a home of its own, and a [`Pty`] with a terminal emulator behind it.
//!
//! `PIHOST` names the binary to test. Without it, the debug binary is built.

mod agent;
mod cast;
mod daemon;
mod feed;
mod gh;
mod peer;
mod processes;
mod project;
mod pty;
mod rpc;
mod server;
mod tmux;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use agent::Agent;
pub use cast::Gate;
pub use daemon::{Daemon, Relay};
pub use feed::Feed;
pub use gh::{Gh, GhCall};
pub use peer::{HALF, TestHub, TestPeer};
pub use processes::kill;
pub use project::{Project, Run, json_lines};
pub use pty::Pty;
pub use rpc::Rpc;
pub use serde_json::{Value, json};
pub use server::{Reply, Request, Server, call, calls, say};
pub use tmux::Tmux;
pub use vt100::Color;

/// Long enough for a first compile on a busy machine. It bounds a hang; it never measures speed.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn target_folder() -> PathBuf {
    let own = std::env::current_exe().unwrap();
    own.ancestors().skip_while(|folder| !folder.ends_with("build")).nth(2).unwrap().into()
}

/// A folder that lasts from one run of the tests to the next, for what is slow to make.
pub fn lasting(name: &str) -> PathBuf {
    let folder = target_folder().join("e2e").join(name);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os("PIHOST").map(|path| std::path::absolute(path).unwrap()).unwrap_or_else(|| {
            // Asking for the binary alone would unify features differently, and build Wasmtime a second time.
            let everything = ["build", "--quiet", "--workspace", "--bins", "--tests", "--examples"];
            assert!(Command::new(env!("CARGO")).args(everything).current_dir(repository()).status().unwrap().success());
            target_folder().join("debug/pihost")
        })
    });
    &BINARY
}

/// `value`, or else a notice that the test is skipped for want of `what`. CI skips nothing.
pub fn or_skip<T>(value: Option<T>, what: &str) -> Option<T> {
    if value.is_none() {
        assert!(std::env::var_os("CI").is_none(), "CI needs {what}");
        // Straight to the stream, since the test runner hides what a passing test prints.
        std::io::Write::write_all(&mut std::io::stderr(), format!("skipping a test that needs {what}\n").as_bytes())
            .unwrap();
    }
    value
}

/// A path under the third-party samples, which are kept beside the checkout.
pub fn sample(path: &str) -> Option<PathBuf> {
    or_skip(
        Some(repository().join("../shared/samples").join(path)).filter(|path| path.exists()),
        "the samples in ../shared/samples",
    )
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Whether the process exists and is not a zombie.
pub fn is_alive(pid: &str) -> bool {
    let listed = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();
    listed.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

/// Asserts that a text holds each of the parts.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&$part.to_string()), "expected {:?} in:\n{text}", $part.to_string());)+
    }};
}

#[macro_export]
macro_rules! assert_lacks {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(!text.contains(&$part.to_string()), "did not expect {:?} in:\n{text}", $part.to_string());)+
    }};
}
