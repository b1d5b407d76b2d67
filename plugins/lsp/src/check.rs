//! After an edit: the errors that there are now, less those that there were before it.

use std::collections::BTreeMap;

use pihost_sdk::steer::FileChange;
use pihost_sdk::time::Duration;
use pihost_sdk::{ErrorKind, Result, json, runtime, ui};

use crate::language::{Language, State, about};
use crate::problems::{Findings, Problem};
use crate::project::Project;
use crate::text::{self, items, uri_of};

const MAX_SHOWN: usize = 20;
/// For each file. Beyond it, telling old from new would take too long, and the file is past helping anyway.
const MAX_COMPARED: usize = 1000;
/// A server that names no versions may send nothing for a file whose errors are as they were.
const SILENCE_LIMIT: Duration = Duration::from_secs(3);
const TSSERVER_COMMAND: &str = "typescript.tsserverRequest";

type Errors = BTreeMap<String, Vec<Problem>>;

/// The note for the tool's result, if there is anything to say.
pub async fn after(project: Project, FileChange { path, before }: FileChange) -> Option<String> {
    let language = project.language_of(&path).filter(|language| project.holds(&path) && !language.is_given_up())?;
    let (before, now) = (before.map(|text| text::decode(text.as_bytes())), project.read(&path).ok()?);
    if before.as_ref() == Some(&now) {
        return None;
    }
    match language.with(project, &path, async || compare(project, language, &path, before, now).await).await {
        Ok(note) => note,
        // The user hears once that there is no server. The model has no use for that.
        Err(error) if error.kind == ErrorKind::NotFound || !runtime::about().project_trusted => {
            if !language.health.update(|health| std::mem::replace(&mut health.is_told, true)) {
                ui::warning(error.message);
            }
            None
        }
        Err(error) => {
            let remedy = format!("\nIt is left alone until you run /lsp restart {}", language.name());
            ui::warning(format!("{error}{}", if language.is_given_up() { &remedy } else { "" }));
            Some(format!(
                "The file was not checked. {}",
                error.message.lines().next()?.trim_end_matches(" It last printed:")
            ))
        }
    }
}

async fn compare(
    project: Project,
    language: &Language,
    path: &str,
    before: Option<String>,
    now: String,
) -> Result<Option<String>> {
    // A compiler run by the server reads the disk, where the edit already is, so its earlier word is all there is.
    let already_pushed = language.state.with(|state| state.pushed.clone());
    if let Some(before) = &before {
        language.show(path, before.clone())?;
    }
    language.until_loaded().await;
    let (mut old, pushed) = gather(language).await?;
    merge(&mut old, if language.state.with(|state| state.only_pushes) { pushed } else { already_pushed });
    if before.is_none() {
        old.remove(path);
    }

    language.show(path, now)?;
    language.server.notify("textDocument/didSave", &about(path))?;
    let is_done = !language.state.with(|state| state.reports_status) || language.until_idle().await;
    let (mut all, pushed) = gather(language).await?;
    merge(&mut all, pushed);
    Ok(report(language.name(), new_errors(project, path, before.as_deref(), &old, &all), is_done))
}

/// A line for each, with those of the `edited` file first. `before` is what that file held.
fn new_errors(project: Project, edited: &str, before: Option<&str>, old: &Errors, all: &Errors) -> Vec<String> {
    let may_have_new = |(file, problems): &(&String, &Vec<Problem>)| {
        project.holds(file) && !problems.is_empty() && (*file == edited || old.get(*file) != Some(problems))
    };
    let mut files: Vec<_> = all.iter().filter(may_have_new).collect();
    files.sort_by_key(|(file, _)| *file != edited);
    let mut lines = Vec::new();
    for (file, problems) in files {
        let text = project.read_if_ours(file);
        let (current, former) = (text::lines(&text), text::lines(before.filter(|_| file == edited).unwrap_or(&text)));
        let earlier = Findings { problems: old.get(file).map_or(&[], Vec::as_slice), lines: &former };
        for Problem { at, message, .. } in (Findings { problems, lines: &current }).since(&earlier) {
            lines.push(format!("{}:{}: {message}", project.short(file), at.shown(&current)));
        }
    }
    lines
}

fn report(server: &str, mut lines: Vec<String>, is_done: bool) -> Option<String> {
    let count = lines.len();
    lines.truncate(MAX_SHOWN);
    if count > 0 {
        lines.insert(0, format!("The {server} language server finds {}:", readouts::plural(count, "new error")));
    }
    if count > MAX_SHOWN {
        lines.push(format!("and {} more", count - MAX_SHOWN));
    }
    if !is_done {
        lines.push(format!("The {server} language server is still working, so it may have missed errors."));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn merge(errors: &mut Errors, more: Errors) {
    for (file, mut problems) in more {
        // A server and the compiler that it runs may each report one error, in their own words.
        let known = errors.entry(file).or_default();
        let is_known =
            |new: &Problem| known.iter().any(|old| old.at == new.at && old.code.is_some() && old.code == new.code);
        problems.truncate(MAX_COMPARED);
        problems.retain(|problem| !is_known(problem));
        known.extend(problems);
    }
    for problems in errors.values_mut() {
        problems.sort();
        problems.dedup();
        problems.truncate(MAX_COMPARED);
    }
}

/// typescript-language-server pushes errors in parts, with no sign of the last. Its tsserver can be asked outright.
fn is_tsserver(state: &State) -> bool {
    items(&state.capabilities["executeCommandProvider"]["commands"]).contains(&TSSERVER_COMMAND.into())
}

/// The errors of the open files that the server gives when asked, and those of any file that it has pushed.
async fn gather(language: &Language) -> Result<(Errors, Errors)> {
    let (mut asked, is_tsserver) = (Errors::new(), language.state.with(is_tsserver));
    for path in language.open_paths() {
        let problems =
            if is_tsserver { Some(from_tsserver(language, &path).await?) } else { pull(language, &path).await? };
        asked.extend(problems.map(|problems| (path, problems)));
    }
    if language.state.with(|state| state.only_pushes) {
        await_push(language).await?;
    }
    Ok((asked, if is_tsserver { Errors::new() } else { language.state.with(|state| state.pushed.clone()) }))
}

async fn from_tsserver(language: &Language, path: &str) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for command in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
        let request = json!({"command": TSSERVER_COMMAND, "arguments": [command, {"file": uri_of(path)}]});
        let answer = language.ask("workspace/executeCommand", &request).await?;
        problems.extend(items(&answer["body"]).iter().filter_map(Problem::from_tsserver));
    }
    Ok(problems)
}

/// Some servers announce that they can be asked only later, so each is simply tried. `None` if it cannot.
async fn pull(language: &Language, path: &str) -> Result<Option<Vec<Problem>>> {
    if language.state.with(|state| state.only_pushes) {
        return Ok(None);
    }
    let is_announced = language.state.with(|state| !state.capabilities["diagnosticProvider"].is_null());
    match language.ask("textDocument/diagnostic", &about(path)).await {
        Ok(answer) if answer["items"].is_array() => {
            Ok(Some(items(&answer["items"]).iter().filter_map(Problem::from_protocol).collect()))
        }
        Err(error) if is_announced || !error.message.starts_with("it answered") => Err(error),
        _ => {
            language.state.update(|state| state.only_pushes = true);
            Ok(None)
        }
    }
}

async fn await_push(language: &Language) -> Result {
    let is_answered = |state: &State| state.open.iter().all(|document| document.is_answered);
    if !language.state.with(is_answered) {
        let is_sure_to_answer = language.state.with(|state| state.names_versions || state.pushed.is_empty());
        let patience = language.timeout / 4;
        language.until(if is_sure_to_answer { patience } else { patience.min(SILENCE_LIMIT) }, is_answered).await;
        language.until_idle().await;
        language.state.update(|state| state.open.iter_mut().for_each(|document| document.is_answered = true));
    }
    // Silence from one that has crashed does not mean that all is well.
    language.server.now()?.problem.map_or(Ok(()), |problem| Err(problem.into()))
}
