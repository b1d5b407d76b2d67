//! Large pastes and images. A marker in the editor's text stands for each.

use std::ops::Range;

use pihost_model::Block;

use super::{Editor, tidy};
use crate::Prompt;
use crate::bindings::Way;

const MAX_SHOWN_PASTE_LINES: usize = 10;
const MAX_SHOWN_PASTE_CHARS: usize = 1000;

pub struct Attachment {
    marker: String,
    /// What the model reads in the marker's place.
    text: String,
    image: Option<Block>,
}

impl Editor {
    /// Where each marker is in the text.
    pub(super) fn markers(&self) -> impl Iterator<Item = Range<usize>> {
        let found = self.attachments.iter().flat_map(|held| self.text.match_indices(&held.marker));
        found.map(|(start, marker)| start..start + marker.len())
    }

    /// A marker is one unit, so a position inside one moves to its edge.
    pub(super) fn outside_markers(&self, at: usize, way: Way) -> usize {
        let around = self.markers().find(|marker| marker.start < at && at < marker.end);
        around.map_or(at, |marker| if way == Way::Forward { marker.end } else { marker.start })
    }

    /// With each wanted attachment in the place of its marker, in one pass so that no paste is searched for others.
    fn unfolded(&self, is_wanted: impl Fn(&&Attachment) -> bool) -> Prompt {
        let (mut text, mut images, mut rest) = (String::new(), Vec::new(), self.text.as_str());
        let next = |rest: &str| {
            let wanted = self.attachments.iter().filter(&is_wanted);
            wanted.filter_map(|held| Some((rest.find(&held.marker)?, held))).min_by_key(|(at, _)| *at)
        };
        while let Some((at, attachment)) = next(rest) {
            text = text + &rest[..at] + &attachment.text;
            images.extend(attachment.image.clone());
            rest = &rest[at + attachment.marker.len()..];
        }
        Prompt { text: text + rest, images }
    }

    pub fn prompt(&self) -> Prompt {
        self.unfolded(|_| true)
    }

    /// For another editor: images keep their markers.
    pub fn text_to_edit(&self) -> String {
        self.unfolded(|held| held.image.is_none()).text
    }

    /// Empties it for the next prompt. What was cut can still be put back.
    pub fn take(&mut self) -> Prompt {
        let (prompt, cuts) = (self.prompt(), std::mem::take(&mut self.cuts));
        let mut attachments = std::mem::take(&mut self.attachments);
        attachments.retain(|held| cuts.iter().any(|cut| cut.contains(&held.marker)));
        *self = Self { cuts, attachments, width: self.width, ..Self::default() };
        prompt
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

    /// `name` is what the model reads in the marker's place.
    pub fn paste_image(&mut self, name: &str, image: Block) {
        let marker = self.attach("image", "", name.into(), Some(image));
        self.replace(self.cursor..self.cursor, &marker);
    }
}
