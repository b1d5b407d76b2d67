//! `pihost completions`: what is generated from the definitions of the flags.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Command, CommandFactory, Parser, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::args::Args;
use crate::{auth, demo, doctor, hub, mcp, plugin};

/// Print a completion script, or the manual page. For bash, add `source <(pihost completions bash)` to ~/.bashrc
#[derive(Parser)]
#[command(name = "pihost completions", bin_name = "pihost completions")]
pub struct Completions {
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Bash,
    Elvish,
    Fish,
    Powershell,
    Zsh,
    Man,
    Markdown,
}

/// pihost's own, each named as it is typed: "pihost auth".
pub fn subcommands() -> Vec<Command> {
    vec![
        auth::Auth::command(),
        Completions::command(),
        demo::Demo::command(),
        doctor::Doctor::command(),
        hub::Hub::command(),
        mcp::Mcp::command(),
        plugin::Command::command(),
    ]
}

fn bare(command: Command) -> Command {
    let name = command.get_name().trim_start_matches("pihost ").to_owned();
    command.name(name)
}

impl Completions {
    pub fn print(self) -> Result<u8> {
        let text = match self.format {
            Format::Bash => script(Shell::Bash),
            Format::Elvish => script(Shell::Elvish),
            Format::Fish => script(Shell::Fish),
            Format::Powershell => script(Shell::PowerShell),
            Format::Zsh => script(Shell::Zsh),
            Format::Man => man_page()?,
            Format::Markdown => reference(),
        };
        Ok(io::stdout().write_all(text.as_bytes()).map(|()| 0)?)
    }
}

fn script(shell: Shell) -> String {
    // With the prompt among the arguments, zsh looks for the subcommand in the wrong place.
    let flags = Args::command().get_arguments().filter(|flag| !flag.is_positional()).cloned().collect::<Vec<_>>();
    let mut command = Command::new("pihost")
        .disable_help_flag(true)
        .version(env!("CARGO_PKG_VERSION"))
        .disable_version_flag(true)
        .groups(Args::command().get_groups().filter(|group| group.get_id() != "Args").cloned())
        .args(flags)
        .subcommands(subcommands().into_iter().map(bare));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "pihost", &mut script);
    // fish's test for "no subcommand yet" fails while a flag still lacks its value.
    let mend = |line: &str| match shell == Shell::Fish && line.contains(" -l ") {
        true => line.replace(" -n \"__fish_pihost_needs_command\"", "") + "\n",
        false => format!("{line}\n"),
    };
    String::from_utf8_lossy(&script).lines().map(mend).collect()
}

/// The subcommands that do something, such as `pihost plugin new`.
fn leaves() -> Vec<Command> {
    let of = |mut parent: Command| {
        parent.build();
        let children = parent.get_subcommands().filter(|child| child.get_name() != "help" && !child.is_hide_set());
        let named = |child: &Command| child.clone().name(format!("{} {}", parent.get_name(), child.get_name()));
        if parent.has_subcommands() { children.map(named).collect() } else { vec![parent.clone()] }
    };
    subcommands().into_iter().flat_map(of).collect()
}

fn man_page() -> io::Result<String> {
    let mut page = Vec::new();
    Man::new(Args::command()).render(&mut page)?;
    for command in leaves() {
        let (title, man, mut part) = (command.get_name().to_uppercase(), Man::new(command), Vec::new());
        man.render_description_section(&mut part)?;
        man.render_synopsis_section(&mut part)?;
        man.render_options_section(&mut part)?;
        let part = String::from_utf8_lossy(&part).replace(".SH DESCRIPTION", &format!(".SH \"{title}\""));
        page.extend(part.replace(".SH SYNOPSIS", ".PP").replace(".SH OPTIONS", ".PP").into_bytes());
    }
    Ok(String::from_utf8_lossy(&page).into())
}

fn reference() -> String {
    let section = |mut command: Command| {
        format!("\n## {}\n\n```text\n{}```\n", command.get_name().to_owned(), command.render_help())
    };
    let opening = "# Commands\n\n`pihost completions markdown` writes this page. [Bundled plugins](bundled.md) add flags and \
                   commands of their own,\nand [the terminal](terminal.md) has slash commands.\n";
    [Args::command()].into_iter().chain(leaves()).map(section).fold(opening.into(), |page: String, part| page + &part)
}
