//! What the two protocols have in common: a connection, the ways it fails, and its limits.

use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// A server may send this many messages at once, and then so many each second. A large one counts as several.
const BURST: f64 = 20_000.0;
const PER_SECOND: f64 = 1000.0;
const BYTES_PER_MESSAGE: usize = 16 << 10;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    /// The program is not installed, or the server lacks the method.
    #[error("{0}")]
    Missing(String),
    /// Holds the server's `WWW-Authenticate` header, which may be empty.
    #[error("it needs you to sign in")]
    SignIn(String),
    #[error("{0}")]
    Other(String),
}

impl Fault {
    pub(crate) fn answered(code: i64, message: &str) -> Self {
        let text = format!("it answered with error {code}: {message}");
        if code == METHOD_NOT_FOUND { Self::Missing(text) } else { Self::Other(text) }
    }

    pub(crate) fn silent_for(limit: Duration) -> Self {
        Self::Other(format!("it did not answer within {} s", limit.as_secs_f64()))
    }
}

pub(crate) type Progress<'a> = &'a (dyn Fn(Value) + Send + Sync);

/// One connection. An error is a [`Fault`] wherever its kind matters.
#[async_trait]
pub(crate) trait Link: Send + Sync {
    /// What the server said of itself.
    fn greeting(&self) -> Value;

    /// Dropping the future tells the server to give up.
    async fn request(&self, method: &str, params: Value, progress: Progress<'_>) -> Result<Value>;

    fn notify(&self, method: &str, params: Value) -> Result<()>;

    /// Tells the server of whatever has changed around it.
    async fn catch_up(&self) {}

    /// Waits until the connection is lost.
    async fn lost(&self) -> Fault;

    /// Ends it politely, and soon.
    async fn close(&self);
}

/// Tells a busy server from one that would keep pihost from everything else.
pub(crate) struct Meter {
    left: f64,
    since: Instant,
}

impl Default for Meter {
    fn default() -> Self {
        Self { left: BURST, since: Instant::now() }
    }
}

impl Meter {
    pub fn count(&mut self, bytes: usize) -> Result<(), Fault> {
        let refilled = (self.left + self.since.elapsed().as_secs_f64() * PER_SECOND).min(BURST);
        *self = Self { left: refilled - (1 + bytes / BYTES_PER_MESSAGE) as f64, since: Instant::now() };
        if self.left < 0.0 { Err(Fault::Other("it flooded pihost with messages".into())) } else { Ok(()) }
    }
}

/// The `timeout` of an entry, which is in seconds.
pub(crate) fn timeout_of(seconds: f64) -> Result<Duration> {
    anyhow::ensure!(seconds > 0.0, "`timeout` must be a positive number of seconds");
    // A year is as good as for ever, and a deadline that far off cannot overflow.
    Ok(Duration::from_secs_f64(seconds.min(365.0 * 86_400.0)))
}
