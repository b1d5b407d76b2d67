//! Plays a turn's journal backwards or forwards, around whatever has changed since.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;
use pihost_workspace::{diff, read_regular, real_path, write_in_place};

use crate::copier::{MAX_FILE_BYTES, is_other_spelling, read_link};
use crate::merge::merge;
use crate::objects::Objects;
use crate::recorder::Recorder;
use crate::version::{Change, Content, Direction, Omission, Version};

const CONTEXT_LINES: usize = 3;
const MAX_DIFFS: usize = 200;
const MAX_DIFF_LINES: usize = 400;
const MAX_DIFF_COLUMNS: usize = 300;
const CHANGED_SINCE: &str = "it has been changed since, in a way that would be lost";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Restore,
    /// Restored, with the changes made since then kept.
    Merge,
    Create,
    Remove,
    Leave,
}

pub struct FileReport {
    pub path: PathBuf,
    pub effect: Effect,
    /// Why it is left alone.
    pub why: Option<String>,
    pub added: u32,
    pub removed: u32,
    pub diff: String,
}

/// What a path holds.
#[derive(Clone, PartialEq)]
enum Held {
    Nothing,
    Folder,
    File(u32, Vec<u8>),
    Link(Vec<u8>),
}

struct Plan {
    report: FileReport,
    now: Held,
    wanted: Held,
}

impl Recorder {
    /// What restoring would do to each file that would change, or is left alone.
    pub fn preview(&self, turn: &str, direction: Direction) -> Result<Vec<FileReport>> {
        let mut plans = self.plan(turn, direction)?;
        plans.retain(Plan::is_about_a_file);
        plans.iter_mut().take(MAX_DIFFS).for_each(Plan::describe);
        Ok(plans.into_iter().map(|plan| plan.report).collect())
    }

    /// A file that cannot be written is reported, and the rest go ahead.
    pub fn restore(&self, turn: &str, direction: Direction) -> Result<Vec<FileReport>> {
        let mut plans = self.plan(turn, direction)?;
        // A folder is emptied before it is removed, and made before it is filled.
        plans.iter_mut().rev().for_each(|plan| plan.attempt(Plan::clear));
        plans.iter_mut().for_each(|plan| plan.attempt(Plan::fill));
        self.store.mark(turn, direction)?;
        Ok(plans.into_iter().filter(Plan::is_about_a_file).map(|plan| plan.report).collect())
    }

    fn plan(&self, turn: &str, direction: Direction) -> Result<Vec<Plan>> {
        self.settle()?;
        let mut by_path = BTreeMap::<PathBuf, Vec<(Version, Version)>>::new();
        for Change { path, before, after } in self.store.changes(turn)? {
            let steps = by_path.entry(path).or_default();
            // Steps stay apart only where somebody else changed the file between them.
            match steps.last_mut() {
                Some((_, last)) if *last == before => *last = after,
                _ => steps.push((before, after)),
            }
        }
        let (mut objects, mut plans) = (Objects::default(), Vec::new());
        for (path, mut steps) in by_path {
            steps.retain(|(before, after)| before != after);
            if direction == Direction::Undo {
                steps = steps.into_iter().rev().map(|(before, after)| (after, before)).collect();
            }
            let outcome = (!steps.is_empty()).then(|| self.follow(&path, &steps, &mut objects));
            let (now, wanted, effect, why) = match outcome {
                Some(Ok((now, wanted, effect))) if now != wanted => (now, wanted, effect, None),
                Some(Err(why)) => (Held::Nothing, Held::Nothing, Effect::Leave, Some(why)),
                _ => continue,
            };
            let report = FileReport { path, effect, why, added: 0, removed: 0, diff: String::new() };
            plans.push(Plan { report, now, wanted });
        }
        Ok(plans)
    }

    /// What the path holds, and what it would after `steps`. The error says why it must be left.
    fn follow(
        &self,
        path: &Path,
        steps: &[(Version, Version)],
        objects: &mut Objects,
    ) -> Result<(Held, Held, Effect), String> {
        let mut load = |version| self.load(path, version, objects);
        let steps =
            steps.iter().map(|(from, to)| Ok((load(*from)?, load(*to)?))).collect::<Result<Vec<_>, String>>()?;
        if self.confinement.policies.hider(path).is_some() && !path.is_dir() {
            return Err(Omission::Hidden.reason().into());
        }
        let now = held_at(path).map_err(|error| format!("it cannot be read ({error})"))?;
        let (mut wanted, mut is_merged) = (now.clone(), false);
        for (from, to) in steps {
            wanted = match (wanted, from, to) {
                (held, from, to) if held == from || held == to => to,
                (Held::File(mode, bytes), Held::File(old_mode, base), Held::File(new_mode, new)) => {
                    is_merged = true;
                    let merged = if bytes == base { Some(new) } else { merge(&base, &new, &bytes) };
                    Held::File(if mode == old_mode { new_mode } else { mode }, merged.ok_or(CHANGED_SINCE)?)
                }
                _ => return Err(CHANGED_SINCE.into()),
            };
        }
        let effect = match (&now, &wanted) {
            (_, Held::Nothing | Held::Folder) => Effect::Remove,
            (Held::Nothing | Held::Folder, _) => Effect::Create,
            _ if is_merged => Effect::Merge,
            _ => Effect::Restore,
        };
        Ok((now, wanted, effect))
    }

    fn load(&self, path: &Path, version: Version, objects: &mut Objects) -> Result<Held, String> {
        let mut bytes = |content| match content {
            Content::Stored(digest) => self.store.copy(digest).ok_or("its copy is no longer kept".to_owned()),
            Content::Git { size, .. } if u64::from(size) > MAX_FILE_BYTES => Err(Omission::TooLarge.reason().into()),
            Content::Git { id, size } => objects.file(path, id, size),
            Content::Unsaved { why, .. } => Err(why.reason().into()),
        };
        Ok(match version {
            Version::Absent => Held::Nothing,
            Version::Folder => Held::Folder,
            Version::File { mode, content } => Held::File(mode, bytes(content)?),
            Version::Link(content) => Held::Link(bytes(content)?),
        })
    }
}

/// Whether a link has taken the place of a folder above it.
fn is_behind_link(path: &Path) -> bool {
    path.parent().is_some_and(|folder| real_path(folder) != folder)
}

fn held_at(path: &Path) -> io::Result<Held> {
    Ok(match path.symlink_metadata() {
        _ if is_behind_link(path) || is_other_spelling(path) => Held::Nothing,
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Held::Nothing,
        Ok(entry) if entry.is_dir() => Held::Folder,
        Ok(entry) if entry.is_symlink() => Held::Link(read_link(path)?),
        entry => Held::File(entry?.permissions().mode() & 0o7777, read_regular(path, MAX_FILE_BYTES)?),
    })
}

impl Held {
    fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::File(_, bytes) | Self::Link(bytes) => Some(bytes),
            Self::Nothing | Self::Folder => None,
        }
    }
}

impl Plan {
    /// Folders come and go with their files, and one that is not empty simply stays.
    fn is_about_a_file(&self) -> bool {
        self.now.bytes().or(self.wanted.bytes()).is_some() || self.now == self.wanted
    }

    fn attempt(&mut self, step: fn(&Self) -> io::Result<()>) {
        if self.report.effect != Effect::Leave
            && let Err(error) = step(self)
        {
            (self.report.effect, self.report.why) = (Effect::Leave, Some(format!("it cannot be changed ({error})")));
        }
    }

    fn clear(&self) -> io::Result<()> {
        match (&self.now, &self.wanted) {
            (Held::Nothing, _) | (Held::File(..), Held::File(..)) => Ok(()),
            (Held::Folder, _) => fs::remove_dir(&self.report.path),
            _ => fs::remove_file(&self.report.path),
        }
    }

    fn fill(&self) -> io::Result<()> {
        let path = &self.report.path;
        match &self.wanted {
            Held::Nothing => Ok(()),
            _ if is_behind_link(path) => Err(io::Error::other("a folder above it has become a link")),
            Held::Folder => fs::create_dir_all(path),
            Held::Link(target) => {
                path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(OsStr::from_bytes(target), path))
            }
            Held::File(mode, bytes) => {
                // It may be read-only.
                let set_mode = |mode| fs::set_permissions(path, Permissions::from_mode(mode));
                if let Held::File(old, _) = self.now
                    && old & 0o200 == 0
                {
                    set_mode(old | 0o200)?;
                }
                write_in_place(path, bytes).and_then(|()| set_mode(*mode))
            }
        }
    }

    fn describe(&mut self) {
        let [old, new] = [&self.now, &self.wanted].map(|held| held.bytes().unwrap_or_default());
        if old.contains(&0) || new.contains(&0) {
            return;
        }
        let hunks = diff::hunks(old, new, CONTEXT_LINES);
        let count = |sign| hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign == sign).count() as u32;
        (self.report.added, self.report.removed) = (count('+'), count('-'));
        let whole = diff::unified(&hunks);
        let cut = |line: &str| line.chars().take(MAX_DIFF_COLUMNS).chain(['\n']).collect::<String>();
        self.report.diff = whole.lines().take(MAX_DIFF_LINES).map(cut).collect();
    }
}
