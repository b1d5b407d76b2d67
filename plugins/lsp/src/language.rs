//! One language server, and the files that are open in it.

use std::collections::{BTreeMap, BTreeSet};

use pihost_sdk::servers::{Server, Standing};
use pihost_sdk::task::Turns;
use pihost_sdk::time::{self, Duration};
use pihost_sdk::{Error, ErrorKind, Result, Shared, Value, bail, json, runtime};
use serde::Deserialize;

use crate::problems::Problem;
use crate::project::Project;
use crate::text::{items, path_of, uri_of};

const DIAGNOSTICS: &str = "textDocument/publishDiagnostics";
const STATUS: &str = "experimental/serverStatus";
pub const NOTIFICATIONS: [&str; 3] = [DIAGNOSTICS, "$/progress", STATUS];
/// How the error for a timeout starts, the host's and ours alike.
const HUNG: &str = "it did not answer";
/// Each is checked again after every edit, for errors that the edit has caused there.
const MAX_OPEN_FILES: usize = 12;
/// Hangs and crashes, after which a server is left alone.
const MAX_STRIKES: u32 = 3;
const POLL: Duration = Duration::from_millis(25);
/// A server that has been idle for this long has nothing more to say.
const QUIET_MILLISECONDS: u64 = 300;
/// The protocol's codes for "the files changed meanwhile" and "ask again".
const PASSING_ERRORS: [&str; 2] = ["error -32801", "error -32802"];
/// Where the protocol's name for a language is not its extension.
const LANGUAGE_IDS: &str = "rs:rust py:python pyi:python ts:typescript mts:typescript cts:typescript tsx:typescriptreact \
    js:javascript mjs:javascript cjs:javascript jsx:javascriptreact h:c cc:cpp cxx:cpp hpp:cpp cs:csharp rb:ruby kt:kotlin \
    sh:shellscript md:markdown yml:yaml hs:haskell ex:elixir exs:elixir ml:ocaml m:objective-c tf:terraform";

pub struct Language {
    pub server: Server,
    pub extensions: Vec<String>,
    pub timeout: Duration,
    pub state: Shared<State>,
    pub health: Shared<Health>,
    turns: Turns,
}

/// Lasts as long as one connection.
#[derive(Default)]
pub struct State {
    pub capabilities: Value,
    /// The most recently used is last.
    pub open: Vec<Document>,
    /// The errors that it has sent unasked, by file.
    pub pushed: BTreeMap<String, Vec<Problem>>,
    /// Whether what it sends says which version of a file it is about.
    pub names_versions: bool,
    /// Whether it has refused to be asked for a file's errors.
    pub only_pushes: bool,
    /// Whether it says when it is at rest, as one does that runs a compiler after each save.
    pub reports_status: bool,
    /// The work that it has begun and not ended.
    busy: BTreeSet<String>,
    has_loaded: bool,
    last_heard: u64,
    last_version: u64,
}

pub struct Document {
    pub path: String,
    pub text: String,
    /// Whether errors have been pushed for this very text.
    pub is_answered: bool,
    version: u64,
}

#[derive(Default)]
pub struct Health {
    pub strikes: u32,
    /// The last failure.
    pub problem: Option<String>,
    /// Whether the user has heard that it cannot start.
    pub is_told: bool,
}

#[derive(Deserialize)]
struct Settings {
    extensions: Vec<String>,
    timeout: f64,
}

impl Language {
    pub fn new(server: Server) -> Result<Self> {
        let Settings { extensions, timeout } = server.settings.parse()?;
        // pihost gives up on a plugin that holds an edit for five minutes, and a job may wait as long as it runs.
        let timeout = Duration::from_secs_f64(timeout.min(140.0));
        Ok(Self {
            server,
            extensions,
            timeout,
            state: Shared::default(),
            health: Shared::default(),
            turns: Turns::default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.server.name
    }

    pub fn is_running(&self) -> bool {
        self.server.now().is_ok_and(|now| now.standing == Standing::Connected)
    }

    pub fn is_given_up(&self) -> bool {
        self.health.with(|health| health.strikes >= MAX_STRIKES)
    }

    pub fn hear(&self, method: &str, params: &Value) {
        self.state.update(|state| {
            state.last_heard = time::now();
            if method == DIAGNOSTICS {
                return state.note_errors(params);
            }
            let (work, is_over) = match params["quiescent"].as_bool() {
                Some(is_quiescent) => (method.into(), is_quiescent),
                None => (params["token"].to_string(), params["value"]["kind"] == "end"),
            };
            state.reports_status |= method == STATUS;
            _ = if is_over { state.busy.remove(&work) } else { state.busy.insert(work) };
        });
    }

    /// Does `work` with the server running and up to date, one job at a time and within the timeout.
    ///
    /// `skipped` is an open file that `work` will bring up to date itself.
    pub async fn with<T>(&self, project: Project, skipped: &str, work: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
        let name = self.name();
        let Some(_turn) = time::timeout(self.timeout, self.turns.wait()).await else {
            bail!("The {name} language server is busy with other agents' files.");
        };
        if self.is_given_up() {
            bail!("The {name} language server keeps failing. The user can run /lsp restart {name}.");
        }
        let working = async {
            self.wake(project, skipped).await?;
            work().await
        };
        let error = match time::timeout(self.timeout, working).await {
            Some(Ok(done)) => return Ok(done),
            Some(Err(error)) => error,
            None => format!("{HUNG} within {} s", self.timeout.as_secs_f64()).into(),
        };
        let could_start = error.kind != ErrorKind::NotFound && runtime::about().project_trusted;
        if error.message.starts_with(HUNG) || could_start && !self.is_running() {
            self.strike(&error).await?;
        }
        let verb = if could_start || self.is_running() { "failed" } else { "did not start" };
        Err(Error { message: format!("The {name} language server {verb}: {error}"), ..error })
    }

    async fn strike(&self, error: &Error) -> Result {
        self.health.update(|health| {
            health.strikes += 1;
            health.problem = Some(error.message.clone());
        });
        // One that is only slow, as while it first reads a large project, gets to go on until its last strike.
        if self.is_given_up() { self.server.stop().await } else { Ok(()) }
    }

    async fn wake(&self, project: Project, skipped: &str) -> Result {
        if !matches!(self.server.now()?.standing, Standing::Connected | Standing::Connecting) {
            self.state.set(State::default());
        }
        let mut greeting: Value = self.server.connect().await?.parse()?;
        self.state.update(|state| state.capabilities = greeting["capabilities"].take());
        // A command, or the user, may have changed them.
        for path in self.open_paths().iter().filter(|path| *path != skipped) {
            match project.read(path) {
                Ok(text) => self.show(path, text)?,
                Err(_) => self.close(path)?,
            }
        }
        Ok(())
    }

    pub fn open_paths(&self) -> Vec<String> {
        self.state.with(|state| state.open.iter().map(|document| document.path.clone()).collect())
    }

    /// Makes `text` what the server takes the file to hold.
    pub fn show(&self, path: &str, text: String) -> Result {
        let (earlier, version) = self.state.update(|state| {
            state.last_version += 1;
            let at = state.open.iter().position(|document| document.path == path);
            (at.map(|at| state.open.remove(at)), state.last_version)
        });
        let identity = json!({"uri": uri_of(path), "version": version});
        match earlier {
            Some(same) if same.text == text => {
                self.state.update(|state| state.open.push(same));
                return Ok(());
            }
            Some(_) => {
                let change = json!({"textDocument": identity, "contentChanges": [{"text": text}]});
                self.server.notify("textDocument/didChange", &change)?;
            }
            None => {
                let mut whole = identity;
                (whole["languageId"], whole["text"]) = (language_id(path).into(), text.as_str().into());
                self.server.notify("textDocument/didOpen", &json!({"textDocument": whole}))?;
            }
        }
        self.state.update(|state| state.open.push(Document { path: path.into(), text, is_answered: false, version }));
        self.open_paths().iter().rev().skip(MAX_OPEN_FILES).try_for_each(|oldest| self.close(oldest))
    }

    fn close(&self, path: &str) -> Result {
        self.state.update(|state| state.open.retain(|document| document.path != path));
        self.server.notify("textDocument/didClose", &about(path))
    }

    /// Asks, and asks again while the server says that it was not ready.
    pub async fn ask(&self, method: &str, params: &Value) -> Result<Value> {
        loop {
            match self.server.request(method, params).await {
                Err(error) if PASSING_ERRORS.iter().any(|code| error.message.contains(code)) => {
                    time::sleep(POLL * 8).await
                }
                answer => return answer?.parse(),
            }
        }
    }

    /// Waits for `condition`, but no longer than `limit`. Gives whether it came to hold.
    pub async fn until(&self, limit: Duration, condition: impl Fn(&State) -> bool) -> bool {
        let waiting = async {
            while !self.state.with(&condition) && self.is_running() {
                time::sleep(POLL).await;
            }
        };
        time::timeout(limit, waiting).await.is_some()
    }

    /// Waits until it has finished loading or checking. False if it is still at it.
    pub async fn until_idle(&self) -> bool {
        let began = time::now();
        let is_idle =
            |state: &State| state.busy.is_empty() && time::now() >= state.last_heard.max(began) + QUIET_MILLISECONDS;
        self.until(self.timeout / 3, is_idle).await
    }

    /// As `until_idle`, but at no cost when nothing is going on. One that is still loading would find nothing.
    pub async fn until_loaded(&self) -> bool {
        let is_loaded = self.state.with(|state| state.busy.is_empty() && state.has_loaded) || self.until_idle().await;
        self.state.update(|state| state.has_loaded = true);
        is_loaded
    }
}

impl State {
    fn note_errors(&mut self, params: &Value) {
        let (path, version) = (path_of(&params["uri"]), params["version"].as_u64());
        self.names_versions |= version.is_some();
        if let Some(document) = self.open.iter_mut().find(|document| document.path == path) {
            if version.is_some_and(|version| version != 0 && version < document.version) {
                return;
            }
            document.is_answered = true;
        }
        self.pushed.insert(path, items(&params["diagnostics"]).iter().filter_map(Problem::from_protocol).collect());
    }
}

/// The parameters that name a file.
pub fn about(path: &str) -> Value {
    json!({"textDocument": {"uri": uri_of(path)}})
}

fn language_id(path: &str) -> String {
    let extension = path.rsplit('.').next().unwrap_or_default().to_lowercase();
    let known = LANGUAGE_IDS.split_whitespace().find_map(|pair| pair.strip_prefix(&extension)?.strip_prefix(':'));
    known.map_or(extension, Into::into)
}
