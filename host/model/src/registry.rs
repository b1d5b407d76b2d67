//! The models that a user can reach: the catalogue, patched by `models.json`, with their credentials.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::catalogue::{self, FAST_MODELS, PROVIDERS};
use crate::credentials::{Access, AuthFile, Azure, Environment, KeySource, variables_in};
use crate::error::{ErrorKind, ModelError};
use crate::model::{Api, Model, ThinkingLevel};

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

/// A model, and the thinking level that was named with it.
pub type Scoped = (Arc<Model>, Option<ThinkingLevel>);

fn split_level(pattern: &str) -> (&str, Option<ThinkingLevel>) {
    let suffix = pattern.rsplit_once(':').and_then(|(name, level)| Some((name, level.parse().ok()?)));
    suffix.map_or((pattern, None), |(name, level)| (name, Some(level)))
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

    fn environment(&self, provider: &str) -> Environment {
        Environment(self.auth.providers.get(provider).map(|stored| stored.env.clone()).unwrap_or_default())
    }

    /// The key as written, which may still be a command or name a variable.
    fn key_value(&self, provider: &str) -> Option<(String, KeySource)> {
        let env = self.environment(provider);
        let written = |value: &String, source| env.can_resolve(value).then(|| (value.clone(), source));
        let variables = catalogue::known(provider).map_or(&[][..], |known| known.key_variables);
        (self.given.get(provider).map(|key| (key.clone(), KeySource::Flag)))
            .or_else(|| written(self.auth.providers.get(provider)?.key.as_ref()?, KeySource::AuthFile))
            .or_else(|| written(self.config.providers.get(provider)?.api_key.as_ref()?, KeySource::ModelsFile))
            .or_else(|| variables.iter().find_map(|name| Some((env.get(name)?, KeySource::Variable(name)))))
    }

    /// Whether the provider has a key, or is the user's own and asks for none, as local servers do.
    pub fn is_usable(&self, provider: &str) -> bool {
        let keyless = || self.config.providers.get(provider).is_some_and(|config| config.api_key.is_none());
        !is_unsupported(provider)
            && (self.key_value(provider).is_some() || catalogue::known(provider).is_none() && keyless())
    }

    /// Why `provider` is not usable, and what to do about it.
    pub fn missing_key(&self, provider: &str) -> String {
        let configured = self.config.providers.get(provider).and_then(|config| config.api_key.as_deref());
        let variable = configured.and_then(|value| variables_in(value).next());
        let variable = variable.or(catalogue::known(provider).map(|known| known.key_variables[0]));
        let set = variable.map(|name| format!("Set {name}, or pass")).unwrap_or_else(|| "Pass".into());
        let signed_in = self.auth.providers.get(provider).is_some_and(|stored| stored.r#type == "oauth");
        let note = if signed_in { " (pihost cannot use the subscription sign-in in auth.json)" } else { "" };
        format!(
            "there is no API key for {provider}{note}. {set} --api-key, or save one with `pihost auth login {provider}`."
        )
    }

    /// The variables that hold, or may hold, a model key. Commands do not inherit them.
    pub fn secret_variables(&self) -> BTreeSet<String> {
        let configured =
            self.config.providers.values().flat_map(|config| config.api_key.iter().chain(config.headers.values()));
        let written = configured.chain(self.auth.providers.values().filter_map(|stored| stored.key.as_ref()));
        let usual = PROVIDERS.iter().flat_map(|provider| provider.key_variables).copied();
        let ordinary = |name: &&str| ["HOME", "PATH", "USER", "LOGNAME", "PWD", "SHELL", "HOSTNAME"].contains(name);
        let named = written.flat_map(|value| variables_in(value)).filter(|name| !ordinary(name));
        usual.chain(["ANTHROPIC_OAUTH_TOKEN"]).chain(named).map(str::to_owned).collect()
    }

    /// Whether either file names the provider.
    pub fn is_configured(&self, provider: &str) -> bool {
        self.auth.providers.contains_key(provider) || self.config.providers.contains_key(provider)
    }

    /// The providers with an entry in `auth.json`, and each entry's type.
    pub fn stored(&self) -> impl Iterator<Item = (&str, &str)> {
        self.auth.providers.iter().map(|(provider, stored)| (provider.as_str(), stored.r#type.as_str()))
    }

    /// The provider's key and where it came from, with any command run. `None` for a server that needs none.
    pub async fn key(&self, provider: &str) -> Result<Option<(String, &'static str)>, ModelError> {
        Ok(self.sourced_key(provider).await?.map(|(key, source)| (key, source.name())))
    }

    async fn sourced_key(&self, provider: &str) -> Result<Option<(String, KeySource)>, ModelError> {
        if !self.is_usable(provider) {
            return Err(ModelError::new(ErrorKind::Credentials, self.missing_key(provider)));
        }
        let (value, source) = match self.key_value(provider) {
            Some(written @ (_, KeySource::AuthFile | KeySource::ModelsFile)) => written,
            literal => return Ok(literal),
        };
        let kept = self.resolved.lock().get(provider).cloned().filter(|_| source == KeySource::AuthFile);
        let key = match kept {
            Some(key) => key,
            None => self.environment(provider).resolve(&value).await.map_err(|why| {
                ModelError::fatal(format!("cannot get the key in {} for {provider}: {why}", source.name()))
            })?,
        };
        self.resolved.lock().insert(provider.into(), key.clone());
        Ok(Some((key.trim().to_owned(), source)))
    }

    pub(crate) async fn access(&self, model: &Model) -> Result<Access, ModelError> {
        let provider = model.provider.as_str();
        let (key, env) = (self.sourced_key(provider).await?, self.environment(provider));
        let failed = |what: String, why: String| ModelError::fatal(format!("cannot get {what} for {provider}: {why}"));
        let mut headers = Vec::new();
        for (name, value) in &model.headers {
            headers.push((
                name.clone(),
                env.resolve(value).await.map_err(|why| failed(format!("the header {name}"), why))?,
            ));
        }
        let located = if provider == "azure" || model.api == "azure-openai-responses" {
            Azure::locate(model, &env).map(|(url, azure)| (url, Some(azure)))
        } else {
            env.fill_url(&model.base_url).map(|url| (url, None))
        };
        let (base_url, azure) = located.map_err(|why| failed("the address".into(), why))?;
        let also_bearer = self.config.providers.get(provider).is_some_and(|config| config.auth_header);
        Ok(Access { base_url, provider: provider.into(), key, also_bearer, headers, azure })
    }
}

fn is_unsupported(provider: &str) -> bool {
    UNSUPPORTED.iter().any(|(id, _)| *id == provider)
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

/// Objects merge field by field; anything else is replaced.
pub fn merge_json(base: &mut Value, patch: &Value) {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            patch.iter().for_each(|(name, value)| merge_json(base.entry(name).or_insert(Value::Null), value));
        }
        (base, patch) => *base = patch.clone(),
    }
}
