//! Counts calls per tool, as coloured chips above the editor.

use pihost_sdk::Result;
use pihost_sdk::session::{self, Moment};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{span, text};

pihost_sdk::plugin!(init);

const COLORS: [&str; 6] = ["accent", "success", "warning", "customMessageLabel", "mdCode", "syntaxNumber"];

fn init() -> Result {
    for moment in [Moment::SessionStart, Moment::ToolEnd] {
        session::on(moment, async |_| draw());
    }
    Ok(())
}

fn draw() -> Result {
    let calls = session::totals().tool_calls;
    let total: u32 = calls.iter().map(|(_, count)| count).sum();
    let mut spans = vec![span(format!("Tools ({total}):")).color("muted")];
    for ((tool, count), color) in calls.iter().zip(COLORS.into_iter().cycle()) {
        // No-break spaces keep a chip on one row.
        let chip = span(format!("\u{a0}{tool}\u{a0}{count}\u{a0}"));
        spans.extend([span(" "), chip.color(color).background("selectedBg")]);
    }
    ui::show(Slot::AboveEditor, "tools", text(spans))
}
