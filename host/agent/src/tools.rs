//! The seven built-in tools, with Pi's names and schemas.

mod bash;
mod capture;
mod edit;
mod image;
mod matching;
mod read;
mod search;
mod seen;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
pub use image::load_image;
use pihost_model::ToolSpec;
use pihost_workspace::{Access, Action, Effects, real_path};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use unicode_normalization::UnicodeNormalization;

use crate::agent::Agent;
use crate::tool::{CallContext, Concurrency, Tool, ToolEntry, ToolOutput};
use crate::workspace::Workspace;

/// The most that any built-in tool gives the model at once.
const MAX_LINES: usize = 2000;
const MAX_BYTES: usize = 50 * 1024;

pub fn is_built_in_tool(name: &str) -> bool {
    ["read", "bash", "edit", "write", "grep", "find", "ls"].contains(&name)
}

pub(crate) fn built_in() -> Vec<Arc<ToolEntry>> {
    use Concurrency::{Alone, Parallel, Reader};
    let [read, bash, edit, write, grep, find, ls]: [ToolSpec; 7] =
        serde_json::from_str(include_str!("tools/specs.json")).expect("every run reads this file");
    let tools = [
        ToolEntry::new(read, Reader, None, FileTool(read::read)),
        ToolEntry::new(bash, Parallel, None, bash::Bash::default()),
        ToolEntry::new(edit, Alone, None, FileTool(edit::edit)),
        ToolEntry::new(write, Alone, None, FileTool(write::write)),
        ToolEntry::new(grep, Reader, None, FileTool(search::grep)),
        ToolEntry::new(find, Reader, None, FileTool(search::find)),
        ToolEntry::new(ls, Reader, None, FileTool(search::ls)),
    ];
    tools.map(Arc::new).into()
}

/// What a call is about, in a line: the name to show, and its chief arguments.
pub fn describe_call<'a>(name: &'a str, arguments: &Value) -> (&'a str, String) {
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    let field = |(name, value): (&String, &Value)| {
        format!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), Into::into))
    };
    match name {
        "bash" => ("$", text("command").into()),
        "!" | "!!" => (name, text("command").into()),
        "read" | "edit" | "write" | "ls" => {
            let lines = match (arguments["offset"].as_u64(), arguments["limit"].as_u64().filter(|_| name == "read")) {
                (first, Some(count)) => {
                    format!(":{}-{}", first.unwrap_or(1), first.unwrap_or(1).saturating_add(count).saturating_sub(1))
                }
                (first, None) => first.map(|first| format!(":{first}")).unwrap_or_default(),
            };
            (name, format!("{}{lines}", text("path")))
        }
        "grep" | "find" => (name, format!("{} {}", text("pattern"), text("path"))),
        _ => (name, arguments.as_object().into_iter().flatten().map(field).collect::<Vec<_>>().join(", ")),
    }
}

/// What a call would do. It goes by the tool's name, so a plugin's `bash` is described as ours would be.
pub(crate) fn effects(tool: &str, arguments: &Value, workspace: &Workspace) -> Effects {
    let (places, written) = (&workspace.dirs.places, arguments["path"].as_str().unwrap_or("."));
    match tool {
        "read" => Access::new(Action::Read, &locate(workspace, written)).into(),
        "edit" => Access::new(Action::Write, &locate(workspace, written)).into(),
        "write" => Access::new(Action::Write, &places.absolute(written)).into(),
        "grep" => Access::beneath(Action::Read, &locate(workspace, written)).into(),
        "find" => Access::beneath(Action::List, &locate(workspace, written)).into(),
        "ls" => Access::new(Action::List, &locate(workspace, written)).into(),
        _ => effects_by_convention(tool, arguments, workspace),
    }
}

/// For `bash`, and for tools that we do not know, which mostly name their arguments as ours do.
fn effects_by_convention(tool: &str, arguments: &Value, workspace: &Workspace) -> Effects {
    let (places, script) = (&workspace.dirs.places, arguments["command"].as_str().or(arguments["cmd"].as_str()));
    let mut effects = script.map(|script| workspace.analyze(script)).unwrap_or_default();
    let says = |verbs: &[&str]| verbs.iter().any(|verb| tool.to_lowercase().contains(verb));
    let action = match (says(&["delete", "remove"]), says(&["write", "edit", "create"])) {
        (true, _) => Action::Delete,
        (_, true) => Action::Write,
        _ => Action::Read,
    };
    let values = ["path", "paths", "file", "files", "file_path", "filePath", "filename"].map(|name| &arguments[name]);
    let paths =
        values.into_iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    effects.paths.extend(paths.filter_map(Value::as_str).map(|path| Access::new(action, &places.absolute(path))));
    effects
}

/// The path that the model means. One that is missing is tried in the spellings that macOS gives its files.
fn locate(workspace: &Workspace, written: &str) -> PathBuf {
    let places = &workspace.dirs.places;
    let respellings: [fn(&str) -> String; 4] = [
        |path| path.nfd().collect(),
        |path| path.replace('\'', "\u{2019}"),
        |path| path.replace(" AM", "\u{202f}AM").replace(" PM", "\u{202f}PM"),
        |path| path.replace(char::is_whitespace, " "),
    ];
    let literal = places.absolute(written);
    if literal.exists() {
        return literal;
    }
    respellings.iter().map(|respell| places.absolute(&respell(written))).find(|path| path.exists()).unwrap_or(literal)
}

/// The real path, unless a guard hides it.
fn visible(workspace: &Workspace, path: &Path) -> Result<PathBuf> {
    let real = real_path(path);
    if let Some(guard) = workspace.confinement.policies.hider(&real) {
        bail!(
            "{guard} keeps {} from you. If you need something in it, ask the user.",
            workspace.dirs.places.short(path)
        );
    }
    Ok(real)
}

/// The real path, if the model may write it.
fn writable(workspace: &Workspace, path: &Path) -> Result<PathBuf> {
    ensure!(!workspace.is_read_only, "{} was not written: you are read-only.", workspace.dirs.places.short(path));
    // Creating a first `.env` reveals nothing and destroys nothing.
    let real = real_path(path);
    visible(workspace, if real.exists() { path } else { real.parent().unwrap_or(path) })?;
    if let Some(reason) = workspace.confinement.beyond_limit(&real) {
        bail!("{} was not written. {reason}", workspace.dirs.places.short(path));
    }
    match workspace.confinement.write_refusal(&real) {
        Some(why) => bail!("{} was not written: {why}.", workspace.dirs.places.short(path)),
        None => Ok(real),
    }
}

/// Schemas say `number`, as Pi's do, so a count may arrive as `10.0`.
fn count(number: Option<f64>, default: usize) -> usize {
    number.filter(|number| *number >= 1.0).map_or(default, |number| number as usize)
}

/// A tool that does blocking work on files. It always runs to its end, so its result is true even after an abort.
struct FileTool<A>(fn(A, &Agent, &CancellationToken) -> Result<ToolOutput>);

#[async_trait]
impl<A: DeserializeOwned + 'static> Tool for FileTool<A> {
    async fn run(&self, arguments: Value, context: &CallContext<'_>) -> ToolOutput {
        let (work, agent, cancel) = (self.0, context.agent.clone(), context.cancel.clone());
        let finished =
            tokio::task::spawn_blocking(move || work(serde_json::from_value(arguments)?, &agent, &cancel)).await;
        finished.map_err(Into::into).flatten().unwrap_or_else(|error| ToolOutput::error(format!("{error:#}")))
    }
}
