//! A client for `--mode rpc`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{PATIENCE, wait_until};

pub struct Rpc {
    /// Every line read so far.
    pub log: Vec<Value>,
    /// How much of the log [`Rpc::event`] has passed over.
    searched: usize,
    commands_sent: usize,
    child: Child,
    lines: Receiver<String>,
    stderr: NamedTempFile,
}

impl Rpc {
    pub fn start(mut command: Command) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        command.args(["--mode", "rpc"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.reopen().unwrap());
        let mut child = command.spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { log: Vec::new(), searched: 0, commands_sent: 0, child, lines, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stderr(&self) -> String {
        std::fs::read_to_string(self.stderr.path()).unwrap()
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// Sends a command without waiting for its response. Gives its id.
    pub fn send(&mut self, name: &str, mut fields: Value) -> String {
        self.commands_sent += 1;
        let id = format!("command-{}", self.commands_sent);
        (fields["id"], fields["type"]) = (json!(id), json!(name));
        self.write(format!("{fields}\n"));
        id
    }

    #[track_caller]
    pub fn response(&mut self, id: &str) -> Value {
        let position = self.find(0, id, |line| line["type"] == "response" && line["id"] == id);
        self.log[position].clone()
    }

    /// The data of a command that must succeed.
    #[track_caller]
    pub fn call(&mut self, name: &str, fields: Value) -> Value {
        let id = self.send(name, fields);
        let response = self.response(&id);
        assert!(response["success"] == true && response["command"] == name, "{response}");
        response["data"].clone()
    }

    /// As [`Rpc::call`], for a command with no parameters.
    #[track_caller]
    pub fn get(&mut self, name: &str) -> Value {
        self.call(name, json!({}))
    }

    /// The error of a command that must fail.
    #[track_caller]
    pub fn refusal(&mut self, name: &str, fields: Value) -> String {
        let id = self.send(name, fields);
        let response = self.response(&id);
        assert!(response["success"] == false && response["command"] == name, "{response}");
        response["error"].as_str().unwrap().into()
    }

    /// The next line with this `type`, or this `method` of a UI request, after the one that was last given.
    #[track_caller]
    pub fn event(&mut self, kind: &str) -> Value {
        self.searched = self.find(self.searched, kind, |line| line["type"] == kind || line["method"] == kind) + 1;
        self.log[self.searched - 1].clone()
    }

    #[track_caller]
    pub fn prompt(&mut self, message: &str) {
        self.searched = self.log.len();
        self.call("prompt", json!({"message": message}));
    }

    /// Sends a prompt, and waits until all that follows from it is over.
    #[track_caller]
    pub fn ask(&mut self, message: &str) {
        self.prompt(message);
        self.event("agent_settled");
    }

    /// Those in the log.
    pub fn events(&self, kind: &str) -> Vec<&Value> {
        self.log.iter().filter(|line| line["type"] == kind).collect()
    }

    /// Closes its input, and gives its exit code.
    pub fn close(&mut self) -> Option<i32> {
        self.child.stdin.take();
        self.exit_code()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("the RPC server exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    fn find(&mut self, from: usize, what: &str, is_wanted: impl Fn(&Value) -> bool) -> usize {
        let mut position = from;
        loop {
            if position == self.log.len() {
                let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                    let latest = &self.log[position.saturating_sub(5)..];
                    panic!("no {what} came after {}\n{}", json!(latest), self.stderr());
                };
                self.log.push(line.parse().unwrap_or_else(|error| panic!("{error}: {line}")));
            }
            if is_wanted(&self.log[position]) {
                return position;
            }
            position += 1;
        }
    }
}

impl Drop for Rpc {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
