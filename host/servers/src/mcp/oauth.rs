//! Signing in to an MCP server with OAuth, and taking an earlier sign-in up again.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexSet;
use pihost_model::http::Http;
use pihost_model::resolve_secret;
use reqwest::Url;
use rmcp::transport::auth::{AuthorizationCallback, AuthorizationMetadata, OAuthClientConfig};
use rmcp::transport::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthHttpClient, OAuthHttpClientError,
    OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use serde_json::{Value, json};

use super::callback::Callback;
use super::config::{Remote, Transport, is_private_channel};
use super::tokens::{Tokens, granted_scopes};
use crate::server::Core;
use crate::{Fault, Server};

const REQUEST_LIMIT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;

/// Has rmcp's requests use our proxies and certificates.
struct Web(Arc<Http>);

impl Web {
    async fn send(
        &self,
        mut request: reqwest::Request,
        redirects: OAuthHttpRedirectPolicy,
    ) -> Result<hyper::Response<Vec<u8>>, OAuthHttpClientError> {
        if !is_private_channel(request.url()) {
            return Err(format!("{} is not https", request.url().origin().ascii_serialization()).into());
        }
        let client = match redirects {
            OAuthHttpRedirectPolicy::Follow => self.0.client_within_origin(request.url())?,
            _ => self.0.client(request.url())?.clone(),
        };
        *request.timeout_mut() = Some(REQUEST_LIMIT);
        let (mut response, mut whole) = (client.execute(request).await?, hyper::Response::new(Vec::new()));
        (*whole.status_mut(), *whole.headers_mut()) = (response.status(), response.headers().clone());
        while let Some(chunk) = response.chunk().await? {
            whole.body_mut().extend(chunk);
            if whole.body().len() > MAX_BODY_BYTES {
                return Err("the answer is larger than 1 MiB".into());
            }
        }
        Ok(whole)
    }
}

impl OAuthHttpClient for Web {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move { self.send(request.request.try_into()?, request.redirect_policy).await })
    }
}

async fn manager(remote: &Remote, core: &Core) -> Result<AuthorizationManager> {
    let web = Arc::new(Web(core.site.http.clone()));
    let mut manager = AuthorizationManager::new_with_oauth_http_client(remote.url.clone(), web).await?;
    // Many services show their sign-in page on another host than their issuer's, and send no `iss`. A wrong one, or
    // none from a service that promised one, is still refused.
    manager.set_allow_missing_response_issuer(true);
    Ok(manager)
}

async fn discover(
    manager: &mut AuthorizationManager,
    remote: &Remote,
    core: &Core,
    challenge: Option<&str>,
) -> Result<()> {
    let is_its_own = |issuer: &str| Url::parse(issuer).is_ok_and(|issuer| issuer.origin() == remote.url.origin());
    let metadata = match &remote.oauth.metadata_url {
        Some(url) => fetch_metadata(url, core).await?,
        None => match manager.resolve_metadata_from_challenge(challenge).await {
            // Under revision 2025-03-26 a server keeps the metadata at its root, whatever its issuer's path.
            Err(AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer })
                if is_its_own(&expected_issuer) && is_its_own(&received_issuer) =>
            {
                fetch_metadata(&remote.url.join("/.well-known/oauth-authorization-server")?, core).await?
            }
            found => found?.metadata,
        },
    };
    manager.set_metadata(metadata);
    Ok(())
}

async fn fetch_metadata(url: &Url, core: &Core) -> Result<AuthorizationMetadata> {
    let (web, request) = (Web(core.site.http.clone()), reqwest::Request::new(reqwest::Method::GET, url.clone()));
    let answer = web.send(request, OAuthHttpRedirectPolicy::Follow).await.map_err(anyhow::Error::from_boxed)?;
    serde_json::from_slice(answer.body()).with_context(|| format!("{url} is not an authorization server's metadata"))
}

/// The client that mcp.json names, if it names one.
async fn configured_client(remote: &Remote, redirect: &Url) -> Result<Option<OAuthClientConfig>> {
    let Some(id) = &remote.oauth.client_id else { return Ok(None) };
    let mut client = OAuthClientConfig::new(id, redirect.as_str());
    if let Some(written) = &remote.oauth.client_secret {
        let secret =
            resolve_secret(written).await.map_err(|why| anyhow!("clientSecret has no value, because {why}"))?;
        client.client_secret = Some(secret);
    }
    Ok(Some(client))
}

/// What gives and refreshes the stored tokens. `None` if there are none.
pub(super) async fn resume(remote: &Remote, core: &Arc<Core>) -> Result<Option<AuthorizationManager>> {
    let tokens = Tokens::of(remote, core);
    let entry = if remote.uses_oauth() { tokens.read()? } else { Value::Null };
    if !entry["tokens"].is_object() {
        return Ok(None);
    }
    let mut manager = manager(remote, core).await?;
    // With the authorization server down, the token is still good for as long as it lasts.
    if let Some(id) = tokens.client_id(&entry).filter(|_| entry["tokens"]["refresh_token"].is_string())
        && discover(&mut manager, remote, core, entry["pihost"]["challenge"].as_str()).await.is_ok()
    {
        let mut registered = OAuthClientConfig::new(id, remote.oauth.callback.as_str());
        registered.client_secret = entry["clientInformation"]["client_secret"].as_str().map(Into::into);
        manager.configure_client(configured_client(remote, &remote.oauth.callback).await?.unwrap_or(registered))?;
    }
    manager.set_credential_store(tokens);
    Ok(Some(manager))
}

/// A sign-in that waits for the user.
pub struct SignIn {
    /// The page on which they agree.
    pub page: Url,
    manager: AuthorizationManager,
    received: InMemoryCredentialStore,
    callback: Callback,
    /// The client that was registered for it, or null, and the server's challenge.
    origin: (Value, Option<String>),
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
        Ok(SignIn { page, manager, received, callback, origin: (registered, challenge), tokens })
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
