//! `pihost completions`.

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use crate::args::Args;
use crate::{auth, demo, doctor, plugin};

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
            plugin::Command::command(),
        ];
        let bare = subcommands.map(|command| {
            let name = command.get_name().trim_start_matches("pihost ").to_owned();
            command.name(name)
        });
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Args::command().subcommands(bare), "pihost", &mut script);
        io::stdout().write_all(&script)?;
        Ok(0)
    }
}
