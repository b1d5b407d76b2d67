//! The `channels` interface.

use std::sync::Arc;

use super::{Result, State, needs, parse_json};
use crate::bindings::wit::channels::{Event, Host};
use crate::plugin::{Handle, MailKind, Outbox, Topic};

impl State {
    fn channel(&mut self, name: String) -> Result<Topic> {
        if self.plugin.capabilities().channels.contains(&name) {
            return Ok(Topic::Channel(name));
        }
        Err(self.deny(&format!("use the channel {name}"), &needs(&format!("channels: [{name}]"))))
    }
}

impl Host for State {
    fn subscribe(&mut self, channel: String) -> Result<Handle> {
        self.channel(channel).map(|topic| self.plugin.subscribe(topic))
    }

    fn take_event(&mut self, handle: Handle) -> Option<Event> {
        self.take(handle)
    }

    fn publish(&mut self, channel: String, data: String) -> Result<()> {
        let topic = self.channel(channel)?;
        // The allowance is far below a mailbox's size, so a flood stops its sender and not its readers.
        self.spend("events", data.len())?;
        parse_json(&data)?;
        for (plugin, handle) in
            self.plugins.subscribers(&topic).into_iter().filter(|(other, _)| !Arc::ptr_eq(other, &self.plugin))
        {
            Outbox { plugin, handle }
                .post(Event { sender: self.plugin.name().into(), data: data.clone() }, MailKind::News);
        }
        Ok(())
    }
}
