//! pihost or the real Pi, so that one scenario can be played by both.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Project, Rpc, Run, or_skip};

#[derive(Debug, PartialEq)]
pub enum Agent {
    Pihost,
    /// Holds the folder that `./dev pi` fills.
    Pi(PathBuf),
}

impl Agent {
    pub fn pi() -> Option<Self> {
        Self::pi_folder().map(Self::Pi)
    }

    /// Holds `node/bin/node` and `node_modules`.
    pub fn pi_folder() -> Option<PathBuf> {
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
        let folder = cache.map(|cache| cache.join("pihost-dev/pi"));
        or_skip(folder.filter(|folder| folder.join("version").exists()), "Pi (./dev pi)")
    }

    /// Pi's Node.js, in the project's folder and environment.
    pub fn node(folder: &Path, project: &Project) -> Command {
        let (programs, others) = (folder.join("node/bin"), env::var_os("PATH").unwrap());
        let mut command = project.program(programs.join("node"));
        let path = env::join_paths([programs].into_iter().chain(env::split_paths(&others))).unwrap();
        command.env("PATH", path).env("PI_OFFLINE", "1");
        command
    }

    /// With no plugin or extension but those that the arguments name.
    pub fn command(&self, project: &Project, arguments: &[&str]) -> Command {
        let mut command = match self {
            Self::Pihost => project.command(&[]),
            Self::Pi(folder) => {
                let mut node = Self::node(folder, project);
                node.arg(folder.join("node_modules/.bin/pi"));
                node
            }
        };
        let is_subcommand = arguments.first() == Some(&"auth");
        command.args((!is_subcommand).then_some("-ne")).args(arguments);
        command
    }

    #[track_caller]
    pub fn run(&self, project: &Project, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(project, arguments))
    }

    pub fn rpc(&self, project: &Project, arguments: &[&str]) -> Rpc {
        Rpc::start(self.command(project, arguments))
    }
}
