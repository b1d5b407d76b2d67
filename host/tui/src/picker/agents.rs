//! `/agents`: the child agents, to watch or to stop.

use anyhow::{Result, ensure};
use pihost_agent::{Member, Standing};

use super::{Flow, Item, List, Picked, Picker};
use crate::app::App;
use crate::fuzzy::Matching;
use crate::text::counted;

fn item(member: &Member) -> Item {
    let report = member.report.borrow();
    let (mark, token) = match report.standing {
        Standing::Running => ("●", "accent"),
        Standing::Done => ("✓", "success"),
        Standing::Failed => ("✗", "error"),
        Standing::Stopped => ("■", "muted"),
    };
    let doing = report.problem.as_ref().or(report.recent_calls.last().filter(|_| report.standing == Standing::Running));
    Item {
        lead: (format!("{}{mark} {}  ", "  ".repeat(member.depth - 1), member.name), token),
        keywords: member.prompt.clone(),
        ..Item::new(
            &member.id,
            doing.unwrap_or(&member.prompt),
            format!("{}  ${:.3}", counted(report.tool_calls as usize, "call", "calls"), report.usage.cost.total),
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
