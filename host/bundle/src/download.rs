//! Fetching over HTTPS, within a limit.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pihost_model::http::{Http, causes, is_on_this_machine};
use reqwest::Url;
use reqwest::header::LOCATION;
use tokio::time::timeout;

const MAX_REDIRECTS: usize = 10;
/// How long a server may stay silent.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Takes how many bytes have arrived, and how many there will be if that is known.
pub type Progress<'a> = &'a mut dyn FnMut(u64, Option<u64>);

/// What has arrived so far.
pub(crate) struct Body<'a> {
    pub bytes: Vec<u8>,
    expected: Option<u64>,
    limit: u64,
    progress: Progress<'a>,
}

impl<'a> Body<'a> {
    pub fn new(expected: Option<u64>, limit: u64, progress: Progress<'a>) -> Result<Self> {
        let mut body = Self { bytes: Vec::new(), expected, limit, progress };
        body.add(&[]).map(|()| body)
    }

    pub fn add(&mut self, piece: &[u8]) -> Result<()> {
        let length = (self.bytes.len() + piece.len()) as u64;
        ensure!(
            length.max(self.expected.unwrap_or(0)) <= self.limit,
            "it is larger than the limit of {} MiB",
            self.limit >> 20
        );
        self.bytes.extend_from_slice(piece);
        (self.progress)(length, self.expected);
        Ok(())
    }

    pub fn failure(&self, cause: &dyn std::error::Error) -> anyhow::Error {
        anyhow!("the download was cut short or damaged after {} bytes: {}", self.bytes.len(), causes(cause))
    }
}

pub(crate) async fn download(first: &Url, http: &Http, limit: u64, progress: Progress<'_>) -> Result<Vec<u8>> {
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        let request = http.client(&url).map_err(|why| anyhow!(why))?.get(url.clone());
        let answer = timeout(PATIENCE, request.send()).await.context("the server did not answer")?;
        let mut response = answer.map_err(|error| anyhow!(causes(&error.without_url())))?;
        if let Some(location) = response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
            let next = url.join(&String::from_utf8_lossy(location.as_bytes())).context("it has a broken redirect")?;
            let stays_plain = url.scheme() == "http" && next.scheme() == "http" && is_on_this_machine(&next);
            ensure!(next.scheme() == "https" || stays_plain, "it redirects to {next}, which is not HTTPS");
            url = next;
            continue;
        }
        ensure!(response.status().is_success(), "the server answered {}", response.status());
        let mut body = Body::new(response.content_length(), limit, progress)?;
        loop {
            let piece = timeout(PATIENCE, response.chunk()).await.context("the download stalled")?;
            match piece.map_err(|error| body.failure(&error.without_url()))? {
                Some(piece) => body.add(&piece)?,
                None => return Ok(body.bytes),
            }
        }
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}
