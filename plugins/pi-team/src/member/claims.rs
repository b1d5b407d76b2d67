//! Keeps members' work apart in one worktree. A file belongs to whoever has changed it, until they commit it.

use guard_rules::line::Line;
use guard_rules::paths::beneath;
use guard_rules::wildcard::is_among;
use pihost_sdk::Result;
use pihost_sdk::guard::{Action, Command, Effects};

use super::Member;
use crate::run::Run;

/// These would sweep up, hide or publish what others are working on, so not even a role with git rights may use them.
const SHARED_STATE_VERBS: &str =
    "add am checkout cherry-pick clean commit merge pull push rebase reset restore revert stash switch";
const MAX_CLAIMS: usize = 2000;

fn shared_state_verb(command: &Command) -> Option<String> {
    let line = Line::new(command);
    match (line.program, &line.verbs()[..]) {
        ("git", ["stash", "list" | "show", ..]) => None,
        ("git", [verb, ..]) if is_among(SHARED_STATE_VERBS, verb) => Some(format!("git {verb}")),
        ("gh", ["pr", verb @ ("create" | "merge"), ..]) => Some(format!("gh pr {verb}")),
        _ => None,
    }
}

impl Member {
    /// An absolute path from the top of the worktree, if it is in there.
    pub(super) fn within<'a>(&self, path: &'a str) -> Option<&'a str> {
        beneath(path, &self.git.0)
    }

    /// Each file that another member holds, with that member's name.
    pub(super) fn held_by_others(&self) -> Result<Vec<(String, String)>> {
        let run = Run::load(&self.run.id)?;
        let holders = self.others(&run)?.into_iter().filter(|(seat, _)| !seat.is_stopped);
        Ok(holders.flat_map(|(seat, status)| status.claims.into_iter().map(|path| (path, seat.name.clone()))).collect())
    }

    /// Claims the files that a call would change. Gives the reason if it must not run.
    pub(super) fn keep_apart(&self, effects: &Effects) -> Result<Option<String>> {
        if let Some(verb) = effects.commands.iter().find_map(shared_state_verb) {
            return Ok(Some(format!(
                "`{verb}` could take or undo other members' work in this shared worktree. Commit with team_commit, and \
                 undo a change by editing the file. The lead pushes."
            )));
        }
        let changing = effects.paths.iter().filter(|access| matches!(access.action, Action::Write | Action::Delete));
        let changed: Vec<_> =
            changing.filter_map(|access| Some((self.within(&access.path)?, access.recursive))).collect();
        if changed.is_empty() {
            return Ok(None);
        }
        // Claiming comes before looking, so of two members who reach for a file at once, at least one sees the other.
        let held = self.status.borrow().claims.len();
        self.claimings.set(self.claimings.get() + 1);
        self.update(|status| {
            for (path, _) in changed.iter().filter(|(path, _)| !path.is_empty()) {
                if status.claims.len() < MAX_CLAIMS && !status.claims.iter().any(|claim| claim == path) {
                    status.claims.push((*path).into());
                }
            }
        })?;
        let is_touched = |claim: &str| {
            changed.iter().any(|(path, recursive)| {
                *path == claim || *recursive && (path.is_empty() || beneath(claim, path).is_some())
            })
        };
        let Some((path, holder)) = self.held_by_others()?.into_iter().find(|(claim, _)| is_touched(claim)) else {
            return Ok(None);
        };
        self.update(|status| status.claims.truncate(held))?;
        Ok(Some(format!(
            "{holder} has uncommitted changes in {path}. Work on something else, or ask {holder} to commit it first."
        )))
    }

    /// Gives up the files that have no changes after all, and turns a claim on a folder into claims on its files.
    pub(super) async fn release_claims(&self) -> Result {
        let (claims, claimings) = (self.status.borrow().claims.clone(), self.claimings.get());
        if claims.is_empty() {
            return Ok(());
        }
        let (changes, taken) = (self.git.changes(&claims).await?, self.held_by_others()?);
        // A claim made meanwhile may be for a write that has yet to happen.
        if claimings != self.claimings.get() {
            return Ok(());
        }
        let is_own = |path: &String| claims.contains(path) || taken.iter().all(|(held, _)| held != path);
        let own = changes.into_iter().map(|change| change.path).filter(is_own);
        self.update(|status| status.claims = own.take(MAX_CLAIMS).collect())
    }
}
