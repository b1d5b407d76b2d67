//! From what a user types to the models that it means.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Registry, UNSUPPORTED, is_unsupported};
use crate::model::{Model, ThinkingLevel};

/// A model, and the thinking level that was named with it.
pub type Scoped = (Arc<Model>, Option<ThinkingLevel>);

fn split_level(pattern: &str) -> (&str, Option<ThinkingLevel>) {
    let suffix = pattern.rsplit_once(':').and_then(|(name, level)| Some((name, level.parse().ok()?)));
    suffix.map_or((pattern, None), |(name, level)| (name, Some(level)))
}

impl Registry {
    /// Finds the model that `--model` means: `id` or `provider/id`, or part of either, with an optional `:level`.
    pub fn find(&self, provider: Option<&str>, pattern: &str) -> Result<Scoped> {
        let (name, level) = split_level(pattern);
        let model = match provider {
            Some(provider) => {
                let provider = self.provider_named(provider)?;
                let unprefixed = name.strip_prefix(provider).and_then(|rest| rest.strip_prefix('/'));
                self.get(provider, name).map_or_else(|| self.find_under(provider, unprefixed.unwrap_or(name)), Ok)?
            }
            None => self.find_anywhere(name)?,
        };
        Ok((model, level))
    }

    /// The usable models that one pattern of `--models` means: a glob, or what `--model` takes.
    pub fn matching(&self, pattern: &str) -> Vec<Scoped> {
        let (name, level) = split_level(pattern.trim());
        if !name.contains(['*', '?', '[']) {
            return self
                .find(None, pattern.trim())
                .into_iter()
                .filter(|(model, _)| self.is_usable(&model.provider))
                .collect();
        }
        let glob = globset::GlobBuilder::new(name).case_insensitive(true).build().map(|glob| glob.compile_matcher());
        let matches = |model: &Model| {
            glob.as_ref().is_ok_and(|glob| glob.is_match(&model.id) || glob.is_match(model.reference()))
        };
        self.available().into_iter().filter(matches).map(|model| (model.into(), level)).collect()
    }

    pub fn provider_named(&self, name: &str) -> Result<&str> {
        if let Some((id, why)) = UNSUPPORTED.iter().find(|(id, _)| *id == name) {
            bail!("pihost cannot use {id}, which {why}. Choose a provider that takes an API key.");
        }
        let name = if name == "azure-openai-responses" { "azure" } else { name };
        self.providers().find(|id| id.eq_ignore_ascii_case(name)).with_context(|| {
            let known = self.providers().collect::<Vec<_>>().join(", ");
            format!("there is no provider \"{name}\". Add it to models.json, or use one of: {known}")
        })
    }

    fn find_under(&self, provider: &str, name: &str) -> Result<Arc<Model>> {
        if let Some(model) =
            self.get(provider, name).or_else(|| best_match(self.models_of(provider, None), name).map(Arc::new))
        {
            return Ok(model);
        }
        // Providers add models faster than any catalogue, so an unlisted id is worth a try.
        let usual = self
            .default_of(provider)
            .with_context(|| format!("provider \"{provider}\" has no models. List some in models.json."))?;
        Ok(Arc::new(Model { id: name.into(), name: name.into(), ..Model::clone(&usual) }))
    }

    fn find_anywhere(&self, name: &str) -> Result<Arc<Model>> {
        let usable: Vec<&str> = self.providers().filter(|id| self.is_usable(id)).collect();
        let exact = || usable.iter().find_map(|provider| self.get(provider, name));
        if let Some((prefix, rest)) = name.split_once('/')
            && (is_unsupported(prefix) || self.provider_named(prefix).is_ok())
        {
            let provider = self.provider_named(prefix)?;
            // Gateways have ids such as `anthropic/claude`, which matter when the maker has no key.
            return exact().filter(|_| !usable.contains(&provider)).map_or_else(|| self.find_under(provider, rest), Ok);
        }
        let loose = |provider: &str| best_match(self.models_of(provider, None), name).map(Arc::new);
        exact()
            .or_else(|| usable.iter().find_map(|provider| loose(provider)))
            .or_else(|| self.providers().find_map(|provider| self.get(provider, name)))
            .or_else(|| self.providers().find_map(loose))
            .with_context(|| {
                format!("no model matches \"{name}\". `pihost --list-models` shows those that you can use.")
            })
    }
}

/// An exact id in any case; else, among those that contain `name`, an undated id before a dated one, then the greatest.
fn best_match(models: Vec<Model>, name: &str) -> Option<Model> {
    let name = name.to_lowercase();
    let is_dated = |id: &str| id.rsplit_once('-').is_some_and(|(_, end)| end.len() == 8 && end.parse::<u32>().is_ok());
    let matching = models
        .into_iter()
        .filter(|model| model.id.to_lowercase().contains(&name) || model.name.to_lowercase().contains(&name));
    matching.max_by_key(|model| (model.id.to_lowercase() == name, !is_dated(&model.id), model.id.clone()))
}
