//! The rules, judged on the host's own analysis of each command.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic too")]

mod defaults;
mod files;
mod other_tools;
mod project;
mod sample;
