//! Where one message ends and the next begins, on a pipe.

use bytes::{Buf, Bytes, BytesMut};
use serde_json::Value;

use crate::link::{Fault, MAX_MESSAGE_BYTES};

const MAX_HEADER_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    /// MCP: one message a line.
    Lines,
    /// LSP: headers, among them `Content-Length`, then a blank line and the message.
    Headers,
}

impl Framing {
    pub fn encode(self, message: &Value) -> Vec<u8> {
        let text = message.to_string();
        match self {
            Self::Lines => text + "\n",
            Self::Headers => format!("Content-Length: {}\r\n\r\n{text}", text.len()),
        }
        .into()
    }
}

pub(crate) struct Decoder {
    framing: Framing,
    pub buffer: BytesMut,
    /// How much of the buffer is known to hold no line break.
    searched: usize,
}

impl Decoder {
    pub fn new(framing: Framing) -> Self {
        Self { framing, buffer: BytesMut::new(), searched: 0 }
    }

    /// The next whole message in the buffer, if there is one.
    pub fn take(&mut self) -> Result<Option<Bytes>, Fault> {
        let length = match self.framing {
            Framing::Lines => self.line_length()?,
            Framing::Headers => self.skip_headers()?,
        };
        Ok(length.map(|length| self.buffer.split_to(length).freeze()))
    }

    fn line_length(&mut self) -> Result<Option<usize>, Fault> {
        let length = memchr::memchr(b'\n', &self.buffer[self.searched..]).map(|at| self.searched + at + 1);
        self.searched = if length.is_some() { 0 } else { self.buffer.len() };
        check_size(length.unwrap_or(self.searched)).map(|()| length)
    }

    /// Once all of a message is there, drops its headers and gives its length.
    fn skip_headers(&mut self) -> Result<Option<usize>, Fault> {
        let start = &self.buffer[..self.buffer.len().min(MAX_HEADER_BYTES)];
        let foreign = || {
            let shown = String::from_utf8_lossy(&start[..start.len().min(80)]);
            Fault::Other(format!("what it printed is not the language server protocol: {shown:?}"))
        };
        let Some(end) = memchr::memmem::find(start, b"\r\n\r\n") else {
            return if start.len() < MAX_HEADER_BYTES { Ok(None) } else { Err(foreign()) };
        };
        // A wrapper script may have printed a line of its own first.
        let headers = String::from_utf8_lossy(&start[..end]).to_ascii_lowercase();
        let value = headers.lines().find_map(|line| line.strip_prefix("content-length:"));
        let length: usize = value.and_then(|value| value.trim().parse().ok()).ok_or_else(foreign)?;
        check_size(length)?;
        Ok((self.buffer.len() >= end + 4 + length).then(|| {
            self.buffer.advance(end + 4);
            length
        }))
    }
}

fn check_size(bytes: usize) -> Result<(), Fault> {
    if bytes > MAX_MESSAGE_BYTES {
        return Err(Fault::Other(format!("it sent a message of more than {} MiB", MAX_MESSAGE_BYTES >> 20)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn decode(framing: Framing, mut bytes: &[u8], random: &mut fastrand::Rng) -> Result<Vec<Bytes>, Fault> {
        let (mut decoder, mut messages) = (Decoder::new(framing), Vec::new());
        while !bytes.is_empty() {
            let (chunk, rest) = bytes.split_at(random.usize(1..40).min(bytes.len()));
            decoder.buffer.extend_from_slice(chunk);
            bytes = rest;
            while let Some(message) = decoder.take()? {
                messages.push(message);
            }
        }
        Ok(messages)
    }

    #[test]
    fn messages_come_out_whole_wherever_the_pipe_cuts_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["a", "日本", "😀", "\r\n\r\n", "\n", "Content-Length: 3", "\""];
        for framing in [Framing::Lines, Framing::Headers].repeat(200) {
            let mut text = || (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let sent = [json!({"text": text()}), json!(text()), json!([text()])];
            let bytes: Vec<u8> = sent.iter().flat_map(|message| framing.encode(message)).collect();
            let received = decode(framing, &bytes, &mut random).unwrap();
            assert_eq!(
                received.iter().map(|bytes| serde_json::from_slice(bytes).unwrap()).collect::<Vec<Value>>(),
                sent
            );
        }
    }

    #[test]
    fn headers_may_be_in_any_case_and_order_after_a_banner() {
        let bytes = b"Using Node 24\nContent-Type: a/b\r\ncontent-length:2\r\n\r\n{}";
        assert_eq!(decode(Framing::Headers, bytes, &mut fastrand::Rng::with_seed(2)).unwrap(), ["{}"]);
    }

    #[test]
    fn a_length_that_cannot_be_is_refused_before_its_message_comes() {
        for length in ["-1", "x", "", "17000000", "18446744073709551615", "99999999999999999999999"] {
            let bytes = format!("Content-Length: {length}\r\n\r\n");
            assert!(decode(Framing::Headers, bytes.as_bytes(), &mut fastrand::Rng::with_seed(3)).is_err(), "{length}");
        }
    }
}
