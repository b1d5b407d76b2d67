//! Questions and progress for commands that run without the terminal front end.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use pihost_agent::text::{size, without_controls};
use pihost_bundle::Source;

use crate::stdio::{self, say_aside};

const METER_INTERVAL: Duration = Duration::from_millis(100);

pub fn say(text: &str) -> Result<()> {
    Ok(stdio::say(text.trim_end())?)
}

/// Anything but a yes is a no.
pub fn confirm(question: &str) -> Result<bool> {
    write!(io::stdout(), "{} [y/N] ", without_controls(question))?;
    io::stdout().flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// Shows how far a download has come: as it goes on a terminal, and elsewhere once at the end.
pub struct Meter {
    line: Option<String>,
    drawn: Option<Instant>,
}

impl Meter {
    pub fn start(source: &Source) -> Self {
        if !matches!(source, Source::File(_)) {
            say_aside(format!("Downloading {source}"));
        }
        Self { line: None, drawn: None }
    }

    pub fn show(&mut self, done: u64, total: Option<u64>) {
        let line = self.line.insert(match total.filter(|total| *total > 0) {
            Some(total) => format!("  {} of {} ({}%)", size(done), size(total), done * 100 / total),
            None => format!("  {}", size(done)),
        });
        if self.drawn.is_none_or(|drawn| drawn.elapsed() >= METER_INTERVAL) && io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "\r{line}\x1b[K");
            self.drawn = Some(Instant::now());
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some(line) = &self.line {
            let (start, end) = if self.drawn.is_some() { ("\r", "\x1b[K") } else { ("", "") };
            let _ = writeln!(io::stderr(), "{start}{line}{end}");
        }
    }
}
