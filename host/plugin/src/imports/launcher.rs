//! The `launcher` interface.

use std::os::unix::process::CommandExt;

use super::{Result, State, failed, invalid, label};
use crate::bindings::wit::launcher::{Host, Trial};
use crate::bindings::wit::runtime::Mode;
use crate::bindings::wit::types::Error;
use crate::detached::arguments::Arguments;
use crate::detached::{panes, process};
use crate::plugin::Handle;

impl State {
    /// The plugin's arguments, checked.
    fn launch_words(&mut self, arguments: &[String]) -> Result<Vec<String>> {
        self.may_detach("start pihost")?;
        self.spend("launches", 0)?;
        if self.plugins.options.mode != Mode::Subcommand {
            return Err(invalid("the launcher works only while a subcommand runs"));
        }
        Ok(Arguments::parse(arguments, &self.plugins).map_err(invalid)?.words())
    }

    /// What the user typed before the subcommand's name, and after it.
    fn typed(&self) -> (Vec<String>, Vec<String>) {
        let mut before: Vec<_> = std::env::args().skip(1).collect();
        let subcommand = before.split_off(before.len().saturating_sub(self.plugins.options.lineage.subcommand_words));
        (before, subcommand.into_iter().skip(1).collect())
    }
}

impl Host for State {
    fn hand_over(&mut self, arguments: Vec<String>, passed_on: u32) -> Error {
        let words = match self.launch_words(&arguments) {
            Ok(words) => words,
            Err(error) => return error,
        };
        let (before, after) = self.typed();
        let passed = &after[after.len().saturating_sub(passed_on as usize)..];
        self.agent.workspace.spawner.shut_down();
        // The user's flags come last, and so win.
        let failure = std::process::Command::new(pihost_agent::own_path()).args(words).args(before).args(passed).exec();
        failed(format!("cannot start pihost: {failure}"))
    }

    fn open_panes(&mut self, title: String, panes: Vec<Vec<String>>) -> Result<Handle> {
        self.launch_words(&[])?;
        let (before, cwd) = (self.typed().0, self.agent.workspace.dirs.places.cwd.clone());
        let complete = |arguments: &Vec<String>| Ok([self.launch_words(arguments)?, before.clone()].concat());
        let panes = panes.iter().map(complete).collect::<Result<Vec<_>>>()?;
        Ok(self.pursue(async move { panes::open(&label(&title), &panes, &cwd).await }))
    }

    fn run_trial(&mut self, Trial { arguments, folder, prompts, script }: Trial) -> Result<Handle> {
        let (mut words, dirs) = (self.launch_words(&arguments)?, self.agent.workspace.dirs.clone());
        if prompts.iter().any(|prompt| prompt.starts_with('@')) {
            return Err(invalid("a trial's prompt cannot attach a file"));
        }
        words.extend(self.typed().0.into_iter().filter(|_| script.is_none()));
        words.extend(["--print".into(), "--".into()].into_iter().chain(prompts));
        Ok(self.pursue(async move {
            process::run_trial(words, &dirs.places.absolute(&folder), script, &dirs).await.map(|()| String::new())
        }))
    }

    fn take_outcome(&mut self, handle: Handle) -> Option<Result<String>> {
        self.take(handle)
    }
}
