//! `team run` and `team open`: roles as peers that the user talks to, with no lead and no worktree.

use std::collections::BTreeMap;

use pihost_sdk::{Context, Result, bail, files, launcher, runtime};
use roles::{Network, Role};
use serde::Deserialize;

use crate::config::Config;
use crate::models;
use crate::request::Wish;
use crate::words::command_line;

const DRY_RUN: &str = "--dry-run";
const WORKFLOW_FILE: &str = "WORKFLOW-config.yaml";

#[derive(Default, Deserialize)]
struct WorkflowFile {
    project: Option<Project>,
}

#[derive(Deserialize)]
struct Project {
    name: Option<String>,
}

fn idc_pool() -> Result<String> {
    if let Some(pool) = roles::setting("PI_IDC_COMS_PROJECT")? {
        return Ok(pool);
    }
    let text = files::read_text_if_exists(WORKFLOW_FILE)?.unwrap_or_default();
    let file: WorkflowFile = guard_rules::yaml::parse(WORKFLOW_FILE, text.as_bytes())?;
    let folder = runtime::about().cwd.rsplit('/').next().unwrap_or_default().to_owned();
    let name = file.project.and_then(|project| project.name).unwrap_or(folder);
    let plain = |letter: char| if letter.is_ascii_alphanumeric() || "-_.".contains(letter) { letter } else { '-' };
    Ok(format!("idc-{}", name.trim().chars().map(plain).take(60).collect::<String>()))
}

/// One command line for each role. If any is an IDC role, they all join the project's own pool.
async fn command_lines(roles: &[Role]) -> Result<Vec<Vec<String>>> {
    let (config, mut lines) = (Config::load()?, Vec::new());
    let pool = roles.iter().any(|role| role.network == Network::Idc).then(idc_pool).transpose()?;
    for (at, role) in roles.iter().enumerate() {
        let earlier = roles[..at].iter().filter(|other| other.name == role.name).count();
        let name = if earlier == 0 { role.name.clone() } else { format!("{}-{}", role.name, earlier + 1) };
        let mut words = role.flags()?;
        words.extend(
            ["--plugin=minimal", "--plugin=theme-cycler", "--plugin=coms-net", "--start-hub"].map(String::from),
        );
        words.extend([format!("--name={name}"), format!("--purpose={}", role.description)]);
        words.extend(pool.iter().map(|pool| format!("--project={pool}")));
        // An IDC role carries on from where it was.
        words.extend((role.network == Network::Idc).then(|| format!("--session-id=idc-{name}")));
        words.extend(
            models::flags(&Wish { role: role.name.clone(), ..Wish::default() }, &BTreeMap::new(), &config).await?,
        );
        lines.push(words);
    }
    Ok(lines)
}

pub async fn run(words: &[&str]) -> Result<String> {
    let leading = words.iter().take_while(|word| **word == DRY_RUN).count();
    let (role, rest) = words[leading..].split_first().context("usage: pihost team run ROLE [ARGUMENTS]")?;
    let own = command_lines(&[roles::find(role)?]).await?.concat();
    if leading > 0 || rest.iter().take_while(|word| **word != "--").any(|word| *word == DRY_RUN) {
        let passed = rest.iter().filter(|word| **word != DRY_RUN).map(|word| (*word).to_owned());
        return Ok(format!("pihost {}", command_line(&own.into_iter().chain(passed).collect::<Vec<_>>())));
    }
    Err(launcher::hand_over(&own, rest.len()))
}

pub async fn open(words: &[&str]) -> Result<String> {
    let mut chosen = Vec::new();
    for word in words.iter().filter(|word| **word != DRY_RUN) {
        let network = [("specialists", Network::Specialist), ("idc", Network::Idc)]
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word));
        match network {
            Some((_, network)) => chosen.extend(roles::all()?.into_iter().filter(|role| role.network == network)),
            None => chosen.push(roles::find(word)?),
        }
    }
    if chosen.is_empty() {
        bail!("usage: pihost team open ROLE...");
    }
    let panes = command_lines(&chosen).await?;
    if words.contains(&DRY_RUN) {
        return Ok(panes.iter().map(|words| format!("pihost {}", command_line(words))).collect::<Vec<_>>().join("\n"));
    }
    launcher::open_panes("team", &panes).await
}
