//! What differs between two texts. The algorithm is git's, which stays near linear time whatever they hold.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// Some pieces of the old text, and those of the new text that take their place.
#[derive(Clone, Debug, PartialEq)]
pub struct Replacement {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// In order, and never touching.
pub fn replacements(old: &[&[u8]], new: &[&[u8]]) -> Vec<Replacement> {
    // A small change to a large file then costs no hashing.
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();

    let mut input = InternedInput::<&[u8]>::default();
    input.update_before(old[..old.len() - end].iter().copied());
    input.update_after(new[..new.len() - end].iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let placed = |range: Range<u32>| start + range.start as usize..start + range.end as usize;
    diff.hunks().map(|hunk| Replacement { old: placed(hunk.before), new: placed(hunk.after) }).collect()
}

/// Each with its ending, which is LF, CRLF or CR.
pub fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|at| !bytes[*at..].starts_with(b"\r\n"));
    let ends = ends.map(|at| at + 1).chain([bytes.len()]);
    let lines = ends.scan(0, |start, end| Some(&bytes[std::mem::replace(start, end)..end]));
    lines.filter(|line| !line.is_empty()).collect()
}

/// Changes that lie close together, with the lines around them.
pub struct Hunk<'a> {
    pub span: Replacement,
    pub lines: Vec<Line<'a>>,
}

pub struct Line<'a> {
    /// `-`, `+` or a space.
    pub sign: char,
    /// Counted from 1: in the new text, or for a removed line in the old.
    pub number: usize,
    pub text: &'a [u8],
}

/// `context` is how many unchanged lines are shown on each side of a change.
pub fn hunks<'a>(old: &'a [u8], new: &'a [u8], context: usize) -> Vec<Hunk<'a>> {
    let (old, new) = (lines(old), lines(new));
    let hunk = |changes: &[Replacement]| {
        let (first, last) = (&changes[0], &changes[changes.len() - 1]);
        let (before, after) = (first.old.start.min(context), (old.len() - last.old.end).min(context));
        let span = Replacement {
            old: first.old.start - before..last.old.end + after,
            new: first.new.start - before..last.new.end + after,
        };
        let (mut lines, mut shown) = (Vec::new(), span.new.start);
        let mut show = |sign, text: &[&'a [u8]], range: Range<usize>| {
            lines.extend(range.map(|at| Line { sign, number: at + 1, text: text[at] }));
        };
        for change in changes {
            show(' ', &new, shown..change.new.start);
            show('-', &old, change.old.clone());
            show('+', &new, change.new.clone());
            shown = change.new.end;
        }
        show(' ', &new, shown..span.new.end);
        Hunk { span, lines }
    };
    replacements(&old, &new).chunk_by(|one, next| next.old.start - one.old.end <= 2 * context).map(hunk).collect()
}

/// In the unified format, without the names of the files.
pub fn unified(hunks: &[Hunk]) -> String {
    let range = |range: &Range<usize>| match range.len() {
        0 => format!("{},0", range.start),
        1 => range.end.to_string(),
        length => format!("{},{length}", range.start + 1),
    };
    let mut patch = String::new();
    for Hunk { span, lines } in hunks {
        patch += &format!("@@ -{} +{} @@\n", range(&span.old), range(&span.new));
        for Line { sign, text, .. } in lines {
            patch.push(*sign);
            patch += &String::from_utf8_lossy(text);
            if !patch.ends_with(['\n', '\r']) {
                patch += "\n\\ No newline at end of file\n";
            }
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_line_ending_ends_a_line() {
        assert_eq!(lines(b"a\nb\r\nc\r\rd"), [&b"a\n"[..], b"b\r\n", b"c\r", b"\r", b"d"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn git_applies_the_patch(old in "([a-h]?\n){0,30}x?", new in "([a-h]?\n){0,30}x?", context in 1..4usize) {
            prop_assume!(old != new);
            let folder = tempfile::tempdir()?;
            let patch = format!("--- a/file\n+++ b/file\n{}", unified(&hunks(old.as_bytes(), new.as_bytes(), context)));
            std::fs::write(folder.path().join("file"), &old)?;
            std::fs::write(folder.path().join("patch"), &patch)?;
            let applied = Command::new("git").args(["apply", "--whitespace=nowarn", "patch"]).current_dir(&folder).status()?;
            prop_assert!(applied.success(), "{patch}");
            prop_assert_eq!(std::fs::read_to_string(folder.path().join("file"))?, new);
        }
    }
}
