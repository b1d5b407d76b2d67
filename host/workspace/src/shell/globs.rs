//! Braces and wildcards: the expansions that turn one word into many.

use std::fs;
use std::path::Path;

use super::pieces::{self, Piece, Quoting};

const MAX_EXPANSIONS: usize = 5_000;
const MAX_BRACES: usize = 64;
const MAX_PATTERN_BYTES: usize = 1024;
const WORK_PER_ENTRY: usize = 64;
const WORK_PER_PATTERN: usize = 8_000;

/// The alternatives of `a{b,c}`, still unexpanded. `None` if there are too many.
pub(super) fn braces(source: &str, mut afford: impl FnMut(usize) -> bool) -> Option<Vec<String>> {
    if !source.contains('{') {
        return Some(vec![source.into()]);
    }
    let (mut done, mut pending) = (Vec::new(), vec![source.to_owned()]);
    while let Some(word) = pending.pop() {
        match first_group(&word)? {
            Some((start, members, end)) => {
                let fits = done.len() + pending.len() + members.len() <= MAX_EXPANSIONS;
                (fits && afford(word.len() * members.len())).then_some(())?;
                pending.extend(members.iter().rev().map(|member| [&word[..start], member, &word[end..]].concat()));
            }
            None => done.push(word),
        }
    }
    Some(done)
}

/// Where the outermost group that expands starts, its members, and where it ends.
fn first_group(word: &str) -> Option<Option<(usize, Vec<String>, usize)>> {
    // For each open brace, its position and those of its commas.
    let (mut open, mut found, mut at) = (Vec::<Vec<usize>>::new(), None::<(usize, Vec<String>, usize)>, 0);
    while at < word.len() {
        let Some((piece, length)) = pieces::first(&word[at..], Quoting::None) else { break };
        let marks = if let Piece::Bare(text) = piece { text } else { "" }.match_indices(['{', ',', '}']);
        for (position, mark) in marks.map(|(offset, mark)| (at + offset, mark)) {
            match (mark, open.len()) {
                ("{", MAX_BRACES) => return None,
                ("{", _) => open.push(vec![position]),
                (_, 0) => {}
                (",", _) => open.last_mut()?.push(position),
                _ => {
                    let mut cuts = open.pop()?;
                    cuts.push(position);
                    if found.as_ref().is_none_or(|(start, ..)| cuts[0] < *start) {
                        let members: Vec<String> = cuts.windows(2).map(|cut| word[cut[0] + 1..cut[1]].into()).collect();
                        let members = if let [only] = members.as_slice() { sequence(only) } else { Some(members) };
                        found = members.map(|members| (cuts[0], members, position + 1)).or(found);
                    }
                }
            }
        }
        at += length;
    }
    Some(found)
}

/// The members of `{1..3}` or `{a..c}`. A step is ignored, which only adds members.
fn sequence(text: &str) -> Option<Vec<String>> {
    let mut ends = text.split("..");
    let (from, to) = (ends.next()?, ends.next()?);
    match (from.parse::<i64>(), to.parse::<i64>(), from.as_bytes(), to.as_bytes()) {
        (Ok(first), Ok(last), ..) => {
            let width = if from.starts_with('0') { from.len().min(20) } else { 0 };
            Some((first.min(last)..=first.max(last)).take(MAX_EXPANSIONS + 1).map(|n| format!("{n:0width$}")).collect())
        }
        (_, _, [first], [last]) if first.is_ascii_alphabetic() && last.is_ascii_alphabetic() => {
            let letters = (*first.min(last)..=*first.max(last)).filter(u8::is_ascii_alphabetic);
            Some(letters.map(|letter| char::from(letter).into()).collect())
        }
        _ => None,
    }
}

/// A test for text that `pattern` matches in full.
pub(super) fn matcher(pattern: &str, afford: &mut impl FnMut(usize) -> bool) -> Option<globset::GlobSet> {
    (pattern.len() <= MAX_PATTERN_BYTES && afford(WORK_PER_PATTERN)).then_some(())?;
    let classes = [
        ("[:alpha:]", "a-zA-Z"),
        ("[:lower:]", "a-z"),
        ("[:upper:]", "A-Z"),
        ("[:digit:]", "0-9"),
        ("[:alnum:]", "a-zA-Z0-9"),
    ];
    let pattern =
        classes.iter().fold(pattern.replace("**", "*"), |pattern, (class, range)| pattern.replace(class, range));
    globset::GlobSet::builder().add(globset::Glob::new(&pattern).ok()?).build().ok()
}

/// The paths that `pattern` matches, as the shell would spell them. `None` if there are too many.
pub(super) fn matching(start: &Path, pattern: &str, mut afford: impl FnMut(usize) -> bool) -> Option<Vec<String>> {
    let mut found = vec![String::new()];
    for part in pattern.split_inclusive('/') {
        let (name, slash) = part.strip_suffix('/').map_or((part, ""), |name| (name, "/"));
        afford(found.len() * part.len()).then_some(())?;
        let is_pattern = name.contains(['*', '?', '[', '\\']) && !found.is_empty();
        let Some(matcher) = is_pattern.then(|| matcher(name, &mut afford)).flatten() else {
            found.iter_mut().for_each(|path| *path += part);
            continue;
        };
        let mut deeper = Vec::new();
        for folder in &found {
            for entry in fs::read_dir(start.join(folder)).into_iter().flatten().flatten() {
                let entry = entry.file_name().to_string_lossy().into_owned();
                if (name.starts_with('.') || !entry.starts_with('.')) && matcher.is_match(&entry) {
                    deeper.push(format!("{folder}{entry}{slash}"));
                }
                (deeper.len() <= MAX_EXPANSIONS && afford(WORK_PER_ENTRY)).then_some(())?;
            }
        }
        found = deeper;
    }
    found.retain(|path| start.join(path).symlink_metadata().is_ok());
    found.sort();
    Some(found)
}
