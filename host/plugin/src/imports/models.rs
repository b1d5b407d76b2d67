//! The `models` interface.

use pihost_model::Model;

use super::{Result, State, failed};
use crate::bindings::wit::models::{CompletionRequest, Host};
use crate::plugin::{Handle, TaskKind};

impl State {
    fn may_use_models(&mut self) -> Result<()> {
        self.require(self.plugin.capabilities().models, "call a model", "models")
    }
}

impl Host for State {
    fn available(&mut self) -> Result<Vec<String>> {
        self.may_use_models().map(|()| self.agent.registry().available().iter().map(Model::reference).collect())
    }

    fn complete(&mut self, CompletionRequest { model, system, prompt }: CompletionRequest) -> Result<Handle> {
        self.may_use_models()?;
        self.spend("model calls", system.len() + prompt.len())?;
        self.plugin.log.lock().add("model", model.as_deref().unwrap_or("the session's"));
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            let plugin = &outbox.plugin;
            outbox
                .finish(plugin.agent.complete(plugin.name(), model.as_deref(), &system, &prompt).await.map_err(failed));
        }))
    }

    fn take_completion(&mut self, handle: Handle) -> Option<Result<String>> {
        self.take(handle)
    }
}
