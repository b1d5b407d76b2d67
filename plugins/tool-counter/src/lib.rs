//! A two-line footer: the model, context, tokens and cost; then the folder, branch and calls per tool.

use pihost_sdk::session::{self, Usage};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{Span, View, column, empty, line, row, span, spread};
use pihost_sdk::{Result, Shared, runtime};

pihost_sdk::plugin!(init);

/// Below this many columns, the tokens give way to the model and the cost.
const WIDE: u16 = 64;

/// What the footer shows that can change with no event.
#[derive(Default, PartialEq)]
struct Outside {
    branch: Option<String>,
    is_narrow: bool,
}

impl Outside {
    fn now() -> Self {
        Self { branch: session::git_branch(), is_narrow: ui::size().0 < WIDE }
    }
}

fn init() -> Result {
    if !runtime::has_terminal() {
        return Ok(());
    }
    let drawn = Shared::<Option<Outside>>::default();
    let draw = move || {
        let (usage, outside) = (session::totals(), Outside::now());
        let footer = column([figures(&usage, &outside), work(&usage, &outside)]);
        drawn.set(Some(outside));
        ui::show(Slot::Footer, "footer", footer)
    };
    readouts::on_change(draw);
    time::every(Duration::from_secs(1), async move || {
        let is_stale = drawn.with(|drawn| drawn.as_ref().is_some_and(|drawn| *drawn != Outside::now()));
        if is_stale { draw() } else { Ok(()) }
    });
    Ok(())
}

fn figures(usage: &Usage, outside: &Outside) -> View {
    let model = span(readouts::model_name()).color("muted");
    let cost = span(format!(" ${:.4}", usage.cost)).color("warning");
    if outside.is_narrow {
        return spread(model, row([readouts::context_meter(usage, 5), line(cost)]));
    }
    let tokens = |count| span(readouts::count(count)).color("success");
    let input = usage.input + usage.cache_read + usage.cache_write;
    let spent = [tokens(input), span(" in ").color("dim"), tokens(usage.output), span(" out").color("dim"), cost];
    spread(row([line([model, span(" ")]), readouts::context_meter(usage, 10)]), spent)
}

fn work(usage: &Usage, outside: &Outside) -> View {
    let cwd = runtime::about().cwd;
    let folder = cwd.rsplit('/').find(|name| !name.is_empty()).unwrap_or("/");
    let branch = outside.branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
    let place = line([span(folder).color("dim"), span(branch).color("success"), span("  ")]);
    row([place, empty().grow(), line(tally(&usage.tool_calls))])
}

fn tally(calls: &[(String, u32)]) -> Vec<Span> {
    if calls.is_empty() {
        return vec![span("no calls yet").color("dim")];
    }
    let entry = |(tool, count): &(String, u32)| {
        [span(" | ").color("dim"), span(tool).color("accent"), span(format!(" {count}")).color("success")]
    };
    calls.iter().flat_map(entry).skip(1).collect()
}
