//! Finding a hub and its token, and starting one if none is running.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use reqwest::Url;

use crate::discovery::HubFiles;
use crate::member::Surroundings;
use crate::settings::{TOKEN_VARIABLE, USUAL_POOL};

pub(super) struct Address {
    pub url: Url,
    pub token: String,
}

pub(super) struct Finder {
    home: PathBuf,
    chosen: Option<Url>,
    token: Option<String>,
    /// Never if a server was chosen.
    pub starts_hub: bool,
    last: Mutex<Option<Arc<Address>>>,
    hub_started_at: Mutex<Option<Instant>>,
}

impl Finder {
    pub fn new(Surroundings { home, server, token, .. }: Surroundings, starts_hub: bool) -> Result<Self> {
        let chosen = server.as_deref().map(parse_url).transpose()?;
        let (starts_hub, (last, hub_started_at)) = (starts_hub && chosen.is_none(), Default::default());
        Ok(Self { home, chosen, token, starts_hub, last, hub_started_at })
    }

    /// The hub that was last found.
    pub fn last(&self) -> Option<Arc<Address>> {
        self.last.lock().clone()
    }

    pub fn find(&self, pool: &str) -> Result<Arc<Address>> {
        let address = Arc::new(self.locate(pool)?);
        Ok(self.last.lock().insert(address).clone())
    }

    /// Reads the files again each time, since a restarted hub has a new port and token.
    fn locate(&self, pool: &str) -> Result<Address> {
        let (Self { home, chosen, token, .. }, mut lacks_token) = (self, false);
        if let (Some(url), Some(token)) = (chosen, token) {
            return Ok(Address { url: url.clone(), token: token.clone() });
        }
        for files in [pool, USUAL_POOL].map(|pool| HubFiles::of(home, pool)) {
            let announced = files.live().and_then(|hub| parse_url(&hub.local_url).ok());
            // A hub's secret goes to that hub alone.
            let Some(url) = announced.filter(|url| chosen.as_ref().is_none_or(|chosen| chosen == url)) else {
                continue;
            };
            // One that was restarted by hand with its old token has no file for it.
            let last = || self.last().filter(|last| last.url == url).map(|last| last.token.clone());
            match token.clone().or_else(|| files.token()).or_else(last) {
                Some(token) => return Ok(Address { url, token }),
                None => lacks_token = true,
            }
        }
        if self.starts_hub {
            self.start_hub(pool)?;
            bail!("starting a hub");
        }
        ensure!(chosen.is_none() && !lacks_token, "the hub needs a token. Give it in {TOKEN_VARIABLE}");
        bail!("no hub is running. Start one with `pihost hub`, or give --server-url")
    }

    /// Several members may do this at once. All the hubs but one then end.
    pub fn start_hub(&self, pool: &str) -> Result<()> {
        let mut started = self.hub_started_at.lock();
        if started.is_some_and(|started| started.elapsed() < Duration::from_secs(1)) {
            return Ok(());
        }
        *started = Some(Instant::now());
        let is_setting =
            |name: &str| name.starts_with("PI_COMS_NET_") && !["HOST", "PORT"].iter().any(|end| name.ends_with(end));
        let settings = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_setting));
        let mut hub = tokio::process::Command::new(std::env::current_exe().context("cannot start a hub")?);
        hub.args(["hub", &format!("--project={pool}"), "--until-idle"]).current_dir("/");
        hub.env_clear().envs(settings).env("HOME", &self.home);
        hub.envs(self.token.iter().map(|token| (TOKEN_VARIABLE, token)));
        hub.stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(drop)
            .context("cannot start a hub")
    }
}

fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.context("the server's URL must start with http://, https://, nats:// or tls://")
}
