//! Lets one review run at a time, since reviewers share a tool and a widget, and lets the user cancel it.

use std::future::poll_fn;
use std::task::{Poll, Waker};

use pihost_sdk::{Result, Shared, bail, task};

pub const CANCELLED: &str = "the review was cancelled";

#[derive(Default)]
struct Running {
    is_cancelled: bool,
    waker: Option<Waker>,
}

#[derive(Clone, Copy, Default)]
pub struct Desk(Shared<Option<Running>>);

/// Frees the desk however the review ends.
struct Seat(Desk);

impl Desk {
    pub async fn run<T>(self, review: impl Future<Output = Result<T>>) -> Result<T> {
        if self.0.with(Option::is_some) {
            bail!("another review is running. Wait for it, or stop it with /review-cancel");
        }
        self.0.set(Some(Running::default()));
        let _seat = Seat(self);
        let cancellation = poll_fn(|context| {
            self.0.update(|running| match running {
                Some(Running { is_cancelled: false, waker }) => {
                    *waker = Some(context.waker().clone());
                    Poll::Pending
                }
                _ => Poll::Ready(Err(CANCELLED.into())),
            })
        });
        task::race(cancellation, review).await
    }

    /// Whether there was a review to cancel.
    pub fn cancel(self) -> bool {
        let cancel = |running: &mut Running| {
            running.is_cancelled = true;
            running.waker.take().into_iter().for_each(Waker::wake);
        };
        self.0.update(|running| running.as_mut().map(cancel).is_some())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.0.set(None);
    }
}
