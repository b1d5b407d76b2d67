//! How runs look: in widgets, in the transcript and in the footer.

use agent_files::title;
use pihost_sdk::tools::Output;
use pihost_sdk::ui::{self, Rendering, Slot};
use pihost_sdk::view::{Span, View, border, column, elapsed, line, markdown, row, span, spread, text};
use pihost_sdk::{Result, json, runtime, session};
use readouts::plural;
use serde::Deserialize;

use crate::text::first_line;
use crate::{Run, Status};

/// Below this many columns, figures give way to words.
const WIDE: u16 = 64;
const NARROWEST_CARD: usize = 20;
const CARD_ROWS: usize = 4;
const COLLAPSED_RUNS: usize = 8;
/// These two keep a call's view within the host's limits.
const EXPANDED_RUNS: usize = 24;
const EXPANDED_CHARS: usize = 32_000;

pub fn mark(status: Status) -> Span {
    let (mark, color) = match status {
        Status::Idle => ("○ ", "dim"),
        Status::Running => ("● ", "accent"),
        Status::Done => ("✓ ", "success"),
        Status::Error => ("✗ ", "error"),
        Status::Stopped => ("■ ", "warning"),
    };
    span(mark).color(color)
}

/// The rows that widgets share.
pub fn room() -> usize {
    (usize::from(ui::size().1) / 3).max(2)
}

fn clock(run: &Run) -> View {
    match (run.status, run.seconds) {
        (Status::Idle, _) => line(""),
        (Status::Running, _) => elapsed(run.started),
        (_, seconds) => line(span(duration(seconds)).color("dim")),
    }
}

pub fn duration(seconds: u64) -> String {
    if seconds < 60 { format!("{seconds}s") } else { format!("{}m {}s", seconds / 60, seconds % 60) }
}

/// Nothing for what is free.
pub fn cost(dollars: f64) -> Span {
    span(if dollars > 0.0 { format!(" ${dollars:.3}") } else { String::new() }).color("warning")
}

pub fn total_cost(runs: &[Run]) -> Span {
    cost(runs.iter().map(|run| run.cost).sum())
}

pub fn hint() -> Span {
    span(" · /agents opens one").color("dim")
}

fn name(run: &Run) -> Span {
    if run.status == Status::Idle { span(title(&run.agent)).color("muted") } else { span(title(&run.agent)).bold() }
}

fn latest(run: &Run) -> Span {
    match run.status {
        _ if run.latest.is_empty() => span(first_line(&run.task)).color("dim"),
        Status::Error => span(&run.latest).color("error"),
        _ => span(&run.latest).color("muted"),
    }
}

/// One row: the mark, the name and `detail`, and at the right edge calls, time and cost.
fn headed(run: &Run, detail: Span) -> View {
    let left = [mark(run.status), name(run), span("  "), detail];
    if ui::size().0 < WIDE || run.status == Status::Idle {
        return spread(left, clock(run));
    }
    let calls =
        if run.tool_calls > 0 { format!("{} · ", plural(run.tool_calls as usize, "call")) } else { String::new() };
    spread(left, row([line(span(calls).color("dim")), clock(run), line(cost(run.cost))]))
}

/// One row, with what it is doing or what came of it.
pub fn summary(run: &Run) -> View {
    headed(run, latest(run))
}

/// A row with its task, and one with what it is doing or what came of it.
pub fn detailed(run: &Run) -> View {
    let below = (!run.latest.is_empty()).then(|| line([span("  "), latest(run)]));
    column([headed(run, span(first_line(&run.task)))].into_iter().chain(below))
}

/// Fits runs into `rows`, keeping their order. If some must go, those at work stay, and a last row counts the rest.
pub fn list(runs: &[Run], rows: usize) -> View {
    if runs.len() * 2 <= rows {
        return column(runs.iter().map(detailed));
    }
    if runs.len() <= rows {
        return column(runs.iter().map(summary));
    }
    let mut order: Vec<_> = (0..runs.len()).collect();
    order.sort_by_key(|at| (!runs[*at].is_running(), runs[*at].status != Status::Error));
    let hidden = order.split_off(rows.saturating_sub(1).max(1));
    order.sort_unstable();
    let more = span(format!("  and {} more: {}", hidden.len(), tally(hidden.iter().map(|at| &runs[*at]))));
    column(order.into_iter().map(|at| summary(&runs[at])).chain([line(more.color("dim"))]))
}

/// Such as `2 running, 1 done`.
pub fn tally<'a>(runs: impl IntoIterator<Item = &'a Run> + Clone) -> String {
    let count = |status: Status| {
        let count = runs.clone().into_iter().filter(|run| run.status == status).count();
        (count > 0).then(|| format!("{count} {}", status.word()))
    };
    let all = [Status::Running, Status::Done, Status::Error, Status::Stopped, Status::Idle];
    all.into_iter().filter_map(count).collect::<Vec<_>>().join(", ")
}

/// The mark, a word and the time.
pub fn state(run: &Run, idle: &str) -> View {
    let word = if run.status == Status::Idle { idle } else { run.status.word() };
    row([line([mark(run.status), span(format!("{word} ")).color("muted")]), clock(run)])
}

fn card(run: &Run, width: usize) -> View {
    if run.status == Status::Idle {
        return border(title(&run.agent), [line([mark(run.status), span(first_line(&run.task)).color("dim")])]);
    }
    let gauge = (width >= 38).then(|| readouts::gauge(run.context, run.context_window, 5));
    let figures = row(gauge.into_iter().chain([line(cost(run.cost))]));
    border(title(&run.agent), [spread(state(run, ""), figures), line(first_line(&run.task))])
}

fn chip(run: &Run, width: usize) -> View {
    let spent = cost(if width >= 25 { run.cost } else { 0.0 });
    row([line([mark(run.status), name(run), span(" ")]), clock(run), line(spent)])
}

/// Everyone in a fixed place: as cards where there is room, and else as one line each. Beneath is a full row for each
/// that is at work. `columns` of `None` suits the number of runs.
pub fn grid(runs: &[Run], columns: Option<u8>) -> View {
    let (width, room) = (usize::from(ui::size().0), room());
    let wanted = columns.map_or(if runs.len() == 4 { 2 } else { runs.len().min(3) }, usize::from);
    let columns = wanted.min(width / NARROWEST_CARD).max(1);
    let (busy, rows): (Vec<_>, _) =
        (runs.iter().filter(|run| run.is_running()).cloned().collect(), runs.len().div_ceil(columns));
    let arrange = |cell: &dyn Fn(&Run) -> View| pihost_sdk::view::grid(columns as u8, runs.iter().map(cell));
    let (places, used) = match rows {
        _ if rows * CARD_ROWS < room => (arrange(&|run| card(run, width / columns)), rows * CARD_ROWS),
        _ if rows < room => (arrange(&|run| chip(run, width / columns)), rows),
        _ => return list(runs, room),
    };
    let has_tasks = used > rows && busy.len() <= room - used;
    column([places, if has_tasks { column(busy.iter().map(summary)) } else { list(&busy, room - used) }])
}

/// Such as `3 turns ↑1.2k ↓300 R4.0k $0.012 ctx 2% openai/gpt-5`.
fn usage(run: &Run) -> String {
    let counts = [("↑", run.input), ("↓", run.output), ("R", run.cache_read), ("W", run.cache_write)];
    let tokens = counts.iter().filter(|(_, n)| *n > 0).map(|(sign, n)| format!(" {sign}{}", readouts::count(*n)));
    let (turns, context) = (plural(run.turns as usize, "turn"), readouts::count(run.context));
    format!("{turns}{}{} ctx:{context} {}", tokens.collect::<String>(), cost(run.cost).text, run.model)
}

fn in_full(run: &Run) -> View {
    let head = [headed(run, span("")), text(span(&run.task).color("dim"))];
    if run.status == Status::Idle {
        return column(head);
    }
    let earlier = (run.tool_calls as usize).saturating_sub(run.recent_calls.len());
    let earlier = (earlier > 0).then(|| format!("{earlier} earlier calls are in /agents"));
    let calls = earlier.into_iter().chain(run.recent_calls.iter().map(|call| format!("→ {call}")));
    let problem = run.problem.iter().map(|problem| text(span(problem).color("error")));
    let end = [markdown(&run.text), line(span(usage(run)).color("dim"))];
    column(head.into_iter().chain(calls.map(|call| line(span(call).color("muted")))).chain(problem).chain(end))
}

#[derive(Deserialize)]
struct Details {
    runs: Vec<Run>,
}

/// The details of a tool's result or of a message, for [`transcript`] to draw.
pub fn details(runs: &[Run]) -> pihost_sdk::Value {
    json!({ "runs": runs.iter().map(|run| run.abridged(EXPANDED_CHARS / runs.len())).collect::<Vec<_>>() })
}

/// A tool's result, which is an error unless every run is done.
pub fn output(text: String, runs: &[Run]) -> Result<Output> {
    Output { is_error: !runs.iter().all(Run::is_done), ..Output::text(text) }.with_details(&details(runs))
}

/// Draws a tool's call under `heading`: a row for each run, and after Ctrl+O its task, calls, answer and usage.
pub fn transcript(heading: View, output: Option<Output>) -> Rendering {
    let Some(output) = output else { return heading.into() };
    let Some(Details { runs }) = output.details.and_then(|details| details.parse().ok()) else {
        let color = if output.is_error { "error" } else { "muted" };
        return column([heading, text(span(crate::text::abridge(&output.text, 1000)).color(color))]).into();
    };
    let collapsed = column([heading.clone(), list(&runs, runs.len().min(COLLAPSED_RUNS))]);
    let (first, rest) = runs.split_at(runs.len().min(EXPANDED_RUNS));
    let expanded =
        [heading].into_iter().chain(first.iter().map(in_full)).chain([list(rest, rest.len().min(COLLAPSED_RUNS))]);
    Rendering { collapsed, expanded: Some(column(expanded)) }
}

/// A call's first row: the tool, whom it asks, and the task.
pub fn heading(tool: &str, subject: &str, task: &str) -> View {
    let subject = if subject.is_empty() { String::new() } else { format!("{subject}  ") };
    line([span(format!("{tool} ")).bold(), span(subject).color("accent"), span(first_line(task))])
}

/// Shows the model and `label`, the folder and branch, the cost with children's, and the context meter.
pub fn footer(label: &str) -> Result {
    if !runtime::has_terminal() {
        return Ok(());
    }
    let (usage, columns) = (session::totals(), ui::size().0);
    let identity = [span(readouts::model_name()).color("dim"), span(" · ").color("dim"), span(label).color("accent")];
    let spent = line(span(format!("${:.3} ", usage.cost)).color("warning"));
    let figures = row([spent, readouts::context_meter(&usage, if columns < WIDE { 5 } else { 10 })]);
    let place = readouts::place();
    let length = identity.iter().chain(&place).map(|span| span.text.chars().count()).sum::<usize>();
    let footer = match length + 32 <= usize::from(columns) {
        true => spread([&identity[..], &[span(" · ").color("dim")], &place].concat(), figures),
        false => column([line(identity), spread(place, figures)]),
    };
    ui::show(Slot::Footer, "footer", footer)
}
