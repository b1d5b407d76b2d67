//! Peer transports: Unix sockets, the hub and NATS.
