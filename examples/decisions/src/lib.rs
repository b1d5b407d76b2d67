//! A tool, a command, a dialog, saved state, a status entry and a system prompt hook.
//!
//! The model records what has been settled. The list goes into each run's system prompt, so it outlasts compaction.

use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::tools::Tool;
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Result, Shared, commands, schema, view};
use serde::Deserialize;

pihost_sdk::plugin!(init);

/// Names the saved entries and the status entry.
const KEY: &str = "decisions";

type Decisions = Shared<Vec<String>>;

#[derive(Deserialize)]
struct Decide {
    decision: String,
}

fn init() -> Result {
    let decisions = Decisions::default();

    session::on(Moment::SessionStart, async move |_| {
        decisions.set(session::last_saved(KEY)?.unwrap_or_default());
        show_count(decisions)
    });

    Tool::new("decide", "Record a decision that later work must respect")
        .required("decision", schema::string("One sentence"))
        .add(async move |Decide { decision }, _| {
            change(decisions, |list| list.push(decision))?;
            Ok("Recorded.")
        })?;

    commands::add("undecide", "Withdraw a decision", async move |_| {
        if decisions.with(Vec::is_empty) {
            ui::info("Nothing has been decided yet.");
        } else if let Some(chosen) = ui::select("Withdraw which decision?", decisions.get()).await {
            change(decisions, |list| list.retain(|decision| *decision != chosen))?;
        }
        Ok(())
    })?;

    steer::intercept(Hook::SystemPrompt, async move |prompt| {
        let list = decisions.get();
        Ok((!list.is_empty()).then(|| format!("{}\n\nDecided so far:\n- {}", prompt.value, list.join("\n- "))))
    })?;
    Ok(())
}

fn change(decisions: Decisions, edit: impl FnOnce(&mut Vec<String>)) -> Result {
    decisions.update(edit);
    decisions.with(|list| session::save(KEY, list))?;
    show_count(decisions)
}

fn show_count(decisions: Decisions) -> Result {
    match decisions.with(Vec::len) {
        0 => ui::hide(Slot::Status, KEY),
        count => ui::show(Slot::Status, KEY, view::span(format!("{count} decided")).color("muted"))?,
    }
    Ok(())
}
