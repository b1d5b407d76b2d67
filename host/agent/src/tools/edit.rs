//! The `edit` tool.

use anyhow::{Context, Result, bail};
use pihost_workspace::diff::{self, Hunk, Line};
use pihost_workspace::{read_regular, write_in_place};
use serde::Deserialize;
use serde_json::{Value, json};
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
    describe_change(&mut details, &path, &diff::hunks(&old, &new, CONTEXT_LINES));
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
fn describe_change(details: &mut Value, path: &str, hunks: &[Hunk]) {
    let width = hunks.last().map_or(1, |last| last.span.old.end.max(last.span.new.end).to_string().len());
    let row = |Line { sign, number, text }: &Line| {
        format!("{sign}{number:width$} {}", String::from_utf8_lossy(text).trim_end_matches(['\r', '\n']))
    };
    let shown: Vec<_> = hunks.iter().map(|hunk| hunk.lines.iter().map(row).collect::<Vec<_>>().join("\n")).collect();
    let first_changed =
        |hunk: &Hunk| hunk.span.new.start + 1 + hunk.lines.iter().take_while(|line| line.sign == ' ').count();
    details["diff"] = shown.join(&format!("\n {:width$} ...\n", "")).into();
    details["patch"] = format!("--- {path}\n+++ {path}\n{}", diff::unified(hunks)).into();
    details["firstChangedLine"] = hunks.first().map(first_changed).into();
}
