//! The text editor, for the prompt, dialogs and search fields.

mod attachments;
mod layout;

use std::ops::Range;

use attachments::Attachment;
use pihost_agent::text::without_controls;
use unicode_segmentation::UnicodeSegmentation;

use crate::bindings::{Bindings, Way};
use crate::terminal::input::typed;

const MAX_UNDO_STEPS: usize = 200;
const MAX_CUTS: usize = 30;
const PAGE_ROWS: isize = 8;

/// What the last key did, where that changes what the next one does.
#[derive(Clone, Default, PartialEq)]
enum Last {
    #[default]
    Other,
    Typed,
    Cut,
    Yanked(Range<usize>),
    /// Holds the column that moving up and down aims for.
    Climbed(usize),
    AskedToJump(Way),
}

#[derive(Default)]
pub struct Editor {
    text: String,
    cursor: usize,
    attachments: Vec<Attachment>,
    undo: Vec<(String, usize)>,
    cuts: Vec<String>,
    last: Last,
    /// As last drawn: the width, and the first byte in sight.
    width: usize,
    top: usize,
    pub is_secret: bool,
}

fn tidy(text: &str) -> String {
    without_controls(&text.replace("\r\n", "\n").replace('\r', "\n")).into_owned()
}

/// The bytes of any spaces, and then of a run of letters or a run of punctuation.
fn word_length<'a>(graphemes: impl Iterator<Item = &'a str>) -> usize {
    let mut is_run_of_letters = None;
    let goes_on = |grapheme: &&str| {
        let is_letter = grapheme.starts_with(|first: char| first.is_alphanumeric() || first == '_');
        if grapheme.starts_with(char::is_whitespace) {
            is_run_of_letters.is_none()
        } else {
            *is_run_of_letters.get_or_insert(is_letter) == is_letter
        }
    };
    graphemes.take_while(goes_on).map(str::len).sum()
}

impl Editor {
    pub fn new(text: &str) -> Self {
        let text = tidy(text);
        Self { cursor: text.len(), text, ..Self::default() }
    }

    /// As shown, with markers.
    pub fn shown(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn is_scrolled(&self) -> bool {
        self.top > 0
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    /// One step that can be undone.
    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        self.remember();
        self.splice(range, &tidy(text));
        self.last = Last::Other;
    }

    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), text);
    }

    /// For a field of one line.
    pub fn paste_line(&mut self, pasted: &str) {
        self.replace(self.cursor..self.cursor, &pasted.trim().replace(['\r', '\n'], " "));
    }

    fn remember(&mut self) {
        self.undo.push((self.text.clone(), self.cursor));
        self.undo.drain(..self.undo.len().saturating_sub(MAX_UNDO_STEPS));
    }

    fn splice(&mut self, range: Range<usize>, text: &str) {
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    fn character_away(&self, way: Way) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let at = match way {
            Way::Back => self.cursor - before.graphemes(true).next_back().map_or(0, str::len),
            Way::Forward => self.cursor + after.graphemes(true).next().map_or(0, str::len),
        };
        self.outside_markers(at, way)
    }

    fn word_away(&self, way: Way) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let at = match way {
            Way::Back => self.cursor - word_length(before.graphemes(true).rev()),
            Way::Forward => self.cursor + word_length(after.graphemes(true)),
        };
        self.outside_markers(at, way)
    }

    fn line_at(&self, at: usize) -> Range<usize> {
        self.text[..at].rfind('\n').map_or(0, |feed| feed + 1)
            ..self.text[at..].find('\n').map_or(self.text.len(), |feed| at + feed)
    }

    /// Cuts in a row join up.
    fn cut_to(&mut self, to: usize, last: &Last) {
        let range = to.min(self.cursor)..to.max(self.cursor);
        if range.is_empty() {
            return;
        }
        let earlier = self.cuts.pop_if(|_| *last == Last::Cut).unwrap_or_default();
        self.cuts.push(if to > self.cursor {
            earlier + &self.text[range.clone()]
        } else {
            self.text[range.clone()].to_owned() + &earlier
        });
        self.cuts.drain(..self.cuts.len().saturating_sub(MAX_CUTS));
        self.replace(range, "");
        self.last = Last::Cut;
    }

    fn yank_over(&mut self, range: Range<usize>) {
        if let Some(cut) = self.cuts.last().cloned() {
            self.replace(range.clone(), &cut);
            self.last = Last::Yanked(range.start..self.cursor);
        }
    }

    fn type_letter(&mut self, letter: char, last: &Last) {
        // A word is undone in one step.
        if *last != Last::Typed || letter == ' ' {
            self.remember();
        }
        self.splice(self.cursor..self.cursor, letter.encode_utf8(&mut [0; 4]));
        self.last = Last::Typed;
    }

    fn jump_to(&mut self, letter: char, way: Way) {
        let mut places = self.text.match_indices(letter).map(|(at, _)| at);
        let found = match way {
            Way::Back => places.rfind(|at| *at < self.cursor),
            Way::Forward => places.find(|at| *at > self.cursor),
        };
        self.cursor = self.outside_markers(found.unwrap_or(self.cursor), way);
    }

    /// False if the key means nothing here, which includes moving up from the first row or down from the last.
    pub fn key(&mut self, key: &str, keys: &Bindings) -> bool {
        match (typed(key), std::mem::take(&mut self.last)) {
            (Some(letter), Last::AskedToJump(way)) => self.jump_to(letter, way),
            (Some(letter), last) => self.type_letter(letter, &last),
            (None, last) => return keys.action(key, "tui.editor.").is_some_and(|action| self.act(action, last)),
        }
        true
    }

    fn act(&mut self, action: &str, last: Last) -> bool {
        let (line, cursor) = (self.line_at(self.cursor), self.cursor);
        match action {
            "cursorUp" => return self.climb(-1, &last),
            "cursorDown" => return self.climb(1, &last),
            "pageUp" => _ = self.climb(-PAGE_ROWS, &last),
            "pageDown" => _ = self.climb(PAGE_ROWS, &last),
            "cursorLeft" => self.cursor = self.character_away(Way::Back),
            "cursorRight" => self.cursor = self.character_away(Way::Forward),
            "cursorWordLeft" => self.cursor = self.word_away(Way::Back),
            "cursorWordRight" => self.cursor = self.word_away(Way::Forward),
            "cursorLineStart" => self.cursor = line.start,
            "cursorLineEnd" => self.cursor = line.end,
            "jumpBackward" => self.last = Last::AskedToJump(Way::Back),
            "jumpForward" => self.last = Last::AskedToJump(Way::Forward),
            "deleteCharBackward" if cursor > 0 => self.replace(self.character_away(Way::Back)..cursor, ""),
            "deleteCharForward" if cursor < self.text.len() => {
                self.replace(cursor..self.character_away(Way::Forward), "")
            }
            "deleteWordBackward" => self.cut_to(self.word_away(Way::Back), &last),
            "deleteWordForward" => self.cut_to(self.word_away(Way::Forward), &last),
            "deleteToLineStart" => {
                self.cut_to(if cursor == line.start { self.character_away(Way::Back) } else { line.start }, &last)
            }
            "deleteToLineEnd" => {
                self.cut_to(if cursor == line.end { self.character_away(Way::Forward) } else { line.end }, &last)
            }
            "yank" => self.yank_over(cursor..cursor),
            "yankPop" if let Last::Yanked(range) = last => {
                self.cuts.rotate_right(1);
                self.yank_over(range);
            }
            "undo" => self.undo.pop().into_iter().for_each(|earlier| (self.text, self.cursor) = earlier),
            _ => return false,
        }
        true
    }

    pub fn new_line(&mut self) {
        self.replace(self.cursor..self.cursor, "\n");
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::text::Pen;

    fn after(keys: &str) -> String {
        let (mut editor, bindings) = (Editor::new("one two.three"), Bindings::default());
        keys.split(' ').for_each(|key| _ = editor.key(key, &bindings));
        format!("{}|{}", editor.before_cursor(), &editor.text[editor.cursor..])
    }

    #[test]
    fn emacs_keys() {
        assert_eq!(after("alt+b alt+b ctrl+k ctrl+a ctrl+y"), ".three|one two");
        assert_eq!(after("ctrl+w ctrl+w x ctrl+y"), "one twox.three|");
        assert_eq!(after("ctrl+w ctrl+a alt+d ctrl+y alt+y"), "three| two.");
        assert_eq!(after("space a b space c ctrl+-"), "one two.three ab|");
        assert_eq!(after("ctrl+a ctrl+] t ctrl+] t"), "one two.|three");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

        #[test]
        fn a_paste_stays_whole_or_goes_whole_and_the_cursor_stays_in_sight(
            keys in prop::collection::vec(prop::sample::select(vec![
                "語", "a", "space", "left", "right", "up", "down", "alt+b", "alt+f", "backspace", "delete", "ctrl+w", "alt+d",
                "ctrl+k", "ctrl+u", "ctrl+y", "alt+y", "ctrl+-", "ctrl+]", "ctrl+a",
            ]), 0..40),
            width in 2usize..12,
        ) {
            let (mut editor, bindings) = (Editor::new("e\u{301}\t👩‍💻\nab "), Bindings::default());
            let pen = Pen::new(pihost_config::Theme::usual(false).into());
            editor.paste(&"line\n".repeat(20));
            for key in keys {
                editor.key(key, &bindings);
                let rows = editor.rows(width, 3, &pen);
                prop_assert!(rows.len() <= 3 && rows.iter().all(|row| row.width() <= width));
                prop_assert_eq!(rows.iter().filter(|row| row.has_cursor()).count(), 1);
                prop_assert!(!editor.prompt().text.contains(['[', '#', ']']));
            }
        }
    }
}
