//! Collects a command's output in flat memory: its end for the model, and a capped copy on disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{MAX_BYTES, MAX_LINES};
use crate::text::{size, tail};

const MAX_SAVED_BYTES: u64 = 64 << 20;
/// A few bytes more than is ever shown, so that a character split by dropping the rest is never among them.
const KEPT_BYTES: usize = MAX_BYTES + 8;

#[derive(Default)]
pub(super) struct Capture {
    recent: Vec<u8>,
    bytes: u64,
    newlines: usize,
    /// Started when the output outgrows what the model is shown.
    copy: Option<io::Result<(File, PathBuf)>>,
}

impl Capture {
    pub fn push(&mut self, chunk: &[u8]) {
        let room = MAX_SAVED_BYTES.saturating_sub(self.bytes).min(chunk.len() as u64) as usize;
        self.bytes += chunk.len() as u64;
        self.newlines += memchr::memchr_iter(b'\n', chunk).count();
        self.recent.extend_from_slice(chunk);
        match &mut self.copy {
            Some(Ok((file, path))) => {
                if let Err(error) = file.write_all(&chunk[..room]) {
                    // A part would only hold on to space that the disk is short of.
                    let _ = std::fs::remove_file(path);
                    self.copy = Some(Err(error));
                }
            }
            None if self.bytes > MAX_BYTES as u64 || self.newlines >= MAX_LINES => self.copy = Some(save(&self.recent)),
            _ => {}
        }
        if self.recent.len() > 4 * KEPT_BYTES {
            self.recent.drain(..self.recent.len() - KEPT_BYTES);
        }
    }

    fn decoded(&self) -> String {
        String::from_utf8_lossy(&self.recent[self.recent.len().saturating_sub(KEPT_BYTES)..]).replace('\0', "\u{2400}")
    }

    /// The end of the output so far.
    pub fn so_far(&self) -> String {
        shown_part(&self.decoded()).to_owned()
    }

    /// The text for the model, and the result's details.
    pub fn finish(mut self) -> (String, Option<Value>) {
        let text = self.decoded();
        let shown = shown_part(&text);
        if shown.len() == text.len() {
            return (text, None);
        }
        let total = self.newlines + usize::from(!text.ends_with('\n'));
        let what = match shown.lines().count() {
            1 if !text[..text.len() - shown.len()].ends_with('\n') => {
                format!("last {} of line {total}", size(shown.len() as u64))
            }
            lines => format!("lines {}-{total} of {total}", total + 1 - lines),
        };
        let (rest, details) = match self.copy.take().unwrap_or_else(|| save(&self.recent)) {
            Ok((_, path)) => {
                let label = if self.bytes > MAX_SAVED_BYTES {
                    format!("First {}", size(MAX_SAVED_BYTES))
                } else {
                    "Full output".into()
                };
                (format!("{label}: {}", path.display()), json!({"fullOutputPath": path.to_string_lossy()}))
            }
            Err(error) => {
                (format!("The rest could not be saved: {error}"), json!({"fullOutputError": error.to_string()}))
            }
        };
        (format!("{}\n\n[Showing {what}. {rest}]", shown.trim_end_matches('\n')), Some(details))
    }
}

/// The last whole lines that fit, or the end of the last line if even that does not.
fn shown_part(text: &str) -> &str {
    let mut length = 0;
    for line in text.split_inclusive('\n').rev().take(MAX_LINES) {
        if length + line.len() > MAX_BYTES {
            break;
        }
        length += line.len();
    }
    tail(text, if length == 0 { MAX_BYTES } else { length })
}

fn save(bytes: &[u8]) -> io::Result<(File, PathBuf)> {
    let mut file = tempfile::Builder::new().prefix("pihost-bash-").suffix(".log").tempfile()?;
    file.write_all(bytes)?;
    Ok(file.keep()?)
}
