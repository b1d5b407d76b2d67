//! Talks to other agents through a hub or NATS.

use pihost_sdk::Result;
use pihost_sdk::bus::Transport;

pihost_sdk::plugin!(init);

fn init() -> Result {
    peering::start(Transport::Network)
}
