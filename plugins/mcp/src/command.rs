//! `/mcp`.

use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::servers::{self, Protocol, Standing};
use pihost_sdk::{Context, Result, bail, runtime, task, ui};
use readouts::plural;

use crate::catalogue::{Catalogue, active_tools};
use crate::first_line;
use crate::source::Source;

const ACTIONS: [(&str, &str); 4] =
    [("tools", "Show its tools"), ("reconnect", "Reconnect"), ("login", "Sign in"), ("logout", "Sign out")];

pub fn offer(catalogue: Catalogue) -> Result {
    commands::add(
        "mcp",
        "MCP servers: their state and tools, reconnecting, signing in",
        async move |typed| match typed.split_whitespace().collect::<Vec<_>>()[..] {
            [] if runtime::has_terminal() && !catalogue.sources.is_empty() => choose(catalogue).await,
            [] | ["list" | "status"] => report(catalogue).await,
            [action, name] => act(catalogue, action, catalogue.named(name)?).await,
            [action] if catalogue.sources.len() == 1 => act(catalogue, action, &catalogue.sources[0]).await,
            _ => bail!("Use /mcp, or /mcp tools|reconnect|login|logout SERVER."),
        },
    )?;
    commands::complete_from("/mcp", move || {
        let on_each = |(action, about)| {
            catalogue.usable().map(move |source| Suggestion::new(format!("{action} {}", source.name()), about))
        };
        ACTIONS.into_iter().flat_map(on_each).collect()
    })?;
    Ok(())
}

fn status(source: &Source) -> String {
    let state = match source.server.now().map(|now| now.standing) {
        Ok(Standing::Disabled) => "disabled".into(),
        Ok(Standing::Idle) => "stopped".into(),
        Ok(Standing::NeedsSignIn) => "needs sign-in".into(),
        _ if source.trouble().is_some() => "failed".into(),
        Ok(Standing::Connected) if source.is_settled() => {
            format!("connected, {}", plural(source.state.with(|state| state.tools.len()), "tool"))
        }
        _ => String::from("connecting"),
    };
    format!("{}: {state}", source.name())
}

fn details(source: &Source) -> String {
    let trouble = source.trouble().map(|why| format!("\n  {}", why.replace('\n', "\n  "))).unwrap_or_default();
    format!("{} ({}){trouble}", status(source), source.server.source)
}

async fn report(catalogue: Catalogue) -> Result {
    task::join_all(catalogue.usable().map(Source::settled)).await;
    let lines: Vec<_> = catalogue.sources.iter().map(details).chain(servers::problems(Protocol::Mcp)?).collect();
    ui::info(if lines.is_empty() {
        "There are no MCP servers. `pihost mcp add` adds one.".into()
    } else {
        lines.join("\n")
    });
    Ok(())
}

async fn choose(catalogue: Catalogue) -> Result {
    let mut sources: Vec<_> = catalogue.sources.iter().collect();
    sources.sort_by_key(|source| source.trouble().is_none());
    let Some(source) = ui::pick("MCP servers", sources.into_iter().map(|source| (status(source), source))).await else {
        return Ok(());
    };
    let fits = |(action, _): &(&str, &str)| match *action {
        "tools" => source.is(Standing::Connected),
        "login" => source.is(Standing::NeedsSignIn),
        "reconnect" => !source.is(Standing::Disabled),
        _ => false,
    };
    let actions: Vec<_> = ACTIONS.into_iter().filter(fits).map(|(action, about)| (about.to_owned(), action)).collect();
    if actions.is_empty() {
        ui::info(format!(
            "{}\nTo use it, take `\"enabled\": false` out of that file, and run /reload.",
            details(source)
        ));
    } else if let Some(action) = ui::pick(&details(source), actions).await {
        act(catalogue, action, source).await?;
    }
    Ok(())
}

async fn act(catalogue: Catalogue, action: &str, source: &'static Source) -> Result {
    let name = source.name();
    match action {
        "tools" => {
            source.settled().await;
            ui::info(details(source) + &tool_lines(source));
            return Ok(());
        }
        "logout" => {
            let was_signed_in = source.server.sign_out()?;
            source.server.stop().await?;
            ui::info(if was_signed_in {
                format!("Signed out of {name}.")
            } else {
                format!("You were not signed in to {name}.")
            });
            return Ok(());
        }
        "login" => source.server.sign_in().await.context(format_args!("cannot sign in to {name}"))?,
        "reconnect" => {}
        _ => bail!("/mcp has no \"{action}\". Use tools, reconnect, login or logout."),
    }
    source.server.stop().await?;
    source.refresh(catalogue).await.context(format_args!("cannot connect to {name}"))?;
    ui::info(status(source));
    Ok(())
}

fn tool_lines(source: &Source) -> String {
    let active = active_tools();
    source.state.with(|state| {
        let lines = state.tools.iter().map(|tool| {
            let mark = if active.contains(&tool.name) { "" } else { " (not loaded)" };
            format!("\n  {}{mark}: {}", tool.definition.name, first_line(tool.definition.description()))
        });
        lines.collect()
    })
}
