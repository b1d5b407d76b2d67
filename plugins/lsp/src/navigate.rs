//! The tools that ask about one name in a file: its definition, its references, and its type and documentation.

use std::collections::BTreeSet;

use pihost_sdk::tools::Tool;
use pihost_sdk::{Context, Result, Value, bail, json, schema};
use serde::Deserialize;

use crate::inquiry::{MAX_RESULTS, Subject, place};
use crate::language::about;
use crate::project::Project;
use crate::text::{self, Position, excerpt, items, occurrences};

const MAX_HOVER_BYTES: usize = 8000;

#[derive(Clone, Copy, PartialEq)]
enum Question {
    Definition,
    References,
    Hover,
}

#[derive(Deserialize)]
struct Arguments {
    path: String,
    line: usize,
    symbol: String,
    occurrence: Option<usize>,
}

pub fn offer(project: Project) -> Result {
    for (name, description, question) in [
        ("lsp_definition", "Finds where a name that is used in a source file is defined.", Question::Definition),
        (
            "lsp_references",
            "Finds every use of a name in the project, and no others that are spelt alike.",
            Question::References,
        ),
        ("lsp_hover", "Gives the type, signature and documentation of a name in a source file.", Question::Hover),
    ] {
        Tool::new(name, description)
            .required("path", schema::string("A file that has the name in it, from the project's folder"))
            .required("line", json!({"type": "integer", "minimum": 1, "description": "The line that it is on, from 1"}))
            .required(
                "symbol",
                json!({"type": "string", "minLength": 1, "description": "The name, as it is written there"}),
            )
            .optional(
                "occurrence",
                json!({"type": "integer", "minimum": 1, "description": "Which, if the line has several"}),
            )
            .add(async move |arguments, _| answer(project, question, arguments).await)?;
    }
    Ok(())
}

fn position(text: &str, Arguments { path, line, symbol, occurrence }: &Arguments) -> Result<Position> {
    let (lines, symbol, at) = (text::lines(text), symbol.trim(), line.saturating_sub(1));
    let found = lines.get(at).map(|line| occurrences(line, symbol)).unwrap_or_default();
    if found.is_empty() {
        let mut holders: Vec<_> = (0..lines.len()).filter(|at| !occurrences(lines[*at], symbol).is_empty()).collect();
        holders.sort_by_key(|holder| holder.abs_diff(at));
        let hint =
            holders.first().map_or("nor does any other".into(), |nearest| format!("but line {} does", nearest + 1));
        bail!("Line {line} of {path} does not have \"{symbol}\", {hint}.");
    }
    let offset = found.get(occurrence.unwrap_or(1).saturating_sub(1));
    let offset = offset.context(format_args!("Line {line} has only {} of \"{symbol}\".", found.len()))?;
    Ok(Position::after(&lines[at][..*offset], at))
}

async fn answer(project: Project, question: Question, arguments: Arguments) -> Result<String> {
    let subject = Subject::read(project, &arguments.path)?;
    let mut params = about(&subject.path);
    params["position"] = position(&subject.text, &arguments)?.to_json();
    let method = match question {
        Question::Definition => "textDocument/definition",
        Question::Hover => "textDocument/hover",
        Question::References => {
            params["context"] = json!({"includeDeclaration": true});
            "textDocument/references"
        }
    };
    let answer = subject.ask(method, params).await?;
    if question == Question::Hover {
        let mut prose = prose(&answer.value["contents"]);
        prose.truncate(prose.floor_char_boundary(MAX_HOVER_BYTES));
        return Ok(answer.listing(Vec::from_iter(Some(prose).filter(|prose| !prose.is_empty())), 1));
    }
    let all = if answer.value.is_object() { std::slice::from_ref(&answer.value) } else { items(&answer.value) };
    let places: Vec<_> = all.iter().map(place).collect::<BTreeSet<_>>().into_iter().collect();
    Ok(answer.listing(describe(project, &places[..places.len().min(MAX_RESULTS)]), places.len()))
}

fn describe(project: Project, places: &[(String, Position)]) -> Vec<String> {
    let mut shown = Vec::new();
    for in_one_file in places.chunk_by(|(one, _), (other, _)| one == other) {
        let text = project.read_if_ours(&in_one_file[0].0);
        let lines = if text.is_empty() { Vec::new() } else { text::lines(&text) };
        shown.extend(in_one_file.iter().map(|(path, at)| {
            let line = lines.get(at.line).map(|line| format!(": {}", excerpt(line))).unwrap_or_default();
            format!("{}:{}{line}", project.short(path), at.shown(&lines))
        }));
    }
    shown
}

/// Hover text comes as a string, an object or a list of either.
fn prose(contents: &Value) -> String {
    match contents {
        Value::Array(parts) => parts.iter().map(prose).collect::<Vec<_>>().join("\n\n"),
        Value::Object(_) => prose(&contents["value"]),
        _ => contents.as_str().unwrap_or_default().into(),
    }
    .trim()
    .into()
}
