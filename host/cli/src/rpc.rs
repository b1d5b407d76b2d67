//! RPC mode: Pi's protocol, one JSON object to a line in each direction.

mod commands;
mod tree;
mod ui;

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pihost_agent::{Agent, Event};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::JoinSet;
pub use ui::own_line;

use crate::print::Printer;

const MAX_LINE_BYTES: u64 = 256 << 20;
/// How long the commands that are still running get, once the client has closed our input.
const LAST_COMMANDS: Duration = Duration::from_secs(1);
const SESSION_CHANGES: [&str; 4] = ["new_session", "switch_session", "fork", "clone"];

/// The lines of standard input, each read as JSON. It outlasts an agent, so that none is lost between two.
#[derive(Clone)]
pub struct Input(Arc<Mutex<Lines>>);

struct Lines {
    unread: UnboundedReceiver<Result<Value, String>>,
    /// Commands that wait for a change of session, since they are meant for the session after it.
    held: VecDeque<Value>,
}

impl Default for Input {
    fn default() -> Self {
        let (sender, unread) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut stdin = io::stdin().lock();
            loop {
                let mut line = Vec::new();
                let parsed = match (&mut stdin).take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                    Ok(0) | Err(_) => return,
                    Ok(length) if length as u64 == MAX_LINE_BYTES => {
                        let _ = stdin.skip_until(b'\n');
                        Err("the line is longer than 256 MiB".into())
                    }
                    Ok(_) if line.trim_ascii().is_empty() => continue,
                    Ok(_) => serde_json::from_slice(&pihost_session::without_lone_surrogates(
                        line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line),
                    ))
                    .map_err(|error| error.to_string()),
                };
                let _ = sender.send(parsed);
            }
        });
        Self(Arc::new(Lines { unread, held: VecDeque::new() }.into()))
    }
}

/// Serves until standard input closes. Gives the session to start again on, if the client has asked for one.
pub async fn serve(
    agent: &Arc<Agent>,
    input: Input,
    events: &mut UnboundedReceiver<Event>,
    printer: &mut Printer,
) -> Result<Option<PathBuf>> {
    let (mut lines, mut client, mut running) = (input.0.lock().await, ui::Client::default(), JoinSet::new());
    agent.list_run_messages();
    let (mut change, mut is_closed) = (None, false);
    loop {
        while change.is_none()
            && let Some(command) = lines.held.pop_front()
        {
            let is_change = SESSION_CHANGES.iter().any(|name| command["type"] == *name);
            let responding = running.spawn(respond(agent.clone(), command));
            change = is_change.then_some(responding);
        }
        if is_closed && lines.held.is_empty() {
            break;
        }
        if events.is_empty() {
            printer.flush()?;
        }
        tokio::select! {
            biased;
            () = agent.screen.changed() => client.catch_up(agent),
            Some(event) = events.recv() => match event {
                Event::Quit => return Ok(None),
                Event::Reopen(path) => return Ok(Some(path)),
                event => printer.show(event)?,
            },
            Some(_) = running.join_next() => change = change.filter(|change| !change.is_finished()),
            () = async { tokio::time::sleep(LAST_COMMANDS).await }, if is_closed => break,
            line = lines.unread.recv(), if !is_closed => match line {
                None => is_closed = true,
                Some(Ok(reply)) if reply["type"] == "extension_ui_response" => client.answer(&reply),
                Some(Ok(command)) => lines.held.push_back(command),
                Some(Err(why)) => agent.emit(response(&json!({"type": "parse"}), Err(format!("Failed to parse command: {why}")))),
            },
        }
    }
    let finishing = async { Ok(tokio::time::timeout(LAST_COMMANDS, running.join_all()).await) };
    printer.relay(events, finishing).await.map(|_| None)
}

async fn respond(agent: Arc<Agent>, command: Value) {
    let outcome = commands::run(&agent, &command).await.map_err(|error| format!("{error:#}"));
    agent.emit(response(&command, outcome));
}

/// `outcome` holds JSON text, since a session's tree is too deep to be a value.
fn response(command: &Value, outcome: Result<Option<String>, String>) -> Event {
    let mut line =
        json!({"id": command["id"], "type": "response", "command": command["type"], "success": outcome.is_ok()});
    line.as_object_mut().filter(|_| command["id"].is_null()).map(|fields| fields.shift_remove("id"));
    let data = outcome.unwrap_or_else(|why| {
        line["error"] = why.into();
        None
    });
    let line = line.to_string();
    Event::Line(data.map_or_else(|| line.clone(), |data| format!("{},\"data\":{data}}}", &line[..line.len() - 1])))
}
