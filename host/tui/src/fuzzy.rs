//! Narrowing a list by what has been typed.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Matching {
    /// Each word's letters in order, and the best match first.
    #[default]
    Fuzzy,
    /// As `Fuzzy`, favouring the starts of a path's parts, and then short paths.
    Paths,
    /// Each word whole, and the list's own order.
    Words,
}

/// The positions of the candidates that match.
pub fn narrow<'a>(query: &str, candidates: impl Iterator<Item = &'a str>, matching: Matching) -> Vec<usize> {
    if query.trim().is_empty() {
        return (0..candidates.count()).collect();
    }
    let kind = if matching == Matching::Words { AtomKind::Substring } else { AtomKind::Fuzzy };
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, kind);
    let mut matcher =
        Matcher::new(if matching == Matching::Paths { Config::DEFAULT.match_paths() } else { Config::DEFAULT });
    let mut buffer = Vec::new();
    let scored = candidates.enumerate().filter_map(|(at, text)| {
        let score = pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher)?;
        Some((std::cmp::Reverse(score), if matching == Matching::Paths { text.len() } else { 0 }, at))
    });
    let mut scored: Vec<_> = scored.collect();
    if matching != Matching::Words {
        scored.sort_unstable();
    }
    scored.into_iter().map(|(.., at)| at).collect()
}
