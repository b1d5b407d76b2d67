//! Cuts text into the words that a search compares.

use bm25::Occurrences;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const MAX_TERMS: usize = 32;
const COMMON_WORDS: &str = "a an and are as at be by can did do does for from how i in is it me my of on or our please \
should that the this to us was we were what when where which who why with you";

/// Gives `take` each word in lower case and without accents. `retryCount` is itself and both its parts. Scripts that
/// have no spaces give each character and each pair.
fn each_word(text: &str, mut take: impl FnMut(&str)) {
    let plain: String;
    let text = if text.is_ascii() {
        text
    } else {
        plain = text.nfkd().filter(|letter| !is_combining_mark(*letter)).nfc().collect();
        &plain
    };
    let mut lower = String::new();
    let mut give = |word: &str| {
        if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return take(word);
        }
        lower.clear();
        lower.extend(word.chars().flat_map(char::to_lowercase));
        take(&lower);
    };
    for run in text.split(|letter: char| !letter.is_alphanumeric()).filter(|run| !run.is_empty()) {
        let (mut start, mut previous) = (0, None::<char>);
        for (at, letter) in run.char_indices() {
            match previous.replace(letter) {
                Some(before) if is_unspaced(before) && is_unspaced(letter) => give(&run[start..at + letter.len_utf8()]),
                Some(before) if is_unspaced(before) || is_unspaced(letter) => {}
                Some(before) if before.is_lowercase() && letter.is_uppercase() => {}
                _ => continue,
            }
            give(&run[start..at]);
            start = at;
        }
        give(&run[start..]);
        if start > 0 && !run.contains(is_unspaced) {
            give(run);
        }
    }
}

/// Thai, kana, Han and Hangul.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// Its words, each between spaces, so that a phrase is found whatever punctuation parts them.
pub fn spaced(text: &str) -> String {
    let mut words = String::from(" ");
    each_word(text, |word| words.extend([word, " "]));
    words
}

pub struct Query {
    /// Stems, each once.
    pub terms: Vec<String>,
    /// As [`spaced`] gives them.
    pub phrases: Vec<String>,
    stemmer: Stemmer,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let (stemmer, words) = (Stemmer::create(Algorithm::English), spaced(text));
        let is_telling = |word: &&str| COMMON_WORDS.split(' ').all(|common| common != *word);
        let has_telling = words.split_whitespace().any(|word| is_telling(&word));
        let mut terms = Vec::new();
        for word in words.split_whitespace().filter(|word| !has_telling || is_telling(word)) {
            let stem = stemmer.stem(word).into_owned();
            if terms.len() < MAX_TERMS && !terms.contains(&stem) {
                terms.push(stem);
            }
        }
        let parts: Vec<_> = text.split(['"', '“', '”']).collect();
        let quoted = parts[..parts.len() - 1].iter().skip(1).step_by(2);
        Self { terms, phrases: quoted.map(|phrase| spaced(phrase)).filter(|phrase| phrase != " ").collect(), stemmer }
    }

    pub fn count(&self, text: &str) -> Occurrences {
        let (mut counts, mut words) = (vec![0; self.terms.len()], 0);
        each_word(text, |word| {
            words += 1;
            // Stemming is slow, and changes only a word's end.
            let could_be =
                |term: &String| word.as_bytes().starts_with(&term.as_bytes()[..term.len().saturating_sub(2).max(1)]);
            if self.terms.iter().any(could_be) {
                let stem = self.stemmer.stem(word);
                self.terms.iter().zip(&mut counts).for_each(|(term, count)| *count += u32::from(*term == stem));
            }
        });
        Occurrences { counts, words }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_however_they_are_written() {
        assert_eq!(spaced("retryCount MAX_AGE, Café E0502"), " retry count retrycount max age cafe e0502 ");
        assert_eq!(spaced("DB接続 cafe\u{301}"), " db 接続 接 続 cafe ");
        let query = Query::new("Why is the \"Connection pool\" retrying?");
        assert_eq!(query.phrases, [" connection pool "]);
        let Occurrences { counts, words } = query.count("It retries; connections were connected.");
        assert_eq!((counts, words), (vec![2, 0, 1], 5));
    }

    #[test]
    fn any_text_matches_itself() {
        let pieces =
            ["dying", "skies", "happy", "Relational", "İ", "ß", "語", "한", "é", "\u{301}", " ", "\"", "_", "9", "ies"];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..3000 {
            let text: String = (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let query = Query::new(&text);
            assert!(query.count(&text).counts.iter().all(|count| *count > 0), "{text:?}");
        }
    }
}
