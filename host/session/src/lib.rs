//! Sessions, in Pi's format: an append-only JSONL file whose entries form a tree.
//!
//! A [`Session`] holds the tree and the model's view of its current branch. Lines are never rewritten, so entries and
//! fields that pihost does not know stay as they are. A [`Shelf`] finds the sessions of one project.

mod entry;
mod file;
mod load;
mod shelf;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
pub use entry::{Entry, Header, Record};
use file::SessionFile;
use pihost_model::{Message, ThinkingLevel, Usage};
use serde_json::Value;
pub use shelf::Shelf;

pub struct Session {
    header: Header,
    /// In file order. The last one is the leaf.
    entries: Vec<Entry>,
    ids: HashSet<u32>,
    file: Option<SessionFile>,
    /// The positions of the entries from the root to the leaf.
    branch: Vec<usize>,
    context: Vec<Arc<Message>>,
    /// How much of `context` was there at the last compaction or edit. Usage figures within it are out of date.
    stale_context: usize,
    usage: Usage,
}

impl Session {
    /// A new session. Its file, if it is to have one, appears with its first message.
    pub fn create(header: Header, path: Option<PathBuf>) -> Self {
        let file = path.map(|path| SessionFile::planned(path, header.line()));
        Self::assemble(header, Vec::new(), file)
    }

    /// Opens and locks a session. The strings describe any damage that was found.
    pub fn open(path: &Path, cwd: &Path) -> Result<(Self, Vec<String>)> {
        let open = || -> Result<_> {
            let (mut file, bytes) = SessionFile::open(path)?;
            if bytes.trim_ascii().is_empty() {
                let header = Header::new(cwd, None);
                file.queue(&header.line());
                return Ok((Self::assemble(header, Vec::new(), Some(file)), Vec::new()));
            }
            let migrated = load::migrate(&bytes)?;
            if let Some(migrated) = &migrated {
                file.replace(migrated)?;
            }
            let loaded = load::parse(migrated.as_ref().unwrap_or(&bytes))?;
            let warnings = loaded.damage.iter().map(|damage| format!("{}: {damage}", path.display())).collect();
            Ok((Self::assemble(loaded.header, loaded.entries, Some(file)), warnings))
        };
        open().with_context(|| format!("cannot open the session {}", path.display()))
    }

    /// Copies every entry of `source` into a new session at `path`.
    pub fn fork(source: &Path, mut header: Header, path: &Path) -> Result<(Self, Vec<String>)> {
        let mut copy = || -> Result<()> {
            let bytes = std::fs::read(source)?;
            let bytes = load::migrate(&bytes)?.unwrap_or(bytes);
            header.parent_session = Some(std::path::absolute(source)?);
            let mut file = SessionFile::planned(path.into(), header.line());
            file.queue(load::split_header(&bytes)?.1);
            Ok(file.flush()?)
        };
        copy().with_context(|| format!("cannot fork the session {}", source.display()))?;
        Self::open(path, &header.cwd)
    }

    fn assemble(header: Header, entries: Vec<Entry>, file: Option<SessionFile>) -> Self {
        let mut branch: Vec<usize> =
            std::iter::successors(entries.len().checked_sub(1), |at| entries[*at].parent).collect();
        branch.reverse();
        let ids = entries.iter().filter_map(|entry| u32::from_str_radix(&entry.id, 16).ok()).collect();
        let mut usage = Usage::default();
        branch.iter().filter_map(|at| entries[*at].record.usage()).for_each(|spent| usage += spent);
        let mut session = Self { header, entries, ids, file, branch, context: Vec::new(), stale_context: 0, usage };
        session.rebuild_context();
        session
    }

    /// Adds an entry under the leaf. If it cannot be written it is kept, and written with the next one.
    pub fn append(&mut self, record: Record) -> Result<()> {
        let id = std::iter::repeat_with(|| fastrand::u32(..)).find(|id| self.ids.insert(*id)).unwrap_or_default();
        let entry = Entry { id: format!("{id:08x}"), parent: self.branch.last().copied(), record };
        let mut written = Ok(());
        if let Some(file) = &mut self.file {
            file.queue(&entry.line(entry.parent.map(|at| self.entries[at].id.as_str())));
            if file.exists() || matches!(entry.record, Record::Message(_)) {
                written = file.flush().with_context(|| format!("cannot save the session to {}", file.path.display()));
            }
        }
        if let Some(spent) = entry.record.usage() {
            self.usage += spent;
        }
        self.branch.push(self.entries.len());
        self.entries.push(entry);
        match &self.entries[self.entries.len() - 1].record {
            Record::Message(message) => self.context.push(message.clone()),
            Record::Compaction { .. } | Record::ContextEdit { .. } => self.rebuild_context(),
            _ => {}
        }
        written
    }

    /// The messages in the model's view, each with the id of its entry.
    pub fn context_entries(&self) -> Vec<(&str, Arc<Message>)> {
        let branch: Vec<&Entry> = self.branch().collect();
        let compaction = branch.iter().enumerate().rev().find_map(|(at, entry)| match &entry.record {
            Record::Compaction { summary, first_kept, .. } => Some((at, summary, first_kept)),
            _ => None,
        });
        let start =
            compaction.map_or(0, |(at, _, kept)| branch[..at].iter().position(|entry| entry.id == *kept).unwrap_or(at));
        let edits: HashMap<&str, _> = (branch[start..].iter())
            .filter_map(|entry| match &entry.record {
                Record::ContextEdit { target, content } => Some((target.as_str(), content)),
                _ => None,
            })
            .collect();
        let kept = branch[start..].iter().filter_map(|entry| {
            let mut message = entry.message()?.clone();
            if let Some(replacement) = edits.get(entry.id.as_str()) {
                *Arc::make_mut(&mut message).content_mut()? = replacement.as_ref()?.clone();
            }
            Some((entry.id.as_str(), message))
        });
        compaction.map(|(at, summary, _)| (branch[at].id.as_str(), summary.clone())).into_iter().chain(kept).collect()
    }

    fn rebuild_context(&mut self) {
        self.context = self.context_entries().into_iter().map(|(_, message)| message).collect();
        let reshapes = |entry: &&Entry| matches!(entry.record, Record::Compaction { .. } | Record::ContextEdit { .. });
        let since = self.branch().rev().take_while(|entry| !reshapes(entry)).filter_map(Entry::message).count();
        self.stale_context = self.context.len().saturating_sub(since);
    }

    /// What the model is to see.
    pub fn context(&self) -> &[Arc<Message>] {
        &self.context
    }

    /// The size of the context: the provider's last count, if it is still good, plus an estimate of what came after.
    pub fn context_tokens(&self) -> u64 {
        let mut estimated = 0;
        for (at, message) in self.context.iter().enumerate().rev() {
            match &**message {
                Message::Assistant(reply) if reply.failed() => {}
                Message::Assistant(reply) if at >= self.stale_context && reply.usage.tokens() > 0 => {
                    return reply.usage.tokens().saturating_add(estimated);
                }
                _ => estimated += message.estimated_tokens(),
            }
        }
        estimated
    }

    /// From the root to the leaf.
    pub fn branch(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.branch.iter().map(|at| &self.entries[*at])
    }

    /// Every message on the branch, whether or not the model still sees it.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Arc<Message>> {
        self.branch().filter_map(|entry| match &entry.record {
            Record::Message(message) | Record::Compaction { summary: message, .. } => Some(message),
            _ => None,
        })
    }

    /// What `plugin` saved under `kind` on this branch.
    pub fn saved<'a>(&'a self, plugin: &'a str, kind: &'a str) -> impl DoubleEndedIterator<Item = &'a Value> {
        self.branch().filter_map(move |entry| match &entry.record {
            Record::Custom { plugin: Some(owner), kind: saved_as, data } if owner == plugin && saved_as == kind => {
                Some(data)
            }
            _ => None,
        })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|file| file.path.as_path())
    }

    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    /// The provider and model that the branch last used.
    pub fn model(&self) -> Option<(&str, &str)> {
        self.branch().rev().find_map(|entry| match (&entry.record, entry.message().map(|message| &**message)) {
            (Record::ModelChange { provider, id }, _) => Some((provider.as_str(), id.as_str())),
            (_, Some(Message::Assistant(reply))) => Some((&reply.provider, &reply.model)),
            _ => None,
        })
    }

    pub fn thinking(&self) -> Option<ThinkingLevel> {
        self.branch().rev().find_map(|entry| match entry.record {
            Record::ThinkingChange(level) => Some(level),
            _ => None,
        })
    }

    /// The last name given, on any branch.
    pub fn name(&self) -> Option<&str> {
        let named = self.entries.iter().rev().find_map(|entry| match &entry.record {
            Record::Name(name) => Some(name.as_str()),
            _ => None,
        });
        named.filter(|name| !name.is_empty())
    }
}
