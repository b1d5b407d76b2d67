//! The clock and timers. `std::time::Instant` and `SystemTime` panic in a plugin.

pub use std::time::Duration;

use crate::events::{self, Subscription, no_payload};
use crate::raw::runtime;
use crate::{Result, task};

/// Milliseconds since 1970.
pub fn now() -> u64 {
    runtime::now()
}

/// Seconds to add to UTC to get the user's local time at the moment `at`, in milliseconds since 1970.
pub fn utc_offset(at: u64) -> i32 {
    runtime::utc_offset(at)
}

/// Waits, for 49 days at most.
pub async fn sleep(duration: Duration) {
    events::once(runtime::after(milliseconds(duration)), no_payload).await;
}

/// Gives `None`, and drops `work`, if it takes longer than `limit`.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let expiry = async {
        sleep(limit).await;
        None
    };
    task::race(async { Some(work.await) }, expiry).await
}

/// Calls `handler` repeatedly, at most every 10 ms, whether or not its last call has finished.
pub fn every(period: Duration, handler: impl AsyncFn() -> Result + 'static) -> Subscription {
    events::on_event(runtime::every(milliseconds(period)), no_payload, async move |()| handler().await)
}

pub(crate) fn milliseconds(duration: Duration) -> u32 {
    duration.as_millis().try_into().unwrap_or(u32::MAX)
}
