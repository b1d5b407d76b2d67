//! Replacing a built-in tool with a backend that streams from another program.
//!
//! Only `bash` moves: the file tools stay on this machine. An abort or timeout kills the local `docker` or `ssh`, which
//! may leave the far command running.

use pihost_sdk::programs::{Event, Program};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::tools::{Invocation, Output, Tool};
use pihost_sdk::{Context, Result, bail, runtime, schema};
use serde::Deserialize;

pihost_sdk::plugin!(init);

/// How much of the end of the output is kept.
const MAX_BYTES: usize = 50 * 1024;

#[derive(Deserialize)]
struct Bash {
    command: String,
    timeout: Option<f64>,
}

enum Backend {
    Container(String),
    Host(String),
}

impl Backend {
    fn program(&self, command: &str) -> Program {
        match self {
            Self::Container(name) => Program::new("docker").args(["exec", "--", name, "bash", "-c", command]),
            Self::Host(host) => {
                // The far end hands its arguments to a shell.
                let remote = format!("bash -c '{}'", command.replace('\'', r"'\''"));
                Program::new("ssh").args(["-o", "BatchMode=yes", "--", host, &remote])
            }
        }
    }
}

fn init() -> Result {
    let backend = match (runtime::flag("bash-container"), runtime::flag("bash-host")) {
        (Some(name), None) => Backend::Container(name),
        (None, Some(host)) => Backend::Host(host),
        _ => bail!("give either --bash-container or --bash-host"),
    };
    let (Backend::Container(place) | Backend::Host(place)) = &backend;
    Tool::new("bash", format!("Run a bash command on {place}"))
        .required("command", schema::string("The command"))
        .optional("timeout", schema::number("Seconds after which to give up"))
        .add(async move |call, invocation| bash(&backend, call, invocation).await)?;
    Ok(())
}

async fn bash(backend: &Backend, call: Bash, invocation: Invocation) -> Result<Output> {
    let limit = call.timeout.map(Duration::try_from_secs_f64).transpose().context("invalid timeout")?;
    let mut tail = Tail::default();
    let run = stream(backend.program(&call.command), &mut tail, invocation);
    let code = time::timeout(limit.unwrap_or(Duration::MAX), run).await.transpose()?;
    Ok(match code {
        Some(0) => Output::text(tail.text()),
        Some(code) => Output::error(format!("{}\nExit code {code}", tail.text())),
        None => Output::error(format!("{}\nTimed out", tail.text())),
    })
}

async fn stream(program: Program, tail: &mut Tail, invocation: Invocation) -> Result<i32> {
    let mut process = program.spawn()?;
    loop {
        match process.next().await? {
            Event::Stdout(bytes) | Event::Stderr(bytes) => tail.push(&bytes),
            Event::Exit(code) => return Ok(code),
        }
        invocation.progress(tail.text());
    }
}

#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    dropped: usize,
}

impl Tail {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.dropped += self.bytes.drain(..self.bytes.len().saturating_sub(MAX_BYTES)).len();
    }

    fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.bytes);
        match self.dropped {
            0 => text.into(),
            dropped => format!("[{dropped} earlier bytes left out]\n{text}"),
        }
    }
}
