//! `team_commit`, which takes only its member's files, whatever is in the index.

use delegation::text::abridge;
use guard_rules::paths::Places;
use pihost_sdk::detached::{self, Lock};
use pihost_sdk::programs::{Output, Program};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::tools::Tool;
use pihost_sdk::{Context, Result, bail, json, runtime, schema};
use serde::Deserialize;

use super::Member;
use crate::git::{Change, literal};
use crate::words::some_of;

const DESCRIPTION: &str = "Commit your own changes, and nobody else's. It takes every file that you have written, edited or \
deleted by name since your last commit.";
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

impl Member {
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
