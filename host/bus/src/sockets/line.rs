//! One line of JSON each way, on a connection of its own.

use std::fmt::Write;
use std::io;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::identity::is_keyed;
use crate::message::from_json;

/// In UTF-16 units, with the newline.
const MAX_UNITS: usize = 65_536;
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

#[derive(PartialEq)]
pub(super) enum Reader {
    Pihost,
    /// Perhaps a Pi peer, which garbles a character that two reads split. It gets ASCII where that fits.
    Any,
}

impl Reader {
    pub fn of(session: &str) -> Self {
        if is_keyed(session) { Self::Pihost } else { Self::Any }
    }
}

pub(super) fn too_long() -> String {
    format!("too long for a socket, which carries {MAX_UNITS} characters, or as many bytes to a Pi peer")
}

/// `None` if it is too long.
pub(super) fn encode(message: &impl Serialize, reader: Reader) -> Option<String> {
    let line = serde_json::to_string(message).ok()? + "\n";
    if reader == Reader::Pihost || line.is_ascii() {
        return Some(line).filter(|line| line.encode_utf16().count() <= MAX_UNITS);
    }
    let mut escaped = String::new();
    for unit in line.encode_utf16() {
        match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => escaped.push(byte.into()),
            None => write!(escaped, "\\u{unit:04x}").ok()?,
        }
    }
    [escaped, line].into_iter().find(|line| line.len() <= MAX_UNITS)
}

/// `None` if the line is too long, unfinished or not JSON.
pub(super) async fn read(stream: &mut UnixStream) -> io::Result<Option<Value>> {
    let mut line = Vec::new();
    BufReader::new(stream.take(3 * MAX_UNITS as u64)).read_until(b'\n', &mut line).await?;
    let text =
        str::from_utf8(&line).ok().filter(|text| text.ends_with('\n') && text.encode_utf16().count() <= MAX_UNITS);
    Ok(text.and_then(|text| from_json(text.as_bytes())))
}

pub(super) async fn exchange(endpoint: &Path, line: &str, limit: Duration) -> io::Result<Value> {
    let talk = async {
        let mut stream = UnixStream::connect(endpoint).await?;
        stream.write_all(line.as_bytes()).await?;
        read(&mut stream).await?.ok_or_else(|| io::Error::other("it gave no valid answer"))
    };
    timeout(limit, talk).await.unwrap_or_else(|_| Err(io::Error::new(io::ErrorKind::TimedOut, "it did not answer")))
}

/// Whether the error proves that nobody listens.
pub(super) fn is_deserted(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_survives_as_one_ascii_line(text in any::<String>()) {
            let line = encode(&text, Reader::Any).unwrap();
            prop_assert!(line.is_ascii() && line.matches('\n').count() == 1);
            prop_assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
        }
    }

    #[test]
    fn the_limit_counts_quotes_and_the_newline() {
        assert!(encode(&"語".repeat(MAX_UNITS - 3), Reader::Pihost).is_some());
        assert!(encode(&"語".repeat(MAX_UNITS - 2), Reader::Pihost).is_none());
        assert!(encode(&"語".repeat(MAX_UNITS / 2), Reader::Any).is_none());
    }
}
