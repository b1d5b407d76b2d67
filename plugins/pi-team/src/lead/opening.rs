//! `/team on` and `/team resume`.

use std::rc::Rc;

use pihost_sdk::steer::{Delivery, Message};
use pihost_sdk::tools::Invocation;
use pihost_sdk::{Result, bail, files, json, runtime, time, ui};

use super::{LEFT, Lead, check_not_leading, seats, take_charge};
use crate::config::{Config, DEFAULT_LIMIT, FILE};
use crate::doctor;
use crate::git::Git;
use crate::picture::{Picture, Standing};
use crate::request::Request;
use crate::run::{Run, Stage, WORKTREES, new_id};
use crate::words::{quoted, some_of};

const SETUP_SECONDS: u32 = 1800;

/// Whatever can be refused is refused before anything is made.
pub async fn start(text: &str, invocation: Invocation) -> Result<Rc<Lead>> {
    check_not_leading()?;
    let config = Config::load()?;
    let Request { task, wishes, guidance, models, limit } = Request::parse(text, &config)?;
    let base_commit = doctor::require_git().await?;
    let plans = seats::plan(&wishes, &models, &config).await?;
    consent(&config, limit.is_none()).await?;

    let (git, limit) = (Git::project(), limit.unwrap_or(config.limit));
    let (base, prefix) = (git.branch().await?, git.run(&["rev-parse", "--show-prefix"]).await?);
    // A folder with nothing committed in it is not in the worktree.
    let prefix =
        git.ask(&["cat-file", "-e", &format!("{base_commit}:{prefix}")]).await?.map(|_| prefix).unwrap_or_default();
    let (id, started) = (new_id(&task), time::now());
    let mut run = Run {
        id,
        task,
        guidance,
        started,
        base,
        base_commit,
        prefix,
        limit,
        allowance: limit,
        models,
        ..Run::default()
    };
    let lock = take_charge(&run.id)?;
    // Should this be cut short, the record tells `tidy` what there is to remove.
    run.stage = Stage::Killed;
    run.save()?;
    make_worktree(&run, &config, invocation).await?;
    run.stage = Stage::Active;

    let lead = Lead::enter(run, lock, &config)?;
    let run = lead.run();
    ui::info(format!("The team works in {}, and may spend ${limit:.2}.", run.worktree()));
    match lead.seat(plans, &config).await {
        Ok(_) if wishes.is_empty() && !run.task.is_empty() => {
            Message::new("team-inbox", "The team is empty. Add the first role that the task needs.")
                .send(Delivery::FollowUp)?;
        }
        Ok(_) if run.task.is_empty() => ui::info("The team has no task yet. Type one, and the lead passes it on."),
        Ok(_) => {}
        Err(error) => ui::error(format!("{error}\nOnce that is put right, /team resend tries again.")),
    }
    Ok(lead)
}

/// A fresh clone must not be able to run a command, or to spend more than usual, on its own say.
async fn consent(config: &Config, uses_limit: bool) -> Result {
    let command = config.setup.iter().map(|command| format!("run this in the new worktree: {command}"));
    let spending =
        (uses_limit && config.limit > DEFAULT_LIMIT).then(|| format!("let the run spend ${:.2}", config.limit));
    let (wants, about) = (command.chain(spending).collect::<Vec<_>>().join(", and "), runtime::about());
    match () {
        () if wants.is_empty() || about.project_trusted => Ok(()),
        () if !about.has_ui => {
            bail!("this project is not trusted, and {FILE} would {wants}\nTo allow that, add --approve")
        }
        () if ui::confirm("Follow this project's team settings?", &format!("{FILE} would {wants}")).await => Ok(()),
        () => bail!("nothing was started"),
    }
}

async fn make_worktree(run: &Run, config: &Config, invocation: Invocation) -> Result {
    // The folder ignores itself, so that the user's own checkout shows no change. A bare `*` would also hide every file
    // of a worktree from tools that read the ignore files above them.
    let ignore = format!("{WORKTREES}/.gitignore");
    if files::read_text_if_exists(&ignore)?.is_none() {
        files::write(&ignore, "/*\n")?;
    }
    let git = Git::project();
    git.run(&["worktree", "add", "--quiet", "--no-track", "-b", &run.branch(), &run.worktree(), &run.base_commit])
        .await?;
    if git.ask(&["--no-optional-locks", "diff", "--quiet", "HEAD", "--"]).await?.is_none() {
        ui::warning("The team starts from your last commit, without the changes that you have not committed.");
    }
    let Some(setup) = &config.setup else { return Ok(()) };
    ui::info(format!("Setting the worktree up: {setup}"));
    // As a tool call, it is judged by the guards.
    let command = format!("cd {} || exit\n{setup}", quoted(&run.folder()));
    let output = invocation.call("bash", &json!({"command": command, "timeout": SETUP_SECONDS})).await?;
    if output.is_error {
        let printed = delegation::text::abridge(&output.text, 4000);
        bail!(
            "the `setup` of {FILE} failed, so no member was started:\n{printed}\n{} is left for you to look at",
            run.worktree()
        );
    }
    let changes = run.git().changes(&[]).await?;
    if !changes.is_empty() {
        let paths = some_of(changes.iter().map(|change| &change.path));
        ui::warning(format!(
            "`setup` changed {paths}. That must be committed, undone or ignored before the run can be finalized."
        ));
    }
    Ok(())
}

pub async fn resume(part: &str) -> Result<Rc<Lead>> {
    check_not_leading()?;
    let (config, id) = (Config::load()?, Run::find(part)?.id);
    let (lock, mut run) = (take_charge(&id)?, Run::load(&id)?);
    if LEFT.with_borrow(|left| *left != id) {
        // The last lead may have died before it acted on what it was told, so each member's latest news is told again.
        let members = Picture::of(run.clone())?.members;
        for (seat, member) in run.seats.iter_mut().zip(members).filter(|(seat, _)| !seat.is_stopped) {
            (seat.told, seat.mourned) = (seat.told.min(member.status.packets.saturating_sub(1)), 0);
        }
    }
    if !run.git().is_worktree().await? {
        bail!("the worktree of {id} is gone. Whatever was committed is on the branch {}", run.branch());
    }
    let lead = Lead::enter(run, lock, &config)?;
    let picture = lead.picture()?;
    ui::info(format!("Leading {}", picture.describe()));
    if picture.members.iter().all(|member| member.standing == Standing::Stopped) {
        ui::info("No member is running. /team refresh NAME brings one back, and /team add makes another.");
    }
    lead.deliver_backlog().await.unwrap_or_else(|error| ui::error(error.message));
    Ok(lead)
}
