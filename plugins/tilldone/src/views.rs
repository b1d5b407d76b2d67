//! How the list looks.

use pihost_sdk::Json;
use pihost_sdk::tools::Output;
use pihost_sdk::ui::Rendering;
use pihost_sdk::view::{Span, View, column, line, span, spread, text};

use crate::list::{List, Status, Task};

const WIDGET_TASKS: usize = 3;

/// The most useful rows come first, since a small screen shows only those.
pub fn widget(list: &List) -> View {
    let started = list
        .with(Status::InProgress)
        .map(|task| line([span("● WORKING ON ").color("accent").bold(), span(format!("#{} {}", task.id, task.text))]));
    let others: Vec<_> = list.with(Status::Idle).chain(list.with(Status::Done).rev()).collect();
    // A finished list needs no more than its heading.
    let is_finished = list.with(Status::Done).count() == list.tasks.len();
    let shown = if is_finished { &[] } else { &others[..others.len().min(WIDGET_TASKS)] };
    let more = if is_finished { 0 } else { others.len() - shown.len() };
    let rows = shown.iter().enumerate().map(|(at, task)| match at + 1 == shown.len() && more > 0 {
        true => spread(entry(task), span(format!("+{more} more")).color("dim")),
        false => line(entry(task)),
    });
    column(started.chain([heading(list)]).chain(rows))
}

pub fn status(list: &List) -> Span {
    span(format!("tasks {}", progress(list))).color("muted")
}

pub fn whole(list: &List) -> View {
    let description = list.description.iter().map(|description| text(span(description).color("muted")));
    let tasks = list.tasks.iter().map(|task| text(entry(task)));
    column([heading(list)].into_iter().chain(description).chain(tasks).chain([line(span("Esc closes").color("dim"))]))
}

/// One row for a call, since the widget shows its effect.
pub fn call(arguments: &Json, output: Option<Output>) -> Rendering {
    let name = span("tilldone ").bold();
    let Some(output) = output else {
        let arguments: pihost_sdk::Value = arguments.parse().unwrap_or_default();
        return line([name, span(arguments["action"].as_str().unwrap_or_default())]).into();
    };
    let color = if output.is_error { "error" } else { "muted" };
    let said = |said: &str| [name.clone(), span(said).color(color)];
    Rendering { collapsed: line(said(&output.text.replace('\n', "; "))), expanded: Some(text(said(&output.text))) }
}

pub fn nudge(reminder: &str) -> Rendering {
    let open = reminder.lines().skip(1).count();
    let summary = span(format!("tilldone: reminded the model of its open tasks ({open})")).color("warning");
    Rendering { collapsed: line(summary), expanded: Some(text(reminder)) }
}

fn progress(list: &List) -> String {
    format!("{}/{}", list.with(Status::Done).count(), list.tasks.len())
}

fn heading(list: &List) -> View {
    let counts = [Status::Idle, Status::InProgress, Status::Done].map(|status| {
        let (mark, _, color) = status.looks();
        span(format!(" {mark} {}", list.with(status).count())).color(color)
    });
    spread([span(format!("[{}] ", progress(list))).color("warning"), span(list.name()).bold()], counts)
}

fn entry(task: &Task) -> [Span; 2] {
    let (mark, _, color) = task.status.looks();
    let shade = if task.status == Status::InProgress { "text" } else { "muted" };
    [span(format!("{mark} #{} ", task.id)).color(color), span(&task.text).color(shade)]
}
