//! `/team`.

mod completion;

use std::rc::Rc;

use logbook::{Kind, Lesson};
use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::tools::Invocation;
use pihost_sdk::{Result, bail, detached, runtime, ui};
use roles::Network;

use crate::config::Config;
use crate::lead::{self, Finalize, Lead, required};
use crate::picture::{Picture, list_runs};
use crate::request::Wish;
use crate::run::{Run, Stage};
use crate::words::{check_length, given, split_word, take_option, unquoted};
use crate::{assignment, doctor, models, tidy};

/// Each with what follows it, and what it does.
const VERBS: [(&str, &str, &str); 18] = [
    ("on", "[PRESET] TASK", "Make a worktree, and start a team in it"),
    ("status", "[MEMBER]", "Show the run, or one member"),
    ("inbox", "[MEMBER]", "Read packets, and answer approvals"),
    ("send", "MEMBER TEXT", "Message one member"),
    ("broadcast", "TEXT", "Message every member"),
    ("add", "ROLE[:N] [TASK]", "Add members"),
    ("resend", "[MEMBER]", "Retry assignments that did not arrive"),
    ("refresh", "[MEMBER]", "Replace a member, or the dead ones"),
    ("kill", "[MEMBER]", "Stop one member, or end the run"),
    ("finalize", "[TITLE]", "Push, and open a pull request"),
    ("off", "", "Stop leading. The members go on"),
    ("resume", "[RUN]", "Lead a saved run again"),
    ("list", "", "List the saved runs"),
    ("tidy", "[--apply]", "Remove the worktrees of ended runs"),
    ("catalog", "", "List the roles, presets and workflows"),
    ("models", "", "Show how to choose members' models"),
    ("lesson", "[KIND] TEXT", "Add a lesson to the logbook"),
    ("doctor", "", "Check the set-up and the team"),
];

pub fn add() -> Result {
    commands::add_calling_tools(
        "team",
        "Lead a team of agents, from a task to a pull request",
        async |text, invocation| {
            let (verb, rest) = split_word(&text);
            let report = obey(&verb.to_lowercase(), rest, invocation).await?;
            report.into_iter().for_each(ui::info);
            Ok(())
        },
    )?;
    commands::on_completion("/team", async |typed| completion::suggest(&typed))?;
    session::on(Moment::SessionStart, async |cause| {
        let alive = if ["startup", "reload"].contains(&cause.as_str()) { detached::running()?.len() } else { 0 };
        if alive > 0 && runtime::about().has_ui {
            ui::info(format!("This project has team members running: {alive}. /team resume leads them."));
        }
        Ok(())
    });
    session::on(Moment::SessionEnd, async |cause| {
        let alive = if cause == "quit" { detached::running()?.len() } else { 0 };
        if alive > 0 {
            ui::warning(format!("Team members go on running: {alive}. `pihost team kill` stops them."));
        }
        Ok(())
    });
    Ok(())
}

async fn obey(verb: &str, rest: &str, invocation: Invocation) -> Result<Option<String>> {
    let Some((_, usage, _)) = VERBS.iter().find(|(known, ..)| *known == verb) else {
        let lines: String =
            VERBS.iter().map(|(verb, usage, about)| format!("\n  {:20} {about}", format!("{verb} {usage}"))).collect();
        return if ["", "help"].contains(&verb) {
            Ok(Some(format!("/team VERB{lines}")))
        } else {
            bail!("there is no verb \"{verb}\"{lines}")
        };
    };
    let (first, more) = split_word(rest);
    let takes_one_word = usage.starts_with('[') && !usage.contains(' ') && verb != "finalize";
    if usage.is_empty() && !rest.is_empty() || takes_one_word && !more.is_empty() {
        bail!("usage: /team {verb} {usage}");
    }
    Ok(Some(match verb {
        "on" => return attend(lead::start(rest, invocation).await?).await,
        "resume" => return attend(lead::resume(rest).await?).await,
        "inbox" => return required()?.inbox(rest).await.map(|()| None),
        "status" => lead::current().map_or_else(|| Picture::of(Run::find("")?), |lead| lead.picture())?.status(rest)?,
        "send" if !more.is_empty() => required()?.send(first, unquoted(more)).await?,
        "broadcast" if !rest.is_empty() => required()?.broadcast(unquoted(rest)).await?,
        "add" if !rest.is_empty() => required()?.add(wish(first, more)?).await?,
        "resend" => required()?.resend(rest).await?,
        "refresh" => required()?.refresh(rest).await?,
        "kill" => kill(rest).await?,
        "finalize" => {
            required()?.finalize(Finalize { title: Some(unquoted(rest).into()), summary: None }, invocation).await?
        }
        "off" => off()?,
        "list" => list_runs()?,
        "tidy" if ["", "--apply"].contains(&rest) => tidy::tidy(!rest.is_empty()).await?,
        "catalog" => catalog()?,
        "models" => models::help(&Config::load()?),
        "lesson" if !rest.is_empty() => lesson(rest)?,
        "doctor" => doctor::report(&doctor::checks().await?),
        _ => bail!("usage: /team {verb} {usage}"),
    }))
}

/// With nobody there, pihost would exit as soon as the command returns, so it stays for as long as the run moves.
async fn attend(lead: Rc<Lead>) -> Result<Option<String>> {
    if !runtime::about().has_ui {
        lead.settle().await?;
    }
    Ok(None)
}

fn wish(role: &str, rest: &str) -> Result<Wish> {
    check_length(rest)?;
    let (model, task) = take_option(rest, "--model").map_or((None, rest), |(model, task)| (Some(model.into()), task));
    Ok(Wish { model, task: given(Some(unquoted(task))), ..Wish::parse(role)? })
}

fn off() -> Result<String> {
    let lead = required()?;
    let alive = lead.picture()?.alive();
    lead.leave()?;
    Ok(format!("No longer leading {}. Members still running: {alive}. /team resume leads them again.", lead.run().id))
}

/// A session that leads no run may name one, or leave it to mean the only one that is active.
pub async fn kill(name: &str) -> Result<String> {
    let run = match lead::current() {
        Some(lead) if !["", "all"].contains(&name) => return lead.stop(name).await,
        Some(lead) => {
            lead.end(Stage::Killed).await?;
            lead.leave()?;
            lead.run()
        }
        None => {
            if name.is_empty() && Run::all()?.iter().filter(|run| run.stage == Stage::Active).count() > 1 {
                bail!("several runs are active, so name one:\n{}", list_runs()?);
            }
            if roles::find(name.trim_end_matches(|letter: char| letter == '-' || letter.is_ascii_digit())).is_ok() {
                bail!("to stop one member, /team resume first. To end a run, give more of its id");
            }
            let id = Run::find(name)?.id;
            let (_lock, mut run) = (lead::take_charge(&id)?, Run::load(&id)?);
            run.end(Stage::Killed);
            run.save()?;
            lead::stop_all(&run).await.map(|()| run)?
        }
    };
    Ok(format!("Ended {}, and stopped its members. Its branch and worktree stay.", run.id))
}

fn lineups(config: &Config) -> Vec<Suggestion> {
    let named = |wish: &Wish| if wish.count == 1 { wish.role.clone() } else { format!("{}:{}", wish.role, wish.count) };
    let teams = config
        .teams
        .iter()
        .map(|(name, wishes)| Suggestion::new(name, wishes.iter().map(named).collect::<Vec<_>>().join(", ")));
    let workflows = config.workflows.iter().map(|(name, workflow)| {
        let stages: Vec<_> = workflow.roles.0.iter().map(|role| role.0.as_str()).collect();
        Suggestion::new(
            name,
            if stages.is_empty() { "IDC roles, as the lead picks them".into() } else { stages.join(" > ") },
        )
    });
    teams.chain(workflows).collect()
}

pub fn catalog() -> Result<String> {
    let lineups: String = lineups(&Config::load()?)
        .iter()
        .map(|lineup| format!("\n  {}: {}", lineup.value, lineup.description))
        .collect();
    let (specialists, idc) = (assignment::catalogue(Network::Specialist)?, assignment::catalogue(Network::Idc)?);
    Ok(format!("Specialists\n{specialists}\nIDC roles\n{idc}\nPresets and workflows{lineups}"))
}

fn lesson(text: &str) -> Result<String> {
    check_length(text)?;
    let (first, rest) = split_word(text);
    let (kind, summary) = Kind::parse(first).map_or((Kind::Note, text), |kind| (kind, rest));
    let run = lead::current().map(|lead| lead.run());
    let body = run
        .as_ref()
        .map(|run| format!("From the run {}, on the branch {}. Its task: {}", run.id, run.branch(), run.task));
    let tags: Vec<_> = run.iter().map(|run| run.id.as_str()).collect();
    let path =
        logbook::record(&Lesson { kind, summary: unquoted(summary), body: &body.unwrap_or_default(), tags: &tags })?;
    Ok(format!("Saved the lesson in {path}."))
}
