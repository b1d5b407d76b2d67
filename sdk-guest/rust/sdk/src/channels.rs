//! Events between plugins. Needs `channels` with the channel's name.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::events::{self, Subscription};
use crate::raw::channels as host;
use crate::{Context, Json, Result};

/// Calls `handler` with the data of each event, and the name of the plugin that published it.
pub fn subscribe<T: DeserializeOwned>(
    channel: &str,
    handler: impl AsyncFn(T, String) -> Result + 'static,
) -> Result<Subscription> {
    Ok(events::on_event(host::subscribe(channel)?, host::take_event, async move |host::Event { sender, data }| {
        let data = Json(data).parse().context(format_args!("cannot read an event from {sender}"))?;
        handler(data, sender).await
    }))
}

/// Reaches every subscriber but this plugin.
pub fn publish(channel: &str, data: &(impl Serialize + ?Sized)) -> Result {
    Ok(host::publish(channel, Json::new(data)?.as_str())?)
}
