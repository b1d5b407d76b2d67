//! Signing in to an MCP server with OAuth, in the browser.

use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use reqwest::Url;
use rmcp::transport::auth::AuthorizationCallback;
use rmcp::transport::{AuthorizationManager, CredentialStore, InMemoryCredentialStore};
use serde_json::{Value, json};

use super::callback::Callback;
use super::config::{Remote, Transport, is_private_channel};
use super::oauth::{configured_client, discover, manager};
use super::tokens::{Origin, Tokens, granted_scopes};
use crate::{Fault, Server};

/// A sign-in that waits for the user.
pub struct SignIn {
    /// The page on which they agree.
    pub page: Url,
    manager: AuthorizationManager,
    received: InMemoryCredentialStore,
    callback: Callback,
    origin: Origin,
    tokens: Tokens,
}

impl Server {
    fn remote(&self) -> Result<&Remote> {
        match self.mcp_entry().map(|entry| &entry.transport) {
            Some(Transport::Http(remote)) => Ok(remote),
            _ => bail!("{} is a program on this machine, and has no sign-in", self.name()),
        }
    }

    /// False if there was no sign-in.
    pub fn sign_out(&self) -> Result<bool> {
        Tokens::of(self.remote()?, &self.core).forget()
    }

    /// What the server says to a visitor that it will not serve.
    async fn challenge(&self) -> Result<Option<String>, Fault> {
        self.start();
        let probe = async {
            self.connected().await?;
            self.request("tools/list", json!({}), &drop).await
        };
        match probe.await {
            Err(Fault::SignIn(challenge)) => Ok(Some(challenge).filter(|challenge| !challenge.is_empty())),
            // Tokens that can no longer be refreshed must not stand in the way of new ones.
            Err(Fault::Other(why)) if !why.starts_with("OAuth") => Err(Fault::Other(why)),
            _ => Ok(None),
        }
    }

    pub async fn begin_sign_in(&self) -> Result<SignIn> {
        let (remote, core) = (self.remote()?, &self.core);
        ensure!(remote.uses_oauth(), "{} has an Authorization header or `auth`, so it does not use OAuth", self.name());
        ensure!(is_private_channel(&remote.url), "its `url` must be https, or a token would travel in the clear");
        ensure!(
            !remote.oauth.needs_client_document || remote.oauth.client_id.is_some(),
            "pihost publishes no client metadata document. Give the URL of one as `oauth.clientId`"
        );
        let (challenge, tokens) = (self.challenge().await?, Tokens::of(remote, core));
        let (mut manager, received) = (manager(remote, core).await?, InMemoryCredentialStore::new());
        // An earlier sign-in stays until this one has succeeded.
        manager.set_credential_store(received.clone());
        discover(&mut manager, remote, core, challenge.as_deref()).await?;

        let (entry, offered) = (tokens.read()?, manager.select_initial_scopes(&[]).await);
        let wanted = entry["pihost"]["wantedScope"].as_str().unwrap_or_default();
        let (granted, offered) = (granted_scopes(&entry).join(" "), offered.join(" "));
        let scopes = [remote.oauth.scope.as_ref().unwrap_or(&offered), &granted, wanted];
        let scopes = Vec::from_iter(scopes.iter().flat_map(|list| list.split_whitespace()).collect::<IndexSet<_>>());

        let callback = Callback::listen(remote.oauth.callback.clone()).await?;
        let registered = match configured_client(remote, &callback.url).await? {
            Some(client) => manager.configure_client(client).map(|()| Value::Null)?,
            None => {
                let name = remote.oauth.client_name.as_deref().unwrap_or("pihost");
                let client = (manager.register_client(name, callback.url.as_str(), &scopes).await).context(
                    "pihost could not register itself. If you have a client for this server, set `oauth.clientId`",
                )?;
                let mut information = json!({"client_id": client.client_id, "redirect_uris": [client.redirect_uri]});
                client.client_secret.into_iter().for_each(|secret| information["client_secret"] = secret.into());
                information
            }
        };
        let page = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
        ensure!(is_private_channel(&page), "its sign-in page is not an https address");
        Ok(SignIn { page, manager, received, callback, origin: Origin { registered, challenge }, tokens })
    }
}

impl SignIn {
    /// Tries `BROWSER`, or else the system's own. The browser may outlive pihost.
    pub fn open_browser(&self, withheld: impl Fn(&str) -> bool) {
        let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let named = std::env::var("BROWSER").ok().filter(|browser| !browser.is_empty());
        let mut browser = tokio::process::Command::new(named.as_deref().unwrap_or(usual));
        browser.env_clear().envs(std::env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(&withheld)));
        browser
            .arg(self.page.as_str())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        // The user is shown the address anyway.
        let _ = browser.spawn();
    }

    /// Waits for the browser to come back, or for the user to paste the address that it was sent to.
    pub async fn finish(self, pasted: impl Future<Output = Result<String>>) -> Result<()> {
        let field =
            |url: &Url, name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        let state = field(&self.page, "state").unwrap_or_default();
        let arrived = tokio::select! {
            arrived = self.callback.arrival(&state) => arrived?,
            pasted = pasted => Url::parse(pasted?.trim()).context("that is not the address that the browser was sent to")?,
        };
        if let Some(error) = field(&arrived, "error") {
            bail!("the sign-in was refused: {}", field(&arrived, "error_description").unwrap_or(error));
        }
        let AuthorizationCallback { code, csrf_token, issuer, .. } =
            AuthorizationCallback::from_redirect_url(arrived.as_str())?;
        self.manager.exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref()).await?;
        self.tokens.keep(&self.received.load().await?.context("no token came back")?, Some(self.origin))
    }
}
