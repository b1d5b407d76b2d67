//! The `edit` tool.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use pihost_workspace::{read_regular, write_in_place};
use serde::Deserialize;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use tokio_util::sync::CancellationToken;

use super::matching::Haystack;
use super::write::refuse_replacement_characters;
use super::{locate, seen, writable};
use crate::agent::Agent;
use crate::tool::ToolOutput;

const MAX_FILE: u64 = 64 << 20;
const CONTEXT_LINES: usize = 4;
const BOM: &str = "\u{feff}";

#[derive(Deserialize)]
pub(super) struct Arguments {
    path: String,
    edits: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Edit {
    old_text: String,
    new_text: String,
}

pub(super) fn edit(Arguments { path, edits }: Arguments, agent: &Agent, _: &CancellationToken) -> Result<ToolOutput> {
    let _alone = agent.workspace.file_changes.lock();
    let real = writable(&agent.workspace, &locate(&agent.workspace, &path))?;
    let failed = || format!("Could not edit file: {path}");
    let old = read_regular(&real, MAX_FILE).with_context(failed)?;
    edits.iter().try_for_each(|edit| refuse_replacement_characters(&path, &old, &edit.new_text))?;
    let new = apply(&old, &edits, &path)?;
    write_in_place(&real, &new).with_context(failed)?;

    // An edit shows the model nothing of a change that it had missed.
    let mut details = if seen::is_outdated(agent, &real, &old) { json!({}) } else { seen::details(&real, &new) };
    describe_change(&mut details, &path, &String::from_utf8_lossy(&old), &String::from_utf8_lossy(&new));
    Ok(ToolOutput {
        details: Some(details),
        ..ToolOutput::success(format!("Successfully replaced {} block(s) in {path}.", edits.len()))
    })
}

fn apply(old: &[u8], edits: &[Edit], path: &str) -> Result<Vec<u8>> {
    if edits.is_empty() {
        bail!("No changes made to {path}. The list of edits is empty.");
    }
    let body = old.strip_prefix(BOM.as_bytes()).unwrap_or(old);
    let (haystack, mut spans) = (Haystack::new(body), Vec::new());
    for (index, edit) in edits.iter().enumerate() {
        let which = |alone: &str| if edits.len() == 1 { alone.into() } else { format!("edits[{index}]") };
        let needle = edit.old_text.trim_start_matches(BOM);
        if needle.is_empty() {
            bail!("{} is empty. To create or replace a whole file, use write.", which("oldText"));
        }
        match haystack.find(needle).as_slice() {
            [only] => spans.push((only.clone(), index)),
            [] => bail!(
                "Could not find {} in {path}. It must match exactly, with its indentation.",
                which("the exact text")
            ),
            all => bail!(
                "Found {} occurrences of {} in {path}. Include more of the text around it.",
                all.len(),
                which("the text")
            ),
        }
    }
    spans.sort_by_key(|(span, _)| span.start);
    if let Some([(_, first), (_, second)]) = spans.windows(2).find(|pair| pair[0].0.end > pair[1].0.start) {
        bail!("edits[{first}] and edits[{second}] overlap in {path}. Join them into one.");
    }

    let (mut new, mut copied) = (old[..old.len() - body.len()].to_vec(), 0);
    for (span, index) in spans {
        let text = edits[index].new_text.as_str();
        let text = if span.start == 0 && !new.is_empty() { text.trim_start_matches(BOM) } else { text };
        new.extend_from_slice(&body[copied..span.start]);
        new.extend_from_slice(text.replace("\r\n", "\n").replace('\n', haystack.line_ending(span.start)).as_bytes());
        copied = span.end;
    }
    new.extend_from_slice(&body[copied..]);
    if new == old {
        bail!("No changes made to {path}. The new text is the same as the old.");
    }
    Ok(new)
}

/// The diff is taken from the bytes that were written, so it cannot differ from them.
fn describe_change(details: &mut Value, path: &str, old: &str, new: &str) {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    let groups = diff.grouped_ops(CONTEXT_LINES);
    let width = groups
        .iter()
        .flatten()
        .last()
        .map_or(1, |last| last.old_range().end.max(last.new_range().end).to_string().len());
    let (mut rows, mut first_changed) = (Vec::new(), None);
    for group in &groups {
        rows.extend((!rows.is_empty()).then(|| format!(" {:width$} ...", "")));
        for operation in group {
            for change in diff.iter_changes(operation) {
                let number = change.new_index().or(change.old_index()).unwrap_or_default() + 1;
                if change.tag() != ChangeTag::Equal {
                    first_changed.get_or_insert(operation.new_range().start + 1);
                }
                rows.push(format!("{}{number:width$} {}", change.tag(), change.value().trim_end_matches(['\r', '\n'])));
            }
        }
    }
    details["diff"] = rows.join("\n").into();
    details["patch"] = diff.unified_diff().context_radius(CONTEXT_LINES).header(path, path).to_string().into();
    details["firstChangedLine"] = first_changed.into();
}
