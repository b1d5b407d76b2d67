//! How each tool reaches the model.

use serde::Deserialize;

/// A server that has no `exposure` is direct if it has no more tools than this, and nor have all such servers together.
const FEW_OF_ONE: usize = 20;
const FEW_OF_ALL: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Exposure {
    #[default]
    Auto,
    Direct,
    #[serde(alias = "codemode", alias = "codemode-deferred")]
    Deferred,
    Hidden,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub description: Option<String>,
    exposure: Option<Exposure>,
    /// In the order of the file.
    tool_exposure: Vec<(String, Exposure)>,
}

impl Settings {
    pub fn usual(&self) -> Exposure {
        self.exposure.unwrap_or_default()
    }

    /// An exact name wins, and then the first pattern.
    pub fn of(&self, tool: &str) -> Exposure {
        let exact = self.tool_exposure.iter().find(|(name, _)| name == tool);
        let rule = exact.or_else(|| self.tool_exposure.iter().find(|(pattern, _)| matches(pattern, tool)));
        rule.map_or(self.usual(), |(_, exposure)| *exposure)
    }

    /// Whether any tool could be one of these.
    pub fn may_be(&self, wanted: &[Exposure]) -> bool {
        wanted.contains(&self.usual()) || self.tool_exposure.iter().any(|(_, exposure)| wanted.contains(exposure))
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let mut parts = rest.split('*');
    let inner = name.strip_prefix(start).and_then(|name| name.strip_suffix(parts.next_back()?));
    inner.and_then(|inner| parts.try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

/// Given each server's number of `Auto` tools, whether they are few enough to be offered directly.
pub fn are_few(counts: impl Iterator<Item = usize>) -> impl Iterator<Item = bool> {
    counts.scan(0, |total, count| {
        let fits = count <= FEW_OF_ONE && *total + count <= FEW_OF_ALL;
        *total += if fits { count } else { 0 };
        Some(fits)
    })
}

#[cfg(test)]
mod tests {
    use pihost_sdk::json;

    use super::Exposure::*;
    use super::*;

    #[test]
    fn an_exact_name_beats_the_first_pattern_which_beats_the_server() {
        let rules = json!([["get_*", "codemode"], ["*e*_x", "hidden"], ["get_me", "direct"]]);
        let settings = Settings::deserialize(json!({"toolExposure": rules})).unwrap();
        assert_eq!(
            ["get_me", "get_x", "set_x", "put_x"].map(|tool| settings.of(tool)),
            [Direct, Deferred, Hidden, Auto]
        );
    }

    #[test]
    fn a_large_server_leaves_room_for_the_small_ones_after_it() {
        assert_eq!(are_few([21, 20, 15, 6, 5].into_iter()).collect::<Vec<_>>(), [false, true, true, false, true]);
    }
}
