//! `lsp_symbols`: a file's outline, or a search of the project by name.

use pihost_sdk::tools::Tool;
use pihost_sdk::{Result, Value, json, schema};
use serde::Deserialize;

use crate::inquiry::{Subject, place};
use crate::language::about;
use crate::project::Project;
use crate::text::{Position, items};

/// In the order of the protocol's numbers, from one.
const KINDS: &str = "file module namespace package class method property field constructor enum interface function \
    variable constant string number boolean array object key null member struct event operator type";
/// An outline leaves out what is inside these, which is local.
const BODIES: [&str; 3] = ["method", "constructor", "function"];

#[derive(Deserialize)]
struct Arguments {
    path: String,
    query: Option<String>,
}

pub fn offer(project: Project) -> Result {
    let description = "Outlines a source file: its types, functions and constants, with their lines. With a query, it \
                       searches the whole project for definitions by name.";
    Tool::new("lsp_symbols", description)
        .required("path", schema::string("The file to outline. For a search, any source file in the same language"))
        .optional("query", schema::string("A name, or part of one"))
        .add(async move |arguments, _| answer(project, arguments).await)
        .map(drop)
}

async fn answer(project: Project, Arguments { path, query }: Arguments) -> Result<String> {
    let (subject, query) = (Subject::read(project, &path)?, query.filter(|query| !query.trim().is_empty()));
    let (method, params) = match &query {
        Some(query) => ("workspace/symbol", json!({"query": query.trim()})),
        None => ("textDocument/documentSymbol", about(&subject.path)),
    };
    let (answer, mut lines) = (subject.ask(method, params).await?, Vec::new());
    if query.is_some() {
        lines.extend(items(&answer.value).iter().map(|symbol| {
            let (path, at) = place(&symbol["location"]);
            format!("{}:{}: {}", project.short(&path), at.line.saturating_add(1), title(symbol))
        }));
    } else {
        outline(&answer.value, 0, &mut lines);
    }
    let total = lines.len();
    Ok(answer.listing(lines, total))
}

fn kind(symbol: &Value) -> &'static str {
    let number = symbol["kind"].as_u64().and_then(|number| number.checked_sub(1));
    number.and_then(|at| KINDS.split_whitespace().nth(at as usize)).unwrap_or("symbol")
}

fn title(symbol: &Value) -> String {
    let container =
        symbol["containerName"].as_str().filter(|name| !name.is_empty()).map(|name| format!(" (in {name})"));
    format!("{} {}{}", kind(symbol), symbol["name"].as_str().unwrap_or_default(), container.unwrap_or_default())
}

/// Takes either of the protocol's forms: a tree, or a flat list with locations.
fn outline(symbols: &Value, depth: usize, lines: &mut Vec<String>) {
    let start =
        |symbol: &Value| Position::start_of(symbol.get("selectionRange").unwrap_or(&symbol["location"]["range"]));
    let mut in_order: Vec<_> = items(symbols).iter().collect();
    in_order.sort_by_key(|symbol| start(symbol));
    for symbol in in_order {
        lines.push(format!("{}{}: {}", "  ".repeat(depth), start(symbol).line.saturating_add(1), title(symbol)));
        if !BODIES.contains(&kind(symbol)) {
            outline(&symbol["children"], depth + 1, lines);
        }
    }
}
