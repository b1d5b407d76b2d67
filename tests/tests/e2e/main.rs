//! Every end-to-end test, in one binary so that it links once.

mod authoring;
mod bash_tool;
mod capabilities;
mod command_line;
mod confinement;
mod contract;
mod dev_browser;
mod everyday;
mod examples;
mod file_tools;
mod guards;
mod guests;
mod languages;
mod limits;
mod llama;
mod main_job;
mod permissions;
mod pi;
mod pi_pi;
mod providers;
mod recordings;
mod sessions;
mod stacks;
mod terminal;
mod themes;
mod web_fetch;
