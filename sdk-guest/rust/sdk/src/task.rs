//! Tasks, and the single-threaded executor that runs them during each call from the host.
//!
//! Wakers are the standard ones, so combinators and channels from crates such as `futures` work too.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use crate::{Result, Shared, ui};

pub(crate) type Work = Pin<Box<dyn Future<Output = ()>>>;

#[derive(Default)]
struct Executor {
    last_id: u64,
    /// A task's slot is empty while it is being polled.
    tasks: BTreeMap<u64, Option<(Work, Waker)>>,
    ready: VecDeque<u64>,
}

thread_local! {
    // Never borrowed while a future is polled or dropped: either may start, wake or abort a task.
    static EXECUTOR: RefCell<Executor> = RefCell::default();
}

/// Work in the background. It carries on when this is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task(u64);

impl Task {
    /// Drops the task's future, and so stops whatever it waits for.
    pub fn abort(self) {
        drop(EXECUTOR.with_borrow_mut(|executor| executor.tasks.remove(&self.0)));
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        EXECUTOR.with_borrow_mut(|executor| executor.ready.push_back(self.0));
    }
}

/// Runs `work` in the background, beyond the end of the handler that starts it. The user is shown its error.
pub fn spawn(work: impl Future<Output = Result> + 'static) -> Task {
    start(Box::pin(async { work.await.unwrap_or_else(|error| ui::error(error.message)) }))
}

/// Waits for whichever finishes first, and drops the other.
pub async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    let (mut first, mut second) = (pin!(first), pin!(second));
    poll_fn(|context| match first.as_mut().poll(context) {
        Poll::Pending => second.as_mut().poll(context),
        ready => ready,
    })
    .await
}

/// Runs futures side by side, and gives their results in the same order.
pub async fn join_all<F: Future>(futures: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let mut running: Vec<_> = futures.into_iter().map(|future| (Box::pin(future), None)).collect();
    poll_fn(|context| {
        for (future, result) in running.iter_mut().filter(|(_, result)| result.is_none()) {
            if let Poll::Ready(output) = future.as_mut().poll(context) {
                *result = Some(output);
            }
        }
        if running.iter().any(|(_, result)| result.is_none()) {
            return Poll::Pending;
        }
        Poll::Ready(running.drain(..).filter_map(|(_, result)| result).collect())
    })
    .await
}

/// Has tasks take turns at something that only one can use, such as a form, when several agents call at once.
#[derive(Clone, Copy, Default)]
pub struct Turns(Shared<VecDeque<Rc<Cell<Option<Waker>>>>>);

/// A place in the queue. Dropping it lets the next task go.
#[must_use = "the turn ends when this is dropped"]
pub struct Turn(Turns, Rc<Cell<Option<Waker>>>);

impl Turns {
    /// Waits until every task that asked earlier has dropped its turn.
    pub async fn wait(self) -> Turn {
        let turn = Turn(self, Rc::default());
        self.0.update(|queue| queue.push_back(turn.1.clone()));
        poll_fn(|context| {
            turn.1.set(Some(context.waker().clone()));
            if self.0.with(|queue| Rc::ptr_eq(&queue[0], &turn.1)) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        turn
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let next = self.0.0.update(|queue| {
            queue.retain(|place| !Rc::ptr_eq(place, &self.1));
            queue.front()?.take()
        });
        next.into_iter().for_each(Waker::wake);
    }
}

pub(crate) fn start(work: Work) -> Task {
    EXECUTOR.with_borrow_mut(|executor| {
        executor.last_id += 1;
        let task = Task(executor.last_id);
        executor.tasks.insert(task.0, Some((work, Arc::new(task).into())));
        executor.ready.push_back(task.0);
        task
    })
}

/// Polls tasks until every one has finished or is waiting.
pub(crate) fn run_ready() {
    while let Some(id) = EXECUTOR.with_borrow_mut(|executor| executor.ready.pop_front()) {
        let Some((mut work, waker)) = EXECUTOR.with_borrow_mut(|executor| executor.tasks.get_mut(&id)?.take()) else {
            continue;
        };
        if work.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
            Task(id).abort();
            continue;
        }
        let mut waiting = Some((work, waker));
        // The slot is gone if the task aborted itself.
        EXECUTOR.with_borrow_mut(|executor| executor.tasks.get_mut(&id).map(|slot| *slot = waiting.take()));
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    async fn take_turns(turns: u32) -> u32 {
        let mut left = turns;
        poll_fn(|context| {
            if left == 0 {
                return Poll::Ready(turns);
            }
            left -= 1;
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }

    #[test]
    fn a_waiting_task_holds_up_no_other() {
        let finished = Shared::new(Vec::new());
        for turns in [3, 0, 1] {
            start(Box::pin(async move {
                take_turns(turns).await;
                finished.update(|finished| finished.push(turns));
            }));
        }
        run_ready();
        assert_eq!(finished.get(), [0, 1, 3]);
    }

    #[test]
    fn aborting_drops_the_future_even_from_inside_it() {
        for from_inside in [false, true] {
            let (alive, own) = (Rc::new(()), Shared::new(None::<Task>));
            let held = alive.clone();
            let task = start(Box::pin(async move {
                let _held = held;
                own.get().into_iter().for_each(Task::abort);
                pending::<()>().await;
            }));
            own.set(from_inside.then_some(task));
            run_ready();
            assert_eq!(Rc::strong_count(&alive), if from_inside { 1 } else { 2 });
            task.abort();
            assert_eq!(Rc::strong_count(&alive), 1);
        }
    }

    #[test]
    fn turns_go_in_order_and_pass_over_a_task_that_gave_up() {
        let (turns, served) = (Turns::default(), Shared::new(Vec::new()));
        let tasks = [0, 1, 2].map(|number| {
            start(Box::pin(async move {
                let _turn = turns.wait().await;
                served.update(|served| served.push(number));
                pending::<()>().await;
            }))
        });
        for (aborted, expected) in [(1, vec![0]), (0, vec![0, 2])] {
            run_ready();
            tasks[aborted].abort();
            run_ready();
            assert_eq!(served.get(), expected);
        }
    }

    #[test]
    fn race_gives_the_quickest_and_join_all_keeps_the_order() {
        let results = Shared::new(None);
        start(Box::pin(async move {
            let quickest = race(take_turns(5), take_turns(2)).await;
            results.set(Some((quickest, join_all([4, 0, 2].map(take_turns)).await)));
        }));
        run_ready();
        assert_eq!(results.get(), Some((2, vec![4, 0, 2])));
    }
}
