//! The `runtime` interface.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use pihost_agent::Level;
use pihost_workspace::real_path;
use tokio::time::{Instant, MissedTickBehavior};

use super::{Result, State, label, needs};
use crate::bindings::wit::runtime::{Host, Surroundings};
use crate::bindings::wit::types;
use crate::plugin::{Entry, Handle, TaskKind};
use crate::request::Answer;

const MIN_INTERVAL_MS: u32 = 10;

impl Host for State {
    fn cancel(&mut self, handle: Handle) {
        self.plugin.answer(handle, Answer::Failed("it cancelled the request".into()));
        if let Some(Entry::Held(offer)) = self.plugin.remove(handle) {
            self.plugin.books.lock().remains.retain(|kept| !std::sync::Arc::ptr_eq(kept, &offer));
            self.agent.screen.redraw();
        }
    }

    fn done(&mut self, reply: Handle) {
        self.plugin.answer(reply, Answer::Done);
    }

    fn fail(&mut self, reply: Handle, message: String) {
        self.plugin.log.lock().add("error", &message);
        let is_awaited = self.plugin.books.lock().entries.contains_key(&reply);
        if is_awaited {
            self.plugin.answer(reply, Answer::Failed(label(&message)));
        } else if self.plugin.may_send("errors", message.len()) {
            self.plugin.notify(Level::Error, label(&message));
        }
    }

    fn log(&mut self, level: types::Level, text: String) {
        self.plugin.log.lock().add(&format!("{:?}", Level::from(level)).to_lowercase(), &text);
    }

    fn last_words(&mut self, text: String) {
        self.last_words = Some(label(&text));
    }

    fn now(&mut self) -> u64 {
        pihost_model::now_ms()
    }

    fn utc_offset(&mut self, at: u64) -> i32 {
        Timestamp::from_millisecond(at as i64).map_or(0, |at| TimeZone::system().to_offset(at).seconds())
    }

    fn random(&mut self) -> u64 {
        fastrand::u64(..)
    }

    fn after(&mut self, milliseconds: u32) -> Handle {
        self.plugin.spawn(TaskKind::Background, |outbox| async move {
            tokio::time::sleep(Duration::from_millis(milliseconds.into())).await;
            outbox.finish(());
        })
    }

    fn every(&mut self, milliseconds: u32) -> Handle {
        let period = Duration::from_millis(milliseconds.max(MIN_INTERVAL_MS).into());
        self.plugin.spawn(TaskKind::Background, |outbox| async move {
            let mut ticks = tokio::time::interval_at(Instant::now() + period, period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            loop {
                ticks.tick().await;
                outbox.send(()).await;
            }
        })
    }

    fn about(&mut self) -> Surroundings {
        let (workspace, text) = (&self.agent.workspace, |path: &Path| path.to_string_lossy().into_owned());
        Surroundings {
            cwd: text(&workspace.dirs.places.cwd),
            home: text(&workspace.dirs.places.home),
            agent_dir: text(&workspace.dirs.agent),
            temp_dir: text(&real_path(&workspace.dirs.places.cwd.join(std::env::temp_dir()))),
            mode: self.plugins.options.mode,
            has_ui: self.agent.screen.is_attended(),
            project_trusted: workspace.is_trusted(),
        }
    }

    fn flag(&mut self, name: String) -> Option<String> {
        let declared = self.plugin.package.manifest.flags.iter().find(|flag| flag.name == name)?;
        self.plugins.options.flags.get(&name).or(declared.default.as_ref()).cloned()
    }

    fn caller(&mut self, reply: Handle) -> Option<String> {
        self.plugin.caller(reply)?.child_name().map(Into::into)
    }

    fn manual(&mut self) -> Result<String> {
        let unpack = self.plugins.options.library.stock.manual;
        unpack(&self.agent.workspace.dirs).map(|folder| folder.to_string_lossy().into()).map_err(super::failed)
    }

    fn variable(&mut self, name: String) -> Result<Option<String>> {
        let attempt = format!("read the variable {name}");
        if self.agent.workspace.spawner.withholds(&name) {
            return Err(self.deny(&attempt, "No grant reaches a model key."));
        }
        let covers = |grant: &String| grant.strip_suffix('*').map_or(*grant == name, |prefix| name.starts_with(prefix));
        if !self.plugin.capabilities().environment.iter().any(covers) {
            return Err(self.deny(&attempt, &needs(&format!("environment: [{name}]"))));
        }
        Ok(std::env::var(name).ok())
    }
}
