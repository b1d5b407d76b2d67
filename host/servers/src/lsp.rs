//! The Language Server Protocol: the greeting, requests, and what a server asks in return.

pub(crate) mod config;
mod disk;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use async_trait::async_trait;
use config::Entry;
use disk::Snapshot;
use parking_lot::Mutex;
use pihost_workspace::Launch;
use reqwest::Url;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::framing::Framing;
use crate::link::{Fault, Link, METHOD_NOT_FOUND, Progress};
use crate::pipe::Pipe;
use crate::server::Core;

const FAREWELL_LIMIT: Duration = Duration::from_millis(500);

/// What the requests and the task that reads their answers share.
struct Exchange {
    pipe: Pipe,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    last_id: AtomicU64,
    settings: Value,
    folders: Value,
    core: Arc<Core>,
}

struct Connection {
    exchange: Arc<Exchange>,
    greeting: Value,
    timeout: Duration,
    extensions: Arc<[String]>,
    files: tokio::sync::Mutex<Option<Snapshot>>,
    _reading: AbortOnDropHandle<()>,
}

/// Positions are in UTF-16 code units, which every server has to support.
fn capabilities() -> Value {
    json!({
        "general": {"positionEncodings": ["utf-16"]},
        "experimental": {"serverStatusNotification": true},
        "window": {"workDoneProgress": true},
        "workspace": {"configuration": true, "workspaceFolders": true, "symbol": {}, "didChangeWatchedFiles": {}},
        "textDocument": {
            "synchronization": {"didSave": true},
            "publishDiagnostics": {"versionSupport": true},
            "diagnostic": {"dynamicRegistration": true},
            "hover": {"contentFormat": ["markdown", "plaintext"]},
            "definition": {"linkSupport": true},
            "references": {},
            "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
        },
    })
}

pub(crate) async fn open(entry: &Entry, core: &Arc<Core>) -> Result<Arc<dyn Link>> {
    // A language server runs the project's own code: its build scripts, its plugins, its copy of the compiler.
    ensure!(core.site.trusted, "this project is not trusted. Run /trust and start pihost again, or add --approve");
    let (places, limit) = (&core.site.dirs.places, entry.timeout()?);
    let (program, arguments) = entry.locate(places)?;
    let (program, env) = (program.to_string_lossy().into(), entry.env.clone().into_iter().collect());
    let launch = Launch { program, arguments, env, cwd: places.cwd.clone(), ..Launch::default() };
    let extensions: Arc<[String]> = entry.extensions.clone().into();
    let files = snapshot(core, &extensions).await.into();
    let (pipe, messages) = Pipe::start(&core.site, launch, Framing::Headers).await?;

    let root = Url::from_file_path(&places.cwd).map_err(|()| anyhow!("the project's folder has no URL"))?.to_string();
    let exchange = Arc::new(Exchange {
        pipe,
        waiting: Mutex::default(),
        last_id: AtomicU64::new(0),
        settings: entry.settings_for(places),
        folders: json!([{"uri": root, "name": places.cwd.file_name().unwrap_or_default().to_string_lossy()}]),
        core: core.clone(),
    });
    let reading = AbortOnDropHandle::new(tokio::spawn(exchange.clone().read(messages)));
    let introduction = json!({
        "processId": null,
        "clientInfo": {"name": "pihost", "version": env!("CARGO_PKG_VERSION")},
        "rootUri": root,
        "workspaceFolders": exchange.folders,
        "initializationOptions": Some(&entry.initialization_options).filter(|options| !options.is_null()).unwrap_or(&json!({})),
        "capabilities": capabilities(),
    });
    let greeting = exchange.ask("initialize", introduction, limit).await?;
    exchange.tell("initialized", json!({}))?;
    exchange.tell("workspace/didChangeConfiguration", json!({"settings": exchange.settings}))?;
    Ok(Arc::new(Connection { exchange, greeting, timeout: limit, extensions, files, _reading: reading }))
}

async fn snapshot(core: &Core, extensions: &Arc<[String]>) -> Option<Snapshot> {
    let (root, extensions) = (core.site.dirs.places.cwd.clone(), extensions.clone());
    tokio::task::spawn_blocking(move || Snapshot::take(&root, &extensions)).await.ok()?
}

/// A request that the server is told to give up if this is dropped first.
struct Open<'a>(&'a Exchange, u64);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if self.0.waiting.lock().remove(&self.1).is_some() {
            let _ = self.0.tell("$/cancelRequest", json!({"id": self.1}));
        }
    }
}

impl Exchange {
    fn send(&self, mut message: Value, params: Value) -> Result<(), Fault> {
        message["jsonrpc"] = "2.0".into();
        if !params.is_null() {
            message["params"] = params;
        }
        self.pipe.send(&message)
    }

    fn tell(&self, method: &str, params: Value) -> Result<(), Fault> {
        self.send(json!({"method": method}), params)
    }

    async fn ask(&self, method: &str, params: Value, limit: Duration) -> Result<Value, Fault> {
        let (open, (sender, answer)) =
            (Open(self, self.last_id.fetch_add(1, Ordering::Relaxed) + 1), oneshot::channel());
        self.waiting.lock().insert(open.1, sender);
        self.send(json!({"id": open.1, "method": method}), params)?;
        let mut answer = tokio::select! {
            biased;
            Ok(answer) = answer => answer,
            fault = self.pipe.lost() => return Err(fault),
            () = tokio::time::sleep(limit) => return Err(self.pipe.with_last_words(Fault::silent_for(limit))),
        };
        match &answer["error"] {
            Value::Null => Ok(answer["result"].take()),
            error => {
                Err(Fault::answered(error["code"].as_i64().unwrap_or(0), error["message"].as_str().unwrap_or_default()))
            }
        }
    }

    async fn read(self: Arc<Self>, mut messages: mpsc::Receiver<Value>) {
        while let Some(message) = messages.recv().await {
            match (message["method"].as_str(), message.get("id")) {
                (Some(method), None) => self.core.pass_on(method, &message["params"]),
                (Some(method), Some(id)) => {
                    let answer = match self.answer(method, &message["params"]) {
                        Some(result) => json!({"id": id, "result": result}),
                        None => {
                            json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "pihost does not do that"}})
                        }
                    };
                    // A server that has stopped reading is found out by the next request.
                    let _ = self.send(answer, Value::Null);
                }
                (None, id) => {
                    if let Some(asker) = id.and_then(Value::as_u64).and_then(|id| self.waiting.lock().remove(&id)) {
                        let _ = asker.send(message);
                    }
                }
            }
        }
    }

    fn answer(&self, method: &str, params: &Value) -> Option<Value> {
        let section = |item: &Value| {
            let name = item["section"].as_str().unwrap_or_default();
            name.split_terminator('.').fold(&self.settings, |outer, key| &outer[key]).clone()
        };
        Some(match method {
            "workspace/configuration" => params["items"].as_array()?.iter().map(section).collect(),
            "workspace/workspaceFolders" => self.folders.clone(),
            // Only a tool call, which the guards have judged, may change a file.
            "workspace/applyEdit" => json!({"applied": false}),
            "client/registerCapability"
            | "client/unregisterCapability"
            | "window/workDoneProgress/create"
            | "window/showMessageRequest" => Value::Null,
            _ if method.ends_with("/refresh") => Value::Null,
            _ => return None,
        })
    }
}

#[async_trait]
impl Link for Connection {
    fn greeting(&self) -> Value {
        self.greeting.clone()
    }

    async fn request(&self, method: &str, params: Value, _: Progress<'_>) -> Result<Value> {
        Ok(self.exchange.ask(method, params, self.timeout).await?)
    }

    fn notify(&self, method: &str, params: Value) -> Result<()> {
        Ok(self.exchange.tell(method, params)?)
    }

    async fn catch_up(&self) {
        let mut files = self.files.lock().await;
        let Some(earlier) = &*files else { return };
        let now = snapshot(&self.exchange.core, &self.extensions).await;
        if let Some(changes) = now.as_ref().map(|now| now.changes_since(earlier)).filter(|changes| !changes.is_empty())
        {
            let _ = self.exchange.tell("workspace/didChangeWatchedFiles", json!({"changes": changes}));
        }
        *files = now;
    }

    async fn lost(&self) -> Fault {
        self.exchange.pipe.lost().await
    }

    async fn close(&self) {
        if self.exchange.ask("shutdown", Value::Null, FAREWELL_LIMIT).await.is_ok()
            && self.exchange.tell("exit", Value::Null).is_ok()
        {
            let _ = timeout(FAREWELL_LIMIT, self.lost()).await;
        }
        self.exchange.pipe.close().await;
    }
}
