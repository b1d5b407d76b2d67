//! `team e2e` and `team smoke`: a whole run in a scratch repository, which touches nothing of the user's project.

use pihost_sdk::launcher::Trial;
use pihost_sdk::programs::Program;
use pihost_sdk::session::{self, Moment};
use pihost_sdk::{Context, Result, bail, detached, runtime};

use super::say;
use crate::doctor;
use crate::git::Git;

const TASK: &str = "fix sum.sh so that sh tests/sum.sh passes";
const LIVE_LIMIT: &str = "1";
const FILES: [(&str, &str); 3] = [
    ("sum.sh", "echo $(($1 - $2))\n"),
    ("tests/sum.sh", "[ \"$(sh sum.sh 2 3)\" = 5 ]\n"),
    // The remote is a folder, where there can be no pull request.
    (".pi/team-lead.yaml", "version: 1\npullRequest: false\n"),
];

/// Makes `project`, a clone of `remote.git` with a failing test.
async fn make_repositories(root: &str) -> Result {
    let (remote, project) = (Git(format!("{root}/remote.git")), Git(format!("{root}/project")));
    let files: String =
        FILES.iter().map(|(path, text)| format!("M 644 inline {path}\ndata {}\n{text}\n", text.len())).collect();
    let history =
        format!("commit refs/heads/main\ncommitter pihost <pihost@localhost> 0 +0000\ndata 7\nAdd sum\n{files}");
    Git(root.into()).run(&["init", "--quiet", "--bare", "--template=", "--initial-branch=main", &remote.0]).await?;
    let imported = remote.output(&["fast-import", "--quiet"], &history).await?;
    if imported.code != 0 {
        bail!("cannot make the scratch repository: {}", imported.stderr);
    }
    let settings = ["-c", "user.name=pihost", "-c", "user.email=pihost@localhost", "-c", "commit.gpgSign=false"];
    Git(root.into())
        .run(&[&["clone", "--quiet", "--template="], &settings[..], &[&remote.0, &project.0]].concat())
        .await
        .map(drop)
}

/// Judges by the repositories, and not by what any agent said.
async fn verify(root: &str) -> Result<String> {
    let (remote, project) = (Git(format!("{root}/remote.git")), Git(format!("{root}/project")));
    let branch = remote.run(&["for-each-ref", "--format=%(refname:short)", "refs/heads/team"]).await?;
    if branch.is_empty() {
        bail!("no branch was pushed");
    }
    let script = remote.run(&["show", &format!("{branch}:sum.sh")]).await?;
    if !script.contains('+') {
        bail!("{branch} was pushed, but its sum.sh does not add: {script}");
    }
    if !project.changes(&[]).await?.is_empty() || project.commit_of("HEAD").await? != remote.commit_of("main").await? {
        bail!("the lead's own checkout was changed");
    }
    let commits: String =
        remote.log(&format!("main..{branch}"), 20).await?.iter().map(|commit| format!("\n  {commit}")).collect();
    Ok(format!("Passed: the fix is on the pushed branch {branch}, and the lead's checkout is untouched.{commits}"))
}

async fn remove(root: &str) -> Result {
    Program::new("rm").args(["-rf", "--", root]).output().await.map(drop)
}

async fn play(prompt: String, script: Option<&str>) -> Result<String> {
    doctor::git_version().await?;
    let made = Program::new("mktemp")
        .args(["-d", &format!("{}/pihost-team-XXXXXXXX", runtime::about().temp_dir)])
        .output()
        .await?;
    let root = (made.code == 0)
        .then(|| made.stdout.trim().to_owned())
        .context(format_args!("mktemp failed: {}", made.stderr))?;
    // However this ends, the folder goes, and a member whose folder has gone ends too.
    let doomed = root.clone();
    session::on(Moment::SessionEnd, async move |_| remove(&doomed).await);

    make_repositories(&root).await?;
    let (arguments, folder) = (vec!["--plugin=pi-team".into()], format!("{root}/project"));
    let prompts = vec![prompt, "/team kill".into(), "/team tidy --apply".into()];
    Trial { arguments, folder, prompts, script: script.map(Into::into) }.run().await?;
    verify(&root).await
}

pub async fn e2e() -> Result<String> {
    say("Playing a run on a scripted model: a lead, a hub, three members and a remote, all in a scratch folder.");
    play(format!("/team on {TASK} with a debugger team"), Some(include_str!("../../e2e.yaml"))).await
}

pub async fn plan() -> Result<String> {
    doctor::git_version().await?;
    Ok(format!(
        "This is a dry run. `pihost team smoke --live` would:
  - make a scratch repository with a failing test, and a remote beside it;
  - have a lead, a debugger, a tester and a reviewer fix it, on {}, under your guards;
  - pause at ${LIVE_LIMIT} of spending;
  - check that the fix was pushed, and delete the scratch folder.",
        detached::check_model(None).await?
    ))
}

pub async fn smoke() -> Result<String> {
    say(format!("Running a team on {}, with a limit of ${LIVE_LIMIT}.", detached::check_model(None).await?));
    play(format!("/team on --limit {LIVE_LIMIT} {TASK} with a debugger, test, and review team"), None).await
}
