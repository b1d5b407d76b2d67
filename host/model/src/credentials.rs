//! Finding a provider's key, and Pi's syntax for secret values.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{ErrorKind, ModelError};
use crate::model::Model;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

/// `auth.json`.
#[derive(Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct AuthFile {
    pub(crate) providers: BTreeMap<String, StoredCredential>,
}

impl TryFrom<Map<String, Value>> for AuthFile {
    type Error = String;

    /// serde's own errors quote the value, which here is likely to be a key.
    fn try_from(entries: Map<String, Value>) -> Result<Self, String> {
        let read = |(provider, entry): (String, Value)| match StoredCredential::deserialize(entry) {
            Ok(credential) => Ok((provider, credential)),
            Err(_) => Err(format!(r#""{provider}" must be an object such as {{"type": "api_key", "key": "..."}}"#)),
        };
        Ok(Self {
            providers: entries.into_iter().filter(|(name, _)| name != "$schema").map(read).collect::<Result<_, _>>()?,
        })
    }
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub(crate) struct StoredCredential {
    pub r#type: String,
    pub key: Option<String>,
    /// Shadows the process's environment for this provider.
    pub env: BTreeMap<String, String>,
}

/// The environment as one provider sees it.
#[derive(Clone, Default)]
pub(crate) struct Environment(pub BTreeMap<String, String>);

enum Piece<'a> {
    Literal(&'a str),
    Variable(&'a str),
}

fn pieces(mut value: &str) -> Vec<Piece<'_>> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut pieces = Vec::new();
    while let Some((before, after)) = value.split_once('$') {
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let (piece, rest) = match braced {
            _ if after.starts_with(['$', '!']) => (Piece::Literal(&after[..1]), &after[1..]),
            Some((name, rest)) if !name.is_empty() && name.chars().all(is_name) => (Piece::Variable(name), rest),
            _ if after.starts_with(|c: char| is_name(c) && !c.is_ascii_digit()) => {
                let (name, rest) = after.split_at(after.find(|c| !is_name(c)).unwrap_or(after.len()));
                (Piece::Variable(name), rest)
            }
            _ => (Piece::Literal("$"), after),
        };
        pieces.extend([Piece::Literal(before), piece]);
        value = rest;
    }
    pieces.push(Piece::Literal(value));
    pieces
}

/// The variables that a secret value reads.
pub(crate) fn variables_in(value: &str) -> impl Iterator<Item = &str> {
    let pieces = if value.starts_with('!') { Vec::new() } else { pieces(value) };
    pieces.into_iter().filter_map(|piece| match piece {
        Piece::Variable(name) => Some(name),
        Piece::Literal(_) => None,
    })
}

impl Environment {
    pub fn get(&self, name: &str) -> Option<String> {
        let value = self.0.get(name).cloned().or_else(|| std::env::var(name).ok());
        value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn can_resolve(&self, value: &str) -> bool {
        !value.is_empty() && variables_in(value).all(|name| self.get(name).is_some())
    }

    /// Runs `!command`, or fills in `$NAME` and `${NAME}`.
    pub async fn resolve(&self, value: &str) -> Result<String, String> {
        if let Some(command) = value.strip_prefix('!') {
            return run(command).await;
        }
        let text = |piece| match piece {
            Piece::Literal(text) => Ok(text.to_owned()),
            Piece::Variable(name) => self.get(name).ok_or_else(|| format!("the variable {name} is not set")),
        };
        pieces(value).into_iter().map(text).collect()
    }

    /// Fills in the `{NAME}` parts of a base URL.
    pub fn fill_url(&self, url: &str) -> Result<String, String> {
        let mut filled = url.to_owned();
        for name in url.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
            let value = self.get(name).ok_or_else(|| format!("set the variable {name}"))?;
            filled = filled.replace(&format!("{{{name}}}"), &value);
        }
        Ok(filled)
    }
}

/// A value in Pi's syntax for secrets, with its command run or its variables filled in.
pub async fn resolve_secret(value: &str) -> Result<String, String> {
    Environment::default().resolve(value).await
}

async fn run(command: &str) -> Result<String, String> {
    let mut shell = tokio::process::Command::new("sh");
    let running = shell.args(["-c", command]).stdin(Stdio::null()).kill_on_drop(true).output();
    match tokio::time::timeout(COMMAND_TIMEOUT, running).await {
        Ok(Ok(output)) if !output.status.success() => Err(format!("its command failed with {}", output.status)),
        Ok(Ok(output)) if output.stdout.trim_ascii().is_empty() => Err("its command printed nothing".into()),
        Ok(Ok(output)) => Ok(String::from_utf8_lossy(output.stdout.trim_ascii()).into_owned()),
        Ok(Err(error)) => Err(format!("its command did not start: {error}")),
        Err(_) => Err(format!("its command took more than {COMMAND_TIMEOUT:?}")),
    }
}

#[derive(Clone, PartialEq)]
pub(crate) enum KeySource {
    Flag,
    AuthFile,
    ModelsFile,
    Variable(&'static str),
}

impl KeySource {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Flag => "--api-key",
            Self::AuthFile => "auth.json",
            Self::ModelsFile => "models.json",
            Self::Variable(name) => name,
        }
    }
}

/// Everything secret or site-specific that one request needs.
pub(crate) struct Access {
    pub base_url: String,
    pub provider: String,
    pub key: Option<(String, KeySource)>,
    /// `authHeader` in models.json: send a bearer token as well as the API's own header.
    pub also_bearer: bool,
    pub headers: Vec<(String, String)>,
    pub azure: Option<Azure>,
}

pub(crate) struct Azure {
    pub api_version: String,
    pub deployment: String,
}

impl Azure {
    /// The base URL, and the settings that go with it.
    pub fn locate(model: &Model, env: &Environment) -> Result<(String, Self), String> {
        let named = || env.get("AZURE_OPENAI_RESOURCE_NAME").map(|name| format!("https://{name}.openai.azure.com"));
        let configured = Some(model.base_url.clone()).filter(|url| !url.is_empty());
        let base = env.get("AZURE_OPENAI_BASE_URL").or_else(named).or(configured);
        let base = base.ok_or("set AZURE_OPENAI_BASE_URL or AZURE_OPENAI_RESOURCE_NAME")?;
        let base = base.trim_end_matches('/');
        // The portal shows a resource's address without the API's path.
        let root = base.strip_suffix("/openai").unwrap_or(base);
        let base = if root.matches('/').count() == 2 { format!("{root}/openai/v1") } else { base.to_owned() };

        let map = env.get("AZURE_OPENAI_DEPLOYMENT_NAME_MAP").unwrap_or_default();
        let mapped = map.split(',').filter_map(|pair| pair.split_once('=')).find(|(id, _)| id.trim() == model.id);
        let deployment = mapped.map_or(model.id.as_str(), |(_, deployment)| deployment.trim()).to_owned();
        Ok((base, Self { api_version: env.get("AZURE_OPENAI_API_VERSION").unwrap_or_else(|| "v1".into()), deployment }))
    }
}

impl Access {
    /// `usual` is the wire format's own key header, where it has one.
    pub fn key_headers(&self, usual: Option<&'static str>) -> Vec<(&'static str, String)> {
        let Some((key, source)) = &self.key else { return Vec::new() };
        let bearer = |header| (header, format!("Bearer {key}"));
        let bearer_only = self.provider == "github-copilot" || *source == KeySource::Variable("ANTHROPIC_AUTH_TOKEN");
        match usual.or(self.azure.as_ref().map(|_| "api-key")) {
            _ if self.provider == "cloudflare-ai-gateway" => vec![bearer("cf-aig-authorization")],
            Some(header) if self.also_bearer => vec![(header, key.clone()), bearer("authorization")],
            Some(header) if !bearer_only => vec![(header, key.clone())],
            _ => vec![bearer("authorization")],
        }
    }

    /// Adds the remedy to a refused key, and keeps the key out of the message, which is saved in the session.
    pub fn explain(&self, mut error: ModelError, model: &Model) -> ModelError {
        if let Some((key, _)) = self.key.as_ref().filter(|(key, _)| key.len() >= 8) {
            error.message = error.message.replace(key, "[key]");
        }
        if error.kind == ErrorKind::Credentials {
            let remedy = match &self.key {
                Some((_, source)) => {
                    format!("{} refused the key from {}. Put a valid one there.", model.provider, source.name())
                }
                None => format!("{} needs a key. Add apiKey to its entry in models.json.", model.provider),
            };
            error.message = format!("{remedy} ({})", error.message);
        }
        error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_form_of_secret_value() {
        let env = Environment([("KEY".into(), "k".into())].into());
        for (value, resolved) in
            [("KEY", "KEY"), ("$KEY-${KEY}x", "k-kx"), ("$$KEY$!", "$KEY!"), ("$1 ${", "$1 ${"), ("!echo ' a '", "a")]
        {
            assert_eq!(env.resolve(value).await.as_deref(), Ok(resolved));
        }
        assert_eq!(env.resolve("x$PIHOST_UNSET").await, Err("the variable PIHOST_UNSET is not set".into()));
        assert_eq!(env.resolve("!true").await, Err("its command printed nothing".into()));
    }
}
