//! pihost's own flags, which are Pi's and a few more.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, ArgGroup, Parser, ValueEnum};
use pihost_model::ThinkingLevel;
use pihost_plugin::Asked;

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
    pub fn plugins(&self) -> Asked<'_> {
        Asked { named: &self.plugin, only_named: self.no_plugins, without_mcp: self.no_mcp }
    }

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

fn thinking_levels() -> impl TypedValueParser<Value = ThinkingLevel> {
    PossibleValuesParser::new(ThinkingLevel::ALL.map(ThinkingLevel::name)).try_map(|name| name.parse())
}
