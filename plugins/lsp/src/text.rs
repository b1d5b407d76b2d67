//! Places in a file, as people count them and as the protocol does: lines from zero, and UTF-16 code units.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pihost_sdk::{Value, json};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MAX_SHOWN_LINE_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub unit: usize,
}

impl Position {
    pub fn start_of(range: &Value) -> Self {
        let number = |key: &str| range["start"][key].as_u64().unwrap_or_default() as usize;
        Self { line: number("line"), unit: number("character") }
    }

    /// `before` is what the line holds up to there.
    pub fn after(before: &str, line: usize) -> Self {
        Self { line, unit: before.encode_utf16().count() }
    }

    pub fn to_json(self) -> Value {
        json!({"line": self.line, "character": self.unit})
    }

    /// `line:column`, both from one, with the column in characters if the file's `lines` are known.
    pub fn shown(self, lines: &[&str]) -> String {
        let column = lines.get(self.line).map_or(self.unit, |line| {
            let ends = line.chars().scan(0, |units, letter| {
                *units += letter.len_utf16();
                Some(*units)
            });
            ends.take_while(|end| *end <= self.unit).count()
        });
        format!("{}:{}", self.line.saturating_add(1), column.saturating_add(1))
    }
}

/// An editor would not send the BOM, and with it some servers count the first line's columns one too high.
pub fn decode(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into()
}

/// The protocol ends a line at a lone CR too.
pub fn lines(text: &str) -> Vec<&str> {
    text.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r')).collect()
}

pub fn excerpt(line: &str) -> &str {
    let line = line.trim();
    &line[..line.floor_char_boundary(MAX_SHOWN_LINE_BYTES)]
}

/// The offset in bytes of each place where `symbol` is a whole word. In `a.b` or `a::b`, that of the last name.
pub fn occurrences(line: &str, symbol: &str) -> Vec<usize> {
    let is_wordy = |letter: char| letter.is_alphanumeric() || letter == '_';
    let last_name = symbol.trim_end_matches(|letter| !is_wordy(letter)).trim_end_matches(is_wordy).len();
    let stands_alone = |at: &usize| {
        let joins_left = line[..*at].ends_with(is_wordy) && symbol.starts_with(is_wordy);
        let joins_right = line[at + symbol.len()..].starts_with(is_wordy) && symbol.ends_with(is_wordy);
        !joins_left && !joins_right
    };
    let starts = line.match_indices(symbol).map(|(at, _)| at).filter(stands_alone);
    starts.map(|at| at + last_name).collect()
}

pub fn uri_of(path: &str) -> String {
    format!("file://{}", utf8_percent_encode(path, ESCAPED))
}

/// Servers differ in what they escape, so paths are compared and not URIs. Any other scheme is left as it is.
pub fn path_of(uri: &Value) -> String {
    let uri = uri.as_str().unwrap_or_default();
    uri.strip_prefix("file://").map_or(uri.into(), |path| percent_decode_str(path).decode_utf8_lossy().into())
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_is_found_at_the_column_where_it_was_put_whatever_comes_before() {
        let pieces = ["a ", "é ", "日本語 ", "😀", "\t", "names ", "_name ", "e\u{301} "];
        for mut seed in 0..4096_usize {
            let mut before = String::new();
            while seed > 0 {
                before += pieces[seed % pieces.len()];
                seed /= pieces.len();
            }
            let line = format!("{before}name(😀)");
            let [offset] = occurrences(&line, "name")[..] else { panic!("{line}") };
            assert_eq!(
                Position::after(&line[..offset], 0).shown(&[&line]),
                format!("1:{}", before.chars().count() + 1)
            );
        }
    }

    #[test]
    fn a_qualified_name_points_at_its_last_part() {
        assert_eq!(
            ["user.name", "Db::open()", "+"].map(|symbol| occurrences("user.name + Db::open()", symbol)),
            [[5], [16], [10]]
        );
    }

    #[test]
    fn any_path_survives_being_a_uri() {
        let path = "/a b/100%/#1?/日本/[id].ts";
        assert_eq!(path_of(&uri_of(path).into()), path);
        assert_eq!(lines("a\r\nb\rc\n"), ["a", "b", "c", ""]);
    }
}
