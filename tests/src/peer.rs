//! Drives the independent coms peers and hub in `tests/peer`. `coms_peer.py` says what a peer can be asked.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{Project, repository, wait_until};

/// In what a [`TestPeer`] is told or tells, this stands for a lone surrogate, which no Rust string can hold.
pub const HALF: &str = "<half>";
const ESCAPED_HALF: &str = "\\udbff";

fn python(project: &Project, script: &str) -> Command {
    let mut command = project.program("python3");
    command.arg("-B").arg(repository().join("tests/peer").join(script));
    command
}

pub struct TestPeer {
    /// Its registry entry, or its card and the `pool` that it was first shown.
    pub me: Value,
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl TestPeer {
    /// `options` are named as the flags are, such as `name` and `project`.
    #[track_caller]
    pub fn sockets(project: &Project, options: Value) -> Self {
        Self::start(project, "sockets", &options).unwrap()
    }

    /// It also takes `server_url`, `auth_token`, and `dialect: "team"`.
    #[track_caller]
    pub fn client(project: &Project, options: Value) -> Self {
        Self::start(project, "client", &options).unwrap()
    }

    /// Makes raw requests: to sockets, and to a hub if `options` has its `url` and `token`.
    #[track_caller]
    pub fn probe(project: &Project, options: Value) -> Self {
        Self::start(project, "probe", &options).unwrap()
    }

    pub fn start(project: &Project, kind: &str, options: &Value) -> Result<Self, String> {
        let mut command = python(project, "coms_peer.py");
        command
            .args([kind, &options.to_string().replace(HALF, ESCAPED_HALF)])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut peer = Self { me: Value::Null, answers: BufReader::new(child.stdout.take().unwrap()), child };
        peer.me = peer.outcome()?;
        Ok(peer)
    }

    pub fn attempt(&mut self, name: &str, arguments: Value) -> Result<Value, String> {
        let line = format!("{}\n", json!([name, arguments])).replace(HALF, ESCAPED_HALF);
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        self.outcome()
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        match self.attempt(name, arguments) {
            Ok(result) => result,
            Err(error) => panic!("the test peer's {name} failed: {error}"),
        }
    }

    /// Gives the `msg_id`.
    #[track_caller]
    pub fn send(&mut self, target: &str, prompt: &str) -> Value {
        self.call("send", json!({"target": target, "prompt": prompt}))["msg_id"].take()
    }

    /// Waits for `{status, response, error}`.
    #[track_caller]
    pub fn reply(&mut self, msg_id: &Value) -> Value {
        self.call("await", json!({"msg_id": msg_id}))
    }

    /// Waits for the next prompt, answers it as a model that wrote `text`, and gives it as it came.
    #[track_caller]
    pub fn answer_next(&mut self, text: &str) -> Value {
        let prompt = self.call("inbound", json!({}));
        self.call("answer", json!({"msg_id": prompt["msg_id"], "text": text}));
        prompt
    }

    /// Waits until it lists a peer of that name, and gives that entry or card.
    #[track_caller]
    pub fn meet(&mut self, name: &str) -> Value {
        let mut found = None;
        wait_until(&format!("the test peer sees {name}"), || {
            let listed = self.call("list", json!({"include_explicit": true}));
            found = listed.as_array().unwrap().iter().find(|peer| peer["name"] == name).cloned();
            found.is_some()
        });
        found.unwrap()
    }

    /// Leaves in good order. Dropping it is a crash.
    pub fn leave(mut self) {
        self.child.stdin.take();
        assert!(self.child.wait().unwrap().success());
    }

    fn outcome(&mut self) -> Result<Value, String> {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let mut outcome: Value = line.replace(ESCAPED_HALF, HALF).parse().expect("the test peer has ended");
        outcome["error"].as_str().map(String::from).map_or_else(|| Ok(outcome["result"].take()), Err)
    }
}

impl Drop for TestPeer {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A running hub of anyone's making, found by its files.
pub struct TestHub {
    /// What `server.json` holds.
    pub record: Value,
    pub folder: PathBuf,
    /// Empty if the hub did not make it.
    pub token: String,
    child: Child,
}

impl TestHub {
    /// The command for the independent hub. `dialect` is "original" or "team".
    pub fn independent(project: &Project, dialect: &str) -> Command {
        let mut command = python(project, "coms_hub.py");
        command.arg(dialect).stdout(Stdio::null());
        command
    }

    #[track_caller]
    pub fn start(project: &Project, command: &mut Command) -> Self {
        let pool = command.get_envs().find(|(name, _)| *name == "PI_COMS_NET_PROJECT").and_then(|(_, pool)| pool);
        let folder = project.path("~/.pi/coms-net/projects").join(pool.unwrap_or("default".as_ref()));
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap_or_default().parse().unwrap_or(Value::Null);
        let mut hub =
            Self { record: Value::Null, folder: folder.clone(), token: String::new(), child: command.spawn().unwrap() };
        let is_given = command.get_envs().any(|(name, _)| name == "PI_COMS_NET_AUTH_TOKEN");
        wait_until("the hub has written its files", || {
            assert_eq!(hub.child.try_wait().unwrap(), None, "the hub has ended");
            hub.record = read("server.json");
            hub.token = read("server.secret.json")["token"].as_str().unwrap_or_default().into();
            hub.record["pid"] == hub.child.id() && (is_given || !hub.token.is_empty())
        });
        hub
    }

    /// Signals it, and gives its exit code.
    pub fn stop(&mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        wait_until("the hub exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for TestHub {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
