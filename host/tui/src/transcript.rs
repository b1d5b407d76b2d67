//! The conversation on screen. Only the cells in sight are laid out, so its length costs a frame nothing.

use std::collections::HashMap;
use std::sync::Arc;

use pihost_agent::{Event, Level, Outcome, Rendering, ToolOutput};
use pihost_model::{Block, Delta, Message, StopReason, text_of};
use serde_json::{Value, json};

use crate::cells::{Call, Cell, Content, Look};
use crate::wrap::Row;

/// The key of the `!` command that is running.
const USER_COMMAND: &str = "!";

/// A row of a cell. Each cell but the first starts with a blank one.
type Position = (usize, usize);

#[derive(Default)]
pub(crate) struct Transcript {
    cells: Vec<Cell>,
    /// Calls by id, and plugins' messages by their key.
    keyed: HashMap<String, usize>,
    /// The cells of the reply that is streaming, by content index.
    streaming: HashMap<usize, usize>,
    /// The first row in sight. `None` follows the end.
    top: Option<Position>,
    /// Rows to scroll by at the next frame, when the layout is known.
    scroll: isize,
}

impl Transcript {
    pub fn of<'a>(messages: impl Iterator<Item = &'a Arc<Message>>) -> Self {
        let mut transcript = Self::default();
        for message in messages {
            transcript.add_message(message);
            let Message::Assistant(reply) = &**message else { continue };
            for block in &reply.content {
                match block {
                    Block::Text { text, .. } => _ = transcript.push(Content::Reply(text.clone())),
                    Block::Thinking { thinking, .. } => _ = transcript.push(Content::Thinking(thinking.clone())),
                    Block::ToolCall(call) if !reply.failed() => {
                        transcript.start_call(&call.id, &call.name, call.arguments.clone())
                    }
                    _ => {}
                }
            }
        }
        transcript
    }

    pub fn push(&mut self, content: Content) -> usize {
        self.cells.push(Cell::new(content));
        self.cells.len() - 1
    }

    pub fn note(&mut self, level: Level, text: impl Into<String>) {
        self.push(Content::Notice { source: None, level, text: text.into() });
    }

    fn start_call(&mut self, id: &str, name: &str, arguments: Value) {
        let cell = self.push(Content::Call(Call {
            name: name.into(),
            arguments,
            output: None,
            is_finished: false,
            duration_ms: None,
        }));
        self.keyed.insert(id.into(), cell);
    }

    fn change(&mut self, cell: Option<usize>, change: impl FnOnce(&mut Cell)) {
        if let Some(cell) = cell.and_then(|at| self.cells.get_mut(at)) {
            change(cell);
            cell.is_stale = true;
        }
    }

    fn change_call(&mut self, id: &str, change: impl FnOnce(&mut Call)) {
        self.change(self.keyed.get(id).copied(), |cell| {
            if let Content::Call(call) = &mut cell.content {
                change(call);
            }
        });
    }

    fn show_user_command(&mut self, command: &str, output: ToolOutput) {
        if !self.keyed.contains_key(USER_COMMAND) {
            self.start_call(USER_COMMAND, "bash", json!({"command": command}));
        }
        self.change_call(USER_COMMAND, |call| call.output = Some(output));
    }

    /// Anything but a reply, which arrives in pieces.
    fn add_message(&mut self, message: &Arc<Message>) {
        let text = || text_of(message.content());
        let content = match &**message {
            Message::User(user) => Content::User(
                text() + &"\n[image]".repeat(user.content.iter().filter(|block| block.as_text().is_none()).count()),
            ),
            Message::ToolResult(result) => {
                let output = ToolOutput::from(&**message);
                return self
                    .change_call(&result.tool_call_id, |call| (call.output, call.is_finished) = (Some(output), true));
            }
            Message::Custom(custom) if custom.display => {
                self.keyed.insert(Rendering::key(message), self.cells.len());
                Content::Labelled { label: custom.custom_type.clone(), text: text(), folded: false }
            }
            Message::BashExecution(run) => {
                self.show_user_command(
                    &run.command,
                    ToolOutput { is_error: run.exit_code != Some(0), ..ToolOutput::success(&run.output) },
                );
                self.change_call(USER_COMMAND, |call| call.is_finished = true);
                self.keyed.remove(USER_COMMAND);
                return;
            }
            Message::BranchSummary(summary) | Message::CompactionSummary(summary) => summary_of(&summary.summary),
            Message::Assistant(_) | Message::Custom(_) | Message::System(_) => return,
        };
        self.push(content);
    }

    fn start_block(&mut self, content_index: usize, content: Content) {
        let cell = self.push(content);
        self.streaming.insert(content_index, cell);
    }

    fn add_delta(&mut self, delta: Delta) {
        match delta {
            Delta::TextStart { content_index } => self.start_block(content_index, Content::Reply(String::new())),
            Delta::ThinkingStart { content_index } => self.start_block(content_index, Content::Thinking(String::new())),
            Delta::TextDelta { content_index, delta } | Delta::ThinkingDelta { content_index, delta } => {
                self.change(self.streaming.get(&content_index).copied(), |cell| {
                    if let Content::Reply(text) | Content::Thinking(text) = &mut cell.content {
                        text.push_str(&delta);
                    }
                });
            }
            _ => {}
        }
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::MessageUpdate { assistant_message_event, .. } => self.add_delta(assistant_message_event),
            Event::MessageEnd { message } => match &*message {
                Message::Assistant(reply) if reply.stop_reason == StopReason::Length => {
                    self.note(Level::Warning, "The reply was cut off at the model's output limit.")
                }
                _ => self.add_message(&message),
            },
            Event::ToolExecutionStart { tool_call_id, tool_name, args } => {
                self.start_call(&tool_call_id, &tool_name, args)
            }
            Event::ToolExecutionUpdate { tool_call_id, partial_result, .. } => {
                self.change_call(&tool_call_id, |call| call.output = Some(partial_result))
            }
            Event::ToolExecutionEnd { tool_call_id, result, duration_ms, .. } => {
                self.change_call(&tool_call_id, |call| {
                    (call.output, call.is_finished, call.duration_ms) = (Some(result), true, duration_ms)
                });
            }
            Event::Rendered { key, rendering } => {
                self.change(self.keyed.get(&key).copied(), |cell| cell.rendering = Some(rendering))
            }
            Event::AgentSettled { outcome: Outcome::Failed(why), .. } => self.note(Level::Error, why),
            Event::AgentSettled { outcome: Outcome::Halted(_), .. } => {
                self.note(Level::Warning, "A guard ended the run.")
            }
            Event::AgentSettled { outcome: Outcome::Aborted, .. } => self.note(Level::Info, "Aborted."),
            Event::AutoRetryStart { error_message, .. } => self.note(Level::Warning, error_message),
            Event::CompactionEnd { result: Some(result), .. } => {
                _ = self.push(summary_of(result["summary"].as_str().unwrap_or_default()))
            }
            Event::CompactionEnd { error_message: Some(why), .. } => {
                self.note(Level::Error, format!("Could not compact: {why}"))
            }
            Event::Notice { source, level, text } => _ = self.push(Content::Notice { source, level, text }),
            Event::UserCommand { run, is_finished: true, .. } => self.add_message(&Message::BashExecution(run).into()),
            Event::UserCommand { run, .. } => self.show_user_command(&run.command, ToolOutput::success(run.output)),
            Event::Report { text } => _ = self.push(Content::Report(text)),
            _ => {}
        }
    }

    pub fn reset_layout(&mut self) {
        self.cells.iter_mut().for_each(Cell::reset);
    }

    /// Negative is toward the start.
    pub fn scroll_by(&mut self, rows: isize) {
        self.scroll += rows;
    }

    pub fn scroll_to_start(&mut self) {
        self.top = Some((0, 0));
    }

    pub fn follow(&mut self) {
        self.top = None;
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    fn height_of(&mut self, cell: usize, look: Look) -> usize {
        let rows = self.cells[cell].rows(look).len();
        rows + usize::from(rows > 0 && cell > 0)
    }

    fn moved(&mut self, (mut cell, row): Position, by: isize, look: Look) -> Position {
        let mut row = row as isize + by;
        while row < 0 && cell > 0 {
            cell -= 1;
            row += self.height_of(cell, look) as isize;
        }
        while cell < self.cells.len() && row >= self.height_of(cell, look) as isize {
            row -= self.height_of(cell, look) as isize;
            cell += 1;
        }
        (cell, row.max(0) as usize)
    }

    /// The rows in sight, at most `height` of them.
    pub fn rows(&mut self, height: usize, look: Look) -> Vec<Row> {
        let (last_top, scroll) =
            (self.moved((self.cells.len(), 0), -(height as isize), look), std::mem::take(&mut self.scroll));
        self.top = Some(self.moved(self.top.unwrap_or(last_top), scroll, look)).filter(|top| *top < last_top);
        let ((first, mut skipped), mut shown) = (self.top.unwrap_or(last_top), Vec::new());
        for at in first..self.cells.len() {
            let (gap, rows) = (Row::default(), self.cells[at].rows(look));
            let spaced = (at > 0 && !rows.is_empty()).then_some(&gap).into_iter().chain(rows);
            shown.extend(spaced.skip(std::mem::take(&mut skipped)).take(height - shown.len()).cloned());
            if shown.len() == height {
                break;
            }
        }
        shown
    }
}

fn summary_of(text: &str) -> Content {
    Content::Labelled { label: "The earlier conversation was summarised".into(), text: text.into(), folded: true }
}
