//! The slash commands that belong to the terminal.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use pihost_agent::screen::{Dialog, Form};
use pihost_agent::{Agent, BUILT_IN_COMMANDS, Event, Trigger, slash_command};
use pihost_model::Model;

use crate::footer::tokens;

pub(crate) const COMMANDS: [(&str, &str); 8] = [
    ("model", "Choose the model"),
    ("thinking", "Choose the thinking level"),
    ("new", "Start a new session"),
    ("compact", "Summarise the older part of the conversation"),
    ("name", "Name this session"),
    ("session", "Show this session's file and totals"),
    ("hotkeys", "Show the keys"),
    ("quit", "Leave pihost"),
];

const HOTKEYS: &str = "\
Enter                send; during a run, steer it
Alt+Enter            queue for when the run ends
Shift+Enter, Ctrl+J  new line
Escape               abort, and take back what is queued
Alt+Up               take back what is queued
!CMD, !!CMD          run a command yourself; the model sees only the first kind
Up, Down             earlier prompts
PgUp, PgDn, wheel    scroll (hold Shift to select text)
Ctrl+Home, Ctrl+End  start and end of the transcript
Ctrl+O               expand tool output
Ctrl+T               hide thinking
Ctrl+L               choose the model
Shift+Tab            next thinking level
Ctrl+C               clear the editor; twice to quit
Ctrl+D               quit
Ctrl+Z               suspend";

/// Runs `text` if it is one of these commands, or a shell command after `!`.
pub(crate) async fn run(agent: &Arc<Agent>, text: &str) -> Result<bool> {
    if let Some(command) = text.strip_prefix('!') {
        let private = command.strip_prefix('!');
        return agent.run_for_user(private.unwrap_or(command).trim(), private.is_some(), &|_| {}).await.map(|_| true);
    }
    let Some((name, argument)) = slash_command(text) else { return Ok(false) };
    let given = Some(argument).filter(|argument| !argument.is_empty());
    let given_or_chosen = async |title: &str, options: Vec<String>| match given {
        Some(given) => Some(given.to_owned()),
        None => agent.screen.ask(Dialog::new(None, title, Form::Select(options))).await,
    };
    match name {
        "model" => {
            let chosen =
                given_or_chosen("Model", agent.registry().available().iter().map(Model::reference).collect()).await;
            chosen.iter().try_for_each(|pattern| agent.set_model(pattern))?;
        }
        "thinking" => {
            if let Some(level) = given_or_chosen(
                "Thinking level",
                agent.model().thinking_levels().iter().map(ToString::to_string).collect(),
            )
            .await
            {
                agent.set_thinking(level.parse().map_err(|why: String| anyhow!(why))?);
            }
        }
        "new" => {
            agent.abort();
            agent.new_session(None).await?;
        }
        // How it went is an event of its own.
        "compact" => _ = agent.compact(given).await,
        "name" if given.is_some() => agent.set_name(argument)?,
        "name" | "session" => agent.emit(Event::Report { text: describe_session(agent) }),
        "hotkeys" => agent.emit(Event::Report { text: HOTKEYS.into() }),
        "quit" => agent.emit(Event::Quit),
        // Sending one of Pi's other commands to the model would only cost money.
        _ if BUILT_IN_COMMANDS.contains(&name) && agent.offers().command(&Trigger::Slash(name.into())).is_none() => {
            bail!("pihost does not have Pi's /{name}. Type / to see what it has.")
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn describe_session(agent: &Agent) -> String {
    let session = agent.session();
    let usage = session.usage();
    let [input, read, written, output] = [usage.input, usage.cache_read, usage.cache_write, usage.output].map(tokens);
    format!(
        "Name: {}\nId: {}\nFile: {}\nMessages: {}\nTokens: {input} in, {read} read from cache, {written} written to \
         it, {output} out\nCost: ${:.4}",
        session.name().unwrap_or("none"),
        session.header().id,
        session.path().map_or("none".into(), |path| path.display().to_string()),
        session.messages().count(),
        usage.cost.total,
    )
}
