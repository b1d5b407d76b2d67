//! The regular expressions of `bashToolPatterns`, which are JavaScript's.

use serde::{Deserialize, Deserializer};

use crate::yaml;

pub struct Regex {
    pub(crate) source: String,
    /// Text that every match contains. Looking for it first spares nearly every search.
    needed: Vec<String>,
    /// The letter pairs of what is needed, options aside.
    needed_pairs: Pairs,
    /// It is about the shell's own syntax, such as a pipe, which no single command's words would show.
    pub(crate) about_syntax: bool,
    engine: Engine,
}

/// A summary of the pairs of neighbouring letters in some text. Comparing two takes no time.
#[derive(Clone, Copy)]
pub(crate) struct Pairs(u128);

impl Pairs {
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a String>) -> Self {
        let pairs = texts.into_iter().flat_map(|text| text.as_bytes().windows(2));
        Self(pairs.fold(0, |bits, pair| bits | 1 << (pair[0].wrapping_mul(37).wrapping_add(pair[1]) % 128)))
    }
}

enum Engine {
    /// Takes linear time, whatever the pattern.
    Linear(regex_lite::Regex),
    /// For look-around, back-references and the spellings that only JavaScript has.
    Backtracking(Box<regress::Regex>),
}

impl Regex {
    pub fn new(source: &str) -> Result<Self, String> {
        if source.trim().is_empty() {
            return Err("an empty pattern would match every command".into());
        }
        let means_the_same = ![r"\<", r"\>", "[]", "[^]"].iter().any(|spelling| source.contains(spelling));
        let engine = match regex_lite::Regex::new(source) {
            Ok(regex) if means_the_same => Engine::Linear(regex),
            _ => Engine::Backtracking(
                regress::Regex::new(source)
                    .map_err(|why| format!("`{source}` is not a regular expression: {why}"))?
                    .into(),
            ),
        };
        let needed = needed_text(source).unwrap_or_default();
        let needed_pairs = Pairs::of(needed.iter().filter(|needed| !needed.starts_with('-')));
        Ok(Self { needed_pairs, source: source.into(), about_syntax: is_about_syntax(source, &needed), needed, engine })
    }

    /// Whether text with these pairs could have the words that a match needs.
    pub(crate) fn could_match_pairs(&self, pairs: Pairs) -> bool {
        self.needed_pairs.0 & !pairs.0 == 0
    }

    /// Whether `text` has the words that a match needs. Options are left out, since they have other spellings.
    pub(crate) fn could_match_words(&self, text: &str) -> bool {
        self.needed.iter().filter(|needed| !needed.starts_with('-')).all(|needed| text.contains(needed.as_str()))
    }

    pub(crate) fn is_in(&self, text: &str) -> bool {
        self.starts_in(text, |_| true)
    }

    /// Whether a match starts at a position that `counts`.
    pub(crate) fn starts_in(&self, text: &str, counts: impl Fn(usize) -> bool) -> bool {
        self.needed.iter().all(|needed| text.contains(needed.as_str()))
            && match &self.engine {
                Engine::Linear(regex) => regex.find_iter(text).any(|found| counts(found.start())),
                Engine::Backtracking(regex) => regex.find_iter(text).any(|found| counts(found.start())),
            }
    }
}

fn is_about_syntax(source: &str, needed: &[String]) -> bool {
    let sets_variable = |needed: &String| {
        needed.split_once('=').is_some_and(|(name, _)| name.len() > 1 && !name.contains(char::is_lowercase))
    };
    source.replace("(?<", "").contains(['>', '<', '&', '`'])
        || [r"\|", "[|]", r"\$", r"\{"].iter().any(|syntax| source.contains(syntax))
        || needed.iter().any(sets_variable)
}

impl<'de> Deserialize<'de> for Regex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::checked_text(deserializer, Self::new)
    }
}

/// The runs of plain text outside any group. `None` if the pattern has a part that makes them uncertain.
fn needed_text(source: &str) -> Option<Vec<String>> {
    let (mut runs, mut run, mut depth, mut letters) = (Vec::new(), String::new(), 0, source.chars());
    while let Some(letter) = letters.next() {
        let mut plain = None;
        match letter {
            '\\' => match letters.next()? {
                'b' | 'B' | 's' | 'S' | 'w' | 'W' | 'd' | 'D' | 'n' | 't' | 'r' => {}
                escaped if escaped.is_ascii_punctuation() => plain = Some(escaped),
                _ => return None,
            },
            '[' => loop {
                match letters.next()? {
                    '\\' => _ = letters.next(),
                    '[' => return None,
                    ']' => break,
                    _ => {}
                }
            },
            // Inline flags change what plain text means.
            '(' if letters.as_str().strip_prefix('?').is_some_and(|rest| !rest.starts_with([':', '=', '!', '<'])) => {
                return None;
            }
            '(' => depth += 1,
            ')' => depth -= 1,
            '|' if depth == 0 => return None,
            '?' | '*' => _ = run.pop(),
            '{' => {
                run.pop();
                letters.find(|letter| !letter.is_ascii_digit() && *letter != ',').filter(|end| *end == '}')?;
            }
            ']' => return None,
            '+' | '.' | '^' | '$' | ' ' => {}
            _ => plain = Some(letter),
        }
        match plain.filter(|_| depth == 0) {
            Some(letter) => run.push(letter),
            None => runs.push(std::mem::take(&mut run)),
        }
    }
    runs.push(run);
    runs.retain(|run| run.len() > 1);
    Some(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cuts_never_change_what_javascript_would_find() {
        let pieces = ["ab", "b", "?", "*", "+", "|", "(", ")", "[ab]", r"\b", r"\.", "{0,1}", "(?!b)", r"\>", " ", "^"];
        let texts = ["", "a", "ab", "abb", "aab", "b.", "ab.ab", "ab> b", "abab", "bb ab"];
        for number in 0..pieces.len().pow(4) {
            let source: String = (0..4).map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]).collect();
            let (Ok(ours), Ok(reference)) = (Regex::new(&source), regress::Regex::new(&source)) else { continue };
            for text in texts {
                assert_eq!(ours.is_in(text), reference.find(text).is_some(), "/{source}/ on {text:?}");
            }
        }
    }
}
