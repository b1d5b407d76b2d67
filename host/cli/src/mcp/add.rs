//! `pihost mcp add`.

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;
use pihost_servers::mcp::config::{EXPOSURES, Entry, namespace, written_in};
use serde_json::{Map, Value, json};

use super::{Scope, Setting};
use crate::stdio::say;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("transport").args(["command", "url"]).required(true))]
pub struct Add {
    /// Letters, digits, _ and -. Its tools are named mcp__NAME__TOOL
    name: String,
    /// After --, the program and its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
    /// Write the project's .pi/mcp.json
    #[arg(short, long)]
    local: bool,
    /// How the model gets its tools [default: direct if they are few, else deferred]
    #[arg(long, value_parser = EXPOSURES)]
    exposure: Option<String>,
    /// What it offers, in a sentence, for the model
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// A variable for the program. The value may hold ${NAME}, or be a !command
    #[arg(long, value_name = "NAME=VALUE", conflicts_with = "url", help_heading = "Program")]
    env: Vec<String>,
    /// The folder to start it in [default: the project's]
    #[arg(long, value_name = "DIR", conflicts_with = "url", help_heading = "Program")]
    cwd: Option<String>,

    /// The server's streamable HTTP address
    #[arg(long, help_heading = "HTTP")]
    url: Option<String>,
    /// A header for each request. The value may hold ${NAME}, or be a !command
    #[arg(long, value_name = "NAME=VALUE", conflicts_with = "command", help_heading = "HTTP")]
    header: Vec<String>,
    /// Send this variable as a bearer token
    #[arg(long, value_name = "NAME", conflicts_with = "command", help_heading = "HTTP")]
    bearer_token_env_var: Option<String>,
    /// A client that is registered already
    #[arg(long, value_name = "ID", conflicts_with = "command", help_heading = "HTTP")]
    oauth_client_id: Option<String>,
    /// Its secret, which may be ${NAME} or a !command
    #[arg(long, value_name = "SECRET", conflicts_with = "command", help_heading = "HTTP")]
    oauth_client_secret: Option<String>,
    /// The port that the browser comes back to
    #[arg(long, value_name = "PORT", conflicts_with = "command", help_heading = "HTTP")]
    oauth_callback_port: Option<u16>,
    /// The name to register under [default: pihost]
    #[arg(long, value_name = "NAME", conflicts_with = "command", help_heading = "HTTP")]
    oauth_client_name: Option<String>,
    /// Saved for Pi's sake: with no client id, pihost always registers
    #[arg(long, value_name = "MODE", conflicts_with = "command", help_heading = "HTTP")]
    oauth_client_registration: Option<String>,
}

/// A header may also be written as HTTP has it, with a colon.
fn pairs(written: &[String], flag: &str, separators: &[char]) -> Result<Map<String, Value>> {
    let split = |pair: &String| {
        let (name, value) = pair.split_once(separators).filter(|(name, _)| !name.trim().is_empty())?;
        Some((name.trim().into(), if separators.len() > 1 { value.trim() } else { value }.into()))
    };
    written.iter().map(split).collect::<Option<_>>().with_context(|| format!("{flag} takes NAME=VALUE"))
}

fn without_blanks(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
    }
    object
}

impl Add {
    fn entry(&self) -> Result<Value> {
        let mut headers = pairs(&self.header, "--header", &['=', ':'])?;
        if let Some(variable) = &self.bearer_token_env_var {
            let is_name = variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            ensure!(is_name && !variable.is_empty(), "--bearer-token-env-var takes a variable's name, with no $");
            headers.insert("Authorization".into(), format!("Bearer ${{{variable}}}").into());
        }
        Ok(without_blanks(json!({
            "command": self.command.first(),
            "args": self.command.get(1..),
            "env": pairs(&self.env, "--env", &['='])?,
            "cwd": self.cwd,
            "url": self.url,
            "headers": headers,
            "oauth": without_blanks(json!({
                "clientId": self.oauth_client_id,
                "clientSecret": self.oauth_client_secret,
                "callbackPort": self.oauth_callback_port,
                "clientName": self.oauth_client_name,
                "clientRegistration": self.oauth_client_registration,
            })),
            "exposure": self.exposure,
            "description": self.description,
        })))
    }

    pub(super) fn run(&self, setting: &Setting) -> Result<()> {
        let scope = Scope::of(self.local);
        let (name, file, entry) = (&self.name, setting.file(scope), self.entry()?);
        let refused = || format!("cannot add the server {name:?}");
        Entry::parse(name, &entry, &file, &setting.dirs).with_context(refused)?;
        let namesake =
            written_in(&file)?.into_iter().map(|(other, _)| other).find(|other| namespace(other) == namespace(name));
        let rival = namesake.as_ref().filter(|other| *other != name);
        ensure!(rival.is_none(), "{}: its tools would have the names of {}'s", refused(), rival.unwrap_or(name));
        setting.edit(scope, |servers| servers[name] = entry)?;
        let verb = if namesake.is_some() { "Replaced" } else { "Added" };
        say(format!("{verb} the MCP server {name} in {}. `pihost mcp list` checks it.", file.display()))?;
        Ok(setting.distrust().filter(|_| self.local).map_or(Ok(()), say)?)
    }
}
