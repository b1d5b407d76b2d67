//! Keeps members' work apart in one worktree. A file belongs to whoever has changed it, until they commit it, and a
//! commit takes only the files that it names, whatever is in the index.

use delegation::text::abridge;
use guard_rules::line::Line;
use guard_rules::paths::{Places, beneath};
use pihost_sdk::detached::{self, Lock};
use pihost_sdk::guard::{Action, Command, Effects};
use pihost_sdk::programs::{Output, Program};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::tools::Tool;
use pihost_sdk::{Context, Result, bail, json, runtime, schema};
use serde::Deserialize;

use super::Member;
use crate::git::{Change, literal, some_of};
use crate::run::Run;

const DESCRIPTION: &str = "Commit your own changes, and nobody else's. It takes every file that you have written, edited or \
deleted by name since your last commit.";
/// These would sweep up, hide or publish what others are working on, so not even a role with git rights may use them.
const SHARED_STATE_VERBS: &str =
    "add am checkout cherry-pick clean commit merge pull push rebase reset restore revert stash switch";
const MAX_CLAIMS: usize = 2000;
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const MAX_ATTEMPTS: u32 = 200;

#[derive(Deserialize)]
struct Commit {
    message: String,
    #[serde(default)]
    paths: Vec<String>,
}

pub fn add_tool(member: &'static Member) -> Result {
    if roles::find(&member.run.seat(&member.name)?.role)?.write_roots.is_empty() {
        return Ok(());
    }
    let paths =
        "More files or folders to take, such as those that a formatter, generator or package manager changed for you";
    Tool::new("team_commit", DESCRIPTION)
        .required(
            "message",
            json!({"type": "string", "description": "The commit message", "minLength": 1, "maxLength": 8000}),
        )
        .optional("paths", schema::array(paths, json!({"type": "string", "minLength": 1})))
        .sequential()
        .add(async move |commit, _| member.commit(commit).await)
        .map(drop)
}

fn shared_state_verb(command: &Command) -> Option<String> {
    let line = Line::new(command);
    match (line.program, &line.verbs()[..]) {
        ("git", ["stash", "list" | "show", ..]) => None,
        ("git", [verb, ..]) if SHARED_STATE_VERBS.split(' ').any(|known| known == *verb) => Some(format!("git {verb}")),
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
    fn held_by_others(&self) -> Result<Vec<(String, String)>> {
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

    /// The member's own changes, and those at `paths` that are nobody's.
    async fn chosen_changes(&self, paths: &[String]) -> Result<Vec<Change>> {
        let (places, own) = (Places::from(&runtime::about()), self.status.borrow().claims.clone());
        let mut wanted = own.clone();
        for path in paths {
            let absolute = places.absolute(path);
            let inside = self.within(&absolute).context(format_args!("{path} is outside the worktree"))?;
            wanted.push(if inside.is_empty() { ".".into() } else { inside.into() });
        }
        let mut changes = if wanted.is_empty() { Vec::new() } else { self.git.changes(&wanted).await? };
        let mut taken = self.held_by_others()?;
        taken.retain(|(held, _)| !own.contains(held));
        if let Some((path, holder)) = taken.iter().find(|(held, _)| wanted.contains(held)) {
            bail!("{path} holds the uncommitted changes of {holder}, who must commit it");
        }
        changes.retain(|change| taken.iter().all(|(held, _)| *held != change.path));
        Ok(changes)
    }

    async fn commit(&self, Commit { message, paths }: Commit) -> Result<String> {
        let _turn = self.take_turn().await?;
        let changes = self.chosen_changes(&paths).await?;
        if changes.is_empty() {
            bail!("You have nothing to commit.{}", self.strays().await?);
        }
        detached::write_note(&self.marker(), "")?;
        let made = self.make_commit(&changes, &message).await;
        // A hook that formats or refuses leaves the index at odds with the commit, and a member may not mend that.
        let paths = changes.iter().map(|change| literal(&change.path));
        let reset = self
            .patiently(&["reset", "--quiet", "--"].map(String::from).into_iter().chain(paths).collect::<Vec<_>>(), "")
            .await;
        detached::remove_note(&self.marker())?;
        let made = made.and_then(|made| reset.map(|()| made))?;
        self.update(|status| status.commits.push(made.clone()))?;
        self.release_claims().await?;
        Ok(format!("Committed {made}: {}.{}", some_of(changes.iter().map(|change| &change.path)), self.strays().await?))
    }

    /// The note that exists while git runs for a commit.
    fn marker(&self) -> String {
        format!("{}.committing", self.run.id)
    }

    /// Waits until no other member is committing. If the last one was killed while it was, its git left locks behind.
    async fn take_turn(&self) -> Result<Lock> {
        let lock = loop {
            match detached::lock(&self.marker())? {
                Some(lock) => break lock,
                None => time::sleep(RETRY_INTERVAL).await,
            }
        };
        if detached::read_note(&self.marker())?.is_some() {
            for name in ["index.lock".into(), "HEAD.lock".into(), format!("refs/heads/{}.lock", self.run.branch())] {
                let path = self.git.run(&["rev-parse", "--path-format=absolute", "--git-path", &name]).await?;
                Program::new("rm").args(["-rf", "--", &path]).output().await?;
            }
            detached::remove_note(&self.marker())?;
        }
        Ok(lock)
    }

    /// Gives the new commit's hash and subject.
    async fn make_commit(&self, changes: &[Change], message: &str) -> Result<String> {
        let words =
            |command: &str, paths: Vec<String>| command.split(' ').map(Into::into).chain(paths).collect::<Vec<_>>();
        let new: Vec<_> =
            changes.iter().filter(|change| change.is_untracked).map(|change| literal(&change.path)).collect();
        if !new.is_empty() {
            self.patiently(&words("add --", new), "").await?;
        }
        let commit =
            words("commit --quiet --only --file=- --", changes.iter().map(|change| literal(&change.path)).collect());
        self.patiently(&commit, &format!("{}\n\nTeam-Member: {}\n", message.trim(), self.name)).await?;
        Ok(self.git.log("HEAD", 1).await?.concat())
    }

    /// A note on the changed files that are nobody's.
    async fn strays(&self) -> Result<String> {
        let (changes, taken) = (self.git.changes(&[]).await?, self.held_by_others()?);
        let strays: Vec<_> = changes
            .iter()
            .map(|change| &change.path)
            .filter(|path| taken.iter().all(|(held, _)| held != *path))
            .collect();
        Ok(match strays.is_empty() {
            true => String::new(),
            false => format!(
                "\nChanged, and nobody's: {}. If that was your doing, name them in `paths`, or undo it.",
                some_of(strays)
            ),
        })
    }

    /// Runs git, again if need be: even somebody's `git status` holds the index for a moment.
    async fn patiently(&self, arguments: &[String], input: &str) -> Result {
        let mut attempts = 0;
        loop {
            let Output { code, stdout, stderr } = self.git.output(arguments, input).await?;
            attempts += 1;
            match code {
                0 => return Ok(()),
                _ if stderr.contains("index.lock") && attempts < MAX_ATTEMPTS => time::sleep(RETRY_INTERVAL).await,
                _ => bail!("git {} failed:\n{}", arguments[0], abridge((stdout + &stderr).trim(), 4000)),
            }
        }
    }
}
