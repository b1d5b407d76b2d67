//! A session as one web page. It has no script and loads nothing, and all that was said is escaped.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use pihost_model::{Block, Message, ToolCall, text_of};
use pihost_session::{Header, Session};
use pihost_workspace::{Places, real_path, write_in_place};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::prompt::escape;
use crate::text::{head, without_controls};

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

/// Writes a page, or the branch as a session file if `name` ends in `.jsonl`. Gives the file's path.
pub fn export(session: &Session, name: Option<&str>, places: &Places) -> Result<PathBuf> {
    ensure!(session.messages().next().is_some(), "there is nothing to export yet");
    let stem = session
        .path()
        .and_then(|path| path.file_stem())
        .map_or(session.header().id.as_str().into(), |stem| stem.to_string_lossy());
    let path = places.absolute(name.unwrap_or(&format!("pi-session-{}.html", stem.replace('/', "-"))));
    let is_session = Header::of_file(&path).is_some() || session.path().map(real_path) == Some(real_path(&path));
    ensure!(!is_session, "{} is a session, and an export would overwrite it. Choose another name", path.display());
    let is_branch = path.extension().is_some_and(|ending| ending == "jsonl");
    let bytes = if is_branch { session.path_as_file(session.leaf(), session.header())? } else { page(session)?.into() };
    write_in_place(&path, &bytes).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

fn page(session: &Session) -> Result<String> {
    let (header, usage, branch) = (session.header(), session.usage(), session.path_to(session.leaf()));
    let title = text(session.name().unwrap_or("pihost session"));
    let facts = format!(
        "{} · {} · {} tokens · ${:.3}",
        header.timestamp,
        header.cwd.display(),
        usage.tokens(),
        usage.cost.total
    );
    let mut html = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta http-equiv=\"Content-Security-Policy\" \
         content=\"{POLICY}\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n<p class=\"note\">{}</p>\n",
        include_str!("export.css"),
        text(&facts),
    );
    let prompt: Vec<_> = session.system().sections.values().filter_map(|section| section.as_str()).collect();
    if !prompt.is_empty() {
        html += &folded("aside", "System prompt", &plain(&prompt.join("\n\n")));
    }
    html += &conversation(session, branch.iter().copied())?;
    let others = conversation(session, (0..session.entries().len()).filter(|at| branch.binary_search(at).is_err()))?;
    if !others.is_empty() {
        html += &folded("aside", "Other branches", &others);
    }
    Ok(html + "</html>\n")
}

fn conversation(session: &Session, positions: impl Iterator<Item = usize>) -> Result<String> {
    let (mut html, mut calls, labels) = (String::new(), HashMap::new(), session.labels());
    for entry in positions.map(|at| &session.entries()[at]) {
        if let Some(label) = labels.get(entry.id.as_str()) {
            writeln!(html, "<p class=\"label\">{}</p>", text(label))?;
        }
        html += &session.whole(entry)?.map(|said| message(&said, &mut calls)).unwrap_or_default();
    }
    Ok(html)
}

/// A call is shown with its result, so `calls` keeps each until then.
fn message(message: &Arc<Message>, calls: &mut HashMap<String, ToolCall>) -> String {
    let said = || plain(&text_of(message.content())) + &images(message.content());
    match &**message {
        Message::User(_) => format!("<section class=\"user\">{}</section>\n", said()),
        Message::Assistant(reply) => {
            calls.extend(reply.calls().map(|call| (call.id.clone(), call.clone())));
            let block = |block: &Block| match block {
                Block::Text { text, .. } => format!("<section>{}</section>\n", markdown(text)),
                Block::Thinking { thinking, .. } if !thinking.is_empty() => {
                    folded("aside", "Thinking", &markdown(thinking))
                }
                _ => String::new(),
            };
            let error =
                reply.error_message.iter().map(|why| format!("<section class=\"error\">{}</section>\n", plain(why)));
            reply.content.iter().map(block).chain(error).collect()
        }
        Message::ToolResult(result) => {
            let arguments = calls.remove(&result.tool_call_id).map(|call| call.arguments).unwrap_or_default();
            let subject =
                ["command", "pattern", "path"].iter().find_map(|name| arguments[name].as_str()).unwrap_or_default();
            let shown = result.details.as_ref().and_then(|details| details["diff"].as_str()).map_or_else(said, diff);
            let body = shown + &folded("aside", "Arguments", &plain(&format!("{arguments:#}")));
            folded(
                if result.is_error { "tool error" } else { "tool" },
                &format!("{} {}", result.tool_name, head(subject, 200)),
                &body,
            )
        }
        Message::BashExecution(run) => folded("tool", &format!("! {}", run.command), &plain(&run.output)),
        Message::Custom(custom) => folded("aside", &custom.custom_type, &said()),
        Message::BranchSummary(left) => folded("aside", "Summary of another branch", &markdown(&left.summary)),
        Message::CompactionSummary(earlier) => {
            folded("aside", "The conversation was summarised here", &markdown(&earlier.summary))
        }
        Message::System(_) => String::new(),
    }
}

fn text(text: &str) -> String {
    escape(&without_controls(text))
}

fn plain(said: &str) -> String {
    format!("<pre>{}</pre>", text(said.trim_end()))
}

fn folded(class: &str, title: &str, body: &str) -> String {
    format!("<details class=\"{class}\"><summary>{}</summary>{body}</details>\n", text(title))
}

fn diff(rows: &str) -> String {
    let row = |row: &str| match row.chars().next() {
        Some('+') => format!("<ins>{}</ins>\n", text(row)),
        Some('-') => format!("<del>{}</del>\n", text(row)),
        _ => text(row) + "\n",
    };
    format!("<pre>{}</pre>", rows.lines().map(row).collect::<String>())
}

fn images(content: &[Block]) -> String {
    let image = |block: &Block| match block {
        Block::Image { data, mime_type } => {
            Some(format!("<img alt=\"\" src=\"data:{};base64,{}\">", text(mime_type), text(data)))
        }
        _ => None,
    };
    content.iter().filter_map(image).collect()
}

/// HTML in it becomes text. An image becomes a link, and a link that is not to the web leads nowhere.
fn markdown(source: &str) -> String {
    let as_text = |event| match event {
        Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(pulldown_cmark::CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id }) => {
            let is_web = ["https://", "http://"].iter().any(|scheme| dest_url.starts_with(scheme));
            Event::Start(Tag::Link { link_type, dest_url: if is_web { dest_url } else { "#".into() }, title, id })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        Event::SoftBreak => Event::HardBreak,
        other => other,
    };
    let (source, mut html) = (without_controls(source), String::new());
    let events = Parser::new_ext(&source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    pulldown_cmark::html::push_html(&mut html, events.map(as_text));
    html
}
