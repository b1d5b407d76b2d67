//! damage-control's rules, judged on the host's own analysis of each command.

mod defaults;
mod files;
mod other_tools;
mod project;
mod sample;
