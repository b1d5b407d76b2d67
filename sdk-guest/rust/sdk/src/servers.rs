//! The MCP and language servers that the user has configured. Needs `servers` with the protocol's name.

use serde::Serialize;

use crate::events::{self, Handle, Operation, Subscription, no_payload};
use crate::raw::servers::{self as host, Reply};
pub use crate::raw::servers::{ServerProtocol as Protocol, Standing};
use crate::{Context, Json, Result};

/// A server, as it stood when it was listed.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    /// What it speaks.
    pub protocol: Protocol,
    /// Its name in the configuration.
    pub name: String,
    /// The file that defines it, or "built in".
    pub source: String,
    /// Whether it is connected.
    pub standing: Standing,
    /// Why it failed.
    pub problem: Option<String>,
    /// The part of its entry that is for the plugin.
    pub settings: Json,
    /// Grows with each new connection, and whenever an MCP server says that its tools have changed.
    pub epoch: u32,
}

/// Something that a server says unasked.
#[derive(Clone, Debug, PartialEq)]
pub struct Notification {
    /// The server's name.
    pub server: String,
    /// One of the methods that were subscribed to.
    pub method: String,
    /// As the server sent them.
    pub params: Json,
}

/// Every server for that protocol. Listing them starts none.
pub fn configured(protocol: Protocol) -> Result<Vec<Server>> {
    let server = |host::Server { name, source, standing, problem, settings, epoch }| Server {
        protocol,
        name,
        source,
        standing,
        problem,
        settings: Json(settings),
        epoch,
    };
    Ok(host::configured(protocol)?.into_iter().map(server).collect())
}

/// What is wrong with the files, and the entries that were left out.
pub fn problems(protocol: Protocol) -> Result<Vec<String>> {
    Ok(host::problems(protocol)?)
}

/// Calls `handler` when a server's standing or epoch changes.
pub fn watch(protocol: Protocol, handler: impl AsyncFn() -> Result + 'static) -> Result<Subscription> {
    Ok(events::on_event(host::watch(protocol)?, no_payload, async move |()| handler().await))
}

/// Calls `handler` with each notification that has one of these methods.
pub fn on_notification(
    protocol: Protocol,
    methods: &[&str],
    handler: impl AsyncFn(Notification) -> Result + 'static,
) -> Result<Subscription> {
    let handle = host::on_notification(protocol, &crate::strings(methods.iter().copied()))?;
    Ok(events::on_event(handle, host::take_notification, async move |host::Notification { server, method, params }| {
        handler(Notification { server, method, params: Json(params) }).await
    }))
}

impl Server {
    /// The same server, as it stands now.
    pub fn now(&self) -> Result<Self> {
        configured(self.protocol)?.into_iter().find(|server| server.name == self.name).context("the server has gone")
    }

    /// Connects, unless that has been done, and gives the server's `capabilities` and `instructions`.
    pub async fn connect(&self) -> Result<Json> {
        answer(host::connect(self.protocol, &self.name)?, drop).await
    }

    /// Asks a connected server. Dropping the future tells it to give up.
    pub async fn request(&self, method: &str, params: &impl Serialize) -> Result<Json> {
        self.request_with_progress(method, params, drop).await
    }

    /// As [`Self::request`]. `progress` gets the parameters of each MCP progress notification.
    pub async fn request_with_progress(
        &self,
        method: &str,
        params: &impl Serialize,
        progress: impl Fn(Json),
    ) -> Result<Json> {
        answer(host::request(self.protocol, &self.name, method, Json::new(params)?.as_str())?, progress).await
    }

    /// Tells a connected server something.
    pub fn notify(&self, method: &str, params: &impl Serialize) -> Result {
        Ok(host::notify(self.protocol, &self.name, method, Json::new(params)?.as_str())?)
    }

    /// Returns once the server has gone.
    pub async fn stop(&self) -> Result {
        answer(host::stop(self.protocol, &self.name)?, drop).await.map(drop)
    }

    /// Has the host sign the user in to an MCP server. It counts from the next connection.
    pub async fn sign_in(&self) -> Result {
        answer(host::sign_in(&self.name)?, drop).await.map(drop)
    }

    /// Forgets an MCP server's sign-in. False if there was none.
    pub fn sign_out(&self) -> Result<bool> {
        Ok(host::sign_out(&self.name)?)
    }
}

async fn answer(handle: Handle, progress: impl Fn(Json)) -> Result<Json> {
    let replies = Operation::new(handle, host::take_reply, |reply| !matches!(reply, Reply::Progress(_)));
    loop {
        match replies.next().await.context("the server gave no answer")? {
            Reply::Progress(update) => progress(Json(update)),
            Reply::Answer(answer) => return Ok(Json(answer)),
            Reply::Failed(error) => return Err(error.into()),
        }
    }
}
