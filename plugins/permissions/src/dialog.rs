//! The dialog for a call whose approval can be remembered.

use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Result, Value, files, runtime, view};
use similar::TextDiff;

use crate::approvals::{Approval, Choice};

const PREVIEW_KEY: &str = "preview";
const PREVIEW_LINES: usize = 14;
const PREVIEW_COLUMNS: usize = 400;
/// Past this many lines, finding the smallest diff could take too long.
const MAX_COMPARED_LINES: usize = 5_000;
const SHOW_ALL: &str = "Show all of it";
const REFUSE: &str = "No";

/// Takes the preview down, even when the user aborts the run.
struct Preview;

impl Drop for Preview {
    fn drop(&mut self) {
        ui::hide(Slot::AboveEditor, PREVIEW_KEY);
    }
}

/// `None` if the user refuses.
pub async fn ask(tool: &str, arguments: &Value, offer: &Approval) -> Result<Option<Choice>> {
    let text = |key: &str| arguments[key].as_str().unwrap_or_default();
    let (title, details) = match (tool, offer) {
        (_, Approval::File(path)) => (format!("Allow this {tool} of {}?", text("path")), diff(tool, path, arguments)),
        ("bash", _) => ("Allow this command?".into(), format!("$ {}", text("command"))),
        _ => (format!("Allow this call of {tool}?"), format!("{arguments:#}")),
    };
    let title = runtime::caller().map(|child| format!("Agent {child}: {title}")).unwrap_or(title);
    let mut choices = vec![("Yes".to_owned(), Choice::Once)];
    let blanket = matches!(offer, Approval::File(_)).then_some(Approval::ProjectWrites);
    for approval in [offer.clone()].into_iter().chain(blanket) {
        choices.push((format!("Yes, and allow {approval} for this session"), Choice::Session(approval)));
    }
    choices.push((format!("Yes, and always allow {offer} in this project"), Choice::Always(offer.clone())));

    let _preview = show(&details)?;
    let is_cut = details.lines().count() > PREVIEW_LINES || details.lines().any(|line| line.len() > PREVIEW_COLUMNS);
    loop {
        let labels = choices.iter().map(|(label, _)| label.as_str()).chain([REFUSE]).chain(is_cut.then_some(SHOW_ALL));
        match ui::select(&title, labels).await.as_deref() {
            Some(SHOW_ALL) => _ = ui::editor("Changes made here are not kept", &details).await,
            answer => {
                let chosen = choices.into_iter().find(|(label, _)| Some(label.as_str()) == answer);
                return Ok(chosen.map(|(_, choice)| choice));
            }
        }
    }
}

fn show(details: &str) -> Result<Preview> {
    let row = |line: &str| {
        let color = match line.as_bytes().first() {
            Some(b'+') => "success",
            Some(b'-') => "error",
            Some(b'$') => "accent",
            _ => "muted",
        };
        view::text(view::span(&line[..line.floor_char_boundary(PREVIEW_COLUMNS)]).color(color))
    };
    let hidden = details.lines().skip(PREVIEW_LINES).count();
    let more = (hidden > 0).then(|| view::line(view::span(format!("... and {hidden} more lines")).color("warning")));
    ui::show(Slot::AboveEditor, PREVIEW_KEY, view::column(details.lines().take(PREVIEW_LINES).map(row).chain(more)))?;
    Ok(Preview)
}

fn diff(tool: &str, path: &str, arguments: &Value) -> String {
    let text = |value: &Value, key: &str| value[key].as_str().unwrap_or_default().to_owned();
    if tool == "edit" {
        let edits = arguments["edits"].as_array().map_or(std::slice::from_ref(arguments), Vec::as_slice);
        return edits
            .iter()
            .map(|edit| compare(&text(edit, "oldText"), &text(edit, "newText")))
            .collect::<Vec<_>>()
            .join("...\n");
    }
    let new = text(arguments, "content");
    match files::read_text_if_exists(path) {
        Ok(old) => compare(&old.unwrap_or_default(), &new),
        Err(_) => format!("(whatever the file holds now cannot be shown)\n{}", compare("", &new)),
    }
}

fn compare(old: &str, new: &str) -> String {
    if old.lines().count().min(new.lines().count()) > MAX_COMPARED_LINES {
        return compare(old, "") + &compare("", new);
    }
    let diff = TextDiff::from_lines(old, new);
    let group = |operations: &Vec<_>| {
        let changes = operations.iter().flat_map(|operation| diff.iter_changes(operation));
        changes
            .map(|change| format!("{}{}\n", change.tag(), change.value().trim_end_matches(['\r', '\n'])))
            .collect::<String>()
    };
    diff.grouped_ops(2).iter().map(group).collect::<Vec<_>>().join("...\n")
}
