//! The models that a user can reach: the catalogue, patched by `models.json`, with their credentials.

mod keys;
mod patterns;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
pub use patterns::Scoped;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::catalogue::{self, FAST_MODELS, PROVIDERS};
use crate::credentials::AuthFile;
use crate::model::{Api, Model};

/// Providers that Pi has, and why pihost does not.
pub const UNSUPPORTED: &[(&str, &str)] = &[
    ("amazon-bedrock", "has a wire format of its own"),
    ("google-vertex", "needs Google Cloud sign-in"),
    ("google-ai-ultra", "needs a subscription sign-in"),
    ("openai-codex", "needs a subscription sign-in"),
    ("radius", "has a wire format of its own"),
];

/// `models.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModelsFile {
    providers: BTreeMap<String, ProviderConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProviderConfig {
    base_url: Option<String>,
    api: Option<String>,
    api_key: Option<String>,
    auth_header: bool,
    headers: BTreeMap<String, String>,
    compat: Map<String, Value>,
    models: Vec<Patch>,
    model_overrides: BTreeMap<String, Patch>,
}

/// Some of a model's fields. Their types are checked while the file is read, when the line is still known.
#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
struct Patch(Value);

impl TryFrom<Map<String, Value>> for Patch {
    type Error = String;

    fn try_from(mut fields: Map<String, Value>) -> Result<Self, String> {
        for (name, value) in &mut fields {
            // JSON has one kind of number, so `1e6` is as whole as `1000000`.
            *value = value
                .as_f64()
                .filter(|number| number.fract() == 0.0 && *number >= 0.0)
                .map_or(value.take(), |whole| (whole as u64).into());
            Model::deserialize(json!({name.as_str(): value}))
                .map_err(|error| format!("in a model's \"{name}\": {error}"))?;
        }
        Ok(Self(fields.into()))
    }
}

pub struct Registry {
    config: ModelsFile,
    auth: AuthFile,
    /// Keys given with `--api-key`.
    given: HashMap<String, String>,
    /// Keys from `auth.json`, kept because their commands may prompt a password manager.
    resolved: Mutex<HashMap<String, String>>,
}

/// The registry of the moment. Reading the files again replaces it for every holder.
#[derive(Clone)]
pub struct SharedRegistry(Arc<Mutex<Arc<Registry>>>);

impl SharedRegistry {
    pub fn new(registry: Registry) -> Self {
        Self(Arc::new(Mutex::new(registry.into())))
    }

    pub fn current(&self) -> Arc<Registry> {
        self.0.lock().clone()
    }

    /// Keys from the command line carry over, as do those already fetched for entries that have not changed.
    pub fn replace(&self, mut registry: Registry) {
        let old = self.current();
        let mut resolved = old.resolved.lock().clone();
        resolved.retain(|provider, _| old.auth.providers.get(provider) == registry.auth.providers.get(provider));
        (registry.given, registry.resolved) = (old.given.clone(), resolved.into());
        *self.0.lock() = registry.into();
    }
}

impl Registry {
    pub fn new(config: ModelsFile, auth: AuthFile) -> Result<Self> {
        for (id, provider) in &config.providers {
            for Patch(model) in &provider.models {
                let name =
                    model["id"].as_str().with_context(|| format!("a model of provider \"{id}\" has no \"id\""))?;
                for (field, inherited) in [("baseUrl", &provider.base_url), ("api", &provider.api)] {
                    if catalogue::known(id).is_none()
                        && !is_unsupported(id)
                        && inherited.is_none()
                        && model[field].is_null()
                    {
                        bail!("model \"{name}\" has no \"{field}\". Add one to it, or to provider \"{id}\"");
                    }
                }
            }
        }
        Ok(Self { config, auth, given: HashMap::new(), resolved: Mutex::default() })
    }

    pub fn use_key(&mut self, provider: &str, key: &str) {
        self.given.insert(provider.into(), key.into());
    }

    /// The user's own providers, then the built-in ones.
    pub fn providers(&self) -> impl Iterator<Item = &str> {
        let own = self.config.providers.keys().map(String::as_str).filter(|id| catalogue::known(id).is_none());
        own.filter(|id| !is_unsupported(id)).chain(PROVIDERS.iter().map(|provider| provider.id))
    }

    fn models_of(&self, provider: &str, only: Option<&str>) -> Vec<Model> {
        let mut entries = catalogue::entries(provider, only);
        if let Some(config) = self.config.providers.get(provider) {
            let mut shared = json!({"provider": provider, "compat": config.compat, "headers": config.headers});
            if let Some(url) = &config.base_url {
                shared["baseUrl"] = url.as_str().into();
            }
            entries.iter_mut().for_each(|entry| merge_json(entry, &shared));

            let usual = catalogue::known(provider)
                .and_then(|known| catalogue::entries(provider, Some(known.default_model)).pop());
            let usual = |field: &str| usual.as_ref().and_then(|model| model[field].as_str()).unwrap_or_default();
            let is_chat = |model: &&Value| model["type"].as_str().is_none_or(|kind| kind == "chat");
            for model in config
                .models
                .iter()
                .map(|patch| &patch.0)
                .filter(is_chat)
                .filter(|model| only.is_none_or(|id| model["id"] == id))
            {
                let api = config.api.as_deref().unwrap_or(usual("api"));
                let mut entry = json!({"name": model["id"], "api": api, "baseUrl": usual("baseUrl")});
                merge_json(&mut entry, &shared);
                merge_json(&mut entry, model);
                entries.retain(|existing| existing["id"] != entry["id"]);
                entries.push(entry);
            }
            for entry in &mut entries {
                if let Some(Patch(patch)) = entry["id"].as_str().and_then(|id| config.model_overrides.get(id)) {
                    merge_json(entry, patch);
                }
            }
        }
        entries
            .into_iter()
            .map(|entry| serde_json::from_value(entry).expect("each field was checked on reading"))
            .collect()
    }

    pub fn get(&self, provider: &str, id: &str) -> Option<Arc<Model>> {
        self.models_of(provider, Some(id)).pop().map(Arc::new)
    }

    /// Every model whose provider has a key.
    pub fn available(&self) -> Vec<Model> {
        let with_keys = self.providers().filter(|id| self.is_usable(id)).flat_map(|id| self.models_of(id, None));
        with_keys.filter(|model| Api::named(&model.api).is_some()).collect()
    }

    /// The models in `models.json` whose wire format pihost lacks.
    pub fn unspoken(&self) -> Vec<Model> {
        let own = self.config.providers.keys().filter(|id| !is_unsupported(id)).flat_map(|id| self.models_of(id, None));
        own.filter(|model| Api::named(&model.api).is_none()).collect()
    }

    pub fn default_model(&self) -> Option<Arc<Model>> {
        self.providers().filter(|id| self.is_usable(id)).find_map(|id| self.default_of(id))
    }

    pub fn default_of(&self, provider: &str) -> Option<Arc<Model>> {
        let listed = self.config.providers.get(provider).and_then(|config| config.models.first()?.0["id"].as_str());
        self.get(provider, listed.or(catalogue::known(provider).map(|known| known.default_model))?)
    }

    /// The provider's own model for "fast" or "strongest", if we know of one.
    pub fn of_tier(&self, provider: &str, tier: &str) -> Option<Arc<Model>> {
        let (_, fast) = FAST_MODELS.iter().find(|(id, _)| *id == provider)?;
        self.get(provider, if tier == "fast" { fast } else { catalogue::known(provider)?.default_model })
    }
}

fn is_unsupported(provider: &str) -> bool {
    UNSUPPORTED.iter().any(|(id, _)| *id == provider)
}

/// Objects merge field by field; anything else is replaced.
pub fn merge_json(base: &mut Value, patch: &Value) {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            patch.iter().for_each(|(name, value)| merge_json(base.entry(name).or_insert(Value::Null), value));
        }
        (base, patch) => *base = patch.clone(),
    }
}
