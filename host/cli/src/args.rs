//! The command line. It is Pi's, plus the flags that plugins declare.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgGroup, CommandFactory, Parser, ValueEnum};
use pihost_model::ThinkingLevel;
use pihost_plugin::detached::Snapshot;
use pihost_plugin::{FlagType, Manifest, Package};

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

/// A terminal coding agent whose extensions are sandboxed WebAssembly components
#[derive(Clone, Default, Parser)]
#[command(name = "pihost", version, disable_help_flag = true, disable_version_flag = true, args_override_self = true)]
#[command(group = ArgGroup::new("which_model").args(["model", "models"]).multiple(true))]
#[command(override_usage = "pihost [OPTIONS] [@FILE]... [PROMPT]...\n       pihost COMMAND")]
pub struct Args {
    /// Prompts, run in order. @FILE attaches a file to the first
    #[arg(value_name = "PROMPT")]
    pub words: Vec<String>,
    /// Run the prompts, print the last answer and exit
    #[arg(short, long)]
    pub print: bool,
    /// With json, print every event as a line of JSON and exit. With rpc, take commands on standard input
    #[arg(long, value_enum)]
    pub mode: Option<OutputMode>,
    /// The configuration folder [default: ~/.pi/agent]
    #[arg(long, value_name = "DIR")]
    pub agent_dir: Option<String>,
    /// Trust the project's configuration for this run
    #[arg(short, long, conflicts_with = "no_approve")]
    pub approve: bool,
    /// (-na) Ignore the project's configuration for this run
    #[arg(long)]
    pub no_approve: bool,
    /// Commands may write only in the project and the temporary folder, and have no network
    #[arg(long)]
    pub sandbox: bool,
    /// The theme for this run
    #[arg(long, value_name = "NAME")]
    pub use_theme: Option<String>,
    /// With regular, the transcript goes to the terminal's own scrollback
    #[arg(long, value_name = "MODE", value_parser = ["fullscreen", "regular"])]
    pub tui_mode: Option<String>,
    /// List what was loaded at the start
    #[arg(long)]
    pub verbose: bool,
    /// Write a session as a web page, to the file named after it or a new one here, and exit
    #[arg(long, value_name = "SESSION")]
    pub export: Option<String>,
    /// Use no MCP server
    #[arg(long)]
    pub no_mcp: bool,
    /// Accepted for Pi's sake: pihost never uses the network unasked
    #[arg(long)]
    pub offline: bool,
    /// Print help
    #[arg(short, long, action = ArgAction::Help)]
    help: (),
    /// Print the version
    #[arg(short, long, short_alias = 'V', action = ArgAction::Version)]
    version: (),

    /// An id or provider/id, or part of one, with an optional :THINKING
    #[arg(long, value_name = "PATTERN", help_heading = "Model")]
    pub model: Option<String>,
    /// The models for Ctrl+P to cycle through, as patterns or globs. A new session starts with the first
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Model")]
    pub models: Vec<String>,
    /// Look for the model only at this provider
    #[arg(long, value_name = "ID", help_heading = "Model")]
    pub provider: Option<String>,
    /// The key for this run
    #[arg(long, value_name = "KEY", requires = "which_model", help_heading = "Model")]
    pub api_key: Option<String>,
    /// How hard the model thinks
    #[arg(long, value_name = "LEVEL", ignore_case = true, value_parser = thinking_levels(), help_heading = "Model")]
    pub thinking: Option<ThinkingLevel>,
    /// Play the replies in this file in the place of a model
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    pub script: Option<String>,
    /// List the models that have a key, and exit
    #[arg(long, value_name = "SEARCH", num_args = 0..=1, default_missing_value = "", help_heading = "Model")]
    pub list_models: Option<String>,

    /// Continue this project's latest session
    #[arg(short = 'c', long = "continue", group = "which_session", help_heading = "Session")]
    pub resume_latest: bool,
    /// Choose a session from a list
    #[arg(short, long, group = "which_session", help_heading = "Session")]
    pub resume: bool,
    /// Open a session, by its file or the start of its id
    #[arg(long, value_name = "PATH|ID", group = "which_session", help_heading = "Session")]
    pub session: Option<String>,
    /// Copy a session into a new one here
    #[arg(long, value_name = "PATH|ID", group = "which_session", help_heading = "Session")]
    pub fork: Option<String>,
    /// Save nothing
    #[arg(long, group = "which_session", help_heading = "Session")]
    pub no_session: bool,
    /// Open or create the session with exactly this id
    #[arg(long, value_name = "ID", conflicts_with_all = ["session", "resume_latest", "resume"], help_heading = "Session")]
    pub session_id: Option<String>,
    /// Keep sessions in this folder
    #[arg(long, value_name = "DIR", help_heading = "Session")]
    pub session_dir: Option<String>,
    /// Name the session, and this agent among its peers
    #[arg(short, long, help_heading = "Session")]
    pub name: Option<String>,

    /// Only these tools, or +NAME and -NAME to adjust read,bash,edit,write. Also built in: grep, find, ls
    #[arg(
        short,
        long,
        value_name = "LIST",
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Tools and context"
    )]
    pub tools: Vec<String>,
    /// (-xt) Leave these tools out
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Tools and context")]
    pub exclude_tools: Vec<String>,
    /// (-nt) No tools at all
    #[arg(long, help_heading = "Tools and context")]
    pub no_tools: bool,
    /// (-nbt) Only plugins' tools
    #[arg(long, help_heading = "Tools and context")]
    pub no_builtin_tools: bool,
    /// Replace the system prompt's preamble and rules
    #[arg(long, value_name = "TEXT|FILE", allow_hyphen_values = true, help_heading = "Tools and context")]
    pub system_prompt: Option<String>,
    /// Add to the system prompt
    #[arg(long, value_name = "TEXT|FILE", allow_hyphen_values = true, help_heading = "Tools and context")]
    pub append_system_prompt: Vec<String>,
    /// (-nc) Skip AGENTS.md and CLAUDE.md
    #[arg(long, help_heading = "Tools and context")]
    pub no_context_files: bool,
    /// Load a skill, or a folder of them
    #[arg(long, value_name = "PATH", help_heading = "Tools and context")]
    pub skill: Vec<String>,
    /// Load a prompt template, or a folder of them
    #[arg(long, value_name = "PATH", help_heading = "Tools and context")]
    pub prompt_template: Vec<String>,
    /// Load a theme, or a folder of them
    #[arg(long, value_name = "PATH", help_heading = "Tools and context")]
    pub theme: Vec<String>,
    /// Skip the themes in your folders
    #[arg(long, help_heading = "Tools and context")]
    pub no_themes: bool,
    /// (-ns) Skip skills
    #[arg(long, help_heading = "Tools and context")]
    pub no_skills: bool,
    /// (-np) Skip prompt templates
    #[arg(long, help_heading = "Tools and context")]
    pub no_prompt_templates: bool,

    /// Run with no terminal, answering peers until stopped
    #[arg(long, conflicts_with_all = ["print", "resume"], help_heading = "Peers")]
    pub serve: bool,
    /// A hub (http://, https://) or NATS (nats://, tls://) [default: the hub on this machine]
    #[arg(long, value_name = "URL", help_heading = "Peers")]
    pub server_url: Option<String>,
    /// The server's token. PI_COMS_NET_AUTH_TOKEN keeps it out of your shell's history
    #[arg(long, value_name = "TOKEN", help_heading = "Peers")]
    pub auth_token: Option<String>,

    /// Add a bundled or installed plugin, a .wasm or .pibundle file, or a named stack
    #[arg(short = 'e', long, alias = "extension", value_name = "NAME|FILE", help_heading = "Plugins")]
    pub plugin: Vec<String>,
    /// (-ne) Drop the enabled plugins, the default guard included
    #[arg(long, alias = "no-extensions", help_heading = "Plugins")]
    pub no_plugins: bool,
    /// Grant that plugin what its manifest asks for, for this run
    #[arg(long, value_name = "NAME", help_heading = "Plugins")]
    pub grant: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum OutputMode {
    Text,
    Json,
    Rpc,
}

impl Args {
    /// The same run again, on the session at `path`. `--approve` was for the first folder, not for this one.
    pub fn reopening(self, path: Option<&Path>) -> Self {
        let Some(path) = path else { return self };
        let (words, fork, session_id, name, resume, resume_latest, no_session) = Default::default();
        Self {
            session: Some(path.to_string_lossy().into()),
            words,
            fork,
            session_id,
            name,
            resume,
            resume_latest,
            no_session,
            approve: false,
            ..self
        }
    }
}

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

fn thinking_levels() -> impl TypedValueParser<Value = ThinkingLevel> {
    PossibleValuesParser::new(ThinkingLevel::ALL.map(ThinkingLevel::name)).try_map(|name| name.parse())
}

fn long_names(flag: &Arg) -> impl Iterator<Item = &str> {
    flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default())
}
