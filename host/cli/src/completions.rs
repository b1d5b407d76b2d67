//! `pihost completions`.

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use crate::args::Args;
use crate::{auth, demo, doctor, hub, mcp, plugin};

/// Print a completion script. For bash, add `source <(pihost completions bash)` to ~/.bashrc
#[derive(Parser)]
#[command(name = "pihost completions", bin_name = "pihost completions")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn print(self) -> Result<u8> {
        let subcommands = [
            auth::Auth::command(),
            Self::command(),
            demo::Demo::command(),
            doctor::Doctor::command(),
            hub::Hub::command(),
            mcp::Mcp::command(),
            plugin::Command::command(),
        ];
        let bare = subcommands.map(|command| {
            let name = command.get_name().trim_start_matches("pihost ").to_owned();
            command.name(name)
        });
        // With the prompt among the arguments, zsh looks for the subcommand in the wrong place.
        let flags = Args::command().get_arguments().filter(|flag| !flag.is_positional()).cloned().collect::<Vec<_>>();
        let mut command = clap::Command::new("pihost")
            .disable_help_flag(true)
            .version(env!("CARGO_PKG_VERSION"))
            .disable_version_flag(true);
        command = command
            .groups(Args::command().get_groups().filter(|group| group.get_id() != "Args").cloned())
            .args(flags)
            .subcommands(bare);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "pihost", &mut script);
        for line in String::from_utf8_lossy(&script).lines() {
            // fish's test for "no subcommand yet" fails while a flag still lacks its value.
            let is_flag = self.shell == Shell::Fish && line.contains(" -l ");
            writeln!(
                io::stdout(),
                "{}",
                if is_flag { line.replace(" -n \"__fish_pihost_needs_command\"", "") } else { line.into() }
            )?;
        }
        Ok(0)
    }
}
