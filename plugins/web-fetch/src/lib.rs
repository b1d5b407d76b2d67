//! The tool `web_fetch`, which gives a web page as Markdown. Which sites it may reach is up to the host and the user.

mod content;
mod document;
mod download;
mod html;
mod page;

use std::collections::VecDeque;
use std::rc::Rc;

use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::{Result, Shared, json, schema};
use serde::Deserialize;

use page::Page;

const DESCRIPTION: &str = "Fetches a web page and returns it as Markdown. Plain text and JSON come as they are. It runs \
    no JavaScript and reads no images or PDFs. A long page comes in parts. The user may be asked to allow the site.";
const PAGES_KEPT: usize = 8;

/// Pages by the URL that was asked for, newest first. Later parts come from here, so that they fit the first.
type Recent = Shared<VecDeque<(String, Rc<Page>)>>;

#[derive(Deserialize)]
struct Arguments {
    url: String,
    offset: Option<usize>,
}

pihost_sdk::plugin!(init);

fn init() -> Result {
    let recent = Recent::default();
    let offset = json!({"type": "integer", "minimum": 0, "description": "Where to go on from, as the last part said"});
    Tool::new("web_fetch", DESCRIPTION)
        .required("url", schema::string("An http or https URL"))
        .optional("offset", offset)
        .add(async move |arguments, _| fetch(arguments, recent).await)?;
    Ok(())
}

async fn fetch(Arguments { url, offset }: Arguments, recent: Recent) -> Result<Output> {
    let (url, offset) = (download::address(&url)?, offset.unwrap_or(0));
    let kept = recent.with(|pages| pages.iter().find(|(known, _)| *known == url).map(|(_, page)| page.clone()));
    if let Some(page) = kept.filter(|_| offset > 0) {
        return page.part(offset);
    }
    let page = Rc::new(download::page(&url).await?);
    recent.update(|pages| {
        pages.push_front((url, page.clone()));
        pages.truncate(PAGES_KEPT);
    });
    page.part(offset)
}
