//! Makes one change to a text that has had another.

use std::ops::Range;

use pihost_workspace::diff::{lines, replacements};

/// Some lines of the base, and what takes their place.
type Hunk<'a> = (Range<usize>, Vec<&'a [u8]>);

/// `base` with the changes of both sides. `None` if they touch, or if it is not text.
pub(crate) fn merge(base: &[u8], one: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    if [base, one, other].iter().any(|bytes| bytes.contains(&0)) {
        return None;
    }
    let base = lines(base);
    let mut all = [hunks(&base, one), hunks(&base, other)].concat();
    all.sort_by_key(|(replaced, _)| (replaced.start, replaced.end));
    all.dedup();
    if all.windows(2).any(|pair| pair[0].0.end >= pair[1].0.start) {
        return None;
    }
    let (mut merged, mut at) = (Vec::new(), 0);
    for (replaced, replacement) in all {
        merged.extend(base[at..replaced.start].iter().copied().chain(replacement).flatten());
        at = replaced.end;
    }
    merged.extend(base[at..].concat());
    Some(merged)
}

fn hunks<'a>(base: &[&'a [u8]], side: &'a [u8]) -> Vec<Hunk<'a>> {
    let side = lines(side);
    replacements(base, &side).into_iter().map(|change| (change.old, side[change.new].to_vec())).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn changes_that_touch_do_not_merge() {
        assert_eq!(merge(b"a\nb\nc\n", b"A\nb\nc\n", b"a\nb\nC"), Some(b"A\nb\nC".into()));
        assert_eq!(merge(b"a\nb\nc\n", b"A\nb\nc\n", b"a\nB\nc\n"), None);
        assert_eq!(merge(b"a\n", b"a\nb\n", b"a\nc\n"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn changes_at_either_end_are_both_kept([top, new_top] in ["([ab]\n){0,5}"; 2], [end, new_end] in ["[yz\r\n]{0,8}"; 2]) {
            let text = |top: &str, end: &str| format!("{top}one\ntwo\n{end}").into_bytes();
            let merged = merge(&text(&top, &end), &text(&new_top, &end), &text(&top, &new_end));
            prop_assert_eq!(merged, Some(text(&new_top, &new_end)));
        }
    }
}
