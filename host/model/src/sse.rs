//! Server-sent events, as model providers really send them.
//!
//! It differs from the standard in two ways that they need: an unterminated last event is delivered, and so is a
//! JSON object sent with no `data:` prefix, which is how Gemini reports an error in mid-stream.

use crate::error::ModelError;

/// Far above any real event; the largest carry a generated image.
const MAX_EVENT_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct SseParser {
    line: Vec<u8>,
    name: Vec<u8>,
    data: Vec<u8>,
    /// Inside a JSON object that came with no prefix.
    bare: bool,
    after_cr: bool,
}

/// Takes an event's name and its data.
type Deliver<'a> = dyn FnMut(&[u8], &[u8]) -> Result<(), ModelError> + 'a;

impl SseParser {
    pub fn feed(&mut self, mut bytes: &[u8], deliver: &mut Deliver) -> Result<(), ModelError> {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            if self.line.len() + self.data.len() > MAX_EVENT_BYTES {
                return Err(ModelError::fatal("the server sent an event of more than 64 MiB"));
            }
            let Some(end) = end else { break };
            self.after_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            self.end_line(deliver)?;
        }
        Ok(())
    }

    pub fn finish(&mut self, deliver: &mut Deliver) -> Result<(), ModelError> {
        self.feed(b"\n\n\n", deliver)
    }

    fn end_line(&mut self, deliver: &mut Deliver) -> Result<(), ModelError> {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        self.bare |= self.data.is_empty() && line.starts_with(b"{");
        let mut outcome = Ok(());
        if line.is_empty() {
            if !self.data.trim_ascii().is_empty() {
                outcome = deliver(self.name.trim_ascii(), self.data.trim_ascii());
            }
            self.name.clear();
            self.data.clear();
            self.bare = false;
        } else if let Some(name) = line.strip_prefix(b"event:") {
            name.clone_into(&mut self.name);
        } else if let Some(value) = line.strip_prefix(b"data:").or(self.bare.then_some(line)) {
            self.data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
            self.data.push(b'\n');
        }
        self.line.clear();
        outcome
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(bytes: &[u8], chunk: usize) -> Vec<String> {
        let (mut parser, mut events) = (SseParser::default(), Vec::new());
        let mut deliver = |_: &[u8], data: &[u8]| {
            events.push(String::from_utf8_lossy(data).into_owned());
            Ok(())
        };
        bytes.chunks(chunk).for_each(|piece| parser.feed(piece, &mut deliver).unwrap());
        parser.finish(&mut deliver).unwrap();
        events
    }

    #[test]
    fn comments_bare_objects_and_an_unterminated_end() {
        let stream = b": hi\n\nevent: a\ndata: 1\ndata:2\n\n{\n \"error\": 1\n}\n\ndata: last";
        assert_eq!(parse(stream, 3), ["1\n2", "{\n\"error\": 1\n}", "last"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn events_survive_any_line_ending_and_split(
            events in prop::collection::vec("[a-z語{:]{1,9}(\n[a-zé]{1,5})?", 0..8),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            chunk in 1usize..20,
        ) {
            let framed: String = events.iter().map(|event| format!("data: {}\n\n", event.replace('\n', "\ndata: "))).collect();
            prop_assert_eq!(parse(framed.replace('\n', ending).as_bytes(), chunk), events);
        }

        #[test]
        fn the_split_never_matters(bytes in prop::collection::vec(prop::sample::select(b"data: {\r\n\xff".to_vec()), 0..80)) {
            prop_assert_eq!(parse(&bytes, 1), parse(&bytes, 100));
        }
    }
}
