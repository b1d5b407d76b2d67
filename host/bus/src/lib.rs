//! Pools of peer agents, over Unix sockets, a hub or NATS.
//!
//! A [`Member`] is one place in a pool. Its `Desk` keeps the promises that every transport makes: a prompt arrives at
//! most once, and an accepted one has exactly one outcome. A `Link` carries messages over one transport. [`hub`] is the
//! server that `pihost hub` runs. `docs/coms.md` describes what goes over the wire.

mod client;
mod desk;
mod discovery;
pub mod hub;
mod identity;
mod link;
mod local;
mod member;
mod message;
mod nats;
mod peer;
mod settings;
mod sockets;
mod upkeep;

pub use member::{Joining, Member, Surroundings, Transport};
pub use message::{Answer, Event, Inbound, Letter, Presence, Receipt};
pub use peer::{Card, Health};
pub use settings::secret_variables;
