//! The `grep`, `find` and `ls` tools, on ripgrep's libraries.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use globset::GlobBuilder;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::overrides::OverrideBuilder;
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{MAX_BYTES, count, locate, visible};
use crate::agent::Agent;
use crate::text::{head, size};
use crate::tool::ToolOutput;

const MAX_LINE_CHARS: usize = 500;
/// A file with a longer line than this is passed over, so memory stays flat.
const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Arguments {
    #[serde(default)]
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    literal: bool,
    context: Option<f64>,
    limit: Option<f64>,
}

impl Arguments {
    fn root(&self, agent: &Agent) -> Result<PathBuf> {
        let written = self.path.as_deref().unwrap_or(".");
        let root = visible(&agent.workspace, &locate(&agent.workspace, written))?;
        if !root.exists() {
            bail!("Path not found: {written}");
        }
        Ok(root)
    }
}

/// Links are not followed, so beneath a real root every path is real.
fn walker(root: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    walker
}

fn relative(entry: &DirEntry, root: &Path) -> String {
    let inside = entry.path().strip_prefix(root).ok().filter(|inside| !inside.as_os_str().is_empty());
    inside.unwrap_or(entry.file_name().as_ref()).to_string_lossy().into_owned()
}

/// Rows up to the byte cap, then notes. `overflow` names what there were too many of, and the limit.
fn listing(
    rows: impl IntoIterator<Item = String>,
    if_empty: &str,
    overflow: Option<(&str, usize)>,
    mut notes: Vec<String>,
) -> ToolOutput {
    notes.extend(overflow.map(|(what, limit)| {
        format!("{limit} {what} limit reached. Use limit={} for more, or narrow the search", limit * 2)
    }));
    let mut text = String::new();
    for row in rows {
        if text.len() + row.len() > MAX_BYTES {
            notes.push(format!("{} limit reached", size(MAX_BYTES as u64)));
            break;
        }
        text = text + &row + "\n";
    }
    let notes: String = notes.iter().map(|note| format!("\n\n[{note}]")).collect();
    ToolOutput::success(format!("{}{notes}", if text.is_empty() { if_empty } else { text.trim_end_matches('\n') }))
}

/// One file's rows, each marked if it is a match rather than context.
struct FileRows<'a> {
    name: &'a str,
    rows: Vec<(bool, String)>,
    matches_left: usize,
    cancel: &'a CancellationToken,
}

impl FileRows<'_> {
    fn add(&mut self, is_match: bool, number: Option<u64>, line: &[u8]) -> io::Result<bool> {
        let line = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE_CHARS * 4 + 4)]);
        let line = line.trim_end_matches(['\r', '\n']);
        let (text, mark) = match line.char_indices().nth(MAX_LINE_CHARS) {
            Some((end, _)) => (head(line, end), "... [truncated]"),
            None => (line, ""),
        };
        let (name, number, separator) = (self.name, number.unwrap_or_default(), if is_match { ':' } else { '-' });
        self.rows.push((is_match, format!("{name}{separator}{number}{separator} {text}{mark}")));
        self.matches_left -= usize::from(is_match);
        // No row is shorter than four bytes, so more than this could never be shown.
        Ok(self.matches_left > 0 && self.rows.len() < MAX_BYTES / 4 && !self.cancel.is_cancelled())
    }
}

impl Sink for FileRows<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.add(true, found.line_number(), found.bytes())
    }

    fn context(&mut self, _: &Searcher, around: &SinkContext) -> io::Result<bool> {
        self.add(false, around.line_number(), around.bytes())
    }
}

#[derive(Default)]
struct Found {
    by_file: BTreeMap<String, Vec<(bool, String)>>,
    matches: usize,
    hidden: usize,
    unreadable: usize,
}

pub(super) fn grep(arguments: Arguments, agent: &Agent, cancel: &CancellationToken) -> Result<ToolOutput> {
    let (root, limit, context) =
        (arguments.root(agent)?, count(arguments.limit, 100).min(MAX_BYTES), count(arguments.context, 0).min(100));
    let matcher = (RegexMatcherBuilder::new().case_insensitive(arguments.ignore_case).fixed_strings(arguments.literal))
        .multi_line(true)
        .crlf(true)
        .build(&arguments.pattern)
        .context("The pattern is not a valid regular expression. For plain text, set literal")?;
    let mut only = OverrideBuilder::new(&root);
    arguments.glob.iter().try_for_each(|glob| only.add(glob).map(drop))?;
    let (only, found) = (only.build()?, Mutex::new(Found::default()));
    let (root, matcher, only, found) = (&root, &matcher, &only, &found);
    walker(root).build_parallel().run(|| {
        let mut searcher =
            (SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES)))
                .line_terminator(grep_matcher::LineTerminator::crlf())
                .before_context(context)
                .after_context(context)
                .build();
        Box::new(move |entry| {
            let is_wanted = |entry: &DirEntry| {
                entry.file_type().is_some_and(|kind| kind.is_file()) && !only.matched(entry.path(), false).is_ignore()
            };
            match entry {
                Ok(entry) if !is_wanted(&entry) => {}
                Ok(entry) if agent.workspace.confinement.policies.hider(entry.path()).is_some() => {
                    found.lock().hidden += 1
                }
                Ok(entry) => {
                    let name = relative(&entry, root);
                    let mut file = FileRows { name: &name, rows: Vec::new(), matches_left: limit + 1, cancel };
                    let failed = searcher.search_path(matcher, entry.path(), &mut file).is_err();
                    let mut found = found.lock();
                    found.unreadable += usize::from(failed);
                    found.matches += limit + 1 - file.matches_left;
                    found.by_file.extend((!file.rows.is_empty()).then(|| (name.clone(), file.rows)));
                }
                Err(_) => found.lock().unreadable += 1,
            }
            if cancel.is_cancelled() || found.lock().matches > limit { WalkState::Quit } else { WalkState::Continue }
        })
    });
    if cancel.is_cancelled() {
        return Ok(ToolOutput::aborted());
    }

    let Found { by_file, matches, hidden, unreadable } = std::mem::take(&mut *found.lock());
    let mut shown = 0;
    let rows = by_file.into_values().flatten().map_while(|(is_match, row)| {
        shown += usize::from(is_match);
        (shown <= limit).then_some(row)
    });
    let skipped = [(hidden, "protected"), (unreadable, "unreadable")].into_iter().filter(|(files, _)| *files > 0);
    let notes = skipped.map(|(files, why)| format!("{files} {why} file(s) not searched")).collect();
    Ok(listing(rows, "No matches found", (matches > limit).then_some(("matches", limit)), notes))
}

pub(super) fn find(arguments: Arguments, agent: &Agent, cancel: &CancellationToken) -> Result<ToolOutput> {
    let (root, limit) = (arguments.root(agent)?, count(arguments.limit, 1000).min(MAX_BYTES));
    let pattern = arguments.pattern.trim_start_matches("./");
    let glob = if pattern.starts_with('/') { pattern.to_owned() } else { format!("**/{pattern}") };
    let glob = GlobBuilder::new(&glob)
        .literal_separator(true)
        .case_insensitive(!pattern.contains(char::is_uppercase))
        .build()?
        .compile_matcher();
    let row = |entry: DirEntry| {
        let path = if pattern.starts_with('/') { entry.path() } else { entry.path().strip_prefix(&root).ok()? };
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        let is_found = entry.depth() > 0 && glob.is_match(path);
        (is_found && agent.workspace.confinement.policies.hider(entry.path().parent()?).is_none())
            .then(|| relative(&entry, &root) + slash)
    };
    let rows = Mutex::new(Vec::new());
    walker(&root).build_parallel().run(|| {
        Box::new(|entry| {
            let is_full = entry.ok().and_then(row).is_some_and(|row| {
                let mut rows = rows.lock();
                rows.push(row);
                rows.len() > limit
            });
            if is_full || cancel.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
        })
    });
    let mut rows = rows.into_inner();
    if cancel.is_cancelled() {
        return Ok(ToolOutput::aborted());
    }
    rows.sort();
    let overflow = (rows.len() > limit).then_some(("results", limit));
    Ok(listing(rows.into_iter().take(limit), "No files found matching pattern", overflow, Vec::new()))
}

pub(super) fn ls(arguments: Arguments, agent: &Agent, _: &CancellationToken) -> Result<ToolOutput> {
    let (root, limit) = (arguments.root(agent)?, count(arguments.limit, 500).min(MAX_BYTES));
    if !root.is_dir() {
        bail!("Not a directory: {}", arguments.path.unwrap_or_default());
    }
    let mut names = fs::read_dir(&root)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort_by_cached_key(|name| name.to_string_lossy().to_lowercase());
    let rows = names
        .iter()
        .take(limit)
        .map(|name| format!("{}{}", name.display(), if root.join(name).is_dir() { "/" } else { "" }));
    Ok(listing(rows, "(empty directory)", (names.len() > limit).then_some(("entries", limit)), Vec::new()))
}
