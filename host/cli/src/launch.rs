//! From flags and configuration to a running agent.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use pihost_agent::{Agent, Audience, Configuration, Level, Screen, Setup};
use pihost_config::{Dirs, Settings, Theme, TuiMode, load_registry};
use pihost_model::http::Http;
use pihost_model::{Client, Provider, Script, SharedRegistry, ThinkingLevel};
use pihost_plugin::detached::Lineage;
use pihost_plugin::{Library, Mode, Options};
use pihost_tui::{Start, Terminal};
use pihost_workspace::Places;

use crate::args::{Args, OutputMode};
use crate::invocation::Invocation;
use crate::print::Style;
use crate::project::Project;
use crate::stdio::has_terminal;
use crate::supervise::{Exit, FrontEnd, Launched};
use crate::{demo, detached, embedded, models, onboarding, peering, prompts, rpc, script, sessions, setup};

/// Runs `pihost NAME ...` if a plugin declares that name.
pub async fn plugin_subcommand(args: &Args, words: &[String]) -> Result<Option<u8>> {
    let dirs = Dirs::discover(args.agent_dir.as_deref())?;
    let project = Project::here(args, dirs.clone(), embedded::library(&dirs)?)?;
    let mut candidates = project.packages.iter().chain(&project.library.bundled);
    let Some(package) = candidates.find(|package| package.manifest.subcommands.iter().any(|own| own.name == words[0]))
    else {
        return Ok(None);
    };

    let (mut registry, settings) = (load_registry(&dirs)?, &project.settings);
    let workspace = setup::workspace(args, dirs.clone(), project.is_trusted(), &registry, settings)?;
    let mut setup = Setup { workspace, ..setup::scripted(dirs, Arc::default(), Audience::Nobody)? };
    // No model is called, but a subcommand may check the one that a conversation would use.
    if let Ok(Some(chosen)) = models::choose(args, &mut registry, settings, &setup.session, &mut Vec::new()) {
        (setup.model, setup.thinking) = chosen;
    }
    setup.registry = SharedRegistry::new(registry);
    let options = Options {
        granted: args.grant.clone(),
        lineage: Lineage { subcommand_words: words.len(), ..Lineage::default() },
        http: Http::new(settings.http_proxy.clone()).into(),
        peering: peering::from(args, &project.typed_at),
        ..Options::new(project.library.clone(), Mode::Subcommand)
    };
    let launched = Launched::new(Agent::new(setup), options, vec![package.clone()]);
    launched.supervise(FrontEnd::Subcommand(words.to_vec())).await.map(|exit| Some(exit.code()))
}

/// `developed` is the folder of a plugin to rebuild and swap in whenever it changes.
pub async fn conversation(
    args: Args,
    invocation: &Invocation,
    dirs: Dirs,
    library: Library,
    developed: Option<PathBuf>,
) -> Result<u8> {
    let with_password = args.server_url.iter().filter(|url| url.contains('@'));
    peering::hide_arguments(args.auth_token.iter().chain(&args.api_key).chain(with_password));
    let commands = (args.mode == Some(OutputMode::Rpc)).then(rpc::Input::default);
    let mut launch = Launch { invocation, dirs, library, developed, commands, reopened: None };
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
    dirs: Dirs,
    library: Library,
    developed: Option<PathBuf>,
    commands: Option<rpc::Input>,
    reopened: Option<PathBuf>,
}

impl Launch<'_> {
    async fn run(&self, args: Args) -> Result<Exit> {
        let mut project = Project::here(&args, self.dirs.clone(), self.library.clone())?;
        if self.invocation.wants_help {
            self.invocation.with_plugin_flags(args.clone(), &project.packages, &self.library.bundled)?;
        }
        if let Some(search) = &args.list_models {
            return models::list(&load_registry(&self.dirs)?, search).map(|()| Exit::Code(0));
        }
        if let Some(name) = &args.export {
            let shelf = sessions::shelf(&args, &self.dirs, &project.settings);
            return sessions::export(name, &args, &self.dirs, &shelf).map(Exit::Code);
        }

        let is_interactive = !args.print && !args.serve && args.mode.is_none_or(|mode| mode == OutputMode::Text);
        let mut terminal = (is_interactive && has_terminal()).then(Terminal::default);
        ensure!(terminal.is_some() || !args.resume, "--resume needs a terminal. Without one, use -c or --session.");
        let (session, mut warnings) = project.enter(&args, terminal.as_mut()).await?;
        let (trusted, without_mcp) = (project.is_trusted(), args.no_mcp || project.settings.turns_off_mcp());
        let Project { dirs, settings, library, packages, typed_at, .. } = project;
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
                    onboarding::Choice::Demo => return demo::run_on(terminal).await.map(Exit::Code),
                },
            }
        };

        let workspace = setup::workspace(&args, dirs.clone(), trusted, &registry, &settings)?;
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
            tools: setup::tool_selection(&args, &settings)?,
            configuration: Configuration::load(&dirs, trusted, settings, setup::overrides(&args, &dirs, typed_at))?,
            workspace,
            registry,
            model,
            thinking,
            session,
        });
        warnings.into_iter().for_each(|warning| agent.notify(Level::Warning, warning));
        args.name.iter().try_for_each(|name| agent.set_name(name))?;
        agent.set_scope(Some(args.models).filter(|patterns| !patterns.is_empty()));
        let options = Options { library, mode, flags, granted: args.grant, lineage, http, without_mcp, peering };
        Launched::new((agent, events), options, packages).supervise(front_end).await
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
