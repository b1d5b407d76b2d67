//! Errors, and which of them are new.

use pihost_sdk::Value;

use crate::text::Position;

const MAX_MESSAGE_BYTES: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub at: Position,
    pub message: String,
    pub code: Option<String>,
}

impl Problem {
    /// `None` for a warning or a hint.
    pub fn from_protocol(diagnostic: &Value) -> Option<Self> {
        let is_error = diagnostic["severity"].as_u64().is_none_or(|severity| severity == 1);
        is_error
            .then(|| Self::new(Position::start_of(&diagnostic["range"]), &diagnostic["message"], &diagnostic["code"]))
    }

    /// tsserver counts from one.
    pub fn from_tsserver(diagnostic: &Value) -> Option<Self> {
        let number = |key: &str| (diagnostic["start"][key].as_u64().unwrap_or_default() as usize).saturating_sub(1);
        let at = Position { line: number("line"), unit: number("offset") };
        (diagnostic["category"] == "error").then(|| Self::new(at, &diagnostic["text"], &diagnostic["code"]))
    }

    fn new(at: Position, message: &Value, code: &Value) -> Self {
        let mut message = message.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let code = (!code.is_null()).then(|| code.to_string().trim_matches('"').to_owned());
        message.extend(code.as_ref().map(|code| format!(" [{code}]")));
        Self { at, message, code }
    }
}

/// A file's errors at one moment, and its lines then.
pub struct Findings<'a> {
    pub problems: &'a [Problem],
    pub lines: &'a [&'a str],
}

impl Findings<'_> {
    fn line_of(&self, problem: &Problem) -> Option<&str> {
        self.lines.get(problem.at.line).map(|line| line.trim())
    }

    /// Those that `earlier` did not have. An error that has only moved is not new.
    pub fn since(&self, earlier: &Findings) -> Vec<Problem> {
        let (mut old, mut new): (Vec<_>, Vec<_>) = (earlier.problems.iter().collect(), self.problems.iter().collect());
        // Of two with the same message, the old one is that whose line reads as it did.
        for needs_same_line in [true, false] {
            new.retain(|problem| {
                let is_same = |other: &&Problem| {
                    other.message == problem.message
                        && (!needs_same_line || earlier.line_of(other) == self.line_of(problem))
                };
                old.iter().position(is_same).map(|at| old.remove(at)).is_none()
            });
        }
        new.into_iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of the new errors, where each `?` is an error whose message is the line's first letter.
    fn new_lines(before: &str, after: &str) -> Vec<usize> {
        let [before, after] = [before, after].map(|text| {
            let lines: Vec<_> = text.split(' ').collect();
            let faulty = lines.iter().enumerate().filter(|(_, line)| line.contains('?'));
            let problem = |(line, text): (usize, &&str)| Problem {
                at: Position { line, unit: 0 },
                message: text[..1].into(),
                code: None,
            };
            (faulty.map(problem).collect::<Vec<_>>(), lines)
        });
        let [before, after] = [&before, &after].map(|(problems, lines)| Findings { problems, lines });
        after.since(&before).iter().map(|problem| problem.at.line).collect()
    }

    #[test]
    fn only_an_error_that_was_not_there_is_new() {
        assert_eq!(new_lines("a?1 b", "x y a?1 b?"), [3]);
        assert_eq!(new_lines("a?1", "a?2 a?1"), [0]);
        assert_eq!(new_lines("a?1 b?", "a?2"), [0; 0]);
    }
}
