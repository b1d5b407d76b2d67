//! The row of cards, which gives way to one line of names where it does not fit.

use delegation::{Run, Status, title, views};
use pihost_sdk::view::{View, border, column, line, row, span};
use pihost_sdk::{runtime, ui};

const CARD_COLUMNS: usize = 18;
const CARD_ROWS: usize = 3;
const ARROW: &str = " ──▶ ";

pub fn view(steps: &[Run]) -> View {
    let (width, room) = (usize::from(ui::size().0), views::room());
    let arrows = ARROW.chars().count() * steps.len().saturating_sub(1);
    let has_cards = runtime::has_terminal() && steps.len() * CARD_COLUMNS + arrows <= width && room >= CARD_ROWS + 3;
    let (top, used) = if has_cards { (cards(steps), CARD_ROWS) } else { (names(steps), 1) };
    let started: Vec<_> = steps.iter().filter(|step| step.status != Status::Idle).cloned().collect();
    let Some(last) = started.last() else { return top };

    let newest = &started[started.len().saturating_sub(room.saturating_sub(used + 1))..];
    let clock = match last.is_running() {
        true => pihost_sdk::view::elapsed(started[0].started),
        false => line(span(views::duration(started.iter().map(|step| step.seconds).sum())).color("dim")),
    };
    let place = line(span(format!("Step {} of {} · ", started.len(), steps.len())).color("muted"));
    let total = row([place, clock, line([views::total_cost(&started), views::hint()]).grow()]);
    column([top].into_iter().chain(newest.iter().map(views::summary)).chain([total]))
}

fn cards(steps: &[Run]) -> View {
    let card = |step: &Run| border(title(&step.agent), [views::state(step, "pending")]).grow();
    let arrow = || column([line(" "), line(span(ARROW).color("dim"))]);
    row(steps.iter().flat_map(|step| [arrow(), card(step)]).skip(1))
}

/// It starts from the newest step that has begun, if the whole chain is too long.
fn names(steps: &[Run]) -> View {
    let length: usize = steps.iter().map(|step| step.agent.chars().count() + 5).sum();
    let newest = steps.iter().rposition(|step| step.status != Status::Idle);
    let first = newest.filter(|_| length > usize::from(ui::size().0) + 3).unwrap_or(0);
    let name = |step: &Run| [span(" → ").color("dim"), views::mark(step.status), span(title(&step.agent))];
    line(steps[first..].iter().flat_map(name).skip(usize::from(first == 0)).collect::<Vec<_>>())
}
