//! The `detached` interface.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use pihost_agent::screen::{Dialog, Form};
use pihost_agent::text::head;

use super::{MAX_LABEL_BYTES, Result, State, failed, invalid, label};
use crate::bindings::wit::detached::{Agent, Brief, Host, Question};
use crate::bindings::wit::runtime::Mode;
use crate::bindings::wit::types::{Error, ErrorKind};
use crate::detached::arguments::Arguments;
use crate::detached::{Desk, Record, Snapshot, process};
use crate::plugin::{Handle, TaskKind};

const QUESTION_INTERVAL: Duration = Duration::from_millis(200);

impl State {
    pub(super) fn may_detach(&mut self, attempt: &str) -> Result<()> {
        self.require(self.plugin.capabilities().detached, attempt, "detached")
    }

    fn own_snapshot(&self) -> Option<&Snapshot> {
        self.plugins.options.lineage.snapshot.as_deref().filter(|snapshot| snapshot.owner == self.plugin.name())
    }

    fn desk(&mut self) -> Result<Desk> {
        self.may_detach("reach detached agents")?;
        let own = self.own_snapshot().map(|snapshot| snapshot.desk.clone());
        Ok(own.unwrap_or_else(|| Desk::of(self.plugin.name(), &self.agent.workspace.dirs)))
    }

    /// The desk, for what only the user's own pihost may do.
    fn leaders_desk(&mut self) -> Result<Desk> {
        let desk = self.desk()?;
        self.spend("requests about detached agents", 0)?;
        match self.plugins.options.lineage.snapshot {
            Some(_) => Err(invalid("a detached agent cannot start, stop or answer for another")),
            None => Ok(desk),
        }
    }

    /// A handle that wakes once, with the outcome of `work`.
    pub(super) fn pursue(&self, work: impl Future<Output = anyhow::Result<String>> + Send + 'static) -> Handle {
        self.plugin.spawn(TaskKind::Awaited, |outbox| async move { outbox.finish(work.await.map_err(failed)) })
    }

    /// The rule file that `path` names, as the manifest does. One that the guard writes itself is state, not rules.
    fn rule_name(&self, path: &str) -> Option<String> {
        let (wants, dirs) = (self.plugin.capabilities(), &self.agent.workspace.dirs);
        let is_it =
            |name: &&String| dirs.locate(name) == dirs.places.absolute(path) && !wants.files.write.contains(name);
        wants.files.read.iter().filter(|name| wants.restrict && !name.contains('*')).find(is_it).cloned()
    }

    /// Reads a file. What a guard reads of its rules is remembered, and is what it reads again in a detached agent.
    pub(super) fn read_with_rules(&mut self, path: &str) -> Result<Vec<u8>> {
        let Some(name) = self.rule_name(path) else { return self.read_file(path).map(|(_, bytes)| bytes) };
        let snapshot = self.plugins.options.lineage.snapshot.as_ref();
        if let Some(inherited) = snapshot.and_then(|snapshot| snapshot.rules.get(self.plugin.name())?.get(&name)) {
            let missing =
                || Error { kind: ErrorKind::NotFound, message: format!("cannot read {path}: it does not exist") };
            return inherited.clone().ok_or_else(missing);
        }
        let read = self.read_file(path).map(|(_, bytes)| bytes);
        if !read.as_ref().is_err_and(|error| error.kind != ErrorKind::NotFound) {
            self.plugin.books.lock().rules.insert(name, read.clone().ok());
        }
        read
    }
}

impl Host for State {
    fn guards(&mut self) -> Result<Vec<String>> {
        self.may_detach("list the guards")?;
        Ok(self.plugins.guards().map_err(failed)?.iter().map(|guard| guard.name().into()).collect())
    }

    fn check_model(&mut self, pattern: Option<String>) -> Result<Handle> {
        self.may_detach("check a model")?;
        self.spend("checks of a model", 0)?;
        let (plugins, pattern) = (self.plugins.clone(), pattern.as_deref().map(label));
        Ok(self.pursue(async move {
            let (agent, lineage) = (&plugins.agent, &plugins.options.lineage);
            let (model, level) = lineage.model(agent, pattern.as_deref())?;
            if lineage.script.is_none() {
                agent.registry().key(&model.provider).await?;
            }
            Ok(model.reference() + &level.map(|level| format!(":{level}")).unwrap_or_default())
        }))
    }

    fn start(&mut self, Brief { id, folder, arguments }: Brief) -> Result<Handle> {
        let (desk, most) = (self.leaders_desk()?, self.agent.settings().pihost.agents.max_running);
        if self.plugins.options.mode == Mode::Subcommand {
            return Err(invalid("a subcommand runs without the guards, so it cannot start a detached agent"));
        }
        if desk.all_living().map_err(failed)?.len() >= most {
            return Err(invalid(format!("{most} detached agents are running already (pihost.agents.maxRunning)")));
        }
        let wanted = Arguments::parse(&arguments, &self.plugins).map_err(invalid)?;
        self.plugin.log.lock().add("agent", &label(&id));
        let (plugins, owner) = (self.plugins.clone(), self.plugin.clone());
        Ok(self.pursue(async move {
            let snapshot = {
                // No guard may be missing for being half way through a reload.
                let _loaded = plugins.loading.read().await;
                Snapshot::take(&plugins, &owner, id, folder.as_deref(), wanted)?
            };
            process::start(snapshot).await.map(|()| String::new())
        }))
    }

    fn stop(&mut self, id: String) -> Result<Handle> {
        let desk = self.leaders_desk()?;
        Ok(self.pursue(async move { process::stop(&desk, &id).await.map(|()| String::new()) }))
    }

    fn present(&mut self, id: String) -> Result<Handle> {
        let (desk, agent) = (self.leaders_desk()?, self.agent.clone());
        Ok(self.pursue(async move {
            let open = || desk.living(&id).zip(desk.question(&id));
            let Some((record, question)) = open() else { return Ok(String::new()) };
            let title = format!("The agent {} asks: {}", record.name, question.title);
            let withdrawn = async {
                while open().is_some_and(|(_, now)| now.number == question.number) {
                    tokio::time::sleep(QUESTION_INTERVAL).await;
                }
            };
            let answer = tokio::select! {
                answer = agent.screen.ask(Dialog::new(question.asker.as_deref(), &title, question.form.clone())) => answer,
                () = withdrawn => None,
            };
            let Some(answer) = answer else { return Ok(String::new()) };
            desk.answer(&id, question.number, &answer).context("cannot pass the answer on")?;
            Ok("answered".into())
        }))
    }

    fn take_outcome(&mut self, handle: Handle) -> Option<Result<String>> {
        self.take(handle)
    }

    fn running(&mut self) -> Result<Vec<Agent>> {
        let desk = self.desk()?;
        let describe = |(id, record): (String, Record)| {
            let question = desk.question(&id).map(|question| {
                let text = match question.form {
                    Form::Confirm(message) => format!("{}\n{message}", question.title),
                    _ => question.title,
                };
                Question { number: question.number, text: head(&text, MAX_LABEL_BYTES).into() }
            });
            Agent {
                id,
                pid: record.pid,
                transcript: record.transcript.map(|path| path.display().to_string()),
                question,
            }
        };
        Ok(desk.all_living().map_err(failed)?.into_iter().map(describe).collect())
    }

    fn last_output(&mut self, id: String) -> Result<String> {
        self.desk()?.last_output(&id).map_err(failed)
    }

    fn own_id(&mut self) -> Option<String> {
        self.own_snapshot().map(|snapshot| snapshot.id.clone())
    }

    fn write_note(&mut self, name: String, text: Option<String>) -> Result<()> {
        let desk = self.desk()?;
        self.spend("notes", text.as_ref().map_or(0, String::len))?;
        desk.write_note(&name, text.as_deref()).map_err(failed)
    }

    fn read_note(&mut self, name: String) -> Result<Option<String>> {
        self.desk()?.read_note(&name).map_err(failed)
    }

    fn notes(&mut self) -> Result<Vec<String>> {
        self.desk()?.notes().map_err(failed)
    }

    fn lock(&mut self, name: String) -> Result<Option<Handle>> {
        let desk = self.desk()?;
        self.spend("locks", 0)?;
        Ok(desk.lock(&name).map_err(failed)?.map(|lock| self.hold(self.plugin.new_handle(), Arc::new(lock))))
    }
}
