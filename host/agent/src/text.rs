//! Making text that came from elsewhere safe to show, and cutting it to size.

use std::borrow::Cow;

/// Whether a terminal might act on `character`, or show the text around it in a misleading order.
fn is_unsafe(character: char) -> bool {
    character.is_control() && character != '\n' && character != '\t'
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` without escape sequences or other control codes. Line feeds and tabs stay.
pub fn without_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let (mut plain, mut characters) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(character) = characters.next() {
        match (character, characters.peek()) {
            ('\x1b', Some('[')) => {
                characters.next();
                while characters.next_if(|next| (' '..='?').contains(next)).is_some() {}
                characters.next_if(|last| ('@'..='~').contains(last));
            }
            // A string sequence ends at its terminator, or at the end of the line so that it cannot hide the rest.
            ('\x1b', Some(']' | 'P' | '_')) => {
                while characters.next_if(|next| !matches!(next, '\x07' | '\x1b' | '\n')).is_some() {}
            }
            ('\x1b', Some('\\')) => _ = characters.next(),
            _ if is_unsafe(character) => {}
            _ => plain.push(character),
        }
    }
    plain.into()
}

/// `text` with each control code spelled out, for when the user must see exactly what is there.
pub fn with_controls_shown(text: &str) -> String {
    text.chars()
        .map(|character| if is_unsafe(character) { character.escape_default().to_string() } else { character.into() })
        .collect()
}

/// At most `bytes` from the start of `text`, in whole characters.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most `bytes` from the end of `text`, in whole characters.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

pub fn size(bytes: u64) -> String {
    match bytes as f64 {
        small if small < 1024.0 => format!("{bytes}B"),
        medium if medium < 1_048_576.0 => format!("{:.1}KB", medium / 1024.0),
        large => format!("{:.1}MB", large / 1_048_576.0),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn sequences_go_and_text_stays() {
        assert_eq!(
            without_controls("\x1b[1;31mred\x1b[0m\r\n\x1b]52;c;eA==\x07a\x1b]0;t\x1b\\b\u{9b}\tc"),
            "red\nab\tc"
        );
        assert_eq!(with_controls_shown("ls\r\x1b[2Krm"), "ls\\r\\u{1b}[2Krm");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn no_control_survives_and_no_line_is_lost(text in "[\x1b\x07\r\n\u{9b}\\[\\]P;0m語]{0,30}") {
            let plain = without_controls(&text);
            prop_assert!(!plain.contains(is_unsafe));
            prop_assert_eq!(plain.matches('\n').count(), text.matches('\n').count());
        }
    }
}
