//! What Tab offers after `/team`.

use logbook::Kind;
use pihost_sdk::Result;
use pihost_sdk::commands::Suggestion;

use super::{VERBS, lineups};
use crate::config::Config;
use crate::lead;
use crate::run::Run;

fn arguments_of(verb: &str) -> Result<Vec<Suggestion>> {
    let runs = || {
        Ok(Run::all()?.iter().map(|run| Suggestion::new(&run.id, delegation::text::first_line(&run.task))).collect())
    };
    match (verb, lead::current()) {
        ("on", _) => Config::load().map(|config| lineups(&config)),
        ("add", _) => Ok(roles::all()?.into_iter().map(|role| Suggestion::new(role.name, role.description)).collect()),
        ("lesson", _) => Ok(Kind::ALL.map(|kind| Suggestion::new(kind.word(), "")).into()),
        ("tidy", _) => Ok(vec![Suggestion::new("--apply", "Remove them, and not only list them")]),
        ("resume" | "kill", None) => runs(),
        ("status" | "inbox" | "send" | "resend" | "refresh" | "kill", Some(lead)) => Ok(lead
            .picture()?
            .members
            .iter()
            .map(|member| Suggestion::new(&member.seat.name, member.standing.word()))
            .collect()),
        _ => Ok(Vec::new()),
    }
}

pub fn suggest(typed: &str) -> Result<Vec<Suggestion>> {
    let typed = typed.trim_start().to_lowercase();
    let Some((verb, argument)) = typed.split_once(' ') else {
        let matching = VERBS.iter().filter(|(verb, ..)| verb.starts_with(&typed));
        return Ok(matching
            .map(|(verb, usage, about)| Suggestion::new(*verb, format!("{usage}  {about}").trim()))
            .collect());
    };
    // With nothing typed there is no list, or Enter would pick a member where the user meant the whole run.
    if argument.contains(' ') || argument.is_empty() && ["kill", "refresh", "tidy"].contains(&verb) {
        return Ok(Vec::new());
    }
    let is_match = |choice: &Suggestion| {
        choice.value.starts_with(argument) || choice.value.starts_with("team-") && choice.value.contains(argument)
    };
    let choices = arguments_of(verb).unwrap_or_default().into_iter().filter(is_match);
    Ok(choices.map(|choice| Suggestion::new(format!("{verb} {}", choice.value), choice.description)).collect())
}
