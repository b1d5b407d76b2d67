//! Watching a child agent, whose live transcript takes the place of the main one's.

use anyhow::{Context, Result};
use pihost_agent::{Event, Member, Standing};
use pihost_model::Message;

use crate::app::App;
use crate::bindings::Bindings;
use crate::text::{Pen, Row, rule};
use crate::transcript::Transcript;

pub struct Visit {
    pub member: Member,
    /// The main agent's, which goes on growing meanwhile.
    parked: Transcript,
    /// Whether the reply that was streaming when the visit began is still to end. Its start was missed.
    has_gap: bool,
}

impl Visit {
    /// What stands in the editor's place.
    pub fn row(&self, width: usize, keys: &Bindings, pen: &Pen) -> Row {
        let standing = match self.member.report.borrow().standing {
            Standing::Running => "running",
            Standing::Done => "done",
            Standing::Failed => "failed",
            Standing::Stopped => "stopped",
        };
        let stop = self.member.is_running().then(|| format!(" · {} stops it", keys.hint("app.agents.stop")));
        let hints = format!(" · {} goes back{}", keys.hint("tui.select.cancel"), stop.unwrap_or_default());
        let label = vec![pen.span("accent", format!("Agent {}, {standing}", self.member.name)), pen.span("dim", hints)];
        rule("─", label, width, pen.fg("accent"))
    }
}

impl App {
    pub fn begin_visit(&mut self, member: Member) -> Result<()> {
        let messages = member.context(&self.agent).context("cannot read its transcript")?;
        let shown = if member.is_running() { Transcript::of_running(&messages) } else { Transcript::of(&messages) };
        self.end_visit();
        *self.agent.family.watched.lock() = Some(member.id.clone());
        self.fresh = Some(format!("agent {}", member.name));
        self.visit = Some(Visit { parked: std::mem::replace(&mut self.transcript, shown), member, has_gap: true });
        Ok(())
    }

    pub fn end_visit(&mut self) {
        if let Some(visit) = self.visit.take() {
            (self.transcript, *self.agent.family.watched.lock()) = (visit.parked, None);
            self.fresh = Some("main agent".into());
        }
    }

    /// The main agent's, whether or not it is on the screen.
    pub fn own_transcript(&mut self) -> &mut Transcript {
        self.visit.as_mut().map_or(&mut self.transcript, |visit| &mut visit.parked)
    }

    pub fn watched_event(&mut self, id: &str, event: Event) {
        let Some(visit) = self.visit.as_mut().filter(|visit| visit.member.id == id) else { return };
        match &event {
            Event::MessageStart { message } if matches!(**message, Message::Assistant(_)) => visit.has_gap = false,
            Event::MessageEnd { message }
                if visit.has_gap
                    && let Message::Assistant(reply) = &**message =>
            {
                visit.has_gap = false;
                return self.transcript.replace_streaming(reply);
            }
            _ => {}
        }
        self.transcript.apply(event);
    }
}
