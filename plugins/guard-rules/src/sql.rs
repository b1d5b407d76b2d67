//! Just enough SQL to tell a statement that destroys data from one that mentions it.

use crate::wildcard::is_among;

const KEYWORDS: &str = "alter cascade column create database delete drop exists from grant if index insert into revoke schema \
                        select set table truncate update user view where";
/// What a program calls to run SQL.
const RUNNERS: [&str; 7] = ["execute(", "executescript(", "exec(", "query(", "run(", "sql(", "statement("];

/// Whether `text` drops or empties something, or changes every row of a table.
pub fn destroys(text: &str) -> bool {
    let code = without_comments_and_strings(attached_value(text)).to_ascii_lowercase();
    code.split(';').any(|statement| {
        // A client's own commands, such as `\c app`, end with their line.
        let lines = statement.lines().filter(|line| !line.trim_start().starts_with(['\\', '.']));
        let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
        let every_row = match words.iter().position(|word| word.split('(').next() == Some("where")) {
            Some(at) => ["1", "1=1", "true"].contains(&words[at + 1..].concat().as_str()) && words[at] == "where",
            None => true,
        };
        match words.as_slice() {
            ["drop", kind, ..] => is_among("database schema table keyspace tablespace owned", kind),
            ["truncate", _, ..] => true,
            ["alter", "table", rest @ ..] => rest.windows(2).any(|pair| pair == ["drop", "column"]),
            ["delete", "from" | "*", ..] | ["update", _, "set", ..] => every_row,
            _ => false,
        }
    })
}

/// The value in `--command=VALUE` or `-eVALUE`.
fn attached_value(word: &str) -> &str {
    match word.as_bytes() {
        [b'-', b'-', b'a'..=b'z', ..] => word.split_once('=').map_or(word, |(_, value)| value),
        [b'-', b'a'..=b'z' | b'Q', ..] => &word[2..],
        _ => word,
    }
}

fn without_comments_and_strings(text: &str) -> String {
    let (mut code, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let span = [("'", "'", " ? "), ("--", "\n", "\n"), ("/*", "*/", " ")];
        match span.iter().find(|(opening, ..)| rest.starts_with(opening)) {
            Some((opening, closing, stand_in)) => {
                rest = rest[opening.len()..].split_once(closing).map_or("", |(_, after)| after);
                code += stand_in;
            }
            None => {
                code.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    code
}

/// The strings that a program's source hands straight to a database.
pub fn embedded(source: &str) -> impl Iterator<Item = &str> {
    let calls = RUNNERS.iter().flat_map(move |runner| source.split(runner).skip(1));
    calls.filter_map(|call| {
        let quote = call.trim_start().chars().next().filter(|quote| "'\"`".contains(*quote))?;
        call.trim_start().trim_start_matches(quote).split(quote).next()
    })
}

/// `text` with SQL's keywords in capitals, as rules usually have them.
pub fn with_capitals(text: &str) -> String {
    let is_boundary = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let capitalise = |piece: &str| {
        let is_keyword = is_among(KEYWORDS, &piece.trim_end_matches(is_boundary).to_ascii_lowercase());
        if is_keyword { piece.to_ascii_uppercase() } else { piece.to_owned() }
    };
    text.split_inclusive(is_boundary).map(capitalise).collect()
}
