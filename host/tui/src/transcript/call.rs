//! How a tool call and its result look.

use std::borrow::Cow;

use pihost_agent::text::{head, with_controls_shown};
use pihost_agent::{ToolOutput, describe_call};
use serde_json::Value;

use super::cells::Look;
use super::diff;
use crate::text::code::Code;
use crate::text::{Pen, Row, Span, clip, duration, wrap};

const PREVIEW_LINES: usize = 5;
const REASON_ROWS: usize = 3;
const LONG_PREVIEW_LINES: usize = 30;

#[derive(Default)]
pub struct Call {
    /// `!` or `!!` for the user's own command.
    pub name: String,
    pub arguments: Value,
    pub output: Option<ToolOutput>,
    pub duration_ms: Option<u64>,
}

/// What a call's body is.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    File,
    Diff,
    Output,
}

impl Form {
    /// A progress bar redraws its line after a carriage return, so in output only what follows the last one counts.
    fn seen(self, line: &str) -> &str {
        if self == Self::Output { line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line) } else { line }
    }
}

impl Call {
    /// Its mark, and the token of its background.
    pub fn standing(&self, is_running: bool, pen: &Pen) -> (Span, &'static str) {
        match &self.output {
            _ if is_running => (pen.span("accent", "●"), "toolPendingBg"),
            Some(output) if !output.is_error => (pen.span("success", "✓"), "toolSuccessBg"),
            _ => (pen.span("error", "✗"), "toolErrorBg"),
        }
    }

    pub fn rows(&self, look: Look) -> Vec<Row> {
        [self.title(look), self.body(look), self.notes(look)].concat()
    }

    /// What plugins have added to the result of a change, whose body shows only the change.
    fn notes(&self, look @ Look { pen, width, .. }: Look) -> Vec<Row> {
        let is_change = ["edit", "write"].contains(&self.name.as_str());
        let said = self.output.as_ref().filter(|output| is_change && !output.is_error).map(ToolOutput::text);
        let Some((_, notes)) = said.as_ref().and_then(|said| said.split_once("\n\n")) else { return Vec::new() };
        let rows: Vec<_> = notes.lines().flat_map(|line| wrap([pen.span("warning", line)], width)).collect();
        shortened(rows, look)
    }

    fn title(&self, look @ Look { pen, width, expanded, .. }: Look) -> Vec<Row> {
        let (name, subject) = describe_call(&self.name, &self.arguments);
        let took =
            self.duration_ms.filter(|ms| *ms >= 1000).map(|ms| pen.span("dim", format!("  {}", duration(ms / 1000))));
        let subject = with_controls_shown(if expanded { &subject } else { head(&subject, 16 * width) });
        let spans = [pen.fg("toolTitle").bold().span(format!("{name} ")), pen.span("accent", subject)];
        let rows = wrap(spans.into_iter().chain(took), width);
        shortened(rows, look)
    }

    /// Whether the end of its output matters more than the start.
    fn is_command(&self) -> bool {
        ["bash", "!", "!!"].contains(&self.name.as_str())
    }

    fn body(&self, look: Look) -> Vec<Row> {
        let Some(output) = &self.output else { return Vec::new() };
        let changes = output.details.as_ref().and_then(|details| details["diff"].as_str());
        let (text, form, lines): (Cow<str>, _, _) = match (self.name.as_str(), changes) {
            ("!" | "!!", _) => (output.text().into(), Form::Output, LONG_PREVIEW_LINES),
            _ if output.is_error => (output.text().into(), Form::Output, 2 * PREVIEW_LINES),
            ("read", _) if !look.expanded => return Vec::new(),
            ("read", _) => (output.text().into(), Form::File, PREVIEW_LINES),
            ("write", _) => (self.arguments["content"].as_str().unwrap_or_default().into(), Form::File, PREVIEW_LINES),
            (_, Some(changes)) => (changes.into(), Form::Diff, LONG_PREVIEW_LINES),
            _ => (output.text().into(), Form::Output, PREVIEW_LINES),
        };
        // The line that says how a command ended needs no gap before it.
        let text = if self.name == "bash" { text.replace("\n\nCommand ", "\nCommand ").into() } else { text };
        let all: Vec<_> = text.trim_end().lines().collect();
        if look.expanded { self.lay_out(&all, form, look) } else { self.preview(&all, lines, form, look) }
    }

    /// About `most` of `lines`, and a note of what is left out.
    fn preview(&self, lines: &[&str], most: usize, form: Form, look @ Look { pen, width, .. }: Look) -> Vec<Row> {
        // A note in place of one line would save nothing.
        let excess = |count: usize, most: usize| if count > most + 1 { count - most } else { 0 };
        let hidden = excess(lines.len(), most);
        let kept = if self.is_command() { &lines[hidden..] } else { &lines[..lines.len() - hidden] };
        let kept: Vec<_> = kept.iter().map(|line| head(form.seen(line), 12 * width)).collect();
        let mut rows = self.lay_out(&kept, form, look);

        // Long lines wrap, so rows are limited too. A call that never ran has only a reason, whose start says it.
        let has_failed = self.output.as_ref().is_some_and(|output| output.is_error);
        let never_ran = has_failed && self.duration_ms.is_none() && !self.name.starts_with('!');
        let most_rows = match form {
            _ if never_ran => REASON_ROWS,
            Form::Diff => 2 * most,
            Form::File | Form::Output => most,
        };
        let (cut, keeps_end) = (excess(rows.len(), most_rows), self.is_command() && !never_ran);
        rows.drain(if keeps_end { 0..cut } else { rows.len() - cut..rows.len() });
        if hidden + cut > 0 {
            let (which, at) = if keeps_end { ("earlier", 0) } else { ("more", rows.len()) };
            let count = if cut > 0 { format!("{which} output") } else { format!("{hidden} {which} lines") };
            rows.insert(at, clip([pen.span("dim", format!("… {count} ({})", pen.expand_key))], width));
        }
        rows
    }

    fn lay_out(&self, lines: &[&str], form: Form, Look { pen, width, .. }: Look) -> Vec<Row> {
        match form {
            Form::File => {
                let code = Code::new(&self.arguments["path"].as_str().unwrap_or_default().replace(' ', "_"));
                lines.iter().flat_map(|line| code.rows(Some(code.push(line)), line, width, "toolOutput", pen)).collect()
            }
            Form::Diff => diff::rows(lines, width, pen),
            Form::Output => {
                lines.iter().flat_map(|line| wrap([pen.span("toolOutput", form.seen(line))], width)).collect()
            }
        }
    }
}

fn shortened(mut rows: Vec<Row>, Look { pen, width, expanded, .. }: Look) -> Vec<Row> {
    if !expanded && rows.len() > PREVIEW_LINES {
        rows.splice(PREVIEW_LINES - 1.., [clip([pen.span("dim", format!("… more ({})", pen.expand_key))], width)]);
    }
    rows
}
