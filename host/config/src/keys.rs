//! The files that say which models there are, and hold their keys.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use pihost_model::Registry;
use serde_json::json;

use crate::dirs::Dirs;
use crate::json::{read_json, read_jsonc, update_json};

pub fn auth_file(dirs: &Dirs) -> PathBuf {
    dirs.agent.join("auth.json")
}

pub fn load_registry(dirs: &Dirs) -> Result<Registry> {
    let models = dirs.agent.join("models.json");
    Registry::new(read_jsonc(&models)?, read_json(&auth_file(dirs))?).with_context(|| models.display().to_string())
}

/// Takes the place of any sign-in for that provider. The entry's `env` stays.
pub fn save_key(dirs: &Dirs, provider: &str, key: &str) -> Result<()> {
    // In that file `$`, and `!` at the start, have meanings of their own.
    let literal = key.trim().replace('$', "$$").replace('!', "$!");
    if auth_file(dirs).exists() {
        fs::set_permissions(auth_file(dirs), Permissions::from_mode(0o600)).context("cannot make auth.json private")?;
    }
    update_json(&auth_file(dirs), |auth| {
        let mut entry = json!({"type": "api_key", "key": literal});
        auth[provider].get("env").into_iter().for_each(|env| entry["env"] = env.clone());
        auth[provider] = entry;
    })
}

/// False if nothing was stored.
pub fn remove_key(dirs: &Dirs, provider: &str) -> Result<bool> {
    let (file, mut was_stored) = (auth_file(dirs), false);
    if file.exists() {
        update_json(&file, |auth| {
            was_stored = auth.as_object_mut().and_then(|all| all.shift_remove(provider)).is_some()
        })?;
    }
    Ok(was_stored)
}
