//! Which model a run uses.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use pihost_agent::text::without_controls;
use pihost_config::Settings;
use pihost_model::{Model, Registry, ThinkingLevel};
use pihost_session::Session;

use crate::args::Args;

pub const NO_CREDENTIALS: &str = "there is no API key for any model. Do one of these:
  - set a key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY;
  - run pihost in a terminal, which offers to save a key or to use a local server (Ollama, llama.cpp, LM Studio);
  - run `pihost demo` for an offline tour.";

/// The flags' model, else the session's, else the first in scope, else the settings', else that of the first provider with a key.
pub fn choose(
    args: &Args,
    registry: &mut Registry,
    settings: &Settings,
    session: &Session,
    warnings: &mut Vec<String>,
) -> Result<Option<(Arc<Model>, ThinkingLevel)>> {
    let scope = if args.models.is_empty() { &settings.enabled_models } else { &args.models };
    let in_scope = || {
        let scoped: Vec<_> = scope.iter().flat_map(|pattern| registry.matching(pattern)).collect();
        let is_default = |model: &Model| Some(&model.id) == settings.default_model.as_ref() && args.models.is_empty();
        scoped.iter().find(|(model, _)| is_default(model)).or(scoped.first()).cloned()
    };
    // With --api-key, a model that has no other key counts too.
    let named = args.model.as_ref().or(args.models.first().filter(|_| args.api_key.is_some() && in_scope().is_none()));
    let (model, suffix) = match (named, &args.provider) {
        (None, None)
            if session.model().is_none()
                && let Some(scoped) = in_scope() =>
        {
            scoped
        }
        (Some(pattern), provider) => registry.find(provider.as_deref(), pattern)?,
        (None, Some(provider)) => {
            let model = registry.default_of(registry.provider_named(provider)?);
            (model.with_context(|| format!("provider \"{provider}\" has no models. List some in models.json."))?, None)
        }
        (None, None) => match remembered(registry, settings, session, warnings) {
            Some(model) => (model, None),
            None => return Ok(None),
        },
    };
    if let Some(key) = &args.api_key {
        registry.use_key(&model.provider, key);
    }
    if !registry.is_usable(&model.provider) {
        bail!(registry.missing_key(&model.provider));
    }
    let unmatched = args.models.iter().filter(|pattern| registry.matching(pattern).is_empty());
    warnings.extend(unmatched.map(|pattern| format!("No model that has a key matches \"{pattern}\".")));
    let for_model = settings.model_thinking_levels.get(&model.reference()).copied();
    let thinking =
        args.thinking.or(suffix).or(session.thinking()).or(for_model).unwrap_or(settings.default_thinking_level);
    Ok(Some((model, thinking)))
}

fn remembered(
    registry: &Registry,
    settings: &Settings,
    session: &Session,
    warnings: &mut Vec<String>,
) -> Option<Arc<Model>> {
    let of_session = session.model().map(|(provider, id)| (Some(provider), id));
    let of_settings = settings.default_model.as_deref().map(|id| (settings.default_provider.as_deref(), id));
    let mut passed_over = Vec::new();
    let chosen = of_session.into_iter().chain(of_settings).find_map(|(provider, id)| {
        match registry.find(provider, id) {
            Ok((model, _)) if registry.is_usable(&model.provider) => return Some(model),
            Ok((model, _)) => passed_over.push((id, registry.missing_key(&model.provider))),
            Err(error) => passed_over.push((id, error.to_string())),
        }
        None
    });
    let preferred = || settings.default_provider.as_deref().filter(|provider| registry.is_usable(provider));
    let chosen = chosen.or_else(|| registry.default_of(preferred()?)).or_else(|| registry.default_model())?;
    warnings
        .extend(passed_over.iter().map(|(id, why)| format!("Using {} in place of {id}: {why}", chosen.reference())));
    Some(chosen)
}

pub fn list(registry: &Registry, search: &str) -> Result<()> {
    let mut models = registry.available();
    if models.is_empty() {
        bail!(NO_CREDENTIALS);
    }
    models.retain(|model| model.reference().to_lowercase().contains(&search.to_lowercase()));
    ensure!(!models.is_empty(), "no model that has a key matches \"{search}\"");
    let widest = |field: fn(&Model) -> &str| models.iter().map(|model| field(model).len()).max().unwrap_or(0).max(8);
    let (providers, ids, mut out) =
        (widest(|model| &model.provider), widest(|model| &model.id), io::BufWriter::new(io::stdout()));
    writeln!(out, "{:providers$}  {:ids$}  context  max-out  thinking  images  $/M in  $/M out", "provider", "model")?;
    for model in &models {
        let count = |tokens: u64| {
            let (unit, letter) = if tokens >= 1_000_000 { (1e6, 'M') } else { (1e3, 'K') };
            format!("{}{letter}", (tokens as f64 / unit * 10.0).round() / 10.0)
        };
        let [context, output] = [model.context_window, model.max_tokens].map(count);
        let [thinking, images] = [model.reasoning, model.sees_images()].map(|has| if has { "yes" } else { "no" });
        let ([provider, id], cost) = ([&model.provider, &model.id].map(|name| without_controls(name)), &model.cost);
        writeln!(
            out,
            "{provider:providers$}  {id:ids$}  {context:7}  {output:7}  {thinking:8}  {images:6}  {:6.2}  {:7.2}",
            cost.input, cost.output
        )?;
    }
    Ok(out.flush()?)
}
