//! Finds an edit's old text in a file, on bytes, so that everything around it stays exactly as it is.

use std::cell::OnceCell;
use std::ops::Range;

use memchr::memmem::Finder;
use unicode_normalization::char::decompose_compatible;

#[derive(Clone, Copy, PartialEq)]
enum Leniency {
    /// CRLF and CR read as LF.
    LineEndings,
    /// Also: look-alike characters read as their plain forms, and spaces at the ends of lines are ignored.
    Typography,
}

/// Text in a normal form, with the way back to where each byte came from.
#[derive(Default)]
struct Folded {
    text: Vec<u8>,
    /// For each byte of `text`, where the character that it came from starts, and how long that is.
    sources: Vec<(u32, u8)>,
}

impl Folded {
    fn new(bytes: &[u8], leniency: Leniency) -> Self {
        let (mut folded, mut at) = (Self::default(), 0);
        for chunk in bytes.utf8_chunks() {
            let mut characters = chunk.valid().chars().peekable();
            while let Some(character) = characters.next() {
                let length =
                    character.len_utf8() + usize::from(character == '\r' && characters.next_if_eq(&'\n').is_some());
                folded.add(character, (at as u32, length as u8), leniency);
                at += length;
            }
            for byte in chunk.invalid() {
                folded.push(&[*byte], (at as u32, 1));
                at += 1;
            }
        }
        folded
    }

    fn add(&mut self, character: char, source: (u32, u8), leniency: Leniency) {
        if character == '\r' || character == '\n' {
            while leniency == Leniency::Typography && self.text.pop_if(|last| matches!(last, b' ' | b'\t')).is_some() {
                self.sources.pop();
            }
            return self.push(b"\n", source);
        }
        let mut push = |plain: char| self.push(plain.encode_utf8(&mut [0; 4]).as_bytes(), source);
        match character {
            _ if leniency == Leniency::LineEndings => push(character),
            '\u{2018}'..='\u{201b}' => push('\''),
            '\u{201c}'..='\u{201f}' => push('"'),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => push('-'),
            _ => decompose_compatible(character, push),
        }
    }

    fn push(&mut self, bytes: &[u8], source: (u32, u8)) {
        self.text.extend_from_slice(bytes);
        self.sources.resize(self.text.len(), source);
    }

    /// The source of `range`, unless it starts or ends inside one of the source's characters.
    fn source_of(&self, range: Range<usize>) -> Option<Range<usize>> {
        let is_boundary = |at: usize| at == 0 || self.sources.get(at) != self.sources.get(at - 1);
        let ((start, _), (last, length)) = (self.sources[range.start], self.sources[range.end - 1]);
        (is_boundary(range.start) && is_boundary(range.end))
            .then(|| start as usize..last as usize + usize::from(length))
    }
}

pub(super) struct Haystack<'a> {
    bytes: &'a [u8],
    folded: [OnceCell<Folded>; 2],
}

impl<'a> Haystack<'a> {
    /// `bytes` are fewer than 4 GiB.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, folded: Default::default() }
    }

    /// Every place where `needle`, which is not empty, occurs under the strictest reading that finds any.
    pub fn find(&self, needle: &str) -> Vec<Range<usize>> {
        let leniently = |leniency: Leniency| {
            let folded = self.folded[leniency as usize].get_or_init(|| Folded::new(self.bytes, leniency));
            let found = occurrences(&folded.text, &Folded::new(needle.as_bytes(), leniency).text);
            found.into_iter().filter_map(|range| folded.source_of(range)).collect()
        };
        let has_cr = needle.contains('\r') || memchr::memchr(b'\r', self.bytes).is_some();
        let strict = if has_cr { leniently(Leniency::LineEndings) } else { occurrences(self.bytes, needle.as_bytes()) };
        if strict.is_empty() { leniently(Leniency::Typography) } else { strict }
    }

    /// The line ending in use at `position`: the next one, or else the last.
    pub fn line_ending(&self, position: usize) -> &'static str {
        let after = memchr::memchr2(b'\r', b'\n', &self.bytes[position..]).map(|offset| position + offset);
        match after.or_else(|| memchr::memrchr2(b'\r', b'\n', self.bytes)) {
            Some(at) if self.bytes[at..].starts_with(b"\r\n") || self.bytes[..=at].ends_with(b"\r\n") => "\r\n",
            Some(at) if self.bytes[at] == b'\r' && memchr::memchr(b'\n', self.bytes).is_none() => "\r",
            _ => "\n",
        }
    }
}

/// Overlapping ones count: `aa` is ambiguous in `aaa`.
fn occurrences(text: &[u8], needle: &[u8]) -> Vec<Range<usize>> {
    let finder = Finder::new(needle);
    let starts = std::iter::successors(finder.find(text), |last| Some(last + 1 + finder.find(&text[last + 1..])?));
    starts.take(1000).map(|start| start..start + needle.len()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_match_never_takes_part_of_a_character() {
        assert!(Haystack::new("½ cup".as_bytes()).find("2 cup").is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn a_loose_match_covers_exactly_its_span(
            before in prop::collection::vec(prop::sample::select(vec![&b"a"[..], b"\xe9", b" \r\n", "½—".as_bytes()]), 0..8),
            after in "[a½ \n]{0,8}",
            ending in prop::sample::select(vec!["\n", "\r\n", "  \n"]),
        ) {
            let (before, span) = (before.concat(), format!("X\u{a0}“q”{ending}é"));
            let file = [&before, span.as_bytes(), after.as_bytes()].concat();
            let found = Haystack::new(&file).find("X \"q\"\ne\u{301}");
            prop_assert_eq!((found.len(), found[0].clone()), (1, before.len()..before.len() + span.len()));
        }
    }
}
