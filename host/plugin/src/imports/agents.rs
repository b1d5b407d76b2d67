//! The `agents` interface.

use std::time::Duration;

use pihost_agent as agent;
use pihost_agent::text::{head, tail};

use super::{Result, State, invalid, label};
use crate::bindings::wit::agents::{Brief, Host, Report, Standing};
use crate::plugin::{Handle, MailKind, TaskKind};

const REPORT_INTERVAL: Duration = Duration::from_millis(200);
const MAX_RUNNING_TEXT_BYTES: usize = 2000;
const MAX_ANSWER_BYTES: usize = 1 << 20;

impl From<&agent::Report> for Report {
    fn from(report: &agent::Report) -> Self {
        let (standing, most) = match report.standing {
            agent::Standing::Running => (Standing::Running, MAX_RUNNING_TEXT_BYTES),
            agent::Standing::Done => (Standing::Done, MAX_ANSWER_BYTES),
            agent::Standing::Failed => (Standing::Failed, MAX_ANSWER_BYTES),
            agent::Standing::Stopped => (Standing::Stopped, MAX_ANSWER_BYTES),
        };
        Self {
            standing,
            conversation: report.conversation.clone(),
            model: report.model.clone(),
            notes: report.notes.clone(),
            text: tail(&report.text, most).into(),
            problem: report.problem.clone(),
            recent_calls: report.recent_calls.clone(),
            turns: report.turns,
            tool_calls: report.tool_calls,
            input: report.usage.input,
            output: report.usage.output,
            cache_read: report.usage.cache_read,
            cache_write: report.usage.cache_write,
            cost: report.usage.cost.total,
            context: report.context,
            context_window: report.context_window,
        }
    }
}

impl Host for State {
    fn start(&mut self, within: Option<Handle>, brief: Brief) -> Result<Handle> {
        self.require(self.plugin.capabilities().agents, "start an agent", "agents")?;
        let Brief { name, prompt, persona, model, tools, read_only, folder, resume, max_turns } = brief;
        self.spend("agents", prompt.len() + persona.len())?;
        let parent = within.map_or_else(|| Some(self.agent.clone()), |reply| self.plugin.caller(reply));
        let parent = parent.ok_or_else(|| invalid("the tool or command that it is for has ended"))?;
        // The name goes into pihost's own dialogs, where no line may be forged.
        let name = head(&name, 80).replace(char::is_control, " ");
        self.plugin.log.lock().add("agent", &name);
        let (model, tools) = (model.as_deref().map(label), tools.iter().take(1000).map(|tool| label(tool)).collect());
        let brief = agent::Brief { name, prompt, persona, model, tools, read_only, folder, resume, max_turns };
        let mut child = parent.start_child(brief).map_err(invalid)?;
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            loop {
                let report = Report::from(&*child.reports.borrow_and_update());
                if report.standing != Standing::Running {
                    // Print mode waits for as long as `child` is held, so the plugin can still act on its last report.
                    // That report ends this task, so another holds it.
                    tokio::spawn(async move { (outbox.deliver(report, MailKind::Last).await, drop(child)) });
                    return;
                }
                outbox.send(report).await;
                let mut ending = child.reports.clone();
                let has_ended = ending.wait_for(|report| report.standing != agent::Standing::Running);
                let _ = tokio::time::timeout(REPORT_INTERVAL, has_ended).await;
                let _ = child.reports.changed().await;
            }
        }))
    }

    fn take_report(&mut self, handle: Handle) -> Option<Report> {
        self.take(handle)
    }
}
