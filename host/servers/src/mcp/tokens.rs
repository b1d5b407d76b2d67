//! `mcp-auth.json`, in Pi's format, so that a sign-in from either program serves both.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use pihost_config::{Lock, read_json, update_json};
use pihost_model::{merge_json, now_ms};
use reqwest::Url;
use rmcp::transport::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials, WWWAuthenticateParams};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::config::{Remote, namespace};
use crate::server::Core;

/// Each lasts two seconds, and together they outlast a lock whose holder was killed.
const LOCK_ATTEMPTS: usize = 17;

/// One server's entry. What only pihost keeps there is under `pihost`.
#[derive(Clone)]
pub(super) struct Tokens {
    file: PathBuf,
    key: String,
    url: Url,
    /// The client that mcp.json names, which is not stored here.
    configured_client: Option<String>,
    core: Arc<Core>,
}

/// How a new sign-in came about.
pub(super) struct Origin {
    /// The client that was registered for it, or null.
    pub registered: Value,
    /// The server's `WWW-Authenticate` header.
    pub challenge: Option<String>,
}

impl Tokens {
    pub fn of(remote: &Remote, core: &Arc<Core>) -> Self {
        Self {
            file: core.site.dirs.agent.join("mcp-auth.json"),
            key: format!("{}|{}", namespace(&core.plan.name), remote.url),
            url: remote.url.clone(),
            configured_client: remote.oauth.client_id.clone(),
            core: core.clone(),
        }
    }

    pub fn read(&self) -> Result<Value> {
        let entry = read_json::<Value>(&self.file)?.get_mut(&self.key).map(Value::take).unwrap_or_default();
        Ok(if entry["serverUrl"] == self.url.as_str() { entry } else { Value::Null })
    }

    /// Each of `fields` replaces the one that is there, and null removes it.
    fn write(&self, fields: Value, own: Value) -> Result<()> {
        update_json(&self.file, |all| {
            let entry = &mut all[&self.key];
            merge_json(entry, &json!({"serverUrl": self.url.as_str(), "pihost": {"version": 1}}));
            merge_json(&mut entry["pihost"], &own);
            for (name, value) in fields.as_object().into_iter().flatten() {
                entry[name] = value.clone();
            }
            if let Some(entry) = entry.as_object_mut() {
                entry.retain(|_, value| !value.is_null());
            }
        })
    }

    /// Saves new tokens. Those from a refresh have no `origin`.
    pub fn keep(&self, credentials: &StoredCredentials, origin: Option<Origin>) -> Result<()> {
        let mut tokens = json!(credentials.token_response);
        if let Some(fields) = tokens.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        self.note_secrets(&tokens);
        let expiry = tokens["expires_in"].as_u64().map(|seconds| now_ms().saturating_add(seconds.saturating_mul(1000)));
        let mut fields = json!({"tokens": tokens, "tokensExpireAt": expiry});
        let mut own = json!({"issuer": credentials.issuer, "scopes": credentials.granted_scopes});
        if let Some(Origin { registered, challenge }) = origin {
            own["wantedScope"] = "".into();
            // It may be all that leads to the authorization server, which a refresh has to find again.
            challenge.into_iter().for_each(|challenge| own["challenge"] = challenge.into());
            // What Pi found out may be about another authorization server.
            (fields["clientInformation"], fields["discovery"]) = (registered, Value::Null);
        }
        self.write(fields, own)
    }

    /// Remembers that the server asked for more, since the next sign-in may be another process's.
    pub fn note_wanted_scope(&self, challenge: &str) {
        if let Some(scope) = WWWAuthenticateParams::parse(challenge, &self.url).scope {
            // At worst, the server has to ask once more.
            let _ = self.write(json!({}), json!({"wantedScope": scope}));
        }
    }

    /// False if there was no sign-in.
    pub fn forget(&self) -> Result<bool> {
        let entry = self.read()?;
        if !entry.is_null() {
            update_json(&self.file, |all| _ = all.as_object_mut().map(|all| all.shift_remove(&self.key)))?;
        }
        Ok(entry["tokens"].is_object())
    }

    fn note_secrets(&self, tokens: &Value) {
        ["access_token", "refresh_token"]
            .iter()
            .filter_map(|name| tokens[name].as_str())
            .for_each(|token| self.core.secrets.add(token));
    }

    pub fn client_id(&self, entry: &Value) -> Option<String> {
        self.configured_client.clone().or_else(|| Some(entry["clientInformation"]["client_id"].as_str()?.into()))
    }
}

/// The scopes that an entry's tokens were given.
pub(super) fn granted_scopes(entry: &Value) -> Vec<String> {
    let noted = serde_json::from_value(entry["pihost"]["scopes"].clone()).unwrap_or_default();
    entry["tokens"]["scope"].as_str().map_or(noted, |scope| scope.split_whitespace().map(Into::into).collect())
}

fn store_error(error: anyhow::Error) -> AuthError {
    AuthError::CredentialStoreError(format!("{error:#}"))
}

#[async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let entry = self.read().map_err(store_error)?;
        let Ok(tokens) = serde_json::from_value(entry["tokens"].clone()) else { return Ok(None) };
        self.note_secrets(&entry["tokens"]);
        let lifetime = entry["tokensExpireAt"].as_f64().zip(entry["tokens"]["expires_in"].as_f64());
        let received = lifetime.map(|(expiry, seconds)| (expiry / 1000.0 - seconds) as u64);
        let issuer =
            entry["discovery"]["authorizationServerMetadata"]["issuer"].as_str().or(entry["pihost"]["issuer"].as_str());
        let client = self.client_id(&entry).unwrap_or_default();
        Ok(Some(
            StoredCredentials::new(client, tokens, granted_scopes(&entry), received)
                .with_issuer(issuer.map(Into::into)),
        ))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.keep(&credentials, None).map_err(store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.forget().map(drop).map_err(store_error)
    }

    /// A refresh token may be good only once, so two processes must not both use it. The lock has the name of Pi's.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let hash = pihost_workspace::hex(&Sha256::digest(&self.key)[..8]);
        let name = self.file.with_file_name(format!("mcp-auth-refresh-{hash}"));
        let taking =
            move || (1..LOCK_ATTEMPTS).fold(Lock::take(&name), |taken, _| taken.or_else(|_| Lock::take(&name)));
        let lock = tokio::task::spawn_blocking(taking).await.map_err(Into::into).flatten().map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(lock)))
    }
}
