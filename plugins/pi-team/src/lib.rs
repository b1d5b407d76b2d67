//! `/team`: a lead, and detached members who work in one git worktree until it is a pull request.
//!
//! The plugin runs in the lead and in every member. They share notes that the model cannot write: the lead keeps the
//! [`run::Run`], and each member its own [`packet::Status`] and packets. So either side can die and nothing is lost. The
//! lead's messages travel through the hub.

mod assignment;
mod config;
mod dashboard;
mod doctor;
mod git;
mod lead;
mod member;
mod models;
mod packet;
mod picture;
mod pull_request;
mod request;
mod run;
mod shell;
mod tidy;
mod verbs;
mod words;

use pihost_sdk::runtime::{self, Mode};
use pihost_sdk::{Result, commands, detached};

pihost_sdk::plugin!(init);

fn init() -> Result {
    match detached::own_id() {
        Some(id) => member::start(&id),
        None if runtime::about().mode == Mode::Subcommand => commands::on_subcommand("team", shell::run).map(drop),
        None => verbs::add(),
    }
}
