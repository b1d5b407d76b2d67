//! Makes one change to a text that has had another.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this a comparison turns coarser, which can only make a merge refuse.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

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

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

fn hunks<'a>(base: &[&'a [u8]], side: &'a [u8]) -> Vec<Hunk<'a>> {
    let side = lines(side);
    let steps = capture_diff_slices_deadline(Algorithm::Myers, base, &side, Some(Instant::now() + PATIENCE));
    // Positions are counted here, since an insertion's own place in the base is not to be relied on.
    let (mut found, mut old, mut new) = (Vec::new(), 0, 0);
    for run in steps.chunk_by(|one, next| (one.tag() == DiffTag::Equal) == (next.tag() == DiffTag::Equal)) {
        let removed: usize = run.iter().map(|step| step.old_range().len()).sum();
        let added: usize = run.iter().map(|step| step.new_range().len()).sum();
        if run[0].tag() != DiffTag::Equal {
            found.push((old..old + removed, side[new..new + added].to_vec()));
        }
        (old, new) = (old + removed, new + added);
    }
    found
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
