//! Adding, replacing and stopping members.

use std::collections::BTreeMap;

use pihost_sdk::detached::{self, Brief};
use pihost_sdk::task::join_all;
use pihost_sdk::{Context, Result, bail};

use super::{Lead, for_each};
use crate::config::Config;
use crate::picture::{Member, Picture, Standing};
use crate::request::{MAX_MEMBERS, Wish};
use crate::run::{Message, Run, Seat, Stage};
use crate::words::some_of;
use crate::{assignment, models};

/// Stopped members keep their seats, for their packets and what they spent.
const MAX_SEATS: usize = 64;

/// Seats with no names yet. Every model's key has been fetched, so that none dies for want of one.
pub(super) async fn plan(wishes: &[Wish], typed: &BTreeMap<String, String>, config: &Config) -> Result<Vec<Seat>> {
    detached::guards()?;
    roles::check_overrides()?;
    let (mut seats, mut needs_own_model) = (Vec::new(), false);
    for wish in wishes {
        let role = roles::find(&wish.role)?;
        assignment::template(&role, config)?;
        let model_flags = models::flags(wish, typed, config).await?;
        needs_own_model |= models::named_by(&model_flags).is_none();
        let seat = Seat { role: role.name, model_flags, task: wish.task.clone(), generation: 1, ..Seat::default() };
        seats.extend(std::iter::repeat_n(seat, wish.count));
    }
    if needs_own_model {
        detached::check_model(None).await.context("the members cannot use this session's model")?;
    }
    Ok(seats)
}

/// Stops every process of the run, even one that its record does not list.
pub async fn stop_all(run: &Run) -> Result {
    let mut ids: Vec<_> = detached::running()?.into_iter().map(|agent| agent.id).collect();
    ids.retain(|id| id.starts_with(&run.agent_id("")));
    ids.extend(run.seats.iter().map(|seat| run.agent_id(&seat.name)));
    ids.sort();
    ids.dedup();
    join_all(ids.iter().map(|id| detached::stop(id))).await.into_iter().collect()
}

fn assign(run: &mut Run, name: &str, text: Option<String>) {
    if let Some(seat) = run.seat_mut(name) {
        seat.assignment = text.map(|text| Message { id: format!("{name}/{}", seat.generation), text });
    }
}

fn check_room(run: &Run, more: usize) -> Result {
    if run.seats.iter().filter(|seat| !seat.is_stopped).count() + more > MAX_MEMBERS {
        bail!("a team has at most {MAX_MEMBERS} members. Stop one that has finished");
    }
    Ok(())
}

impl Lead {
    pub async fn add(&self, wish: Wish) -> Result<String> {
        self.check_limit()?;
        let (config, mut typed) = (Config::load()?, self.run().models);
        typed.retain(|_, _| wish.model.is_none());
        self.seat(plan(&[wish], &typed, &config).await?, &config).await
    }

    /// Names the planned seats, starts them side by side, and sends each its assignment.
    pub(super) async fn seat(&self, plans: Vec<Seat>, config: &Config) -> Result<String> {
        let (mut run, mut names) = (self.run(), Vec::new());
        check_room(&run, plans.len())?;
        if run.seats.len() + plans.len() > MAX_SEATS {
            bail!("a run may have {MAX_SEATS} members in all. Bring a stopped one back with refresh");
        }
        for seat in plans {
            let name =
                format!("{}-{}", seat.role, run.seats.iter().filter(|other| other.role == seat.role).count() + 1);
            run.seats.push(Seat { name: name.clone(), ..seat });
            names.push(name);
        }
        for name in &names {
            let text = assignment::first_message(&run, run.seat(name)?, config)?;
            assign(&mut run, name, text);
        }
        self.update(|saved| *saved = Run { stage: Stage::Active, ..run })?;
        for_each(&names, async |name| self.launch(name).await).await
    }

    /// Starts a process in the seat, in the place of any that is there, and gives it its assignment.
    async fn launch(&self, name: &str) -> Result<String> {
        let (starting, run) = (self.starting.add(name), self.run());
        let (seat, id) = (run.seat(name)?, run.agent_id(name));
        let role = roles::find(&seat.role)?;
        let mut arguments = role.flags()?;
        arguments.extend((!role.persona.tools.servers.is_empty()).then(|| "--plugin=mcp".into()));
        arguments.extend(["--plugin=coms-net".into(), format!("--project={}", run.id), format!("--name={name}")]);
        arguments.extend(seat.model_flags.iter().cloned());
        let starting_up = async {
            // Members who found no hub would each start one.
            self.wait_for_hub().await?;
            detached::stop(&id).await?;
            Brief { id: id.clone(), folder: Some(run.folder()), arguments }.start().await
        };
        let started = starting_up.await;
        if started.is_err() {
            // Whoever asked is told here, so it is no news that the seat is empty.
            self.update(|run| run.seat_mut(name).map(|seat| seat.mourned = seat.generation))?;
        }
        started.map_err(|error| match error.message.contains("write limit cannot be enforced") {
            true => {
                format!("{error} With PI_IDC_GUARD_MODE=check, roles are held by each command's text alone.").into()
            }
            false => error,
        })?;
        if self.run().seat(name)?.is_stopped {
            detached::stop(&id).await?;
            bail!("it was stopped while it started");
        }
        self.wait_for_company(name).await?;
        drop(starting);
        let Some(assignment) = &seat.assignment else { return Ok("started, with no task yet".into()) };
        self.deliver(name, assignment).await.map(|()| format!("has its assignment, {}", assignment.id))
    }

    /// With no name, replaces every member that has died.
    pub async fn refresh(&self, name: &str) -> Result<String> {
        self.check_limit()?;
        let picture = self.picture()?;
        let names = match name {
            "" => picture.names(|member| member.standing == Standing::Dead),
            "all" => picture.names(|member| !member.seat.is_stopped),
            name => vec![picture.run.seat(name)?.name.clone()],
        };
        if names.is_empty() {
            bail!("no member has died. To replace a live one, name it, or say `all`");
        }
        for_each(&names, async |name| self.replace(name).await).await
    }

    async fn replace(&self, name: &str) -> Result<String> {
        if self.starting.names().contains(name) {
            bail!("it is starting already");
        }
        let (_starting, run, config) = (self.starting.add(name), self.run(), Config::load()?);
        let seat = run.seat(name)?;
        check_room(&run, seat.is_stopped.into())?;
        // A live member is not given up for one that could not start.
        detached::guards()?;
        roles::check_overrides()?;
        detached::check_model(models::named_by(&seat.model_flags)).await?;
        let first = assignment::first_message(&run, seat, &config)?;
        detached::stop(&run.agent_id(name)).await?;
        let text = first.into_iter().chain([assignment::handover(&run, seat).await?]).collect::<Vec<_>>().join("\n\n");
        self.update(|run| {
            run.stage = Stage::Active;
            if let Some(seat) = run.seat_mut(name) {
                (seat.generation, seat.is_stopped) = (seat.generation + 1, false);
                seat.messages.iter_mut().for_each(|message| message.id.clear());
            }
            assign(run, name, Some(text));
        })?;
        self.launch(name).await.map(|outcome| format!("replaced, and {outcome}"))
    }

    /// Tries again with assignments that never arrived: one, by its id or its member's name, or all.
    pub async fn resend(&self, which: &str) -> Result<String> {
        self.check_limit()?;
        let picture = self.picture()?;
        let is_undelivered = |member: &Member| {
            let is_owed = member.seat.assignment.as_ref().is_some_and(|first| !member.status.has_heard(&first.id));
            is_owed && matches!(member.standing, Standing::Dead | Standing::Unassigned)
        };
        let mut names = picture.names(is_undelivered);
        if !["", "all"].contains(&which) {
            let chosen = &picture.run.seat(which.split('/').next().unwrap_or_default())?.name;
            names.retain(|name| name == chosen);
        }
        let retried = for_each(&names, async |name| self.try_again(name, &picture).await).await?;
        self.deliver_backlog().await?;
        Ok(if names.is_empty() { "No assignment needed sending again.".into() } else { retried })
    }

    async fn try_again(&self, name: &str, picture: &Picture) -> Result<String> {
        let member = picture.member(name)?;
        match member.seat.assignment.as_ref().filter(|_| member.agent.is_some()) {
            Some(first) => self.deliver(name, first).await.map(|()| format!("has its assignment, {}", first.id)),
            None => self.launch(name).await,
        }
    }

    pub async fn stop(&self, name: &str) -> Result<String> {
        let run = self.run();
        let name = &run.seat(name)?.name;
        self.update(|run| run.seat_mut(name).map(|seat| seat.is_stopped = true))?;
        detached::stop(&run.agent_id(name)).await?;
        let claims = self.picture()?.member(name)?.status.claims.clone();
        let left =
            if claims.is_empty() { String::new() } else { format!(" It left {} uncommitted.", some_of(&claims)) };
        Ok(format!("Stopped {name}.{left}"))
    }

    pub async fn end(&self, stage: Stage) -> Result {
        self.update(|run| run.end(stage))?;
        stop_all(&self.run()).await
    }
}
