//! What follows `/team on`: options, a preset or workflow, and a task that may name its own team.

use std::collections::BTreeMap;

use pihost_sdk::{Context, Result, bail};
use roles::Network;

use crate::config::{Config, parse_dollars};
use crate::words::{check_length, split_word, take_option, unquoted};

/// How many may be alive in one run.
pub const MAX_MEMBERS: usize = 16;

const ALIASES: [(&str, &str); 9] = [
    ("reviewer", "review"),
    ("tester", "test"),
    ("testing", "test"),
    ("debug", "debugger"),
    ("debugging", "debugger"),
    ("build", "builder"),
    ("developer", "builder"),
    ("research", "researcher"),
    ("ios", "apple"),
];
const NUMBERS: [&str; 8] = ["one", "two", "three", "four", "five", "six", "seven", "eight"];
const FILLERS: [&str; 10] = ["a", "an", "the", "and", "plus", "&", "+", "agent", "agents", "specialist"];
const SIGNS_OF_A_FAULT: [&str; 9] = ["fix", "bug", "flak", "fail", "crash", "broke", "regress", "debug", "hang"];

/// Some members of one role.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wish {
    pub role: String,
    pub count: usize,
    pub model: Option<String>,
    pub thinking: Option<&'static str>,
    /// Their own part of the run's task.
    pub task: Option<String>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Request {
    pub task: String,
    pub wishes: Vec<Wish>,
    /// What a workflow tells the lead.
    pub guidance: String,
    /// By role.
    pub models: BTreeMap<String, String>,
    pub limit: Option<f64>,
}

/// The role that a word stands for, in the singular or plural.
fn role_named(word: &str) -> Result<String> {
    let word = word.to_lowercase();
    let find =
        |word: &str| roles::find(ALIASES.iter().find(|(alias, _)| *alias == word).map_or(word, |(_, role)| role));
    find(&word).or_else(|error| find(word.trim_end_matches('s')).map_err(|_| error)).map(|role| role.name)
}

impl Wish {
    pub fn new(role: String, count: usize) -> Result<Self> {
        if !(1..=MAX_MEMBERS).contains(&count) {
            bail!("the count for {role} must be from 1 to {MAX_MEMBERS}");
        }
        Ok(Self { role, count, ..Self::default() })
    }

    /// `ROLE` or `ROLE:COUNT`.
    pub fn parse(word: &str) -> Result<Self> {
        let (role, count) = word.split_once(':').unwrap_or((word, "1"));
        Self::new(role_named(role)?, count.parse().unwrap_or(0))
    }
}

impl Request {
    pub fn parse(text: &str, config: &Config) -> Result<Self> {
        check_length(text)?;
        let mut request = Self::default();
        let text = request.take_options(text)?;
        let (first, rest) = split_word(text);
        let name = first.to_lowercase();
        if let Some(wishes) = config.teams.get(&name) {
            request.wishes.clone_from(wishes);
            request.task = unquoted(request.take_options(rest)?).into();
        } else if let Some(workflow) = config.workflows.get(&name) {
            let stages: Vec<_> = workflow.roles.0.iter().map(|role| role.0.clone()).collect();
            request.wishes.extend(stages.first().map(|first| Wish::new(first.clone(), 1)).transpose()?);
            request.guidance = guidance(&name, &stages, workflow.instructions.as_deref().unwrap_or_default())?;
            request.task = unquoted(request.take_options(rest)?).into();
        } else {
            (request.task, request.wishes) = task_and_team(unquoted(text), config)?;
        }
        if request.wishes.iter().map(|wish| wish.count).sum::<usize>() > MAX_MEMBERS {
            bail!("a team has at most {MAX_MEMBERS} members");
        }
        Ok(request)
    }

    fn take_options<'a>(&mut self, mut text: &'a str) -> Result<&'a str> {
        loop {
            if let Some((value, rest)) = take_option(text, "--model") {
                let pair = value.split_once('=').filter(|(_, model)| !model.is_empty());
                let (role, model) = pair.context("--model takes ROLE=MODEL, as in --model review=strongest")?;
                self.models.insert(role_named(role)?, model.into());
                text = rest;
            } else if let Some((value, rest)) = take_option(text, "--limit") {
                (self.limit, text) = (Some(parse_dollars(value)?), rest);
            } else if text.trim_start().starts_with("--") {
                bail!(
                    "{} is not an option: there are --model and --limit. Put such a task in quotes",
                    split_word(text).0
                );
            } else {
                return Ok(text.trim());
            }
        }
    }
}

fn guidance(name: &str, stages: &[String], instructions: &str) -> Result<String> {
    let plan = if stages.is_empty() {
        let idc: Vec<_> =
            roles::all()?.into_iter().filter(|role| role.network == Network::Idc).map(|role| role.name).collect();
        format!(
            "Work passes through these roles in order: {}. Add those that the task needs, one at a time.",
            idc.join(", ")
        )
    } else {
        format!("Its stages are {}. When one is done, add the next, and tell it what was handed on.", stages.join(", "))
    };
    Ok(format!("This run follows the workflow {name}. {plan} {instructions}").trim().into())
}

fn task_and_team(text: &str, config: &Config) -> Result<(String, Vec<Wish>)> {
    if text.is_empty() {
        let names: Vec<_> = config.teams.keys().chain(config.workflows.keys()).map(String::as_str).collect();
        bail!("usage: /team on TASK, or /team on NAME [TASK] with one of {}", names.join(", "));
    }
    if let Some(named) = named_team(text)? {
        return Ok(named);
    }
    let lower = text.to_lowercase();
    let mut words = lower.split(|letter: char| !letter.is_alphanumeric());
    let is_fault =
        words.any(|word| SIGNS_OF_A_FAULT.iter().any(|sign| word.starts_with(sign)) && !word.starts_with("fixture"));
    let preset = if is_fault { "bugfix" } else { "feature" };
    let wishes = config.teams.get(preset).context(format_args!("{preset} is not a team here, so name the roles"))?;
    Ok((text.into(), wishes.clone()))
}

/// Finds "with a debugger, test, and review team". A phrase that names no role, such as "with the platform team", is
/// part of the task.
fn named_team(text: &str) -> Result<Option<(String, Vec<Wish>)>> {
    let lower = text.to_ascii_lowercase();
    let is_word_at = |at: usize, word: &str| {
        !lower[..at].ends_with(char::is_alphanumeric) && !lower[at + word.len()..].starts_with(char::is_alphanumeric)
    };
    let last =
        |word: &str, end: usize| lower[..end].rmatch_indices(word).map(|(at, _)| at).find(|at| is_word_at(*at, word));
    let Some(end) = last("team", lower.len()) else { return Ok(None) };
    let Some((start, opener)) = ["with", "using"].iter().filter_map(|word| Some((last(word, end)?, word.len()))).max()
    else {
        return Ok(None);
    };
    let listed = text[start + opener..end].split(|letter: char| letter.is_whitespace() || ",/".contains(letter));
    let (mut wishes, mut unknown, mut count) = (Vec::new(), Vec::new(), None);
    for word in listed.map(str::to_lowercase).filter(|word| !word.is_empty() && !FILLERS.contains(&word.as_str())) {
        let number = word.parse().ok().or(NUMBERS.iter().position(|number| *number == word).map(|at| at + 1));
        match (number, role_named(word.split(':').next().unwrap_or_default())) {
            (Some(number), _) => count = Some(number),
            (_, Ok(role)) => {
                wishes.push(count.take().map_or_else(|| Wish::parse(&word), |count| Wish::new(role, count))?)
            }
            (_, Err(error)) => unknown.push(error),
        }
    }
    // A role's name among mostly other words is a coincidence.
    if wishes.is_empty() || unknown.len() > wishes.len() {
        return Ok(None);
    }
    if let Some(error) = unknown.into_iter().next() {
        bail!(
            "{error} If those words are not meant to name the team, start with a preset, as in /team on feature TASK"
        );
    }
    let (before, after) = (text[..start].trim_end_matches([' ', ',']), text[end + "team".len()..].trim_end());
    let task =
        if before.is_empty() { after.trim_start_matches([',', ':', ' ']).into() } else { format!("{before}{after}") };
    Ok(Some((unquoted(&task).into(), wishes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<(String, String)> {
        static BUILT_IN: std::sync::LazyLock<Config> = std::sync::LazyLock::new(|| Config::parse(b"").unwrap());
        let request = Request::parse(text, &BUILT_IN)?;
        let team: Vec<_> = request.wishes.iter().map(|wish| format!("{}:{}", wish.role, wish.count)).collect();
        Ok((request.task, team.join(" ").replace(":1", "")))
    }

    #[test]
    fn a_sentence_gives_a_task_and_a_team() {
        for (typed, task, team) in [
            (
                "\"fix the flaky auth test with a debugger, test, and review team\"",
                "fix the flaky auth test",
                "debugger test review",
            ),
            ("Add CSV export using two Builders and a reviewer team.", "Add CSV export.", "builder:2 review"),
            ("with a builder:3/security team, port it", "port it", "builder:3 security"),
            ("\"say 'hi'\" with a tester team", "say 'hi'", "test"),
            ("agree the API with the platform team", "agree the API with the platform team", "builder test review"),
            ("start with a test that lists each team", "start with a test that lists each team", "builder test review"),
            ("the login crashes", "the login crashes", "debugger test review"),
            ("add fixtures", "add fixtures", "builder test review"),
            ("\"a\" or \"b\"", "\"a\" or \"b\"", "builder test review"),
            ("\"print \"a\" and don't $(stop)\"", "print \"a\" and don't $(stop)", "builder test review"),
            ("Full-Review --limit 3 “the parser”", "the parser", "review security test"),
            ("\"bugfix releases\"", "bugfix releases", "debugger test review"),
            ("deep-research", "", "researcher:2"),
            ("idc a billing page", "a billing page", "think"),
        ] {
            assert_eq!(parse(typed).unwrap(), (task.into(), team.into()), "{typed}");
        }
    }

    #[test]
    fn a_slip_is_an_error_and_never_another_team() {
        for (typed, part) in [
            ("fix it with a debugger and reviwer team", "there is no role \"reviwer\""),
            ("fix it with 40 builders team", "from 1 to 16"),
            ("go with a builder:9 and test:9 team", "at most 16"),
            ("--model fast fix it", "ROLE=MODEL"),
            ("--model boss=fast fix it", "there is no role"),
            ("--limit lots fix it", "not a number"),
            ("--modle x=y fix it", "not an option"),
            ("  ", "bugfix"),
        ] {
            assert!(parse(typed).unwrap_err().message.contains(part), "{typed}");
        }
    }

    #[test]
    fn no_text_panics_and_a_named_team_leaves_the_task_as_it_was() {
        let pieces =
            ["İ", "語", " ", "\"", "'", "“", "”", "$(x)", "with", "team", "test", ":", "2", ",", "\n", "--limit"];
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..1000 {
            let noise: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let _ = parse(&noise);
            let task = format!("do {noise} now");
            assert_eq!(parse(&format!("{task} with a builder team")).unwrap(), (task, "builder".into()));
        }
    }
}
