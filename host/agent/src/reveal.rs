//! Starting a command under confinement, and the ways in which the user can lift it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use pihost_config::{Reveal, Settings};
use pihost_workspace::{Launch, Process, Writer, real_path};
use serde_json::json;

use crate::agent::Agent;
use crate::event::Level;
use crate::screen::{Dialog, Form};
use crate::workspace::Workspace;

/// In `reveal`, this asks to run with no confinement at all.
const EVERYTHING: &str = "*";
const CHOICES: [&str; 3] = ["No", "Yes, this once", "Always, for this command in this project"];
/// A script that sets a variable whose name holds one of these can make a trusted program run another.
const STEERING_VARIABLES: [&str; 12] =
    ["PATH", "LD_", "GIT_", "NODE_", "NPM_", "PYTHON", "PAGER", "EDITOR", "BROWSER", "SSH_", "BASH_", "CONFIG"];

pub(crate) enum Clearance {
    /// Confined, but able to read these hidden paths.
    Reveals(Vec<PathBuf>),
    Unconfined,
}

/// A running command, and what is masked from it.
pub(crate) struct Started {
    pub process: Process,
    pub hidden: Vec<PathBuf>,
    /// Those of them that git is told to pass over.
    pub unstaged: Vec<PathBuf>,
}

impl Agent {
    /// What `command` may see: what the user has allowed it for good, and what they now allow of `asked`.
    pub(crate) async fn clearance(&self, command: &str, asked: &[&str]) -> Result<Clearance> {
        let (workspace, places) = (&self.workspace, &self.workspace.dirs.places);
        let real = |path: &str| real_path(&places.absolute(path));
        let applies = |rule: &&Reveal| {
            rule.command == command.trim() && rule.project.as_deref().is_none_or(|project| real(project) == places.cwd)
        };
        let mut revealed: Vec<PathBuf> = self
            .settings()
            .pihost
            .reveal
            .iter()
            .filter(applies)
            .flat_map(|rule| &rule.paths)
            .map(|path| real(path))
            .collect();
        let wants_everything = asked.contains(&EVERYTHING);
        let new: Vec<_> = asked.iter().map(|path| real(path)).filter(|path| !revealed.contains(path)).collect();
        if new.is_empty() || !workspace.confinement.applies() {
            return Ok(Clearance::Reveals(revealed));
        }

        if wants_everything && workspace.is_read_only {
            bail!("The command was not run: you are read-only, and so cannot run unconfined.");
        }
        if wants_everything && workspace.confinement.limits.any() {
            bail!("The command was not run: nothing runs unconfined. {}", workspace.confinement.limits.reasons());
        }
        let by = self.child_name().map(|name| format!("The agent {name} asks. ")).unwrap_or_default();
        let names: Vec<_> = new.iter().map(|path| places.short(path)).collect();
        let (title, choices) = if wants_everything {
            (
                "Run this with no confinement? It could read every secret, and change pihost's own rules.".into(),
                &CHOICES[..2],
            )
        } else {
            (format!("Let this command read {}? What it prints goes to the model.", names.join(", ")), &CHOICES[..])
        };
        let dialog = Dialog::new(
            None,
            &format!("{by}{title}\n$ {command}"),
            Form::Select(choices.iter().map(|choice| (*choice).into()).collect()),
        );
        match self.screen.ask(dialog).await.as_deref() {
            None if !self.screen.is_attended() => {
                bail!(
                    "The command was not run: nobody is there to approve `reveal`. The user can allow it ahead of \
                     time, under pihost.reveal in settings.json."
                )
            }
            Some(answer) if answer == CHOICES[1] && wants_everything => return Ok(Clearance::Unconfined),
            Some(answer) if answer == CHOICES[1] => {}
            Some(answer) if answer == CHOICES[2] => {
                self.remember(Reveal {
                    project: Some(places.cwd.display().to_string()),
                    command: command.trim().into(),
                    paths: names,
                })?;
            }
            _ => bail!("The command was not run: the user refused to reveal that. Do not ask again."),
        }
        revealed.extend(new);
        Ok(Clearance::Reveals(revealed))
    }

    fn remember(&self, rule: Reveal) -> Result<()> {
        Settings::add_to_list(&self.workspace.dirs, "reveal", json!(rule))?;
        self.reload_settings()
    }

    /// Starts a shell on `script`.
    pub(crate) async fn start_script(
        self: &Arc<Self>,
        launch: Launch,
        script: &str,
        clearance: Clearance,
    ) -> io::Result<Started> {
        let Clearance::Reveals(revealed) = clearance else {
            let process = self.workspace.spawner.spawn(&launch).await?;
            return Ok(Started { process, hidden: Vec::new(), unstaged: Vec::new() });
        };
        let script = script.to_owned();
        let commands = move |workspace: &Workspace| {
            let effects = workspace.analyze(&script);
            let is_known = effects.doubts.is_empty() && !sets_steering_variable(&script);
            effects.commands.into_iter().filter(|_| is_known).map(|command| command.words).collect()
        };
        self.start_confined(launch, commands, revealed, Some(Writer::Command)).await
    }

    /// Starts a plugin's program, confined as the model's commands are.
    pub async fn start_program(self: &Arc<Self>, launch: Launch) -> io::Result<Process> {
        self.start_for_plugin(launch, Some(Writer::Program)).await
    }

    /// As [`Self::start_program`], for a server that the user has set up. It outlasts any limit on writes, so it gets none.
    pub async fn start_server(self: &Arc<Self>, launch: Launch) -> io::Result<Process> {
        self.start_for_plugin(launch, None).await
    }

    async fn start_for_plugin(self: &Arc<Self>, launch: Launch, writer: Option<Writer>) -> io::Result<Process> {
        let words = [&launch.program].into_iter().chain(&launch.arguments).cloned().collect();
        Ok(self.start_confined(launch, |_| vec![words], Vec::new(), writer).await?.process)
    }

    async fn start_confined(
        self: &Arc<Self>,
        mut launch: Launch,
        commands: impl FnOnce(&Workspace) -> Vec<Vec<String>> + Send + 'static,
        revealed: Vec<PathBuf>,
        writer: Option<Writer>,
    ) -> io::Result<Started> {
        let (workspace, agent) = (&self.workspace, self.clone());
        let was_working = workspace.spawner.confinement_failure().is_none();
        // For a read-only agent or under a limit, as with a sandbox, nothing runs if it cannot be confined.
        if workspace.is_read_only
            || writer.is_some() && workspace.confinement.limits.any()
            || workspace.confinement.applies() && (was_working || workspace.confinement.is_sandboxed())
        {
            let cell = move || {
                let mut cell = agent.workspace.confinement.cell(&commands(&agent.workspace), &revealed);
                if agent.workspace.is_read_only {
                    agent.workspace.confinement.make_read_only(&mut cell);
                }
                writer.into_iter().for_each(|writer| agent.workspace.confinement.limit(&mut cell, writer));
                cell
            };
            launch.cell = Some(tokio::task::spawn_blocking(cell).await?);
        }
        let process = workspace.spawner.spawn(&launch).await?;
        if let Some(why) = workspace.spawner.confinement_failure().filter(|_| was_working) {
            launch.cell = None;
            self.notify(
                Level::Warning,
                format!("Commands are not confined: {why} The guards still check each command."),
            );
        }
        let (hidden, unstaged) = launch.cell.map(|cell| (cell.hidden, cell.unstaged)).unwrap_or_default();
        Ok(Started { process, hidden, unstaged })
    }
}

fn sets_steering_variable(script: &str) -> bool {
    let names = script.rsplit('=').skip(1).filter_map(|before| {
        before.trim_end_matches('+').rsplit(|letter: char| letter.is_whitespace() || ";&|(\"'".contains(letter)).next()
    });
    names
        .filter(|name| !name.starts_with('-'))
        .any(|name| STEERING_VARIABLES.iter().any(|part| name.to_uppercase().contains(part)))
}
