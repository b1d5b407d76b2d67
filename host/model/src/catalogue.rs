//! The built-in providers and their priced models.

use serde_json::Value;

/// One model per line, each starting with its provider, so that a run parses only the lines that it needs.
const MODELS: &str = include_str!("../data/models.jsonl");

pub struct KnownProvider {
    pub id: &'static str,
    /// Where its key may be, in order of preference.
    pub key_variables: &'static [&'static str],
    pub default_model: &'static str,
}

const fn provider(
    id: &'static str,
    key_variables: &'static [&'static str],
    default_model: &'static str,
) -> KnownProvider {
    KnownProvider { id, key_variables, default_model }
}

/// With several keys set and no model chosen, the first of these wins. General-purpose tokens come last.
#[rustfmt::skip]
pub const PROVIDERS: &[KnownProvider] = &[
    provider("anthropic", &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"], "claude-opus-5-5"),
    provider("openai", &["OPENAI_API_KEY"], "gpt-6.2-sol"),
    provider("google", &["GEMINI_API_KEY"], "gemini-4-argon"),
    provider("azure", &["AZURE_OPENAI_API_KEY"], "gpt-6.2-sol"),
    provider("openrouter", &["OPENROUTER_API_KEY"], "moonshotai/kimi-k2.7-code"),
    provider("deepseek", &["DEEPSEEK_API_KEY"], "deepseek-v4-pro"),
    provider("xai", &["XAI_API_KEY"], "grok-4.7"),
    provider("mistral", &["MISTRAL_API_KEY"], "mistral-medium-latest"),
    provider("groq", &["GROQ_API_KEY"], "openai/gpt-oss-120b"),
    provider("cerebras", &["CEREBRAS_API_KEY"], "gpt-oss-120b"),
    provider("together", &["TOGETHER_API_KEY"], "moonshotai/Kimi-K3"),
    provider("fireworks", &["FIREWORKS_API_KEY"], "accounts/fireworks/models/kimi-k3"),
    provider("baseten", &["BASETEN_API_KEY"], "zai-org/GLM-5.3"),
    provider("nvidia", &["NVIDIA_API_KEY"], "nvidia/nemotron-3.5-super-vl-120b-a12b"),
    provider("meta", &["META_API_KEY"], "muse-spark-1.3"),
    provider("vercel-ai-gateway", &["AI_GATEWAY_API_KEY"], "zai/glm-5.3"),
    provider("zai", &["ZAI_API_KEY"], "glm-5.3"),
    provider("zai-coding-cn", &["ZAI_CODING_CN_API_KEY"], "glm-5.3"),
    provider("moonshotai", &["MOONSHOT_API_KEY"], "kimi-k2.7-code"),
    provider("moonshotai-cn", &["MOONSHOT_API_KEY"], "kimi-k2.7-code"),
    provider("kimi-coding", &["KIMI_API_KEY"], "kimi-for-coding"),
    provider("minimax", &["MINIMAX_API_KEY"], "MiniMax-M3"),
    provider("minimax-cn", &["MINIMAX_CN_API_KEY"], "MiniMax-M3"),
    provider("qwen-token-plan", &["QWEN_TOKEN_PLAN_TEAM_API_KEY", "QWEN_TOKEN_PLAN_API_KEY"], "qwen3.8-max"),
    provider("qwen-token-plan-cn", &["QWEN_TOKEN_PLAN_TEAM_CN_API_KEY", "QWEN_TOKEN_PLAN_CN_API_KEY"], "qwen3.8-max"),
    provider("qwen-token-plan-individual", &["QWEN_TOKEN_PLAN_INDIVIDUAL_API_KEY", "QWEN_TOKEN_PLAN_API_KEY"], "qwen3.8-max"),
    provider("qwen-token-plan-individual-cn", &["QWEN_TOKEN_PLAN_INDIVIDUAL_CN_API_KEY", "QWEN_TOKEN_PLAN_CN_API_KEY"], "qwen3.8-max"),
    provider("xiaomi", &["XIAOMI_API_KEY"], "mimo-v2.6-pro"),
    provider("xiaomi-token-plan-cn", &["XIAOMI_TOKEN_PLAN_CN_API_KEY"], "mimo-v2.6-pro"),
    provider("xiaomi-token-plan-ams", &["XIAOMI_TOKEN_PLAN_AMS_API_KEY"], "mimo-v2.6-pro"),
    provider("xiaomi-token-plan-sgp", &["XIAOMI_TOKEN_PLAN_SGP_API_KEY"], "mimo-v2.6-pro"),
    provider("ant-ling", &["ANT_LING_API_KEY"], "Ling-3.1-flash"),
    provider("opencode", &["OPENCODE_API_KEY"], "kimi-k3.1-pro"),
    provider("opencode-go", &["OPENCODE_API_KEY"], "kimi-k3.1-pro"),
    provider("github-copilot", &["COPILOT_GITHUB_TOKEN"], "gpt-6.1-sol"),
    provider("huggingface", &["HF_TOKEN"], "moonshotai/Kimi-K2.7-Code"),
    provider("cloudflare-workers-ai", &["CLOUDFLARE_API_KEY"], "@cf/zai-org/glm-5.3"),
    provider("cloudflare-ai-gateway", &["CLOUDFLARE_API_KEY"], "workers-ai/@cf/zai-org/glm-5.3"),
];

/// For these providers the default model is also the strongest that is meant for everyday work.
pub(crate) const FAST_MODELS: [(&str, &str); 3] =
    [("anthropic", "claude-haiku-5-5"), ("openai", "gpt-6-luna"), ("google", "gemini-flash-latest")];

pub(crate) fn known(id: &str) -> Option<&'static KnownProvider> {
    PROVIDERS.iter().find(|provider| provider.id == id)
}

/// The catalogue's entries for `provider`: all of them, or only the one with this `id`.
pub(crate) fn entries(provider: &str, id: Option<&str>) -> Vec<Value> {
    if known(provider).is_none() {
        return Vec::new();
    }
    let mut prefix = format!("{{\"provider\":\"{provider}\",\"id\":");
    if let Some(id) = id {
        prefix += &Value::from(id).to_string();
    }
    let lines =
        memchr::memmem::find_iter(MODELS.as_bytes(), &prefix).filter_map(|start| MODELS[start..].lines().next());
    lines.map(|line| serde_json::from_str(line).expect("a test parses the whole catalogue")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Api, Model};

    #[test]
    fn every_model_is_usable_and_every_default_exists() {
        let mut count = 0;
        for provider in PROVIDERS {
            assert_eq!(entries(provider.id, Some(provider.default_model)).len(), 1, "{}", provider.id);
            for entry in entries(provider.id, None) {
                let model: Model = serde_json::from_value(entry).unwrap();
                assert!(Api::named(&model.api).is_some(), "{}", model.reference());
                count += 1;
            }
        }
        assert_eq!(count, MODELS.lines().count(), "the catalogue has a provider that PROVIDERS lacks");
    }
}
