//! The part of a note that a search shows.

use crate::note::Section;

const MAX_LINES: usize = 8;
const MAX_CHARS: usize = 600;
/// How much of a long line is shown before the match.
const LEAD_BYTES: usize = 120;

pub struct Excerpt {
    pub heading: String,
    pub line: usize,
    pub text: String,
}

impl Excerpt {
    /// From the line of most `worth`, in the section of most.
    pub fn of(sections: &[Section], worth: impl Fn(&str) -> f32) -> Self {
        let written = sections.iter().filter(|section| !section.text.trim().is_empty());
        let Some(section) = first_best(written, |section| worth(&format!("{}\n{}", section.heading, section.text)))
        else {
            return Self { heading: String::new(), line: 1, text: String::new() };
        };
        let lines = || (section.line..).zip(section.text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let (line, best) = first_best(lines(), |(_, line)| worth(line)).unwrap_or((section.line, ""));
        let start = if best.len() > MAX_CHARS { start_within(best, &worth) } else { 0 };
        let following = lines().skip_while(|(number, _)| *number <= line).take(MAX_LINES - 1).map(|(_, line)| line);
        let whole = [&best[start..]].into_iter().chain(following).collect::<Vec<_>>().join("\n");
        let text: String = whole.chars().take(MAX_CHARS).collect();
        let [before, after] = [start > 0, text.len() < whole.len()].map(|is_cut| if is_cut { "…" } else { "" });
        Self { heading: section.heading.clone(), line, text: format!("{before}{text}{after}") }
    }
}

/// A whole paragraph may be one line, so it is shown from just before its best word.
fn start_within(line: &str, worth: impl Fn(&str) -> f32) -> usize {
    let words = line.split_inclusive([' ', '。']);
    let placed = words.scan(0, |end, word| Some((std::mem::replace(end, *end + word.len()), word)));
    let found = first_best(placed, |(_, word)| worth(word)).map_or(0, |(at, _)| at);
    line.floor_char_boundary(found.saturating_sub(LEAD_BYTES))
}

fn first_best<T>(items: impl Iterator<Item = T>, worth: impl Fn(&T) -> f32) -> Option<T> {
    items
        .map(|item| (worth(&item), item))
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, item)| item)
}
