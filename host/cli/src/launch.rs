//! From flags and configuration to a running agent.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use pihost_agent::screen::{Dialog, Form};
use pihost_agent::{Agent, Audience, Configuration, Level, Overrides, Screen, Setup, ToolSelection, Workspace};
use pihost_config::{
    Dirs, Search, Settings, Theme, Trust, TuiMode, Wanted, load_registry, project_trust, remember_trust,
};
use pihost_model::http::Http;
use pihost_model::{Client, Provider, Registry, Script, SharedRegistry, ThinkingLevel};
use pihost_plugin::detached::Lineage;
use pihost_plugin::{Library, Manifest, Mode, Options, Package, ServerKind};
use pihost_session::{Opened, Session};
use pihost_tui::{Start, Terminal};
use pihost_workspace::Places;

use crate::args::{Args, Invocation, OutputMode};
use crate::print::Style;
use crate::supervise::{Exit, FrontEnd, Launched};
use crate::{demo, detached, embedded, models, onboarding, peering, plugin, prompts, rpc, script, sessions};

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

pub fn scripted_setup(dirs: Dirs, script: Arc<Script>, has_terminal: bool) -> Result<Setup> {
    let audience = if has_terminal { Audience::Terminal } else { Audience::Nobody };
    Setup::scripted(dirs, script, Screen::new(audience, Theme::usual(false)))
}

/// Runs `pihost NAME ...` if a plugin declares that name.
pub async fn plugin_subcommand(args: &Args, words: &[String], library: &Library) -> Result<Option<u8>> {
    let dirs = Dirs::discover(args.agent_dir.as_deref())?;
    let (trust, settings) = configuration(args, &dirs)?;
    let library = library.at(&dirs);
    let chosen = library.choose(&args.plugin, !args.no_plugins, &settings, &dirs.places)?;
    let mut candidates = chosen.iter().chain(&library.bundled);
    let Some(package) = candidates.find(|package| package.manifest.subcommands.iter().any(|own| own.name == words[0]))
    else {
        return Ok(None);
    };

    let mut registry = load_registry(&dirs)?;
    let workspace = workspace(args, dirs.clone(), trust == Trust::Trusted, &registry, &settings)?;
    let peering = peering::from(args, &dirs.places);
    let mut setup = Setup { workspace, ..scripted_setup(dirs, Arc::default(), false)? };
    // No model is called, but a subcommand may check the one that a conversation would use.
    if let Ok(Some(chosen)) = models::choose(args, &mut registry, &settings, &setup.session, &mut Vec::new()) {
        (setup.model, setup.thinking) = chosen;
    }
    setup.registry = SharedRegistry::new(registry);
    let options = Options {
        granted: args.grant.clone(),
        lineage: Lineage { subcommand_words: words.len(), ..Lineage::default() },
        http: Http::new(settings.http_proxy).into(),
        peering,
        ..Options::new(library.clone(), Mode::Subcommand)
    };
    let launched = Launched::new(Agent::new(setup), options, vec![package.clone()]);
    launched.supervise(FrontEnd::Subcommand(words.to_vec())).await.map(|exit| Some(exit.code()))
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
        workspace.spawner.check_confinement(true).context("--sandbox cannot work here")?;
        workspace = workspace.sandboxed();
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
    let with_password = args.server_url.iter().filter(|url| url.contains('@'));
    peering::hide_arguments(args.auth_token.iter().chain(&args.api_key).chain(with_password));
    let commands = (args.mode == Some(OutputMode::Rpc)).then(rpc::Input::default);
    let mut launch = Launch { invocation, library, developed, commands, reopened: None };
    loop {
        match launch.run(args.clone().reopening(launch.reopened.as_deref())).await? {
            Exit::Code(code) => return Ok(code),
            Exit::Reopen(path) => launch.reopened = Some(path),
        }
    }
}

/// What stays the same when a session from another folder calls for a new agent.
struct Launch<'a> {
    invocation: &'a Invocation,
    library: Library,
    developed: Option<PathBuf>,
    commands: Option<rpc::Input>,
    reopened: Option<PathBuf>,
}

/// Where the conversation takes place.
struct Project {
    dirs: Dirs,
    trusted: bool,
    settings: Settings,
    packages: Vec<Arc<Package>>,
    session: Session,
    warnings: Vec<String>,
}

impl Launch<'_> {
    async fn run(&self, args: Args) -> Result<Exit> {
        let dirs = Dirs::discover(args.agent_dir.as_deref())?;
        let (typed_at, (trust, settings)) = (dirs.places.clone(), configuration(&args, &dirs)?);
        let packages = self.library.at(&dirs).choose(&args.plugin, !args.no_plugins, &settings, &typed_at)?;
        if self.invocation.wants_help {
            self.invocation.with_plugin_flags(args.clone(), &packages, &self.library.bundled)?;
        }
        if let Some(search) = &args.list_models {
            return models::list(&load_registry(&dirs)?, search).map(|()| Exit::Code(0));
        }
        if let Some(name) = &args.export {
            return sessions::export(name, &args, &dirs, &sessions::shelf(&args, &dirs, &settings)).map(Exit::Code);
        }

        let is_interactive = !args.print && !args.serve && args.mode.is_none_or(|mode| mode == OutputMode::Text);
        let mut terminal = (is_interactive && has_terminal()).then(Terminal::default);
        ensure!(terminal.is_some() || !args.resume, "--resume needs a terminal. Without one, use -c or --session.");
        let Project { dirs, trusted, settings, mut packages, session, mut warnings } =
            self.settle(&args, dirs, (trust, settings), packages, terminal.as_mut()).await?;
        let without_mcp = args.no_mcp || settings.turns_off_mcp();
        // With no server, a plugin that came only because there is one has nothing to do.
        packages.retain(|package| {
            let Manifest { default_if, capabilities, .. } = &package.manifest;
            !(without_mcp
                && self.invocation.snapshot.is_none()
                && package.path.is_none()
                && default_if.is_some()
                && capabilities.servers.contains(&ServerKind::Mcp))
        });
        let (args, flags) = self.invocation.with_plugin_flags(args, &packages, &self.library.bundled)?;
        let args = args.reopening(self.reopened.as_deref());
        let snapshot = self.invocation.snapshot.clone();
        snapshot.iter().try_for_each(|snapshot| snapshot.check(&packages))?;

        let http = Arc::new(Http::new(settings.http_proxy.clone()));
        let (registry, (model, thinking)) = loop {
            let mut registry = load_registry(&dirs)?;
            if args.script.is_some() {
                break (registry, (Script::model().into(), ThinkingLevel::Off));
            }
            match (models::choose(&args, &mut registry, &settings, &session, &mut warnings)?, &mut terminal) {
                (Some(chosen), _) => break (registry, chosen),
                (None, None) => bail!(models::NO_CREDENTIALS),
                (None, Some(screen)) => match onboarding::offer(screen, &dirs, &http).await? {
                    onboarding::Choice::Configured => {}
                    onboarding::Choice::Quit => return Ok(Exit::Code(0)),
                    onboarding::Choice::Demo => {
                        return demo::run_on(terminal, self.library.clone()).await.map(Exit::Code);
                    }
                },
            }
        };

        let workspace = workspace(&args, dirs.clone(), trusted, &registry, &settings)?;
        let workspace = snapshot.iter().fold(workspace, |workspace, snapshot| snapshot.enter(workspace));
        let lineage = detached::lineage(&args, &model, &typed_at, snapshot);
        let (mode, audience, front_end) = self.front_end(&args, &settings, terminal, &typed_at)?;
        let peering = peering::from(&args, &typed_at);
        let (registry, idle_timeout) = (SharedRegistry::new(registry), settings.http_idle_timeout());
        let provider: Arc<dyn Provider> = match &lineage.script {
            Some(path) => Arc::new(script::read(path, lineage.snapshot.as_ref().and(args.name.as_deref()))?),
            None => Arc::new(Client { registry: registry.clone(), http: http.clone(), idle_timeout }),
        };
        let (agent, events) = Agent::new(Setup {
            provider,
            screen: Screen::new(audience, Theme::usual(false)),
            shelf: (!args.no_session).then(|| sessions::shelf(&args, &dirs, &settings)),
            tools: tool_selection(&args, &settings)?,
            configuration: Configuration::load(&dirs, trusted, settings, overrides(&args, &dirs, typed_at))?,
            workspace,
            registry,
            model,
            thinking,
            session,
        });
        warnings.into_iter().for_each(|warning| agent.notify(Level::Warning, warning));
        args.name.iter().try_for_each(|name| agent.set_name(name))?;
        agent.set_scope(Some(args.models).filter(|patterns| !patterns.is_empty()));
        let options = Options {
            library: self.library.at(&dirs),
            mode,
            flags,
            granted: args.grant,
            lineage,
            http,
            without_mcp,
            peering,
        };
        Launched::new((agent, events), options, packages).supervise(front_end).await
    }

    /// Opens the session, and settles the project's trust. Either can change the settings, and so the plugins.
    async fn settle(
        &self,
        args: &Args,
        mut dirs: Dirs,
        (mut trust, mut settings): (Trust, Settings),
        mut packages: Vec<Arc<Package>>,
        terminal: Option<&mut Terminal>,
    ) -> Result<Project> {
        let typed_at = dirs.places.clone();
        let open =
            |dirs: &Dirs, settings: &Settings| sessions::open(args, dirs, &sessions::shelf(args, dirs, settings));
        let named: Option<Opened> = args.session.is_some().then(|| open(&dirs, &settings)).transpose()?;
        let moved =
            named.as_ref().map(|(session, _)| session.header().other_folder(&typed_at.cwd)).transpose()?.flatten();
        if let Some(folder) = &moved {
            dirs.places.cwd = folder.clone();
            (trust, settings) = configuration(args, &dirs)?;
        }
        let is_unasked = trust == Trust::Undecided && terminal.is_none();
        let newly_trusted = match terminal {
            Some(terminal) if trust == Trust::Undecided => ask_for_trust(terminal, &dirs).await?,
            _ => false,
        };
        let trusted = trust == Trust::Trusted || newly_trusted;
        if moved.is_some() || newly_trusted {
            settings = Settings::load(&dirs, trusted)?;
            packages = self.library.at(&dirs).choose(&args.plugin, !args.no_plugins, &settings, &typed_at)?;
        }
        let (session, mut warnings) = named.map_or_else(|| open(&dirs, &settings), Ok)?;
        warnings.extend(moved.map(|folder| format!("This session runs in {}, where it began.", folder.display())));
        warnings.extend(is_unasked.then(|| {
            "This project is not trusted, so its own settings, plugins, skills and prompts are ignored. To use them, add \
             --approve."
                .into()
        }));
        warnings.extend((!args.no_plugins).then(|| plugin::unmet_pins(&dirs)).flatten());
        Ok(Project { dirs, trusted, settings, packages, session, warnings })
    }

    fn front_end(
        &self,
        args: &Args,
        settings: &Settings,
        terminal: Option<Terminal>,
        typed_at: &Places,
    ) -> Result<(Mode, Audience, FrontEnd)> {
        if let Some(snapshot) = &self.invocation.snapshot {
            return Ok((Mode::Rpc, Audience::Client, FrontEnd::Detached(snapshot.clone())));
        }
        if let Some(commands) = &self.commands {
            ensure!(args.words.is_empty(), "RPC mode takes no prompt or @file. Send a `prompt` command instead.");
            return Ok((Mode::Rpc, Audience::Client, FrontEnd::Rpc(commands.clone())));
        }
        let prompts = prompts::gather(args, typed_at)?;
        let Some(terminal) = terminal else {
            ensure!(
                !prompts.is_empty() || args.serve,
                "there is no prompt. Give one as an argument or on standard input, or run pihost in a terminal."
            );
            let (mode, style) = if args.mode == Some(OutputMode::Json) {
                (Mode::Json, Style::Json)
            } else {
                (Mode::Print, Style::Answer)
            };
            let front_end = if args.serve { FrontEnd::Serve(style, prompts) } else { FrontEnd::Print(style, prompts) };
            return Ok((mode, Audience::Nobody, front_end));
        };
        let stack = args.plugin.iter().rev().find_map(|name| self.library.stack(name, settings));
        let (title, usual_theme) = stack.map(|stack| (stack.title, stack.theme)).unzip();
        let start = Start {
            prompts,
            mode: args
                .tui_mode
                .as_ref()
                .map(|mode| if mode == "regular" { TuiMode::Regular } else { TuiMode::Fullscreen }),
            theme: args.use_theme.clone(),
            // The stacks' themes are all dark.
            usual_theme: usual_theme.flatten().map(|dark| format!("light/{dark}")),
            title,
            picks_session: args.resume,
            is_verbose: args.verbose,
        };
        Ok((Mode::Tui, Audience::Terminal, FrontEnd::Tui { terminal, start, developed: self.developed.clone() }))
    }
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

async fn ask_for_trust(terminal: &mut Terminal, dirs: &Dirs) -> Result<bool> {
    let cwd = &dirs.places.cwd;
    let title = format!(
        "Trust {}?\nIt has settings, skills or prompts of its own. They can change how commands are run, and enable \
         plugins.",
        cwd.display()
    );
    let answer = terminal.ask(Dialog::new(None, &title, Form::Select(TRUST_CHOICES.map(Into::into).into()))).await?;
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
