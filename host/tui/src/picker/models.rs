//! `/model`, `/scoped-models` and `/thinking`.

use anyhow::Result;
use pihost_agent::{Agent, Level};
use pihost_model::{Model, ThinkingLevel};
use serde_json::{Value, json};

use super::{Flow, Item, List, Picked, Picker};
use crate::text::tokens;

fn item(model: &Model) -> Item {
    let price = if model.cost.input > 0.0 {
        format!("  ${} in, ${} out", model.cost.input, model.cost.output)
    } else {
        String::new()
    };
    let note = format!("{}{price}", tokens(model.context_window));
    Item { keywords: model.name.clone(), ..Item::new(model.reference(), model.reference(), note) }
}

pub fn model() -> Picker {
    let list = List { actions: &[("app.models.save", "makes it the default")], ..List::titled("Model") };
    Picker::new(list, |app, list, picked| {
        let agent = &app.agent;
        match (picked, list.chosen()) {
            (Picked::Refresh, _) => {
                // A broken file leaves the models that were there.
                list.message = agent.reload_models().err().map(|error| format!("{error:#}")).unwrap_or_default();
                let current = agent.model().reference();
                list.set(Scope::of(agent).items(agent, |id| id == current));
                list.choose(&current);
                Ok(Flow::Stay)
            }
            (Picked::Confirm, Some(id)) => agent.set_model(&id).map(|()| Flow::Close),
            (Picked::Action(_), Some(id)) => {
                agent.set_model(&id)?;
                agent.save_setting("defaultProvider", json!(agent.model().provider))?;
                agent.save_setting("defaultModel", json!(agent.model().id))?;
                agent.notify(Level::Info, format!("{id} is now the default."));
                Ok(Flow::Close)
            }
            _ => Ok(Flow::Stay),
        }
    })
}

/// The models to cycle through, in order.
struct Scope(Vec<(String, Option<ThinkingLevel>)>);

impl Scope {
    fn of(agent: &Agent) -> Self {
        Self(agent.scoped_models().into_iter().map(|(model, level)| (model.reference(), level)).collect())
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.0.iter().position(|(own, _)| own == id)
    }

    fn add(&mut self, ids: &[String]) {
        for id in ids {
            self.0.extend(self.position(id).is_none().then(|| (id.clone(), None)));
        }
    }

    fn remove(&mut self, ids: &[String]) {
        self.0.retain(|(id, _)| !ids.contains(id));
    }

    fn patterns(&self) -> Vec<String> {
        self.0.iter().map(|(id, level)| level.map_or(id.clone(), |level| format!("{id}:{level}"))).collect()
    }

    /// Every model that can be used, with those in scope first.
    fn items(&self, agent: &Agent, is_marked: impl Fn(&str) -> bool) -> Vec<Item> {
        let mut all = agent.registry().available();
        all.sort_by_cached_key(|model| self.position(&model.reference()).unwrap_or(usize::MAX));
        all.iter().map(|model| item(model).marked(is_marked(&model.reference()))).collect()
    }

    fn save(&self, agent: &Agent) -> Result<()> {
        // Pi shares the file, and may have models that we lack.
        let mut saved = self.patterns();
        let is_foreign = |pattern: &&String| agent.registry().matching(pattern).is_empty();
        saved.extend(agent.settings().enabled_models.iter().filter(is_foreign).cloned());
        agent.save_setting("enabledModels", if saved.is_empty() { Value::Null } else { json!(saved) })
    }
}

pub fn scope() -> Picker {
    let actions = &[
        ("app.models.save", "saves"),
        ("app.models.enableAll", "all"),
        ("app.models.clearAll", "none"),
        ("app.models.toggleProvider", "provider"),
        ("app.models.reorderUp", "earlier"),
        ("app.models.reorderDown", "later"),
    ];
    let list = List { actions, verb: Some("toggles"), ..List::titled("Models to cycle through") };
    Picker::new(list, |app, list, picked| {
        if matches!(picked, Picked::Move | Picked::Cancel) {
            return Ok(Flow::Stay);
        }
        let (agent, mut scope) = (&app.agent, Scope::of(&app.agent));
        let (chosen, listed) = (list.chosen().unwrap_or_default(), Vec::from_iter(list.listed().map(String::from)));
        let at = scope.position(&chosen);
        let toggle = if at.is_some() { Scope::remove } else { Scope::add };
        match (picked, at) {
            (Picked::Confirm, _) if !chosen.is_empty() => toggle(&mut scope, &[chosen]),
            (Picked::Action("app.models.enableAll"), _) => scope.add(&listed),
            (Picked::Action("app.models.clearAll"), _) => scope.remove(&listed),
            (Picked::Action("app.models.toggleProvider"), _) => {
                let all = agent.registry().available();
                let siblings = all.iter().filter(|model| chosen.split('/').next() == Some(&model.provider));
                toggle(&mut scope, &Vec::from_iter(siblings.map(Model::reference)));
            }
            (Picked::Action("app.models.reorderUp"), Some(at @ 1..)) => scope.0.swap(at, at - 1),
            (Picked::Action("app.models.reorderDown"), Some(at)) if at + 1 < scope.0.len() => scope.0.swap(at, at + 1),
            (Picked::Action("app.models.save"), _) => {
                scope.save(agent)?;
                list.message = "Saved.".into();
            }
            _ => {}
        }
        if picked != Picked::Refresh {
            agent.set_scope(Some(scope.patterns()));
        }
        list.set(scope.items(agent, |id| scope.position(id).is_some()));
        Ok(Flow::Stay)
    })
}

pub fn thinking() -> Picker {
    Picker::new(
        List { actions: &[("app.thinking.save", "makes it the default")], ..List::titled("Thinking level") },
        |app, list, picked| {
            let agent = &app.agent;
            if picked == Picked::Refresh {
                let item =
                    |level: ThinkingLevel| Item::new(level.name(), level.name(), "").marked(level == agent.thinking());
                list.set(agent.model().thinking_levels().into_iter().map(item).collect());
                list.choose(agent.thinking().name());
            }
            let (Picked::Confirm | Picked::Action(_), Some(Ok(level))) = (picked, list.chosen().map(|id| id.parse()))
            else {
                return Ok(Flow::Stay);
            };
            agent.set_thinking(level);
            if picked != Picked::Confirm {
                agent.save_setting("defaultThinkingLevel", json!(level))?;
                agent.notify(Level::Info, format!("The default thinking level is now {level}."));
            }
            Ok(Flow::Close)
        },
    )
}
