//! The slash commands that belong to the terminal.

use anyhow::{Context, Result, anyhow, bail};
use pihost_agent::screen::{Dialog, Form};
use pihost_agent::{Agent, Level, Suggestion, Trigger};
use pihost_config::{remember_trust, remove_key};
use pihost_model::Model;

use crate::app::{App, Next};
use crate::picker::{self, Flow, Item, List, Picked, Picker};
use crate::text::{counted, tokens, width};
use crate::{Asker, take_key};

pub const COMMANDS: [(&str, &str); 21] = [
    ("model", "Choose the model"),
    ("thinking", "Choose the thinking level"),
    ("new", "Start a new session"),
    ("resume", "Open another session"),
    ("tree", "Go back, or to another branch"),
    ("fork", "Start a session from an earlier prompt"),
    ("clone", "Carry on in a copy of this session"),
    ("compact", "Summarise the older part of the conversation"),
    ("name", "Name this session"),
    ("session", "Show this session's file and totals"),
    ("copy", "Copy the last reply"),
    ("export", "Write this session as a web page, or as .jsonl"),
    ("import", "Open a copy of a session file"),
    ("agents", "Watch or stop a child agent"),
    ("settings", "Change the theme and other settings"),
    ("scoped-models", "Choose the models to cycle through"),
    ("login", "Save an API key"),
    ("logout", "Remove a saved key"),
    ("trust", "Decide whether to use this project's configuration"),
    ("hotkeys", "Show the keys"),
    ("quit", "Leave pihost"),
];

/// What may follow one of these commands.
pub fn arguments(name: &str, agent: &Agent) -> Vec<Suggestion> {
    let registry = agent.registry();
    let values: Vec<String> = match name {
        "model" => registry.available().iter().map(Model::reference).collect(),
        "thinking" => agent.model().thinking_levels().iter().map(ToString::to_string).collect(),
        "login" => registry.providers().map(Into::into).collect(),
        "logout" => registry.stored().map(|(provider, _)| provider.into()).collect(),
        _ => Vec::new(),
    };
    values.into_iter().map(|value| Suggestion { value, description: String::new() }).collect()
}

/// For a task that has nothing more to do.
fn done(_: &mut App) {}

fn saying(text: String) -> impl FnOnce(&mut App) {
    |app| app.own_transcript().note(Level::Info, text)
}

impl App {
    pub fn run_command(&mut self, name: &str, argument: &str) {
        let given = Some(argument.to_owned()).filter(|argument| !argument.is_empty());
        match self.command(name, given) {
            // All that these can lack is something to show.
            Err(error) if ["copy", "tree", "fork", "agents"].contains(&name) => self.flash = format!("{error:#}"),
            outcome => outcome.unwrap_or_else(|error| self.fail(&error)),
        }
    }

    fn command(&mut self, name: &str, given: Option<String>) -> Result<()> {
        let agent = self.agent.clone();
        let unquoted = |path: &str| path.trim_matches(['"', '\'']).to_owned();
        match (name, given) {
            ("model", Some(pattern)) => agent.set_model(&pattern)?,
            ("model", None) => self.open(picker::models::model()),
            ("scoped-models", _) => self.open(picker::models::scope()),
            ("thinking", Some(level)) => agent.set_thinking(level.parse().map_err(|why: String| anyhow!(why))?),
            ("thinking", None) if agent.model().thinking_levels().len() < 2 => {
                self.flash = "This model has one thinking level".into()
            }
            ("thinking", None) => self.open(picker::models::thinking()),
            ("settings", _) => self.open(picker::settings::settings()),
            ("resume", _) => self.open(picker::sessions::resume(self, Next::Stay)?),
            ("fork", _) => self.open(picker::sessions::fork(self)?),
            ("tree", _) => self.open(picker::tree::tree(self)?),
            ("agents", _) => self.open(picker::agents::agents(self)?),
            ("trust", _) => self.open(trust()),
            ("new", _) => self.change_session(|agent| async move {
                agent.new_session(None).await.map(|()| saying("Started a new session.".into()))
            }),
            ("clone", _) => self.change_session(|agent| async move {
                agent.clone_session().await.map(|()| saying("This is now a copy.".into()))
            }),
            ("import", path) => {
                let path = agent
                    .workspace
                    .dirs
                    .places
                    .absolute(&unquoted(&path.context("give the file, as in /import session.jsonl")?));
                self.change_session(|agent| async move {
                    agent.import_session(&path).await.map(|()| saying("Imported the session.".into()))
                });
            }
            ("export", path) => {
                let written = agent.export(path.as_deref().map(unquoted).as_deref())?;
                self.transcript
                    .note(Level::Info, format!("Exported to {}", agent.workspace.dirs.places.short(&written)));
            }
            // How it went is an event of its own.
            ("compact", focus) => self.spawn(|agent| async move {
                let _ = agent.compact(focus.as_deref()).await;
                Ok(done)
            }),
            ("name", Some(name)) => agent.set_name(&name)?,
            ("name" | "session", _) => self.transcript.report(describe_session(&agent)),
            ("copy", _) => self.copy(agent.last_reply().context("there is no reply to copy yet")?),
            ("login", provider) => self.spawn(|agent| async move {
                let saved = take_key(
                    &agent.workspace.dirs,
                    &agent.registry(),
                    provider.as_deref(),
                    Asker::Screen(&agent.screen),
                )
                .await?;
                agent.reload_models()?;
                Ok(saying(saved.map_or("No key was saved.".into(), |provider| {
                    format!("Saved the key for {provider}. /model lists its models.")
                })))
            }),
            ("logout", provider) => self.spawn(|agent| async move { log_out(&agent, provider).await.map(saying) }),
            ("hotkeys", _) => self.open(self.hotkeys()),
            ("quit", _) => self.next = Next::Quit,
            ("mcp", _) => bail!("No MCP server is in use. Add one with `pihost mcp add`, and start pihost again."),
            // Sending one of Pi's other commands to the model would only cost money.
            _ => bail!("pihost does not have Pi's /{name}. Type / to see what it has."),
        }
        Ok(())
    }

    fn hotkeys(&self) -> Picker {
        let offers = self.agent.offers();
        let of_plugins = offers.commands.iter().filter_map(|command| match (&command.trigger, &command.owner) {
            (Trigger::Key(key), Some(owner)) => {
                Some((crate::bindings::shown(key), format!("{} ({owner})", command.description)))
            }
            _ => None,
        });
        let typed = [
            ("/", "Commands"),
            ("@", "Find a file"),
            ("!CMD", "Run a command"),
            ("!!CMD", "Run one that the model does not see"),
        ];
        let own = typed.map(|(keys, what)| (keys.into(), what)).into_iter().chain(self.keys.described());
        let all: Vec<(String, String)> = own.map(|(keys, what)| (keys, what.into())).chain(of_plugins).collect();
        let mut list = List::titled("Keys");
        (list.matching, list.is_tall, list.verb) = (crate::fuzzy::Matching::Words, true, Some("closes"));
        let column = all.iter().map(|(keys, _)| width(keys)).max().unwrap_or(0).min(self.appearance.width / 3);
        list.set(
            all.into_iter()
                .map(|(keys, what)| Item { lead: (format!("{keys:column$}  "), "accent"), ..Item::new(keys, what, "") })
                .collect(),
        );
        Picker::new(list, |_, _, picked| Ok(if picked == Picked::Confirm { Flow::Close } else { Flow::Stay }))
    }
}

async fn log_out(agent: &Agent, provider: Option<String>) -> Result<String> {
    let stored: Vec<String> = agent.registry().stored().map(|(provider, _)| provider.into()).collect();
    let provider = match provider {
        None if stored.is_empty() => {
            bail!("auth.json holds no key. One from the environment or models.json has to be removed there.")
        }
        None => agent.screen.ask(Dialog::new(None, "Remove whose key?", Form::Select(stored))).await,
        given => given,
    };
    let Some(provider) = provider else { return Ok("No key was removed.".into()) };
    let was_stored = remove_key(&agent.workspace.dirs, &provider)?;
    agent.reload_models()?;
    Ok(if was_stored {
        format!("Removed the key for {provider}.")
    } else {
        format!("Nothing is stored for {provider}.")
    })
}

/// Plugins and their settings depend on it, so a change starts the session afresh.
fn trust() -> Picker {
    Picker::menu(
        "This project's own settings, skills, prompts and plugins",
        &["Trust them", "Do not trust them"],
        |app, choice| {
            let (workspace, path) = (&app.agent.workspace, app.agent.session().path().map(ToOwned::to_owned));
            remember_trust(&workspace.dirs, &workspace.dirs.places.cwd, choice == 0)?;
            match path.filter(|_| app.agent.is_idle()) {
                _ if workspace.began_trusted == (choice == 0) => app.transcript.note(Level::Info, "Saved."),
                Some(path) => app.next = Next::Reopen(path),
                None => app.transcript.note(Level::Info, "Saved. It takes effect at the next start."),
            }
            Ok(Flow::Close)
        },
    )
}

fn describe_session(agent: &Agent) -> String {
    let (counts, session) = (agent.statistics(), agent.session());
    let usage = &counts.usage;
    let [input, read, written, output] = [usage.input, usage.cache_read, usage.cache_write, usage.output].map(tokens);
    format!(
        "Name: {}\nId: {}\nFile: {}\nMessages: {}, {}, {}\nTokens: {input} in, {read} read from \
         cache, {written} written to it, {output} out\nCost: ${:.4} on all branches, ${:.4} on this one",
        session.name().unwrap_or("none"),
        session.header().id,
        session.path().map_or("none".into(), |path| path.display().to_string()),
        counted(counts.prompts, "prompt", "prompts"),
        counted(counts.replies, "reply", "replies"),
        counted(counts.calls, "tool call", "tool calls"),
        usage.cost.total,
        session.usage().cost.total,
    )
}

/// What `--verbose` lists.
pub fn inventory(agent: &Agent) -> String {
    let context = agent.context_files().iter().map(|path| agent.workspace.dirs.places.short(path)).collect::<Vec<_>>();
    let offers = agent.offers();
    let lists = [
        ("Context", context),
        ("Tools", offers.active_tools().iter().map(|tool| tool.spec.name.clone()).collect()),
        ("Plugins", agent.hooks().names()),
        ("Skills", offers.all_skills().iter().map(|skill| skill.name.clone()).collect()),
        ("Prompts", offers.all_templates().iter().map(|template| template.name.clone()).collect()),
    ];
    let listed = lists
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(kind, names)| format!("{kind}: {}\n", names.join(", ")));
    format!("pihost {}\n{}", env!("CARGO_PKG_VERSION"), listed.collect::<String>())
}
