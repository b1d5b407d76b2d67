//! The live view of one call: a widget on a terminal, and elsewhere the tool's progress.

use std::cell::RefCell;

use delegation::{Run, views};
use pihost_sdk::tools::Invocation;
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{column, line, span};
use pihost_sdk::{Result, runtime};

const PROGRESS_LINES: usize = 8;

/// Dropping it takes the widget down.
pub struct Board {
    key: String,
    invocation: Invocation,
    runs: RefCell<Vec<Run>>,
}

impl Board {
    pub fn new(number: u32, invocation: Invocation, pending: &[Run]) -> Self {
        let runs = pending.iter().map(|run| run.abridged(0)).collect::<Vec<_>>().into();
        Self { key: format!("call-{number}"), invocation, runs }
    }

    pub fn update(&self, at: usize, run: &Run) -> Result {
        let mut runs = self.runs.borrow_mut();
        runs[at] = run.abridged(0);
        if !runtime::has_terminal() {
            let busy = runs.iter().filter(|run| run.is_running()).take(PROGRESS_LINES);
            let lines: String = busy.map(|run| format!("\n{}: {}", run.agent, run.latest)).collect();
            self.invocation.progress(views::tally(runs.iter()) + &lines);
            return Ok(());
        }
        let total = [span(views::tally(runs.iter())).color("muted"), views::total_cost(&runs), views::hint()];
        let heading = (runs.len() > 1).then(|| line(total));
        ui::show(
            Slot::AboveEditor,
            &self.key,
            column(heading.into_iter().chain([views::list(&runs, views::room() - 1)])),
        )
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        if runtime::has_terminal() {
            ui::hide(Slot::AboveEditor, &self.key);
        }
    }
}
