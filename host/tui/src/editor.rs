//! The text editor, for the prompt, dialogs and search fields.

mod layout;

use std::ops::Range;

use pihost_agent::text::without_controls;
use pihost_model::Block;
use unicode_segmentation::UnicodeSegmentation;

use crate::Prompt;
use crate::bindings::Bindings;
use crate::terminal::input::typed;

const MAX_SHOWN_PASTE_LINES: usize = 10;
const MAX_SHOWN_PASTE_CHARS: usize = 1000;
const MAX_UNDO_STEPS: usize = 200;
const MAX_CUTS: usize = 30;

/// A large paste or an image, which a marker in the text stands for.
struct Attachment {
    marker: String,
    text: String,
    image: Option<Block>,
}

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
    AskedToJump {
        forward: bool,
    },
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

    /// With each attachment in the place of its marker, in one pass so that no paste is searched for others.
    pub fn prompt(&self) -> Prompt {
        let (mut text, mut images, mut rest) = (String::new(), Vec::new(), self.text.as_str());
        let next = |rest: &str| {
            self.attachments.iter().filter_map(|held| Some((rest.find(&held.marker)?, held))).min_by_key(|(at, _)| *at)
        };
        while let Some((at, attachment)) = next(rest) {
            text = text + &rest[..at] + &attachment.text;
            images.extend(attachment.image.clone());
            rest = &rest[at + attachment.marker.len()..];
        }
        Prompt { text: text + rest, images }
    }

    /// As [`Self::prompt`], for another editor: images keep their markers.
    pub fn text_to_edit(&self) -> String {
        let pastes = self.attachments.iter().filter(|held| held.image.is_none());
        let attachments = pastes
            .map(|held| Attachment { marker: held.marker.clone(), text: held.text.clone(), image: None })
            .collect();
        Self { text: self.text.clone(), attachments, ..Self::default() }.prompt().text
    }

    /// Empties it for the next prompt. What was cut can still be put back.
    pub fn take(&mut self) -> Prompt {
        let (prompt, cuts) = (self.prompt(), std::mem::take(&mut self.cuts));
        let mut attachments = std::mem::take(&mut self.attachments);
        attachments.retain(|held| cuts.iter().any(|cut| cut.contains(&held.marker)));
        *self = Self { cuts, attachments, width: self.width, ..Self::default() };
        prompt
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

    /// Puts `prompt` before what is there.
    pub fn put_first(&mut self, prompt: Prompt) {
        let markers: Vec<_> = prompt
            .images
            .into_iter()
            .map(|image| format!(" {}", self.attach("image", "", String::new(), Some(image))))
            .collect();
        self.replace(
            0..0,
            &format!("{}{}{}", prompt.text, markers.concat(), if self.is_empty() { "" } else { "\n\n" }),
        );
        self.cursor = self.text.len();
    }

    fn attach(&mut self, kind: &str, note: &str, text: String, image: Option<Block>) -> String {
        let is_free =
            |marker: &String| !self.text.contains(marker) && self.attachments.iter().all(|held| held.marker != *marker);
        let marker = (self.attachments.len() + 1..)
            .map(|number| format!("[{kind} #{number}{note}]"))
            .find(is_free)
            .unwrap_or_default();
        self.attachments.push(Attachment { marker: marker.clone(), text, image });
        marker
    }

    pub fn paste(&mut self, pasted: &str) {
        let text = tidy(pasted);
        let shown = match (text.lines().count(), text.chars().count()) {
            (lines, _) if lines > MAX_SHOWN_PASTE_LINES => {
                self.attach("paste", &format!(" +{lines} lines"), text, None)
            }
            (_, length) if length > MAX_SHOWN_PASTE_CHARS => {
                self.attach("paste", &format!(" {length} chars"), text, None)
            }
            _ => text,
        };
        self.replace(self.cursor..self.cursor, &shown);
    }

    /// For a field of one line.
    pub fn paste_line(&mut self, pasted: &str) {
        self.replace(self.cursor..self.cursor, &pasted.trim().replace(['\r', '\n'], " "));
    }

    /// `name` is what the model reads in the marker's place.
    pub fn paste_image(&mut self, name: &str, image: Block) {
        let marker = self.attach("image", "", name.into(), Some(image));
        self.replace(self.cursor..self.cursor, &marker);
    }

    fn remember(&mut self) {
        self.undo.push((self.text.clone(), self.cursor));
        self.undo.drain(..self.undo.len().saturating_sub(MAX_UNDO_STEPS));
    }

    fn splice(&mut self, range: Range<usize>, text: &str) {
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    /// A marker is one unit, so a position inside one moves to its edge.
    fn outside_markers(&self, at: usize, forward: bool) -> usize {
        let markers = self.attachments.iter().flat_map(|held| self.text.match_indices(&held.marker));
        let mut around = markers
            .map(|(start, marker)| start..start + marker.len())
            .filter(|marker| marker.start < at && at < marker.end);
        around.next().map_or(at, |marker| if forward { marker.end } else { marker.start })
    }

    fn character_away(&self, forward: bool) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let at = match forward {
            true => self.cursor + after.graphemes(true).next().map_or(0, str::len),
            false => self.cursor - before.graphemes(true).next_back().map_or(0, str::len),
        };
        self.outside_markers(at, forward)
    }

    /// Past any spaces, and then past a run of letters or a run of punctuation.
    fn word_away(&self, forward: bool) -> usize {
        fn length<'a>(graphemes: impl Iterator<Item = &'a str>) -> usize {
            let mut run = None;
            let goes_on = |grapheme: &&str| match grapheme.chars().next().filter(|first| !first.is_whitespace()) {
                Some(first) => {
                    *run.get_or_insert(first.is_alphanumeric() || first == '_')
                        == (first.is_alphanumeric() || first == '_')
                }
                None => run.is_none(),
            };
            graphemes.take_while(goes_on).map(str::len).sum()
        }
        let (before, after) = self.text.split_at(self.cursor);
        let at = if forward {
            self.cursor + length(after.graphemes(true))
        } else {
            self.cursor - length(before.graphemes(true).rev())
        };
        self.outside_markers(at, forward)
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

    /// False if the key means nothing here, which includes moving up from the first row or down from the last.
    pub fn key(&mut self, key: &str, keys: &Bindings) -> bool {
        let (last, line, cursor) = (std::mem::take(&mut self.last), self.line_at(self.cursor), self.cursor);
        match (typed(key), &last) {
            (Some(letter), Last::AskedToJump { forward }) => {
                let mut found = self.text.match_indices(letter).map(|(at, _)| at);
                let found = if *forward { found.find(|at| *at > cursor) } else { found.rfind(|at| *at < cursor) };
                self.cursor = self.outside_markers(found.unwrap_or(cursor), *forward);
                return true;
            }
            (Some(letter), _) => {
                // A word is undone in one step.
                if last != Last::Typed || letter == ' ' {
                    self.remember();
                }
                self.splice(cursor..cursor, letter.encode_utf8(&mut [0; 4]));
                self.last = Last::Typed;
                return true;
            }
            (None, _) => {}
        }
        match keys.action(key, "tui.editor.", false).unwrap_or_default() {
            action @ ("cursorUp" | "cursorDown") => {
                return self.climb(if action == "cursorUp" { -1 } else { 1 }, &last);
            }
            action @ ("pageUp" | "pageDown") => _ = self.climb(if action == "pageUp" { -8 } else { 8 }, &last),
            "cursorLeft" => self.cursor = self.character_away(false),
            "cursorRight" => self.cursor = self.character_away(true),
            "cursorWordLeft" => self.cursor = self.word_away(false),
            "cursorWordRight" => self.cursor = self.word_away(true),
            "cursorLineStart" => self.cursor = line.start,
            "cursorLineEnd" => self.cursor = line.end,
            action @ ("jumpForward" | "jumpBackward") => {
                self.last = Last::AskedToJump { forward: action == "jumpForward" }
            }
            "deleteCharBackward" if cursor > 0 => self.replace(self.character_away(false)..cursor, ""),
            "deleteCharForward" if cursor < self.text.len() => self.replace(cursor..self.character_away(true), ""),
            "deleteWordBackward" => self.cut_to(self.word_away(false), &last),
            "deleteWordForward" => self.cut_to(self.word_away(true), &last),
            "deleteToLineStart" => {
                self.cut_to(if cursor == line.start { self.character_away(false) } else { line.start }, &last)
            }
            "deleteToLineEnd" => {
                self.cut_to(if cursor == line.end { self.character_away(true) } else { line.end }, &last)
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
