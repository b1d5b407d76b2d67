//! A two-line footer: the model, context, tokens and cost; then the folder, branch and calls per tool.

use pihost_sdk::session::{self, Usage};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{Span, View, column, empty, line, row, span, spread};
use pihost_sdk::{Result, runtime};

pihost_sdk::plugin!(init);

/// Below this many columns, the tokens give way to the model and the cost.
const WIDE: u16 = 64;

fn init() -> Result {
    if runtime::has_terminal() {
        readouts::on_change(draw);
        readouts::on_outside_change(draw);
    }
    Ok(())
}

fn draw() -> Result {
    let usage = session::totals();
    let work = row([line(readouts::place()), line("  "), empty().grow(), line(tally(&usage.tool_calls))]);
    ui::show(Slot::Footer, "footer", column([figures(&usage), work]))
}

fn figures(usage: &Usage) -> View {
    let model = span(readouts::model_name()).color("muted");
    let cost = span(format!(" ${:.4}", usage.cost)).color("warning");
    if ui::size().0 < WIDE {
        return spread(model, row([readouts::context_meter(usage, 5), line(cost)]));
    }
    let tokens = |count| span(readouts::count(count)).color("success");
    let input = usage.input + usage.cache_read + usage.cache_write;
    let spent = [tokens(input), span(" in ").color("dim"), tokens(usage.output), span(" out").color("dim"), cost];
    spread(row([line([model, span(" ")]), readouts::context_meter(usage, 10)]), spent)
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
