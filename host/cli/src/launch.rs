//! From flags and configuration to a running agent.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pihost_agent::screen::{Dialog, Form};
use pihost_agent::{Agent, Level, Screen, Setup, ToolSelection, Workspace};
use pihost_config::{Dirs, Resources, Settings, Theme, Trust, project_trust, remember_trust};
use pihost_model::http::Http;
use pihost_model::{Client, Registry, Script};
use pihost_plugin::{Library, Mode, Options};
use pihost_tui::Terminal;

use crate::args::{Args, Invocation, OutputMode};
use crate::print::Style;
use crate::supervise::{FrontEnd, Launched};
use crate::{demo, models, onboarding, prompts, sessions};

const TRUST_CHOICES: [&str; 4] =
    ["Not this time", "Trust it for this run", "Always trust this folder", "Never trust this folder"];

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// The project's standing, and the settings that follow from it. Nobody is asked.
pub fn configuration(args: &Args, dirs: &Dirs) -> Result<(Trust, Settings)> {
    let user = Settings::load(dirs, false)?;
    let trust = match (args.approve, args.no_approve) {
        (true, _) => Trust::Trusted,
        (_, true) => Trust::Untrusted,
        _ => project_trust(dirs, &user)?,
    };
    Ok((trust, if trust == Trust::Trusted { Settings::load(dirs, true)? } else { user }))
}

/// The theme to start with: dark, unless the terminal says that its background is light.
pub fn usual_theme() -> Theme {
    let background = std::env::var("COLORFGBG").ok().and_then(|colors| colors.rsplit(';').next()?.parse::<u8>().ok());
    Theme::built_in(if matches!(background, Some(7 | 15)) { "light" } else { "dark" }).expect("both are built in")
}

pub fn scripted_setup(dirs: Dirs, script: Arc<Script>, interactive: bool) -> Result<Setup> {
    Setup::scripted(dirs, script, Screen::new(interactive, usual_theme()))
}

/// Runs `pihost NAME ...` if a plugin declares that name.
pub async fn plugin_subcommand(args: &Args, words: &[String], library: &Library) -> Result<Option<u8>> {
    let dirs = Dirs::discover(args.agent_dir.as_deref())?;
    let (trust, settings) = configuration(args, &dirs)?;
    let chosen = library.choose(&args.plugin, !args.no_plugins, &settings, &dirs.places)?;
    let mut candidates = chosen.iter().chain(&library.bundled);
    let Some(package) = candidates.find(|package| package.manifest.subcommands.iter().any(|own| own.name == words[0]))
    else {
        return Ok(None);
    };

    let registry = models::registry(&dirs)?;
    let workspace = workspace(args, dirs.clone(), trust == Trust::Trusted, &registry, &settings)?;
    let setup = Setup { workspace, ..scripted_setup(dirs, Arc::default(), false)? };
    let options = Options {
        granted: args.grant.clone(),
        http: Http::new(settings.http_proxy).into(),
        ..Options::new(library.clone(), Mode::Subcommand)
    };
    let launched = Launched::new(Agent::new(setup), options, vec![package.clone()]);
    launched.supervise(FrontEnd::Subcommand(words.to_vec())).await.map(Some)
}

pub fn workspace(
    args: &Args,
    dirs: Dirs,
    trusted: bool,
    registry: &Registry,
    settings: &Settings,
) -> Result<Workspace> {
    let withheld = registry.secret_variables().into_iter().filter(|name| !settings.pihost.pass_env.contains(name));
    let mut workspace = Workspace::new(dirs, trusted, withheld.collect());
    if args.sandbox {
        workspace.spawner.check_confinement(true).context("--sandbox cannot work here")?;
        workspace.confinement = workspace.confinement.sandboxed();
    }
    Ok(workspace)
}

/// `developed` is the folder of a plugin to rebuild and swap in whenever it changes.
pub async fn conversation(
    args: Args,
    invocation: &Invocation,
    library: Library,
    developed: Option<PathBuf>,
) -> Result<u8> {
    let mut dirs = Dirs::discover(args.agent_dir.as_deref())?;
    let typed_at = dirs.places.clone();
    let (mut trust, mut settings) = configuration(&args, &dirs)?;
    let packages = library.choose(&args.plugin, !args.no_plugins, &settings, &typed_at)?;
    if invocation.wants_help {
        invocation.with_plugin_flags(args.clone(), &packages, &library.bundled)?;
    }
    if let Some(search) = &args.list_models {
        return models::list(&models::registry(&dirs)?, search).map(|()| 0);
    }

    let mut terminal = (!args.print && args.mode != Some(OutputMode::Json) && has_terminal()).then(Terminal::default);
    let open_session =
        |dirs: &Dirs, settings: &Settings| sessions::open(&args, dirs, &sessions::shelf(&args, dirs, settings));
    // A named session may belong to another folder, whose trust and settings then apply.
    let named = args.session.is_some().then(|| open_session(&dirs, &settings)).transpose()?;
    let moved = named.as_ref().map(|(session, _)| sessions::other_folder(session, &dirs)).transpose()?.flatten();
    if let Some(folder) = &moved {
        dirs.places.cwd = folder.clone();
        (trust, settings) = configuration(&args, &dirs)?;
    }
    let newly_trusted = match &mut terminal {
        Some(terminal) if trust == Trust::Undecided => ask_for_trust(terminal, &dirs).await?,
        _ => false,
    };
    let trusted = trust == Trust::Trusted || newly_trusted;
    let packages = if moved.is_some() || newly_trusted {
        settings = Settings::load(&dirs, trusted)?;
        library.choose(&args.plugin, !args.no_plugins, &settings, &typed_at)?
    } else {
        packages
    };
    let (session, mut warnings) = named.map_or_else(|| open_session(&dirs, &settings), Ok)?;
    let (args, flags) = invocation.with_plugin_flags(args, &packages, &library.bundled)?;
    warnings.extend(moved.map(|folder| format!("This session runs in {}, where it began.", folder.display())));
    if trust == Trust::Undecided && terminal.is_none() {
        warnings.push(
            "This project is not trusted, so its own settings, plugins, skills and prompts are ignored. To use them, \
             add --approve."
                .into(),
        );
    }

    let http = Arc::new(Http::new(settings.http_proxy.clone()));
    let (registry, (model, thinking)) = loop {
        let mut registry = models::registry(&dirs)?;
        match (models::choose(&args, &mut registry, &settings, &session, &mut warnings)?, &mut terminal) {
            (Some(chosen), _) => break (Arc::new(registry), chosen),
            (None, None) => bail!(models::NO_CREDENTIALS),
            (None, Some(screen)) => match onboarding::offer(screen, &dirs, &http).await? {
                onboarding::Choice::Configured => {}
                onboarding::Choice::Quit => return Ok(0),
                onboarding::Choice::Demo => return demo::run_on(terminal, library).await,
            },
        }
    };

    let prompts = prompts::gather(&args, &typed_at)?;
    let mut resources = Resources::discover(&dirs, trusted);
    resources.skills.retain(|_| !args.no_skills);
    resources.templates.retain(|_| !args.no_prompt_templates);
    let workspace = workspace(&args, dirs.clone(), trusted, &registry, &settings)?;
    let (agent, events) = Agent::new(Setup {
        provider: Arc::new(Client {
            registry: registry.clone(),
            http: http.clone(),
            idle_timeout: settings.http_idle_timeout(),
        }),
        screen: Screen::new(terminal.is_some(), usual_theme()),
        shelf: (!args.no_session).then(|| sessions::shelf(&args, &dirs, &settings)),
        prompt: prompts::system_sources(&args, &dirs, trusted, &typed_at)?,
        tools: tool_selection(&args, &settings)?,
        workspace,
        settings,
        registry,
        model,
        thinking,
        session,
        resources,
    });
    warnings.into_iter().for_each(|warning| agent.notify(Level::Warning, warning));
    args.name.iter().try_for_each(|name| agent.set_name(name))?;

    let (mode, front_end) = match (terminal, args.mode) {
        (Some(terminal), _) => {
            apply_theme(&agent, args.use_theme.as_ref().or(agent.settings.theme.as_ref()));
            (Mode::Tui, FrontEnd::Tui { terminal, prompts, developed })
        }
        _ if prompts.is_empty() => {
            bail!("there is no prompt. Give one as an argument or on standard input, or run pihost in a terminal.")
        }
        (None, Some(OutputMode::Json)) => (Mode::Json, FrontEnd::Print(Style::Json, prompts)),
        (None, _) => (Mode::Print, FrontEnd::Print(Style::Answer, prompts)),
    };
    Launched::new((agent, events), Options { library, mode, flags, granted: args.grant, http }, packages)
        .supervise(front_end)
        .await
}

/// `light/dark` names a theme for each kind of terminal, and `system` leaves the choice to us.
fn apply_theme(agent: &Agent, setting: Option<&String>) {
    let Some(setting) = setting.filter(|name| *name != "system") else { return };
    let is_light = agent.screen.read().theme.name == "light";
    let name = setting.split_once('/').map_or(setting.as_str(), |(light, dark)| if is_light { light } else { dark });
    let applied = agent.screen.change().use_theme(name);
    applied.unwrap_or_else(|error| agent.notify(Level::Warning, format!("{error:#}")));
}

async fn ask_for_trust(terminal: &mut Terminal, dirs: &Dirs) -> Result<bool> {
    let cwd = &dirs.places.cwd;
    let title = format!(
        "Trust {}?\nIt has settings, skills or prompts of its own. They can change how commands are run, and enable \
         plugins.",
        cwd.display()
    );
    let answer = terminal
        .ask(&usual_theme(), Dialog::new(None, &title, Form::Select(TRUST_CHOICES.map(Into::into).into())))
        .await?;
    let choice = TRUST_CHOICES.iter().position(|choice| Some(*choice) == answer.as_deref()).unwrap_or(0);
    if choice >= 2 {
        remember_trust(dirs, cwd, choice == 2)?;
    }
    Ok(choice == 1 || choice == 2)
}

fn tool_selection(args: &Args, settings: &Settings) -> Result<ToolSelection> {
    let names = |list: &[String]| {
        list.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect::<Vec<_>>()
    };
    let (adjustments, plain): (Vec<_>, Vec<_>) =
        names(&args.tools).into_iter().partition(|name| name.starts_with(['+', '-']));
    if !adjustments.is_empty() && !plain.is_empty() {
        bail!("--tools takes either a list of names, or only +NAME and -NAME entries. Use one form.");
    }
    let defaults = settings.default_tools.iter().cloned().chain(args.no_builtin_tools.then(Vec::new));
    Ok(ToolSelection {
        only: (args.no_tools || !args.tools.is_empty() && adjustments.is_empty()).then_some(plain),
        defaults: defaults.chain((!adjustments.is_empty()).then_some(adjustments)).collect(),
        excluded: names(&args.exclude_tools),
    })
}
