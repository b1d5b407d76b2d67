//! This session's questions, as a grid of cards, a footer and a list.

use std::collections::BTreeMap;

use delegation::{Run, Status, views};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Result, Shared, runtime};

use crate::experts::Experts;

#[derive(Clone, Copy, Default)]
pub struct Board {
    /// Each expert with no question, and so with its description as the task.
    idle: Shared<Vec<Run>>,
    /// By a ticket that is never used again, so that news from an earlier session finds no place.
    questions: Shared<BTreeMap<u64, Run>>,
    last_ticket: Shared<u64>,
    pub columns: Shared<Option<u8>>,
}

impl Board {
    pub fn seat(self, experts: &Experts) -> Result {
        self.idle.set(experts.all().map(|expert| Run::idle(&expert.name, &expert.description)).collect());
        self.draw()
    }

    pub fn clear(self) {
        self.questions.update(BTreeMap::clear);
    }

    /// Makes room for one more question, and gives what to tell of each change in it.
    pub fn open(self) -> impl Fn(&Run) -> Result {
        let ticket = self.last_ticket.replace(self.last_ticket.get() + 1);
        self.questions.update(|questions| questions.insert(ticket, Run::default()));
        move |run| {
            self.questions.update(|questions| questions.get_mut(&ticket).map(|known| *known = run.abridged(0)));
            self.draw()
        }
    }

    /// Each expert's newest question, preferring one that is still open, and how many it has had.
    fn cards(self) -> Vec<(Run, usize)> {
        let card = |idle: Run| {
            self.questions.with(|questions| {
                let asked = || questions.values().filter(|run| run.agent == idle.agent);
                let shown = asked().max_by_key(|run| run.is_running()).unwrap_or(&idle);
                (shown.clone(), asked().count())
            })
        };
        self.idle.get().into_iter().map(card).collect()
    }

    pub fn draw(self) -> Result {
        if !runtime::has_terminal() {
            return Ok(());
        }
        let runs: Vec<_> = self.cards().into_iter().map(|(run, _)| run).collect();
        ui::show(Slot::AboveEditor, "experts", views::grid(&runs, self.columns.get()))?;
        let count = |status| runs.iter().filter(|run| run.status == status).count();
        views::footer(&match (count(Status::Running), count(Status::Done)) {
            (0, 0) => "pi-pi".into(),
            (0, done) => format!("pi-pi · {done} done"),
            (running, _) => format!("pi-pi · {running} researching"),
        })
    }

    pub fn list(self) -> String {
        let row = |((run, count), idle): ((Run, usize), Run)| {
            format!("{} ({}, {}): {}", run.agent, run.status.word(), readouts::plural(count, "question"), idle.task)
        };
        self.cards().into_iter().zip(self.idle.get()).map(row).collect::<Vec<_>>().join("\n")
    }
}
