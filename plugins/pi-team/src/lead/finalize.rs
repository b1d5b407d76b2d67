//! From committed work to a pull request. It never merges, forces a push or deletes anything.

use delegation::text::abridge;
use pihost_sdk::programs::Program;
use pihost_sdk::tools::Invocation;
use pihost_sdk::{Context, Result, bail, json};

use super::{Finalize, Lead};
use crate::config::Config;
use crate::git::Git;
use crate::picture::{Picture, Standing};
use crate::pull_request::PullRequest;
use crate::run::{Run, Stage};
use crate::words::{command_line, some_of};

const PUSH_SECONDS: u32 = 1800;

/// The commit to push, if the work is all in it.
async fn finished_commit(picture: &Picture) -> Result<String> {
    let (run, git) = (&picture.run, picture.run.git());
    let busy = picture.names(|member| member.standing.is_busy() || member.standing == Standing::Approval);
    if !busy.is_empty() {
        bail!(
            "nothing was pushed, since these members are in the middle of a turn: {}. Wait, or stop them",
            busy.join(", ")
        );
    }
    if !git.is_worktree().await? || git.branch().await? != Some(run.branch()) {
        bail!("nothing was pushed, since {} is not a worktree on the branch {}", run.worktree(), run.branch());
    }
    let changes = git.changes(&[]).await?;
    if !changes.is_empty() {
        let paths = some_of(changes.iter().map(|change| &change.path));
        bail!(
            "nothing was pushed, since {} has changes that are not committed: {paths}. Have a member commit or undo them",
            run.worktree()
        );
    }
    let head = git.commit_of("HEAD").await?.filter(|head| *head != run.base_commit);
    head.context(
        "nothing was pushed, since the team has made no commit. /team kill ends a run that has nothing to merge",
    )
}

/// The refspec is spelt out in full, so that no setting can redirect it or make it a forced one.
async fn push_command(run: &Run, remote: &str) -> Result<String> {
    let address = Git::project().run(&["remote", "get-url", "--push", "--", remote]).await?;
    // Hooks should see the team's files, but a relative address holds only from the user's own checkout.
    let folder = if address.starts_with('.') { ".".into() } else { run.worktree() };
    Ok(command_line(&["git", "-C", &folder, "push", remote, &format!("refs/heads/{0}:refs/heads/{0}", run.branch())]))
}

impl Lead {
    pub async fn finalize(&self, wording: Finalize, invocation: Invocation) -> Result<String> {
        let (picture, config) = (self.picture()?, Config::load()?);
        let (run, head) = (&picture.run, finished_commit(&picture).await?);
        let remote = Git::project().remote(run.base.as_deref()).await?;
        let request = PullRequest::new(&picture, wording, remote.as_deref()).await?;
        let by_hand = request.command_line(&run.keep_file("pull-request.md", request.body.as_bytes())?);
        let Some(remote) = remote else {
            let push = command_line(&["git", "push", "origin", &run.branch()]);
            return Ok(format!(
                "The work is committed on {}, but this repository has no remote, so nothing was pushed. Left to do:\n  git remote add \
                 origin URL\n  {push}\n  {by_hand}\nOr, once there is a remote, /team finalize. /team kill stops the members.",
                run.branch()
            ));
        };

        // As a tool call, it is judged by the guards.
        let push = push_command(run, &remote).await?;
        let pushed = invocation.call("bash", &json!({"command": push, "timeout": PUSH_SECONDS})).await?;
        if pushed.is_error {
            bail!(
                "the push failed:\n{}\nThe work is safe on {}. Left to do:\n  {push}\n  {by_hand}",
                abridge(&pushed.text, 3000),
                run.branch()
            );
        }
        self.update(|run| run.pushed = Some(head))?;
        self.end(Stage::Finalized).await?;

        let done = format!("Pushed {} to {remote}, and stopped the members.", run.branch());
        let outcome = match &run.pull_request {
            Some(address) => format!("That updates {address}"),
            None if !config.opens_pull_request => format!("To open a pull request:\n  {by_hand}"),
            None => match open(&request).await {
                Ok(address) => {
                    self.update(|run| run.pull_request = Some(address.clone()))?;
                    format!("Opened {address}{}", request.caveat())
                }
                Err(why) => {
                    return Ok(format!(
                        "{done} No pull request was opened: {why}\nLeft to do, here or with /team finalize:\n  {by_hand}"
                    ));
                }
            },
        };
        self.leave()?;
        Ok(format!("{done} {outcome}\nThe worktree stays until /team tidy --apply."))
    }
}

/// Gives the pull request's address.
async fn open(request: &PullRequest) -> Result<String> {
    let gh = Program::new("gh").args(request.arguments("-")).input(request.body.as_str());
    let output = gh.output().await.context("gh is not installed, or cannot be run")?;
    let address = |text: &str| {
        text.split_whitespace().rfind(|word| word.starts_with("http") && word.contains("/pull/")).map(Into::into)
    };
    // A lead may have died between opening it and recording that.
    let existing = address(&output.stderr).filter(|_| output.stderr.contains("already exists"));
    match (output.code, existing) {
        (0, _) => Ok(address(&output.stdout).unwrap_or("a pull request".into())),
        (_, Some(address)) => Ok(address),
        _ => bail!("gh said: {}", abridge(output.stderr.trim(), 2000)),
    }
}
