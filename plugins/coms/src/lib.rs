//! Talks to other agents on this machine.

use pihost_sdk::Result;
use pihost_sdk::bus::Transport;

pihost_sdk::plugin!(init);

fn init() -> Result {
    peering::start(Transport::Sockets)
}
