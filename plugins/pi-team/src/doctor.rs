//! What a run needs, and how to get what is missing. It changes nothing.

use std::collections::BTreeMap;

use delegation::text::first_line;
use pihost_sdk::programs::Program;
use pihost_sdk::runtime::{self, Mode};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::{Context, ErrorKind, Result, bail, detached, files};
use readouts::plural;

use crate::config::{Config, FILE};
use crate::git::Git;
use crate::picture::{Picture, Standing};
use crate::request::Wish;
use crate::run::{Run, Stage};
use crate::{assignment, lead, models};

const GH_LIMIT: Duration = Duration::from_secs(15);
/// `rev-parse --path-format` came with it.
const OLDEST_GIT: (u32, u32) = (2, 31);

pub struct Check {
    subject: String,
    outcome: Result<String>,
    /// Whether a run cannot start without it.
    is_needed: bool,
}

impl Check {
    pub fn line(&self) -> String {
        let (mark, text) = match &self.outcome {
            Ok(text) => ("ok", text),
            Err(error) => (if self.is_needed { "FAIL" } else { "note" }, &error.message),
        };
        format!("{mark:4}  {}: {text}", self.subject)
    }

    pub fn is_ok(&self) -> bool {
        self.outcome.is_ok()
    }

    pub fn is_fatal(&self) -> bool {
        self.is_needed && !self.is_ok()
    }
}

pub async fn git_version() -> Result<String> {
    let version = Git::project()
        .run(&["version"])
        .await
        .context("install git, as with `apt install git` or `brew install git`")?;
    let mut numbers =
        version.split(|letter: char| !letter.is_ascii_digit()).filter_map(|number| number.parse::<u32>().ok());
    if numbers.next().zip(numbers.next()) < Some(OLDEST_GIT) {
        bail!("{version} is too old. A team needs {}.{} or later", OLDEST_GIT.0, OLDEST_GIT.1);
    }
    Ok(version)
}

/// The commit that a run would start from.
pub async fn require_git() -> Result<String> {
    git_version().await?;
    let git = Git::project();
    let inside = git
        .run(&["rev-parse", "--is-inside-work-tree"])
        .await
        .context("a team needs a git repository, which `git init` makes")?;
    if inside != "true" {
        bail!("a team needs a checkout, and this folder is not in one");
    }
    let head = git
        .commit_of("HEAD")
        .await?
        .context("the repository has no commit for a team to start from. Make one first")?;
    for identity in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
        let remedy = "git does not know who you are, so members could not commit. Set user.name and user.email with `git config`";
        git.ask(&["var", identity]).await?.context(remedy)?;
    }
    Ok(head)
}

async fn remote() -> Result<String> {
    let git = Git::project();
    git.remote(git.branch().await?.as_deref())
        .await?
        .context("there is none, so finalize cannot push. `git remote add origin URL` adds one")
}

async fn gh() -> Result<String> {
    let asking = time::timeout(GH_LIMIT, Program::new("gh").args(["auth", "status"]).output());
    match asking.await.context("it did not answer in time")? {
        Ok(output) if output.code == 0 => Ok("logged in".into()),
        Ok(output) => bail!(
            "run `gh auth login`, so that finalize can open pull requests. It said: {}",
            first_line(&output.stderr)
        ),
        Err(_) => bail!("not installed, so finalize only pushes. Get it with `apt install gh` or `brew install gh`"),
    }
}

async fn tmux() -> Result<String> {
    let missing =
        "not installed, so `pihost team open` does not work. Get it with `apt install tmux` or `brew install tmux`";
    Program::new("tmux").arg("-V").output().await.ok().map(|output| output.stdout.trim().into()).context(missing)
}

/// Every role, and every preset's entry, must be able to start.
async fn configuration() -> Result<String> {
    let config = Config::load()?;
    let plain = roles::all()?.into_iter().map(|role| Wish { role: role.name, ..Wish::default() });
    for wish in plain.chain(config.teams.values().flatten().cloned()) {
        assignment::template(&roles::find(&wish.role)?, &config)?;
        models::flags(&wish, &BTreeMap::new(), &config).await?;
    }
    Ok(format!("{}, and a limit of ${:.2}", plural(config.teams.len(), "preset"), config.limit))
}

fn health(picture: &Picture) -> Result<String> {
    let unwell = picture.members.iter().filter(|member| {
        matches!(member.standing, Standing::Dead | Standing::Unassigned) || member.standing.needs_user()
    });
    let mut problems: Vec<_> =
        unwell.map(|member| format!("{}: {}", member.seat.name, member.standing.word())).collect();
    problems.extend(picture.is_over_limit().then(|| format!("it has spent {}", picture.spending())));
    if !problems.is_empty() {
        bail!("{}. See /team inbox, /team refresh and /team resend", problems.join(", "));
    }
    Ok(format!("{} alive", plural(picture.alive(), "member")))
}

pub async fn checks() -> Result<Vec<Check>> {
    let check = |subject: &str, is_needed, outcome| Check { subject: subject.into(), outcome, is_needed };
    let repository = require_git().await.map(|head| format!("a run would start from {}", &head[..head.len().min(10)]));
    let has_no_file = files::read(FILE).is_err_and(|error| error.kind == ErrorKind::NotFound);
    let mut checks = vec![
        check("git", true, git_version().await),
        check("repository", true, repository),
        check("model", true, detached::check_model(None).await),
        check(if has_no_file { "built-in settings" } else { FILE }, true, configuration().await),
        check("remote", false, remote().await),
        check("gh", false, gh().await),
        check("tmux", false, tmux().await),
    ];
    checks.extend(roles::check_overrides().err().map(|error| check("roles", true, Err(error))));
    // A subcommand has no guards loaded.
    if runtime::about().mode != Mode::Subcommand {
        let guards =
            detached::guards().map(|names| ["each role's own".into()].into_iter().chain(names).collect::<Vec<_>>());
        checks.push(check("members' guards", true, guards.map(|names| names.join(", "))));
    }
    let lead = lead::current();
    checks.extend(
        lead.iter()
            .map(|lead| check("hub", false, lead.hub_problem().map_or(Ok("connected".into()), |why| Err(why.into())))),
    );
    for run in Run::all()?.into_iter().filter(|run| run.stage == Stage::Active) {
        checks.push(check(&run.id.clone(), false, Picture::of(run).and_then(|picture| health(&picture))));
    }
    Ok(checks)
}

pub fn report(checks: &[Check]) -> String {
    checks.iter().map(Check::line).collect::<Vec<_>>().join("\n")
}
