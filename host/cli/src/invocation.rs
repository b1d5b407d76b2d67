//! Reading a command line that may hold a subcommand, or flags that plugins declare.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use clap::{Arg, ArgAction, CommandFactory, Parser};
use pihost_plugin::detached::Snapshot;
use pihost_plugin::{FlagType, Manifest, Package};

use crate::args::Args;

/// Pi's short flags are whole words, which clap would read as several letters.
const SHORT_WORDS: [(&str, &str); 8] = [
    ("-ne", "--no-plugins"),
    ("-nt", "--no-tools"),
    ("-nbt", "--no-builtin-tools"),
    ("-xt", "--exclude-tools"),
    ("-nc", "--no-context-files"),
    ("-ns", "--no-skills"),
    ("-np", "--no-prompt-templates"),
    ("-na", "--no-approve"),
];
const SUBCOMMANDS: &[(&str, &str)] = &[
    ("auth", "Save, check and remove API keys"),
    ("completions", "Print a completion script for a shell"),
    ("demo", "Take an offline tour in a scratch folder"),
    ("doctor", "Check the set-up"),
    ("hub", "Run the hub through which coms-net agents talk"),
    ("mcp", "Add, check and sign in to MCP servers"),
    ("plugin", "Manage and develop plugins"),
];

/// The arguments as given. Which flags exist depends on the plugins, and which plugins load depends on the flags, so
/// they are read twice: first without the flags that we do not know, and then with the plugins' added.
pub struct Invocation {
    words: Vec<String>,
    pub wants_help: bool,
    /// The positions of flags that mean something only once the plugins are known.
    foreign: Vec<usize>,
    first_operand: Option<usize>,
    /// Present for a detached agent, whose arguments come from it.
    pub snapshot: Option<Arc<Snapshot>>,
}

impl Invocation {
    pub fn from_environment() -> Result<Self> {
        let words = std::env::args_os()
            .map(|word| word.into_string().map_err(|word| anyhow!("the argument {word:?} is not UTF-8")));
        Ok(Self::new(words.collect::<Result<_>>()?))
    }

    pub fn from_snapshot(snapshot: Snapshot) -> Self {
        let words = snapshot.arguments.clone();
        Self { snapshot: Some(snapshot.into()), ..Self::new(words) }
    }

    pub fn new(mut words: Vec<String>) -> Self {
        let (command, mut foreign, mut first_operand, mut at) = (Args::command(), Vec::new(), None, 1);
        while let Some(word) = words.get_mut(at).filter(|word| *word != "--") {
            if let Some((_, long)) = SHORT_WORDS.iter().find(|(short, _)| short == word) {
                *word = (*long).into();
            }
            let name = word.split('=').next().unwrap_or_default();
            let is_named = |flag: &&Arg| {
                flag.get_short().is_some_and(|short| name == format!("-{short}"))
                    || long_names(flag).any(|long| name.strip_prefix("--") == Some(long))
            };
            match command.get_arguments().find(is_named) {
                Some(flag) if flag.get_id() == "help" => foreign.push(at),
                Some(flag) => {
                    at +=
                        usize::from(flag.get_action().takes_values() && flag.get_id() != "list_models" && name == word)
                }
                None if word.starts_with("--") => foreign.push(at),
                None => first_operand = first_operand.or(Some(at)),
            }
            at += 1;
        }
        let wants_help = foreign.iter().any(|at| ["-h", "--help"].contains(&words[*at].as_str()));
        Self { words, wants_help, foreign, first_operand, snapshot: None }
    }

    fn own_words(&self, end: usize) -> impl Iterator<Item = &String> {
        self.words[..end].iter().enumerate().filter(|(at, _)| !self.foreign.contains(at)).map(|(_, word)| word)
    }

    pub fn without_plugin_flags(&self) -> Args {
        Args::parse_from(self.own_words(self.words.len()))
    }

    /// If the first operand could be a subcommand: the flags before it, and the words from it on.
    pub fn as_subcommand(&self) -> Option<(Args, &[String])> {
        let at = self.first_operand.filter(|at| Manifest::check_name(&self.words[*at]).is_ok())?;
        let before = Args::try_parse_from(self.own_words(at)).ok()?;
        let is_prompt = before.print
            || before.serve
            || before.mode.is_some()
            || self.words[at..].get(1).is_some_and(|next| next == "-p");
        (!is_prompt).then_some((before, &self.words[at..]))
    }

    /// The arguments again, now that the plugins are known, and the values of the plugins' flags. Prints help if asked.
    pub fn with_plugin_flags(
        &self,
        first: Args,
        packages: &[Arc<Package>],
        bundled: &[Arc<Package>],
    ) -> Result<(Args, HashMap<String, String>)> {
        let declares =
            |package: &Arc<Package>| !package.manifest.flags.is_empty() || !package.manifest.subcommands.is_empty();
        if self.foreign.is_empty() && !packages.iter().any(|package| package.path.is_some() && declares(package)) {
            return Ok((first, HashMap::new()));
        }
        let (mut command, mut declared) = (Args::command(), HashMap::new());
        for (plugin, flag) in
            packages.iter().flat_map(|package| package.manifest.flags.iter().map(|flag| (package.name(), flag)))
        {
            let name = &flag.name;
            match declared.insert(name.clone(), (plugin, flag.r#type)) {
                Some((_, kind)) if kind == flag.r#type => continue,
                Some((other, _)) => bail!(
                    "the plugins {other} and {plugin} both declare --{name}, with different types. Leave one out."
                ),
                None if command.get_arguments().flat_map(long_names).any(|long| long == name) => {
                    bail!(
                        "the plugin {plugin} declares --{name}, which is one of pihost's own flags. Rename it in \
                         plugin.yaml."
                    )
                }
                None => {}
            }
            let argument =
                Arg::new(format!("plugin:{name}")).long(name).help(format!("{} [{plugin}]", flag.description));
            command = command.arg(
                match flag.r#type {
                    FlagType::Boolean => argument.action(ArgAction::Set).num_args(0).default_missing_value("true"),
                    FlagType::String => argument.value_name("VALUE"),
                }
                .help_heading("Plugins' flags"),
            );
        }
        let mut commands = Vec::from(SUBCOMMANDS);
        for (package, own) in packages
            .iter()
            .chain(bundled)
            .flat_map(|package| package.manifest.subcommands.iter().map(move |own| (package, own)))
        {
            if SUBCOMMANDS.iter().any(|(name, _)| *name == own.name) {
                bail!(
                    "the plugin {} declares `{}`, which is one of pihost's own commands. Rename it in plugin.yaml.",
                    package.name(),
                    own.name
                );
            }
            commands.extend(
                commands
                    .iter()
                    .all(|(name, _)| *name != own.name)
                    .then_some((own.name.as_str(), own.description.as_str())),
            );
        }
        let listed: String = commands.iter().map(|(name, about)| format!("\n  {name:<16} {about}")).collect();
        let matches = command.after_help(format!("Commands:{listed}")).get_matches_from(&self.words);
        let given = |name: String| Some((matches.get_one::<String>(&format!("plugin:{name}"))?.clone(), name));
        let values = declared.into_keys().filter_map(given).map(|(value, name)| (name, value)).collect();
        Ok((clap::FromArgMatches::from_arg_matches(&matches)?, values))
    }
}

fn long_names(flag: &Arg) -> impl Iterator<Item = &str> {
    flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default())
}
