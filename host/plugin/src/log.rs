//! A plugin's log: its recent lines in memory, and more of them on disk.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use pihost_agent::text::{head, without_controls};
use pihost_workspace::private_folder;

const RECENT_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 2000;
const MAX_FILE_BYTES: u64 = 1 << 20;

pub(crate) struct Log {
    pub recent: VecDeque<String>,
    pub path: PathBuf,
    file: Option<File>,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        Self { recent: VecDeque::new(), path, file: None }
    }

    /// `kind` says who is speaking, so that a plugin's own lines cannot pass for the host's.
    pub fn add(&mut self, kind: &str, text: &str) {
        for line in without_controls(head(text, 20 * MAX_LINE_BYTES)).lines().filter(|line| !line.trim().is_empty()) {
            let line = format!("{kind}: {}", head(line, MAX_LINE_BYTES));
            // The lines in memory are still there, and a full disk must not stop a guard.
            let _ = self.write(&line);
            if self.recent.len() == RECENT_LINES {
                self.recent.pop_front();
            }
            self.recent.push_back(line);
        }
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                self.path.parent().into_iter().try_for_each(private_folder)?;
                none.insert(File::options().append(true).create(true).open(&self.path)?)
            }
        };
        file.write_all(format!("{:.0} {line}\n", jiff::Timestamp::now()).as_bytes())?;
        if file.metadata()?.len() > MAX_FILE_BYTES {
            self.file = None;
            fs::rename(&self.path, self.path.with_added_extension("1"))?;
        }
        Ok(())
    }
}
