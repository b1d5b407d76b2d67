//! Transports for MCP and language servers.
