//! Sessions, in Pi's format: an append-only JSONL file whose entries form a tree.
//!
//! A [`Session`] holds the tree and the model's view of its current branch. Lines are never rewritten, so entries and
//! fields that pihost does not know stay as they are. A [`Shelf`] finds the sessions of one project.

mod abridge;
mod entry;
mod file;
mod load;
mod migrate;
mod open;
mod shelf;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
pub use entry::{Entry, Header, Record};
use file::SessionFile;
pub use load::without_lone_surrogates;
pub use open::Opened;
use pihost_model::{Message, SystemMessage, ThinkingLevel, Usage};
use serde_json::Value;
pub use shelf::{Listing, Shelf};

pub struct Session {
    header: Header,
    /// In file order.
    entries: Vec<Entry>,
    ids: HashSet<u32>,
    file: SessionFile,
    /// The positions of the entries from the root to the leaf.
    branch: Vec<usize>,
    context: Arc<Vec<Arc<Message>>>,
    /// How much of `context` was there at the last compaction or edit. Usage figures within it are out of date.
    stale_context: usize,
    system: SystemMessage,
    usage: Usage,
}

impl Session {
    fn assemble(header: Header, entries: Vec<Entry>, file: SessionFile) -> Self {
        let ids = entries.iter().filter_map(|entry| u32::from_str_radix(&entry.id, 16).ok()).collect();
        let (branch, context, system, usage) = Default::default();
        Self { header, entries, ids, file, branch, context, stale_context: 0, system, usage }
    }

    /// The positions from a root down to `leaf`.
    pub fn path_to(&self, leaf: Option<usize>) -> Vec<usize> {
        let mut path: Vec<usize> = std::iter::successors(leaf, |at| self.entries[*at].parent).collect();
        path.reverse();
        path
    }

    /// Makes `leaf` the parent of the next entry. The file does not change until there is one.
    pub fn move_to(&mut self, leaf: Option<usize>) -> Result<()> {
        let branch = self.path_to(leaf);
        for &at in &branch[self.context_start(&branch).1..] {
            if self.entries[at].is_abridged {
                self.entries[at].record = self.reread(&self.entries[at])?;
                self.entries[at].is_abridged = false;
            }
        }
        (self.usage, self.system) = Default::default();
        branch.iter().for_each(|at| self.account_for(*at));
        self.branch = branch;
        self.rebuild_context();
        Ok(())
    }

    fn account_for(&mut self, position: usize) {
        let record = &self.entries[position].record;
        record.usage().into_iter().for_each(|spent| self.usage += spent);
        if let Record::System(message) = record
            && let Message::System(patch) = &**message
        {
            self.system.apply(patch);
        }
    }

    /// Adds an entry under the leaf. If it cannot be written it is kept, and written with the next one.
    pub fn append(&mut self, record: Record) -> Result<()> {
        self.append_with(record, &Value::Null)
    }

    /// As [`Self::append`], with more fields for the entry's line.
    pub fn append_with(&mut self, record: Record, extra: &Value) -> Result<()> {
        let id = std::iter::repeat_with(|| fastrand::u32(..)).find(|id| self.ids.insert(*id)).unwrap_or_default();
        let mut entry = Entry { id: format!("{id:08x}"), parent: self.leaf(), record, place: 0..0, is_abridged: false };
        entry.place = self.file.queue(&entry.line(entry.parent.map(|at| self.entries[at].id.as_str()), extra));
        let is_worth_a_file = entry.message().is_some() || matches!(entry.record, Record::Spending { .. });
        let written = if self.file.exists() || is_worth_a_file { self.flush() } else { Ok(()) };
        let position = self.entries.len();
        self.branch.push(position);
        self.entries.push(entry);
        self.account_for(position);
        match &self.entries[position].record {
            Record::Message(message) => Arc::make_mut(&mut self.context).push(message.clone()),
            Record::ContextEdit { .. } => self.rebuild_context(),
            Record::Compaction { .. } => {
                self.rebuild_context();
                let first_kept = self.branch[self.context_start(&self.branch).1];
                self.entries[..first_kept].iter_mut().for_each(abridge::abridge);
            }
            _ => {}
        }
        written
    }

    fn flush(&mut self) -> Result<()> {
        let flushed = self.file.flush();
        flushed
            .with_context(|| format!("cannot save the session to {}", self.path().unwrap_or(Path::new("")).display()))
    }

    /// The entry as its writer left it, with the fields that we do not know.
    pub fn line(&self, entry: &Entry) -> Result<Vec<u8>> {
        let line = self.file.read(&entry.place).context("cannot read the session's file again")?;
        let line = load::record_in(&line);
        ensure!(
            load::read_entry(line).is_ok_and(|(id, ..)| id == entry.id),
            "another program has rewritten the session's file. Open it again"
        );
        Ok(line.into())
    }

    pub fn json(&self, entry: &Entry) -> Result<Value> {
        Ok(serde_json::from_slice(&load::without_lone_surrogates(&self.line(entry)?))?)
    }

    fn reread(&self, entry: &Entry) -> Result<Record> {
        Ok(load::read_entry(&self.line(entry)?)?.2.unwrap_or(Record::Other))
    }

    /// An entry's message or summary in full, from the file if memory has only its start.
    pub fn whole(&self, entry: &Entry) -> Result<Option<Arc<Message>>> {
        Ok(if entry.is_abridged { self.reread(entry)?.said().cloned() } else { entry.record.said().cloned() })
    }

    /// Within `branch`: the last compaction, and the first entry that the model still sees.
    fn context_start(&self, branch: &[usize]) -> (Option<usize>, usize) {
        let compaction = branch.iter().enumerate().rev().find_map(|(step, at)| match &self.entries[*at].record {
            Record::Compaction { first_kept, .. } => Some((step, first_kept)),
            _ => None,
        });
        compaction.map_or((None, 0), |(step, kept)| {
            (Some(step), branch[..step].iter().rposition(|at| self.entries[*at].id == *kept).unwrap_or(step))
        })
    }

    /// The messages in the model's view, each with the id of its entry, and if asked the system messages among them.
    pub fn context_entries(&self, with_system: bool) -> Vec<(&str, Arc<Message>)> {
        let (compaction, start) = self.context_start(&self.branch);
        let entries = || self.branch[start..].iter().map(|at| &self.entries[*at]);
        let edits: HashMap<&str, _> = entries()
            .filter_map(|entry| match &entry.record {
                Record::ContextEdit { target, content } => Some((target.as_str(), content)),
                _ => None,
            })
            .collect();
        let kept = entries().filter_map(|entry| {
            let mut message = match &entry.record {
                Record::System(message) if with_system && compaction.is_none() => message.clone(),
                _ => entry.message()?.clone(),
            };
            if let Some(replacement) = edits.get(entry.id.as_str()) {
                *Arc::make_mut(&mut message).content_mut()? = replacement.as_ref()?.clone();
            }
            Some((entry.id.as_str(), message))
        });
        let opening = compaction.map(|step| &self.entries[self.branch[step]]).into_iter().flat_map(|entry| {
            let system = (with_system && self.system != SystemMessage::default())
                .then(|| Arc::new(Message::System(self.system.clone())));
            system.into_iter().chain(entry.record.said().cloned()).map(|message| (entry.id.as_str(), message))
        });
        opening.chain(kept).collect()
    }

    fn rebuild_context(&mut self) {
        self.context = self.context_entries(false).into_iter().map(|(_, message)| message).collect::<Vec<_>>().into();
        let reshapes = |entry: &&Entry| matches!(entry.record, Record::Compaction { .. } | Record::ContextEdit { .. });
        let since = self.branch().rev().take_while(|entry| !reshapes(entry)).filter_map(Entry::message).count();
        self.stale_context = self.context.len().saturating_sub(since);
    }

    /// The prompt and the tools, as the branch last recorded them.
    pub fn system(&self) -> &SystemMessage {
        &self.system
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn position(&self, id: &str) -> Result<usize> {
        self.entries.iter().rposition(|entry| entry.id == id).with_context(|| format!("Entry not found: {id}"))
    }

    /// The positions of the roots, and of each entry's children, oldest first.
    pub fn children(&self) -> (Vec<usize>, Vec<Vec<usize>>) {
        let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); self.entries.len()]);
        for (at, entry) in self.entries.iter().enumerate() {
            entry.parent.map_or(&mut roots, |parent| &mut children[parent]).push(at);
        }
        (roots, children)
    }

    pub fn leaf(&self) -> Option<usize> {
        self.branch.last().copied()
    }

    /// Each labelled entry's label, by its id.
    pub fn labels(&self) -> HashMap<&str, &str> {
        let mut labels = HashMap::new();
        for entry in &self.entries {
            if let Record::Label { target, label } = &entry.record {
                labels.insert(target.as_str(), label.as_deref().unwrap_or_default());
            }
        }
        labels.retain(|_, label| !label.is_empty());
        labels
    }

    /// Whether the provider has counted the context since it was last reshaped.
    pub fn is_counted(&self) -> bool {
        let is_reply = |message: &Arc<Message>| matches!(&**message, Message::Assistant(reply) if !reply.failed());
        self.context_start(&self.branch).0.is_none() || self.context[self.stale_context..].iter().any(is_reply)
    }

    /// What the model is to see.
    pub fn context(&self) -> &[Arc<Message>] {
        &self.context
    }

    /// The same, to keep. That costs nothing unless the session grows meanwhile.
    pub fn shared_context(&self) -> Arc<Vec<Arc<Message>>> {
        self.context.clone()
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

    /// Every message on the branch. Those that the model no longer sees are abridged.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Arc<Message>> {
        self.branch().filter_map(|entry| entry.record.said())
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
        self.file.path.as_deref()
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
