//! A scratch project and home, in which pihost sees nothing of the real user's.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{Server, call, say};
use crate::{Pty, binary, lasting, wait_until};

pub struct Project {
    /// Holds `project/`, `home/` and `tmp/`.
    pub root: PathBuf,
    pub dir: PathBuf,
    pub home: PathBuf,
    pub agent_dir: PathBuf,
    /// Serves `mock/mock-model`, the only model that has a key.
    pub server: Server,
    _scratch: TempDir,
}

#[derive(Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Project {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [dir, home, agent_dir, temp] = ["project", "home", "home/.pi/agent", "tmp"].map(|name| root.join(name));
        [&dir, &temp].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let project = Self { root, dir, home, agent_dir, server: Server::start(), _scratch: scratch };
        project.serve_model("openai-completions", json!({"input": ["text", "image"]}));
        project
    }

    /// Has the mock model use this API, and these fields of models.json.
    pub fn serve_model(&self, api: &str, mut model: Value) {
        model["id"] = model.get("id").cloned().unwrap_or("mock-model".into());
        let provider = json!({"baseUrl": format!("{}/v1", self.server.origin), "api": api, "apiKey": "mock-key", "models": [model]});
        self.write("~/.pi/agent/models.json", json!({"providers": {"mock": provider}}).to_string());
    }

    /// From the project's folder, or from the scratch home if it starts with `~/`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        name.as_ref().strip_prefix("~").map_or_else(|_| self.dir.join(&name), |rest| self.home.join(rest))
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn settings(&self, settings: Value) {
        self.write("~/.pi/agent/settings.json", settings.to_string());
    }

    /// Any program, in the project's folder and environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.dir).env_clear().stdin(Stdio::null());
        // Stand-ins for other programs go in `bin/`.
        command
            .env("PATH", format!("{}/bin:{}", self.root.display(), std::env::var("PATH").unwrap()))
            .env("HOME", &self.home)
            .env("TMPDIR", self.root.join("tmp"));
        // Every test shares one cache of compiled plugins.
        command.env("XDG_CACHE_HOME", lasting("cache")).envs([("LANG", "C.UTF-8"), ("TERM", "xterm-256color")]);
        command.envs([("GIT_AUTHOR_NAME", "Test"), ("GIT_COMMITTER_NAME", "Test"), ("EMAIL", "test@example.com")]);
        command
    }

    /// Runs a shell script to set something up, and gives its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Run::of(self.program("sh").args(["-ec", script])).ok().stdout
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Starts pihost on a terminal of 80 by 24.
    pub fn tui(&self, arguments: &[&str]) -> Pty {
        Pty::start(self.command(arguments), 80, 24)
    }

    /// Has the model make one call, with these flags, and gives the result that it gets.
    #[track_caller]
    pub fn tool_with(&self, flags: &[&str], tool: &str, arguments: Value) -> String {
        self.server.script([call(tool, arguments), say("done")]);
        self.run(&[flags, &["-p", "go"]].concat()).ok();
        self.server.results().pop().unwrap()
    }

    /// As `tool_with`, with every built-in tool and no plugin.
    #[track_caller]
    pub fn tool(&self, tool: &str, arguments: Value) -> String {
        self.tool_with(&["--no-plugins", "--tools", "+grep,+find,+ls"], tool, arguments)
    }

    /// Oldest first.
    pub fn session_files(&self) -> Vec<PathBuf> {
        let listed = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = listed(self.agent_dir.join("sessions")).flat_map(listed).collect();
        files.retain(|file| !file.ends_with("children"));
        files.sort_by_key(|file| file.file_name().unwrap().to_owned());
        files
    }

    /// The lines of the newest session, header included.
    #[track_caller]
    pub fn entries(&self) -> Vec<Value> {
        json_lines(&self.read(self.session_files().pop().expect("no session was saved")))
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

impl Run {
    /// Output goes to files, so that a job left in the background cannot hold the test up.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        struct Running(Child);

        impl Drop for Running {
            fn drop(&mut self) {
                let _ = self.0.kill();
            }
        }

        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mut child =
            Running(command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap()).spawn().unwrap());
        wait_until(&format!("{command:?} exits"), || child.0.try_wait().unwrap().is_some());
        let text = |mut file: File| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8(bytes).unwrap()
        };
        Self { code: child.0.wait().unwrap().code(), stdout: text(stdout), stderr: text(stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that it failed without panicking, and gives its message.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(matches!(self.code, Some(1 | 2)), "{self:?}");
        self.stderr
    }

    /// Standard output in JSON mode.
    pub fn events(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }
}
