//! Thinking levels, alone and after a model's name. As in `--thinking`, letter case does not count.

const LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

pub fn level(written: &str) -> Result<&'static str, String> {
    let level = LEVELS.into_iter().find(|level| level.eq_ignore_ascii_case(written.trim()));
    level.ok_or_else(|| format!("thinking is one of {}, not {written:?}", LEVELS.join(", ")))
}

/// Parts `gpt-5:high` into the model and its level. In `llama3:8b`, it is all the model.
pub fn split(model: &str) -> (&str, Option<&'static str>) {
    let parted = model.rsplit_once(':').and_then(|(name, last)| Some((name, Some(level(last).ok()?))));
    parted.unwrap_or((model, None))
}
