//! Calling a built-in tool, and drawing a tool's calls.
//!
//! Each file goes through the built-in `read`, so guards judge it and the plugin needs no `files` grant.

use pihost_sdk::tools::{Invocation, Output, Tool};
use pihost_sdk::ui::{self, Rendering};
use pihost_sdk::view::{column, line, row, span, spinner};
use pihost_sdk::{Json, Result, json, schema, task};
use serde::{Deserialize, Serialize};

pihost_sdk::plugin!(init);

const MAX_FILES: usize = 10;

#[derive(Deserialize)]
struct ReadMany {
    paths: Vec<String>,
}

/// Kept in the result's details, so that a resumed session is drawn the same way.
#[derive(Serialize, Deserialize)]
struct Summary {
    path: String,
    /// None if it could not be read.
    lines: Option<usize>,
}

fn init() -> Result {
    let paths = json!({ "type": "array", "items": schema::string("A file's path"), "maxItems": MAX_FILES });
    Tool::new("read_many", "Read several text files at once").required("paths", paths).add(read_many)?;
    ui::on_render_tool("read_many", draw)?;
    Ok(())
}

async fn read_many(ReadMany { paths }: ReadMany, invocation: Invocation) -> Result<Output> {
    let reads = paths.iter().map(async |path| invocation.call("read", &json!({ "path": path })).await);
    let (mut sections, mut summaries) = (Vec::new(), Vec::new());
    for (path, read) in paths.iter().zip(task::join_all(reads).await) {
        let read = read?;
        sections.push(format!("==> {path} <==\n{}", read.text.trim_end()));
        summaries.push(Summary { path: path.clone(), lines: (!read.is_error).then(|| read.text.lines().count()) });
    }
    Output::text(sections.join("\n\n")).with_details(&summaries)
}

fn draw(_arguments: Json, output: Option<Output>) -> Result<Rendering> {
    let Some(output) = output else { return Ok(row([spinner(), line(" Reading files")]).into()) };
    let Some(details) = output.details else { return Ok(line(span(output.text).color("error")).into()) };
    let summaries: Vec<Summary> = details.parse()?;
    let read = summaries.iter().filter(|file| file.lines.is_some()).count();
    let heading = line(span(format!("Read {read} of {} files", summaries.len())).bold());
    let files = summaries.into_iter().map(|file| match file.lines {
        Some(lines) => line([span(file.path), span(format!(": {lines} lines")).color("muted")]),
        None => line([span(file.path), span(": not read").color("error")]),
    });
    Ok(Rendering { collapsed: heading.clone(), expanded: Some(column([heading, column(files)])) })
}
