//! The coms-net hub: starting it, taking connections, and stopping it.

mod agents;
mod journal;
mod ledger;
mod log;
mod messages;
mod outlet;
mod refusal;
mod routes;
mod state;

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use pihost_workspace::try_lock;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::routes::Door;
use self::state::State;
use crate::discovery::{Announcement, HubFiles};
use crate::identity::{new_id, new_token};
use crate::peer::{check_name, timestamp};
use crate::settings::{TOKEN_VARIABLE, network_pool, number, variable};

/// Holds the key that proves a pihost agent's session id.
pub(crate) const KEY_HEADER: &str = "x-pihost-key";
/// For a handshake, a request's head, its body, or the next request.
const PATIENCE: Duration = Duration::from_secs(30);
/// For streams to carry the last events.
const FAREWELL: Duration = Duration::from_millis(150);
/// How long `until_idle` waits for agents that may yet connect, or come back.
const IDLE_GRACE: Duration = Duration::from_secs(5);
/// Connections past the limit are kept just long enough to be told so.
const SPARE_CONNECTIONS: usize = 64;

/// Each of the first three comes before its variable.
pub struct Options {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub project: Option<String>,
    pub home: PathBuf,
    /// PEM files: the certificate chain, and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Leave the terminal's session, and end once nobody is connected.
    pub until_idle: bool,
}

struct Hub {
    token: String,
    started_at: String,
    state: Mutex<State>,
}

fn pool_of(chosen: Option<String>) -> Result<String> {
    let pool = network_pool(chosen);
    check_name("pool's name", &pool).map(|()| pool)
}

/// Runs until SIGINT or SIGTERM.
pub async fn serve(options: Options) -> Result<()> {
    let project = pool_of(options.project)?;
    let host = options.host.or_else(|| variable("PI_COMS_NET_HOST")).unwrap_or("127.0.0.1".into());
    let port = options.port.map_or_else(|| number("PI_COMS_NET_PORT", 0), Ok)?;
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
    let address = found
        .ok()
        .and_then(|all| all.min_by_key(SocketAddr::is_ipv6))
        .with_context(|| format!("{host} is not an address"))?;
    let given = variable(TOKEN_VARIABLE);
    ensure!(
        given.is_some() || address.ip().is_loopback(),
        "{host} can be reached from other machines, so the hub needs a token of your own. Set {TOKEN_VARIABLE}, for \
         example to the output of `openssl rand -hex 32`"
    );
    let tls = options.tls.as_ref().map(|(chain, key)| acceptor(chain, key)).transpose()?;

    let files = HubFiles::of(&options.home, &project);
    let _lock = take_over(&files, &project).await?;
    let [mut interrupt, mut terminate, mut hangup] =
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
    if options.until_idle {
        let _ = rustix::process::setsid();
    }
    let listener = listen(address).with_context(|| format!("cannot listen on {address}"))?;
    let bound = listener.local_addr()?;
    let (state, token) = (State::open(new_id(), &files.journal)?, given.clone().map_or_else(new_token, Ok)?);
    let local_url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, authority(&host, bound));
    let announcement = Announcement {
        version: 1,
        project,
        pid: Some(std::process::id() as i32),
        host,
        port: bound.port(),
        public_url: variable("PI_COMS_NET_PUBLIC_URL").unwrap_or(local_url.clone()),
        local_url,
        started_at: timestamp(),
        server_id: state.server_id.clone(),
    };
    let max_connections = connection_limit()?;
    files.publish(&announcement, given.is_none().then_some(&*token)).context("cannot announce the hub")?;
    // It serves just as well with nobody reading.
    let _ = writeln!(io::stdout(), "The hub for {} is listening on {}", announcement.project, announcement.local_url);

    let hub = Arc::new(Hub { token, started_at: announcement.started_at, state: Mutex::new(state) });
    let is_dismissal = tokio::select! {
        () = accept(&hub, listener, tls, max_connections) => false,
        () = sweep(&hub, options.until_idle) => false,
        _ = terminate.recv() => false,
        _ = hangup.recv() => false,
        _ = interrupt.recv() => true,
    };
    files.withdraw();
    if is_dismissal {
        hub.state.lock().dismiss();
        sleep(FAREWELL).await;
    }
    hub.state.lock().shut_down();
    sleep(FAREWELL).await;
    Ok(())
}

/// Signals the pool's hub, and gives its pid. `dismisses` has its agents end too.
pub async fn stop(home: &Path, project: Option<String>, dismisses: bool) -> Result<i32> {
    let project = pool_of(project)?;
    let files = HubFiles::of(home, &project);
    let pid = running(&files).await.with_context(|| format!("no hub is running for {project}"))?;
    let signal = if dismisses { Signal::INT } else { Signal::TERM };
    let process = Pid::from_raw(pid).context("its pid is invalid")?;
    kill_process(process, signal).with_context(|| format!("cannot signal the hub, pid {pid}"))?;
    Ok(pid)
}

/// The announced hub's pid, if the hub answers for it. After a crash, that pid may have become any program's.
async fn running(files: &HubFiles) -> Option<i32> {
    let said = files.live()?;
    let url = url::Url::parse(&said.local_url).ok()?.join("/health").ok()?;
    // We may not trust a hub's certificate, but only our own hub serves TLS, and it holds the lock.
    if url.scheme() == "https" {
        return said.pid.filter(|_| matches!(try_lock(&files.lock), Ok(None)));
    }
    let request = pihost_model::http::Http::default().client(&url).ok()?.get(url).timeout(Duration::from_secs(5));
    let health: serde_json::Value = serde_json::from_slice(&request.send().await.ok()?.bytes().await.ok()?).ok()?;
    said.pid.filter(|_| health["server_id"] == said.server_id)
}

async fn take_over(files: &HubFiles, project: &str) -> Result<std::fs::File> {
    let rival = running(files).await;
    // One that has withdrawn its files is about to let go.
    for _ in 0..if rival.is_none() { 20 } else { 0 } {
        if let Some(lock) = try_lock(&files.lock).with_context(|| format!("cannot write {}", files.lock.display()))? {
            return Ok(lock);
        }
        sleep(FAREWELL / 3).await;
    }
    let pid = rival.map(|pid| format!(", with pid {pid}")).unwrap_or_default();
    bail!("a hub is already running for {project}{pid}. Stop it with `pihost hub --stop`, or give another --project")
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

fn authority(host: &str, bound: SocketAddr) -> String {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) if address.is_unspecified() => format!("127.0.0.1:{}", bound.port()),
        Ok(_) => bound.to_string(),
        Err(_) => format!("{host}:{}", bound.port()),
    }
}

fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unreadable = |path: &Path| format!("cannot read {} as PEM", path.display());
    let certificates =
        CertificateDer::pem_file_iter(chain).and_then(Iterator::collect).with_context(|| unreadable(chain))?;
    let key = PrivateKeyDer::from_pem_file(key).with_context(|| unreadable(key))?;
    let builder = rustls::ServerConfig::builder_with_provider(pihost_model::http::crypto());
    let config =
        builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(certificates, key);
    Ok(Arc::new(config.context("the certificate and the key cannot be used together")?).into())
}

/// The user's limit, or what the system allows if that is less.
fn connection_limit() -> Result<usize> {
    let (wanted, files) = (number("PI_COMS_NET_MAX_CONNECTIONS", 20_000)?, getrlimit(Resource::Nofile));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let allowed = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize);
    Ok(allowed.saturating_sub(2 * SPARE_CONNECTIONS).min(wanted))
}

async fn accept(hub: &Arc<Hub>, listener: TcpListener, tls: Option<TlsAcceptor>, most: usize) {
    let (admitted, refused) = (TaskTracker::new(), TaskTracker::new());
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(FAREWELL).await;
            continue;
        };
        let is_full = admitted.len() >= most;
        if is_full && refused.len() >= SPARE_CONNECTIONS {
            continue;
        }
        let _ = stream.set_nodelay(true);
        let (door, tls) = (Door { hub: hub.clone(), hang_up: CancellationToken::new(), is_full }, tls.clone());
        (if is_full { &refused } else { &admitted }).spawn(async move {
            let Some(tls) = tls else { return converse(door, stream).await };
            // Boxed, or every plain connection would carry room for a TLS session.
            let secured = async {
                if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                    converse(door, stream).await;
                }
            };
            Box::pin(secured).await;
        });
    }
}

async fn converse(door: Door, stream: impl AsyncRead + AsyncWrite + Unpin) {
    let service = service_fn(|request| Box::pin(door.answer(request)));
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(PATIENCE).keep_alive(!door.is_full);
    door.hang_up.run_until_cancelled(server.serve_connection(TokioIo::new(stream), service)).await;
}

/// Ends only if `until_idle`.
async fn sweep(hub: &Hub, until_idle: bool) {
    let (period, mut used_at) = (hub.state.lock().sweep_period(), Instant::now());
    loop {
        sleep(period).await;
        let mut state = hub.state.lock();
        state.sweep();
        if state.has_streams() {
            used_at = Instant::now();
        } else if until_idle && (state.is_abandoned() || used_at.elapsed() > IDLE_GRACE) {
            return;
        }
    }
}
