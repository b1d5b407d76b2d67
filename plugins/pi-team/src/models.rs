//! Which model a role gets.

use std::collections::BTreeMap;

use delegation::thinking;
use pihost_sdk::{Context, Result, detached};
use roles::Role;

use crate::config::{Config, FILE};
use crate::request::Wish;

/// The model that the user has chosen for a role, in any of the ways that [`help`] lists, or else the role's own
/// preference if it has a key. `None` means the session's.
async fn chosen(role: &Role, wish: &Wish, typed: &BTreeMap<String, String>, config: &Config) -> Result<Option<String>> {
    let named = typed.get(&role.name).cloned().or(wish.model.clone()).or(role.model()?);
    match (named.or(config.models.get(&role.name).cloned()), &role.preferred_model) {
        (Some(pattern), _) => detached::check_model(Some(&pattern))
            .await
            .map(Some)
            .context(format_args!("{} cannot use {pattern}", role.name)),
        (None, Some(preferred)) => Ok(detached::check_model(Some(preferred)).await.ok()),
        (None, None) => Ok(None),
    }
}

/// The flags that give a role its model, whose key has been fetched. With none, it gets the session's.
pub async fn flags(wish: &Wish, typed: &BTreeMap<String, String>, config: &Config) -> Result<Vec<String>> {
    let role = roles::find(&wish.role)?;
    let model = chosen(&role, wish, typed, config).await?;
    let (model, own_level) = model.as_deref().map(thinking::split).unzip();
    let usual_level = role.thinking()?.map(|written| thinking::level(&written)).transpose();
    let usual_level = usual_level.context(format_args!("in {}", role.variable("THINKING")))?;
    let level = own_level.flatten().or(wish.thinking).or(usual_level);
    let flags = [model.map(|model| format!("--model={model}")), level.map(|level| format!("--thinking={level}"))];
    Ok(flags.into_iter().flatten().collect())
}

/// The model that `flags` name.
pub fn named_by(flags: &[String]) -> Option<&str> {
    flags.iter().find_map(|flag| flag.strip_prefix("--model="))
}

pub fn help(config: &Config) -> String {
    let set: String = config.models.iter().map(|(role, model)| format!("\n  {role}: {model}")).collect();
    format!(
        "A model is what --model takes, such as anthropic/claude-sonnet-4-6:high, or `fast` or `strongest`. The first of these wins:
  /team on --model review=MODEL TASK, or /team add review --model MODEL
  `model` in a preset's entry, under `teams` in {FILE}
  PI_HARNESS_REVIEW_MODEL, or PI_IDC_PLAN_MODEL for an IDC role
  `review: MODEL`, under `models` in {FILE}
  an IDC role's own model, if you have its key
  the lead's model
{}",
        if set.is_empty() { format!("{FILE} sets none.") } else { format!("{FILE} sets:{set}") }
    )
}
