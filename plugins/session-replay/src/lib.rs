//! `/replay`: the current branch as a timeline, in which any message can be opened.

mod entry;

use pihost_sdk::ui::{self, Overlay};
use pihost_sdk::view::{View, column, items, line, markdown, span, text};
use pihost_sdk::{Result, commands, conversation, runtime, time};

use crate::entry::{Entry, Width};

pihost_sdk::plugin!(init);

/// A view's size is limited, so it holds only this many entries on each side of the selected one.
const REACH: usize = 100;
/// As many as fit in a notice.
const NOTICE_ENTRIES: usize = 30;

fn init() -> Result {
    commands::add("replay", "Show the session as a timeline", async |_| {
        let entries = entry::timeline(conversation::history(None)?, time::utc_offset);
        match entries.len() {
            0 => ui::warning("There is nothing to replay yet."),
            _ if runtime::has_terminal() => browse(&entries).await?,
            count => {
                let newest = &entries[count.saturating_sub(NOTICE_ENTRIES)..];
                let rows: String = newest.iter().map(|entry| format!("\n{}", entry.row(Width::Wide))).collect();
                ui::info(format!("The last {} of {count} messages:{rows}", newest.len()));
            }
        }
        Ok(())
    })?;
    Ok(())
}

async fn browse(entries: &[Entry]) -> Result {
    let last = entries.len() - 1;
    let (mut at, mut is_open) = (last, false);
    let overlay = Overlay::open(list(entries, at))?;
    while let Some(press) = overlay.key().await {
        let page = usize::from(ui::size().1 / 2);
        // In an open message, the keys that scroll are the host's.
        match (press.key.as_str(), is_open) {
            ("escape" | "q", false) => break,
            ("escape" | "q" | "enter", _) => is_open = !is_open,
            ("up" | "k", false) | ("left", true) => at = at.saturating_sub(1),
            ("down" | "j", false) | ("right", true) => at = last.min(at + 1),
            ("pageUp", false) => at = at.saturating_sub(page),
            ("pageDown", false) => at = last.min(at + page),
            ("home", false) => at = 0,
            ("end", false) => at = last,
            _ => continue,
        }
        overlay.update(if is_open { opened(entries, at) } else { list(entries, at) })?;
    }
    Ok(())
}

fn heading(entries: &[Entry], at: usize, keys: &str) -> View {
    line([span(format!("{} of {}  ", at + 1, entries.len())).bold(), span(keys).color("dim")])
}

fn list(entries: &[Entry], at: usize) -> View {
    let width = if ui::size().0 < 60 { Width::Narrow } else { Width::Wide };
    let first = at.saturating_sub(REACH);
    let rows = entries[first..].iter().take(2 * REACH).map(|entry| entry.row(width));
    column([heading(entries, at, "Enter opens · Esc closes"), items(rows, Some(at - first))])
}

fn opened(entries: &[Entry], at: usize) -> View {
    let entry = &entries[at];
    let title = span(entry.title()).color(if entry.message.is_error { "error" } else { "accent" });
    let body = if entry.is_prose() { markdown(entry.body()) } else { text(entry.body()) };
    column([heading(entries, at, "←→ steps · Esc goes back"), line(title.bold()), body])
}
