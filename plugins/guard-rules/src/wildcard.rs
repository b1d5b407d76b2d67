//! `*` and `?` in one word or one part of a path.

pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut in_pattern, mut in_text, mut last_star) = (0, 0, None);
    while in_text < text.len() {
        match pattern.get(in_pattern) {
            Some(b'*') => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_text));
            }
            Some(b'?') => {
                let continuation = text[in_text + 1..].iter().take_while(|byte| *byte & 0xC0 == 0x80).count();
                (in_pattern, in_text) = (in_pattern + 1, in_text + 1 + continuation);
            }
            Some(byte) if *byte == text[in_text] => (in_pattern, in_text) = (in_pattern + 1, in_text + 1),
            _ => {
                let Some((after_star, taken)) = last_star else { return false };
                (in_pattern, in_text) = (after_star, taken + 1);
                last_star = Some((in_pattern, in_text));
            }
        }
    }
    pattern[in_pattern..].iter().all(|byte| *byte == b'*')
}

/// Whether `name` is one of `names`, which have spaces between.
pub fn is_among(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|listed| matches(listed, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_regex_on_every_short_pattern() {
        fn words(letters: &[&str], length: usize) -> Vec<String> {
            let shorter = if length == 0 { return vec![String::new()] } else { words(letters, length - 1) };
            let longer = shorter.iter().flat_map(|word| letters.iter().map(move |letter| format!("{word}{letter}")));
            longer.chain([String::new()]).collect()
        }
        let texts = words(&["a", "é"], 4);
        for pattern in words(&["a", "é", "*", "?"], 4) {
            let regex = regex_lite::Regex::new(&format!("^{}$", pattern.replace('*', ".*").replace('?', "."))).unwrap();
            for text in &texts {
                assert_eq!(matches(&pattern, text), regex.is_match(text), "{pattern} on {text}");
            }
        }
    }
}
