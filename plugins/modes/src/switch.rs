//! The mode that is in force, and moving from one to another.

use std::collections::BTreeMap;

use agent_files::persona;
use pihost_sdk::steer::{self, Delivery, Message};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::span;
use pihost_sdk::{Result, Shared, Subscription, guard, session};
use serde::{Deserialize, Serialize};

use crate::approval::{self, Approved};
use crate::mode::{BUILD, Mode, Modes};

const ENTRY: &str = "mode";
const VERSION: u32 = 1;

/// What follows the session's branch. Models are written as `provider/id:level`.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Saved {
    version: u32,
    mode: String,
    /// The model for modes that have none of their own.
    usual_model: Option<String>,
    /// The one that this mode was entered with.
    given_model: Option<String>,
    /// Those that the user has picked while in a mode.
    picked_models: BTreeMap<String, String>,
    /// The plan that was written last, and the one that is being built.
    pub draft: Option<String>,
    pub approved: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Switch {
    pub modes: &'static Modes,
    active: Shared<&'static Mode>,
    pub saved: Shared<Saved>,
    pub waiting: Shared<Option<Approved>>,
    plan_tool: Shared<Option<Subscription>>,
}

fn current_model() -> Option<String> {
    session::model().map(|model| format!("{}/{}:{}", model.provider, model.id, model.thinking))
}

impl Switch {
    pub fn new(modes: &'static Modes, first: &'static Mode) -> Self {
        Self {
            modes,
            active: Shared::new(first),
            saved: Shared::default(),
            waiting: Shared::default(),
            plan_tool: Shared::default(),
        }
    }

    pub fn active(self) -> &'static Mode {
        self.active.get()
    }

    /// Puts a mode's limits, tools and label in place.
    fn enforce(self, mode: &'static Mode) -> Result {
        let limit = mode.limit();
        guard::limit_writes(limit.as_ref())?;
        self.active.set(mode);
        self.plan_tool.replace(None).into_iter().for_each(Subscription::cancel);
        self.plan_tool.set(mode.plans.then(|| approval::offer_tool(self)).transpose()?);
        persona::apply(Some(&mode.persona))?;
        let color = if limit.is_some() { "warning" } else { "accent" };
        ui::show(Slot::Status, "mode", [span("mode: ").color("muted"), span(mode.name()).color(color)])
    }

    pub fn to(self, mode: &'static Mode) -> Result {
        persona::check(&mode.persona)?;
        let left = self.active();
        self.enforce(mode)?;
        self.saved.update(|saved| {
            saved.leave(left);
            saved.enter(mode);
        });
        // The system prompt is fixed for the length of a run.
        if !session::is_idle() {
            let now = format!("The user has switched to {} mode.\n\n{}", mode.name(), self.briefing());
            Message::new("mode", now.trim_end()).hidden().send(Delivery::Quiet)?;
        }
        self.save()
    }

    pub fn note_draft(self, path: &str) -> Result {
        self.saved.update(|saved| saved.draft = Some(path.into()));
        self.save()
    }

    fn save(self) -> Result {
        self.saved.update(|saved| (saved.version, saved.mode) = (VERSION, self.active().name().into()));
        session::save(ENTRY, &self.saved.get())
    }

    /// Takes up the mode of the branch that the session has come to. `flagged` is one named on the command line.
    pub fn arrive(self, why: &str, flagged: Option<&'static Mode>) -> Result {
        let resume = |saved: Saved| {
            let mode = self.modes.find(&saved.mode)?;
            self.enforce(mode).map(|()| (mode, saved))
        };
        let found = session::last_saved(ENTRY).and_then(|saved| saved.map(resume).transpose());
        match found {
            Ok(Some((mode, saved))) => {
                self.saved.set(saved);
                flagged
                    .filter(|flagged| why == "startup" && flagged.name() != mode.name())
                    .map_or(Ok(()), |mode| self.to(mode))
            }
            // A branch with no mode of its own stays in the present one.
            Ok(None) => {
                let mode = self.active();
                self.enforce(mode)?;
                self.saved.update(|saved| {
                    if why != "new" {
                        (saved.draft, saved.approved) = (None, None);
                    }
                    if why == "startup" {
                        saved.usual_model = current_model();
                        saved.enter(mode);
                    }
                });
                self.save()
            }
            Err(error) => {
                let mode = flagged.unwrap_or(&self.modes.safest);
                ui::warning(format!("This session is now in {} mode, since {error}", mode.name()));
                self.enforce(mode)
            }
        }
    }

    /// What the model is told of the mode.
    pub fn briefing(self) -> String {
        let (mode, approved) = (self.active(), self.saved.with(|saved| saved.approved.clone()));
        let plan =
            approved.map(|path| format!("The user has approved the plan in {path}. Read it again if you need to."));
        let parts = [Some(mode.persona.prompt.clone()), mode.limit().map(|limit| limit.reason), plan];
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

impl Saved {
    fn leave(&mut self, mode: &Mode) {
        match current_model().filter(|now| self.given_model.as_ref() != Some(now)) {
            Some(picked) if mode.name() == BUILD && mode.persona.model.is_none() => self.usual_model = Some(picked),
            Some(picked) => _ = self.picked_models.insert(mode.name().into(), picked),
            None => {}
        }
    }

    /// A model that cannot be had is no reason to stay in a mode with other limits.
    fn enter(&mut self, mode: &Mode) {
        let own = mode.persona.model.as_ref().filter(|model| !["inherit", "default"].contains(&model.as_str()));
        let picked = self.picked_models.get(mode.name());
        let wanted =
            picked.or(own).or(self.usual_model.as_ref()).filter(|model| Some(*model) != current_model().as_ref());
        let switched = wanted.map_or(Ok(()), |model| steer::set_model(model));
        let level = mode.thinking.as_deref().filter(|_| picked.is_none());
        if let Err(error) = switched.and(level.map_or(Ok(()), steer::set_thinking)) {
            ui::warning(format!("{} mode goes on with the present model: {error}", mode.name()));
        }
        self.given_model = current_model();
        if mode.plans {
            self.approved = None;
        }
    }
}
