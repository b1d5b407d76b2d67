//! One plugin's store, and the task that delivers its mail.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::io::AsyncWrite;
use tokio::sync::mpsc;
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};

use crate::bindings::{self, PluginPre};
use crate::engine::Runtime;
use crate::imports::State;
use crate::plugin::{Mail, MailKind, Plugin};

const INIT_LIMIT: Duration = Duration::from_secs(10);
const WAKE_LIMIT: Duration = Duration::from_secs(5);
const MAX_MEMORY_BYTES: usize = 512 << 20;
/// The most that one call may hand over: the largest file, and room for what goes with it.
const MAX_CALL_BYTES: usize = 17 << 20;

pub(crate) struct Instance {
    store: Store<State>,
    exports: bindings::Plugin,
    runtime: Arc<Runtime>,
}

impl Instance {
    /// Instantiates the component and runs its `init`. An error says why that failed.
    pub async fn start(runtime: Arc<Runtime>, linked: &PluginPre<State>, state: State) -> Result<Self, String> {
        let (plugin, mut store) = (state.plugin.clone(), Store::new(&runtime.engine, state));
        store.limiter(|state| state);
        store.set_hostcall_fuel(MAX_CALL_BYTES);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
        store.set_epoch_deadline(1);
        let starting = async {
            let exports = linked.instantiate_async(&mut store).await?;
            Ok(exports.call_init(&mut store).await?.map(|()| exports))
        };
        let exports =
            within(INIT_LIMIT, &runtime, &plugin, starting).await.map_err(|why| explained(why, &mut store))??;
        Ok(Self { store, exports, runtime })
    }

    /// Delivers mail, one wake at a time, until the plugin stops.
    pub async fn serve(mut self, mut mailbox: mpsc::UnboundedReceiver<Mail>) {
        let (plugin, mut batch) = (self.store.data().plugin.clone(), Vec::new());
        // Taking all that is there keeps up with a stream that posts thousands of pieces between our turns.
        while plugin.stopped.run_until_cancelled(mailbox.recv_many(&mut batch, usize::MAX)).await.is_some() {
            for mail in batch.drain(..) {
                if let Err(why) = self.deliver(&plugin, mail).await {
                    return plugin.fail(explained(why, &mut self.store));
                }
            }
        }
    }

    async fn deliver(
        &mut self,
        plugin: &Plugin,
        Mail { handle, payload, kind, receipt: _receipt }: Mail,
    ) -> Result<(), String> {
        let is_wanted = {
            let mut books = plugin.books.lock();
            books.queued -= 1;
            kind == MailKind::Cancellation || books.entries.contains_key(&handle)
        };
        if !is_wanted {
            return Ok(());
        }
        if kind == MailKind::Last {
            plugin.remove(handle);
            plugin.agent.screen.redraw();
        }
        self.store.data_mut().payload = payload.map(|payload| (handle, payload));
        self.store.set_epoch_deadline(1);
        let outcome = within(WAKE_LIMIT, &self.runtime, plugin, self.exports.call_wake(&mut self.store, handle)).await;
        self.store.data_mut().payload = None;
        outcome
    }
}

/// Epochs make a busy guest yield, and the timeout then ends it. That also ends one asleep inside WASI.
async fn within<T>(
    limit: Duration,
    runtime: &Runtime,
    plugin: &Plugin,
    call: impl Future<Output = wasmtime::Result<T>>,
) -> Result<T, String> {
    let (_ticking, started) = (runtime.tick(), Instant::now());
    let outcome = plugin.stopped.run_until_cancelled(tokio::time::timeout(limit, call)).await;
    let figures = &mut plugin.books.lock().figures;
    (figures.calls, figures.call_time) = (figures.calls + 1, figures.call_time + started.elapsed());
    match outcome {
        Some(Ok(Ok(value))) => Ok(value),
        Some(Ok(Err(error))) => Err(match error.downcast_ref::<Trap>() {
            Some(Trap::StackOverflow) => "its stack overflowed".into(),
            Some(trap) => format!("it crashed ({trap})"),
            None => error.root_cause().to_string(),
        }),
        Some(Err(_)) => Err(format!("one call into it took more than {} s", limit.as_secs())),
        None => Err("it broke a limit".into()),
    }
}

/// Adds what the guest said just before it trapped.
fn explained(why: String, store: &mut Store<State>) -> String {
    match store.data_mut().last_words.take() {
        Some(words) => format!("{why}: {words}"),
        None => why,
    }
}

impl State {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let used = &mut self.plugin.books.lock().figures.memory_bytes;
        if used.saturating_add(bytes) > MAX_MEMORY_BYTES {
            wasmtime::bail!("it wanted more than {} MiB of memory", MAX_MEMORY_BYTES >> 20);
        }
        *used += bytes;
        Ok(true)
    }
}

/// A component may have several memories and tables, so the limit is on their sum.
impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }

    fn memories(&self) -> usize {
        16
    }
}

/// WASI with nothing in it: no variables, folders, sockets or input. What the guest prints goes to its log.
pub(crate) fn empty_wasi(plugin: &Arc<Plugin>) -> WasiCtx {
    let mut wasi = WasiCtx::builder();
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(1 << 20);
    wasi.stdout(Printed(plugin.clone())).stderr(Printed(plugin.clone())).build()
}

#[derive(Clone)]
struct Printed(Arc<Plugin>);

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl AsyncWrite for Printed {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.log.lock().add("printed", &String::from_utf8_lossy(bytes));
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
