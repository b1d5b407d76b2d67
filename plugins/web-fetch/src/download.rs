//! Gets a page, within limits of size and time.

use std::time::Duration;

use pihost_sdk::http::{Request, Response};
use pihost_sdk::{Context, Result, bail, time};

use crate::content::ContentType;
use crate::page::Page;

const MAX_MEBIBYTES: usize = 5;
const MAX_BYTES: usize = MAX_MEBIBYTES << 20;
const BODY_TIME_LIMIT: Duration = Duration::from_secs(60);
const ACCEPT: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, application/json;q=0.8, */*;q=0.1";

/// What to request for a URL as a model writes it. One with no scheme is taken as HTTPS.
pub fn address(written: &str) -> Result<String> {
    let url = written.trim().split('#').next().unwrap_or_default();
    match url.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?'])) {
        None if url.is_empty() || url.starts_with(['/', '.', '~']) => bail!("{written:?} is not a web address."),
        None => Ok(format!("https://{url}")),
        Some((scheme, _)) if ["http", "https"].contains(&scheme.to_ascii_lowercase().as_str()) => Ok(url.into()),
        Some((scheme, _)) => bail!("Only http and https URLs can be fetched, not {scheme}."),
    }
}

pub async fn page(url: &str) -> Result<Page> {
    let request = Request::get(url).header("accept", ACCEPT).header("accept-encoding", "identity");
    let mut response = request.send().await.context(format!("Could not fetch {url}"))?;
    let (url, status) = (response.url.clone(), response.status);
    let unreadable = format!("Could not read {url} (status {status})");
    if response.header("content-encoding").is_some_and(|coding| !["", "identity"].contains(&coding)) {
        bail!("{unreadable}: the site compressed it, though it was asked not to");
    }
    let content_type = ContentType::parse(response.header("content-type")).context(&unreadable)?;

    let mut body = Vec::new();
    let shortfall = match time::timeout(BODY_TIME_LIMIT, read_into(&mut body, &mut response)).await {
        Some(Ok(())) if body.len() <= MAX_BYTES => None,
        Some(Ok(())) => Some(format!("only its first {MAX_MEBIBYTES} MiB were downloaded")),
        Some(Err(_)) => Some("the connection broke".into()),
        None => Some(format!("it was still arriving after {} seconds", BODY_TIME_LIMIT.as_secs())),
    };
    body.truncate(MAX_BYTES);
    let text = content_type.read(&body, &url).await.context(&unreadable)?;
    Ok(Page { url, status, text, shortfall })
}

/// Stops once `body` is over the limit.
async fn read_into(body: &mut Vec<u8>, response: &mut Response) -> Result {
    while body.len() <= MAX_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(())
}
