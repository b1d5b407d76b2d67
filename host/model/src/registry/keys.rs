//! Each provider's key, and what else a request needs to reach it.

use std::collections::BTreeSet;

use super::{Registry, is_unsupported};
use crate::catalogue::{self, PROVIDERS};
use crate::credentials::{Access, Azure, Environment, KeySource, variables_in};
use crate::error::{ErrorKind, ModelError};
use crate::model::Model;

impl Registry {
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
