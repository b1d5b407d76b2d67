//! The `http` interface.

use std::time::Duration;

use bytes::Bytes;
use pihost_agent::Level;
use pihost_agent::screen::{Dialog, Form};
use pihost_model::http::causes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode, Url};

use super::{Result, State, failed, invalid, needs};
use crate::bindings::wit::http::{Head, Host, Part, Request};
use crate::plugin::{Handle, Outbox, Plugin, TaskKind};
use crate::plugins::Plugins;

const CHOICES: [&str; 3] = ["No", "This page", "This site, until pihost ends"];
const MAX_REDIRECTS: usize = 10;
const IDLE_LIMIT: Duration = Duration::from_secs(300);

struct Outgoing {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
}

fn is_origin_of(origin: &str, url: &Url) -> bool {
    Url::parse(origin).is_ok_and(|granted| granted.origin() == url.origin())
}

fn is_granted(plugin: &Plugin, url: &Url) -> bool {
    plugin.capabilities().http.iter().any(|granted| is_origin_of(granted, url))
}

/// The attempt and the remedy, if `url` is neither granted nor something that the user could be asked about.
fn refusal(plugin: &Plugin, url: &Url, method: &Method, body: &[u8]) -> Option<(String, String)> {
    let origin = url.origin().ascii_serialization();
    let is_fetch = plugin.capabilities().web
        && method == Method::GET
        && body.is_empty()
        && ["http", "https"].contains(&url.scheme());
    (!is_granted(plugin, url) && !is_fetch)
        .then(|| (format!("send a request to {origin}"), needs(&format!("http: [{origin:?}]"))))
}

/// The client for `url`, once the user has agreed to its site if the manifest does not name it.
async fn client_for(url: &Url, plugin: &Plugin, plugins: &Plugins) -> Result<reqwest::Client> {
    let (agent, http, origin) = (&plugin.agent, &plugins.options.http, url.origin().ascii_serialization());
    if is_granted(plugin, url) || agent.settings().pihost.sites.iter().any(|site| is_origin_of(site, url)) {
        return http.client(url).cloned().map_err(failed);
    }
    let deny = |why: &str| plugin.denial(&format!("fetch from {origin}"), why);
    // Looking a name up already tells its owner something, so only an address is judged before the user is asked.
    if url.domain().is_none_or(|name| name == "localhost") {
        http.public_client(url).await.map_err(|why| deny(&why))?;
    }
    let site = (origin.clone(), plugin.name().to_owned());
    let is_allowed = || plugins.sites.lock().contains(&site);
    // One question at a time, since its answer may settle the next.
    let turn = if is_allowed() { None } else { Some(plugins.site_question.lock().await) };
    if !is_allowed() {
        let children = Vec::from_iter(plugin.child_callers()).join(", ");
        let by = if children.is_empty() { children } else { format!("\nAgents waiting for it: {children}") };
        let question = format!("Let the plugin {} fetch from {origin}?\n{url}{by}", plugin.name());
        match agent
            .screen
            .ask(Dialog::new(None, &question, Form::Select(CHOICES.map(Into::into).into())))
            .await
            .as_deref()
        {
            None if !agent.screen.is_attended() => {
                return Err(deny("Nobody is there to ask. The user can list it in pihost.sites, in settings.json."));
            }
            Some(answer) if answer == CHOICES[1] => {}
            Some(answer) if answer == CHOICES[2] => plugins.sites.lock().push(site),
            _ => return Err(deny("The user refused.")),
        }
    }
    drop(turn);
    http.public_client(url).await.map_err(|why| deny(&why))
}

impl Host for State {
    fn send(&mut self, request: Request) -> Result<Handle> {
        let url = Url::parse(&request.url).map_err(|error| invalid(format!("that is not a URL: {error}")))?;
        let method: Method = request.method.to_uppercase().parse().map_err(invalid)?;
        if let Some((attempt, remedy)) = refusal(&self.plugin, &url, &method, &request.body) {
            return Err(self.deny(&attempt, &remedy));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in request.headers {
            let name = HeaderName::try_from(name).map_err(invalid)?;
            // With these a request could reach another site behind the same address, or smuggle a second one.
            if [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::UPGRADE].contains(&name) {
                return Err(invalid(format!("the {name} header is set by pihost")));
            }
            headers.try_append(name, HeaderValue::try_from(value).map_err(invalid)?).map_err(invalid)?;
        }
        if method == Method::CONNECT || method == Method::TRACE {
            return Err(invalid(format!("{method} is not allowed")));
        }
        self.spend("requests", request.body.len())?;
        let (outgoing, plugins) = (Outgoing { method, url, headers, body: request.body.into() }, self.plugins.clone());
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            outbox.finish(exchange(outgoing, &plugins, &outbox).await.map_or_else(Part::Failed, |()| Part::End));
        }))
    }

    fn take_part(&mut self, handle: Handle) -> Option<Part> {
        self.take(handle)
    }
}

async fn unless_idle<T>(step: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(IDLE_LIMIT, step)
        .await
        .map_err(|_| failed(format!("the server was silent for {IDLE_LIMIT:?}")))?;
    outcome.map_err(|error| failed(causes(&error.without_url())))
}

async fn exchange(mut request: Outgoing, plugins: &Plugins, outbox: &Outbox) -> Result<()> {
    let plugin = &outbox.plugin;
    for _ in 0..=MAX_REDIRECTS {
        let Outgoing { method, url, headers, body } = &request;
        // A query or a user name may be a secret.
        plugin.log.lock().add("http", &format!("{method} {}{}", url.origin().ascii_serialization(), url.path()));
        let sending =
            client_for(url, plugin, plugins).await?.request(method.clone(), url.clone()).headers(headers.clone());
        let mut response = unless_idle(sending.headers(secrets_for(plugin, url)?).body(body.clone()).send()).await?;
        let status = response.status();
        if let Some(location) = response.headers().get(header::LOCATION).filter(|_| status.is_redirection()) {
            request = redirected(request, status, location.to_str().map_err(failed)?, plugin)?;
            continue;
        }
        let headers = response
            .headers()
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        outbox
            .send(Part::Head(Head {
                url: response.url().to_string(),
                status: status.as_u16(),
                headers: headers.collect(),
            }))
            .await;
        while let Some(chunk) = unless_idle(response.chunk()).await? {
            outbox.send(Part::Body(chunk.into())).await;
        }
        return Ok(());
    }
    Err(failed(format!("more than {MAX_REDIRECTS} redirects")))
}

fn redirected(mut request: Outgoing, status: StatusCode, location: &str, plugin: &Plugin) -> Result<Outgoing> {
    let url = request.url.join(location).map_err(failed)?;
    if let Some((attempt, remedy)) = refusal(plugin, &url, &request.method, &request.body) {
        let denial = plugin.denial(&format!("follow a redirect and {attempt}"), &remedy);
        plugin.agent.notify(Level::Warning, &denial.message);
        return Err(denial);
    }
    if url.origin() != request.url.origin() {
        request.headers.remove(header::AUTHORIZATION);
        request.headers.remove(header::COOKIE);
    }
    let keeps_method = matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    if !keeps_method && request.method != Method::HEAD {
        (request.method, request.body) = (Method::GET, Bytes::new());
    }
    Ok(Outgoing { url, ..request })
}

/// Worked out afresh for each hop, so that a secret goes only to its own origin.
fn secrets_for(plugin: &Plugin, url: &Url) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for secret in plugin.capabilities().secrets.iter().filter(|secret| is_origin_of(&secret.origin, url)) {
        let (name, spawner) = (&secret.variable, &plugin.agent.workspace.spawner);
        if spawner.withholds(name) {
            return Err(plugin.denial(&format!("send {name}"), "No grant reaches a model key."));
        }
        let value = spawner
            .variable(name)
            .ok_or_else(|| failed(format!("the variable {name} is not set, and {} needs it", secret.origin)))?;
        let mut value = HeaderValue::try_from(format!("{}{}", secret.prefix, value.trim())).map_err(failed)?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(&secret.header).map_err(invalid)?, value);
    }
    Ok(headers)
}
