//! Child agents. Needs `agents`, which amounts to running commands.
//!
//! ```no_run
//! use pihost_sdk::agents::Brief;
//!
//! # async fn example() -> pihost_sdk::Result {
//! let brief = Brief { read_only: true, ..Brief::new("scout", "Where are totals computed?", ["read", "grep"]) };
//! let answer = brief.start()?.finish().await?.text;
//! # Ok(())
//! # }
//! ```

use crate::events::{self, Operation};
use crate::raw::agents as host;
pub use crate::raw::agents::{Brief, Report, Standing};
use crate::{Context, Result};

impl Brief {
    /// A fresh child with no persona, on its parent's model and in its parent's folder.
    pub fn new(
        name: impl Into<String>,
        prompt: impl Into<String>,
        tools: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            name: name.into(),
            prompt: prompt.into(),
            persona: String::new(),
            model: None,
            tools: crate::strings(tools),
            read_only: false,
            folder: None,
            resume: None,
            max_turns: None,
        }
    }

    /// Starts it as a child of whoever called the running handler. In a [spawned](crate::task::spawn) task that is
    /// always the main agent, so start a background child in the handler, and move it into the task.
    pub fn start(&self) -> Result<Child> {
        let handle = host::start(events::current_request(), self)?;
        Ok(Child(Operation::new(handle, host::take_report, |report| report.standing != Standing::Running)))
    }
}

/// A running child. Dropping it stops the child.
#[must_use = "dropping a child stops it"]
pub struct Child(Operation<Report>);

impl Child {
    /// The next report: one at once, then at most five a second. `None` after the one that says how it ended.
    pub async fn next(&mut self) -> Option<Report> {
        self.0.next().await
    }

    /// Waits for its last report. A child that failed is not an error: look at the `standing`.
    pub async fn finish(mut self) -> Result<Report> {
        loop {
            let report = self.next().await.context("the child has already ended")?;
            if report.standing != Standing::Running {
                return Ok(report);
            }
        }
    }
}
