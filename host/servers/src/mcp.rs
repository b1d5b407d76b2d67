//! The Model Context Protocol, over standard input and output or streamable HTTP.

mod callback;
pub mod config;
mod connection;
mod oauth;
mod sign_in;
mod tokens;
mod transport;
mod trouble;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use config::{Entry, Program, Remote, Transport};
use connection::{Connection, Lifecycle};
use indexmap::IndexMap;
use pihost_model::resolve_secret;
use pihost_workspace::{Launch, Places};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport};
pub use sign_in::SignIn;
use trouble::Trouble;

use crate::Server;
use crate::framing::Framing;
use crate::link::{Fault, Link, MAX_MESSAGE_BYTES};
use crate::pipe::Pipe;
use crate::server::{Core, Recipe};

/// Before each new try at a server that could not be reached.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

impl Server {
    /// `None` for a language server.
    pub fn mcp_entry(&self) -> Option<&Entry> {
        if let Recipe::Mcp(entry) = &self.core.plan.recipe { Some(entry) } else { None }
    }
}

pub(crate) async fn open(entry: &Entry, core: &Arc<Core>) -> Result<Arc<dyn Link>> {
    let mut lifecycle = if entry.is_stateless { Lifecycle::Stateless } else { Lifecycle::Handshake };
    let (mut pauses, mut refusal) = (PAUSES.into_iter(), None);
    loop {
        let outcome = match &entry.transport {
            Transport::Stdio(program) => start(program, entry, core, lifecycle).await?,
            Transport::Http(remote) => reach(remote, entry, core, lifecycle).await?,
        };
        match outcome {
            Ok(connection) => return Ok(Arc::new(connection)),
            // Older servers break on a request that they do not know, so the newer greeting comes only second.
            Err(Trouble::Refused(fault)) if lifecycle == Lifecycle::Handshake => {
                (lifecycle, refusal) = (Lifecycle::Stateless, Some(fault));
            }
            Err(Trouble::Passing(fault)) => tokio::time::sleep(pauses.next().ok_or(fault)?).await,
            Err(Trouble::Refused(fault) | Trouble::Lasting(fault)) => return Err(refusal.unwrap_or(fault).into()),
        }
    }
}

/// Fills in variables and runs `!command`s.
async fn resolved(values: &IndexMap<String, String>, core: &Core) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    for (name, written) in values {
        let value = resolve_secret(written).await.map_err(|why| anyhow!("{name} has no value, because {why}"))?;
        core.secrets.consider(name, &value);
        pairs.push((name.clone(), value));
    }
    Ok(pairs)
}

async fn start(
    program: &Program,
    entry: &Entry,
    core: &Arc<Core>,
    lifecycle: Lifecycle,
) -> Result<Result<Connection, Trouble>> {
    let places @ Places { cwd, home } = &core.site.dirs.places;
    let expand =
        |word: &String| word.strip_prefix("~/").map_or(word.clone(), |rest| format!("{}/{rest}", home.display()));
    let cwd = program.cwd.as_ref().map_or(cwd.clone(), |folder| places.absolute(folder));
    ensure!(cwd.is_dir(), "its `cwd`, {}, is not a folder", cwd.display());
    let launch = Launch {
        program: expand(&program.command),
        arguments: program.args.iter().map(expand).collect(),
        env: resolved(&program.env, core).await?,
        cwd,
        ..Launch::default()
    };
    let (pipe, messages) = Pipe::start(&core.site, launch, Framing::Lines).await?;
    let pipe = Arc::new(pipe);
    let transport = transport::Piped { pipe: pipe.clone(), messages };
    Ok(Connection::open(transport, Some(pipe), entry, core, lifecycle).await)
}

async fn reach(
    remote: &Remote,
    entry: &Entry,
    core: &Arc<Core>,
    lifecycle: Lifecycle,
) -> Result<Result<Connection, Trouble>> {
    let mut given = resolved(&remote.headers, core).await?;
    if let Some(provider) = &remote.provider {
        let (key, _) = core.site.registry.key(provider).await?.with_context(|| format!("{provider} has no key"))?;
        core.secrets.add(&key);
        given.push((AUTHORIZATION.to_string(), format!("Bearer {key}")));
    }
    let mut headers = HashMap::new();
    for (name, value) in given {
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) =
            header.with_context(|| format!("the header {name:?} holds a character that HTTP forbids"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    let config = StreamableHttpClientTransportConfig::with_uri(remote.url.as_str())
        .custom_headers(headers)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    let client = core.site.http.client_within_origin(&remote.url).map_err(Fault::Other)?;
    Ok(match oauth::resume(remote, core).await? {
        Some(manager) => {
            let transport = StreamableHttpClientTransport::with_client(AuthClient::new(client, manager), config);
            Connection::open(transport, None, entry, core, lifecycle).await
        }
        None => {
            let transport = StreamableHttpClientTransport::with_client(client, config);
            Connection::open(transport, None, entry, core, lifecycle).await
        }
    })
}
