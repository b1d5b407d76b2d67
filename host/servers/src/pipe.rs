//! A server that is a program, spoken to on its standard input and output.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use pihost_session::without_lone_surrogates;
use pihost_workspace::spawn::Exit;
use pihost_workspace::{Launch, Process};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::Site;
use crate::framing::{Decoder, Framing};
use crate::link::{Fault, Meter};

const CHUNK_BYTES: usize = 64 << 10;
const KEPT_STDERR_BYTES: usize = 1500;
/// Lines in a row that are not messages. Many servers print a few.
const MAX_STRAY_LINES: usize = 10_000;
/// Messages that the server has yet to read.
const MAX_UNSENT: usize = 1024;
/// How long each step of stopping may take.
const GRACE: Duration = Duration::from_millis(500);

/// Dropping it kills the program's process group.
pub(crate) struct Pipe {
    framing: Framing,
    outgoing: mpsc::Sender<Vec<u8>>,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    closing: CancellationToken,
    ending: watch::Receiver<Option<Fault>>,
    _task: AbortOnDropHandle<()>,
}

impl Pipe {
    /// Also gives the messages that it sends, which end when it does.
    pub async fn start(site: &Site, launch: Launch, framing: Framing) -> Result<(Self, mpsc::Receiver<Value>)> {
        let launch = Launch { separate_stderr: true, piped_stdin: true, ends_its_group: true, ..launch };
        let Process { stdin, stdout, stderr: errors, mut exit } = (site.start)(launch).await?;
        let (stdin, errors) = stdin.zip(errors).context("it has no pipes")?;
        let ((outgoing, unsent), (incoming, messages)) = (mpsc::channel(MAX_UNSENT), mpsc::channel(16));
        let ((ended, ending), closing, stderr) = (watch::channel(None), CancellationToken::new(), Arc::default());
        let (asked, kept) = (closing.clone(), Arc::clone(&stderr));
        let task = tokio::spawn(async move {
            let _feeding =
                AbortOnDropHandle::new(tokio::spawn(asked.clone().run_until_cancelled_owned(feed(stdin, unsent))));
            let noting = AbortOnDropHandle::new(tokio::spawn(keep_end(errors, kept)));
            let fault = match follow(read(stdout, Decoder::new(framing), &incoming), &mut exit, &asked).await {
                Ok(outcome) => {
                    // Its last words may still be in the pipe.
                    let _ = timeout(GRACE, noting).await;
                    explain(outcome)
                }
                Err(fault) => fault,
            };
            drop(exit);
            ended.send_replace(Some(fault));
        });
        Ok((Self { framing, outgoing, stderr, closing, ending, _task: AbortOnDropHandle::new(task) }, messages))
    }

    pub fn send(&self, message: &Value) -> Result<(), Fault> {
        match self.outgoing.try_send(self.framing.encode(message)) {
            Err(mpsc::error::TrySendError::Full(_)) => Err(Fault::Other("it has stopped reading".into())),
            // If it has gone, whoever waits for an answer is about to hear why.
            _ => Ok(()),
        }
    }

    pub async fn lost(&self) -> Fault {
        let ending = self.ending.clone().wait_for(Option::is_some).await.ok().and_then(|fault| fault.clone());
        self.with_last_words(ending.unwrap_or_else(|| Fault::Other("it has gone".into())))
    }

    pub fn with_last_words(&self, fault: Fault) -> Fault {
        let printed = String::from_utf8_lossy(self.stderr.lock().make_contiguous()).trim().to_owned();
        match fault {
            Fault::Other(why) if !printed.is_empty() => Fault::Other(format!("{why}. It last printed:\n{printed}")),
            other => other,
        }
    }

    /// Closes its input, then sends SIGTERM, then SIGKILL.
    pub async fn close(&self) {
        self.closing.cancel();
        self.lost().await;
    }
}

/// The program's exit, or else why it must be killed.
async fn follow(
    reading: impl Future<Output = Result<(), Fault>>,
    exit: &mut Exit,
    closing: &CancellationToken,
) -> Result<io::Result<i32>, Fault> {
    let mut reading = std::pin::pin!(reading);
    tokio::select! {
        read = &mut reading => read?,
        outcome = exit.wait() => {
            // A child of its own may hold the pipe open for ever.
            let _ = timeout(GRACE, reading).await;
            return Ok(outcome);
        }
        () = closing.cancelled() => {}
    }
    if let Ok(outcome) = timeout(if closing.is_cancelled() { GRACE } else { GRACE * 10 }, exit.wait()).await {
        return Ok(outcome);
    }
    exit.terminate().await;
    let _ = timeout(GRACE, exit.wait()).await;
    Err(Fault::Other(if closing.is_cancelled() { "it was stopped" } else { "it closed its output" }.into()))
}

fn explain(outcome: io::Result<i32>) -> Fault {
    match outcome {
        Ok(code @ 129..160) => Fault::Other(format!("it was killed by signal {}", code - 128)),
        Ok(code) => Fault::Other(format!("it exited with code {code}")),
        Err(error) => Fault::Other(error.to_string()),
    }
}

async fn feed(mut stdin: Sender, mut unsent: mpsc::Receiver<Vec<u8>>) {
    while let Some(bytes) = unsent.recv().await
        && stdin.write_all(&bytes).await.is_ok()
    {}
}

async fn read(mut stdout: Receiver, mut decoder: Decoder, incoming: &mpsc::Sender<Value>) -> Result<(), Fault> {
    let (mut meter, mut strays) = (Meter::default(), 0);
    loop {
        decoder.buffer.reserve(CHUNK_BYTES);
        let Ok(1..) = stdout.read_buf(&mut decoder.buffer).await else { return Ok(()) };
        while let Some(bytes) = decoder.take()? {
            meter.count(bytes.len())?;
            match parse(&bytes) {
                Ok(message) if message["jsonrpc"].is_string() => (strays, _) = (0, incoming.send(message).await),
                _ if strays < MAX_STRAY_LINES => strays += 1,
                _ => return Err(Fault::Other("it flooded pihost with output that is not messages".into())),
            }
        }
        // A pipe that is never empty would otherwise keep the screen waiting.
        tokio::task::yield_now().await;
    }
}

fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    let text = String::from_utf8_lossy(bytes);
    serde_json::from_slice(&without_lone_surrogates(text.trim_start_matches('\u{feff}').as_bytes()))
}

async fn keep_end(mut stderr: Receiver, kept: Arc<Mutex<VecDeque<u8>>>) {
    let mut chunk = vec![0; CHUNK_BYTES];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        {
            let mut kept = kept.lock();
            kept.extend(&chunk[length.saturating_sub(KEPT_STDERR_BYTES)..length]);
            let excess = kept.len().saturating_sub(KEPT_STDERR_BYTES);
            kept.drain(..excess);
        }
        // One that never stops printing then waits for us, and not the other way round.
        sleep(Duration::from_millis(5)).await;
    }
}
