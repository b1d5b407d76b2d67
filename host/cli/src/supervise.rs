//! Runs a front end beside the loading plugins, and ends everything in order.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use pihost_agent::{Agent, Event};
use pihost_plugin::detached::Snapshot;
use pihost_plugin::{Options, Package, Plugins};
use pihost_tui::{HAS_LENT_TERMINAL, Prompt, Start, Terminal};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::plugin::develop;
use crate::print::{Printer, Style};
use crate::{detached, rpc};

/// How long an aborted run may take to save its last results.
const WIND_DOWN: Duration = Duration::from_secs(2);

pub enum FrontEnd {
    Tui {
        terminal: Terminal,
        start: Start,
        developed: Option<PathBuf>,
    },
    Print(Style, Vec<Prompt>),
    /// As `Print`, and then it stays for whatever plugins bring it.
    Serve(Style, Vec<Prompt>),
    Rpc(rpc::Input),
    Detached(Arc<Snapshot>),
    /// A plugin's subcommand, and its arguments.
    Subcommand(Vec<String>),
}

pub enum Exit {
    Code(u8),
    /// Start again, on this session.
    Reopen(PathBuf),
}

impl Exit {
    /// For a run that has no other session to go to.
    pub fn code(&self) -> u8 {
        if let Self::Code(code) = self { *code } else { 0 }
    }

    fn after(reopen: Option<PathBuf>) -> Self {
        reopen.map_or(Self::Code(0), Self::Reopen)
    }
}

pub struct Launched {
    pub agent: Arc<Agent>,
    pub events: UnboundedReceiver<Event>,
    pub plugins: Arc<Plugins>,
    pub loading: Pin<Box<dyn Future<Output = Result<()>>>>,
}

impl Launched {
    pub fn new(
        (agent, events): (Arc<Agent>, UnboundedReceiver<Event>),
        options: Options,
        packages: Vec<Arc<Package>>,
    ) -> Self {
        let (plugins, loading) = Plugins::start(&agent, options, packages);
        let checked = agent.clone();
        let loading = async move {
            loading.await?;
            // Only now are all the tools known. A misspelt name could leave on a tool that was meant to be off.
            let offers = checked.offers();
            let names = || offers.all_tools().iter().map(|tool| tool.spec.name.clone()).collect::<Vec<_>>().join(", ");
            offers
                .unknown_tool()
                .map_or(Ok(()), |name| bail!("there is no tool \"{name}\". The tools are {}.", names()))
        };
        Self { agent, events, plugins, loading: Box::pin(loading) }
    }

    pub async fn supervise(self, front_end: FrontEnd) -> Result<Exit> {
        let Self { agent, mut events, plugins, loading } = self;
        let [mut hangup, mut interrupt, mut terminate] =
            [signal(SignalKind::hangup())?, signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        let mut signalled = async || {
            let interrupted =
                async { while interrupt.recv().await.is_some() && HAS_LENT_TERMINAL.load(Ordering::Relaxed) {} };
            tokio::select! {
                _ = hangup.recv() => 129,
                () = interrupted => 130,
                _ = terminate.recv() => 143,
            }
        };
        let mut printer = Printer::new(match front_end {
            FrontEnd::Print(style, _) | FrontEnd::Serve(style, _) => style,
            FrontEnd::Rpc(_) => Style::Rpc,
            _ => Style::Answer,
        });
        let working = async {
            match front_end {
                FrontEnd::Tui { terminal, start, developed } => {
                    let background = async {
                        loading.await?;
                        develop::keep_fresh(developed, &agent, &plugins).await
                    };
                    tokio::select! {
                        biased;
                        ended = pihost_tui::run(terminal, &agent, &mut events, start) => ended.map(Exit::after),
                        failed = background => failed.map(|never| match never {}),
                    }
                }
                FrontEnd::Print(_, prompts) => {
                    printer.relay(&mut events, loading).await?;
                    printer.converse(&agent, &mut events, prompts).await.map(Exit::Code)
                }
                FrontEnd::Serve(_, prompts) => {
                    printer.relay(&mut events, loading).await?;
                    printer.serve(&agent, &mut events, prompts).await.map(|()| Exit::Code(0))
                }
                FrontEnd::Rpc(input) => {
                    printer.relay(&mut events, loading).await?;
                    rpc::serve(&agent, input, &mut events, &mut printer).await.map(Exit::after)
                }
                FrontEnd::Detached(snapshot) => {
                    // It counts as running until the process has gone, not only until this front end has.
                    std::mem::forget(detached::sign_in(&agent, &snapshot).await?);
                    snapshot.restore(&mut agent.session())?;
                    printer.relay(&mut events, loading).await?;
                    detached::serve(&agent, &snapshot, &mut events, &mut printer).await.map(Exit::Code)
                }
                FrontEnd::Subcommand(words) => {
                    printer.relay(&mut events, loading).await?;
                    printer
                        .relay(&mut events, plugins.run_subcommand(&words[0], words[1..].into()))
                        .await
                        .map(Exit::Code)
                }
            }
        };
        let outcome = tokio::select! {
            outcome = working => outcome,
            code = signalled() => Ok(Exit::Code(code)),
        };

        agent.stop_taking_turns();
        agent.abort();
        agent.abort_user_commands();
        let winding_down = async {
            let _ = tokio::time::timeout(WIND_DOWN, async { tokio::join!(agent.idle(), agent.family.settled()) }).await;
            agent.hooks().session_ending("quit").await;
            Ok(())
        };
        // A second signal means now. Output that nobody reads any more is no reason to fail.
        tokio::select! {
            _ = printer.relay(&mut events, winding_down) => {}
            _ = signalled() => {}
        }
        agent.workspace.spawner.shut_down();
        if matches!(outcome, Ok(Exit::Reopen(_))) {
            plugins.stop_all();
            agent.close_session();
        }
        outcome
    }
}
