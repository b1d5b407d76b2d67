//! The parts of an agent, as the flags and the settings describe them.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pihost_agent::{Audience, Overrides, Screen, Setup, ToolSelection, Workspace};
use pihost_config::{Dirs, Search, Settings, Theme, Wanted};
use pihost_model::{Registry, Script};
use pihost_workspace::Places;

use crate::args::Args;
use crate::embedded;

pub fn scripted(dirs: Dirs, script: Arc<Script>, audience: Audience) -> Result<Setup> {
    Setup::scripted(dirs, script, Screen::new(audience, Theme::usual(false)))
}

pub fn workspace(
    args: &Args,
    dirs: Dirs,
    trusted: bool,
    registry: &Registry,
    settings: &Settings,
) -> Result<Workspace> {
    let withheld = registry.secret_variables().into_iter().chain(pihost_bus::secret_variables());
    let withheld = withheld.filter(|name| !settings.pihost.pass_env.contains(name));
    let mut workspace = Workspace::new(dirs, trusted, withheld.collect());
    if args.sandbox {
        workspace.spawner.check_sandbox().context("--sandbox cannot work here")?;
        workspace = workspace.sandboxed();
    }
    Ok(workspace)
}

pub fn overrides(args: &Args, dirs: &Dirs, typed_at: Places) -> Overrides {
    let wanted = |skips_discovery, paths: &[String]| Wanted {
        skips_discovery,
        paths: paths.iter().map(|path| typed_at.absolute(path)).collect(),
    };
    let search = Search {
        skills: wanted(args.no_skills, &args.skill),
        templates: wanted(args.no_prompt_templates, &args.prompt_template),
        themes: wanted(args.no_themes, &args.theme),
        bundled_skills: if args.no_skills { Vec::new() } else { embedded::skills(dirs) },
    };
    Overrides {
        system_prompt: args.system_prompt.clone(),
        appended: args.append_system_prompt.clone(),
        typed_at: Some(typed_at),
        no_context_files: args.no_context_files,
        search,
    }
}

pub fn tool_selection(args: &Args, settings: &Settings) -> Result<ToolSelection> {
    let names = |list: &[String]| {
        list.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect::<Vec<_>>()
    };
    let (adjustments, plain): (Vec<_>, Vec<_>) =
        names(&args.tools).into_iter().partition(|name| name.starts_with(['+', '-']));
    if !adjustments.is_empty() && !plain.is_empty() {
        bail!("--tools takes either a list of names, or only +NAME and -NAME entries. Use one form.");
    }
    if plain.iter().chain(&adjustments).any(|name| name.trim_start_matches('+') == "codemode") {
        bail!("pihost does not have Pi's codemode tool. Leave it out of --tools.");
    }
    let defaults = settings
        .inherited_tools
        .iter()
        .chain(&settings.default_tools)
        .cloned()
        .chain(args.no_builtin_tools.then(Vec::new));
    Ok(ToolSelection {
        only: (args.no_tools || !args.tools.is_empty() && adjustments.is_empty()).then_some(plain),
        defaults: defaults.chain((!adjustments.is_empty()).then_some(adjustments)).collect(),
        excluded: names(&args.exclude_tools),
    })
}
