//! Which language servers there are, and where their programs are installed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use pihost_config::Settings;
use pihost_model::merge_json;
use pihost_workspace::Places;
use rustix::fs::{Access, access};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::link::{Fault, timeout_of};
use crate::server::{Plan, Recipe};

/// Their variables and options keep them from downloading anything.
const USUAL: &str = include_str!("usual.json");
const PROJECT_FOLDERS: [&str; 3] = ["node_modules/.bin", ".venv/bin", "venv/bin"];
const DEFAULT_TIMEOUT_SECONDS: f64 = 30.0;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Entry {
    enabled: Option<bool>,
    command: Vec<String>,
    /// With no `command`, the first of these that is installed.
    candidates: Vec<Vec<String>>,
    pub extensions: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub initialization_options: Value,
    pub settings: Value,
    timeout: Option<f64>,
}

/// The user's own servers come first, so that one of them can take over a usual one's files.
pub(crate) fn load(settings: &Settings) -> (Vec<Plan>, Vec<String>) {
    let (mut usual, own): (IndexMap<String, Value>, _) =
        (serde_json::from_str(USUAL).unwrap_or_default(), &settings.pihost.lsp);
    let mut all = Vec::new();
    for (name, written) in own {
        let mut entry = usual.shift_remove(name).unwrap_or(json!({}));
        merge_json(&mut entry, &written.as_bool().map_or(written.clone(), |enabled| json!({"enabled": enabled})));
        all.push((name.clone(), entry, "settings.json"));
    }
    all.extend(usual.into_iter().map(|(name, entry)| (name, entry, "built in")));
    let mut problems = Vec::new();
    let plans = all.into_iter().filter_map(|(name, entry, source)| {
        let note =
            |error: &anyhow::Error| problems.push(format!("settings.json: pihost.lsp.{name} is left out: {error:#}."));
        plan(name.clone(), entry, source).inspect_err(note).ok()
    });
    (plans.collect(), problems)
}

fn plan(name: String, written: Value, source: &str) -> Result<Plan> {
    ensure!(written.is_object(), "it must be an object, or false");
    ensure!(!written["command"].is_string(), "`command` must be a list: the program, and then each argument");
    let mut entry = Entry::deserialize(written)?;
    ensure!(!entry.command.is_empty() || !entry.candidates.is_empty(), "it needs a `command`");
    ensure!(!entry.extensions.is_empty(), "it needs `extensions`");
    entry.extensions.iter_mut().for_each(|written| *written = written.trim_start_matches(['*', '.']).to_lowercase());
    let settings = json!({"extensions": entry.extensions, "timeout": entry.timeout()?.as_secs_f64()});
    Ok(Plan {
        name,
        source: source.into(),
        is_enabled: entry.enabled != Some(false),
        settings,
        recipe: Recipe::Lsp(entry.into()),
    })
}

impl Entry {
    pub fn timeout(&self) -> Result<std::time::Duration> {
        timeout_of(self.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS))
    }

    /// The program to run, and its arguments.
    pub fn locate(&self, places: &Places) -> Result<(PathBuf, Vec<String>), Fault> {
        let mut choices = if self.command.is_empty() { self.candidates.clone() } else { vec![self.command.clone()] };
        // From version 7, TypeScript has no tsserver for typescript-language-server to drive, and is a server itself.
        let typescript = places.cwd.join("node_modules/typescript");
        if self.command.is_empty()
            && self.extensions.contains(&"ts".into())
            && !typescript.join("lib/tsserver.js").exists()
        {
            let own = [&*typescript.join("bin/tsc").to_string_lossy(), "--lsp", "--stdio"].map(String::from);
            choices.splice(..0, typescript.exists().then(|| own.into()));
        }
        let found = choices.iter().find_map(|words| Some((find(words.first()?, places)?, words[1..].into())));
        found.ok_or_else(|| {
            let names: Vec<_> = choices.iter().filter_map(|words| words.first().cloned()).collect();
            Fault::Missing(format!("it is not installed: neither the project nor PATH has {}", names.join(" or ")))
        })
    }

    /// What `workspace/configuration` is answered from. A Python server has to be told of the project's environment.
    pub fn settings_for(&self, places: &Places) -> Value {
        let python = in_project(places).map(|folder| folder.join("python")).find(|python| is_program(python));
        let python = python.filter(|_| self.extensions.contains(&"py".into()));
        let mut settings =
            python.map_or(json!({}), |python| json!({"python": {"pythonPath": python.to_string_lossy()}}));
        if self.settings.is_object() {
            merge_json(&mut settings, &self.settings);
        }
        settings
    }
}

/// Only the project's own folder counts, since nothing above it has been trusted.
fn in_project(places: &Places) -> impl Iterator<Item = PathBuf> {
    PROJECT_FOLDERS.iter().map(|folder| places.cwd.join(folder))
}

fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

fn find(program: &str, places: &Places) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(places.absolute(program)).filter(|path| is_program(path));
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = in_project(places).chain(std::env::split_paths(&path)).chain([places.home.join("go/bin")]);
    folders.map(|folder| folder.join(program)).find(|path| is_program(path))
}
