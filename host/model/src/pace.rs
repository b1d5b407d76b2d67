//! Reading a very fast reply in batches.
//!
//! Some servers send a thousand small events a second, and waking up for each costs far more than reading it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const BATCH_TIME: Duration = Duration::from_millis(5);
/// A reply is fast once it has had this many events, at more than one to each of these intervals.
const MIN_EVENTS: u32 = 100;
const FAST_INTERVAL: Duration = Duration::from_millis(3);

static IS_HURRIED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub(crate) struct Pace {
    first: Option<Instant>,
    events: u32,
}

impl Pace {
    pub fn count_event(&mut self) {
        self.events = self.events.saturating_add(1);
    }

    /// Call it before waiting for more.
    pub fn note_wait(&mut self) {
        let first = self.first.get_or_insert_with(Instant::now);
        IS_HURRIED.store(self.events >= MIN_EVENTS && first.elapsed() < FAST_INTERVAL * self.events, Ordering::Relaxed);
    }
}

impl Drop for Pace {
    fn drop(&mut self) {
        IS_HURRIED.store(false, Ordering::Relaxed);
    }
}

/// For a runtime's thread to call when it has nothing to do. During a fast reply, it lets a few events gather.
pub fn gather_events() {
    if IS_HURRIED.swap(false, Ordering::Relaxed) {
        std::thread::sleep(BATCH_TIME);
    }
}
