//! The `pihost` binary: flags, wiring, and the print, JSON and RPC front ends.

mod args;
mod auth;
mod completions;
mod demo;
mod detached;
mod doctor;
mod embedded;
mod hub;
mod invocation;
mod launch;
mod mcp;
mod models;
mod onboarding;
mod peering;
mod plugin;
mod print;
mod project;
mod prompts;
mod rpc;
mod script;
mod sessions;
mod setup;
mod stdio;
mod supervise;

use std::io;
use std::process::exit;

use anyhow::{Result, anyhow, bail};
use clap::Parser;
use invocation::Invocation;
use pihost_config::Dirs;
use pihost_workspace::spawn;

fn main() {
    if std::env::args_os().nth(1).is_some_and(|first| first == spawn::HELPER_FLAG) {
        exit(spawn::serve().is_err().into());
    }
    exit_on_panic();
    // Leaving at once skips waiting for a compile or a search that nobody wants any more.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(32)
        .on_thread_park(pihost_model::gather_events)
        .enable_all()
        .build();
    match runtime.as_ref().map_err(|error| anyhow!("cannot start: {error}")).and_then(|runtime| runtime.block_on(run()))
    {
        Ok(code) => exit(code.into()),
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            exit(141)
        }
        Err(error) => {
            stdio::complain(error);
            exit(1);
        }
    }
}

/// The runtime would catch a panic in one of its tasks, and a run that had crashed could then pass for a success.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if std::thread::current().name() == Some("main") {
            exit(101);
        }
    }));
}

async fn run() -> Result<u8> {
    let invocation =
        detached::received()?.map(Invocation::from_snapshot).map_or_else(Invocation::from_environment, Ok)?;
    if let Some((before, words)) = invocation.as_subcommand() {
        match words[0].as_str() {
            "plugin" => return plugin::run(plugin::Command::parse_from(words), before).await,
            "auth" => return auth::run(auth::Auth::parse_from(words), &before).await,
            "hub" => return hub::Hub::parse_from(words).run().await,
            "mcp" => return mcp::run(mcp::Mcp::parse_from(words), before).await,
            "completions" => return completions::Completions::parse_from(words).print(),
            "doctor" => {
                doctor::Doctor::parse_from(words);
                return doctor::run(&before);
            }
            "demo" => {
                demo::Demo::parse_from(words);
                return demo::run().await;
            }
            _ => {
                if let Some(code) = launch::plugin_subcommand(&before, words).await? {
                    return Ok(code);
                }
                if ["install", "remove", "uninstall", "update", "list", "config"].contains(&words[0].as_str()) {
                    bail!(
                        "pihost does not have Pi's `{0}`. Run `pi {0}`: the skills, prompts and themes that Pi installs \
                         load here too. To send this as a prompt, put it in quotes or after `--`.",
                        words[0]
                    );
                }
            }
        }
    }
    let args = invocation.without_plugin_flags();
    let dirs = Dirs::discover(args.agent_dir.as_deref())?;
    let library = embedded::library(&dirs)?;
    launch::conversation(args, &invocation, dirs, library, None).await
}
