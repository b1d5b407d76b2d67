//! Which model the agent uses, and how hard it thinks.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use pihost_model::{Model, Registry, Scoped, ThinkingLevel};

use crate::agent::Agent;
use crate::event::Event;

impl Agent {
    pub fn registry(&self) -> Arc<Registry> {
        self.registry.current()
    }

    pub fn model(&self) -> Arc<Model> {
        self.state.lock().model.clone()
    }

    pub fn thinking(&self) -> ThinkingLevel {
        let state = self.state.lock();
        state.model.clamp_thinking(state.thinking)
    }

    /// Finds a usable model by what `--model` takes.
    pub fn find_model(&self, pattern: &str) -> Result<Scoped> {
        let registry = self.registry();
        let (model, level) = registry.find(None, pattern)?;
        if !registry.is_usable(&model.provider) {
            bail!(registry.missing_key(&model.provider));
        }
        Ok((model, level))
    }

    /// It takes effect at the next request.
    pub fn set_model(&self, pattern: &str) -> Result<()> {
        self.find_model(pattern).map(|found| self.use_model(found))
    }

    pub fn use_model(&self, (model, level): Scoped) {
        let level = level.or(self.settings().model_thinking_levels.get(&model.reference()).copied());
        self.change_thinking(|state| (state.model, state.thinking) = (model, level.unwrap_or(state.thinking)));
        self.emit(Event::ModelChanged);
    }

    pub fn set_thinking(&self, level: ThinkingLevel) {
        self.change_thinking(|state| state.thinking = level);
    }

    fn change_thinking(&self, change: impl FnOnce(&mut crate::agent::State)) {
        let before = self.thinking();
        change(&mut self.state.lock());
        if self.thinking() != before {
            self.emit(Event::ThinkingLevelChanged { level: self.thinking() });
        }
    }

    /// `None` if the model has only one level.
    pub fn cycle_thinking(&self) -> Option<ThinkingLevel> {
        let (levels, current) = (self.model().thinking_levels(), self.thinking());
        let next =
            *levels.iter().find(|level| **level > current).or(levels.first()).filter(|next| **next != current)?;
        self.set_thinking(next);
        Some(next)
    }

    /// `None` goes back to the settings' `enabledModels`.
    pub fn set_scope(&self, patterns: Option<Vec<String>>) {
        self.state.lock().scope = patterns;
    }

    /// The models that the user has picked out for cycling. None means all of them.
    pub fn scoped_models(&self) -> Vec<Scoped> {
        let (registry, mut seen, scope) = (self.registry(), HashSet::new(), self.state.lock().scope.clone());
        let patterns = scope.unwrap_or_else(|| self.settings().enabled_models.clone());
        patterns
            .iter()
            .flat_map(|pattern| registry.matching(pattern))
            .filter(|(model, _)| seen.insert(model.reference()))
            .collect()
    }

    /// Moves to the next or previous model, and says whether that was within a scope. `None` if there is no other.
    pub fn cycle_model(&self, forward: bool) -> Option<bool> {
        let (mut models, current) = (self.scoped_models(), self.model().reference());
        let is_scoped = !models.is_empty();
        if !is_scoped {
            models = self.registry().available().into_iter().map(|model| (model.into(), None)).collect();
        }
        if !forward {
            models.reverse();
        }
        let next =
            models.iter().position(|(model, _)| model.reference() == current).map_or(0, |at| (at + 1) % models.len());
        self.use_model(models.into_iter().nth(next).filter(|(model, _)| model.reference() != current)?);
        Some(is_scoped)
    }
}
