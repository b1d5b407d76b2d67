//! The `PI_COMS_*` variables.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

pub(crate) const TOKEN_VARIABLE: &str = "PI_COMS_NET_AUTH_TOKEN";
pub(crate) const SERVER_VARIABLE: &str = "PI_COMS_NET_SERVER_URL";
pub(crate) const USUAL_POOL: &str = "default";
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// Those that hold a token or a password.
pub fn secret_variables() -> impl Iterator<Item = String> {
    let has_password = variable(SERVER_VARIABLE).is_some_and(|url| url.contains('@'));
    [TOKEN_VARIABLE].into_iter().chain(has_password.then_some(SERVER_VARIABLE)).map(Into::into)
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) fn number<T: FromStr>(name: &str, usual: T) -> Result<T> {
    let parse = |value: String| value.parse().map_err(|_| anyhow!("{name} is {value:?}, but must be a whole number"));
    variable(name).map_or(Ok(usual), parse)
}

pub(crate) fn period(name: &str, usual_ms: u64) -> Result<Duration> {
    let period = Duration::from_millis(number(name, usual_ms)?);
    ensure!(!period.is_zero() && period <= LONGEST, "{name} must be from 1 millisecond to a year");
    Ok(period)
}

/// The pool on a hub or NATS: the chosen one, or else that of the variable.
pub(crate) fn network_pool(chosen: Option<String>) -> String {
    chosen.or_else(|| variable("PI_COMS_NET_PROJECT")).unwrap_or(USUAL_POOL.into())
}

/// The folder of the sockets and their registry.
pub(crate) fn socket_root(home: &Path) -> PathBuf {
    let chosen = variable("PI_COMS_DIR").and_then(|folder| std::path::absolute(folder).ok());
    chosen.unwrap_or_else(|| home.join(".pi/coms"))
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub max_hops: u32,
    /// How long a prompt may go unanswered.
    pub lifetime: Duration,
    pub max_inbox: usize,
    pub heartbeat: Duration,
    pub offline_after: Duration,
}

impl Limits {
    pub fn of_sockets() -> Result<Self> {
        Ok(Self {
            max_hops: number("PI_COMS_MAX_HOPS", 5)?,
            lifetime: period("PI_COMS_TIMEOUT_MS", 1_800_000)?,
            max_inbox: number("PI_COMS_MAX_INBOX", 100)?,
            heartbeat: period("PI_COMS_PING_INTERVAL_MS", 10_000)?,
            // Three of the rewrites that a live peer makes.
            offline_after: Duration::from_secs(90),
        })
    }

    pub fn of_network() -> Result<Self> {
        Ok(Self {
            max_hops: number("PI_COMS_NET_MAX_HOPS", 5)?,
            lifetime: period("PI_COMS_NET_MESSAGE_TTL_MS", 1_800_000)?,
            max_inbox: number("PI_COMS_NET_MAX_INBOX", 100)?,
            heartbeat: period("PI_COMS_NET_HEARTBEAT_MS", 10_000)?,
            offline_after: period("PI_COMS_NET_OFFLINE_AFTER_MS", 60_000)?,
        })
    }
}
