//! The address on this machine that the browser comes back to after a sign-in.

use std::convert::Infallible;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Url;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const MAX_VISITORS: usize = 32;

pub(super) struct Callback {
    pub url: Url,
    listener: TcpListener,
}

impl Callback {
    /// With no port in `url`, it takes a free one.
    pub async fn listen(mut url: Url) -> Result<Self> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).replace("localhost", "127.0.0.1");
        let listener = TcpListener::bind((host, url.port().unwrap_or(0))).await;
        let listener = listener.with_context(|| format!("cannot wait for the browser at {url}"))?;
        let _ = url.set_port(Some(listener.local_addr()?.port()));
        Ok(Self { url, listener })
    }

    /// The first address asked for that carries `state`. Any page can send a browser here, so others are turned away.
    pub async fn arrival(&self, state: &str) -> Result<Url> {
        let mut visitors = JoinSet::new();
        loop {
            tokio::select! {
                visitor = self.listener.accept(), if visitors.len() < MAX_VISITORS => {
                    visitors.spawn(serve(visitor?.0, self.url.clone(), state.to_owned()));
                }
                Some(served) = visitors.join_next() => {
                    if let Ok(Some(arrived)) = served {
                        return Ok(arrived);
                    }
                }
            }
        }
    }
}

async fn serve(stream: TcpStream, expected: Url, state: String) -> Option<Url> {
    let arrived = Mutex::new(None);
    let answer = |request: Request<_>| {
        let mut asked = expected.clone();
        asked.set_query(request.uri().query());
        let is_ours = request.uri().path() == expected.path()
            && asked.query_pairs().any(|(name, value)| name == "state" && value == state);
        let (status, text) = match is_ours {
            true => (StatusCode::OK, "You can close this page and go back to pihost.\n"),
            false => (StatusCode::NOT_FOUND, "This is not the sign-in that pihost is waiting for.\n"),
        };
        *arrived.lock() = is_ours.then_some(asked);
        let mut response = Response::new(Full::<Bytes>::from(text));
        *response.status_mut() = status;
        std::future::ready(Ok::<_, Infallible>(response))
    };
    // The browser may leave without reading the page.
    let _ = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service_fn(answer)).await;
    arrived.into_inner()
}
