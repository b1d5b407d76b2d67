//! What lies between rmcp and a server: our own pipe, and a filter that takes notifications in the order they come.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use crate::link::{Fault, Meter};
use crate::pipe::Pipe;
use crate::server::Core;

pub(super) struct Piped {
    pub pipe: Arc<Pipe>,
    pub messages: mpsc::Receiver<Value>,
}

impl Transport<RoleClient> for Piped {
    type Error = Fault;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Fault>> + Send + 'static {
        std::future::ready(self.pipe.send(&json!(message)))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Ok(message) = serde_json::from_value(self.messages.recv().await?) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}

/// What a connection shares with its filter.
#[derive(Default)]
pub(super) struct Signals {
    /// The latest progress of each open request, by its token as JSON.
    pub progress: Mutex<HashMap<String, watch::Sender<Value>>>,
    /// Why the connection is of no more use.
    pub loss: watch::Sender<Option<Fault>>,
}

impl Signals {
    /// The first reason counts.
    pub fn lose(&self, fault: Fault) {
        self.loss.send_modify(|loss| _ = loss.get_or_insert(fault));
    }
}

/// rmcp would handle each notification in a task of its own, after a result that came later.
pub(super) struct Filter<T> {
    pub inner: T,
    pub core: Arc<Core>,
    pub signals: Arc<Signals>,
    pub meter: Meter,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Filter<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let message = self.inner.receive().await?;
            if let Err(flood) = self.meter.count(0) {
                self.signals.lose(flood);
                return None;
            }
            let JsonRpcMessage::Notification(notification) = &message else { return Some(message) };
            let notification = json!(notification);
            let (method, params) = (notification["method"].as_str().unwrap_or_default(), &notification["params"]);
            match method {
                "notifications/cancelled" | "notifications/subscriptions/acknowledged" => return Some(message),
                "notifications/tools/list_changed" => self.core.next_epoch(),
                "notifications/progress" => {
                    if let Some(request) = self.signals.progress.lock().get(&params["progressToken"].to_string()) {
                        request.send_replace(params.clone());
                    }
                }
                _ => {}
            }
            self.core.pass_on(method, params);
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}

impl<T> Drop for Filter<T> {
    fn drop(&mut self) {
        self.signals.lose(Fault::Other("it closed the connection".into()));
    }
}
