//! `/agents`: the child agents, and the live transcript of any one of them.

use anyhow::{Context, Result, ensure};
use pihost_agent::{Event, Member, Standing};
use pihost_model::Message;

use super::{Flow, Item, List, Picked, Picker};
use crate::app::App;
use crate::fuzzy::Matching;
use crate::transcript::Transcript;

/// A child's transcript is on the screen.
pub struct Visit {
    pub member: Member,
    /// The main agent's, which goes on growing meanwhile.
    pub parked: Transcript,
    /// Whether the reply that was streaming when the visit began is still to end. Its start was missed.
    has_gap: bool,
}

fn item(member: &Member) -> Item {
    let report = member.report.borrow();
    let (mark, token) = [("●", "accent"), ("✓", "success"), ("✗", "error"), ("■", "muted")][report.standing as usize];
    let doing = report.problem.as_ref().or(report.recent_calls.last().filter(|_| report.standing == Standing::Running));
    Item {
        lead: (format!("{}{mark} {}  ", "  ".repeat(member.depth - 1), member.name), token),
        keywords: member.prompt.clone(),
        ..Item::new(
            &member.id,
            doing.unwrap_or(&member.prompt),
            format!(
                "{}  ${:.3}",
                crate::text::counted(report.tool_calls as usize, "call", "calls"),
                report.usage.cost.total
            ),
        )
    }
}

pub fn agents(app: &App) -> Result<Picker> {
    ensure!(!app.agent.family.members().is_empty(), "no child agent has run since this session was opened");
    let list = List {
        actions: &[("app.agents.stop", "stops it")],
        matching: Matching::Words,
        is_live: true,
        ..List::titled("Agents")
    };
    Ok(Picker::new(list, |app, list, picked| {
        match (picked, list.chosen().and_then(|id| app.agent.family.member(&id))) {
            (Picked::Confirm, Some(member)) => return app.begin_visit(member).map(|()| Flow::Close),
            (Picked::Action(_), Some(member)) => member.stop(),
            _ => {}
        }
        list.set(app.agent.family.members().iter().rev().map(item).collect());
        Ok(Flow::Stay)
    }))
}

impl App {
    fn transcript_of(&self, member: &Member) -> Result<Transcript> {
        Ok(Transcript::of(&member.context(&self.agent).context("cannot read its transcript")?, member.is_running()))
    }

    fn begin_visit(&mut self, member: Member) -> Result<()> {
        let shown = self.transcript_of(&member)?;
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
