//! Offers the tools and resources of the user's MCP servers to the model.
//!
//! The host holds the connections. Each [`Source`] keeps its server's tools on offer, and the [`Catalogue`] decides
//! which of them the model sees.

mod catalogue;
mod command;
mod content;
mod definition;
mod exposure;
mod resources;
mod search;
mod source;

use catalogue::Catalogue;
use pihost_sdk::runtime::{self, Level};
use pihost_sdk::servers::{self, Protocol};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::{Result, Value, task, ui};
use source::Source;

pihost_sdk::plugin!(init);

fn init() -> Result {
    servers::problems(Protocol::Mcp)?.into_iter().for_each(ui::warning);
    let sources: Result<Vec<_>> = servers::configured(Protocol::Mcp)?.into_iter().map(Source::new).collect();
    let catalogue = Catalogue::new(sources?);
    search::offer(catalogue)?;
    resources::offer(catalogue)?;
    command::offer(catalogue)?;

    servers::watch(Protocol::Mcp, async move || {
        catalogue.sources.iter().for_each(|source| source.follow(catalogue));
        Ok(())
    })?;
    servers::on_notification(Protocol::Mcp, &["notifications/message"], async |heard| {
        let entry: Value = heard.params.parse()?;
        runtime::log(
            Level::Info,
            format!("{} [{}] {}", heard.server, entry["level"].as_str().unwrap_or("info"), entry["data"]),
        );
        Ok(())
    })?;
    session::on(Moment::SessionStart, async move |_| catalogue.restore());
    session::on(Moment::SessionEnd, async move |why| {
        let leaving = catalogue.sources.iter().filter(|_| why == "quit" || why == "reload");
        task::join_all(leaving.map(|source| source.server.stop())).await.into_iter().collect()
    });
    steer::intercept(Hook::SystemPrompt, async move |draft| {
        catalogue.prepare_run().await;
        Ok(catalogue.guidance().map(|guidance| format!("{}\n\n{guidance}", draft.value)))
    })?;

    for source in catalogue.usable() {
        task::spawn(async move {
            source.refresh_or_warn(catalogue).await;
            Ok(())
        });
    }
    catalogue.activate()
}

/// At most `bytes` of `text`.
fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn first_line(text: &str) -> &str {
    head(text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default(), 200)
}
