//! `/model`, `/scoped-models` and `/thinking`.

use pihost_agent::Level;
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

/// The models in scope come first.
pub fn model() -> Picker {
    let list = List { actions: &[("app.models.save", "makes it the default")], ..List::titled("Model") };
    Picker::new(list, |app, list, picked| {
        let agent = &app.agent;
        match (picked, list.chosen()) {
            (Picked::Refresh, _) => {
                // A broken file leaves the models that were there.
                list.message = agent.reload_models().err().map(|error| format!("{error:#}")).unwrap_or_default();
                let (current, scoped, mut all) = (agent.model(), agent.scoped_models(), agent.registry().available());
                all.sort_by_key(|model| {
                    scoped.iter().position(|(own, _)| own.reference() == model.reference()).unwrap_or(usize::MAX)
                });
                list.set(
                    all.iter().map(|model| item(model).marked(model.reference() == current.reference())).collect(),
                );
                list.choose(&current.reference());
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

pub fn scope() -> Picker {
    let actions = &[
        ("app.models.save", "saves"),
        ("app.models.enableAll", "all"),
        ("app.models.clearAll", "none"),
        ("app.models.toggleProvider", "provider"),
        ("app.models.reorderUp", "earlier"),
        ("app.models.reorderDown", "later"),
    ];
    Picker::new(
        List { actions, verb: Some("toggles"), ..List::titled("Models to cycle through") },
        |app, list, picked| {
            let (agent, mut all) = (&app.agent, app.agent.registry().available());
            let written = |(model, level): pihost_model::Scoped| {
                (model.reference(), level.map(|level| format!(":{level}")).unwrap_or_default())
            };
            let mut scope: Vec<_> = agent.scoped_models().into_iter().map(written).collect();
            let patterns =
                |scope: &[(String, String)]| scope.iter().map(|(id, level)| format!("{id}{level}")).collect::<Vec<_>>();
            let (chosen, listed) =
                (list.chosen().unwrap_or_default(), list.listed().map(String::from).collect::<Vec<_>>());
            let at = scope.iter().position(|(id, _)| *id == chosen);
            let mut switch = |ids: Vec<String>, on: bool| {
                scope.retain(|(id, _)| on || !ids.contains(id));
                let new: Vec<_> = ids.into_iter().filter(|id| on && scope.iter().all(|(own, _)| own != id)).collect();
                scope.extend(new.into_iter().map(|id| (id, String::new())));
            };
            match (picked, at) {
                (Picked::Move | Picked::Cancel, _) => return Ok(Flow::Stay),
                (Picked::Confirm, _) if !chosen.is_empty() => switch(vec![chosen], at.is_none()),
                (Picked::Action("app.models.enableAll"), _) => switch(listed, true),
                (Picked::Action("app.models.clearAll"), _) => switch(listed, false),
                (Picked::Action("app.models.toggleProvider"), _) => {
                    let siblings = all.iter().filter(|model| chosen.split('/').next() == Some(&model.provider));
                    switch(siblings.map(Model::reference).collect(), at.is_none());
                }
                (Picked::Action("app.models.reorderUp"), Some(at @ 1..)) => scope.swap(at, at - 1),
                (Picked::Action("app.models.reorderDown"), Some(at)) if at + 1 < scope.len() => scope.swap(at, at + 1),
                (Picked::Action("app.models.save"), _) => {
                    // Pi shares the file, and may have models that we lack.
                    let mut saved = patterns(&scope);
                    let is_foreign = |pattern: &&String| agent.registry().matching(pattern).is_empty();
                    saved.extend(agent.settings().enabled_models.iter().filter(is_foreign).cloned());
                    agent.save_setting("enabledModels", if saved.is_empty() { Value::Null } else { json!(saved) })?;
                    list.message = "Saved.".into();
                }
                _ => {}
            }
            if picked != Picked::Refresh {
                agent.set_scope(Some(patterns(&scope)));
            }
            let place = |model: &Model| scope.iter().position(|(id, _)| *id == model.reference());
            all.sort_by_cached_key(|model| place(model).unwrap_or(usize::MAX));
            list.set(all.iter().map(|model| item(model).marked(place(model).is_some())).collect());
            Ok(Flow::Stay)
        },
    )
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
