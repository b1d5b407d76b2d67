//! The team, above the lead's editor.

use delegation::views::room;
use pihost_sdk::view::{View, border, line, row, span, spread};
use pihost_sdk::{runtime, ui};

use crate::packet::State;
use crate::picture::{Member, Picture, Standing};

/// Below this many columns, a row has no room for the meter.
const WIDE: u16 = 70;

fn mark(standing: Standing) -> (&'static str, &'static str) {
    match standing {
        Standing::Starting | Standing::Working => ("●", "accent"),
        Standing::Reported(State::Done) => ("✓", "success"),
        Standing::Dead | Standing::Unassigned | Standing::Reported(State::Failed) => ("✗", "error"),
        Standing::Approval | Standing::Reported(State::Question | State::Blocked | State::Paused) => ("!", "warning"),
        Standing::Stopped => ("■", "dim"),
        Standing::Idle | Standing::Reported(_) => ("○", "muted"),
    }
}

fn member_row(member: &Member, picture: &Picture, name_width: usize) -> View {
    let ((mark, color), status) = (mark(member.standing), &member.status);
    let left = [
        span(format!("{mark} ")).color(color),
        span(format!("{:name_width$} ", member.seat.name)).bold(),
        span(format!("{:10} ", member.standing.word())).color(color),
        span(member.task(&picture.run)).color("muted"),
    ];
    let cells = if ui::size().0 >= WIDE && runtime::has_terminal() { 8 } else { 0 };
    let cost = line(span(format!(" ${:.2}", status.cost)).color("warning"));
    spread(left, row([readouts::gauge(status.context, status.context_window, cells), cost]))
}

pub fn view(picture: &Picture) -> View {
    // Those that the user must see come first when there is no room for all.
    let mut members: Vec<_> = picture.members.iter().collect();
    let rows = room().saturating_sub(2).max(3);
    if members.len() > rows {
        members.sort_by_key(|member| {
            (!member.standing.needs_user(), member.standing != Standing::Dead, !member.standing.is_busy())
        });
    }
    let hidden = members.len().saturating_sub(rows);
    let name_width = members.iter().map(|member| member.seat.name.len()).max().unwrap_or(0);
    let mut lines: Vec<_> = members.iter().take(rows).map(|member| member_row(member, picture, name_width)).collect();
    lines.extend((hidden > 0).then(|| line(span(format!("and {hidden} more: /team status")).color("dim"))));
    let waiting = picture.members.iter().filter(|member| member.standing.needs_user()).count()
        + usize::from(picture.is_over_limit());
    lines.extend((waiting > 0).then(|| line(span(format!("{waiting} waiting for you: /team inbox")).color("warning"))));
    border(format!("{} · {}", picture.spending(), picture.run.branch()), lines)
}
