//! One agent's stream of server-sent events.

use std::io::Write;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

/// Past this, prompts wait in the inbox.
const CONGESTED_BYTES: usize = 2 << 20;
/// Past this, the reader is cut off.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(super) struct Outlet {
    /// Tells it from the agent's earlier streams.
    pub serial: u64,
    backlog: Arc<Mutex<Backlog>>,
    hang_up: CancellationToken,
}

#[derive(Default)]
struct Backlog {
    bytes: Vec<u8>,
    last_id: u64,
    reader: Option<Waker>,
    is_closed: bool,
}

pub(super) fn encode(data: &impl Serialize) -> String {
    serde_json::to_string(data).unwrap_or_default()
}

impl Outlet {
    pub fn new(serial: u64, hang_up: CancellationToken) -> Self {
        Self { serial, backlog: Arc::default(), hang_up }
    }

    pub fn send(&self, event: &str, data: &str) {
        self.change(|backlog| {
            backlog.last_id += 1;
            let _ = write!(backlog.bytes, "event: {event}\nid: {}\ndata: {data}\n\n", backlog.last_id);
        });
    }

    pub fn comment(&self, text: &str) {
        self.change(|backlog| _ = write!(backlog.bytes, ": {text}\n\n"));
    }

    /// Ends the stream after what it holds.
    pub fn close(&self) {
        self.change(|backlog| backlog.is_closed = true);
        if self.is_congested() {
            self.hang_up.cancel();
        }
    }

    pub fn is_congested(&self) -> bool {
        self.backlog.lock().bytes.len() > CONGESTED_BYTES
    }

    fn change(&self, change: impl FnOnce(&mut Backlog)) {
        let mut backlog = self.backlog.lock();
        if backlog.bytes.len() > MAX_BACKLOG_BYTES {
            return self.hang_up.cancel();
        }
        change(&mut backlog);
        backlog.reader.take().into_iter().for_each(Waker::wake);
    }

    pub fn poll(&self, context: &Context) -> Poll<Option<Bytes>> {
        let mut backlog = self.backlog.lock();
        if backlog.bytes.is_empty() && !backlog.is_closed {
            backlog.reader = Some(context.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(Some(Bytes::from(std::mem::take(&mut backlog.bytes))).filter(|bytes| !bytes.is_empty()))
    }
}
