//! The `/plugins` and `/reload` commands.

use std::any::Any;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pihost_agent::text::size;
use pihost_agent::{Command, Completer, Event, Level, Suggestion, Trigger};

use crate::consent::describe_capabilities;
use crate::plugin::{Plugin, Status};
use crate::plugins::Plugins;

const VERBS: [(&str, &str); 3] =
    [("log", "Show its whole recent log"), ("stop", "Stop it"), ("restart", "Read it again and restart it")];

impl Plugins {
    pub(crate) fn offer_commands(self: &Arc<Self>) {
        let command = |name: &str, description: &str, reloads: bool| {
            let plugins = self.clone();
            Command {
                owner: None,
                trigger: Trigger::Slash(name.into()),
                description: description.into(),
                run: Box::new(move |arguments| {
                    let plugins = plugins.clone();
                    Box::pin(async move {
                        let outcome =
                            if reloads { plugins.reload_everything().await } else { plugins.manage(&arguments).await };
                        outcome.map_err(|error| format!("{error:#}"))
                    })
                }),
            }
        };
        let plugins = self.clone();
        let complete = Box::new(move |typed: String| Box::pin(std::future::ready(plugins.suggest(&typed))) as _);
        let mut offers = self.agent.offers();
        let tickets: [Arc<dyn Any + Send + Sync>; 3] = [
            offers.commands.add(command("plugins", "Show, stop or restart plugins", false)),
            offers.commands.add(command("reload", "Read the configuration and every plugin again", true)),
            offers.completers.add(Completer { trigger: "/plugins".into(), complete }),
        ];
        self.own_offers.lock().extend(tickets);
    }

    /// A broken file keeps what was in force, and does not stop the plugins from reloading.
    pub(crate) async fn reload_everything(self: &Arc<Self>) -> Result<()> {
        let configured = self.agent.reload();
        if configured.is_ok() {
            self.agent.notify(Level::Info, "Read the configuration again.");
        }
        self.reload(None).await.and(configured)
    }

    fn suggest(&self, typed: &str) -> Vec<Suggestion> {
        let all = self.snapshot();
        let every = VERBS.iter().flat_map(|(verb, description)| {
            all.iter().map(move |plugin| Suggestion {
                value: format!("{verb} {}", plugin.name()),
                description: (*description).into(),
            })
        });
        every.filter(|suggestion| !typed.is_empty() && suggestion.value.starts_with(typed)).collect()
    }

    async fn manage(self: &Arc<Self>, arguments: &str) -> Result<()> {
        let all = self.snapshot();
        let named = |name: &str| {
            all.iter().find(|plugin| plugin.name() == name).with_context(|| format!("no plugin named {name} is loaded"))
        };
        let report = match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [] if all.is_empty() => "No plugins are loaded.".into(),
            [] => all.iter().map(|plugin| plugin.report(3)).collect::<Vec<_>>().join("\n\n"),
            ["log", name] => named(name)?.report(usize::MAX),
            ["stop", name] => {
                named(name)?.end(Status::Retired);
                self.agent.workspace.confinement.policies.remove(name);
                self.agent.workspace.confinement.limits.set(name, None);
                format!("Stopped {name}.")
            }
            ["restart", name] => return self.reload(Some(named(name)?.name())).await,
            _ => bail!("use /plugins alone, or with log, stop or restart and a plugin's name"),
        };
        self.agent.emit(Event::Report { text: report });
        Ok(())
    }
}

impl Plugin {
    fn report(&self, log_lines: usize) -> String {
        let (status, figures) = {
            let books = self.books.lock();
            (books.status.clone(), books.figures.clone())
        };
        let status = match status {
            Status::Running => "running".into(),
            Status::Failed(why) => format!("stopped: {why}"),
            Status::Retired => "stopped".into(),
        };
        let recent = &self.log.lock().recent;
        let log: String =
            recent.iter().skip(recent.len().saturating_sub(log_lines)).map(|line| format!("\n  | {line}")).collect();
        format!(
            "{} {} ({}), {status}\n  loaded in {:.1?}; {:.1?} in {} calls; {} of memory\n{}{log}",
            self.name(),
            self.package.manifest.version,
            self.package.origin(),
            figures.load_time,
            figures.call_time,
            figures.calls,
            size(figures.memory_bytes as u64),
            describe_capabilities(self.capabilities()),
        )
    }
}
