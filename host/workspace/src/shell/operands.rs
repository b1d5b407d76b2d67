//! Tells a command's options from its operands.

use super::{Word, is_among};

/// A command's arguments, sorted the way GNU programs do it: options may come anywhere before `--`.
#[derive(Default)]
pub(super) struct Arguments {
    /// Each as `-x` or `--name`, with its value if it takes one.
    options: Vec<(String, Option<Word>)>,
    pub operands: Vec<Word>,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Gnu,
    Leading,
    Unclustered,
}

impl Arguments {
    /// `valued` lists, with spaces between, the options that take a value.
    pub fn parse(words: &[Word], valued: &str) -> Self {
        Self::sort(words, valued, Style::Gnu)
    }

    /// As `parse`, but options end at the first operand, as they do for a program that runs another.
    pub fn leading(words: &[Word], valued: &str) -> Self {
        Self::sort(words, valued, Style::Leading)
    }

    /// As `parse`, but one dash starts one option, as in `gcc -Wno-unused`.
    pub fn unclustered(words: &[Word], valued: &str) -> Self {
        Self::sort(words, valued, Style::Unclustered)
    }

    fn sort(words: &[Word], valued: &str, style: Style) -> Self {
        let takes_value = |option: &str| is_among(valued, option);
        let (mut sorted, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let part = |text: &str| word.with(text);
            let lead = if style == Style::Unclustered { "-" } else { "--" };
            if word.text == "--" {
                break;
            } else if word.text.starts_with(lead) || takes_value(&word.text) {
                sorted.options.push(match word.text.split_once('=') {
                    Some((name, value)) => (name.into(), Some(part(value))),
                    None => (word.text.clone(), takes_value(&word.text).then(|| words.next().cloned()).flatten()),
                });
            } else if let Some(letters) = word.text.strip_prefix('-').filter(|letters| !letters.is_empty()) {
                for (at, letter) in letters.char_indices() {
                    let (name, rest) = (format!("-{letter}"), &letters[at + letter.len_utf8()..]);
                    if takes_value(&name) {
                        sorted
                            .options
                            .push((name, if rest.is_empty() { words.next().cloned() } else { Some(part(rest)) }));
                        break;
                    }
                    sorted.options.push((name, None));
                }
            } else {
                sorted.operands.push(word.clone());
                if style == Style::Leading {
                    break;
                }
            }
        }
        sorted.operands.extend(words.cloned());
        sorted
    }

    /// Whether any of `names`, with spaces between, was given. A long option may be shortened, as GNU allows.
    pub fn has(&self, names: &str) -> bool {
        let means = |given: &str, name: &str| given == name || given.len() > 3 && name.starts_with(given);
        self.options.iter().any(|(given, _)| names.split(' ').any(|name| means(given, name)))
    }

    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        let wanted = self.options.iter().filter(|(given, _)| is_among(names, given));
        wanted.filter_map(|(_, value)| value.as_ref())
    }

    pub fn value<'a>(&'a self, names: &'a str) -> Option<&'a Word> {
        self.values(names).last()
    }
}
