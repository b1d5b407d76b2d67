//! Splits one word into its quoted, bare and expanded pieces, in linear time.
//!
//! The grammar's own word parser is no use here: it takes exponential time on nested input, and it ends a substitution
//! at a parenthesis in a here-document, which is how commit messages are written.

use std::ops::Range;

/// Two bytes that no text holds stand for what has no closer of its own: a whole script, and `((`, inside which `<<` is
/// a shift.
const SCRIPT: u8 = 0xFE;
const SUM: u8 = 0xFF;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    None,
    Double,
    /// A here-document, where quotes are ordinary letters.
    Document,
}

pub(super) enum Piece<'a> {
    Bare(&'a str),
    Literal(&'a str),
    /// The inside of `$'...'`.
    Escaped(&'a str),
    /// The inside of double quotes.
    Quoted(&'a str),
    /// What follows `$`, or the inside of `${...}`.
    Parameter(&'a str),
    Command(&'a str),
    Backquoted(&'a str),
    Arithmetic(&'a str),
}

/// The first piece of `text`, and its length. `None` if it is never closed.
pub(super) fn first(text: &str, quoting: Quoting) -> Option<(Piece<'_>, usize)> {
    let unquoted = quoting == Quoting::None;
    let enclosed = |opening: usize, closer: u8| {
        let inside = &text[opening..opening + closing(&text[opening..], closer)?];
        Some((inside, opening + inside.len() + 1))
    };
    let (piece, length) = match text.as_bytes() {
        [b'\\', b'\n', ..] => (Piece::Literal(""), 2),
        [b'\\', next, ..] if unquoted || b"$`\\".contains(next) || *next == b'"' && quoting == Quoting::Double => {
            let end = text.ceil_char_boundary(2);
            (Piece::Literal(&text[1..end]), end)
        }
        [b'\'', ..] if unquoted => {
            text[1..].split_once('\'').map(|(inside, _)| (Piece::Literal(inside), inside.len() + 2))?
        }
        [b'$', b'\'', ..] if unquoted => enclosed(2, b'\'').map(|(inside, length)| (Piece::Escaped(inside), length))?,
        [b'$', b'"', ..] if unquoted => (Piece::Literal(""), 1),
        [b'"', ..] if unquoted => enclosed(1, b'"').map(|(inside, length)| (Piece::Quoted(inside), length))?,
        [b'`', ..] => enclosed(1, b'`').map(|(inside, length)| (Piece::Backquoted(inside), length))?,
        [b'$', b'(', ..] => {
            let (inside, length) = enclosed(2, b')')?;
            let is_sum =
                inside.strip_prefix('(').is_some_and(|rest| closing(rest, b')').map(|end| end + 1) == Some(rest.len()));
            (if is_sum { Piece::Arithmetic(inside) } else { Piece::Command(inside) }, length)
        }
        [b'$', b'{', ..] => enclosed(2, b'}').map(|(inside, length)| (Piece::Parameter(inside), length))?,
        [b'$', b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!', ..] => (Piece::Parameter(&text[1..2]), 2),
        [b'$', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let name = &text[1..=name_length(&text[1..])];
            (Piece::Parameter(name), name.len() + 1)
        }
        _ => {
            let start = text.ceil_char_boundary(1);
            let end = text[start..].find(['\\', '\'', '"', '`', '$']).map_or(text.len(), |at| start + at);
            (if unquoted { Piece::Bare(&text[..end]) } else { Piece::Literal(&text[..end]) }, end)
        }
    };
    Some((piece, length))
}

pub(super) fn name_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// Where `closer` ends what has just been opened, skipping whatever nests in it.
fn closing(text: &str, closer: u8) -> Option<usize> {
    scan(text, closer, &mut Vec::new())
}

/// The outermost `$(...)` and `${...}` of a script, as far as it is well formed.
pub(super) fn expansions(script: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    scan(script, SCRIPT, &mut spans);
    spans
}

fn scan(text: &str, closer: u8, expansions: &mut Vec<Range<usize>>) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut open, mut documents, mut at) = (vec![closer], Vec::new(), 0);
    // Where the outermost expansion starts, and how much was open then.
    let mut outermost = None;
    loop {
        let inner = *open.last()?;
        let (is_code, is_flat) = (inner == b')' || inner == SCRIPT, inner == b'\'' || inner == b'`');
        let starts_word = at == 0 || b" \t\n;&|".contains(bytes.get(at - 1)?);
        match &bytes.get(at..)? {
            [] => return None,
            [b'\\', ..] => at += 1,
            [byte, ..] if *byte == inner || *byte == b')' && inner == SUM => {
                open.pop();
                expansions.extend(outermost.take_if(|(_, depth)| *depth == open.len()).map(|(start, _)| start..at + 1));
                if open.is_empty() {
                    return Some(at);
                }
            }
            _ if is_flat => {}
            [b'$', b'$', ..] => at += 1,
            [b'$', opener @ (b'(' | b'{'), ..] => {
                outermost.get_or_insert((at, open.len()));
                open.push(if *opener == b'(' { b')' } else { b'}' });
                at += 1;
            }
            [b'`', ..] => open.push(b'`'),
            _ if inner == b'"' => {}
            [b'"', ..] => open.push(b'"'),
            [b'$', b'\'', ..] => {
                open.push(b'\'');
                at += 1;
            }
            [b'\'', ..] => at += 1 + text[at + 1..].find('\'')?,
            [b'(', ..] if inner != b'}' => {
                open.push(if inner == SUM || at.checked_sub(1).map_or(closer == b')', |before| bytes[before] == b'(') {
                    SUM
                } else {
                    b')'
                })
            }
            [b'#', ..] if is_code && starts_word => at += text[at..].find('\n')? - 1,
            [b'<', b'<', b'<', ..] => at += 2,
            [b'<', b'<', ..] if is_code => {
                let rest = text[at + 2..].trim_start_matches('-').trim_start_matches([' ', '\t']);
                let tag = rest.split([' ', '\t', '\n', ';', '|', '&', '<', '>', ')']).next()?;
                documents.push(tag.replace(['\'', '"', '\\'], ""));
                at += 1;
            }
            [b'\n', ..] if is_code => {
                for tag in documents.drain(..) {
                    at += document_length(&text[at + 1..], &tag)?;
                }
            }
            _ => {}
        }
        at += 1;
    }
}

/// The length of a here-document with its closing line.
fn document_length(text: &str, tag: &str) -> Option<usize> {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        match line.trim_start_matches('\t').strip_prefix(tag) {
            Some("\n") => return Some(length + line.len()),
            Some(rest) if rest.starts_with(')') => return Some(length + line.len() - rest.len()),
            _ => length += line.len(),
        }
    }
    None
}

/// Backslash escapes, as in `$'...'` and `printf`. `None` for one that we do not know.
pub(super) fn unescape(text: &str) -> Option<String> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, escape)) = rest.split_once('\\') {
        plain += before;
        let (skip, radix, most) = match escape.chars().next()? {
            'x' => (1, 16, 2),
            'u' => (1, 16, 4),
            '0'..='7' => (0, 8, 3),
            letter => {
                plain.push("\n\t\r\x1b\\'\"".chars().nth("ntre\\'\"".find(letter)?)?);
                rest = &escape[1..];
                continue;
            }
        };
        let digits = escape[skip..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        plain.push(char::from_u32(u32::from_str_radix(&escape[skip..skip + digits], radix).ok()?)?);
        rest = &escape[skip + digits..];
    }
    Some(plain + rest)
}
