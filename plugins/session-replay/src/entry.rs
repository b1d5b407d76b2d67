//! One message on the timeline.

use pihost_sdk::conversation::{Message, Role};

const PREVIEW_CHARS: usize = 120;
const ARGUMENT_CHARS: usize = 2000;
const BODY_CHARS: usize = 50_000;

#[derive(Clone, Copy)]
pub enum Width {
    Narrow,
    Wide,
}

pub struct Entry {
    pub message: Message,
    /// The local time, as `HH:MM:SS`.
    clock: String,
    /// The time since the message before, such as `+1m 5s`.
    gap: String,
}

pub fn timeline(messages: Vec<Message>, utc_offset: impl Fn(u64) -> i32) -> Vec<Entry> {
    let mut previous = None;
    let entry = |message: Message| {
        let at = message.timestamp;
        let seconds = ((at / 1000) as i64 + i64::from(utc_offset(at))).rem_euclid(86_400);
        let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        let gap = previous.replace(at).map(|before| gap(at.saturating_sub(before) / 1000)).unwrap_or_default();
        Entry { message, clock, gap }
    };
    messages.into_iter().map(entry).collect()
}

fn gap(seconds: u64) -> String {
    match seconds {
        0 => String::new(),
        1..60 => format!("+{seconds}s"),
        60..3600 => format!("+{}m {}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("+{}h {}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("+{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

impl Entry {
    fn author(&self) -> String {
        let source = self.message.source.as_deref().unwrap_or_default();
        let (mark, name) = match self.message.role {
            Role::User => ("›", "You"),
            Role::Assistant => ("●", "Agent"),
            Role::ToolResult => ("✓", source),
            Role::Custom => ("◆", source),
            Role::Summary => ("≡", "Summary"),
        };
        if self.message.is_error { format!("✗ {name} failed") } else { format!("{mark} {name}") }
    }

    pub fn title(&self) -> String {
        format!("{} [{}] {}", self.author(), self.clock, self.gap)
    }

    pub fn row(&self, width: Width) -> String {
        let images = self.images();
        let calls = self.message.calls.iter().flat_map(|call| [&call.tool, call.arguments.as_str()]);
        let parts = [images.as_str(), &self.message.text].into_iter().chain(calls);
        let letters = parts.flat_map(str::split_whitespace).flat_map(|word| [' '].into_iter().chain(word.chars()));
        let preview: String = letters.take(PREVIEW_CHARS).collect();
        match width {
            Width::Wide => format!("{} {:>8} {:<7}{preview}", self.clock, self.gap, self.author()),
            Width::Narrow => format!("{} {}{preview}", &self.clock[..5], self.author()),
        }
    }

    /// A tool's output is not Markdown.
    pub fn is_prose(&self) -> bool {
        self.message.role != Role::ToolResult
    }

    pub fn body(&self) -> String {
        let calls = self.message.calls.iter();
        let calls =
            calls.map(|call| format!("```\n{} {}\n```", call.tool, cut(call.arguments.as_str(), ARGUMENT_CHARS)));
        let parts = [self.images(), self.message.text.clone()].into_iter().chain(calls);
        cut(&parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"), BODY_CHARS)
    }

    fn images(&self) -> String {
        match self.message.images {
            0 => String::new(),
            1 => "[1 image]".into(),
            count => format!("[{count} images]"),
        }
    }
}

fn cut(text: &str, most_chars: usize) -> String {
    match text.char_indices().nth(most_chars) {
        Some((end, _)) => format!("{}… [{} more bytes]", &text[..end], text.len() - end),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(role: Role, text: &str, timestamp: u64) -> Message {
        let (calls, text) = (Vec::new(), text.into());
        Message { role, text, calls, source: None, details: None, images: 0, is_error: false, timestamp }
    }

    #[test]
    fn rows_have_local_times_gaps_and_one_line_previews() {
        let messages = vec![
            Message { images: 2, ..message(Role::User, "What\nis this?", 1000) },
            message(Role::Summary, "So far", 66_000),
            Message { source: Some("bash".into()), is_error: true, ..message(Role::ToolResult, "No", 60_000) },
        ];
        let rows: Vec<_> = timeline(messages, |_| -3600).iter().map(|entry| entry.row(Width::Wide)).collect();
        let expected = [
            "23:00:01          › You   [2 images] What is this?",
            "23:01:06   +1m 5s ≡ Summary So far",
            "23:01:00          ✗ bash failed No",
        ];
        assert_eq!(rows, expected);
    }

    #[test]
    fn a_cut_falls_between_characters() {
        assert_eq!(cut("語語語", 2), "語語… [3 more bytes]");
    }
}
