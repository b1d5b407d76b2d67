//! What the agent's events change.

use std::time::Duration;

use pihost_agent::{Event, Outcome, SessionChange};
use pihost_model::Delta;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use crate::app::{App, Next};
use crate::terminal::Osc;
use crate::transcript::Transcript;

/// What the agent is doing, for the editor's top rule.
pub struct Activity {
    pub label: String,
    pub since: Instant,
    pub retry_at: Option<Instant>,
}

impl App {
    pub fn set_activity(&mut self, label: impl Into<String>) {
        let since = self.activity.as_ref().map_or_else(Instant::now, |activity| activity.since);
        self.activity = Some(Activity { label: label.into(), since, retry_at: None });
    }

    pub fn catch_up_with(&mut self, events: &mut UnboundedReceiver<Event>) {
        std::iter::from_fn(|| events.try_recv().ok()).for_each(|event| self.event(event));
    }

    pub fn event(&mut self, event: Event) {
        if let Event::Watched { id, event } = event {
            return self.watched_event(&id, *event);
        }
        let was_busy = self.activity.is_some();
        match &event {
            Event::MessageUpdate { assistant_message_event: Delta::ToolcallStart { tool_name, .. }, .. } => {
                self.set_activity(format!("Preparing {tool_name}"));
            }
            Event::MessageUpdate { .. } | Event::ToolExecutionUpdate { .. } => {
                return self.own_transcript().apply(event);
            }
            Event::TurnStart | Event::ToolExecutionStart { .. } => self.set_activity("Working"),
            Event::AutoRetryStart { attempt, max_attempts, delay_ms, .. }
            | Event::SummarizationRetryScheduled { attempt, max_attempts, delay_ms, .. } => {
                self.set_activity(format!("Retry {attempt} of {max_attempts} in"));
                let at = Instant::now() + Duration::from_millis(*delay_ms);
                self.activity.iter_mut().for_each(|activity| activity.retry_at = Some(at));
            }
            Event::CompactionStart { .. } => self.set_activity("Compacting"),
            Event::SummarizationRetryAttemptStart { .. } => self.set_activity("Summarising"),
            Event::CompactionEnd { reason: "manual", aborted, .. } => {
                self.activity = None;
                if *aborted {
                    self.take_back_queued();
                }
            }
            Event::CompactionEnd { .. } => self.set_activity("Working"),
            Event::AgentSettled { outcome, .. } => {
                self.activity = None;
                if *outcome != Outcome::Completed {
                    self.take_back_queued();
                }
            }
            Event::QueueUpdate { steering, follow_up } => {
                let labelled = |label: &str, texts: &[String]| {
                    texts.iter().map(|text| format!("{label}: {text}")).collect::<Vec<_>>()
                };
                self.queued = [labelled("Steering", steering), labelled("Follow-up", follow_up)].concat();
            }
            Event::SessionReplaced { reason } => {
                self.end_visit();
                self.transcript = Transcript::of(self.agent.session().context());
                let words = match reason {
                    SessionChange::New => "new session",
                    SessionChange::Tree => "another branch",
                    _ => "another session",
                };
                self.fresh = Some(words.into());
            }
            Event::SettingsChanged => self.take_settings(),
            Event::Reopen(path) => self.next = Next::Reopen(path.clone()),
            Event::Quit => self.next = Next::Quit,
            _ => {}
        }
        if was_busy != self.activity.is_some() && self.agent.settings().terminal.show_terminal_progress {
            self.signals.push(Osc::Progress { is_busy: !was_busy });
        }
        self.footer.is_stale = true;
        self.own_transcript().apply(event);
    }
}
