//! Removes the worktrees of runs that have ended, unless that would lose something.

use pihost_sdk::{Context, Result, bail, detached, files};

use crate::git::Git;
use crate::lead::stop_all;
use crate::picture::Picture;
use crate::run::{Run, Stage, WORKTREES};
use crate::words::some_of;

const MAX_RESCUED_FILES: usize = 1000;

struct Removal {
    has_worktree: bool,
    /// Ignored files that are likely to be reports.
    reports: Vec<String>,
    /// All that git ignores there, by folder where it can.
    ignored: Vec<String>,
}

async fn ignored(git: &Git, more: &[&str]) -> Result<Vec<String>> {
    let listed = git.run(&[&["ls-files", "-z", "--others", "--ignored", "--exclude-standard"], more].concat()).await?;
    Ok(listed.split_terminator('\0').map(Into::into).collect())
}

/// What removing the run would take. An error says why it must stay.
async fn examine(run: &Run) -> Result<Removal> {
    match (Picture::of(run.clone())?.alive(), run.stage) {
        (0, Stage::Active) => bail!("it has not ended. Take it up with /team resume, and finalize or kill it"),
        (0, _) => {}
        (alive, _) => bail!("{alive} of its members are running"),
    }
    let exists = files::entries(WORKTREES).is_ok_and(|entries| entries.iter().any(|entry| entry.name == run.id));
    let (project, git) = (Git::project(), run.git());
    if exists && !git.is_worktree().await? {
        bail!("git does not know {} as a worktree", run.worktree());
    }
    let changes = if exists { git.changes(&[]).await? } else { Vec::new() };
    if !changes.is_empty() {
        bail!("it has changes that are not committed: {}", some_of(changes.iter().map(|change| &change.path)));
    }

    let head = if exists { git.commit_of("HEAD").await? } else { None };
    let tips: Vec<_> =
        head.into_iter().chain(project.commit_of(&format!("refs/heads/{}", run.branch())).await?).collect();
    // A branch that was squashed and deleted on the remote had still been pushed. One merged here is safe too.
    let safe =
        [Some(run.base_commit.clone()), run.pushed.clone(), run.base.as_ref().map(|base| format!("refs/heads/{base}"))];
    let counting = ["rev-list", "--count", "--ignore-missing"].map(String::from).into_iter().chain(tips.clone());
    let counting: Vec<_> =
        counting.chain(["--not".into(), "--remotes".into()]).chain(safe.into_iter().flatten()).collect();
    match project.run(&counting).await?.as_str() {
        "0" => {}
        count => bail!("it has commits that are not pushed: {count}"),
    }
    if !exists {
        return Ok(Removal { has_worktree: false, reports: Vec::new(), ignored: Vec::new() });
    }
    let likely = [".pi/**", "docs/**/*.md", "*.md"].map(|pattern| format!(":(glob){}{pattern}", run.prefix));
    let reports =
        ignored(&git, &["--", &likely[0], &likely[1], &likely[2], ":(glob,exclude)**/node_modules/**"]).await?;
    if reports.len() > MAX_RESCUED_FILES {
        bail!(
            "it has over {MAX_RESCUED_FILES} ignored files that may be reports. Remove it yourself, with git worktree remove"
        );
    }
    Ok(Removal { has_worktree: true, reports, ignored: ignored(&git, &["--directory"]).await? })
}

async fn remove(run: &Run, removal: &Removal) -> Result {
    for path in &removal.reports {
        let bytes = files::read(&format!("{}/{path}", run.worktree())).context("a report cannot be saved")?;
        run.keep_file(&format!("reports/{path}"), &bytes)?;
    }
    // Never with --force, so git too refuses if anything has changed since we looked.
    let (project, worktree) = (Git::project(), run.worktree());
    let removed = project.run(&["worktree", "remove", &worktree]).await;
    if removal.has_worktree {
        removed?;
    }
    // Only a branch that never moved is deleted.
    project.ask(&["update-ref", "-d", &format!("refs/heads/{}", run.branch()), &run.base_commit]).await?;
    stop_all(run).await?;
    run.forget()
}

async fn tidy_one(run: &Run, applies: bool) -> Result<String> {
    let _lock = detached::lock(&run.id)?.context("a session is leading it")?;
    let removal = examine(run).await?;
    let [remove_word, save_word] = if applies { ["removed", "saved"] } else { ["would remove", "would save"] };
    let what = if removal.has_worktree { run.worktree() } else { "its record".into() };
    let mut lines = vec![format!("{}: {remove_word} {what}", run.id)];
    if !removal.reports.is_empty() {
        lines.push(format!("{save_word} in {}/reports: {}", run.kept_folder(), some_of(&removal.reports)));
    }
    lines.extend(
        (!removal.ignored.is_empty()).then(|| format!("ignored files that go with it: {}", some_of(&removal.ignored))),
    );
    if applies {
        remove(run, &removal).await?;
    }
    Ok(lines.join("\n  "))
}

pub async fn tidy(applies: bool) -> Result<String> {
    let (mut lines, mut removable) = (Vec::new(), false);
    for run in Run::all()? {
        let outcome = tidy_one(&run, applies).await;
        removable |= outcome.is_ok();
        lines.push(outcome.unwrap_or_else(|why| format!("{}: kept, since {why}", run.id)));
    }
    lines.extend(lines.is_empty().then(|| "This project has no saved run.".into()));
    lines.extend(
        (removable && !applies)
            .then(|| "That was a preview. Add --apply to do it. Branches with commits are kept.".into()),
    );
    Ok(lines.join("\n"))
}
