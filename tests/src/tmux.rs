//! A tmux server of the test's own: a real terminal, which has windows and can be closed.

use std::process::Command;

use crate::{Project, Run, or_skip, wait_until};

pub struct Tmux<'a> {
    project: &'a Project,
    /// The value that `TMUX` has inside it.
    pub variable: String,
}

impl<'a> Tmux<'a> {
    /// Its one window, `first`, runs the program in the project's folder. `None` if tmux is not installed.
    pub fn start(project: &'a Project, program: &[&str]) -> Option<Self> {
        or_skip(project.program("tmux").arg("-V").output().ok(), "tmux")?;
        let mut tmux = Self { project, variable: String::new() };
        let session = ["new-session", "-dPF", "#{socket_path},#{pid},0", "-n", "first", "-x", "80", "-y", "24", "-c"];
        tmux.variable = tmux.run(&[&session[..], &[project.dir.to_str().unwrap()], program].concat());
        Some(tmux)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.program("tmux");
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.project.root.join("tmux")).args(arguments);
        command.current_dir("/");
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        Run::of(&mut self.command(arguments)).ok().stdout.trim_end().into()
    }

    #[track_caller]
    pub fn wait_for(&self, window: &str, text: &str) {
        let target = format!(":={window}");
        wait_until(&format!("{window} shows {text}"), || self.run(&["capture-pane", "-pt", &target]).contains(text));
    }

    /// The names of the windows after the first.
    pub fn new_windows(&self) -> Vec<String> {
        self.run(&["list-windows", "-F", "#{window_name}"]).lines().skip(1).map(Into::into).collect()
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = self.command(&["kill-server"]).output();
    }
}
