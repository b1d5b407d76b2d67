//! `settings.json`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use pihost_model::{Model, ThinkingLevel, merge_json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dirs::Dirs;
use crate::display::{DoubleEscape, ExitOutput, MarkdownSettings, Scrollbar, TerminalSettings, TreeFilter, TuiMode};
use crate::json::{read_json, update_json};

/// The keys that pihost acts on. Any others are left for Pi.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub default_provider: Option<String>,
    pub default_model: Option<String>,
    pub default_thinking_level: ThinkingLevel,
    pub model_thinking_levels: BTreeMap<String, ThinkingLevel>,
    pub default_tools: Option<Vec<String>>,
    /// The user's `defaultTools`, if the project's are there to adjust them.
    #[serde(skip)]
    pub inherited_tools: Option<Vec<String>>,
    pub enabled_models: Vec<String>,
    pub thinking_budgets: BTreeMap<String, u64>,
    steering_mode: Option<QueueMode>,
    /// The earlier name of `steeringMode`.
    queue_mode: QueueMode,
    pub follow_up_mode: QueueMode,
    pub branch_summary: BranchSummary,
    pub images: Images,
    pub compaction: Compaction,
    pub retry: Retry,
    http_idle_timeout_ms: Option<Timeout>,
    pub http_proxy: Option<String>,
    pub shell_path: Option<String>,
    pub shell_command_prefix: Option<String>,
    pub session_dir: Option<String>,
    pub theme: Option<String>,
    pub tui_mode: TuiMode,
    pub fullscreen_exit_output: ExitOutput,
    pub fullscreen_scrollbar: Scrollbar,
    pub fullscreen_copy_on_select: Option<bool>,
    /// A number, or "auto".
    pub fullscreen_wheel_scroll_lines: Value,
    /// A boolean, or "header".
    pub quiet_startup: Value,
    pub hide_thinking_block: bool,
    pub double_escape_action: DoubleEscape,
    pub tree_filter_mode: TreeFilter,
    pub autocomplete_max_visible: Option<usize>,
    pub enable_skill_commands: Option<bool>,
    pub external_editor: Option<String>,
    /// Pi's, of which only its switch for MCP matters here.
    extensions: Value,
    pub terminal: TerminalSettings,
    pub markdown: MarkdownSettings,
    pub(crate) default_project_trust: Option<DefaultTrust>,
    pub pihost: Own,
    /// The folders that these were read from, the more specific first.
    #[serde(skip)]
    pub layers: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueMode {
    #[default]
    OneAtATime,
    All,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DefaultTrust {
    Ask,
    Always,
    Never,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Compaction {
    pub enabled: bool,
    reserve_tokens: u64,
    keep_recent_tokens: u64,
    model_overrides: BTreeMap<String, CompactionOverride>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CompactionOverride {
    reserve_tokens: Option<u64>,
    keep_recent_tokens: Option<u64>,
}

impl Default for Compaction {
    fn default() -> Self {
        Self { enabled: true, reserve_tokens: 16_384, keep_recent_tokens: 20_000, model_overrides: BTreeMap::new() }
    }
}

impl Compaction {
    /// How many tokens of the window to leave free, and how many recent ones to keep.
    pub fn tokens_for(&self, model: &Model) -> (u64, u64) {
        let own = self.model_overrides.get(&model.reference()).copied().unwrap_or_default();
        // The usual figures are more than some local models' whole window.
        let fitted = |tokens: u64| if tokens > model.context_window / 2 { model.context_window / 4 } else { tokens };
        (
            own.reserve_tokens.unwrap_or(fitted(self.reserve_tokens)),
            own.keep_recent_tokens.unwrap_or(fitted(self.keep_recent_tokens)),
        )
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BranchSummary {
    /// Never offer one.
    pub skip_prompt: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Images {
    /// Send none to any model.
    pub block_images: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Retry {
    pub enabled: bool,
    pub max_retries: u32,
    pub base_delay_ms: u64,
    pub max_agent_delay_ms: u64,
    pub provider: ProviderRetry,
}

impl Default for Retry {
    fn default() -> Self {
        let provider = ProviderRetry::default();
        Self { enabled: true, max_retries: 3, base_delay_ms: 2000, max_agent_delay_ms: 60_000, provider }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderRetry {
    /// The longest wait that a server may ask for. Zero means any.
    pub max_retry_delay_ms: u64,
}

impl Default for ProviderRetry {
    fn default() -> Self {
        Self { max_retry_delay_ms: 60_000 }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a number of milliseconds, or \"disabled\"")]
enum Timeout {
    Milliseconds(u64),
    Off(Disabled),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Disabled {
    Disabled,
}

/// What is under the `pihost` key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Own {
    /// Model keys that commands may inherit after all. Only the user's file can set it.
    pub pass_env: Vec<String>,
    /// Plugins to load (true), or defaults not to (false), by name or path.
    pub plugins: IndexMap<String, bool>,
    /// Hidden files that particular commands may read. Only the user's file can set it.
    pub reveal: Vec<Reveal>,
    /// Load only bundled plugins, and bundles from trusted signers. A project can turn it on, but not off.
    pub signed_only: bool,
    /// Language servers, by name.
    pub lsp: IndexMap<String, Value>,
    /// Named lists of plugins.
    pub stacks: BTreeMap<String, Vec<String>>,
    /// Origins that a plugin with `web` may fetch unasked, even private ones. Only the user's file can set it.
    pub sites: Vec<String>,
    /// Only the user's file can set it.
    pub agents: AgentLimits,
}

/// For all of a session's child agents together.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AgentLimits {
    /// The main agent's children are at depth 1.
    pub max_depth: usize,
    pub max_running: usize,
    /// How many may be waiting on a model at once. The others wait their turn.
    pub max_requests: usize,
    /// For each child, each time it is started.
    pub max_turns: u32,
    /// In US dollars. Once it is reached, the user is asked for as much again.
    pub max_cost: f64,
    /// What `--model` takes, for "fast" and "strongest".
    pub tiers: BTreeMap<String, String>,
}

impl Default for AgentLimits {
    fn default() -> Self {
        Self { max_depth: 3, max_running: 64, max_requests: 8, max_turns: 200, max_cost: 10.0, tiers: BTreeMap::new() }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Reveal {
    /// `None` means every project.
    pub project: Option<String>,
    /// The whole command, exactly.
    pub command: String,
    pub paths: Vec<String>,
}

impl Settings {
    fn user_file(dirs: &Dirs) -> PathBuf {
        dirs.agent.join("settings.json")
    }

    /// The user's settings, under the project's if it is `trusted`.
    pub fn load(dirs: &Dirs, trusted: bool) -> Result<Self> {
        let (user_file, project_file) = (Self::user_file(dirs), dirs.project().join("settings.json"));
        let user = Self { layers: dirs.layers(trusted), ..read_json(&user_file)? };
        if !trusted || !project_file.exists() {
            return Ok(user);
        }
        // Each file is first read by itself, while an error can still name its line.
        read_json::<Self>(&project_file)?;
        let mut merged = Value::Object(read_json(&user_file)?);
        merge_json(&mut merged, &Value::Object(read_json(&project_file)?));
        let mut settings = Self { layers: user.layers, ..Self::deserialize(merged)? };
        settings.pihost.signed_only |= user.pihost.signed_only;
        (settings.http_proxy, settings.inherited_tools) = (user.http_proxy, user.default_tools);
        (settings.pihost.pass_env, settings.pihost.reveal) = (user.pihost.pass_env, user.pihost.reveal);
        (settings.pihost.sites, settings.pihost.agents) = (user.pihost.sites, user.pihost.agents);
        Ok(settings)
    }

    /// Sets the user's value for `key`, which is dotted, as in `compaction.enabled`. Null removes it.
    pub fn save(dirs: &Dirs, key: &str, value: Value) -> Result<()> {
        update_json(&Self::user_file(dirs), |settings| {
            let (parents, name) = key.rsplit_once('.').unwrap_or(("", key));
            let is_removal = value.is_null();
            merge_json(settings, &key.rsplit('.').fold(value, |inner, name| serde_json::json!({name: inner})));
            let parent = parents.split_terminator('.').fold(settings, |outer, name| &mut outer[name]);
            parent.as_object_mut().filter(|_| is_removal).map(|fields| fields.shift_remove(name));
        })
    }

    /// Adds `item` to the user's list under `pihost.NAME`.
    pub fn add_to_list(dirs: &Dirs, name: &str, item: Value) -> Result<()> {
        update_json(&Self::user_file(dirs), |settings| {
            let items: Value =
                settings["pihost"][name].as_array().into_iter().flatten().cloned().chain([item]).collect();
            merge_json(settings, &serde_json::json!({"pihost": {name: items}}));
        })
    }

    pub fn turns_off_mcp(&self) -> bool {
        self.extensions.as_array().is_some_and(|entries| entries.contains(&"-builtin:mcp".into()))
    }

    pub fn steering_mode(&self) -> QueueMode {
        self.steering_mode.unwrap_or(self.queue_mode)
    }

    pub fn http_idle_timeout(&self) -> Duration {
        match self.http_idle_timeout_ms {
            Some(Timeout::Milliseconds(0) | Timeout::Off(Disabled::Disabled)) => Duration::MAX,
            Some(Timeout::Milliseconds(limit)) => Duration::from_millis(limit),
            None => Duration::from_secs(300),
        }
    }
}
