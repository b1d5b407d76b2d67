//! Notes what tool calls change, in the journal of their turn.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use pihost_workspace::git::Repository;
use pihost_workspace::{Action, Confinement, DoubtKind, Effects, Exemption, Patterns, Places};

use crate::copier::Copier;
use crate::ignores::RULES_FILE;
use crate::listing::Look;
use crate::moves::spare_arrivals;
use crate::store::Store;
use crate::tree::Tree;
use crate::version::{Change, Content, Omission, Version};

/// How far the clock that stamps files can lag.
const CLOCK_LAG: Duration = Duration::from_millis(20);

pub struct Recorder {
    pub store: Store,
    pub(crate) confinement: Arc<Confinement>,
    /// `None` outside a repository, or in one that holds the whole home folder. Only named files are recorded then.
    repository: Option<Repository>,
    cwd: PathBuf,
    excluded: Vec<PathBuf>,
    harmless: Exemption,
    /// How many calls are under way.
    running: Arc<AtomicUsize>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    turn: String,
    tree: Option<Tree>,
    /// When the first call that has yet to be recorded began.
    since: Option<SystemTime>,
    /// Whether the tree's copies have been checked in this turn.
    is_renewed: bool,
    /// The tree is too large to follow.
    has_given_up: bool,
    /// Whether a change in the tree since it was last refreshed is the turn's.
    is_armed: bool,
    /// What each named path held, and whether that was before the tree was armed.
    named: BTreeMap<PathBuf, (Version, bool)>,
}

/// What a call could change. The call counts as under way until this is dropped.
pub struct Reach {
    named: Vec<PathBuf>,
    /// Whether it could change other files too.
    pub is_open: bool,
    running: Option<Arc<AtomicUsize>>,
}

impl Drop for Reach {
    fn drop(&mut self) {
        self.running.iter().for_each(|running| _ = running.fetch_sub(1, Ordering::Relaxed));
    }
}

impl Recorder {
    /// `harmless` commands change no file but those that the shell analysis finds. `excluded` are pihost's own folders.
    pub fn new(
        store: Store,
        places: &Places,
        confinement: Arc<Confinement>,
        excluded: Vec<PathBuf>,
        harmless: Vec<String>,
    ) -> Self {
        Self {
            store,
            confinement,
            repository: Repository::of(&places.cwd).filter(|repository| !places.home.starts_with(&repository.root)),
            cwd: places.cwd.clone(),
            excluded,
            harmless: Exemption { commands: harmless, paths: Patterns::default() },
            running: Arc::default(),
            state: Mutex::default(),
        }
    }

    /// `None` if the call can change nothing. The effects of one that `is_opaque` are only a guess.
    pub fn reach(&self, effects: &Effects, is_opaque: bool) -> Option<Reach> {
        let root = self.repository.as_ref().map_or(&self.cwd, |repository| &repository.root);
        let changed = || effects.paths.iter().filter(|access| access.changes_a_file());
        let is_kept = |path: &Path, action: Action| {
            // A command's logs and scratch files elsewhere are not the turn's work, but what it takes from there is.
            (effects.commands.is_empty() || path.starts_with(root) || action == Action::Delete)
                && !path.iter().any(|part| part == ".git")
                && !self.excluded.iter().any(|folder| path.starts_with(folder) && !root.starts_with(folder))
        };
        let named: Vec<_> =
            changed().filter(|access| is_kept(&access.path, access.action)).map(|access| access.path.clone()).collect();
        let is_open = is_opaque
            || effects.doubts.iter().any(|doubt| doubt.kind != DoubtKind::Read)
            // A script's paths can be approximate, as with `log.$$`.
            || !effects.commands.is_empty() && !named.is_empty()
            || changed().any(|access| access.recursive || access.is_directory)
            || effects.commands.iter().flat_map(|command| &command.words).any(|word| word.starts_with("--output"))
            || !effects.commands.iter().all(|command| self.harmless.names(&command.words));
        (is_open || !named.is_empty()).then(|| Reach { named, is_open, running: None })
    }

    pub fn before(&self, turn: &str, reach: &mut Reach) -> Result<()> {
        let (state, copier) = (&mut *self.state.lock(), self.copier());
        let earlier = if state.turn == turn { Ok(()) } else { self.collect(state) };
        state.is_renewed &= state.turn == turn;
        state.turn = turn.into();
        state.since.get_or_insert_with(SystemTime::now);
        self.running.fetch_add(1, Ordering::Relaxed);
        reach.running = Some(self.running.clone());

        for path in &reach.named {
            // The folders that are made for it are changes too.
            for path in path.ancestors().take_while(|above| above == path || !above.exists()) {
                let is_followed = state.is_armed && state.tree.as_ref().is_some_and(|tree| tree.follows(path));
                if !is_followed && !state.named.contains_key(path) {
                    state
                        .named
                        .extend(copier.version_of(path).map(|version| (path.into(), (version, !state.is_armed))));
                }
            }
        }
        if reach.is_open && !state.is_armed {
            if !std::mem::replace(&mut state.is_renewed, true) {
                state.tree.take_if(|tree| !tree.renew_copies(&self.store));
            }
            self.catch_up(state)?;
            state.is_armed = true;
        }
        earlier.and(self.store.tidy().map_err(Into::into))
    }

    /// Takes in what the user has changed, which is no part of any turn.
    fn catch_up(&self, state: &mut State) -> Result<()> {
        self.refresh(state)?;
        if let Some(repository) = self.repository.as_ref().filter(|_| state.tree.is_none() && !state.has_given_up) {
            let tree = Tree::new(&repository.root, &Look::new(repository, &self.excluded, &self.copier()));
            state.tree = Some(tree.inspect_err(|_| state.has_given_up = true)?);
        }
        Ok(())
    }

    fn refresh(&self, state: &mut State) -> Result<Vec<Change>> {
        let Some((mut tree, repository)) = state.tree.take().zip(self.repository.as_ref()) else {
            return Ok(Vec::new());
        };
        let changes = tree.refresh(&Look::new(repository, &self.excluded, &self.copier()))?;
        // New rules call for a new picture.
        state.tree = changes.iter().all(|change| !change.path.ends_with(RULES_FILE)).then_some(tree);
        Ok(changes)
    }

    /// Records at once where that is quick, so that what the user changes between calls stays theirs.
    pub fn after(&self, reach: Reach) -> Result<()> {
        let state = &mut *self.state.lock();
        drop(reach);
        let is_quick = !state.is_armed || state.tree.as_ref().is_none_or(Tree::is_quick);
        if is_quick && self.running.load(Ordering::Relaxed) == 0 { self.collect(state) } else { Ok(()) }
    }

    /// Whether [`Self::settle`] may have anything to do.
    pub fn is_behind(&self) -> bool {
        self.state.try_lock().is_none_or(|state| state.is_armed || !state.named.is_empty())
    }

    /// Records whatever has not been yet.
    pub fn settle(&self) -> Result<()> {
        self.collect(&mut self.state.lock())
    }

    fn collect(&self, state: &mut State) -> Result<()> {
        let (copier, is_busy) = (self.copier(), self.running.load(Ordering::Relaxed) > 0);
        let (was_armed, named) = (std::mem::take(&mut state.is_armed), std::mem::take(&mut state.named));
        let found = if was_armed { self.refresh(state)? } else { Vec::new() };
        let mut changes: BTreeMap<_, _> = found.into_iter().map(|change| (change.path.clone(), change)).collect();
        for (path, (before, is_earliest)) in named {
            let Some(after) = copier.version_of(&path) else { continue };
            state.named.extend(is_busy.then(|| (path.clone(), (after, true))));
            // The tree knows better what a folder was, and nothing of a file that it does not follow.
            let is_better = |found: &Change| {
                before != Version::Folder && (is_earliest || found.before == Version::unsaved(Omission::Ignored))
            };
            if changes.get(&path).is_none_or(is_better) {
                changes.insert(path.clone(), Change { path, before, after });
            }
        }
        // A call that is still under way goes on being followed.
        if was_armed && is_busy {
            self.catch_up(state)?;
            state.is_armed = true;
        }
        let changes = changes.into_values().filter(|change| change.before != change.after);
        let mut changes: Vec<_> = changes.map(|change| self.for_journal(change)).collect();
        if let Some(since) = std::mem::replace(&mut state.since, is_busy.then(SystemTime::now)) {
            spare_arrivals(&mut changes, since - CLOCK_LAG);
        }
        if !changes.is_empty() {
            self.store.append(&state.turn, &changes).context("cannot write the journal")?;
        }
        Ok(self.store.tidy()?)
    }

    /// Tracked files are not checked against the guards until one changes, since there are so many.
    fn for_journal(&self, mut change: Change) -> Change {
        let is_hidden = self.confinement.policies.hider(&change.path).is_some();
        // The two times differ only so that a hidden file still counts as changed.
        for (version, changed) in [(&mut change.before, 0), (&mut change.after, 1)] {
            match version {
                Version::File { content, .. } | Version::Link(content) if is_hidden => {
                    *content = Content::Unsaved { why: Omission::Hidden, changed }
                }
                Version::File { content: Content::Stored(digest), .. } => _ = self.store.renew(*digest),
                _ => {}
            }
        }
        change
    }

    /// Each has a share of its own, so that a crowded tree cannot use up that of the named files.
    fn copier(&self) -> Copier<'_> {
        Copier::new(&self.store, &self.confinement)
    }
}
