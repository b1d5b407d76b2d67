//! `pihost demo`: a scripted model drives the real tools and the real guard, in a scratch folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use pihost_agent::{Agent, Audience, Event};
use pihost_config::{Dirs, Settings};
use pihost_model::{Script, ScriptedTurn};
use pihost_plugin::{Asked, Mode, Options};
use pihost_tui::{Prompt, Start, Terminal};
use pihost_workspace::{real_path, write_in_place};
use serde::Deserialize;

use crate::print::Style;
use crate::stdio::has_terminal;
use crate::supervise::{FrontEnd, Launched};
use crate::{embedded, setup};

const WORD_PACE: Duration = Duration::from_millis(35);

/// Take an offline tour in a scratch folder. It needs no key, and touches none of your files
#[derive(Parser)]
#[command(name = "pihost demo", bin_name = "pihost demo")]
pub struct Demo;

#[derive(Deserialize)]
struct Tour {
    welcome: String,
    files: BTreeMap<String, String>,
    prompt: String,
    replies: Vec<ScriptedTurn>,
    afterword: String,
}

pub async fn run() -> Result<u8> {
    run_on(has_terminal().then(Terminal::default)).await
}

/// With no terminal, the tour is printed.
pub async fn run_on(terminal: Option<Terminal>) -> Result<u8> {
    let tour: Tour = yaml_serde::from_str(include_str!("demo.yaml"))?;
    let scratch = tempfile::Builder::new().prefix("pihost-demo-").tempdir()?;
    let dirs = scratch_dirs(scratch.path(), &tour.files)?;
    let script = Arc::new(Script::new(if terminal.is_some() { WORD_PACE } else { Duration::ZERO }, &tour.afterword));
    tour.replies.into_iter().for_each(|reply| script.push(reply));

    let library = embedded::library(&dirs)?;
    let packages = library.choose(Asked::default(), &Settings::default(), &dirs.places)?;
    let audience = if terminal.is_some() { Audience::Terminal } else { Audience::Nobody };
    let (agent, events) = Agent::new(setup::scripted(dirs, script, audience)?);
    agent.emit(Event::Report { text: tour.welcome });
    let prompts = vec![Prompt { text: tour.prompt, images: Vec::new() }];
    let (mode, front_end) = match terminal {
        Some(terminal) => {
            (Mode::Tui, FrontEnd::Tui { terminal, start: Start { prompts, ..Start::default() }, developed: None })
        }
        None => (Mode::Print, FrontEnd::Print(Style::Narration, prompts)),
    };
    Launched::new((agent, events), Options::new(library, mode), packages)
        .supervise(front_end)
        .await
        .map(|exit| exit.code())
}

/// A project holding `files`, and a home of its own, under `root`. Only the cache of compiled code is the user's.
pub fn scratch_dirs(root: &Path, files: &BTreeMap<String, String>) -> Result<Dirs> {
    let (root, mut dirs) = (root.canonicalize()?, Dirs::discover(None)?);
    (dirs.places.cwd, dirs.places.home, dirs.agent) =
        (root.join("project"), root.join("home"), root.join("home/.pi/agent"));
    fs::create_dir_all(&dirs.places.cwd)?;
    for (name, text) in files {
        let path = real_path(&dirs.places.absolute(name));
        ensure!(path.starts_with(&root), "the file {name} would be outside the scratch folder");
        write_in_place(&path, text.as_bytes())?;
    }
    Ok(dirs)
}
