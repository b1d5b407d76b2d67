//! The hub's log, which has names and ids but never a prompt or a reply.

use std::io::{BufWriter, Write};
use std::sync::mpsc::{self, SyncSender};

use crate::peer::timestamp;
use crate::settings::variable;

const MAX_WAITING_LINES: usize = 10_000;

pub(super) struct Log {
    lines: Option<SyncSender<String>>,
    pub has_heartbeats: bool,
}

impl Log {
    /// A thread does the writing, and lines are dropped if it falls behind, so that a full pipe cannot stop the hub.
    pub fn start() -> Self {
        let is_on = |name| variable(name).is_some_and(|value| value == "1");
        let lines = (!is_on("PI_COMS_NET_LOG_QUIET")).then(|| {
            let (lines, waiting) = mpsc::sync_channel::<String>(MAX_WAITING_LINES);
            std::thread::spawn(move || {
                let mut out = BufWriter::new(std::io::stdout());
                while let Ok(first) = waiting.recv() {
                    let _ = [first].into_iter().chain(waiting.try_iter()).try_for_each(|line| writeln!(out, "{line}"));
                    let _ = out.flush();
                    // Waking for each line would cost a busy hub more than its messages do.
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
            });
            lines
        });
        Self { lines, has_heartbeats: is_on("PI_COMS_NET_LOG_HEARTBEAT") }
    }

    pub fn add(&self, line: std::fmt::Arguments) {
        if let Some(lines) = &self.lines {
            let _ = lines.try_send(format!("{} {line}", timestamp()));
        }
    }
}
