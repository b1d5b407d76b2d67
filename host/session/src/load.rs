//! Reads a session file, whatever has happened to it.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::abridge::abridge;
use crate::entry::{Entry, Header, Record, StoredEntry};

const BLOCK_BYTES: u64 = 1 << 20;
const MAX_HEADER_BYTES: u64 = 64 << 10;

pub(crate) struct Loaded {
    pub header: Header,
    pub entries: Vec<Entry>,
    pub damage: Vec<String>,
}

/// The header, and all that follows its line.
pub(crate) fn split_header(bytes: &[u8]) -> Result<(Header, &[u8])> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    let (first, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1));
    let header = serde_json::from_slice::<Value>(first).ok().filter(|header| header["type"] == "session");
    let header = header.and_then(|header| Header::deserialize(header).ok());
    Ok((header.context("it does not start with a session header, so it is not a session file")?, rest))
}

/// Each with its line feed. Nothing else ends a record: U+2028 and its like appear raw inside strings.
pub(crate) fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memchr_iter(b'\n', bytes).map(|feed| feed + 1).chain([bytes.len()]);
    ends.scan(0, |start, end| Some(&bytes[std::mem::replace(start, end)..end])).filter(|line| !line.is_empty())
}

/// A crash can leave a run of NULs with the next record straight after it.
pub(crate) fn record_in(line: &[u8]) -> &[u8] {
    memchr::memrchr(0, line).map_or(line, |last| &line[last + 1..]).trim_ascii()
}

/// The header, and how many lines and bytes there are up to its end. `None` for a file that is blank.
pub(crate) fn read_header(reader: &mut impl BufRead) -> Result<Option<(Header, usize, u64)>> {
    let (mut start, mut count) = (Vec::new(), 0);
    while start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).trim_ascii().is_empty() {
        if reader.by_ref().take(MAX_HEADER_BYTES).read_until(b'\n', &mut start)? == 0 {
            return Ok(None);
        }
        count += 1;
    }
    Ok(Some((split_header(&start)?.0, count, start.len() as u64)))
}

struct Line {
    length: u64,
    has_nuls: bool,
    /// `None` for a blank line.
    entry: Option<serde_json::Result<Linked>>,
}

fn read_lines(bytes: &[u8]) -> Vec<Line> {
    let read = |line: &[u8]| {
        let record = record_in(line);
        let entry = (!record.is_empty()).then(|| read_entry(record));
        Line { length: line.len() as u64, has_nuls: record.len() < line.trim_ascii().len(), entry }
    };
    lines(bytes).map(read).collect()
}

/// The lines of `block`, in two parts. A large block's are read side by side.
fn read_block(block: &[u8]) -> Vec<Vec<Line>> {
    let middle = memchr::memchr(b'\n', &block[block.len() / 2..]).filter(|_| block.len() as u64 > BLOCK_BYTES / 8);
    let Some((first, second)) = middle.map(|feed| block.split_at(block.len() / 2 + feed + 1)) else {
        return vec![read_lines(block)];
    };
    std::thread::scope(|scope| {
        let (helper, first) =
            (std::thread::Builder::new().spawn_scoped(scope, || read_lines(second)), read_lines(first));
        vec![first, helper.ok().and_then(|helper| helper.join().ok()).unwrap_or_else(|| read_lines(second))]
    })
}

/// Reads a block at a time, and abridges what each compaction left behind, so a long history is never in memory whole.
pub(crate) fn parse(mut reader: impl BufRead) -> Result<Loaded> {
    let (header, header_lines, mut end) = read_header(&mut reader)?.context("it is empty")?;
    let (mut entries, mut positions) = (Vec::<Entry>::new(), HashMap::<String, usize>::new());
    // A record cut short by a crash is reported once. With entries after it, it matters only if they needed it.
    let (mut damaged, mut cut_short, mut block) = (Vec::new(), None, Vec::new());
    let (mut indexed, mut abridged, mut number, mut ready) = (0, 0, header_lines, Vec::new().into_iter().flatten());
    loop {
        let Some(Line { length, has_nuls, entry }) = ready.next() else {
            block.clear();
            (&mut reader).take(BLOCK_BYTES).read_to_end(&mut block)?;
            reader.read_until(b'\n', &mut block)?;
            if block.is_empty() {
                break;
            }
            ready = read_block(&block).into_iter().flatten();
            continue;
        };
        let place = end..end + length;
        (number, end) = (number + 1, place.end);
        damaged.extend(has_nuls.then_some(number));
        let Some(entry) = entry else { continue };
        let (id, parent_id, record) = match entry {
            Ok((id, parent_id, Some(record))) => (id, parent_id, record),
            Ok((id, parent_id, None)) => {
                damaged.push(number);
                (id, parent_id, Record::Other)
            }
            Err(error) if error.is_eof() => {
                cut_short = Some(number);
                continue;
            }
            Err(_) => {
                damaged.push(number);
                continue;
            }
        };
        let previous = entries.len().checked_sub(1);
        // Most entries follow their parent, so the index is brought up to date only for one that does not.
        let mut position_of = |id: &String| {
            positions.extend(entries.iter().enumerate().skip(indexed).map(|(at, entry)| (entry.id.clone(), at)));
            indexed = entries.len();
            positions.get(id).copied()
        };
        let mut parent = match (&parent_id, previous) {
            (Some(id), Some(previous)) if entries[previous].id == *id => Some(previous),
            (id, _) => id.as_ref().and_then(&mut position_of),
        };
        if let Record::Compaction { first_kept, .. } = &record {
            let kept = position_of(first_kept).unwrap_or(entries.len()).max(abridged);
            entries[std::mem::replace(&mut abridged, kept)..kept].iter_mut().for_each(abridge);
        }
        if parent.is_none() && parent_id.is_some() && (cut_short.is_some() || !damaged.is_empty()) {
            damaged.extend(cut_short);
            parent = previous;
        }
        cut_short = None;
        entries.push(Entry { id, parent, record, place, is_abridged: false });
    }

    damaged.dedup();
    let mut damage = Vec::new();
    if let [first, more @ ..] = damaged.as_slice() {
        let more = if more.is_empty() { String::new() } else { format!(" (and {} more)", more.len()) };
        damage.push(format!("line {first}{more} is damaged, and what it held is lost. The rest was read."));
    }
    damage.extend(
        cut_short.map(|line| {
            format!("line {line} is an incomplete record, left by a crash or a full disk, and was skipped.")
        }),
    );
    Ok(Loaded { header, entries, damage })
}

/// An entry's id, its parent's, and its record unless that is unreadable.
type Linked = (String, Option<String>, Option<Record>);

pub(crate) fn read_entry(line: &[u8]) -> serde_json::Result<Linked> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Link {
        r#type: String,
        id: String,
        parent_id: Option<String>,
    }

    let read = |line: &[u8]| {
        let mut stored: StoredEntry =
            serde_json::from_str(str::from_utf8(line).ok()?).ok().filter(|entry: &StoredEntry| !entry.id.is_empty())?;
        Some((
            std::mem::take(&mut stored.id),
            stored.parent_id.take(),
            Some(stored.into_record().unwrap_or(Record::Other)),
        ))
    };
    match read(line).or_else(|| read(&mended(line)?)) {
        Some(entry) => Ok(entry),
        // Another program's entry type may use our field names in its own way.
        None => serde_json::from_slice(line)
            .map(|link: Link| (link.id, link.parent_id, (link.r#type != "message").then_some(Record::Other))),
    }
}

/// Without the two things that JavaScript writes and we cannot hold: half a character, and null for a count that was NaN.
fn mended(line: &[u8]) -> Option<Vec<u8>> {
    let mut entry: Value = serde_json::from_slice(&without_lone_surrogates(line)).ok()?;
    for place in ["/message/usage/cost", "/message/usage", "/usage/cost", "/usage"] {
        if let Some(Value::Object(counts)) = entry.pointer_mut(place) {
            counts.retain(|_, count| !count.is_null());
        }
    }
    serde_json::to_vec(&entry).ok()
}

/// What a line of any version holds, whether or not it has an id.
pub(crate) fn record_of(line: &[u8]) -> Option<Record> {
    serde_json::from_slice::<StoredEntry>(&without_lone_surrogates(record_in(line))).ok()?.into_record()
}

/// JavaScript writes half of a surrogate pair when it cuts a string, and Rust's strings cannot hold one.
pub fn without_lone_surrogates(line: &[u8]) -> Vec<u8> {
    let unit =
        |at: usize| u16::from_str_radix(str::from_utf8(line.get(at..at + 6)?.strip_prefix(b"\\u")?).ok()?, 16).ok();
    let (mut mended, mut at) = (line.to_vec(), 0);
    while at < line.len() {
        at += match (unit(at), unit(at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 12,
            (Some(0xD800..=0xDFFF), _) => {
                mended[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ => 1 + usize::from(line[at] == b'\\'),
        };
    }
    mended
}

#[cfg(test)]
mod tests {
    use pihost_model::text_of;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::Session;

    fn file(texts: &[&str]) -> String {
        let entry = |(n, text): (usize, &&str)| {
            let parent = n.checked_sub(1).map_or("null".into(), |parent| format!("\"{parent}\""));
            format!(
                r#"{{"type":"message","id":"{n}","parentId":{parent},"message":{{"role":"user","content":"{text}"}}}}"#
            ) + "\n"
        };
        "{\"type\":\"session\",\"version\":3,\"id\":\"s\"}\n".to_owned()
            + &texts.iter().enumerate().map(entry).collect::<String>()
    }

    fn read(bytes: &[u8]) -> (Vec<String>, usize) {
        let (session, warnings) = Session::from_bytes(bytes.into()).unwrap();
        (session.context().iter().map(|message| text_of(message.content())).collect(), warnings.len())
    }

    #[test]
    fn a_bom_crlf_blank_lines_and_half_a_surrogate_pair_lose_nothing() {
        let saved = format!("\u{feff}{}", file(&[r"a\ud83d", r"\ud83d\ude00 \\ud83d"]).replace('\n', "\r\n\r\n"));
        assert_eq!(read(saved.as_bytes()), (vec!["a\u{fffd}".into(), "😀 \\ud83d".into()], 0));
    }

    #[test]
    fn a_copy_of_a_damaged_session_keeps_both_ends() {
        let damaged = file(&["first", "lost", "last"]).replace(r#""lost"}}"#, "");
        let session = Session::from_bytes(damaged.into()).unwrap().0;
        let copy = session.path_as_file(session.leaf(), session.header()).unwrap();
        assert_eq!(read(&copy), (vec!["first".into(), "last".into()], 0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn a_file_cut_anywhere_keeps_every_whole_record(cut in 40usize..330) {
            let whole = file(&["日本語", "b\u{2028}", "c"]);
            let kept = &whole.as_bytes()[..cut.min(whole.len())];
            let records = kept.windows(3).filter(|end| end == b"\"}}").count();
            let (texts, warnings) = read(kept);
            prop_assert_eq!(texts, &["日本語", "b\u{2028}", "c"][..records]);
            prop_assert_eq!(warnings, usize::from(!kept.ends_with(b"\n") && !kept.ends_with(b"}}") && cut > 40));
        }

        #[test]
        fn nuls_anywhere_in_the_middle_keep_both_ends(start in 0usize..170, length in 1usize..170) {
            let mut bytes = file(&["first", "b", "c", "last"]).into_bytes();
            let ends: Vec<usize> = memchr::memchr_iter(b'\n', &bytes).collect();
            let start = (ends[1] + 1 + start).min(ends[3] - 1);
            bytes[start..(start + length).min(ends[3] + 1)].fill(0);
            let (texts, warnings) = read(&bytes);
            prop_assert_eq!((texts[0].as_str(), texts[texts.len() - 1].as_str(), warnings), ("first", "last", 1));
        }
    }
}
