//! `pihost auth`.

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, Subcommand};
use pihost_config::{Dirs, load_registry, remove_key};
use pihost_model::Registry;
use pihost_tui::Terminal;
use serde_json::json;

use crate::args::Args;
use crate::onboarding;
use crate::stdio::{complain, has_terminal, say};

/// Save, check and remove API keys
#[derive(Parser)]
#[command(name = "pihost auth", bin_name = "pihost auth")]
pub struct Auth {
    /// The configuration folder [default: ~/.pi/agent]
    #[arg(long, global = true, value_name = "DIR")]
    agent_dir: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Ask for a provider's key, and save it in auth.json
    Login {
        provider: Option<String>,
        /// Accepted for Pi's sake: a key is the only way
        #[arg(long)]
        api_key: bool,
        #[arg(long, hide = true)]
        no_browser: bool,
    },
    /// Remove a provider's entry from auth.json
    Logout { provider: String },
    /// Print ready, not_ready or invalid, and exit with 0, 1 or 2. It uses no network
    Check {
        #[command(flatten)]
        whose: Whose,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
        /// Print the key too
        #[arg(long)]
        credentials: bool,
        #[arg(long, hide = true)]
        no_refresh: bool,
    },
    /// Print the key that requests would use
    PrintApiKey(Whose),
    #[command(hide = true)]
    PrintBearerToken {
        #[arg(allow_hyphen_values = true)]
        ignored: Vec<String>,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Whose {
    /// A provider's id
    #[arg(long, value_name = "ID")]
    provider: Option<String>,
    /// A model, whose provider is meant
    #[arg(long, value_name = "PATTERN")]
    model: Option<String>,
}

impl Whose {
    fn provider(&self, registry: &Registry) -> Result<String> {
        match (&self.provider, &self.model) {
            (Some(provider), _) => registry.provider_named(provider).map(Into::into),
            (None, model) => Ok(registry.find(None, model.as_deref().unwrap_or_default())?.0.provider.clone()),
        }
    }
}

pub async fn run(auth: Auth, before: &Args) -> Result<u8> {
    let dirs = Dirs::discover(auth.agent_dir.as_deref().or(before.agent_dir.as_deref()))?;
    match auth.action {
        Action::Login { provider, .. } => {
            provider.iter().try_for_each(|name| load_registry(&dirs)?.provider_named(name).map(drop))?;
            ensure!(
                has_terminal(),
                "logging in needs a terminal. Without one, set the provider's variable, or pass --api-key"
            );
            let saved = onboarding::take_key(&mut Terminal::default(), &dirs, provider.as_deref()).await?;
            say(format!("Saved the key for {}.", saved.context("no key was saved")?))?;
        }
        Action::Logout { provider } if remove_key(&dirs, &provider)? => {
            say(format!("Removed the entry for {provider}."))?
        }
        Action::Logout { provider } => say(format!("Nothing is stored for {provider}."))?,
        Action::Check { whose, json, credentials, .. } => return check(&dirs, &whose, json, credentials).await,
        Action::PrintApiKey(whose) => {
            let registry = load_registry(&dirs)?;
            let provider = whose.provider(&registry)?;
            say(registry.key(&provider).await?.with_context(|| format!("{provider} has no key, and needs none"))?.0)?;
        }
        Action::PrintBearerToken { .. } => {
            bail!("pihost cannot use subscription sign-ins. `print-api-key` prints a key.")
        }
    }
    Ok(0)
}

async fn check(dirs: &Dirs, whose: &Whose, as_json: bool, with_key: bool) -> Result<u8> {
    let mut report = json!({"status": "ready", "provider": whose.provider});
    let finding = async {
        let registry = load_registry(dirs).map_err(|error| (2, "invalid_state", error))?;
        let provider = whose.provider(&registry).map_err(|error| (1, "provider_not_found", error))?;
        report["provider"] = provider.as_str().into();
        registry.key(&provider).await.map_err(|error| (1, "credentials_not_configured", error.into()))
    };
    let (code, key) = match finding.await {
        Ok(key) => {
            report["authType"] = "api_key".into();
            (0, key.map(|(key, _)| key).filter(|_| with_key))
        }
        Err((code, reason, error)) => {
            complain(error);
            (report["status"], report["reason"]) =
                (if code == 1 { "not_ready" } else { "invalid" }.into(), reason.into());
            (code, None)
        }
    };
    key.iter().for_each(|key| report["credentials"] = key.as_str().into());
    say(if as_json {
        report.to_string()
    } else {
        key.unwrap_or_else(|| report["status"].as_str().unwrap_or_default().into())
    })?;
    Ok(code)
}
