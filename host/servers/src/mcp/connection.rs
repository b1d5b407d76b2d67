//! One connection to an MCP server: the greeting, and requests.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::Url;
use rmcp::model::{ClientConfig, ClientResult, ErrorCode, ProtocolVersion, ServerNotification, ServerRequest};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, PeerRequestOptions, RequestContext, RequestHandle,
    RoleClient, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, Peer, Service, ServiceError};
use serde_json::{Value, from_value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::config::{self, Entry};
use super::tokens::Tokens;
use super::transport::{Filter, Signals};
use super::trouble::{Trouble, answered, diagnose};
use crate::link::{Fault, Link, Meter, Progress};
use crate::pipe::Pipe;
use crate::server::Core;

const FAREWELL_LIMIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lifecycle {
    Handshake,
    Stateless,
}

pub(super) struct Connection {
    peer: Peer<RoleClient>,
    service: Mutex<Option<RunningService<RoleClient, Client>>>,
    pipe: Option<Arc<Pipe>>,
    signals: Arc<Signals>,
    entry: Entry,
    core: Arc<Core>,
    _listening: Option<AbortOnDropHandle<()>>,
}

/// Answers what a server may ask of us: a ping, and the project's folder.
struct Client {
    introduction: ClientConfig,
    root: Option<Url>,
}

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let unknown = || ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "pihost does not do that", None);
        match json!(request)["method"].as_str() {
            Some("ping") => Ok(ClientResult::empty(())),
            Some("roots/list") => {
                let roots: Vec<_> = self.root.iter().map(|root| json!({"uri": root.as_str()})).collect();
                from_value(json!({"roots": roots})).map(ClientResult::ListRootsResult).map_err(|_| unknown())
            }
            _ => Err(unknown()),
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        self.introduction.clone()
    }
}

impl Connection {
    pub async fn open(
        inner: impl Transport<RoleClient> + 'static,
        pipe: Option<Arc<Pipe>>,
        entry: &Entry,
        core: &Arc<Core>,
        lifecycle: Lifecycle,
    ) -> Result<Self, Trouble> {
        let (version, capabilities, mode) = match lifecycle {
            Lifecycle::Handshake => {
                (ProtocolVersion::LATEST_WITH_INITIALIZE, json!({"roots": {}}), ClientLifecycleMode::Initialize)
            }
            Lifecycle::Stateless => {
                let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
                (ProtocolVersion::V_2026_07_28, json!({}), ClientLifecycleMode::Discover { preferred_versions })
            }
        };
        let name = json!({"name": "pihost", "version": env!("CARGO_PKG_VERSION")});
        let introduction =
            from_value(json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": name}))
                .map_err(|error| Trouble::Lasting(Fault::Other(error.to_string())))?;
        let client = Client { introduction, root: Url::from_file_path(&core.site.dirs.places.cwd).ok() };
        let signals = Arc::<Signals>::default();
        let filter = Filter { inner, core: core.clone(), signals: signals.clone(), meter: Meter::default() };

        let service = match timeout(entry.timeout, serve_client_with_lifecycle(client, filter, mode)).await {
            Ok(Ok(service)) => service,
            Ok(Err(ClientInitializeError::JsonRpcError(error))) => return Err(Trouble::Refused(answered(&error))),
            Ok(Err(ClientInitializeError::TransportError { error, .. })) => return Err(diagnose(&*error.error, entry)),
            Ok(Err(ClientInitializeError::ConnectionClosed(_))) => {
                return Err(Trouble::Lasting(cause_of_loss(&signals, pipe.as_deref()).await));
            }
            Ok(Err(error)) => return Err(Trouble::Lasting(Fault::Other(error.to_string()))),
            Err(_) => {
                let silence = Fault::silent_for(entry.timeout);
                return Err(Trouble::Lasting(pipe.map_or(silence.clone(), |pipe| pipe.with_last_words(silence))));
            }
        };
        let peer = service.peer().clone();
        let tools_change =
            peer.peer_info().is_some_and(|info| json!(info.capabilities)["tools"]["listChanged"] == true);
        let listening = (lifecycle == Lifecycle::Stateless && tools_change)
            .then(|| AbortOnDropHandle::new(tokio::spawn(listen(peer.clone(), core.clone()))));
        let (service, entry, core) = (Mutex::new(Some(service)), entry.clone(), core.clone());
        Ok(Self { peer, service, pipe, signals, entry, core, _listening: listening })
    }

    async fn explain(&self, error: ServiceError) -> Fault {
        match error {
            ServiceError::McpError(error) => answered(&error),
            ServiceError::TransportClosed if self.pipe.is_some() || self.signals.loss.borrow().is_some() => {
                self.lost().await
            }
            ServiceError::TransportClosed => Fault::Other("it closed the connection before it answered".into()),
            ServiceError::TransportSend(error) => {
                let (Trouble::Refused(fault) | Trouble::Passing(fault) | Trouble::Lasting(fault)) =
                    diagnose(&*error.error, &self.entry);
                if let (Fault::SignIn(challenge), config::Transport::Http(remote)) = (&fault, &self.entry.transport) {
                    Tokens::of(remote, &self.core).note_wanted_scope(challenge);
                }
                // The next call then starts afresh, which a server that has been restarted insists on.
                self.signals.lose(fault.clone());
                fault
            }
            other => Fault::Other(other.to_string()),
        }
    }
}

/// A stateless server tells of new tools only on a stream that we hold open.
async fn listen(peer: Peer<RoleClient>, core: Arc<Core>) {
    let Ok(filter) = from_value::<rmcp::model::SubscriptionFilter>(json!({"toolsListChanged": true})) else { return };
    while let Ok(mut stream) = peer.listen(filter.clone()).await {
        // They may have changed while nobody was listening.
        core.next_epoch();
        while let Ok(Some(_)) = stream.next().await {}
        sleep(Duration::from_secs(5)).await;
    }
}

async fn cause_of_loss(signals: &Signals, pipe: Option<&Pipe>) -> Fault {
    let noted = async {
        let noted = signals.loss.subscribe().wait_for(Option::is_some).await.ok().and_then(|fault| fault.clone());
        noted.unwrap_or_else(|| Fault::Other("it has gone".into()))
    };
    let Some(pipe) = pipe else { return noted.await };
    // A program's own ending says more.
    tokio::select! {
        biased;
        fault = pipe.lost() => fault,
        fault = noted => fault,
    }
}

/// A request that the server is told to give up if this is dropped first.
struct Open<'a> {
    handle: Option<RequestHandle<RoleClient>>,
    token: String,
    signals: &'a Signals,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.signals.progress.lock().remove(&self.token);
        if let Some(handle) = self.handle.take() {
            tokio::spawn(handle.cancel(Some("pihost no longer waits for it".into())));
        }
    }
}

#[async_trait]
impl Link for Connection {
    fn greeting(&self) -> Value {
        let info = self.peer.peer_info();
        json!(info.map(|info| json!({"capabilities": info.capabilities, "instructions": info.instructions})))
    }

    async fn request(&self, method: &str, params: Value, progress: Progress<'_>) -> Result<Value> {
        let request = from_value(json!({"method": method, "params": params})).context("that is not an MCP request")?;
        let handle = match self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await {
            Ok(handle) => handle,
            Err(error) => return Err(self.explain(error).await.into()),
        };
        let (token, (latest, mut updates)) = (json!(handle.progress_token).to_string(), watch::channel(Value::Null));
        self.signals.progress.lock().insert(token.clone(), latest);
        let mut open = Open { handle: None, token, signals: &self.signals };
        let answer = &mut open.handle.insert(handle).rx;
        let outcome = loop {
            tokio::select! {
                biased;
                outcome = &mut *answer => break outcome.unwrap_or(Err(ServiceError::TransportClosed)),
                Ok(()) = updates.changed() => progress(updates.borrow_and_update().clone()),
                () = sleep(self.entry.timeout) => return Err(Fault::silent_for(self.entry.timeout).into()),
            }
        };
        open.handle = None;
        match outcome {
            Ok(result) => Ok(json!(result)),
            Err(error) => Err(self.explain(error).await.into()),
        }
    }

    fn notify(&self, method: &str, params: Value) -> Result<()> {
        let notification =
            from_value(json!({"method": method, "params": params})).context("that is not an MCP notification")?;
        let peer = self.peer.clone();
        tokio::spawn(async move { peer.send_notification(notification).await });
        Ok(())
    }

    async fn lost(&self) -> Fault {
        cause_of_loss(&self.signals, self.pipe.as_deref()).await
    }

    async fn close(&self) {
        let service = self.service.lock().take();
        if let Some(mut service) = service {
            let _ = service.close_with_timeout(FAREWELL_LIMIT).await;
        }
        if let Some(pipe) = &self.pipe {
            pipe.close().await;
        }
    }
}
