//! `mcp.json`, in Pi's format.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use pihost_config::{Dirs, read_jsonc};
use pihost_model::http::is_on_this_machine;
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::link::timeout_of;
use crate::server::{Plan, Recipe};

pub const FILE: &str = "mcp.json";
pub const SERVERS_KEY: &str = "mcpServers";
pub const EXPOSURES: [&str; 5] = ["direct", "deferred", "hidden", "codemode", "codemode-deferred"];
const STATELESS: &str = "2026-07-28";
const OVERRIDABLE: [&str; 3] = ["enabled", "exposure", "toolExposure"];
const MAX_SERVERS: usize = 100;

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub source: PathBuf,
    pub transport: Transport,
    pub(crate) timeout: Duration,
    /// Whether it is spoken to only in the revision that has no handshake.
    pub(crate) is_stateless: bool,
    is_enabled: bool,
    settings: Value,
}

#[derive(Clone)]
pub enum Transport {
    Stdio(Program),
    Http(Box<Remote>),
}

#[derive(Clone)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub(crate) env: IndexMap<String, String>,
    pub(crate) cwd: Option<String>,
}

#[derive(Clone)]
pub struct Remote {
    pub url: Url,
    pub(crate) headers: IndexMap<String, String>,
    pub(crate) oauth: OAuth,
    /// The model provider whose key it takes.
    pub(crate) provider: Option<String>,
}

#[derive(Clone)]
pub(crate) struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_name: Option<String>,
    pub scope: Option<String>,
    pub metadata_url: Option<Url>,
    /// With no port, any free one will do.
    pub callback: Url,
    pub needs_client_document: bool,
}

/// Reads fields without ever quoting a value in an error, since it may be a token.
struct Fields<'a>(&'a Value);

impl Fields<'_> {
    fn get<T: DeserializeOwned>(&self, key: &str, kind: &str) -> Result<Option<T>> {
        Option::deserialize(&self.0[key]).map_err(|_| anyhow!("`{key}` must be {kind}"))
    }

    fn text(&self, key: &str) -> Result<Option<String>> {
        self.get(key, "text")
    }

    fn texts(&self, key: &str) -> Result<IndexMap<String, String>> {
        Ok(self.get(key, "an object whose values are text")?.unwrap_or_default())
    }

    fn choice(&self, key: &str, choices: &[&str]) -> Result<Option<String>> {
        let choice = self.text(key)?.map(|choice| choice.trim().to_lowercase());
        let is_known = choice.as_deref().is_none_or(|choice| choices.contains(&choice));
        ensure!(is_known, "`{key}` must be one of {}", choices.join(", "));
        Ok(choice)
    }

    fn url(&self, key: &str) -> Result<Option<Url>> {
        let parse = |text: String| Url::parse(&text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        self.text(key)?
            .map(|text| parse(text).with_context(|| format!("`{key}` must be an http or https URL")))
            .transpose()
    }

    fn object(&self, key: &str) -> Result<Fields<'_>> {
        self.get::<Map<String, Value>>(key, "an object").map(|_| Fields(&self.0[key]))
    }
}

/// Whether a credential may be sent there.
pub(crate) fn is_private_channel(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_on_this_machine(url)
}

/// What its tools' names start with. Names that differ only in `-` and `_` share one.
pub fn namespace(name: &str) -> String {
    format!("mcp__{}", name.replace('-', "_"))
}

impl Entry {
    pub fn parse(name: &str, written: &Value, source: &Path, dirs: &Dirs) -> Result<Self> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        ensure!(is_plain && !name.is_empty(), "its name may hold only letters, digits, _ and -");
        ensure!(written.is_object(), "it must be an object");
        let fields = Fields(written);
        ensure!(
            written["type"] != "sse",
            "the older SSE transport is not supported. Use its streamable HTTP URL, often /mcp"
        );
        let kind = fields.choice("type", &["stdio", "http", "streamable-http"])?;
        let transport = match (fields.url("url")?, fields.text("command")?, kind.as_deref()) {
            (Some(url), _, None | Some("http" | "streamable-http")) => {
                Transport::Http(Remote::parse(url, &fields, source == dirs.agent.join(FILE))?.into())
            }
            (_, Some(command), None | Some("stdio")) if !command.trim().is_empty() => Transport::Stdio(Program {
                command,
                args: fields.get("args", "a list of text")?.unwrap_or_default(),
                env: fields.texts("env")?,
                cwd: fields.text("cwd")?,
            }),
            _ => bail!("it needs `command`, or for HTTP `url`"),
        };
        let by_tool = fields.object("toolExposure")?;
        let by_tool: Result<Vec<_>> = (fields.texts("toolExposure")?.into_keys())
            .map(|tool| Ok(json!([tool, by_tool.choice(&tool, &EXPOSURES).context("in `toolExposure`")?])))
            .collect();
        Ok(Self {
            name: name.into(),
            source: source.into(),
            transport,
            timeout: timeout_of(fields.get("timeout", "a number of seconds")?.unwrap_or(60.0))?,
            is_stateless: fields.choice("protocol", &["auto", STATELESS])?.as_deref() == Some(STATELESS),
            // Several other clients write `disabled`.
            is_enabled: fields.get("enabled", "true or false")?.unwrap_or(written["disabled"] != true),
            settings: json!({
                "description": fields.text("description")?,
                "exposure": fields.choice("exposure", &EXPOSURES)?,
                "toolExposure": by_tool?,
            }),
        })
    }

    pub(crate) fn into_plan(self) -> Plan {
        Plan {
            name: self.name.clone(),
            source: self.source.display().to_string(),
            is_enabled: self.is_enabled,
            settings: self.settings.clone(),
            recipe: Recipe::Mcp(self.into()),
        }
    }
}

impl Remote {
    fn parse(url: Url, fields: &Fields, is_users_own: bool) -> Result<Self> {
        let provider = fields.object("auth")?.text("provider")?;
        if provider.is_some() {
            ensure!(is_users_own, "`auth` sends a model's key, so only your own mcp.json may have it");
            ensure!(is_private_channel(&url), "`auth` sends a model's key, so `url` must be https");
        }
        let oauth = OAuth::parse(&fields.object("oauth")?).context("in `oauth`")?;
        Ok(Self { url, headers: fields.texts("headers")?, oauth, provider })
    }

    pub(crate) fn uses_oauth(&self) -> bool {
        self.provider.is_none() && self.headers.keys().all(|name| !name.eq_ignore_ascii_case("authorization"))
    }
}

impl OAuth {
    fn parse(fields: &Fields) -> Result<Self> {
        let mut callback = fields.url("callbackUrl")?.map_or_else(|| Url::parse("http://127.0.0.1/callback"), Ok)?;
        ensure!(
            callback.scheme() == "http"
                && is_on_this_machine(&callback)
                && callback.query().or(callback.fragment()).is_none(),
            "`callbackUrl` must be an http URL on localhost, 127.0.0.1 or [::1], with no query"
        );
        if let Some(port) = fields.get::<u16>("callbackPort", "a port number")? {
            ensure!(callback.port().is_none_or(|own| own == port), "`callbackUrl` and `callbackPort` disagree");
            let _ = callback.set_port(Some(port));
        }
        let metadata_url = fields.url("authServerMetadataUrl")?;
        ensure!(metadata_url.as_ref().is_none_or(is_private_channel), "`authServerMetadataUrl` must be https");
        let registration = fields.choice("clientRegistration", &["auto", "dcr", "cimd"])?;
        Ok(Self {
            client_id: fields.text("clientId")?,
            client_secret: fields.text("clientSecret")?,
            client_name: fields.text("clientName")?,
            scope: fields.text("scope")?,
            metadata_url,
            callback,
            needs_client_document: registration.as_deref() == Some("cimd"),
        })
    }
}

/// A file's servers, as they are written.
pub fn written_in(file: &Path) -> Result<Map<String, Value>> {
    let contents: Value = read_jsonc(file)?;
    let servers = Fields(&contents).get(SERVERS_KEY, "an object").with_context(|| file.display().to_string())?;
    Ok(servers.unwrap_or_default())
}

/// The user's servers under a trusted project's, and what is wrong with any that were left out.
pub fn load(dirs: &Dirs, trusted: bool) -> (Vec<Entry>, Vec<String>) {
    let (mut chosen, mut problems) = (IndexMap::<String, (String, Value, PathBuf)>::new(), Vec::new());
    let left_out =
        |name: &str, file: &Path, why: &str| format!("{}: the server {name:?} is left out: {why}.", file.display());
    for file in dirs.layers(trusted).iter().rev().map(|layer| layer.join(FILE)) {
        let servers = written_in(&file).inspect_err(|error| problems.push(format!("{error:#}")));
        for (name, written) in servers.unwrap_or_default() {
            let is_override =
                written.is_object() && ["command", "url", "type"].iter().all(|key| written[key].is_null());
            match chosen.get_mut(&namespace(&name)) {
                Some((other, _, source)) if *source == file => {
                    problems.push(left_out(&name, &file, &format!("its tools would have the names of {other}'s")));
                }
                Some((_, Value::Object(base), _)) if is_override => {
                    base.extend(
                        OVERRIDABLE.iter().filter_map(|key| Some((key.to_string(), written.get(key)?.clone()))),
                    );
                    if let Some(is_disabled) = written["disabled"].as_bool() {
                        base.extend([
                            ("enabled".into(), (!is_disabled).into()),
                            ("disabled".into(), is_disabled.into()),
                        ]);
                    }
                }
                _ => _ = chosen.insert(namespace(&name), (name, written, file.clone())),
            }
        }
    }
    let mut entries = Vec::new();
    for (name, written, file) in chosen.values() {
        match Entry::parse(name, written, file, dirs) {
            Ok(entry) if entries.len() < MAX_SERVERS => entries.push(entry),
            Ok(_) => problems.push(left_out(name, file, &format!("there may be only {MAX_SERVERS}"))),
            Err(error) => problems.push(left_out(name, file, &format!("{error:#}"))),
        }
    }
    (entries, problems)
}
