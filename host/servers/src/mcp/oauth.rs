//! Finding an MCP server's authorization server, and taking an earlier sign-in up again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use pihost_model::http::Http;
use pihost_model::resolve_secret;
use reqwest::Url;
use rmcp::transport::auth::{AuthorizationMetadata, OAuthClientConfig};
use rmcp::transport::{
    AuthError, AuthorizationManager, OAuthHttpClient, OAuthHttpClientError, OAuthHttpClientFuture,
    OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use serde_json::Value;

use super::config::{Remote, is_private_channel};
use super::tokens::Tokens;
use crate::server::Core;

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

pub(super) async fn manager(remote: &Remote, core: &Core) -> Result<AuthorizationManager> {
    let web = Arc::new(Web(core.site.http.clone()));
    let mut manager = AuthorizationManager::new_with_oauth_http_client(remote.url.clone(), web).await?;
    // Many services show their sign-in page on another host than their issuer's, and send no `iss`. A wrong one, or
    // none from a service that promised one, is still refused.
    manager.set_allow_missing_response_issuer(true);
    Ok(manager)
}

pub(super) async fn discover(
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
pub(super) async fn configured_client(remote: &Remote, redirect: &Url) -> Result<Option<OAuthClientConfig>> {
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
