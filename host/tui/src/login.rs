//! Asking for a provider's key.

use anyhow::Result;
use pihost_agent::screen::{Dialog, Form, Screen};
use pihost_config::{Dirs, auth_file, save_key};
use pihost_model::Registry;

use crate::Terminal;

/// Where the questions appear: by themselves, or within a session.
pub enum Asker<'a> {
    Terminal(&'a mut Terminal),
    Screen(&'a Screen),
}

impl Asker<'_> {
    async fn ask(&mut self, title: &str, form: Form) -> Result<Option<String>> {
        match self {
            Self::Terminal(terminal) => terminal.ask(Dialog::new(None, title, form)).await,
            Self::Screen(screen) => Ok(screen.ask(Dialog::new(None, title, form)).await),
        }
    }
}

/// Asks whose key it is, unless `provider` says, and saves it. Gives the provider, or `None` if the user backs out.
pub async fn take_key(
    dirs: &Dirs,
    registry: &Registry,
    provider: Option<&str>,
    mut asker: Asker<'_>,
) -> Result<Option<String>> {
    let providers = registry.providers().map(String::from).collect();
    let provider = match provider {
        Some(named) => Some(registry.provider_named(named)?.to_owned()),
        None => asker.ask("Whose key is it?", Form::Select(providers)).await?,
    };
    let Some(provider) = provider else { return Ok(None) };
    let is_signed_in = registry.stored().any(|stored| stored == (&provider, "oauth"));
    let note = if is_signed_in { " It takes the place of the subscription sign-in there, for Pi too." } else { "" };
    let file = dirs.places.short(&auth_file(dirs));
    let title = format!("Paste your {provider} key.\nIt is saved in {file}, which only you can read.{note}");
    let key = asker.ask(&title, Form::Secret(String::new())).await?;
    key.filter(|key| !key.trim().is_empty()).map(|key| save_key(dirs, &provider, &key).map(|()| provider)).transpose()
}
