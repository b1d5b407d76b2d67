//! Moving between sessions, and within one session's tree.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use pihost_model::{Message, Summary, Usage, now_ms, text_of};
use pihost_session::{Header, Opened, Record, Session};
use serde_json::json;

use crate::agent::Agent;
use crate::event::{Event, Level};
use crate::input::Claim;

/// The error when a guard refuses a change of session.
#[derive(Debug, thiserror::Error)]
#[error("{guard} kept this session: {reason}")]
pub struct Kept {
    guard: String,
    reason: String,
}

/// Why another session, or another branch, takes this one's place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SessionChange {
    New,
    Resume,
    Fork,
    Tree,
}

impl SessionChange {
    /// As plugins are told it.
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Resume => "resume",
            Self::Fork => "fork",
            Self::Tree => "tree",
        }
    }
}

/// Counts for a whole file, with every branch.
#[derive(Default)]
pub struct Statistics {
    pub prompts: usize,
    pub replies: usize,
    pub calls: usize,
    pub results: usize,
    pub messages: usize,
    pub usage: Usage,
}

impl Agent {
    pub fn set_name(&self, name: &str) -> Result<()> {
        self.session().append(Record::Name(name.trim().into()))?;
        self.emit(Event::SessionInfoChanged { name: name.trim().into() });
        Ok(())
    }

    pub fn statistics(&self) -> Statistics {
        let mut counts = Statistics::default();
        for entry in self.session().entries() {
            entry.record.usage().into_iter().for_each(|spent| counts.usage += spent);
            let (Record::Message(message) | Record::System(message)) = &entry.record else { continue };
            match &**message {
                Message::User(_) => counts.prompts += 1,
                Message::Assistant(reply) => {
                    (counts.replies, counts.calls) = (counts.replies + 1, counts.calls + reply.calls().count())
                }
                Message::ToolResult(_) => counts.results += 1,
                Message::Custom(_) | Message::BranchSummary(_) => continue,
                _ => {}
            }
            counts.messages += 1;
        }
        counts
    }

    /// The text of the newest reply that has any.
    pub fn last_reply(&self) -> Option<String> {
        let session = self.session();
        let replies = session.context().iter().rev().filter(|message| matches!(***message, Message::Assistant(_)));
        replies.map(|reply| text_of(reply.content())).find(|text| !text.trim().is_empty())
    }

    /// The id and the text of each of the user's messages, on every branch.
    pub fn prompts(&self) -> Result<Vec<(String, String)>> {
        let session = self.session();
        let prompts = session
            .entries()
            .iter()
            .filter(|entry| entry.message().is_some_and(|said| matches!(**said, Message::User(_))));
        let text = |entry| Ok(session.whole(entry)?.map(|said| text_of(said.content())).unwrap_or_default());
        prompts.map(|entry| text(entry).map(|text| (entry.id.clone(), text))).collect()
    }

    /// Asks the guards, ends the run, and takes the conversation.
    async fn claim_for_change(self: &Arc<Self>, reason: SessionChange) -> Result<Claim> {
        self.hooks().ready().await;
        if let Some(refusal) = self.hooks().judge_session_change(reason.name()).await {
            bail!(Kept { guard: refusal.guard, reason: refusal.reason });
        }
        self.abort();
        let mut claim = self.claim().await;
        claim.parked = true;
        // Their last costs belong to the session that started them.
        self.family.settled().await;
        if reason != SessionChange::Tree {
            self.end_user_commands().await;
        }
        Ok(claim)
    }

    /// The present session stays if the new one cannot be had.
    async fn replace_session(
        self: &Arc<Self>,
        reason: SessionChange,
        obtain: impl FnOnce() -> Result<Opened>,
    ) -> Result<()> {
        let _claim = self.claim_for_change(reason).await?;
        let (session, warnings) = obtain()?;
        self.hooks().session_ending(reason.name()).await;
        if self.queued_count() > 0 {
            let unsent: Vec<_> = self.clear_queues().concat().iter().map(|prompt| text_of(prompt.content())).collect();
            if !unsent.is_empty() {
                self.notify(
                    Level::Warning,
                    format!("The session changed before these were sent:\n{}", unsent.join("\n")),
                );
            }
        }
        self.record_quiet();
        *self.session() = session;
        // A fork carries its children's conversations on.
        if reason != SessionChange::Fork {
            self.family.start_afresh();
        }
        self.arrive(reason);
        warnings.into_iter().for_each(|warning| self.notify(Level::Warning, warning));
        Ok(())
    }

    /// Takes up the model and thinking level that the branch last used.
    fn arrive(&self, reason: SessionChange) {
        let (model, thinking) = {
            let session = self.session();
            (session.model().map(|(provider, id)| format!("{provider}/{id}")), session.thinking())
        };
        self.emit(Event::SessionReplaced { reason });
        let current = self.model().reference();
        if let Some(Err(why)) = model.filter(|model| *model != current).map(|model| self.set_model(&model)) {
            self.notify(Level::Warning, format!("Staying with {current}: {why:#}"));
        }
        thinking.into_iter().for_each(|level| self.set_thinking(level));
    }

    /// Gives a session that is in memory its file, unless this run saves nothing.
    fn shelve(&self, mut session: Session) -> Result<Opened> {
        if let Some(shelf) = &self.shelf {
            session.keep_at(shelf.path_for(session.header()))?;
        }
        Ok((session, Vec::new()))
    }

    fn fresh_header(&self) -> Header {
        Header::new(&self.workspace.dirs.places.cwd, None)
    }

    /// Lets go of the session's file, for a process that goes on without this agent.
    pub fn close_session(&self) {
        *self.session() = Session::create(self.fresh_header(), None);
    }

    pub async fn new_session(self: &Arc<Self>, parent_session: Option<PathBuf>) -> Result<()> {
        self.replace_session(SessionChange::New, || {
            self.shelve(Session::create(Header { parent_session, ..self.fresh_header() }, None))
        })
        .await
    }

    /// A path with no file becomes a new session. One that began in another folder needs [`Event::Reopen`].
    pub async fn open_session(self: &Arc<Self>, path: &Path) -> Result<()> {
        let cwd = &self.workspace.dirs.places.cwd;
        if self
            .session()
            .path()
            .is_some_and(|open| pihost_workspace::real_path(open) == pihost_workspace::real_path(path))
        {
            return Ok(());
        }
        if Header::of_file(path).map(|header| header.other_folder(cwd)).transpose()?.flatten().is_some() {
            drop(Session::open(path, cwd)?);
            let _claim = self.claim_for_change(SessionChange::Resume).await?;
            self.emit(Event::Reopen(path.into()));
            return Ok(());
        }
        // Opened first, so that a file which cannot be had does not stop the run.
        let opened = match path.exists() {
            true => Session::open(path, cwd)?,
            false => (Session::create(self.fresh_header(), Some(path.into())), Vec::new()),
        };
        self.replace_session(SessionChange::Resume, || Ok(opened)).await
    }

    /// Copies a session file to the shelf, and opens the copy. It keeps its id, and its folder if that is here.
    pub async fn import_session(self: &Arc<Self>, path: &Path) -> Result<()> {
        let (shelf, cwd) =
            (self.shelf.as_ref().context("this run saves no sessions")?, &self.workspace.dirs.places.cwd);
        let (mut session, _) = Session::read(path)?;
        let mut copy = shelf.path_for(session.header());
        // One from another machine, or a second copy, becomes a fork.
        if copy.exists() || session.header().other_folder(cwd).is_err() {
            let header = self.fresh_header();
            copy = shelf.path_for(&header);
            session = Session::fork(path, header, &copy)?.0;
        } else {
            session.keep_at(copy.clone())?;
        }
        drop(session);
        self.open_session(&copy).await
    }

    /// Starts a session that ends just before the prompt with this id, and gives that prompt.
    pub async fn fork_session(self: &Arc<Self>, id: &str) -> Result<Arc<Message>> {
        let prompt = {
            let session = self.session();
            let entry = session.entries().iter().rfind(|entry| entry.id == id);
            let prompt = entry.map(|entry| session.whole(entry)).transpose()?.flatten();
            let prompt = prompt.filter(|message| matches!(**message, Message::User(_)));
            prompt.context("Invalid entry ID for forking: it is not a prompt")?
        };
        self.replace_session(SessionChange::Fork, || {
            // Another change may have come first.
            let session = self.session();
            self.shelve(session.copy_path(session.entries()[session.position(id)?].parent, self.fresh_header())?)
        })
        .await?;
        Ok(prompt)
    }

    pub async fn clone_session(self: &Arc<Self>) -> Result<()> {
        ensure!(self.session().messages().next().is_some(), "this session has no messages to clone yet");
        self.replace_session(SessionChange::Fork, || {
            let session = self.session();
            self.shelve(session.copy_path(session.leaf(), self.fresh_header())?)
        })
        .await
    }

    /// Moves the leaf to the entry with this id, or to just before it if it is a prompt, which is then given back.
    ///
    /// With `summary`, what is left behind is summarised at the destination. It may hold instructions.
    pub async fn navigate(self: &Arc<Self>, id: &str, summary: Option<&str>) -> Result<Option<Arc<Message>>> {
        let mut claim = self.claim_for_change(SessionChange::Tree).await?;
        let (leaf, prompt, from_id, left) = {
            let session = self.session();
            let (position, entries) = (session.position(id)?, session.entries());
            let prompt = session.whole(&entries[position])?.filter(|message| matches!(**message, Message::User(_)));
            let leaf = if prompt.is_some() { entries[position].parent } else { Some(position) };
            let (old, new) = (session.path_to(session.leaf()), session.path_to(leaf));
            let shared = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
            let left =
                old[shared..].iter().filter(|_| summary.is_some()).map(|at| session.whole(&entries[*at]).transpose());
            (leaf, prompt, old.last().map(|at| entries[*at].id.clone()), left.flatten().collect::<Result<Vec<_>>>()?)
        };
        let mut summarised = None;
        if !left.is_empty() {
            let writing = self.summarise(&left, summary.filter(|focus| !focus.is_empty()), "branchSummary");
            summarised = Some(claim.cancel.run_until_cancelled(writing).await.context("the summary was aborted")??);
        }
        self.hooks().session_ending(SessionChange::Tree.name()).await;
        self.session().move_to(leaf)?;
        let saved = summarised.into_iter().try_for_each(|done| {
            let (model, mut session) = (self.model(), self.session());
            let summary =
                Summary { summary: done.text, from_id: from_id.clone(), tokens_before: None, timestamp: now_ms() };
            let (kind, provider, model) = ("branch_summary".into(), model.provider.clone(), model.id.clone());
            session.append(Record::Spending { kind, provider, model, usage: done.usage.into() })?;
            session
                .append_with(Record::Message(Message::BranchSummary(summary).into()), &json!({"details": done.details}))
        });
        self.arrive(SessionChange::Tree);
        // What was typed during the summary goes to the new branch.
        claim.parked = saved.is_err();
        saved.map(|()| prompt)
    }

    /// Writes the session as a web page, or its branch as a session file if `path` ends in `.jsonl`.
    pub fn export(&self, path: Option<&str>) -> Result<PathBuf> {
        crate::export::export(&self.session(), path, &self.workspace.dirs.places)
    }
}
