//! Filling in placeholders, and shortening what children write.

/// The most of one child's answer that its parent's model is given.
pub const ANSWER_CHARS: usize = 16_000;
const LINE_CHARS: usize = 300;

/// Replaces each placeholder with its value: once, from left to right, and literally.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let (mut filled, mut rest) = (String::new(), template);
    loop {
        let found = values.iter().filter_map(|(name, value)| Some((rest.find(name)?, name.len(), value)));
        let Some((at, length, value)) = found.filter(|(_, length, _)| *length > 0).min_by_key(|(at, ..)| *at) else {
            return filled + rest;
        };
        filled.extend([&rest[..at], value]);
        rest = &rest[at + length..];
    }
}

/// Leaves out the middle of a long text, since its conclusion is at the end.
pub fn abridge(text: &str, most_chars: usize) -> String {
    let excess = text.chars().count().saturating_sub(most_chars);
    if excess == 0 || most_chars == 0 {
        return text.chars().take(most_chars).collect();
    }
    let start: String = text.chars().take(most_chars / 2).collect();
    let end: String = text.chars().skip(most_chars / 2 + excess).collect();
    format!("{start}\n[{excess} characters left out]\n{end}")
}

/// The start of a text, as one line.
pub fn first_line(text: &str) -> String {
    let words = text.split_whitespace().filter(|word| !word.chars().all(|letter| "#`".contains(letter)));
    words.flat_map(|word| " ".chars().chain(word.chars())).skip(1).take(LINE_CHARS).collect()
}

/// The whole text on one line, with no control characters.
pub fn one_line(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

pub(crate) fn last_line(text: &str) -> String {
    text.lines().rev().map(first_line).find(|line| !line.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inserted_text_is_never_looked_at_again() {
        let pieces = ["$$", "$&", "語", " ", "\n", "{previous}", "$INPUT", "$ORIGINAL"];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let mut some = || (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect::<Vec<_>>();
            let (template, input, original) = (some(), some().concat(), some().concat());
            let meant = template.iter().map(|piece| match *piece {
                "$INPUT" => &input,
                "$ORIGINAL" => &original,
                other => other,
            });
            let filled = fill(&template.concat(), &[("$INPUT", &input), ("$ORIGINAL", &original)]);
            assert_eq!(filled, meant.collect::<String>());
        }
    }

    #[test]
    fn shortening_keeps_both_ends() {
        assert_eq!(abridge("語bcdefg語", 4), "語b\n[4 characters left out]\ng語");
        assert_eq!([abridge("語bcd", 4), abridge("語bcd", 0)], ["語bcd", ""]);
        assert_eq!([first_line("\n## Plan\r\nDo  it"), last_line("One\nTwo\n```\n")], ["Plan Do it", "Two"]);
    }
}
