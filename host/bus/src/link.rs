//! What a transport must do for a member.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use crate::desk::Sent;
use crate::message::{Answer, Inbound, Letter, Receipt};
use crate::peer::Card;

/// How long a call waits for a connection, ours or the other peer's, to come back.
pub(crate) const PATIENCE: Duration = Duration::from_secs(4);

/// One transport. An error from any of these is worth trying again, unless it is from `send`.
#[async_trait]
pub(crate) trait Link: Send + Sync {
    /// Joins, and passes what arrives to the desk until the connection is lost.
    async fn stay(&self) -> Result<Infallible>;
    async fn peers(&self, pool: &str) -> Result<Vec<Card>>;
    /// Gives the receipt, and its [`Sent::mark`].
    async fn send(&self, id: &str, target: &str, letter: &Letter) -> Result<(Receipt, u64), Unsent>;
    /// Whether the prompt is ours to run.
    async fn claim(&self, inbound: &Inbound) -> Result<bool>;
    async fn reply(&self, inbound: &Inbound, answer: &Answer) -> Result<()>;
    /// The prompt's outcome, if it has one that did not reach us, or will never have one.
    async fn check(&self, sent: &Sent) -> Result<Option<Answer>>;
    async fn leave(&self);

    /// Returns when the pool may have changed, for a transport that is not told.
    async fn pool_may_have_changed(&self) {
        std::future::pending().await
    }
}

pub(crate) enum Unsent {
    /// No such peer is there.
    Absent,
    /// The peer is not there, but may be reconnecting.
    Away,
    /// It has not gone, and could at another try.
    Interrupted(anyhow::Error),
    /// It may have gone. Sending again under the same id cannot make it run twice.
    Unconfirmed(anyhow::Error),
    Refused(anyhow::Error),
}
