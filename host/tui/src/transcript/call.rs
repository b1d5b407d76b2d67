//! How a tool call and its result look.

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

    fn body(&self, Look { pen, width, expanded, .. }: Look) -> Vec<Row> {
        let Some(output) = &self.output else { return Vec::new() };
        let (said, is_command) =
            (output.text().replace("\n\nCommand ", "\nCommand "), ["bash", "!", "!!"].contains(&self.name.as_str()));
        let changes = output.details.as_ref().and_then(|details| details["diff"].as_str());
        let (text, preview) = match (self.name.as_str(), changes) {
            ("!" | "!!", _) => (said.as_str(), LONG_PREVIEW_LINES),
            _ if output.is_error => (said.as_str(), 2 * PREVIEW_LINES),
            ("read", _) if !expanded => return Vec::new(),
            ("write", _) => (self.arguments["content"].as_str().unwrap_or_default(), PREVIEW_LINES),
            (_, Some(changes)) => (changes, LONG_PREVIEW_LINES),
            _ => (said.as_str(), PREVIEW_LINES),
        };
        // A progress bar redraws its line after a carriage return, so only what follows the last one counts.
        let lines: Vec<&str> = text.trim_end().lines().map(|line| line.rsplit('\r').next().unwrap_or(line)).collect();
        // A note in place of one line would save nothing.
        let hidden = Some(lines.len().saturating_sub(preview)).filter(|hidden| *hidden > 1 && !expanded).unwrap_or(0);
        let kept = if is_command { &lines[hidden..] } else { &lines[..lines.len() - hidden] };
        let kept: Vec<_> = kept.iter().map(|line| if expanded { line } else { head(line, 12 * width) }).collect();
        let mut rows: Vec<Row> = match self.name.as_str() {
            "read" | "write" if !output.is_error => {
                let code = Code::new(self.arguments["path"].as_str().unwrap_or_default().replace(' ', "_").as_str());
                kept.iter().flat_map(|line| code.rows(Some(code.push(line)), line, width, "toolOutput", pen)).collect()
            }
            _ if changes.is_some() && !output.is_error => diff::rows(&kept, width, pen),
            _ => kept.iter().flat_map(|line| wrap([pen.span("toolOutput", *line)], width)).collect(),
        };
        // Long lines wrap, so rows are limited too. A call that never ran has only a reason, whose start says it.
        let never_ran = output.is_error && self.duration_ms.is_none() && !self.name.starts_with('!');
        let (most, from_end) = if never_ran {
            (REASON_ROWS, false)
        } else {
            (preview + usize::from(changes.is_some()) * preview, is_command)
        };
        let cut = Some(rows.len().saturating_sub(most)).filter(|cut| *cut > 1 && !expanded).unwrap_or(0);
        rows.drain(if from_end { 0..cut } else { rows.len() - cut..rows.len() });
        if hidden + cut > 0 {
            let which = if from_end { "earlier" } else { "more" };
            let count = if cut > 0 { format!("{which} output") } else { format!("{hidden} {which} lines") };
            rows.insert(
                if from_end { 0 } else { rows.len() },
                clip([pen.span("dim", format!("… {count} ({})", pen.expand_key))], width),
            );
        }
        rows
    }
}

fn shortened(mut rows: Vec<Row>, Look { pen, width, expanded, .. }: Look) -> Vec<Row> {
    if !expanded && rows.len() > PREVIEW_LINES {
        rows.splice(PREVIEW_LINES - 1.., [clip([pen.span("dim", format!("… more ({})", pen.expand_key))], width)]);
    }
    rows
}
