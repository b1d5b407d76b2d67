//! Routes each wake to whatever waits on its handle: a subscription's handler, an operation's future, or the task of
//! a cancelled request.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

use crate::raw::{runtime, types};
use crate::{Context, Result, task};

pub(crate) type Handle = u32;

/// One of the contract's `take-` functions.
pub(crate) type Take<T> = fn(Handle) -> Option<T>;

thread_local! {
    static LISTENERS: RefCell<BTreeMap<Handle, Rc<dyn Fn()>>> = RefCell::default();
    static CURRENT_REQUEST: Cell<Option<Handle>> = const { Cell::new(None) };
}

/// The reply of the request whose handler is running. A task that it spawns may outlive it, and so has none.
pub(crate) fn current_request() -> Option<Handle> {
    CURRENT_REQUEST.get()
}

async fn within<T>(reply: Handle, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        CURRENT_REQUEST.set(Some(reply));
        let poll = work.as_mut().poll(context);
        CURRENT_REQUEST.set(None);
        poll
    })
    .await
}

fn listen(handle: Handle, listener: Rc<dyn Fn()>) {
    LISTENERS.with_borrow_mut(|listeners| listeners.insert(handle, listener));
}

fn forget(handle: Handle) {
    // Dropped outside the borrow, since a handler may own operations that forget their own handles.
    drop(LISTENERS.with_borrow_mut(|listeners| listeners.remove(&handle)));
}

pub(crate) fn deliver(handle: Handle) {
    if let Some(listener) = LISTENERS.with_borrow(|listeners| listeners.get(&handle).cloned()) {
        listener();
    }
}

/// A registered handler. It stays registered when this is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscription(pub(crate) Handle);

impl Subscription {
    /// Removes the handler, with its tool, command or key. Calls that have begun carry on.
    pub fn cancel(self) {
        forget(self.0);
        runtime::cancel(self.0);
    }
}

/// The [`Take`] of a handle that wakes with no payload.
pub(crate) fn no_payload(_: Handle) -> Option<()> {
    Some(())
}

fn subscribe<T: 'static>(handle: Handle, take: Take<T>, on_payload: impl Fn(T) + 'static) -> Subscription {
    listen(handle, Rc::new(move || take(handle).into_iter().for_each(&on_payload)));
    Subscription(handle)
}

/// Runs `handler` as a task for each event.
pub(crate) fn on_event<T: 'static>(
    handle: Handle,
    take: Take<T>,
    handler: impl AsyncFn(T) -> Result + 'static,
) -> Subscription {
    let handler = Rc::new(handler);
    subscribe(handle, take, move |event| {
        let handler = handler.clone();
        task::spawn(async move { handler(event).await });
    })
}

/// A payload that awaits an answer.
pub(crate) trait Request: 'static {
    fn reply(&self) -> Handle;
}

macro_rules! requests {
    ($($interface:ident::$record:ident),+) => {$(
        impl Request for crate::raw::$interface::$record {
            fn reply(&self) -> Handle {
                self.reply
            }
        }
    )+};
}

requests!(commands::Completion, commands::Invocation, commands::Subcommand, guard::Prompt, guard::ToolCall);
requests!(session::Notice, steer::Draft, steer::FileChange, tools::Invocation, ui::RenderRequest);

/// Runs `handler` as a task for each request. It either answers or returns an error, which becomes the answer.
pub(crate) fn on_request<T: Request>(
    handle: Handle,
    take: Take<T>,
    handler: impl AsyncFn(T) -> Result + 'static,
) -> Subscription {
    let handler = Rc::new(handler);
    subscribe(handle, take, move |request| {
        let (reply, handler) = (request.reply(), handler.clone());
        let work = async move { settle(reply, within(reply, handler(request)).await) };
        abort_on_wake(reply, task::start(Box::pin(work)));
    })
}

fn settle(reply: Handle, result: Result) {
    forget(reply);
    if let Err(error) = result {
        runtime::fail(reply, &error.message);
    }
}

fn abort_on_wake(reply: Handle, task: task::Task) {
    let listener = move || {
        forget(reply);
        task.abort();
    };
    listen(reply, Rc::new(listener));
}

/// Something slow that the host is doing. Dropping it before its last payload cancels it.
pub(crate) struct Operation<T> {
    pub handle: Handle,
    inbox: Rc<RefCell<Inbox<T>>>,
}

/// A payload is gone once its wake returns, so it is kept here until the task asks for it.
struct Inbox<T> {
    payloads: VecDeque<T>,
    waker: Option<Waker>,
    ended: bool,
}

impl<T: 'static> Operation<T> {
    pub fn new(handle: Handle, take: Take<T>, is_last: fn(&T) -> bool) -> Self {
        let inbox = Rc::new(RefCell::new(Inbox { payloads: VecDeque::new(), waker: None::<Waker>, ended: false }));
        let operation = Self { handle, inbox: inbox.clone() };
        subscribe(handle, take, move |payload| {
            let mut inbox = inbox.borrow_mut();
            inbox.ended = is_last(&payload);
            inbox.payloads.push_back(payload);
            if let Some(waker) = inbox.waker.take() {
                waker.wake();
            }
        });
        operation
    }

    /// The next payload, or `None` after the last.
    pub async fn next(&self) -> Option<T> {
        poll_fn(|context| {
            let mut inbox = self.inbox.borrow_mut();
            if inbox.payloads.is_empty() && !inbox.ended {
                inbox.waker = Some(context.waker().clone());
                return Poll::Pending;
            }
            Poll::Ready(inbox.payloads.pop_front())
        })
        .await
    }
}

impl<T> Drop for Operation<T> {
    fn drop(&mut self) {
        forget(self.handle);
        if !self.inbox.borrow().ended {
            runtime::cancel(self.handle);
        }
    }
}

/// Waits for an operation that wakes once.
pub(crate) async fn once<T: 'static>(handle: Handle, take: Take<T>) -> Option<T> {
    Operation::new(handle, take, |_| true).next().await
}

/// As [`once`], for an operation that may fail.
pub(crate) async fn outcome<T: 'static>(handle: Handle, take: Take<Result<T, types::Error>>) -> Result<T> {
    Ok(once(handle, take).await.context("pihost ended an operation without its result")??)
}
