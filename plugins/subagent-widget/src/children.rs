//! The session's background children.

use std::collections::BTreeMap;

use delegation::text::first_line;
use delegation::{Memory, READING_TOOLS, Run, Started, Status, views};
use pihost_sdk::agents::Brief;
use pihost_sdk::commands::Suggestion;
use pihost_sdk::steer::{Delivery, Message};
use pihost_sdk::task::{self, Task};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Context, Result, Shared, bail, session};

pub const RESULT: &str = "subagent-result";
const WIDGET: &str = "subagents";
const LAST_NUMBER: &str = "last-number";

#[derive(Clone, Copy, Default)]
pub struct Children {
    memory: Memory,
    /// Only `/subclear` lets a number be used again.
    last_number: Shared<u32>,
    followers: Shared<BTreeMap<u32, Task>>,
}

fn name(number: u32) -> String {
    format!("Subagent #{number}")
}

impl Children {
    pub fn restore(self) -> Result {
        self.last_number.set(session::last_saved(LAST_NUMBER)?.unwrap_or(0));
        self.memory.restore()?;
        self.draw()
    }

    fn set_last_number(self, number: u32) -> Result {
        self.last_number.set(number);
        session::save(LAST_NUMBER, &number)
    }

    fn all(self) -> impl Iterator<Item = (u32, Run)> {
        (1..=self.last_number.get()).filter_map(move |number| Some((number, self.memory.last(&name(number))?)))
    }

    fn find(self, number: u32) -> Result<Run> {
        self.memory.last(&name(number)).context(format_args!("there is no subagent #{number}. {}", self.listing()))
    }

    pub fn create(self, task: &str) -> Result<String> {
        let number = self.last_number.get() + 1;
        let said = self.start(number, task, None)?;
        self.set_last_number(number)?;
        self.draw().map(|()| said)
    }

    pub fn carry_on(self, number: u32, prompt: &str) -> Result<String> {
        let earlier = self.find(number)?;
        if earlier.is_running() {
            bail!("subagent #{number} is still running. Wait for its answer");
        }
        self.start(number, prompt, earlier.conversation)
    }

    fn start(self, number: u32, prompt: &str, resume: Option<String>) -> Result<String> {
        let tools = READING_TOOLS.into_iter().chain(["bash"]);
        let started = Started::new(&Brief { resume, ..Brief::new(name(number), prompt, tools) })?;
        self.memory.note(&started.run)?;
        let follower = task::spawn(async move {
            let run = started.follow(|run| self.memory.note(run).and_then(|()| self.draw())).await;
            self.post(number, &run)
        });
        self.followers.update(|followers| followers.insert(number, follower));
        Ok(format!("{} is running in the background. Its answer will come as a message.", name(number)))
    }

    fn post(self, number: u32, run: &Run) -> Result {
        // Whoever stopped it does not want a paid turn to begin.
        if run.status == Status::Stopped {
            ui::info(format!("{} was stopped. /subcont {number} PROMPT carries on.", run.agent));
            return Ok(());
        }
        let text = format!(
            "{}\n\nThat was its turn {}, on: {}",
            run.outcome(),
            self.memory.runs(&run.agent),
            first_line(&run.task)
        );
        Message::new(RESULT, text).with_details(&views::details(std::slice::from_ref(run)))?.send(Delivery::FollowUp)
    }

    pub fn remove(self, number: u32) -> Result<String> {
        let run = self.find(number)?;
        self.followers.update(|followers| followers.remove(&number)).into_iter().for_each(Task::abort);
        self.memory.forget(&run.agent)?;
        self.draw().map(|()| format!("{} is removed.", run.agent))
    }

    pub fn clear(self) -> Result<String> {
        let count = self.all().map(|(number, _)| self.remove(number)).collect::<Result<Vec<_>>>()?.len();
        self.set_last_number(0)?;
        Ok(format!("Removed {}.", readouts::plural(count, "subagent")))
    }

    /// Each is saved as stopped, and posts nothing.
    pub fn stop_all(self) -> Result {
        self.followers.replace(BTreeMap::new()).into_values().for_each(Task::abort);
        self.draw()
    }

    pub fn listing(self) -> String {
        let describe = |(number, run): (u32, Run)| {
            let (status, turn) = (run.status.word().to_uppercase(), self.memory.runs(&run.agent));
            format!("#{number} [{status}] (Turn {turn}) - {}", first_line(&run.task))
        };
        let lines: Vec<_> = self.all().map(describe).collect();
        if lines.is_empty() { "There are no subagents.".into() } else { lines.join("\n") }
    }

    pub fn suggestions(self) -> Vec<Suggestion> {
        self.all().map(|(number, run)| Suggestion::new(number.to_string(), first_line(&run.task))).collect()
    }

    /// One that has ended leaves the widget, since its answer is in the transcript.
    pub fn draw(self) -> Result {
        let with_turn = |mut run: Run| {
            if let turn @ 2.. = self.memory.runs(&run.agent) {
                run.agent += &format!(" · Turn {turn}");
            }
            run
        };
        let running: Vec<_> = self.all().map(|(_, run)| run).filter(Run::is_running).map(with_turn).collect();
        if running.is_empty() {
            ui::hide(Slot::AboveEditor, WIDGET);
            return Ok(());
        }
        ui::show(Slot::AboveEditor, WIDGET, views::list(&running, views::room()))
    }
}
