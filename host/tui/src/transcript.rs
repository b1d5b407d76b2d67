//! The conversation on screen. Only the cells in sight are laid out, so its length costs a frame nothing.

mod call;
mod cells;
mod diff;
mod marks;
mod scrollback;
mod viewport;

use std::collections::HashMap;
use std::sync::Arc;

use call::Call;
pub use cells::Look;
use cells::{Cell, Content};
use marks::Search;
use pihost_agent::{Event, Level, Outcome, Rendering, ToolOutput};
use pihost_model::{AssistantMessage, BashExecution, Block, Delta, Message, StopReason, text_of};
use serde_json::{Value, json};

use crate::Prompt;

/// A cell, and a row of it. A cell's first row is the gap before it, if it has one.
type Position = (usize, usize);

#[derive(Default)]
pub struct Transcript {
    cells: Vec<Cell>,
    /// Calls by id, and plugins' messages by their key.
    keyed: HashMap<String, usize>,
    /// The cells of the reply that is streaming, by content index.
    streaming: HashMap<usize, usize>,
    /// Where the last compaction was. At the next one, all before it goes, so memory follows the context.
    last_compaction: usize,
    /// The first row in sight. `None` follows the end.
    top: Option<Position>,
    /// Rows to scroll by at the next frame, when the layout is known.
    scroll: isize,
    /// The rows of the last frame.
    shown: Vec<Position>,
    /// Where the mouse went down and where it is, each with its column.
    selection: Option<[(Position, usize); 2]>,
    pub search: Option<Search>,
    /// In regular mode, how many cells are in the scrollback.
    printed: usize,
}

impl Transcript {
    /// A conversation that is not running.
    pub fn of(messages: &[Arc<Message>]) -> Self {
        let mut transcript = Self::of_running(messages);
        transcript.cells.iter_mut().for_each(|cell| cell.is_open = false);
        transcript
    }

    /// Calls that have no result are shown as still under way.
    pub fn of_running(messages: &[Arc<Message>]) -> Self {
        let mut transcript = Self::default();
        for message in messages {
            transcript.add_message(message);
            let Message::Assistant(reply) = &**message else { continue };
            for block in &reply.content {
                match block {
                    Block::ToolCall(call) if !reply.failed() => {
                        transcript.start_call(&call.id, &call.name, call.arguments.clone())
                    }
                    _ => transcript.cells.extend(Content::prose(block).map(Cell::new)),
                }
            }
            match (reply.stop_reason, &reply.error_message) {
                (StopReason::Aborted, _) => transcript.note(Level::Info, "Aborted."),
                (_, Some(why)) => transcript.note(Level::Error, why),
                _ => {}
            }
        }
        transcript.cells.iter_mut().for_each(|cell| cell.has_rested = true);
        transcript
    }

    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(|cell| matches!(cell.content, Content::Notice { .. }))
    }

    fn push(&mut self, content: Content) {
        self.cells.push(Cell::new(content));
    }

    pub fn note(&mut self, level: Level, text: impl Into<String>) {
        self.push(Content::Notice { source: None, level, text: text.into() });
    }

    pub fn report(&mut self, text: String) {
        self.push(Content::Report(text));
    }

    fn start_call(&mut self, id: &str, name: &str, arguments: Value) {
        // A transcript that was made in the middle of a run has the calls that had not started yet.
        if self.keyed.get(id).is_some_and(|at| self.cells[*at].is_open) {
            return;
        }
        self.keyed.insert(id.into(), self.cells.len());
        self.cells.push(Cell::open(Content::Call(Call { name: name.into(), arguments, ..Call::default() }.into())));
    }

    fn change(&mut self, cell: Option<usize>, change: impl FnOnce(&mut Cell)) {
        if let Some(cell) = cell.and_then(|at| self.cells.get_mut(at)) {
            change(cell);
            cell.is_stale = true;
        }
    }

    /// What a call has said so far.
    fn set_output(&mut self, id: &str, output: ToolOutput) {
        self.change(self.keyed.get(id).copied(), |cell| {
            if let Content::Call(call) = &mut cell.content {
                call.output = Some(ToolOutput { structured: None, ..output });
            }
        });
    }

    fn end_call(&mut self, id: &str, output: ToolOutput, duration_ms: Option<u64>) {
        self.set_output(id, output);
        self.change(self.keyed.get(id).copied(), |cell| {
            if let Content::Call(call) = &mut cell.content {
                (call.duration_ms, cell.is_open) = (duration_ms, false);
            }
        });
    }

    fn show_user_command(&mut self, key: &str, run: &BashExecution) {
        if !self.keyed.contains_key(key) {
            self.start_call(key, if run.exclude_from_context { "!!" } else { "!" }, json!({"command": run.command}));
        }
        let ending = match run.exit_code {
            _ if run.cancelled => "\n(stopped)".into(),
            Some(code @ 1..) => format!("\n(exit code {code})"),
            _ => String::new(),
        };
        let text = format!("{}{ending}", run.output.trim_end());
        let output = ToolOutput { is_error: !ending.is_empty(), ..ToolOutput::success(text.trim_start_matches('\n')) };
        self.set_output(key, output);
    }

    fn end_user_command(&mut self, key: &str, run: &BashExecution) {
        self.show_user_command(key, run);
        let at = self.keyed.remove(key);
        self.change(at, |cell| cell.is_open = false);
    }

    /// Anything but a reply, which arrives in pieces.
    fn add_message(&mut self, message: &Arc<Message>) {
        match &**message {
            Message::User(_) => {
                let Prompt { text, images } = Prompt::from(&**message);
                self.push(Content::User(text, images));
            }
            Message::ToolResult(result) => self.end_call(&result.tool_call_id, (&**message).into(), result.duration_ms),
            Message::Custom(custom) if custom.display => {
                self.keyed.insert(Rendering::key(message), self.cells.len());
                self.push(Content::Labelled {
                    label: custom.custom_type.clone(),
                    text: text_of(&custom.content),
                    folded: false,
                });
            }
            Message::BashExecution(run) => self.end_user_command("!", run),
            Message::BranchSummary(left) => self.add_summary("Another branch was summarised", &left.summary),
            Message::CompactionSummary(earlier) => self.add_compaction(&earlier.summary),
            Message::Assistant(_) | Message::Custom(_) | Message::System(_) => {}
        }
    }

    fn add_summary(&mut self, label: &str, text: &str) {
        self.push(Content::Labelled { label: label.into(), text: text.into(), folded: true });
    }

    fn add_compaction(&mut self, summary: &str) {
        // In regular mode, what has not been printed yet must stay.
        let gone = if self.printed > 0 { self.last_compaction.min(self.printed) } else { self.last_compaction };
        if gone > 0 {
            self.cells.drain(..gone);
            self.keyed.retain(|_, at| at.checked_sub(gone).map(|moved| *at = moved).is_some());
            self.top = self.top.and_then(|(cell, row)| Some((cell.checked_sub(gone)?, row)));
            (self.printed, self.shown, self.selection, self.search) =
                (self.printed.saturating_sub(gone), Vec::new(), None, None);
        }
        self.last_compaction = self.cells.len();
        self.add_summary("The earlier conversation was summarised", summary);
    }

    /// Gives the reply whose start was missed its whole text.
    pub fn replace_streaming(&mut self, reply: &AssistantMessage) {
        for (index, block) in reply.content.iter().enumerate() {
            let Some(content) = Content::prose(block) else { continue };
            match self.streaming.remove(&index) {
                Some(at) => self.cells[at] = Cell::new(content),
                None => self.push(content),
            }
        }
    }

    fn end_streaming(&mut self) {
        self.streaming.values().for_each(|at| self.cells[*at].is_open = false);
    }

    fn start_streaming(&mut self, index: usize, kind: fn(String) -> Content) {
        self.end_streaming();
        self.streaming.insert(index, self.cells.len());
        self.cells.push(Cell::open(kind(String::new())));
    }

    fn stream(&mut self, index: usize, kind: fn(String) -> Content, more: &str) {
        // A block that goes on after another has begun gets a new cell, since its old one may be printed.
        if self.streaming.get(&index).is_none_or(|at| !self.cells[*at].is_open) {
            self.start_streaming(index, kind);
        }
        self.change(self.streaming.get(&index).copied(), |cell| {
            if let Content::Reply(text) | Content::Thinking(text) = &mut cell.content {
                text.push_str(more);
            }
        });
    }

    fn add_delta(&mut self, delta: Delta) {
        match delta {
            Delta::TextStart { content_index } => self.start_streaming(content_index, Content::Reply),
            Delta::ThinkingStart { content_index } => self.start_streaming(content_index, Content::Thinking),
            Delta::TextDelta { content_index, delta } => self.stream(content_index, Content::Reply, &delta),
            Delta::ThinkingDelta { content_index, delta } => self.stream(content_index, Content::Thinking, &delta),
            _ => {}
        }
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::MessageUpdate { assistant_message_event, .. } => self.add_delta(assistant_message_event),
            Event::MessageEnd { message } => match &*message {
                Message::Assistant(reply) => {
                    self.end_streaming();
                    self.streaming.clear();
                    if reply.stop_reason == StopReason::Length {
                        self.note(Level::Warning, "The reply was cut off at the model's output limit.");
                    }
                }
                // Its call has ended already, with the same output.
                Message::ToolResult(_) => {}
                _ => self.add_message(&message),
            },
            Event::ToolExecutionStart { tool_call_id, tool_name, args } => {
                self.start_call(&tool_call_id, &tool_name, args)
            }
            Event::ToolExecutionUpdate { tool_call_id, partial_result, .. } => {
                self.set_output(&tool_call_id, partial_result)
            }
            Event::ToolExecutionEnd { tool_call_id, result, duration_ms, .. } => {
                self.end_call(&tool_call_id, result, duration_ms)
            }
            Event::Rendered { key, rendering } => {
                self.change(self.keyed.get(&key).copied(), |cell| cell.rendering = Some(rendering))
            }
            Event::AgentSettled { outcome, .. } => {
                self.end_streaming();
                self.streaming.clear();
                match outcome {
                    Outcome::Failed(why) => self.note(Level::Error, why),
                    Outcome::Halted(_) => self.note(Level::Warning, "A guard ended the run."),
                    Outcome::Aborted => self.note(Level::Info, "Aborted."),
                    Outcome::Completed => {}
                }
            }
            Event::AutoRetryStart { error_message, .. } | Event::SummarizationRetryScheduled { error_message, .. } => {
                self.note(Level::Warning, error_message)
            }
            Event::CompactionEnd { result: Some(result), .. } => {
                self.add_compaction(result["summary"].as_str().unwrap_or_default())
            }
            Event::CompactionEnd { error_message: Some(why), .. } => {
                self.note(Level::Error, format!("Could not compact: {why}"))
            }
            Event::Notice { source, level, text } => self.push(Content::Notice { source, level, text }),
            Event::UserCommand { number, run, is_finished: false } => {
                self.show_user_command(&format!("!{number}"), &run)
            }
            Event::UserCommand { number, run, is_finished: true } => self.end_user_command(&format!("!{number}"), &run),
            Event::Report { text } => self.report(text),
            _ => {}
        }
    }
}
