//! HTTP. Needs `http` with the URL's origin, and that of every redirect. The host adds the manifest's `secrets`.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::events::Operation;
use crate::raw::http::{self as host, Part};
use crate::{Context, Json, Result, bail};

/// A request to send.
#[derive(Clone, Debug)]
#[must_use = "a request goes nowhere until `send` is called"]
pub struct Request(host::Request);

impl Request {
    /// A request with any method.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self(host::Request { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() })
    }

    /// A GET request.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// A POST request.
    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self(host::Request { body: body.into(), ..self.0 })
    }

    /// Sets a JSON body and its content type.
    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(self.header("content-type", "application/json").body(Json::new(body)?.0))
    }

    /// Waits for the response's head. A status such as 404 is not an error.
    pub async fn send(self) -> Result<Response> {
        let is_last = |part: &Part| matches!(part, Part::End | Part::Failed(_));
        let parts = Operation::new(host::send(&self.0)?, host::take_part, is_last);
        match parts.next().await {
            Some(Part::Head(host::Head { url, status, headers })) => Ok(Response { url, status, headers, parts }),
            Some(Part::Failed(error)) => Err(error.into()),
            _ => bail!("the response has no head"),
        }
    }
}

/// A response whose body is still arriving. Dropping it ends the request.
pub struct Response {
    /// Where it came from, after any redirects.
    pub url: String,
    /// The status code.
    pub status: u16,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    parts: Operation<Part>,
}

impl Response {
    /// The first header with that name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The next piece of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>> {
        match self.parts.next().await {
            Some(Part::Body(bytes)) => Ok(Some(bytes)),
            Some(Part::Failed(error)) => Err(error.into()),
            Some(Part::Head(_)) => bail!("the response has two heads"),
            Some(Part::End) | None => Ok(None),
        }
    }

    /// The rest of the body.
    pub async fn bytes(mut self) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend(chunk);
        }
        Ok(body)
    }

    /// The rest of the body, without a byte-order mark, and with anything that is not UTF-8 replaced.
    pub async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_start_matches('\u{feff}').into())
    }

    /// The body, read as JSON.
    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_str(&self.text().await?).context("cannot read the response as JSON")
    }
}
