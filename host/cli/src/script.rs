//! `--script`: prepared replies in the place of a model.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use pihost_config::read_text;
use pihost_model::{Script, ScriptedTurn};

const MAIN_PART: &str = "main";
const AFTERWORD: &str = "The script has no more replies.";

/// The part of the detached agent with this name, or else the main agent's.
pub fn read(path: &Path, detached_name: Option<&str>) -> Result<Script> {
    let text = read_text(path)?.with_context(|| format!("there is no script {}", path.display()))?;
    let mut parts: HashMap<String, Vec<ScriptedTurn>> =
        yaml_serde::from_str(&text).with_context(|| format!("cannot read the script {}", path.display()))?;
    let script = Script::new(Duration::ZERO, AFTERWORD);
    parts.remove(detached_name.unwrap_or(MAIN_PART)).into_iter().flatten().for_each(|turn| script.push(turn));
    Ok(script)
}
